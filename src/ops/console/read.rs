//! `serial_read`.

mod ports;

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::control::refuse_strays;
use super::send::Answer;
use super::sifting::{From, Sifting, View};
use super::waiting::{self, WaitOptions, check_ending};
use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::console::capture::LEFT_OUT;
use crate::console::conversation::Wire;
use crate::console::conversation::command::await_stop;
use crate::console::display::{Display, Place};
use crate::console::{Observer, Report, State};
use crate::journal::event::CallKind;
use crate::ops::session::{News, Session, outcome};
use crate::ops::{Call, Seconds, blocking, job_news, seconds};
use crate::port::Reading as Told;
use crate::port::jobs::JobKind;
use crate::sift::rows::Layout;
use crate::sift::summary::Sifted;
use crate::wait::{Ending, Watch};

/// Lets a burst finish, so that it comes in one result.
const BURST_GAP: Duration = Duration::from_millis(50);
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// It can't count as a match: after a reset, the old prompt would pass for the new one.
const ALREADY_SEEN: &str = " It is on the line where the cursor waits, but that line is not new: see `state`.";

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    port: Option<String>,
    wait_for: Option<String>,
    #[schemars(extend("default" = 0))]
    timeout: Option<Seconds>,
    /// A place from a result
    from: Option<u64>,
    #[serde(flatten)]
    options: WaitOptions,
    #[serde(flatten)]
    sifting: Sifting,
    times: Option<bool>,
    #[schemars(length(max = 16))]
    ports: Option<Vec<String>>,
}

impl Read {
    pub fn check(&self, _: &Config) -> Result<()> {
        self.view()?;
        self.options.cues(self.wait_for.as_deref(), 0).map(drop)
    }

    fn wait_for(&self) -> Option<&str> {
        self.wait_for.as_deref().filter(|text| !text.is_empty())
    }

    fn ports(&self) -> &[String] {
        self.ports.as_deref().unwrap_or_default()
    }

    /// None if the output is to be shown as it is.
    fn view(&self) -> Result<Option<View>> {
        let (filter, has_times, has_ports) =
            (self.sifting.filter()?, self.times == Some(true), !self.ports().is_empty());
        if has_ports {
            let has_other_port =
                self.port.as_ref().is_some_and(|port| !port.is_empty() && !self.ports().contains(port));
            refuse_strays("`ports`", &[("port", has_other_port), ("from", self.from.is_some())], &[])?;
        }
        let budget = self.options.budget();
        if self.sifting.wants_summary() {
            refuse_strays("`summary`", &[("times", has_times), ("ports", has_ports)], &[])?;
            return Ok(Some(View::Summary(filter, self.options.has_budget().then_some(budget))));
        }
        if filter.hides_nothing() && !has_times && !has_ports {
            return Ok(None);
        }
        let pages = self.from.is_some() && self.options.cues(self.wait_for(), 0)?.is_empty();
        let times = has_times.then(jiff::tz::TimeZone::system);
        Ok(Some(View::Lines(Layout { filter, times, ports: self.ports().to_vec(), budget, pages })))
    }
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
    #[serde(flatten)]
    sifted: Sifted<From>,
}

impl Reading {
    fn new(report: Report, mut news: News, matched: Option<bool>, lost: u64, sifted: Sifted<From>) -> Self {
        news.warn(sifted.warning);
        Self { next: report.place.offset, answer: Answer { report, news }, matched, lost, sifted }
    }
}

/// Its `timeout` is spent waiting for the caller's job, and what is left of it for `wait_for`.
async fn await_job(call: &Call, request: &mut Read) {
    let waits_for_text = request.wait_for.as_ref().is_some_and(|text| !text.is_empty());
    let mut jobs = job_news::own_jobs(call, request.port.as_deref());
    // A capture leaves the console free for other waits.
    jobs.sort_by_key(|job| matches!(job.kind, JobKind::Capture { .. }));
    let Some(job) = jobs.iter().find(|job| !waits_for_text || !matches!(job.kind, JobKind::Capture { .. })) else {
        return;
    };
    let Some(timeout) = request.timeout.take().map(|timeout| seconds(Some(timeout), 0.0)) else { return };
    if !job_news::await_end(call, job, timeout).await {
        return;
    }
    if call.registry.jobs.watches_boot(job.id) {
        // The job has done the waiting itself, and its result has the output.
        request.wait_for = None;
    } else if waits_for_text {
        request.timeout = Some(Seconds(timeout.saturating_sub(call.began.elapsed()).as_secs_f64()));
    }
}

