//! What a put finds in its file's place on a Unix board, and so which mode and owner the new file is to have.

use std::time::Duration;

use super::board::{ask, device_said};
use super::shell::{Shell, Survey, quote};
use super::{Request, failed};
use crate::base::error::Result;
use crate::base::file_mode;
use crate::base::pattern::fixed;
use crate::console::conversation::Wire;

/// Leaves in `$d` what [`Target::read`] takes, its first word in `$k`, and a file's size in `$5` if there is an `ls`.
///
/// A link is followed, as `cp` does; renaming would replace the link instead. A program that is running can't be opened
/// for writing, which is what stops `cp`. `ls` is asked for the mode, since small boards have no `stat`.
const DESCRIBE: &str = concat!(
    r#"l=; [ -L "$f" ] && l=$(readlink -f "$f") && f=$l; k=new; [ -e "$f" ] && k=other; [ -f "$f" ] && k=file; b=$k; "#,
    r#"[ -f "$l" ] && [ -x "$l" ] && { (true >>"$l") || b=busy; }; set -- $(\ls -lLnd "$f"); d="$b ${1:--} $3:$4 $l""#
);

#[derive(PartialEq)]
enum Found {
    Nothing,
    File,
    /// Behind a link.
    BusyProgram,
    /// A folder, or a device node, which renaming would replace and not write to.
    Other,
}

pub struct Target {
    /// The commands that set `$f` to the file that is to be written.
    pub setting: String,
    found: Found,
    mode: Option<u32>,
    /// `uid:gid`.
    pub owner: Option<String>,
    /// The file that the name is a link to.
    linked: Option<String>,
}

/// The commands that set `$f` to the name that was asked for.
fn locate(request: &Request<'_>) -> String {
    let (remote, name) = (quote(request.remote), quote(&format!("/{}", request.name)));
    if request.name.is_empty() {
        format!("f={remote}")
    } else if request.remote.ends_with('/') {
        format!("f={remote}{name}")
    } else {
        format!(r#"f={remote}; [ -d "$f" ] && f=$f{name}"#)
    }
}

impl Target {
    pub fn description(request: &Request<'_>) -> String {
        format!("{}; {DESCRIBE}", locate(request))
    }

    pub async fn find(wire: &mut impl Wire, shell: &Shell, request: &Request<'_>) -> Result<Self> {
        let line =
            shell.line(&format!(r#"exec 2>/dev/null; {}; d="=$d"; {}"#, Self::description(request), Survey::TELL));
        let survey = ask(wire, &line, Duration::ZERO, Survey::read).await?.map_err(|output| device_said(&output))?;
        Self::read(request, &survey.description)
    }

    pub fn read(request: &Request<'_>, description: &str) -> Result<Self> {
        let mut words = description.splitn(4, ' ');
        let found = match words.next() {
            Some("new") => Found::Nothing,
            Some("file") => Found::File,
            Some("busy") => Found::BusyProgram,
            Some("other") => Found::Other,
            _ => return Err(device_said(description)),
        };
        let mode = words.next().and_then(file_mode::from_listing);
        let owner = words.next().filter(|owner| fixed!("^[0-9]+:[0-9]+$").is_match(owner)).map(String::from);
        let linked = words.next().map(String::from);
        let following = if linked.is_some() { r#"; f=$(readlink -f "$f")"# } else { "" };
        Ok(Self { setting: locate(request) + following, found, mode, owner, linked })
    }

    pub fn is_new(&self) -> bool {
        self.found == Found::Nothing
    }

    pub fn check_replaceable(&self, request: &Request<'_>) -> Result<()> {
        let remote = request.remote;
        if self.found == Found::Other {
            return Err(failed(format!("{remote} is not a regular file.")));
        }
        let Some(linked) = &self.linked else { return Ok(()) };
        let reason = if fixed!(r"/(?:busybox|toybox|coreutils)[^/]*$").is_match(linked) {
            "which many commands share"
        } else if self.found == Found::BusyProgram {
            "a program that is running or can't be written"
        } else {
            return Ok(());
        };
        Err(failed(format!(
            "{remote} is a link to {linked}, {reason}. It was not changed. To replace only the link, remove it first."
        )))
    }

    pub fn new_mode(&self, shell: &Shell, request: &Request<'_>) -> u32 {
        request.mode.unwrap_or(match self.mode {
            Some(old) => file_mode::of_replaced_file(old, request.source_mode),
            None => file_mode::of_new_file(request.source_mode, shell.umask),
        })
    }

    /// For when the file has been changed.
    pub fn warnings(&self, shell: &Shell, request: &Request<'_>) -> Vec<String> {
        let (remote, new) = (request.remote, self.new_mode(shell, request));
        let linked =
            self.linked.as_ref().map(|linked| format!("{remote} is a link, so it is {linked} that was changed."));
        let narrowed = self.mode.filter(|old| *old != new && request.mode.is_none());
        linked.into_iter().chain(narrowed.map(|old| file_mode::narrowing_warning(remote, old, new))).collect()
    }

    /// Gives a file that has the right content already its mode. Returns the warnings.
    pub async fn mend_mode(&self, wire: &mut impl Wire, shell: &Shell, request: &Request<'_>) -> Result<Vec<String>> {
        let mode = self.new_mode(shell, request);
        if self.mode == Some(mode) || self.mode.is_none() && request.mode.is_none() {
            return Ok(Vec::new());
        }
        self.check_replaceable(request)?;
        shell.silently(wire, &format!(r#"{}; chmod {mode:o} "$f""#, self.setting), Duration::ZERO).await?;
        Ok(self.warnings(shell, request))
    }
}
