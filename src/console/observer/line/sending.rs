//! What bytes that are sent do to the input line and to the answers owed.

use std::time::Instant;

use super::Change;
use super::hints::Hints;
use super::input::{Action, Sight};
use super::job::Job;
use super::owed::Ahead;
use crate::console::observer::Observer;
use crate::console::observer::echo::entered::EchoPhase;
use crate::console::observer::readers::prompted::{EditorSign, Guess};
use crate::console::observer::ruling::{doubt, rule};
use crate::console::profile::matches;
use crate::journal::event::{Author, Echo, Line, LineRole, Purpose, Sender, State};

/// Keys that were no part of a command, and whose effect may last.
#[derive(Default)]
pub struct Pressed {
    /// When the last was sent, and whether a new prompt should follow it.
    pub last_key: Option<(Instant, bool)>,
    /// When a person last pressed Ctrl+C.
    pub person_interrupted_at: Option<Instant>,
    /// Ctrl+S stops a terminal's output until Ctrl+Q.
    pub is_paused: bool,
    /// Nothing echoed the last test keys, and no prompt has come since.
    pub may_hold_test_keys: bool,
    /// Keys of ours that were to clear the line were echoed as Enter, and no result has said so.
    pub may_have_run_leftover: bool,
}

impl Observer {
    pub(crate) fn send(&mut self, bytes: &[u8], Sender { by, purpose }: Sender) {
        if let Some(key) = bytes.iter().rfind(|key| matches!(key, 0x11 | 0x13)) {
            self.pressed.is_paused = *key == 0x13;
        }
        if by != Author::Terminal && purpose != Purpose::Page {
            let (keys, shown) =
                (self.screen.decoding.encoding().decode_without_bom_handling(bytes).0, self.screen.shown());
            let is_editing =
                self.line.state() == State::Prompt && self.far_side.is_shell() && shown.terminal.is_editing();
            let editor_began_at = if is_editing { Some(shown.drawn.end()) } else { None };
            self.sent_lines.add(&keys, shown.line_offset(), &shown.terminal.cursor_line(), editor_began_at, self.now);
        }
        match purpose {
            // What becomes of a reply was settled when the query came.
            _ if by == Author::Terminal => {}
            Purpose::Keys => self.press(bytes, by),
            Purpose::Text => {
                self.notice_width();
                if let Some(typing) = &mut self.typing {
                    typing.sent += bytes.len();
                }
                self.input.type_command(bytes.len());
            }
            Purpose::Edit => self.begin_edit(),
            Purpose::Enter => self.enter(by),
            Purpose::Page => self.turn_page(),
        }
    }

    pub(crate) fn hints(&self) -> Hints {
        self.line.job().map(|job| job.hints).unwrap_or_default()
    }

    /// A pager reads its keys at once, and echoes none.
    pub(crate) fn has_paged(&self) -> bool {
        self.line.job().is_some_and(|job| job.output.pager.has_callers_key)
    }

    pub(crate) fn sight<'a>(&self, line: &'a str, prompt: Option<&'a str>) -> Sight<'a> {
        let is_blind = self.far_side.echoes() == Some(false)
            || !self.far_side.profile().echo
            || self.is_at_password()
            || self.line.state() == State::Fullscreen
            || self.has_paged();
        Sight {
            line,
            prompt,
            is_at_prompt: self.is_promptless() || matches!(self.line.state(), State::Prompt | State::Continuation),
            is_blind,
            hides_type_ahead: self.far_side.is_shell() && !self.far_side.prompts.announced,
            last_received: self.screen.last_received,
        }
    }

    /// The cursor's line and the prompt, for a [`Sight`] that must outlast changes.
    fn line_and_prompt(&self) -> (String, Option<String>) {
        (self.screen.clean().cursor_line().into_owned(), self.prompt().map(str::to_owned))
    }

    pub(crate) fn look_at_keys(&mut self) {
        if self.input.has_keys() {
            let (line, prompt) = self.line_and_prompt();
            let sight = self.sight(&line, prompt.as_deref());
            self.input.look(&sight, self.now);
            // Only a terminal driver shows an arrow key so.
            if self.input.has_editing_keys() && self.far_side.is_shell() && line.contains("^[") {
                self.far_side.is_unix = true;
            }
        }
    }

