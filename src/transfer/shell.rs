//! What all transfers with a Unix shell share. They use only what the board has.
//!
//! The name lives in the variable `_uf`, so it is quoted once and stays text. A file grows under
//! the temporary name `_up`, and gets its own only after the checksum has agreed.

use std::time::Duration;

use super::board::{self, RECEIPT, ask, brief, silently, time_to_read};
use super::digest::Digest;
use super::{Protocol, Request, failed};
use crate::base::error::{Code, Result};
use crate::base::file_mode::USUAL_UMASK;
use crate::console::State;
use crate::console::conversation::Wire;
use crate::spelling::shell::word;

pub const REMOVE_PARTS: &str = r#"[ -z "$_up" ] || rm -f "$_up" "$_up.t" 2>/dev/null"#;
pub const FORGET_NAMES: &str = "unset _uf _up _ut _ul _ud; unset -f _uq 2>/dev/null";

/// Options that would break our lines: a trace joins their answers, an error or an unset name ends them or the
/// shell, and a file can't be begun anew.
const HINDERING_OPTIONS: [char; 4] = ['x', 'e', 'u', 'C'];

/// What a shell has.
pub struct Tools {
    programs: Vec<String>,
    pub umask: u32,
    /// The letters of the options that are off until [`clean_up`].
    suspended: String,
}

impl Tools {
    pub async fn probe(wire: &mut impl Wire) -> Result<Self> {
        Ok(Self::probe_after(wire, "", Duration::ZERO).await?.0)
    }

    /// Also tells whether the file is `data` that `locate` puts in `$_uf`. In one line, since each costs a prompt.
    pub async fn probe_and_compare(wire: &mut impl Wire, locate: &str, data: &[u8]) -> Result<(Self, bool)> {
        // BusyBox's wc reads a file through.
        let size = r#"$(stat -Lc %s "$_uf" || wc -c <"$_uf")"#;
        let sum = Digest::BEST_FIRST.map(Digest::program).join(" || ");
        let commands = format!(
            r#"{locate}; {{ [ -f "$_uf" ] && [ {size} = {} ] && {{ {sum}; }} <"$_uf"; }} 2>/dev/null; "#,
            data.len()
        );
        let (tools, sum) = Self::probe_after(wire, &commands, time_to_read(data.len())).await?;
        let Some(sum) = sum.filter(|_| tools.digest() != Digest::Length) else { return Ok((tools, false)) };
        let is_same = sum == summary_of(wire, tools.digest(), data).await?[1];
        Ok((tools, is_same))
    }

    /// Also returns the checksum that `commands` have printed, if any.
    async fn probe_after(wire: &mut impl Wire, commands: &str, extra: Duration) -> Result<(Self, Option<String>)> {
        let probe = format!(
            "unset _up _uf; (echo _$- _$-; set +eu; echo u$(umask) u$(umask); {commands}for _ut in base64 head tr chmod \
             sha256sum md5sum cksum rz lrz rx sz lsz gzip zcat tar; do type $_ut >/dev/null && echo $_ut $_ut; done) 2>/dev/null"
        );
        let answer = ask(wire, &probe, extra, Self::read).await?;
        let (tools, sum) =
            answer.map_err(|output| failed(format!("This is no shell that we know. It said: {}", brief(&output))))?;
        if !tools.suspended.is_empty() {
            // The line's own trace comes before its receipt.
            let line = format!("set +{}; echo {RECEIPT}", tools.suspended);
            ask(wire, &line, Duration::ZERO, has_receipt).await?.map_err(|output| board::device_said(&output))?;
        }
        Ok((tools, sum))
    }

