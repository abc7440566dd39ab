//! Folders to and from a Unix shell.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use super::archive::{self, Entry, Kind};
use super::board::{ask_twice, silently, time_to_read};
use super::digest::Digest;
use super::shell::{self, Tools, quote};
use super::shell_put::put_file;
use super::shell_target::mend_mode;
use super::{Done, Progress, Protocol, Request, failed};
use crate::base::error::Result;
use crate::base::file_mode;
use crate::console::conversation::Wire;
use crate::spelling::shell::word;

/// With the command around them, these fit any line editor.
const NAMES_BYTES: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Found {
    Same,
    Different,
    Absent,
}

/// Runs `command` for as many entries as fit a line, each in `$_ul`. Returns those, which leave `rest`, and the output.
async fn ask_about_some<'a>(
    wire: &mut impl Wire,
    rest: &mut &'a [Entry],
    command: &str,
) -> Result<(&'a [Entry], String)> {
    let (mut names, mut count) = (String::new(), 0);
    while count < rest.len() && names.len() <= NAMES_BYTES {
        let _ = write!(names, " {}", word(&rest[count].path));
        count += 1;
    }
    let batch;
    (batch, *rest) = rest.split_at(count);
    let time = time_to_read(archive::file_bytes(batch)) + Duration::from_millis(100) * count as u32;
    let each = format!("for _ul in{names}; do _ul=$_ud/$_ul; {command}; done 2>/dev/null");
    Ok((batch, ask_twice(wire, &each, time).await?))
}