pub async fn read(call: Call, request: Read) -> Result<Reading> {
    match request.view()? {
        Some(view) if !request.ports().is_empty() => ports::read_ports(&call, &request, view).await,
        view => read_port(call, request, view).await,
    }
}

async fn read_port(call: Call, mut request: Read, view: Option<View>) -> Result<Reading> {
    await_job(&call, &mut request).await;
    let mut session = Session::console(&call, request.port.as_deref())?;
    let wait_for = request.wait_for();
    let (timeout, budget) = (seconds(request.timeout, 0.0), request.options.budget());
    let Told { place: own_place, following, shown, alerts: told_alerts, .. } = session.reading();
    if request.from > Some(session.here().offset) {
        return Err(Error::invalid("`from` is past the end of the output. The port may have been reopened since."));
    }
    let place = request.from.map_or(own_place.clone(), |offset| Place { offset, seen: String::new() });
    let mut following = if request.from.is_none() { following } else { None };
    let (start, known_alerts) = session.handle.observer(|observer| match request.from {
        Some(from) => (place.clone(), alerts_before(observer, from)),
        None => search_start(observer, &place, told_alerts),
    });
    let cues = request.options.cues(wait_for, known_alerts)?;
    let mut _claim = None;
    if let Some(text) = wait_for.filter(|_| !timeout.is_zero()) {
        session.announce(CallKind::Wait, text);
        _claim = Some(session.handle.announce_wait(text));
    }

    let wire = &mut session.handle;
    wire.outlasts_link = true;
    let mut watch = if cues.is_empty() { None } else { Some(waiting::arm(wire, cues.clone(), Some(&start))) };
    let deadline = Instant::now() + timeout;
    let mut waited = wait(wire, &place, following.map(|id| (id, shown.state)), watch.as_mut(), deadline).await;
    // A crash ends the command but not the wait, which may be meant to sit through the boot. So does a reboot.
    let outlasts_command =
        |observer: &Observer| observer.has_crashed() || wait_for.is_some() && observer.expects_reboot_until().is_some();
    if waited.is_ok()
        && following.is_some_and(|id| wire.observer(|observer| observer.is_collector(id) && outlasts_command(observer)))
    {
        wire.take_report();
        session.change_reading(|reading| reading.following = None);
        following = None;
        waited = wait(&mut session.handle, &place, None, watch.as_mut(), deadline).await;
    }
    let is_overdue = Instant::now() >= deadline;
    let mut ending = None;
    if let Some(watch) = watch.as_mut().filter(|_| waited.is_ok()) {
        ending = watch.await_line_end(&mut session.handle).await.unwrap_or_default();
    }
    if ending.is_some() {
        let _ = session.handle.await_delayed_verdict().await;
    }
    if let Err(cancelled) = waited {
        return session.finish(Err(cancelled), None);
    }
    session.await_reports().await;

    let wire = &mut session.handle;
    let (mut report, mut lost) = match following {
        Some(id) if wire.observer(|observer| observer.is_collector(id)) => (wire.take_report(), 0),
        _ => wire.observer(|observer| {
            from_transcript(
                observer,
                &place,
                request.from.is_some() && watch.is_none() && view.is_none(),
                following,
                budget,
            )
        }),
    };
    let (mut sifted, mut notable) = (Sifted::hiding(0), Vec::new());
    if let Some(view) = view {
        let transcript = session.handle.port.transcript_since(&place).until(&report.place);
        lost = transcript.lost;
        let output;
        (output, sifted) = blocking(move || Ok(view.show(&[transcript]))).await?;
        // A followed command's messages are among the transcript's lines.
        (report.output, report.omitted, report.logs, notable) =
            (output.text, output.omitted, String::new(), output.notable);
        report.place = output.next.map_or(report.place, |offset| Place { offset, seen: String::new() });
    } else {
        if request.options.has_budget() && report.output.len() > budget {
            let excerpt = Display::excerpt(&report.output, place.offset, budget);
            (report.output, report.omitted) = (excerpt.text, report.omitted + excerpt.omitted);
        }
        if report.omitted > 0 || report.logs.contains(LEFT_OUT) {
            notable = session.notable(&place, &session.here(), &[&report.output, &report.logs]).await;
        }
    }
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
    let (matched, mut failure) = (wait_for.map(|_| ending == Some(Ending::Matched)), None);
    if ending.is_some() {
        failure = check_ending(ending.as_ref(), "wait_for", timeout, "").err();
    } else if let Some(wanted) = cues.wanted.filter(|_| is_overdue && !has_ended) {
        let mut message = format!("`wait_for` did not appear within the `timeout` of {} s.", timeout.as_secs_f64());
        if watch.is_some_and(|watch| watch.is_line_stale()) {
            message.push_str(ALREADY_SEEN);
        } else if start != place && matches_since(&session, wanted, &place).await {
            message.push_str(&format!(
                " It was printed before the board's last restart; from={} matches that too.",
                place.offset
            ));
        }
        failure = Some(Code::Timeout.error(message));
    }
    session.finish(outcome(Reading::new(report, News { notable, ..news }, matched, lost, sifted), failure), None)
}

