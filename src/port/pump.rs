//! Reads the link for as long as the port lives, through unplugs and releases.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;

use super::{Port, Shared, Wanted};
use crate::base::error::Code;
use crate::base::line_settings::{FlowControl, Outputs};
use crate::host::diagnostics;
use crate::journal::event::Event;
use crate::link::replug::{Identity, ReturnWatch};
use crate::link::{self, Address, Link, Reader};

const READ_BYTES: usize = 16 * 1024;
const SMALLEST_READ: usize = 64;
/// What one read may cost the other ports. Some output costs a hundred times as much as plain lines do.
const TIME_SLICE: Duration = Duration::from_micros(300);
const SHORT_LIFE: Duration = Duration::from_secs(2);

pub async fn run(port: Arc<Port>, mut reader: Reader, mut identity: Identity, outputs: Outputs) {
    let mut short_lives = 0;
    loop {
        let opened = Instant::now();
        // Beside the reading, which must not wait for a list of ports.
        let identifying = tokio::task::spawn_blocking(move || identity.completed());
        tokio::select! {
            failure = receive(&port, &mut reader) => if let Some(cause) = failure {
                diagnostics::error(format!("{} was lost: {cause}.", port.name));
            },
            () = port.answer_queries() => {}
        }
        let was_released = take_down(&port, reader).await;
        let Ok(completed) = identifying.await else { return };
        identity = completed;
        short_lives = if opened.elapsed() < SHORT_LIFE { short_lives + 1 } else { 0 };
        let watch = ReturnWatch::new(&identity).backed_off(short_lives);
        let returning = await_return(&port, &mut identity, watch, was_released, outputs);
        let Some((link, address)) = returning.await else { return };
        *port.writer.lock().await = Some(link.writer);
        reader = link.reader;
        port.update(|shared| {
            shared.control = Some(link.control);
            (shared.node, shared.outputs, shared.is_breaking) = (address.resolved(), outputs, false);
            shared.reopen_error = None;
            shared.record(Event::Returned { node: address.to_string(), was_released });
        });
    }
}

/// Returns when the device is no longer wanted, or with the cause when it has gone.
async fn receive(port: &Port, reader: &mut Reader) -> Option<String> {
    let (mut buffer, mut slice) = (vec![0; READ_BYTES], READ_BYTES);
    loop {
        let (room, next_change) = port.look(|shared| (shared.room(), shared.next_change()));
        let room = room?.min(slice);
        if room == 0 {
            port.update(Shared::note_pause);
        }
        let count = tokio::select! {
            biased;
            () = port.steer.notified() => 0,
            read = reader.read(&mut buffer[..room]), if room > 0 => match read {
                Ok(0) => return Some("it was unplugged, or the other end hung up".into()),
                Err(cause) => return Some(cause.to_string()),
                Ok(count) => count,
            },
            // The next look lets the time pass.
            () = sleep_until(next_change) => 0,
        };
        let began = Instant::now();
        if count > 0 {
            port.update(|shared| shared.take_in(&buffer[..count]));
        }
        slice = next_slice(slice, count, began.elapsed());
        // Whoever waits for these bytes answers before more are read.
        tokio::task::yield_now().await;
    }
}

/// How much to read next, after `count` bytes have taken this long.
fn next_slice(slice: usize, count: usize, taken: Duration) -> usize {
    if taken <= TIME_SLICE / 2 {
        return (slice * 2).min(READ_BYTES);
    }
    // A short read may have been slow for another reason, such as a pattern's first use.
    if taken <= TIME_SLICE || count < slice.min(1024) {
        return slice;
    }
    // The time may have gone to another process, and a port that is cut to a trickle for that would fall behind.
    let fitting = (count as f64 * TIME_SLICE.div_duration_f64(taken)) as usize;
    fitting.max(count / 4).clamp(SMALLEST_READ, READ_BYTES)
}

/// For ever, if nothing is due.
pub async fn sleep_until(due: Option<Instant>) {
    match due {
        Some(due) => tokio::time::sleep_until(due.into()).await,
        None => std::future::pending().await,
    }
}

impl Shared {
    /// How much may be read now; none if the link is not wanted.
    fn room(&self) -> Option<usize> {
        if self.wanted != Wanted::Open {
            return None;
        }
        if self.attachments.hold_console() {
            return Some(READ_BYTES);
        }
        let unread = |cursor: u64| (self.received_end() - cursor) as usize;
        let limits = self
            .attachments
            .byte_readers()
            .map(|reader| reader.options.buffer_size.saturating_sub(unread(reader.cursor)));
        Some(limits.fold(READ_BYTES, usize::min))
    }

    fn note_pause(&mut self) {
        if self.settings.flow_control == FlowControl::None {
            for reader in self.attachments.byte_readers_mut() {
                reader.has_paused = true;
            }
        }
    }
}

