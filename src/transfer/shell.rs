//! What all transfers with a Unix shell share. They use only what the board has.
//!
//! Each line runs in a subshell and spells its paths anew, so it is safe to repeat and leaves the shell as it was. In
//! those lines `$f` is the file, and `$p` the temporary name under which it grows until its checksum has agreed.

use std::time::Duration;

use super::board::{self, RECEIPT, ask, brief};
use super::digest::Digest;
use super::shell_raw::RawLine;
use super::{Protocol, Request, failed};
use crate::base::error::{Code, Result};
use crate::base::file_mode::USUAL_UMASK;
use crate::console::State;
use crate::console::conversation::Wire;
use crate::spelling::shell::word;

const PROGRAMS: [&str; 16] = [
    "base64",
    "head",
    "tr",
    "stty",
    "chmod",
    "sha256sum",
    "md5sum",
    "cksum",
    "rz",
    "lrz",
    "rx",
    "sz",
    "lsz",
    "gzip",
    "zcat",
    "tar",
];

/// Options that would break our lines: a trace joins their answers, an error or an unset name ends them or the
/// shell, and a file can't be begun anew.
const HINDERING_OPTIONS: [char; 4] = ['x', 'e', 'u', 'C'];

pub struct Shell {
    programs: Vec<&'static str>,
    pub umask: u32,
    is_hindered: bool,
    /// None where the data must go as text.
    pub raw: Option<RawLine>,
    pub warnings: Vec<String>,
}

/// What the first line of a transfer has found out beside the shell's programs.
pub struct Survey {
    /// What the caller's commands have left in `$d`.
    pub description: String,
    /// What they have printed, which nothing checks.
    pub printed: String,
}

impl Survey {
    /// The last line of the commands. It comes twice, so that damage shows.
    pub const TELL: &str = r#"echo "$d"; echo "$d""#;

    pub fn read(output: &str) -> Option<Self> {
        let mut lines: Vec<&str> = output.lines().filter(|line| !line.starts_with('+')).map(str::trim_end).collect();
        // A name may hold line breaks.
        let height = (1..=lines.len() / 2).find(|height| {
            let (first, second) = lines[lines.len() - 2 * height..].split_at(*height);
            first == second && first[0].starts_with('=')
        })?;
        let description = lines.split_off(lines.len() - height).join("\n")[1..].to_owned();
        Some(Self { description, printed: lines[..lines.len() - height].join("\n") })
    }
}

impl Shell {
    /// Finds out what the shell has, and runs `commands`. In one line, since each line costs two round trips.
    pub async fn survey(
        wire: &mut impl Wire,
        request: &Request<'_>,
        commands: &str,
        extra: Duration,
    ) -> Result<(Self, Survey)> {
        let line = format!(
            r#"(s="$-,$(umask),"; set +eu; for t in {}; do type $t >&2; s=$s$(($?>0)); done; {commands}; d="=$s $d"; {}) 2>/dev/null"#,
            PROGRAMS.join(" "),
            Survey::TELL
        );
        let read = |output: &str| {
            let Survey { description, printed } = Survey::read(output)?;
            let (own, description) = description.split_once(' ').unwrap_or((&description, ""));
            Some((Self::read(own)?, Survey { description: description.into(), printed }))
        };
        let answer = ask(wire, &line, extra, read).await?;
        let (mut shell, survey) =
            answer.map_err(|output| failed(format!("This is no shell that we know. It said: {}", brief(&output))))?;
        // A telnet or ssh on the board would take some bytes for its own keys.
        let is_direct = request.is_transparent && !wire.observer(|observer| observer.far_side.setup.is_nested);
        let is_wanted = request.protocol == Protocol::Auto || !request.is_modem() && request.rates.is_some();
        if is_wanted && is_direct && shell.has("head") && shell.has("stty") && shell.digest() != Digest::Length {
            shell.raw = Some(RawLine::new(request));
        } else if let Some(rates) = request.rates {
            shell.warnings.push(rates.not_used("that needs protocol=auto, and a board with head, stty and a checksum"));
        }
        Ok((shell, survey))
    }

