//! The line that a conversation is typing, and whether the device's echo shows exactly that line.

use unicode_width::UnicodeWidthStr;

use super::Observer;
use super::echo_rows::{EchoRows, Rules};
use super::owed::Lost;
use super::ruling::doubt;
use crate::console::wording;
use crate::journal::event::{Echo, KeyReader, Line, LineRole, Side, State};
use crate::pattern::fixed;
use crate::term::{Terminal, without_sequences};

/// An editor that repaints sends a whole row for each key.
const LONGEST_ECHO: usize = 2 << 20;
/// An echo that is this much longer than its line is of repaints, and can't be read as keys.
const LONGEST_PLAIN_ECHO: usize = 64 * 1024;
/// Another program's line may begin with as many of the characters that were to be echoed next.
const LONGEST_COINCIDENCE: usize = 8;

pub(super) struct Typing {
    line: Line,
    /// The cursor's line before the first key, left and right of the cursor.
    anchor: String,
    right_of_anchor: String,
    /// What came back since, as received, without log messages.
    heard: String,
    /// None while the echo is plain text.
    rows: Option<EchoRows>,
    /// The terminal's width.
    cols: usize,
    /// How many bytes of the line were sent.
    sent: usize,
    echo: Echo,
}

/// Why an echo is not there.
pub enum EchoFault {
    /// Nothing like an echo came.
    Silent,
    /// The device shows this instead.
    Altered(String),
    /// It shows this after a line break that nothing explains, so the text before it may have run.
    Broken(String),
}

/// What the keys that were meant to erase the line have done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EraseEffect {
    /// The prompt stands alone, or the cursor went back over text that is out of sight.
    Erased,
    /// An editor has erased only what stood left of its cursor.
    TextRightOfCursor,
    /// A terminal driver has taken backspaces as text.
    ShownAsCarets,
    None,
}

impl Typing {
    pub fn heard(&mut self, text: &str) {
        if self.heard.len() >= LONGEST_ECHO {
            return;
        }
        let was_placed = self.heard.len() > LONGEST_PLAIN_ECHO / 64;
        self.heard.push_str(text);
        match &mut self.rows {
            // Where the prompt was not seen, the first move of the cursor tells where the line began.
            Some(rows) if !self.anchor.is_empty() || was_placed => rows.feed(text),
            None if !text.contains(['\x1b', '\r', '\n']) => {}
            _ => self.replay(),
        }
    }

    fn replay(&mut self) {
        self.rows = Some(EchoRows::new(&self.anchor, &self.heard, self.line.text.len(), self.cols));
    }

    /// Takes back a log message of this length.
    pub fn unheard(&mut self, bytes: usize) {
        self.heard.truncate(self.heard.floor_char_boundary(self.heard.len().saturating_sub(bytes)));
        self.replay();
    }

    pub fn sent(&mut self, bytes: usize) {
        self.sent += bytes;
    }

    pub fn anchor(&self) -> &str {
        &self.anchor
    }

    /// Whether a finished line is one of the rows that the editor has drawn.
    pub fn is_own_row(&self, row: &str) -> bool {
        let text = self.text();
        let start = &text[..text.floor_char_boundary(LONGEST_COINCIDENCE * 2)];
        let row = row.trim().trim_end_matches('\\');
        self.is_pasted()
            || text.contains(row)
            || row.ends_with(text.trim())
            || row.contains(start) && text.len() > start.len()
    }

    pub fn text(&self) -> &str {
        &self.line.text
    }

    pub fn is_collected(&self) -> bool {
        !matches!(self.line.role, LineRole::Sync(_) | LineRole::Wake)
    }

    pub fn is_pasted(&self) -> bool {
        self.line.role == LineRole::Pasted
    }

    pub fn echo_was(&self) -> Echo {
        self.echo
    }

    /// How far `typed` reaches on a row without a margin.
    pub fn column_after(&self, typed: &str) -> usize {
        // The anchor may have been caught in the middle of a repaint, or take more than a row.
        (self.anchor.trim_end().width() + 1) % self.cols + typed.width()
    }

