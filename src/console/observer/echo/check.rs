//! Whether the device's echo shows exactly the line that is being typed, and what is wrong if not.

use unicode_width::UnicodeWidthStr;

use super::rows::Rules;
use super::typing::{LONGEST_COINCIDENCE, Typing, is_same};
use crate::base::pattern::fixed;
use crate::console::observer::Observer;
use crate::console::wording;
use crate::journal::event::State;
use crate::term::without_sequences;

/// Why an echo is not there.
pub enum EchoFault {
    /// Nothing like an echo came.
    Silent,
    /// The device shows this instead.
    Altered(String),
    /// It shows this after a line break that nothing explains, so the text before it may have run.
    Broken(String),
}

/// What has taken a line that was meant for something else.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stray {
    /// It would take the line for a name.
    Login,
    /// It would run an answer as a command.
    Prompt,
    /// A statement that the cable has left open.
    Block,
}

/// Whether `shown` is `typed`, with words that a space has completed. A doubled letter is no completion.
fn is_completed(shown: &str, typed: &str) -> bool {
    let (mut shown, typed) = (shown.split_inclusive(' '), typed.split_inclusive(' '));
    let completes = |whole: &str, word: &str| {
        let Some(start) = word.strip_suffix(' ').filter(|start| !start.is_empty()) else { return false };
        let Some(added) = whole.strip_prefix(start).and_then(|rest| rest.strip_suffix(' ')) else { return false };
        let is_doubled = added.len() == 1 && start.ends_with(added);
        !is_doubled && added.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    typed.into_iter().all(|word| shown.next().is_some_and(|whole| whole == word || completes(whole, word)))
        && shown.next().is_none()
}

/// Whether the rows of `keys` end where a margin may be.
fn has_margin(anchor: &str, keys: &str) -> bool {
    let mut rows = keys.split('\n');
    let first = anchor.width() + rows.next().unwrap_or_default().width();
    rows.next_back();
    first >= 4 * LONGEST_COINCIDENCE && rows.all(|row| row.width() == first || anchor.is_empty() && row.width() > first)
}

/// Whether `keys` is all of `typed`, in order, with whole lines of other programs in between.
fn is_interleaved(keys: &str, typed: &str) -> bool {
    let Some((finished, last)) = keys.rsplit_once('\n') else { return false };
    if keys.len() - keys.matches('\n').count() <= typed.len() {
        return false;
    }
    let mut reached = vec![0];
    for line in finished.split('\n') {
        // A break with no text of its own is an Enter that the cable made up.
        if !line.is_empty()
            && reached.last().is_some_and(|&start| typed.as_bytes()[start..].starts_with(line.as_bytes()))
        {
            return false;
        }
        let mut next = Vec::new();
        for &start in &reached {
            let common = line.bytes().zip(typed.bytes().skip(start)).take_while(|(shown, sent)| shown == sent).count();
            next.extend(start + common.saturating_sub(LONGEST_COINCIDENCE)..=start + common);
        }
        next.sort_unstable();
        next.dedup();
        reached = next.split_off(next.len().saturating_sub(4 * LONGEST_COINCIDENCE));
    }
    reached.iter().any(|&start| &typed.as_bytes()[start..] == last.as_bytes())
}

impl Observer {
    /// How much has come back since the line was begun or cleared.
    pub fn echo_length(&self) -> usize {
        self.typing.as_ref().map_or(0, |typing| typing.heard.len())
    }

    /// Whether more than a bell has come back since [`Observer::echo_length`] was `length`.
    pub fn has_drawn_since(&self, length: usize) -> bool {
        let answer = self.typing.as_ref().and_then(|typing| typing.heard.get(length..)).unwrap_or_default();
        answer.contains(|c| !matches!(c, '\0' | '\x07'))
    }

    /// Whether the device's line is `typed`, the start of the line that is being typed.
    pub fn shows(&self, typed: &str) -> bool {
        let Some(typing) = &self.typing else { return false };
        // What follows is the output of a part of the line, however like the rest it looks.
        let has_editor_left = self.has_prompted_while_typing() && !self.wants_bracketed_paste();
        !has_editor_left && (self.shows_on_one_line(typing, typed) || self.shows_in_rows(typing, typed))
    }

    /// Where the line was seen to be empty, all that was typed stands left of the cursor, so the rest is the editor's own.
    fn may_suggest(&self, typing: &Typing) -> bool {
        self.far_side.profile().suggests || !typing.anchor.is_empty() && typing.right_of_anchor.is_empty()
    }

    fn shows_in_rows(&self, typing: &Typing, typed: &str) -> bool {
        let Some(rows) = &typing.rows else { return false };
        let is_prompt = |before: &str| match typing.anchor.as_str() {
            "" => {
                before.trim().is_empty() && !typed.starts_with(' ') && !before.is_empty()
                    || wording::is_prompt_shaped(before)
            }
            anchor => before == anchor,
        };
        let rules =
            Rules { is_prompt: &is_prompt, is_shell: self.far_side.is_shell(), suggests: self.may_suggest(typing) };
        // Python draws a tab as four spaces.
        rows.spell(typed, &rules) || typed.contains('\t') && rows.spell(&typed.replace('\t', "    "), &rules)
    }

    fn shows_on_one_line(&self, typing: &Typing, typed: &str) -> bool {
        let (terminal, anchor, profile) = (self.screen.clean(), typing.anchor.as_str(), self.far_side.profile());
        let right = if self.may_suggest(typing) { String::new() } else { terminal.after_cursor() };
        if typing.is_repeated(typed) {
            return true;
        }
        // A right-hand prompt stands apart. What touches the cursor is in the editor's line.
        if !right.is_empty() && (right != typing.right_of_anchor || self.far_side.is_shell()) {
            return false;
        }
        let line = terminal.before_cursor();
        let is_after_prompt = |before: &str| {
            self.far_side.prompts.is_known(before)
                || anchor.is_empty() && typing.rows.is_some() && wording::is_prompt_shaped(before)
        };
        let is_on_screen = !anchor.is_empty() || !typing.heard.contains('\n');
        if is_on_screen && line.strip_prefix(anchor).is_some_and(|shown| is_same(shown, typed))
            || line.strip_suffix(typed).is_some_and(is_after_prompt)
        {
            return true;
        }
        if profile.completes_words && line.strip_prefix(anchor).is_some_and(|shown| is_completed(shown, typed)) {
            return true;
        }
        let keys = typing.keys();
        // Firmware may break its echo at a margin of its own. It would prompt after a line that had run.
        let is_unbroken = |keys: &str| is_same(&keys.replace('\n', ""), typed) && has_margin(anchor, keys);
        if !self.far_side.is_shell() && keys.contains('\n') && is_unbroken(&keys) {
            return true;
        }
        // Help and completion print lines of their own, and change the line.
        is_same(&keys, typed) || !self.may_act_at_once(typed) && is_interleaved(&keys, typed)
    }

    /// Whether the cursor may only be passing the end of the line, in a suggestion, which has a style of its own.
    pub fn may_be_passing_end(&self) -> bool {
        self.typing.as_ref().is_some_and(|typing| fixed!(r"\x1b\[[0-9;]*m").is_match(&typing.heard))
    }

    /// Whether the echo of the whole line has another program's line in it.
    pub fn has_mixed_echo(&self) -> bool {
        let Some(typing) = self.typing.as_ref().filter(|typing| typing.has_line_break()) else { return false };
        // The lines may be an editor's own repaints.
        is_interleaved(&typing.keys(), typing.text()) && !self.shows_in_rows(typing, typing.text())
    }

    /// What the line shows behind, if that is not what it was meant for.
    pub fn stray_reader(&self, typed: &str) -> Option<Stray> {
        let (line, prompts) = (self.line(), &self.far_side.prompts);
        if self.line.state() == State::Question {
            let has_ended = self.typing.as_ref()?.has_line_break() && line.starts_with(self.prompt()?);
            return has_ended.then_some(Stray::Prompt);
        }
        let before = line.strip_suffix(typed).filter(|before| !prompts.is_known(before))?;
        match self.line.state() {
            State::Prompt | State::Continuation if wording::asks_for_name(before) => Some(Stray::Login),
            State::Prompt | State::Unknown
                if self.is_shell() && !prompts.is_empty() && wording::is_continuation(before) =>
            {
                Some(Stray::Block)
            }
            _ => None,
        }
    }

    pub fn is_pasting_in_brackets(&self) -> bool {
        self.typing.as_ref().is_some_and(Typing::is_pasted) && self.screen.display.terminal.wants_bracketed_paste()
    }

    /// Whether the text has a key that may open help or complete a word.
    pub fn may_act_at_once(&self, text: &str) -> bool {
        let takes_question_marks = self.far_side.is_marked() || self.far_side.prompts.announced;
        if self.is_pasting_in_brackets() {
            return false;
        }
        text.contains('\t') && !self.far_side.editor().quotes_keys
            || text.replace("$?", "").contains('?') && !takes_question_marks
    }

    /// Why [`Observer::shows`] does not hold. `has_begun` says that it did for earlier pieces of the line.
    pub fn echo_fault(&self, typed: &str, has_begun: bool) -> EchoFault {
        let Some(typing) = &self.typing else { return EchoFault::Silent };
        let (keys, line) = (typing.keys(), self.screen.clean().before_cursor());
        let is_repainted =
            typing.heard.contains(['\r', '\x1b']) && !typing.anchor.is_empty() && line.starts_with(&typing.anchor);
        let shown = if keys.contains('\n') || is_repainted {
            line.strip_prefix(&typing.anchor).unwrap_or(&line)
        } else {
            &keys
        };
        // A device that doesn't echo may still be talking; an echo is mostly made of what was typed.
        let (mut remaining, mut familiar) = (typed, 0);
        for c in shown.chars() {
            if let Some((_, rest)) = remaining.split_once(c) {
                (remaining, familiar) = (rest, familiar + 1);
            }
        }
        let is_message = self.far_side.message().is_some_and(|message| message.is_match(shown));
        let is_cut =
            keys.split_once('\n').is_some_and(|(row, _)| row.len() * 2 > typed.len() && typed.starts_with(row));
        let end = &typed[typed.floor_char_boundary(typed.len().saturating_sub(LONGEST_COINCIDENCE))..];
        let start = &typed[..typed.floor_char_boundary(LONGEST_COINCIDENCE * 2)];
        let is_alike = end.len() < typed.len() && line.ends_with(end) || start != typed && line.contains(start);
        let is_echo = is_cut || is_alike || familiar * 2 > shown.chars().count() && !is_message;
        let has_echoed = self.far_side.echoes() == Some(true) || self.far_side.is_shell() || self.is_at_login();
        let has_run = typing.has_prompt_within(typed);
        // The first key has only brought the prompt up, and the rest stands behind that.
        let rest = &typed[typed.ceil_char_boundary(1)..];
        if !rest.is_empty() && typing.has_line_break() && line.strip_suffix(rest).is_some_and(wording::is_prompt_shaped)
        {
            return EchoFault::Altered(rest.to_owned());
        }
        if !(is_echo || has_begun || has_run || has_echoed && !keys.is_empty()) {
            EchoFault::Silent
        } else if has_run || self.has_stray_line_break(typing, typed) || self.has_prompted_while_typing() {
            EchoFault::Broken(shown.to_owned())
        } else {
            EchoFault::Altered(shown.to_owned())
        }
    }

    fn has_stray_line_break(&self, typing: &Typing, typed: &str) -> bool {
        let has_break = typing.heard.replace("\r\r\n", "").contains('\n');
        let is_editing = self.far_side.profile().suggests || self.screen.display.terminal.wants_bracketed_paste();
        // Rows that are no longer than the line, and all of one width, hold no prompt or output.
        let keys = typing.keys();
        let is_wrapped = has_margin(&typing.anchor, &keys) && keys.replace('\n', "").len() <= typed.len();
        has_break && (self.far_side.is_shell() && !self.far_side.profile().suggests || !is_editing && !is_wrapped)
    }

    /// Whether a shell has ended a line and begun another since the line was last cleared.
    pub fn has_begun_another_line(&self) -> bool {
        let (Some(typing), Some(prompt)) = (&self.typing, self.prompt()) else { return false };
        let rows = without_sequences(&typing.heard).replace("\r\r\n", "");
        let has_prompt = rows.split('\n').skip(1).any(|row| row.trim_start_matches('\r').starts_with(prompt));
        self.far_side.is_shell() && (self.has_prompted_while_typing() || has_prompt && !self.profile().suggests)
    }

    /// zsh ends a line as BusyBox breaks one at the margin, but then prompts.
    pub(crate) fn has_prompted_while_typing(&self) -> bool {
        self.typing.as_ref().is_some_and(|typing| typing.heard.contains("\x1b[?2004l"))
    }
}
