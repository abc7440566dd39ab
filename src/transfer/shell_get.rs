//! A file from a Unix shell, or a folder as an archive.

use std::time::Duration;

use super::board::{self, RECEIPT, ask, ask_twice, brief, device_said, silently, time_to_read};
use super::shell::{REMOVE_PARTS, Tools, choose, clean_up, quote, verify};
use super::shell_text::get_text;
use super::{Done, LARGEST_FILE, Progress, Protocol, Request, failed, gzip, xmodem};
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

pub async fn get(wire: &mut impl Wire, request: &Request<'_>, progress: Progress<'_>) -> Result<(Vec<u8>, Done)> {
    let tools = Tools::probe(wire).await?;
    let sender = |flag| tools.first_of(&["sz", "lsz"]).map(|sz| format!("{sz} --{flag} -k -b \"$_uf\" 2>/dev/null"));
    let received = async {
        let (protocol, sender) = choose(request, sender("ymodem"), sender("xmodem"))?;
        let (is_folder, source_mode) = choose_source(wire, &tools, request).await?;
        let sample = if tools.has("gzip") {
            format!("dd if=\"$_uf\" bs={SAMPLE_BYTES} count=1 2>/dev/null | gzip | wc -c; ")
        } else {
            String::new()
        };
        let (size, packed_sample) = measure(wire, &sample).await?;
        let estimate = packed_sample.map_or(size, |packed| packed * size / size.clamp(1, SAMPLE_BYTES));
        let mut packed_size = None;
        if size <= LARGEST_PACKED && gzip::pays(size, estimate, wire.byte_time()) {
            packed_size = pack_source(wire, size).await?;
        }
        let sent_size = packed_size.unwrap_or(size);
        let progress: Progress = &mut |bytes, _| progress(bytes.min(sent_size) * size / sent_size.max(1), Some(size));
        let mut data = match protocol {
            _ if size == 0 => Vec::new(),
            Protocol::Shell => get_text(wire, &tools, sent_size, progress).await.map_err(may_be_changing)?,
            _ => xmodem::receive(wire, Some(&sender), protocol == Protocol::Ymodem, Some(sent_size), progress).await?,
        };
        if packed_size.is_some() {
            data = wire.aside(move || gzip::unpack(&data)).await??;
        }
        let verified = verify(wire, if packed_size.is_some() { "_ud" } else { "_uf" }, tools.digest(), &data)
            .await
            .map_err(may_be_changing)?;
        Ok((data, Done { is_folder, source_mode, ..Done::new(protocol, verified) }))
    }
    .await;
    clean_up(wire, &tools, received, REMOVE_PARTS).await
}

/// The answers to four tests, and the mode if the board has `ls`. None if a line is missing or damaged.
fn read_description(output: &str) -> Option<([bool; 4], Option<u32>)> {
    let answer = |word: &&str| match *word {
        "yes" => Some(true),
        "no" => Some(false),
        _ => None,
    };
    let words: Vec<&str> = output.split_whitespace().collect();
    let [answers @ .., mode, again] = &words[..] else { return None };
    let answers = answers.iter().map(answer).collect::<Option<Vec<bool>>>()?.try_into().ok()?;
    (mode == again).then(|| (answers, file_mode::from_listing(mode)))
}

