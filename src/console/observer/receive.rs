//! What the device's bytes do: they become lines, log messages, marks and queries.

use std::ops::Range;

use super::job::{EchoPhase, Job};
use super::log_messages::Setting;
use super::marks::{Proof, Sighted};
use super::restarts::Source;
use super::ruling::Rule;
use super::typing::Typing;
use super::{Effect, Observer, OwnKey};
use crate::base::pattern::fixed;
use crate::console::wording;
use crate::journal::event::{AlertKind, Side, State};
use crate::term::{CommandEnd, Event, Mark, without_sequences};

const MOST_REPLIES: usize = 16;

/// Takes the line that a line feed has ended off that line feed's events.
fn take_last_line(events: &mut Vec<Event>) -> Option<String> {
    match events.pop_if(|last| matches!(last, Event::Line { .. })) {
        Some(Event::Line { text, .. }) => Some(text),
        _ => None,
    }
}

/// As `split_inclusive`, which is several times slower.
fn lines_with_endings(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let line;
        (line, text) = text.split_at(memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |at| at + 1));
        if line.is_empty() { None } else { Some(line) }
    })
}

/// Ends each piece where the text before it may have to be taken back or ended, before more is printed.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let is_end = |&at: &usize| {
            at == 0 || bytes[at - 1] == b' ' || bytes[at] == b'>' && matches!(bytes[at - 1], b'0'..=b'9' | 0x1B)
        };
        let end = memchr::memchr2_iter(b'\r', b'>', bytes).find(is_end).map_or(text.len(), |at| at + 1);
        let piece;
        (piece, text) = text.split_at(end);
        if piece.is_empty() { None } else { Some(piece) }
    })
}

impl Observer {
    pub(super) fn receive(&mut self, bytes: &[u8]) {
        let text = self.view.decode(bytes);
        if !self.far_side.profile().ends_lines_with_return || text.is_empty() {
            return self.receive_text(&text);
        }
        let follows_return = std::mem::replace(&mut self.line_feed_may_follow, text.ends_with('\r'));
        let text = if follows_return { text.strip_prefix('\n').unwrap_or(&text) } else { &text };
        self.receive_text(&text.replace("\r\n", "\r").replace('\r', "\r\n"));
    }

    pub(super) fn receive_text(&mut self, text: &str) {
        self.look_at_keys();
        self.last_received = self.now;
        for mut segment in lines_with_endings(text) {
            if std::mem::take(&mut self.return_may_follow) && segment.starts_with('\r') {
                self.view.display.feed("\r");
                segment = &segment[1..];
            }
            // Apart, so that only the line feed's own events can be taken for the line that it ends.
            let text = segment.strip_suffix('\n').unwrap_or(segment);
            if self.owed.job.as_ref().is_some_and(|job| job.is_repainting) {
                self.take_repaint(text);
            } else {
                self.take_pieces(text);
            }
            if text.len() < segment.len() {
                self.end_line();
            }
        }
        self.notice_countdown();
    }

    /// `text` has no line feed.
    fn take_pieces(&mut self, text: &str) {
        for piece in pieces(text) {
            let (shown, clean) = self.feed(piece);
            self.interpret(shown, clean);
            if self.view.line.raw.ends_with(" \r") {
                self.notice_newline_sign();
            } else if self.view.line.raw.ends_with("\x1b>") {
                self.end_full_row();
            } else if piece.ends_with('>') {
                self.take_back_delay();
            }
            self.look_at_keys();
        }
        let follows_name = self.owed.job.as_ref().is_some_and(|job| job.is_name && job.lines == 0);
        if follows_name && self.state == State::Running && self.view.line.raw.starts_with("Password: ") {
            self.covered = Some(State::Password);
        }
    }

    /// When Enter overtakes a suggestion, fish leaves its lower rows, whose ends would show behind the output.
    fn take_repaint(&mut self, text: &str) {
        for part in text.split_inclusive('l') {
            self.take_pieces(part);
            let has_left = self.view.line.raw.ends_with("\x1b[?2004l");
            if has_left && self.far_side.is_shell() && self.view.display.terminal.before_cursor().is_empty() {
                self.view.draw("\x1b[J");
            }
        }
    }

