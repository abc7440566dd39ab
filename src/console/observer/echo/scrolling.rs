//! Editors that keep to one row, and so show only the end of a long line.
//!
//! Such a line is typed in pieces that are each seen together with the text before them. Whether an
//! editor scrolls is known only once a line has passed its margin, so that is approached in such pieces too.

use super::rows::USUAL_WIDTH;
use crate::console::observer::Observer;
use crate::console::wording;

const PIECE: usize = 8;
/// So much of the text before a piece must show with it, to prove that nothing between them was lost.
const OVERLAP: usize = 8;
/// Editors begin to scroll up to this far from the margin.
const BEFORE_MARGIN: usize = 10;
const WIDEST_UNSEEN_PROMPT: usize = 40;
/// What editors put in the place of text that is out of sight.
pub const MARKERS: [char; 7] = ['<', '>', '$', '.', '*', '+', '…'];

/// Whether `typed` would end the same if it had lost `lost` bytes.
fn repeats(typed: &[u8], lost: usize) -> bool {
    typed.len() >= OVERLAP + lost && typed[..typed.len() - lost].ends_with(&typed[typed.len() - OVERLAP..])
}

/// Whether a row that is only half drawn, or not drawn anew at all, could seem to end as `typed` does.
pub fn ends_in_run(typed: &str) -> bool {
    (1..USUAL_WIDTH).any(|lost| repeats(typed.as_bytes(), lost))
}

impl Observer {
    /// How many bytes may follow `typed` before their echo must be looked at.
    pub fn room_for_piece(&self, typed: &str) -> usize {
        let Some(typing) = &self.typing else { return usize::MAX };
        let (anchor, column) = (typing.anchor.as_str(), typing.column_after(typed));
        let early = BEFORE_MARGIN + if anchor.is_empty() { WIDEST_UNSEEN_PROMPT } else { 0 };
        let cols = self.screen.display.terminal.size().0;
        let margins = [USUAL_WIDTH.min(cols), USUAL_WIDTH.max(cols)];
        let Some(margin) = margins.into_iter().find(|margin| self.far_side.prompts.widest_echo <= *margin) else {
            return usize::MAX;
        };
        match margin.saturating_sub(early).checked_sub(column) {
            Some(room) if room > 0 => room,
            _ => (1..=PIECE).take_while(|&lost| !repeats(typed.as_bytes(), lost)).last().unwrap_or(1),
        }
    }

    /// Whether the editor's row may be full with `typed`.
    pub fn reaches_margin(&self, typed: &str) -> bool {
        self.typing.as_ref().is_some_and(|typing| typing.column_after(typed).is_multiple_of(USUAL_WIDTH))
    }

    /// Whether the row is the end of `typed`, with enough of it before the last `piece` bytes.
    pub fn has_scrolled_to(&self, typed: &str, piece: usize) -> bool {
        let Some(typing) = &self.typing else { return false };
        let (before, last) = typed.split_at(typed.len() - piece);
        let would_hide_loss = last.chars().nth(1).is_some() && (1..=piece).any(|lost| repeats(before.as_bytes(), lost));
        if would_hide_loss || typing.has_line_break() {
            return false;
        }
        let wide = typing.last_repaint();
        let terminal = wide.as_ref().unwrap_or(self.screen.clean());
        let (line, right) = (terminal.before_cursor(), terminal.after_cursor());
        let common = line.chars().rev().zip(typed.chars().rev()).take_while(|(shown, sent)| shown == sent);
        let length: usize = common.map(|(shown, _)| shown.len_utf8()).sum();
        let head = &line[..line.len() - length];
        let is_prompt = |head: &str| match typing.anchor.as_str() {
            "" => head.is_empty() || wording::is_prompt_shaped(head.trim_end()),
            // The window may begin with the character that the prompt ends in.
            anchor => anchor.starts_with(head),
        };
        let is_explained = is_prompt(head) || is_prompt(head.trim_end().trim_end_matches(MARKERS));
        // A line that shows from its start has not scrolled, and must be whole.
        let has_lost_start = length < typed.len() && line.len() < typing.anchor.len() + typed.len();
        is_explained
            && has_lost_start
            && length >= piece + OVERLAP
            && right.trim().chars().all(|c| MARKERS.contains(&c))
    }
}
