//! What a restart does to a stream of readings: it cuts a line short, and prints banners that look like readings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::prefix;
use crate::base::pattern::fixed;
use crate::journal::event::AlertKind;
use crate::sift::level::sign_in;

const MOST_FORMS: usize = 64;
const LONGEST_FORM: usize = 24;

/// Whether it has a line of a boot or a crash in it, perhaps behind the start of a reading.
pub fn is_restart(line: &str) -> bool {
    matches!(sign_in(line), Some(AlertKind::Reboot | AlertKind::Crash))
        || fixed!(r"ets [A-Z][a-z]{2} +[0-9]+ 20[0-9]{2}").is_match(line)
}

/// A line of Espressif's ROMs and start-up code, or one that states a setting of the board.
pub fn is_banner(module: &str, text: &str) -> bool {
    fixed!(r"^(?:boot(?:[._][0-9a-z]+)?|esp_image|cpu_start|(?:app|heap|efuse)_init|spi_flash|spiram|(?:[a-z]+_)?psram)$")
        .is_match(module)
        || fixed!(
            r"^(?:load[: ]0x[0-9a-f]{8},|configsip:|clk_drv:|SPIWP:|mode:[DQ](?:IO|OUT),|Saved PC:|entry 0x|ho [0-9]+ tail |c(?:hk)?sum 0x",
            r"|(?i-u:(?:[a-z]+ )?(?:baud(?: ?rate)?|version|revision|build|chip ?id|flash size)) *[:=][^:=]*$)"
        )
        .is_match(text)
}

pub enum Passed {
    /// With its time.
    Whole(f64, String),
    Cut(f64, String),
}

/// Holds back a line that is shorter than the last of its form, until the next shows whether a restart has cut it.
#[derive(Default, Serialize, Deserialize)]
pub struct CutLines {
    held: Option<(f64, String)>,
    /// By what stands before a line's first digit.
    lengths: BTreeMap<String, usize>,
}

impl CutLines {
    pub fn pass(&mut self, time: f64, line: &str) -> Vec<Passed> {
        let settle = |(time, held)| if is_restart(line) { Passed::Cut(time, held) } else { Passed::Whole(time, held) };
        let mut passed = Vec::from_iter(self.held.take().map(settle));
        if self.is_short(line) {
            self.held = Some((time, line.into()));
        } else {
            passed.push(Passed::Whole(time, line.into()));
        }
        passed
    }

    /// Gives up the line that is held, if it came before `time`.
    pub fn release(&mut self, time: f64) -> Option<Passed> {
        self.held.take_if(|held| held.0 < time).map(|(time, line)| Passed::Whole(time, line))
    }

    fn is_short(&mut self, line: &str) -> bool {
        let (_, text) = prefix::split(line);
        let Some(digit) = text.find(|sign: char| sign.is_ascii_digit()) else { return false };
        let form = text[..text.floor_char_boundary(digit.min(LONGEST_FORM))].trim_end_matches(['-', ' ']);
        if self.lengths.len() == MOST_FORMS && !self.lengths.contains_key(form) {
            self.lengths.clear();
        }
        let last = self.lengths.insert(form.into(), text.len());
        last > Some(text.len()) && text.ends_with(|sign: char| sign.is_ascii_digit() || sign == '.')
    }
}
