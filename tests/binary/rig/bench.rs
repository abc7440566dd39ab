//! A folder with a hub of its own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Child, Command, Output};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Agent, Pty, Shell, has};

pub fn binary() -> PathBuf {
    std::env::var_os("UARTIST_BIN").unwrap_or(env!("CARGO_BIN_EXE_uartist").into()).into()
}

pub struct Bench(tempfile::TempDir);

/// Ended when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Bench {
    pub fn new() -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(bench.path("home")).unwrap();
        bench
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Sorted.
    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn configure(&self, toml: &str) {
        std::fs::write(self.path("home/config.toml"), toml).unwrap();
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("UARTIST_HOME", self.path("home")).current_dir(self.0.path());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    pub fn stdout(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn agent(&self) -> Agent {
        self.agent_named("test-agent")
    }

    pub fn agent_named(&self, name: &str) -> Agent {
        let agent = Agent::spawn(self.command(&["mcp"]));
        agent.initialize(name, "2025-11-25");
        agent
    }

    pub fn pty(&self) -> Pty {
        Pty::at(self.path("tty"))
    }

    /// An agent on a console whose other end the test plays.
    pub fn console(&self) -> (Agent, Pty) {
        let (agent, pty) = (self.agent(), self.pty());
        agent.connect(&pty.port, json!({}));
        (agent, pty)
    }

    /// An agent at a real shell's marked prompt.
    pub fn shell(&self, program: &str) -> (Agent, Shell) {
        let (agent, shell) = (self.agent(), Shell::at(self.path("tty"), program));
        has(&agent.connect(&shell.port, json!({ "device": "shell" })), json!({ "state": "prompt" }));
        (agent, shell)
    }

    pub fn hub(&self) -> Pid {
        let address: Value = serde_json::from_slice(&std::fs::read(self.path("home/hub.json")).unwrap()).unwrap();
        Pid::from_raw(address["pid"].as_i64().unwrap() as i32).unwrap()
    }

    /// The entries of one of the hub's folders in `/proc`.
    pub fn hub_count(&self, what: &str) -> usize {
        std::fs::read_dir(format!("/proc/{}/{what}", self.hub())).map_or(0, Iterator::count)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let stopped = self.run(&["stop"]);
        let complaints = std::fs::read_to_string(self.path("home/hub.err")).unwrap_or_default();
        eprint!("{complaints}");
        assert!(std::thread::panicking() || stopped.status.success() && complaints.is_empty(), "{stopped:?}");
    }
}
