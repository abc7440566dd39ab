//! The line that a conversation is typing, with all that has come back since its first key.

use unicode_width::UnicodeWidthStr;

use super::rows::EchoRows;
use crate::base::pattern::fixed;
use crate::console::observer::Observer;
use crate::console::observer::line::owed::Lost;
use crate::console::observer::ruling::doubt;
use crate::console::observer::screen::tail;
use crate::journal::event::{Echo, Line, LineRole, Side, State};
use crate::term::{Terminal, without_sequences};

/// An editor that repaints sends a whole row for each key.
const LONGEST_ECHO: usize = 2 << 20;
/// An echo that is this much longer than its line is of repaints, and can't be read as keys.
const LONGEST_PLAIN_ECHO: usize = 64 * 1024;
/// Another program's line may begin with as many of the characters that were to be echoed next.
pub const LONGEST_COINCIDENCE: usize = 8;

pub struct Typing {
    pub line: Line,
    /// The cursor's line before the first key, left and right of the cursor.
    pub anchor: String,
    pub right_of_anchor: String,
    /// What came back since, as received, without log messages.
    pub heard: String,
    /// None while the echo is plain text.
    pub rows: Option<EchoRows>,
    /// The terminal's width.
    pub cols: usize,
    /// How many bytes of the line were sent.
    pub sent: usize,
    /// How much had been heard when keys were last sent that only erase or test.
    pub edited_at: Option<usize>,
    pub echo: Echo,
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
    pub fn has_prompt_within(&self, typed: &str) -> bool {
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
    pub fn has_echoed_enter(&self) -> bool {
        let Some(answer) = self.edited_at.and_then(|at| self.heard.get(at..)) else { return false };
        fixed!(r"^(?:\^K|\x1b\[(?:[JK]|\?2004l)|[ \x00\x07])*\r*\n").is_match(answer)
    }

    /// Whether the keys came back one by one, and nothing else did. What shows right of the cursor is then left
    /// from an earlier row, since an editor that holds text there must move or reprint it.
    pub fn is_repeated(&self, typed: &str) -> bool {
        if !self.right_of_anchor.is_empty() || fixed!(r"\x1b\[(?:[0-9]*@|4h)").is_match(&self.heard) {
            return false;
        }
        let keys = self.keys();
        // An editor that places each character scrolls by line feeds of its own.
        let places_each = || fixed!(r"\x1b\[[0-9]+;[0-9]+H").find_iter(&self.heard).count() >= typed.chars().count();
        is_same(&keys, typed) || keys.contains('\n') && keys.replace('\n', "") == typed && places_each()
    }

    /// The echo as the keys that it stands for. This holds even where the device's idea of the
    /// width is not ours, which garbles the screen.
    pub fn keys(&self) -> String {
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

/// The start of an escape sequence that `raw` ends in, whose rest would otherwise pass for echo.
fn open_sequence(raw: &str) -> &str {
    let end = tail(raw, 32);
    fixed!(r"\x1b(?:\[[0-?]*)?$").find(end).map_or("", |found| found.as_str())
}

/// Whether `shown` is `typed`, where a tab may show as spaces.
pub(crate) fn is_same(shown: &str, typed: &str) -> bool {
    let Some((before, after)) = typed.split_once('\t') else { return shown == typed };
    let Some(rest) = shown.strip_prefix(before) else { return false };
    let (gap, typed_gap) = (rest.len() - rest.trim_start().len(), after.len() - after.trim_start().len());
    gap > typed_gap && is_same(rest.trim_start(), after.trim_start())
}

impl Observer {
    pub(crate) fn typed(&self) -> Option<&str> {
        self.typing.as_ref().map(Typing::text)
    }

    pub(crate) fn begin_typing(&mut self, line: &Line) {
        // A conversation lets a verdict come before it types. In an earlier release's recording that came sooner.
        self.conclude_early(|_| true);
        self.question.is_secret = self.is_at_password();
        self.reconsider_guess(&line.text);
        self.screen.block = Default::default();
        if let Some(collector) = &mut self.collector {
            collector.has_asked_exit_code = line.role == LineRole::ExitCode;
            collector.preparation = None;
        }
        let terminal = self.screen.clean();
        let (anchor, right_of_anchor) = (terminal.before_cursor().into_owned(), terminal.after_cursor());
        self.typing = Some(Typing {
            line: line.clone(),
            anchor,
            right_of_anchor,
            heard: open_sequence(&self.screen.line.raw).to_owned(),
            rows: None,
            cols: terminal.size().0,
            sent: 0,
            edited_at: None,
            echo: Echo::Unchecked,
        });
    }

    /// Keys that were to erase or to test have had their effect.
    pub(crate) fn notice_stray_enter(&mut self) {
        self.pressed.may_have_run_leftover |= self.far_side.is_shell()
            && (self.typing.as_ref().is_some_and(Typing::has_echoed_enter) || self.has_prompted_while_typing());
    }

    pub(crate) fn begin_edit(&mut self) {
        self.input.doubt();
        if self.typing.as_ref().is_some_and(Typing::has_echoed_enter) {
            return;
        }
        if let Some(typing) = &mut self.typing {
            typing.edited_at = Some(typing.heard.len());
        }
    }

    pub(crate) fn clear_line(&mut self) {
        self.input.empty();
        self.notice_stray_enter();
        if let Some(typing) = self.typing.take() {
            self.begin_typing(&typing.line);
        }
    }

    pub(crate) fn end_typing(&mut self, echo: Echo) {
        let Some(typing) = &mut self.typing else { return };
        typing.echo = echo;
        let (anchor, text) = (typing.anchor.clone(), &typing.line.text);
        // Many drop what is not ASCII, so silence at that is no sign of an echo that was turned off.
        let (is_ascii, is_one_piece) = (text.is_ascii(), text.len() <= self.far_side.profile().chunk);
        if echo == Echo::Whole && self.has_mixed_echo() {
            self.doubt(doubt::MIXED_ECHO);
        }
        match echo {
            Echo::Whole => {
                self.far_side.saw_echo(true);
                self.learn_anchor(&anchor);
                self.notice_width();
            }
            Echo::Absent => {
                let is_asking = self.line.state() == State::Question;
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
    pub(crate) fn notice_width(&mut self) {
        let Some(typing) = &self.typing else { return };
        let Some(typed) = typing.line.text.get(..typing.sent) else { return };
        let width = typing.column_after(typed);
        if width > self.far_side.prompts.widest_echo && self.shows(typed) {
            self.far_side.prompts.widest_echo = width;
        }
    }

    /// Whatever an echo follows is a prompt: the surest way to learn one that has no telltale shape.
    fn learn_anchor(&mut self, anchor: &str) {
        let is_command = self.typing.as_ref().is_some_and(|typing| typing.line.role == LineRole::Command);
        let is_unknown = self.prompt().is_none() || !self.far_side.is_shell() && self.line.state() == State::Unknown;
        let is_idle = matches!(self.line.state(), State::Prompt | State::Unknown) && self.far_side() != Side::Login;
        if is_command && is_unknown && is_idle && !anchor.trim().is_empty() && anchor.len() <= 160 {
            self.far_side.identify(anchor);
            self.far_side.prompts.learn(anchor);
        }
    }

    pub(crate) fn drop_line(&mut self, may_have_run: bool) {
        if may_have_run {
            self.doubt(doubt::PART_RAN);
            self.owed.lose(Lost::Unaccounted);
            self.lose_track();
        }
        self.typing = None;
    }
}
