//! Sequences on the modem lines. One that is cut short puts the lines back as they were.

use std::time::Duration;

use crate::console::conversation::Wire;
use crate::error::{Code, Result};
use crate::line::{Outputs, Signal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Lines(Outputs),
    /// Inverts the line for this long.
    Pulse(Signal, Duration),
    /// With both lines on, as after an open, a pulse of DTR resets an Arduino and an ESP32 kit alike.
    /// With both off the kit needs RTS, so that is pulsed next.
    Reset(Duration),
    Baud(u32),
    Esp32Bootloader,
    ArduinoBootloader,
}

/// A boot ROM reads its strapping pin well within this time of leaving reset.
const STRAP: Duration = Duration::from_millis(50);
pub const RESET_PULSE: Duration = Duration::from_millis(100);
/// Caterina calls its reset off if DTR returns sooner than its watchdog fires.
const TOUCH: Duration = Duration::from_millis(500);

pub async fn perform(wire: &mut impl Wire, action: Action) -> Result<()> {
    let before = levels(wire);
    let done = drive(wire, action).await;
    if done.is_err() {
        restore(wire, before).await;
    }
    done
}

pub fn levels(wire: &impl Wire) -> [(Signal, bool); 2] {
    [Signal::Dtr, Signal::Rts].map(|signal| (signal, wire.level(signal)))
}

/// Setting a line takes no notice of cancellation.
pub async fn restore(wire: &mut impl Wire, levels: [(Signal, bool); 2]) {
    for (signal, level) in levels {
        if wire.level(signal) != level {
            let _ = wire.set_signal(signal, level).await;
        }
    }
}

async fn pulse(wire: &mut impl Wire, signal: Signal, length: Duration) -> Result<()> {
    let level = wire.level(signal);
    let held = async {
        wire.set_signal(signal, !level).await?;
        wire.sleep(length).await
    }
    .await;
    // Also after a failure: a change that a remote port did not confirm may have been made all the same.
    held.and(wire.set_signal(signal, level).await)
}

async fn drive(wire: &mut impl Wire, action: Action) -> Result<()> {
    match action {
        Action::Lines(outputs) => {
            for (signal, level) in outputs.levels() {
                wire.set_signal(signal, level).await?;
            }
            Ok(())
        }
        Action::Pulse(signal, length) => pulse(wire, signal, length).await,
        Action::Reset(length) => {
            pulse(wire, Signal::Dtr, length).await?;
            let are_off = levels(wire).iter().all(|(_, level)| !level);
            if are_off { pulse(wire, Signal::Rts, length).await } else { Ok(()) }
        }
        Action::Baud(baudrate) => wire.set_baudrate(baudrate).await.map(drop),
        Action::Esp32Bootloader => {
            // RTS holds EN low; then DTR holds IO0 low while EN is let go.
            for (dtr, rts, hold) in [(false, true, RESET_PULSE), (true, false, STRAP)] {
                wire.set_signal(Signal::Dtr, dtr).await?;
                wire.set_signal(Signal::Rts, rts).await?;
                wire.sleep(hold).await?;
            }
            wire.set_signal(Signal::Dtr, false).await
        }
        Action::ArduinoBootloader => {
            let (dtr, baudrate) = (wire.level(Signal::Dtr), wire.set_baudrate(1200).await?);
            let touched = async {
                wire.set_signal(Signal::Dtr, true).await?;
                wire.set_signal(Signal::Dtr, false).await?;
                wire.sleep(TOUCH).await
            }
            .await;
            // The board drops off the bus as it resets, which is success. It must not be reopened at 1200.
            let restored = wire.set_baudrate(baudrate).await.and(wire.set_signal(Signal::Dtr, dtr).await);
            touched.and(restored).or_else(|error| if error.code == Code::Unplugged { Ok(()) } else { Err(error) })
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = |signal: Signal| format!("{signal:?}").to_uppercase();
        match *self {
            Self::Lines(outputs) => {
                let levels = outputs
                    .levels()
                    .map(|(signal, level)| format!("{} {}", name(signal), if level { "on" } else { "off" }));
                f.write_str(&levels.collect::<Vec<_>>().join(", "))
            }
            Self::Pulse(Signal::Break, _) => f.write_str("BREAK"),
            Self::Pulse(signal, _) => write!(f, "reset ({})", name(signal)),
            Self::Reset(_) => f.write_str("reset"),
            Self::Baud(baudrate) => write!(f, "baud rate {baudrate}"),
            Self::Esp32Bootloader => f.write_str("ESP32 bootloader"),
            Self::ArduinoBootloader => f.write_str("Arduino bootloader"),
        }
    }
}
