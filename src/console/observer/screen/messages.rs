//! Finds the log messages that land in any line, and takes them out of it.

use std::ops::Range;

use super::kernel_clock::Setting;
use super::tail;
use crate::console::observer::Observer;
use crate::console::observer::boots::Source;
use crate::console::observer::echo::entered::EchoPhase;
use crate::console::observer::echo::typing::Typing;
use crate::console::observer::line::job::Job;
use crate::journal::event::{AlertKind, State};
use crate::term::without_sequences;

/// As the kernel cuts them.
const LONGEST_MESSAGE: usize = 1024;

impl Observer {
    /// Weighs the signs in the cursor's line. If it ends in a live log message, takes that out and returns it.
    pub(crate) fn take_message(&mut self, clean_line: Option<&str>, shown_line: Option<&str>) -> Option<String> {
        let mut starts = self.message_starts(&self.screen.line.raw);
        starts.retain(|start| start.start >= self.screen.line.settled);
        let sign = self.sign_in_line(&starts, clean_line);
        if let Some(line) = clean_line.filter(|_| starts.is_empty()) {
            self.notice_words(line);
        }
        let (message, source) = self.cut_message(&starts);
        if message.is_some() && self.screen.line.raw.is_empty() {
            self.end_at_prompt_above();
        }
        let is_banner = sign.as_ref().is_some_and(|sign| sign.kind == AlertKind::Reboot);
        if let Some(line) = message.as_deref().or(shown_line) {
            match sign {
                Some(sign) => self.weigh(sign, line, source),
                None => self.boots.alerts.add_to_report(line, self.now),
            }
        }
        // The prompt that the banner landed on has gone with the system that printed it.
        if is_banner && message.is_some() && self.is_booting() {
            self.screen.line.next_line(self.now);
        }
        message
    }

    /// Whether a command may be what is printing now.
    fn may_be_printing(&self) -> bool {
        let has_begun = self.line.job().is_some_and(|job| job.echo.phase != EchoPhase::Seen);
        has_begun && self.line.state() == State::Running && !self.has_ended() && !self.is_booting()
    }

    /// The places in `text` that begin as a log message does. What a command prints in another family's format is output.
    pub(crate) fn message_starts(&self, text: &str) -> Vec<Range<usize>> {
        let Some(message) = self.far_side.message() else { return Vec::new() };
        let may_be_any = !self.may_be_printing() || !self.far_side.has_family() && !self.hints().prints_file;
        let starts = message.find_iter(text).map(|start| start.range());
        starts.filter(|start| may_be_any || self.far_side.is_own_message(&text[start.start..])).collect()
    }

    /// Whether a message has begun behind other text on the cursor's line, and has not ended yet.
    pub fn is_covered_by_message(&self) -> bool {
        let line = self.screen.clean().before_cursor();
        let end = tail(&line, LONGEST_MESSAGE);
        self.message_starts(end).first().is_some_and(|start| start.start > 0)
    }

    /// Whether a message has landed behind other text on the cursor's line.
    pub fn has_message_on_line(&self) -> bool {
        self.screen.line.terminal.is_some() || self.is_covered_by_message()
    }

    /// A message that no line feed will end has been followed by silence.
    pub(crate) fn take_open_message(&mut self) {
        self.take_message(None, None);
        self.screen.line.begin_anew(self.screen.display.terminal.size());
        self.screen.line.return_may_follow = false;
    }

    /// If the line just received ends in a live log message, takes that out and returns it.
    fn cut_message(&mut self, starts: &[Range<usize>]) -> (Option<String>, Source) {
        if starts.is_empty() {
            return (None, Source::Line);
        }
        let job = self.line.job();
        let (may_be_printing, hints) = (self.may_be_printing(), self.hints());
        let setting = Setting {
            command: self.typing.as_ref().map(Typing::text).or(job.map(Job::command)).unwrap_or_default(),
            printing_since: job.filter(|_| may_be_printing).map(|job| job.started),
            hints,
        };
        let prompts = &self.far_side.prompts;
        let follows_prompt = |before: &str| !hints.prints_file && prompts.ends(&without_sequences(before));
        let finding = self.boots.clock.find(&self.screen.line.raw, starts, setting, follows_prompt, self.now);
        if let Some(doubt) = finding.doubt {
            self.doubt_text(doubt);
        }
        let Some(at) = finding.live_at else { return (None, Source::Line) };
        let raw = self.screen.line.cut(at, self.screen.display.terminal.size());
        if let Some(typing) = &mut self.typing {
            typing.unheard(raw.len());
        }
        // The message may have begun before Enter, and so have passed for a part of the prompt.
        let line = self.screen.clean().cursor_line();
        if let Some(job) =
            self.line.job_mut().filter(|job| job.echo.shown.starts_with(&*line) && job.echo.enter_offset > at)
        {
            job.echo.shown.truncate(line.len());
            job.echo.enter_offset = at;
        }
        self.screen.line.return_may_follow = !raw.ends_with("\r\n");
        let mut message = without_sequences(&raw);
        message.retain(|c| !c.is_control() || c == '\t');
        self.collect_log(&message);
        if !may_be_printing {
            self.far_side.saw_message(&raw);
        }
        if self.screen.is_hidden() {
            self.screen.show(&format!("\r\x1b[K{message}\r\n"));
        }
        (Some(message), if finding.doubt.is_none() { Source::Message } else { Source::LikelyMessage })
    }
}
