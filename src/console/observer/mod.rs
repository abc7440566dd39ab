//! The observer: it takes a port's events and the time, and answers questions about the console.
//!
//! It keeps three facts, each in a module of its own: the input line, the answers owed and the far
//! side. Nothing else can change what it knows, so the same events always give the same verdicts.

mod alerts;
mod clean_line;
mod collector;
mod echo;
mod echo_rows;
mod ending;
mod erasure;
mod far_side;
mod gate;
mod hints;
mod input_line;
mod job;
mod log_messages;
mod marks;
mod output;
mod owed;
mod prompt_lines;
mod promptless;
mod prompts;
mod questions;
mod readiness;
mod receive;
mod restarts;
mod ruling;
mod scrolling;
mod sending;
mod sent_lines;
mod typing;
mod verdict;
mod view;

use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use super::display::{Display, Follower, Place};
use super::families::Families;
use super::timing::STALL;
use crate::base::error::{Error, Result};
use crate::journal::event::{AlertKind, Event, Known, Options, Sender, Side, State};
pub use alerts::Alert;
use alerts::Alerts;
use collector::Collector;
pub use collector::{Preparation, Report};
pub use echo::{EchoFault, Stray};
pub use erasure::EraseEffect;
use far_side::FarSide;
pub use far_side::SetupDue;
pub use gate::OwnKey;
use hints::Hints;
pub use hints::{changes_program, orders_reboot};
use input_line::InputLine;
use job::Job;
use log_messages::KernelClock;
use marks::Sighted;
pub use owed::Lost;
use owed::Owed;
use promptless::Belonging;
use prompts::Prompts;
pub use questions::LineResult;
pub use readiness::{Leftover, Obstacle, Waiting};
use ruling::{Ruling, doubt};
pub use scrolling::ends_in_run;
pub use sent_lines::SentLine;
use sent_lines::SentLines;
use typing::Typing;
use verdict::{Finding, Verdict};
use view::View;

/// Columns and rows, as a device takes them to be until it is told.
pub const USUAL_SIZE: (usize, usize) = (80, 24);

/// The bound keeps a forged file from taking all memory.
pub fn is_possible_size(&(cols, rows): &(usize, usize)) -> bool {
    (2..=1000).contains(&cols) && (2..=1000).contains(&rows)
}

/// What has become of a prompt that output could pass for, and that has ended a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Guess {
    None,
    Open,
    Doubtful,
    WentOn,
}

/// What the owner of the link must do.
#[derive(Debug)]
pub enum Effect {
    Log(String),
    Reply(String),
    Alert(AlertKind, String),
}

pub struct Observer {
    input: InputLine,
    owed: Owed,
    far_side: FarSide,

    now: Instant,
    options: Options,
    byte_time: Duration,
    view: View,
    clock: KernelClock,
    alerts: Alerts,
    signs_seen: u64,
    /// Where the board was last reset, flashed or taken back from another program.
    restarted_at: Place,
    /// It has done so, or booted by itself, since the last prompt or login.
    may_have_restarted: bool,
    /// When a shell prompted again after a command that reboots, if that is the last thing it did.
    restart_ordered_at: Option<Instant>,
    /// Counts the login prompts that came though nobody had logged out.
    unasked_logins: u64,
    sent_lines: SentLines,
    state: State,
    /// Why a job that has not ended is in that state.
    ruling: Option<Ruling>,
    /// What the state becomes if nothing more arrives.
    verdict: Option<Verdict>,
    guess: Guess,
    /// A login's request on which another program's line has landed.
    covered: Option<State>,
    /// The question that the job asked last, which it may print again.
    asked: String,
    /// Counts questions, so that an answer can be kept from any but its own.
    questions: u64,
    /// Those of a command that may have changed the shell, and whose prompt has gone by unseen.
    unseen_hints: Hints,
    typing: Option<Typing>,
    collector: Option<Collector>,
    /// The exit codes of the last few collected commands, for callers that come back late.
    endings: Vec<(u64, Option<u32>)>,
    mark: Option<Sighted>,
    /// A line editor has announced itself for the coming prompt, and whether by asking the position.
    editor: Option<bool>,
    /// One has done so since the last Enter, though other programs' lines may have covered its prompt.
    has_shown_editor: bool,
    /// Nothing echoed the last test keys, and no prompt has come since.
    may_hold_test_keys: bool,
    /// Keys of ours that were to clear the line were echoed as Enter, and no result has said so.
    may_have_run_leftover: bool,
    /// A password was asked for, though the cursor's line doesn't show it.
    awaits_secret: bool,
    /// The last message ended in LF, so a CR that follows is still part of it.
    return_may_follow: bool,
    /// The last line ended in a bare CR, so an LF that follows is still part of it.
    line_feed_may_follow: bool,
    has_had_line_feed: bool,
    /// The last line was a header, so the next one goes where that went.
    after_header: Option<Belonging>,
    /// Someone has sent Ctrl+S, which stops a terminal's output until Ctrl+Q.
    is_paused: bool,
    is_binary: bool,
    /// The device has restarted under a transfer.
    has_lost_transfer: bool,
    last_received: Instant,
    prompted_at: Instant,
    /// When a key was last sent that was no part of a command, and whether a new prompt should follow it.
    last_key: Option<(Instant, bool)>,
    /// When a person last pressed Ctrl+C.
    person_interrupted_at: Option<Instant>,
}

