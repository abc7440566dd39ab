//! A line that was entered and has not come back to a prompt yet, and which of the text is its output.

use std::time::Instant;

use super::hints::Hints;
use super::prompt_lines::PromptStart;
use crate::base::pattern::fixed;
use crate::journal::event::{Author, Line, LineRole};

pub(super) struct Job {
    pub line: Line,
    pub author: Option<Author>,
    pub hints: Hints,
    pub started: Instant,
    /// When its caller last stopped waiting for it.
    pub left_at: Option<Instant>,
    /// Its lines go to the collector.
    pub is_collected: bool,
    /// With nothing to run, a shell repeats the exit code of the command before.
    pub runs_nothing: bool,
    /// It was entered at a shell's first prompt, and continues no other line.
    pub began_statement: bool,
    /// It is a name that was given to a login.
    pub is_name: bool,
    /// The start of the cursor's line that is not output: the prompt and the echo.
    pub skip: String,
    /// The output after that, as far as a result has had it.
    pub reported: String,
    pub echo: EchoPhase,
    /// Where Enter came in the raw text of the cursor's line.
    pub entered_at: usize,
    /// The cursor's column at that time.
    pub entered_in: usize,
    /// The editor has gone up to draw the line once more, so the echo lasts until it says that it has the line.
    pub is_repainting: bool,
    /// An editor announced itself for this line, and has not said yet that it has the line.
    pub is_in_editor: bool,
    /// The row below its echo held text, such as the rest of a suggestion.
    pub had_text_below: bool,
    pub has_output: bool,
    /// When its first output came.
    pub answered_at: Option<Instant>,
    /// How many lines of output it has finished.
    pub lines: usize,
    /// A sign that the output is over, and that the rest is the prompt.
    pub prompt_start: Option<PromptStart>,
    /// The device has said that it has the line, and its answer is to follow.
    pub is_acknowledged: bool,
    /// What `late_answer` holds may be the echo of an earlier line.
    pub may_hold_echo: bool,
    pub has_asked: bool,
    /// One of its lines matched the profile's pattern for errors.
    pub has_error: bool,
    /// What the pager showed when we turned it.
    pub pager: Option<String>,
    /// Someone's key has gone to a pager of its.
    pub has_pager: bool,
    /// Our answers to its queries, as a terminal driver would echo them.
    pub replies: Vec<String>,
    /// The cursor's line has a mark that proves nothing, so it is likely to be from a capture.
    pub shows_old_mark: bool,
    /// When a line ended that may have been the shell's prompt, under another program's text.
    pub prompt_covered_at: Option<Instant>,
    /// We have turned a page of its.
    pub has_turned: bool,
    pub is_interrupted: bool,
    /// Nothing has shown that Ctrl+C came before its end.
    pub may_have_missed_interrupt: bool,
    /// Something has put its answer in doubt, whether or not a result has said so yet.
    pub is_doubted: bool,
    pub crashed_at: Option<Instant>,
    /// Its crash has been reported, so a boot is what should follow.
    pub has_crashed: bool,
    /// The device has been reset, or has begun to boot.
    pub has_restarted: bool,
    pub drawing: Drawing,
    /// Lines that may be an older line's answer, or that answer a question of our own.
    pub held: Vec<String>,
    /// The last whole answer that was taken for an older line's, and when it ended.
    pub late_answer: Option<(Vec<String>, Instant)>,
}

/// Signs of a full-screen program. Without an alternate screen (a vt100 has none), only these tell.
#[derive(Default)]
pub(super) struct Drawing {
    has_addressed: bool,
    jumps: u32,
    is_highlighted: bool,
    lines_since: usize,
}

impl Drawing {
    pub fn addressed(&mut self) {
        (self.has_addressed, self.lines_since) = (true, 0);
    }

    pub fn jumped(&mut self) {
        self.jumps = self.jumps.saturating_add(1);
    }

    pub fn highlighted(&mut self) {
        self.is_highlighted |= self.has_addressed;
    }

    /// Such a program doesn't scroll its picture away.
    pub fn line_ended(&mut self, rows: usize) {
        self.lines_since += 1;
        if self.lines_since > 2 * rows {
            *self = Self::default();
        }
    }

    pub fn has_addressed(&self) -> bool {
        self.has_addressed
    }

