//! A file to a Unix shell.

use std::time::Duration;

use super::board::{ask, brief, time_to_read};
use super::digest::Digest;
use super::shell::{Shell, checksum_of, ends_in_checksum};
use super::shell_pieces::{self, Filling};
use super::shell_target::Target;
use super::xmodem::Receiver;
use super::{Done, Progress, Protocol, Request, failed, gzip, xmodem};
use crate::base::error::{Code, Error, Result};
use crate::console::conversation::Wire;

/// The file `$p`, while it grows.
struct Part {
    name: String,
    /// The commands that set `$f` and `$p`.
    setting: String,
    /// The command that keeps it, and its copies, from other users.
    umask: String,
    /// The commands that make it anew, or end the subshell.
    beginning: String,
}

/// If the receiver dies, a block may be on its way, and the shell would run it. So this tells us, and
/// swallows what comes until the line is silent.
fn guarded(receiver: String) -> String {
    format!(
        "{{ t=$(stty -g); stty raw -echo; cd \"${{p%/*}}/\" && {receiver} || \
         {{ printf '\\30\\30'; stty min 0 time 5; cat >/dev/null; }}; stty $t; }} 2>/dev/null"
    )
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    let sum = Digest::BEST_FIRST.map(Digest::program).join(" || ");
    let compare = format!(r#"[ "${{5:-$(wc -c <"$f")}}" -eq {} ] && {{ {sum}; }} <"$f""#, data.len());
    let commands = format!("{}; [ $k = file ] && {compare}", Target::description(request));
    let (mut shell, survey) = Shell::survey(wire, request, &commands, time_to_read(data.len())).await?;
    let target = Target::read(request, &survey.description)?;
    let done = async {
        let their_sum = survey.printed.split_whitespace().next().filter(|_| shell.digest() != Digest::Length);
        if their_sum.is_none() || their_sum != Some(&checksum_of(wire, shell.digest(), data).await?) {
            return put_file(wire, &mut shell, request, &target, data, progress).await;
        }
        let (protocol, _) = receiver_for(&shell, request)?;
        let warnings = target.mend_mode(wire, &shell, request).await?;
        Ok(Done { is_unchanged: true, warnings, ..Done::new(protocol, true) })
    }
    .await;
    let mut done = shell.clean_up(wire, request, done).await?;
    done.warnings.append(&mut shell.warnings);
    Ok(done)
}

impl Part {
    fn new(request: &Request<'_>, target: &Target, mode: u32) -> Self {
        let (name, umask) = (request.part_name(), format!("umask {:03o}", !mode & 0o077));
        let making = if target.is_new() { r#"[ -d "${f%/*}/" ] || mkdir -p "${f%/*}" || exit; "# } else { "" };
        Self {
            setting: format!("{}; p=${{f%/*}}/{name}", target.setting),
            beginning: format!(r#"{making}{umask}; true >"$p" || exit"#),
            name,
            umask,
        }
    }
}

/// The protocol, and the commands that start its receiver.
fn receiver_for(shell: &Shell, request: &Request<'_>) -> Result<(Protocol, String)> {
    let (lrzsz, name) = (shell.first_of(&["rz", "lrz"]), request.part_name());
    let ymodem = lrzsz.map(|rz| format!("{rz} --ymodem -b -y"));
    let xmodem = lrzsz
        .map(|rz| format!("{rz} --xmodem -b -c -y {name}"))
        .or(shell.first_of(&["rx"]).map(|rx| format!("{rx} {name}")));
    shell.choose(request, ymodem.map(guarded), xmodem.map(guarded))
}

/// The caller cleans up.
pub async fn put_file(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    target: &Target,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<Done> {
    // A protocol that the board lacks is refused before anything is written.
    let (protocol, _) = receiver_for(shell, request)?;
    target.check_replaceable(request)?;
    let (mode, digest) = (target.new_mode(shell, request), shell.digest());
    // With no chmod, the file ends with the mode that it began with.
    let part = Part::new(request, target, if shell.has("chmod") { 0o600 } else { mode });
    let checksum = checksum_of(wire, digest, data).await?;
    // A FAT file system refuses both, which matters only if a mode was asked for.
    let chown = target.owner.as_ref().map(|owner| format!(r#"chown {owner} "$p" 2>/dev/null; "#)).unwrap_or_default();
    let chmod = format!(r#"chmod {mode:o} "$p" {}"#, if request.mode.is_some() { "&&" } else { "2>/dev/null;" });
    let sum = digest.program();
    let closing = format!(
        r#"set -- $({sum} <"$p"); [ "$1" = {checksum} ] && {{ {chown}{chmod} mv -f "$p" "$f"; }}; [ -e "$p" ] || {sum} <"$f""#
    );
    shell.may_leave(request, &part.setting);
    let stored = async {
        let is_closed = !put_packed(wire, shell, request, &part, data, progress).await?
            && fill(wire, shell, request, &part, Some(&closing), data, progress).await?;
        if is_closed {
            return Ok(());
        }
        let agrees = |output: &str| ends_in_checksum(output, &checksum).then_some(());
        let line = shell.line(&format!("{}; {closing}", part.setting));
        ask(wire, &line, time_to_read(data.len()) * 2, agrees).await?.map_err(|output| {
            let said = if output.trim().is_empty() { "" } else { " It said: " };
            failed(format!("The file differs on the board, or did not get its name.{said}{}", brief(&output)))
        })
    };
    stored.await.map_err(|error: Error| Error { message: error.message.replace(&part.name, ""), ..error })?;
    request.traces.lock().removal = None;
    Ok(Done { warnings: target.warnings(shell, request), ..Done::new(protocol, digest != Digest::Length) })
}

/// Fills `$p` from a packed copy. False if that would not pay, or the board could not unpack it, as for want of room.
async fn put_packed(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    part: &Part,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<bool> {
    let unpack = if shell.has("gzip") { Some("gzip -dc") } else { shell.first_of(&["zcat"]) };
    let Some(unpack) = unpack.filter(|_| gzip::pays(data.len(), 0, shell.byte_time(wire))) else { return Ok(false) };
    let copy = data.to_vec();
    let packed = wire.aside(move || gzip::pack(&copy)).await?;
    if !gzip::pays(data.len(), packed.len(), shell.byte_time(wire)) {
        return Ok(false);
    }
    let mut in_file_bytes =
        |bytes: usize, _| progress(bytes.min(packed.len()) * data.len() / packed.len(), Some(data.len()));
    fill(wire, shell, request, part, None, &packed, &mut in_file_bytes).await?;
    // By its size it is safe to repeat, even if what was packed is a gzip file itself.
    let Part { setting, umask, .. } = part;
    let commands = format!(
        r#"{setting}; {umask}; [ $(wc -c <"$p") = {} ] || {{ {unpack} <"$p" >"$p.t" && mv -f "$p.t" "$p"; }}; rm -f "$p.t""#,
        data.len(),
    );
    match shell.silently(wire, &commands, time_to_read(data.len()) * 2).await {
        Err(error) if error.code == Code::TransferFailed => Ok(false),
        unpacked => unpacked.map(|()| true),
    }
}

/// Makes `$p` hold `data`. Returns whether `closing` has run too, and worked.
async fn fill(
    wire: &mut impl Wire,
    shell: &mut Shell,
    request: &Request<'_>,
    Part { name, setting, umask, beginning }: &Part,
    closing: Option<&str>,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<bool> {
    let (protocol, receiver) = receiver_for(shell, request)?;
    if protocol == Protocol::Shell {
        return shell_pieces::put(wire, shell, request, Filling { setting, beginning, closing }, data, progress).await;
    }
    shell.silently(wire, &format!("{setting}; {beginning}"), Duration::ZERO).await?;
    let receiver = shell.line(&format!("{setting}; {umask}; {receiver}"));
    if protocol == Protocol::Ymodem {
        xmodem::send(wire, Receiver::Unix(&receiver), Some(request.header(name)), data, progress).await?;
    } else {
        // Even a file that fills its last block must end in padding, to keep its own final 0x1A.
        xmodem::send(wire, Receiver::Unix(&receiver), None, &[data, &[0]].concat(), progress).await?;
        let cut = format!(r#"{setting}; dd if=/dev/null of="$p" bs=1 seek={} 2>/dev/null"#, data.len());
        shell.silently(wire, &cut, Duration::ZERO).await?;
    }
    Ok(false)
}
