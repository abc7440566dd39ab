//! The standalone run and the commands.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Bench, Process, Pty, Shell, Web, eventually, has, text};

/// A run that has come up, its web port, and the link that it printed.
pub fn standalone(bench: &Bench, flags: &[&str]) -> (Process, Web, String) {
    let mut run =
        Process(bench.command(flags).args(["--web-port", "0", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
    let said = BufReader::new(run.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let link = text(&serde_json::from_str::<Value>(&said).unwrap()["web_url"]).to_owned();
    (run, Web::at(&link), link)
}

#[test]
fn a_standalone_run_logs_in_its_folder_and_frees_everything_when_told_to_end() {
    for signal in [Signal::INT, Signal::TERM] {
        let bench = Bench::new();
        let pty = bench.pty();
        let (mut run, web, _) = standalone(&bench, &["--port", "tty", "--baud", "9600"]);
        let status = web.get("/api/status").1;
        has(&status, json!({ "baudrate": 9600 }));
        assert!(text(&status["log_file"]).starts_with(bench.path("logs/serial_2").to_str().unwrap()));
        let agent = bench.agent();
        agent.connect("tty", json!({}));
        has(&agent.ok("serial_disconnect", json!({})), json!({ "open_by": ["standalone run"] }));
        run.signal(signal);
        assert!(run.0.wait().unwrap().success());
        assert!(pty.is_free() && !web.is_served());
    }
}

#[test]
fn a_standalone_run_logs_in_and_runs_the_init_command() {
    let bench = Bench::new();
    let flags = ["--port", "demo", "--login-user", "root", "--login-pass", "demo", "--init-cmd", "echo ready"];
    let (_run, web, _) = standalone(&bench, &flags);
    let log = web.get("/api/log").1.to_string();
    assert!([">>> logged in as root", "stty cols '200'", "  ready"].iter().all(|line| log.contains(line)), "{log}");
}

#[test]
fn stop_closes_every_port_and_succeeds_when_no_hub_runs() {
    let bench = Bench::new();
    bench.stdout(&["stop"]);
    let pty = bench.pty();
    let (mut run, web, _) = standalone(&bench, &["--port", "tty"]);
    assert!(bench.stdout(&["--list"]).contains("(open by standalone run)"));
    bench.stdout(&["stop"]);
    assert!(pty.is_free() && !web.is_served() && run.0.wait().unwrap().success());
}

#[test]
fn send_prints_the_output_and_exits_with_the_devices_code() {
    let bench = Bench::new();
    let _shell = Shell::at(bench.path("tty"), "sh");
    let sent = bench.run(&["send", "--port", "tty", "--web-port", "0", "echo hi; (exit 3)"]);
    assert_eq!((sent.status.code(), &sent.stdout[..]), (Some(3), &b"hi\n"[..]), "{sent:?}");
    assert_eq!(bench.stdout(&["send", "ls", "-d", "/"]), "/\n");
    assert_eq!(bench.run(&["send", "--timeout", "1", "sleep 99"]).status.code(), Some(124));
    assert_eq!(bench.run(&["send", "--port", "nothing", "ls"]).status.code(), Some(255));
    has(
        &serde_json::from_str(&bench.stdout(&["--json", "send", "true"])).unwrap(),
        json!({ "status": "ok", "exit_code": 0 }),
    );
    assert!(bench.stdout(&["status"]).contains("state      prompt"));
    assert!(bench.stdout(&["log", "--grep", "hi$"]).ends_with("  hi\n"));
    assert!(bench.stdout(&["completions", "bash"]).contains("--login-user"));
}

#[test]
fn log_follows_new_lines() {
    let bench = Bench::new();
    let (_agent, pty) = bench.console();
    let mut log = Process(bench.command(&["log", "-f"]).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(log.0.stdout.take().unwrap()).lines().map(|line| line.unwrap()[21..].to_owned());
    assert!(lines.next().unwrap().starts_with(">>> connected"));
    for line in ["one", "two"] {
        pty.prints(format!("{line}\r\n"));
        assert_eq!(lines.next().unwrap(), line);
    }
}

#[test]
fn term_attaches_this_terminal_until_its_escape_key() {
    let bench = Bench::new();
    let ((agent, device), terminal) = (bench.console(), Pty::at(bench.path("terminal")));
    let stream = || terminal.slave.try_clone().unwrap();
    let mut term = Process(bench.command(&["term"]).stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap());
    device.prints("hello> ");
    let mut shown = Vec::new();
    eventually(|| {
        shown.extend(terminal.drain());
        String::from_utf8_lossy(&shown).contains("hello>")
    });
    terminal.prints("ls\x03");
    device.receives("ls\x03");
    terminal.prints("\x1d");
    assert!(term.0.wait().unwrap().success());
    has(&agent.status(), json!({ "connected": true, "tx_bytes": 3 }));
}

#[test]
fn ctrl_c_in_term_ends_a_paste_that_waits_for_a_bootloaders_prompt() {
    let bench = Bench::new();
    let ((agent, device), terminal) = (bench.console(), Pty::at(bench.path("terminal")));
    let stream = || terminal.slave.try_clone().unwrap();
    let _term = Process(bench.command(&["term"]).stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap());
    device.prints("U-Boot 2027.01\r\n=> ");
    agent.await_status(|status| status["state"] == "prompt");
    eventually(|| !terminal.drain().is_empty());
    terminal.prints("sf erase 0 100000\rreset\r");
    device.receives("sf erase 0 100000\r");
    agent.await_status(|status| status["state"] == "running");
    terminal.prints("\x03");
    device.receives("\x03");
    device.prints("\r\n=> ");
    agent.await_status(|status| status["state"] == "prompt" && status["busy"].is_null());
    device.receives_nothing();
}

#[test]
fn an_earlier_commands_linger_does_not_close_the_port_under_a_later_one() {
    let bench = Bench::new();
    bench.configure("linger_seconds = 2");
    let _shell = Shell::at(bench.path("tty"), "sh");
    for command in ["echo done", "sleep 3; echo done"] {
        assert_eq!(bench.stdout(&["send", "--port", "tty", "--web-port", "0", command]), "done\n");
    }
}

#[test]
fn send_asks_a_router_for_no_exit_code() {
    let bench = Bench::new();
    let (_agent, pty) = bench.console();
    pty.prints("R1#");
    let mut send = Process(bench.command(&["send", "show x"]).spawn().unwrap());
    pty.receives("show x");
    pty.prints("show x");
    pty.receives("\r");
    pty.prints("\r\nR1#");
    assert!(send.0.wait().unwrap().success());
    pty.receives_nothing();
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    let bench = Bench::new();
    for arguments in ["--require-token mcp", "stop --port demo", "send --login-user root ls", "status -p demo -b 300"] {
        let run = bench.run(&arguments.split(' ').collect::<Vec<_>>());
        assert!(!run.status.success() && run.stderr.starts_with(b"uartist: "), "{run:?}");
    }
    assert!(!bench.path("home/hub.json").exists());
}
