//! Waiting for text to appear.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use regex::Regex;

use crate::console::Observer;
use crate::console::conversation::Wire;
use crate::error::{Code, Result};

/// How far back a match may begin.
const WINDOW_BYTES: usize = 8192;
/// Lets the keys that were repeated just too late reach the prompt.
const STRAGGLERS: Duration = Duration::from_millis(60);

/// Looks for a pattern in what is printed from the moment that it is armed.
pub struct Watch {
    pattern: Regex,
    offset: u64,
    window: String,
    /// The cursor's line matched before it was armed, and has ever since.
    is_line_stale: bool,
    has_matched: bool,
}

impl Watch {
    /// `earlier` is older text that may match too.
    pub fn arm(observer: &Observer, pattern: Regex, earlier: String) -> Self {
        let is_line_stale = pattern.is_match(&observer.shown().terminal.cursor_line());
        Self { pattern, offset: observer.shown().drawn.end(), window: earlier, is_line_stale, has_matched: false }
    }

    pub fn has_matched(&mut self, observer: &Observer) -> bool {
        self.has_matched = self.has_matched || self.look(observer);
        self.has_matched
    }

    /// Whether the pattern is on the cursor's line, but was before the watch began.
    pub fn is_line_stale(&self) -> bool {
        self.is_line_stale
    }

    fn look(&mut self, observer: &Observer) -> bool {
        let (printed, offset) = observer.shown().printed_since(self.offset);
        self.offset = offset;
        // The echo of a command that merely mentions the cue is not the cue.
        if observer.command_being_echoed().is_some_and(|command| self.pattern.is_match(command)) {
            self.window.clear();
            return false;
        }
        self.window.push_str(&printed);
        // The stream has text that was overwritten at once; the line has text that edits made.
        let is_on_line = self.pattern.is_match(&observer.shown().terminal.cursor_line());
        self.is_line_stale &= is_on_line;
        if self.pattern.is_match(&self.window) || is_on_line && !self.is_line_stale {
            return true;
        }
        if self.window.len() > 2 * WINDOW_BYTES {
            let cut = self.window.ceil_char_boundary(self.window.len() - WINDOW_BYTES);
            // At a line's start if there is one near, so that `^` can't match in the middle of one.
            self.window.drain(
                ..self.window[..cut].rfind('\n').filter(|at| cut - at < WINDOW_BYTES / 2).map_or(cut, |at| at + 1),
            );
        }
        false
    }

    /// False at the deadline.
    pub async fn wait(&mut self, wire: &mut impl Wire, deadline: Instant) -> Result<bool> {
        let probe = |observer: &Observer| if self.has_matched(observer) { Break(()) } else { Continue(None) };
        Ok(wire.until(deadline, probe).await?.is_some())
    }

    /// As [`Watch::wait`], sending `key` at each `interval`: for a window too short to react to.
    pub async fn wait_pressing(
        &mut self,
        wire: &mut impl Wire,
        key: &[u8],
        interval: Duration,
        deadline: Instant,
    ) -> Result<bool> {
        // Faster than the line, keys would queue up and go on coming after the match.
        let interval = interval.max(wire.byte_time() * key.len() as u32 * 2);
        loop {
            match wire.write(key).await {
                // A board with its own USB port is away for a moment when it resets.
                Err(error) if error.code != Code::Unplugged => return Err(error),
                _ => {}
            }
            if self.wait(wire, deadline.min(wire.now() + interval)).await? {
                break;
            }
            if wire.now() >= deadline {
                return Ok(false);
            }
        }
        wire.await_silence(STRAGGLERS, STRAGGLERS * 10).await?;
        // A prompt's own final space is not a straggler.
        let stragglers = if key == b" " { key.repeat(2) } else { key.to_vec() };
        let erase = wire.observer(|observer| observer.profile().erase.clone());
        if wire.observer(|observer| observer.line().as_bytes().ends_with(&stragglers)) {
            wire.write(erase.as_bytes()).await?;
        }
        Ok(true)
    }
}
