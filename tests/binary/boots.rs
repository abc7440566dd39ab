//! Boot loops, and a board that is not listening yet.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::rig::{Bench, Pty, eventually, fails, has, text};

fn esp_boot(reason: &str) -> String {
    let stages = "I (30) boot: loading a segment of the application\r\n".repeat(30);
    format!("ESP-ROM:esp32c3-api1-20210207\r\nBuild:Feb  7 2021\r\nrst:{reason},boot:0xc\r\n{stages}app started\r\n")
}

fn flashed_kit(bench: &Bench) -> Pty {
    let pty = bench.pty();
    let flasher = json!(["sh", "-c", "touch started; until [ -e go ]; do sleep 0.01; done"]);
    bench.configure(&format!("[devices.kit]\nport = '{}'\nflash = {flasher}\n", pty.port));
    pty
}

#[test]
fn a_loop_ends_a_flashs_wait_at_its_third_boot_in_under_a_kilobyte() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), flashed_kit(&bench));
    agent.connect("kit", json!({}));
    let call = agent.start("serial_control", json!({ "action": "flash", "wait_for": "READY" }));
    eventually(|| bench.path("started").exists());
    fs::write(bench.path("go"), "").unwrap();
    pty.prints(esp_boot("0x1 (POWERON)") + &esp_boot("0x7 (TG0WDT_SYS_RST)").repeat(2));
    let result = agent.finish(call);
    fails(&result, "boot_loop", "keeps restarting");
    assert!(result.to_string().len() < 1000 && text(&result["output"]).contains("TG0WDT"), "{result}");
    has(&result["alerts"][0], json!({ "cause": "asked", "count": null }));
    has(&result["alerts"][1], json!({ "kind": "reboot", "cause": null, "count": 2 }));
}

#[test]
fn waking_and_waiting_for_a_network_are_no_loop_and_every_restart_is_counted() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let wait = json!({ "wait_for": "READY", "on_crash": "stop", "timeout": 1.5 });
    for (text, count) in [
        (esp_boot("0x5 (DSLEEP)").repeat(5), json!(5)),
        ("Entering system off\r\n*** Booting My Application v1.0.0 ***\r\n".repeat(6), json!(5)),
        ("Connecting...\r\n".repeat(20), json!(null)),
    ] {
        let call = agent.start("serial_read", wait.clone());
        pty.prints(text);
        let result = agent.finish(call);
        fails(&result, "timeout", "did not appear");
        assert!(result["alerts"][0]["count"].as_u64() >= count.as_u64(), "{result}");
    }
    pty.prints("*** Booting My Application v1.0.0 ***\r\nstarting\r\n".repeat(37) + "done\r\n");
    eventually(|| agent.log().contains(&"done".into()));
    let result = agent.call("serial_read", wait);
    fails(&result, "boot_loop", "one of its boots");
    has(&result, json!({ "output": "*** Booting My Application v1.0.0 ***\nstarting" }));
    let counts = result["alerts"].as_array().unwrap().iter().map(|alert| alert["count"].as_u64().unwrap_or(1));
    assert_eq!(counts.sum::<u64>(), 37, "{result}");
}

#[test]
fn repeats_of_an_unknown_banner_are_pointed_out_and_a_new_profile_counts_them_without_a_reconnect() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let (wait, boots) =
        (json!({ "wait_for": "READY", "on_crash": "stop", "timeout": 1 }), "pump 1.0\r\ninit\r\n".repeat(4));
    pty.prints(&boots);
    agent.await_status(|status| status["rx_bytes"] == boots.len());
    fails(&agent.call("serial_read", wait), "timeout", "\"pump 1.0\" keeps coming");
    assert!(text(&agent.ok("serial_log", json!({ "boots": true }))["note"]).contains("`boot` pattern"));

    bench.configure(&format!(
        "[profiles.pump]\nboot = '^pump'\n[devices.kit]\nport = '{}'\ndevice = 'pump'\nbaudrate = 9600",
        pty.port
    ));
    has(&agent.status(), json!({ "device": "pump", "baudrate": 9600 }));
    pty.prints(&boots);
    let wait = json!({ "wait_for": "READY", "on_crash": "stop", "timeout": 30 });
    fails(&agent.call("serial_read", wait), "boot_loop", "keeps restarting");
}

