//! One caller's stream of bytes from a port.

use std::time::{Duration, Instant};

use super::{Handle, Port, Shared};
use crate::base::error::{Code, Error, Result};
use crate::console::conversation::Wire;
use crate::frames::frame::{Framing, Progress, Seen};
use crate::link::Control;

pub const DEFAULT_BUFFER: usize = 1 << 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
/// A device that never stops sending can't be flushed for longer.
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

pub(super) struct ByteReader {
    pub cursor: u64,
    pub options: ByteOptions,
    pub has_paused: bool,
    pub was_unplugged: bool,
    /// The driver's count when this reader last looked.
    overruns: Option<u32>,
    echo: Echo,
}

/// Some RS-485 adapters hear their own requests. No wait depends on this.
#[derive(Default)]
pub struct Echo {
    /// The start of the last write, until the next read.
    pub last_write: Vec<u8>,
    /// Whether the last Modbus request that could show it came back.
    pub is_heard: Option<bool>,
}

#[derive(Clone, Copy)]
pub struct ByteOptions {
    pub buffer_size: usize,
    pub read_timeout: Duration,
    pub write_timeout: Duration,
}

impl Default for ByteOptions {
    fn default() -> Self {
        Self { buffer_size: DEFAULT_BUFFER, read_timeout: DEFAULT_TIMEOUT, write_timeout: DEFAULT_TIMEOUT }
    }
}

/// What a read took.
pub struct Frame {
    pub bytes: Vec<u8>,
    /// Bytes before these that a console, which never pauses, had no room to keep.
    pub lost: u64,
    pub warning: Option<String>,
    /// Why it is not whole.
    pub failure: Option<Error>,
}

pub fn not_open(port: &str) -> Error {
    Code::NotConnected.error(format!("{port} is not open. Call open first."))
}

impl ByteReader {
    fn take_warning(&mut self, control: &dyn Control) -> Option<String> {
        if std::mem::take(&mut self.was_unplugged) {
            return Some("The device was unplugged and has come back; what it sent meanwhile is missing.".into());
        }
        if !std::mem::take(&mut self.has_paused) {
            return None;
        }
        let now = control.overruns();
        let count = match now.zip(std::mem::replace(&mut self.overruns, now)) {
            Some((now, before)) => format!(" The driver counted {} overruns.", now.wrapping_sub(before)),
            None => String::new(),
        };
        Some(format!(
            "The buffer was full, so reading paused. With no flow control, bytes sent meanwhile may be lost.{count}"
        ))
    }
}

impl Port {
    /// None unless the caller reads bytes.
    pub fn byte_options(&self, caller: u64) -> Option<ByteOptions> {
        self.look(|shared| Some(shared.attachments.of(caller)?.bytes.as_ref()?.options))
    }

    pub fn is_console_of(&self, caller: u64) -> bool {
        self.look(|shared| shared.attachments.of(caller).is_some_and(|own| own.holds_console))
    }

    /// Lets a caller who has joined read bytes from now on, or changes how it does.
    pub fn read_bytes(&self, caller: u64, options: ByteOptions) {
        self.update(|shared| {
            let (cursor, overruns) =
                (shared.received_end(), shared.control.as_ref().and_then(|control| control.overruns()));
            let Some(own) = shared.attachments.of_mut(caller) else { return };
            let new = ByteReader {
                cursor,
                options,
                has_paused: false,
                was_unplugged: false,
                overruns,
                echo: Echo::default(),
            };
            own.bytes.get_or_insert(new).options = options;
            shared.observed.keep_received(options.buffer_size);
        });
        self.steer.notify_one();
    }
}

/// What a look at the unread bytes has found.
enum Found {
    /// This many are to be taken.
    Frame(usize, Option<Error>),
    /// Look again when more comes, or at this time.
    Nothing(Option<Instant>),
}

struct Search<'a> {
    framing: &'a Framing,
    deadline: Instant,
    has_turn: bool,
    /// Of the bytes from `searched_from` on.
    seen: Seen,
    searched_from: u64,
    link_error: Option<Error>,
}

