//! Long work that outlives its call, its agent or its hub, and how its end is told.

use std::fs;

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Cable, Pty, eventually, fails, has, text};

/// It ends when the test says so, with the code that the test gives.
const FLASHER: &str = "touch started; until [ -s go ]; do sleep 0.01; done; touch ended; exit $(cat go)";

fn kit(bench: &Bench, top: &str, keys: &str) -> (Agent, Pty) {
    let (agent, pty, flash) = (bench.agent(), bench.pty(), json!(["sh", "-c", FLASHER]));
    bench.configure(&format!("{top}\n[devices.kit]\nport = '{}'\nflash = {flash}\n{keys}\n", pty.port));
    agent.connect("kit", json!({}));
    (agent, pty)
}

fn begin_flash(bench: &Bench, agent: &Agent) {
    has(&agent.ok("serial_control", json!({ "action": "flash", "timeout": 0 })), json!({ "state": "running" }));
    eventually(|| bench.path("started").exists());
}

fn await_log(bench: &Bench, words: &str) {
    let folder = bench.path("home/logs/kit");
    let has_words = |file: fs::DirEntry| fs::read_to_string(file.path()).unwrap().contains(words);
    eventually(|| folder.read_dir().unwrap().flatten().any(has_words));
}

fn failed_flash() -> Value {
    json!([{ "job": "flash", "status": "error", "code": "command_failed", "message": "The flash command exited with 3." }])
}

#[test]
fn a_failure_after_the_call_is_logged_and_told_once_to_each_agent_whatever_it_calls_next() {
    let bench = Bench::new();
    let ((agent, _pty), other) = (kit(&bench, "", ""), bench.agent_named("other"));
    other.connect("kit", json!({}));
    begin_flash(&bench, &agent);
    fs::write(bench.path("go"), "3").unwrap();
    await_log(&bench, ">>> flash failed: The flash command exited with 3.");
    for agent in [&agent, &other] {
        has(&agent.call("serial_screen", json!({})), json!({ "finished": failed_flash() }));
        has(&agent.call("serial_screen", json!({})), json!({ "finished": null }));
    }
    has(&other.ok("serial_read", json!({})), json!({ "control_result": null }));
    has(&agent.ok("serial_read", json!({}))["control_result"], json!({ "exit_code": 3 }));
    has(&bench.agent().connect("kit", json!({})), json!({ "finished": null }));
}

#[test]
fn a_second_puts_success_does_not_hide_the_firsts_failure() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    fs::write(bench.path("file"), "").unwrap();
    let put = |remote, timeout| json!({ "direction": "put", "content": "x", "remote": remote, "timeout": timeout });
    has(&agent.ok("serial_transfer", put("file/below", 0)), json!({ "state": "running" }));
    let second = agent.ok("serial_transfer", put("fine", 50));
    has(&second, json!({ "verified": true }));
    has(&second["finished"][0], json!({ "job": "put file/below", "code": "transfer_failed" }));
    has(&agent.ok("serial_read", json!({})), json!({ "finished": null, "transfer_result": null }));
}

#[test]
fn a_flash_finishes_after_a_disconnect_and_the_next_agent_is_told_even_by_the_next_hub() {
    let bench = Bench::new();
    let (agent, pty) = kit(&bench, "", "");
    begin_flash(&bench, &agent);
    let left = agent.ok("serial_disconnect", json!({}));
    assert!(left["open_by"] == json!(["flash"]) && text(&left["warning"]).contains("carries on"), "{left}");
    fs::write(bench.path("go"), "3").unwrap();
    await_log(&bench, ">>> disconnected");
    assert!(bench.path("ended").exists() && pty.is_free());
    bench.stdout(&["stop"]);
    let next = bench.agent();
    has(&next.connect("kit", json!({})), json!({ "finished": failed_flash() }));
    has(&next.status()["control_result"], json!({ "exit_code": 3 }));
}

#[test]
fn a_flasher_outlives_its_hub_and_keeps_the_next_one_off_its_port() {
    for is_killed in [true, false] {
        let bench = Bench::new();
        let (agent, _pty) = kit(&bench, "", "");
        begin_flash(&bench, &agent);
        if is_killed {
            kill_process(bench.hub(), Signal::KILL).unwrap();
        } else {
            bench.stdout(&["stop"]);
        }
        let connect = || agent.call("serial_connect", json!({ "port": "kit", "web_port": 0 }));
        eventually(|| connect()["code"] != "hub");
        fails(&connect(), "busy", "being flashed");
        fs::write(bench.path("go"), "0").unwrap();
        let mut connected = Value::Null;
        eventually(|| {
            connected = connect();
            connected["status"] == "ok"
        });
        has(&connected["finished"][0], json!({ "job": "flash", "status": "error", "code": "hub" }));
        assert!(bench.path("ended").exists());
        await_log(&bench, ">>> flash failed: The hub ended during this job.");
    }
}

