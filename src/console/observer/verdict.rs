//! Decides, from the cursor's line and the silence since, what the device is waiting for.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Observer;
use super::job::Job;
use super::owed::Lost;
use super::prompts::{Clues, Confidence, Sighting};
use super::ruling::Rule;
use crate::base::pattern::fixed;
use crate::console::profile::matches;
use crate::console::spelling::{Dialect, statements};
use crate::console::timing::{
    ALWAYS_DRAWING, BRIEF, LONG, LONGEST_REPORT, NO_PROMPT, PICTURE, REPORT_SILENCE, SHORT, STALL, STILL_PRINTING,
};
use crate::console::wording;
use crate::journal::event::{LineRole, Side, State};
use crate::term::without_sequences;

/// No prompt or question is longer, so no more of a line is searched.
const TAIL_BYTES: usize = 400;
/// No pager stops sooner, on any screen.
const SHORTEST_PAGE: usize = 10;
/// Fewer keys turn up in a prompt by chance.
const TELLING_KEYS: usize = 4;

pub(super) struct Verdict {
    pub finding: Finding,
    pub rule: Rule,
    /// It is believed if nothing comes before this.
    pub due: Instant,
}

pub(super) enum Finding {
    MarkedPrompt,
    /// Where it stands in the pending text. What precedes it is output.
    Prompt(Range<usize>),
    Login,
    /// The job waits for input.
    Waiting(State),
    /// An answer that was taken for an older line's is the job's own.
    OnlyAnswer,
    /// The answer of a device without a prompt is over.
    Pause,
    /// The device that was taken to have no prompt has one.
    WrongGuess,
    /// The cursor's line is a log message that no line feed will end.
    OpenMessage,
    /// The editor has refused the command, and shows it again after this prompt.
    KeptLine(String),
    Crash,
    NoPrompt,
}

impl Observer {
    /// The part of the cursor's line that came after the command.
    pub fn pending(&self) -> String {
        let line = self.view.clean().before_cursor();
        self.owed.job.as_ref().map_or(&*line, |job| job.pending(&line)).to_owned()
    }

    pub(super) fn after(&self, silence: Duration, finding: Finding, rule: Rule) -> Verdict {
        Verdict { finding, rule, due: self.view.line.changed_at + self.quiet(silence) }
    }

    fn prompt_verdict(&self, Sighting { at, confidence }: Sighting, line: &str) -> Verdict {
        let (silence, rule) = match confidence {
            Confidence::Certain if self.owed.job.as_ref().is_some_and(Job::is_predictable) => {
                (Duration::ZERO, Rule::KnownPrompt)
            }
            Confidence::Certain if self.could_be_output(&line[at..]) => (STALL, Rule::KnownPrompt),
            Confidence::Certain => (BRIEF, Rule::KnownPrompt),
            Confidence::Likely if self.is_announced() => (SHORT, Rule::LikelyPrompt),
            Confidence::Likely => (self.stall(), Rule::LikelyPrompt),
            Confidence::Doubtful => (LONG, Rule::DoubtfulPrompt),
        };
        self.after(silence, Finding::Prompt(at..line.len()), rule)
    }

    /// The silence that tells a wait for input from a stall in the middle of a line.
    fn stall(&self) -> Duration {
        if self.owed.job.as_ref().is_some_and(|job| !job.is_predictable() && !job.is_name) { STALL } else { SHORT }
    }

    /// Whether the editor that announces each prompt has announced this one. A file may hold an announcement too.
    fn is_announced(&self) -> bool {
        (self.editor.is_some() || self.is_past_newline_sign()) && (self.has_editor() || !self.hints().prints_file)
    }

    /// Whether the running command may well print this prompt itself. No bootloader shows files.
    pub(super) fn could_be_output(&self, prompt: &str) -> bool {
        let is_plain = !prompt.contains(char::is_alphanumeric) && self.far_side() != Side::Bootloader;
        self.stall() == STALL && !self.is_announced() && (is_plain || self.hints().prints_file)
    }

    /// What changes next, and when, if nothing more arrives.
    pub(super) fn judge(&self) -> Option<Verdict> {
        if self.typing.is_some() || self.is_binary {
            return None;
        }
        let mut verdict = self.judge_line().filter(|verdict| self.is_change(&verdict.finding));
        // Zephyr draws its prompt again after each line of a crash report.
        if let Some(Verdict { finding: Finding::Prompt(_), due, .. }) = &mut verdict
            && !self.far_side.is_shell()
            && self.alerts.is_reporting(self.now)
        {
            *due = (*due).max(self.last_received + self.quiet(SHORT));
        }
        let Some(crashed_at) = self.owed.job.as_ref().and_then(|job| job.crashed_at) else { return verdict };
        let due = (self.last_received + self.quiet(REPORT_SILENCE)).min(crashed_at + LONGEST_REPORT);
        match verdict {
            Some(verdict) if verdict.due <= due && !matches!(verdict.finding, Finding::Waiting(_)) => Some(verdict),
            _ => Some(Verdict { finding: Finding::Crash, rule: Rule::Crash, due }),
        }
    }

