//! Lines of our own around a caller's command. What they print is no part of its output.

use super::Wire;
use super::command::await_stop;
use super::interrupt::stop_command;
use super::typing::enter_line;
use crate::console::Observer;
use crate::console::timing::RECOVERY;
use crate::journal::event::{Line, LineRole};

/// Asks for the exit code of the line that has just ended, unless it is known or may be another's by now.
pub async fn ask_exit_code(wire: &mut impl Wire) {
    let (question, result) =
        wire.observer(|observer| (observer.profile().exit_code_command.clone(), observer.line_result()));
    if let Some(text) = question
        && result.exit_code.is_none()
        && result.is_last_to_run
    {
        run(wire, Line { text, role: LineRole::ExitCode, ..Line::default() }).await;
    }
}

/// Enters a blank line if only that can show whether the output ends in the prompt's upper lines.
pub async fn show_whole_prompt(wire: &mut impl Wire) {
    if wire.observer(Observer::suspects_upper_lines) && wire.observer(Observer::line_result).is_last_to_run {
        // U-Boot may have a shell's prompt, and repeats its last command at an empty line.
        run(wire, Line { text: " ".into(), role: LineRole::Blank, ..Line::default() }).await;
    }
}

/// The command itself has ended well, so a failure here only leaves something unknown.
async fn run(wire: &mut impl Wire, line: Line) {
    let char_delay = wire.observer(|observer| observer.profile().char_delay);
    if enter_line(wire, line, char_delay).await.is_ok()
        && matches!(await_stop(wire, wire.now() + RECOVERY, |_| false).await, Ok(false))
    {
        stop_command(wire).await;
    }
}
