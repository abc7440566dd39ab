//! Transfers with MicroPython, at its ordinary prompt. Each line is safe to repeat, and has its echo checked.
//!
//! Our functions live in one dictionary, `_u`, which is deleted at the end.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::archive::{Entry, Kind, file_bytes};
use super::board::{self, RECEIPT, brief, device_said, time_to_read};
use super::digest::Digest;
use super::pieces::Pieces;
use super::stream::Stream;
use super::{Done, LARGEST_FILE, Progress, Protocol, Request, failed, gzip};
use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;
use crate::console::{Observer, State};
use crate::spelling::python::{bytes_literal, literal, read_bytes_literal};

/// `q` says what a path is: a folder, an error, or a file's size and checksum. It says so twice, so that damage shows.
const ASKING: &str = "\
import os
def q(p):
 try:
  if hasattr(os,'stat')and os.stat(p)[0]&16384:r='folder'
  else:
   try:h=__import__('hashlib').sha256()
   except Exception:h=0
   n=c=0
   with open(p,'rb')as f:
    while 1:
     b=f.read(256);n+=len(b)
     if not b:break
     if h:h.update(b)
     else:
      for x in b:c=(c*31+x)%16777213
   r=n,h and'%02x'*32%tuple(h.digest())or c
 except OSError as e:r=repr(e)
 print(r);print(r)";
/// The modulus above. Its sums stay within the small integers of any board.
const SUM_MODULUS: u32 = 16_777_213;

/// `w` adds a piece unless it has done so already, and `c` copies a stream to a file. A micro:bit has no `rename`.
const WRITING: &str = "\
def o(p):
 global f,n;f=open(p,'wb');n=0
def w(i,b):
 global n
 if i==n:f.write(b);n+=len(b)
 print(n)
def c(i,p):
 with open(p,'wb')as f:
  while 1:
   b=i.read(256)
   if not b:break
   f.write(b)
def m(a,b):
 if hasattr(os,'rename'):return os.rename(a,b)
 with open(a,'rb')as i:c(i,b)
 os.remove(a)";

const STALL: Duration = Duration::from_secs(3);

/// What the board can take.
#[derive(Clone, Copy)]
struct Board {
    /// It has `binascii`, as all have but the smallest.
    is_roomy: bool,
}

#[derive(PartialEq)]
enum Found {
    Folder,
    File {
        size: usize,
        checksum: String,
    },
    /// What the board said instead.
    Nothing(String),
}

impl Found {
    fn read(output: &str) -> Option<Self> {
        let [said, again] = output.trim().lines().collect::<Vec<_>>()[..] else { return None };
        let file = || {
            let (size, checksum) = said.strip_prefix('(')?.strip_suffix(')')?.split_once(", ")?;
            Some(Self::File { size: size.parse().ok()?, checksum: checksum.trim_matches('\'').into() })
        };
        (said == again)
            .then(|| if said == "folder" { Self::Folder } else { file().unwrap_or(Self::Nothing(said.into())) })
    }

    fn is(&self, data: &[u8]) -> bool {
        let Self::File { size, checksum } = self else { return false };
        let small_sum = || data.iter().fold(0, |sum, &byte| (sum * 31 + u32::from(byte)) % SUM_MODULUS).to_string();
        *size == data.len() && *checksum == if checksum.len() == 64 { Digest::Sha256.of(data) } else { small_sum() }
    }
}

/// The statement that runs `code` among our functions.
fn among_ours(code: &str) -> String {
    format!("exec({},_u)", literal(code))
}

impl Board {
    async fn begin(wire: &mut impl Wire, request: &Request<'_>) -> Result<Self> {
        if request.is_modem() || request.mode.is_some() {
            return Err(Code::Unsupported.error("MicroPython has no XMODEM, no YMODEM and no `mode`."));
        }
        Ok(Self { is_roomy: Self { is_roomy: false }.has_module(wire, "binascii").await? })
    }

    /// Such a board's input buffer holds 256 bytes. These are four full packets of an FTDI adapter, which then holds
    /// none of their echo back.
    fn chunk(self) -> Option<usize> {
        self.is_roomy.then_some(248)
    }

