//! Folders to and from a Unix shell.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use super::archive::{self, Entry, Kind};
use super::board::{ask, time_to_read};
use super::digest::Digest;
use super::shell::{Shell, quote};
use super::shell_put::put_file;
use super::shell_target::Target;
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

/// As many entries as fit a line, which leave `rest`, and their names as shell words.
fn next_batch<'a>(rest: &mut &'a [Entry]) -> (&'a [Entry], String) {
    let (mut names, mut count) = (String::new(), 0);
    while count < rest.len() && names.len() <= NAMES_BYTES {
        let _ = write!(names, " {}", word(&rest[count].path));
        count += 1;
    }
    let batch;
    (batch, *rest) = rest.split_at(count);
    (batch, names)
}

/// Runs `command` for each of a batch, in `$f`. The answer must come twice, unless it `is_expected`.
async fn ask_about(
    wire: &mut impl Wire,
    (shell, request): (&Shell, &Request<'_>),
    (batch, names): &(&[Entry], String),
    command: &str,
    is_expected: impl Fn(&str) -> bool,
) -> Result<String> {
    let time = time_to_read(archive::file_bytes(batch)) + Duration::from_millis(100) * batch.len() as u32;
    let each = shell.line(&format!("for f in{names}; do f={}/$f; {command}; done 2>/dev/null", quote(request.remote)));
    let answer = ask(wire, &each, time, |output| is_expected(output).then(|| output.to_owned())).await?;
    Ok(answer.unwrap_or_else(|agreed| agreed))
}

/// Links on the board may make one file of two that differ here. The later would then overwrite the earlier.
async fn refuse_shared_files(wire: &mut impl Wire, board: (&Shell, &Request<'_>), entries: &[Entry]) -> Result<()> {
    let (mut by_place, mut rest) = (HashMap::new(), entries);
    while !rest.is_empty() {
        let batch = next_batch(&mut rest);
        let (places, batch) =
            (ask_about(wire, board, &batch, r#"readlink -f "$f" || echo -"#, |_| false).await?, batch.0);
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

/// What the board's folder has in each entry's place. Links count as absent, since they cost little.
async fn compare(wire: &mut impl Wire, board: (&Shell, &Request<'_>), entries: &[Entry]) -> Result<Vec<Found>> {
    let (mut found, mut rest, digest) = (Vec::new(), entries, board.0.digest());
    let describe = format!(
        r#"if [ -d "$f" ]; then echo d; elif [ -f "$f" ]; then {} <"$f" || echo +; elif [ -e "$f" ] || [ -L "$f" ]; then echo +; else echo -; fi"#,
        digest.program()
    );
    while !rest.is_empty() {
        let batch = next_batch(&mut rest);
        let copy = batch.0.to_vec();
        let word_if_same = move |entry: &Entry| match &entry.kind {
            Kind::Folder { .. } => Some("d".to_owned()),
            Kind::File { data, .. } => Some(digest.of(data)),
            Kind::Link(_) | Kind::Special => None,
        };
        let expected: Vec<Option<String>> = wire.aside(move || copy.iter().map(word_if_same).collect()).await?;
        let judge = |said: &str| -> Vec<Found> {
            let mut words = said.lines().map(|line| line.split_whitespace().next().unwrap_or_default());
            let found_for = |expected: &Option<String>| match (expected, words.next().unwrap_or_default()) {
                (None, _) | (_, "-") => Found::Absent,
                (Some(expected), word) if word == expected => Found::Same,
                _ => Found::Different,
            };
            expected.iter().map(found_for).collect()
        };
        // Noise makes up no checksum.
        let is_all_same = |said: &str| judge(said).iter().all(|found| *found == Found::Same);
        found.extend(judge(&ask_about(wire, board, &batch, &describe, is_all_same).await?));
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
    let (mut shell, _) = Shell::survey(wire, request, "d=", Duration::ZERO).await?;
    let sent = async {
        let mode = file_mode::of_new_folder(request.source_mode, shell.umask);
        shell.silently(wire, &format!("mkdir -p -m {mode:o} {}", quote(request.remote)), Duration::ZERO).await?;
        let has_checksum = shell.digest() != Digest::Length;
        // tar gets only what is new. It would replace the mode and owner of what is there, and a link to it.
        let (mut archived, mut single, mut same) = (Vec::new(), Vec::new(), Vec::new());
        let found = compare(wire, (&shell, request), &entries).await?;
        if found.contains(&Found::Different) {
            refuse_shared_files(wire, (&shell, request), &entries).await?;
        }
        for (found, entry) in found.into_iter().zip(entries) {
            match found {
                Found::Same if has_checksum || !is_file(&entry) => same.push(entry),
                Found::Absent if shell.has("tar") => archived.push(entry),
                _ => single.push(entry),
            }
        }
        let (single_bytes, archived_bytes) = (archive::file_bytes(&single), archive::file_bytes(&archived));
        let total = Some(single_bytes + archived_bytes);
        let Done { mut protocol, mut warnings, .. } =
            put_each(wire, &mut shell, request, &single, &mut |bytes, _| progress(bytes, total)).await?;
        warnings.extend(narrow_modes(wire, &shell, request, same).await?);
        if !archived.is_empty() {
            let mut in_file_bytes = |bytes: usize, of: Option<usize>| {
                progress(single_bytes + bytes * archived_bytes / of.unwrap_or_default().max(bytes).max(1), total);
            };
            protocol = put_archive(wire, &mut shell, request, &archived, &mut in_file_bytes).await?;
            for (found, entry) in compare(wire, (&shell, request), &archived).await?.into_iter().zip(&archived) {
                if found != Found::Same && is_file(entry) {
                    return Err(failed(format!("{:?} differs on the board after unpacking.", entry.path)));
                }
            }
        }
        let is_unchanged = !single.iter().chain(&archived).any(is_file);
        Ok(Done { is_unchanged, warnings, ..Done::new(protocol, has_checksum) })
    }
    .await;
    let mut done = shell.clean_up(wire, request, sent).await?;
    done.warnings.append(&mut shell.warnings);
    Ok(done)
}

/// For entries that the board has already. Returns the warnings.
async fn narrow_modes(
    wire: &mut impl Wire,
    shell: &Shell,
    request: &Request<'_>,
    mut entries: Vec<Entry>,
) -> Result<Vec<String>> {
    entries.retain(|entry| matches!(entry.kind, Kind::File { mode, .. } if file_mode::is_private(mode)));
    let (mut warnings, mut rest) = (Vec::new(), &entries[..]);
    while !rest.is_empty() {
        let batch = next_batch(&mut rest);
        let modes =
            ask_about(wire, (shell, request), &batch, r#"set -- $(\ls -lLnd "$f") -; echo "$1""#, |_| false).await?;
        for (Entry { path, kind }, listed) in batch.0.iter().zip(modes.lines()) {
            if let (&Kind::File { mode, .. }, Some(old)) = (kind, file_mode::from_listing(listed))
                && file_mode::of_replaced_file(old, mode) != old
            {
                let remote = format!("{}/{path}", request.remote);
                let request = Request { remote: &remote, name: "", source_mode: mode, mode: None, ..*request };
                warnings.extend(Target::find(wire, shell, &request).await?.mend_mode(wire, shell, &request).await?);
            }
        }
    }
    Ok(warnings)
}

async fn put_archive(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    entries: &[Entry],
    progress: Progress<'_>,
) -> Result<Protocol> {
    let (name, entries) = (format!("uartist-{:08x}.tar", request.nonce), entries.to_vec());
    let umask = shell.umask;
    let archive = wire.aside(move || archive::pack(&entries, umask)).await??;
    let folder = format!("{}/", request.remote);
    let request = Request { remote: &folder, name: &name, mode: None, source_mode: 0o600, ..*request };
    let target = Target::find(wire, shell, &request).await?;
    let done = put_file(wire, shell, &request, &target, &archive, progress).await?;
    shell.may_leave(&request, &format!("{}; p=$f", target.setting));
    // -m, since a board's clock is often wrong; -o, so that the files are its user's. A small tar has neither.
    let unpack = format!("cd {} && {{ tar -xmof {name} 2>/dev/null || tar -xf {name}; }}", quote(request.remote));
    shell.silently(wire, &unpack, time_to_read(archive.len()) * 5).await?;
    Ok(done.protocol)
}

async fn put_each(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    entries: &[Entry],
    progress: Progress<'_>,
) -> Result<Done> {
    let (mut all, mut sent) = (Done::new(Protocol::Shell, true), 0);
    for Entry { path, kind } in entries {
        let remote = format!("{}/{path}", request.remote);
        match kind {
            Kind::Folder { mode } => {
                let mode = file_mode::of_new_folder(*mode, shell.umask);
                shell.silently(wire, &format!("mkdir -p -m {mode:o} {}", quote(&remote)), Duration::ZERO).await?;
            }
            Kind::Link(target) => {
                let target = word(target);
                shell
                    .silently(wire, &format!("rm -f {0}; ln -s -- {target} {0}", quote(&remote)), Duration::ZERO)
                    .await?;
            }
            Kind::File { data, mode, .. } => {
                let request = Request { remote: &remote, name: "", source_mode: *mode, mode: None, ..*request };
                let target = Target::find(wire, shell, &request).await?;
                let done = put_file(wire, shell, &request, &target, data, &mut |bytes, _| progress(sent + bytes, None))
                    .await?;
                all.protocol = done.protocol;
                all.warnings.extend(done.warnings);
                sent += data.len();
            }
            Kind::Special => {}
        }
    }
    Ok(all)
}
