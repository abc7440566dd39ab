//! The protocol itself.

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, eventually, fails, has, text};

fn tools(agent: &Agent) -> Vec<Value> {
    serde_json::from_value(agent.response(agent.request("tools/list", json!({})))["result"]["tools"].take()).unwrap()
}

#[test]
fn every_revision_with_a_handshake_is_spoken() {
    let bench = Bench::new();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let agent = Agent::spawn(bench.command(&["mcp"]));
        has(&agent.initialize("test", revision), json!({ "protocolVersion": revision }));
        has(&agent.call("serial_status", json!({})), json!({ "status": "ok", "connected": false }));
    }
}

#[test]
fn the_stateless_revision_is_spoken() {
    let bench = Bench::new();
    let agent = Agent::spawn(bench.command(&["mcp"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "stateless", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let call = |name, arguments| {
        agent.finish(agent.request("tools/call", json!({ "name": name, "arguments": arguments, "_meta": meta })))
    };
    has(&call("open", json!({ "port": "loop://" })), json!({ "status": "ok" }));
    has(&call("serial_status", json!({})), json!({ "open_by": ["stateless"] }));
}

#[test]
fn the_tool_list_is_small_plainly_typed_and_needs_no_hub() {
    fn assert_plain(schema: &Value) {
        assert!(schema["type"].is_string(), "{schema}");
        let known =
            ["type", "description", "default", "enum", "properties", "required", "items", "additionalProperties"];
        assert!(schema.as_object().unwrap().keys().all(|key| known.contains(&key.as_str())), "{schema}");
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|all| all.values())
            .chain(schema.get("items"))
            .for_each(assert_plain);
    }
    let bench = Bench::new();
    let tools = tools(&bench.agent());
    assert_eq!(tools.len(), 22);
    assert!(json!(tools).to_string().len() < 14_000, "{}", json!(tools).to_string().len());
    tools.iter().for_each(|tool| assert_plain(&tool["inputSchema"]));
    assert!(!bench.path("home/hub.json").exists());
}

#[test]
fn one_family_of_tools_can_be_chosen() {
    let bench = Bench::new();
    for (family, count, other) in [("console", 13, "open"), ("bytes", 9, "serial_status")] {
        let agent = Agent::spawn(bench.command(&["mcp", "--tools", family]));
        agent.initialize("test", "2025-11-25");
        assert_eq!(tools(&agent).len(), count);
        assert!(agent.response(agent.start(other, json!({})))["error"].is_object());
    }
}

#[test]
fn results_come_as_text_and_as_structure_and_only_console_errors_are_flagged() {
    let bench = Bench::new();
    let agent = bench.agent();
    let result = |tool, arguments| agent.response(agent.start(tool, arguments))["result"].take();
    for (tool, arguments, is_error) in
        [("serial_send", json!({ "command": "a" }), true), ("read", json!({ "port": "x" }), false)]
    {
        let result = result(tool, arguments);
        assert_eq!(result["isError"], is_error);
        assert_eq!(text(&result["content"][0]["text"]), result["structuredContent"].to_string());
        fails(&result["structuredContent"], "not_connected", "Call ");
    }
    assert!(result("list_ports", json!({}))["structuredContent"]["result"].is_array());
}

#[test]
fn arguments_are_read_as_models_type_them_and_wrong_ones_are_named() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.connect(&pty.port, json!({ "baudrate": "9600", "parity": "None", "device": "AUTO", "prompt_regex": null }));
    has(&agent.status(), json!({ "baudrate": 9600, "settings": "8N1" }));
    for (tool, arguments, code, words) in [
        ("serial_send", json!({ "cmd": "ls" }), "invalid_argument", "cmd"),
        ("serial_send", json!({}), "invalid_argument", "command"),
        ("serial_send", json!({ "command": "ls", "on_timeout": "kill" }), "invalid_argument", "on_timeout"),
        ("serial_send", json!({ "command": "ls", "timeout": -1 }), "invalid_argument", "timeout"),
        ("serial_send", json!({ "command": "ls\u{3}" }), "invalid_argument", "serial_raw"),
        ("serial_send", json!({ "command": "x".repeat(300_000) }), "too_large", "command"),
        ("serial_raw", json!({ "data": "a\\xZZ" }), "invalid_argument", "data"),
        (
            "serial_wait_send",
            json!({ "wait_for": "(", "regex": "true", "trigger": "a" }),
            "invalid_argument",
            "wait_for",
        ),
        (
            "serial_wait_send",
            json!({ "wait_for": "(\\w{900}){900}", "regex": true, "trigger": "a" }),
            "too_large",
            "wait_for",
        ),
    ] {
        fails(&agent.call(tool, arguments), code, words);
    }
    pty.receives_nothing();
}

#[test]
fn a_long_wait_reports_progress_blocks_nothing_and_can_be_cancelled() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    let arguments = json!({ "command": "sleep 99", "timeout": 99 });
    let call = agent.request(
        "tools/call",
        json!({ "name": "serial_send", "arguments": arguments, "_meta": { "progressToken": "p" } }),
    );
    assert_eq!(agent.take(|message| message["method"] == "notifications/progress")["params"]["progressToken"], "p");
    agent.await_status(|status| status["busy"] == "test-agent: sleep 99" && status["state"] == "running");
    agent.cancel(call);
    has(&agent.send("echo $?"), json!({ "output": "130" }));
}

#[test]
fn the_server_exits_when_its_input_closes_even_during_a_call() {
    let bench = Bench::new();
    let (mut agent, _pty) = bench.console();
    agent.start("serial_wait_send", json!({ "wait_for": "never", "timeout": 600 }));
    agent.await_status(|status| status["waiting"].is_array());
    agent.input.lock().take();
    eventually(|| agent.process.0.try_wait().unwrap().is_some_and(|status| status.success()));
}
