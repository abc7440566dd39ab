//! What follows once the device is believed to wait: the job ends, and its caller's result gets its ending.

use super::Observer;
use super::collector::{Ending, Preparation};
use super::line::Change;
use super::ruling::{Rule, Ruling, doubt, rule};
use crate::console::display::Place;
use crate::journal::event::{LineRole, Side, State};

const EXIT_CODES_KEPT: usize = 16;
/// A shell's exit code after Ctrl+C.
pub const INTERRUPTED: u32 = 130;

impl Observer {
    pub(crate) fn learn_prompt(&mut self, prompt: &str) {
        self.far_side.prompts.learn(prompt);
        // A message may have come in the same read as a mark, behind it.
        self.screen.line.settled = self.screen.line.raw.rfind("\x1b]133;").unwrap_or(self.screen.line.raw.len());
        (self.prompted_at, self.pressed.may_hold_test_keys) = (self.now, false);
        // A boot goes on after its bootloader's prompt.
        self.boots.may_have_restarted &= self.far_side() == Side::Bootloader;
        self.input.saw_prompt(self.now);
        self.owed.lost = None;
        // Other programs keep a scrolling region on purpose.
        if self.far_side.is_shell() {
            let undoing = self.screen.display.terminal.undoing_modes();
            if !undoing.is_empty() {
                self.screen.draw(&undoing);
            }
        }
    }

    /// A prompt proves that the program which turned the alternate screen on has gone. `output` is
    /// the start of the cursor's `line`. Returns whether that screen was on.
    pub(crate) fn leave_alternate_screen(&mut self, output: &str, line: &str) -> bool {
        let terminal = &self.screen.display.terminal;
        if !terminal.is_alternate() {
            return false;
        }
        // A picture goes with its program. Plain lines were meant to be read.
        let is_picture = self.line.job().is_none_or(|job| job.output.drawing.has_addressed);
        let mut lines = if is_picture { Vec::new() } else { terminal.lines_above_cursor() };
        let may_have_scrolled =
            terminal.cursor().1 + 1 == terminal.size().1 && lines.first().is_some_and(|top| !top.is_empty());
        lines.drain(..lines.iter().take_while(|line| line.is_empty()).count());
        // Keys that were typed ahead may have come with the prompt.
        let whole = terminal.before_cursor();
        let line = if whole.starts_with(line) { &whole } else { line };
        lines.push(line[if is_picture && line.starts_with(output) { output.len() } else { 0 }..].to_owned());
        for line in self.screen.draw(&format!("\x1b[?1049l\r\x1b[K{}", lines.join("\r\n"))) {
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

    /// A Ctrl+C that crossed the prompt is owed another. bash may instead keep it, and drop the next line's first key.
    fn settle_last_key(&mut self, exit_code: Option<u32>) {
        let may_have_crossed = self.line.job().is_some_and(|job| job.is_interrupted && !job.line.has_more);
        if may_have_crossed && exit_code != Some(INTERRUPTED) && self.far_side.is_shell() && self.has_editor() {
            self.pressed.last_key = Some((self.now, true));
        } else if let Some((_, awaits_prompt)) = &mut self.pressed.last_key {
            *awaits_prompt = false;
        }
    }

    /// Ends the job, if there is one. `evidence` is the prompt, or the line that the rule was applied to.
    pub(crate) fn finish(
        &mut self,
        state: State,
        exit_code: Option<u32>,
        rule: Rule,
        evidence: &str,
        place: Option<Place>,
    ) {
        let is_promptless = self.is_promptless();
        self.boots.restart_ordered_at = None;
        if state == State::Prompt {
            self.settle_last_key(exit_code);
        }
        let Some(job) = self.change(Change::End(state)) else { return };
        if job.hints.reboots
            && state == State::Prompt
            && self.far_side.is_shell()
            && exit_code.is_none_or(|code| code == 0)
        {
            self.boots.restart_ordered_at = Some(self.now);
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
            collector.preparation = Some(Preparation { output: job.output.held.join("\n"), is_sure });
            collector.awaits_lines = true;
            return;
        }
        if !job.is_aside() {
            collector.output.end_line();
        }
        let place = place.unwrap_or_else(|| self.screen.display.place());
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
                let is_sure = state == State::Prompt && rule != rule::DOUBTFUL_PROMPT;
                let numbers: Vec<u32> = job.output.held.iter().filter_map(|line| line.trim().parse().ok()).collect();
                let exit_code = if let ([code], true) = (&numbers[..], is_sure) { Some(*code) } else { None };
                if let Some(code) = exit_code {
                    collector.judge_line(code != 0);
                }
                Ending { state, exit_code, place, ..earlier }
            }
            _ => {
                let exit_code = if job.runs_nothing() { None } else { exit_code };
                collector.line_number = job.line.number;
                // A block that we have closed is sent again in another spelling, or reported as cut short.
                let is_closed = job.is_interrupted && job.line.has_more;
                collector.judge_line(!is_closed && exit_code.map_or(job.output.has_error, |code| code != 0));
                let prompt = if is_promptless || evidence.is_empty() { None } else { Some(evidence.to_owned()) };
                Ending { state, exit_code, prompt, place, ruling: Some(Ruling { rule, evidence: evidence.to_owned() }) }
            }
        };
        collector.exit_codes.drain(..collector.exit_codes.len().saturating_sub(EXIT_CODES_KEPT));
        collector.exit_codes.push((collector.id, ending.exit_code));
        collector.ending = Some(ending);
    }
}
