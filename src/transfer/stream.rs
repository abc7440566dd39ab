//! The raw line under a file's data, and the way from the console to it and back.
//!
//! A block that reaches a prompt would be run as commands. So nothing is sent once there is a sign
//! that the far side has left.

use std::time::Duration;

use super::{board, failed};
use crate::base::error::Result;
use crate::base::pattern::fixed;
use crate::console::conversation::Wire;
use crate::console::{Observer, State};
use crate::journal::event::{self, AlertKind};
use crate::term::{Event, Terminal};

pub const NAK: u8 = 0x15;
pub const CAN: u8 = 0x18;
pub const WANT_CRC: u8 = b'C';

/// A `C` that this silence follows is a call, not a letter of a message.
const LULL: Duration = Duration::from_millis(40);
/// For a program to finish its file and exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(6);
/// Longer than the second for which a receiver discards its input after an error.
const CANCEL_INTERVAL: Duration = Duration::from_millis(1200);
/// BusyBox's `rx` takes CAN for noise, and gives up at its tenth error.
const MOST_CANCELS: usize = 15;
const LONGEST_BLOCK: u32 = 1029;
/// No more than this is searched for a prompt.
const RECENT_BYTES: u64 = 4096;
/// So many characters of a block don't come back by chance.
const ECHO_LENGTH: usize = 24;

pub fn is_call(bytes: &[u8]) -> bool {
    matches!(bytes.last(), Some(&(WANT_CRC | NAK)))
}

pub fn is_text(byte: u8) -> bool {
    byte >= b' ' || b"\x07\x08\t\r\n\x1b".contains(&byte)
}

/// What follows the last byte that only a protocol would send.
pub fn final_text(bytes: &[u8]) -> &[u8] {
    bytes.rsplit(|&byte| !is_text(byte)).next().unwrap_or_default()
}

/// As a terminal would show them; the last is the unfinished one.
fn lines_of(bytes: &[u8]) -> Vec<String> {
    let mut terminal = Terminal::new(200, 24);
    let events = terminal.feed(&String::from_utf8_lossy(bytes), &mut String::new());
    let lines = events.into_iter().filter_map(|event| match event {
        Event::Line { text, .. } => Some(text),
        _ => None,
    });
    lines.chain([terminal.before_cursor().into_owned()]).collect()
}

fn echoes(heard: &[u8], packet: &[u8]) -> bool {
    // A terminal driver echoes a control byte as two characters.
    let heard = fixed!(r"\^.").replace_all(&String::from_utf8_lossy(heard), "").into_owned();
    let [heard, packet] =
        [heard.as_bytes(), packet].map(|bytes| Vec::from_iter(bytes.iter().filter(|c| c.is_ascii_graphic())));
    heard.chunks_exact(ECHO_LENGTH).any(|run| packet.windows(ECHO_LENGTH).any(|sent| sent == run))
}

/// The device's bytes, read from the journal while the console is deaf.
pub struct Stream<'a, W> {
    pub wire: &'a mut W,
    /// We started the far side, and must see that it ends.
    pub is_ours: bool,
    cursor: u64,
    /// Where the echo of its command begins.
    opened_at: u64,
    /// The far side was still there when it had said this much.
    present_at: u64,
    prompt: Option<String>,
}

impl<'a, W: Wire> Stream<'a, W> {
    /// Starts `command`, if the far side is ours to start.
    pub async fn open(wire: &'a mut W, command: Option<&str>) -> Result<Self> {
        Self::open_in_chunks(wire, command, None).await
    }

    /// For a device that is known to take `chunk` keys at once.
    pub async fn open_in_chunks(wire: &'a mut W, command: Option<&str>, chunk: Option<usize>) -> Result<Self> {
        let prompt = wire.observer(|observer| observer.prompt().map(String::from));
        let opened_at = wire.journal(|journal| journal.received().end());
        if let Some(command) = command {
            let mut tries = 0..3;
            while board::or_retry(board::start(wire, command, chunk).await)?.is_none() {
                tries.next().ok_or_else(|| failed("The line is too noisy: a command could not be typed."))?;
            }
        }
        // A receiver that is waiting may have called already.
        let end = wire.journal(|journal| journal.received().end());
        let prompt = prompt.filter(|prompt| !prompt.trim().is_empty());
        Ok(Self { wire, is_ours: command.is_some(), cursor: end.saturating_sub(1), opened_at, present_at: end, prompt })
    }

    /// An error if the command that we started has ended. For use before [`Stream::deafen`].
    pub fn check_started(&self) -> Result<()> {
        if self.is_ours && self.wire.observer(Observer::state) == State::Prompt {
            let said = self.wire.take_report().output;
            return Err(failed(format!("The far side ended at once. It said: {}", board::brief(&said))));
        }
        Ok(())
    }

