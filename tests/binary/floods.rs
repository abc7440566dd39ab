//! `summary`, `notable`, `grep`, `exclude` and `context`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Process, Pty, fails, has, text};

const ERROR: &str = "E (1500) i2c: no answer from 0x3c";
const ODD: &str = "I (2000) pump: priming";

fn line(number: usize) -> String {
    match number {
        1500 => ERROR.into(),
        2000 => ODD.into(),
        _ => format!("I ({number}) {}: value {number}", ["adc", "imu"][number % 2]),
    }
}

/// Returns when the hub has all of it.
pub fn print(agent: &Agent, pty: &Pty, lines: &str) {
    let received = || agent.ok("serial_status", json!({ "port": pty.port }))["rx_bytes"].as_u64().unwrap();
    let expected = received() + lines.len() as u64;
    pty.prints(lines);
    crate::rig::eventually(|| received() == expected);
}

fn flooded(bench: &Bench) -> (Agent, Pty) {
    let (agent, pty) = bench.console();
    print(&agent, &pty, &(0..3000).map(|number| line(number) + "\r\n").collect::<String>());
    (agent, pty)
}

fn untimed(lines: &Value) -> Vec<&str> {
    lines.as_array().unwrap().iter().map(|line| text(line).get(21..).unwrap_or(text(line))).collect()
}

#[test]
fn a_summary_leads_to_the_rare_error_in_a_read_the_log_and_a_command() {
    let bench = Bench::new();
    let (agent, pty) = flooded(&bench);
    print(&agent, &pty, "I (3000) ad");
    let read = agent.ok("serial_read", json!({ "summary": true }));
    has(&read, json!({ "output": "I (3000) ad", "hidden": null }));
    has(&read["kinds"][0], json!({ "count": 1, "level": "error", "example": ERROR }));
    has(&read["kinds"][1], json!({ "count": 1, "level": null, "example": ODD }));
    has(&read["kinds"][2], json!({ "count": 1500, "example": line(1) }));
    assert!(text(&agent.ok("serial_read", json!({ "from": read["kinds"][0]["from"] }))["output"]).starts_with(ERROR));
    has(&agent.ok("serial_read", json!({ "summary": true })), json!({ "kinds": [], "output": "" }));

    let logged = agent.web().get("/api/log?summary=true&exclude=imu|connected").1;
    has(&logged, json!({ "lines": [], "hidden": 1501 }));
    assert!(text(&logged["kinds"][0]["example"]).ends_with(ERROR), "{logged}");
    let around = agent.ok("serial_log", json!({ "before": logged["kinds"][0]["before"], "lines": 2 }));
    assert_eq!(untimed(&around["lines"]), [&line(1499), ERROR]);
    has(&agent.ok("serial_log", json!({ "summary": true, "lines": 1 })), json!({ "hidden": 3000 }));
    let printed = bench.stdout(&["log", "--summary"]);
    assert!(printed.starts_with("        1  error  ") && printed.lines().next().unwrap().ends_with(ERROR), "{printed}");
}

#[test]
fn a_result_with_a_gap_names_what_is_notable_in_it() {
    let bench = Bench::new();
    let (agent, pty) = flooded(&bench);
    for arguments in [json!({}), json!({ "from": 0 }), json!({ "from": 0, "times": true, "exclude": "imu" })] {
        let result = agent.ok("serial_read", arguments);
        has(&result, json!({ "notable": [ERROR, ODD] }));
        assert!(result["omitted"].is_u64() && result.to_string().len() < 8000);
    }
    let waiting = agent.start("serial_wait_send", json!({ "trigger": "go", "wait_for": "value 2999" }));
    pty.receives("go");
    pty.prints((0..3000).map(|number| line(number) + "\r\n").collect::<String>());
    has(&agent.finish(waiting), json!({ "notable": [ERROR, ODD] }));
}

#[test]
fn a_commands_gap_has_its_error_and_not_its_echo() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let flood = "seq -f 'block %g ok' 2000; echo disk is $((3*3)) full; seq -f 'block %g ok' 2000";
    has(&agent.send(flood), json!({ "notable": ["disk is 9 full"], "exit_code": 0 }));
    has(&agent.send("seq 4000"), json!({ "notable": null }));
    let left = json!({ "command": format!("read; {flood}; false"), "timeout": 0.1, "on_timeout": "leave" });
    has(&agent.ok("serial_send", left), json!({ "exit_code": null }));
    agent.ok("serial_raw", json!({ "data": "\\r" }));
    let followed = agent.ok("serial_read", json!({ "grep": "disk", "timeout": 30 }));
    has(&followed, json!({ "output": "disk is 9 full", "exit_code": 1 }));
}

