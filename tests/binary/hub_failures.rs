//! A hub that stands still, or whose files can't be kept, and what it tells of that.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Process, Pty, Web, binary, eventually, fails, has, text};

/// The hub stands still until this is dropped.
struct Stopped(Pid);

impl Stopped {
    fn hub_of(bench: &Bench) -> Self {
        let hub = bench.hub();
        kill_process(hub, Signal::STOP).unwrap();
        eventually(|| std::fs::read_to_string(format!("/proc/{hub}/stat")).unwrap().contains(") T "));
        Self(hub)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}

/// An HTTP caller that gives a request up by dropping its stream. It shows the token, since the hub can't tell
/// whose a closed socket was.
struct HttpCaller {
    port: u16,
    headers: String,
}

impl HttpCaller {
    fn new(bench: &Bench, web: &Web) -> Self {
        let token = std::fs::read_to_string(bench.path("home/token")).unwrap();
        let client = json!({ "name": "over-http", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello });
        let kinds = [("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream")];
        let welcome = web.request("POST", "/mcp", &kinds, &hello.to_string());
        let session = [("Mcp-Session-Id", welcome.headers()["mcp-session-id"].to_str().unwrap())];
        let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        web.request("POST", "/mcp", &[&kinds[..], &session].concat(), &initialized.to_string());
        let mut headers = format!("Host: localhost:{}\r\nAuthorization: Bearer {token}\r\n", web.port);
        for (name, value) in kinds.into_iter().chain(session) {
            headers += &format!("{name}: {value}\r\n");
        }
        Self { port: web.port, headers }
    }

    fn post(&self, path: &str, body: Value) -> TcpStream {
        let (headers, body) = (&self.headers, body.to_string());
        let request = format!("POST {path} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Asks for `data` to be sent, once by a route and once by a tool.
    fn send_twice(&self, id: u32, port: &str, data: &str) -> [TcpStream; 2] {
        let arguments = json!({ "port": port, "data": data });
        let call = json!({ "name": "serial_raw", "arguments": arguments });
        let call = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call });
        [self.post("/api/raw", arguments), self.post("/mcp", call)]
    }
}

fn json_of(output: Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn diagnosis(mut uartist: Command) -> Value {
    json_of(uartist.args(["doctor", "--json", "--port", "demo", "--web-port", "0"]).output().unwrap())
}

#[track_caller]
fn says(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "{words:?} is not in {value}");
}

#[track_caller]
fn carries_both_ways(agent: &Agent, pty: &Pty) {
    let call = agent.start("serial_wait_send", json!({ "trigger": "ping", "wait_for": "pong", "timeout": 30 }));
    pty.receives("ping");
    pty.prints("pong\r\n");
    has(&agent.finish(call), json!({ "matched": true }));
}

#[test]
fn calls_to_a_stopped_hub_fail_and_never_run_later() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let http = HttpCaller::new(&bench, &agent.web());
    let armed = agent.start("serial_wait_send", json!({ "wait_for": "cue", "send_data": "armed" }));
    let armed_by_http = http.post("/api/wait-send", json!({ "wait_for": "cue", "send_data": "armed" }));
    agent.await_status(|status| status["waiting"][1].is_string());

    let stopped = Stopped::hub_of(&bench);
    pty.prints("cue\r\n");
    let sent = agent.start("serial_send", json!({ "command": "by mcp", "timeout": 1 }));
    let raw = agent.start("serial_raw", json!({ "data": "raw" }));
    let released = agent.start("serial_control", json!({ "action": "release" }));
    drop((armed_by_http, http.send_twice(1, &pty.port, "by http")));
    let commands = [&["send", "by command"][..], &["stop"], &["doctor", "--port", "demo"]]
        .map(|arguments| bench.command(&["--json"]).args(arguments).stdout(Stdio::piped()).spawn().unwrap());
    for call in [armed, sent, raw, released] {
        fails(&agent.finish(call), "hub", &format!("(pid {}) does not answer", bench.hub()));
    }
    for command in commands {
        let output = command.wait_with_output().unwrap();
        assert!(!output.status.success());
        says(&json_of(output), "does not answer");
    }
    drop(stopped);