    fn is_change(&self, finding: &Finding) -> bool {
        match finding {
            Finding::Waiting(state) => *state != self.state,
            Finding::Login => self.state != State::Login,
            _ => true,
        }
    }

    fn judge_line(&self) -> Option<Verdict> {
        if let Some(verdict) = self.judge_mark() {
            return Some(verdict);
        }
        let pending = self.pending();
        let start = pending.ceil_char_boundary(pending.len().saturating_sub(TAIL_BYTES));
        let line = &pending[start..];
        if self.shows_prompt_after_all(line) {
            return Some(self.after(SHORT, Finding::WrongGuess, Rule::LikelyPrompt));
        }
        if self.is_open_message(&pending) {
            return Some(self.after(SHORT, Finding::OpenMessage, Rule::Silence));
        }
        let mut verdict = match self.prompt_before_keys(line) {
            Some(span) => self.after(SHORT, Finding::Prompt(span), Rule::LikelyPrompt),
            None => match &self.owed.job {
                Some(job) => self.judge_job(job, line).or_else(|| self.judge_covered())?,
                None => self.judge_idle(line).or_else(|| self.judge_covered())?,
            },
        };
        if let Finding::Prompt(span) = &mut verdict.finding {
            *span = start + span.start..start + span.end;
            if let Some(at) = self.announced_prompt_start(&pending).filter(|_| span.end == pending.len()) {
                // Where the shell announces nothing itself, the command may have printed that.
                let is_shells_own = self.far_side.prompts.announced && self.editor == Some(false);
                if at > 0 || is_shells_own || self.is_past_newline_sign() {
                    span.start = at;
                }
            }
        }
        Some(verdict)
    }

    fn judge_covered(&self) -> Option<Verdict> {
        Some(match self.covered? {
            State::Login => self.after(STILL_PRINTING, Finding::Login, Rule::Credential),
            state => self.after(STALL, Finding::Waiting(state), Rule::Credential),
        })
    }

    fn is_past_newline_sign(&self) -> bool {
        self.owed.job.as_ref().is_some_and(Job::is_past_newline_sign)
    }

    fn is_open_message(&self, pending: &str) -> bool {
        if pending.is_empty() || self.far_side.is_shell() || self.hints().reads_a_log || self.input.has_keys() {
            return false;
        }
        self.message_starts(pending).first().is_some_and(|start| start.start == 0)
            && self.far_side.families().of_message(pending).is_some_and(|family| family.message_breaks_line)
    }

    /// The prompt, if the device has answered the command with an error and put it back on the line.
    fn prompt_of_kept_line(&self, job: &Job) -> Option<String> {
        let (prompt, command) = (self.far_side.prompts.current()?, job.command().trim_end());
        if !job.has_output || command.is_empty() || !job.has_error && !job.is_past_newline_sign() {
            return None;
        }
        let pending = self.pending();
        let is_kept = match pending.strip_prefix(prompt) {
            Some(shown) => !shown.trim().is_empty() && command.starts_with(shown.trim_end()),
            // A long line takes several rows, of which the cursor's is the last.
            None => job.has_error && job.is_past_newline_sign() && !pending.is_empty() && command.ends_with(&pending),
        };
        if is_kept { Some(prompt.to_owned()) } else { None }
    }

    fn clues(&self, line: &str) -> Clues {
        let is_famous = wording::is_famous_prompt(line) || self.far_side.families().of_prompt(line).is_some();
        Clues { editor: self.editor.is_some() || self.is_past_newline_sign(), is_famous, ..Clues::default() }
    }

