//! Flashing and power, in the hub: it lends the port, has the caller run the device's own command, and watches the boot.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::control::{BootWait, Control, Controlled, Levels, Verb, perform};
use super::session::Session;
use super::waiting::OnCrash;
use super::{Call, Nothing, TURN_PATIENCE, approval, milliseconds, seconds};
use crate::base::error::{Code, Error, Result};
use crate::config::{Config, HostCommands};
use crate::console::State;
use crate::journal::event::{CallKind, Event};
use crate::link::{Address, labgrid};
use crate::port::approval::{Confirm, Intent};
use crate::port::{Cancel, Port};
use crate::registry::{Exchange, Order, Report};
use crate::wait::Cues;

/// For a board's capacitors to drain.
const POWER_PAUSE: Duration = Duration::from_secs(2);
/// The caller has ended a command by then, even one that had to be killed.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
pub struct HostCommand {
    ticket: u64,
    #[serde(flatten)]
    control: Control,
}

enum Step {
    Run(Vec<String>),
    /// `on` or `off`.
    Labgrid(labgrid::Place, &'static str),
    Pause(Duration),
}

/// The steps of an action, and the caller who runs them.
struct Plan {
    verb: Verb,
    steps: Vec<Step>,
    limit: Duration,
    exchange: Arc<Exchange>,
}

pub async fn host_command(call: Call, HostCommand { ticket, mut control }: HostCommand) -> Result<Controlled> {
    let (exchange, config) = (call.registry.host_orders.exchange(ticket), call.registry.config()?);
    let port = match call.registry.find(&call.caller, control.port.as_deref()) {
        Ok(entry) => entry.port,
        Err(error) => return switch_closed_port(&call, &config, &control, exchange, error).await,
    };
    if control.action == Verb::Flash {
        control.options.on_crash.get_or_insert(OnCrash::Stop);
    }
    let mut session =
        if control.waits() { Session::console(&call, Some(&port.name))? } else { Session::join(&call, &port) };
    let controlled = run(&call, &config, &mut session, &control, exchange).await;
    session.finish(controlled, None)
}

/// A board with its own USB port has none to connect to while it is off.
async fn switch_closed_port(
    call: &Call,
    config: &Config,
    control: &Control,
    exchange: Arc<Exchange>,
    not_connected: Error,
) -> Result<Controlled> {
    let device = control.port.as_deref().and_then(|port| config.device(port));
    let Some((name, device)) = device.filter(|_| control.action != Verb::Flash && !control.waits()) else {
        return Err(not_connected);
    };
    // With no open port, there is no page in which a person could be asked.
    if device.read_only || device.confirm == Confirm::All {
        return Err(not_connected);
    }
    let steps = steps_of(control, &device.commands, device.port.as_deref().unwrap_or_default(), None);
    let steps = steps.ok_or_else(|| not_configured(call, control.action, name, None))?;
    let plan = Plan { verb: control.action, steps, limit: device.commands.time_limit(), exchange };
    let last = plan.take_all_but_last(&call.cancel).await?;
    plan.take(last, &plan.last_cancel(&call.cancel)).await?;
    call.cancel.check()?;
    Ok(Controlled { levels: Levels::default(), seen: None, state: State::Unknown })
}

fn steps_of(
    control: &Control,
    commands: &HostCommands,
    node: &str,
    place: Option<&labgrid::Place>,
) -> Option<Vec<Step>> {
    let run = |words: &Option<Vec<String>>| {
        Some(Step::Run(words.as_ref()?.iter().map(|word| word.replace("{port}", node)).collect()))
    };
    let switch = |words, state| run(words).or_else(|| Some(Step::Labgrid(place?.clone(), state)));
    Some(match control.action {
        Verb::Flash => vec![run(&commands.flash)?],
        Verb::PowerOn => vec![switch(&commands.power_on, "on")?],
        Verb::PowerOff => vec![switch(&commands.power_off, "off")?],
        _ if commands.power_cycle.is_some() => vec![run(&commands.power_cycle)?],
        _ => {
            let pause = Step::Pause(control.details.ms.map_or(POWER_PAUSE, milliseconds));
            vec![switch(&commands.power_off, "off")?, pause, switch(&commands.power_on, "on")?]
        }
    })
}

/// `unnamed` is the path of a port that has no entry yet.
fn not_configured(call: &Call, verb: Verb, name: &str, unnamed: Option<&str>) -> Error {
    let file = call.registry.home.config.display();
    let port = unnamed.map(|path| format!("port = {}\n", json!(path))).unwrap_or_default();
    let (keys, other_way) = if verb == Verb::Flash {
        (
            r#"flash = ["esptool", "--port", "{port}", "write-flash", "0x10000", "build/app.bin"]"#,
            "\nOr run your flasher from a shell: uartist release --wait-for TEXT -- COMMAND",
        )
    } else {
        (
            "power_on = [\"uhubctl\", \"-l\", \"1-1\", \"-a\", \"on\"]\npower_off = [\"uhubctl\", \"-l\", \"1-1\", \"-a\", \"off\"]",
            "",
        )
    };
    Code::Config.error(format!(
        "This port has no command for {verb}. The user can add one to {file}, like this:\n[devices.{name}]\n{port}{keys}{other_way}"
    ))
}

fn plan_for(
    call: &Call,
    config: &Config,
    port: &Arc<Port>,
    control: &Control,
    exchange: Arc<Exchange>,
) -> Result<Plan> {
    let (devices, none) = (call.registry.devices_of(config, port), HostCommands::default());
    let place = if let Address::Labgrid(place) = &port.address { Some(place) } else { None };
    for commands in devices.iter().map(|(_, device)| &device.commands).chain([&none]) {
        if let Some(steps) = steps_of(control, commands, &port.node().to_string(), place) {
            return Ok(Plan { verb: control.action, steps, limit: commands.time_limit(), exchange });
        }
    }
    Err(match devices.first() {
        Some((name, _)) => not_configured(call, control.action, name, None),
        None => not_configured(call, control.action, "board", Some(&port.name)),
    })
}

async fn run(
    call: &Call,
    config: &Config,
    session: &mut Session,
    control: &Control,
    exchange: Arc<Exchange>,
) -> Result<Controlled> {
    let (port, verb) = (session.handle.port.clone(), control.action);
    let (reset, cues) = (control.details.action(verb)?, control.cues()?);
    let plan = plan_for(call, config, &port, control, exchange)?;
    let intent = |_: &Port| Intent::new(verb.to_string(), plan.describe(), verb == Verb::Flash);
    approval::obtain(call, &mut session.handle, seconds(control.timeout, 30.0), intent).await?;
    let turn = session.handle.take_turn(&verb.to_string(), TURN_PATIENCE).await?;
    session.announce(CallKind::Control, &verb.to_string());
    port.note(format!("{verb} by {}", session.handle.name));

    let last = plan.take_all_but_last(&call.cancel).await?;
    let mut wait;
    if verb == Verb::Flash {
        let flashed = async {
            port.release().await.and(call.cancel.check())?;
            plan.take(last, &call.cancel).await
        }
        .await;
        wait = BootWait::arm(session, cues);
        if flashed.is_ok() {
            port.set_flashed_at(Some(SystemTime::now()));
        }
        let resumed = super::control::resume(&port, flashed.is_ok() && wait.is_some() && reset.is_none()).await;
        flashed.and(resumed)?;
        if let Some(reset) = reset {
            perform(&mut session.handle, reset).await?;
        }
    } else {
        if verb != Verb::PowerOff {
            port.record(Event::Restarted);
        }
        wait = BootWait::arm(session, cues.clone());
        let cancel = plan.last_cancel(&call.cancel);
        let switches_off_too = verb == Verb::PowerCycle && plan.steps.len() == 1;
        tokio::select! {
            taken = plan.take(last, &cancel) => taken?,
            () = skip_old_boot(session, &mut wait, cues), if switches_off_too => {}
        }
        call.cancel.check()?;
    }
    drop(turn);
    BootWait::finish(wait, session, control, Levels::default()).await
}

/// Never ends. A command does not say when the power was off, so its longest silence is taken for that time.
async fn skip_old_boot(session: &Session, wait: &mut Option<BootWait>, cues: Option<Cues>) {
    let (Some(wait), Some(cues)) = (wait, cues) else { return std::future::pending().await };
    let (mut place, mut silence, mut longest) = (session.here(), 0, 0);
    loop {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let earlier = std::mem::replace(&mut place, session.here());
        silence = if place == earlier { silence + 1 } else { 0 };
        if silence > longest {
            longest = silence;
            wait.begin_anew(session, cues.clone());
        }
    }
}

impl Plan {
    async fn take_all_but_last(&self, cancel: &Cancel) -> Result<&Step> {
        let (last, earlier) = self.steps.split_last().expect("each action has a step");
        cancel.check()?;
        for step in earlier {
            match self.take(step, cancel).await {
                // The power may be off already.
                Err(error) if error.code == Code::Cancelled => break,
                taken => taken?,
            }
        }
        Ok(last)
    }

