//! What is typed after a login: the width, the caller's commands, and the invisible prompt mark
//! that ends each command exactly and carries its exit code.

use super::Wire;
use super::command::{self, Command};
use crate::console::observer::SetupDue;
use crate::console::timing::SETUP_STEP;
use crate::console::{Observer, Report, State};
use crate::error::{Code, Error, Result};
use crate::journal::event::{Editor, Event, Side};

pub const DEFAULT_INIT: &str = "unset TMOUT";
const COLUMNS: usize = 200;

/// Only a Unix shell prints `sh42` for this. The rest tells which spelling of the mark it needs.
const PROBE: &str = r"echo sh$((6*7))${ZSH_VERSION:+zsh}${BASH_VERSION:+bash}; case $PS1 in *\\*) echo esc; esac";

// The shell fills in its exit code, its process and the next value of `_un` at each prompt. The marks
// are in real control characters, so that they still work in another shell that inherits them.

/// `\[` and `\]` tell BusyBox's editor that the mark takes no room.
const EDITOR_MARK: &str = concat!(
    r#"_ps1=$PS1; PS1=$(printf '\\[\033]133;D;$?;aid=$$;n=$((_un+=1))\007\\]%s\\[\033]133;B\007\\]' "$PS1"); "#,
    r"PS2=$(printf '> \\[\033]133;B;n=$((_un+=1))\007\\]')"
);
/// History expansion would run another command than the one typed, or none, and keep the last exit code.
const BASH_MARK: &str = concat!(
    r"set +H; PS1=$'\1\e]133;D;$?;aid=$$;n=$((_un+=1))\a\2'$PS1$'\1\e]133;B\a\2'; ",
    r"PS2=$'> \1\e]133;B;n=$((_un+=1))\a\2'"
);
const ZSH_MARK: &str = concat!(
    r"unsetopt prompt_sp prompt_cr bang_hist; setopt prompt_subst; RPS1=; ",
    r"PS1=$'%{\e]133;D;%?;aid=$$;n=$((_un+=1))\a%}'$PS1$'%{\e]133;B\a%}'; PS2=$'> %{\e]133;B;n=$((_un+=1))\a%}'"
);
const PLAIN_MARK: &str = concat!(
    r#"PS1=$(printf '\033]133;D;$?;aid=$$;n=$((_un+=1))\007%s\033]133;B\007' "$PS1"); "#,
    r"PS2=$(printf '> \033]133;B;n=$((_un+=1))\007')"
);

#[derive(Debug, Clone, PartialEq)]
pub struct Setup {
    /// The caller's own `init_cmd`. Without one, a Unix shell gets [`DEFAULT_INIT`].
    pub init: Option<String>,
}

async fn step(wire: &mut impl Wire, text: &str) -> Result<Report> {
    command::run(wire, &Command::new(text, SETUP_STEP)).await.map_err(|mut error| {
        error.message = format!("While setting up with `{text}`: {}", error.message);
        error
    })
}

/// What a person, the cable or an unplug has cut short is tried again. What the device refuses is not.
fn was_disturbed(error: &Error) -> bool {
    !matches!(error.code, Code::Timeout | Code::EchoMismatch) || error.fields.contains_key("uncertain")
}

/// Gives the prompt that is waiting whatever a login, a boot or a change of shell has undone.
pub async fn renew(wire: &mut impl Wire, setup: &Setup) -> Result<()> {
    let due = wire.observer(|observer| {
        let is_meant = observer.is_at_shell() || !observer.families().chosen().detects;
        match observer.setup_due() {
            _ if observer.state() != State::Prompt => None,
            Some(SetupDue::Whole) if !is_meant => None,
            due => due,
        }
    });
    match due {
        Some(SetupDue::Whole) => apply(wire, setup).await,
        Some(SetupDue::Mark) => mark_prompt(wire).await,
        None => Ok(()),
    }
}

