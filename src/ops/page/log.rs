//! The pages of the log that the browser and `uartist log -f` follow. A port that has closed still has them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Code, Result};
use crate::base::pattern;
use crate::console::conversation::Wire;
use crate::log::context::add_context;
use crate::log::reader::{self, Position, Query};
use crate::ops::session::Session;
use crate::ops::{AnyPort, Call, blocking};

const PAGE_BUDGET: usize = 1 << 20;
/// Each takes two more reads.
const MOST_HITS_WITH_CONTEXT: usize = 500;
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Deserialize, JsonSchema)]
pub struct LogPageRequest {
    port: Option<String>,
    #[schemars(range(max = 10_000))]
    lines: usize,
    /// Only lines before this place.
    before: Option<String>,
    /// Only lines from this place on.
    after: Option<String>,
    /// Only lines whose time is no later than this, spelled as in the log.
    until: Option<String>,
    /// Text in any letter case, or a regular expression with `regex`.
    filter: Option<String>,
    /// The same, for lines to leave out.
    exclude: Option<String>,
    regex: Option<bool>,
    /// So many lines around each that `filter` finds. They may be on the neighbouring pages too.
    #[schemars(range(max = 20))]
    context: Option<usize>,
    /// The filter does not see a line's time.
    text_only: Option<bool>,
    /// The first lines that match, rather than the last ones.
    first: Option<bool>,
    /// For a line, if there is none yet.
    wait: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct LogPage {
    entries: Vec<LogEntry>,
    /// The `before` for more. Absent when the search reached the log's start, or `after`.
    #[serde(skip_serializing_if = "Option::is_none")]
    older: Option<String>,
    /// The `after` for later lines.
    newer: String,
    /// It stopped before the end of what was asked for.
    is_full: bool,
}

#[derive(Serialize, JsonSchema)]
struct LogEntry {
    /// The place where the line starts.
    at: String,
    time: String,
    /// An event's text comes without its mark.
    text: String,
    event: bool,
    /// It is shown only as a hit's neighbour.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    is_context: bool,
    /// Where a hit's context begins, the place of the line before. Unless that is shown too, there is a gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous: Option<String>,
}

impl LogPageRequest {
    fn pattern(&self, argument: &str, given: Option<&str>) -> Result<Option<Regex>> {
        let compile = |given: &str| match self.regex {
            Some(true) => pattern::compile(argument, given),
            // What the terminal shows as spaces may be a tab.
            _ => {
                let words = regex::escape(given);
                pattern::compile(
                    argument,
                    &format!("(?i){}", pattern::fixed!(r"[ \t]+").replace_all(&words, r"[ \t]+")),
                )
            }
        };
        given.filter(|given| !given.is_empty()).map(compile).transpose()
    }

    fn query(&self) -> Result<Query> {
        Ok(Query {
            lines: if self.context > Some(0) { self.lines.min(MOST_HITS_WITH_CONTEXT) } else { self.lines },
            budget: PAGE_BUDGET,
            before: Position::given("before", self.before.as_deref())?,
            after: Position::given("after", self.after.as_deref())?,
            until: self.until.clone(),
            filter: self.pattern("filter", self.filter.as_deref())?,
            exclude: self.pattern("exclude", self.exclude.as_deref())?,
            filters_text_only: self.text_only == Some(true),
            first: self.first == Some(true),
            only_events: false,
        })
    }
}

/// Once the lines so far are in it.
async fn folder_of(call: &Call, name: Option<&str>) -> Result<PathBuf> {
    match Session::console(call, name) {
        Ok(session) => session.handle.port.flushed_log_folder().await,
        Err(error) if error.code == Code::NotConnected && call.caller.is_page() => {
            call.registry.last_log_of(&call.caller, name).map(|logged| logged.folder).ok_or(error)
        }
        Err(error) => Err(error),
    }
}

async fn read_page(call: &Call, request: Arc<LogPageRequest>) -> Result<LogPage> {
    let folder = folder_of(call, request.port.as_deref()).await?;
    blocking(move || {
        let query = request.query()?;
        let mut page = reader::read(&folder, &query)?;
        let context = request.context.filter(|&context| context > 0 && query.filter.is_some());
        let previous = context.map(|context| add_context(&folder, &query, &mut page, context)).transpose()?;
        let entry = |line: &reader::LogLine| LogEntry {
            at: line.at.to_string(),
            time: line.time().into(),
            text: line.text().into(),
            event: line.event().is_some(),
            is_context: context.is_some() && !query.wants(line),
            previous: previous.as_ref().and_then(|places| places.get(&line.at)).map(Position::to_string),
        };
        Ok(LogPage {
            entries: page.lines.iter().map(entry).collect(),
            older: page.older.map(|older| older.to_string()),
            newer: page.newer.to_string(),
            is_full: page.is_full,
        })
    })
    .await
}

pub async fn log_page(call: Call, request: LogPageRequest) -> Result<LogPage> {
    let request = Arc::new(request);
    if request.wait != Some(true) {
        return read_page(&call, request).await;
    }
    let mut wire = Session::console(&call, request.port.as_deref())?.handle;
    let version = wire.port.log_version();
    let page = read_page(&call, request.clone()).await?;
    if !page.entries.is_empty() {
        return Ok(page);
    }
    let deadline = wire.now() + LONGEST_WAIT;
    wire.outlasts_link = true;
    while wire.port.log_version() == version && wire.now() < deadline {
        wire.wait(deadline).await?;
    }
    wire.sleep(Duration::from_millis(50)).await?;
    read_page(&call, request).await
}

#[derive(Serialize, JsonSchema)]
pub struct LogDays {
    /// The oldest first.
    days: Vec<LogDay>,
}

#[derive(Serialize, JsonSchema)]
struct LogDay {
    /// Such as "2027-01-04".
    day: String,
    /// The place of its first line.
    start: String,
}

pub async fn log_days(call: Call, request: AnyPort) -> Result<LogDays> {
    let folder = folder_of(&call, request.port.as_deref()).await?;
    let days = blocking(move || Ok(reader::days_in(&folder))).await?;
    let describe = |day: jiff::civil::Date| LogDay { day: day.to_string(), start: Position::start_of(day).to_string() };
    Ok(LogDays { days: days.into_iter().map(describe).collect() })
}
