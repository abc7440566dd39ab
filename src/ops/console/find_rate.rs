//! `serial_control` `baud` with no rate: finds the device's by listening at one rate after another.

use std::time::{Duration, Instant};

use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;
use crate::journal::event::Event;
use crate::link::garble::{self, Reading};
use crate::port::Handle;

pub const PATIENCE: Duration = Duration::from_millis(4500);
/// An adapter may still hand over what it took at the rate before.
const SETTLING: Duration = Duration::from_millis(40);

/// Leaves the port at the rate that was found, or else at its own.
pub async fn find_rate(wire: &mut Handle, patience: Duration) -> Result<u32> {
    let (present, deadline) = (wire.port.settings().baudrate, Instant::now() + patience);
    // Garbage stays off the screen and out of the log, and can't be taken for a query that the terminal answers.
    wire.record(Event::BinaryBegan);
    let mut has_heard = false;
    let found = search(wire, present, deadline, &mut has_heard).await;
    let text = if let Ok(Some((_, text))) = &found { format!("\r\n{text}") } else { String::new() };
    if text.is_empty() && wire.port.settings().baudrate != present {
        wire.set_baudrate(present).await?;
    }
    wire.record(Event::BinaryEnded { text, is_exact: true });
    found?.map(|(rate, _)| rate).ok_or_else(|| {
        let cause = if has_heard { "Too little was heard that reads as text" } else { "The device said nothing" };
        Code::Mismatch.error(format!(
            "{cause}, so the rate can't be told, and stays {present}. Try while it prints, as in a boot, or give a \
             longer `timeout`."
        ))
    })
}

/// The rate, and the text that was heard at it.
async fn search(
    wire: &mut Handle,
    present: u32,
    deadline: Instant,
    has_heard: &mut bool,
) -> Result<Option<(u32, String)>> {
    let others = garble::RATES.into_iter().filter(|rate| *rate != present);
    let encoding = wire.port.observer(|observer| observer.encoding()).unwrap_or(encoding_rs::UTF_8);
    for rate in [present].into_iter().chain(others).cycle() {
        if rate != wire.port.settings().baudrate {
            match wire.set_baudrate(rate).await {
                Err(error) if error.code == Code::Unsupported => continue,
                changed => _ = changed?,
            }
            wire.sleep(SETTLING).await?;
        }
        let (start, mut first_heard) = (wire.journal(|journal| journal.received().end()), None);
        loop {
            let heard = wire.journal(|journal| journal.received().read(start, usize::MAX));
            *has_heard |= !heard.is_empty();
            match garble::reading(&heard, encoding) {
                Reading::Garbage => break,
                // A network may deliver later still, so the text must go on.
                Reading::Text { from }
                    if *first_heard.get_or_insert(heard.len()) + garble::TELLING_BYTES / 2 <= heard.len() =>
                {
                    return Ok(Some((rate, encoding.decode_without_bom_handling(&heard[from..]).0.into_owned())));
                }
                _ if wire.now() >= deadline => return Ok(None),
                _ => wire.wait(deadline).await?,
            }
        }
        if wire.now() >= deadline {
            break;
        }
    }
    Ok(None)
}