async fn matches_since(session: &Session, pattern: regex::Regex, place: &Place) -> bool {
    let text = session.handle.observer(|observer| observer.shown().since(place).0);
    blocking(move || Ok(pattern.is_match(&text))).await.unwrap_or_default()
}

/// Where a wait of a caller at `place` begins to search, and the number of the last alert that does not concern it.
fn search_start(observer: &Observer, place: &Place, told_alerts: u64) -> (Place, u64) {
    // What an earlier run of the board printed says nothing about this one.
    let run_start = observer.run_began_at();
    let is_later = (run_start.offset, run_start.seen.len()) > (place.offset, place.seen.len());
    let known_alerts = told_alerts.max(alerts_before(observer, observer.boots.restarted_at.offset));
    (if is_later { run_start } else { place.clone() }, known_alerts)
}

/// The number of the last alert that began before this place.
fn alerts_before(observer: &Observer, offset: u64) -> u64 {
    observer.alerts().rfind(|alert| alert.from < offset).map_or(0, |alert| alert.number)
}

async fn wait(
    wire: &mut impl Wire,
    place: &Place,
    following: Option<(u64, State)>,
    mut watch: Option<&mut Watch>,
    deadline: Instant,
) -> Result<()> {
    if let Some((_, told)) = following.filter(|&(id, _)| wire.observer(|observer| observer.is_collector(id))) {
        // A search on another thread ends without a sign from the port.
        let step = if watch.is_some() { LOOK_AGAIN } else { Duration::from_secs(86_400) };
        let mut is_enough = |observer: &Observer| watch.as_mut().is_some_and(|watch| watch.ending(observer).is_some());
        // That the command waits for input is no news to a caller who has been told.
        let mut is_news = matches!(told, State::Running | State::Prompt);
        loop {
            let until = deadline.min(wire.now() + step);
            is_news = is_news
                || wire
                    .holds_within(wire.time_until(until), |observer| observer.state() != told || is_enough(observer))
                    .await?;
            if is_news && await_stop(wire, until, &mut is_enough).await? || until == deadline {
                break;
            }
        }
        if let Some(watch) = watch {
            watch.finish_search(wire).await?;
        }
        return Ok(());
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
fn from_transcript(
    observer: &Observer,
    place: &Place,
    pages: bool,
    followed: Option<u64>,
    budget: usize,
) -> (Report, u64) {
    let display = observer.shown();
    let (text, lost) = if pages { display.since(place) } else { display.news_since(place) };
    let exit_code = followed.and_then(|id| observer.exit_code_of(id));
    let (page, next) = display.page(place.offset, budget);
    let report = if pages && next < display.line_offset() {
        let place = Place { offset: next, seen: String::new() };
        let omitted = (text.len() - page.len().min(text.len())) as u64;
        Report { output: page.strip_suffix('\n').unwrap_or(&page).to_owned(), omitted, place, ..Report::default() }
    } else {
        let excerpt = Display::excerpt(&text, place.offset + lost, budget);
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
