//! The command line: arguments, and wiring the rest together.

mod arguments;
mod call;
mod commands;
mod doctor;
mod init;
mod log;
mod recording;
pub mod setup;
mod share;
mod standalone;
mod term;
mod test;
mod test_report;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, Parser};
use serde_json::{Value, json};

use crate::base::error::{Code, Error, Result, from_json, to_json};
use crate::host::home::Home;
use crate::host::workplace::Workplace;
use crate::hub::{self, client::Client};
use crate::ops::catalog::Family;
use crate::ops::{Cancel, Role, Service};
use arguments::{Arguments, Command, Connection, Tools};

/// As `timeout` and `ssh` have them, so that `send` leaves the low codes to the device.
const EXIT_TIMEOUT: i32 = 124;
const EXIT_OUR_FAILURE: i32 = 255;

static IS_OUTPUT_LOST: AtomicBool = AtomicBool::new(false);

pub fn main() -> ! {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    reuse_large_buffers();
    let arguments = Arguments::parse();
    let (is_json, is_send) = (
        arguments.json || matches!(arguments.command, Some(Command::Call { .. })),
        matches!(arguments.command, Some(Command::Send { .. })),
    );
    let is_a_check = matches!(arguments.command, Some(Command::Replay { .. } | Command::Test { .. }));
    // One thread: the work is nearly all waiting, and a byte's way to its answer then crosses no thread.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("the OS gives a runtime");
    let code = runtime.block_on(run(arguments)).unwrap_or_else(|error| {
        let code = match error.code {
            Code::Timeout if is_send => EXIT_TIMEOUT,
            _ if is_send => EXIT_OUR_FAILURE,
            // 1 means that a result is not as it should be.
            _ if is_a_check => 2,
            _ => 1,
        };
        if is_json {
            say(to_json::<()>(Err(error)))
        } else {
            eprintln!("uartist: {}", printable(&error.message))
        }
        code
    });
    if code == 0 && IS_OUTPUT_LOST.load(Ordering::Relaxed) {
        std::process::exit(if is_send { EXIT_OUR_FAILURE } else { 1 });
    }
    // Not by dropping the runtime, which would wait for a blocked read of standard input.
    std::process::exit(code)
}

/// By default glibc gives each one back to the kernel, and a bulk read then spends half its time on page faults.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn reuse_large_buffers() {
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 8 << 20), (libc::M_TRIM_THRESHOLD, 24 << 20)] {
        // SAFETY: it only sets a number in the allocator, and no other thread runs yet.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

async fn run(arguments: Arguments) -> Result<i32> {
    if let Some(fault) = arguments.stray_flag() {
        return Err(Error::invalid(fault));
    }
    let Arguments { command, list, json, connection, standalone } = arguments;
    // Past `ulimit -f` a write then fails with a cause, where the signal would end the process.
    #[cfg(unix)]
    let _ = tokio::signal::unix::signal(libc::SIGXFSZ.into());
    let home = Home::find()?;
    let cli = |role, name| Cli::new(&home, role, name, &connection, json);
    let Some(command) = command else {
        return match (list, &connection.port, connection.web_port) {
            (true, ..) => commands::list(&cli(Role::Command, "command line")).await,
            (false, None, None) => Err(Error::invalid("Give --port, or a command. `uartist --help` lists them.")),
            _ => standalone::run(&cli(Role::Foreground, "standalone run"), &standalone).await,
        };
    };
    let command_line = || cli(Role::Command, "command line");
    match command {
        Command::Hub => hub::server::run(home.clone(), told_to_end()).await?,
        Command::Mcp { tools, folder } => {
            let service = Client::new(
                home.clone(),
                Role::Agent,
                "agent",
                Workplace::of_agent(folder.as_deref().map(AsRef::as_ref))?,
            );
            let family =
                tools.map(|tools| if matches!(tools, Tools::Console) { Family::Console } else { Family::Bytes });
            crate::mcp::stdio::serve(Arc::new(service), family).await?;
        }
        Command::Stop => {
            let stopped = hub::client::stop(&home).await?;
            command_line().print(&json!({ "status": "ok", "stopped": stopped }), || {
                if stopped { "Stopped." } else { "No hub is running." }.into()
            });
        }
        Command::Send { timeout, command } => {
            return commands::send(&command_line(), &command.join(" "), timeout).await;
        }
        Command::Call { tool, arguments } => return call::run(&command_line(), &tool, &arguments).await,
        Command::Test { files, repeat, junit } => {
            return test::run(&cli(Role::Run, "uartist test"), &files, repeat, junit.as_deref()).await;
        }
        Command::Init { name, print } => init::run(&command_line(), name.as_deref(), print)?,
        Command::Export => {
            let cli = command_line();
            let result = cli.call_on_port("export", json!({})).await?;
            cli.print(&result, || text(&result["scenario"]).trim_end().into());
        }
        Command::Status => commands::status(&command_line()).await?,
        Command::Log(options) => log::run(&command_line(), &options).await?,
        Command::Open { print, read_only } => commands::open(&command_line(), print, read_only).await?,
        Command::Put { local, remote, options } => {
            commands::transfer(&command_line(), "put", &local, remote, &options).await?
        }
        Command::Get { remote, local, options } => {
            commands::transfer(&command_line(), "get", &local, Some(remote), &options).await?
        }
        Command::Release { wait_for, timeout, command } => {
            return commands::release(&command_line(), &command, wait_for, timeout).await;
        }
        Command::Share { command } => return share::run(&cli(Role::Run, "uartist share"), &command).await,
        Command::Record { file, follow } => recording::record(&command_line(), &file, follow).await?,
        Command::Replay { file } => return recording::replay(&command_line(), &file),
        Command::Term => term::run(&cli(Role::Person, "uartist term")).await?,
        Command::Setup { clients, remove } => return setup::run(&command_line(), &clients, remove),
        Command::Config { client } => setup::snippet::print(client, &home)?,
        Command::Doctor => return doctor::run(&command_line()).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "uartist", &mut script);
            say(String::from_utf8_lossy(&script));
        }
    }
    Ok(0)
}

