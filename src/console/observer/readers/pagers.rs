//! Knows a pager that waits for its key.

use super::TAIL_BYTES;
use crate::base::pattern::fixed;
use crate::console::observer::Observer;
use crate::console::profile::matches;
use crate::console::wording;

/// No pager stops sooner, on any screen.
const SHORTEST_PAGE: usize = 10;

impl Observer {
    pub(crate) fn pager_key_for(&self, line: &str) -> Option<u8> {
        let is_printed = |at: usize| self.running_command().is_some_and(|command| command.contains(line[at..].trim()));
        match (self.whole_line_pager_key(line), wording::pager_within(line)) {
            (None, Some(at)) if !is_printed(at) => Some(b' '),
            (key, _) => key,
        }
    }

    fn whole_line_pager_key(&self, line: &str) -> Option<u8> {
        if matches(&self.far_side.profile().pager, line) {
            return Some(b' ');
        }
        // A lone colon also begins each line of a hex file. `less` clears the rest of the row after its own.
        let raw = &self.screen.line.raw;
        let is_less = raw.contains("\x1b[K") && self.line.job().is_some_and(|job| job.has_output());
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
        let has_page = !self.is_shell() && self.line.job().is_some_and(|job| job.output.lines >= SHORTEST_PAGE);
        wording::pager_key(line).or_else(|| wording::wordy_pager_key(line).filter(|_| has_page))
    }

    /// After a last page that is full, `less` learns of the end only at our key, and says so on the same row.
    pub(crate) fn end_of_turned_pager(&self) -> Option<String> {
        let (shown, line) = (self.line.job()?.output.pager.shown.as_ref()?, self.screen.clean().before_cursor());
        (line != *shown && wording::pager_key(&line) == Some(b'q')).then(|| line.into_owned())
    }

    pub(crate) fn pager_line(&self) -> String {
        self.end_of_turned_pager().unwrap_or_else(|| self.pending())
    }

    pub(crate) fn turn_page(&mut self) {
        let pending = self.pager_line();
        // The pager's erasure may wipe the start of the line as well.
        let is_whole_line = self.whole_line_pager_key(&pending).is_some();
        let start = if is_whole_line { "" } else { &pending[..wording::pager_within(&pending).unwrap_or(0)] };
        self.collect_unfinished(start);
        if let Some(job) = self.line.job_mut() {
            if !start.is_empty() {
                job.output.reported = start.to_owned();
            }
            (job.output.pager.shown, job.output.pager.has_our_key) = (Some(pending), true);
        }
    }
}
