//! Passwords that are typed at a real shell.

use serde_json::json;

use crate::rig::{Agent, Bench, eventually, fails, has};

const PASSWORD: &str = "letmein-2024!";

#[track_caller]
fn is_nowhere(bench: &Bench, agent: &Agent) {
    bench.stdout(&["record", "recording"]);
    let history = agent.ok("history", json!({ "port": agent.status()["port"], "limit": 2000 })).to_string();
    let texts = [agent.log().concat(), std::fs::read_to_string(bench.path("recording")).unwrap()];
    assert!(texts.iter().all(|text| !text.contains("letmein")), "{texts:?}");
    assert!(!history.contains(&const_hex::encode_upper("letmein")));
}

#[test]
fn masking_changes_nothing_but_the_password() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    has(&agent.send("read -sp 'Password: ' a; echo Welcome to the router"), json!({ "state": "password" }));
    has(&agent.send(PASSWORD), json!({ "output": "Welcome to the router", "exit_code": 0, "uncertain": null }));
    is_nowhere(&bench, &agent);
}

#[test]
fn an_echo_after_other_lines_is_masked() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    agent.send(r#"read -sp 'Password: ' a; printf '\nlink up\n%s\nsaid %s twice\n' "$a" "$a""#);
    has(&agent.send(PASSWORD), json!({ "output": "link up\n*************\nsaid ************* twice" }));
    is_nowhere(&bench, &agent);
}

#[test]
fn a_password_is_not_sent_once_its_question_has_gone() {
    for (tool, argument) in [("serial_send", "command"), ("serial_raw", "data")] {
        let bench = Bench::new();
        let ((agent, shell), watcher) = (bench.shell("bash"), bench.agent_named("watcher"));
        has(&agent.send("read -t 2 -sp 'Password: ' a"), json!({ "state": "password" }));
        eventually(|| watcher.ok("serial_status", json!({ "port": shell.port }))["state"] == "prompt");
        fails(&agent.call(tool, json!({ argument: PASSWORD })), "mismatch", "has gone");
        has(&agent.send("echo next"), json!({ "output": "next" }));
        is_nowhere(&bench, &agent);
    }
}
