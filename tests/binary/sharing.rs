//! A shared port's guests: what they get, whom they hold up, and who is turned away.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use serde_json::{Value, json};
use uartist::link::telnet::{self, COM_PORT, Decoder, IAC, Message, Part, WILL};

use crate::rig::{Agent, Bench, Pty, eventually, fails, has, text};

fn shared(bench: &Bench, guards: &str) -> (Agent, Pty, Value) {
    let (agent, pty) = (bench.agent(), bench.pty());
    bench.configure(&format!("[devices.kit]\nport = '{}'\n{guards}", pty.port));
    let connected = agent.connect("kit", json!({ "share": true }));
    (agent, pty, connected)
}

fn has_guests(agent: &Agent, count: usize) {
    agent.await_status(|status| status["guests"].as_array().map_or(0, Vec::len) == count);
}

fn logs(agent: &Agent, words: &str) {
    eventually(|| agent.log().iter().any(|line| line.contains(words)));
}

fn open_path(agent: &Agent) -> File {
    let before = agent.status();
    let mut options = File::options();
    let file = options.read(true).write(true).custom_flags(libc::O_NOCTTY).open(text(&before["shared_path"])).unwrap();
    has_guests(agent, before["guests"].as_array().map_or(0, Vec::len) + 1);
    file
}

