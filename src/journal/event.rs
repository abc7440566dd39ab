//! What can happen on a port beside the bytes themselves.
//!
//! A recording stores these as they are spelled here. Add to them freely, with defaults for new
//! fields, but rename and remove nothing: `tests/recordings` holds files that must keep opening.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::Code;
use crate::base::line_settings::Signal;
use crate::is_default;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// All that the observer knows at this point. A console, and a replay, begin with one.
    Known(Box<Known>),
    /// A caller chose another profile, encoding or prompt.
    Configured(Box<Options>),
    Resized {
        cols: usize,
        rows: usize,
    },
    /// The terminal has been given a person's size, and the device has not been told.
    Stretched {
        cols: usize,
        rows: usize,
    },
    /// The last command was our own and went well, so only the log keeps it. Up to this many rows above the cursor's
    /// line leave the screen and the scrollback.
    RowsRemoved(usize),

    Unplugged,
    Released,
    Closed,
    /// The link is back, under this name.
    Returned {
        node: String,
        was_released: bool,
    },
    Rate {
        baudrate: u32,
        byte_nanos: u64,
    },
    Signal {
        signal: Signal,
        level: bool,
    },
    /// We are resetting the board or switching it on, so what it prints next is of a new run.
    Restarted,
    /// That restart came while a command of the host's was running, and the new run begins at this place.
    RestartedAt {
        offset: u64,
        /// The start of that line, which is still the old run's.
        seen: String,
    },
    /// Not all of the last bytes that were sent have reached the driver.
    SendFailed,

    /// What is sent next is a secret, though the device has not finished asking for it.
    SecretExpected,
    /// The device echoed a secret, which was masked.
    SecretEchoed,
    /// A guest of the shared port begins a protocol of its own, so the device is out of sight.
    Lent,
    /// A guest that has written, or moved the modem lines, has gone.
    GuestLeft {
        may_have_reset: bool,
    },
    /// A caller has gone for good.
    Left(Author),

    /// A command begins, and up to `budget` bytes of its output are kept.
    Command {
        budget: usize,
    },
    /// A conversation begins to type this line.
    Line(Line),
    /// The input line was erased, and is taken to be empty.
    Cleared,
    /// The line has been typed, and this is what became of its echo.
    Typed(Echo),
    /// The line is given up without Enter.
    Dropped {
        #[serde(default, skip_serializing_if = "is_default")]
        may_have_run: bool,
    },
    /// What a command, or a read that followed one, returned.
    Result(Box<Outcome>),

    /// Test keys showed what is reading them.
    Sensed(KeyReader),
    /// Nothing more can be found out about the answers owed, so what is known will do.
    Synchronised,
    /// Ctrl+C did not bring the prompt back.
    Unresponsive,
    LoggedIn {
        user: String,
    },
    /// The caller's own set-up commands are about to run, and must not run twice.
    SettingUp,
    /// The set-up is over, or can't be done.
    SetUp,
    /// A step of it failed with no sign of a disturbance.
    SetUpFailed,
    /// The next line gives a shell its mark, which counts on from `count`.
    Marking {
        count: u64,
        editor: Editor,
    },

    /// A transfer begins: what follows stays off the screen and out of the log.
    Hidden,
    /// The end of `Hidden`, below this line of our own.
    Revealed {
        note: Option<String>,
    },
    /// Text of our own, where people see it.
    Drawn(String),
    /// Binary data passes from here on, which must be neither shown nor answered.
    BinaryBegan,
    /// The end of `BinaryBegan`, with the text that came after the last binary byte.
    BinaryEnded {
        text: String,
        /// No byte of ours can be left over, as those that cancel a transfer may be.
        #[serde(default, skip_serializing_if = "is_default")]
        is_exact: bool,
    },

    /// A caller's call, for the page's timeline.
    CallBegan {
        kind: CallKind,
        by: String,
        text: String,
    },
    /// `began` is the number of the call's first entry.
    CallEnded {
        began: u64,
        exit_code: Option<u32>,
        error: Option<Code>,
        /// What the device was then doing.
        #[serde(default)]
        state: State,
        /// What it was to do had been done already.
        #[serde(default, skip_serializing_if = "is_default")]
        was_needless: bool,
    },
    Alert {
        kind: AlertKind,
        line: String,
    },
    /// The firmware's ELF file has explained the last alert that has this `line`.
    Decoded {
        line: String,
        backtrace: Vec<String>,
        warning: Option<String>,
    },
    /// A line of our own for the log.
    Note(String),
}

impl Event {
    /// Whether it is kept even after the traffic around it has gone.
    pub(super) fn is_milestone(&self) -> bool {
        matches!(
            self,
            Self::CallBegan { .. }
                | Self::CallEnded { .. }
                | Self::Alert { .. }
                | Self::Decoded { .. }
                | Self::Unplugged
                | Self::Returned { .. }
        )
    }

