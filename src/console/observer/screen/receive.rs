//! What the device's bytes do: they become lines, log messages, marks and queries.

use super::tail;
use crate::base::pattern::fixed;
use crate::console::observer::echo::entered::EchoPhase;
use crate::console::observer::gate::OwnKey;
use crate::console::observer::line::Change;
use crate::console::observer::readers::prompted::EditorSign;
use crate::console::observer::ruling::rule;
use crate::console::observer::{Effect, Observer};
use crate::console::wording;
use crate::journal::event::{ReceivedEnding, Side, State};
use crate::term::decoding::LineEnding;
use crate::term::{Event, Mark};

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
            at == 0 || matches!(bytes[at - 1..=at], [b' ', b'\r'] | [b'0'..=b'9' | 0x1B, b'>'] | [b'[', b'J'])
        };
        let end = memchr::memchr3_iter(b'\r', b'>', b'J', bytes).find(is_end).map_or(text.len(), |at| at + 1);
        // A mark ends in BEL or `ESC \`. Its prompt clears the screen below, which must not take what follows it.
        let ends_mark = |&at: &usize| bytes[at] == 0x07 || at == 0 || bytes[at - 1] == 0x1B;
        let end = memchr::memchr2_iter(0x07, b'\\', &bytes[..end]).find(ends_mark).map_or(end, |at| at + 1);
        let piece;
        (piece, text) = text.split_at(end);
        if piece.is_empty() { None } else { Some(piece) }
    })
}