    /// Each word comes twice, so that a damaged one shows.
    fn read(output: &str) -> Option<(Self, Option<String>)> {
        let (mut words, mut sum) = (Vec::new(), None);
        for line in output.lines().filter(|line| !line.starts_with('+')) {
            let (first, rest) = line.split_once(' ')?;
            if words.len() == 2 && first.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                sum = Some(first.to_owned());
            } else if first == rest {
                words.push(first.to_owned());
            } else {
                return None;
            }
        }
        let [options, umask, programs @ ..] = &words[..] else { return None };
        let suspended = options.strip_prefix('_')?.matches(HINDERING_OPTIONS).collect();
        let umask = u32::from_str_radix(umask.strip_prefix('u')?, 8).unwrap_or(USUAL_UMASK);
        Some((Self { programs: programs.to_vec(), umask, suspended }, sum))
    }

    /// Whether [`clean_up`] has anything to do after a probe alone.
    pub fn has_changed_options(&self) -> bool {
        !self.suspended.is_empty()
    }

    pub fn first_of<'a>(&self, programs: &[&'a str]) -> Option<&'a str> {
        programs.iter().copied().find(|program| self.programs.iter().any(|tool| tool == program))
    }

    pub fn digest(&self) -> Digest {
        Digest::BEST_FIRST.into_iter().find(|digest| self.has(digest.program())).unwrap_or(Digest::Length)
    }

    pub fn has(&self, program: &str) -> bool {
        self.first_of(&[program]).is_some()
    }
}

fn has_receipt(output: &str) -> Option<()> {
    output.lines().any(|line| line.trim() == RECEIPT).then_some(())
}

/// The fastest protocol that was allowed and is there, with the command that starts its far side.
pub fn choose(request: &Request, ymodem: Option<String>, xmodem: Option<String>) -> Result<(Protocol, String)> {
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
    start + &word(rest)
}

/// The size and checksum that the board must give for `data`.
async fn summary_of(wire: &mut impl Wire, digest: Digest, data: &[u8]) -> Result<[String; 2]> {
    let data = data.to_vec();
    wire.aside(move || [data.len().to_string(), digest.of(&data)]).await
}

/// Whether `file` on the board is `data`. An error if it is not; false if only its size can be told.
pub async fn verify(wire: &mut impl Wire, file: &str, digest: Digest, data: &[u8]) -> Result<bool> {
    verify_after(wire, "", file, digest, data).await
}

/// As [`verify`], in one line with `commands`, which must be safe to repeat, print nothing and end in `;`.
pub async fn verify_after(
    wire: &mut impl Wire,
    commands: &str,
    file: &str,
    digest: Digest,
    data: &[u8],
) -> Result<bool> {
    // BusyBox reads a file through for its size, so that is asked for only if the checksum has not settled it.
    let sum = format!("{} <\"${file}\"", digest.program());
    if digest != Digest::Length && prints_checksum_of(wire, &format!("{commands}{sum}"), digest, data).await? {
        return Ok(true);
    }
    let expected = summary_of(wire, digest, data).await?;
    let command = format!("{commands}wc -c <\"${file}\"; {sum}");
    let agrees = |output: &str| output.split_whitespace().take(2).eq(&expected).then_some(digest != Digest::Length);
    ask(wire, &command, time_to_read(data.len()), agrees).await?.map_err(|output| {
        failed(format!(
            "The file differs: size and checksum are {} here, and the board says {}",
            expected.join(" "),
            brief(&output)
        ))
    })
}

/// False too if the answer was damaged.
async fn prints_checksum_of(wire: &mut impl Wire, command: &str, digest: Digest, data: &[u8]) -> Result<bool> {
    let said = board::run(wire, command, time_to_read(data.len())).await?.unwrap_or_default();
    let Some(sum) = said.split_whitespace().next() else { return Ok(false) };
    Ok(sum == summary_of(wire, digest, data).await?[1])
}

/// Runs `command`, and leaves the shell as it was found.
pub async fn clean_up<T>(wire: &mut impl Wire, tools: &Tools, result: Result<T>, command: &str) -> Result<T> {
    wire.ignore_cancellation();
    if wire.observer(|observer| observer.state() == State::Prompt) || board::recover(wire).await.is_ok() {
        let _ = silently(wire, &format!("{command}; {FORGET_NAMES}")).await;
        if tools.has_changed_options() {
            let _ = ask(wire, &format!("set -{}; echo {RECEIPT}", tools.suspended), Duration::ZERO, has_receipt).await;
        }
    }
    result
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
