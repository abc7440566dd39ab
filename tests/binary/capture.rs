//! `serial_capture`.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Pty, eventually, fails, has, text};

/// Prints `lines` once the capture is listening.
fn capture(bench: &Bench, agent: &Agent, pty: &Pty, mut arguments: Value, lines: &str) -> Value {
    (arguments["seconds"], arguments["save"]) = (3600.into(), "out/data.csv".into());
    has(&agent.ok("serial_capture", arguments), json!({ "state": "running" }));
    let expected = agent.status()["rx_bytes"].as_u64().unwrap() + lines.len() as u64;
    pty.prints(lines);
    agent.await_status(|status| status["rx_bytes"] == expected);
    let result = agent.ok("serial_raw", json!({ "data": "\\x03" }))["capture_result"].take();
    assert_eq!(bench.names_in("out"), ["data.csv"]);
    has(&result, json!({ "status": "ok", "code": null }));
    result
}

fn settled(bench: &Bench) -> (Agent, Pty) {
    let (agent, pty) = bench.console();
    agent.ok("serial_read", json!({ "timeout": 0.1 }));
    (agent, pty)
}

fn csv_without_times(bench: &Bench) -> Vec<String> {
    let csv = fs::read_to_string(bench.path("out/data.csv")).unwrap();
    assert!(csv.starts_with("time,"), "{csv}");
    csv.lines().map(|line| line.split_once(',').unwrap().1.to_owned()).collect()
}

#[test]
fn the_demos_sensor_gives_figures_over_mcp_and_http() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.connect("demo", json!({ "login_user": "root", "login_pass": "demo" }));
    agent.ok("serial_send", json!({ "command": "sensor", "timeout": 0.1, "on_timeout": "leave" }));
    let sent = agent.status()["tx_bytes"].take();
    for result in [
        agent.ok("serial_capture", json!({ "seconds": 1 })),
        agent.web().post("/api/capture", json!({ "seconds": 1 })).1,
    ] {
        let temperature = &result["fields"]["temp"];
        assert!(
            temperature["count"] == result["lines"] && (1..=60).contains(&result["lines"].as_u64().unwrap()),
            "{result}"
        );
        assert!(temperature["min"].as_f64() > Some(20.0) && text(&result["sample"]).starts_with("temp:"), "{result}");
    }
    has(&agent.status(), json!({ "tx_bytes": sent }));
    assert_eq!(agent.web().post("/api/capture", json!({ "save": "x.csv" })).0, 403);
    fails(&agent.call("serial_capture", json!({ "save": "/etc/x.csv" })), "forbidden", "working folder");
    fails(&agent.call("serial_capture", json!({ "grep": "(" })), "invalid_argument", "grep");
}

#[test]
fn other_lines_and_a_half_line_spoil_nothing_and_are_counted() {
    let bench = Bench::new();
    let (agent, pty) = settled(&bench);
    let rows = "21,40\r\n23,44\r\n".repeat(10);
    pty.prints("time,x\r\n2");
    agent.await_status(|status| status["rx_bytes"] == 9);
    let result =
        capture(&bench, &agent, &pty, json!({}), &format!("\r\n{rows}wifi is up\r\n999\r\n1,2,3\r\n{rows}5,\n"));
    has(&result, json!({ "lines": 40, "skipped": 5 }));
    has(&result["fields"]["1"], json!({ "count": 40, "min": 21, "max": 23, "mean": 22, "last": 23 }));
    assert!(
        result["fields"].as_object().unwrap().len() == 2 && text(&result["warning"]).contains("separator"),
        "{result}"
    );
    assert_eq!(csv_without_times(&bench)[..3], ["1,2", "21,40", "23,44"]);
    pty.receives_nothing();

    let result = capture(&bench, &agent, &pty, json!({}), "mp:1,hum:40\ntemp:21,5;hum:41\ntemp:22,5;hum:42\n");
    assert!(result["fields"]["mp"].is_null() && text(&result["warning"]).contains("decimal comma"), "{result}");
    has(&result["fields"]["temp"], json!({ "mean": 22 }));
}

