//! Transfers with a Unix shell, using only what the board has.
//!
//! The name lives in the variable `_uf`, so it is quoted once and stays text. A file grows under
//! the temporary name `_up`, and gets its own only after the checksum has agreed.

use std::time::Duration;

use super::board::{self, ask, ask_twice, brief, silently, silently_within, time_to_read};
use super::digest::Digest;
use super::shell_text::{get_text, put_text};
use super::xmodem::Receiver;
use super::{Done, LARGEST_FILE, Progress, Protocol, Request, failed, gzip, xmodem};
use crate::console::State;
use crate::console::conversation::Wire;
use crate::error::{Code, Error, Result};

/// lrzsz idles for over a second, in which base64 would be done with this much line time.
const TINY: Duration = Duration::from_secs(2);
/// The start of a file shows whether the board should pack it.
const SAMPLE_BYTES: usize = 32 * 1024;
/// A packed copy of more may not fit the board's memory.
const LARGEST_PACKED: usize = 16 << 20;
pub const REMOVE_PARTS: &str = r#"[ -z "$_up" ] || rm -f "$_up" "$_up.t" 2>/dev/null; "#;
/// As `cp` does. Renaming would replace the link instead.
const FOLLOW_LINK: &str = r#"[ ! -L "$_uf" ] || _uf=$(readlink -f "$_uf" 2>/dev/null || echo "$_uf")"#;

pub struct Tools(Vec<String>);

impl Tools {
    pub async fn probe(wire: &mut impl Wire) -> Result<Self> {
        let probe = "for _ut in base64 head tr sha256sum md5sum cksum rz lrz rx sz lsz gzip zcat tar; \
                     do type $_ut >/dev/null 2>&1 && echo $_ut $_ut; done; unset _ut _up";
        // Each name comes twice, so that a damaged one shows.
        let name_in = |line: &str| line.split_once(' ').filter(|(name, again)| name == again).map(|pair| pair.0.into());
        let names = ask(wire, probe, Duration::ZERO, |output| output.lines().map(name_in).collect()).await?;
        names.map(Self).map_err(|output| failed(format!("This is no shell that we know. It said: {}", brief(&output))))
    }

    fn first_of<'a>(&self, programs: &[&'a str]) -> Option<&'a str> {
        programs.iter().copied().find(|program| self.0.iter().any(|tool| tool == program))
    }

    pub fn digest(&self) -> Digest {
        Digest::BEST_FIRST.into_iter().find(|digest| self.has(digest.program())).unwrap_or(Digest::Length)
    }

    pub fn has(&self, program: &str) -> bool {
        self.first_of(&[program]).is_some()
    }
}

/// The fastest protocol that was allowed and is there, with the command that starts its far side.
fn choose(request: &Request, ymodem: Option<String>, xmodem: Option<String>) -> Result<(Protocol, String)> {
    let offered = [(Protocol::Ymodem, ymodem), (Protocol::Xmodem, xmodem), (Protocol::Shell, Some(String::new()))];
    let is_allowed = |protocol| match request.protocol {
        Protocol::Auto => request.is_transparent || protocol == Protocol::Shell,
        wanted => protocol == wanted,
    };
    let mut usable = offered.into_iter().filter_map(|(protocol, command)| Some((protocol, command?)));
    let missing =
        || Code::Unsupported.error("The board has no program for that protocol (lrzsz has). Use protocol=shell.");
    usable.find(|(protocol, _)| is_allowed(*protocol)).ok_or_else(missing)
}

/// One shell word that stands for exactly this path, in characters that any line editor takes.
pub fn quote(path: &str) -> String {
    let (start, rest) = match path.strip_prefix("~/") {
        Some(rest) => ("\"$HOME\"/".to_owned(), rest),
        None if path == "~" => return "\"$HOME\"".to_owned(),
        None if path.starts_with('/') => (String::new(), path),
        None => ("./".to_owned(), path),
    };
    start + &quote_plainly(rest)
}

/// As [`quote`], for any text.
pub fn quote_plainly(text: &str) -> String {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        format!("'{}'", text.replace('\'', r"'\''"))
    } else {
        format!("\"$(printf '{}')\"", octal(text.as_bytes()))
    }
}