    /// A cycle that has switched the board off switches it on again, if its caller is still there to do it.
    fn last_cancel(&self, cancel: &Cancel) -> Cancel {
        if self.steps.len() > 1 && !cancel.has_vanished() { Cancel::default() } else { cancel.clone() }
    }

    fn describe(&self) -> String {
        let describe = |step: &Step| match step {
            Step::Run(words) => words.join(" "),
            Step::Labgrid(place, state) => format!("labgrid-client -p {} power {state}", place.name),
            Step::Pause(time) => format!("wait {} s", time.as_secs_f64()),
        };
        self.steps.iter().map(describe).collect::<Vec<_>>().join("\n")
    }

    async fn take(&self, step: &Step, cancel: &Cancel) -> Result<()> {
        match step {
            Step::Run(words) => self.have_run(words, cancel).await,
            Step::Labgrid(place, state) => place.switch_power(state).await,
            // Not to be cancelled, which would leave the board off.
            Step::Pause(time) => {
                tokio::time::sleep(*time).await;
                Ok(())
            }
        }
    }

    async fn have_run(&self, words: &[String], cancel: &Cancel) -> Result<()> {
        let (Self { verb, limit, exchange, .. }, deadline) = (self, Instant::now() + self.limit);
        cancel.check()?;
        exchange.report.send_replace(None);
        exchange.orders.send_modify(|orders| orders.push(Order::Run(words.to_vec())));
        let mut reports = exchange.report.subscribe();
        let mut ending = async |patience| {
            let has_ended = |report: &Option<Report>| !matches!(report, None | Some(Report::Started(_)));
            tokio::time::timeout(patience, reports.wait_for(has_ended)).await.is_ok()
        };
        let has_ended = cancel.token.run_until_cancelled(ending(*limit)).await == Some(true);
        if cancel.has_vanished() {
            self.outlive_caller(deadline).await;
        } else if !has_ended {
            exchange.orders.send_modify(|orders| orders.push(Order::Stop));
            ending(STOP_PATIENCE).await;
            // The caller may have died before it had carried that out.
            self.outlive_caller(Instant::now()).await;
        }
        let report = exchange.report.borrow().clone();
        let (exit_code, output) = match report {
            Some(Report::Ended { exit_code: Some(0), .. }) if has_ended => return Ok(()),
            Some(Report::Ended { exit_code, output }) => (exit_code.filter(|_| has_ended), output),
            Some(Report::NotStarted(cause)) => {
                return Err(
                    Code::CommandFailed.error(format!("The {verb} command {:?} could not be run: {cause}.", words[0]))
                );
            }
            None | Some(Report::Started(_)) => (None, String::new()),
        };
        let error = match (cancel.check(), exit_code) {
            (Err(cancelled), _) => cancelled,
            (_, Some(code)) => Code::CommandFailed
                .error(format!("The {verb} command exited with {code}."))
                .with(json!({ "exit_code": code })),
            _ if has_ended => Code::CommandFailed.error(format!("The {verb} command was ended by a signal.")),
            _ => Code::CommandFailed.error(format!(
                "The {verb} command was ended after the device's `command_timeout` of {} s.",
                limit.as_secs_f64()
            )),
        };
        Err(error.with(json!({ "output": output })))
    }

