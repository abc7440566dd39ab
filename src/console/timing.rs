//! Every time for which a console waits, with its reason. Silences are stretched on slow lines.

use std::time::Duration;

pub use crate::crash::alerts::{LONGEST_REPORT, STILL_BOOTING};

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

// Silences after which what stands on the cursor's line is believed.

/// For text that output is unlikely to hold, such as `root@board:~# `: one latency timer of a USB adapter.
pub const BRIEF: Duration = ms(20);
/// Longer than the gaps that a USB adapter or a busy host puts inside one burst of output.
pub const SHORT: Duration = ms(100);
/// For text that output may hold too, such as `# ` or a question: longer than a stall of the program that prints it.
pub const STALL: Duration = ms(250);
/// A full-screen program draws its picture in several bursts.
pub const PICTURE: Duration = ms(300);
/// Longer than the pauses in most progress output.
pub const LONG: Duration = ms(3000);
/// A full-screen program that never stops drawing is reported this long after its start.
pub const ALWAYS_DRAWING: Duration = ms(1000);

// Keys and their echo.

/// How long an echo may stall. Generous, since a needless retry costs more than the wait.
pub const ECHO_STALL: Duration = ms(500);
/// A network that has lost a packet a few times over has delivered it by then.
pub const LONGEST_STALL: Duration = ms(4000);
/// An editor that draws its whole line for each key needs this long for a piece, at a usual rate.
pub const LONGEST_ECHO: Duration = ms(8000);
/// Anyone's key has had its effect by then, so the screen can be believed about the input line.
pub const KEY_EFFECT: Duration = ms(700);
/// An editor answers an erase key in one burst.
pub const ERASE_SILENCE: Duration = ms(30);
/// The pauses after each piece, on the second and third try to type a line.
pub const SLOWER_TYPING: [Duration; 2] = [ms(2), ms(5)];
/// For those tries together, beside the line's own time. Several MCP clients give up on a call at 60 s.
pub const RETYPING: Duration = ms(25_000);
/// Bytes that may begin a secret's echo are held back until this much silence shows that they don't.
pub const SECRET_HOLD: Duration = ms(200);
/// A device that echoes a secret has done so this long after its first answer, even behind a slow login's delay.
pub const SECRET_WINDOW: Duration = ms(30_000);

// Answers that are owed.

/// A command that printed this recently is still at work.
pub const STILL_PRINTING: Duration = ms(1000);
/// A device without a prompt may never answer, as SCPI doesn't answer a wrong query. So a new command
/// waits no longer for the answer to one that was given up, unless the profile says so.
pub const LATE_ANSWER: Duration = ms(900);
/// An answer this soon after its line is unlikely to be an older line's.
pub const PROMPT_ANSWER: Duration = ms(250);
/// A device that is working off a queue of quick lines answers the next within this time.
pub const NEXT_ANSWER: Duration = ms(500);
/// Time for a program to die and a backlog of output to drain.
pub const RECOVERY: Duration = ms(2000);

/// Firmware that ends its answers in silence may take this long to begin: Arduino's `readString` waits 1 s.
pub const FIRST_WORD: Duration = ms(1300);
/// Such firmware may also never stop printing.
pub const LONGEST_ANSWER: Duration = ms(3000);
/// A device that has shown neither an echo nor a prompt this long after its answer is taken to have none.
pub const NO_PROMPT: Duration = ms(1000);

// Crashes and boots.

/// A crash report is printed in one go, and a shell that outlives an oops prompts at once.
pub const REPORT_SILENCE: Duration = ms(500);
/// The stages of a real boot take at least this long. A file that quotes them is printed faster.
pub const SHORTEST_BOOT: Duration = ms(300);

// Logging in.

/// Under the 60 s at which several MCP clients give up on a call.
pub const LOGIN: Duration = ms(45_000);
/// For each command of the set-up. A caller's `init_cmd` may load modules or mount something.
pub const SETUP_STEP: Duration = ms(10_000);