    pub fn deafen(&mut self) {
        self.wire.record(event::Event::BinaryBegan);
        self.note_presence();
    }

    pub fn note_presence(&mut self) {
        self.present_at = self.cursor;
    }

    fn heard_until(&self, end: u64) -> Vec<u8> {
        let start = self.present_at.max(end.saturating_sub(RECENT_BYTES));
        self.wire.journal(|journal| journal.received().read(start, (end - start) as usize))
    }

    pub fn has_heard_cancel(&self) -> bool {
        self.heard_until(self.cursor).windows(2).any(|pair| pair == [CAN; 2])
    }

    /// Whether what was read shows a prompt, a boot, or the echo of `packet`.
    pub fn has_receiver_left(&self, packet: &[u8]) -> bool {
        let heard = self.heard_until(self.cursor);
        let is_sign = |line: &String| {
            self.prompt.as_ref().is_some_and(|prompt| line.starts_with(prompt.trim_end())) || self.is_banner(line)
        };
        heard.iter().any(u8::is_ascii_graphic)
            && (lines_of(&heard).iter().any(is_sign) || !self.is_ours && echoes(&heard, packet))
    }

    fn is_banner(&self, line: &str) -> bool {
        // A kernel's own lines begin with its time.
        let text = line.split_once("] ").map_or(line, |(_, text)| text);
        self.wire
            .observer(|observer| observer.sign_in(text.trim_end()))
            .is_some_and(|sign| sign.kind == AlertKind::Reboot)
    }

    pub fn has_rebooted(&self) -> bool {
        let heard = self.heard_until(self.wire.journal(|journal| journal.received().end()));
        lines_of(final_text(&heard)).iter().any(|line| self.is_banner(line))
    }

    /// Whether the last thing that the device printed is its prompt.
    pub fn is_at_prompt(&self) -> bool {
        let heard = self.heard_until(self.wire.journal(|journal| journal.received().end()));
        let line = lines_of(final_text(&heard)).pop().unwrap_or_default();
        self.prompt.as_ref().is_some_and(|prompt| line.ends_with(prompt))
    }

    /// Goes back to before the command, whose first words may have come already.
    pub fn rewind(&mut self) {
        self.cursor = self.opened_at;
    }

    pub fn unread(&self, most: usize) -> Vec<u8> {
        self.wire.journal(|journal| journal.received().read(self.cursor, most))
    }

    /// Takes all up to `sign` and with it, and returns what came before it. None, with nothing taken, after `patience` of
    /// silence or `most` bytes, or if the console has seen the command end. `progress` is told the count of bytes.
    pub async fn take_through(
        &mut self,
        sign: &[u8],
        patience: Duration,
        most: usize,
        progress: &mut (dyn FnMut(usize) + Send),
    ) -> Result<Option<Vec<u8>>> {
        let (mut heard, mut deadline) = (Vec::new(), self.wire.now() + patience);
        loop {
            let new = self.wire.journal(|journal| journal.received().read(self.cursor + heard.len() as u64, most));
            let searched = heard.len().saturating_sub(sign.len());
            heard.extend(&new);
            if let Some(at) = memchr::memmem::find(&heard[searched..], sign) {
                heard.truncate(searched + at);
                self.cursor += (heard.len() + sign.len()) as u64;
                return Ok(Some(heard));
            }
            if !new.is_empty() {
                deadline = self.wire.now() + patience;
                progress(heard.len());
            }
            let (settles, has_stopped) =
                self.wire.observer(|observer| (observer.next_verdict(), observer.has_stopped()));
            if has_stopped && self.is_ours || heard.len() > most || self.wire.now() >= deadline {
                return Ok(None);
            }
            self.wire.wait(settles.map_or(deadline, |settles| settles.min(deadline))).await?;
        }
    }

    /// Lets the console hear again, beginning with what was `said` among the data, and all that is unread. With none, the
    /// data's end is unknown, and it gets only the last words.
    pub fn resume_text(&mut self, said: Option<&[u8]>) {
        let unread = self.unread(usize::MAX);
        if let Some(said) = said {
            return self.end_binary(&[said, &unread].concat(), true);
        }
        // A file's text must not pass for the device's, but a boot must be seen.
        let lines: Vec<&[u8]> = final_text(&unread).split_inclusive(|&byte| byte == b'\n').collect();
        let banner = lines.iter().position(|line| self.is_banner(String::from_utf8_lossy(line).trim()));
        self.end_binary(&lines[banner.unwrap_or(lines.len().saturating_sub(1))..].concat(), false);
    }