    /// A flash that is cut short may leave the board unable to boot, so one whose caller has died may finish.
    async fn outlive_caller(&self, deadline: Instant) {
        let Some(Report::Started(process)) = self.exchange.report.borrow().clone() else { return };
        while process.is_running() {
            if Instant::now() >= deadline {
                process.kill().await;
            }
            if Instant::now() >= deadline + STOP_PATIENCE {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct NextOrder {
    ticket: u64,
    /// How many the caller has had.
    taken: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Ordered {
    order: Order,
}

pub async fn next_order(call: Call, NextOrder { ticket, taken }: NextOrder) -> Result<Ordered> {
    let exchange = call.registry.host_orders.exchange(ticket);
    let mut orders = exchange.orders.subscribe();
    let next = async { orders.wait_for(|orders| orders.len() > taken).await.ok().map(|orders| orders[taken].clone()) };
    match call.cancel.token.run_until_cancelled(next).await {
        Some(Some(order)) => Ok(Ordered { order }),
        _ => Err(Code::Cancelled.error("No order came.")),
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Reported {
    ticket: u64,
    #[schemars(with = "serde_json::Value")]
    report: Report,
}

pub async fn report(call: Call, request: Reported) -> Result<Nothing> {
    call.registry.host_orders.exchange(request.ticket).report.send_replace(Some(request.report));
    Ok(Nothing {})
}