    eventually(|| agent.log().contains(&"cue".into()));
    agent.await_status(|status| status["waiting"].is_null() && status["busy"].is_null());
    pty.receives_nothing();
    carries_both_ways(&agent, &pty);
    let _awaited = http.send_twice(2, &pty.port, "awaited");
    pty.receives("awaitedawaited");
    says(&diagnosis(bench.command(&[]))["errors"], "The hub stood still");
}

#[test]
fn a_followed_log_goes_on_after_the_hub_has_stood_still() {
    let bench = Bench::new();
    let (_agent, pty) = bench.console();
    let mut follower = bench.command(&["log", "-f"]);
    let mut follower = Process(follower.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut complaints = BufReader::new(follower.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("connected"));
    let stopped = Stopped::hub_of(&bench);
    pty.prints("meanwhile\r\n");
    assert!(complaints.next().unwrap().contains("does not answer"));
    drop(stopped);
    assert!(lines.next().unwrap().ends_with("  meanwhile"));
    bench.stdout(&["stop"]);
    assert!(follower.0.wait().unwrap().success());
}

#[test]
fn a_foreground_run_that_is_between_two_pages_of_its_log_ends_with_its_hub() {
    let bench = Bench::new();
    let pty = Pty::at(bench.path("tty"));
    let mut run =
        Process(bench.command(&["--port", &pty.port, "--web-port", "0"]).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(run.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("connected")));
    // More than a pipe holds, so that it is still printing when the hub stops.
    pty.prints(format!("{}\r\n", "x".repeat(70)).repeat(3000) + "the end\r\n");
    eventually(|| bench.stdout(&["log", "-n", "1"]).contains("the end"));
    bench.stdout(&["stop"]);
    std::thread::spawn(move || lines.count());
    eventually(|| run.0.try_wait().unwrap().is_some());
}

#[test]
fn a_call_outlasts_its_callers_patience_while_the_hub_is_at_work() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let call = agent.start("serial_wait_send", json!({ "wait_for": "cue", "send_data": "answer" }));
    agent.await_status(|status| status["waiting"].is_array());
    drop(Stopped::hub_of(&bench));
    // A call that names no timeout bears 12 s of the hub's silence.
    std::thread::sleep(std::time::Duration::from_secs(13));
    pty.prints("cue");
    pty.receives("answer\r");
    has(&agent.finish(call), json!({ "status": "ok", "matched": true }));
}

#[test]
fn a_change_that_is_given_up_behind_slow_output_is_never_made() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.connect(&pty.port, json!({ "baudrate": 300 }));
    agent.ok("write", json!({ "port": pty.port, "hex": "00".repeat(900) }));
    let call = agent.start("serial_control", json!({ "action": "baud", "baudrate": 9600 }));
    agent.await_status(|status| status["busy"].is_string());
    agent.cancel(call);
    agent.await_status(|status| status["busy"].is_null());
    has(&agent.status(), json!({ "baudrate": 300 }));
    // A stop would wait for the output's 30 s.
    kill_process(bench.hub(), Signal::KILL).unwrap();
    eventually(|| pty.is_free());
}

