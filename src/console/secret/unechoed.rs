//! An answer to a question may be a secret in any words, such as `PIN for token: `. So the journal holds stars for
//! it until the device has shown it.

use crate::console::display::{Display, Place};
use crate::console::wording;
use crate::journal::event::Author;

/// Keys that stand in the journal as stars.
pub struct Withheld {
    pub offset: u64,
    pub keys: Vec<u8>,
    pub by: Author,
}

#[derive(Default)]
pub struct Unechoed {
    writes: Vec<Withheld>,
    /// Where the first of them was typed.
    place: Place,
}

impl Unechoed {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn add(&mut self, write: Withheld, display: &Display) {
        if self.writes.is_empty() {
            self.place = display.place();
        }
        self.writes.push(write);
    }

    /// Returns the keys if they have proved to be no secret. If the answer `is_over`, they are forgotten in any case.
    pub fn settle(&mut self, display: &Display, is_over: bool) -> Vec<Withheld> {
        let keys = self.writes.iter().flat_map(|write| &write.keys).filter(|key| !key.is_ascii_control());
        let text = String::from_utf8_lossy(&keys.copied().collect::<Vec<u8>>()).into_owned();
        let shown = display.since(&self.place).0;
        // The echo is on the question's own line.
        let is_over = is_over || shown.contains('\n');
        if shown.contains(&text) || is_over && wording::is_short_answer(&text) {
            return std::mem::take(&mut self.writes);
        }
        if is_over {
            self.writes.clear();
        }
        Vec::new()
    }
}
