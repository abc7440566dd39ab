//! The human wins.

use serde_json::json;

use crate::rig::{Bench, eventually, fails, has, text};

#[test]
fn an_agent_neither_joins_nor_erases_a_half_typed_line() {
    for program in ["sh", "bash"] {
        let bench = Bench::new();
        let (agent, shell) = bench.shell(program);
        let mut page = agent.web().page(&shell.port);
        page.types("echo mi");
        agent.await_status(|status| status["typing"] == true);
        fails(&agent.call("serial_send", json!({ "command": "echo agent", "timeout": 1 })), "busy", "half-typed");
        let call = agent.start("serial_send", json!({ "command": "echo agent", "timeout": 30 }));
        page.types("ne\r");
        let result = agent.finish(call);
        has(&result, json!({ "output": "agent", "exit_code": 0 }));
        assert!(text(&result["unseen"]).ends_with("echo mine\nmine"), "{result}");
    }
}

#[test]
fn a_line_that_the_person_erased_is_free_again() {
    let bench = Bench::new();
    let (agent, shell) = bench.shell("bash");
    let mut page = agent.web().page(&shell.port);
    for erase in ["\x7f\x7f", "\x15", "\x03", "\x17"].repeat(5) {
        page.types("rm");
        agent.await_status(|status| status["typing"] == true);
        page.types(erase);
        has(&agent.send("echo free"), json!({ "output": "free", "exit_code": 0 }));
    }
}

#[test]
fn keys_during_a_command_go_through_are_flagged_and_turn_off_ctrl_c() {
    let bench = Bench::new();
    let (agent, shell) = bench.shell("sh");
    let mut page = agent.web().page(&shell.port);
    let call = agent.start("serial_send", json!({ "command": "cat", "timeout": 3 }));
    agent.await_status(|status| status["state"] == "running");
    page.types("hello\r");
    let expected = json!({ "code": "timeout", "output": "hello\nhello", "person_typed": true, "state": "running" });
    has(&agent.finish(call), expected);
    page.types("\x04");
    has(&agent.ok("serial_read", json!({ "timeout": 30 })), json!({ "exit_code": 0 }));
}

#[test]
fn after_a_takeover_agents_can_read_but_not_write() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let mut page = agent.web().page(&pty.port);
    has(&page.call("take_over", json!({ "taken": true })), json!({ "status": "ok" }));
    for (tool, arguments) in [
        ("serial_send", json!({ "command": "a" })),
        ("serial_raw", json!({ "data": "\\x03" })),
        ("serial_wait_send", json!({ "wait_for": "a", "trigger": "a" })),
        ("serial_control", json!({ "action": "release" })),
        ("write", json!({ "port": pty.port, "hex": "00" })),
    ] {
        fails(&agent.call(tool, arguments), "taken_over", "hand it back");
    }
    agent.ok("serial_read", json!({}));
    page.types("p\r");
    pty.receives("p\r");
    page.call("take_over", json!({ "taken": false }));
    agent.ok("serial_raw", json!({ "data": "a" }));
    pty.receives("a");
}

#[test]
fn an_agent_does_not_end_a_takeover_by_reconnecting_or_by_a_header() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    agent.web().page(&pty.port).call("take_over", json!({ "taken": true }));
    fails(&agent.call("serial_disconnect", json!({})), "taken_over", "hand it back");
    assert_eq!(agent.web().request("POST", "/api/raw", &[("Uartist-Person", "1")], r#"{"data":"x"}"#).status(), 409);
    pty.receives_nothing();
}

#[test]
fn a_line_begun_between_an_agents_lines_is_left_alone() {
    let bench = Bench::new();
    let (agent, shell) = bench.shell("bash");
    let mut page = agent.web().page(&shell.port);
    let call = agent.start("serial_send", json!({ "command": "echo one\necho two", "line_delay_ms": 3000 }));
    eventually(|| agent.log().contains(&"one".to_owned()));
    page.types("echo half");
    has(&agent.finish(call), json!({ "code": "incomplete", "output": "one" }));
    page.types("\r");
    eventually(|| agent.log().contains(&"half".to_owned()));
}

#[test]
fn an_agent_does_not_type_its_line_again_while_a_persons_key_waits() {
    let bench = Bench::new();
    let (agent, shell) = bench.shell("bash");
    agent.ok("serial_send", json!({ "command": "true" }));
    let mut page = agent.web().page(&shell.port);
    shell.hold_output();
    let call = agent.start("serial_send", json!({ "command": "echo a stalled line" }));
    eventually(|| shell.held_output().contains("echo"));
    shell.pass_output(3);
    page.types("x");
    fails(&agent.finish(call), "busy", "A person began to type");
    shell.release_output();
    agent.await_status(|status| status["typing"] == true);
}