impl Observer {
    /// Line by line, for as long as it depends on the bytes before whether a CR or an LF ends one.
    pub(crate) fn receive_bytes(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (profile, decoding) = (self.far_side.profile(), &mut self.screen.decoding);
            let chosen = self.options.received.unwrap_or_default();
            let is_always = chosen == ReceivedEnding::Cr || profile.ends_lines_with_return;
            let is_plain = decoding.ending == LineEnding::LineFeed && !is_always && !profile.has_blocks;
            let end = if is_plain { None } else { memchr::memchr2(b'\r', b'\n', bytes) };
            let piece;
            (piece, bytes) = bytes.split_at(end.map_or(bytes.len(), |at| at + 1));
            if profile.has_blocks {
                self.screen.block.feed(piece);
            }
            decoding.look_at(piece);
            let is_answer = self.typing.is_none() && (self.line.job().is_some() || profile.is_promptless());
            let ends_line = match decoding.ending {
                LineEnding::Unknown => is_answer && !self.far_side.is_proven_shell(),
                ending => is_answer && ending == LineEnding::Return,
            };
            let may_end = chosen != ReceivedEnding::Lf && !self.screen.block.is_open();
            let text = decoding.decode(piece, (ends_line || is_always) && may_end);
            self.receive_text(&text);
        }
    }

    pub(crate) fn receive_text(&mut self, text: &str) {
        self.look_at_keys();
        self.screen.last_received = self.now;
        for mut segment in lines_with_endings(text) {
            if std::mem::take(&mut self.screen.line.return_may_follow) && segment.starts_with('\r') {
                self.screen.display.feed("\r");
                segment = &segment[1..];
            }
            // Apart, so that only the line feed's own events can be taken for the line that it ends.
            let text = segment.strip_suffix('\n').unwrap_or(segment);
            if self.line.job().is_some_and(|job| job.echo.is_repainting) {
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
            if self.screen.line.raw.ends_with(" \r") || self.screen.line.raw.ends_with("\x1b[J") {
                self.notice_newline_sign();
            } else if self.screen.line.raw.ends_with("\x1b>") {
                self.end_full_row();
            } else if piece.ends_with('>') {
                self.take_back_delay();
            }
            self.look_at_keys();
        }
        let follows_name = self.line.job().is_some_and(|job| job.is_name() && job.output.lines == 0);
        if follows_name && self.line.state() == State::Running && self.screen.line.raw.starts_with("Password: ") {
            self.question.covered = Some(State::Password);
        }
    }

    /// When Enter overtakes a suggestion, fish leaves its lower rows, whose ends would show behind the output.
    fn take_repaint(&mut self, text: &str) {
        for part in text.split_inclusive('l') {
            self.take_pieces(part);
            let has_left = self.screen.line.raw.ends_with("\x1b[?2004l");
            if has_left && self.far_side.is_shell() && self.screen.display.terminal.before_cursor().is_empty() {
                self.screen.draw("\x1b[J");
            }
        }
    }

    /// yash gives the keypad back as it takes a line. If that fills its row, it prints no line feed before the output.
    fn end_full_row(&mut self) {
        let is_entered = self.line.job().is_some_and(|job| !job.has_output() && !job.echo.is_in_editor);
        let terminal = &self.screen.display.terminal;
        let is_clean = self.screen.line.terminal.is_none();
        if is_entered
            && is_clean
            && self.far_side.is_shell()
            && terminal.is_below_full_row()
            && !terminal.is_alternate()
        {
            self.screen.draw("\x1b[A");
            self.end_line();
        }
    }

    /// fish prints terminfo's notes on delays, such as `$<3>`, and then places its cursor as if it had not.
    fn take_back_delay(&mut self) {
        let raw = &self.screen.line.raw;
        let end = tail(raw, 24);
        let Some(found) = fixed!(r"(?:\x1b\[[0-9;]*[A-Za-z]|\x0f)(\$<[0-9]{1,3}>)$").captures(end) else { return };
        let length = found[1].len();
        self.screen.take_back(length);
        if let Some(typing) = &mut self.typing {
            typing.unheard(length);
        }
    }

    /// Returns the events of the display, and of the clean line's terminal while there is one.
    pub(crate) fn feed(&mut self, text: &str) -> (Vec<Event>, Option<Vec<Event>>) {
        if let Some(typing) = &mut self.typing {
            typing.heard(text);
        }
        (self.screen.display.feed(text), self.screen.line.push(text, self.now))
    }

    fn interpret(&mut self, shown: Vec<Event>, clean: Option<Vec<Event>>) {
        for event in shown {
            if clean.is_none() {
                self.take_terminal_event(&event);
            }
            match event {
                Event::Line { text, carries_on } => self.screen.record(text, carries_on),
                Event::Reply(reply) => self.reply(reply),
                _ => {}
            }
        }
        for event in clean.iter().flatten() {
            self.take_terminal_event(event);
        }
    }

    pub(crate) fn end_line(&mut self) {
        let (mut shown, mut clean) = self.feed("\n");
        // The line waits until we know whether a message is in it.
        let shown_line = take_last_line(&mut shown);
        let own_line = clean.as_mut().map(take_last_line);
        let clean_line = own_line.as_ref().unwrap_or(&shown_line).as_deref();
        self.interpret(shown, clean);

        let message = self.take_message(clean_line, shown_line.as_deref());
        if message.is_none() {
            if let Some(line) = clean_line {
                self.doubt_lost_text();
                self.take_line(line, false);
                self.screen.keep_last_line(line);
            }
            self.begin_next_line();
        }
        // The alternate screen is not logged, but a kernel's message is no part of its picture.
        if let Some(line) = shown_line.or(message) {
            self.screen.record(line, false);
        }
    }

    pub(crate) fn notice_words(&mut self, line: &str) {
        if !self.far_side.families.chosen().detects || self.typing.is_some() {
            return;
        }
        let line = line.trim_end();
        if let Some(family) = self.far_side.families.of_line(line).cloned() {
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

    fn begin_next_line(&mut self) {
        if let Some(job) = self.line.job_mut().filter(|_| self.screen.display.terminal.wants_bracketed_paste()) {
            job.notice_repaint(&self.screen.line.raw);
        }
        let was_echoing = self.line.job().is_some_and(|job| job.echo.phase == EchoPhase::Seen);
        self.screen.line.next_line(self.now);
        // A prompt of several lines follows bash's announcement; BusyBox's comes last.
        self.prompted.editor = self.prompted.editor.filter(|sign| *sign == EditorSign::PasteMode);
        self.mark.take_if(|mark| mark.at_end.is_some());
        if let Some(mark) = &mut self.mark {
            (mark.before, mark.is_on_cursors_line) = (String::new(), false);
        }
        if let Some(job) = self.line.job_mut() {
            job.line_ended(self.screen.display.terminal.size().1);
            job.echo.had_text_below |= !job.has_output() && !self.screen.display.terminal.cursor_line().is_empty();
        }
        // An editor whose width is not ours has left rows there, whose ends would show behind the output.
        let may_go_on = self.far_side.profile().suggests && self.line.job().is_some_and(|job| job.echo.is_repainting);
        if was_echoing
            && self.far_side.is_shell()
            && !may_go_on
            && !self.screen.display.terminal.cursor_line().is_empty()
        {
            self.screen.draw("\x1b[J");
        }
        // A shell goes on waiting for the rest of its command, whatever lands on its prompt.
        let is_open = matches!(self.line.state(), State::Login | State::Password | State::Question)
            || self.line.state() == State::Continuation && !self.far_side.is_shell();
        if is_open && self.typing.is_none() {
            // The line may be another program's, so a password may still be what is wanted.
            self.question.is_secret |= self.line.state() == State::Password;
            // A getty goes on waiting. Words such as `user:` may have been the start of any line.
            if !self.question.text.to_lowercase().contains("login") {
                self.far_side.leave_login();
            }
            self.change(Change::Resume);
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
                    self.wait_in(State::Continuation, rule::CONTINUATION, before);
                }
            }
            Event::BracketedPaste { is_on: true, .. } | Event::AskedPosition if self.is_quoting_editor() => {}
            Event::BracketedPaste { is_on: true, before } => {
                self.notice_editor(EditorSign::PasteMode);
                self.notice_announcement(before);
            }
            Event::BracketedPaste { is_on: false, before } => {
                if let Some(job) = self.line.job_mut() {
                    job.echo.editor_left(before);
                }
            }
            Event::AskedPosition => self.notice_editor(EditorSign::AskedPosition),
            Event::Addressed | Event::Jumped | Event::Highlighted => {
                let Some(job) = self.line.job_mut() else { return };
                match event {
                    Event::Addressed => job.output.drawing.addressed(),
                    Event::Jumped => job.output.drawing.jumped(),
                    _ => job.output.drawing.highlighted(),
                }
            }
            Event::Reply(_) => {}
        }
    }

    pub(crate) fn is_after_prompt(&self) -> bool {
        let line = self.screen.clean().before_cursor();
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
                self.far_side.is_unix = true;
            }
        }
        if let Some(job) = self.line.job_mut().filter(|job| job.output.replies.len() < MOST_REPLIES) {
            job.output.replies.push(reply.replace('\x1b', "^["));
        }
        self.screen.effects.push(Effect::Reply(reply));
    }
}
