//! What is typed after a login: the width, the caller's commands, and the invisible prompt mark
//! that ends each command exactly and carries its exit code.

use super::Wire;
use super::command::{self, Command};
use crate::base::error::{Code, Error, Result};
use crate::console::observer::{OwnKey, SetupDue};
use crate::console::timing::SETUP_STEP;
use crate::console::{Observer, Report, State};
use crate::journal::event::{AlertKind, Editor, Event, Side};

pub const DEFAULT_INIT: &str = "unset TMOUT";
const COLUMNS: usize = 200;
/// A line of ours proves its success by printing this. The quotes keep its echo from passing for that.
const RECEIPT: &str = "_unix";
const QUOTED_RECEIPT: &str = "_un''ix";

/// Only a POSIX shell prints `sh42` for this. The rest tells which spelling of the mark it needs, and
/// whether it takes two bytes of UTF-8 for one character.
const PROBE: &str = concat!(
    r"echo sh$((6*7))${ZSH_VERSION:+zsh}${BASH_VERSION:+bash}${YASH_VERSION:+yash} ${KSH_VERSION-} ",
    r"$(u=$(printf '\303\251'); echo u${#u}); case $PS1 in *\\*) echo esc; esac"
);

// The shell fills in its exit code, its process, the next value of `_un` and a check at each prompt. The
// marks are in real control characters, so that they still work in another shell that inherits them.

/// `\[` and `\]` tell BusyBox's editor that the mark takes no room.
const EDITOR_MARK: &str = concat!(
    r#"_ps1=$PS1; PS1=$(printf '\\[\033]133;D;$?;aid=$$;n=$((_un+=1));c=$((_un+$?))\007\\]%s\\[\033]133;B\007\\]' "$PS1"); "#,
    r"PS2=$(printf '> \\[\033]133;B;n=$((_un+=1))\007\\]')"
);
/// History expansion would run another command than the one typed, or none, and keep the last exit code.
const BASH_MARK: &str = concat!(
    r"set +H; PS1=$'\1\e]133;D;$?;aid=$$;n=$((_un+=1));c=$((_un+$?))\a\2'$PS1$'\1\e]133;B\a\2'; ",
    r"PS2=$'> \1\e]133;B;n=$((_un+=1))\a\2'"
);
/// On a dumb terminal readline scrolls sideways, and counts a mark in its prompt as text.
const DUMB_BASH_MARK: &str = concat!(
    r#"set +H; PROMPT_COMMAND='_ux=$?; printf "\e]133;D;%s;aid=$$;n=%s;c=%s\a" $_ux $((_un+=1)) $((_un+_ux)); "#,
    r"(exit $_ux) && :;'$PROMPT_COMMAND; PS2=$'> \1\e]133;B;n=$((_un+=1))\a\2'"
);
/// A theme may set `PS1` anew before each prompt. Another shell would print it as it is, and so must not inherit it.
const ZSH_MARK: &str = concat!(
    r"unsetopt prompt_sp prompt_cr bang_hist; setopt prompt_subst; RPS1=; typeset +x PS1 PS2; precmd_functions+=(_umark); ",
    r"_umark() { [[ $PS1 = *_un+* ]] || PS1=$'%{\e]133;D;%?;aid=$$;n=$((_un+=1));c=$((_un+$?))\a%}'$PS1$'%{\e]133;B\a%}'; }; ",
    r"PS2=$'> %{\e]133;B;n=$((_un+=1))\a%}'"
);
const YASH_MARK: &str = concat!(
    r"YASH_PS1='\[\e]133;D;$?;aid=$$;n=$((_un+=1));c=$((_un+$?))\a\]'${YASH_PS1-$PS1}'\[\e]133;B\a\]'; unset PS1R YASH_PS1R; ",
    r"YASH_PS2='> \[\e]133;B;n=$((_un+=1))\a\]'"
);
/// A prompt that begins with a character and a return names the character between which text takes no room.
const MKSH_MARK: &str = concat!(
    r"PS1=$'\1\r\1\e]133;D;$?;aid=$$;n=$((_un+=1));c=$((_un+$?))\a\1'$PS1$'\1\e]133;B\a\1'; ",
    r"PS2=$'\1\r> \1\e]133;B;n=$((_un+=1))\a\1'"
);
/// A handler runs once before each prompt, however often fish repaints that, and outlives a new `fish_prompt`.
const FISH_MARK: &str = concat!(
    r"function _umark -e fish_prompt; set -l s $status; set _un (math $_un + 1); ",
    r"printf '\e]133;D;%s;aid=%s;n=%s;c=%s\a' $s $fish_pid $_un (math $_un + $s); end"
);
const PLAIN_MARK: &str = concat!(
    r#"PS1=$(printf '\033]133;D;$?;aid=$$;n=$((_un+=1));c=$((_un+$?))\007%s\033]133;B\007' "$PS1"); "#,
    r"PS2=$(printf '> \033]133;B;n=$((_un+=1))\007')"
);