    fn press(&mut self, keys: &[u8], by: Author) {
        if self.line.job().is_some_and(|job| job.author != Some(by)) {
            match (by, self.collecting()) {
                (Author::Person, Some(collector)) => collector.person_typed = true,
                _ => self.doubt(doubt::OTHER_CALLER),
            }
        }
        // Whoever types at a known prompt has seen it too.
        self.conclude_early(|verdict| verdict.rule == rule::KNOWN_PROMPT);
        (self.pressed.last_key, self.prompted.guess) = (Some((self.now, false)), Guess::None);
        let is_at_pager = self.line.state() == State::Running && self.pager_key_for(&self.pending()).is_some();
        if let Some(job) = self.line.job_mut() {
            job.output.pager.has_callers_key |= is_at_pager;
        }
        let (line, prompt) = self.line_and_prompt();
        let (instant_keys, mut sight) =
            (self.far_side.profile().instant_keys.clone(), self.sight(&line, prompt.as_deref()));
        for &key in keys.iter().filter(|key| !instant_keys.as_bytes().contains(key)) {
            match self.input.press(key, by, &sight, self.now) {
                Some(Action::Entered(text)) => self.take_entered(text, &line, by),
                Some(Action::EndedInput) if self.far_side.is_shell() && self.line.state() == State::Prompt => {
                    self.take_entered(Some("exit".into()), &line, by);
                }
                Some(Action::Interrupted) => self.take_interrupt(by),
                Some(Action::EndedInput) => self.owed.ahead.clear(),
                None => continue,
            }
            sight.is_at_prompt = self.is_promptless() || self.line.state() == State::Prompt;
        }
        let is_unmarked_shell = self.far_side.is_shell() && !self.far_side.is_marked();
        if self.input.has_editing_keys()
            && is_unmarked_shell
            && self.line.state() == State::Running
            && !self.has_paged()
        {
            self.doubt(doubt::EDITED_AHEAD);
        }
    }

    fn take_interrupt(&mut self, by: Author) {
        if by == Author::Person {
            self.doubt(doubt::PERSON_INTERRUPTED);
            self.pressed.person_interrupted_at = Some(self.now);
        }
        self.owed.ahead.clear();
        self.question.is_secret = false;
        let is_open_statement = self.line.state() == State::Continuation;
        match self.line.job_mut() {
            Some(job) => {
                job.is_interrupted = true;
                if is_open_statement {
                    job.echo.shown = self.screen.clean().cursor_line().into_owned();
                    self.change(Change::Resume);
                }
            }
            None => self.pressed.last_key = Some((self.now, self.far_side.is_shell())),
        }
    }

    /// Someone's Enter that no collector was opened for.
    fn take_entered(&mut self, text: Option<String>, line: &str, by: Author) {
        let text =
            if self.is_at_password() || self.line.state() == State::Question { Some(String::new()) } else { text };
        self.question.is_secret = false;
        let is_unanswered = text.as_ref().is_some_and(|text| matches(&self.far_side.profile().no_reply, text));
        let state = self.line.state();
        match (self.line.job_mut(), state) {
            (Some(_), State::Fullscreen) => {}
            (Some(job), State::Running) if job.output.pager.has_callers_key => {}
            _ if is_unanswered => {}
            // A modem has asked for data, whose lines are no commands.
            (Some(job), State::Running) if job.has_asked && self.far_side.profile().is_promptless() => {}
            (Some(job), State::Running) => {
                let is_unmarked_shell = self.far_side.is_shell() && !self.far_side.is_marked();
                let is_own = job.author == Some(by);
                // A person types ahead, except in a transfer, whose lines are data.
                let is_input = is_own && (by != Author::Person || job.line.is_ours);
                if !is_own && is_unmarked_shell {
                    self.doubt(doubt::TYPED_AHEAD);
                }
                self.owed.add_ahead(Ahead { text, by: Some(by), is_input });
            }
            (Some(job), _) => {
                (job.echo.phase, job.output.began_at, job.entered_into) = (EchoPhase::Possible, None, state);
                (job.echo.shown, job.output.reported) = (line.to_owned(), String::new());
                job.line.has_more = false;
                self.change(Change::Enter(None));
            }
            (None, _) => {
                let shown = line.strip_prefix(self.prompt().unwrap_or_default()).unwrap_or(line);
                let job = self.job_for(Line { text: text.unwrap_or_else(|| shown.to_owned()), ..Line::default() }, by);
                self.change(Change::Enter(Some(job)));
            }
        }
    }