    /// Roughly the memory that it takes.
    pub(super) fn size(&self) -> usize {
        let text = match self {
            Self::Known(known) => 500 + known.line.len(),
            Self::Line(line) => line.text.len() + line.stands_for.as_ref().map_or(0, String::len),
            Self::Result(outcome) => 150 + outcome.output.len() + outcome.logs.len(),
            Self::Drawn(text) | Self::BinaryEnded { text, .. } | Self::CallBegan { text, .. } | Self::Note(text) => {
                text.len()
            }
            Self::Decoded { backtrace, .. } => backtrace.iter().map(String::len).sum(),
            _ => 0,
        };
        size_of::<Self>() + text
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Person,
    Agent(u32),
    /// Our emulator, which answers the device's queries.
    Terminal,
}

/// Why bytes are sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// As the author gave them.
    #[default]
    Keys,
    /// A piece of the [`Line`].
    Text,
    /// They enter the [`Line`].
    Enter,
    /// They are meant to take text off the input line, or to see what reads it.
    Edit,
    /// They turn a pager.
    Page,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    pub by: Author,
    #[serde(default, rename = "as", skip_serializing_if = "is_default")]
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// Empty for what may be a secret.
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub role: LineRole,
    /// Its number from 1, in a command of several lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<usize>,
    /// More lines of the same command are waiting.
    #[serde(skip_serializing_if = "is_default")]
    pub has_more: bool,
    /// The caller's text, where this line runs it under another spelling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<String>,
    /// We wrote it, and know that nothing in its output looks like a prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub is_ours: bool,
    /// The device is known to take this many keys at once, whatever its profile says.
    #[serde(skip)]
    pub chunk: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineRole {
    /// The caller's own.
    #[default]
    Command,
    /// In paste mode, where Enter runs nothing.
    Pasted,
    /// It asks for the exit code of the line before.
    ExitCode,
    /// It prepares the caller's line, and what it prints is no part of the output.
    Preparation,
    /// It is blank, so all that follows it is the prompt.
    Blank,
    /// Only in recordings: it printed this token, once all that was ahead of it had run.
    Sync(String),
    /// It only brings out a prompt.
    Wake,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Echo {
    /// The device showed exactly the line.
    Whole,
    /// It showed nothing of it.
    Absent,
    /// Nobody looked: a password, or a device that is known not to echo.
    Unchecked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyReader {
    /// A line editor, so a prompt is waiting.
    Editor,
    /// A Unix terminal driver: for a running command, or for a shell that has no editor.
    Driver,
    /// Something that echoes text and ignores control keys, as a getty does.
    Plain,
    Silent,
}

/// What a shell's line editor can take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Editor {
    /// Ctrl+V before a tab.
    pub quotes_keys: bool,
    /// Lines of any length.
    pub takes_long_lines: bool,
    /// Text that is not ASCII.
    #[serde(skip_serializing_if = "is_default")]
    pub takes_unicode: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_fish: bool,
    /// It prompts before it takes over from the terminal driver, and draws again what that has echoed.
    #[serde(skip_serializing_if = "is_default")]
    pub redraws_early_keys: bool,
}

/// What the device is waiting for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Prompt,
    Running,
    Login,
    Password,
    Question,
    Continuation,
    Fullscreen,
    #[default]
    Unknown,
    Unplugged,
    Released,
}

/// A result, as far as a replay must arrive at the same.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// A long one is cut, and ends in its length and checksum.
    pub output: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u32>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub logs: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_lines: Vec<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub uncertain: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub crashed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    Command,
    Wait,
    Transfer,
    Control,
    Keys,
    Write,
    Script,
    Capture,
    /// A request for approval, of a call that then sent nothing.
    Request,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertKind {
    Crash,
    Reboot,
    // Serious, but the system runs on. A doc comment would turn the schema into a list of alternatives.
    Fault,
}

/// What callers have chosen for a console. What is left out stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The `profiles` of `config.toml`, which go with `device`.
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub profiles: serde_json::Map<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_regex: Option<String>,
    /// Whether a Unix shell's prompt may be given the mark, as it may by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received: Option<ReceivedEnding>,
}

/// What ends a line that the device prints. `cr` does not keep LF from doing so.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReceivedEnding {
    #[default]
    Usual,
    Cr,
    Lf,
}

/// The kind of program that reads what is typed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Login,
    /// A Unix shell whose prompt carries the mark.
    MarkedShell,
    Shell,
    Bootloader,
    Repl,
    Cli,
    #[default]
    Unknown,
}

/// A shell whose marks are believed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MarkedShell {
    pub pid: Option<u32>,
    /// The count in its last mark, if its marks have one.
    pub count: Option<u64>,
    /// We set its mark. Otherwise it inherited it, or had one already.
    pub is_ours: bool,
    /// Its prompt ends in a mark too.
    pub marks_prompt_end: bool,
    /// Its marks carry a check of their numbers, so that damage shows.
    #[serde(skip_serializing_if = "is_default")]
    pub has_check: bool,
    /// The lines that it prints before each mark, as a theme's hook does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub above_mark: Vec<String>,
    /// What its prompt shows before the mark, as in a Python virtual environment.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    pub editor: Editor,
}

/// Enough for an observer to go on from a quiet prompt, or from the opening of the port.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Known {
    pub options: Options,
    pub byte_nanos: u64,
    /// Columns and rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<(usize, usize)>,
    /// The cursor's line, and its place in the transcript.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub line: String,
    #[serde(skip_serializing_if = "is_default")]
    pub place: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub side: Side,
    /// The profile that the device was found to fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// The latest first, here and in `shells`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<String>,
    /// The upper lines of a prompt of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above_prompt: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shells: Vec<MarkedShell>,
    #[serde(skip_serializing_if = "is_default")]
    pub has_editor: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_unix: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub echoes: Option<bool>,
    /// The kernel's clock, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uptime: Option<f64>,
    /// The port was last closed with text on the line or an answer owed, or its hub was killed.
    #[serde(skip_serializing_if = "is_default")]
    pub was_left_unsettled: bool,
    /// A command had not ended by then.
    #[serde(skip_serializing_if = "is_default")]
    pub was_left_running: bool,
}