#[derive(Debug, Clone, PartialEq)]
pub struct Setup {
    /// The caller's own `init_cmd`. Without one, a Unix shell gets [`DEFAULT_INIT`].
    pub init: Option<String>,
}

async fn step(wire: &mut impl Wire, text: &str, is_ours: bool) -> Result<Report> {
    let alerts_before = wire.observer(Observer::alerts_raised);
    let report =
        command::run(wire, &Command { is_ours, ..Command::new(text, SETUP_STEP) }).await.map_err(|mut error| {
            error.message = format!("While setting up with `{text}`: {}", error.message);
            error
        })?;
    let has_rebooted = wire.observer(|observer| {
        let is_reboot = observer.alerts().last().is_some_and(|alert| alert.kind == AlertKind::Reboot);
        is_reboot && observer.alerts_raised() > alerts_before
    });
    // Whatever comes next was meant for the prompt that has gone.
    if has_rebooted || report.state == State::Login {
        return Err(Code::Busy.error("The device restarted or logged out while it was being set up. Call again."));
    }
    Ok(report)
}

/// A step that is no news to a person. Once it has gone well, it is taken off their screen, though not out of the log.
async fn unseen_step(wire: &mut impl Wire, text: &str, is_expected: fn(&str) -> bool) -> Result<Report> {
    let rows_above = |observer: &Observer| observer.shown().terminal.rows_above_line();
    let before = wire.observer(rows_above);
    let report = step(wire, text, true).await?;
    let is_alone = report.logs.is_empty() && !report.person_typed && report.uncertain.is_none();
    if is_alone && report.state == State::Prompt && is_expected(&report.output) {
        wire.record(Event::RowsRemoved(wire.observer(rows_above).saturating_sub(before)));
    }
    Ok(report)
}

/// What a person, the cable or an unplug has cut short is tried again. What the device refuses is not.
fn was_disturbed(error: &Error) -> bool {
    !matches!(error.code, Code::Timeout | Code::EchoMismatch)
        || ["uncertain", "person_typed"].iter().any(|field| error.fields.contains_key(*field))
}

/// Gives the prompt that is waiting whatever a login, a boot or a change of shell has undone.
pub async fn renew(wire: &mut impl Wire, setup: &Setup) -> Result<()> {
    let due = wire.observer(|observer| {
        let is_meant = observer.is_at_shell() || !observer.families().chosen().detects;
        match observer.far_side.setup_due() {
            _ if !observer.allows(OwnKey::Line) => None,
            Some(SetupDue::Whole) if !is_meant => None,
            due => due,
        }
    });
    match due {
        Some(SetupDue::Whole) => apply(wire, setup).await,
        Some(SetupDue::Mark) => {
            // A shell that init has started anew is back at its usual width.
            let (cols, rows) = wire.observer(|observer| observer.shown().terminal.size());
            set_size(wire, cols, rows).await?;
            mark_prompt(wire, 0).await
        }
        None => Ok(()),
    }
}

/// Gives the mark, and nothing else, to a prompt that proves to be a Unix shell's. `command` is the caller's.
/// Returns the exit code of the shell's last command, which `$?` keeps.
pub async fn mark_if_shell(wire: &mut impl Wire, command: &str) -> Result<Option<u32>> {
    let question = wire.observer(|observer| {
        let is_due = observer.wants_mark()
            && observer.far_side.setup_due().is_some()
            && observer.allows(OwnKey::Greeting(command));
        observer.profile().exit_code_command.clone().filter(|_| is_due && !has_usable_mark(observer))
    });
    let Some(question) = question else { return Ok(None) };
    // Short, since firmware that takes it for an unknown command may have little room.
    let greeting = format!("{question} {QUOTED_RECEIPT}");
    let report = match unseen_step(wire, &greeting, |said| greeted_code(said).is_some()).await {
        Err(error) if error.code == Code::EchoMismatch && !was_disturbed(&error) => {
            wire.record(Event::SetUpFailed);
            return Ok(None);
        }
        answered => answered?,
    };
    let code = greeted_code(&report.output);
    match code {
        Some(code) => mark_prompt(wire, code).await?,
        None => check_not_cut_short(wire, &report).map(|()| wire.record(Event::SetUp))?,
    }
    Ok(code)
}