/// Sets up the device that is waiting at its prompt.
pub async fn apply(wire: &mut impl Wire, setup: &Setup) -> Result<()> {
    let (is_shell, commands) =
        wire.observer(|observer| (observer.is_at_shell(), observer.families().chosen().setup.clone()));
    if is_shell {
        match step(wire, &format!("stty cols {COLUMNS}")).await {
            Ok(report) if report.output.is_empty() => {
                let rows = wire.observer(|observer| observer.shown().terminal.size().1);
                wire.record(Event::Resized { cols: COLUMNS, rows });
            }
            Ok(_) => {}
            Err(error) => {
                if !was_disturbed(&error) {
                    wire.record(Event::SetUp);
                }
                return Err(error);
            }
        }
    }
    wire.record(Event::SettingUp);
    let init = match &setup.init {
        Some(own) => own,
        None if is_shell => DEFAULT_INIT,
        None => "",
    };
    for text in commands.into_iter().chain([init.to_owned()]).filter(|text| !text.is_empty()) {
        step(wire, &text).await?;
    }
    if wire.observer(Observer::is_at_shell) {
        return mark_prompt(wire).await;
    }
    wire.record(Event::SetUp);
    Ok(())
}

async fn mark_prompt(wire: &mut impl Wire) -> Result<()> {
    let marked = set_mark(wire).await;
    if !marked.as_ref().is_err_and(was_disturbed) {
        wire.record(Event::SetUp);
    }
    marked
}

async fn set_mark(wire: &mut impl Wire) -> Result<()> {
    // A mark without a count is the device's own, as on the demo board.
    if wire.observer(|observer| {
        observer.has_own_mark() || observer.far_side() == Side::MarkedShell && !observer.has_counted_mark()
    }) {
        return Ok(());
    }
    let said = match step(wire, PROBE).await {
        Ok(report) => report.output,
        // Whatever won't take the probe is no Unix shell.
        Err(error) if error.code == Code::EchoMismatch && !was_disturbed(&error) => return Ok(()),
        Err(error) => return Err(error),
    };
    let Some(shell) = said.lines().find(|line| line.starts_with("sh42")) else { return Ok(()) };
    let (is_zsh, is_bash) = (shell.contains("zsh"), shell.contains("bash"));
    let has_editor = wire.observer(Observer::has_editor) || said.lines().any(|line| line == "esc");
    // Without a line editor the terminal driver reads the line, and it knows Ctrl+V as well.
    let editor = Editor { quotes_keys: is_zsh || is_bash || !has_editor, takes_long_lines: is_zsh || is_bash };
    let mark = match () {
        // It has our mark from an earlier connection, which only needs a count that we know.
        () if wire.observer(Observer::has_counted_mark) => "",
        () if is_zsh => ZSH_MARK,
        () if is_bash => BASH_MARK,
        () if has_editor => EDITOR_MARK,
        () => PLAIN_MARK,
    };
    // Small enough for a shell that counts in 32 bits, and far from the 1 at which a subshell starts.
    let count = u64::from(wire.random() % 1_000_000_000) + 100_000;
    wire.record(Event::Marking { count, editor });
    step(wire, format!("_un={count}; {mark}").trim_end_matches([';', ' '])).await?;
    if mark == EDITOR_MARK && !wire.observer(Observer::has_own_mark) {
        step(wire, &format!("PS1=$_ps1; {PLAIN_MARK}")).await?;
    }
    Ok(())
}

/// Gives an idle shell another size.
pub async fn fit(wire: &mut impl Wire, cols: usize, rows: usize) -> Result<()> {
    if !wire.observer(Observer::is_at_shell) {
        return Err(Code::Busy.error("The size can be set only while a Unix shell waits at its prompt."));
    }
    let report = step(wire, &format!("stty cols {cols} rows {rows}")).await?;
    if !report.output.is_empty() {
        return Err(Code::Unsupported.error(format!("The device did not take the size: {}", report.output)));
    }
    wire.record(Event::Resized { cols, rows });
    Ok(())
}