    /// Where the prompt stands, if what follows it can be put down to keys that were sent ahead:
    /// their text, a line from the history, or a reply of ours that nobody read.
    fn prompt_before_keys(&self, line: &str) -> Option<Range<usize>> {
        let has_prompted = self.owed.job.is_none() && self.state != State::Unknown;
        if self.input.is_empty() || self.input.has_keys_at_prompt() || has_prompted {
            return None;
        }
        let known = self.prompt().filter(|prompt| line.contains(prompt) && !self.far_side.is_marked());
        let Some(prompt) = known else {
            let may_be_new = self.prompt().is_none() || self.hints().changes_program || self.hints().changes_prompt;
            let before = line.strip_suffix(&*self.input.text().filter(|keys| !keys.is_empty())?)?;
            // A countdown has eaten the space that stopped it, and the prompt ends in one of its own.
            let is_whole_prompt = self.is_prompt(line) || self.families().of_prompt(line).is_some();
            let is_prompt = may_be_new && !is_whole_prompt && self.mark.is_none() && wording::is_prompt_shaped(before);
            return if is_prompt { Some(0..before.len()) } else { None };
        };
        let start = line.rfind(prompt)?;
        let rest = &line[start + prompt.len()..];
        let is_their_text = self.input.text().is_some_and(|keys| keys == rest) && self.state != State::Fullscreen;
        let may_be_recalled = self.input.has_editing_keys() && start == 0 && prompt.trim().len() > 2;
        let is_our_reply = self.owed.job.as_ref().is_some_and(|job| job.replies.concat().ends_with(rest));
        let is_explained = self.editor.is_some() || is_our_reply && rest.starts_with("^[");
        let is_telling = is_their_text || may_be_recalled || is_explained && (start == 0 || prompt.trim().len() > 2);
        if is_telling && !rest.is_empty() { Some(start..start + prompt.len()) } else { None }
    }

    /// The echo of a half-typed line may well end as a prompt does. A damaged byte leaves one half of it whole.
    fn ends_in_keys(&self, line: &str) -> bool {
        let Some(keys) = self.input.text().filter(|keys| keys.trim().len() > 1) else { return false };
        let (start, end) = keys.split_at(keys.floor_char_boundary(keys.len() / 2));
        let tail = &line[line.floor_char_boundary(line.len().saturating_sub(keys.len() + 1))..];
        line.ends_with(&*keys) || start.len() >= TELLING_KEYS && (tail.contains(start) || tail.ends_with(end))
    }

    fn judge_mark(&self) -> Option<Verdict> {
        let mark = self.mark.as_ref()?;
        let (line, marks) = (self.view.clean().before_cursor(), &self.far_side.marks);
        if mark.proof.is_new_prompt() {
            let awaits_end = marks.shells().first().is_some_and(|shell| shell.marks_prompt_end);
            let is_whole =
                !awaits_end && self.far_side.prompts.is_known(line.strip_prefix(&mark.before).unwrap_or(&line));
            return Some(self.after(if is_whole { Duration::ZERO } else { SHORT }, Finding::MarkedPrompt, Rule::Mark));
        }
        let is_last = match &mark.at_end {
            // A shell that inherited BusyBox's prompt shows the brackets that hide the mark from its editor.
            Some(at_end) => line.strip_suffix("\\]").unwrap_or(&line) == at_end,
            None => mark.is_on_cursors_line && line.len() > mark.before.len(),
        };
        let is_expected =
            marks.may_be_first(mark.mark) || self.owed.job.as_ref().is_none_or(|job| job.hints.changes_program);
        if is_last && is_expected { Some(self.after(SHORT, Finding::MarkedPrompt, Rule::NewShellsMark)) } else { None }
    }

    fn judge_idle(&self, line: &str) -> Option<Verdict> {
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
        let awaits_prompt = matches!(self.last_key, Some((at, true)) if self.view.line.began_at > at);
        if self.state == State::Prompt && !awaits_prompt || self.input.has_keys_at_prompt() {
            return None;
        }
        let clues = Clues { anything_goes: true, ..self.clues(line) };
        if let Some(exact) = prompts.exact(line, self.far_side.profile(), clues) {
            return Some(self.prompt_verdict(exact, line));
        }
        if self.far_side.families().is_countdown(line) || self.ends_in_keys(line) || self.is_garbage(line) {
            return None;
        }
        if wording::asks_question(line, "") {
            return Some(self.after(SHORT, Finding::Waiting(State::Question), Rule::Question));
        }
        let guess = prompts.guess(line, clues).filter(|sighting| sighting.confidence != Confidence::Doubtful)?;
        Some(self.prompt_verdict(guess, line))
    }

    /// The start of a line may have run unasked, and the shell's wish for the rest is no new prompt.
    fn may_be_in_open_statement(&self, line: &str) -> bool {
        let prompts = &self.far_side.prompts;
        let is_strange = prompts.current().is_some() && !prompts.is_known(line);
        let has_lost_shell = self.far_side.is_shell() && self.owed.lost() == Some(Lost::Unaccounted);
        has_lost_shell && is_strange && wording::is_continuation(line)
    }

