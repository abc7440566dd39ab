//! `serial_control`.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::find_rate::{self, find_rate};
use super::waiting::{self, Seen, WaitOptions, check_ending};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Inputs, Outputs, Signal};
use crate::config::Config;
use crate::console::State;
use crate::console::conversation::Wire;
use crate::console::display::Place;
use crate::journal::event::CallKind;
use crate::ops::TURN_PATIENCE;
use crate::ops::session::{Session, outcome};
use crate::ops::{Call, Seconds, approval, seconds};
use crate::port::approval::Intent;
use crate::port::{Handle, Port};
use crate::signals::{self, Action, RESET_PULSE};
use crate::wait::{Cues, Ending, Watch};

const BREAK_LENGTH: Duration = Duration::from_millis(250);
/// A board with its own USB port takes a moment to come back after flashing.
const RESUME_PATIENCE: Duration = Duration::from_secs(5);
const SILENT_FLASH: &str = " The flasher succeeded, and the board has printed nothing since. If it boots before the port is \
                            open again, give `line` to reset it once more, or set `release_port = false` for a flasher \
                            that uses a debug probe. Or the flasher leaves it halted, or it prints on another port.";

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModemLine {
    Dtr,
    Rts,
}

impl From<ModemLine> for Signal {
    fn from(line: ModemLine) -> Self {
        match line {
            ModemLine::Dtr => Self::Dtr,
            ModemLine::Rts => Self::Rts,
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Board {
    Esp32,
    Arduino,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Reset,
    Bootloader,
    Lines,
    Break,
    Baud,
    Release,
    Resume,
    Flash,
    PowerOn,
    PowerOff,
    PowerCycle,
}

impl Verb {
    pub fn runs_on_host(self) -> bool {
        matches!(self, Self::Flash | Self::PowerOn | Self::PowerOff | Self::PowerCycle)
    }
}

impl std::fmt::Display for Verb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// What the actions need, here and as script steps.
#[derive(Deserialize, JsonSchema)]
pub struct Details {
    /// To pulse for reset (dtr by default), or after flash
    line: Option<ModemLine>,
    /// For bootloader
    board: Option<Board>,
    #[schemars(range(min = 0, max = 600_000))]
    pub ms: Option<f64>,
    /// For baud; without it the rate is found by listening
    #[schemars(range(min = 1, max = 100_000_000))]
    baudrate: Option<u32>,
    #[serde(flatten)]
    outputs: Outputs,
}

/// An argument that means nothing here was meant for something else, and ignoring it would mislead.
pub fn refuse_strays(what: &str, given: &[(&str, bool)], allowed: &[&str]) -> Result<()> {
    match given.iter().find(|(name, is_given)| *is_given && !allowed.contains(name)) {
        Some((name, _)) => Err(Error::invalid(format!("`{name}` does not go with {what}."))),
        None => Ok(()),
    }
}

impl Details {
    pub fn given(&self) -> [(&'static str, bool); 6] {
        [
            ("line", self.line.is_some()),
            ("board", self.board.is_some()),
            ("ms", self.ms.is_some()),
            ("baudrate", self.baudrate.is_some()),
            ("dtr", self.outputs.dtr.is_some()),
            ("rts", self.outputs.rts.is_some()),
        ]
    }

    /// None for the verbs that are not done on the lines.
    pub fn action(&self, verb: Verb) -> Result<Option<Action>> {
        let length = |default| self.ms.map_or(default, crate::ops::milliseconds);
        let (allowed, action): (&[&str], _) = match (verb, self.board, self.baudrate) {
            (Verb::Reset, ..) => {
                let length = length(RESET_PULSE);
                (
                    &["line", "ms"],
                    Some(self.line.map_or(Action::Reset(length), |line| Action::ResetBy(line.into(), length))),
                )
            }
            (Verb::Break, ..) => (&["ms"], Some(Action::Pulse(Signal::Break, length(BREAK_LENGTH)))),
            (Verb::Lines, ..) => (&["dtr", "rts"], Some(Action::Lines(self.outputs))),
            (Verb::Bootloader, Some(Board::Esp32), _) => (&["board"], Some(Action::Esp32Bootloader)),
            (Verb::Bootloader, Some(Board::Arduino), _) => (&["board"], Some(Action::ArduinoBootloader)),
            (Verb::Bootloader, None, _) => return Err(Error::invalid("bootloader needs `board`: esp32 or arduino.")),
            (Verb::Baud, _, Some(baudrate)) => (&["baudrate"], Some(Action::Baud(baudrate))),
            (Verb::Baud, _, None) => (&[], None),
            (Verb::Flash, ..) => (&["line"], self.line.map(|line| Action::ResetBy(line.into(), RESET_PULSE))),
            (Verb::PowerCycle, ..) => (&["ms"], None),
            (Verb::Release | Verb::Resume | Verb::PowerOn | Verb::PowerOff, ..) => (&[], None),
        };
        refuse_strays(&verb.to_string(), &self.given(), allowed).map(|()| action)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Control {
    pub action: Verb,
    pub port: Option<String>,
    #[serde(flatten)]
    pub details: Details,
    /// Then return the boot log up to this text
    wait_for: Option<String>,
    #[schemars(extend("default" = 30))]
    pub timeout: Option<Seconds>,
    #[serde(flatten)]
    pub options: WaitOptions,
}

impl Control {
    pub fn check(&self, _: &Config) -> Result<()> {
        self.details.action(self.action)?;
        self.cues().map(drop)
    }

    /// Whether the call goes on to watch what the device prints.
    pub fn waits(&self) -> bool {
        self.wait_for.as_ref().is_some_and(|text| !text.is_empty()) || self.options.has_fail_on()
    }

    pub fn cues(&self) -> Result<Option<Cues>> {
        if self.waits() { self.options.cues(self.wait_for.as_deref(), 0).map(Some) } else { Ok(None) }
    }
}

/// The levels after `lines`, or the rate after `baud`.
#[derive(Default, Serialize, JsonSchema)]
pub struct Levels {
    #[serde(flatten)]
    outputs: Outputs,
    #[serde(flatten)]
    inputs: Option<Inputs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baudrate: Option<u32>,
    /// If the driver has taken another rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Controlled {
    #[serde(flatten)]
    pub levels: Levels,
    #[serde(flatten)]
    pub seen: Option<Seen>,
    pub state: State,
}

impl Controlled {
    pub fn unconnected() -> Self {
        Self { levels: Levels::default(), seen: None, state: State::Unknown }
    }

    pub fn add_warning(&mut self, text: String) {
        let warning = self.seen.as_mut().map_or(&mut self.levels.warning, |seen| &mut seen.news.warning);
        *warning = Some(warning.take().map_or(text.clone(), |other| format!("{other} {text}")));
    }
}

pub async fn perform(wire: &mut Handle, action: Action) -> Result<Levels> {
    let control = wire.port.control()?;
    let is_only_reading = action == Action::Lines(Outputs::default());
    if !is_only_reading {
        wire.await_drain().await?;
    }
    signals::perform(wire, action).await?;
    if !is_only_reading {
        wire.port.note(format!("{action} by {}", wire.name));
    }
    Ok(match action {
        Action::Lines(_) => {
            // Lines that were set stay set, even where the others can't be read.
            let inputs = control
                .inputs()
                .await
                .map(Some)
                .or_else(|error| if is_only_reading { Err(error) } else { Ok(None) })?;
            Levels { outputs: signals::levels(wire), inputs, ..Levels::default() }
        }
        Action::Baud(baudrate) => Levels { baudrate: Some(baudrate), warning: control.warning(), ..Levels::default() },
        _ => Levels::default(),
    })
}

/// The actions that are done on the port itself.
pub async fn control(call: Call, request: Control) -> Result<Controlled> {
    let mut session = match request.waits() {
        true => Session::console(&call, request.port.as_deref())?,
        false => Session::join(&call, &call.registry.find(&call.caller, request.port.as_deref())?.port),
    };
    let controlled = run(&call, &mut session, &request).await;
    session.finish(controlled, None)
}

async fn run(call: &Call, session: &mut Session, request: &Control) -> Result<Controlled> {
    let (action, cues) = (request.details.action(request.action)?, request.cues()?);
    let what = action.map_or_else(|| request.action.to_string(), |action| action.to_string());
    let mut turn = None;
    if action != Some(Action::Lines(Outputs::default())) {
        // Taking the port back completes a release that was allowed.
        if request.action != Verb::Resume {
            let is_risky = action == Some(Action::Baud(signals::BOOTLOADER_RATE));
            let intent = |_: &Port| Intent::new("control the port", &what, is_risky);
            approval::obtain(call, &mut session.handle, approval::timeout_of(request.timeout), intent).await?;
        }
        turn = Some(session.handle.take_turn(&what, TURN_PATIENCE).await?);
        session.announce(CallKind::Control, &what);
    }
    let wait = BootWait::arm(session, cues);
    let wire = &mut session.handle;
    let levels = match (action, request.action) {
        (Some(action), _) => perform(wire, action).await?,
        (None, Verb::Baud) => {
            let baudrate = find_rate(wire, seconds(request.timeout, find_rate::PATIENCE.as_secs_f64())).await?;
            wire.port.note(format!("{} by {}", Action::Baud(baudrate), wire.name));
            Levels { baudrate: Some(baudrate), ..Levels::default() }
        }
        (None, Verb::Release) => wire.port.release().await.map(|()| Levels::default())?,
        (None, _) => resume(&wire.port, wait.is_some()).await.map(|()| Levels::default())?,
    };
    drop(turn);
    BootWait::finish(wait, session, request, levels).await
}

/// A call that `goes_on_waiting` has its own timeout for a board that is slow to return.
pub async fn resume(port: &Port, goes_on_waiting: bool) -> Result<()> {
    match port.resume(if goes_on_waiting { Duration::ZERO } else { RESUME_PATIENCE }).await {
        Err(error) if goes_on_waiting && error.code != Code::NotConnected => Ok(()),
        resumed => resumed,
    }
}

/// The wait for what the device prints after an action.
pub struct BootWait {
    watch: Watch,
    has_wait_for: bool,
    unseen: String,
    start: Place,
}

impl BootWait {
    pub fn arm(session: &Session, cues: Option<Cues>) -> Option<Self> {
        let cues = cues?;
        let has_wait_for = cues.wanted.is_some();
        let watch =
            waiting::arm(&session.handle, session.handle.observer(|observer| cues.starting_now(observer)), None);
        Some(Self { watch, has_wait_for, unseen: session.unseen(), start: session.here() })
    }

    /// For a restart that lies back. `unseen` is from before it.
    pub fn since_restart(session: &Session, cues: Option<Cues>, unseen: String) -> Option<Self> {
        let (start, known) = session.handle.observer(|observer| {
            let start = observer.boots.restarted_at.clone();
            let known = observer.boots.alerts.last_before(start.offset);
            (start, known)
        });
        let cues = cues.map(|cues| Cues { crash_after: cues.crash_after.and(Some(known)), ..cues })?;
        let has_wait_for = cues.wanted.is_some();
        Some(Self { watch: waiting::arm(&session.handle, cues, Some(&start)), has_wait_for, unseen, start })
    }

    pub async fn finish(
        wait: Option<Self>,
        session: &mut Session,
        request: &Control,
        levels: Levels,
    ) -> Result<Controlled> {
        let Some(Self { mut watch, has_wait_for, unseen, start }) = wait else {
            let state = session.state();
            session.forget_shown();
            return Ok(Controlled { levels, seen: None, state });
        };
        let (wire, timeout) = (&mut session.handle, seconds(request.timeout, 30.0));
        let _claim = wire.announce_wait(request.wait_for.as_deref().unwrap_or_default());
        wire.outlasts_link = true;
        watch.wait(wire, Instant::now() + timeout).await?;
        watch.await_line_end(wire).await?;
        wire.await_delayed_verdict().await?;
        let ending = wire.observer(|observer| watch.ending(observer).cloned());
        let mut failure = match wire.port.control() {
            Err(away) if ending.is_none() && matches!(request.action, Verb::Resume | Verb::Flash) => Some(away),
            _ if ending.is_none() && !has_wait_for => None,
            _ => check_ending(ending.as_ref(), "wait_for", timeout, "").err(),
        };
        session.await_reports().await;
        let seen =
            Seen::since(session, &start, unseen, ending == Some(Ending::Matched), request.options.budget()).await;
        if let Some(error) =
            failure.as_mut().filter(|error| error.code == Code::Timeout && request.action == Verb::Flash)
            && seen.output.trim().is_empty()
        {
            error.message += SILENT_FLASH;
        }
        outcome(Controlled { levels, seen: Some(seen), state: session.state() }, failure)
    }
}
