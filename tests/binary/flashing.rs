//! `serial_control` with a device's own commands, and `uartist release --wait-for`.

use std::fs;

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Pty, eventually, fails, has, text};

/// It proves that it has the port to itself, and ends when the test says so.
const FLASHER: &str =
    r#"flock -n "$0" true && echo "$0" >new && mv new started; until [ -e go ]; do sleep 0.01; done; rm go started"#;
/// It ignores SIGTERM, and so do its children, of which one has left its process group.
const HANGING: &str = "trap '' TERM; echo erasing; sleep 600 & export near=\"$$ $!\"; \
                       setsid sh -c 'echo $near $$ >pids.new; mv pids.new pids; exec sleep 600' & wait";
const CRASH: &str = "Guru Meditation Error: Core  0 panic'ed (LoadProhibited).\r\nBacktrace: 0x400d1231:0x3ffb5c40\r\n";

fn kit(bench: &Bench, keys: &str) -> (Agent, Pty) {
    let (agent, pty) = (bench.agent(), bench.pty());
    bench.configure(&format!("[devices.kit]\nport = '{}'\n{keys}\n", pty.port));
    agent.connect("kit", json!({}));
    (agent, pty)
}

fn flash_by(script: &str) -> String {
    format!("flash = {}", json!(["sh", "-c", script, "{port}"]))
}

fn flash(bench: &Bench, agent: &Agent, mut arguments: Value, meanwhile: impl FnOnce()) -> Value {
    arguments["action"] = "flash".into();
    let call = agent.start("serial_control", arguments);
    eventually(|| bench.path("started").exists());
    meanwhile();
    fs::write(bench.path("go"), "").unwrap();
    agent.finish(call)
}

fn processes(bench: &Bench) -> Vec<Pid> {
    eventually(|| bench.path("pids").exists());
    let pids = fs::read_to_string(bench.path("pids")).unwrap();
    pids.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
}

fn have_ended(processes: &[Pid]) -> bool {
    let is_zombie = |pid: &Pid| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    processes.iter().all(|pid| test_kill_process(*pid).is_err() || is_zombie(pid))
}

#[test]
fn one_call_flashes_and_returns_the_new_boot_and_never_the_old_firmwares_words() {
    let bench = Bench::new();
    let (agent, pty) = kit(&bench, &flash_by(FLASHER));
    // The second crash follows the first at once, and is a new one all the same.
    for _ in 0..2 {
        pty.prints("SELFTEST PASS\r\n");
        let crashed = flash(&bench, &agent, json!({ "wait_for": "PASS" }), || pty.prints(format!("v2\r\n{CRASH}")));
        fails(&crashed, "crashed", "alerts");
        assert!(text(&crashed["output"]).starts_with("v2\n") && text(&crashed["unseen"]).contains("PASS"), "{crashed}");
        has(&crashed["alerts"][0], json!({ "kind": "crash", "report": "Backtrace: 0x400d1231:0x3ffb5c40" }));
    }
    let ready = flash(&bench, &agent, json!({ "wait_for": "READY" }), || {
        assert_eq!(fs::read_to_string(bench.path("started")).unwrap().trim(), pty.node());
        has(&agent.status(), json!({ "state": "released" }));
        pty.prints("v3\r\nREADY in 3 ms\r\n");
    });
    has(&ready, json!({ "status": "ok", "matched": true, "output": "v3\nREADY in 3 ms" }));
    pty.receives_nothing();
}

#[test]
fn a_read_after_a_flash_matches_only_the_new_firmware() {
    let bench = Bench::new();
    let (agent, pty) = kit(&bench, "flash = ['true']");
    pty.prints("SELFTEST PASS\r\n");
    agent.await_status(|status| status["rx_bytes"] == 15);
    agent.ok("serial_control", json!({ "action": "flash" }));
    pty.prints(CRASH);
    fails(&agent.call("serial_read", json!({ "wait_for": "PASS", "timeout": 0.5 })), "timeout", "from=0");
    has(&agent.ok("serial_read", json!({ "wait_for": "PASS", "from": 0 })), json!({ "matched": true }));
}