pub fn octal(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b" /._".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("\\{byte:03o}")
        }
    };
    bytes.iter().map(spell).collect()
}

/// The size and checksum that the board must give for `data`.
async fn summary_of(wire: &mut impl Wire, digest: Digest, data: &[u8]) -> Result<[String; 2]> {
    let data = data.to_vec();
    wire.aside(move || [data.len().to_string(), digest.of(&data)]).await
}

/// Whether `file` on the board is `data`. An error if it is not; false if only its size can be told.
async fn verify(wire: &mut impl Wire, file: &str, digest: Digest, data: &[u8]) -> Result<bool> {
    let expected = summary_of(wire, digest, data).await?;
    let command = format!("wc -c <\"${file}\"; {} <\"${file}\"", digest.program());
    let agrees = |output: &str| output.split_whitespace().take(2).eq(&expected).then_some(digest != Digest::Length);
    ask(wire, &command, time_to_read(data.len()), agrees).await?.map_err(|output| {
        failed(format!(
            "The file differs: size and checksum are {} here, and the board says {}",
            expected.join(" "),
            brief(&output)
        ))
    })
}

/// Whether `$_uf` is `data` already. A damaged answer only costs the transfer.
async fn has_already(wire: &mut impl Wire, digest: Digest, data: &[u8]) -> Result<bool> {
    if digest == Digest::Length {
        return Ok(false);
    }
    let command = format!(
        r#"([ -f "$_uf" ] && [ $(wc -c <"$_uf") = {} ] && {} <"$_uf") 2>/dev/null"#,
        data.len(),
        digest.program()
    );
    let said = board::run(wire, &command, time_to_read(data.len())).await?.unwrap_or_default();
    let Some(sum) = said.split_whitespace().next() else { return Ok(false) };
    Ok(sum == summary_of(wire, digest, data).await?[1])
}

pub async fn clean_up<T>(wire: &mut impl Wire, result: Result<T>, command: &str) -> Result<T> {
    wire.ignore_cancellation();
    if wire.observer(|observer| observer.state() == State::Prompt) || board::recover(wire).await.is_ok() {
        let _ = silently(wire, &format!("{command}unset _uf _up _ut _ul _ud; unset -f _uq 2>/dev/null")).await;
    }
    result
}

/// If the receiver dies, a block may be on its way, and the shell would run it. So this tells us, and
/// swallows what comes until the line is silent.
fn guarded(receiver: String) -> String {
    format!(
        "(_ut=$(stty -g); stty raw -echo; cd \"${{_up%/*}}/\" && {receiver} || \
         {{ printf '\\30\\30'; stty min 0 time 5; cat >/dev/null; }}; stty $_ut) 2>/dev/null"
    )
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    let tools = Tools::probe(wire).await?;
    let sent = put_file(wire, &tools, request, data, progress).await;
    clean_up(wire, sent, REMOVE_PARTS).await
}

/// The protocol for `size` bytes, and the command that starts its receiver.
fn receiver_for(
    wire: &impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    part: &str,
    size: usize,
) -> Result<(Protocol, String)> {
    let lrzsz = tools.first_of(&["rz", "lrz"]);
    let is_tiny = request.protocol == Protocol::Auto && tools.has("base64") && wire.byte_time() * (size as u32) < TINY;
    let ymodem = lrzsz.map(|rz| format!("{rz} --ymodem -b -y"));
    let xmodem = lrzsz
        .map(|rz| format!("{rz} --xmodem -b -c -y {part}"))
        .or(tools.first_of(&["rx"]).map(|rx| format!("{rx} {part}")));
    let [ymodem, xmodem] = [ymodem, xmodem].map(|receiver| receiver.filter(|_| !is_tiny).map(guarded));
    choose(request, ymodem, xmodem)
}

