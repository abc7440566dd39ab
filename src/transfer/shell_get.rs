//! A file from a Unix shell, or a folder as an archive.

use std::time::Duration;

use super::board::{self, RECEIPT, ask, ask_twice, brief, device_said, time_to_read};
use super::digest::Digest;
use super::shell::{Shell, checksum_of, ends_in_checksum, quote};
use super::{Done, LARGEST_FILE, Progress, Protocol, Request, failed, gzip, shell_pieces, xmodem};
use crate::base::error::{Code, Error, Result};
use crate::base::file_mode;
use crate::console::conversation::Wire;

/// The start of a file shows whether the board should pack it.
const SAMPLE_BYTES: usize = 32 * 1024;
/// A packed copy of more may not fit the board's memory.
const LARGEST_PACKED: usize = 16 << 20;

/// A file that changes while it is read looks just like a noisy line.
fn may_be_changing(error: Error) -> Error {
    match error.code {
        Code::TransferFailed => failed(format!("{error}\nIf the file keeps changing, copy it on the board first.")),
        _ => error,
    }
}

/// What is to be fetched.
struct Source {
    /// A shell word for its name.
    file: String,
    size: usize,
    is_folder: bool,
    mode: Option<u32>,
}

pub async fn get(wire: &mut impl Wire, request: &Request<'_>, progress: Progress<'_>) -> Result<(Vec<u8>, Done)> {
    let describe = format!(
        r#"f={}; d=; for t in -d -f -s -x; do [ $t "$f" ]; d=$d$?; done; set -- $(\ls -lLnd "$f"); d="$d ${{1:--}} $5""#,
        quote(request.remote)
    );
    let (mut shell, survey) = Shell::survey(wire, request, &describe, Duration::ZERO).await?;
    let received = fetch(wire, &mut shell, request, &survey.description, progress).await;
    let (data, done) = shell.clean_up(wire, request, received).await?;
    Ok((data, Done { warnings: shell.warnings, ..done }))
}

async fn fetch(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    description: &str,
    progress: Progress<'_>,
) -> Result<(Vec<u8>, Done)> {
    let sender = |flag| shell.first_of(&["sz", "lsz"]).map(|sz| format!("{sz} --{flag} -k -b"));
    let (protocol, sender) = shell.choose(request, sender("ymodem"), sender("xmodem"))?;
    let Source { file, size, is_folder, mode } = choose_source(wire, shell, request, description).await?;
    let packed = pack(wire, shell, request, &file, size).await?;
    let (sent_file, sent_size) = packed.clone().unwrap_or((file.clone(), size));
    let progress: Progress = &mut |bytes, _| progress(bytes.min(sent_size) * size / sent_size.max(1), Some(size));
    let (mut data, is_checked) = match protocol {
        _ if size == 0 => (Vec::new(), false),
        Protocol::Shell => {
            shell_pieces::get(wire, shell, request, (&sent_file, sent_size), progress).await.map_err(may_be_changing)?
        }
        _ => {
            let sender = shell.line(&format!("{sender} {sent_file} 2>/dev/null"));
            (
                xmodem::receive(wire, Some(&sender), protocol == Protocol::Ymodem, Some(sent_size), progress).await?,
                false,
            )
        }
    };
    if packed.is_some() {
        data = wire.aside(move || gzip::unpack(&data)).await??;
    }
    if packed.is_some() || !is_checked {
        verify(wire, shell, &file, &data).await.map_err(may_be_changing)?;
    }
    Ok((data, Done { is_folder, source_mode: mode, ..Done::new(protocol, shell.digest() != Digest::Length) }))
}

async fn verify(wire: &mut impl Wire, shell: &Shell, file: &str, data: &[u8]) -> Result<()> {
    let checksum = checksum_of(wire, shell.digest(), data).await?;
    let agrees = |output: &str| ends_in_checksum(output, &checksum).then_some(());
    let line = shell.line(&format!("{} <{file}", shell.digest().program()));
    ask(wire, &line, time_to_read(data.len()), agrees).await?.map_err(|output| {
        failed(format!("The file differs: its checksum is {checksum} here, and the board says {}", brief(&output)))
    })
}

