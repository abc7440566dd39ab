//! Flashing and power: a job that runs the device's own commands, lends them the port, and watches the boot.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::TryFutureExt;
use serde_json::json;

use super::new_run;
use crate::base::error::{Code, Error, Result};
use crate::config::{Config, Device};
use crate::console::conversation::Wire;
use crate::host::process::HostProcess;
use crate::host::workplace::Workplace;
use crate::journal::event::{CallKind, Event};
use crate::link::{Address, labgrid, list};
use crate::ops::call::Subject;
use crate::ops::console::connect::{Connect, connect};
use crate::ops::console::control::{BootWait, Control, Controlled, Levels, Verb, perform, resume};
use crate::ops::console::waiting::OnCrash;
use crate::ops::job::{self, LONGEST_CALL, Reply, Started, Summary};
use crate::ops::session::Session;
use crate::ops::{Call, TURN_PATIENCE, approval, milliseconds, seconds};
use crate::port::approval::{Confirm, Intent};
use crate::port::jobs::{HostRun, JobKind};
use crate::port::{Cancel, Port, Turn};
use crate::wait::Cues;

/// For a board's capacitors to drain.
const POWER_PAUSE: Duration = Duration::from_secs(2);
const LOOK_FOR_PORT: Duration = Duration::from_millis(50);