/// The caller cleans up.
pub async fn put_file(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<Done> {
    let part = format!("uartist-{:08x}.part", request.nonce);
    let (protocol, _) = receiver_for(wire, tools, request, &part, data.len())?;
    let (remote, name) = (quote(request.remote), quote(&format!("/{}", request.name)));
    let in_folder =
        if request.name.is_empty() { String::new() } else { format!("[ ! -d \"$_uf\" ] || _uf=$_uf{name}; ") };
    silently(wire, &format!("_uf={remote}; {in_folder}{FOLLOW_LINK}; _up=${{_uf%/*}}/{part}")).await?;
    if has_already(wire, tools.digest(), data).await? {
        if let Some(mode) = request.mode {
            silently(wire, &format!("chmod {mode:o} \"$_uf\"")).await?;
        }
        return Ok(Done { is_unchanged: true, ..Done::new(protocol, true) });
    }
    let protocol = match put_packed(wire, tools, request, &part, data, progress).await? {
        Some(protocol) => protocol,
        None => put_part(wire, tools, request, &part, data, progress).await?,
    };
    let verified = verify(wire, "_up", tools.digest(), data).await?;
    let inherit = r#"{ chown "$(stat -Lc %u:%g "$_uf")" "$_up"; chmod "$(stat -Lc %a "$_uf")" "$_up"; } 2>/dev/null"#;
    let if_new = if request.is_executable { r#"else chmod +x "$_up" 2>/dev/null; "# } else { "" };
    let mode = request.mode.map(|mode| format!("chmod {mode:o} \"$_up\" && ")).unwrap_or_default();
    silently(
        wire,
        &format!(
            r#"if [ -e "$_up" ]; then if [ -e "$_uf" ]; then {inherit}; {if_new}fi; {mode}mv -f "$_up" "$_uf"; fi"#
        ),
    )
    .await?;
    Ok(Done::new(protocol, verified))
}

/// Makes `$_up` from a packed copy. None if that would not pay, or the board could not unpack it, as for want of room.
async fn put_packed(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    part: &str,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<Option<Protocol>> {
    let unpack = if tools.has("gzip") { Some("gzip -dc") } else { tools.first_of(&["zcat"]) };
    let Some(unpack) = unpack.filter(|_| gzip::pays(data.len(), 0, wire.byte_time())) else { return Ok(None) };
    let copy = data.to_vec();
    let packed = wire.aside(move || gzip::pack(&copy)).await?;
    if !gzip::pays(data.len(), packed.len(), wire.byte_time()) {
        return Ok(None);
    }
    let mut in_file_bytes =
        |bytes: usize, _| progress(bytes.min(packed.len()) * data.len() / packed.len(), Some(data.len()));
    let protocol = put_part(wire, tools, request, part, &packed, &mut in_file_bytes).await?;
    // By its size it is safe to repeat, even if what was packed is a gzip file itself.
    let command = format!(
        r#"[ $(wc -c <"$_up") = {} ] || {{ {unpack} <"$_up" >"$_up.t" && mv -f "$_up.t" "$_up"; }}"#,
        data.len()
    );
    match silently_within(wire, &command, time_to_read(data.len()) * 2).await {
        Ok(()) => Ok(Some(protocol)),
        Err(error) if error.code == Code::TransferFailed => silently(wire, r#"rm -f "$_up.t""#).await.map(|()| None),
        Err(error) => Err(error),
    }
}

/// Makes `$_up`, which is called `part`.
async fn put_part(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    part: &str,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<Protocol> {
    let (protocol, receiver) = receiver_for(wire, tools, request, part, data.len())?;
    // Renaming over a device node would replace the node, not write to it.
    silently(
        wire,
        r#"if [ -e "$_uf" ] && [ ! -f "$_uf" ]; then echo "$_uf is not a regular file"; else true >"$_up"; fi"#,
    )
    .await?;
    match protocol {
        Protocol::Ymodem => {
            xmodem::send(wire, Receiver::Unix(&receiver), Some(request.header(part)), data, progress).await?
        }
        Protocol::Xmodem => {
            // Even a file that fills its last block must end in padding, to keep its own final 0x1A.
            xmodem::send(wire, Receiver::Unix(&receiver), None, &[data, &[0]].concat(), progress).await?;
            silently(wire, &format!("dd if=/dev/null of=\"$_up\" bs=1 seek={} 2>/dev/null", data.len())).await?;
        }
        _ => put_text(wire, tools, data, progress).await?,
    }
    Ok(protocol)
}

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
    let (protocol, sender) = choose(request, sender("ymodem"), sender("xmodem"))?;
    let received = async {
        let (is_folder, is_executable) = choose_source(wire, &tools, request).await?;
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
        Ok((data, Done { is_folder, is_executable, ..Done::new(protocol, verified) }))
    }
    .await;
    clean_up(wire, received, REMOVE_PARTS).await
}

/// Sets `$_uf` to what is to be fetched. Returns whether that stands for a folder, and whether it is executable.
async fn choose_source(wire: &mut impl Wire, tools: &Tools, request: &Request<'_>) -> Result<(bool, bool)> {
    let (remote, part) = (quote(request.remote), format!("${{TMPDIR:-/tmp}}/uartist-{:08x}.part", request.nonce));
    // A file of the kernel's has a size of 0, or in /sys of a page, and may read differently each time.
    let tests =
        r#"[ -d "$_uf" ] && echo folder; [ -x "$_uf" ] && echo runs; [ -f "$_uf" ] && [ ! -s "$_uf" ] && echo unsized"#;
    let said = ask_twice(wire, &format!("_uf={remote}; _up={part}; {tests}"), Duration::ZERO).await?;
    let is = |word| said.lines().any(|line| line.trim() == word);
    let time = time_to_read(LARGEST_FILE / 4);
    if is("folder") && request.takes_folder {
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
        let pack = format!(r#"(umask 077; ulimit -f {}; cd "$_uf" && tar -cf - . >"$_up")"#, LARGEST_FILE / 512);
        let own_file = format!("uartist-{:08x}.part", request.nonce);
        let is_harmless =
            |line: &str| line.contains(&own_file) || line.contains("socket ignored") || line.trim().is_empty();
        let packed = ask(wire, &pack, time * 4, |output| output.lines().all(is_harmless).then_some(())).await?;
        packed.map_err(|said| {
            failed(format!(
                "The board could not pack the folder, which may have {LARGEST_FILE} bytes. It said: {}",
                brief(&said)
            ))
        })?;
        silently(wire, r#"_uf=$_up"#).await?;
        return Ok((true, false));
    }
    if is("unsized") || request.remote.starts_with("/sys/") {
        // With nowhere to copy it, it is read where it is.
        let copy = format!(
            r#"(umask 077; ulimit -f {}; [ -f "$_uf" ] && cat "$_uf" >"$_up") 2>/dev/null && _uf=$_up"#,
            LARGEST_FILE / 512
        );
        if board::run(wire, &copy, Duration::ZERO).await?.is_none() {
            return Err(failed("Reading the file on the board did not end. It may be a stream, as /proc/kmsg is."));
        }
    }
    Ok((false, is("runs")))
}

/// The size of `$_uf`, and the number that the command `also` prints.
async fn measure(wire: &mut impl Wire, also: &str) -> Result<(usize, Option<usize>)> {
    let measure = format!(r#"if [ -f "$_uf" ]; then wc -c <"$_uf"; {also}else echo "$_uf: no such regular file"; fi"#);
    let said = ask_twice(wire, &measure, time_to_read(LARGEST_FILE / 4)).await.map_err(may_be_changing)?;
    let mut numbers = said.lines().map(|line| line.trim().parse::<usize>().ok());
    let size = numbers.next().flatten().ok_or_else(|| failed(format!("The device said: {}", brief(&said))))?;
    if size > LARGEST_FILE {
        return Err(Code::TooLarge.error(format!("The file has {size} bytes; the limit is {LARGEST_FILE}.")));
    }
    Ok((size, numbers.next().flatten().filter(|packed| *packed <= LARGEST_FILE)))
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

#[cfg(all(test, unix))]
mod tests {
    use super::quote;

    #[test]
    fn a_real_shell_reads_any_name_back_as_text() {
        for name in ["/tmp/a b", "/it's", "/$(reboot)`x`;\"", "/中文\t%s\\n", "/*"] {
            let output = std::process::Command::new("sh").arg("-c").arg(format!("printf %s {}", quote(name))).output();
            assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), name);
        }
        assert_eq!(quote("-rf"), "./'-rf'");
    }
}
