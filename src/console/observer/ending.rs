//! What follows once the device is believed to wait: the job ends, and the three facts learn from it.

use super::collector::{Ending, Preparation};
use super::far_side::LoginOwner;
use super::hints::Hints;
use super::marks::Proof;
use super::owed::Lost;
use super::ruling::{Rule, Ruling, doubt};
use super::verdict::{Finding, Verdict};
use super::{Guess, Observer, OwnKey};
use crate::console::display::Place;
use crate::console::profile::matches;
use crate::journal::event::{Editor, KeyReader, LineRole, MarkedShell, Side, State};

const ENDINGS_KEPT: usize = 16;
/// A shell's exit code after Ctrl+C.
const INTERRUPTED: u32 = 130;

impl Observer {
    pub(super) fn conclude(&mut self, verdict: Verdict) {
        let pending = self.pending();
        match verdict.finding {
            Finding::MarkedPrompt => {
                let line = self.view.clean().before_cursor().into_owned();
                self.end_at_mark(self.without_keys(&line));
            }
            Finding::Prompt(span) => self.end_at_prompt(verdict.rule, &pending[..span.start], &pending[span]),
            Finding::Login => self.end_at_login(&pending),
            Finding::Waiting(state) => self.wait_in(state, verdict.rule, &pending),
            Finding::OnlyAnswer => self.end_at_only_answer(),
            Finding::Pause => self.end_at_pause(&pending),
            Finding::WrongGuess => {
                self.far_side.forget();
                self.state = if self.owed.job.is_some() { State::Running } else { State::Unknown };
            }
            Finding::OpenMessage => self.take_open_message(),
            Finding::KeptLine(prompt) => self.end_at_kept_line(&prompt),
            Finding::Crash => {
                self.end_in_crash();
                self.lose_track();
            }
            Finding::NoPrompt => self.finish(State::Unknown, None, Rule::Silence, "", None),
        }
    }