/// Returns whether that was a release.
async fn take_down(port: &Port, reader: Reader) -> bool {
    let (control, wanted) = port.update(|shared| {
        shared.replies.clear();
        shared.guarded(|observed| observed.release_held(Instant::now()));
        match shared.wanted {
            Wanted::Open => {
                shared.record(Event::Unplugged);
                for reader in shared.attachments.byte_readers_mut() {
                    reader.was_unplugged = true;
                }
            }
            Wanted::Released => _ = shared.record(Event::Released),
            Wanted::Closed => {}
        }
        (shared.control.take(), shared.wanted)
    });
    drop((reader, port.writer.lock().await.take()));
    if let Some(control) = control {
        control.close().await;
        link::close_device(control).await;
    }
    port.update(|shared| shared.holds_device = false);
    wanted == Wanted::Released
}

/// None once the port has been closed. It renews `identity`.
async fn await_return(
    port: &Port,
    identity: &mut Identity,
    mut watch: ReturnWatch,
    was_released: bool,
    outputs: Outputs,
) -> Option<(Link, Address)> {
    // A pseudo-terminal that we let go of is still the same one, unlike one that went away.
    let mut is_unchanged = was_released && matches!(*identity, Identity::Link(..) | Identity::Unrepeatable);
    loop {
        let wanted = port.look(|shared| shared.wanted);
        tokio::select! {
            () = port.steer.notified(), if wanted != Wanted::Closed => watch = ReturnWatch::new(identity),
            () = watch.next_chance(), if wanted == Wanted::Open => {}
            else => return None,
        }
        if port.look(|shared| shared.wanted) != Wanted::Open {
            continue;
        }
        let (known, is_just_flashed) = (identity.clone(), port.is_just_flashed());
        let find = move || known.find().or_else(|| is_just_flashed.then(|| known.find_successor())?);
        let (address, renewed) = match tokio::task::spawn_blocking(find).await.ok()? {
            Some(found) => found,
            None if is_unchanged => (port.address.clone(), identity.clone()),
            None => continue,
        };
        let settings = port.update(|shared| {
            shared.holds_device = true;
            shared.settings
        });
        // A server may take long to answer. A driver's call is left to end, so that the device is known to be free.
        let is_remote = !matches!(address, Address::Serial(_));
        let opened = tokio::select! {
            opened = address.open(settings, outputs) => opened,
            () = is_unwanted(port), if is_remote => {
                port.update(|shared| shared.holds_device = false);
                continue;
            }
        };
        let error = match opened {
            Ok(link) => {
                *identity = renewed;
                return Some((link, address));
            }
            Err(error) => error,
        };
        diagnostics::error(format!("{} could not be reopened. {error}", port.name));
        is_unchanged &= error.code == Code::Busy;
        if error.code == Code::Busy {
            watch.look_again_soon();
        }
        port.update(|shared| (shared.holds_device, shared.reopen_error) = (false, Some(error)));
    }
}

async fn is_unwanted(port: &Port) {
    let mut changes = port.changes();
    while port.look(|shared| shared.wanted) == Wanted::Open {
        let _ = changes.changed().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::Author;
    use crate::console::conversation::Wire;
    use crate::journal::event::Options;
    use crate::log::FolderClaim;
    use crate::port::{Cancel, ConsoleFiles, Handle};

    #[tokio::test]
    async fn a_panic_in_one_console_resets_it_and_spares_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let mut wires = Vec::new();
        for name in ["faulty", "sound"] {
            let port = Port::open(name.into(), Address::Loop, Default::default(), Outputs::default()).await.unwrap();
            let log_folder = FolderClaim::take(folder.path().join(name)).unwrap();
            let files = ConsoleFiles {
                log_folder,
                keep: Default::default(),
                lost_lines: 0,
                last_use: None,
                size_marker: None,
                terminal_settings: folder.path().join("terminal"),
            };
            let options = Options { prompt_regex: Some("ready:".into()), ..Options::default() };
            port.start_console(options, files).unwrap();
            wires.push(Handle::new(port, Author::Person, name.into(), Cancel::default()));
        }
        let patience = Duration::from_secs(60);
        // No terminal has this size, and the emulator does not expect it.
        wires[0].record(Event::Resized { cols: 0, rows: 0 });
        assert_eq!([wires[0].port.repaints().0, wires[1].port.repaints().0], [1, 0]);
        for wire in &mut wires {
            wire.write(b"after").await.unwrap();
            assert!(wire.holds_within(patience, |observer| observer.line() == "after").await.unwrap());
            wire.write(b"\r\nready:").await.unwrap();
            assert!(wire.holds_within(patience, |observer| observer.prompt() == Some("ready:")).await.unwrap());
        }
    }
}
