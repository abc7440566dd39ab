//! Waiting for text to appear.

use std::borrow::Cow;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use regex::Regex;

use super::echoes::without_echoes;
use super::edited_lines::EditedLines;
use super::editor_echo::editor_echoes;
use super::search::{Begun, Found, Matches, Search, is_quick};
use super::{Cues, WINDOW_BYTES};
use crate::base::error::{Code, Result};
use crate::base::pattern;
use crate::console::conversation::Wire;
use crate::console::display::{CURSOR_MOVED, Place};
use crate::console::observer::Alert;
use crate::console::{Observer, State};
use crate::journal::event::AlertKind;

/// Made beforehand, so that the answer to a cue does not wait for it.
const FIRST_ROOM: usize = 256;
/// Lets the keys that were repeated just too late reach the prompt.
const STRAGGLERS: Duration = Duration::from_millis(60);

/// The rest of a line comes promptly, unless the line is a prompt.
const LINE_PAUSE: Duration = Duration::from_millis(150);
const SEARCH_POLL: Duration = Duration::from_millis(1);
const LONGEST_LINE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Matched,
    /// With the line in which the failure's pattern matched.
    Failed(String),
    Crashed,
    BootLoop,
}

/// Looks for its cues in what is printed from the moment that it is armed.
pub struct Watch {
    cues: Arc<Cues>,
    offset: u64,
    window: String,
    edited_lines: EditedLines,
    /// Lines that were sent from this place of the transcript on may have their echo in the window.
    place: u64,
    /// The cursor's line matched before it was armed, and has ever since.
    is_line_stale: bool,
    ending: Option<Ending>,
    /// The line in which a pattern matched has not ended yet.
    is_line_open: bool,
    /// Of both patterns, for what a search may cost.
    parts: usize,
    /// The window stays as it is until this has ended.
    searching: Option<JoinHandle<Found>>,
    /// The window has been searched as it is.
    is_searched: bool,
    /// The numbers of the sent lines whose echo was passed over whole.
    passed_lines: Vec<u64>,
    /// An editor is drawing a line that mentions a cue, and is waited for until then.
    held_until: Option<Instant>,
}

/// Its end, which is as far back as a match may begin.
fn cursor_line(observer: &Observer) -> Cow<'_, str> {
    let line = observer.shown().terminal.cursor_line();
    if line.len() <= WINDOW_BYTES {
        return line;
    }
    line[line.ceil_char_boundary(line.len() - WINDOW_BYTES)..].to_owned().into()
}

impl Watch {
    /// What the transcript has after `earlier` may match too.
    pub fn arm(observer: &Observer, cues: Cues, earlier: Option<&Place>) -> Self {
        let shown = observer.shown();
        let (line, parts) =
            (cursor_line(observer), cues.wanted.iter().chain(&cues.failure).map(pattern::parts_of).sum());
        // A pattern's first search allocates, which the answer to a cue should not wait for.
        for cue in cues.wanted.iter().chain(&cues.failure) {
            if is_quick(parts, cue.as_str().len()) {
                cue.find(cue.as_str());
            }
        }
        // A line that is too long to search now can still match in the window.
        let is_on_line =
            |cue: &Option<Regex>| cue.as_ref().is_some_and(|cue| !is_quick(parts, line.len()) || cue.is_match(&line));
        let is_line_stale = is_on_line(&cues.wanted);
        let mut watch = Self {
            passed_lines: Vec::new(),
            held_until: None,
            is_line_stale,
            edited_lines: EditedLines::from_here(shown, is_line_stale || is_on_line(&cues.failure)),
            parts,
            searching: None,
            is_searched: false,
            cues: cues.into(),
            offset: shown.drawn.end(),
            window: earlier.map(|place| shown.since(place).0).unwrap_or_default(),
            place: earlier.map_or(shown.line_offset(), |place| place.offset),
            ending: None,
            is_line_open: false,
        };
        for echo in editor_echoes(observer, watch.place, |command| watch.mentions_cue(command)) {
            if echo.end.is_some() || echo.awaited_until(observer).is_some() {
                echo.blot(&mut watch.window, shown);
            }
            if echo.end.is_some() {
                watch.passed_lines.push(echo.number);
            }
        }
        watch.window.reserve(FIRST_ROOM);
        watch
    }

    fn mentions_cue(&self, command: &str) -> bool {
        let mut cues = self.cues.wanted.iter().chain(&self.cues.failure);
        is_quick(self.parts, command.len()) && cues.any(|cue| cue.is_match(command))
    }