    async fn ask<T>(
        self,
        wire: &mut impl Wire,
        line: &str,
        extra: Duration,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<T> {
        board::ask_in_chunks(wire, line, self.chunk(), extra, read).await?.map_err(|said| device_said(&said))
    }

    /// Runs code that prints nothing when it works.
    async fn silently(self, wire: &mut impl Wire, code: &str, extra: Duration) -> Result<()> {
        let line = among_ours(&format!("{code}\nprint('{RECEIPT}')"));
        self.ask(wire, &line, extra, |output| (output.trim() == RECEIPT).then_some(())).await
    }

    async fn has_module(self, wire: &mut impl Wire, name: &str) -> Result<bool> {
        let read = |said: &str| ["<module '", "ImportError"].into_iter().position(|word| said.contains(word));
        Ok(self.ask(wire, &format!("print(__import__('{name}'))"), Duration::ZERO, read).await? == 0)
    }

    /// The first question brings the functions with it.
    async fn look_first(self, wire: &mut impl Wire, path: &str) -> Result<Found> {
        let line = format!("_u={{}};{}", among_ours(&format!("{ASKING}\nq({})", literal(path))));
        self.ask(wire, &line, time_to_read(LARGEST_FILE), Found::read).await
    }

    async fn look(self, wire: &mut impl Wire, path: &str) -> Result<Found> {
        self.ask(wire, &format!("_u['q']({})", literal(path)), time_to_read(LARGEST_FILE), Found::read).await
    }

    /// `parts` are removed after a failure.
    async fn end<T>(self, wire: &mut impl Wire, result: Result<T>, parts: &[String]) -> Result<T> {
        wire.ignore_cancellation();
        if wire.observer(|observer: &Observer| observer.state() == State::Prompt) || board::recover(wire).await.is_ok()
        {
            if result.is_err() && !parts.is_empty() {
                let steps = parts.iter().map(|part| format!("os.remove({})", literal(part)));
                let steps =
                    ["f.close()".into()].into_iter().chain(steps).map(|step| format!("try:{step}\nexcept Exception:0"));
                let _ = self.silently(wire, &steps.collect::<Vec<_>>().join("\n"), Duration::ZERO).await;
            }
            // After a damaged receipt, the second try finds no such name.
            let is_gone = |said: &str| {
                (said.trim() == "1" || said.contains("NameError") || said.contains("KeyError")).then_some(())
            };
            let _ = self.ask(wire, "del _u;print(1)", Duration::ZERO, is_gone).await;
        }
        result
    }

    /// `opening` runs first, and the file stays open.
    async fn write(
        self,
        wire: &mut impl Wire,
        opening: &str,
        data: &[u8],
        progress: &mut (dyn FnMut(usize) + Send),
    ) -> Result<()> {
        self.silently(wire, opening, Duration::ZERO).await?;
        // The line, and its bytes, fit the heap.
        let piece_bytes = if self.is_roomy { 720 } else { 96 };
        for (index, piece) in data.chunks(piece_bytes).enumerate() {
            let (offset, end) = (index * piece_bytes, index * piece_bytes + piece.len());
            let spelled =
                if self.is_roomy { format!("_u['a']('{}')", BASE64.encode(piece)) } else { bytes_literal(piece) };
            let has_arrived = |said: &str| (said.trim().parse() == Ok(end)).then_some(());
            self.ask(wire, &format!("_u['w']({offset},{spelled})"), Duration::ZERO, has_arrived).await?;
            progress(end);
        }
        Ok(())
    }

    /// Sends a packed copy to `packed_part`, and unpacks it to `part`. False if that would not pay, or does not work.
    async fn write_packed(
        self,
        wire: &mut impl Wire,
        preparing: &str,
        [part, packed_part]: &[String; 2],
        data: &[u8],
        progress: Progress<'_>,
    ) -> Result<bool> {
        let copy = data.to_vec();
        let packed = wire.aside(move || gzip::pack_with_small_window(&copy)).await?;
        // As text, a byte takes half as long again.
        let pays = self.is_roomy && gzip::pays(data.len(), packed.len(), wire.byte_time() * 3 / 2);
        if !pays || !self.has_module(wire, "deflate").await? {
            return Ok(false);
        }
        let (part, packed_part) = (literal(part), literal(packed_part));
        let mut in_file_bytes = |bytes: usize| progress(bytes * data.len() / packed.len(), Some(data.len()));
        self.write(wire, &format!("{preparing}o({packed_part})"), &packed, &mut in_file_bytes).await?;
        let unpack = format!(
            "f.close()\ntry:\n with open({packed_part},'rb')as i:c(__import__('deflate').DeflateIO(i),{part})\n\
             finally:os.remove({packed_part})"
        );
        match self.silently(wire, &unpack, time_to_read(data.len()) * 100).await {
            Err(error) if error.code == Code::TransferFailed => Ok(false),
            unpacked => unpacked.map(|()| true),
        }
    }

    /// `preparing` is code that must run first. `parts` is told the temporary files.
    async fn put_file(
        self,
        wire: &mut impl Wire,
        request: &Request<'_>,
        (preparing, path): (&str, &str),
        data: &[u8],
        parts: &mut Vec<String>,
        progress: Progress<'_>,
    ) -> Result<()> {
        // In the same folder, since a file can't be renamed to another file system.
        let part = format!("{}{}", &path[..path.rfind('/').map_or(0, |at| at + 1)], request.part_name());
        let both = [part.clone(), format!("{part}.t")];
        *parts = both.to_vec();
        if !self.write_packed(wire, preparing, &both, data, progress).await? {
            let opening = format!("{preparing}o({})", literal(&part));
            self.write(wire, &opening, data, &mut |bytes| progress(bytes, Some(data.len()))).await?;
        }
        let time = time_to_read(data.len()) * 100;
        let closing = among_ours(&format!("f.close();q({})", literal(&part)));
        if !self.ask(wire, &closing, time, Found::read).await?.is(data) {
            return Err(failed("The file differs on the board."));
        }
        // If its answer is damaged, the second try finds no such file. So the file under its final name decides.
        let (part, path) = (literal(&part), literal(path));
        let renaming = among_ours(&format!("try:m({part},{path})\nexcept OSError:0\nq({path})"));
        match self.ask(wire, &renaming, time, Found::read).await? {
            found if found.is(data) => Ok(()),
            _ => Err(failed("The file could not be given its name on the board.")),
        }
    }

    /// Code that defines the functions for writing.
    fn writing(self) -> String {
        format!("{WRITING}\n{}", if self.is_roomy { "from binascii import a2b_base64 as a\n" } else { "" })
    }
}

/// Code that makes the folder, and those above it. One that can't be made shows when a file is opened in it.
fn making_folders(path: &str) -> String {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    let folders = ends.map(|end| &path[..end]).filter(|folder| !folder.is_empty());
    folders.map(|folder| format!("try:os.mkdir({})\nexcept OSError:0\n", literal(folder))).collect()
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    let (board, mut parts) = (Board::begin(wire, request).await?, Vec::new());
    let sent = async {
        let mut path = if request.remote.is_empty() { request.name } else { request.remote }.to_owned();
        let mut found = board.look_first(wire, &path).await?;
        if path.ends_with('/') || found == Found::Folder {
            path = format!("{}/{}", path.trim_end_matches('/'), request.name);
            found = board.look(wire, &path).await?;
        }
        if found == Found::Folder || path.ends_with('/') {
            return Err(failed(format!("{path} is not a regular file.")));
        }
        let is_unchanged = found.is(data);
        if !is_unchanged {
            let preparing = board.writing() + &making_folders(path.rsplit_once('/').map_or("", |(folder, _)| folder));
            board.put_file(wire, request, (&preparing, &path), data, &mut parts, progress).await?;
        }
        Ok(Done { is_unchanged, ..Done::new(Protocol::Shell, true) })
    }
    .await;
    board.end(wire, sent, &parts).await
}

pub async fn put_folder(
    wire: &mut impl Wire,
    request: &Request<'_>,
    entries: &[Entry],
    progress: Progress<'_>,
) -> Result<Done> {
    if let Some(link) = entries.iter().find(|entry| matches!(entry.kind, Kind::Link(_))) {
        let message = format!("{:?} is a link, and MicroPython has none. Nothing was sent.", link.path);
        return Err(Code::Unsupported.error(message));
    }
    let (board, mut parts) = (Board::begin(wire, request).await?, Vec::new());
    let sent = async {
        let root = if request.remote.is_empty() { request.name } else { request.remote }.trim_end_matches('/');
        let (total, mut sent, mut is_unchanged) = (file_bytes(entries), 0, true);
        board.look_first(wire, root).await?;
        board.silently(wire, &(board.writing() + &making_folders(root)), Duration::ZERO).await?;
        for Entry { path, kind } in entries {
            let path = format!("{root}/{path}");
            let found = board.look(wire, &path).await?;
            match kind {
                Kind::File { data, .. } if !found.is(data) => {
                    let progress: Progress = &mut |bytes, _| progress(sent + bytes, Some(total));
                    board.put_file(wire, request, ("", &path), data, &mut parts, progress).await?;
                    (sent, is_unchanged) = (sent + data.len(), false);
                }
                Kind::File { data, .. } => sent += data.len(),
                _ if found == Found::Folder => {}
                _ => {
                    let making = format!("{}os.listdir({})", making_folders(&path), literal(&path));
                    board.silently(wire, &making, Duration::ZERO).await?;
                }
            }
        }
        Ok(Done { is_unchanged, ..Done::new(Protocol::Shell, true) })
    }
    .await;
    board.end(wire, sent, &parts).await
}

pub async fn get(wire: &mut impl Wire, request: &Request<'_>, progress: Progress<'_>) -> Result<(Vec<u8>, Done)> {
    let board = Board::begin(wire, &Request { mode: None, ..*request }).await?;
    let received = async {
        let found = board.look_first(wire, request.remote).await?;
        let size = match &found {
            Found::File { size: size @ ..=LARGEST_FILE, .. } => *size,
            Found::File { size, .. } => {
                return Err(Code::TooLarge.error(format!("The file has {size} bytes; the limit is {LARGEST_FILE}.")));
            }
            Found::Folder => {
                return Err(Code::Unsupported.error("From MicroPython, a folder's files are fetched one by one."));
            }
            Found::Nothing(said) if said.contains("(2") => return Err(device_said(&format!("{said}, ENOENT"))),
            Found::Nothing(said) => return Err(device_said(said)),
        };
        let (mut data, mut pieces) = (Vec::with_capacity(size), Pieces::from(32 * 1024));
        while data.len() < size {
            let (began, offset, length) = (wire.now(), data.len(), pieces.size().min(size - data.len()));
            let said =
                print_piece(wire, board, request, (offset, length), &mut |_| progress(offset, Some(size))).await?;
            data.extend(said.lines().filter(|line| !line.trim().is_empty()).map_while(read_printed_line).flatten());
            if data.len() == offset + length {
                pieces.arrived(wire.now() - began);
            } else {
                data.truncate(offset);
                pieces.spoiled(offset, length, said.lines().next_back().map_or("nothing", brief))?;
            }
        }
        if !found.is(&data) {
            return Err(failed("The file differs from what its checksum was. Does it keep changing?"));
        }
        Ok((data, Done::new(Protocol::Shell, true)))
    }
    .await;
    board.end(wire, received, &[]).await
}

/// Has the board print `length` bytes from `offset`, in lines for [`read_printed_line`]. The console does not hear
/// them, since a file's text may look like a crash or a prompt.
async fn print_piece(
    wire: &mut impl Wire,
    board: Board,
    request: &Request<'_>,
    (offset, length): (usize, usize),
    progress: &mut (dyn FnMut(usize) + Send),
) -> Result<String> {
    let (seeking, spelling, line_bytes) = if board.is_roomy {
        (format!("f.seek({offset})"), "min(repr(b),__import__('binascii').b2a_base64(b).decode()[:-1],key=len)", 512)
    } else {
        (format!("for i in range({}):f.read(64)", offset / 64), "repr(b)", 64)
    };
    let code = format!(
        "print('_g'+'o')\nwith open({},'rb')as f:\n {seeking}\n for i in range({length},0,-{line_bytes}):\
         b=f.read(min(i,{line_bytes}));print(sum(b),{spelling})",
        literal(request.remote)
    );
    let line = among_ours(&format!("try:\n {}\nfinally:print('_e'+'{:x}')", code.replace('\n', "\n "), request.nonce));
    let mut stream = Stream::open_in_chunks(wire, Some(&line), board.chunk()).await?;
    stream.deafen();
    stream.rewind();
    let heard = async {
        if stream.take_through(b"_go", STALL, 16 * 1024, &mut |_| ()).await?.is_none() {
            return Ok(None);
        }
        stream.take_through(format!("_e{:x}", request.nonce).as_bytes(), STALL, length * 5 + 1024, progress).await
    }
    .await;
    stream.resume_text(matches!(heard, Ok(Some(_))).then_some(b""));
    let heard = heard?;
    if !wire.holds_within(STALL, |observer| observer.state() == State::Prompt).await? {
        board::recover(wire).await?;
    }
    Ok(String::from_utf8_lossy(&heard.unwrap_or_default()).into_owned())
}

/// The sum of some bytes, and those bytes as a literal or in base64.
fn read_printed_line(line: &str) -> Option<Vec<u8>> {
    let (sum, spelled) = line.trim_end().split_once(' ')?;
    let bytes = read_bytes_literal(spelled).or_else(|| BASE64.decode(spelled).ok())?;
    (sum.parse() == Ok(bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>())).then_some(bytes)
}
