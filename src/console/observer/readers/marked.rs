//! A shell whose prompt carries the mark, which says where a command has ended and with which exit code.

use super::marks::{Proof, Sighted};
use super::upper_lines::PromptStart;
use super::{Finding, Verdict};
use crate::console::display::Place;
use crate::console::observer::Observer;
use crate::console::observer::echo::entered::EchoPhase;
use crate::console::observer::ending::INTERRUPTED;
use crate::console::observer::ruling::{doubt, rule};
use crate::console::timing::{SHORT, STALL};
use crate::journal::event::{Editor, MarkedShell, State};
use crate::term::CommandEnd;

impl Observer {
    pub(crate) fn prompt_began(&mut self, mark: CommandEnd, before: &str) {
        let proof = self.far_side.marks.take(mark);
        if let Some(job) = self.line.job_mut() {
            job.prompt.shows_old_mark = !proof.is_new_prompt();
        }
        let is_echoing = self.line.job().is_some_and(|job| job.echo.phase == EchoPhase::Seen);
        // An editor has drawn the prompt again that the command was typed at.
        if proof == Proof::SamePrompt || self.typing.is_some() || is_echoing || self.has_ended() {
            return;
        }
        let (start, before) = (self.line.job().map(|job| PromptStart::behind(before, job)), before.to_owned());
        self.mark = Some(Sighted { mark, proof, before, is_on_cursors_line: true, at_end: None, start });
        if proof.is_new_prompt() {
            self.collect_before_mark();
        }
    }

    pub(crate) fn prompt_ended(&mut self, line: &str) {
        let has_ended = self.has_ended();
        if let Some(job) = self.line.job_mut() {
            job.prompt.shows_old_mark = !has_ended;
        }
        let Some(mark) = &mut self.mark else { return };
        mark.at_end = Some(line.to_owned());
        if mark.proof.is_new_prompt() {
            self.end_at_mark(line);
        }
    }

