//! A person approves what agents send.

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Pty, eventually, fails, has, text};

/// An agent at a U-Boot prompt, on a device with these lines in its entry. It connects by the port's path.
fn guarded(bench: &Bench, lines: &str) -> (Agent, Pty) {
    let (agent, pty) = (bench.agent(), bench.pty());
    bench.configure(&format!("[devices.kit]\nport = '{}'\n{lines}", pty.port));
    agent.connect(&pty.port, json!({}));
    pty.prints("=> ");
    agent.await_status(|status| status["state"] == "prompt");
    (agent, pty)
}

fn request_id(agent: &Agent) -> Value {
    agent.await_status(|status| status["awaiting_approval"].is_array());
    agent.status()["awaiting_approval"][0]["id"].take()
}

fn ways_to_write(bench: &Bench, port: &str) -> Vec<(&'static str, Value, &'static str)> {
    std::fs::write(bench.path("image"), "abc").unwrap();
    let steps = json!([{ "op": "write", "data": "save" }, { "op": "write", "data": "env\\r" }]);
    vec![
        ("serial_send", json!({ "command": "version\nsaveenv" }), "version\nsaveenv"),
        ("serial_raw", json!({ "data": "saveenv\\r" }), "saveenv\\r"),
        ("serial_raw", json!({ "data": "\\e[A\\r" }), "\\x1b[A\\r"),
        ("serial_raw", json!({ "data": "\\r" }), "\\r"),
        ("serial_wait_send", json!({ "wait_for": "# ", "send_data": "mkfs.ext4 /dev/sda" }), "mkfs.ext4 /dev/sda"),
        ("serial_wait_send", json!({ "wait_for": "OK", "trigger": "sf erase 0 1000\\r" }), "sf erase 0 1000"),
        ("serial_connect", json!({ "port": port, "init_cmd": "saveenv" }), "run saveenv"),
        ("write", json!({ "port": port, "ascii": "fuse prog 0 0 1\\n" }), "fuse prog 0 0 1\\n"),
        ("script", json!({ "port": port, "fmt": "ascii", "steps": steps }), "write save\nwrite env\\r"),
    ]
}

fn harmless_writes() -> Vec<(&'static str, Value, &'static str)> {
    vec![
        ("serial_send", json!({ "command": "version" }), "version"),
        ("serial_raw", json!({ "data": "\\x03" }), "\\x03"),
        ("serial_control", json!({ "action": "break" }), "BREAK"),
        ("serial_control", json!({ "action": "release" }), "release"),
        ("serial_transfer", json!({ "direction": "put", "local": "image", "remote": "0x100" }), "(3 bytes) to 0x100"),
    ]
}

/// A script answers with a list.
fn first(result: Value) -> Value {
    result.get(0).cloned().unwrap_or(result)
}

#[test]
fn every_way_to_write_is_shown_exactly_and_a_no_sends_nothing() {
    for confirm in ["risky", "all"] {
        let bench = Bench::new();
        let (agent, pty) = guarded(&bench, &format!("confirm = '{confirm}'"));
        let mut page = agent.web().page(&pty.port);
        let mut writes = ways_to_write(&bench, &pty.port);
        writes.extend(if confirm == "all" { harmless_writes() } else { Vec::new() });
        for (tool, mut arguments, shown) in writes.clone() {
            if tool == "serial_send" {
                arguments["timeout"] = 60.into();
            }
            let call = agent.start(tool, arguments);
            let id = request_id(&agent);
            let intent = page.call("intent", json!({ "id": id }));
            assert!(text(&intent["text"]).contains(shown), "{intent}");
            has(&page.call("answer", json!({ "id": id, "allow": false })), json!({ "status": "ok" }));
            fails(&first(agent.finish(call)), "declined", "Nothing was sent");
        }
        pty.receives_nothing();
        let refusals =
            agent.log().iter().filter(|line| line.starts_with(">>> a person did not allow test-agent")).count();
        assert_eq!(refusals, writes.len());
    }
}

