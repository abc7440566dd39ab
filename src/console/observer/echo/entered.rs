//! The echo of a line that has been entered. An editor may still draw it, and the output begins only behind that.

use crate::base::pattern::fixed;
use crate::console::observer::line::job::Job;
use crate::console::observer::screen::Screen;
use crate::term::without_sequences;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum EchoPhase {
    /// It was checked, and the line feed that ends it is still to come.
    Seen,
    /// The device may yet repeat the command.
    #[default]
    Possible,
    Over,
}

#[derive(Default)]
pub struct EnteredEcho {
    pub phase: EchoPhase,
    /// The start of the cursor's line that is no output: the prompt and the echo.
    pub shown: String,
    /// Where Enter came in the raw text of the cursor's line, and the cursor's column then.
    pub enter_offset: usize,
    pub enter_column: usize,
    /// An editor announced itself for this line, and has not said yet that it has the line.
    pub is_in_editor: bool,
    /// The editor has gone up to draw the line once more, so the echo lasts until it says that it has the line.
    pub is_repainting: bool,
    /// The row below held text, such as the rest of a suggestion.
    pub had_text_below: bool,
}

impl EnteredEcho {
    /// Whether the cursor was moved up since Enter. `raw` is the cursor's line, as received.
    pub fn has_gone_up(&self, raw: &str) -> bool {
        fixed!(r"\x1b\[[0-9]*A").is_match(raw.get(self.enter_offset..).unwrap_or_default())
    }

    /// `before` stands left of the cursor, and is the echo's last row unless it is empty.
    pub fn editor_left(&mut self, before: &str) {
        self.is_in_editor = false;
        if std::mem::take(&mut self.is_repainting) && self.phase == EchoPhase::Seen {
            before.clone_into(&mut self.shown);
            self.phase = if before.is_empty() { EchoPhase::Over } else { EchoPhase::Seen };
        }
    }
}

impl Job {
    /// The part of the unfinished line that came after the command.
    pub fn pending<'a>(&self, line: &'a str) -> &'a str {
        match line.strip_prefix(&self.echo.shown) {
            Some(rest) => rest,
            None if self.echo.phase == EchoPhase::Seen => "",
            None => line,
        }
    }

    /// The part of a finished line that is output, if it is an output line at all.
    pub fn output_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let after = |prefix: &str| line.strip_prefix(prefix).or_else(|| line.strip_prefix(prefix.trim_end()));
        let command = self.command().trim();
        if self.echo.phase != EchoPhase::Over {
            let is_redrawn = || line.trim_end().ends_with(command) || self.echo.shown.contains(line.trim());
            return match after(&self.echo.shown) {
                Some(rest) if rest.trim_matches([' ', '*']).is_empty() || rest.trim() == command => None,
                // Forth echoes Enter as a space.
                Some(rest) if self.echo.phase == EchoPhase::Seen => Some(rest.strip_prefix(' ').unwrap_or(rest)),
                Some(rest) => Some(rest),
                None if self.echo.phase == EchoPhase::Seen && command.contains(line.trim()) || is_redrawn() => None,
                None => Some(line),
            };
        }
        let shown = self.output.pager.shown.as_deref().unwrap_or(&self.echo.shown);
        match after(shown) {
            Some(_) if shown.trim().is_empty() => Some(line),
            Some(rest) if rest.trim().is_empty() => None,
            Some(rest) => Some(rest),
            None => Some(line),
        }
    }

    /// For an editor that says when it has the line. One that fills its last row has had its line feed already.
    pub fn notice_repaint(&mut self, raw: &str) {
        if (self.echo.phase == EchoPhase::Seen || self.echo.is_in_editor && !self.has_output())
            && self.echo.has_gone_up(raw)
        {
            (self.echo.is_repainting, self.echo.phase) = (true, EchoPhase::Seen);
        }
    }

    /// Whether a finished line is one that the editor has drawn on its way out.
    pub fn is_editors_row(&self, line: &str, screen: &Screen, is_shell: bool) -> bool {
        let (raw, echo) = (&screen.line.raw, &self.echo);
        if echo.phase == EchoPhase::Seen {
            // A suggestion may come after Enter. A doubled key would have moved the cursor.
            let is_where_entered =
                is_shell && echo.enter_column > 0 && screen.clean().returned_from() == echo.enter_column;
            let since_enter = without_sequences(raw.get(echo.enter_offset..).unwrap_or_default());
            return is_where_entered || since_enter.chars().all(|c| c == ' ' || c.is_control());
        }
        let is_wiped = echo.had_text_below && line.is_empty() && raw.contains("\x1b[K");
        let command = self.command().trim();
        let is_drawn_again = !command.is_empty() && line.ends_with(command) && echo.has_gone_up(raw);
        !self.has_output() && (is_wiped || is_drawn_again)
    }
}
