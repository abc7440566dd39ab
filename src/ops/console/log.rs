//! `serial_log`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::control::refuse_strays;
use super::sifting::Sifting;
use crate::base::error::{Code, Result};
use crate::config::Config;
use crate::console::State;
use crate::log::boots::{self, Boots, DISCONNECTED};
use crate::log::pauses::PAUSES;
use crate::log::reader::{self, Position, Query};
use crate::log::search::{Before, Found, Search};
use crate::ops::session::Session;
use crate::ops::{Call, Role, blocking};
use crate::registry::UNATTENDED;
use crate::sift::summary::{SUMMARY_BUDGET, Sifted};

/// For 50 lines; more lines get more in proportion.
const LOG_BUDGET: usize = 7500;
const BOOTS_LISTED: usize = 30;
const LONGEST_SEARCH: Duration = Duration::from_secs(5);
const STOPPED_EARLY: &str =
    "The search stopped before the log's start, so there may be more. Give `older` as `before` to go on.";

#[derive(Deserialize, JsonSchema)]
pub struct Log {
    port: Option<String>,
    #[schemars(extend("default" = 50), range(min = 1, max = 10_000))]
    lines: Option<usize>,
    #[serde(flatten)]
    sifting: Sifting,
    /// An earlier result's `older`, to page back
    before: Option<String>,
    /// Instead: boots, their slowest steps, crashes, and how a command left running ended
    boots: Option<bool>,
}

impl Log {
    pub fn check(&self, _: &Config) -> Result<()> {
        self.sifting.filter().map(drop)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct LogLines {
    /// Empty if `boots` or `summary` was asked for.
    lines: Vec<String>,
    #[serde(flatten)]
    sifted: Sifted<Before>,
    #[serde(flatten)]
    boots: Option<Boots>,
    /// There is more before, not shown or not searched; give this as `before`.
    #[serde(skip_serializing_if = "Option::is_none")]
    older: Option<String>,
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

/// The log's folder, and a result that has all but the log's content.
async fn find_log(call: &Call, name: Option<&str>, is_for_boots: bool) -> Result<(PathBuf, LogLines)> {
    let result = |state, warning| LogLines {
        lines: Vec::new(),
        sifted: Sifted::hiding(0),
        boots: None,
        older: None,
        state,
        warning,
    };
    let of_open = async |session: Session| {
        if is_for_boots {
            session.handle.port.log_boot_pauses();
        }
        let folder = session.handle.port.flushed_log_folder().await?;
        // Without this, lines that could not be written would look like silence.
        Ok((folder, result(session.state(), session.handle.port.log_fault().map(|(_, fault)| fault))))
    };
    call.find_subject(name);
    let not_connected = match Session::console(call, name) {
        Ok(session) => return of_open(session).await,
        Err(error) if error.code == Code::NotConnected => error,
        Err(error) => return Err(error),
    };
    let Some(logged) = call.registry.last_log_of(&call.caller, name) else { return Err(not_connected) };
    // An agent that has only just come has connected to nothing, though its port was kept open.
    match Session::console(call, Some(&logged.port)) {
        Ok(session) if call.registry.entries().len() == 1 => of_open(session).await,
        Ok(_) => Err(not_connected),
        Err(_) => {
            let gap = Gap::at_end_of(&logged.folder).map(|gap| format!(" {gap}")).unwrap_or_default();
            let warning =
                format!("{} is closed, so nothing is being logged. This is its log until then.{gap}", logged.port);
            Ok((logged.folder, result(State::Unknown, Some(warning))))
        }
    }
}

/// Why nothing was logged after a log's last line, if nobody had asked for that.
pub enum Gap {
    Unattended { at: String, linger: String },
    HubEnded { after: String },
}

impl Gap {
    /// For a log that no port is writing.
    pub fn at_end_of(folder: &Path) -> Option<Self> {
        let last = reader::read(folder, &Query { lines: 5, budget: usize::MAX, ..Query::default() }).ok()?.lines;
        let final_line = last.last()?;
        if final_line.event() != Some(DISCONNECTED) {
            return Some(Self::HubEnded { after: final_line.time().into() });
        }
        let is_cause = |event: &str| event != DISCONNECTED && !event.starts_with(PAUSES);
        let closing = last.iter().rfind(|line| line.event().is_some_and(is_cause))?;
        let linger = closing.event()?.strip_prefix(UNATTENDED)?.into();
        Some(Self::Unattended { at: closing.time().into(), linger })
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unattended { at, linger } => write!(
                f,
                "The port closed at {at}, {linger} after the last agent had gone, and nothing was logged since. keep_open=true keeps it open."
            ),
            Self::HubEnded { after } => write!(
                f,
                "The log has a gap after {after}: the hub ended without closing the port, as when it is killed or the computer restarts."
            ),
        }
    }
}

pub async fn log(call: Call, request: Log) -> Result<LogLines> {
    let (before, filter) = (Position::given("before", request.before.as_deref())?, request.sifting.filter()?);
    let (folder, mut result) = find_log(&call, request.port.as_deref(), request.boots == Some(true)).await?;
    if request.boots == Some(true) {
        refuse_strays("`boots`", &request.sifting.given(), &[])?;
        let (boots, older) =
            blocking(move || boots::read(&folder, before, request.lines.unwrap_or(BOOTS_LISTED))).await?;
        return Ok(LogLines { boots: Some(boots), older: older.map(|older| older.to_string()), ..result });
    }
    let (most, wants_summary) = (request.lines.unwrap_or(50), request.sifting.wants_summary());
    let budget = if wants_summary { SUMMARY_BUDGET } else { LOG_BUDGET } * most.max(50) / 50;
    // A command or a scenario takes "not found" for the truth, and has no client that would give it up.
    let patience = if matches!(call.caller.role, Role::Command | Role::Run) { Duration::MAX } else { LONGEST_SEARCH };
    let (began, cancel) = (Instant::now(), call.cancel.clone());
    let Found { lines, sifted, older, has_stopped_early } = blocking(move || {
        let has_patience = &|| began.elapsed() <= patience && cancel.check().is_ok();
        let search = Search { folder: &folder, before, filter, most, budget, has_patience };
        if wants_summary { search.summary() } else { search.lines() }
    })
    .await?;
    call.cancel.check()?;
    for warning in has_stopped_early.then_some(STOPPED_EARLY).into_iter().chain(sifted.warning) {
        result.warning = Some(result.warning.map_or(warning.into(), |other| format!("{other} {warning}")));
    }
    Ok(LogLines { lines, sifted, older: older.map(|older| older.to_string()), ..result })
}
