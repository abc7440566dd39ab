//! Transfers with a Unix shell, using only what the board has.
//!
//! The name lives in the variable `_uf`, so it is quoted once and stays text. A file grows under
//! the temporary name `_up`, and gets its own only after the checksum has agreed.

use std::fmt::Write;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::board::{self, ask, ask_twice, brief, silently, time_to_read};
use super::digest::Digest;
use super::pieces::{Pieces, SMALLEST};
use super::xmodem::Receiver;
use super::{Done, LARGEST_FILE, Progress, Protocol, Request, failed, xmodem};
use crate::console::conversation::Wire;
use crate::console::conversation::command::await_stop;
use crate::console::{Observer, State};
use crate::error::{Code, Error, Result};

/// Lines that may be on their way unechoed: three quarters of what a terminal driver holds.
const WINDOW: usize = 12;
const LONGEST_LINE: u32 = 256;
const STALL: Duration = Duration::from_secs(2);
/// As `cp` does. Renaming would replace the link instead.
const FOLLOW_LINK: &str = r#"[ ! -L "$_uf" ] || _uf=$(readlink -f "$_uf" 2>/dev/null || echo "$_uf")"#;

struct Tools(Vec<String>);

impl Tools {
    async fn probe(wire: &mut impl Wire) -> Result<Self> {
        let probe = "for _ut in base64 head tr sha256sum md5sum cksum rz lrz rx sz lsz; \
                     do type $_ut >/dev/null 2>&1 && echo $_ut $_ut; done; unset _ut";
        // Each name comes twice, so that a damaged one shows.
        let name_in = |line: &str| line.split_once(' ').filter(|(name, again)| name == again).map(|pair| pair.0.into());
        let names = ask(wire, probe, Duration::ZERO, |output| output.lines().map(name_in).collect()).await?;
        names.map(Self).map_err(|output| failed(format!("This is no shell that we know. It said: {}", brief(&output))))
    }

    fn first_of<'a>(&self, programs: &[&'a str]) -> Option<&'a str> {
        programs.iter().copied().find(|program| self.0.iter().any(|tool| tool == program))
    }

    fn digest(&self) -> Digest {
        Digest::BEST_FIRST.into_iter().find(|digest| self.has(digest.program())).unwrap_or(Digest::Length)
    }

    fn has(&self, program: &str) -> bool {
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
fn quote(path: &str) -> String {
    let (mut word, rest) = match path.strip_prefix("~/") {
        Some(rest) => ("\"$HOME\"/".to_owned(), rest),
        None if path == "~" => return "\"$HOME\"".to_owned(),
        None if path.starts_with('/') => (String::new(), path),
        None => ("./".to_owned(), path),
    };
    if rest.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        let _ = write!(word, "'{}'", rest.replace('\'', r"'\''"));
    } else {
        let _ = write!(word, "\"$(printf '{}')\"", octal(rest.as_bytes()));
    }
    word
}

fn octal(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() || b" /._".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("\\{byte:03o}")
        }
    };
    bytes.iter().map(spell).collect()
}

/// Without the dots and spaces that `read` would trim or take for the end.
fn octal_line(bytes: &[u8]) -> String {
    octal(bytes).replace(' ', "\\040").replace('.', "\\056")
}

