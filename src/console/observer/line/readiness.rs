//! Whether a line may be typed now, and what must be done first.

use std::time::Instant;

use super::input::Holder;
use super::job::Job;
use super::owed::Lost;
use crate::console::observer::Observer;
use crate::console::observer::gate::OwnKey;
use crate::console::observer::readers::prompted::EditorSign;
use crate::console::observer::readers::{Finding, Verdict};
use crate::console::timing::{KEY_EFFECT, LONGEST_REPORT, SHORT, STILL_BOOTING, STILL_PRINTING};
use crate::console::wording;
use crate::journal::event::{AlertKind, Author, Side, State};

const ROWS_SHOWN: usize = 4;
const ASK_FOR_PROMPT: &str =
    "No prompt has shown the end: see `screen`. If it may be stopped, \\x03 with serial_raw brings a prompt.";
const STILL_TAKING_KEYS: &str = "The device is still taking earlier keys.";
const BOOTING: &str = "The device is booting. Wait for its prompt with serial_read, or stop it with serial_raw.";

/// Why no command may start now.
pub struct Obstacle {
    pub reason: String,
    /// When it may pass by itself.
    pub until: Option<Instant>,
}

/// One particular wait of the device's: a state, and for a question which one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Waiting {
    pub state: State,
    question: u64,
}

impl Waiting {
    pub fn is_question(self) -> bool {
        matches!(self.state, State::Password | State::Question | State::Continuation)
    }
}

impl Observer {
    pub(crate) fn holder(&self) -> Holder {
        // A full-screen program or a pager takes each key as it comes.
        if self.line.state() == State::Fullscreen || self.has_paged() {
            return Holder::Unknown;
        }
        let line = self.screen.clean().cursor_line();
        self.input.holder(&self.sight(&line, self.prompt()), self.now)
    }

    pub fn person_is_typing(&self) -> bool {
        self.input.has_keys() && matches!(self.holder(), Holder::Keys { by: Author::Person, .. })
    }

    /// When [`Observer::person_is_typing`] may change with nothing else happening.
    pub fn next_key_change(&self) -> Option<Instant> {
        self.input.next_change(self.now)
    }

    /// Whether a person is typing a line, or one of theirs is at work or may be about to.
    pub fn person_has_line(&self) -> bool {
        let is_given_up = |job: &Job| self.is_promptless() && self.now >= self.last_answer_time(job);
        self.person_is_typing()
            || self.line.job().is_some_and(|job| job.author == Some(Author::Person) && !is_given_up(job))
    }

    /// Whether a shell is still to answer a person's Ctrl+C. Readline would drop the start of a line that came now.
    pub fn is_taking_persons_interrupt(&self) -> bool {
        self.pressed
            .person_interrupted_at
            .is_some_and(|at| self.pressed.last_key == Some((at, true)) && self.now < at + KEY_EFFECT)
    }

    /// How long a device without a prompt is waited for, since it may never answer.
    fn last_answer_time(&self, job: &Job) -> Instant {
        job.left_at.unwrap_or(job.started) + self.far_side.profile().late_answer
    }

    pub fn waiting(&self) -> Waiting {
        let waiting = Waiting { state: self.state(), question: self.question.number };
        if waiting.is_question() { waiting } else { Waiting { question: 0, ..waiting } }
    }

    /// As [`Observer::waiting`], for one who may answer it. Nobody answers another's question, but a password that
    /// was meant for one must still not be run as a command.
    pub fn waiting_for(&self, author: Author) -> Waiting {
        let (waiting, is_others) = (self.waiting(), self.running_author().is_some_and(|other| other != author));
        if is_others && waiting.is_question() && waiting.state != State::Password {
            Waiting::default()
        } else {
            waiting
        }
    }

    /// Whether an answer would go to the question that was `shown`. A line of another program may have
    /// covered it, which is too little to go by for a password.
    pub fn is_still_asking(&self, shown: Waiting) -> bool {
        let is_covered = shown.state == State::Question && matches!(self.line.state(), State::Running | State::Unknown);
        shown.question == self.question.number && (shown.state == self.line.state() || is_covered)
    }

    /// Whether a login waits for a name, also if a line of another program has covered its prompt.
    pub fn is_at_login(&self) -> bool {
        self.far_side() == Side::Login && matches!(self.line.state(), State::Login | State::Unknown)
    }