#[test]
fn a_header_from_just_before_names_the_columns_and_grep_chooses_lines() {
    let bench = Bench::new();
    let (agent, pty) = settled(&bench);
    pty.prints("a;b\r1;2\r");
    agent.await_status(|status| status["rx_bytes"] == 8);
    let result = capture(&bench, &agent, &pty, json!({ "grep": "^3" }), "3;4\r9;9\r3;6\r");
    has(&result["fields"]["b"], json!({ "count": 2, "mean": 5 }));
}

#[test]
fn a_result_stays_small_and_a_devices_names_stay_text_in_the_file() {
    let bench = Bench::new();
    let (agent, pty) = settled(&bench);
    let line = |count: usize, row: usize| {
        let pairs = (0..count).map(|field| format!("acceleration_{field}={:.6}", (row * 7 + field) as f64 / -13.0));
        pairs.collect::<Vec<_>>().join(" ") + "\n"
    };
    let ten = capture(&bench, &agent, &pty, json!({}), &(0..50).map(|row| line(10, row)).collect::<String>());
    assert!(ten.to_string().len() < 2048 && ten["fields"].as_object().unwrap().len() == 10, "{ten}");
    let many = capture(&bench, &agent, &pty, json!({}), &line(100, 1).repeat(2));
    assert!(many["fields"].as_object().unwrap().len() == 32 && text(&many["warning"]).contains("32 fields"), "{many}");

    capture(
        &bench,
        &agent,
        &pty,
        json!({}),
        &"{\"=cmd|' /C calc'!A0\":1,\"a,\\\"b\":-2.5,\"time\":100,\"@x;=1\":0}\n".repeat(2),
    );
    assert_eq!(csv_without_times(&bench)[..2], ["'=cmd|' /C calc'!A0,\"a,\"\"b\",device time,'@x =1", "1,-2.5,100,0"]);
}

#[test]
fn an_unplug_is_named_and_joins_no_halves() {
    let bench = Bench::new();
    let (agent, pty) = settled(&bench);
    agent.ok("serial_capture", json!({ "seconds": 3600 }));
    pty.prints("x:1\nx:2\nx:9");
    agent.await_status(|status| status["rx_bytes"] == 11);
    drop(pty);
    agent.await_status(|status| status["state"] == "unplugged");
    let pty = bench.pty();
    eventually(|| agent.status()["state"] != "unplugged");
    pty.prints("9\nx:3\n");
    agent.await_status(|status| status["rx_bytes"] == 17);
    let result = agent.ok("serial_disconnect", json!({}))["capture_result"].take();
    has(&result["fields"]["x"], json!({ "count": 3, "max": 3 }));
    assert!(text(&result["warning"]).contains("unplugged"), "{result}");
}

#[test]
fn a_capture_that_understood_nothing_keeps_the_file_and_fails_a_scenario() {
    let bench = Bench::new();
    let (agent, pty) = settled(&bench);
    fs::create_dir(bench.path("out")).unwrap();
    fs::write(bench.path("out/data.csv"), "older").unwrap();
    has(&capture(&bench, &agent, &pty, json!({}), "hello\nt:nan\n"), json!({ "lines": 0, "saved": null }));
    assert_eq!(fs::read_to_string(bench.path("out/data.csv")).unwrap(), "older");
    for (extra, code) in [("", 1), ("expect_error = 'mismatch'", 0)] {
        let scenario = format!("port = '{}'\n[[step]]\ntool = 'serial_capture'\nseconds = 0.1\n{extra}", pty.port);
        fs::write(bench.path("s.toml"), scenario).unwrap();
        assert_eq!(bench.run(&["test", "s.toml"]).status.code(), Some(code));
    }
}
