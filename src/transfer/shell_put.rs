//! A file to a Unix shell.

use std::time::Duration;

use super::board::{silently, silently_within, time_to_read};
use super::shell::{FORGET_NAMES, REMOVE_PARTS, Tools, choose, clean_up, quote, verify};
use super::shell_text::put_text;
use super::xmodem::Receiver;
use super::{Done, Progress, Protocol, Request, gzip, xmodem};
use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;

/// lrzsz idles for over a second, in which base64 would be done with this much line time.
const TINY: Duration = Duration::from_secs(2);
/// As `cp` does. Renaming would replace the link instead.
const FOLLOW_LINK: &str = r#"[ ! -L "$_uf" ] || _uf=$(readlink -f "$_uf" 2>/dev/null || echo "$_uf")"#;
/// Renaming over a device node would replace the node, not write to it.
const BEGIN_PART: &str =
    r#"if [ -e "$_uf" ] && [ ! -f "$_uf" ]; then echo "$_uf is not a regular file"; else true >"$_up"; fi"#;

/// If the receiver dies, a block may be on its way, and the shell would run it. So this tells us, and
/// swallows what comes until the line is silent.
fn guarded(receiver: String) -> String {
    format!(
        "(_ut=$(stty -g); stty raw -echo; cd \"${{_up%/*}}/\" && {receiver} || \
         {{ printf '\\30\\30'; stty min 0 time 5; cat >/dev/null; }}; stty $_ut) 2>/dev/null"
    )
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    let (tools, is_unchanged) = Tools::probe_and_compare(wire, &locate(request), data).await?;
    if is_unchanged {
        let (protocol, _) = receiver_for(wire, &tools, request, "", data.len())?;
        if let Some(mode) = request.mode {
            silently(wire, &format!(r#"{}; chmod {mode:o} "$_uf"; unset _uf"#, locate(request))).await?;
        }
        return Ok(Done { is_unchanged, ..Done::new(protocol, true) });
    }
    match put_file(wire, &tools, request, data, &format!("{REMOVE_PARTS}; {FORGET_NAMES}"), progress).await {
        Ok(done) => Ok(done),
        failure => clean_up(wire, failure, REMOVE_PARTS).await,
    }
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

/// The command that sets `$_uf`.
fn locate(request: &Request<'_>) -> String {
    let (remote, name) = (quote(request.remote), quote(&format!("/{}", request.name)));
    if request.name.is_empty() {
        return format!("_uf={remote}");
    }
    format!(r#"_uf={remote}; [ ! -d "$_uf" ] || _uf=$_uf{name}"#)
}

/// On success the board runs `afterwards`, in the line that ends the work, since each line costs a slow board's prompt.
/// On failure the caller cleans up.
pub async fn put_file(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    data: &[u8],
    afterwards: &str,
    progress: Progress<'_>,
) -> Result<Done> {
    let part = format!("uartist-{:08x}.part", request.nonce);
    // A protocol that the board lacks is refused before anything is written.
    receiver_for(wire, tools, request, &part, data.len())?;
    silently(wire, &format!("{}; {FOLLOW_LINK}; _up=${{_uf%/*}}/{part}; {BEGIN_PART}", locate(request))).await?;
    let protocol = match put_packed(wire, tools, request, &part, data, progress).await? {
        Some(protocol) => protocol,
        None => put_part(wire, tools, request, &part, data, progress).await?,
    };
    let verified = verify(wire, "_up", tools.digest(), data).await?;
    let inherit = r#"{ chown "$(stat -Lc %u:%g "$_uf")" "$_up"; chmod "$(stat -Lc %a "$_uf")" "$_up"; } 2>/dev/null"#;
    let if_new = if request.is_executable { r#"else chmod +x "$_up" 2>/dev/null; "# } else { "" };
    let mode = request.mode.map(|mode| format!("chmod {mode:o} \"$_up\" && ")).unwrap_or_default();
    let rename = format!(r#"if [ -e "$_uf" ]; then {inherit}; {if_new}fi; {mode}mv -f "$_up" "$_uf""#);
    silently(wire, &format!(r#"if [ -e "$_up" ]; then {rename} && {{ {afterwards}; }}; fi"#)).await?;
    Ok(Done::new(protocol, verified))
}

/// Fills `$_up` from a packed copy. None if that would not pay, or the board could not unpack it, as for want of room.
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
        Err(error) if error.code == Code::TransferFailed => {
            silently(wire, r#"rm -f "$_up.t"; true >"$_up""#).await.map(|()| None)
        }
        Err(error) => Err(error),
    }
}

/// Fills the empty `$_up`, which is called `part`.
async fn put_part(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    part: &str,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<Protocol> {
    let (protocol, receiver) = receiver_for(wire, tools, request, part, data.len())?;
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