    /// What was drawn since the last return, on a row that is wide enough for it. Readline on a dumb terminal
    /// clears past the margin if its prompt has a mark.
    pub fn last_repaint(&self) -> Option<Terminal> {
        let (_, repaint) = self.heard.rsplit_once('\r').filter(|(_, repaint)| repaint.starts_with('<'))?;
        let mut terminal = Terminal::new(2 * self.cols, 2);
        terminal.feed(repaint, &mut String::new());
        Some(terminal)
    }

    /// Whether something like a prompt follows the start of the echo, and no repaint explains it. NuttX runs a
    /// line as soon as its buffer is full.
    fn has_prompt_within(&self, typed: &str) -> bool {
        let plain = self.heard.replace("\x1b[K", "");
        let count = |text: &str| fixed!(r"[>#$] ").find_iter(text).count();
        let is_echo = plain.starts_with(&typed[..typed.floor_char_boundary(LONGEST_COINCIDENCE)]);
        is_echo && !fixed!(r"[\x08\x1b]|\r[^\r\n]").is_match(&plain) && count(&plain) > count(typed)
    }

    pub fn has_line_break(&self) -> bool {
        self.heard.contains('\n')
    }

    pub fn broke_at_margin(&self) -> bool {
        self.heard.ends_with("\r\r\n")
    }

    /// Whether the echo is that of Enter, where keys were sent that only erase or test.
    fn began_with_enter(&self) -> bool {
        fixed!(r"^(?:\^K|\x1b\[(?:[JK]|\?2004l)|[ \x00\x07])*\r*\n").is_match(&self.heard)
    }

    /// Whether the keys came back one by one, and nothing else did. What shows right of the cursor is then left
    /// from an earlier row, since an editor that holds text there must move or reprint it.
    fn is_repeated(&self, typed: &str) -> bool {
        if !self.right_of_anchor.is_empty() || fixed!(r"\x1b\[(?:[0-9]*@|4h)").is_match(&self.heard) {
            return false;
        }
        let keys = self.keys();
        // An editor that places each character scrolls by line feeds of its own.
        let places_each = || fixed!(r"\x1b\[[0-9]+;[0-9]+H").find_iter(&self.heard).count() >= typed.chars().count();
        is_same(&keys, typed) || keys.contains('\n') && keys.replace('\n', "") == typed && places_each()
    }

    pub fn into_line(self) -> Line {
        self.line
    }

    /// The echo as the keys that it stands for. This holds even where the device's idea of the
    /// width is not ours, which garbles the screen.
    fn keys(&self) -> String {
        let mut keys = String::new();
        if self.heard.len() > LONGEST_PLAIN_ECHO + 2 * self.line.text.len() {
            return keys;
        }
        // BusyBox breaks a line at the margin with CR CR LF.
        let text = without_sequences(&self.heard).replace("\r\r\n", "").replace("\r\n", "\n");
        for c in text.strip_suffix("\r\r").unwrap_or(&text).chars() {
            match c {
                // Readline prints one character past the margin, returns, and prints over it.
                '\x08' | '\r' if !keys.ends_with('\n') => _ = keys.pop(),
                '\n' | '\t' | ' '.. => keys.push(c),
                _ => {}
            }
        }
        keys
    }
}

/// Whether `shown` is `typed`, where a tab may show as spaces.
fn is_same(shown: &str, typed: &str) -> bool {
    let Some((before, after)) = typed.split_once('\t') else { return shown == typed };
    let Some(rest) = shown.strip_prefix(before) else { return false };
    let (gap, typed_gap) = (rest.len() - rest.trim_start().len(), after.len() - after.trim_start().len());
    gap > typed_gap && is_same(rest.trim_start(), after.trim_start())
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
            next.extend((common.saturating_sub(LONGEST_COINCIDENCE)..=common).map(|length| start + length));
        }
        next.sort_unstable();
        next.dedup();
        reached = next.split_off(next.len().saturating_sub(4 * LONGEST_COINCIDENCE));
    }
    reached.iter().any(|&start| &typed.as_bytes()[start..] == last.as_bytes())
}