/// A word for the name of our temporary file, which is removed at the end.
fn own_file(shell: &Shell, request: &Request<'_>) -> String {
    let file = format!(r#""${{TMPDIR:-/tmp}}"/{}"#, request.part_name());
    shell.may_leave(request, &format!("p={file}"));
    file
}

/// `description` has the answers to four tests, and the mode and size if the board has `ls`.
async fn choose_source(
    wire: &mut impl Wire,
    shell: &Shell,
    request: &Request<'_>,
    description: &str,
) -> Result<Source> {
    let mut words = description.split(' ');
    let answers: Vec<bool> = words.next().unwrap_or_default().bytes().map(|code| code == b'0').collect();
    let [is_folder, is_file, has_size, is_executable] = answers[..] else { return Err(device_said(description)) };
    let (mode, mut size) =
        (words.next().and_then(file_mode::from_listing), words.next().and_then(|size| size.parse().ok()));
    let mut file = quote(request.remote);
    if is_folder && request.takes_folder {
        file = archive(wire, shell, request).await?;
        return Ok(Source { size: measure(wire, shell, &file).await?, file, is_folder, mode });
    }
    if !is_file {
        return Err(failed(format!("{}: no such regular file.", request.remote)));
    }
    // A file of the kernel's has a size of 0, or in /sys of a page, and may read differently each time.
    if !has_size || request.remote.starts_with("/sys/") {
        let copy = own_file(shell, request);
        let commands = format!(
            "umask 077; ulimit -f {}; {{ cat {file} >{copy}; }} 2>/dev/null && echo copied",
            LARGEST_FILE / 512
        );
        match board::run(wire, &shell.line(&commands), Duration::ZERO).await? {
            None => {
                return Err(failed("Reading the file on the board did not end. It may be a stream, as /proc/kmsg is."));
            }
            Some(said) if said.trim() == "copied" => file = copy,
            // With nowhere to copy it, it is read where it is.
            Some(_) => {}
        }
        size = None;
    }
    let size = match size {
        Some(size) => within_limit(size)?,
        None => measure(wire, shell, &file).await?,
    };
    // With no `ls`, nothing shows that others may read it.
    Ok(Source { file, size, is_folder: false, mode: mode.or(Some(if is_executable { 0o700 } else { 0o600 })) })
}

/// Packs the folder that was asked for, and returns a word for the archive's name.
async fn archive(wire: &mut impl Wire, shell: &Shell, request: &Request<'_>) -> Result<String> {
    if !shell.has("tar") {
        return Err(Code::Unsupported.error("The board has no tar, so a folder's files must be fetched one by one."));
    }
    let folder = quote(request.remote);
    // tar believes the sizes, and only those of the device tree are true.
    let place = ask_twice(wire, &shell.line(&format!("cd {folder} && pwd -P")), Duration::ZERO).await?;
    let is_under = |folder: &str| format!("{}/", place.trim()).starts_with(folder);
    if is_under("/proc/") && !is_under("/proc/device-tree/")
        || is_under("/sys/") && !is_under("/sys/firmware/devicetree/")
    {
        return Err(Code::Unsupported.error("The kernel's files under /proc and /sys must be fetched one by one."));
    }
    // The limit is in blocks of 512 bytes, or in bash of 1024.
    let (file, blocks) = (own_file(shell, request), LARGEST_FILE / 512);
    // A small tar has no such options.
    let leaner = match request.exclusions.tar_options() {
        options if options.is_empty() => options,
        options => format!("tar{options} -cf - . >{file} 2>/dev/null || "),
    };
    let pack =
        format!("umask 077; ulimit -f {blocks}; cd {folder} && {{ {leaner}tar -cf - . >{file}; }}; echo {RECEIPT}");
    let is_harmless =
        |line: &str| line.contains(&request.part_name()) || line.contains("socket ignored") || line.trim().is_empty();
    let is_packed = |output: &str| output.trim_end().strip_suffix(RECEIPT)?.lines().all(is_harmless).then_some(());
    let packed = ask(wire, &shell.line(&pack), time_to_read(LARGEST_FILE), is_packed).await?;
    packed.map(|()| file).map_err(|said| {
        failed(format!(
            "The board could not pack the folder, which may have {LARGEST_FILE} bytes. It said: {}",
            brief(said.trim_end().trim_end_matches(RECEIPT))
        ))
    })
}

fn within_limit(size: usize) -> Result<usize> {
    if size > LARGEST_FILE {
        return Err(Code::TooLarge.error(format!("The file has {size} bytes; the limit is {LARGEST_FILE}.")));
    }
    Ok(size)
}

/// The size comes twice, so that damage shows, and so does a file that grows.
fn size_in(output: &str) -> Option<usize> {
    let [size, again] = output.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    size.parse().ok().filter(|_| size == again)
}

async fn measure(wire: &mut impl Wire, shell: &Shell, file: &str) -> Result<usize> {
    let line = shell.line(&format!("wc -c <{file}; wc -c <{file}"));
    let measured = ask(wire, &line, time_to_read(LARGEST_FILE / 4), size_in).await.map_err(may_be_changing)?;
    within_limit(measured.map_err(|output| device_said(&output))?)
}

/// A word for a packed copy, and its size. None if that would not pay, or the board has no room for it.
async fn pack(
    wire: &mut impl Wire,
    shell: &Shell,
    request: &Request<'_>,
    file: &str,
    size: usize,
) -> Result<Option<(String, usize)>> {
    if !shell.has("gzip") || size > LARGEST_PACKED || !gzip::pays(size, size / 3, shell.byte_time(wire)) {
        return Ok(None);
    }
    let sample = shell.line(&format!("dd if={file} bs={SAMPLE_BYTES} count=1 2>/dev/null | gzip | wc -c"));
    let sample = board::run(wire, &sample, Duration::ZERO).await?.and_then(|said| said.trim().parse::<usize>().ok());
    let estimate = sample.map_or(size, |packed| packed.min(SAMPLE_BYTES) * size / size.min(SAMPLE_BYTES));
    if !gzip::pays(size, estimate, shell.byte_time(wire)) {
        return Ok(None);
    }
    let copy = format!("{}.t", own_file(shell, request));
    let commands = format!("umask 077; {{ gzip <{file} >{copy}; }} 2>/dev/null && wc -c <{copy} && wc -c <{copy}");
    let said = board::run(wire, &shell.line(&commands), time_to_read(size) * 5).await?;
    Ok(said.as_deref().and_then(size_in).filter(|packed| *packed <= size).map(|packed| (copy, packed)))
}