/// Refuses options that name no profile or encoding, or hold a wrong pattern.
pub fn check_options(options: &Options) -> Result<()> {
    encoding_of(options)?;
    Families::of(options)?;
    options.prompt_regex.as_deref().map(Prompts::compile_override).transpose().map(drop)
}

fn encoding_of(options: &Options) -> Result<Option<&'static Encoding>> {
    let Some(label) = &options.encoding else { return Ok(None) };
    match Encoding::for_label(label.as_bytes()) {
        // A console's escape sequences and line endings must be ASCII.
        Some(found) if found.is_ascii_compatible() => Ok(Some(found)),
        _ => {
            Err(Error::invalid(format!("`encoding` is {label:?}; use utf-8, gbk, shift_jis, euc-jp, big5 or latin1.")))
        }
    }
}

impl Observer {
    pub fn new(known: &Known, now: Instant) -> Result<Self> {
        let mut observer = Self {
            input: InputLine::default(),
            owed: Owed::default(),
            far_side: FarSide::new(Families::of(&known.options)?, known),
            now,
            options: known.options.clone(),
            byte_time: Duration::from_nanos(known.byte_nanos),
            view: View::new(Display::new(known.size.unwrap_or(USUAL_SIZE), known.place), now),
            clock: KernelClock::at(known.uptime, now),
            alerts: Alerts::default(),
            signs_seen: 0,
            restarted_at: Place::default(),
            may_have_restarted: false,
            restart_ordered_at: None,
            unasked_logins: 0,
            sent_lines: SentLines::default(),
            state: State::Unknown,
            ruling: None,
            verdict: None,
            guess: Guess::None,
            covered: None,
            asked: String::new(),
            questions: 0,
            unseen_hints: Hints::default(),
            typing: None,
            collector: None,
            endings: Vec::new(),
            mark: None,
            editor: None,
            has_shown_editor: false,
            may_hold_test_keys: false,
            may_have_run_leftover: false,
            awaits_secret: false,
            return_may_follow: false,
            line_feed_may_follow: false,
            has_had_line_feed: false,
            after_header: None,
            is_paused: false,
            is_binary: false,
            has_lost_transfer: false,
            last_received: now,
            prompted_at: now,
            last_key: None,
            person_interrupted_at: None,
        };
        observer.configure(&known.options)?;
        observer.view.draw(&known.line);
        observer.view.line.push(&known.line, now);
        if known.was_left_unsettled {
            observer.input.doubt();
            if observer.is_promptless() {
                observer.owed.expect_late_answer()
            } else if known.side == Side::Login {
                observer.far_side.lose_sight();
                observer.owed.lose(Lost::OutOfSight)
            } else {
                observer.owed.lose(Lost::Unaccounted)
            }
            if known.was_left_running && !observer.is_promptless() {
                observer.assume_unseen_command();
                observer.verdict = observer.judge();
            }
        } else if !known.prompts.is_empty() {
            observer.state = State::Prompt;
        }
        Ok(observer)
    }

    fn configure(&mut self, options: &Options) -> Result<()> {
        if options.device.is_some() {
            self.far_side.choose(Families::of(options)?);
            (self.options.device, self.options.profiles) = (options.device.clone(), options.profiles.clone());
        }
        if let Some(encoding) = encoding_of(options)? {
            self.view.set_encoding(encoding);
            self.options.encoding.clone_from(&options.encoding);
        }
        if let Some(source) = &options.prompt_regex {
            self.far_side.prompts.set_override(Prompts::compile_override(source)?);
            self.options.prompt_regex = Some(source.clone());
        }
        self.options.mark = options.mark.or(self.options.mark);
        if self.is_promptless() && self.state == State::Unknown {
            self.state = State::Prompt;
        }
        Ok(())
    }