    pub fn is_fullscreen(&self) -> bool {
        self.jumps >= 3 || self.is_highlighted
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum EchoPhase {
    /// It was checked, and the line feed that ends it is still to come.
    Seen,
    /// The device may yet repeat the command.
    Possible,
    Over,
}

impl Job {
    /// `hints` are those of the command that this line answers or continues.
    pub fn new(line: Line, author: Option<Author>, hints: Hints, now: Instant) -> Self {
        Self {
            hints: hints.and(line.stands_for.as_deref().unwrap_or(&line.text)),
            line,
            author,
            started: now,
            left_at: None,
            is_collected: false,
            runs_nothing: false,
            began_statement: false,
            is_name: false,
            skip: String::new(),
            reported: String::new(),
            echo: EchoPhase::Possible,
            entered_at: 0,
            entered_in: 0,
            is_repainting: false,
            is_in_editor: false,
            had_text_below: false,
            has_output: false,
            answered_at: None,
            lines: 0,
            prompt_start: None,
            is_acknowledged: false,
            may_hold_echo: false,
            has_asked: false,
            has_error: false,
            pager: None,
            has_pager: false,
            replies: Vec::new(),
            shows_old_mark: false,
            prompt_covered_at: None,
            has_turned: false,
            has_restarted: false,
            is_interrupted: false,
            may_have_missed_interrupt: false,
            is_doubted: false,
            crashed_at: None,
            has_crashed: false,
            drawing: Drawing::default(),
            held: Vec::new(),
            late_answer: None,
        }
    }

    /// One that nobody was seen to enter: a boot, or a line that was typed ahead.
    pub fn unasked(text: &str, now: Instant) -> Self {
        Self::new(Line { text: text.to_owned(), ..Line::default() }, None, Hints::default(), now)
    }

    pub fn command(&self) -> &str {
        &self.line.text
    }

    pub fn is_past_newline_sign(&self) -> bool {
        self.prompt_start.as_ref().is_some_and(|start| start.is_newline_sign && start.may_reach(self.lines))
    }

    /// Whether it is a line of our own, whose answer is kept in `held`.
    pub fn is_aside(&self) -> bool {
        matches!(self.line.role, LineRole::ExitCode | LineRole::Preparation | LineRole::Blank)
    }

    /// Whether we know that it reads no key, and that nothing in its output looks like a prompt.
    pub fn is_predictable(&self) -> bool {
        self.is_aside() || self.runs_nothing || self.line.is_ours || self.line.role == LineRole::Wake
    }

    /// The part of the unfinished line that came after the command.
    pub fn pending<'a>(&self, line: &'a str) -> &'a str {
        match line.strip_prefix(&self.skip) {
            Some(rest) => rest,
            None if self.echo == EchoPhase::Seen => "",
            None => line,
        }
    }

    /// The part of a finished line that is output, if it is an output line at all.
    pub fn output_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let after = |prefix: &str| line.strip_prefix(prefix).or_else(|| line.strip_prefix(prefix.trim_end()));
        let command = self.command().trim();
        if self.echo != EchoPhase::Over {
            let is_redrawn = || line.trim_end().ends_with(command) || self.skip.contains(line.trim());
            return match after(&self.skip) {
                Some(rest) if rest.trim_matches([' ', '*']).is_empty() || rest.trim() == command => None,
                // Forth echoes Enter as a space.
                Some(rest) if self.echo == EchoPhase::Seen => Some(rest.strip_prefix(' ').unwrap_or(rest)),
                Some(rest) => Some(rest),
                None if self.echo == EchoPhase::Seen && command.contains(line.trim()) || is_redrawn() => None,
                None => Some(line),
            };
        }
        let shown = self.pager.as_deref().unwrap_or(&self.skip);
        match after(shown) {
            Some(_) if shown.trim().is_empty() => Some(line),
            Some(rest) if rest.trim().is_empty() => None,
            Some(rest) => Some(rest),
            None => Some(line),
        }
    }

    /// The part of `output`, the start of the cursor's line, that no result has had. None if that is nothing.
    pub fn unreported<'a>(&self, output: &'a str) -> Option<&'a str> {
        if self.reported.is_empty() {
            return Some(output);
        }
        if self.reported.starts_with(output.trim_end()) {
            return None;
        }
        Some(output.strip_prefix(&self.reported).unwrap_or(output))
    }

    /// Takes the echo of our own replies out of what the command printed.
    pub fn without_replies(&mut self, output: &str) -> String {
        let mut output = output.to_owned();
        self.replies.retain(|reply| {
            let Some(at) = output.find(reply.as_str()) else { return true };
            output.replace_range(at..at + reply.len(), "");
            false
        });
        output
    }

    /// Whether `output` has a part of a reply that was not found whole. A damaged byte leaves one half of it whole.
    pub fn shows_damaged_reply(&self, output: &str) -> bool {
        self.replies.iter().any(|reply| {
            let (start, end) = reply.split_at(reply.floor_char_boundary(reply.len() / 2));
            output.contains(start) || output.contains(end)
        })
    }

    /// Takes output that came before any sign of the next prompt.
    pub fn notice_interrupt_in(&mut self, output: &str) {
        if self.may_have_missed_interrupt && output.contains("^C") {
            self.may_have_missed_interrupt = false;
        }
    }

    /// Whether the cursor was moved up since Enter. `raw` is the cursor's line, as received.
    pub fn has_gone_up(&self, raw: &str) -> bool {
        fixed!(r"\x1b\[[0-9]*A").is_match(raw.get(self.entered_at..).unwrap_or_default())
    }

    /// For an editor that says when it has the line. One that fills its last row has had its line feed already.
    pub fn notice_repaint(&mut self, raw: &str) {
        if (self.echo == EchoPhase::Seen || self.is_in_editor && !self.has_output) && self.has_gone_up(raw) {
            (self.is_repainting, self.echo) = (true, EchoPhase::Seen);
        }
    }

    /// `before` stands left of the cursor, and is the echo's last row unless it is empty.
    pub fn editor_left(&mut self, before: &str) {
        self.is_in_editor = false;
        if std::mem::take(&mut self.is_repainting) && self.echo == EchoPhase::Seen {
            before.clone_into(&mut self.skip);
            self.echo = if before.is_empty() { EchoPhase::Over } else { EchoPhase::Seen };
        }
    }

    pub fn line_ended(&mut self, rows: usize) {
        self.drawing.line_ended(rows);
        self.entered_at = 0;
        if self.echo == EchoPhase::Seen && self.is_repainting {
            return;
        }
        self.skip.clear();
        self.reported.clear();
        (self.pager, self.shows_old_mark) = (None, false);
        if self.echo == EchoPhase::Seen {
            self.echo = EchoPhase::Over;
        }
    }
}
