//! Keeps all that belongs to a prompt out of the output: its upper lines, and the sign that a shell puts
//! after output without a final newline.
//!
//! Upper lines are collected like any others, and taken back once the prompt's last line has come.

use crate::base::pattern::fixed;
use crate::console::observer::Observer;
use crate::console::observer::echo::entered::EchoPhase;
use crate::console::observer::echo::rows::USUAL_WIDTH;
use crate::console::observer::line::job::{Fate, Job};
use crate::console::observer::ruling::doubt;
use crate::console::observer::screen::tail;
use crate::console::profile::matches;
use crate::console::wording;
use crate::journal::event::State;

const MOST_UPPER_LINES: usize = 3;
const LONGEST_UPPER_LINE: usize = 400;
/// The sign, a row of spaces at the widest, and their sequences.
const LONGEST_SIGN: usize = 1200;

pub struct PromptStart {
    /// How many lines of output were finished by then.
    lines: usize,
    /// The output that stood on the cursor's line.
    before: String,
    /// The start of the line that ends next, as far as it is output.
    kept: String,
    /// It is the sign for a missing newline, and not a line editor's announcement.
    pub is_newline_sign: bool,
}

impl PromptStart {
    pub fn behind(line: &str, job: &Job) -> Self {
        let before = job.pending(line).to_owned();
        Self { lines: job.output.lines, kept: before.clone(), before, is_newline_sign: false }
    }

    /// Whether the prompt may still be going on, once the job has finished so many lines.
    pub fn may_reach(&self, lines: usize) -> bool {
        lines - self.lines <= MOST_UPPER_LINES
    }
}

/// A clock or an exit code may change from one prompt to the next.
fn is_alike(one: &str, other: &str) -> bool {
    let words = |text: &str| text.trim_end().replace(|c: char| c.is_ascii_digit(), "");
    words(one) == words(other)
}

impl Observer {
    /// A saved transcript has its shell's announcements in it, which a console that makes none may be printing.
    pub(crate) fn is_quoting_editor(&self) -> bool {
        self.hints().prints_file && self.prompt().is_some() && !self.has_editor()
    }

    /// bash announces its editor before the prompt. zsh does so after it, when nothing follows to be taken back.
    pub(crate) fn notice_announcement(&mut self, line: &str) {
        if let Some(job) = self.line.job_mut().filter(|job| !job.is_past_newline_sign()) {
            job.prompt.start = Some(PromptStart::behind(line, job));
        }
    }

    /// zsh, fish and yash print a sign and a row of spaces, which wraps only after unfinished output, and then return.
    /// Under a theme that turns the sign off, zsh still returns, ends three styles and erases the rest of the screen.
    pub(crate) fn notice_newline_sign(&mut self) {
        let (raw, size) = (&self.screen.line.raw, self.screen.display.terminal.size());
        let end = tail(raw, LONGEST_SIGN);
        // The sign is highlighted, which tells it from the end of a progress line.
        let sign = fixed!(
            r"(?:\x1b\[[0-9;]*m\x00*[%#$]|([⏎¶~]))(?:\x1b\[[0-9;]*m|\x1b\(B|[\x00\x0f])*( {30,})\r$",
            r"|\r(?:\x1b\[(?:0|2[347])?m[\x00\x0f]*){3}\x1b\[J$",
        );
        let Some(found) = sign.captures(end).filter(|_| self.typing.is_none() && !self.is_quoting_editor()) else {
            return;
        };
        let (at, is_fish) = (raw.len() - end.len() + found.get_match().start(), found.get(1).is_some());
        let is_repaint = self.line.job().is_some_and(|job| job.is_past_newline_sign() || job.echo.is_in_editor);
        if found.get(2).map_or(is_repaint, |spaces| spaces.len() + 2 < size.0.min(USUAL_WIDTH)) {
            return;
        }
        let mut kept = String::new();
        if !self.has_ended() && at > 0 {
            self.screen.line.cut(at, size);
            kept = self.pending();
            self.collect_unfinished(&kept);
        }
        self.screen.line.begin_anew(size);
        if let Some(job) = self.line.job_mut().filter(|job| job.echo.phase != EchoPhase::Seen) {
            (job.echo.shown, job.output.reported) = (String::new(), String::new());
            job.prompt.start =
                Some(PromptStart { lines: job.output.lines, before: String::new(), kept, is_newline_sign: true });
        }
        self.far_side.is_unix = true;
        if let Some(family) = self.far_side.families.named(if is_fish { "fish" } else { "shell" }).cloned() {
            self.far_side.saw_words_of(family, false);
        }
    }

