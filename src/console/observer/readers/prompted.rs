//! A console that is known by its prompt, which output may look like. So a prompt is believed only after a silence.

use std::ops::Range;
use std::time::Duration;

use super::prompts::{Candidate, Clues, Confidence};
use super::{Finding, TAIL_BYTES, Verdict};
use crate::console::observer::Observer;
use crate::console::observer::far_side::Echoing;
use crate::console::observer::line::job::Job;
use crate::console::observer::line::owed::Lost;
use crate::console::observer::ruling::{Rule, doubt, rule};
use crate::console::observer::screen::tail;
use crate::console::profile::matches;
use crate::console::timing::{ALWAYS_DRAWING, BRIEF, LONG, NO_PROMPT, PICTURE, SHORT, STALL};
use crate::console::wording;
use crate::journal::event::{LineRole, Side, State};
use crate::term::without_sequences;

/// Fewer keys turn up in a prompt by chance.
const TELLING_KEYS: usize = 8;

/// How a line editor has announced itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EditorSign {
    /// It has turned bracketed paste on, as readline does before its prompt.
    PasteMode,
    /// It has asked for the cursor's position, as BusyBox does after its prompt.
    AskedPosition,
}

/// What has become of a prompt that output could pass for, and that has ended a command.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Guess {
    #[default]
    None,
    Open,
    Doubtful,
    WentOn,
}

#[derive(Default)]
pub struct Prompted {
    /// The announcement of the coming prompt, or of the one that waits.
    pub editor: Option<EditorSign>,
    /// There has been one since the last Enter, though other programs' lines may have covered its prompt.
    pub has_shown_editor: bool,
    pub guess: Guess,
}

impl Observer {
    fn prompt_verdict(&self, Candidate { at, confidence }: Candidate, line: &str) -> Verdict {
        let (silence, rule) = match confidence {
            Confidence::Certain if self.line.job().is_some_and(Job::is_predictable) => {
                (Duration::ZERO, rule::KNOWN_PROMPT)
            }
            Confidence::Certain if self.could_be_output(&line[at..]) => (STALL, rule::KNOWN_PROMPT),
            Confidence::Certain => (BRIEF, rule::KNOWN_PROMPT),
            Confidence::Likely if self.is_announced() => (SHORT, rule::LIKELY_PROMPT),
            Confidence::Likely => (self.stall(), rule::LIKELY_PROMPT),
            Confidence::Doubtful => (LONG, rule::DOUBTFUL_PROMPT),
        };
        self.after(silence, Finding::Prompt(at..line.len()), rule)
    }

    /// The silence that tells a wait for input from a stall in the middle of a line.
    pub(crate) fn stall(&self) -> Duration {
        let is_unforeseen = |job: &Job| !job.is_predictable() && !job.is_name() || job.line.role == LineRole::Blank;
        if self.line.job().is_some_and(is_unforeseen) { STALL } else { SHORT }
    }

    pub(crate) fn is_announced(&self) -> bool {
        self.prompted.editor.is_some() || self.line.job().is_some_and(Job::is_past_newline_sign)
    }

    /// Whether the running command may well print this prompt itself. No bootloader shows files.
    fn could_be_output(&self, prompt: &str) -> bool {
        let is_plain = !prompt.contains(char::is_alphanumeric) && self.far_side() != Side::Bootloader;
        self.stall() == STALL && !self.is_announced() && (is_plain || self.hints().prints_file)
    }

    /// The prompt, if the device has answered the command with an error and put it back on the line.
    fn prompt_of_kept_line(&self, job: &Job) -> Option<String> {
        let (prompt, command) = (self.prompt()?, job.command().trim_end());
        if !job.has_output() || command.is_empty() {
            return None;
        }
        let pending = self.pending();
        // A router's error may be in words that we don't know.
        let is_offered = self.far_side() == Side::Cli && pending.trim_end().strip_prefix(prompt) == Some(command);
        if !job.output.has_error && !job.is_past_newline_sign() && !is_offered {
            return None;
        }
        let is_kept = match pending.strip_prefix(prompt) {
            Some(shown) => !shown.trim().is_empty() && command.starts_with(shown.trim_end()),
            // A long line takes several rows, of which the cursor's is the last.
            None => {
                job.output.has_error && job.is_past_newline_sign() && !pending.is_empty() && command.ends_with(&pending)
            }
        };
        if is_kept { Some(prompt.to_owned()) } else { None }
    }

    pub(crate) fn clues(&self, line: &str) -> Clues {
        let is_famous = wording::is_famous_prompt(line) || self.far_side.families.of_prompt(line).is_some();
        Clues { editor: self.is_announced(), is_famous, ..Clues::default() }
    }

