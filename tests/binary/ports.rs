//! Opening, sharing, losing and lending a port.

use rustix::termios::tcgetattr;
use serde_json::json;

use crate::rig::{Bench, Pty, eventually, fails, has, text};

#[test]
fn each_reason_not_to_open_is_its_own_error() {
    let (bench, other) = (Bench::new(), Bench::new());
    let (_holder, pty) = other.console();
    std::fs::write(bench.path("notes"), "keep").unwrap();
    std::os::unix::fs::symlink(&pty.port, bench.path("alias")).unwrap();
    let agent = bench.agent();
    let holder = other.hub().to_string();
    for (port, code, words) in [
        ("/dev/ttyNOPE", "no_such_port", "List the ports"),
        ("notes", "not_a_terminal", "notes"),
        ("/dev/null", "not_a_terminal", "/dev/null"),
        (&pty.port, "busy", &holder),
        ("alias", "busy", &holder),
        ("ssh://localhost:1", "invalid_argument", "telnet://host:port"),
        ("telnet://localhost", "invalid_argument", "telnet://host:port"),
        ("labgrid://", "invalid_argument", "labgrid://place"),
    ] {
        fails(&agent.call("serial_connect", json!({ "port": port, "web_port": 0 })), code, words);
    }
    assert_eq!(std::fs::read(bench.path("notes")).unwrap(), b"keep");
    has(&agent.status(), json!({ "connected": false, "open_ports": null }));
}

#[test]
fn settings_reach_the_driver_or_are_refused_and_then_the_port_is_not_kept() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    for refused in
        [json!({ "parity": "E" }), json!({ "bytesize": 7 }), json!({ "stopbits": 1.5 }), json!({ "dtr": false })]
    {
        let mut arguments = refused;
        arguments["port"] = pty.port.as_str().into();
        fails(&agent.call("open", arguments), "unsupported", "This port");
        eventually(|| pty.is_free());
    }
    agent.ok("open", json!({ "port": pty.port, "baudrate": 250_000, "stopbits": 2, "flow_control": "rtscts" }));
    let settings = tcgetattr(&pty.slave).unwrap();
    assert_eq!(settings.output_speed(), 250_000);
    assert!(
        settings.control_modes.contains(rustix::termios::ControlModes::CSTOPB | rustix::termios::ControlModes::CRTSCTS)
    );
}

#[test]
fn a_second_agent_attaches_by_any_name_and_the_last_one_closes() {
    let bench = Bench::new();
    let ((first, pty), second) = (bench.console(), bench.agent_named("second"));
    let (web, node) = (first.web(), std::fs::read_link(&pty.port).unwrap());
    fails(&second.call("serial_send", json!({ "command": "ls" })), "not_connected", &pty.port);
    fails(&second.call("serial_connect", json!({ "port": node, "baudrate": 9600 })), "settings_differ", "115200");
    has(&second.ok("serial_connect", json!({ "port": node })), json!({ "port": pty.port, "web_url": web.url }));
    let listed = second.ok("serial_list_ports", json!({}))["ports"].take();
    let listed = listed.as_array().unwrap().iter().find(|listed| listed["port"] == pty.port).unwrap();
    has(listed, json!({ "open_by": ["test-agent", "second"] }));

    pty.prints("for both\r\n");
    for agent in [&first, &second] {
        has(&agent.ok("serial_read", json!({ "wait_for": "both\n", "timeout": 30 })), json!({ "output": "for both" }));
    }
    has(&first.ok("serial_disconnect", json!({})), json!({ "open_by": ["second"] }));
    assert!(!pty.is_free());
    second.ok("serial_disconnect", json!({}));
    assert!(pty.is_free());
    eventually(|| !web.is_served());
}

#[test]
fn with_two_ports_the_caller_must_say_which() {
    let bench = Bench::new();
    let ((agent, first), second) = (bench.console(), Pty::at(bench.path("other")));
    let web = agent.web();
    let connected = agent.ok("serial_connect", json!({ "port": second.port, "web_port": web.port }));
    has(&connected, json!({ "web_url": web.url }));
    assert_ne!(connected["log_file"], agent.ok("serial_status", json!({ "port": first.port }))["log_file"]);
    fails(&agent.call("serial_raw", json!({ "data": "x" })), "invalid_argument", &second.port);
    agent.ok("serial_raw", json!({ "data": "y", "port": second.port }));
    second.receives("y");
    first.receives_nothing();
}