#[test]
fn a_filter_chooses_the_same_lines_everywhere() {
    let bench = Bench::new();
    let (agent, pty) = flooded(&bench);
    let mut filter = json!({ "grep": "^E|pump", "exclude": "imu", "context": 1 });
    let expected = [&line(1498), ERROR, &line(1502), "--", &line(1998), ODD, &line(2002)].map(String::from);
    has(&agent.ok("serial_read", filter.clone()), json!({ "output": expected.join("\n"), "hidden": 2994 }));
    let logged = agent.ok("serial_log", filter.clone());
    assert_eq!(
        (untimed(&logged["lines"]), &logged["hidden"]),
        (expected.iter().map(String::as_str).collect(), &json!(2995))
    );
    filter["lines"] = 1.into();
    let last = agent.ok("serial_log", filter.clone());
    filter["before"] = last["older"].clone();
    assert_eq!(untimed(&last["lines"]), expected[4..]);
    assert_eq!(untimed(&agent.ok("serial_log", filter)["lines"]), expected[..3]);

    let flags = ["log", "--grep", "^E|pump", "--exclude", "imu", "--context", "1"];
    assert_eq!(untimed(&json!(bench.stdout(&flags).lines().collect::<Vec<_>>())), expected);
    let mut follower = Process(bench.command(&flags).arg("-f").stdout(Stdio::piped()).spawn().unwrap());
    let mut printed = BufReader::new(follower.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(untimed(&json!(printed.by_ref().take(7).collect::<Vec<_>>())), expected);
    pty.prints("far\r\nnear\r\nimu pump\r\npump\r\nnext\r\n");
    assert_eq!(untimed(&json!(printed.take(3).collect::<Vec<_>>())), ["near", "pump", "next"]);
}

#[test]
fn a_filter_changes_no_wait_and_no_alert() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    print(&agent, &pty, "rst:0x1 (POWERON_RESET),boot:0x13\r\nkeep\r\nREADY\r\n");
    let result = agent.ok("serial_read", json!({ "wait_for": "READY", "grep": "keep" }));
    has(&result, json!({ "matched": true, "output": "keep", "hidden": 2 }));
    has(&result["alerts"][0], json!({ "kind": "reboot" }));
    print(&agent, &pty, "FAIL\r\n");
    let failed = agent.call("serial_read", json!({ "wait_for": "READY", "fail_on": "FAIL", "exclude": "FAIL" }));
    has(&failed, json!({ "code": "mismatch", "output": "", "hidden": 1 }));
    // A line that did not match while it was unfinished gets another chance.
    print(&agent, &pty, "ke");
    has(&agent.ok("serial_read", json!({ "grep": "keep" })), json!({ "output": "" }));
    print(&agent, &pty, "ep\r\n");
    has(&agent.ok("serial_read", json!({ "grep": "keep" })), json!({ "output": "keep" }));
}

#[test]
fn wrong_arguments_are_named_and_lose_no_output() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    print(&agent, &pty, "unread\r\n");
    for (tool, arguments, code, words) in [
        ("serial_read", json!({ "exclude": "(" }), "invalid_argument", "`exclude`"),
        ("serial_read", json!({ "context": 2 }), "invalid_argument", "needs `grep`"),
        ("serial_read", json!({ "grep": "a", "context": 101 }), "too_large", "`context`"),
        ("serial_read", json!({ "summary": true, "times": true }), "invalid_argument", "`times`"),
        ("serial_read", json!({ "ports": [pty.port], "from": 0 }), "invalid_argument", "`from`"),
        ("serial_read", json!({ "ports": [pty.port, pty.node()] }), "invalid_argument", "twice"),
        ("serial_read", json!({ "ports": [pty.port, "demo"] }), "not_connected", "demo"),
        ("serial_log", json!({ "boots": true, "summary": true }), "invalid_argument", "`summary`"),
    ] {
        fails(&agent.call(tool, arguments), code, words);
    }
    let blanks = json!({ "grep": "", "exclude": "", "context": 0, "summary": false, "times": false, "ports": [] });
    has(&agent.ok("serial_read", blanks), json!({ "output": "unread" }));
}