    /// Where the prompt stands, if what follows it can be put down to keys that were sent ahead:
    /// their text, or a reply of ours that nobody read.
    pub(crate) fn prompt_before_keys(&self, line: &str) -> Option<Range<usize>> {
        let has_prompted = self.line.job().is_none() && self.line.state() != State::Unknown;
        let replies = self.line.job().map_or(&[][..], |job| &job.output.replies);
        if self.input.is_empty() && replies.is_empty() || self.input.has_keys_at_prompt() || has_prompted {
            return None;
        }
        let prompt = self.prompt().filter(|_| !self.far_side.is_marked())?;
        let (before, rest) = line.rsplit_once(prompt).filter(|(_, rest)| !rest.is_empty())?;
        let is_their_text = self.input.text().is_some_and(|keys| keys == rest) && !self.is_fullscreen();
        // A terminal driver shows all of `ESC[?1;2c`. Readline takes its start for a key, and types `1;2c`.
        let has_editor = self.prompted.editor.is_some();
        let is_our_reply = (has_editor || rest.starts_with("^[")) && replies.concat().ends_with(rest);
        let is_explained =
            (has_editor && !self.input.is_empty() || is_our_reply) && (before.is_empty() || prompt.trim().len() > 2);
        (is_their_text || is_explained).then_some(before.len()..before.len() + prompt.len())
    }

    /// The echo of a half-typed line may well end as a prompt does, also with a byte of it damaged.
    fn ends_in_keys(&self, line: &str) -> bool {
        let is_echo = |keys: &str| {
            strsim::levenshtein(tail(line, keys.len()), keys) <= if keys.len() < TELLING_KEYS { 0 } else { 2 }
        };
        self.input.text().is_some_and(|keys| keys.trim().len() > 1 && is_echo(tail(&keys, TAIL_BYTES)))
    }

    pub(crate) fn judge_idle(&self, line: &str) -> Option<Verdict> {
        if self.is_promptless() || line.is_empty() {
            return None;
        }
        let prompts = &self.far_side.prompts;
        let is_typed = self.input.has_keys()
            && (prompts.current().is_some_and(|prompt| line.contains(prompt))
                || self.input.text().is_some_and(|keys| keys.contains(line)));
        if let Some(verdict) = self.judge_credential(line).filter(|_| !is_typed) {
            return Some(verdict);
        }
        if self.may_be_in_open_statement(line) {
            return None;
        }
        let awaits_prompt = matches!(self.pressed.last_key, Some((at, true)) if self.screen.line.began_at > at);
        if self.line.state() == State::Prompt && !awaits_prompt || self.input.has_keys_at_prompt() {
            return None;
        }
        let clues = Clues { anything_goes: true, ..self.clues(line) };
        if let Some(exact) = prompts.exact(line, self.far_side.profile(), clues) {
            return Some(self.prompt_verdict(exact, line));
        }
        if self.far_side.families.is_countdown(line) || self.ends_in_keys(line) || self.is_garbage(line) {
            return None;
        }
        if wording::asks_question(line, "") {
            return Some(self.after(SHORT, Finding::Waiting(State::Question), rule::QUESTION));
        }
        let guess = prompts.guess(line, clues).filter(|candidate| candidate.confidence != Confidence::Doubtful)?;
        Some(self.prompt_verdict(guess, line))
    }

    /// The start of a line may have run unasked, and the shell's wish for the rest is no new prompt.
    fn may_be_in_open_statement(&self, line: &str) -> bool {
        let prompts = &self.far_side.prompts;
        let is_strange = prompts.current().is_some() && !prompts.is_known(line);
        let has_lost_shell = self.far_side.is_shell() && self.loss() == Some(Lost::Unaccounted);
        has_lost_shell && is_strange && wording::is_continuation(line)
    }

    pub(crate) fn judge_job(&self, job: &Job, line: &str) -> Option<Verdict> {
        if matches(&self.far_side.profile().question, line) {
            return Some(self.after(SHORT, Finding::Waiting(State::Question), rule::QUESTION));
        }
        if self.is_promptless() {
            return self.judge_promptless(job, line);
        }
        if let Some(prompt) = self.prompt_of_kept_line(job) {
            return Some(self.after(SHORT, Finding::KeptLine(prompt), rule::KEPT_LINE));
        }
        let mut picture = self.after(PICTURE, Finding::Waiting(State::Fullscreen), rule::PICTURE);
        picture.due = picture.due.min(job.started + ALWAYS_DRAWING);
        if self.screen.display.terminal.is_alternate() {
            return Some(self.judge_alternate_screen(job, line, picture));
        }
        if job.output.pager.shown.as_deref() == Some(line) || self.pager_key_for(line).is_some() {
            return None;
        }
        let waiting = if line.is_empty() { None } else { self.judge_waiting(job, line) };
        let is_drawing = job.output.drawing.is_fullscreen() && !self.is_booting();
        match waiting {
            Some(verdict) if verdict.rule != rule::DOUBTFUL_PROMPT || !is_drawing => Some(verdict),
            _ if is_drawing => Some(picture),
            _ if job.is_collected && self.has_answered_without_prompt(job, line) => {
                Some(self.after(NO_PROMPT, Finding::Pause, rule::PAUSE))
            }
            _ if !job.is_collected
                && self.prompt().is_none()
                && !self.is_shell()
                && self.question.covered.is_none() =>
            {
                Some(self.after(LONG, Finding::NoPrompt, rule::SILENCE))
            }
            _ => None,
        }
    }

