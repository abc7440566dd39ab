//! A file to a Unix shell.

use std::time::Duration;

use super::board::{silently, silently_within, time_to_read};
use super::shell::{REMOVE_PARTS, Tools, choose, clean_up, verify, verify_after};
use super::shell_target::{Target, locate, mend_mode};
use super::shell_text::put_text;
use super::xmodem::Receiver;
use super::{Done, Progress, Protocol, Request, gzip, xmodem};
use crate::base::error::{Code, Error, Result};
use crate::base::file_mode;
use crate::console::conversation::Wire;

/// lrzsz idles for over a second, in which base64 would be done with this much line time.
const TINY: Duration = Duration::from_secs(2);

/// The file `$_up`, while it grows.
struct Part {
    name: String,
    /// The command that keeps it, and its copies, from other users.
    umask: String,
}

/// If the receiver dies, a block may be on its way, and the shell would run it. So this tells us, and
/// swallows what comes until the line is silent.
fn guarded(receiver: String, umask: &str) -> String {
    format!(
        "({umask}; _ut=$(stty -g); stty raw -echo; cd \"${{_up%/*}}/\" && {receiver} || \
         {{ printf '\\30\\30'; stty min 0 time 5; cat >/dev/null; }}; stty $_ut) 2>/dev/null"
    )
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    let (tools, is_unchanged) = Tools::probe_and_compare(wire, &locate(request), data).await?;
    let may_need_mode = request.mode.is_some() || file_mode::is_private(request.source_mode);
    let done = async {
        if !is_unchanged {
            return put_file(wire, &tools, request, data, progress).await;
        }
        let (protocol, _) = receiver_for(wire, &tools, request, &Part::new(request, 0), data.len())?;
        let warnings = if may_need_mode { mend_mode(wire, &tools, request).await? } else { Vec::new() };
        Ok(Done { is_unchanged, warnings, ..Done::new(protocol, true) })
    }
    .await;
    if is_unchanged && !may_need_mode && !tools.has_changed_options() {
        return done;
    }
    clean_up(wire, &tools, done, REMOVE_PARTS).await
}

impl Part {
    fn new(request: &Request<'_>, mode: u32) -> Self {
        Self { name: request.part_name(), umask: format!("umask {:03o}", !mode & 0o077) }
    }
}

/// The protocol for `size` bytes, and the command that starts its receiver.
fn receiver_for(
    wire: &impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    part: &Part,
    size: usize,
) -> Result<(Protocol, String)> {
    let lrzsz = tools.first_of(&["rz", "lrz"]);
    let is_tiny = request.protocol == Protocol::Auto && tools.has("base64") && wire.byte_time() * (size as u32) < TINY;
    let Part { name, umask } = part;
    let ymodem = lrzsz.map(|rz| format!("{rz} --ymodem -b -y"));
    let xmodem = lrzsz
        .map(|rz| format!("{rz} --xmodem -b -c -y {name}"))
        .or(tools.first_of(&["rx"]).map(|rx| format!("{rx} {name}")));
    let [ymodem, xmodem] =
        [ymodem, xmodem].map(|receiver| receiver.filter(|_| !is_tiny).map(|receiver| guarded(receiver, umask)));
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
    // A protocol that the board lacks is refused before anything is written.
    receiver_for(wire, tools, request, &Part::new(request, 0), data.len())?;
    let target = Target::find(wire, request).await?;
    target.check_replaceable(request)?;
    let mode = target.new_mode(tools, request);
    // With no chmod, the file ends with the mode that it began with.
    let part = Part::new(request, if tools.has("chmod") { 0o600 } else { mode });
    let Part { name, umask } = &part;
    let begin =
        format!(r#"_ut=${{_uf%/*}}/; _up=${{_ut}}{name}; [ -d "$_ut" ] || mkdir -p "$_ut" && ({umask}; true >"$_up")"#);
    silently(wire, &begin).await.map_err(|error| Error { message: error.message.replace(name, ""), ..error })?;
    let protocol = match put_packed(wire, tools, request, &part, data, progress).await? {
        Some(protocol) => protocol,
        None => put_part(wire, tools, request, &part, data, progress).await?,
    };
    verify(wire, "_up", tools.digest(), data).await?;
    // A FAT file system refuses both, which matters only if a mode was asked for.
    let chown = target.owner.as_ref().map(|owner| format!(r#"chown {owner} "$_up" 2>/dev/null; "#)).unwrap_or_default();
    let chmod = format!(r#"chmod {mode:o} "$_up" {}"#, if request.mode.is_some() { "&&" } else { "2>/dev/null;" });
    let rename = format!(r#"if [ -e "$_up" ]; then rm -f "$_up.t"; {chown}{chmod} mv -f "$_up" "$_uf"; fi; "#);
    let verified = verify_after(wire, &rename, "_uf", tools.digest(), data).await?;
    Ok(Done { warnings: target.warnings(tools, request), ..Done::new(protocol, verified) })
}

/// Fills `$_up` from a packed copy. None if that would not pay, or the board could not unpack it, as for want of room.
async fn put_packed(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    part: &Part,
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
        r#"[ $(wc -c <"$_up") = {} ] || ({}; {unpack} <"$_up" >"$_up.t" && mv -f "$_up.t" "$_up")"#,
        data.len(),
        part.umask
    );
    match silently_within(wire, &command, time_to_read(data.len()) * 2).await {
        Ok(()) => Ok(Some(protocol)),
        Err(error) if error.code == Code::TransferFailed => {
            silently(wire, r#"rm -f "$_up.t"; true >"$_up""#).await.map(|()| None)
        }
        Err(error) => Err(error),
    }
}

/// Fills the empty `$_up`.
async fn put_part(
    wire: &mut impl Wire,
    tools: &Tools,
    request: &Request<'_>,
    part: &Part,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<Protocol> {
    let (protocol, receiver) = receiver_for(wire, tools, request, part, data.len())?;
    match protocol {
        Protocol::Ymodem => {
            xmodem::send(wire, Receiver::Unix(&receiver), Some(request.header(&part.name)), data, progress).await?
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