    fn end_binary(&self, text: &[u8], is_exact: bool) {
        let text = self.wire.observer(|observer| observer.encoding().decode_without_bom_handling(text).0);
        // A raw terminal ends its lines in a bare line feed.
        let text = format!("\r\n{}", text.replace("\r\n", "\n").replace('\n', "\r\n"));
        self.wire.record(event::Event::BinaryEnded { text, is_exact });
    }

    pub fn skip_unread(&mut self) {
        self.cursor = self.wire.journal(|journal| journal.received().end());
    }

    /// Fewer than `count` bytes if `patience` passes with nothing new.
    pub async fn take(&mut self, count: usize, patience: Duration) -> Result<Vec<u8>> {
        let (mut have, mut deadline) = (0, self.wire.now() + patience);
        loop {
            let available = self.wire.journal(|journal| (journal.received().end() - self.cursor) as usize);
            if available > have {
                (have, deadline) = (available, self.wire.now() + patience);
            }
            if have >= count || self.wire.now() >= deadline {
                let bytes = self.wire.journal(|journal| journal.received().read(self.cursor, count));
                self.cursor += bytes.len() as u64;
                return Ok(bytes);
            }
            self.wire.wait(deadline).await?;
        }
    }

    pub async fn byte(&mut self, patience: Duration) -> Result<Option<u8>> {
        Ok(self.take(1, patience).await?.pop())
    }

    pub fn lull(&self) -> Duration {
        LULL + self.wire.byte_time() * 20
    }

    /// Whether nothing follows what was read. Whatever does is left unread.
    pub async fn is_alone(&mut self) -> Result<bool> {
        let next = self.byte(self.lull()).await?;
        self.cursor -= next.iter().count() as u64;
        Ok(next.is_none())
    }

    /// Takes the next byte only if it is `wanted`.
    pub async fn takes_next(&mut self, wanted: u8, patience: Duration) -> Result<bool> {
        let next = self.byte(patience).await?;
        self.cursor -= u64::from(next.is_some_and(|next| next != wanted));
        Ok(next == Some(wanted))
    }

    /// Throws away what comes until `lulls` of silence. A kernel that chatters may never leave one.
    pub async fn purge(&mut self, lulls: u32) -> Result<()> {
        let deadline = self.wire.now() + self.lull() * (lulls + 12) + self.wire.byte_time() * LONGEST_BLOCK;
        while self.byte(self.lull() * lulls).await?.is_some() {
            self.skip_unread();
            if self.wire.now() >= deadline {
                break;
            }
        }
        Ok(())
    }

    /// A receiver that is inside a block, or purging one, misses the first cancel.
    pub async fn cancel(&mut self) -> Result<()> {
        let mut unanswered = 0;
        for _ in 0..MOST_CANCELS {
            if unanswered == 3 || self.is_at_prompt() || self.has_rebooted() {
                break;
            }
            self.skip_unread();
            self.wire.write(&[CAN; 8]).await?;
            let (deadline, mut has_called) = (self.wire.now() + CANCEL_INTERVAL, false);
            while self.wire.now() < deadline && !has_called && !self.is_at_prompt() {
                has_called = is_call(&self.take(LONGEST_BLOCK as usize, self.lull()).await?);
            }
            unanswered += usize::from(!has_called);
        }
        Ok(())
    }

    /// Gives the device back to the console, at its prompt if we started the far side.
    pub async fn close<T>(mut self, result: Result<T>) -> Result<T> {
        let has_begun = self.wire.observer(|observer| observer.screen.is_binary);
        if result.is_ok() && !self.is_ours {
            // Its last words tell the caller what became of the file.
            let _ = self.purge(10).await;
        }
        if result.is_err() && (has_begun || self.is_ours) {
            self.wire.ignore_cancellation();
            let _ = self.cancel().await;
        }
        self.hand_back();
        if !self.is_ours {
            return result;
        }
        if result.is_ok() {
            if self.wire.holds_within(EXIT_TIMEOUT, |observer| observer.state() == State::Prompt).await? {
                return result;
            }
            self.cancel().await?;
        }
        board::recover(self.wire).await.and(result)
    }

    fn hand_back(&mut self) {
        if !self.wire.observer(|observer| observer.screen.is_binary) {
            return;
        }
        if !self.is_ours {
            self.wire.record(event::Event::Revealed { note: None });
        }
        let heard = self.heard_until(self.wire.journal(|journal| journal.received().end()));
        self.end_binary(final_text(&heard), false);
    }
}