    /// Moves past the echo of a line that mentions a cue, or holds new text back while an editor is drawing one.
    fn pass_editor_echoes(&mut self, observer: &Observer) {
        self.held_until = None;
        if self.ending.is_some() {
            return;
        }
        for echo in editor_echoes(observer, self.place, |command| self.mentions_cue(command)) {
            match echo.end {
                None => self.held_until = echo.awaited_until(observer),
                Some(end) if end.drawn_offset > self.offset => {
                    self.window.clear();
                    (self.offset, self.edited_lines) = (end.drawn_offset, EditedLines::from_editors_end(end));
                    self.passed_lines.push(echo.number);
                }
                Some(_) => {}
            }
        }
    }

    /// A crash outweighs a match, and so does a failure in the match's own line.
    pub fn ending(&mut self, observer: &Observer) -> Option<&Ending> {
        let is_new_crash = |alert: &Alert| {
            alert.kind == AlertKind::Crash && self.cues.crash_after.is_some_and(|known| alert.number > known)
        };
        if observer.alerts().any(is_new_crash) {
            (self.ending, self.is_line_open) = (Some(Ending::Crashed), false);
        } else if self.ending.is_none() || self.is_line_open {
            self.look(observer);
        }
        if self.ending.is_none()
            && self.searching.is_none()
            && self.loop_due(observer).is_some_and(|due| due <= observer.now)
        {
            self.ending = Some(Ending::BootLoop);
        }
        self.ending.as_ref()
    }

    fn loop_due(&self, observer: &Observer) -> Option<Instant> {
        observer.boots.alerts.loop_due(self.cues.crash_after?)
    }

    /// Whether the pattern is on the cursor's line, but was before the watch began.
    pub fn is_line_stale(&self) -> bool {
        self.is_line_stale
    }

    /// When to ask for the ending again, though nothing more is printed.
    pub fn next_look(&self, observer: &Observer) -> Option<Instant> {
        if self.searching.is_some() {
            return Some(observer.now + SEARCH_POLL);
        }
        self.held_until.into_iter().chain(self.loop_due(observer).filter(|due| *due > observer.now)).min()
    }

    fn look(&mut self, observer: &Observer) {
        if let Some(search) = self.searching.take_if(|search| search.is_finished()) {
            self.take_found(search.join().unwrap_or_default());
        }
        let is_up_to_date = self.is_searched && self.offset == observer.shown().drawn.end();
        if self.searching.is_some() || is_up_to_date || self.ending.is_some() && !self.is_line_open {
            return;
        }
        self.pass_editor_echoes(observer);
        // An editor may show a command in pieces that spell it nowhere.
        if self.ending.is_none() && observer.command_being_echoed().is_some_and(|command| self.mentions_cue(command)) {
            (self.offset, self.is_searched, self.held_until) = (observer.shown().drawn.end(), true, None);
            self.edited_lines.skip_line(observer.shown());
            return self.window.clear();
        }
        let mut line = Cow::from("");
        if self.held_until.is_none() {
            let unseen = std::mem::replace(&mut self.offset, observer.shown().drawn.end());
            let is_edited = observer.shown().push_printed_since(unseen, &mut self.window);
            self.edited_lines.follow(observer.shown(), is_edited);
            line = cursor_line(observer);
        }
        self.is_searched = self.held_until.is_none();
        let blotted = |text, passed: &[u64]| {
            if self.cues.takes_echo { text } else { without_echoes(text, observer, self.place, passed) }
        };
        let text = blotted(self.window.as_str().into(), &self.passed_lines);
        let edited_lines = blotted(self.edited_lines.text.as_str().into(), &self.passed_lines);
        // The cursor may still be in the echo's last row.
        let line = blotted(line, &[]);
        match (Search { cues: self.cues.clone(), text, edited_lines, line }).begin(self.parts) {
            Begun::Done(found) => self.take_found(found),
            Begun::Running(search) => self.searching = Some(search),
        }
    }

    fn take_found(&mut self, Found { mut in_text, in_edited_lines, is_on_line }: Found) {
        self.is_line_stale &= is_on_line || self.held_until.is_some();
        if is_on_line && !self.is_line_stale && in_text.wanted.is_none() {
            in_text.wanted = Some(self.window.len()..self.window.len());
        }
        // Only text that has both cues tells which came first. Otherwise a failure must not be missed.
        let weight = |matches: &Matches| (matches.failure.is_some(), matches.wanted.is_some());
        let ending = if weight(&in_edited_lines) > weight(&in_text) {
            ending_in(&self.edited_lines.text, in_edited_lines)
        } else {
            ending_in(&self.window, in_text)
        };
        if let Some((ending, is_line_open)) = ending {
            (self.ending, self.is_line_open) = (Some(ending), is_line_open);
        } else if self.window.len() > 2 * WINDOW_BYTES {
            let cut = self.window.ceil_char_boundary(self.window.len() - WINDOW_BYTES);
            // At a line's start if there is one near, so that `^` can't match in the middle of one.
            self.window.drain(
                ..self.window[..cut].rfind('\n').filter(|at| cut - at < WINDOW_BYTES / 2).map_or(cut, |at| at + 1),
            );
        }
    }