impl Observer {
    pub(super) fn typed(&self) -> Option<&str> {
        self.typing.as_ref().map(Typing::text)
    }

    pub(super) fn begin_typing(&mut self, line: &Line) {
        self.awaits_secret = self.is_at_password();
        self.reconsider_guess(&line.text);
        if let Some(collector) = &mut self.collector {
            collector.has_asked_exit_code = line.role == LineRole::ExitCode;
            collector.preparation = None;
        }
        let terminal = self.view.clean();
        let (anchor, right_of_anchor) = (terminal.before_cursor().into_owned(), terminal.after_cursor());
        self.typing = Some(Typing {
            line: line.clone(),
            anchor,
            right_of_anchor,
            heard: String::new(),
            rows: None,
            cols: terminal.size().0,
            sent: 0,
            echo: Echo::Unchecked,
        });
    }

    /// Keys that were to erase or to test have had their effect.
    pub(super) fn notice_stray_enter(&mut self) {
        self.may_have_run_leftover |= self.far_side.is_shell()
            && (self.typing.as_ref().is_some_and(Typing::began_with_enter) || self.has_prompted_while_typing());
    }

    pub(super) fn clear_line(&mut self) {
        self.input.empty();
        self.notice_stray_enter();
        if let Some(typing) = self.typing.take() {
            self.begin_typing(&typing.line);
        }
    }

    pub(super) fn end_typing(&mut self, echo: Echo) {
        let Some(typing) = &mut self.typing else { return };
        typing.echo = echo;
        let (anchor, text) = (typing.anchor.clone(), &typing.line.text);
        // Many drop what is not ASCII, so silence at that is no sign of an echo that was turned off.
        let (is_ascii, is_one_piece) = (text.is_ascii(), text.len() <= self.far_side.profile().chunk);
        match echo {
            Echo::Whole => {
                self.far_side.saw_echo(true);
                self.learn_anchor(&anchor);
                self.notice_width();
            }
            Echo::Absent => {
                let is_asking = self.state == State::Question;
                if self.far_side.echoes() == Some(true) && !is_asking || !is_one_piece || !is_ascii {
                    self.doubt(doubt::NOT_ECHOED);
                }
                if is_ascii && !is_asking {
                    self.far_side.saw_echo(false);
                }
            }
            Echo::Unchecked => {}
        }
        self.guess_from_command();
    }

    /// Remembers how far the editor has shown the text that was sent so far.
    pub(super) fn notice_width(&mut self) {
        let Some(typing) = &self.typing else { return };
        let Some(typed) = typing.line.text.get(..typing.sent) else { return };
        let width = typing.column_after(typed);
        if width > self.far_side.widest_echo && self.shows(typed) {
            self.far_side.widest_echo = width;
        }
    }

    /// Whatever an echo follows is a prompt: the surest way to learn one that has no telltale shape.
    fn learn_anchor(&mut self, anchor: &str) {
        let is_command = self.typing.as_ref().is_some_and(|typing| typing.line.role == LineRole::Command);
        let is_unknown =
            self.far_side.prompts.current().is_none() || !self.far_side.is_shell() && self.state == State::Unknown;
        let is_idle = matches!(self.state, State::Prompt | State::Unknown) && self.far_side() != Side::Login;
        if is_command && is_unknown && is_idle && !anchor.trim().is_empty() && anchor.len() <= 160 {
            self.far_side.identify(anchor);
            self.far_side.prompts.learn(anchor);
        }
    }

    pub(super) fn drop_line(&mut self, may_have_run: bool) {
        if may_have_run {
            self.doubt(doubt::PART_RAN);
            self.owed.lose(Lost::Unaccounted);
            self.lose_track();
        }
        self.typing = None;
    }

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
        self.shows_on_one_line(typing, typed) || self.shows_in_rows(typing, typed)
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
        let (terminal, anchor, profile) = (self.view.clean(), typing.anchor.as_str(), self.far_side.profile());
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

