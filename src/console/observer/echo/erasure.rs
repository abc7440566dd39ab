//! What the echo says of keys that erase the line, or that test what is reading it.

use crate::console::observer::Observer;
use crate::console::wording;
use crate::journal::event::KeyReader;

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

impl Observer {
    /// `since` is the [`Observer::echo_length`] before the keys were sent.
    pub fn erase_effect(&self, since: usize) -> EraseEffect {
        let Some(typing) = &self.typing else { return EraseEffect::None };
        let (terminal, answer) = (self.screen.clean(), typing.heard.get(since..).unwrap_or_default());
        let (line, right) = (terminal.before_cursor(), terminal.after_cursor());
        let is_bare = self.shows_only_prompt() || line == typing.anchor && since > 0;
        if line.ends_with("^H") {
            EraseEffect::ShownAsCarets
        } else if !right.is_empty() && right != typing.right_of_anchor || self.holds_text_after_bare_prompt() {
            EraseEffect::TextRightOfCursor
        } else if is_bare || answer.contains(['\x08', '\x1b']) {
            EraseEffect::Erased
        } else {
            EraseEffect::None
        }
    }

    /// Whether nothing stands between a prompt and the cursor.
    pub fn shows_only_prompt(&self) -> bool {
        let (line, prompts) = (self.line(), &self.far_side.prompts);
        prompts.ends(&line) || prompts.current().is_none() && wording::is_prompt_shaped(&line)
    }

    /// Coloured text right of the cursor passes for a suggestion, but no shell makes one for an empty line.
    pub(crate) fn holds_text_after_bare_prompt(&self) -> bool {
        let (left, whole) = (self.line(), self.screen.clean().cursor_line());
        let is_touched = whole.strip_prefix(&*left).is_some_and(|right| right.starts_with(|c| c != ' '));
        is_touched && self.is_shell() && self.has_editor() && self.far_side.prompts.ends(&left)
    }

    /// What has read a space and Ctrl+B, by its echo.
    pub fn key_reader(&self) -> KeyReader {
        let heard = self.typing.as_ref().map_or("", |typing| &typing.heard);
        if heard.contains("^B") {
            return KeyReader::Driver;
        }
        // Lines of other programs may stand before and after the echo.
        let moves_back = |rest: &str| {
            rest.starts_with('\x08') || ["\x1b[D", "\x1b[1D", "\r\x1b["].iter().any(|keys| rest.starts_with(keys))
        };
        if heard.match_indices(' ').any(|(at, _)| moves_back(&heard[at + 1..])) {
            return KeyReader::Editor;
        }
        let last_line = heard.rsplit('\n').next().unwrap_or_default();
        // An editor that repaints its line returns first.
        let is_repaint =
            last_line.starts_with('\r') && !heard.contains('\n') && !self.screen.display.terminal.is_alternate();
        match last_line {
            _ if is_repaint => KeyReader::Editor,
            // agetty echoes Ctrl+B as it is. The rest of a driver's `^B` may be on its way.
            " " | " \x02" | " ^" => KeyReader::Plain,
            _ => KeyReader::Silent,
        }
    }
}
