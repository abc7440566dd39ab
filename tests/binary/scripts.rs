//! The `script` tool.

use serde_json::json;

use crate::bytes::opened;
use crate::rig::{Bench, eventually, fails, has};

#[test]
fn expect_waits_for_the_whole_reply() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench, json!({}));
    let steps =
        r#"[{"op":"write","data":"01 02"},{"op":"wait","ms":"1"},{"op":"READ","expect":"aabbcc","timeout":30}]"#;
    let call = agent.start("script", json!({ "port": "tty", "fmt": "HEX", "steps": steps }));
    pty.receives([1, 2]);
    pty.prints([0xAA]);
    pty.receives_nothing();
    pty.prints([0xBB, 0xCC]);
    let expected = json!([
        { "op": "write", "step": 0, "status": "ok", "bytes_written": 2 },
        { "op": "wait", "step": 1, "status": "ok", "ms": 1 },
        { "op": "read", "step": 2, "status": "ok", "data": "AABBCC", "length": 3, "matched": true, "expected": "aabbcc" },
    ]);
    assert_eq!(agent.finish(call), expected);
}

#[test]
fn a_mismatch_ends_the_script_unless_told_to_continue() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench, json!({}));
    for (on_mismatch, status, sent) in [("stop", "error", ""), ("continue", "ok", "go")] {
        pty.prints("N");
        let steps = json!([{ "op": "read", "expect": "OK", "on_mismatch": on_mismatch, "timeout": 30 }, { "op": "write", "data": "go" }]);
        let results = agent.call("script", json!({ "port": "tty", "fmt": "ascii", "steps": steps }));
        has(&results[0], json!({ "status": status, "matched": false, "data": "N" }));
        assert_eq!(pty.drain(), sent.as_bytes());
    }
}

#[test]
fn no_step_runs_when_a_later_one_is_wrong() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench, json!({}));
    for (wrong, code, words) in [
        (json!({ "op": "write", "data": "GG" }), "invalid_argument", "Step 1"),
        (json!({ "op": "read", "expect": "1" }), "invalid_argument", "expect"),
        (json!({ "op": "read", "size": 2 << 20, "exact": true }), "invalid_argument", "buffer_size"),
        (json!({ "op": "jump" }), "invalid_argument", "op"),
        (json!({ "op": "wait" }), "invalid_argument", "ms"),
        (json!({ "op": "flush", "data": "00" }), "invalid_argument", "data"),
        (json!({ "op": "wait", "ms": 1e12 }), "too_large", "ms"),
    ] {
        fails(
            &agent.call("script", json!({ "port": "tty", "steps": [{ "op": "write", "data": "01" }, wrong] }))[0],
            code,
            words,
        );
    }
    fails(
        &agent.call("script", json!({ "port": "tty", "steps": vec![json!({ "op": "flush" }); 10_001] }))[0],
        "too_large",
        "steps",
    );
    pty.receives_nothing();
}

#[test]
fn flush_discards_the_input_also_what_a_pause_held_back() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench, json!({ "buffer_size": 16 }));
    pty.prints([0xEE; 1000]);
    agent.await_status(|status| status["rx_bytes"] == 16);
    let steps = json!([{ "op": "flush" }, { "op": "write", "data": "01" }, { "op": "read", "timeout": 30 }]);
    let call = agent.start("script", json!({ "port": "tty", "steps": steps }));
    pty.receives([1]);
    pty.prints([2]);
    has(&agent.finish(call)[2], json!({ "data": "02" }));
}

#[test]
fn nothing_comes_between_a_scripts_steps() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench, json!({ "write_timeout": 30 }));
    let steps =
        json!([{ "op": "write", "data": "01" }, { "op": "read", "timeout": 30 }, { "op": "write", "data": "02" }]);
    let script = agent.start("script", json!({ "port": "tty", "steps": steps }));
    pty.receives([1]);
    let write = agent.start("write", json!({ "port": "tty", "hex": "FF" }));
    let read = agent.start("read", json!({ "port": "tty", "timeout": 30 }));
    pty.receives_nothing();
    pty.prints([0xAA]);
    pty.receives([2, 0xFF]);
    pty.prints([0xBB]);
    assert_eq!(
        [&agent.finish(script)[1]["data"], &agent.finish(read)["data"], &agent.finish(write)["status"]],
        ["AA", "BB", "ok"]
    );
}

#[test]
fn a_cancelled_script_puts_the_lines_back() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.ok("open", json!({ "port": "loop://" }));
    let dtr = || agent.ok("serial_control", json!({ "action": "lines" }))["dtr"] == true;
    let steps = json!([{ "op": "lines", "dtr": false }, { "op": "wait", "ms": 99_000 }]);
    let call = agent.start("script", json!({ "port": "loop://", "steps": steps }));
    eventually(|| !dtr());
    fails(&agent.call("open", json!({ "port": "loop://", "dtr": true })), "settings_differ", "dtr");
    agent.cancel(call);
    eventually(dtr);
}

#[test]
fn a_mismatch_says_that_the_frame_began_as_expected() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.ok("open", json!({ "port": "loop://" }));
    for (expect, began_so) in [("81", true), ("82", false)] {
        let read = json!({ "op": "read", "expect": expect, "size": 4, "exact": true, "timeout": 30 });
        let steps = json!([{ "op": "flush" }, { "op": "write", "data": "8100002A" }, read]);
        let result = agent.call("script", json!({ "port": "loop://", "steps": steps }))[2].take();
        has(&result, json!({ "code": "mismatch" }));
        assert_eq!(result["message"].to_string().contains("began so, and has 3 bytes more"), began_so, "{result}");
    }
}
