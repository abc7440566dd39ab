//! What the device's bytes do: they become lines, log messages, marks and queries.

use std::ops::Range;

use super::echo::Typing;
use super::job::{EchoPhase, Job};
use super::log_messages::Setting;
use super::marks::{Proof, Sighted};
use super::restarts::Source;
use super::ruling::Rule;
use super::{Effect, Observer};
use crate::console::wording;
use crate::journal::event::{Side, State};
use crate::term::{Event, Mark, without_sequences};

const MOST_REPLIES: usize = 16;

/// Takes the line that a line feed has ended off that line feed's events.
fn take_last_line(events: &mut Vec<Event>) -> Option<String> {
    match events.pop_if(|last| matches!(last, Event::Line { .. })) {
        Some(Event::Line { text, .. }) => Some(text),
        _ => None,
    }
}

impl Observer {
    pub(super) fn receive(&mut self, bytes: &[u8]) {
        let text = self.view.decode(bytes);
        self.receive_text(&text);
    }

    pub(super) fn receive_text(&mut self, text: &str) {
        self.look_at_keys();
        self.last_received = self.now;
        for mut segment in text.split_inclusive('\n') {
            if std::mem::take(&mut self.return_may_follow) && segment.starts_with('\r') {
                self.view.display.feed("\r");
                segment = &segment[1..];
            }
            // Apart, so that only the line feed's own events can be taken for the line that it ends.
            let text = segment.strip_suffix('\n').unwrap_or(segment);
            if !text.is_empty() {
                let (shown, clean) = self.feed(text);
                self.interpret(shown, clean);
                self.look_at_keys();
            }
            if text.len() < segment.len() {
                self.end_line();
            }
        }
        self.notice_countdown();
    }

    /// Returns the events of the display, and of the clean line's terminal while there is one.
    fn feed(&mut self, text: &str) -> (Vec<Event>, Option<Vec<Event>>) {
        if let Some(typing) = &mut self.typing {
            typing.heard(text);
        }
        (self.view.display.feed(text), self.view.line.push(text, self.now))
    }

    fn interpret(&mut self, shown: Vec<Event>, clean: Option<Vec<Event>>) {
        for event in shown {
            if clean.is_none() {
                self.take_terminal_event(&event);
            }
            match event {
                Event::Line { text, carries_on } => self.view.record(text, carries_on),
                Event::Reply(reply) => self.reply(reply),
                _ => {}
            }
        }
        for event in clean.iter().flatten() {
            self.take_terminal_event(event);
        }
    }

    fn end_line(&mut self) {
        let (mut shown, mut clean) = self.feed("\n");
        // The line waits until we know whether a message is in it.
        let shown_line = take_last_line(&mut shown);
        let clean_line = match &mut clean {
            Some(events) => take_last_line(events),
            None => shown_line.clone(),
        };
        self.interpret(shown, clean);

        let starts: Vec<Range<usize>> = match self.far_side.message() {
            Some(message) => message.find_iter(&self.view.line.raw).map(|start| start.range()).collect(),
            None => Vec::new(),
        };
        let sign = self.sign_in_line(&starts, clean_line.as_deref());
        let (message, source) = self.cut_message(&starts);
        if let Some(line) = message.as_deref().or(shown_line.as_deref()) {
            match sign {
                Some(sign) => self.weigh(sign, line, source),
                None => self.alerts.add_to_report(line, self.now),
            }
        }
        if message.is_none() {
            if let Some(line) = &clean_line {
                self.take_line(line, false);
            }
            self.begin_next_line();
        }
        // The alternate screen is not logged, but a kernel's message is no part of its picture.
        if let Some(line) = shown_line.or(message) {
            self.view.record(line, false);
        }
    }

    /// If the line just received ends in a live log message, takes that out and returns it.
    fn cut_message(&mut self, starts: &[Range<usize>]) -> (Option<String>, Source) {
        if starts.is_empty() {
            return (None, Source::Line);
        }
        let job = self.owed.job.as_ref();
        let may_be_printing = self.state == State::Running && !self.has_ended() && !self.alerts.is_booting(self.now);
        let setting = Setting {
            command: self.typing.as_ref().map(Typing::text).or(job.map(Job::command)).unwrap_or_default(),
            printing_since: job.filter(|job| may_be_printing && job.echo != EchoPhase::Seen).map(|job| job.started),
            reads_a_log: job.is_some_and(|job| job.hints.reads_a_log),
        };
        let prompts = &self.far_side.prompts;
        let follows_prompt = |before: &str| prompts.ends(&without_sequences(before));
        let finding = self.clock.find(&self.view.line.raw, starts, setting, follows_prompt, self.now);
        if let Some(doubt) = finding.doubt {
            self.doubt_logs(doubt);
        }
        let Some(at) = finding.live_at else { return (None, Source::Line) };
        let raw = self.view.line.cut(at, self.view.display.terminal.size());
        if let Some(typing) = &mut self.typing {
            typing.unheard(raw.len());
        }
        self.return_may_follow = !raw.ends_with("\r\n");
        let mut message = without_sequences(&raw);
        message.retain(|c| !c.is_control() || c == '\t');
        self.collect_log(&message);
        if self.view.is_hidden() {
            self.view.show(&format!("\r\x1b[K{message}\r\n"));
        }
        (Some(message), if finding.doubt.is_none() { Source::Message } else { Source::LikelyMessage })
    }

