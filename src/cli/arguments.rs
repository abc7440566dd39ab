//! The command line's grammar.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::setup::Client;

/// A serial port for AI coding agents, over MCP, with a browser terminal for the person watching.
///
/// With --port it runs in the foreground: console, browser terminal, HTTP API and log.
/// Try `uartist --port demo`, a simulated board.
#[derive(Parser)]
#[command(name = "uartist", version, arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// List the serial ports
    #[arg(long)]
    pub list: bool,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub standalone: Standalone,
}

impl Arguments {
    /// Why a flag that was given would have no effect.
    pub fn stray_flag(&self) -> Option<&'static str> {
        use Command::{Call, Completions, Config, Get, Hub, Mcp, Open, Put, Release, Replay, Send, Stop, Term, Test};
        let Self { command, connection: Connection { port, baud, web_port, .. }, standalone, .. } = self;
        let Connection { login_user, init_cmd, prompt_regex, device, encoding, .. } = &self.connection;
        let connects = matches!(
            command,
            None | Some(
                Send { .. }
                    | Term
                    | Command::Share { .. }
                    | Open { .. }
                    | Put { .. }
                    | Get { .. }
                    | Call { .. }
                    | Release { wait_for: Some(_), .. }
            )
        );
        let has_settings = baud.is_some() && !matches!(command, Some(Command::Init { .. }))
            || [login_user, init_cmd, prompt_regex, device, encoding].iter().any(|flag| flag.is_some());
        if command.is_some() && (standalone.log_dir.is_some() || standalone.bind.is_some() || standalone.require_token)
        {
            Some("--log-dir, --bind and --require-token go with no command. config.toml has `require_token` too.")
        } else if matches!(
            command,
            Some(Mcp { .. } | Replay { .. } | Stop | Config { .. } | Command::Setup { .. } | Completions { .. } | Hub)
        ) && (port.is_some() || web_port.is_some())
        {
            Some("This command takes no --port or --web-port.")
        } else {
            (has_settings && !(connects && port.is_some()) && !matches!(command, Some(Test { .. }))).then_some(
                "Connection settings need --port, and a command that connects: send, call, term, open, share, put or get.",
            )
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// COM3, /dev/ttyUSB0, demo, a name from config.toml, labgrid://place, or telnet://, socket:// or rfc2217://host:port
    #[arg(long, short, global = true)]
    pub port: Option<String>,
    /// [default: 115200]
    #[arg(long, short, global = true)]
    pub baud: Option<u32>,
    /// Log in with this name
    #[arg(long, global = true)]
    pub login_user: Option<String>,
    /// The variable keeps it out of the process list
    #[arg(long, global = true, env = "UARTIST_LOGIN_PASS", hide_env_values = true, allow_hyphen_values = true)]
    pub login_pass: Option<String>,
    /// Run after login; join several with ";" [default: "unset TMOUT"]
    #[arg(long, global = true)]
    pub init_cmd: Option<String>,
    /// [default: detected]
    #[arg(long, global = true, allow_hyphen_values = true)]
    pub prompt_regex: Option<String>,
    /// The device profile, such as shell, uboot or at [default: auto]
    #[arg(long, global = true)]
    pub device: Option<String>,
    /// [default: utf-8]
    #[arg(long, global = true)]
    pub encoding: Option<String>,
    /// 0 is any free one. Without --port, serves the page alone [default: 8080]
    #[arg(long, global = true)]
    pub web_port: Option<u16>,
}

#[derive(Args)]
#[command(next_help_heading = "Standalone run")]
pub struct Standalone {
    /// [default: logs]
    #[arg(long)]
    pub log_dir: Option<PathBuf>,
    /// Listen on this address. Beyond loopback the token is always needed
    #[arg(long)]
    pub bind: Option<IpAddr>,
    /// Ask for the token on loopback too
    #[arg(long)]
    pub require_token: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Tools {
    Console,
    Bytes,
}

#[derive(Args)]
pub struct TransferOptions {
    /// auto, shell, xmodem or ymodem
    #[arg(long, default_value = "auto")]
    pub protocol: String,
    /// How many bytes to get from U-Boot
    #[arg(long)]
    pub size: Option<String>,
    /// The file's permissions, such as 755
    #[arg(long)]
    pub mode: Option<String>,
    /// A faster rate for the data only; the board then returns to the console's
    #[arg(long)]
    pub baudrate: Option<u32>,
    /// Leave what matches out of a folder, such as .git or '*.pyc'; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
}

#[derive(Args)]
pub struct LogOptions {
    #[arg(long, short = 'n', default_value_t = 50)]
    pub lines: usize,
    /// Go on printing new lines
    #[arg(long, short)]
    pub follow: bool,
    /// Only lines that match this regular expression
    #[arg(long)]
    pub grep: Option<String>,
    /// No lines that match this one
    #[arg(long)]
    pub exclude: Option<String>,
    /// So many lines around each that --grep finds
    #[arg(long, short = 'C', default_value_t = 0, value_name = "LINES")]
    pub context: usize,
    /// Print the kinds of lines in the whole log, errors and rare ones first
    #[arg(long, conflicts_with = "follow")]
    pub summary: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve MCP on standard input and output
    Mcp {
        /// Only one family of tools
        #[arg(long, ignore_case = true)]
        tools: Option<Tools>,
        /// The folder that an agent's files are under [default: the working folder, unless that is the home folder]
        #[arg(long, value_name = "DIR")]
        folder: Option<OsString>,
    },
    /// Add the firmware project in this folder to config.toml, as a named device
    Init {
        /// The device's name. It also chooses the environment or program that has it [default: the folder's]
        #[arg(long)]
        name: Option<String>,
        /// Only print the entry
        #[arg(long)]
        print: bool,
    },
    /// Run a command on the device, print its output and exit with its code
    Send {
        /// Seconds
        #[arg(long, short, default_value_t = 8.0)]
        timeout: f64,
        /// Several words are joined with spaces, as ssh does
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Call any tool and print its JSON; exits 1 on an error
    Call {
        /// Such as serial_wait_send
        tool: String,
        /// A list or an object is given as JSON
        #[arg(value_name = "NAME=VALUE")]
        arguments: Vec<String>,
    },
    /// Run scenarios; exits 1 if one fails, and 2 if a file is wrong
    Test {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Run each this many times
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        repeat: u32,
        /// Write the results there as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
    },
    /// Print what has been done on the port as a scenario
    Export,
    /// Show the open ports
    Status,
    /// Print the end of the log
    Log(LogOptions),
    /// Use the console from this terminal; Ctrl+] leaves
    Term,
    /// Open the page in the browser
    Open {
        /// Only print the link
        #[arg(long)]
        print: bool,
        /// A link that can watch but not type
        #[arg(long)]
        read_only: bool,
    },
    /// Copy a file or a folder to the device
    Put {
        local: String,
        /// A path, or in U-Boot an address
        remote: Option<String>,
        #[command(flatten)]
        options: TransferOptions,
    },
    /// Copy a file or a folder from the device
    Get {
        remote: String,
        #[arg(default_value = ".")]
        local: String,
        #[command(flatten)]
        options: TransferOptions,
    },
    /// Free the port, run a command such as a flasher, and take the port back
    Release {
        /// Then print the boot up to this text
        #[arg(long)]
        wait_for: Option<String>,
        /// Seconds, for --wait-for
        #[arg(long, short, default_value_t = 30.0, requires = "wait_for")]
        timeout: f64,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Serve the port to other programs until Ctrl+C, or while a command runs
    Share {
        /// {port} stands for the pseudo-terminal, and {url} for the rfc2217:// address
        #[arg(last = true)]
        command: Vec<OsString>,
    },
    /// Save what has happened on the port, to replay it without the device
    Record {
        file: PathBuf,
        /// Go on recording until Ctrl+C
        #[arg(long, short)]
        follow: bool,
    },
    /// Run a recording through the console; exits 1 if a result differs
    Replay { file: PathBuf },
    /// Close every port and end the hub
    Stop,
    /// Add uartist and its skill to MCP clients
    Setup {
        /// [default: each that is found]
        #[arg(value_name = "CLIENT", ignore_case = true)]
        clients: Vec<Client>,
        /// Take them out again
        #[arg(long)]
        remove: bool,
    },
    /// Print the configuration for an MCP client
    Config {
        #[arg(ignore_case = true)]
        client: Client,
    },
    /// Look for the usual causes of trouble
    Doctor,
    /// Print shell completions
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Hub,
}
