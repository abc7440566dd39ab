//! Tells a page what it can connect to, and the status of its ports whenever that changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::select_all;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::protocol::{ConsoleView, JobView, NamedDevice, PortView, Request, ToPage};
use crate::base::line_settings::{Settings, StopBits};
use crate::config::Device;
use crate::console::{Observer, profile};
use crate::ops::page::takeover::has_command_to_stop;
use crate::port::alarms::Alarm;
use crate::port::approval::Asker;
use crate::port::{Port, RunningJob, sleep_until};
use crate::registry::{Entry, Registry};

const AT_MOST_EVERY: Duration = Duration::from_millis(120);
/// Silence settles a state without any event, so after the last one we look again at these intervals.
const SECOND_LOOKS: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(3)];
/// A job's time is told in whole seconds.
const JOB_TICK: Duration = Duration::from_secs(1);

pub fn hello(registry: &Registry, read_only: bool) -> ToPage {
    let config = registry.config().unwrap_or_default();
    // Whoever may only watch has no business with the accounts.
    let devices = if read_only { Vec::new() } else { config.devices.iter().map(named_device).collect() };
    let profiles = profile::names(&config.profiles);
    ToPage::Hello { version: env!("CARGO_PKG_VERSION"), read_only, devices, profiles }
}

fn named_device((name, device): (&String, &Device)) -> NamedDevice {
    let Settings { baudrate, bytesize, parity, stop_bits, flow_control } =
        device.line.over(Settings::default()).unwrap_or_default();
    NamedDevice {
        name: name.clone(),
        baudrate,
        bytesize,
        parity,
        stopbits: match stop_bits {
            StopBits::One => 1.0,
            StopBits::OneAndAHalf => 1.5,
            StopBits::Two => 2.0,
        },
        flow_control,
        login_user: device.console.login_user.clone(),
        device: device.console.device.clone(),
        encoding: device.console.encoding.clone(),
    }
}

fn view_of(port: &Port, is_read_only: bool) -> PortView {
    let mut terminal = port.terminal_settings();
    terminal.commands.retain(|_| !is_read_only);
    let console = |observer: &Observer| ConsoleView {
        profile: observer.options.device.clone().unwrap_or("auto".into()),
        encoding: observer.encoding().name().to_lowercase(),
        lacks_echo: observer.lacks_echo(),
        asks_password: observer.is_at_password(),
        may_ask_secret: observer.may_be_secret(),
        terminal,
    };
    let job = |RunningJob { label, began, length }| JobView {
        label,
        seconds: began.elapsed().as_secs(),
        total_seconds: length.map(|length| length.as_secs()),
    };
    PortView {
        status: port.status(),
        id: port.id,
        log_version: port.log_version().unwrap_or(0),
        least_rows: port.least_rows(),
        size_may_differ: port.size_may_differ(),
        has_command: port.observer(has_command_to_stop) == Some(true),
        console: port.observer(console),
        jobs: port.running_jobs().into_iter().map(job).collect(),
    }
}

fn requests_of(port: &Port) -> impl Iterator<Item = Request> {
    let request = |asker: Asker| Request { port: port.name.clone(), port_id: port.id, id: asker.id, by: asker.by };
    port.askers().into_iter().map(request)
}

/// What one page has been told.
#[derive(Default)]
struct Told {
    ports: Value,
    /// By the port's id.
    alarms: HashMap<u64, Vec<Alarm>>,
}

impl Told {
    /// The messages that bring the page up to date. `asking` are the ports whose requests it may answer.
    fn news(&mut self, shown: &[Arc<Port>], asking: &[Arc<Port>], is_read_only: bool) -> Vec<ToPage> {
        // One that is closing would show as unplugged.
        let ports = shown.iter().filter(|port| !port.is_closed()).map(|port| view_of(port, is_read_only)).collect();
        let list = ToPage::Ports { ports, requests: asking.iter().flat_map(|port| requests_of(port)).collect() };
        let is_new = std::mem::replace(&mut self.ports, json!(list)) != self.ports;
        let mut news = Vec::from_iter(is_new.then_some(list));
        let mut earlier = std::mem::take(&mut self.alarms);
        for port in shown {
            let mut alarms = port.alarms();
            alarms.iter_mut().filter(|_| is_read_only).for_each(Alarm::drop_host_output);
            if earlier.remove(&port.id).unwrap_or_default() != alarms {
                news.push(ToPage::Alarms { port: port.name.clone(), port_id: port.id, alarms: alarms.clone() });
            }
            self.alarms.insert(port.id, alarms);
        }
        news
    }
}

/// Runs until the page has gone. Each of `followers` is sent after a list that is newer than itself.
pub async fn report(
    registry: Arc<Registry>,
    web_port: u16,
    is_read_only: bool,
    outbox: mpsc::Sender<ToPage>,
    mut followers: mpsc::Receiver<ToPage>,
) {
    let (mut told, mut follower, mut second_looks) = (Told::default(), None, SECOND_LOOKS.iter());
    let ports_of = |entries: Vec<Entry>| entries.into_iter().map(|entry| entry.port).collect::<Vec<_>>();
    // Kept until the next look, since a port may crash and be closed between two.
    let mut last_shown: Vec<Arc<Port>> = Vec::new();
    loop {
        let mut changes = vec![registry.changed.subscribe()];
        let asking = if is_read_only { Vec::new() } else { ports_of(registry.entries()) };
        let mut shown = ports_of(registry.shown_on(web_port));
        changes.extend(shown.iter().chain(&asking).map(|port| port.changes()));
        let closed = std::mem::replace(&mut last_shown, shown.clone()).into_iter().filter(|port| port.is_closed());
        shown.extend(closed.filter(|port| last_shown.iter().all(|open| open.id != port.id)));
        let has_job = shown.iter().any(|port| !port.running_jobs().is_empty());
        let news = told.news(&shown, &asking, is_read_only);
        drop((shown, asking));
        for message in news.into_iter().chain(follower.take()) {
            if outbox.send(message).await.is_err() {
                return;
            }
        }
        tokio::time::sleep(AT_MOST_EVERY).await;
        let next_look = if has_job { Some(JOB_TICK - AT_MOST_EVERY) } else { second_looks.next().copied() };
        tokio::select! {
            () = outbox.closed() => return,
            Some(message) = followers.recv() => follower = Some(message),
            _ = select_all(changes.iter_mut().map(|changes| Box::pin(changes.changed()))) => second_looks = SECOND_LOOKS.iter(),
            () = sleep_until(next_look.map(|pause| Instant::now() + pause)) => {}
        }
    }
}