    fn begin_next_line(&mut self) {
        self.view.line.next_line(self.now);
        // A prompt of several lines follows bash's announcement; BusyBox's comes last.
        self.editor = self.editor.filter(|asks_position| !asks_position);
        self.mark.take_if(|mark| mark.at_end.is_some());
        if let Some(mark) = &mut self.mark {
            (mark.before, mark.is_on_cursors_line) = (String::new(), false);
        }
        if let Some(job) = &mut self.owed.job {
            job.line_ended(self.view.display.terminal.size().1);
        }
        // A shell goes on waiting for the rest of its command, whatever lands on its prompt.
        let is_open = matches!(self.state, State::Login | State::Password | State::Question)
            || self.state == State::Continuation && !self.far_side.is_shell();
        if is_open && self.typing.is_none() {
            // The line may be another program's, so a password may still be what is wanted.
            self.awaits_secret |= self.state == State::Password;
            // A getty goes on waiting. Words such as `user:` may have been the start of any line.
            if !self.asked.to_lowercase().contains("login") {
                self.far_side.leave_login();
            }
            self.state = if self.owed.job.is_some() { State::Running } else { State::Unknown };
        }
    }

    fn take_terminal_event(&mut self, event: &Event) {
        match event {
            Event::Line { text, carries_on } => self.take_line(text, *carries_on),
            Event::Mark { mark: Mark::CommandEnd { exit_code, pid, count }, before } => {
                self.prompt_began(*exit_code, *pid, *count, before);
            }
            Event::Mark { mark: Mark::PromptEnd { count: None }, before } => self.prompt_ended(before),
            Event::Mark { mark: Mark::PromptEnd { count: Some(count) }, before } => {
                let is_new = self.far_side.marks.take_continuation(*count);
                if is_new && self.typing.is_none() {
                    self.wait_in(State::Continuation, Rule::Continuation, before);
                }
            }
            Event::LineEditor { asks_position } => {
                self.editor = Some(*asks_position);
                // BusyBox asks after its prompt, which the mark has ended by then.
                self.far_side.prompts.announced |= self.state == State::Prompt && self.is_after_prompt();
            }
            Event::Addressed | Event::Highlighted => {
                if let Some(job) = &mut self.owed.job {
                    if *event == Event::Addressed { job.drawing.addressed() } else { job.drawing.highlighted() }
                }
            }
            Event::Reply(_) => {}
        }
    }

    fn prompt_began(&mut self, exit_code: Option<u32>, pid: Option<u32>, count: Option<u64>, before: &str) {
        let proof = self.far_side.marks.take(pid, count);
        if let Some(job) = &mut self.owed.job {
            job.shows_old_mark = proof != Proof::NewPrompt;
        }
        let is_echoing = self.owed.job.as_ref().is_some_and(|job| job.echo == EchoPhase::Seen);
        // An editor has drawn the prompt again that the command was typed at.
        if proof == Proof::SamePrompt || self.typing.is_some() || is_echoing || self.has_ended() {
            return;
        }
        let (is_proven, before) = (proof == Proof::NewPrompt, before.to_owned());
        self.mark = Some(Sighted { is_proven, exit_code, pid, count, before, is_on_cursors_line: true, at_end: None });
        if is_proven {
            self.collect_before_mark();
        }
    }

    fn prompt_ended(&mut self, line: &str) {
        let Some(mark) = &mut self.mark else { return };
        mark.at_end = Some(line.to_owned());
        if mark.is_proven {
            self.end_at_mark(line);
        }
    }

    /// Whether the shell has proven that the job is over, though its prompt is not whole yet.
    pub(super) fn has_ended(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.is_proven)
    }

    fn is_after_prompt(&self) -> bool {
        let line = self.view.clean().before_cursor();
        self.far_side.prompts.ends(&line) || wording::is_continuation(&line)
    }

    fn reply(&mut self, reply: String) {
        // The answer would land in the middle of someone's line, and be run with it.
        if self.input.has_text_at_prompt() && !self.is_promptless() {
            return;
        }
        // An editor reads the answer to its own query. Any other may be left on the shell's line.
        if (self.far_side.is_shell() || self.far_side() == Side::Unknown) && !self.is_after_prompt() {
            self.input.doubt();
            if self.far_side.is_shell() {
                self.far_side.saw_terminal_driver();
            }
        }
        if let Some(job) = self.owed.job.as_mut().filter(|job| job.replies.len() < MOST_REPLIES) {
            job.replies.push(reply.replace('\x1b', "^["));
        }
        self.view.effects.push(Effect::Reply(reply));
    }
}