    /// Nothing that echoes is taken for promptless, since a shell's first command may be a slow one.
    fn has_answered_without_prompt(&self, job: &Job, line: &str) -> bool {
        let is_silent = self.far_side.echoes() == Some(false) && self.far_side.echoing != Echoing::TurnedOff;
        self.far_side.is_unfamiliar() && is_silent && job.has_output() && line.is_empty() && !self.is_booting()
    }

    /// Only the last thing that was printed can be a prompt there, and only one that we know.
    fn judge_alternate_screen(&self, job: &Job, line: &str, picture: Verdict) -> Verdict {
        let raw = &self.screen.line.raw;
        let printed = without_sequences(tail(raw, TAIL_BYTES));
        let printed = printed.trim_end_matches('\0');
        if wording::asks_for_name(line) && line.contains(" login") && printed.ends_with(line) {
            return self.after(SHORT, Finding::Login, rule::CREDENTIAL);
        }
        // Keys that were typed ahead may stand right of the cursor.
        let is_last =
            |prompt: &str| printed.ends_with(prompt) || self.prompted.editor.is_some() && printed.contains(prompt);
        let prompt = self.prompt().filter(|prompt| line.ends_with(prompt) && is_last(prompt));
        let Some(prompt) = prompt.filter(|_| !self.far_side.is_marked()) else { return picture };
        // `# ` is also how a comment begins in an editor.
        let is_telling = prompt.trim().len() > 2 || self.prompted.editor.is_some() || !job.output.drawing.has_addressed;
        let is_typed =
            self.pressed.last_key.is_some_and(|(at, _)| at >= job.started && self.screen.last_received - at < SHORT);
        let confidence = match () {
            () if is_telling => Confidence::Likely,
            () if self.line.state() == State::Fullscreen && !is_typed => Confidence::Doubtful,
            () => return picture,
        };
        self.prompt_verdict(Candidate { at: line.len() - prompt.len(), confidence }, line)
    }

    fn judge_waiting(&self, job: &Job, line: &str) -> Option<Verdict> {
        let (prompts, is_marked) = (&self.far_side.prompts, self.far_side.is_marked());
        let clues = Clues {
            anything_goes: job.hints.changes_program || job.is_interrupted && !is_marked,
            is_new_shell: job.hints.changes_shell
                && !job.hints.sources
                && !job.is_interrupted
                && !self.input.has_keys(),
            may_change: (job.hints.changes_prompt || job.line.role == LineRole::Blank) && !is_marked,
            ..self.clues(line)
        };
        let exact = prompts.exact(line, self.far_side.profile(), clues);
        if let Some(exact) = exact.filter(|_| !is_marked) {
            return Some(self.prompt_verdict(exact, line));
        }
        if let Some(verdict) = self.judge_request(job, line) {
            return Some(verdict);
        }
        if self.line.state() == State::Continuation && !prompts.ends(line) || self.far_side.families.is_countdown(line)
        {
            return None;
        }
        if wording::asks_question(line, job.command()) && !prompts.ends(line) {
            return Some(self.after(STALL, Finding::Waiting(State::Question), rule::QUESTION));
        }
        if exact.is_none() && (self.ends_in_keys(line) || self.is_garbage(line)) {
            return None;
        }
        let mut candidate = exact.or_else(|| prompts.guess(line, clues))?;
        // An editor shows what an arrow key has recalled, which may be any text.
        if candidate.confidence == Confidence::Doubtful && clues.editor && self.input.has_editing_keys() {
            return None;
        }
        let is_expected = clues.editor || job.hints.changes_program;
        // `printf 'a # '` printed it itself.
        if !is_expected && job.command().contains(line) && (is_marked || !prompts.ends(line) || line.len() > 2) {
            return None;
        }
        if is_marked {
            // Our shell would have sent its mark, so this is another program's prompt at best.
            let is_believable = (is_expected || clues.is_famous) && !job.prompt.shows_old_mark;
            candidate.confidence =
                candidate.confidence.max(if is_believable { Confidence::Likely } else { Confidence::Doubtful });
        }
        Some(self.prompt_verdict(candidate, line))
    }