impl Search<'_> {
    fn look(&mut self, shared: &Shared, reader: &ByteReader, port: &str) -> Found {
        let (journal, framing, now) = (shared.observed.journal(), self.framing, Instant::now());
        let from = reader.cursor.max(journal.received().start());
        if std::mem::replace(&mut self.searched_from, from) != from {
            self.seen = Seen::default();
        }
        let (available, progress) = if shared.claims.is_exclusive() && !self.has_turn {
            (0, Progress::Partial(None))
        } else {
            let available = framing.size.min((shared.received_end() - from) as usize);
            (available, framing.progress(journal, from, &mut self.seen, now))
        };
        // The silence would be our own pause.
        let is_stuck = !shared.attachments.hold_console()
            && (reader.options.buffer_size..framing.size).contains(&available)
            && framing.wants_whole_frame();
        let incomplete = |length, why: &str| Found::Frame(length, Some(Code::Incomplete.error(why)));
        match (progress, self.link_error.take().or_else(|| shared.control(port).err())) {
            (Progress::Partial(_), _) if is_stuck => incomplete(available, "The frame is longer than `buffer_size`."),
            (Progress::Whole(length), _) => Found::Frame(length, None),
            (Progress::Overlong(length), _) if framing.stuffing.is_some() => {
                incomplete(length, "The frame is longer than `size`.")
            }
            (Progress::Overlong(length), _) => incomplete(length, "`size` bytes came without `until`."),
            (_, Some(error)) => Found::Frame(available, Some(error)),
            (Progress::Partial(again), None) if now < self.deadline => Found::Nothing(again),
            _ if !framing.wants_whole_frame() && (available > 0 || framing.checksum.is_none()) => {
                Found::Frame(self.seen.best_length(available), None)
            }
            _ => {
                let message = format!("The frame was not whole in time; {} came.", crate::bytes_in_words(available));
                Found::Frame(available, Some(Code::Timeout.error(message)))
            }
        }
    }
}

impl Handle {
    /// Takes a frame, or at the timeout what there is of one. The cursor moves only when a result
    /// is certain, so a cancelled read takes nothing. `has_turn` is for a script's own reads.
    pub async fn read_frame(
        &mut self,
        caller: u64,
        framing: &Framing,
        timeout: Duration,
        has_turn: bool,
    ) -> Result<Frame> {
        let deadline = Instant::now() + timeout;
        let mut search =
            Search { framing, deadline, has_turn, seen: Seen::default(), searched_from: 0, link_error: None };
        loop {
            let found = self.port.look(|shared| {
                let reader = shared.attachments.of(caller)?.bytes.as_ref()?;
                Some(search.look(shared, reader, &self.port.name))
            });
            let again = match found.ok_or_else(|| not_open(&self.port.name))? {
                // Its rest would pass for a frame of its own.
                Found::Frame(length, Some(error)) if framing.stuffing.is_some() && error.code == Code::Timeout => {
                    let bytes = self.peek(caller, length);
                    return Ok(Frame { bytes, failure: Some(error), ..self.take(caller, 0)? });
                }
                Found::Frame(length, failure) => return Ok(Frame { failure, ..self.take(caller, length)? }),
                Found::Nothing(again) => again,
            };
            match self.wait(again.map_or(deadline, |again| again.min(deadline))).await {
                Err(error) if error.code == Code::Cancelled => return Err(error),
                waited => search.link_error = waited.err(),
            }
        }
    }

    fn peek(&self, caller: u64, length: usize) -> Vec<u8> {
        let unread = |shared: &Shared| {
            Some(
                shared
                    .observed
                    .journal()
                    .received()
                    .read(shared.attachments.of(caller)?.bytes.as_ref()?.cursor, length),
            )
        };
        self.port.look(unread).unwrap_or_default()
    }

    /// Lets the caller look at what it knows of the adapter's echo, and change it.
    pub fn echo<T>(&self, caller: u64, look: impl FnOnce(&mut Echo) -> T) -> Option<T> {
        Some(look(&mut self.port.shared.lock().attachments.of_mut(caller)?.bytes.as_mut()?.echo))
    }

    fn take(&self, caller: u64, length: usize) -> Result<Frame> {
        let frame = self.port.update(|shared| {
            let start = shared.observed.journal().received().start();
            let reader = shared.attachments.of_mut(caller)?.bytes.as_mut()?;
            let (from, lost) = (reader.cursor.max(start), start.saturating_sub(reader.cursor));
            reader.cursor = from + length as u64;
            let warning = shared.control.as_deref().and_then(|control| reader.take_warning(control));
            if length > 0 {
                shared.observed.taken(from, length, Instant::now());
            }
            let bytes = shared.observed.journal().received().read(from, length);
            Some(Frame { bytes, lost, warning, failure: None })
        });
        self.port.steer.notify_one();
        frame.ok_or_else(|| not_open(&self.port.name))
    }

    /// Discards unread input, and what a pause has kept waiting in the driver.
    pub async fn flush_bytes(&mut self, caller: u64) -> Result<()> {
        let deadline = Instant::now() + LONGEST_FLUSH;
        loop {
            let flushed = self.port.update(|shared| {
                let end = shared.received_end();
                let reader = shared.attachments.of_mut(caller)?.bytes.as_mut()?;
                reader.has_paused = false;
                Some((end, std::mem::replace(&mut reader.cursor, end) != end))
            });
            let (end, had_input) = flushed.ok_or_else(|| not_open(&self.port.name))?;
            self.port.steer.notify_one();
            if had_input {
                self.sleep(Duration::from_millis(2)).await?;
            }
            if self.port.look(Shared::received_end) == end || Instant::now() >= deadline {
                return Ok(());
            }
        }
    }
}