    /// yash gives the keypad back as it takes a line. If that fills its row, it prints no line feed before the output.
    fn end_full_row(&mut self) {
        let is_entered = self.owed.job.as_ref().is_some_and(|job| !job.has_output && !job.is_in_editor);
        let terminal = &self.view.display.terminal;
        let is_clean = self.view.line.terminal.is_none();
        if is_entered
            && is_clean
            && self.far_side.is_shell()
            && terminal.is_below_full_row()
            && !terminal.is_alternate()
        {
            self.view.draw("\x1b[A");
            self.end_line();
        }
    }

    /// fish prints terminfo's notes on delays, such as `$<3>`, and then places its cursor as if it had not.
    fn take_back_delay(&mut self) {
        let raw = &self.view.line.raw;
        let end = &raw[raw.ceil_char_boundary(raw.len().saturating_sub(24))..];
        let Some(found) = fixed!(r"(?:\x1b\[[0-9;]*[A-Za-z]|\x0f)(\$<[0-9]{1,3}>)$").captures(end) else { return };
        let length = found[1].len();
        self.view.take_back(length);
        if let Some(typing) = &mut self.typing {
            typing.unheard(length);
        }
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
        let own_line = clean.as_mut().map(take_last_line);
        let clean_line = own_line.as_ref().unwrap_or(&shown_line).as_deref();
        self.interpret(shown, clean);

        self.has_had_line_feed = true;
        let message = self.take_message(clean_line, shown_line.as_deref());
        if message.is_none() {
            if let Some(line) = clean_line {
                self.take_line(line, false);
                self.view.keep_last_line(line);
            }
            self.begin_next_line();
        }
        // The alternate screen is not logged, but a kernel's message is no part of its picture.
        if let Some(line) = shown_line.or(message) {
            self.view.record(line, false);
        }
    }

    /// Weighs the signs in the cursor's line. If it ends in a live log message, takes that out and returns it.
    fn take_message(&mut self, clean_line: Option<&str>, shown_line: Option<&str>) -> Option<String> {
        let starts = self.message_starts(&self.view.line.raw);
        let sign = self.sign_in_line(&starts, clean_line);
        if let Some(line) = clean_line.filter(|_| starts.is_empty()) {
            self.notice_words(line);
        }
        let (message, source) = self.cut_message(&starts);
        if message.is_some() && self.view.line.raw.is_empty() {
            self.end_at_prompt_above();
        }
        let is_banner = sign.as_ref().is_some_and(|sign| sign.kind == AlertKind::Reboot);
        if let Some(line) = message.as_deref().or(shown_line) {
            match sign {
                Some(sign) => self.weigh(sign, line, source),
                None => self.alerts.add_to_report(line, self.now),
            }
        }
        // The prompt that the banner landed on has gone with the system that printed it.
        if is_banner && message.is_some() && self.is_booting() {
            self.view.line.next_line(self.now);
        }
        message
    }

    /// Whether a command may be what is printing now.
    fn may_be_printing(&self) -> bool {
        let has_begun = self.owed.job.as_ref().is_some_and(|job| job.echo != EchoPhase::Seen);
        has_begun && self.state == State::Running && !self.has_ended() && !self.is_booting()
    }

    /// The places in `text` that begin as a log message does. What a command prints in another family's format is output.
    pub(super) fn message_starts(&self, text: &str) -> Vec<Range<usize>> {
        let Some(message) = self.far_side.message() else { return Vec::new() };
        let may_be_any = !self.may_be_printing() || !self.far_side.has_family() && !self.hints().prints_file;
        let starts = message.find_iter(text).map(|start| start.range());
        starts.filter(|start| may_be_any || self.far_side.is_own_message(&text[start.start..])).collect()
    }