#[test]
fn the_power_returns_though_the_agent_exits_the_hub_is_stopped_or_switching_off_fails() {
    for (ending, off, ms) in [("exit", "touch off", 500), ("stop", "touch off", 600_000), ("", "touch off; false", 0)] {
        let bench = Bench::new();
        let keys = format!("power_off = ['sh', '-c', '{off}']\npower_on = ['touch', 'on']");
        let (agent, _pty) = kit(&bench, "linger_seconds = 0", &keys);
        let call = agent.start("serial_control", json!({ "action": "power_cycle", "ms": ms }));
        eventually(|| bench.path("off").exists());
        match ending {
            "exit" => drop(agent),
            "stop" => _ = bench.stdout(&["stop"]),
            _ => fails(&agent.finish(call), "command_failed", "exited with 1"),
        }
        eventually(|| bench.path("on").exists());
    }
}

#[test]
fn a_long_capture_is_saved_though_its_agent_exits_or_its_hub_is_killed() {
    for is_hub_killed in [false, true] {
        let bench = Bench::new();
        let (agent, pty) = kit(&bench, "linger_seconds = 0", "");
        agent.ok("serial_read", json!({ "timeout": 0.1 }));
        agent.ok("serial_capture", json!({ "seconds": 3600, "save": "night.csv" }));
        drop(agent);
        pty.prints("x:1\r\nx:2\r\nx:3\r\n");
        let spool = bench.path("home/captures").read_dir().unwrap().next().unwrap().unwrap().path();
        eventually(|| fs::read_to_string(&spool).unwrap().contains("x:3"));
        if is_hub_killed {
            kill_process(bench.hub(), Signal::KILL).unwrap();
            eventually(|| pty.is_free());
        }
        let next = bench.agent();
        let connected = next.connect("kit", json!({}));
        if is_hub_killed {
            assert!(text(&connected["finished"][0]["message"]).contains("night.csv"), "{connected}");
        } else {
            assert!(text(&connected["warning"]).contains("`capture night.csv` is not finished"), "{connected}");
            has(&next.ok("serial_disconnect", json!({})), json!({ "open_by": ["capture night.csv"] }));
            next.connect("kit", json!({}));
            has(
                &next.ok("serial_raw", json!({ "data": "\\x03" }))["capture_result"],
                json!({ "status": "ok", "lines": 3 }),
            );
        }
        eventually(|| fs::read_to_string(bench.path("night.csv")).is_ok_and(|csv| csv.lines().count() == 4));
        eventually(|| !spool.exists());
        pty.receives_nothing();
    }
}

#[test]
fn a_capture_that_understood_nothing_leaves_an_older_file() {
    let bench = Bench::new();
    let (agent, _pty) = bench.console();
    fs::write(bench.path("old.csv"), "time,x\n0,1\n").unwrap();
    has(
        &agent.ok("serial_capture", json!({ "seconds": 0.1, "save": "old.csv" })),
        json!({ "lines": 0, "saved": null }),
    );
    assert_eq!(fs::read_to_string(bench.path("old.csv")).unwrap(), "time,x\n0,1\n");
}

#[test]
fn a_command_has_its_callers_environment_and_its_devices_folder_and_variables() {
    let bench = Bench::new();
    let (_starts_the_hub, pty) = bench.console();
    fs::create_dir_all(bench.path("project/tools")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", bench.path("project/tools/flasher")).unwrap();
    let (flash, project) = (json!(["tools/flasher", "-c", "echo $OWN $ADDED {port} >seen"]), bench.path("project"));
    bench.configure(&format!(
        "[devices.kit]\nport = '{}'\nflash = {flash}\ncwd = {project:?}\nenv = {{ ADDED = 'b' }}",
        pty.port
    ));
    let agent = Agent::initialized(bench.command(&["mcp"]).env("OWN", "a"));
    agent.ok("serial_control", json!({ "port": "kit", "action": "flash" }));
    assert_eq!(fs::read_to_string(bench.path("project/seen")).unwrap(), format!("a b {}\n", pty.node()));
}

#[test]
fn after_a_replug_in_the_middle_of_a_put_the_shell_is_usable_and_nothing_is_left() {
    let bench = Bench::new();
    let (agent, cable) = (bench.agent(), Cable::at(bench.path("tty"), "bash"));
    agent.connect(&cable.port, json!({ "device": "shell" }));
    fs::create_dir(bench.path("board")).unwrap();
    fs::write(bench.path("image"), (0..300_000).map(|_| fastrand::u8(..)).collect::<Vec<u8>>()).unwrap();
    let put = agent.start("serial_transfer", json!({ "direction": "put", "local": "image", "remote": "board/" }));
    agent.await_status(|status| status["transfer"]["bytes"].as_u64() > Some(0));
    cable.replug(std::time::Duration::from_millis(100));
    fails(&agent.finish(put), "unplugged", "unplugged");
    eventually(|| bench.names_in("board").is_empty());
    has(&agent.send("echo after"), json!({ "output": "after", "exit_code": 0 }));
}