#[test]
fn a_board_that_drops_off_the_bus_is_awaited() {
    let bench = Bench::new();
    let (agent, pty) = kit(&bench, &flash_by(FLASHER));
    let call = agent.start("serial_control", json!({ "action": "flash", "wait_for": "READY", "timeout": 40 }));
    eventually(|| bench.path("started").exists());
    fs::remove_file(&pty.port).unwrap();
    drop(pty);
    fs::write(bench.path("go"), "").unwrap();
    agent.await_status(|status| status["state"] == "unplugged");
    let pty = bench.pty();
    pty.prints("first line\r\nREADY\r\n");
    has(&agent.finish(call), json!({ "status": "ok", "output": "first line\nREADY" }));
}

#[test]
fn a_flasher_that_fails_gives_its_code_and_last_words_and_the_port_is_open_again() {
    let bench = Bench::new();
    let (agent, pty) = kit(&bench, &flash_by(r"seq 5000; printf '10%%\r20%%\n'; echo no chip >&2; exit 3"));
    let failed = agent.call("serial_control", json!({ "action": "flash", "wait_for": "READY" }));
    has(&failed, json!({ "code": "command_failed", "exit_code": 3 }));
    assert!(text(&failed["output"]).ends_with("5000\n20%\nno chip") && failed.to_string().len() < 4000, "{failed}");
    assert!(!pty.is_free());
    bench.configure(&format!("[devices.kit]\nport = '{}'\nflash = ['no-such-flasher']", pty.port));
    fails(&agent.call("serial_control", json!({ "action": "flash" })), "command_failed", "no-such-flasher");
    agent.ok("serial_raw", json!({ "data": "x" }));
    pty.receives("x");
}

#[test]
fn a_flasher_that_hangs_or_is_cancelled_leaves_no_process() {
    for ending in ["limit", "cancel", "ctrl+c", "stop", "death"] {
        let bench = Bench::new();
        let limit = if matches!(ending, "limit" | "death") { 2 } else { 600 };
        let (agent, pty) = kit(&bench, &format!("{}\ncommand_timeout = {limit}", flash_by(HANGING)));
        let call = agent.start(
            "serial_control",
            json!({ "action": "flash", "timeout": if ending == "ctrl+c" { 0.2 } else { 40.0 } }),
        );
        let started = processes(&bench);
        match ending {
            "limit" => {
                has(&agent.finish(call), json!({ "code": "command_failed", "output": "erasing", "exit_code": null }))
            }
            "cancel" => agent.cancel(call),
            "ctrl+c" => {
                has(&agent.finish(call), json!({ "status": "ok", "state": "running" }));
                has(
                    &agent.ok("serial_raw", json!({ "data": "\\x03" }))["control_result"],
                    json!({ "code": "cancelled" }),
                );
            }
            "stop" => {
                agent.web().page("kit").call("stop", json!({}));
                fails(&agent.finish(call), "cancelled", "person");
            }
            _ => agent.process.signal(Signal::KILL),
        }
        eventually(|| have_ended(&started));
        let other = bench.agent();
        eventually(|| other.ok("serial_status", json!({ "port": "kit" }))["state"] == "unknown");
        pty.receives_nothing();
    }
}

#[test]
fn a_flasher_that_hangs_is_ended_by_the_next_hub_if_its_own_dies_as_it_starts_or_while_ending_it() {
    for death in ["trap '' TERM; kill -9 $PPID", "trap 'kill -9 $PPID' TERM"] {
        let bench = Bench::new();
        let flasher = format!("{death}; echo $$ >pids.new; mv pids.new pids; while :; do sleep 0.1; done");
        let (agent, _pty) = kit(&bench, &format!("{}\ncommand_timeout = 2", flash_by(&flasher)));
        fails(&agent.call("serial_control", json!({ "action": "flash" })), "hub", "ended");
        let started = processes(&bench);
        agent.status();
        eventually(|| have_ended(&started));
    }
}