    /// Where no mark ends the prompt, keys that were typed ahead may show behind it.
    fn without_keys<'a>(&self, line: &'a str) -> &'a str {
        let Some(keys) = self.input.text() else { return line };
        match self.prompt().and_then(|prompt| Some(line.find(prompt)? + prompt.len())) {
            Some(end) => &line[..end],
            None => line.strip_suffix(&*keys).unwrap_or(line),
        }
    }

    /// The job goes on, but needs input first.
    pub(super) fn wait_in(&mut self, state: State, rule: Rule, line: &str) {
        // The job's own prompt may have gone by unseen, and the line behind it be the open one.
        if let Some(by) = self.owed.command_ahead().filter(|_| state == State::Continuation).map(|line| line.by)
            && let Some(job) = &mut self.owed.job
        {
            job.author = by;
            self.doubt(doubt::TYPED_AHEAD);
        }
        // A shell without an editor gives no other sign of running a line that was typed ahead.
        if self.owed.job.is_none() {
            self.owed.job = self.owed.take_ahead(self.now);
        }
        if self.asked != line {
            self.end_question();
            line.clone_into(&mut self.asked);
        }
        if let Some(job) = &mut self.owed.job {
            job.has_asked = true;
        }
        (self.awaits_secret, self.covered) = (false, None);
        (self.state, self.ruling) = (state, Some(Ruling { rule, evidence: line.to_owned() }));
    }

    /// Takes what stands left of a mark that ends the job: the end of its output, or the start of the prompt.
    pub(super) fn collect_before_mark(&mut self) {
        let (Some(mark), Some(job)) = (&self.mark, &self.owed.job) else { return };
        let Some(shell) = self.far_side.marks.latest() else { return };
        let before = job.pending(&mark.before);
        if job.hints.changes_shell && (before.ends_with(' ') || before.ends_with("\\[")) {
            shell.prefix = before.to_owned();
        } else if !before.ends_with(&shell.prefix) {
            shell.prefix.clear();
        }
        let output = before[..before.len() - shell.prefix.len()].to_owned();
        if !self.view.display.terminal.is_alternate() {
            self.collect_unfinished(&output);
        }
    }

    /// `line` is the cursor's, up to the end of the prompt.
    pub(super) fn end_at_mark(&mut self, line: &str) {
        let Some(mark) = &self.mark else { return };
        let (proof, mut exit_code) = (mark.proof, mark.mark.exit_code);
        let is_proven = proof.is_new_prompt();
        let marks_prompt_end = mark.at_end.is_some();
        let (before, prompt) = line.split_at(if line.starts_with(&mark.before) { mark.before.len() } else { 0 });
        let hints = self.hints();
        if !is_proven {
            // The first code of a shell that has just started is that of no command of ours.
            if !self.far_side.marks.shells().is_empty() || hints.changes_program {
                exit_code = None;
            }
            let editor = Editor { is_fish: self.far_side.speaks_fish(), ..Editor::default() };
            self.far_side.marks.adopt(MarkedShell {
                pid: mark.mark.pid,
                count: mark.mark.count,
                editor,
                ..MarkedShell::default()
            });
            self.collect_before_mark();
        }
        if proof == Proof::Damaged {
            exit_code = None;
            self.doubt(doubt::DAMAGED_MARK);
        }
        self.doubt_lost_text();
        // Line noise has turned the Enter into Ctrl+C.
        if exit_code == Some(INTERRUPTED)
            && self.owed.job.as_ref().is_some_and(|job| !job.is_interrupted && !job.has_output)
        {
            self.doubt(doubt::INTERRUPTED);
        }
        // Or into Ctrl+L, at which zsh makes its prompt anew and keeps the line.
        if let Some(job) = self.owed.job.as_ref().filter(|job| job.is_in_editor && !job.has_output) {
            self.input.type_command(job.command().len());
            self.doubt(doubt::ENTER_LOST);
        }
        let mut prefix = String::new();
        if let Some(shell) = self.far_side.marks.latest() {
            shell.marks_prompt_end |= marks_prompt_end;
            prefix.clone_from(&shell.prefix);
        }
        let output = before.strip_suffix(&prefix).unwrap_or(before);
        let prompt = format!("{}{prompt}", &before[output.len()..]);
        if self.owed.job.is_none() {
            // A shell without an editor has run a line that was typed ahead.
            self.doubt_answer(self.owed.has_input_ahead());
            self.owed.take_ahead(self.now);
        }
        let was_alternate = self.leave_alternate_screen(output, line);
        // Text that was typed ahead may have come with the prompt, and is not covered by this result.
        let is_whole_line = self.view.line.terminal.is_none() && !was_alternate;
        let place = if is_whole_line {
            Place { offset: self.view.display.line_offset(), seen: line.to_owned() }
        } else {
            self.view.display.place()
        };
        self.alerts.saw_prompt(is_proven);
        self.far_side.prompts.announced = self.editor.is_some();
        self.far_side.saw_marked_prompt(is_proven);
        self.retract_lines_above_mark(proof == Proof::FirstPrompt);
        self.finish(
            State::Prompt,
            exit_code,
            if is_proven { Rule::Mark } else { Rule::NewShellsMark },
            &prompt,
            Some(place),
        );
        self.learn_prompt(&prompt);
    }

    pub(super) fn end_at_prompt(&mut self, rule: Rule, output: &str, prompt: &str) {
        if rule == Rule::DoubtfulPrompt {
            self.doubt(doubt::GUESSED_PROMPT);
        }
        if self.far_side.has_own_mark() && self.prompt() == Some(prompt) && !self.hints().changes_program {
            self.doubt(doubt::DAMAGED_MARK);
        }
        self.doubt_lost_text();
        let guess = match rule {
            Rule::DoubtfulPrompt => Guess::Doubtful,
            _ if self.could_be_output(prompt) => Guess::Open,
            _ => Guess::None,
        };
        if prompt.trim().len() > 2 && output.ends_with(prompt) || output.is_empty() && self.follows_itself(prompt) {
            self.doubt(doubt::TWO_PROMPTS);
        }
        let line = self.view.clean().before_cursor().into_owned();
        let was_alternate = self.leave_alternate_screen(output, &line);
        if !was_alternate {
            self.collect_unfinished(output);
        }
        let (hints, side_before) = (self.hints(), self.far_side());
        self.far_side.prompts.announced = self.editor.is_some();
        self.far_side.saw_prompt(prompt, hints, self.owed.lost() == Some(Lost::OutOfSight));
        if output.is_empty() && !was_alternate {
            self.retract_upper_lines(prompt);
        }
        self.apply_profile_in_hindsight();
        if self.shows_restart(side_before) {
            self.believe_suspects();
            self.far_side.identify(prompt);
        }
        // A shell that prompts again has outlived an oops. Firmware that does has lost the command.
        if !self.far_side.is_shell() && self.owed.job.as_ref().is_some_and(|job| job.crashed_at.is_some()) {
            self.end_in_crash();
        }
        self.alerts.saw_prompt(false);
        self.finish(State::Prompt, None, rule, prompt, None);
        self.learn_prompt(prompt);
        if self.guess != Guess::WentOn {
            self.guess = guess;
        }
    }

    /// The job's own prompt may have been the first to show the family.
    fn apply_profile_in_hindsight(&mut self) {
        let (Some(job), profile) = (&self.owed.job, self.far_side.profile()) else { return };
        if job.is_interrupted && profile.interrupt.is_empty() && self.input.is_empty() {
            // It has taken Ctrl+C for text, perhaps twice.
            self.input.type_command(2);
        }
        if profile.line_limit.is_some_and(|limit| job.command().len() > limit) {
            self.doubt(doubt::PAST_LINE_LIMIT);
        }
    }

    /// A router's log message begins with a line break, and no new prompt follows it.
    pub(super) fn end_at_prompt_above(&mut self) {
        let Some(job) = self.owed.job.as_ref().filter(|job| job.has_output && !self.far_side.is_shell()) else {
            return;
        };
        let (prompt, lines) = (std::mem::take(&mut self.view.last_line), job.lines);
        let (prompts, profile) = (&self.far_side.prompts, self.far_side.profile());
        let is_prompt = prompts.is_known(&prompt)
            || matches(&profile.prompt, &prompt)
            || prompts.is_variant(&prompt) && !self.is_promptless();
        if is_prompt {
            if let Some(job) = self.owed.job.as_mut().filter(|job| job.is_collected && !job.is_aside() && lines > 0)
                && let Some(collector) = &mut self.collector
                && collector.output.last_line(prompt.len() + 1).is_some_and(|line| line == prompt)
            {
                job.lines -= 1;
                collector.output.retract(prompt.len());
            }
            self.end_at_prompt(Rule::PromptBeforeMessage, "", &prompt);
        }
    }

    fn end_at_kept_line(&mut self, prompt: &str) {
        let length = self.running_command().map_or(0, str::len);
        self.retract_upper_lines(prompt);
        if self.far_side.is_shell() {
            self.doubt(doubt::KEPT_LINE);
        }
        if !self.far_side.is_marked() {
            self.far_side.identify(prompt);
        }
        self.finish(State::Prompt, None, Rule::KeptLine, prompt, None);
        self.learn_prompt(prompt);
        self.input.type_command(length);
    }

    fn learn_prompt(&mut self, prompt: &str) {
        self.far_side.prompts.learn(prompt);
        (self.prompted_at, self.may_hold_test_keys) = (self.now, false);
        // A boot goes on after its bootloader's prompt.
        self.may_have_restarted &= self.far_side() == Side::Bootloader;
        self.input.saw_prompt(self.now);
        self.owed.saw_prompt();
        // Other programs keep a scrolling region on purpose.
        if self.far_side.is_shell() {
            let undoing = self.view.display.terminal.undoing_modes();
            if !undoing.is_empty() {
                self.view.draw(&undoing);
            }
        }
    }

    /// A prompt proves that the program which turned the alternate screen on has gone. `output` is
    /// the start of the cursor's `line`. Returns whether that screen was on.
    fn leave_alternate_screen(&mut self, output: &str, line: &str) -> bool {
        let terminal = &self.view.display.terminal;
        if !terminal.is_alternate() {
            return false;
        }
        // A picture goes with its program. Plain lines were meant to be read.
        let is_picture = self.owed.job.as_ref().is_none_or(|job| job.drawing.has_addressed());
        let mut lines = if is_picture { Vec::new() } else { terminal.lines_above_cursor() };
        let may_have_scrolled =
            terminal.cursor().1 + 1 == terminal.size().1 && lines.first().is_some_and(|top| !top.is_empty());
        lines.drain(..lines.iter().take_while(|line| line.is_empty()).count());
        // Keys that were typed ahead may have come with the prompt.
        let whole = terminal.before_cursor();
        let line = if whole.starts_with(line) { &whole } else { line };
        lines.push(line[if is_picture && line.starts_with(output) { output.len() } else { 0 }..].to_owned());
        for line in self.view.draw(&format!("\x1b[?1049l\r\x1b[K{}", lines.join("\r\n"))) {
            self.collect_output(&line, false);
        }
        if !is_picture {
            self.collect_unfinished(output);
        }
        if may_have_scrolled {
            self.doubt(doubt::SCROLLED_AWAY);
        }
        true
    }

    fn end_at_login(&mut self, prompt: &str) {
        let line = self.view.clean().before_cursor().into_owned();
        self.leave_alternate_screen("", &line);
        let hints = self.hints();
        if self.alerts.suspicion().0 > usize::from(hints.quotes_text) {
            self.believe_suspects();
        }
        self.alerts.saw_prompt(false);
        let was_thrown_out = self.far_side.is_shell() && !hints.logs_out;
        let has_restarted = std::mem::take(&mut self.may_have_restarted);
        self.far_side.saw_login(prompt, self.owed.job.as_ref().map(|job| job.hints), has_restarted);
        let is_boards = self.far_side.login_owner() == LoginOwner::Board;
        self.unasked_logins += u64::from(is_boards && (has_restarted || was_thrown_out));
        self.input.forget();
        self.owed.forget();
        self.finish(State::Login, None, Rule::Credential, prompt, None);
        prompt.clone_into(&mut self.asked);
    }

    /// The caller gets its result. The job stays, since the device has not come back from it.
    pub(super) fn end_in_crash(&mut self) {
        let ruling = self.alerts.all().last().map(|alert| Ruling { rule: Rule::Crash, evidence: alert.line.clone() });
        let (state, place) =
            (if self.alerts.is_booting(self.now) { State::Running } else { State::Unknown }, self.view.display.place());
        self.alerts.end_report();
        if let Some(collector) = self.collecting() {
            (collector.has_crashed, collector.log_doubt) = (true, None);
            collector.ending = Some(Ending { state, exit_code: None, prompt: None, place, ruling });
        }
        if let Some(job) = &mut self.owed.job {
            (job.is_collected, job.crashed_at, job.has_crashed) = (false, None, true);
        }
    }

    pub(super) fn take_sensed(&mut self, reader: KeyReader) {
        self.may_hold_test_keys = reader == KeyReader::Silent;
        self.notice_stray_enter();
        if reader == KeyReader::Driver {
            self.far_side.saw_unix();
        }
        if reader != KeyReader::Silent && self.has_lost_enter() {
            self.doubt(doubt::ENTER_LOST);
            self.finish(State::Unknown, None, Rule::EditorWaits, "", None);
            self.owed.lose(Lost::Unaccounted);
        }
        if reader == KeyReader::Driver && !self.allows(OwnKey::Enter) {
            self.assume_unseen_command();
        }
        if reader == KeyReader::Editor {
            self.far_side.prompts.announced |= self.far_side.is_shell();
            // Whatever was running has ended unseen, and the next exit code will not be its own.
            if self.owed.job.is_some() {
                let Hints { changes_shell, sources, dials_out, .. } = self.hints();
                self.finish(State::Unknown, None, Rule::EditorWaits, "", None);
                self.unseen_hints = Hints { changes_shell, sources, dials_out, ..Hints::default() };
            }
        }
    }

    /// A Ctrl+C that crossed the prompt is owed another. bash may instead keep it, and drop the next line's first key.
    fn settle_last_key(&mut self, exit_code: Option<u32>) {
        let may_have_crossed = self.owed.job.as_ref().is_some_and(|job| job.may_have_missed_interrupt);
        if may_have_crossed && exit_code != Some(INTERRUPTED) && self.far_side.is_shell() && self.has_editor() {
            self.last_key = Some((self.now, true));
        } else if let Some((_, awaits_prompt)) = &mut self.last_key {
            *awaits_prompt = false;
        }
    }

    /// Ends the job, if there is one. `evidence` is the prompt, or the line that the rule was applied to.
    pub(super) fn finish(
        &mut self,
        state: State,
        exit_code: Option<u32>,
        rule: Rule,
        evidence: &str,
        place: Option<Place>,
    ) {
        (self.state, self.mark, self.awaits_secret, self.ruling) = (state, None, false, None);
        self.end_question();
        let is_promptless = self.is_promptless();
        (self.restart_ordered_at, self.unseen_hints, self.covered) = (None, Hints::default(), None);
        if state == State::Prompt {
            self.settle_last_key(exit_code);
        }
        let Some(job) = self.owed.job.take() else { return };
        if job.hints.reboots
            && state == State::Prompt
            && self.far_side.is_shell()
            && exit_code.is_none_or(|code| code == 0)
        {
            self.restart_ordered_at = Some(self.now);
        }
        if !job.is_collected {
            return;
        }
        if job.line.role == LineRole::Blank {
            self.learn_upper_lines(&job);
        }
        let Some(collector) = &mut self.collector else { return };
        if job.line.role == LineRole::Preparation {
            let is_sure = state == State::Prompt && collector.doubt.is_none() && !collector.person_typed;
            collector.preparation = Some(Preparation { output: job.held.join("\n"), is_sure });
            collector.awaits_lines = true;
            return;
        }
        if !job.is_aside() {
            collector.output.end_line();
        }
        let place = place.unwrap_or_else(|| self.view.display.place());
        collector.awaits_lines = job.line.has_more;
        let ending = match collector.ending.take() {
            Some(mut earlier) if job.line.role == LineRole::Blank => {
                let guessed =
                    earlier.prompt.as_mut().filter(|_| collector.first_prompt.is_none() && !evidence.is_empty());
                if let Some(guessed) =
                    guessed.filter(|guessed| guessed.len() > evidence.len() && guessed.ends_with(evidence))
                {
                    collector.output.push_line(guessed.drain(..guessed.len() - evidence.len()).as_str());
                }
                Ending { state, place, ..earlier }
            }
            Some(earlier) if job.line.role == LineRole::ExitCode => {
                let is_sure = state == State::Prompt && rule != Rule::DoubtfulPrompt;
                let numbers: Vec<u32> = job.held.iter().filter_map(|line| line.trim().parse().ok()).collect();
                let exit_code = if let ([code], true) = (&numbers[..], is_sure) { Some(*code) } else { None };
                if let Some(code) = exit_code {
                    collector.judge_line(code != 0);
                }
                Ending { state, exit_code, place, ..earlier }
            }
            _ => {
                let exit_code = if job.runs_nothing { None } else { exit_code };
                collector.line_number = job.line.number;
                // A block that we have closed is sent again in another spelling, or reported as cut short.
                let is_closed = job.is_interrupted && job.line.has_more;
                collector.judge_line(!is_closed && exit_code.map_or(job.has_error, |code| code != 0));
                let prompt = if is_promptless || evidence.is_empty() { None } else { Some(evidence.to_owned()) };
                Ending { state, exit_code, prompt, place, ruling: Some(Ruling { rule, evidence: evidence.to_owned() }) }
            }
        };
        self.endings.drain(..self.endings.len().saturating_sub(ENDINGS_KEPT));
        self.endings.push((collector.id, ending.exit_code));
        collector.ending = Some(ending);
    }
}