#[test]
fn only_the_enter_of_a_risky_line_that_was_typed_in_pieces_waits() {
    let bench = Bench::new();
    let (agent, pty) = guarded(&bench, "confirm = 'risky'");
    let mut page = agent.web().page(&pty.port);
    for keys in ["sav", "eenv"] {
        agent.ok("serial_raw", json!({ "data": keys }));
    }
    pty.receives("saveenv");
    let call = agent.start("serial_raw", json!({ "data": "\\r" }));
    let id = request_id(&agent);
    pty.receives_nothing();
    page.call("answer", json!({ "id": id, "allow": true }));
    has(&agent.finish(call), json!({ "status": "ok" }));
    pty.receives("\r");
    agent.ok("serial_raw", json!({ "data": "version\\r" }));
    pty.receives("version\r");
}

#[test]
fn a_wait_is_allowed_when_it_is_armed_and_its_password_is_never_shown() {
    let bench = Bench::new();
    let (agent, pty) = guarded(&bench, "confirm = 'all'");
    let mut page = agent.web().page(&pty.port);
    let call = agent.start("serial_wait_send", json!({ "wait_for": "Password:", "send_data": "hunter2" }));
    let id = request_id(&agent);
    assert!(!page.call("intent", json!({ "id": id })).to_string().contains("hunter2"));
    page.call("answer", json!({ "id": id, "allow": true }));
    agent.await_status(|status| status["waiting"].is_array());
    pty.prints("\r\nPassword:");
    pty.receives("hunter2\r");
    has(&agent.finish(call), json!({ "matched": true }));
    assert!(!agent.log().concat().contains("hunter2"));
}

#[test]
fn with_no_answer_nothing_is_sent_then_or_later() {
    let bench = Bench::new();
    let (agent, pty) = guarded(&bench, "confirm = 'risky'");
    let result = agent.call("serial_send", json!({ "command": "saveenv", "timeout": 1 }));
    fails(&result, "needs_approval", "Nothing was sent");
    assert_eq!(result["web_url"], agent.status()["web_url"]);
    let mut page = agent.web().page(&pty.port);
    fails(&page.call("answer", json!({ "id": 1, "allow": true })), "not_found", "no longer");
    let call = agent.start("serial_send", json!({ "command": "saveenv", "timeout": 60 }));
    request_id(&agent);
    agent.cancel(call);
    eventually(|| agent.status()["awaiting_approval"].is_null());
    pty.receives_nothing();
}

#[test]
fn a_transfer_that_nobody_allows_in_time_does_not_carry_on() {
    let bench = Bench::new();
    let (agent, pty) = guarded(&bench, "confirm = 'all'");
    let put = json!({ "direction": "put", "content": "x", "remote": "0x100", "timeout": 0.3 });
    fails(&agent.call("serial_transfer", put), "needs_approval", "web_url");
    pty.receives_nothing();
}

#[test]
fn another_profile_does_not_make_a_bootloaders_command_harmless() {
    let bench = Bench::new();
    let (agent, pty) = guarded(&bench, "confirm = 'risky'");
    agent.connect(&pty.port, json!({ "device": "zephyr" }));
    has(
        &agent.call("serial_send", json!({ "command": "saveenv", "timeout": 0.3 })),
        json!({ "code": "needs_approval" }),
    );
    pty.receives_nothing();
}

#[test]
fn no_agent_can_answer_or_undo_the_persons_choice() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let web = agent.web();
    has(&web.page(&pty.port).call("choose_confirm", json!({ "confirm": "all" })), json!({ "status": "ok" }));
    for name in ["answer", "choose_confirm"] {
        assert!(agent.response(agent.start(name, json!({})))["error"].is_object());
        assert_eq!(web.post(&format!("/api/{}", name.replace('_', "-")), json!({})).0, 404);
    }
    fails(&agent.call("serial_connect", json!({ "port": pty.port, "confirm": "none" })), "invalid_argument", "unknown");
    agent.ok("serial_disconnect", json!({}));
    bench.stdout(&["stop"]);
    agent.connect(&pty.port, json!({}));
    has(&agent.status(), json!({ "confirm": "all" }));
}

#[test]
fn a_read_only_device_refuses_agents_but_not_the_person() {
    let bench = Bench::new();
    let (agent, pty) = guarded(&bench, "read_only = true\nlogin_user = 'root'");
    has(&agent.connect("kit", json!({})), json!({ "state": "prompt" }));
    for (tool, arguments, _) in [ways_to_write(&bench, &pty.port), harmless_writes()].concat() {
        fails(&first(agent.call(tool, arguments)), "forbidden", "read_only");
    }
    assert_eq!(bench.run(&["send", "version"]).status.code(), Some(255));
    pty.receives_nothing();
    pty.prints("\r\nnews\r\n");
    agent.ok("serial_read", json!({ "wait_for": "news", "timeout": 30 }));
    agent.web().page(&pty.port).types("x");
    pty.receives("x");
}

