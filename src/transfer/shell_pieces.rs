//! The `shell` protocol: a file as pieces, each with a command and a checksum of its own. They go raw where they can,
//! and otherwise as text.

use std::time::Duration;

use super::board::{self, ask_twice, brief, device_said};
use super::digest::Digest;
use super::pieces::{Pieces, SMALLEST};
use super::shell::{Shell, checksum_of, ends_in_checksum};
use super::shell_raw::Outcome;
use super::{Progress, Request, shell_text};
use crate::base::error::Result;
use crate::base::pattern::fixed;
use crate::console::conversation::Wire;

/// A raw piece that lacks a byte costs seconds, so text is quicker once this many more have failed than a share of those
/// that arrived.
const RAW_FAILURES: usize = 3;
const ARRIVALS_FOR_A_FAILURE: usize = 4;
/// For lines that were on their way to reach the shell.
const SETTLING: Duration = Duration::from_millis(200);

/// How the pieces of one file have fared.
struct Course {
    pieces: Pieces,
    arrived: usize,
    spoiled: usize,
    complaint: Option<String>,
}

impl Course {
    fn new(wire: &impl Wire, shell: &Shell, request: &Request<'_>) -> Self {
        request.traces.lock().may_be_raw = shell.raw.is_some();
        let first = shell.raw.as_ref().map_or(shell_text::FIRST_PIECE, |raw| raw.first_piece(wire));
        Self { pieces: Pieces::from(first), arrived: 0, spoiled: 0, complaint: None }
    }

    fn arrived(&mut self, took: Duration) {
        (self.arrived, self.complaint) = (self.arrived + 1, None);
        self.pieces.arrived(took);
    }

    /// Fails if the board has complained twice alike, since that is no noise. Falls back to what is slower and surer.
    fn spoiled(&mut self, shell: &mut Shell, (offset, length): (usize, usize), said: &str) -> Result<()> {
        let is_complaint = |line: &&str| fixed!(r"^-?(?:[a-z/]*sh|head|cat|dd|mkdir)\b.*: ").is_match(line);
        let complaint = said.lines().map(str::trim).find(is_complaint);
        // dash begins an error with the number of the line, which grows with each try.
        let words = complaint.map(|line| fixed!(r"sh: [0-9]+: ").replace(line, "").into_owned());
        let is_unknown_option = said.contains("option");
        if let Some(complaint) = complaint.filter(|_| words == self.complaint && !is_unknown_option) {
            return Err(device_said(complaint));
        }
        (self.spoiled, self.complaint) = (self.spoiled + 1, words);
        if self.spoiled >= RAW_FAILURES + self.arrived / ARRIVALS_FOR_A_FAILURE {
            self.slow_down(shell, "too much was damaged at that rate");
        }
        self.pieces.spoiled(offset, length, said.lines().rfind(|line| !line.contains('#')).map_or("nothing", brief))
    }

    /// Gives up the faster rate, or else the raw pieces.
    fn slow_down(&mut self, shell: &mut Shell, cause: &str) {
        match shell.raw.as_mut().and_then(|raw| raw.rates.take()) {
            Some(rates) => shell.warnings.push(rates.not_used(cause)),
            None => shell.raw = None,
        }
        (self.arrived, self.spoiled) = (0, 0);
    }

    /// What the board has said after a piece, with that piece if it was one to get. None to try it again as it was.
    fn outcome<T: Default>(&mut self, shell: &mut Shell, outcome: Outcome<T>) -> Option<(T, String)> {
        match outcome {
            Outcome::Done(value, said) => Some((value, said)),
            Outcome::Refused(said) => Some((T::default(), said)),
            Outcome::RateFailed => {
                self.slow_down(shell, "the board was not heard at that rate");
                self.pieces = Pieces::from(shell_text::FIRST_PIECE);
                None
            }
        }
    }
}

/// The commands around the pieces of a put.
pub struct Filling<'a> {
    /// Sets `$p`.
    pub setting: &'a str,
    /// Makes it anew, or ends the subshell.
    pub beginning: &'a str,
    /// May take the place of the checksum of a piece that is the whole file, and prints the same if it works.
    pub closing: Option<&'a str>,
}

