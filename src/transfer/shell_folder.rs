//! Folders to and from a Unix shell.

use std::fmt::Write;
use std::time::Duration;

use super::archive::{self, Entry, Kind};
use super::board::{ask_twice, silently, time_to_read};
use super::digest::Digest;
use super::shell::{self, Tools, quote};
use super::{Done, Progress, Protocol, Request, failed};
use crate::console::conversation::Wire;
use crate::error::Result;

/// With the command around them, these fit any line editor.
const NAMES_BYTES: usize = 500;

/// The entries that the folder `$_ud` does not have as they are. Folders and links always count, and cost little.
async fn differing(wire: &mut impl Wire, digest: Digest, entries: &[Entry]) -> Result<Vec<Entry>> {
    let (mut differing, mut rest) = (Vec::new(), entries);
    while !rest.is_empty() {
        let (mut names, mut count) = (String::new(), 0);
        for entry in rest {
            if names.len() > NAMES_BYTES {
                break;
            }
            count += 1;
            if matches!(entry.kind, Kind::File { .. }) {
                let _ = write!(names, " {}", quote(&entry.path));
            }
        }
        let batch;
        (batch, rest) = rest.split_at(count);
        let sum = format!("[ -f \"$_ud/$_ul\" ] && {} <\"$_ud/$_ul\" || echo -", digest.program());
        let time = time_to_read(archive::file_bytes(batch)) + Duration::from_millis(100) * count as u32;
        let said = ask_twice(wire, &format!("for _ul in{names}; do {sum}; done 2>/dev/null"), time).await?;
        let batch = batch.to_vec();
        let compare = move || {
            let mut sums = said.lines().map(|line| line.split_whitespace().next().unwrap_or_default());
            let differs = |entry: &Entry| match &entry.kind {
                Kind::File { data, .. } => sums.next() != Some(&digest.of(data)),
                _ => true,
            };
            batch.into_iter().filter(differs).collect::<Vec<_>>()
        };
        differing.extend(wire.aside(compare).await?);
    }
    Ok(differing)
}

fn first_file(entries: &[Entry]) -> Option<&Entry> {
    entries.iter().find(|entry| matches!(entry.kind, Kind::File { .. }))
}

pub async fn put(
    wire: &mut impl Wire,
    request: &Request<'_>,
    entries: Vec<Entry>,
    progress: Progress<'_>,
) -> Result<Done> {
    let tools = Tools::probe(wire).await?;
    let sent = async {
        silently(wire, &format!("_ud={}; mkdir -p \"$_ud\"", quote(request.remote))).await?;
        let (digest, has_checksum) = (tools.digest(), tools.digest() != Digest::Length);
        let wanted = if has_checksum { differing(wire, digest, &entries).await? } else { entries };
        let is_unchanged = first_file(&wanted).is_none();
        let mut protocol = Protocol::Shell;
        if tools.has("tar") && !wanted.is_empty() {
            protocol = put_archive(wire, &tools, request, &wanted, progress).await?;
            if let Some(entry) = first_file(&differing(wire, digest, &wanted).await?) {
                return Err(failed(format!("{:?} differs on the board after unpacking.", entry.path)));
            }
        } else {
            put_each(wire, &tools, request, &wanted, progress).await?;
        }
        Ok(Done { is_unchanged, ..Done::new(protocol, has_checksum) })
    }
    .await;
    let remove = format!("rm -f \"$_ud/uartist-{:08x}.tar\" 2>/dev/null; ", request.nonce);
    shell::clean_up(wire, sent, &format!("{}{remove}", shell::REMOVE_PARTS)).await
}

async fn put_archive(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    entries: &[Entry],
    progress: Progress<'_>,
) -> Result<Protocol> {
    let (name, entries) = (format!("uartist-{:08x}.tar", request.nonce), entries.to_vec());
    let archive = wire.aside(move || archive::pack(&entries)).await??;
    let done =
        shell::put_file(wire, tools, &Request { name: &name, mode: None, ..*request }, &archive, progress).await?;
    // -m, since a board's clock is often wrong; -o, so that the files are its user's. A small tar has neither.
    let unpack = format!("(cd \"$_ud\" && {{ tar -xmof {name} 2>/dev/null || tar -xf {name}; }})");
    super::board::silently_within(wire, &unpack, time_to_read(archive.len()) * 5).await?;
    Ok(done.protocol)
}

async fn put_each(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    entries: &[Entry],
    progress: Progress<'_>,
) -> Result<()> {
    let (total, mut sent) = (archive::file_bytes(entries), 0);
    for Entry { path, kind } in entries {
        let remote = format!("{}/{path}", request.remote);
        match kind {
            Kind::Folder => silently(wire, &format!("mkdir -p {}", quote(&remote))).await?,
            Kind::Link(target) => {
                let target = shell::quote_plainly(target);
                silently(wire, &format!("rm -f {0}; ln -s -- {target} {0}", quote(&remote))).await?;
            }
            Kind::File { data, is_executable, .. } => {
                let request = Request { remote: &remote, is_executable: *is_executable, mode: None, ..*request };
                shell::put_file(wire, tools, &request, data, &mut |bytes, _| progress(sent + bytes, Some(total)))
                    .await?;
                silently(wire, shell::REMOVE_PARTS.trim_end()).await?;
                sent += data.len();
            }
            Kind::Special => {}
        }
    }
    Ok(())
}