    /// The job for a line that is entered now. It carries on the job that was waiting for it.
    fn job_for(&mut self, line: Line, by: Author) -> Box<Job> {
        let mut job = Job::new(line, Some(by), self.hints(), self.line.state(), self.now);
        job.hints.reads_a_log |= !self.far_side.is_shell() && self.far_side.families.reads_a_log(&job.line.text);
        job.hints.changes_program |= self.line.state() == State::Login || job.line.role == LineRole::Wake;
        job.echo.shown = self.screen.clean().cursor_line().into_owned();
        self.far_side.leave_login();
        job
    }

    /// The Enter after a line that a conversation has typed.
    fn enter(&mut self, by: Author) {
        let is_collected = self.typing.as_ref().is_some_and(|typing| typing.is_collected());
        let keys = self.input.text().map(String::from);
        self.input.empty();
        if let Some(reason) = self.reason_to_doubt_next_answer() {
            self.doubt(reason);
        }
        (self.pressed.may_hold_test_keys, self.prompted.guess) = (false, Guess::None);
        // No line runs before the block's end, so the typing goes on.
        let Some(typing) = self.typing.take_if(|typing| !typing.is_pasted()) else { return };
        let is_on_new_row = self.screen.clean().cursor_line().is_empty();
        let phase = match typing.echo {
            // BusyBox breaks the line when it reaches the margin, and then adds no break for Enter.
            Echo::Whole if is_on_new_row && typing.broke_at_margin() => EchoPhase::Over,
            // Other editors that have done so may add one or not.
            Echo::Whole if is_on_new_row => EchoPhase::Possible,
            Echo::Whole => EchoPhase::Seen,
            Echo::Absent | Echo::Unchecked => EchoPhase::Possible,
        };
        let mut line = typing.line;
        if is_collected && line.role != LineRole::Pasted {
            if self.is_promptless() && self.line.state() == State::Running {
                self.promptless.given_up += 1 + self.owed.ahead.len();
                self.change(Change::End(State::Unknown));
            }
            let may_wait_behind =
                self.line.state() == State::Running && self.line.job().is_some() && self.prompt().is_some();
            // A program may print a question and read no answer.
            let is_input = self.line.state() == State::Question && self.far_side.is_shell();
            self.owed.synchronised();
            if may_wait_behind || is_input {
                self.owed.add_ahead(Ahead { text: None, by: Some(by), is_input });
            }
        }
        if let Some(keys) = keys.filter(|_| line.text.is_empty() && !self.is_promptless()) {
            line.text = keys;
        }
        if let Some(collector) = self.collector.as_mut().filter(|_| is_collected && line.role == LineRole::Command) {
            (collector.ending, collector.suspect_lines) = (None, 0);
            if collector.first_prompt.is_none() {
                collector.first_prompt = self.far_side.prompts.current().map(str::to_owned);
            }
        }
        let is_unanswered = matches(&self.far_side.profile().no_reply, &line.text);
        if is_unanswered {
            self.promptless.add_unanswered(&line.text);
        }
        let mut job = self.job_for(line, by);
        (job.is_collected, job.echo.phase) = (is_collected, phase);
        (job.echo.enter_offset, job.echo.enter_column) = (self.screen.line.raw.len(), self.screen.clean().cursor().0);
        job.echo.is_in_editor = self.prompted.editor == Some(EditorSign::PasteMode) && self.wants_bracketed_paste();
        self.pressed.last_key = None;
        self.change(Change::Enter(Some(job)));
        if is_unanswered {
            if self.far_side.is_unconfirmed() {
                self.doubt_text(doubt::GUESSED_FAMILY);
            }
            self.finish(State::Prompt, None, rule::NO_REPLY, "", None);
        }
    }

    fn reason_to_doubt_next_answer(&self) -> Option<&'static str> {
        match self.line.state() {
            State::Running if self.prompt().is_some() && !self.is_promptless() => Some(doubt::EARLIER_UNENDED),
            State::Fullscreen => Some(doubt::IN_FULLSCREEN),
            _ if self.pressed.may_have_run_leftover => Some(doubt::LEFTOVER_RAN),
            _ if self.pressed.may_hold_test_keys => Some(doubt::TEST_KEYS),
            _ if self.prompted.guess == Guess::WentOn => Some(doubt::PROMPT_WENT_ON),
            _ => None,
        }
    }

    /// Nobody will finish what a guest has left on the line, so it may be erased.
    pub(crate) fn disown_guest(&mut self) {
        self.disown(Author::Person);
        if self.input.has_keys() {
            self.input.forget();
        }
    }

    /// The author has gone; anyone may answer what they left waiting.
    pub(crate) fn disown(&mut self, author: Author) {
        if let Some(job) = self.line.job_mut().filter(|job| job.author == Some(author)) {
            job.author = None;
        }
    }
}