/// Makes `$p` hold `data`. Returns whether the closing commands have run too, and worked.
pub async fn put(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    Filling { setting, beginning, mut closing }: Filling<'_>,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<bool> {
    let (digest, mut course) = (shell.digest(), Course::new(wire, shell, request));
    let (mut offset, mut has_remains) = (0, false);
    loop {
        let (began, piece) = (wire.now(), &data[offset..data.len().min(offset + course.pieces.size())]);
        let before = match (offset, has_remains) {
            (0, _) => format!("{setting}; {beginning}"),
            (_, true) => {
                format!(r#"{setting}; dd if=/dev/null of="$p" bs={SMALLEST} seek={} 2>/dev/null"#, offset / SMALLEST)
            }
            (_, false) => setting.to_owned(),
        };
        let closing = closing.take().filter(|_| piece.len() == data.len());
        let sum = format!(r#"dd if="$p" bs={SMALLEST} skip={} 2>/dev/null | {}"#, offset / SMALLEST, digest.program());
        let after = closing.unwrap_or(&sum);
        let rates = shell.raw.as_ref().and_then(|raw| raw.rates_for(wire, data.len()));
        let (receiver, lines) = match &shell.raw {
            _ if data.is_empty() => (":".into(), Vec::new()),
            Some(raw) => (raw.receiver(piece.len(), rates), Vec::new()),
            None => shell_text::receiver(shell, piece),
        };
        let line = shell.line(&format!("{before}; {receiver}; {after}"));
        let outcome = match &mut shell.raw {
            _ if data.is_empty() => {
                Outcome::Done((), board::run(wire, &line, Duration::ZERO).await?.unwrap_or_default())
            }
            Some(raw) => {
                raw.put(wire, &line, rates, piece, &mut |sent| progress(offset + sent, Some(data.len()))).await?
            }
            None => Outcome::Done((), shell_text::put(wire, &line, &lines).await?),
        };
        has_remains = true;
        let Some(((), said)) = course.outcome(shell, outcome) else { continue };
        if !ends_in_checksum(&said, &checksum_of(wire, digest, piece).await?) {
            course.spoiled(shell, (offset, piece.len()), &said)?;
            wire.await_silence(SETTLING, SETTLING * 20).await?;
            continue;
        }
        (offset, has_remains) = (offset + piece.len(), false);
        course.arrived(wire.now() - began);
        progress(offset, Some(data.len()));
        if offset == data.len() {
            return Ok(closing.is_some());
        }
    }
}

/// Reads the `size` bytes of the file that the word `file` names. Also returns whether one checksum has covered it all.
pub async fn get(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    (file, size): (&str, usize),
    progress: Progress<'_>,
) -> Result<(Vec<u8>, bool)> {
    let (digest, mut course) = (shell.digest(), Course::new(wire, shell, request));
    let mut data = Vec::with_capacity(size);
    loop {
        let (began, offset) = (wire.now(), data.len());
        let length = course.pieces.size().min(size - offset);
        // The last piece asks for more, which a file that has grown gives.
        let count = length / SMALLEST + usize::from(offset + length == size);
        let cut =
            format!("_uc() {{ dd if={file} bs={SMALLEST} skip={} count={count} 2>/dev/null; }}", offset / SMALLEST);
        let rates = shell.raw.as_ref().and_then(|raw| raw.rates_for(wire, size));
        let sender =
            shell.raw.as_ref().map_or_else(|| shell_text::sender(shell, "_uc"), |raw| raw.sender("_uc", rates));
        let line = shell.line(&format!("{cut}; {sender}; _uc | {}", digest.program()));
        let outcome = match &shell.raw {
            Some(raw) => {
                raw.get(wire, &line, rates, length, &mut |got| progress(offset + got.min(length), Some(size))).await?
            }
            None => get_text(wire, shell, &line, length).await?,
        };
        let Some((piece, said)) = course.outcome(shell, outcome) else { continue };
        if piece.len() != length || !ends_in_checksum(&said, &checksum_of(wire, digest, &piece).await?) {
            course.spoiled(shell, (offset, length), &said)?;
            continue;
        }
        data.extend(piece);
        course.arrived(wire.now() - began);
        progress(data.len(), Some(size));
        if data.len() == size {
            return Ok((data, offset == 0));
        }
    }
}

async fn get_text(wire: &mut impl Wire, shell: &Shell, line: &str, length: usize) -> Result<Outcome<Vec<u8>>> {
    let time = wire.byte_time() * length as u32 * 5;
    let said = match shell.digest() {
        Digest::Length => ask_twice(wire, line, time).await?,
        _ => board::run(wire, line, time).await?.unwrap_or_default(),
    };
    let (text, sum) = said.trim_end().rsplit_once('\n').unwrap_or(("", &said));
    Ok(Outcome::Done(shell_text::decode(shell, text).unwrap_or_default(), sum.to_owned()))
}
