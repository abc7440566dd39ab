//! Sequences on the modem lines. One that is cut short puts the lines back as they were.

use std::time::Duration;

use crate::base::error::{Code, Result};
use crate::base::line_settings::{Outputs, Signal, Wiring};
use crate::console::conversation::Wire;
use crate::journal::event::Event;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Lines(Outputs),
    /// Inverts the line for this long.
    Pulse(Signal, Duration),
    /// As `Pulse`. With both lines on, an ESP32 kit needs DTR off as well before RTS resets it.
    ResetBy(Signal, Duration),
    /// With both lines on, as after an open, a pulse of DTR resets an Arduino and an ESP32 kit alike.
    /// With both off the kit needs RTS, so that is pulsed next.
    Reset(Duration),
    Baud(u32),
    Esp32Bootloader,
    ArduinoBootloader,
}

/// A boot ROM reads its strapping pin well within this time of leaving reset.
const STRAP: Duration = Duration::from_millis(50);
/// An Arduino with its own USB port enters its bootloader when that is closed at this rate.
pub const BOOTLOADER_RATE: u32 = 1200;
pub const RESET_PULSE: Duration = Duration::from_millis(100);
/// Caterina calls its reset off if DTR returns sooner than its watchdog fires.
const TOUCH: Duration = Duration::from_millis(500);
/// esptool's server holds the lines for up to 650 ms, and would let IO0 go early if told to.
const SERVERS_SEQUENCE: Duration = Duration::from_millis(900);

pub async fn perform(wire: &mut impl Wire, action: Action) -> Result<()> {
    let before = levels(wire);
    let done = drive(wire, action).await;
    if done.is_err() {
        restore(wire, before).await;
    }
    done
}

pub fn levels(wire: &impl Wire) -> Outputs {
    Outputs { dtr: Some(wire.level(Signal::Dtr)), rts: Some(wire.level(Signal::Rts)) }
}

/// Setting a line takes no notice of cancellation.
pub async fn restore(wire: &mut impl Wire, levels: Outputs) {
    // It would take that for another sequence.
    if wire.wiring() == Wiring::EspServer {
        return;
    }
    for (signal, level) in levels.levels() {
        if wire.level(signal) != level {
            let _ = wire.set_signal(signal, level).await;
        }
    }
}

async fn set_each(wire: &mut impl Wire, changes: impl IntoIterator<Item = (Signal, bool)>) -> Result<()> {
    for (signal, level) in changes {
        wire.set_signal(signal, level).await?;
    }
    Ok(())
}

async fn pulse(wire: &mut impl Wire, signal: Signal, length: Duration) -> Result<()> {
    let level = wire.level(signal);
    let resets_by_server = |wire: &_| signal != Signal::Break && Wire::wiring(wire) == Wiring::EspServer;
    if resets_by_server(wire) {
        return reset_by_server(wire).await;
    }
    let held = async {
        wire.set_signal(signal, !level).await?;
        if signal != Signal::Break {
            wire.record(Event::Restarted);
        }
        wire.sleep(length).await
    }
    .await;
    // That first change has shown what kind of server it is, and has reset nothing while the other line was on.
    // DTR going on again would start download mode.
    if resets_by_server(wire) {
        held?;
        return reset_by_server(wire).await;
    }
    // Also after a failure: a change that a remote port did not confirm may have been made all the same.
    held.and(wire.set_signal(signal, level).await)
}

/// RTS without DTR holds a kit's EN low, and both off let it run. RTS off then resets a board that is wired to it alone.
async fn reset_by_rts(wire: &mut impl Wire, length: Duration) -> Result<()> {
    // The chip's own port would take the way back for a wish for download mode.
    if wire.wiring() != Wiring::Uart {
        return pulse(wire, Signal::Dtr, length).await;
    }
    wire.set_signal(Signal::Dtr, false).await?;
    wire.record(Event::Restarted);
    wire.sleep(length).await?;
    // That change has shown what kind of server it is.
    if wire.wiring() == Wiring::EspServer {
        return reset_by_server(wire).await;
    }
    wire.set_signal(Signal::Rts, false).await?;
    wire.sleep(length.max(STRAP)).await?;
    set_each(wire, [(Signal::Dtr, true), (Signal::Rts, true)]).await
}