enum Step {
    Run(Vec<String>),
    /// `on` or `off`.
    Labgrid(labgrid::Place, &'static str),
}

/// What an action consists of, and where its commands run.
struct Plan {
    verb: Verb,
    /// What a power cycle does before its last step: it switches off, and pauses.
    off: Option<(Step, Duration)>,
    last: Step,
    releases_port: bool,
    limit: Duration,
    workplace: Workplace,
}

/// A plan, as the job with this id carries it out.
struct Execution {
    plan: Plan,
    call: Call,
    id: u64,
}

impl Summary for Controlled {
    fn summary(&self) -> String {
        "done".into()
    }
}

/// `serial_control`, with all its actions.
pub async fn control(call: Call, request: Control) -> Result<Reply<Controlled>> {
    if request.action.runs_on_host() {
        return host_command(call, request).await;
    }
    crate::ops::console::control::control(call, request).await.map(Reply::Usual)
}

async fn host_command(call: Call, mut control: Control) -> Result<Reply<Controlled>> {
    let verb = control.action;
    let workplace =
        call.workplace(&format!("{verb} runs a command on the hub's computer, so it can't be called over HTTP."))?;
    let (config, timeout) = (call.registry.config()?, seconds(control.timeout, 30.0));
    control.check(&config)?;
    if verb == Verb::Flash {
        control.options.on_crash.get_or_insert(OnCrash::Stop);
    }
    let named = control.port.as_deref().and_then(|port| config.device(port));
    let port = match (call.registry.find(&call.caller, control.port.as_deref()), named) {
        (Ok(entry), _) => entry.port,
        (Err(_), Some((name, device))) if verb == Verb::Flash => {
            if !call.registry.is_present(&config, &call.caller, name).await? {
                return flash_absent_board(&call, (name, device), control, &workplace).await;
            }
            connect(call.clone(), Connect::to(name)).await?;
            call.registry.named(&call.caller, name)?.port
        }
        (Err(error), _) => return switch_closed_port(&call, &config, &control, &workplace, error).await,
    };
    let mut session =
        if control.waits() { Session::console(&call, Some(&port.name))? } else { Session::join(&call, &port) };
    let prepared = async {
        let plan = plan_for(&call, &config, &port, &control, &workplace)?;
        let intent = |_: &Port| Intent::new(verb.to_string(), plan.describe(), verb == Verb::Flash);
        approval::obtain(&call, &mut session.handle, approval::timeout_of(control.timeout), intent).await?;
        Ok((plan, session.handle.take_turn(&verb.to_string(), TURN_PATIENCE).await?))
    };
    let (plan, turn) = match prepared.await {
        Ok(prepared) => prepared,
        Err(error) => return session.finish(Err(error), None),
    };
    let (kind, own) = (if verb == Verb::Flash { JobKind::Flash } else { JobKind::Power }, call.clone());
    let started = job::start(&call, Subject::open(&port), kind, verb.to_string(), async move |id| {
        let controlled = Execution { plan, call: own, id }.run(&mut session, &control, turn).await;
        session.finish(controlled, None)
    })?;
    await_reply(&call, started, timeout).await
}

async fn await_reply(call: &Call, mut started: Started<Controlled>, timeout: Duration) -> Result<Reply<Controlled>> {
    if let Some(result) = started.result_within(call.patience_left(timeout)).await {
        return result.map(Reply::Usual);
    }
    // `timeout` is for the command, and then again for the boot.
    let for_boot = call.patience_left(LONGEST_CALL).max(Duration::from_secs(2));
    let rest = if call.registry.jobs.watches_boot(started.id) { for_boot } else { Duration::ZERO };
    started.reply_within(rest).await
}

/// A new board, or one in a bootloader that shows as a drive, has no port until it has been flashed.
async fn flash_absent_board(
    call: &Call,
    (name, device): (&String, &Device),
    control: Control,
    workplace: &Workplace,
) -> Result<Reply<Controlled>> {
    let refusal = |code: Code, reason| code.error(format!("{name} has no port just now, {reason}. Nothing was run."));
    if device.read_only {
        return Err(refusal(Code::Forbidden, "and is `read_only` in config.toml"));
    }
    if call.registry.confirm_of_closed(device) != Confirm::None {
        return Err(refusal(Code::NeedsApproval, "so there is no page in which a person could allow the flash"));
    }
    if device.commands.flash.iter().flatten().any(|word| word.contains("{port}")) {
        return Err(refusal(Code::NoSuchPort, "and its flash command needs one"));
    }
    let plan = Plan::of(&control, device, "", None, workplace);
    let plan = plan.ok_or_else(|| not_configured(call, Verb::Flash, name, None))?;
    let subject = call.find_subject(Some(name)).expect("a named device is a subject");
    let (own, name, timeout) = (call.clone(), name.clone(), seconds(control.timeout, 30.0));
    let started = job::start(call, subject, JobKind::Flash, Verb::Flash.to_string(), async move |id| {
        Execution { plan, call: own, id }.flash_without_port(&name, &control).await
    })?;
    await_reply(call, started, timeout).await
}

/// A board with its own USB port has none to connect to while it is off.
async fn switch_closed_port(
    call: &Call,
    config: &Config,
    control: &Control,
    workplace: &Workplace,
    not_connected: Error,
) -> Result<Reply<Controlled>> {
    let device = control.port.as_deref().and_then(|port| config.device(port));
    let device = device.filter(|_| !control.waits());
    let (Some((name, device)), Some(subject)) = (device, call.find_subject(control.port.as_deref())) else {
        return Err(not_connected);
    };
    // With no open port, there is no page in which a person could be asked.
    if device.read_only || call.registry.confirm_of_closed(device) == Confirm::All {
        return Err(not_connected);
    }
    let plan = Plan::of(control, device, device.port.as_deref().unwrap_or_default(), None, workplace);
    let (plan, own) = (plan.ok_or_else(|| not_configured(call, control.action, name, None))?, call.clone());
    let started = job::start(call, subject, JobKind::Power, control.action.to_string(), async move |id| {
        let execution = Execution { plan, call: own, id };
        let switched_off = execution.switch_off().await;
        execution.take_last().await.and(switched_off)?;
        Ok(Controlled::unconnected())
    })?;
    started.reply_within(call.patience_left(seconds(control.timeout, 30.0))).await
}

/// `unnamed` is the path of a port that has no entry yet.
fn not_configured(call: &Call, verb: Verb, name: &str, unnamed: Option<&str>) -> Error {
    let file = call.registry.home.config.display();
    let port = unnamed.map(|path| format!("port = {}\n", json!(path))).unwrap_or_default();
    let (keys, other_way) = if verb == Verb::Flash {
        (
            r#"flash = ["esptool", "--port", "{port}", "write-flash", "0x10000", "build/app.bin"]"#,
            "\nIn a firmware project's folder, `uartist init` writes that. Or run your flasher from a shell: uartist release --wait-for TEXT -- COMMAND",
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

fn plan_for(call: &Call, config: &Config, port: &Arc<Port>, control: &Control, workplace: &Workplace) -> Result<Plan> {
    let (devices, unnamed) = (call.registry.devices_of(config, port), Device::default());
    let place = if let Address::Labgrid(place) = &port.address { Some(place) } else { None };
    let mut candidates = devices.iter().map(|(_, device)| *device).chain([&unnamed]);
    let plan = candidates.find_map(|device| Plan::of(control, device, &port.node().to_string(), place, workplace));
    plan.ok_or_else(|| match devices.first() {
        Some((name, _)) => not_configured(call, control.action, name, None),
        None => not_configured(call, control.action, "board", Some(&port.name)),
    })
}

impl Plan {
    /// None if the device has no command for it.
    fn of(
        control: &Control,
        device: &Device,
        node: &str,
        place: Option<&labgrid::Place>,
        workplace: &Workplace,
    ) -> Option<Self> {
        let commands = &device.commands;
        let run = |words: &Option<Vec<String>>| {
            Some(Step::Run(words.as_ref()?.iter().map(|word| word.replace("{port}", node)).collect()))
        };
        let switch = |words, state| run(words).or_else(|| Some(Step::Labgrid(place?.clone(), state)));
        let (off, last) = match control.action {
            Verb::Flash => (None, run(&commands.flash)?),
            Verb::PowerOn => (None, switch(&commands.power_on, "on")?),
            Verb::PowerOff => (None, switch(&commands.power_off, "off")?),
            _ if commands.power_cycle.is_some() => (None, run(&commands.power_cycle)?),
            _ => {
                let pause = control.details.ms.map_or(POWER_PAUSE, milliseconds);
                (Some((switch(&commands.power_off, "off")?, pause)), switch(&commands.power_on, "on")?)
            }
        };
        let variables = device.env.iter().map(|(name, value)| (name.into(), value.into()));
        let workplace = workplace.with(device.cwd.as_deref(), variables);
        Some(Self {
            verb: control.action,
            off,
            last,
            releases_port: commands.releases_port(),
            limit: commands.time_limit(),
            workplace,
        })
    }

    fn describe(&self) -> String {
        let describe = |step: &Step| match step {
            Step::Run(words) => words.join(" "),
            Step::Labgrid(place, state) => format!("labgrid-client -p {} power {state}", place.name),
        };
        let off = self.off.as_ref().map(|(off, pause)| format!("{}\nwait {} s\n", describe(off), pause.as_secs_f64()));
        off.unwrap_or_default() + &describe(&self.last)
    }
}

/// An entry that names the old ones would not find the board again.
async fn change_of_ids(port: &Port) -> Option<String> {
    let (old, node) = (port.usb.as_ref()?, port.node());
    let new = tokio::task::spawn_blocking(move || list::usb_at(&node)).await.ok()??;
    let (vid, pid) = (new.vid, new.pid);
    ((vid, pid) != (old.vid, old.pid)).then(|| {
        format!("The board's USB ids are now {vid:04x}:{pid:04x}. If its entry has `usb`, change that, or run `uartist init`.")
    })
}

impl Execution {
    async fn run(&self, session: &mut Session, control: &Control, turn: Turn) -> Result<Controlled> {
        let verb = self.plan.verb;
        session.announce(CallKind::Control, &verb.to_string());
        session.handle.port.note(format!("{verb} by {}", session.handle.name));
        let wait = match verb {
            Verb::Flash => self.flash(session, control).await?,
            _ => self.switch(session, control.cues()?).await?,
        };
        drop(turn);
        if wait.is_some() {
            self.call.registry.jobs.note_watching_boot(self.id);
        }
        let mut controlled = BootWait::finish(wait, session, control, Levels::default()).await?;
        if let Some(change) = change_of_ids(&session.handle.port).await {
            controlled.add_warning(change);
        }
        Ok(controlled)
    }

    async fn flash(&self, session: &mut Session, control: &Control) -> Result<Option<BootWait>> {
        let (port, reset, cues) = (session.handle.port.clone(), control.details.action(Verb::Flash)?, control.cues()?);
        let flashing = async {
            self.take_last().await?;
            port.set_flashed_at(Some(SystemTime::now()));
            Ok(())
        };
        let mut wait = if self.plan.releases_port {
            let flashed = port.release().and_then(|()| flashing).await;
            let wait = BootWait::arm(session, cues.clone());
            flashed.clone().and(resume(&port, flashed.is_ok() && wait.is_some() && reset.is_none()).await)?;
            wait
        } else {
            let unseen = session.unseen();
            new_run::around(&session.handle, flashing).await?;
            // The board may have been away, or lent to another program, all along.
            resume(&port, reset.is_none()).await?;
            BootWait::since_restart(session, cues.clone(), unseen)
        };
        if let Some(reset) = reset {
            // What the board has printed so far is of a run that ends here.
            if !self.plan.releases_port {
                wait = BootWait::arm(session, cues);
            }
            perform(&mut session.handle, reset).await?;
        }
        Ok(wait)
    }

    /// Flashes a board that has no port, waits for the new firmware's, and connects the caller to that.
    async fn flash_without_port(&self, name: &str, control: &Control) -> Result<Controlled> {
        self.take_last().await?;
        let (call, timeout) = (&self.call, seconds(control.timeout, 30.0));
        call.registry.jobs.note_watching_boot(self.id);
        let (config, deadline) = (call.registry.config()?, Instant::now() + timeout);
        let mut failure = Code::NoSuchPort.error(format!(
            "The flash command succeeded, but {name} showed no port within {} s. Its firmware may have none, or other \
             USB ids than its entry: list the ports.",
            timeout.as_secs_f64()
        ));
        loop {
            // Nobody would ever let go of the port.
            if call.cancel.caller_gone.is_cancelled() {
                return Ok(Controlled::unconnected());
            }
            call.cancel.check()?;
            if call.registry.is_present(&config, &call.caller, name).await? {
                match connect(call.clone(), Connect::to(name)).await {
                    Ok(_) => break,
                    // The system is still setting the new device up.
                    Err(error) if matches!(error.code, Code::PermissionDenied | Code::Busy | Code::NoSuchPort) => {
                        failure = error;
                    }
                    Err(error) => return Err(error),
                }
            }
            if Instant::now() >= deadline {
                return Err(failure);
            }
            tokio::time::sleep(LOOK_FOR_PORT).await;
        }
        let mut session = Session::console(call, Some(name))?;
        session.handle.record(Event::RestartedAt { offset: 0, seen: String::new() });
        session.handle.port.set_flashed_at(Some(SystemTime::now()));
        let wait = BootWait::since_restart(&session, control.cues()?, String::new());
        let controlled = BootWait::finish(wait, &mut session, control, Levels::default()).await;
        session.finish(controlled, None)
    }

    async fn switch(&self, session: &Session, cues: Option<Cues>) -> Result<Option<BootWait>> {
        let switched_off = self.switch_off().await;
        if self.plan.verb != Verb::PowerOff {
            session.handle.port.record(Event::Restarted);
        }
        // One command that does both does not say when the power was off.
        if self.plan.verb == Verb::PowerCycle && self.plan.off.is_none() {
            let unseen = session.unseen();
            new_run::around(&session.handle, self.take_last()).await?;
            return Ok(BootWait::since_restart(session, cues, unseen));
        }
        let wait = BootWait::arm(session, cues);
        self.take_last().await.and(switched_off).map(|()| wait)
    }

    /// Whatever this returns, the last step must follow: even a command that fails may have cut the power.
    async fn switch_off(&self) -> Result<()> {
        let Some((off, pause)) = &self.plan.off else { return Ok(()) };
        self.take(off, &self.call.cancel).await?;
        self.call.cancel.token.run_until_cancelled(tokio::time::sleep(*pause)).await;
        Ok(())
    }

    /// The step that brings the power back in a cycle can't be cancelled.
    async fn take_last(&self) -> Result<()> {
        let cancel = if self.plan.verb == Verb::PowerCycle { &Cancel::default() } else { &self.call.cancel };
        self.take(&self.plan.last, cancel).await?;
        if self.plan.verb == Verb::Flash { Ok(()) } else { self.call.cancel.check() }
    }

    async fn take(&self, step: &Step, cancel: &Cancel) -> Result<()> {
        cancel.check()?;
        match step {
            Step::Run(words) => self.run_command(words, cancel).await,
            Step::Labgrid(place, state) => place.switch_power(state).await,
        }
    }

    async fn run_command(&self, words: &[String], cancel: &Cancel) -> Result<()> {
        let Plan { verb, limit, workplace, .. } = &self.plan;
        let failed = |what: String| Code::CommandFailed.error(format!("The {verb} command {what}."));
        let mut process = HostProcess::start(words, workplace)
            .map_err(|cause| failed(format!("{:?} could not be run: {cause}", words[0])))?;
        let run = HostRun { process: process.identity, deadline: SystemTime::now() + *limit };
        self.call.registry.jobs.note_host_run(self.id, run);
        process.proceed().await;
        let error = match cancel.token.run_until_cancelled(tokio::time::timeout(*limit, process.exit_code())).await {
            // It may have started a server on purpose, so nothing of it is ended.
            Some(Ok(Some(0))) => return Ok(()),
            Some(Ok(Some(code))) => failed(format!("exited with {code}")).with(json!({ "exit_code": code })),
            Some(Ok(None)) => failed("was ended by a signal".into()),
            Some(Err(_)) => {
                failed(format!("was ended after the device's `command_timeout` of {} s", limit.as_secs_f64()))
            }
            None => crate::port::cancelled(),
        };
        process.end().await;
        Err(error.with(json!({ "output": process.last_output() })))
    }
}
