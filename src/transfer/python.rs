//! Transfers with MicroPython, at its ordinary prompt. Each line is safe to repeat, and has its echo checked.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::archive::{Entry, Kind, file_bytes};
use super::board::{self, RECEIPT, ask, ask_twice, brief, time_to_read};
use super::digest::Digest;
use super::{Done, LARGEST_FILE, Progress, Protocol, Request, failed};
use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;
use crate::console::{Observer, State};
use crate::spelling::python::literal;

/// Its line, and the bytes, fit the heap of a small board.
const PIECE_BYTES: usize = 384;
/// `_us` gives the size and, where the board can, the SHA-256 of a file. `_ud` says whether a path is a folder.
const HELPERS: [&str; 3] = [
    "import os as _uo, binascii as _ub",
    r#"exec("def _ud(p):\n try: return _uo.stat(p)[0]&16384>0\n except OSError: return False")"#,
    concat!(
        r#"exec("def _us(p):\n try: h=__import__('hashlib').sha256()\n except Exception: h=None\n n=0\n with open(p,'rb') as f:\n"#,
        r#"  while 1:\n   b=f.read(256);n+=len(b)\n   if not b: break\n   if h: h.update(b)\n print(n,_ub.hexlify(h.digest()).decode() if h else '-')")"#
    ),
];
const FORGET: &str = "_ = [globals().pop(_, 0) for _ in ('_uo', '_ub', '_ud', '_us', '_uf')]";

/// Runs a statement that prints nothing when it works.
async fn silently(wire: &mut impl Wire, statement: &str) -> Result<()> {
    board::await_receipt(wire, &format!("{statement};print('{RECEIPT}')"), Duration::ZERO).await
}

/// Makes the folder, and those above it.
async fn make_folders(wire: &mut impl Wire, path: &str) -> Result<()> {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    for folder in ends.map(|end| &path[..end]).filter(|folder| !folder.is_empty()) {
        make_folder(wire, folder).await?;
    }
    Ok(())
}

async fn make_folder(wire: &mut impl Wire, path: &str) -> Result<()> {
    silently(wire, &format!("_ = _ud({0}) or _uo.mkdir({0})", literal(path))).await
}

/// In the same folder, since a file can't be renamed to another file system.
fn part_beside(path: &str, request: &Request<'_>) -> String {
    format!("{}{}", &path[..path.rfind('/').map_or(0, |at| at + 1)], request.part_name())
}

async fn begin(wire: &mut impl Wire, request: &Request<'_>) -> Result<()> {
    if request.is_modem() || request.mode.is_some() {
        return Err(Code::Unsupported.error("MicroPython has no XMODEM, no YMODEM and no `mode`."));
    }
    for line in HELPERS {
        silently(wire, line).await?;
    }
    Ok(())
}

async fn end<T>(wire: &mut impl Wire, result: Result<T>, part: Option<&str>) -> Result<T> {
    wire.ignore_cancellation();
    if wire.observer(|observer: &Observer| observer.state() == State::Prompt) || board::recover(wire).await.is_ok() {
        // Either may find nothing to do, and say so.
        if result.is_err() {
            let _ = board::run(wire, "_uf.close()", Duration::ZERO).await;
            if let Some(part) = part {
                let _ = board::run(wire, &format!("_uo.remove({})", literal(part)), Duration::ZERO).await;
            }
        }
        let _ = silently(wire, FORGET).await;
    }
    result
}

async fn is_folder(wire: &mut impl Wire, path: &str) -> Result<bool> {
    Ok(ask_twice(wire, &format!("_ud({})", literal(path)), Duration::ZERO).await?.trim() == "True")
}

/// Whether a checksum agreed, or only the size. The inner error has what the board said if the file is not `data`.
async fn compare(wire: &mut impl Wire, path: &str, data: &[u8]) -> Result<Result<bool, String>> {
    let (size, sum) = (data.len().to_string(), Digest::Sha256.of(data));
    let agrees = |output: &str| match output.split_whitespace().collect::<Vec<_>>()[..] {
        [theirs, their_sum] if theirs == size && (their_sum == sum || their_sum == "-") => Some(their_sum == sum),
        _ => None,
    };
    ask(wire, &format!("_us({})", literal(path)), time_to_read(data.len()) * 20, agrees).await
}