    fn judge_job(&self, job: &Job, line: &str) -> Option<Verdict> {
        if matches(&self.far_side.profile().question, line) {
            return Some(self.after(SHORT, Finding::Waiting(State::Question), Rule::Question));
        }
        if self.is_promptless() {
            return self.judge_promptless(job, line);
        }
        if let Some(prompt) = self.prompt_of_kept_line(job) {
            return Some(self.after(SHORT, Finding::KeptLine(prompt), Rule::KeptLine));
        }
        let mut picture = self.after(PICTURE, Finding::Waiting(State::Fullscreen), Rule::Picture);
        picture.due = picture.due.min(job.started + ALWAYS_DRAWING);
        if self.view.display.terminal.is_alternate() {
            return Some(self.judge_alternate_screen(job, line, picture));
        }
        if job.pager.as_deref() == Some(line) || self.pager_key_for(line).is_some() {
            return None;
        }
        let waiting = if line.is_empty() { None } else { self.judge_waiting(job, line) };
        let is_drawing = job.drawing.is_fullscreen() && !self.alerts.is_booting(self.now);
        match waiting {
            Some(verdict) if verdict.rule != Rule::DoubtfulPrompt || !is_drawing => Some(verdict),
            _ if is_drawing => Some(picture),
            _ if job.is_collected && self.has_answered_without_prompt(job, line) => {
                Some(self.after(NO_PROMPT, Finding::Pause, Rule::Pause))
            }
            _ if !job.is_collected && self.prompt().is_none() && !self.is_shell() && self.covered.is_none() => {
                Some(self.after(LONG, Finding::NoPrompt, Rule::Silence))
            }
            _ => None,
        }
    }

    /// Nothing that echoes is taken for promptless, since a shell's first command may be a slow one.
    fn has_answered_without_prompt(&self, job: &Job, line: &str) -> bool {
        let is_silent = self.far_side.echoes() == Some(false) && !self.far_side.has_lost_echo();
        self.far_side.is_unfamiliar() && is_silent && job.has_output && line.is_empty() && !self.is_booting()
    }

    /// Only the last thing that was printed can be a prompt there, and only one that we know.
    fn judge_alternate_screen(&self, job: &Job, line: &str, picture: Verdict) -> Verdict {
        let raw = &self.view.line.raw;
        let printed = without_sequences(&raw[raw.ceil_char_boundary(raw.len().saturating_sub(TAIL_BYTES))..]);
        let printed = printed.trim_end_matches('\0');
        if wording::asks_for_name(line) && line.contains(" login") && printed.ends_with(line) {
            return self.after(SHORT, Finding::Login, Rule::Credential);
        }
        // Keys that were typed ahead may stand right of the cursor.
        let is_last = |prompt: &str| printed.ends_with(prompt) || self.editor.is_some() && printed.contains(prompt);
        let prompt = self.far_side.prompts.current().filter(|prompt| line.ends_with(prompt) && is_last(prompt));
        let Some(prompt) = prompt.filter(|_| !self.far_side.is_marked()) else { return picture };
        // `# ` is also how a comment begins in an editor.
        let is_telling = prompt.trim().len() > 2 || self.editor.is_some() || !job.drawing.has_addressed();
        let is_typed = self.last_key.is_some_and(|(at, _)| at >= job.started && self.last_received - at < SHORT);
        let confidence = match () {
            () if is_telling => Confidence::Likely,
            () if self.state == State::Fullscreen && !is_typed => Confidence::Doubtful,
            () => return picture,
        };
        self.prompt_verdict(Sighting { at: line.len() - prompt.len(), confidence }, line)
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
        if let Some(verdict) = self.judge_credential(line) {
            // Our shell has not been left, so a program of its own is asking for a name.
            let is_programs = is_marked && !job.hints.changes_program && !line.contains(" login");
            if matches!(verdict.finding, Finding::Login) && is_programs {
                return Some(self.after(STALL, Finding::Waiting(State::Question), Rule::Question));
            }
            return Some(verdict);
        }
        // What a login asks right after the name is the password, in whatever language.
        if job.is_name && !job.has_output && wording::ends_in_colon(line) && !wording::tells_of_last_login(line) {
            return Some(self.after(STALL, Finding::Waiting(State::Password), Rule::Credential));
        }
        let is_unmarked_continuation = wording::is_continuation(line) && !self.far_side.has_own_mark();
        // zsh names what is open, which no first prompt does.
        let is_named = line.starts_with(char::is_alphabetic);
        // With no prompt to compare it with, `> ` may be a REPL's first one, unless a shell would want more.
        let is_open = || statements::length_of_first(&[job.command()], Dialect::Posix).is_none();
        let is_other_prompt = || !job.has_output && prompts.current().is_some();
        // An open statement has not run, so whatever passed for its output is a damaged echo or another program's line.
        let is_for_job = || (job.began_statement || !job.has_output) && is_open();
        // The prompt before it may have changed, and so have passed for output.
        let is_for_line_ahead = || self.far_side.is_shell() && self.owed.command_ahead().is_some();
        if is_unmarked_continuation && (is_named || is_other_prompt() || is_for_job() || is_for_line_ahead()) {
            let silence = if job.line.has_more && (is_open() || !job.hints.prints_file) { BRIEF } else { self.stall() };
            return Some(self.after(silence, Finding::Waiting(State::Continuation), Rule::Continuation));
        }
        if self.state == State::Continuation && !prompts.ends(line) || self.far_side.families().is_countdown(line) {
            return None;
        }
        if wording::asks_question(line, job.command()) && !prompts.ends(line) {
            return Some(self.after(STALL, Finding::Waiting(State::Question), Rule::Question));
        }
        if exact.is_none() && (self.ends_in_keys(line) || self.is_garbage(line)) {
            return None;
        }
        let mut sighting = exact.or_else(|| prompts.guess(line, clues))?;
        // An editor shows what an arrow key has recalled, which may be any text.
        if sighting.confidence == Confidence::Doubtful && clues.editor && self.input.has_editing_keys() {
            return None;
        }
        let is_expected = clues.editor || job.hints.changes_program;
        // `printf 'a # '` printed it itself.
        if !is_expected && job.command().contains(line) && (is_marked || !prompts.ends(line) || line.len() > 2) {
            return None;
        }
        if is_marked {
            // Our shell would have sent its mark, so this is another program's prompt at best.
            let is_believable = (is_expected || clues.is_famous) && !job.shows_old_mark;
            sighting.confidence =
                sighting.confidence.max(if is_believable { Confidence::Likely } else { Confidence::Doubtful });
        }
        Some(self.prompt_verdict(sighting, line))
    }