#[test]
fn an_agent_opens_a_read_only_device_only_with_its_own_settings() {
    let bench = Bench::new();
    let (agent, pty, other) = (bench.agent(), bench.pty(), Pty::at(bench.path("other")));
    bench.configure(&format!("[devices.kit]\nport = '{}'\nbaudrate = 9600\nread_only = true", pty.port));
    for (setting, value) in [("baudrate", json!(1200)), ("rts", json!(true)), ("flow_control", json!("xonxoff"))] {
        for (tool, port) in [("open", "kit"), ("open", &pty.port), ("serial_connect", "kit")] {
            fails(&agent.call(tool, json!({ "port": port, setting: value })), "forbidden", "line settings");
        }
    }
    agent.ok("open", json!({ "port": other.port, "baudrate": 1200 }));
    has(&agent.ok("open", json!({ "port": "kit", "baudrate": 9600, "parity": "N" })), json!({ "baudrate": 9600 }));
}

#[test]
fn a_guard_holds_under_any_name_of_a_tcp_port() {
    let bench = Bench::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (agent, number) = (bench.agent(), server.local_addr().unwrap().port());
    bench.configure(&format!("[devices.kit]\nport = 'socket://127.0.0.1:{number}'\nread_only = true"));
    for name in ["socket://localhost", "telnet://127.0.0.1", "socket://127.1"] {
        agent.connect(&format!("{name}:{number}"), json!({}));
        fails(&agent.call("serial_raw", json!({ "data": "x" })), "forbidden", "read_only");
        agent.ok("serial_disconnect", json!({}));
    }
}

#[test]
fn neither_a_foreground_runs_flags_nor_line_settings_get_past_a_guard() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    let configure = |guard: &str| bench.configure(&format!("[devices.kit]\nport = '{}'\n{guard}", pty.port));
    for guard in ["confirm = 'risky'", "confirm = 'all'"] {
        configure(guard);
        for tool in ["serial_connect", "open"] {
            fails(&agent.call(tool, json!({ "port": pty.port, "baudrate": 1200 })), "needs_approval", "not opened");
        }
    }
    fails(&agent.call("open", json!({ "port": "kit", "flow_control": "xonxoff" })), "needs_approval", "not opened");
    configure("read_only = true");
    pty.prints("=> ");
    let (_run, web, _) = crate::command_line::standalone(&bench, &["--port", "kit", "--init-cmd", "saveenv"]);
    has(&web.get("/api/status").1, json!({ "port": "kit", "tx_bytes": 0 }));
    pty.receives_nothing();
}

#[test]
fn a_persons_choice_stays_with_the_device_when_a_replug_changes_its_node() {
    let bench = Bench::new();
    let (agent, first) = bench.console();
    agent.web().page(&first.port).call("choose_confirm", json!({ "confirm": "all" }));
    agent.ok("serial_disconnect", json!({}));
    let second = bench.pty();
    assert_ne!(first.node(), second.node());
    agent.connect(&second.port, json!({}));
    has(&agent.status(), json!({ "confirm": "all" }));
}

#[test]
fn commands_that_repartition_delete_or_upgrade_are_risky_and_those_that_only_look_are_not() {
    let config = uartist::console::profile::Profiles::default();
    let is_risky = |family, line| uartist::console::profile::Profile::named(family, &config).unwrap().is_risky(line);
    for line in [
        "parted /dev/sda mklabel gpt",
        "parted -s /dev/sda rm 1",
        "sudo fdisk /dev/mmcblk0",
        "sgdisk -Z /dev/sda",
        "rm -rf /data",
        "rm -f -R a",
        "cd /; rm etc --recursive",
        "sysupgrade -n /tmp/fw",
        "sysupgrade /tmp/fw",
    ] {
        assert!(is_risky("shell", line), "{line}");
    }
    for line in
        ["parted -l", "fdisk -l /dev/sda", "sfdisk --list", "rm -f a-r", "sysupgrade -T /tmp/fw", "sysupgrade -l"]
    {
        assert!(!is_risky("shell", line), "{line}");
    }
    assert!(is_risky("uboot", "dhcp; run update") && !is_risky("uboot", "help run"));
}