    /// What another observer needs to go on from here, where [`Observer::is_settled`] holds.
    pub fn known(&self) -> Known {
        let mut known = Known {
            options: self.options.clone(),
            byte_nanos: self.byte_time.as_nanos() as u64,
            size: Some(self.view.display.terminal.size()),
            line: self.view.clean().before_cursor().into_owned(),
            place: self.view.display.line_offset(),
            uptime: self.clock.stamp_at(self.now),
            ..Known::default()
        };
        self.far_side.describe(&mut known);
        known
    }

    /// Lets time pass. It makes no difference how often this is called.
    pub fn advance(&mut self, now: Instant) {
        while let Some(verdict) = self.verdict.take_if(|verdict| verdict.due <= now) {
            self.now = self.now.max(verdict.due);
            // The line is judged again only if it is another one now, or is read by another reader.
            let changes_reading = matches!(verdict.finding, Finding::WrongGuess | Finding::OpenMessage);
            let had_job = self.owed.job.is_some();
            self.conclude(verdict);
            if changes_reading || had_job {
                self.verdict = self.judge();
            }
        }
        self.now = self.now.max(now);
    }

    /// Cuts the silence before the next verdict short, for one who has reason to believe it already.
    fn conclude_early(&mut self, is_believed: impl FnOnce(&Verdict) -> bool) {
        let latest = self.now + self.quiet(STALL);
        if let Some(verdict) = self.verdict.take_if(|verdict| verdict.due <= latest && is_believed(verdict)) {
            self.conclude(verdict);
        }
    }

    /// For a replay. An earlier release may have waited out a shorter silence before it came to `state`.
    pub fn catch_up_with(&mut self, state: State, now: Instant) {
        self.advance(now);
        if self.state() != state {
            self.step(now, |observer| observer.conclude_early(|_| true));
        }
    }

    fn assume_unseen_command(&mut self) {
        let job = self.owed.job.get_or_insert_with(|| Job::unasked("", self.now));
        (job.hints.changes_program, job.echo, self.state) = (true, job::EchoPhase::Over, State::Running);
    }

    /// Makes one change at `now`, with the verdicts that were due before it and those that it brings.
    fn step<T>(&mut self, now: Instant, change: impl FnOnce(&mut Self) -> T) -> T {
        self.advance(now);
        self.view.display.terminal.set_time(now);
        let result = change(self);
        self.verdict = self.judge();
        self.advance(now);
        result
    }

    pub fn received(&mut self, bytes: &[u8], now: Instant) {
        if !self.is_binary {
            self.step(now, |observer| observer.receive(bytes));
        }
    }

    pub fn sent(&mut self, bytes: &[u8], sender: Sender, now: Instant) {
        if !self.is_binary {
            self.step(now, |observer| observer.send(bytes, sender));
        }
    }

    /// Takes any event but a result, which is [`Observer::take_report`].
    pub fn happened(&mut self, event: &Event, now: Instant) {
        self.step(now, |observer| observer.take_event(event));
    }

    /// Hands over what was collected since the last report.
    pub fn take_report(&mut self, now: Instant) -> Report {
        self.step(now, Self::report)
    }

