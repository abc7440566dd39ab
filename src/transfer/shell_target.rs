//! What a put finds in its file's place on a Unix board, and so which mode and owner the new file is to have.

use std::time::Duration;

use super::board::{ask, device_said, silently};
use super::shell::{Tools, quote};
use super::{Request, failed};
use crate::base::error::Result;
use crate::base::file_mode;
use crate::base::pattern::fixed;
use crate::console::conversation::Wire;

/// A link is followed, as `cp` does. Renaming would replace the link instead.
const FOLLOW_LINK: &str = r#"_ul=; [ ! -L "$_uf" ] || { _ul=$(readlink -f "$_uf" 2>/dev/null) && _uf=$_ul; }"#;
/// Prints the line that [`Target::read`] takes, twice. A program that is running can't be opened for writing, which is
/// what stops `cp`. `ls` is asked for the mode, since small boards have no `stat`.
const DESCRIBE: &str = concat!(
    r#"(_ut=new; [ ! -e "$_uf" ] || _ut=other; [ ! -f "$_uf" ] || _ut=file; [ ! -f "$_ul" ] || [ ! -x "$_ul" ] || "#,
    r#"(true >>"$_ul") || _ut=busy; set -- $(\ls -lLnd "$_uf"); _ut="$_ut $1 $3:$4 $_ul"; echo "$_ut"; echo "$_ut") 2>/dev/null"#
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
    found: Found,
    mode: Option<u32>,
    /// `uid:gid`.
    pub owner: Option<String>,
    /// The file that the name is a link to.
    linked: Option<String>,
}

/// The command that sets `$_uf`.
pub fn locate(request: &Request<'_>) -> String {
    let (remote, name) = (quote(request.remote), quote(&format!("/{}", request.name)));
    if request.name.is_empty() {
        format!("_uf={remote}")
    } else if request.remote.ends_with('/') {
        format!("_uf={remote}{name}")
    } else {
        format!(r#"_uf={remote}; [ ! -d "$_uf" ] || _uf=$_uf{name}"#)
    }
}

impl Target {
    /// Sets `$_uf` to the file that is to be written.
    pub async fn find(wire: &mut impl Wire, request: &Request<'_>) -> Result<Self> {
        let line = format!("{}; {FOLLOW_LINK}; {DESCRIBE}", locate(request));
        ask(wire, &line, Duration::ZERO, Self::read).await?.map_err(|output| device_said(&output))
    }

    fn read(output: &str) -> Option<Self> {
        let lines: Vec<&str> = output.trim().lines().map(str::trim_end).collect();
        let (first, second) = lines.split_at(lines.len() / 2);
        let mut words = first.first().filter(|_| first == second)?.splitn(4, ' ');
        let found = match words.next()? {
            "new" => Found::Nothing,
            "file" => Found::File,
            "busy" => Found::BusyProgram,
            "other" => Found::Other,
            _ => return None,
        };
        let mode = file_mode::from_listing(words.next()?);
        let owner = Some(words.next()?).filter(|owner| fixed!("^[0-9]+:[0-9]+$").is_match(owner)).map(String::from);
        Some(Self { found, mode, owner, linked: words.next().map(String::from) })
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

    pub fn new_mode(&self, tools: &Tools, request: &Request<'_>) -> u32 {
        request.mode.unwrap_or(match self.mode {
            Some(old) => file_mode::of_replaced_file(old, request.source_mode),
            None => file_mode::of_new_file(request.source_mode, tools.umask),
        })
    }

    /// For when the file has been changed.
    pub fn warnings(&self, tools: &Tools, request: &Request<'_>) -> Vec<String> {
        let (remote, new) = (request.remote, self.new_mode(tools, request));
        let linked =
            self.linked.as_ref().map(|linked| format!("{remote} is a link, so it is {linked} that was changed."));
        let narrowed = self.mode.filter(|old| *old != new && request.mode.is_none());
        linked.into_iter().chain(narrowed.map(|old| file_mode::narrowing_warning(remote, old, new))).collect()
    }
}

/// Gives a file that has the right content already its mode. Returns the warnings.
pub async fn mend_mode(wire: &mut impl Wire, tools: &Tools, request: &Request<'_>) -> Result<Vec<String>> {
    let target = Target::find(wire, request).await?;
    let mode = target.new_mode(tools, request);
    if target.mode == Some(mode) || target.mode.is_none() && request.mode.is_none() {
        return Ok(Vec::new());
    }
    target.check_replaceable(request)?;
    silently(wire, &format!(r#"chmod {mode:o} "$_uf""#)).await?;
    Ok(target.warnings(tools, request))
}
