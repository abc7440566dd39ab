//! `serial_control`.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TURN_PATIENCE;
use super::session::{Session, outcome};
use super::wait_send::{Seen, not_seen};
use super::{Call, Seconds, approval, seconds};
use crate::console::State;
use crate::console::conversation::Wire;
use crate::error::{Error, Result};
use crate::journal::event::CallKind;
use crate::line::{Inputs, Outputs, Signal};
use crate::pattern;
use crate::port::approval::Intent;
use crate::port::{Handle, Port};
use crate::script::signals::{self, Action, RESET_PULSE};
use crate::script::wait::Watch;

const BREAK_LENGTH: Duration = Duration::from_millis(250);
/// A board with its own USB port takes a moment to come back after flashing.
const RESUME_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Line {
    Dtr,
    Rts,
}

impl From<Line> for Signal {
    fn from(line: Line) -> Self {
        match line {
            Line::Dtr => Self::Dtr,
            Line::Rts => Self::Rts,
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Board {
    Esp32,
    Arduino,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Reset,
    Bootloader,
    Lines,
    Break,
    Baud,
    Release,
    Resume,
}

/// What the actions need, here and as script steps.
#[derive(Deserialize, JsonSchema)]
pub struct Details {
    /// For reset; dtr by default
    line: Option<Line>,
    /// For bootloader
    board: Option<Board>,
    #[schemars(range(min = 0, max = 600_000))]
    pub ms: Option<f64>,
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
        let length = |default| self.ms.map_or(default, super::milliseconds);
        let (allowed, action): (&[&str], _) = match (verb, self.board, self.baudrate) {
            (Verb::Reset, ..) => {
                let length = length(RESET_PULSE);
                (
                    &["line", "ms"],
                    Some(self.line.map_or(Action::Reset(length), |line| Action::Pulse(line.into(), length))),
                )
            }
            (Verb::Break, ..) => (&["ms"], Some(Action::Pulse(Signal::Break, length(BREAK_LENGTH)))),
            (Verb::Lines, ..) => (&["dtr", "rts"], Some(Action::Lines(self.outputs))),
            (Verb::Bootloader, Some(Board::Esp32), _) => (&["board"], Some(Action::Esp32Bootloader)),
            (Verb::Bootloader, Some(Board::Arduino), _) => (&["board"], Some(Action::ArduinoBootloader)),
            (Verb::Bootloader, None, _) => return Err(Error::invalid("bootloader needs `board`: esp32 or arduino.")),
            (Verb::Baud, _, Some(baudrate)) => (&["baudrate"], Some(Action::Baud(baudrate))),
            (Verb::Baud, _, None) => return Err(Error::invalid("baud needs `baudrate`.")),
            (Verb::Release | Verb::Resume, ..) => (&[], None),
        };
        refuse_strays(&format!("{verb:?}").to_lowercase(), &self.given(), allowed).map(|()| action)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Control {
    action: Verb,
    port: Option<String>,
    #[serde(flatten)]
    details: Details,
    /// Then return the boot log up to this text
    wait_for: Option<String>,
    regex: Option<bool>,
    #[schemars(extend("default" = 30))]
    timeout: Option<Seconds>,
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
    levels: Levels,
    #[serde(flatten)]
    seen: Option<Seen>,
    state: State,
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
            Levels { outputs: wire.outputs(), inputs, ..Levels::default() }
        }
        Action::Baud(baudrate) => Levels { baudrate: Some(baudrate), warning: control.warning(), ..Levels::default() },
        _ => Levels::default(),
    })
}

pub async fn control(call: Call, request: Control) -> Result<Controlled> {
    let wait_for = request.wait_for.as_deref().filter(|text| !text.is_empty());
    let mut session = match wait_for {
        Some(_) => Session::console(&call, request.port.as_deref())?,
        None => Session::join(&call, &call.registry.find(&call.caller, request.port.as_deref())?.port),
    };
    let controlled = run(&call, &mut session, &request, wait_for).await;
    session.finish(controlled, None)
}

async fn run(call: &Call, session: &mut Session, request: &Control, wait_for: Option<&str>) -> Result<Controlled> {
    let action = request.details.action(request.action)?;
    let pattern =
        wait_for.map(|text| pattern::text_or_regex("wait_for", text, request.regex == Some(true))).transpose()?;
    let what = action.map_or_else(|| format!("{:?}", request.action).to_lowercase(), |action| action.to_string());
    let mut turn = None;
    if action != Some(Action::Lines(Outputs::default())) {
        // Taking the port back completes a release that was allowed.
        if request.action != Verb::Resume {
            let intent = |_: &Port| Intent::new("control the port", &what, false);
            approval::obtain(call, &mut session.handle, seconds(request.timeout, 30.0), intent).await?;
        }
        turn = Some(session.handle.take_turn(&what, TURN_PATIENCE).await?);
        session.announce(CallKind::Control, &what);
    }
    let watching = pattern.map(|pattern| {
        (
            session.unseen(),
            session.here(),
            session.handle.observer(|observer| Watch::arm(observer, pattern, String::new())),
        )
    });
    let wire = &mut session.handle;
    let levels = match (action, request.action) {
        (Some(action), _) => perform(wire, action).await?,
        (None, Verb::Release) => wire.port.release().await.map(|()| Levels::default())?,
        (None, _) => wire.port.resume(RESUME_PATIENCE).await.map(|()| Levels::default())?,
    };
    drop(turn);
    let Some((unseen, start, mut watch)) = watching else {
        let state = session.state();
        session.forget_shown();
        return Ok(Controlled { levels, seen: None, state });
    };
    let (_claim, timeout) = (wire.announce_wait(wait_for.unwrap_or_default()), seconds(request.timeout, 30.0));
    wire.outlasts_link = true;
    let matched = watch.wait(wire, Instant::now() + timeout).await?;
    wire.await_verdict().await?;
    let seen = Some(Seen::since(session, &start, unseen, matched));
    outcome(Controlled { levels, seen, state: session.state() }, (!matched).then(|| not_seen("wait_for", timeout, "")))
}