    /// Where the prompt begins in `pending`, if the shell has said so.
    pub(crate) fn announced_prompt_start(&self, pending: &str) -> Option<usize> {
        let job = self.line.job()?;
        let start = job.prompt.start.as_ref().filter(|start| start.lines == job.output.lines)?;
        let is_followed = pending.len() > start.before.len() && pending.starts_with(&start.before);
        if is_followed { Some(start.before.len()) } else { None }
    }

    /// Whether only the upper lines of `prompt` stand between it and an earlier one in the output.
    pub(crate) fn follows_itself(&self, prompt: &str) -> bool {
        let Some(job) = self.line.job().filter(|job| job.has_output() && !job.is_interrupted) else {
            return false;
        };
        let height = self
            .far_side
            .prompts
            .upper_lines
            .as_ref()
            .map_or(if self.has_editor() { 0 } else { MOST_UPPER_LINES }, Vec::len);
        // A file's comment may be just `# `, but is no prompt's upper line.
        let reach = if self.far_side.is_shell() && !job.hints.prints_file { height + 1 } else { 1 };
        self.screen.last_lines.iter().take(reach.min(job.output.lines)).any(|line| line == prompt)
    }

    /// The job has come to the last line of `prompt`, with no output left of it.
    pub(crate) fn retract_upper_lines(&mut self, prompt: &str) {
        // Nothing at all stands above it.
        if self.line.job().is_none() && self.screen.last_lines.iter().all(String::is_empty) {
            self.far_side.prompts.upper_lines.get_or_insert_default();
        }
        let Some(job) = self.line.job_mut().filter(|job| job.is_collected && !job.is_aside()) else { return };
        let (lines, start, hints) = (job.output.lines, job.prompt.start.take(), job.hints);
        // A boot or a login's greeting is no exact output in any case, and no line of ours may follow it.
        let is_greeting = job.fate == Fate::Restarted || job.entered_into != State::Prompt && hints.changes_program;
        let is_announced = self.screen.display.terminal.wants_bracketed_paste();
        if let Some(start) = start.filter(|start| start.is_newline_sign || is_announced)
            && start.may_reach(lines)
            && (lines > start.lines || start.is_newline_sign || start.before.is_empty())
        {
            return self.retract_since(&start);
        }
        // Output without a final newline would have passed for the start of a first prompt.
        let may_hold_output = self.prompt().is_none()
            && prompt.trim().len() > 1
            && self.running_command().is_some_and(|command| matches(&self.profile().commands, command));
        if self.retract_listed_lines(lines) || lines == 0 && !may_hold_output || !self.far_side.is_shell() {
            return;
        }
        let upper_lines = self.far_side.prompts.upper_lines.clone();
        let is_new_prompt = hints.changes_shell && self.prompt() != Some(prompt);
        let is_suspect = match &upper_lines {
            _ if is_new_prompt || may_hold_output => true,
            Some(known) => !known.is_empty() && !self.retract_lines(known, lines),
            None => self.far_side.is_proven_shell() || wording::is_unix_prompt(prompt),
        };
        if let Some(collector) = &mut self.collector {
            collector.suspect_lines = if is_suspect && !is_greeting { lines.max(1) } else { 0 };
        }
    }