#[test]
fn a_long_flash_carries_on_and_a_read_gets_its_result() {
    let bench = Bench::new();
    let (agent, pty) = kit(&bench, &flash_by(FLASHER));
    let began = agent.ok("serial_control", json!({ "action": "flash", "wait_for": "READY", "timeout": 2 }));
    assert!(began["state"] == "running" && text(&began["warning"]).contains("carries on"), "{began}");
    eventually(|| bench.path("started").exists());
    pty.prints("READY\r\n");
    fs::write(bench.path("go"), "").unwrap();
    let read = agent.ok("serial_read", json!({ "timeout": 30, "wait_for": "READY" }));
    has(&read["control_result"], json!({ "status": "ok", "matched": true, "output": "READY" }));
    assert!(read["control_result"]["elapsed"].as_f64() >= Some(2.0), "{read}");
    has(&agent.ok("serial_read", json!({})), json!({ "control_result": null }));
}

#[test]
fn a_command_comes_only_from_the_file_and_never_runs_for_http_or_without_approval() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let missing = agent.call("serial_control", json!({ "action": "flash" }));
    fails(&missing, "config", "uartist release --wait-for");
    // The lines that it shows are a valid entry.
    let lines: Vec<&str> = text(&missing["message"]).lines().collect();
    bench.configure(&lines[1..lines.len() - 1].join("\n").replace("esptool", "true"));
    agent.ok("serial_control", json!({ "action": "flash" }));

    let entry =
        format!("[devices.kit]\nport = '{}'\nflash = ['touch', 'ran']\npower_on = ['touch', 'ran']\n", pty.port);
    bench.configure(&entry);
    for action in ["flash", "power_on"] {
        let (status, refused) = agent.web().post("/api/control", json!({ "action": action }));
        assert_eq!((status, &refused["code"]), (403, &json!("forbidden")));
    }
    for (key, code) in [("confirm = 'risky'", "needs_approval"), ("read_only = true", "forbidden")] {
        bench.configure(&format!("{entry}{key}"));
        agent.connect("kit", json!({}));
        let mut refused = agent.call("serial_control", json!({ "action": "flash", "timeout": 0.2 }));
        if refused["status"] == "ok" {
            refused = agent.ok("serial_read", json!({ "timeout": 30 }))["control_result"].take();
        }
        has(&refused, json!({ "code": code }));
    }
    assert!(!bench.path("ran").exists());
    bench.configure("[devices.kit]\nport = 'demo'\nflash = 'make flash'");
    fails(&agent.call("serial_control", json!({ "action": "flash" })), "config", "line 3");
}

#[test]
fn a_power_cycle_is_off_a_pause_and_on_and_power_on_needs_no_port() {
    let bench = Bench::new();
    let keys = "power_off = ['sh', '-c', 'echo off >>power']\npower_on = ['sh', '-c', 'echo on >>power']";
    let (agent, pty) = kit(&bench, keys);
    let power = || fs::read_to_string(bench.path("power")).unwrap_or_default();
    let call = agent.start("serial_control", json!({ "action": "power_cycle", "ms": 1000, "wait_for": "READY" }));
    eventually(|| power() == "off\n");
    pty.prints("READY, from the dying board\r\n");
    eventually(|| power() == "off\non\n");
    pty.prints("READY\r\n");
    has(&agent.finish(call), json!({ "status": "ok", "output": "READY" }));
    agent.ok("serial_disconnect", json!({}));
    agent.ok("serial_control", json!({ "port": "kit", "action": "power_on" }));
    assert_eq!(power(), "off\non\non\n");
}

#[test]
fn a_power_cycle_command_does_not_match_the_old_boot() {
    let bench = Bench::new();
    let keys = "power_cycle = ['sh', '-c', 'touch started; until [ -e go ]; do sleep 0.01; done; sleep 2; touch on']";
    let (agent, pty) = kit(&bench, keys);
    let call = agent.start("serial_control", json!({ "action": "power_cycle", "wait_for": "READY" }));
    eventually(|| bench.path("started").exists());
    pty.prints("old READY\r\n");
    fs::write(bench.path("go"), "").unwrap();
    eventually(|| bench.path("on").exists());
    pty.prints("new READY\r\n");
    has(&agent.finish(call), json!({ "status": "ok", "output": "new READY" }));
}