#[test]
fn the_log_the_cursor_and_an_armed_wait_carry_on_through_a_replug() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("before\r\n");
    agent.await_status(|status| status["rx_bytes"] == 8);
    let call = agent.start("serial_wait_send", json!({ "wait_for": "Hit any key", "send_data": " " }));
    agent.await_status(|status| status["waiting"].is_array());
    drop(pty);
    agent.await_status(|status| status["state"] == "unplugged");
    fails(&agent.call("serial_send", json!({ "command": "ls" })), "unplugged", "reopens by itself");
    let pty = bench.pty();
    pty.prints("Hit any key\r\n");
    pty.receives(" ");
    has(&agent.finish(call), json!({ "matched": true, "unseen": "before" }));
    let log = agent.log();
    assert_eq!([&log[1], &log[2], &log[4]], ["before", ">>> unplugged", "Hit any key"]);
}

#[test]
fn fifty_replugs_leak_no_descriptor_or_thread() {
    let bench = Bench::new();
    let (agent, mut pty) = bench.console();
    let mut before = None;
    for cycle in 0..=50 {
        drop(pty);
        agent.await_status(|status| status["state"] == "unplugged");
        pty = bench.pty();
        pty.prints(format!("back {cycle}\r\n"));
        agent.ok("serial_read", json!({ "wait_for": format!("back {cycle}\n"), "timeout": 30 }));
        before.get_or_insert((bench.hub_count("fd"), bench.hub_count("task")));
    }
    let (descriptors, threads) = before.unwrap();
    eventually(|| bench.hub_count("fd") <= descriptors && bench.hub_count("task") <= threads);
}

#[test]
fn release_frees_the_port_and_resume_takes_it_back() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    has(&agent.ok("serial_control", json!({ "action": "release" })), json!({ "state": "released" }));
    assert!(pty.is_free());
    fails(&agent.call("serial_raw", json!({ "data": "x" })), "released", "resume");
    pty.prints("booted\r\n");
    let resumed = agent.ok("serial_control", json!({ "action": "resume", "wait_for": "booted" }));
    assert!(text(&resumed["output"]).contains("booted") && !pty.is_free());
    pty.receives_nothing();
}

#[test]
fn the_release_command_lends_the_port_to_a_flasher_and_passes_on_its_exit_code() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let flashed = bench.run(&["release", "--", "flock", "-n", &pty.port, "sh", "-c", "printf image >tty; exit 3"]);
    assert_eq!(flashed.status.code(), Some(3), "{flashed:?}");
    pty.receives("image");
    pty.prints("booted\r\n");
    agent.ok("serial_read", json!({ "wait_for": "booted", "timeout": 30 }));
}

#[test]
fn a_byte_port_answers_no_query_once_its_console_has_left() {
    let bench = Bench::new();
    let (agent, pty) = crate::bytes::opened(&bench, json!({}));
    let visitor = bench.agent_named("visitor");
    visitor.connect("tty", json!({}));
    visitor.ok("serial_disconnect", json!({}));
    pty.prints("\x1b[c");
    has(&agent.ok("read", json!({ "port": "tty", "size": 3, "exact": true, "timeout": 30 })), json!({ "length": 3 }));
    pty.receives_nothing();
}

#[test]
fn a_port_stays_open_when_another_program_sets_min_0_time_0() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    assert!(bench.program("stty").args(["-F", &pty.port, "min", "0", "time", "0"]).status().unwrap().success());
    for line in ["one", "two"] {
        pty.prints(format!("{line}\r\n"));
        agent.ok("serial_read", json!({ "wait_for": line, "timeout": 30 }));
    }
    assert!(!agent.log().contains(&">>> unplugged".to_owned()));
    drop(pty);
    agent.await_status(|status| status["state"] == "unplugged");
}

#[test]
fn another_reader_of_the_port_is_named_whether_it_came_before_or_after() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    let steal = || {
        crate::rig::Process(bench.program("cat").arg(&pty.port).stdout(std::process::Stdio::null()).spawn().unwrap())
    };
    let mut before = Some(steal());
    agent.connect(&pty.port, json!({}));
    for _ in 0..2 {
        let thief = before.take().unwrap_or_else(steal);
        let named = format!("cat (pid {}) has this port open too", thief.0.id());
        agent.await_status(|status| status["warning"].as_str().is_some_and(|warning| warning.contains(&named)));
        drop(thief);
        agent.await_status(|status| status["warning"].is_null());
    }
}

#[test]
fn a_resume_names_the_program_that_still_holds_the_port() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    agent.ok("serial_control", json!({ "action": "release" }));
    pty.slave.lock().unwrap();
    let held = agent.call("serial_control", json!({ "action": "resume" }));
    fails(&held, "busy", &format!("(pid {})", std::process::id()));
    has(&held, json!({ "state": "released" }));
    pty.slave.unlock().unwrap();
    agent.await_status(|status| status["state"] == "unknown");
}