    /// A message that no line feed will end has been followed by silence.
    pub(super) fn take_open_message(&mut self) {
        self.take_message(None, None);
        self.view.line.begin_anew(self.view.display.terminal.size());
        self.return_may_follow = false;
    }

    fn notice_words(&mut self, line: &str) {
        if !self.far_side.families().chosen().detects || self.typing.is_some() {
            return;
        }
        let line = line.trim_end();
        if let Some(family) = self.far_side.families().of_line(line).cloned() {
            let is_in_command = self.running_command().is_some_and(|command| command.contains(line));
            let hints = self.hints();
            let may_be_quoted = is_in_command || hints.prints_file || hints.quotes_text && self.far_side.is_shell();
            // A REPL greets only as it starts, so the signs of a crash or a boot before that were real.
            if family.side == Side::Repl && !may_be_quoted {
                self.believe_suspects();
            }
            self.far_side.saw_words_of(family, may_be_quoted);
        }
    }

    /// If the line just received ends in a live log message, takes that out and returns it.
    fn cut_message(&mut self, starts: &[Range<usize>]) -> (Option<String>, Source) {
        if starts.is_empty() {
            return (None, Source::Line);
        }
        let job = self.owed.job.as_ref();
        let (may_be_printing, hints) = (self.may_be_printing(), self.hints());
        let setting = Setting {
            command: self.typing.as_ref().map(Typing::text).or(job.map(Job::command)).unwrap_or_default(),
            printing_since: job.filter(|_| may_be_printing).map(|job| job.started),
            hints,
        };
        let prompts = &self.far_side.prompts;
        let follows_prompt = |before: &str| !hints.prints_file && prompts.ends(&without_sequences(before));
        let finding = self.clock.find(&self.view.line.raw, starts, setting, follows_prompt, self.now);
        if let Some(doubt) = finding.doubt {
            self.doubt_logs(doubt);
        }
        let Some(at) = finding.live_at else { return (None, Source::Line) };
        let raw = self.view.line.cut(at, self.view.display.terminal.size());
        if let Some(typing) = &mut self.typing {
            typing.unheard(raw.len());
        }
        // The message may have begun before Enter, and so have passed for a part of the prompt.
        let line = self.view.clean().cursor_line();
        if let Some(job) = self.owed.job.as_mut().filter(|job| job.skip.starts_with(&*line) && job.entered_at > at) {
            job.skip.truncate(line.len());
            job.entered_at = at;
        }
        self.return_may_follow = !raw.ends_with("\r\n");
        let mut message = without_sequences(&raw);
        message.retain(|c| !c.is_control() || c == '\t');
        self.collect_log(&message);
        if !may_be_printing {
            self.far_side.saw_message(&raw);
        }
        if self.view.is_hidden() {
            self.view.show(&format!("\r\x1b[K{message}\r\n"));
        }
        (Some(message), if finding.doubt.is_none() { Source::Message } else { Source::LikelyMessage })
    }