fn greeted_code(output: &str) -> Option<u32> {
    output.lines().find_map(|line| line.strip_suffix(RECEIPT)?.trim().parse().ok())
}

/// Sets up the device that is waiting at its prompt.
pub async fn apply(wire: &mut impl Wire, setup: &Setup) -> Result<()> {
    let (is_shell, commands) =
        wire.observer(|observer| (observer.is_at_shell(), observer.families().chosen().setup.clone()));
    if is_shell {
        // BusyBox's getty leaves the rows at 0, and its stty then denies that there is a size.
        let rows = wire.observer(|observer| observer.shown().terminal.size().1);
        set_size(wire, wire.chosen_width().unwrap_or(COLUMNS), rows).await?;
    }
    wire.record(Event::SettingUp);
    let init = match &setup.init {
        Some(own) => own,
        None if is_shell && !wire.observer(|observer| observer.profile().is_fish()) => DEFAULT_INIT,
        None => "",
    };
    for text in commands.into_iter().chain([init.to_owned()]).filter(|text| !text.is_empty()) {
        if text == DEFAULT_INIT {
            unseen_step(wire, &text, str::is_empty).await?;
        } else {
            step(wire, &text, false).await?;
        }
    }
    if wire.observer(Observer::is_at_shell) {
        return mark_prompt(wire, 0).await;
    }
    wire.record(Event::SetUp);
    Ok(())
}

/// A shell that has no `stty` keeps its size.
async fn set_size(wire: &mut impl Wire, cols: usize, rows: usize) -> Result<()> {
    let resized = resize(wire, cols, rows).await;
    if resized.as_ref().is_err_and(|error| !was_disturbed(error)) {
        wire.record(Event::SetUpFailed);
    }
    resized.map(drop)
}

/// The shell's `$?` is `last_code` afterwards.
async fn mark_prompt(wire: &mut impl Wire, last_code: u32) -> Result<()> {
    let marked = set_mark(wire, last_code).await;
    match &marked {
        Ok(()) => wire.record(Event::SetUp),
        Err(error) if was_disturbed(error) => {}
        Err(_) => wire.record(Event::SetUpFailed),
    }
    marked
}

/// A mark without a count is the device's own, as on the demo board.
fn has_usable_mark(observer: &Observer) -> bool {
    observer.far_side.has_own_mark()
        || observer.far_side() == Side::MarkedShell && !observer.far_side.has_counted_mark()
}

async fn set_mark(wire: &mut impl Wire, last_code: u32) -> Result<()> {
    if wire.observer(|observer| has_usable_mark(observer) || !observer.wants_mark()) {
        return Ok(());
    }
    let Some((mut mark, editor)) = find_mark(wire).await? else { return Ok(()) };
    // It has our mark from an earlier connection, which only needs a count that we know.
    if wire.observer(|observer| observer.far_side.has_counted_mark()) {
        mark = "";
    }
    // Small enough for a shell that counts in 32 bits, and far from the 1 at which a subshell starts.
    let count = u64::from(wire.random() % 1_000_000_000) + 100_000;
    wire.record(Event::Marking { count, editor });
    // The `&&` keeps `set -e` from ending the shell.
    let restoring = if last_code == 0 { String::new() } else { format!("; (exit {last_code}) && :") };
    let line = match (editor.is_fish, mark) {
        (true, "") => format!("set -g _un {count}"),
        (true, _) => format!("set -g _un {count}; {mark}"),
        (false, "") => format!("_un={count}{restoring}"),
        // If the cable makes up an Enter, the open brace keeps a half of the prompt from being set.
        (false, _) => format!("{{ _un={count}; {mark}{restoring}; }}"),
    };
    let report = unseen_step(wire, &line, str::is_empty).await?;
    if wire.observer(|observer| observer.far_side.has_own_mark()) {
        return Ok(());
    }
    check_not_cut_short(wire, &report)?;
    if mark == EDITOR_MARK {
        unseen_step(wire, &format!("PS1=$_ps1; {PLAIN_MARK}"), str::is_empty).await?;
    }
    Ok(())
}