    /// None at the deadline.
    pub async fn wait(&mut self, wire: &mut impl Wire, deadline: Instant) -> Result<Option<Ending>> {
        let probe =
            |observer: &Observer| self.ending(observer).cloned().map_or(Continue(self.next_look(observer)), Break);
        match wire.until(deadline, probe).await? {
            None => self.finish_search(wire).await,
            ending => Ok(ending),
        }
    }

    /// What had come by now counts, however long it takes to search.
    pub async fn finish_search(&mut self, wire: &mut impl Wire) -> Result<Option<Ending>> {
        // The one under way, and one for what has come since it began.
        for _ in 0..2 {
            while self.searching.as_ref().is_some_and(|search| !search.is_finished()) {
                wire.sleep(SEARCH_POLL).await?;
            }
            wire.observer(|observer| _ = self.ending(observer));
        }
        Ok(self.ending.clone())
    }

    /// Lets the line that matched end, if it does so promptly. Returns the ending as of then.
    pub async fn await_line_end(&mut self, wire: &mut impl Wire) -> Result<Option<Ending>> {
        let probe = |observer: &Observer| {
            self.ending(observer);
            let is_waiting = !matches!(observer.state(), State::Running | State::Unknown | State::Prompt);
            let due = observer.screen.last_received + LINE_PAUSE;
            if let Some(soon) = self.next_look(observer).filter(|_| self.is_line_open) {
                return Continue(Some(soon));
            }
            if !self.is_line_open || is_waiting || observer.is_prompt(&observer.line()) || observer.now >= due {
                return Break(());
            }
            Continue(Some(due))
        };
        wire.until(wire.now() + LONGEST_LINE, probe).await?;
        Ok(self.ending.clone())
    }

    /// As [`Watch::wait`], sending `key` at each `interval`: for a window too short to react to.
    pub async fn wait_pressing(
        &mut self,
        wire: &mut impl Wire,
        key: &[u8],
        interval: Duration,
        deadline: Instant,
    ) -> Result<Option<Ending>> {
        // Faster than the line, keys would queue up and go on coming after the match.
        let interval = interval.max(wire.byte_time() * key.len() as u32 * 2);
        loop {
            match wire.write(key).await {
                // A board with its own USB port is away for a moment when it resets.
                Err(error) if error.code != Code::Unplugged => return Err(error),
                _ => {}
            }
            match self.wait(wire, deadline.min(wire.now() + interval)).await? {
                Some(Ending::Matched) => break,
                None if wire.now() < deadline => {}
                other => return Ok(other),
            }
        }
        wire.await_silence(STRAGGLERS, STRAGGLERS * 10).await?;
        // A prompt's own final space is not a straggler.
        let stragglers = if key == b" " { key.repeat(2) } else { key.to_vec() };
        let erase = wire.observer(|observer| observer.profile().erase.clone());
        if wire.observer(|observer| observer.line().as_bytes().ends_with(&stragglers)) {
            wire.write(erase.as_bytes()).await?;
        }
        Ok(Some(Ending::Matched))
    }
}

/// Also whether the line in which the deciding pattern matched is still open.
fn ending_in(text: &str, Matches { wanted, failure }: Matches) -> Option<(Ending, bool)> {
    let match_end = wanted.map(|found| line_around(text, found).end);
    let Some(failed) = failure.filter(|failed| match_end.is_none_or(|end| failed.start < end)) else {
        return Some((Ending::Matched, match_end? == text.len()));
    };
    let line = line_around(text, failed.clone());
    // What was printed over it is no part of it.
    let start = text[line.start..failed.start].rfind(CURSOR_MOVED).map_or(line.start, |at| line.start + at);
    let rest = failed.end.min(line.end);
    let end = text[rest..line.end].find(CURSOR_MOVED).map_or(line.end, |at| rest + at);
    Some((Ending::Failed(text[start..end].trim().replace(CURSOR_MOVED, " ")), line.end == text.len()))
}

/// The whole lines that `found` lies in, without the last one's ending.
fn line_around(text: &str, found: Range<usize>) -> Range<usize> {
    let last = if text[found.clone()].ends_with('\n') { found.end - 1 } else { found.end };
    text[..found.start].rfind('\n').map_or(0, |at| at + 1)..text[last..].find('\n').map_or(text.len(), |at| last + at)
}