    fn judge_credential(&self, line: &str) -> Option<Verdict> {
        if wording::asks_for_password(line) {
            Some(self.after(self.stall(), Finding::Waiting(State::Password), Rule::Credential))
        } else if wording::asks_for_name(line) {
            Some(self.after(self.stall(), Finding::Login, Rule::Credential))
        } else if self.expects_login() && wording::resembles_login(line) {
            Some(self.after(STILL_PRINTING, Finding::Login, Rule::Credential))
        } else {
            None
        }
    }

    /// A wrong rate gives such text, and no echo.
    fn is_garbage(&self, line: &str) -> bool {
        self.echoes() != Some(true) && line.contains(char::REPLACEMENT_CHARACTER)
    }

    pub(super) fn expects_login(&self) -> bool {
        self.is_booting() || self.may_have_come_to_login()
    }

    pub(super) fn pager_key_for(&self, line: &str) -> Option<u8> {
        let is_printed = |at: usize| self.running_command().is_some_and(|command| command.contains(line[at..].trim()));
        match (self.whole_line_pager_key(line), wording::pager_within(line)) {
            (None, Some(at)) if !is_printed(at) => Some(b' '),
            (key, _) => key,
        }
    }

    pub(super) fn whole_line_pager_key(&self, line: &str) -> Option<u8> {
        if matches(&self.far_side.profile().pager, line) {
            return Some(b' ');
        }
        // A lone colon also begins each line of a hex file. `less` clears the rest of the row after its own.
        let raw = &self.view.line.raw;
        let is_less = raw.contains("\x1b[K") && self.owed.job.as_ref().is_some_and(|job| job.has_output);
        // Its first page ends in the file's name, in inverse video.
        if is_less
            && raw.len() <= TAIL_BYTES
            && fixed!(r"^(?:\r\x1b\[K)?\x1b\[7m[^\x1b]+\x1b\[(?:27)?m\x1b\[K$").is_match(&raw.replace('\0', ""))
        {
            return Some(if line.contains("(END)") { b'q' } else { b' ' });
        }
        if line == ":" && !is_less {
            return None;
        }
        // A shell's pagers are known by their own words, and its scripts may ask in any.
        let has_page = !self.is_shell() && self.owed.job.as_ref().is_some_and(|job| job.lines >= SHORTEST_PAGE);
        wording::pager_key(line).or_else(|| wording::wordy_pager_key(line).filter(|_| has_page))
    }
}