/// For a step that had no effect. After someone's Ctrl+C, that says nothing about the shell.
fn check_not_cut_short(wire: &impl Wire, report: &Report) -> Result<()> {
    if report.person_typed
        || report.uncertain.is_some() && wire.observer(|observer| observer.far_side.is_proven_shell())
    {
        return Err(Code::Busy.error("The shell was disturbed while it was being set up. Call again."));
    }
    Ok(())
}

fn is_probes_answer(output: &str) -> bool {
    output.lines().all(|line| line.starts_with("sh42") || line == "esc")
}

/// The spelling of the mark for this shell, and what its editor takes. None if it is no shell that we know.
async fn find_mark(wire: &mut impl Wire) -> Result<Option<(&'static str, Editor)>> {
    if wire.observer(|observer| observer.profile().is_fish()) {
        return Ok(Some((FISH_MARK, Editor { is_fish: true, ..Editor::default() })));
    }
    let is_proven = wire.observer(|observer| observer.has_shown_mark() && observer.far_side.is_proven_shell());
    let report = match unseen_step(wire, PROBE, is_probes_answer).await {
        Ok(report) => report,
        // Whatever won't take the probe is no Unix shell.
        Err(error) if error.code == Code::EchoMismatch && !was_disturbed(&error) && !is_proven => return Ok(None),
        Err(error) => return Err(error),
    };
    let said = &report.output;
    let Some(shell) = said.lines().find(|line| line.starts_with("sh42")) else {
        check_not_cut_short(wire, &report)?;
        return Ok(None);
    };
    let has_editor = wire.observer(Observer::has_editor) || said.lines().any(|line| line == "esc");
    let full_editor =
        Editor { quotes_keys: true, takes_long_lines: true, takes_unicode: shell.ends_with("u1"), ..Editor::default() };
    Ok(Some(match () {
        // Its editor shows only part of a line that is taller than the screen.
        () if shell.contains("zsh") => (ZSH_MARK, Editor { takes_long_lines: false, ..full_editor }),
        () if shell.contains("bash") && wire.observer(Observer::has_editor) => (BASH_MARK, full_editor),
        () if shell.contains("bash") => (DUMB_BASH_MARK, full_editor),
        () if shell.contains("yash") => (YASH_MARK, Editor::default()),
        () if shell.contains("KSH") => (MKSH_MARK, Editor::default()),
        // ksh93 knows by itself that a sequence takes no room.
        () if shell.contains("Version") => (PLAIN_MARK, Editor { redraws_early_keys: true, ..Editor::default() }),
        () if has_editor => (EDITOR_MARK, Editor::default()),
        // The terminal driver reads the line. It knows Ctrl+V, and passes any byte.
        () => (PLAIN_MARK, Editor { quotes_keys: true, takes_unicode: true, ..Editor::default() }),
    }))
}

/// Gives an idle shell another size.
pub async fn fit(wire: &mut impl Wire, cols: usize, rows: usize) -> Result<()> {
    if !wire.observer(Observer::is_at_shell) {
        return Err(Code::Busy.error("The size can be set only while a Unix shell waits at its prompt."));
    }
    match resize(wire, cols, rows).await? {
        None => Ok(()),
        Some(complaint) => Err(Code::Unsupported.error(format!("The device did not take the size: {complaint}"))),
    }
}

/// Returns the shell's complaint, if it has one.
async fn resize(wire: &mut impl Wire, cols: usize, rows: usize) -> Result<Option<String>> {
    let (old_cols, old_rows) = wire.observer(|observer| observer.shown().terminal.size());
    // The prompt that ends the command is drawn for the new size already.
    wire.record(Event::Resized { cols, rows });
    // The quotes keep a line that the cable has cut from setting a width of 2.
    let line = format!("stty cols '{cols}' rows '{rows}' && echo {QUOTED_RECEIPT}");
    let report = unseen_step(wire, &line, |said| said == RECEIPT).await;
    if report.as_ref().is_ok_and(|report| report.output.contains(RECEIPT)) {
        return Ok(None);
    }
    wire.record(Event::Resized { cols: old_cols, rows: old_rows });
    Ok(Some(report?.output))
}