fn connect_to(url: &Value) -> TcpStream {
    let stream = TcpStream::connect(text(url).strip_prefix("rfc2217://").unwrap()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

struct Remote(TcpStream, Decoder);

impl Remote {
    fn of(agent: &Agent) -> Self {
        let before = agent.status();
        let mut stream = connect_to(&before["shared_url"]);
        stream.write_all(&[IAC, WILL, COM_PORT]).unwrap();
        has_guests(agent, before["guests"].as_array().map_or(0, Vec::len) + 1);
        Self(stream, Decoder::default())
    }

    fn next(&mut self) -> Option<Part> {
        loop {
            let mut byte = [0];
            self.0.read_exact(&mut byte).ok()?;
            if let Some(part) = self.1.feed(&byte).pop() {
                return Some(part);
            }
        }
    }

    fn take(&mut self, count: usize) -> Vec<u8> {
        let data = |part| if let Part::Data(data) = part { data } else { Vec::new() };
        std::iter::from_fn(|| self.next()).flat_map(data).take(count).collect()
    }

    fn ask(&mut self, command: u8, value: &[u8]) -> Option<Vec<u8>> {
        self.0.write_all(&telnet::subnegotiation(&[&[COM_PORT, command], value].concat())).unwrap();
        std::iter::from_fn(|| self.next()).find_map(|part| match part {
            Part::Message(Message::Subnegotiation(body)) if body[1] == command + 100 => Some(body[2..].into()),
            _ => None,
        })
    }
}

#[test]
fn a_port_is_shared_only_when_asked_and_for_as_long() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    assert_eq!(agent.status().get("shared_url"), None);
    let other = bench.agent_named("other");
    let connected = other.connect(&pty.port, json!({ "share": true }));
    let path = Path::new(text(&connected["shared_path"]));
    assert!(text(&connected["shared_url"]).starts_with("rfc2217://127.0.0.1:"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    let mut listener = Remote::of(&agent);
    other.ok("serial_disconnect", json!({}));
    assert_eq!(listener.take(1), b"");
    eventually(|| path.symlink_metadata().is_err());
    assert_eq!(other.connect(&pty.port, json!({ "share": true }))["shared_path"], connected["shared_path"]);
    bench.stdout(&["stop"]);
    assert!(path.symlink_metadata().is_err());
}

#[test]
fn every_byte_passes_both_ways_and_the_log_keeps_only_the_text() {
    let bench = Bench::new();
    let (agent, pty, _) = shared(&bench, "");
    let data: Vec<u8> = (0..=255).cycle().take(3000).chain(*b"\x1b[6n\x00").collect();
    let (mut local, mut remote) = (open_path(&agent), Remote::of(&agent));
    pty.prints("before\r\n");
    assert_eq!(remote.take(8), b"before\r\n");
    remote.0.write_all(&telnet::escape(&data)).unwrap();
    pty.receives(&data);
    pty.prints(&data);
    assert_eq!(remote.take(data.len()), data);
    let mut heard = vec![0; 8 + data.len()];
    local.read_exact(&mut heard).unwrap();
    assert_eq!(heard[8..], data);

    fails(&agent.call("serial_send", json!({ "command": "ls", "timeout": 0.1 })), "busy", "using the shared port");
    pty.prints("booted\r\n");
    logs(&agent, "booted");
    drop(remote);
    has_guests(&agent, 1);
    local.write_all(&data).unwrap();
    pty.receives(&data);
    let device_lines: Vec<_> = agent.log().into_iter().filter(|line| !line.contains(">>> ")).collect();
    assert!(matches!(&device_lines[..], [a, b] if a.ends_with("before") && b.ends_with("booted")), "{device_lines:?}");
    pty.receives_nothing();
}

#[test]
fn a_guests_rate_holds_until_it_leaves() {
    let bench = Bench::new();
    let (agent, _pty, _) = shared(&bench, "");
    let has_rate = |rate: u32| agent.await_status(|status| status["baudrate"] == rate);
    let mut remote = Remote::of(&agent);
    assert_eq!(remote.ask(1, &460_800u32.to_be_bytes()).unwrap(), 460_800u32.to_be_bytes());
    has_rate(460_800);
    // A pseudo-terminal has no parity, and the answer tells what holds.
    assert_eq!(remote.ask(3, &[3]).unwrap(), [1]);
    drop(remote);
    has_rate(115_200);
    has_guests(&agent, 0);

    let local = open_path(&agent);
    let mut settings = tcgetattr(&local).unwrap();
    settings.set_speed(74_880).unwrap();
    tcsetattr(&local, OptionalActions::Now, &settings).unwrap();
    has_rate(74_880);
    drop(local);
    has_rate(115_200);
}

#[test]
fn a_guest_types_as_a_person_and_what_it_leaves_on_the_line_does_not_run() {
    let bench = Bench::new();
    let (agent, shell) = bench.shell("bash");
    agent.connect(&shell.port, json!({ "share": true }));
    let mut guest = open_path(&agent);
    has(&agent.send("echo listening"), json!({ "output": "listening", "exit_code": 0 }));
    guest.write_all(b"echo the''irs\r").unwrap();
    logs(&agent, "theirs");
    guest.write_all(b"touch half").unwrap();
    agent.await_status(|status| status["typing"] == true);
    fails(&agent.call("serial_send", json!({ "command": "ls", "timeout": 0.1 })), "busy", "Nothing was sent");
    drop(guest);
    has_guests(&agent, 0);
    let result = agent.send("echo ours");
    has(&result, json!({ "status": "ok", "output": "ours", "exit_code": 0, "uncertain": null }));
    assert!(text(&result["unseen"]).contains("theirs"), "{result}");
}

#[test]
fn a_listening_terminals_answer_to_a_query_is_not_sent_a_second_time() {
    let bench = Bench::new();
    let (agent, pty, _) = shared(&bench, "read_only = true");
    let mut guest = open_path(&agent);
    guest.write_all(b"\x1b[24;3R").unwrap();
    pty.prints("on");
    guest.read_exact(&mut [0; 2]).unwrap();
    pty.receives_nothing();
    has_guests(&agent, 1);
}

#[test]
fn a_guest_that_does_not_read_holds_nothing_up_and_is_sent_away_rather_than_miss_bytes() {
    let bench = Bench::new();
    let (agent, pty, _) = shared(&bench, "");
    let mut asleep = open_path(&agent);
    pty.prints(format!("{}\r", "x".repeat(70)).repeat(20_000) + "\r\nthe end\r\n");
    logs(&agent, "the end");
    let _ = asleep.read_to_end(&mut Vec::new());
    logs(&agent, "has missed bytes");
    open_path(&agent);
}

#[test]
fn a_browsers_request_types_nothing_and_hears_nothing() {
    let bench = Bench::new();
    let (_agent, pty, connected) = shared(&bench, "");
    let mut browser = connect_to(&connected["shared_url"]);
    pty.prints("secret");
    browser.write_all(b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n\xff\xfb\x2creboot\r").unwrap();
    let mut heard = Vec::new();
    let _ = browser.read_to_end(&mut heard);
    assert!(heard.chunks(3).all(|part| part[0] == IAC), "{heard:?}");
    pty.receives_nothing();
}

#[test]
fn where_a_token_is_needed_only_the_path_is_offered() {
    let bench = Bench::new();
    let (agent, pty, before) = shared(&bench, "");
    bench.configure("require_token = true");
    agent.ok("serial_list_ports", json!({}));
    assert_eq!(connect_to(&before["shared_url"]).read(&mut [0]).unwrap(), 0);
    agent.ok("serial_disconnect", json!({}));
    let connected = agent.connect(&pty.port, json!({ "share": true }));
    assert!(connected["shared_url"].is_null() && connected["shared_path"].is_string(), "{connected}");
    assert!(text(&connected["warning"]).contains("token"));
}

#[test]
fn on_a_read_only_port_a_guest_may_listen_and_no_more() {
    let bench = Bench::new();
    let (agent, pty, _) = shared(&bench, "read_only = true");
    let mut remote = Remote::of(&agent);
    assert!(remote.ask(1, &115_200u32.to_be_bytes()).is_some());
    pty.prints("hello");
    assert_eq!(remote.take(5), b"hello");
    assert_eq!(remote.ask(1, &1200u32.to_be_bytes()), None);
    has_guests(&agent, 0);
    let mut local = open_path(&agent);
    local.write_all(b"reboot\r").unwrap();
    let _ = local.read_to_end(&mut Vec::new());
    logs(&agent, "`read_only`");
    has(&agent.status(), json!({ "baudrate": 115_200, "tx_bytes": 0 }));
}

#[test]
fn under_confirm_a_guest_writes_only_once_a_person_has_allowed_it() {
    let bench = Bench::new();
    let (agent, pty, _) = shared(&bench, "confirm = 'risky'");
    let mut page = agent.web().page("kit");
    let mut answer = |allow: bool| {
        agent.await_status(|status| status["awaiting_approval"].is_array());
        pty.receives_nothing();
        page.call("answer", json!({ "id": agent.status()["awaiting_approval"][0]["id"], "allow": allow }));
    };
    for allow in [false, true] {
        let mut guest = Remote::of(&agent);
        guest.0.write_all(if allow { b"yes" } else { b"no!" }).unwrap();
        answer(allow);
        if allow {
            pty.receives("yes");
        }
        drop(guest);
        has_guests(&agent, 0);
    }
    let mut run = bench.command(&["share", "--", "sh", "-c", "printf more >'{port}'; exit 3"]).spawn().unwrap();
    answer(true);
    pty.receives("more");
    assert_eq!(run.wait().unwrap().code(), Some(3));
}

#[test]
fn a_flasher_keeps_the_port_open_though_its_agent_disconnects() {
    let bench = Bench::new();
    let (agent, pty, _) = shared(&bench, "");
    let mut flasher = Remote::of(&agent);
    flasher.0.write_all(b"\xc0\x00\x08").unwrap();
    pty.receives(b"\xc0\x00\x08");
    assert!(agent.ok("serial_disconnect", json!({}))["open_by"].is_array());
    flasher.0.write_all(b"\x00\xc0").unwrap();
    pty.receives(b"\x00\xc0");
    drop(flasher);
    eventually(|| pty.is_free());
}

#[test]
fn the_command_line_shares_a_port_while_its_command_runs() {
    let bench = Bench::new();
    let pty = bench.pty();
    let arguments = ["share", "-p", &pty.port, "--web-port", "0", "--", "sh", "-c", "echo {url}; printf hi >'{port}'"];
    assert!(bench.stdout(&arguments).starts_with("rfc2217://"));
    pty.receives("hi");
    eventually(|| pty.is_free());
}
