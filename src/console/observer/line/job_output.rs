//! What a job has printed so far, as far as its later output is read by that.

use std::time::Instant;

#[derive(Default)]
pub struct JobOutput {
    /// When its first line came.
    pub began_at: Option<Instant>,
    /// How many lines it has finished.
    pub lines: usize,
    /// The start of the cursor's line, as far as a result has had it.
    pub reported: String,
    /// One of its lines matched the profile's pattern for errors.
    pub has_error: bool,
    /// Lines that may be an older line's answer, or that answer a question of our own.
    pub held: Vec<String>,
    /// Our answers to its queries, as a terminal driver would echo them.
    pub replies: Vec<String>,
    pub pager: Pager,
    pub drawing: Drawing,
}

#[derive(Default)]
pub struct Pager {
    /// What it showed on the cursor's line when we turned it.
    pub shown: Option<String>,
    pub has_our_key: bool,
    pub has_callers_key: bool,
}

impl JobOutput {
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
}

/// Signs of a full-screen program. Without an alternate screen (a vt100 has none), only these tell.
#[derive(Default)]
pub struct Drawing {
    pub has_addressed: bool,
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

    pub fn is_fullscreen(&self) -> bool {
        self.jumps >= 3 || self.is_highlighted
    }
}