    pub fn is_pasting_in_brackets(&self) -> bool {
        self.typing.as_ref().is_some_and(Typing::is_pasted) && self.view.display.terminal.wants_bracketed_paste()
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
        let (keys, line) = (typing.keys(), self.view.clean().before_cursor());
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
        let is_echo = is_cut || familiar * 2 > shown.chars().count() && !is_message;
        let has_echoed = self.far_side.echoes() == Some(true) || self.far_side.is_shell();
        let has_run = typing.has_prompt_within(typed);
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
        let is_editing = self.far_side.profile().suggests || self.view.display.terminal.wants_bracketed_paste();
        // Rows that are no longer than the line, and all of one width, hold no prompt or output.
        let keys = typing.keys();
        let is_wrapped = has_margin(&typing.anchor, &keys) && keys.replace('\n', "").len() <= typed.len();
        has_break && (self.far_side.is_shell() && !self.far_side.profile().suggests || !is_editing && !is_wrapped)
    }

    /// Whether a question has given way to the prompt while its answer was being typed.
    pub fn has_lost_question(&self) -> bool {
        let (Some(typing), Some(prompt)) = (&self.typing, self.prompt()) else { return false };
        self.state == State::Question && typing.heard.contains('\n') && self.line().starts_with(prompt)
    }

    /// zsh ends a line as BusyBox breaks one at the margin, but then prompts.
    fn has_prompted_while_typing(&self) -> bool {
        self.typing.as_ref().is_some_and(|typing| typing.heard.contains("\x1b[?2004l"))
    }

    /// `since` is the [`Observer::echo_length`] before the keys were sent.
    pub fn erase_effect(&self, since: usize) -> EraseEffect {
        let Some(typing) = &self.typing else { return EraseEffect::None };
        let (terminal, answer) = (self.view.clean(), typing.heard.get(since..).unwrap_or_default());
        let (line, right) = (terminal.before_cursor(), terminal.after_cursor());
        let is_bare = self.far_side.prompts.ends(&line)
            || line == typing.anchor && since > 0
            || self.far_side.prompts.current().is_none() && wording::is_prompt_shaped(&line);
        if line.ends_with("^H") {
            EraseEffect::ShownAsCarets
        } else if !right.is_empty() && right != typing.right_of_anchor {
            EraseEffect::TextRightOfCursor
        } else if is_bare || answer.contains(['\x08', '\x1b']) {
            EraseEffect::Erased
        } else {
            EraseEffect::None
        }
    }

    /// What has read a space and Ctrl+B, by its echo.
    pub fn key_reader(&self) -> KeyReader {
        let heard = self.typing.as_ref().map_or("", |typing| &typing.heard);
        if heard.contains("^B") {
            return KeyReader::Driver;
        }
        // The cable has made one of them Ctrl+C, which readline may leave pending until it gets another.
        if heard.contains("^C\x1b[?2004l") {
            return KeyReader::Editor;
        }
        // Lines of other programs may stand before and after the echo.
        let moves_back = |rest: &str| {
            rest.starts_with(['\x08', '\x02'])
                || ["\x1b[D", "\x1b[1D", "\r\x1b["].iter().any(|keys| rest.starts_with(keys))
        };
        if heard.match_indices(' ').any(|(at, _)| moves_back(&heard[at + 1..])) {
            return KeyReader::Editor;
        }
        let last_line = heard.rsplit('\n').next().unwrap_or_default();
        // An editor that repaints its line returns first.
        let is_repaint =
            last_line.starts_with('\r') && !heard.contains('\n') && !self.view.display.terminal.is_alternate();
        match last_line {
            _ if is_repaint => KeyReader::Editor,
            // The rest of a driver's `^B` may be on its way.
            " " | " ^" => KeyReader::Plain,
            _ => KeyReader::Silent,
        }
    }
}