/// What each command works with.
struct Cli<'a> {
    home: &'a Home,
    client: Client,
    connection: &'a Connection,
    is_json: bool,
}

impl<'a> Cli<'a> {
    fn new(home: &'a Home, role: Role, name: &str, connection: &'a Connection, is_json: bool) -> Self {
        Self { home, client: Client::new(home.clone(), role, name, Workplace::of_command()), connection, is_json }
    }

    /// The hub tells the end of a job only once, so that is shown whichever call has brought it.
    async fn call_with(&self, operation: &str, arguments: Value, cancel: Cancel) -> Value {
        let result = self.client.call(operation, arguments, cancel).await;
        for job in items(&result["finished"]) {
            let end =
                job["message"].as_str().map_or("has finished.".into(), |message| format!("has failed: {message}"));
            eprintln!("uartist: {}", printable(&format!("`{}` {end}", text(&job["job"]))));
        }
        result
    }

    async fn call(&self, operation: &str, arguments: Value) -> Result<Value> {
        from_json(self.call_with(operation, arguments, Cancel::default()).await)
    }

    async fn call_on_port(&self, operation: &str, mut arguments: Value) -> Result<Value> {
        arguments["port"] = json!(self.connection.port);
        self.call_until_interrupted(operation, arguments).await
    }

    /// Ctrl+C cancels it, and waits for the device to be left in order.
    async fn call_until_interrupted(&self, operation: &str, arguments: Value) -> Result<Value> {
        let cancel = Cancel::default();
        let mut call = std::pin::pin!(self.call_with(operation, arguments, cancel.clone()));
        tokio::select! {
            result = &mut call => return from_json(result),
            () = told_to_end() => cancel.token.cancel(),
        }
        tokio::select! {
            result = call => from_json(result).map_err(|error| match error.code {
                Code::Cancelled => Error { message: "Interrupted.".into(), ..error },
                _ => error,
            }),
            () = told_to_end() => Err(Code::Cancelled.error("Interrupted.")),
        }
    }

    fn connect_arguments(&self) -> Value {
        let Connection { port, baud, login_user, login_pass, init_cmd, prompt_regex, device, encoding, web_port } =
            self.connection;
        json!({
            "port": port, "baudrate": baud, "login_user": login_user, "login_pass": login_pass, "init_cmd": init_cmd,
            "prompt_regex": prompt_regex, "device": device, "encoding": encoding, "web_port": web_port,
        })
    }

    /// Opens or attaches to the port, if one was named.
    async fn connect(&self) -> Result<()> {
        if self.connection.port.is_some() {
            let connected = self.call_on_port("serial_connect", self.connect_arguments()).await?;
            // A caller is told each warning once.
            if let Some(warning) = connected["warning"].as_str() {
                eprintln!("uartist: {}", printable(warning));
            }
        }
        Ok(())
    }

    fn print(&self, result: &Value, for_people: impl FnOnce() -> String) {
        if self.is_json { say(result) } else { say(printable(&for_people())) }
    }
}

/// A reader that has gone, such as `head`, wanted no more. Any other failure has lost output.
fn say(line: impl std::fmt::Display) {
    let mut output = std::io::stdout();
    if let Err(cause) = writeln!(output, "{line}").and_then(|()| output.flush())
        && cause.kind() != std::io::ErrorKind::BrokenPipe
        && !IS_OUTPUT_LOST.swap(true, Ordering::Relaxed)
    {
        eprintln!("uartist: the output could not be written: {cause}.");
    }
}

/// A USB device's name, like any text from outside, must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "?")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Ctrl+C, or SIGTERM. It listens from the call on, not from the first poll.
fn told_to_end() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        signal(SignalKind::interrupt()).and_then(|first| Ok((first, signal(SignalKind::terminate())?)))
    };
    #[cfg(windows)]
    let signals = tokio::signal::windows::ctrl_c().and_then(|first| Ok((first, tokio::signal::windows::ctrl_break()?)));
    async {
        let Ok((mut first, mut second)) = signals else { return std::future::pending().await };
        tokio::select! {
            _ = first.recv() => {}
            _ = second.recv() => {}
        }
    }
}