    /// A wrong rate gives such text, and no echo.
    fn is_garbage(&self, line: &str) -> bool {
        self.echoes() != Some(true) && line.contains(char::REPLACEMENT_CHARACTER)
    }

    pub(crate) fn end_at_prompt(&mut self, rule: Rule, output: &str, prompt: &str) {
        if rule == rule::DOUBTFUL_PROMPT {
            self.doubt(doubt::GUESSED_PROMPT);
        }
        if self.far_side.has_own_mark() && self.prompt() == Some(prompt) && !self.hints().changes_program {
            self.doubt(doubt::DAMAGED_MARK);
        }
        self.doubt_lost_text();
        let guess = match rule {
            rule::DOUBTFUL_PROMPT => Guess::Doubtful,
            _ if self.could_be_output(prompt) => Guess::Open,
            _ => Guess::None,
        };
        if prompt.trim().len() > 2 && output.ends_with(prompt) || output.is_empty() && self.follows_itself(prompt) {
            self.doubt(doubt::TWO_PROMPTS);
        }
        let line = self.screen.clean().before_cursor().into_owned();
        let was_alternate = self.leave_alternate_screen(output, &line);
        if !was_alternate {
            self.collect_unfinished(output);
        }
        let (hints, side_before) = (self.hints(), self.far_side());
        self.far_side.prompts.announced = self.is_announced();
        self.far_side.saw_prompt(prompt, hints, self.loss() == Some(Lost::OutOfSight));
        if output.is_empty() && !was_alternate {
            self.retract_upper_lines(prompt);
        }
        self.apply_profile_in_hindsight();
        if self.shows_restart(side_before) {
            self.believe_suspects();
            self.far_side.identify(prompt);
        }
        // A shell that prompts again has outlived an oops. Firmware that does has lost the command.
        if !self.far_side.is_shell() && self.line.job().is_some_and(|job| job.is_crashing()) {
            self.end_in_crash();
        }
        self.boots.alerts.saw_prompt(false);
        self.finish(State::Prompt, None, rule, prompt, None);
        self.learn_prompt(prompt);
        if self.prompted.guess != Guess::WentOn {
            self.prompted.guess = guess;
        }
    }

    /// The job's own prompt may have been the first to show the family.
    fn apply_profile_in_hindsight(&mut self) {
        let (Some(job), profile) = (self.line.job(), self.far_side.profile()) else { return };
        if job.is_interrupted && profile.interrupt.is_empty() && self.input.is_empty() {
            // It has taken Ctrl+C for text, perhaps twice.
            self.input.type_command(2);
        }
        if profile.line_limit.is_some_and(|limit| job.command().len() > limit) {
            self.doubt(doubt::PAST_LINE_LIMIT);
        }
    }

    /// A router's log message begins with a line break, and no new prompt follows it.
    pub(crate) fn end_at_prompt_above(&mut self) {
        let Some(job) = self.line.job().filter(|job| job.has_output() && !self.far_side.is_shell()) else {
            return;
        };
        let (prompt, lines) = (std::mem::take(&mut self.screen.last_lines[0]), job.output.lines);
        let (prompts, profile) = (&self.far_side.prompts, self.far_side.profile());
        let is_prompt = prompts.is_known(&prompt)
            || matches(&profile.prompt, &prompt)
            || prompts.is_variant(&prompt) && !self.is_promptless();
        if is_prompt {
            if let Some(job) = self.line.job_mut().filter(|job| job.is_collected && !job.is_aside() && lines > 0)
                && let Some(collector) = &mut self.collector
                && collector.output.last_line(prompt.len() + 1).is_some_and(|line| line == prompt)
            {
                job.output.lines -= 1;
                collector.output.retract(prompt.len());
            }
            self.end_at_prompt(rule::PROMPT_BEFORE_MESSAGE, "", &prompt);
        }
    }

    pub(crate) fn end_at_kept_line(&mut self, prompt: &str) {
        let length = self.running_command().map_or(0, str::len);
        self.retract_upper_lines(prompt);
        if self.far_side.is_shell() {
            self.doubt(doubt::KEPT_LINE);
        }
        if !self.far_side.is_marked() {
            self.far_side.identify(prompt);
        }
        self.finish(State::Prompt, None, rule::KEPT_LINE, prompt, None);
        self.learn_prompt(prompt);
        self.input.type_command(length);
    }

    pub(crate) fn notice_editor(&mut self, sign: EditorSign) {
        (self.prompted.editor, self.prompted.has_shown_editor) = (Some(sign), true);
        // BusyBox asks after its prompt, which the mark has ended by then.
        self.far_side.prompts.announced |= self.line.state() == State::Prompt && self.is_after_prompt();
    }
}