    pub fn is_at_password(&self) -> bool {
        if self.line.state() == State::Password || self.question.is_secret {
            return true;
        }
        let line = self.screen.clean().before_cursor();
        let is_command = self.line.state() == State::Continuation
            || self.typing.is_some()
            || self.line.state() == State::Prompt && self.prompt().is_some_and(|prompt| line.contains(prompt));
        !is_command && wording::asks_for_password(&line)
    }

    /// Whether whoever opens the port next will find no text of ours on the line, and nothing running.
    pub fn is_left_in_order(&self) -> bool {
        !self.may_be_running() && self.allows(OwnKey::Test) && matches!(self.holder(), Holder::Nobody | Holder::Unknown)
    }

    /// Whether what is typed now answers a question, and so is a secret unless the device echoes it.
    pub fn may_be_secret(&self) -> bool {
        let is_coming = matches!(self.verdict, Some(Verdict { finding: Finding::Waiting(State::Question), .. }));
        (self.line.state() == State::Question || is_coming) && self.profile().echo
    }

    /// The end of the screen, for a caller who must decide for itself.
    pub fn last_rows(&self) -> String {
        let mut rows = self.shown().terminal.rows();
        rows.retain(|row| !row.trim().is_empty());
        rows[rows.len().saturating_sub(ROWS_SHOWN)..].join("\n")
    }

    /// Whether the far side is of a kind whose echo of test keys tells what is reading them.
    pub fn takes_test_keys(&self) -> bool {
        // With nothing that may be running, a prompt's shape is too little to risk them on.
        let is_known = self.far_side.is_proven_shell()
            || self.is_shell() && self.may_be_running()
            || self.far_side() == Side::Bootloader
            || self.may_have_come_to_login();
        is_known && self.profile().echo && self.echoes() != Some(false)
    }

    /// Whether nothing is on the line, owed or under way.
    pub fn is_settled(&self) -> bool {
        !self.may_be_running()
            && self.loss().is_none()
            && self.typing.is_none()
            && self.holder() == Holder::Nobody
            && !self.screen.is_hidden()
    }

    /// Why a new command's answer could not be told from older ones.
    pub fn lost(&self) -> Option<Lost> {
        let is_left_open = |job: &Job| job.line.has_more && job.left_at.is_some();
        let has_driver = self.far_side.is_shell() || self.may_have_come_to_login();
        match self.line.state() {
            _ if self.pressed.is_paused && has_driver && !self.person_has_line() => Some(Lost::Paused),
            // These speak for themselves.
            State::Login | State::Password | State::Question | State::Fullscreen => None,
            State::Continuation if self.loss().is_some() || self.line.job().is_some_and(is_left_open) => {
                Some(Lost::OpenBlock)
            }
            State::Prompt if self.is_prompt_overdue() || self.has_editor_left() => {
                self.loss().or(Some(Lost::Unaccounted))
            }
            _ => self.loss(),
        }
    }

    /// A shell's editor has taken a line that nobody was seen to enter, so line noise has made up an Enter.
    fn has_editor_left(&self) -> bool {
        self.far_side.is_shell() && self.prompted.editor == Some(EditorSign::PasteMode) && !self.wants_bracketed_paste()
    }

    /// Readline can leave a Ctrl+C pending, which would then swallow the start of the next line.
    fn is_prompt_overdue(&self) -> bool {
        // It has drawn its old prompt again, and not gone on to a new line.
        let is_redrawn = self.screen.line.raw.contains("^C\x1b[?2004l\r\x1b[?2004h");
        let is_unanswered = matches!(self.pressed.last_key, Some((at, true)) if self.now >= at + KEY_EFFECT);
        is_redrawn && !self.person_is_typing() || is_unanswered && !self.input.has_keys()
    }