    /// It changes no verdict, and so is no event.
    pub fn keep_for(&mut self, follower: Follower) {
        self.view.shown_mut().keep_for(follower);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.view.effects)
    }

    fn take_event(&mut self, event: &Event) {
        match event {
            // Options are checked before they become an event.
            Event::Configured(options) => _ = self.configure(options),
            Event::Resized { cols, rows } | Event::Stretched { cols, rows } => self.view.resize(*cols, *rows),
            Event::RowsRemoved(count) => {
                self.view.remove_own_lines(*count, self.collector.as_ref().map(|collector| collector.began_at));
            }
            Event::Rate { byte_nanos, .. } => self.take_rate(Duration::from_nanos(*byte_nanos)),
            Event::Unplugged | Event::Released | Event::Closed => self.lose_sight(),
            Event::Restarted => self.take_restart(true),
            Event::Returned { was_released: true, .. } => self.take_restart(false),
            Event::SendFailed => self.input.doubt(),
            Event::SecretExpected => self.awaits_secret = true,
            Event::SecretEchoed => self.doubt(doubt::SECRET_ECHOED),
            Event::Left(author) => self.disown(*author),
            Event::Command { budget } => self.open_collector(*budget),
            Event::Line(line) => self.begin_typing(line),
            Event::Cleared => self.clear_line(),
            Event::Typed(echo) => self.end_typing(*echo),
            Event::Dropped { may_have_run } => self.drop_line(*may_have_run),
            Event::Sensed(reader) => self.take_sensed(*reader),
            Event::Synchronised => self.take_synchronised(),
            Event::Unresponsive => self.believe_crash(),
            Event::LoggedIn { user } => self.far_side.logged_in(user),
            Event::SettingUp => self.far_side.begin_setup(),
            Event::SetUp => self.far_side.end_setup(),
            Event::SetUpFailed => self.far_side.fail_setup(),
            Event::Marking { count, editor } => self.far_side.marks.await_count(*count, *editor),
            Event::Hidden => self.view.hide(),
            Event::Revealed { note } => self.reveal(note.as_deref()),
            Event::Drawn(text) => self.view.show(text),
            Event::BinaryBegan => self.is_binary = true,
            Event::BinaryEnded { text } => self.end_binary(text),
            Event::CallEnded { .. } => self.may_have_run_leftover = false,
            Event::Known(_)
            | Event::Returned { .. }
            | Event::Signal { .. }
            | Event::Result(_)
            | Event::CallBegan { .. }
            | Event::Alert { .. }
            | Event::Decoded { .. }
            | Event::Note(_) => {}
        }
    }

    /// Unless the device has understood us, what it has shown so far may be the garbage of a wrong rate.
    fn take_rate(&mut self, byte_time: Duration) {
        let is_understood = self.far_side.echoes() == Some(true) || self.far_side.is_marked() || self.is_promptless();
        if std::mem::replace(&mut self.byte_time, byte_time) != byte_time && !is_understood {
            self.far_side.forget();
            self.far_side.prompts.forget();
            self.end_cursors_line();
            (self.owed, self.state) = (Owed::default(), State::Unknown);
        }
    }

    fn take_restart(&mut self, is_reset: bool) {
        if let Some(job) = &mut self.owed.job {
            job.has_restarted |= is_reset;
        }
        (self.restarted_at, self.may_have_restarted) = (self.view.shown().place(), true);
        self.alerts.saw_restart();
        self.sent_lines.end_line();
    }

    fn take_synchronised(&mut self) {
        self.owed.synchronised();
        self.last_key = None;
        if let Some(job) = &mut self.owed.job {
            job.prompt_covered_at = None;
        }
        // Another device may be on the port by now, which must get no more keys of a shell's.
        if self.may_hold_test_keys && self.far_side.prompts.current().is_none() {
            self.far_side.forget();
            self.input.empty();
        }
    }

    fn reveal(&mut self, note: Option<&str>) {
        self.view.reveal(note);
        self.has_lost_transfer = false;
    }

    fn end_binary(&mut self, text: &str) {
        self.is_binary = false;
        // The bytes that cancel a transfer may have outlasted it.
        self.input.doubt();
        // The words of a transfer's own command say nothing about what follows its data.
        if let Some(job) = &mut self.owed.job {
            (job.hints.quotes_text, job.hints.prints_file) = (false, false);
        }
        if !text.is_empty() {
            self.receive_text(text);
        }
    }

    /// The link has gone. All three facts are kept, as far as they can't change unseen.
    fn lose_sight(&mut self) {
        self.collect_pending();
        self.doubt(doubt::OUT_OF_SIGHT);
        (self.typing, self.mark, self.is_binary) = (None, None, false);
        self.reveal(None);
        self.input.doubt();
        if self.is_booting() {
            self.far_side.lose_sight_of_boot();
        }
        self.far_side.lose_sight();
        self.lose_track();
        self.end_cursors_line();
    }

    /// What is left on the line is no evidence of the device's state any more.
    fn end_cursors_line(&mut self) {
        if !self.view.display.terminal.cursor_line().is_empty() {
            self.view.draw("\r\n");
        }
        self.view.display.terminal.end_sequence();
        self.view.line.next_line(self.now);
        if let Some(job) = &mut self.owed.job {
            job.line_ended(USUAL_SIZE.1);
        }
    }

    /// What the device was waiting for is no longer known.
    fn lose_track(&mut self) {
        self.end_question();
        (self.awaits_secret, self.covered) = (false, None);
        if self.is_promptless() {
            self.state = if self.owed.job.is_some() { State::Running } else { State::Prompt };
            return;
        }
        self.owed.lose(Lost::OutOfSight);
        match &mut self.owed.job {
            Some(job) => {
                job.hints.changes_program = true;
                if !matches!(self.state, State::Continuation | State::Fullscreen) {
                    self.state = State::Running;
                }
            }
            None => self.state = State::Unknown,
        }
    }

    fn end_question(&mut self) {
        self.questions += 1;
        self.asked.clear();
    }

    fn is_promptless(&self) -> bool {
        self.far_side.profile().is_promptless()
    }

    /// Stretches a silence for slow lines.
    fn quiet(&self, silence: Duration) -> Duration {
        if silence.is_zero() { silence } else { silence + self.byte_time * 20 }
    }
}