#[test]
fn a_sketchs_first_command_waits_until_it_has_spoken_or_has_had_its_time() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    for (startup, greeting) in [(30_000, "pump 1.0\r\n"), (1500, "")] {
        bench.configure(&format!("[profiles.arduino]\nstartup_ms = {startup}"));
        let began = Instant::now();
        agent.connect(&pty.port, json!({ "device": "arduino" }));
        let call = agent.start("serial_send", json!({ "command": "ping" }));
        std::thread::sleep(Duration::from_secs(1));
        pty.prints(greeting);
        pty.receives("ping\n");
        pty.prints("pong\r\n");
        assert!((1.0..25.0).contains(&began.elapsed().as_secs_f64()));
        has(&agent.finish(call), json!({ "output": "pong", "unseen": (!greeting.is_empty()).then_some("pump 1.0") }));
        agent.ok("serial_disconnect", json!({}));
    }
}

#[test]
fn a_timeout_sends_no_key_to_firmware_that_prints_but_has_no_prompt_and_no_echo() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("pump ready\r\n");
    agent.await_status(|status| status["rx_bytes"] == 12);
    fails(&agent.call("serial_send", json!({ "command": "LED ON", "timeout": 2 })), "timeout", "no Ctrl+C was sent");
    assert_eq!(pty.drain(), b"LED ON\r");
}

#[test]
fn a_raw_repl_is_left_and_a_running_program_gets_no_command() {
    let banner = "\r\nMicroPython v1.23.0 on 2024-06-02; board with chip\r\n>>> ";
    for (device, first_keys) in [("micropython", "\x02"), ("auto", "6*7\r\x03\x02")] {
        let bench = Bench::new();
        let (agent, pty) = (bench.agent(), bench.pty());
        agent.connect(&pty.port, json!({ "device": device }));
        let call = agent.start("serial_send", json!({ "command": "6*7", "timeout": 3 }));
        pty.receives(first_keys);
        pty.prints(banner);
        for (keys, answer) in [("6*7", "6*7"), ("\r", "\r\n42\r\n>>> ")] {
            pty.receives(keys);
            pty.prints(answer);
        }
        has(&agent.finish(call), json!({ "status": "ok", "output": "42" }));
    }
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.connect(&pty.port, json!({ "device": "micropython" }));
    fails(&agent.call("serial_send", json!({ "command": "6*7" })), "busy", "was not sent");
    assert_eq!(pty.drain(), b"\x02 \x7f");
    fails(&agent.call("serial_read", json!({ "wait_for": "x" })), "timeout", "dtr: false, rts: false");
}

#[test]
fn a_restart_fails_a_scenario_unless_a_step_has_caused_it_or_expects_it() {
    let boot = "*** Booting Zephyr OS build v3.7.0 ***\r\n";
    for (command, keys, boots, code) in [
        ("selftest", "", 1, 1),
        ("selftest", "expect_error = 'reboot'", 1, 0),
        ("kernel reboot cold", "", 1, 0),
        ("kernel reboot cold", "", 37, 1),
    ] {
        let bench = Bench::new();
        let pty = bench.pty();
        let steps =
            format!("[[step]]\ncommand = 'a'\n[[step]]\ncommand = 'a'\n[[step]]\ncommand = '{command}'\n{keys}");
        fs::write(bench.path("s.toml"), format!("port = '{}'\ndevice = 'zephyr'\n{steps}", pty.port)).unwrap();
        let mut run = bench.command(&["test", "s.toml", "--junit", "r.xml"]);
        let run = std::thread::spawn(move || run.output().unwrap());
        for (line, answer) in [("a", String::new()), ("a", String::new()), (command, boot.repeat(boots))] {
            line.bytes().for_each(|_| pty.prints(pty.take(1)));
            pty.receives("\r");
            pty.prints(format!("\r\n{answer}uart:~$ "));
        }
        let output = run.join().unwrap();
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        assert_eq!(String::from_utf8_lossy(&output.stdout).contains("restart"), code == 1, "{output:?}");
        assert!(fs::read_to_string(bench.path("r.xml")).unwrap().contains("name=\"a (2)\""));
    }
}

#[test]
fn an_export_keeps_the_last_flash_and_expects_no_crash_that_was_being_chased() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), flashed_kit(&bench));
    agent.connect("kit", json!({}));
    for _ in 0..2 {
        let call = agent.start("serial_control", json!({ "action": "flash", "wait_for": "READY" }));
        eventually(|| fs::remove_file(bench.path("started")).is_ok());
        pty.prints("assertion \"n < 8\" failed: file \"main.c\", line 9, function: fill\r\n");
        fs::write(bench.path("go"), "").unwrap();
        fails(&agent.finish(call), "crashed", "alerts");
        fs::remove_file(bench.path("go")).unwrap();
        pty.prints("Rebooting\r\n");
        agent.ok("serial_read", json!({ "wait_for": "Rebooting", "timeout": 30 }));
    }
    let scenario: toml::Table = bench.stdout(&["export"]).parse().unwrap();
    assert_eq!(json!(scenario["step"]), json!([{ "tool": "serial_control", "action": "flash", "wait_for": "READY" }]));
}