    /// Whether the shell has proven that the job is over, though its prompt is not whole yet.
    pub(crate) fn has_ended(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.proof.is_new_prompt())
    }

    pub(crate) fn judge_mark(&self) -> Option<Verdict> {
        let mark = self.mark.as_ref()?;
        let (line, marks) = (self.screen.clean().before_cursor(), &self.far_side.marks);
        if mark.proof.is_new_prompt() {
            let awaits_end = marks.shells.first().is_some_and(|shell| shell.marks_prompt_end);
            let is_whole = self.far_side.prompts.is_known(line.strip_prefix(&mark.before).unwrap_or(&line));
            let silence = if awaits_end { STALL } else { SHORT * u32::from(!is_whole) };
            return Some(self.after(silence, Finding::MarkedPrompt, rule::MARK));
        }
        let is_last = match &mark.at_end {
            // A shell that inherited BusyBox's prompt shows the brackets that hide the mark from its editor.
            Some(at_end) => line.strip_suffix("\\]").unwrap_or(&line) == at_end,
            None => mark.is_on_cursors_line && line.len() > mark.before.len(),
        };
        let is_expected = marks.may_be_first(mark.mark) || self.line.job().is_none_or(|job| job.hints.changes_program);
        if is_last && is_expected {
            Some(self.after(SHORT, Finding::MarkedPrompt, rule::NEW_SHELLS_MARK))
        } else {
            None
        }
    }

    /// Where no mark ends the prompt, keys that were typed ahead may show behind it.
    pub(crate) fn without_keys<'a>(&self, line: &'a str) -> &'a str {
        let Some(keys) = self.input.text() else { return line };
        match self.prompt().and_then(|prompt| Some(line.find(prompt)? + prompt.len())) {
            Some(end) => &line[..end],
            None => line.strip_suffix(&*keys).unwrap_or(line),
        }
    }

    /// Takes what stands left of a mark that ends the job: the end of its output, or the start of the prompt.
    fn collect_before_mark(&mut self) {
        let (Some(mark), Some(job)) = (&self.mark, self.line.job()) else { return };
        let Some(shell) = self.far_side.marks.shells.first_mut() else { return };
        let before = job.pending(&mark.before);
        if job.hints.changes_shell && (before.ends_with(' ') || before.ends_with("\\[")) {
            shell.prefix = before.to_owned();
        } else if !before.ends_with(&shell.prefix) {
            shell.prefix.clear();
        }
        let output = before[..before.len() - shell.prefix.len()].to_owned();
        if !self.screen.display.terminal.is_alternate() {
            self.collect_unfinished(&output);
        }
    }

    /// `line` is the cursor's, up to the end of the prompt.
    pub(crate) fn end_at_mark(&mut self, line: &str) {
        let Some(mark) = &self.mark else { return };
        let (proof, mut exit_code) = (mark.proof, mark.mark.exit_code);
        let is_proven = proof.is_new_prompt();
        // Only a command that starts a shell explains a mark of another process that goes on counting.
        let is_strange =
            !is_proven && mark.mark.count > Some(1) && self.far_side.has_own_mark() && !self.hints().changes_program;
        let marks_prompt_end = mark.at_end.is_some();
        let (before, prompt) = line.split_at(if line.starts_with(&mark.before) { mark.before.len() } else { 0 });
        let hints = self.hints();
        if !is_proven {
            // The first code of a shell that has just started is that of no command of ours.
            if !self.far_side.marks.shells.is_empty() || hints.changes_program {
                exit_code = None;
            }
            let editor = Editor { is_fish: self.far_side.speaks_fish(), ..Editor::default() };
            self.far_side.marks.adopt(MarkedShell {
                pid: mark.mark.pid,
                count: mark.mark.count,
                editor,
                ..MarkedShell::default()
            });
            if let Some(start) = self.mark.as_mut().and_then(|mark| mark.start.take()) {
                self.retract_since(&start);
            }
            self.collect_before_mark();
        }
        if proof == Proof::Damaged || is_strange {
            exit_code = None;
            self.doubt(doubt::DAMAGED_MARK);
        }
        self.doubt_lost_text();
        // Line noise has turned the Enter into Ctrl+C.
        if exit_code == Some(INTERRUPTED) && self.line.job().is_some_and(|job| !job.is_interrupted && !job.has_output())
        {
            self.doubt(doubt::INTERRUPTED);
        }
        // Or into Ctrl+L, at which zsh makes its prompt anew and keeps the line.
        if let Some(job) = self.line.job().filter(|job| job.echo.is_in_editor && !job.has_output()) {
            self.input.type_command(job.command().len());
            self.doubt(doubt::ENTER_LOST);
        }
        let mut prefix = String::new();
        if let Some(shell) = self.far_side.marks.shells.first_mut() {
            shell.marks_prompt_end |= marks_prompt_end;
            prefix.clone_from(&shell.prefix);
        }
        let output = before.strip_suffix(&prefix).unwrap_or(before);
        let prompt = format!("{}{prompt}", &before[output.len()..]);
        if self.line.job().is_none() {
            // A shell without an editor has run a line that was typed ahead.
            self.doubt_answer(self.owed.has_input_ahead());
            self.owed.take_ahead(self.now);
        }
        let was_alternate = self.leave_alternate_screen(output, line);
        // Text that was typed ahead may have come with the prompt, and is not covered by this result.
        let is_whole_line = self.screen.line.terminal.is_none() && !was_alternate;
        let place = if is_whole_line {
            Place { offset: self.screen.display.line_offset(), seen: line.to_owned() }
        } else {
            self.screen.display.place()
        };
        self.boots.alerts.saw_prompt(is_proven);
        self.far_side.prompts.announced = self.prompted.editor.is_some();
        self.far_side.saw_marked_prompt(is_proven);
        self.retract_lines_above_mark(proof == Proof::FirstPrompt);
        self.finish(
            State::Prompt,
            exit_code,
            if is_proven { rule::MARK } else { rule::NEW_SHELLS_MARK },
            &prompt,
            Some(place),
        );
        self.learn_prompt(&prompt);
    }
}
