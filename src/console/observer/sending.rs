//! What bytes that are sent do to the input line and to the answers owed.

use super::hints::Hints;
use super::input_line::{Action, Sight};
use super::job::{EchoPhase, Job};
use super::owed::Ahead;
use super::ruling::{Rule, doubt};
use super::{Guess, Observer};
use crate::console::profile::matches;
use crate::console::wording;
use crate::journal::event::{Author, Echo, Line, LineRole, Purpose, Sender, State};

impl Observer {
    pub(super) fn send(&mut self, bytes: &[u8], Sender { by, purpose }: Sender) {
        if let Some(key) = bytes.iter().rfind(|key| matches!(key, 0x11 | 0x13)) {
            self.is_paused = *key == 0x13;
        }
        if by != Author::Terminal && purpose != Purpose::Page {
            let (keys, shown) = (self.view.encoding().decode_without_bom_handling(bytes).0, self.view.shown());
            let is_editing = self.state == State::Prompt && self.far_side.is_shell() && shown.terminal.is_editing();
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
                    typing.sent(bytes.len());
                }
                self.input.type_command(bytes.len());
            }
            Purpose::Edit => self.begin_edit(),
            Purpose::Enter => self.enter(by),
            Purpose::Page => self.turn_page(),
        }
    }

    fn turn_page(&mut self) {
        let pending = self.pending();
        // The pager's erasure may wipe the start of the line as well.
        let is_whole_line = self.whole_line_pager_key(&pending).is_some();
        let start = if is_whole_line { "" } else { &pending[..wording::pager_within(&pending).unwrap_or(0)] };
        self.collect_unfinished(start);
        if let Some(job) = &mut self.owed.job {
            if !start.is_empty() {
                job.reported = start.to_owned();
            }
            (job.pager, job.has_turned) = (Some(pending), true);
        }
    }

    pub(super) fn hints(&self) -> Hints {
        self.owed.job.as_ref().map_or(self.unseen_hints, |job| job.hints)
    }

    /// A pager reads its keys at once, and echoes none.
    pub(super) fn has_paged(&self) -> bool {
        self.owed.job.as_ref().is_some_and(|job| job.has_pager)
    }

    pub(super) fn sight<'a>(&self, line: &'a str, prompt: Option<&'a str>) -> Sight<'a> {
        let is_blind = self.far_side.echoes() == Some(false)
            || !self.far_side.profile().echo
            || self.is_at_password()
            || self.state == State::Fullscreen
            || self.has_paged();
        Sight {
            line,
            prompt,
            is_at_prompt: self.is_promptless() || matches!(self.state, State::Prompt | State::Continuation),
            is_blind,
            hides_type_ahead: self.far_side.is_shell() && !self.far_side.prompts.announced,
            last_received: self.last_received,
        }
    }

    /// The cursor's line and the prompt, for a [`Sight`] that must outlast changes.
    fn line_and_prompt(&self) -> (String, Option<String>) {
        (self.view.clean().cursor_line().into_owned(), self.far_side.prompts.current().map(str::to_owned))
    }

    pub(super) fn look_at_keys(&mut self) {
        if self.input.has_keys() {
            let (line, prompt) = self.line_and_prompt();
            let sight = self.sight(&line, prompt.as_deref());
            self.input.look(&sight, self.now);
            // Only a terminal driver shows an arrow key so.
            if self.input.has_editing_keys() && self.far_side.is_shell() && line.contains("^[") {
                self.far_side.saw_unix();
            }
        }
    }

    fn press(&mut self, keys: &[u8], by: Author) {
        if self.owed.job.as_ref().is_some_and(|job| job.author != Some(by)) {
            match (by, self.collecting()) {
                (Author::Person, Some(collector)) => collector.person_typed = true,
                _ => self.doubt(doubt::OTHER_CALLER),
            }
        }
        // Whoever types at a known prompt has seen it too.
        self.conclude_early(|verdict| verdict.rule == Rule::KnownPrompt);
        (self.last_key, self.guess) = (Some((self.now, false)), Guess::None);
        let is_at_pager = self.state == State::Running && self.pager_key_for(&self.pending()).is_some();
        if let Some(job) = &mut self.owed.job {
            job.has_pager |= is_at_pager;
        }
        let (line, prompt) = self.line_and_prompt();
        let (instant_keys, mut sight) =
            (self.far_side.profile().instant_keys.clone(), self.sight(&line, prompt.as_deref()));
        for &key in keys.iter().filter(|key| !instant_keys.as_bytes().contains(key)) {
            match self.input.press(key, by, &sight, self.now) {
                Some(Action::Entered(text)) => self.take_entered(text, &line, by),
                Some(Action::EndedInput) if self.far_side.is_shell() && self.state == State::Prompt => {
                    self.take_entered(Some("exit".into()), &line, by);
                }
                Some(Action::Interrupted) => self.take_interrupt(by),
                Some(Action::EndedInput) => self.owed.flush(),
                None => continue,
            }
            sight.is_at_prompt = self.is_promptless() || self.state == State::Prompt;
        }
        let is_unmarked_shell = self.far_side.is_shell() && !self.far_side.is_marked();
        if self.input.has_editing_keys() && is_unmarked_shell && self.state == State::Running && !self.has_paged() {
            self.doubt(doubt::EDITED_AHEAD);
        }
    }

    fn take_interrupt(&mut self, by: Author) {
        if by == Author::Person {
            self.doubt(doubt::PERSON_INTERRUPTED);
            self.person_interrupted_at = Some(self.now);
        }
        self.owed.flush();
        self.awaits_secret = false;
        match &mut self.owed.job {
            Some(job) => {
                job.is_interrupted = true;
                job.may_have_missed_interrupt = self.state != State::Continuation;
                if self.state == State::Continuation {
                    self.state = State::Running;
                    job.skip = self.view.clean().cursor_line().into_owned();
                }
            }
            None => self.last_key = Some((self.now, self.far_side.is_shell())),
        }
    }

    /// Someone's Enter that no collector was opened for.
    fn take_entered(&mut self, text: Option<String>, line: &str, by: Author) {
        let text = if self.is_at_password() || self.state == State::Question { Some(String::new()) } else { text };
        self.awaits_secret = false;
        let is_unanswered = text.as_ref().is_some_and(|text| matches(&self.far_side.profile().no_reply, text));
        match (&mut self.owed.job, self.state) {
            (Some(_), State::Fullscreen) => return,
            (Some(job), State::Running) if job.has_pager => return,
            _ if is_unanswered => return,
            // A modem has asked for data, whose lines are no commands.
            (Some(job), State::Running) if job.has_asked && self.far_side.profile().is_promptless() => return,
            (Some(job), State::Running) => {
                let is_unmarked_shell = self.far_side.is_shell() && !self.far_side.is_marked();
                let is_own = job.author == Some(by);
                if !is_own && is_unmarked_shell {
                    self.doubt(doubt::TYPED_AHEAD);
                }
                return self.owed.add_ahead(Ahead { text, by: Some(by), is_input: is_own && by != Author::Person });
            }
            (Some(job), _) => {
                (job.echo, job.has_output, job.is_name) = (EchoPhase::Possible, false, false);
                (job.skip, job.reported) = (line.to_owned(), String::new());
                job.line.has_more = false;
            }
            (None, _) => {
                let shown = line.strip_prefix(self.far_side.prompts.current().unwrap_or_default()).unwrap_or(line);
                let mut job =
                    self.job_for(Line { text: text.unwrap_or_else(|| shown.to_owned()), ..Line::default() }, by);
                job.skip = line.to_owned();
                self.owed.job = Some(job);
            }
        }
        self.begin_running();
    }

    /// The job for a line that is entered now. It carries on the job that was waiting for it.
    fn job_for(&mut self, line: Line, by: Author) -> Job {
        let text = line.stands_for.as_deref().unwrap_or(&line.text).trim_start();
        let runs_nothing =
            self.state == State::Prompt && (text.is_empty() || text.starts_with('#') && !text.contains('\n'));
        let is_name = self.state == State::Login && !text.is_empty();
        let mut job = Job { runs_nothing, is_name, ..Job::new(line, Some(by), self.hints(), self.now) };
        job.began_statement = self.state == State::Prompt && self.far_side.is_shell();
        job.hints.reads_a_log |= !self.far_side.is_shell() && self.far_side.families().reads_a_log(&job.line.text);
        job.hints.changes_program |= self.state == State::Login || job.line.role == LineRole::Wake;
        self.far_side.leave_login();
        job
    }

    fn begin_running(&mut self) {
        self.end_question();
        (self.state, self.editor, self.mark, self.awaits_secret) = (State::Running, None, None, false);
        (self.has_shown_editor, self.covered) = (false, None);
        self.view.line.changed_at = self.now;
    }

    /// The Enter after a line that a conversation has typed.
    fn enter(&mut self, by: Author) {
        let is_collected = self.typing.as_ref().is_some_and(|typing| typing.is_collected());
        let keys = self.input.text().map(String::from);
        self.input.empty();
        if let Some(reason) = self.reason_to_doubt_next_answer() {
            self.doubt(reason);
        }
        (self.may_hold_test_keys, self.guess) = (false, Guess::None);
        // No line runs before the block's end, so the typing goes on.
        let Some(typing) = self.typing.take_if(|typing| !typing.is_pasted()) else { return };
        let skip = self.view.clean().cursor_line().into_owned();
        let echo = match typing.echo_was() {
            // BusyBox breaks the line when it reaches the margin, and then adds no break for Enter.
            Echo::Whole if skip.is_empty() && typing.broke_at_margin() => EchoPhase::Over,
            // Other editors that have done so may add one or not.
            Echo::Whole if skip.is_empty() => EchoPhase::Possible,
            Echo::Whole => EchoPhase::Seen,
            Echo::Absent | Echo::Unchecked => EchoPhase::Possible,
        };
        let mut line = typing.into_line();
        if is_collected && line.role != LineRole::Pasted {
            if self.is_promptless() && self.state == State::Running {
                self.owed.give_up();
            }
            let may_wait_behind = self.state == State::Running && self.owed.job.is_some() && self.prompt().is_some();
            // A program may print a question and read no answer.
            let is_input = self.state == State::Question && self.far_side.is_shell();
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
            self.owed.add_unanswered(&line.text);
        }
        let (entered_at, entered_in) = (self.view.line.raw.len(), self.view.clean().cursor().0);
        let is_in_editor = self.editor == Some(false) && self.view.display.terminal.wants_bracketed_paste();
        self.owed.job =
            Some(Job { is_collected, skip, echo, entered_at, entered_in, is_in_editor, ..self.job_for(line, by) });
        self.last_key = None;
        self.begin_running();
        if is_unanswered {
            if self.far_side.is_unconfirmed() {
                self.doubt_logs(doubt::GUESSED_FAMILY);
            }
            self.finish(State::Prompt, None, Rule::NoReply, "", None);
        }
    }

    fn reason_to_doubt_next_answer(&self) -> Option<&'static str> {
        match self.state {
            State::Running if self.far_side.prompts.current().is_some() && !self.is_promptless() => {
                Some(doubt::EARLIER_UNENDED)
            }
            State::Fullscreen => Some(doubt::IN_FULLSCREEN),
            _ if self.may_have_run_leftover => Some(doubt::LEFTOVER_RAN),
            _ if self.may_hold_test_keys => Some(doubt::TEST_KEYS),
            _ if self.guess == Guess::WentOn => Some(doubt::PROMPT_WENT_ON),
            _ => None,
        }
    }

    /// The author has gone; anyone may answer what they left waiting.
    pub(super) fn disown(&mut self, author: Author) {
        if let Some(job) = self.owed.job.as_mut().filter(|job| job.author == Some(author)) {
            job.author = None;
        }
    }
}