#[test]
fn a_cancelled_power_cycle_leaves_the_board_on() {
    let bench = Bench::new();
    let keys = "power_off = ['touch', 'off']\npower_on = ['touch', 'on']";
    let (agent, _pty) = kit(&bench, keys);
    let call = agent.start("serial_control", json!({ "action": "power_cycle", "ms": 1000 }));
    eventually(|| bench.path("off").exists());
    agent.cancel(call);
    eventually(|| bench.path("on").exists());
}

#[test]
fn release_prints_the_boot_and_fails_on_a_crash() {
    let bench = Bench::new();
    let (_agent, pty) = bench.console();
    for (boot, code, printed) in [("v2\r\nREADY\r\n", 0, "v2\nREADY\n"), (CRASH, 1, "Guru")] {
        let mut release = bench.command(&["release", "--wait-for", "READY", "--", "sh", "-c", FLASHER, &pty.port]);
        let release = std::thread::spawn(move || release.output().unwrap());
        eventually(|| bench.path("started").exists());
        pty.prints(boot);
        fs::write(bench.path("go"), "").unwrap();
        let output = release.join().unwrap();
        assert!(output.status.code() == Some(code) && output.stdout.starts_with(printed.as_bytes()), "{output:?}");
    }
}

#[test]
fn a_probes_flash_keeps_the_port_and_gives_the_boot_that_came_before_it_ended() {
    let banner = "*** Booting Zephyr OS build v3.7.0 ***\r\n";
    for boot in [format!("{banner}READY 0\r\n"), "pump 2\r\nup and READY\r\n".into(), String::new()] {
        let bench = Bench::new();
        let keys = "release_port = false\nflash = ['sh', '-c', 'touch started; until [ -e go ]; do sleep 0.01; done']";
        let (agent, pty) = kit(&bench, keys);
        let wait = json!({ "wait_for": "READY", "timeout": if boot.is_empty() { 5 } else { 30 } });
        let result = flash(&bench, &agent, wait, || {
            assert!(!pty.is_free());
            pty.prints("READY 7\r\nREADY 8\r\n");
            agent.await_status(|status| status["rx_bytes"] == 18);
            pty.prints(&boot);
        });
        if boot.is_empty() {
            fails(&result, "timeout", "printed nothing since");
        } else {
            has(&result, json!({ "status": "ok", "output": boot.trim_end().replace('\r', "") }));
        }
    }
}

#[test]
fn a_board_with_no_port_is_flashed_and_then_connected() {
    let bench = Bench::new();
    let (agent, port) = (bench.agent(), bench.path("tty"));
    let entry = format!("[devices.pico]\nport = {}\nflash = ['touch', 'flashed']\n", json!(port));
    let flash = json!({ "port": "pico", "action": "flash", "wait_for": "READY" });
    for (guard, code) in [("read_only = true", "forbidden"), ("confirm = 'risky'", "needs_approval")] {
        bench.configure(&format!("{entry}{guard}"));
        fails(&agent.call("serial_control", flash.clone()), code, "Nothing was run");
    }
    bench.configure(&entry);
    fails(&agent.call("serial_connect", json!({ "port": "pico", "web_port": 0 })), "no_such_port", "still be flashed");
    assert!(!bench.path("flashed").exists());
    let call = agent.start("serial_control", flash);
    eventually(|| bench.path("flashed").exists());
    let pty = bench.pty();
    pty.prints("blink\r\nREADY\r\n");
    has(&agent.finish(call), json!({ "status": "ok", "output": "blink\nREADY" }));
    has(&agent.status(), json!({ "port": "pico" }));
}

#[test]
fn the_old_firmwares_prompt_does_not_match_after_a_probes_flash() {
    let bench = Bench::new();
    let (agent, pty) = kit(&bench, "release_port = false\nflash = ['true']");
    pty.prints("pump> ");
    agent.await_status(|status| status["rx_bytes"] == 6);
    let flashed = agent.call("serial_control", json!({ "action": "flash", "wait_for": "pump>", "timeout": 3 }));
    fails(&flashed, "timeout", "printed nothing since");
}