fn differs(said: String) -> crate::base::error::Error {
    failed(format!("The file differs. The board says: {}", brief(&said)))
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    let mut part = None;
    let sent = async {
        begin(wire, request).await?;
        let mut path = if request.remote.is_empty() { request.name } else { request.remote }.to_owned();
        if path.ends_with('/') || is_folder(wire, &path).await? {
            if request.name.is_empty() {
                return Err(failed(format!("{path} is not a regular file.")));
            }
            path = format!("{}/{}", path.trim_end_matches('/'), request.name);
        }
        make_folders(wire, path.rsplit_once('/').map_or("", |(folder, _)| folder)).await?;
        put_file(wire, &path, part.insert(part_beside(&path, request)), data, progress).await
    }
    .await;
    end(wire, sent, part.as_deref()).await
}

pub async fn put_folder(
    wire: &mut impl Wire,
    request: &Request<'_>,
    entries: &[Entry],
    progress: Progress<'_>,
) -> Result<Done> {
    let mut part = None;
    let sent = async {
        if let Some(link) = entries.iter().find(|entry| matches!(entry.kind, Kind::Link(_))) {
            return Err(Code::Unsupported
                .error(format!("{:?} is a link, and MicroPython has none. Nothing was sent.", link.path)));
        }
        begin(wire, request).await?;
        let root = if request.remote.is_empty() { request.name } else { request.remote }.trim_end_matches('/');
        let (total, mut sent, mut all) =
            (file_bytes(entries), 0, Done { is_unchanged: true, ..Done::new(Protocol::Shell, true) });
        make_folders(wire, root).await?;
        for Entry { path, kind } in entries {
            let path = format!("{root}/{path}");
            if let Kind::File { data, .. } = kind {
                let part = part.insert(part_beside(&path, request));
                let done =
                    put_file(wire, &path, part, data, &mut |bytes, _| progress(sent + bytes, Some(total))).await?;
                (all.verified, all.is_unchanged) =
                    (all.verified && done.verified, all.is_unchanged && done.is_unchanged);
                sent += data.len();
            } else {
                make_folder(wire, &path).await?;
            }
        }
        Ok(all)
    }
    .await;
    end(wire, sent, part.as_deref()).await
}

async fn put_file(wire: &mut impl Wire, path: &str, part: &str, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    if compare(wire, path, data).await? == Ok(true) {
        return Ok(Done { is_unchanged: true, ..Done::new(Protocol::Shell, true) });
    }
    silently(wire, &format!("_uf = open({}, 'wb')", literal(part))).await?;
    for (index, piece) in data.chunks(PIECE_BYTES).enumerate() {
        let offset = index * PIECE_BYTES;
        silently(wire, &format!("_=_uf.seek({offset}),_uf.write(_ub.a2b_base64('{}'))", BASE64.encode(piece))).await?;
        progress(offset + piece.len(), Some(data.len()));
    }
    silently(wire, "_uf.close()").await?;
    compare(wire, part, data).await?.map_err(differs)?;
    // If its receipt is damaged, the second try finds no such file. So the file under its final name decides.
    let renamed = silently(wire, &format!("_uo.rename({}, {})", literal(part), literal(path))).await;
    let verified = match compare(wire, path, data).await? {
        Ok(true) => true,
        compared => renamed.and(compared.map_err(differs))?,
    };
    Ok(Done::new(Protocol::Shell, verified))
}

pub async fn get(wire: &mut impl Wire, request: &Request<'_>, progress: Progress<'_>) -> Result<(Vec<u8>, Done)> {
    let received = async {
        begin(wire, &Request { mode: None, ..*request }).await?;
        if is_folder(wire, request.remote).await? {
            return Err(Code::Unsupported.error("From MicroPython, a folder's files are fetched one by one."));
        }
        let path = literal(request.remote);
        silently(wire, &format!("_uf = open({path}, 'rb')")).await?;
        let said = ask_twice(wire, &format!("_uo.stat({path})[6]"), Duration::ZERO).await?;
        let size = said.trim().parse().ok().filter(|size| *size <= LARGEST_FILE);
        let size: usize =
            size.ok_or_else(|| failed(format!("The file is too large, or has no size: {}", brief(&said))))?;
        let mut data = Vec::with_capacity(size);
        while data.len() < size {
            let length = (PIECE_BYTES * 2).min(size - data.len());
            let command = format!("_=_uf.seek({});print(_ub.b2a_base64(_uf.read({length})).decode())", data.len());
            let decode = |output: &str| BASE64.decode(output.trim()).ok().filter(|piece| piece.len() == length);
            data.extend(ask(wire, &command, wire.byte_time() * length as u32 * 2, decode).await?.map_err(differs)?);
            progress(data.len(), Some(size));
        }
        silently(wire, "_uf.close()").await?;
        let verified = compare(wire, request.remote, &data).await?.map_err(differs)?;
        Ok((data, Done::new(Protocol::Shell, verified)))
    }
    .await;
    end(wire, received, None).await
}
