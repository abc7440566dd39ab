//! A remote guest's DTR and RTS. Pure.
//!
//! esptool enters an ESP32's bootloader by changing both lines at once, but pyserial waits 50 to 100 ms after each request.
//! So a change of DTR waits for that of RTS, and the two are made together.

use std::time::{Duration, Instant};

use crate::base::line_settings::Signal;

const PAIRING: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Lines {
    /// The level of DTR that was asked for and is not yet set, and when to set it alone.
    waiting: Option<(bool, Instant)>,
}

impl Lines {
    /// Returns the changes to make now. `dtr` is that line's real level.
    pub fn ask(&mut self, signal: Signal, level: bool, dtr: bool, now: Instant) -> Vec<(Signal, bool)> {
        if signal != Signal::Dtr {
            return self.take().into_iter().chain([(signal, level)]).collect();
        }
        if level == self.dtr().unwrap_or(dtr) {
            return Vec::new();
        }
        let earlier = self.take();
        self.waiting = Some((level, now + PAIRING));
        earlier.into_iter().collect()
    }

    pub fn dtr(&self) -> Option<bool> {
        Some(self.waiting?.0)
    }

    pub fn due(&self) -> Option<Instant> {
        Some(self.waiting?.1)
    }

    pub fn take(&mut self) -> Option<(Signal, bool)> {
        Some((Signal::Dtr, self.waiting.take()?.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Signal::{Dtr, Rts};

    #[test]
    fn esptools_two_lines_change_together_and_a_pulse_of_one_keeps_a_length() {
        let (mut lines, now) = (Lines::default(), Instant::now());
        assert_eq!(lines.ask(Dtr, true, false, now), []);
        assert_eq!(lines.ask(Rts, false, false, now), [(Dtr, true), (Rts, false)]);
        // It sets DTR again after each change of RTS.
        assert_eq!((lines.ask(Dtr, true, true, now), lines.due()), (vec![], None));

        assert_eq!(lines.ask(Dtr, false, true, now), []);
        assert_eq!(lines.ask(Dtr, true, true, now), [(Dtr, false)]);
        assert_eq!((lines.due(), lines.take()), (Some(now + PAIRING), Some((Dtr, true))));
    }
}