    fn read(word: &str) -> Option<Self> {
        let [options, umask, missing] = word.split(',').collect::<Vec<_>>()[..] else { return None };
        let programs = PROGRAMS.into_iter().zip(missing.bytes()).filter(|(_, is_missing)| *is_missing == b'0');
        (missing.len() == PROGRAMS.len()).then(|| Self {
            programs: programs.map(|(program, _)| program).collect(),
            umask: u32::from_str_radix(umask, 8).unwrap_or(USUAL_UMASK),
            is_hindered: options.contains(HINDERING_OPTIONS),
            raw: None,
            warnings: Vec::new(),
        })
    }

    pub fn first_of<'a>(&self, programs: &[&'a str]) -> Option<&'a str> {
        programs.iter().copied().find(|program| self.has(program))
    }

    pub fn digest(&self) -> Digest {
        Digest::BEST_FIRST.into_iter().find(|digest| self.has(digest.program())).unwrap_or(Digest::Length)
    }

    pub fn has(&self, program: &str) -> bool {
        self.programs.contains(&program)
    }

    /// How long a byte of the file will take.
    pub fn byte_time(&self, wire: &impl Wire) -> Duration {
        self.raw.as_ref().map_or(wire.byte_time(), |raw| raw.byte_time(wire))
    }

    /// The line that runs `commands`.
    pub fn line(&self, commands: &str) -> String {
        if self.is_hindered {
            format!("{{ (set +euxC; exec 2>&1; {commands}) || :; }} 2>/dev/null")
        } else {
            format!("({commands})")
        }
    }

    /// Runs commands that print nothing when they work. `extra` is added to the usual timeout.
    pub async fn silently(&self, wire: &mut impl Wire, commands: &str, extra: Duration) -> Result<()> {
        board::await_receipt(wire, &self.line(&format!("{commands}; echo {RECEIPT}")), extra).await
    }

    /// The protocol, with the command that starts its far side. Raw pieces beat a modem, which waits after each block.
    pub fn choose(
        &self,
        request: &Request,
        ymodem: Option<String>,
        xmodem: Option<String>,
    ) -> Result<(Protocol, String)> {
        let offered = [(Protocol::Ymodem, ymodem), (Protocol::Xmodem, xmodem), (Protocol::Shell, Some(String::new()))];
        // Where nothing else checks the data, a modem's CRC does.
        let needs_modem = request.is_transparent && self.digest() == Digest::Length;
        let is_allowed = |protocol| match request.protocol {
            Protocol::Auto => needs_modem || protocol == Protocol::Shell,
            wanted => protocol == wanted,
        };
        let mut usable = offered.into_iter().filter_map(|(protocol, command)| Some((protocol, command?)));
        let missing =
            || Code::Unsupported.error("The board has no program for that protocol (lrzsz has). Use protocol=shell.");
        usable.find(|(protocol, _)| is_allowed(*protocol)).ok_or_else(missing)
    }

    /// Returns to the prompt, and removes the temporary files that are left.
    pub async fn clean_up<T>(&self, wire: &mut impl Wire, request: &Request<'_>, result: Result<T>) -> Result<T> {
        wire.ignore_cancellation();
        let removal = request.traces.lock().removal.clone();
        let is_at_prompt =
            wire.observer(|observer| observer.state() == State::Prompt) || board::recover(wire).await.is_ok();
        if let Some(removal) = removal.filter(|_| is_at_prompt) {
            let _ = board::await_receipt(wire, &removal, Duration::ZERO).await;
        }
        result
    }

    /// Notes that there may be temporary files from now on. `setting` is the command that sets `$p`.
    pub fn may_leave(&self, request: &Request<'_>, setting: &str) {
        let removal = format!(r#"{setting}; rm -f "$p" "$p.t" 2>/dev/null; echo {RECEIPT}"#);
        request.traces.lock().removal = Some(self.line(&removal));
    }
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

/// The checksum that the board must give for `data`.
pub async fn checksum_of(wire: &mut impl Wire, digest: Digest, data: &[u8]) -> Result<String> {
    let data = data.to_vec();
    wire.aside(move || digest.of(&data)).await
}

/// Whether the last line of `output` gives this checksum.
pub fn ends_in_checksum(output: &str, checksum: &str) -> bool {
    output.trim_end().lines().next_back().and_then(|line| line.split_whitespace().next()) == Some(checksum)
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