    pub fn obstacle(&self, author: Author) -> Option<Obstacle> {
        let lasting = |reason: String| Some(Obstacle { reason, until: None });
        let until = |due: Instant, reason: &str| {
            if self.now < due { Some(Obstacle { reason: reason.into(), until: Some(due) }) } else { None }
        };
        if self.person_is_typing() {
            let reason = "A person has a half-typed line in the terminal.".into();
            return Some(Obstacle { reason, until: self.next_key_change() });
        }
        if let Some(obstacle) = self.booting_until().and_then(|due| until(due, BOOTING)) {
            return Some(obstacle);
        }
        if let Some(obstacle) = self.answering_until().and_then(|due| until(due, "An earlier answer is still coming."))
        {
            return Some(obstacle);
        }
        if self.lost() == Some(Lost::Paused) {
            return None;
        }
        let changed_at = self.screen.line.changed_at;
        let Some(job) = self.line.job() else {
            let typed_ahead = "Lines that were typed ahead may still be running.";
            return match (self.loss(), self.pressed.last_key) {
                _ if self.lost().is_some() && !self.allows(OwnKey::Test) => {
                    lasting(format!("{typed_ahead} {ASK_FOR_PROMPT}"))
                }
                (_, Some((at, true))) if self.now < at + KEY_EFFECT => until(at + KEY_EFFECT, STILL_TAKING_KEYS),
                (Some(Lost::TypedAhead), _) => until(self.prompted_at + self.quiet(SHORT), typed_ahead),
                // Readline that gets a command on the heels of Ctrl+C keeps part of the cancelled line.
                (_, Some((at, _))) => {
                    until(changed_at.clamp(at, at + KEY_EFFECT) + self.quiet(SHORT), STILL_TAKING_KEYS)
                }
                (_, None) => None,
            };
        };
        let whose = match job.author {
            Some(Author::Person) => "A person's command",
            Some(other) if other != author => "Another caller's command",
            _ => "The command",
        };
        let subject = match &job.command()[..job.command().floor_char_boundary(120)] {
            "" if job.author != Some(Author::Person) => "An earlier command".into(),
            command => format!("{whose} `{command}`"),
        };
        if self.line.state() != State::Running {
            let is_abandoned = job.line.has_more && self.lost() == Some(Lost::OpenBlock);
            if job.author.is_some_and(|other| other != author) && !is_abandoned {
                return lasting(format!("{subject} is waiting for their input."));
            }
            // That key may have been the one that ends it, and what follows is meant for the prompt.
            return until(self.pressed.last_key?.0 + KEY_EFFECT, STILL_TAKING_KEYS);
        }
        if self.lost().is_some() {
            if author != Author::Person && self.person_has_line() {
                return lasting(format!("{subject} may still be running. Their Enter would show that."));
            }
            if self.takes_test_keys() && !self.allows(OwnKey::Test) {
                return lasting(format!("{subject} may still be running. {ASK_FOR_PROMPT}"));
            }
            // It may be long over, which resynchronising will show.
            return None;
        }
        let advice = match self.far_side.profile().interrupt.is_empty() {
            true => "Follow it with serial_read.",
            false => "Follow it with serial_read, or send input or \\x03 with serial_raw.",
        };
        let reason = format!("{subject} is still running. {advice}");
        if self.is_promptless() {
            return until(self.last_answer_time(job), &reason);
        }
        // A shell that has an editor would have shown its prompt.
        if self.prompt().is_none() && !self.has_editor() {
            return None;
        }
        // A shell would run the line later. Text on the cursor's line may be a question that we don't know, though.
        let (pending, keys) = (self.pending(), self.input.text().unwrap_or_default());
        let asks_nothing = pending.strip_suffix(&*keys).unwrap_or(&pending).trim().is_empty();
        let is_shells = self.far_side.is_marked() || self.far_side.is_proven_shell() && asks_nothing;
        // Firmware of a known family has no other prompt, so it is still at work.
        let is_known_firmware = self.far_side.profile().prompt.is_some() && asks_nothing;
        if is_shells
            || is_known_firmware && !job.hints.changes_program && !job.hints.restarts
            || job.author == Some(Author::Person) && !job.is_interrupted
        {
            return lasting(reason);
        }
        until(changed_at + STILL_PRINTING, &reason)
    }

    /// Until when a key might stop a boot at its countdown.
    pub fn booting_until(&self) -> Option<Instant> {
        let is_open = matches!(self.line.state(), State::Running | State::Unknown | State::Prompt);
        if is_open
            && (self.is_booting() && self.far_side.boots_to_prompt()
                || self.line.job().is_some() && self.shows_countdown())
        {
            return Some(self.screen.last_received + STILL_BOOTING);
        }
        // What follows a banner at an idle shell will show whether it was one.
        let suspected_at = self.boots.alerts.suspected_at(AlertKind::Reboot).filter(|_| self.line.job().is_none())?;
        Some((self.screen.last_received + STILL_PRINTING).min(suspected_at + LONGEST_REPORT))
    }
}