    /// A theme's hook may print above the mark. The line that sets the mark prints nothing else, and so shows what.
    pub(crate) fn retract_lines_above_mark(&mut self, is_first_mark: bool) {
        let Some(job) = self.line.job().filter(|job| job.is_collected && !job.is_aside()) else { return };
        let (lines, Some(shell)) = (job.output.lines, self.far_side.marks.shells.first_mut()) else { return };
        if is_first_mark {
            shell.above_mark = self.screen.last_lines.iter().take(lines).cloned().collect();
            shell.above_mark.reverse();
        }
        let known = shell.above_mark.clone();
        // fish prints its mark a moment after its sign for a missing newline, so a line between them is no output.
        let is_after_sign =
            |start: &PromptStart| start.is_newline_sign && start.lines + usize::from(!start.kept.is_empty()) < lines;
        if job.prompt.start.as_ref().is_some_and(is_after_sign) && known.is_empty() {
            self.doubt(doubt::UPPER_LINES);
        }
        if !self.retract_lines(&known, lines)
            && let Some(collector) = &mut self.collector
        {
            collector.suspect_lines = lines;
        }
    }

    pub(crate) fn retract_since(&mut self, start: &PromptStart) {
        let job = self.line.job().filter(|job| job.is_collected && !job.is_aside());
        let (Some(job), Some(collector)) = (job, &mut self.collector) else { return };
        for remaining in (0..job.output.lines.saturating_sub(start.lines)).rev() {
            let Some(line) = collector.output.last_line(usize::MAX) else { break };
            // The echo of a reply of ours has been taken out of the line since.
            let kept = line.chars().zip(start.kept.chars()).take_while(|(left, right)| left == right && remaining == 0);
            collector.output.retract(line.len() - kept.map(|(c, _)| c.len_utf8()).sum::<usize>());
        }
    }

    /// Those that the profile lists. Returns whether it lists any.
    fn retract_listed_lines(&mut self, lines: usize) -> bool {
        let (pattern, Some(collector)) = (&self.far_side.profile().above_prompt, &mut self.collector) else {
            return false;
        };
        for _ in 0..lines.min(MOST_UPPER_LINES) {
            match collector.output.last_line(LONGEST_UPPER_LINE) {
                Some(line) if matches(pattern, &line) => collector.output.retract(line.len()),
                _ => break,
            }
        }
        pattern.is_some()
    }

    /// Returns whether the output ended in at least the last of `upper_lines`.
    fn retract_lines(&mut self, upper_lines: &[String], most: usize) -> bool {
        let Some(collector) = &mut self.collector else { return false };
        for (index, upper) in upper_lines.iter().rev().take(most).enumerate() {
            match collector.output.last_line(LONGEST_UPPER_LINE) {
                Some(line) if is_alike(&line, upper) && !upper.is_empty() => collector.output.retract(line.len()),
                // Output without a final newline shares its line with the prompt's first.
                Some(line) if line.ends_with(upper) => collector.output.retract(upper.len()),
                _ => return index > 0,
            }
        }
        true
    }

    /// A blank line has run, so all that it printed is the prompt's.
    pub(crate) fn learn_upper_lines(&mut self, job: &Job) {
        let Some(collector) = &mut self.collector else { return };
        let lines = std::mem::take(&mut collector.suspect_lines);
        let upper_lines = job.output.held[job.output.held.len().saturating_sub(MOST_UPPER_LINES)..].to_vec();
        if !job.is_doubted && !job.is_interrupted && self.retract_lines(&upper_lines, lines) {
            let is_marked = self.far_side.is_marked();
            match self.far_side.marks.shells.first_mut().filter(|_| is_marked) {
                Some(shell) => shell.above_mark = upper_lines,
                None => self.far_side.prompts.upper_lines = Some(upper_lines),
            }
        } else if let Some(collector) = &mut self.collector {
            collector.doubt.get_or_insert(doubt::UPPER_LINES);
        }
    }

    /// Whether the end of the output may be the upper part of the prompt, which a blank line would show.
    pub fn suspects_upper_lines(&self) -> bool {
        self.collector.as_ref().is_some_and(|collector| collector.suspect_lines > 0)
    }
}
