//! One piece of a file as it is, through a Unix terminal in raw mode, and at a faster rate if there is one.
//!
//! The command that takes the piece also gives the terminal its settings back, after a silence at the latest. So the
//! board returns to its prompt and its rate by itself, whatever becomes of us.

use std::time::Duration;

use super::board::{self, time_to_read};
use super::stream::{Stream, is_text};
use super::{Rates, Request};
use crate::base::error::Result;
use crate::base::pattern::fixed;
use crate::console::conversation::Wire;
use crate::console::conversation::command::await_stop;
use crate::console::{Observer, State};

/// After this silence the board stops waiting for data. It is longer than a network's stall, since data that came later
/// would go to the shell.
pub const GIVE_UP: Duration = Duration::from_secs(5);
/// The board waits so long before it changes its rate, so that we have done so first.
const PAUSE: Duration = Duration::from_millis(200);
/// How far we run ahead of the wire. So much data still goes to a board that has restarted.
const LEAD: Duration = Duration::from_millis(100);
/// Room for the kernel's messages beside what is awaited.
const SLACK_BYTES: usize = 16 * 1024;

pub struct RawLine {
    /// None once the faster rate has failed.
    pub rates: Option<Rates>,
    nonce: u32,
    /// The link has proved quicker than its rate, as a USB gadget or an emulator is.
    is_unpaced: bool,
}

pub enum Outcome<T> {
    /// The board has said this afterwards.
    Done(T, String),
    /// The command has ended without waiting for data, and said this.
    Refused(String),
    /// Nothing was heard at the faster rate, and no data was sent.
    RateFailed,
}

fn tenths(time: Duration) -> u128 {
    time.as_millis() / 100
}

impl RawLine {
    pub fn new(request: &Request<'_>) -> Self {
        Self { rates: request.rates, nonce: request.nonce, is_unpaced: false }
    }

    pub fn byte_time(&self, wire: &impl Wire) -> Duration {
        self.rates.map_or(wire.byte_time(), |rates| wire.byte_time() * rates.console / rates.data)
    }

    /// The first piece is small, since it shows how quick the link is.
    pub fn first_piece(&self, wire: &impl Wire) -> usize {
        (LEAD.div_duration_f32(self.byte_time(wire)) as usize * 2).max(2048)
    }

    /// The rates, if `length` bytes are worth the pauses for changing them.
    pub fn rates_for(&self, wire: &impl Wire, length: usize) -> Option<Rates> {
        self.rates.filter(|_| wire.byte_time().saturating_sub(self.byte_time(wire)) * length as u32 > PAUSE * 2)
    }

    /// The quotes keep a sign's echo from passing for it.
    fn saying(&self, sign: char) -> String {
        format!("echo _{sign}''{:x}", self.nonce)
    }

    fn sign(&self, sign: char) -> Vec<u8> {
        format!("_{sign}{:x}\n", self.nonce).into()
    }

    fn around(&self, commands: &str, rates: Option<Rates>) -> String {
        let (go, give_up, pause) = (self.saying('g'), tenths(GIVE_UP), tenths(PAUSE));
        let (raw, body) = ("t=$(stty -g); stty raw -echo -iexten min 0 time", format!("{{ {go}; {commands}; }}"));
        match rates {
            None => format!("{raw} {give_up} && {body}; stty $t"),
            // `cat` ends at the silence, and not every `sleep` takes a fraction. Nor does every `stty -g` hold the rate.
            Some(Rates { console, data }) => format!(
                "{raw} {pause} && {{ {go}; cat >/dev/null; stty {data} time {give_up} && {body}; stty time {pause}; \
                 cat >/dev/null; stty {console}; }}; stty $t"
            ),
        }
    }

