//! The observer: it takes a port's events and the time, and answers questions about the console. It types nothing.
//!
//! Nothing else can change what it knows, so the same events always give the same verdicts.

mod boots;
mod collector;
mod echo;
mod ending;
mod events;
mod far_side;
mod gate;
mod line;
mod output;
mod queries;
mod readers;
mod ruling;
mod screen;

use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use crate::base::error::{Error, Result};
use crate::console::display::{Display, Follower};
use crate::console::families::Families;
use crate::console::timing::STALL;
pub use crate::crash::alerts::Alert;
use crate::journal::event::{AlertKind, Event, Known, Options, Sender, Side, State};
use crate::term::decoding::Decoding;
use boots::Boots;
use collector::Collector;
pub use collector::{Preparation, Report};
pub use echo::check::{EchoFault, Stray};
pub use echo::erasure::EraseEffect;
pub use echo::scrolling::ends_in_run;
use echo::typing::Typing;
use far_side::FarSide;
pub use far_side::setup::SetupDue;
pub use gate::OwnKey;
pub use line::hints::{changes_program, orders_reboot};
use line::input::InputLine;
pub(super) use line::keys;
pub use line::leftover::Leftover;
pub use line::owed::Lost;
use line::owed::Owed;
pub use line::readiness::Waiting;
use line::sending::Pressed;
pub use line::sent_lines::SentLine;
use line::sent_lines::SentLines;
use line::{Change, LineState, Question};
use readers::marks::Sighted;
use readers::prompted::Prompted;
use readers::promptless::Promptless;
use readers::prompts::Prompts;
use readers::{Finding, Verdict};
use screen::Screen;
use screen::kernel_clock::KernelClock;

/// Columns and rows, as a device takes them to be until it is told.
pub const USUAL_SIZE: (usize, usize) = (80, 24);

/// The bound keeps a forged file from taking all memory.
pub fn is_possible_size(&(cols, rows): &(usize, usize)) -> bool {
    (2..=1000).contains(&cols) && (2..=1000).contains(&rows)
}

/// What the owner of the link must do.
#[derive(Debug)]
pub enum Effect {
    Log(String),
    Reply(String),
    Alert(AlertKind, String),
}

/// It is lent to others only for reading.
pub struct Observer {
    pub now: Instant,
    pub options: Options,
    byte_time: Duration,
    pub screen: Screen,
    pub far_side: FarSide,
    pub boots: Boots,

    line: LineState,
    question: Question,
    owed: Owed,
    input: InputLine,
    pub pressed: Pressed,
    pub sent_lines: SentLines,
    typing: Option<Typing>,

    // What each reader keeps.
    mark: Option<Sighted>,
    prompted: Prompted,
    promptless: Promptless,
    pub prompted_at: Instant,
    /// What the state becomes if nothing more arrives.
    verdict: Option<Verdict>,
    collector: Option<Collector>,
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
            now,
            options: known.options.clone(),
            byte_time: Duration::from_nanos(known.byte_nanos),
            screen: Screen::new(Display::new(known.size.unwrap_or(USUAL_SIZE), known.place), now),
            far_side: FarSide::new(Families::of(&known.options)?, known),
            boots: Boots { clock: KernelClock::at(known.uptime, now), ..Boots::default() },
            line: LineState::Unknown,
            question: Question::default(),
            owed: Owed::default(),
            input: InputLine::default(),
            pressed: Pressed::default(),
            sent_lines: SentLines::default(),
            typing: None,
            mark: None,
            prompted: Prompted::default(),
            promptless: Promptless::default(),
            prompted_at: now,
            verdict: None,
            collector: None,
        };
        observer.configure(&known.options)?;
        observer.screen.draw(&known.line);
        observer.screen.line.push(&known.line, now);
        if known.was_left_unsettled {
            observer.input.doubt();
            if observer.is_promptless() {
                observer.promptless.given_up += 1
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
            observer.change(Change::End(State::Prompt));
        }
        Ok(observer)
    }

    fn configure(&mut self, options: &Options) -> Result<()> {
        if options.device.is_some() {
            self.far_side.choose(Families::of(options)?);
            (self.options.device, self.options.profiles) = (options.device.clone(), options.profiles.clone());
        }
        if let Some(encoding) = encoding_of(options)?.filter(|encoding| *encoding != self.encoding()) {
            self.screen.decoding = Decoding::new(encoding);
            self.options.encoding.clone_from(&options.encoding);
        }
        if let Some(source) = &options.prompt_regex {
            self.far_side.prompts.fixed = Some(Prompts::compile_override(source)?);
            self.options.prompt_regex = Some(source.clone());
        }
        self.options.mark = options.mark.or(self.options.mark);
        self.options.received = options.received.or(self.options.received);
        if self.is_promptless() && self.line.state() == State::Unknown {
            self.change(Change::End(State::Prompt));
        }
        Ok(())
    }

    /// What another observer needs to go on from here, where [`Observer::is_settled`] holds.
    pub fn known(&self) -> Known {
        let mut known = Known {
            options: self.options.clone(),
            byte_nanos: self.byte_time.as_nanos() as u64,
            size: Some(self.screen.display.terminal.size()),
            line: self.screen.clean().before_cursor().into_owned(),
            place: self.screen.display.line_offset(),
            uptime: self.boots.clock.stamp_at(self.now),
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
            let had_job = self.line.job().is_some();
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
        // A result has the state in which its command ended, whatever has come since.
        let ending = self.collector.as_ref().and_then(|collector| collector.ending.as_ref());
        if ending.map_or(self.state(), |ending| ending.state) != state {
            self.step(now, |observer| observer.conclude_early(|_| true));
        }
    }

    /// Makes one change at `now`, with the verdicts that were due before it and those that it brings.
    fn step<T>(&mut self, now: Instant, change: impl FnOnce(&mut Self) -> T) -> T {
        self.advance(now);
        self.screen.display.terminal.set_time(now);
        let result = change(self);
        self.verdict = self.judge();
        self.advance(now);
        result
    }

    pub fn received(&mut self, bytes: &[u8], now: Instant) {
        if !self.screen.is_binary {
            self.step(now, |observer| observer.receive_bytes(bytes));
        }
    }

    pub fn sent(&mut self, bytes: &[u8], sender: Sender, now: Instant) {
        if !self.screen.is_binary {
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
        self.screen.shown_mut().keep_for(follower);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.screen.effects)
    }

    fn is_promptless(&self) -> bool {
        self.far_side.profile().is_promptless()
    }

    /// Stretches a silence for slow lines.
    fn quiet(&self, silence: Duration) -> Duration {
        if silence.is_zero() { silence } else { silence + self.byte_time * 20 }
    }
}
