//! Gives each finished line to whom it belongs: a command's output, its `logs`, or nobody.

use super::Observer;
use super::collector::{Collector, Ending, Report};
use super::echo::entered::EchoPhase;
use super::far_side::Echoing;
use super::line::job::Job;
use super::line::{Change, LineState};
use super::readers::prompted::Guess;
use super::readers::promptless::Belonging;
use super::ruling::doubt;
use crate::base::pattern::fixed;
use crate::console::profile::matches;
use crate::console::timing::SHORT;
use crate::console::wording;
use crate::journal::event::{Side, State};
use crate::term::without_sequences;

pub const MOST_HELD_LINES: usize = 200;

/// Whether bare CRs have printed lines over unlike ones. Progress is printed so too, but keeps its words or erases them.
fn covers_lines(raw: &str) -> bool {
    if !raw.trim_end().contains('\r') || fixed!(r"\x1b\[[0-9]*[A-DJK]|\x08").is_match(raw) {
        return false;
    }
    let text = without_sequences(raw);
    let words = |line: &str| line.split(|c: char| !c.is_alphabetic()).find(|word| word.len() > 1).map(str::to_owned);
    let lines: Vec<&str> = text.split(['\r', '\n']).filter(|line| !line.is_empty()).collect();
    let is_covered = |pair: &&[&str]| {
        !pair[0].contains('%')
            && !pair[1].trim().is_empty()
            && words(pair[0]).is_some_and(|first| Some(first) != words(pair[1]))
    };
    lines.windows(2).filter(is_covered).count() > usize::from(raw.ends_with('\n') && lines.len() == 2)
}

impl Observer {
    pub(crate) fn open_collector(&mut self, budget: usize) {
        self.collector = Some(Collector::after(self.collector.take(), budget, self.screen.display.line_offset()));
        if let Some(job) = self.line.job_mut() {
            job.is_collected = false;
        }
    }

    /// The collector, while a line of its command is being typed or is running.
    pub(crate) fn collecting(&mut self) -> Option<&mut Collector> {
        let is_typing = self.typing.as_ref().is_some_and(|typing| typing.is_collected());
        if is_typing || self.line.job().is_some_and(|job| job.is_collected) {
            return self.collector.as_mut();
        }
        None
    }

    pub(crate) fn doubt(&mut self, reason: &'static str) {
        if let Some(job) = self.line.job_mut() {
            job.is_doubted = true;
        }
        if let Some(collector) = self.collecting() {
            collector.doubt.get_or_insert(reason);
        }
    }

    pub(crate) fn doubt_text(&mut self, reason: &'static str) {
        // An exit code is a number, and can't be mistaken for a message.
        if self.line.job().is_some_and(|job| job.is_aside()) {
            return;
        }
        if let Some(collector) = self.collecting() {
            collector.text_doubt.get_or_insert(reason);
        }
    }

    pub(crate) fn collect_log(&mut self, line: &str) {
        let is_open = self.collecting().is_some();
        if let Some(collector) = self.collector.as_mut().filter(|collector| is_open || collector.awaits_lines) {
            collector.logs.push_line(line);
        }
    }

    pub(crate) fn collect_output(&mut self, text: &str, carries_on: bool) {
        let from = self.screen.display.line_offset();
        if self.far_side.is_shell() && self.line.job().is_some_and(|job| job.output.shows_damaged_reply(text)) {
            self.doubt(doubt::DAMAGED_REPLY);
        }
        if self.screen.decoding.has_met_bad_bytes && !self.is_booting() && text.contains(char::REPLACEMENT_CHARACTER) {
            self.doubt_text(doubt::UNDECODED);
        }
        let Some(job) = self.line.job_mut() else { return };
        job.output.lines += usize::from(!carries_on);
        if !job.is_collected {
            return;
        }
        job.output.has_error |= matches(&self.far_side.profile().error, text);
        if job.is_aside() {
            if job.output.held.len() < MOST_HELD_LINES {
                job.output.held.push(text.to_owned());
            }
        } else if let Some(collector) = &mut self.collector {
            collector.output.begin_at(from);
            if carries_on { collector.output.push(text) } else { collector.output.push_line(text) }
        }
    }

    /// Takes output that no line feed has ended.
    pub(crate) fn collect_unfinished(&mut self, text: &str) {
        let Some(job) = self.line.job_mut() else { return };
        let text = text.strip_prefix(job.output.pager.shown.as_deref().unwrap_or_default()).unwrap_or(text);
        let Some(text) = job.output.unreported(text) else { return };
        let text = job.output.without_replies(if job.is_interrupted { text.trim_end_matches("^C") } else { text });
        if !text.is_empty() {
            self.collect_output(&text, true);
        }
    }

    /// The cursor's line is over, though no line feed has ended it.
    pub(crate) fn end_unfinished(&mut self) {
        if let Some(collector) = self.collecting() {
            collector.output.end_line();
        }
    }