/// Whether `file` on the board is `data`. An error if it is not; false if only its size can be told.
async fn verify(wire: &mut impl Wire, file: &str, digest: Digest, data: &[u8]) -> Result<bool> {
    let expected = [data.len().to_string(), digest.of(data)];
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

async fn clean_up<T>(wire: &mut impl Wire, result: Result<T>, command: &str) -> Result<T> {
    wire.ignore_cancellation();
    if wire.observer(|observer| observer.state() == State::Prompt) || board::recover(wire).await.is_ok() {
        let _ = silently(wire, &format!("{command}unset _uf _up _ut _ul; unset -f _uq 2>/dev/null")).await;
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
    let part = format!("uartist-{:08x}.part", request.nonce);
    let lrzsz = tools.first_of(&["rz", "lrz"]);
    // lrzsz idles for over a second, in which base64 would be done.
    let is_tiny =
        request.protocol == Protocol::Auto && tools.has("base64") && wire.byte_time() * (data.len() as u32) < STALL;
    let ymodem = lrzsz.map(|rz| format!("{rz} --ymodem -b -y"));
    let xmodem = lrzsz
        .map(|rz| format!("{rz} --xmodem -b -c -y {part}"))
        .or(tools.first_of(&["rx"]).map(|rx| format!("{rx} {part}")));
    let [ymodem, xmodem] = [ymodem, xmodem].map(|receiver| receiver.filter(|_| !is_tiny).map(guarded));
    let (protocol, receiver) = choose(request, ymodem, xmodem)?;

    let name = quote(&format!("/{}", request.name));
    silently(
        wire,
        &format!(
            "_uf={}; [ ! -d \"$_uf\" ] || _uf=$_uf{name}; {FOLLOW_LINK}; _up=${{_uf%/*}}/{part}",
            quote(request.remote)
        ),
    )
    .await?;
    let sent = async {
        // Renaming over a device node would replace the node, not write to it.
        silently(
            wire,
            r#"if [ -e "$_uf" ] && [ ! -f "$_uf" ]; then echo "$_uf is not a regular file"; else true >"$_up"; fi"#,
        )
        .await?;
        match protocol {
            Protocol::Ymodem => {
                xmodem::send(wire, Receiver::Unix(&receiver), Some(request.header(&part)), data, progress).await?
            }
            Protocol::Xmodem => {
                // Even a file that fills its last block must end in padding, to keep its own final 0x1A.
                xmodem::send(wire, Receiver::Unix(&receiver), None, &[data, &[0]].concat(), progress).await?;
                silently(wire, &format!("dd if=/dev/null of=\"$_up\" bs=1 seek={} 2>/dev/null", data.len())).await?;
            }
            _ => put_text(wire, &tools, data, progress).await?,
        }
        let verified = verify(wire, "_up", tools.digest(), data).await?;
        let inherit = r#"chown "$(stat -Lc %u:%g "$_uf")" "$_up"; chmod "$(stat -Lc %a "$_uf")" "$_up""#;
        let rename =
            format!(r#"if [ -e "$_up" ]; then [ -e "$_uf" ] && {{ {inherit}; }} 2>/dev/null; mv -f "$_up" "$_uf"; fi"#);
        silently(wire, &rename).await?;
        Ok(Done { protocol, verified })
    }
    .await;
    let leaves_nothing = sent.is_ok() && protocol != Protocol::Shell;
    clean_up(wire, sent, if leaves_nothing { "" } else { r#"rm -f "$_up" "$_up.t" 2>/dev/null; "# }).await
}

/// Each line begins with `#`, so one that reaches the shell by accident is a comment. A piece is
/// appended only if the file is as long as expected, so sending one twice does no harm. Only line
/// ends are echoed: they pace us, and a full echo would double the board's work.
async fn put_text(wire: &mut impl Wire, tools: &Tools, data: &[u8], progress: Progress<'_>) -> Result<()> {
    let (digest, is_base64) = (tools.digest(), tools.has("base64"));
    let (spell, append) = if is_base64 { ("echo", "base64 -d") } else { ("printf", "cat") };
    let store = if is_base64 && tools.has("head") && tools.has("tr") {
        // `read` makes two system calls for each byte, which a slow board can't do at the line's rate.
        "head -n $3 | tr -d '#.'".to_owned()
    } else {
        let last = if is_base64 { "; echo" } else { "" };
        format!("{{ while read -r _ul && [ \"$_ul\" != '#.' ]; do {spell} \"${{_ul#?}}\"; done{last}; }}")
    };
    let define = format!(
        "_ut=$(stty -g 2>/dev/null); _uq() {{ (trap : INT; trap '' QUIT TSTP; stty -echo echonl 2>/dev/null; echo go; \
         {store} >\"$_up.t\"; stty $_ut 2>/dev/null); set -- $1 $2 $(wc -c <\"$_up\") $({} <\"$_up.t\"); \
         [ $1 = $3 ] && [ $2 = $4 ] && {append} <\"$_up.t\" >>\"$_up\"; wc -c <\"$_up\"; }}",
        digest.program()
    );
    silently(wire, &define).await?;
    let (mut offset, mut pieces, mut unsure) = (0, Pieces::new(), None);
    while offset < data.len() {
        let piece = &data[offset..data.len().min(offset + pieces.size())];
        let (lines, stored): (Vec<String>, Vec<u8>) = if is_base64 {
            let lines: Vec<String> = piece.chunks(189).map(|chunk| BASE64.encode(chunk)).collect();
            let stored = (lines.join("\n") + "\n\n").into_bytes();
            (lines, stored)
        } else {
            (piece.chunks(63).map(octal_line).collect(), piece.to_vec())
        };
        let command = format!("_uq {offset} {} {}", digest.of(&stored), lines.len() + 1);
        let said = send_piece(wire, &command, &lines).await?;
        let length = said.lines().next_back().and_then(|line| line.trim().parse().ok());
        // A piece whose receipt was damaged may have arrived all the same.
        if let Some(length) = length.filter(|&length| length == offset + piece.len() || Some(length) == unsure) {
            (offset, unsure) = (length, None);
            pieces.arrived();
            progress(offset, Some(data.len()));
        } else {
            unsure = unsure.or(Some(offset + piece.len())).filter(|_| length != Some(offset));
            pieces.spoiled(
                offset,
                said.lines().rfind(|line| !line.contains('#') && line.contains(' ')).map_or("nothing", brief),
            )?;
            // Lines that were on their way may still be reaching the shell.
            wire.await_silence(STALL / 10, STALL * 2).await?;
        }
    }
    Ok(())
}

/// Counts the line ends that come back.
struct Echo {
    cursor: u64,
    lines: usize,
}

impl Echo {
    /// False if the command ends first, or no line end comes for `patience`.
    async fn reaches(&mut self, wire: &mut impl Wire, lines: usize, patience: Duration) -> Result<bool> {
        let (mut deadline, latest) = (wire.now() + patience, wire.now() + patience * 10);
        loop {
            let bytes = wire.journal(|journal| journal.received().read(self.cursor, usize::MAX));
            let count = bytes.iter().filter(|&&byte| byte == b'\n').count();
            (self.cursor, self.lines) = (self.cursor + bytes.len() as u64, self.lines + count);
            if count > 0 {
                deadline = latest.min(wire.now() + patience);
            }
            let (settles, has_stopped) = wire.observer(|observer| (observer.next_verdict(), observer.has_stopped()));
            if has_stopped || self.lines >= lines || wire.now() >= deadline {
                return Ok(!has_stopped && self.lines >= lines);
            }
            wire.wait(settles.map_or(deadline, |settles| settles.min(deadline))).await?;
        }
    }
}

/// Returns what the board printed, or nothing if the exchange broke down.
async fn send_piece(wire: &mut impl Wire, command: &str, lines: &[String]) -> Result<String> {
    let is_listening = board::or_retry(board::start(wire, command).await)?.is_some()
        && await_stop(wire, wire.now() + STALL * 2, Observer::has_output).await?;
    if is_listening {
        let mut echo = Echo { cursor: wire.journal(|journal| journal.received().end()), lines: 0 };
        let window = if wire.observer(|observer| observer.echoes() == Some(true)) { WINDOW } else { lines.len() };
        let patience = STALL + wire.byte_time() * LONGEST_LINE * window as u32;
        for (sent, line) in lines.iter().enumerate() {
            if !echo.reaches(wire, sent.saturating_sub(window), patience).await? {
                break;
            }
            wire.write(format!("#{line}\r").as_bytes()).await?;
        }
        // The second is for when the first, or a line ending before it, was lost.
        for ending in ["#.\r", "\r#.\r"] {
            if !wire.observer(|observer| observer.has_stopped()) {
                wire.write(ending.as_bytes()).await?;
                echo.reaches(wire, usize::MAX, patience).await?;
            }
        }
    }
    let report = wire.take_report();
    if report.state != State::Prompt {
        board::recover(wire).await?;
    }
    Ok(report.output)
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
        silently(wire, &format!("_uf={}", quote(request.remote))).await?;
        let measure = r#"if [ -f "$_uf" ]; then wc -c <"$_uf"; else echo "$_uf: no such regular file"; fi"#;
        let said = ask_twice(wire, measure, time_to_read(LARGEST_FILE / 4)).await.map_err(may_be_changing)?;
        let size: usize = said.trim().parse().map_err(|_| failed(format!("The device said: {}", brief(&said))))?;
        if size > LARGEST_FILE {
            return Err(Code::TooLarge.error(format!("The file has {size} bytes; the limit is {LARGEST_FILE}.")));
        }
        let data = match protocol {
            _ if size == 0 => Vec::new(),
            Protocol::Shell => get_text(wire, &tools, size, progress).await.map_err(may_be_changing)?,
            _ => xmodem::receive(wire, Some(&sender), protocol == Protocol::Ymodem, Some(size), progress).await?,
        };
        let verified = verify(wire, "_uf", tools.digest(), &data).await.map_err(may_be_changing)?;
        Ok((data, Done { protocol, verified }))
    }
    .await;
    clean_up(wire, received, "").await
}

async fn get_text(wire: &mut impl Wire, tools: &Tools, size: usize, progress: Progress<'_>) -> Result<Vec<u8>> {
    let (digest, is_base64) = (tools.digest(), tools.has("base64"));
    let cut = format!("dd if=\"$_uf\" bs={SMALLEST} skip=$1 count=$2 2>/dev/null");
    let spell = if is_base64 { "base64" } else { "od -An -v -tx1" };
    silently(wire, &format!("_uq() {{ {cut} | {spell}; {cut} | {}; }}", digest.program())).await?;
    let decode = |output: &str| {
        let (text, sum) = output.trim_end().rsplit_once('\n')?;
        let text: String = text.split_whitespace().collect();
        let piece = if is_base64 { BASE64.decode(text).ok()? } else { const_hex::decode(text).ok()? };
        (sum.split_whitespace().next()? == digest.of(&piece)).then_some(piece)
    };
    let (mut data, mut pieces) = (Vec::with_capacity(size), Pieces::new());
    while data.len() < size {
        let length = pieces.size().min(size - data.len());
        let command = format!("_uq {} {}", data.len() / SMALLEST, pieces.size() / SMALLEST);
        let time = wire.byte_time() * length as u32 * 5;
        let said = match digest {
            Digest::Length => ask_twice(wire, &command, time).await?,
            _ => board::run(wire, &command, time).await?.unwrap_or_default(),
        };
        match decode(&said).filter(|piece| piece.len() == length) {
            Some(piece) => {
                data.extend(piece);
                pieces.arrived();
                progress(data.len(), Some(size));
            }
            None => pieces.spoiled(data.len(), said.lines().next_back().map_or("nothing", brief))?,
        }
    }
    Ok(data)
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