#[test]
fn under_a_limit_on_file_sizes_the_console_works_and_the_cause_is_named() {
    for blocks in [0, 1] {
        let bench = Bench::new();
        let script = format!(r#"ulimit -f {blocks} && exec "$0" mcp"#);
        let (agent, pty) = (Agent::initialized(bench.program("sh").args(["-c", &script]).arg(binary())), bench.pty());
        agent.connect(&pty.port, json!({}));
        pty.prints("a line that the log has no room for\r\n".repeat(50));
        agent.await_status(|status| status["warning"].is_string());
        says(&agent.status()["warning"], "File too large");
        carries_both_ways(&agent, &pty);
        says(&diagnosis(bench.command(&[]))["errors"], "File too large");
        assert_eq!(bench.stdout(&["stop"]), "Stopped.\n");
        assert!(pty.is_free());
    }
}

#[test]
fn a_hub_starts_on_a_full_disk_names_it_and_logs_once_there_is_room() {
    let bench = Bench::new();
    let unshared = |script: &str| {
        let mut command = bench.program("unshare");
        command.args(["-rm", "sh", "-c", &format!("mount -t tmpfs -o size=64k full home && {script}")]).arg(binary());
        command
    };
    let trial = unshared("true").output();
    assert!(trial.as_ref().is_ok_and(|trial| trial.status.success()), "this test needs `unshare -rm`: {trial:?}");
    let agent = Agent::initialized(&mut unshared(r#"head -c 65536 /dev/zero >home/filler && exec "$0" mcp"#));
    let beside_agent = |program: &std::path::Path| {
        let mut command = bench.program("nsenter");
        command.args(["-U", "-m", "--preserve-credentials", "-t", &agent.process.0.id().to_string()]).arg(program);
        command
    };
    let pty = bench.pty();
    agent.connect(&pty.port, json!({}));
    carries_both_ways(&agent, &pty);
    agent.await_status(|status| status["warning"].is_string());
    says(&agent.status()["warning"], "No space left");
    let found = diagnosis(beside_agent(&binary()));
    says(&found["findings"], "No space left");
    says(&found["errors"], "No space left");

    assert!(beside_agent("rm".as_ref()).arg(bench.path("home/filler")).status().unwrap().success());
    eventually(|| agent.log().contains(&"pong".into()));
    assert_eq!(beside_agent(&binary()).arg("stop").output().unwrap().stdout, b"Stopped.\n");
    assert!(pty.is_free());
}

#[test]
fn a_hub_whose_folder_was_deleted_is_still_found_and_stopped() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let hub = bench.hub();
    agent.log();
    eventually(|| std::fs::remove_dir_all(bench.path("home")).is_ok());
    carries_both_ways(&agent, &pty);
    let newcomer = bench.agent_named("newcomer");
    newcomer.connect(&pty.port, json!({}));
    has(&newcomer.status(), json!({ "open_by": ["test-agent", "newcomer"] }));
    let findings = diagnosis(bench.command(&[]))["findings"].take();
    says(&findings, &format!("pid {hub}) answers"));
    says(&findings, "were deleted");

    assert_eq!(bench.stdout(&["stop"]), "Stopped.\n");
    eventually(|| pty.is_free());
    bench.agent().connect(&pty.port, json!({}));
    assert_ne!(bench.hub(), hub);
}

#[test]
fn doctor_shows_the_last_errors_of_a_bounded_log_that_holds_no_password() {
    let bench = Bench::new();
    let agent = bench.agent();
    let open = |port: &str| has(&agent.call("open", json!({ "port": port })), json!({ "status": "error" }));
    for number in 0..250 {
        open(&format!("missing-{number}"));
    }
    open(&"long/".repeat(500));
    open("socket://root:letmein@127.0.0.1:1");
    for (port, code) in [("demo", "login_failed"), ("missing-login", "no_such_port")] {
        let login = json!({ "port": port, "web_port": 0, "login_user": "root", "login_pass": "letmein" });
        has(&agent.call("serial_connect", login), json!({ "code": code }));
    }
    open("missing-100");

    let errors = diagnosis(bench.command(&[]))["errors"].take();
    assert_eq!(errors.as_array().unwrap().len(), 10);
    says(&errors[8], "missing-login could not be opened");
    says(&errors[9], "missing-100 could not be opened");
    bench.stdout(&["stop"]);
    let shown = String::from_utf8(bench.run(&["doctor", "--port", "demo"]).stdout).unwrap();
    assert!(shown.contains("The hub's last errors") && shown.trim_end().ends_with(text(&errors[9])), "{shown}");
    let log = std::fs::read_to_string(bench.path("home/hub.log")).unwrap();
    assert_eq!((log.lines().count(), log.matches("missing-100 could").count()), (200, 1));
    assert!(log.lines().all(|line| line.len() <= 421) && !log.contains("letmein"), "{log}");

    // The next hub goes on from there.
    has(&bench.agent().status(), json!({ "connected": false }));
    assert_eq!(diagnosis(bench.command(&[]))["errors"], errors);
}