    /// Takes the output on the cursor's line now, and not again when that line ends.
    pub(crate) fn collect_pending(&mut self) {
        if matches!(self.line.state(), State::Continuation | State::Fullscreen)
            || self.has_ended()
            || self.typing.is_some()
        {
            return;
        }
        // The answer to a line of our own is of use only in whole lines.
        if self.line.job().is_some_and(Job::is_aside) {
            return;
        }
        let pending = self.pending();
        self.collect_unfinished(&pending);
        if let Some(job) = self.line.job_mut().filter(|job| job.is_collected) {
            job.output.reported = pending;
        }
    }

    pub(crate) fn report(&mut self) -> Report {
        self.collect_pending();
        if let Some(collector) = self.collector.as_mut().filter(|collector| collector.suspect_lines > 0) {
            collector.doubt.get_or_insert(doubt::UPPER_LINES);
        }
        let echo_time = self.quiet(SHORT);
        let is_unechoed = |job: &Job| job.echo.phase == EchoPhase::Seen && self.now > job.started + echo_time;
        if self.line.state() == State::Running && self.far_side.is_shell() && self.line.job().is_some_and(is_unechoed) {
            self.doubt(doubt::ENTER_LOST);
        }
        let mut is_unfinished = false;
        if let Some(job) = self.line.job_mut().filter(|job| job.is_collected) {
            (job.left_at, is_unfinished) = (Some(self.now), true);
        }
        let (state, place) = (self.state(), self.screen.display.place());
        let ruling = if let LineState::Asking { ruling, .. } = &self.line { ruling.clone() } else { None };
        let Some(collector) = &mut self.collector else {
            return Report { state, place, uncertain: Some(doubt::FORGOTTEN), ..Report::default() };
        };
        let report = collector.take_report(Ending { state, exit_code: None, prompt: None, place, ruling });
        Report { unfinished: if is_unfinished { Some(collector.id) } else { None }, ..report }
    }

    /// A finished line that holds no log message.
    pub(crate) fn take_line(&mut self, line: &str, carries_on: bool) {
        if self.expects_login() && !self.hints().prints_file && wording::is_covered_login(line) {
            self.question.covered = Some(State::Login);
        }
        let after_prompt = line.strip_prefix(self.prompt().unwrap_or_default()).unwrap_or(line);
        if self.take_earlier_echo(line) || self.take_after_header(line) {
            return;
        }
        if let Some(typing) = &self.typing {
            if !typing.is_own_row(after_prompt.strip_prefix(&typing.anchor).unwrap_or(after_prompt)) {
                self.collect_log(line);
            }
        } else if self.line.job().is_none() {
            self.take_unasked(line, after_prompt);
        } else if !self.has_ended() {
            self.take_answer(line, carries_on);
        }
    }

    /// Text that the cursor's line was given, and doesn't show.
    pub(crate) fn doubt_lost_text(&mut self) {
        let raw = &self.screen.line.raw;
        let Some(job) = self.line.job().filter(|job| job.is_collected && job.echo.phase == EchoPhase::Over) else {
            return;
        };
        if raw.contains("\x1b[7m>") {
            self.doubt_text(doubt::CUT_ROWS);
        } else if !job.output.pager.has_our_key && !job.output.pager.has_callers_key && covers_lines(raw) {
            self.doubt_text(doubt::COVERED_LINES);
        }
    }

    /// The shell has gone on behind its prompt. If an answer `was_ahead`, no program has read it.
    pub(crate) fn doubt_answer(&mut self, was_ahead: bool) {
        if let Some(collector) = self.collector.as_mut().filter(|collector| was_ahead && collector.ending.is_some()) {
            collector.doubt.get_or_insert(doubt::ANSWER_UNREAD);
        }
    }

    fn take_unasked(&mut self, line: &str, after_prompt: &str) {
        let prompt = self.prompt().map(str::trim_end);
        let shown = prompt.and_then(|prompt| line.strip_prefix(prompt));
        let had_input = self.owed.has_input_ahead();
        if self.line.state() == State::Prompt
            && let Some(command) = shown
            && let Some(job) = self.owed.take_shown(command, self.now)
        {
            self.change(Change::Enter(Some(job)));
            return self.doubt_answer(had_input);
        }
        if self.prompted.guess != Guess::None {
            self.prompted.guess = Guess::WentOn;
            self.doubt_answer(had_input);
        }
        if matches(&self.far_side.profile().end, line.trim_end()) && !line.is_empty() {
            self.promptless.given_up = self.promptless.given_up.saturating_sub(1);
            self.promptless.stray_answer_at = Some(self.now);
        }
        self.notice_header(line, Belonging::Logs);
        if !after_prompt.trim().is_empty() {
            self.far_side.saw_unasked(line);
            self.collect_log(after_prompt);
        }
    }