    /// The commands that add `length` bytes to `$p`. If they can't be stored, they are kept from the shell.
    pub fn receiver(&self, length: usize, rates: Option<Rates>) -> String {
        // BusyBox's `head` calls a full disk an I/O error, and its `cat` names the cause.
        self.around(&format!(r#"head -c {length} | cat >>"$p" || cat >/dev/null; {}"#, self.saying('e')), rates)
    }

    /// The commands that send what `source` prints, once we have asked for it.
    pub fn sender(&self, source: &str, rates: Option<Rates>) -> String {
        // Not every driver waits for its output to leave before it changes the rate, so we say when all has come.
        let waiting = if rates.is_some() { "; head -c 1 >/dev/null" } else { "" };
        self.around(&format!(r#"[ -z "$(head -c 1)" ] || {{ {source}; {}{waiting}; }}"#, self.saying('e')), rates)
    }

    /// `line` holds a [`RawLine::receiver`].
    pub async fn put(
        &mut self,
        wire: &mut impl Wire,
        line: &str,
        rates: Option<Rates>,
        piece: &[u8],
        progress: &mut (dyn FnMut(usize) + Send),
    ) -> Result<Outcome<()>> {
        let (end, mut is_unpaced) = (self.sign('e'), self.is_unpaced);
        let outcome = self.exchange(wire, line, rates, piece.len(), async |stream| {
            let (began, byte_time) = (stream.wire.now(), stream.wire.byte_time());
            write_while_quiet(stream, piece, is_unpaced, progress).await?;
            let heard = stream.unread(SLACK_BYTES);
            // What may be a boot is for the console to hear, at its own rate.
            if rates.is_none() && !is_only_messages(&heard) || !heard.iter().all(|&byte| is_text(byte)) {
                return Ok(((), Some(Vec::new())));
            }
            let said = stream.take_through(&end, GIVE_UP + PAUSE * 5, heard.len() + 1024, &mut |_| ()).await?;
            is_unpaced |= said.is_some() && stream.wire.now() - began + LEAD / 4 < byte_time * piece.len() as u32;
            Ok(((), Some(said.unwrap_or_default())))
        });
        let outcome = outcome.await;
        self.is_unpaced = is_unpaced;
        outcome
    }

    /// `line` holds a [`RawLine::sender`] of `length` bytes.
    pub async fn get(
        &self,
        wire: &mut impl Wire,
        line: &str,
        rates: Option<Rates>,
        length: usize,
        progress: &mut (dyn FnMut(usize) + Send),
    ) -> Result<Outcome<Vec<u8>>> {
        let end = self.sign('e');
        self.exchange(wire, line, rates, length, async |stream| {
            stream.wire.write(b"#").await?;
            let heard = stream.take_through(&end, GIVE_UP + PAUSE * 5, length + SLACK_BYTES, progress).await?;
            if heard.is_some() && rates.is_some() {
                stream.wire.write(b"#").await?;
            }
            Ok(heard
                .map(|heard| without_messages(heard, length))
                .map_or((Vec::new(), None), |(data, said)| (data, Some(said))))
        })
        .await
    }

    /// `work` reads up to the sign for the end, and returns the text that came before it; none if that sign has not come.
    async fn exchange<W: Wire, T>(
        &self,
        wire: &mut W,
        line: &str,
        rates: Option<Rates>,
        length: usize,
        work: impl AsyncFnOnce(&mut Stream<'_, W>) -> Result<(T, Option<Vec<u8>>)>,
    ) -> Result<Outcome<T>> {
        let go = self.sign('g');
        let mut stream = Stream::open(wire, Some(line)).await?;
        stream.rewind();
        let (mut worked, mut is_listening) = (None, false);
        let mut result = async {
            is_listening = stream.take_through(&go, GIVE_UP, SLACK_BYTES, &mut |_| ()).await?.is_some();
            if !is_listening {
                return Ok(());
            }
            stream.deafen();
            if let Some(rates) = rates {
                stream.wire.set_baudrate(rates.data).await?;
                if stream.take_through(&go, PAUSE * 8, SLACK_BYTES, &mut |_| ()).await?.is_none() {
                    return Ok(());
                }
            }
            worked = Some(work(&mut stream).await?);
            Ok(())
        }
        .await;
        let mut said = worked.as_mut().and_then(|(_, said)| said.take());
        if result.is_err() {
            // The rest of the piece, or the silence after it, must pass before any key of ours.
            stream.wire.ignore_cancellation();
            let rest =
                stream.take_through(&self.sign('e'), GIVE_UP + PAUSE * 5, length + SLACK_BYTES, &mut |_| ()).await;
            said = rest.ok().flatten().map(|_| Vec::new());
        }
        if let Some(rates) = rates.filter(|_| is_listening) {
            result = result.and(stream.wire.set_baudrate(rates.console).await.map(drop));
        }
        if is_listening {
            stream.resume_text(said.as_deref());
        }
        result?;
        let patience = match (&said, &worked) {
            (Some(_), _) => GIVE_UP + PAUSE * 5 + time_to_read(length) * 4,
            (None, None) if is_listening => GIVE_UP + PAUSE,
            (None, _) => PAUSE * 2,
        };
        await_stop(wire, wire.now() + patience, Observer::is_booting).await?;
        let report = wire.take_report();
        if report.state != State::Prompt {
            board::recover(wire).await?;
        }
        Ok(match worked {
            Some((value, _)) => Outcome::Done(value, report.output),
            None if is_listening => Outcome::RateFailed,
            None => Outcome::Refused(report.output),
        })
    }
}

/// Stops early if the board says anything but the kernel's messages, since the receiver may have gone.
async fn write_while_quiet(
    stream: &mut Stream<'_, impl Wire>,
    piece: &[u8],
    is_unpaced: bool,
    progress: &mut (dyn FnMut(usize) + Send),
) -> Result<()> {
    let (began, byte_time) = (stream.wire.now(), stream.wire.byte_time());
    let slice_bytes = (LEAD.div_duration_f32(byte_time) as usize / 4).clamp(64, 4096);
    let (mut sent, mut written_at) = (0, began);
    for slice in piece.chunks(slice_bytes) {
        if !is_unpaced {
            let due = began + (byte_time * sent as u32).saturating_sub(LEAD);
            stream.wire.sleep(stream.wire.time_until(due)).await?;
        }
        if !is_only_messages(&stream.unread(SLACK_BYTES)) || stream.wire.now() - written_at > GIVE_UP / 2 {
            break;
        }
        stream.wire.write(slice).await?;
        (sent, written_at) = (sent + slice.len(), stream.wire.now());
        progress(sent);
    }
    Ok(())
}

fn is_only_messages(heard: &[u8]) -> bool {
    let text = String::from_utf8_lossy(heard);
    let is_message = |line: &str| fixed!(r"^(?:\[ *[0-9]+\.[0-9]+\].*|\[[ 0-9.]*|)$").is_match(line.trim());
    let has_ended = text.contains("Kernel panic") || text.contains("reboot: ");
    heard.iter().all(|&byte| is_text(byte)) && text.lines().all(is_message) && !has_ended
}

/// Parts what was heard into `length` bytes of data and the kernel's messages, if those make up the difference.
fn without_messages(heard: Vec<u8>, length: usize) -> (Vec<u8>, Vec<u8>) {
    static MESSAGE: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
        regex::bytes::Regex::new(r"\[ *[0-9]+\.[0-9]{6}\][ -~]*\r\n").expect("a valid pattern")
    });
    let messages: Vec<u8> = MESSAGE.find_iter(&heard).flat_map(|found| found.as_bytes()).copied().collect();
    if heard.len() == length + messages.len() {
        (MESSAGE.replace_all(&heard, &[][..]).into_owned(), messages)
    } else {
        (heard, Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_out_only_where_it_explains_the_length() {
        let (message, data) = (&b"[   12.000001] eth0: up\r\n"[..], &b"\x00one\xfftwo"[..]);
        let heard = [&data[..3], message, &data[3..]].concat();
        assert_eq!(without_messages(heard.clone(), data.len()), (data.into(), message.into()));
        assert_eq!(without_messages(heard.clone(), heard.len()), (heard, Vec::new()));
    }

    #[test]
    fn only_the_kernels_harmless_messages_let_data_go_on() {
        for heard in ["", "[   1.000000] eth0: up\r\n[  1", "\r\n["] {
            assert!(is_only_messages(heard.as_bytes()), "{heard}");
        }
        for heard in ["U-Boot SPL", "# ", "\0", "head: write error\n", "[ 1.000000] Kernel panic - not syncing"] {
            assert!(!is_only_messages(heard.as_bytes()), "{heard}");
        }
    }
}