    fn begin_next_line(&mut self) {
        if let Some(job) = self.owed.job.as_mut().filter(|_| self.view.display.terminal.wants_bracketed_paste()) {
            job.notice_repaint(&self.view.line.raw);
        }
        let was_echoing = self.owed.job.as_ref().is_some_and(|job| job.echo == EchoPhase::Seen);
        self.view.line.next_line(self.now);
        // A prompt of several lines follows bash's announcement; BusyBox's comes last.
        self.editor = self.editor.filter(|asks_position| !asks_position);
        self.mark.take_if(|mark| mark.at_end.is_some());
        if let Some(mark) = &mut self.mark {
            (mark.before, mark.is_on_cursors_line) = (String::new(), false);
        }
        if let Some(job) = &mut self.owed.job {
            job.line_ended(self.view.display.terminal.size().1);
            job.had_text_below |= !job.has_output && !self.view.display.terminal.cursor_line().is_empty();
        }
        // An editor whose width is not ours has left rows there, whose ends would show behind the output.
        let may_go_on = self.far_side.profile().suggests && self.owed.job.as_ref().is_some_and(|job| job.is_repainting);
        if was_echoing && self.far_side.is_shell() && !may_go_on && !self.view.display.terminal.cursor_line().is_empty()
        {
            self.view.draw("\x1b[J");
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
            Event::Mark { mark: Mark::CommandEnd(mark), before } => self.prompt_began(*mark, before),
            Event::Mark { mark: Mark::PromptEnd { count: None }, before } => self.prompt_ended(before),
            Event::Mark { mark: Mark::PromptEnd { count: Some(count) }, before } => {
                let is_new = self.far_side.marks.take_continuation(*count);
                if is_new && self.typing.is_none() {
                    self.wait_in(State::Continuation, Rule::Continuation, before);
                }
            }
            Event::BracketedPaste { is_on: true, before } => {
                self.notice_editor(false);
                self.notice_announcement(before);
            }
            Event::BracketedPaste { is_on: false, before } => {
                if let Some(job) = &mut self.owed.job {
                    job.editor_left(before);
                }
            }
            Event::AskedPosition => self.notice_editor(true),
            Event::Addressed | Event::Jumped | Event::Highlighted => {
                let Some(job) = &mut self.owed.job else { return };
                match event {
                    Event::Addressed => job.drawing.addressed(),
                    Event::Jumped => job.drawing.jumped(),
                    _ => job.drawing.highlighted(),
                }
            }
            Event::Reply(_) => {}
        }
    }

    fn notice_editor(&mut self, asks_position: bool) {
        (self.editor, self.has_shown_editor) = (Some(asks_position), true);
        // BusyBox asks after its prompt, which the mark has ended by then.
        self.far_side.prompts.announced |= self.state == State::Prompt && self.is_after_prompt();
    }

    fn prompt_began(&mut self, mark: CommandEnd, before: &str) {
        let proof = self.far_side.marks.take(mark);
        if let Some(job) = &mut self.owed.job {
            job.shows_old_mark = !proof.is_new_prompt();
        }
        let is_echoing = self.owed.job.as_ref().is_some_and(|job| job.echo == EchoPhase::Seen);
        // An editor has drawn the prompt again that the command was typed at.
        if proof == Proof::SamePrompt || self.typing.is_some() || is_echoing || self.has_ended() {
            return;
        }
        self.mark = Some(Sighted { mark, proof, before: before.to_owned(), is_on_cursors_line: true, at_end: None });
        if proof.is_new_prompt() {
            if self.far_side.is_marked() && self.far_side.profile().is_fish() && self.editor.is_some() {
                self.move_lines_after_sign();
            }
            self.collect_before_mark();
        }
    }

    fn prompt_ended(&mut self, line: &str) {
        let has_ended = self.has_ended();
        if let Some(job) = &mut self.owed.job {
            job.shows_old_mark = !has_ended;
        }
        let Some(mark) = &mut self.mark else { return };
        mark.at_end = Some(line.to_owned());
        if mark.proof.is_new_prompt() {
            self.end_at_mark(line);
        }
    }

    /// Whether the shell has proven that the job is over, though its prompt is not whole yet.
    pub(super) fn has_ended(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.proof.is_new_prompt())
    }

    fn is_after_prompt(&self) -> bool {
        let line = self.view.clean().before_cursor();
        self.far_side.prompts.ends(&line) || wording::is_continuation(&line)
    }

    fn reply(&mut self, reply: String) {
        if !self.allows(OwnKey::Reply) {
            return;
        }
        // An editor reads the answer to its own query. Any other may be left on the shell's line.
        if (self.far_side.is_shell() || self.far_side() == Side::Unknown) && !self.is_after_prompt() {
            self.input.doubt();
            if self.far_side.is_shell() {
                self.far_side.saw_unix();
            }
        }
        if let Some(job) = self.owed.job.as_mut().filter(|job| job.replies.len() < MOST_REPLIES) {
            job.replies.push(reply.replace('\x1b', "^["));
        }
        self.view.effects.push(Effect::Reply(reply));
    }
}