    fn take_answer(&mut self, line: &str, carries_on: bool) {
        let Some(job) = self.line.job_mut() else { return };
        let profile = self.far_side.profile();
        let unasked = profile.log.as_ref().and_then(|log| log.find_iter(line).next());
        if unasked.is_some_and(|name| !job.command().to_uppercase().contains(&name.as_str().to_uppercase())) {
            self.notice_header(line, Belonging::Logs);
            return self.collect_log(line);
        }
        if self.screen.display.terminal.wants_bracketed_paste() {
            job.notice_repaint(&self.screen.line.raw);
        }
        // An editor that refuses the line says so, and keeps it.
        if job.echo.is_repainting && !matches(&profile.error, line) {
            return;
        }
        job.echo.is_repainting = false;
        let is_old_row = job.is_editors_row(line, &self.screen, self.far_side.is_shell());
        let is_echo_again = job.echo.phase == EchoPhase::Possible
            && self.far_side.echoing == Echoing::TurnedOff
            && !job.command().is_empty()
            && line.trim_end().ends_with(job.command().trim());
        // A command may print its own name, so this holds only where it can't, or the editor is known for it.
        let may_be_redrawn = job.line.stands_for.is_some() || self.far_side.editor().redraws_early_keys;
        let is_redrawn =
            may_be_redrawn && job.echo.phase == EchoPhase::Over && !job.has_output() && line == job.command();
        let output = if is_echo_again || is_old_row || is_redrawn { None } else { job.output_in(line) };
        let Some(output) = output else {
            // An editor may leave its line without a line feed.
            let is_left = !self.screen.line.raw.ends_with('\n') || !is_old_row;
            if job.echo.phase == EchoPhase::Seen
                && is_left
                && !job.echo.shown.is_empty()
                && line.trim_end() == job.echo.shown.trim_end()
            {
                job.echo.phase = EchoPhase::Over;
            }
            let command = job.command().trim();
            // An editor that went up to draw its line again has yet to come down.
            let is_echo = line.trim_end().ends_with(command) && !job.echo.has_gone_up(&self.screen.line.raw);
            if job.echo.phase == EchoPhase::Possible && !command.is_empty() && is_echo {
                job.echo.phase = EchoPhase::Over;
                if std::mem::take(&mut job.answer.may_be_echo) {
                    job.answer.lines = None;
                }
                if self.far_side.echoes().is_some() || profile.is_promptless() {
                    self.far_side.saw_echo(true);
                }
            }
            return;
        };
        let Some(mut output) = job.output.unreported(output) else {
            // A pager has stood behind a line that was whole.
            if job.output.pager.shown.is_some() && !output.is_empty() {
                self.end_unfinished();
            }
            return;
        };
        if job.is_interrupted {
            let bare = output.strip_suffix("^C").or(output.strip_suffix("<INTERRUPT>")).unwrap_or(output);
            if bare.is_empty() && !output.is_empty() {
                return;
            }
            output = bare.strip_prefix("^C").unwrap_or(bare);
        }
        let is_promptless = profile.is_promptless();
        if profile.end.is_some() && output.is_empty() && !self.screen.block.has_line() {
            return;
        }
        let began_before_enter = job.echo.phase == EchoPhase::Possible && !job.echo.shown.is_empty() && output != line;
        if began_before_enter && profile.end.as_ref().is_some_and(|end| !end.is_match(output.trim_end())) {
            return self.take_unasked(line, line);
        }
        let echo = std::mem::replace(&mut job.echo.phase, EchoPhase::Over);
        job.output.began_at.get_or_insert(self.now);
        let start = &job.command()[..job.command().ceil_char_boundary(2)];
        let begins_as_echo = echo == EchoPhase::Possible && !start.is_empty() && output.starts_with(start);
        let cleaned;
        if !job.output.replies.is_empty() {
            cleaned = job.output.without_replies(output);
            output = &cleaned;
        }
        // Some firmware answers on the echo's own line. A shell never does, and no answer is so short.
        if echo == EchoPhase::Seen && (self.far_side.is_shell() || output.len() == 1) {
            self.doubt(doubt::ECHO_RAN_ON);
        }
        let is_prompt = self.prompt().is_some_and(|prompt| prompt.trim_end() == line.trim_end());
        if is_prompt && self.prompted.editor.is_some() && self.far_side() == Side::Shell && !self.hints().prints_file {
            self.doubt(doubt::TWO_PROMPTS);
        }
        if begins_as_echo && self.far_side.echoing == Echoing::TurnedOff {
            self.far_side.saw_echo(true);
            self.doubt(doubt::ECHO_RETURNED);
        }
        if is_promptless {
            if echo == EchoPhase::Possible && self.far_side.echoes().is_none() {
                self.far_side.saw_echo(false);
            }
            self.take_promptless_answer(output, !carries_on, line);
        } else {
            self.collect_output(output, carries_on);
        }
    }
}