/// DTR off ends the server's download mode, and RTS off then has it reset the chip.
async fn reset_by_server(wire: &mut impl Wire) -> Result<()> {
    set_each(wire, [(Signal::Dtr, false), (Signal::Rts, false)]).await?;
    wire.record(Event::Restarted);
    wire.sleep(RESET_PULSE).await
}

async fn drive(wire: &mut impl Wire, action: Action) -> Result<()> {
    match action {
        Action::Lines(outputs) => set_each(wire, outputs.levels()).await,
        Action::ResetBy(Signal::Rts, length) if wire.level(Signal::Dtr) && wire.level(Signal::Rts) => {
            reset_by_rts(wire, length).await
        }
        Action::Pulse(signal, length) | Action::ResetBy(signal, length) => pulse(wire, signal, length).await,
        Action::Reset(length) => {
            pulse(wire, Signal::Dtr, length).await?;
            let are_off = !wire.level(Signal::Dtr) && !wire.level(Signal::Rts);
            if are_off && wire.wiring() != Wiring::EspServer { pulse(wire, Signal::Rts, length).await } else { Ok(()) }
        }
        Action::Baud(baudrate) => wire.set_baudrate(baudrate).await.map(drop),
        Action::Esp32Bootloader if wire.wiring() == Wiring::EspUsbJtag => enter_download_mode_by_usb(wire).await,
        Action::Esp32Bootloader => enter_download_mode(wire).await,
        Action::ArduinoBootloader => touch_at_1200_baud(wire).await,
    }
}

/// RTS holds EN low. Then DTR holds IO0 low while EN is let go.
async fn enter_download_mode(wire: &mut impl Wire) -> Result<()> {
    set_each(wire, [(Signal::Dtr, false), (Signal::Rts, true)]).await?;
    wire.sleep(RESET_PULSE).await?;
    set_each(wire, [(Signal::Dtr, true), (Signal::Rts, false)]).await?;
    wire.sleep(if wire.wiring() == Wiring::EspServer { SERVERS_SEQUENCE } else { STRAP }).await?;
    wire.set_signal(Signal::Dtr, false).await
}

/// The chip notes DTR alone as a wish for download mode, and forgets it when both lines are off. So
/// the way to the reset, which is RTS alone, leads through both being on.
async fn enter_download_mode_by_usb(wire: &mut impl Wire) -> Result<()> {
    let steps: [&[_]; 3] = [
        &[(Signal::Rts, false), (Signal::Dtr, false)],
        &[(Signal::Dtr, true)],
        &[(Signal::Rts, true), (Signal::Dtr, false)],
    ];
    for changes in steps {
        set_each(wire, changes.iter().copied()).await?;
        wire.sleep(RESET_PULSE).await?;
    }
    wire.set_signal(Signal::Rts, false).await
}

/// The board drops off the bus as it resets, which is success, and makes whichever step comes next fail.
/// Some boards reset at the new rate, others when DTR goes off, and MicroPython when both lines are off.
async fn touch_at_1200_baud(wire: &mut impl Wire) -> Result<()> {
    let before = levels(wire);
    let baudrate = match wire.set_baudrate(BOOTLOADER_RATE).await {
        Err(_) if drops_off(wire).await => return Ok(()),
        changed => changed?,
    };
    let touched = async {
        set_each(wire, [(Signal::Dtr, true), (Signal::Rts, false), (Signal::Dtr, false)]).await?;
        wire.sleep(TOUCH).await?;
        wire.set_baudrate(baudrate).await?;
        set_each(wire, before.levels()).await
    }
    .await;
    if touched.is_ok() {
        return Ok(());
    }
    let has_reset = drops_off(wire).await;
    // Or it would be reopened at 1200, and reset again.
    let restored = wire.set_baudrate(baudrate).await.map(drop);
    if has_reset { restored } else { touched }
}

async fn drops_off(wire: &mut impl Wire) -> bool {
    wire.sleep(TOUCH).await.is_err_and(|error| error.code == Code::Unplugged)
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
            Self::Pulse(signal, _) | Self::ResetBy(signal, _) => write!(f, "reset ({})", name(signal)),
            Self::Reset(_) => f.write_str("reset"),
            Self::Baud(baudrate) => write!(f, "baud rate {baudrate}"),
            Self::Esp32Bootloader => f.write_str("ESP32 bootloader"),
            Self::ArduinoBootloader => f.write_str("Arduino bootloader"),
        }
    }
}
