//! `times`, `ports` and a boot's `slowest`. A pause is only held to its least length; the benchmark shows the accuracy.

use std::thread::sleep;
use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

use crate::floods::print;
use crate::rig::{Bench, Pty, fails, has, text};

/// Each line's gap in milliseconds, and the rest of it.
fn gaps(result: &Value) -> Vec<(u64, String)> {
    let form = Regex::new(r"^\d\d:\d\d:\d\d\.\d{3} \+(\d+)\.(\d{3}) (.*)$").unwrap();
    let parse = |line| {
        let (_, [seconds, millis, rest]) = form.captures(line).unwrap_or_else(|| panic!("{result}")).extract();
        (format!("{seconds}{millis}").parse().unwrap(), rest.to_owned())
    };
    text(&result["output"]).lines().map(parse).collect()
}

#[test]
fn lines_have_the_times_of_their_text() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    print(&agent, &pty, "one");
    sleep(Duration::from_millis(100));
    print(&agent, &pty, "\r\ntwo\r\nthree");
    let lines = gaps(&agent.ok("serial_read", json!({ "times": true })));
    assert!(lines[0] == (0, "one".into()) && lines[1].0 >= 100 && lines[2].1 == "three", "{lines:?}");
}

#[test]
fn two_ports_come_in_their_true_order_and_either_ends_a_wait() {
    let bench = Bench::new();
    let (agent, ptys) = (bench.agent(), ["a", "b"].map(|name| Pty::at(bench.path(name))));
    bench.configure(&format!("[devices.a]\nport = '{}'\n[devices.b]\nport = '{}'", ptys[0].port, ptys[1].port));
    for name in ["a", "b"] {
        agent.connect(name, json!({}));
    }
    for (port, line) in [(1, "ping 1"), (0, "pong 1"), (0, "idle"), (1, "ping 2")] {
        print(&agent, &ptys[port], &format!("{line}\r\n"));
    }
    let merged = agent.ok("serial_read", json!({ "ports": ["a", "b"], "wait_for": "ping 2" }));
    has(&merged, json!({ "matched": true, "output": "[b] ping 1\n[a] pong 1\n[a] idle\n[b] ping 2" }));
    has(&agent.ok("serial_read", json!({ "port": "b" })), json!({ "output": "" }));
    fails(&agent.call("serial_read", json!({ "ports": ["a", "b"], "wait_for": "ping" })), "timeout", "wait_for");

    print(&agent, &ptys[0], "ask\r\n");
    let arguments =
        json!({ "ports": ["a", "b"], "times": true, "wait_for": "READY", "timeout": 50, "grep": "ask|READY" });
    let waiting = agent.start("serial_read", arguments);
    sleep(Duration::from_millis(100));
    ptys[1].prints("rst:0x1 (POWERON_RESET),boot:0x13\r\nREADY\r\n");
    let result = agent.finish(waiting);
    let lines = gaps(&result);
    assert!(lines[0].1 == "[a] ask" && lines[1].1 == "[b] READY" && lines[1].0 >= 100, "{result}");
    assert!(text(&result["alerts"][0]["line"]).starts_with("[b] rst:"), "{result}");
}

#[test]
fn each_boot_has_its_pauses_whether_it_prompts_or_loops_and_after_the_port_has_closed() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let play = |pieces: &[&str]| {
        for piece in pieces {
            sleep(Duration::from_millis(60));
            print(&agent, &pty, piece);
        }
    };
    let pauses = |boot: usize| {
        let result = agent.ok("serial_log", json!({ "boots": true }));
        let slowest = result["boots"][boot]["slowest"].as_array().unwrap_or_else(|| panic!("{result}")).clone();
        assert!(slowest.is_sorted_by(|one, next| one["ms"].as_u64() >= next["ms"].as_u64()), "{result}");
        assert!(slowest.iter().all(|pause| pause["ms"].as_u64() >= Some(60)), "{result}");
        let mut lines: Vec<_> =
            slowest.iter().map(|pause| format!("{}|{}", text(&pause["after"]), text(&pause["before"]))).collect();
        lines.sort();
        lines
    };
    play(&["old\r\n", "Booting Linux on CPU 0\r\n", "a disk\r\n\r\n", "b net", "\r\nboard login: "]);
    agent.await_status(|status| status["state"] == "login");
    let first = ["Booting Linux on CPU 0|a disk", "a disk|b net", "b net|(the first prompt)"];
    assert_eq!(pauses(0), first);

    play(&["\r\nrst:0x1 (POWERON_RESET)\r\n", "wifi up\r\n", "tick 1\r\n", "tick 2\r\n", "tick 3\r\n"]);
    assert_eq!(pauses(1), ["rst:0x1 (POWERON_RESET)|wifi up"]);
    play(&["mqtt up\r\n"]);
    agent.ok("serial_disconnect", json!({}));
    assert_eq!((pauses(0), pauses(1).len()), (first.map(String::from).to_vec(), 2));
    assert_eq!(agent.ok("serial_log", json!({ "grep": "wifi up" }))["lines"].as_array().unwrap().len(), 1);
}