/// Sets `$_uf` to what is to be fetched. Returns whether that stands for a folder, and its mode if that is known.
async fn choose_source(wire: &mut impl Wire, tools: &Tools, request: &Request<'_>) -> Result<(bool, Option<u32>)> {
    let (remote, own_file) = (quote(request.remote), request.part_name());
    let describe = format!(
        r#"_uf={remote}; _up=${{TMPDIR:-/tmp}}/{own_file}; for _ut in -d -f -s -x; do [ $_ut "$_uf" ] && echo yes || echo no; done; {}"#,
        r#"(set -- $(\ls -lLnd "$_uf") -; echo "$1 $1") 2>/dev/null"#
    );
    let described = ask(wire, &describe, Duration::ZERO, read_description).await?;
    let ([is_folder, is_file, has_size, is_executable], mode) = described.map_err(|output| device_said(&output))?;
    let time = time_to_read(LARGEST_FILE / 4);
    if is_folder && request.takes_folder {
        if !tools.has("tar") {
            return Err(
                Code::Unsupported.error("The board has no tar, so a folder's files must be fetched one by one.")
            );
        }
        // tar believes the sizes, and only those of the device tree are true.
        let place = ask_twice(wire, r#"(cd "$_uf" && pwd -P)"#, Duration::ZERO).await?;
        let is_under = |folder: &str| format!("{}/", place.trim()).starts_with(folder);
        if is_under("/proc/") && !is_under("/proc/device-tree/")
            || is_under("/sys/") && !is_under("/sys/firmware/devicetree/")
        {
            return Err(Code::Unsupported.error("The kernel's files under /proc and /sys must be fetched one by one."));
        }
        // The limit is in blocks of 512 bytes, or in bash of 1024.
        let blocks = LARGEST_FILE / 512;
        // A small tar has no such options.
        let leaner = match request.exclusions.tar_options() {
            options if options.is_empty() => options,
            options => format!(r#"tar{options} -cf - . >"$_up" 2>/dev/null || "#),
        };
        let tar = format!(r#"{{ {leaner}tar -cf - . >"$_up"; }}"#);
        let pack = format!(r#"(umask 077; ulimit -f {blocks}; cd "$_uf" && {tar}); echo {RECEIPT}"#);
        let is_harmless =
            |line: &str| line.contains(&own_file) || line.contains("socket ignored") || line.trim().is_empty();
        let is_packed = |output: &str| output.trim_end().strip_suffix(RECEIPT)?.lines().all(is_harmless).then_some(());
        let packed = ask(wire, &pack, time * 4, is_packed).await?;
        packed.map_err(|said| {
            failed(format!(
                "The board could not pack the folder, which may have {LARGEST_FILE} bytes. It said: {}",
                brief(said.trim_end().trim_end_matches(RECEIPT))
            ))
        })?;
        silently(wire, r#"_uf=$_up"#).await?;
        return Ok((true, mode));
    }
    // A file of the kernel's has a size of 0, or in /sys of a page, and may read differently each time.
    if is_file && !has_size || request.remote.starts_with("/sys/") {
        // With nowhere to copy it, it is read where it is.
        let copy = format!(
            r#"(umask 077; ulimit -f {}; [ -f "$_uf" ] && cat "$_uf" >"$_up") 2>/dev/null && _uf=$_up"#,
            LARGEST_FILE / 512
        );
        if board::run(wire, &copy, Duration::ZERO).await?.is_none() {
            return Err(failed("Reading the file on the board did not end. It may be a stream, as /proc/kmsg is."));
        }
    }
    // With no `ls`, nothing shows that others may read it.
    Ok((false, mode.or(Some(if is_executable { 0o700 } else { 0o600 }))))
}

/// The size of `$_uf`, and the number that the command `also` prints, which nothing checks.
async fn measure(wire: &mut impl Wire, also: &str) -> Result<(usize, Option<usize>)> {
    // The size comes twice, so that damage shows, and so does a file that grows.
    let measure = format!(
        r#"if [ -f "$_uf" ]; then wc -c <"$_uf"; {also}wc -c <"$_uf"; else echo "$_uf: no such regular file"; fi"#
    );
    let read = |output: &str| {
        let numbers: Vec<Option<usize>> = output.trim().lines().map(|line| line.trim().parse().ok()).collect();
        match numbers[..] {
            [Some(size), ref between @ .., Some(again)] if size == again => {
                Some((size, between.first().copied().flatten()))
            }
            _ => None,
        }
    };
    let measured = ask(wire, &measure, time_to_read(LARGEST_FILE / 4), read).await.map_err(may_be_changing)?;
    let (size, other) = measured.map_err(|output| device_said(&output))?;
    if size > LARGEST_FILE {
        return Err(Code::TooLarge.error(format!("The file has {size} bytes; the limit is {LARGEST_FILE}.")));
    }
    Ok((size, other.filter(|packed| *packed <= LARGEST_FILE)))
}

/// Makes `$_uf` a packed copy, and `$_ud` the original. Returns its size, or none if the board has no room for it.
async fn pack_source(wire: &mut impl Wire, size: usize) -> Result<Option<usize>> {
    let pack = r#"(umask 077; gzip <"$_uf" >"$_up.t") 2>/dev/null && echo packed"#;
    if board::run(wire, pack, time_to_read(size) * 5).await?.is_none_or(|said| said.trim() != "packed") {
        return Ok(None);
    }
    silently(wire, "_ud=$_uf").await?;
    silently(wire, "_uf=$_up.t").await?;
    Ok(Some(measure(wire, "").await?.0))
}
