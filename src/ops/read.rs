//! `serial_read`.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::send::Answer;
use super::session::{News, Session, outcome};
use super::{Call, Seconds, seconds};
use crate::console::conversation::Wire;
use crate::console::conversation::command::{OUTPUT_BUDGET, await_stop};
use crate::console::display::{Display, Place};
use crate::console::{Observer, Report, State};
use crate::error::{Code, Error, Result};
use crate::journal::event::CallKind;
use crate::pattern;
use crate::port::Reading as Told;
use crate::script::wait::Watch;

/// Lets a burst finish, so that it comes in one result.
const BURST_GAP: Duration = Duration::from_millis(50);
/// It can't count as a match: after a reset, the old prompt would pass for the new one.
const ALREADY_SEEN: &str = " It is on the line where the cursor waits, but that line is not new: see `state`.";

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    port: Option<String>,
    wait_for: Option<String>,
    regex: Option<bool>,
    #[schemars(extend("default" = 0))]
    timeout: Option<Seconds>,
    /// Read on from this place, as given in a result
    from: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Reading {
    #[serde(flatten)]
    answer: Answer,
    /// The `from` of what follows.
    next: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    matched: Option<bool>,
    /// Bytes that came too long ago, and are only in the log.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    lost: u64,
}

pub async fn read(call: Call, request: Read) -> Result<Reading> {
    let mut session = Session::console(&call, request.port.as_deref())?;
    let wait_for = request.wait_for.as_deref().filter(|text| !text.is_empty());
    let pattern =
        wait_for.map(|text| pattern::text_or_regex("wait_for", text, request.regex == Some(true))).transpose()?;
    let timeout = seconds(request.timeout, 0.0);
    let Told { place: own_place, following, shown, .. } = session.reading();
    if request.from > Some(session.here().offset) {
        return Err(Error::invalid("`from` is past the end of the output. The port may have been reopened since."));
    }
    let place = request.from.map_or(own_place.clone(), |offset| Place { offset, seen: String::new() });
    let mut following = if request.from.is_none() { following } else { None };
    let mut _claim = None;
    if let Some(text) = wait_for.filter(|_| !timeout.is_zero()) {
        session.announce(CallKind::Wait, text);
        _claim = Some(session.handle.announce_wait(text));
    }

    let wire = &mut session.handle;
    wire.outlasts_link = true;
    let mut watch = pattern
        .map(|pattern| wire.observer(|observer| Watch::arm(observer, pattern, observer.shown().since(&place).0)));
    let deadline = Instant::now() + timeout;
    let mut waited = wait(wire, &place, following.map(|id| (id, shown.state)), watch.as_mut(), deadline).await;
    // A crash ends the command but not the wait, which may be meant to sit through the boot.
    if waited.is_ok()
        && following.is_some_and(|id| wire.observer(|observer| observer.is_collector(id) && observer.has_crashed()))
    {
        wire.take_report();
        session.change_reading(|reading| reading.following = None);
        following = None;
        waited = wait(&mut session.handle, &place, None, watch.as_mut(), deadline).await;
    }
    let wire = &mut session.handle;
    let is_overdue = Instant::now() >= deadline;
    let matched = watch.as_mut().map(|watch| wire.observer(|observer| watch.has_matched(observer)));
    if matched == Some(true) {
        let _ = wire.await_verdict().await;
    }
    if let Err(cancelled) = waited {
        return session.finish(Err(cancelled), None);
    }

    let (mut report, lost) = match following {
        Some(id) if wire.observer(|observer| observer.is_collector(id)) => (wire.take_report(), 0),
        _ => wire.observer(|observer| {
            from_transcript(observer, &place, request.from.is_some() && watch.is_none(), following)
        }),
    };
    report.state = session.state();
    let has_ended = following.is_some() && report.unfinished.is_none();
    if following.is_some() {
        session.change_reading(|reading| reading.following = report.unfinished);
    }
    // Looking further ahead must not mark what lies between as seen.
    let news = if place.offset <= own_place.offset {
        session.news(String::new(), report.place.clone())
    } else {
        News::default()
    };
    let mut failure = None;
    if matched == Some(false) && is_overdue && !has_ended {
        let hint = if watch.is_some_and(|watch| watch.is_line_stale()) { ALREADY_SEEN } else { "" };
        let seconds = timeout.as_secs_f64();
        failure =
            Some(Code::Timeout.error(format!("`wait_for` did not appear within the `timeout` of {seconds} s.{hint}")));
    }
    session.finish(
        outcome(Reading { next: report.place.offset, answer: Answer { report, news }, matched, lost }, failure),
        None,
    )
}

async fn wait(
    wire: &mut impl Wire,
    place: &Place,
    following: Option<(u64, State)>,
    mut watch: Option<&mut Watch>,
    deadline: Instant,
) -> Result<()> {
    if let Some((_, told)) = following.filter(|&(id, _)| wire.observer(|observer| observer.is_collector(id))) {
        let mut is_enough = |observer: &Observer| watch.as_mut().is_some_and(|watch| watch.has_matched(observer));
        // That the command waits for input is no news to a caller who has been told.
        if !matches!(told, State::Running | State::Prompt) {
            let time = deadline.saturating_duration_since(Instant::now());
            wire.holds_within(time, |observer| observer.state() != told || is_enough(observer)).await?;
        }
        return await_stop(wire, deadline, is_enough).await.map(drop);
    }
    if let Some(watch) = watch {
        return watch.wait(wire, deadline).await.map(drop);
    }
    let left = || deadline.saturating_duration_since(Instant::now());
    let has_news = |observer: &Observer| observer.shown().place() != *place && !observer.is_booting();
    if wire.holds_within(left(), has_news).await? {
        wire.await_silence(BURST_GAP, left().min(BURST_GAP * 10)).await?;
    }
    Ok(())
}

/// `pages` reads on from the place, where otherwise the head and the tail are given.
fn from_transcript(observer: &Observer, place: &Place, pages: bool, followed: Option<u64>) -> (Report, u64) {
    let display = observer.shown();
    let (text, lost) = display.since(place);
    let exit_code = followed.and_then(|id| observer.exit_code_of(id));
    let (page, next) = display.page(place.offset, OUTPUT_BUDGET);
    let report = if pages && next < display.line_offset() {
        let place = Place { offset: next, seen: String::new() };
        let omitted = (text.len() - page.len().min(text.len())) as u64;
        Report { output: page.strip_suffix('\n').unwrap_or(&page).to_owned(), omitted, place, ..Report::default() }
    } else {
        let excerpt = Display::excerpt(&text, place.offset + lost, OUTPUT_BUDGET);
        Report {
            output: excerpt.text,
            omitted: excerpt.omitted,
            exit_code,
            place: display.place(),
            ..Report::default()
        }
    };
    (report, lost)
}
