//! What may stand on the input line, and would become part of the next command.

use super::input::Holder;
use super::owed::Lost;
use crate::console::observer::Observer;
use crate::console::observer::readers::prompted::EditorSign;
use crate::console::wording;
use crate::journal::event::{Author, State};

/// What may stand on the input line that is not a person's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leftover {
    None,
    /// Perhaps something, and the erase key does no harm.
    Possible,
    /// A person's keys that have not shown. A program has read them, unless the link is holding their echo back.
    UnshownKeys,
    /// Up to this many characters, which must be seen to go.
    Certain(usize),
    /// Part of a command, on a device that neither echoes nor erases.
    Unerasable,
}

impl Observer {
    /// Whether a line of which nothing is known is read by something that takes the erase key.
    fn may_hold_unseen_text(&self) -> bool {
        let knows_key = self.far_side.knows_erase_key();
        // What has typed out a reply of ours is an editor or a terminal driver, though no prompt may be known yet.
        let shows_reply = self.line().contains("^[[");
        match self.line.state() {
            State::Prompt | State::Continuation => knows_key,
            // The echo of someone's keys may have come while the port was away.
            State::Unknown if self.far_side.is_shell() && self.input.has_keys() => true,
            State::Unknown => knows_key || shows_reply || self.prompted.has_shown_editor,
            State::Running => shows_reply,
            // Nothing is known to be asking, so this may be the late echo of a line that a killed hub had typed.
            State::Question => {
                self.far_side.is_shell() && self.line.job().is_none() && self.loss() == Some(Lost::Unaccounted)
            }
            _ => false,
        }
    }

    /// What must go before `text` is typed.
    pub fn leftover(&self, text: &str) -> Leftover {
        let far_side = &self.far_side;
        let is_at_prompt = matches!(self.line.state(), State::Prompt | State::Continuation);
        let can_erase = far_side.profile().echo && (far_side.is_shell() || far_side.echoes() != Some(false));
        // Noise or keys behind a login's prompt would become part of the name.
        let spoils_name = self.line.state() == State::Login
            && !text.is_empty()
            && (self.input.has_keys() || !wording::asks_for_name(&self.line()));
        let awaits_persons_echo = self.input.has_keys_offered_by(Author::Person)
            && self.line.state() == State::Prompt
            && (far_side.is_shell() || far_side.knows_erase_key())
            && self.shows_only_prompt();
        match self.holder() {
            Holder::Command { .. } if !can_erase => Leftover::Unerasable,
            Holder::Command { length } => Leftover::Certain(length),
            _ if spoils_name && can_erase => Leftover::Possible,
            Holder::Keys { length, .. }
                if self.line.state() == State::Unknown
                    && !text.is_empty()
                    && can_erase
                    && far_side.is_proven_shell() =>
            {
                Leftover::Certain(length)
            }
            // An empty command enters the caller's own raw keys, and a program's question may take both.
            Holder::Keys { .. } if text.is_empty() || !is_at_prompt || !can_erase => Leftover::None,
            // They have had their effect, and the erase key might be taken for text.
            Holder::Keys { .. }
                if !far_side.knows_erase_key()
                    && !far_side.is_shell()
                    && far_side.prompts.is_known(&self.screen.clean().cursor_line()) =>
            {
                Leftover::None
            }
            Holder::Keys { length, .. } => Leftover::Certain(length),
            Holder::Unknown if can_erase && awaits_persons_echo => Leftover::UnshownKeys,
            Holder::Unknown if can_erase && self.may_hold_unseen_text() => Leftover::Possible,
            Holder::Unknown | Holder::Nobody => {
                // Line noise that the device took for typing shows after its prompt.
                let line = self.screen.clean().cursor_line();
                let is_cluttered = !line.trim().is_empty() && !far_side.prompts.ends(&self.line())
                    || self.holds_text_after_bare_prompt();
                // An editor asks for the cursor's position after its prompt, and types out a damaged answer.
                let has_prompted = self.line.state() == State::Prompt && far_side.prompts.current().is_some()
                    || self.prompted.editor == Some(EditorSign::AskedPosition);
                // Another program's line hides whatever stood there.
                let is_covered = line.trim().is_empty() && far_side.is_proven_shell();
                let may_be_noise = has_prompted && (is_cluttered || is_covered);
                let is_pasting = self.typing.as_ref().is_some_and(|typing| {
                    typing.is_pasted()
                        && !text.is_empty()
                        && !line.contains(far_side.prompts.current().unwrap_or_default())
                });
                if may_be_noise && can_erase && !text.is_empty() && !is_pasting {
                    Leftover::Possible
                } else {
                    Leftover::None
                }
            }
        }
    }
}