/// Links on the board may make one file of two that differ here. The later would then overwrite the earlier.
async fn refuse_shared_files(wire: &mut impl Wire, entries: &[Entry]) -> Result<()> {
    let (mut by_place, mut rest) = (HashMap::new(), entries);
    while !rest.is_empty() {
        let (batch, places) = ask_about_some(wire, &mut rest, r#"readlink -f "$_ul" || echo -"#).await?;
        // A name with a line break in it has put the lines out of step.
        if places.lines().count() != batch.len() {
            continue;
        }
        for (Entry { path, kind }, place) in batch.iter().zip(places.lines()) {
            if let Kind::File { data, .. } = kind
                && place.starts_with('/')
                && let Some((other, others_data)) = by_place.insert(place.to_owned(), (path, data))
                && data != others_data
            {
                return Err(failed(format!(
                    "{other:?} and {path:?} differ here, but a link on the board makes them one file. No file was sent."
                )));
            }
        }
    }
    Ok(())
}

/// What the folder `$_ud` has in each entry's place. Links count as absent, since they cost little.
async fn compare(wire: &mut impl Wire, digest: Digest, entries: &[Entry]) -> Result<Vec<Found>> {
    let (mut found, mut rest) = (Vec::new(), entries);
    let describe = format!(
        r#"if [ -d "$_ul" ]; then echo d; elif [ -f "$_ul" ]; then {} <"$_ul" || echo +; elif [ -e "$_ul" ] || [ -L "$_ul" ]; then echo +; else echo -; fi"#,
        digest.program()
    );
    while !rest.is_empty() {
        let (batch, said) = ask_about_some(wire, &mut rest, &describe).await?;
        let batch = batch.to_vec();
        let judge = move || {
            let mut words = said.lines().map(|line| line.split_whitespace().next().unwrap_or_default());
            let found_for = |entry: &Entry| match (&entry.kind, words.next().unwrap_or_default()) {
                (Kind::Link(_), _) | (_, "-") => Found::Absent,
                (Kind::Folder { .. }, "d") => Found::Same,
                (Kind::File { data, .. }, sum) if sum == digest.of(data) => Found::Same,
                _ => Found::Different,
            };
            batch.iter().map(found_for).collect::<Vec<_>>()
        };
        found.extend(wire.aside(judge).await?);
    }
    Ok(found)
}

fn is_file(entry: &Entry) -> bool {
    matches!(entry.kind, Kind::File { .. })
}

pub async fn put(
    wire: &mut impl Wire,
    request: &Request<'_>,
    entries: Vec<Entry>,
    progress: Progress<'_>,
) -> Result<Done> {
    let tools = Tools::probe(wire).await?;
    let sent = async {
        let mode = file_mode::of_new_folder(request.source_mode, tools.umask);
        silently(wire, &format!("_ud={}; mkdir -p -m {mode:o} \"$_ud\"", quote(request.remote))).await?;
        let (digest, has_checksum) = (tools.digest(), tools.digest() != Digest::Length);
        // tar gets only what is new. It would replace the mode and owner of what is there, and a link to it.
        let (mut archived, mut single, mut same) = (Vec::new(), Vec::new(), Vec::new());
        let found = compare(wire, digest, &entries).await?;
        if found.contains(&Found::Different) {
            refuse_shared_files(wire, &entries).await?;
        }
        for (found, entry) in found.into_iter().zip(entries) {
            match found {
                Found::Same if has_checksum || !is_file(&entry) => same.push(entry),
                Found::Absent if tools.has("tar") => archived.push(entry),
                _ => single.push(entry),
            }
        }
        let (single_bytes, archived_bytes) = (archive::file_bytes(&single), archive::file_bytes(&archived));
        let total = Some(single_bytes + archived_bytes);
        let Done { mut protocol, mut warnings, .. } =
            put_each(wire, &tools, request, &single, &mut |bytes, _| progress(bytes, total)).await?;
        warnings.extend(narrow_modes(wire, &tools, request, same).await?);
        if !archived.is_empty() {
            let mut in_file_bytes = |bytes: usize, of: Option<usize>| {
                progress(single_bytes + bytes * archived_bytes / of.unwrap_or_default().max(bytes).max(1), total);
            };
            protocol = put_archive(wire, &tools, request, &archived, &mut in_file_bytes).await?;
            for (found, entry) in compare(wire, digest, &archived).await?.into_iter().zip(&archived) {
                if found != Found::Same && is_file(entry) {
                    return Err(failed(format!("{:?} differs on the board after unpacking.", entry.path)));
                }
            }
        }
        let is_unchanged = !single.iter().chain(&archived).any(is_file);
        Ok(Done { is_unchanged, warnings, ..Done::new(protocol, has_checksum) })
    }
    .await;
    let remove = format!("rm -f \"$_ud/uartist-{:08x}.tar\" 2>/dev/null", request.nonce);
    shell::clean_up(wire, &tools, sent, &format!("{}; {remove}", shell::REMOVE_PARTS)).await
}

/// For entries that the board has already. Returns the warnings.
async fn narrow_modes(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    mut entries: Vec<Entry>,
) -> Result<Vec<String>> {
    entries.retain(|entry| matches!(entry.kind, Kind::File { mode, .. } if file_mode::is_private(mode)));
    let (mut warnings, mut rest) = (Vec::new(), &entries[..]);
    while !rest.is_empty() {
        let (batch, modes) = ask_about_some(wire, &mut rest, r#"(set -- $(\ls -lLnd "$_ul") -; echo "$1")"#).await?;
        for (Entry { path, kind }, listed) in batch.iter().zip(modes.lines()) {
            if let (&Kind::File { mode, .. }, Some(old)) = (kind, file_mode::from_listing(listed))
                && file_mode::of_replaced_file(old, mode) != old
            {
                let remote = format!("{}/{path}", request.remote);
                let request = Request { remote: &remote, name: "", source_mode: mode, mode: None, ..*request };
                warnings.extend(mend_mode(wire, tools, &request).await?);
            }
        }
    }
    Ok(warnings)
}

async fn put_archive(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    entries: &[Entry],
    progress: Progress<'_>,
) -> Result<Protocol> {
    let (name, entries) = (format!("uartist-{:08x}.tar", request.nonce), entries.to_vec());
    let umask = tools.umask;
    let archive = wire.aside(move || archive::pack(&entries, umask)).await??;
    let done =
        put_file(wire, tools, &Request { name: &name, mode: None, source_mode: 0o600, ..*request }, &archive, progress)
            .await?;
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
) -> Result<Done> {
    let (mut all, mut sent) = (Done::new(Protocol::Shell, true), 0);
    for Entry { path, kind } in entries {
        let remote = format!("{}/{path}", request.remote);
        match kind {
            Kind::Folder { mode } => {
                let mode = file_mode::of_new_folder(*mode, tools.umask);
                silently(wire, &format!("mkdir -p -m {mode:o} {}", quote(&remote))).await?;
            }
            Kind::Link(target) => {
                let target = word(target);
                silently(wire, &format!("rm -f {0}; ln -s -- {target} {0}", quote(&remote))).await?;
            }
            Kind::File { data, mode, .. } => {
                let request = Request { remote: &remote, name: "", source_mode: *mode, mode: None, ..*request };
                let done = put_file(wire, tools, &request, data, &mut |bytes, _| progress(sent + bytes, None)).await?;
                all.protocol = done.protocol;
                all.warnings.extend(done.warnings);
                sent += data.len();
            }
            Kind::Special => {}
        }
    }
    Ok(all)
}
