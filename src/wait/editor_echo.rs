//! The echo of a line that went to a shell's editor, known by where the editor let go of it. fish and yash draw a long
//! line many times, in pieces that no search for its text would find.

use std::time::Instant;

use crate::console::Observer;
use crate::console::display::{Display, EditorEnd};
use crate::console::timing::{ECHO_STALL, LONGEST_ECHO};

pub struct EditorEcho {
    /// That of the sent line.
    pub number: u64,
    /// None while the editor is at work.
    pub end: Option<EditorEnd>,
    place: u64,
    sent_at: Instant,
}

/// Of the lines that were sent at `place` or later, the oldest first.
pub fn editor_echoes(observer: &Observer, place: u64, mentions_cue: impl Fn(&str) -> bool) -> Vec<EditorEcho> {
    let (shown, mut echoes) = (observer.shown(), Vec::new());
    for sent in observer.sent_lines.since(place) {
        if let Some(began_at) = sent.editor_began_at
            && shown.knows_editor_ends_after(began_at)
            && mentions_cue(&sent.keys.text())
        {
            let end = shown.editor_end_after(began_at);
            echoes.push(EditorEcho { number: sent.number, end, place: sent.place, sent_at: sent.at });
        }
    }
    echoes
}

impl EditorEcho {
    /// Until when its end is waited for. A program may merely have left the editor's mode on.
    pub fn awaited_until(&self, observer: &Observer) -> Option<Instant> {
        let due = (observer.screen.last_received + ECHO_STALL).min(self.sent_at + LONGEST_ECHO);
        if observer.now < due { Some(due) } else { None }
    }

    /// Puts a NUL for each byte of its rows in `text`, which is the transcript's end and the unfinished line.
    pub fn blot(&self, text: &mut String, shown: &Display) {
        let text_end = shown.line_offset() + shown.unfinished().len() as u64;
        let index =
            |offset| text.floor_char_boundary(text.len().saturating_sub(text_end.saturating_sub(offset) as usize));
        let start = index(self.place);
        let end = match self.end {
            Some(EditorEnd { line_offset, is_within_line: true, .. }) => {
                let row = index(line_offset);
                text[row..].find('\n').map_or(text.len(), |length| row + length)
            }
            // Its last line ending stays, so that `^` matches after it.
            Some(EditorEnd { line_offset, .. }) => text[..index(line_offset)].trim_end_matches('\n').len(),
            None => text.len(),
        };
        if start < end {
            text.replace_range(start..end, &"\0".repeat(end - start));
        }
    }
}
