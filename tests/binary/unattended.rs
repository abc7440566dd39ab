//! A bench with no agent there: `keep_open`, `relogin`, `boots`, and logs of closed ports.

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Pty, eventually, fails, has, text};

const BOOT: &str = "\r\n[    0.000000] Linux version 6.1.0\r\n\r\nboard login: ";

fn boots(agent: &Agent) -> Value {
    agent.ok("serial_log", json!({ "boots": true }))
}

#[test]
fn a_kept_port_outlasts_its_agent_logs_in_again_and_tells_the_next_one_of_the_night() {
    let bench = Bench::new();
    bench.configure("linger_seconds = 0");
    let agent = bench.agent();
    agent.connect("demo", json!({ "login_user": "root", "login_pass": "demo", "keep_open": true, "relogin": true }));
    agent.ok("serial_send", json!({ "command": "sleep 1; panic", "timeout": 0.1, "on_timeout": "leave" }));
    drop(agent);
    eventually(|| bench.stdout(&["log"]).contains(">>> logged in again as root"));

    let agent = bench.agent();
    let night = boots(&agent);
    has(&night, json!({ "boot_count": 2, "crash_count": 1, "lines": [] }));
    assert!(text(&night["boots"][0]["crash"]).contains("Kernel panic"), "{night}");
    assert!(night["boots"][1]["at"].is_string() && night["boots"][1]["seconds"].as_f64() >= Some(2.0), "{night}");
    assert!(text(&night["job"]).starts_with("`sleep 1; panic`") && text(&night["job"]).contains("ended in a crash"));
    agent.connect("demo", json!({}));
    has(&agent.send("whoami"), json!({ "output": "root", "exit_code": 0 }));
    // A command that comes during the boot waits for the login.
    agent.ok("serial_control", json!({ "action": "reset", "wait_for": "U-Boot" }));
    has(&agent.send("whoami"), json!({ "output": "root", "exit_code": 0 }));
    // Whoever logs out means to.
    has(&agent.send("exit"), json!({ "state": "login" }));
    has(&agent.ok("serial_read", json!({ "timeout": 1 })), json!({ "state": "login" }));
    // It has only visited the bench, and is told how to close it.
    let left = agent.ok("serial_disconnect", json!({}));
    assert!(left["open_by"] == json!(["keep_open"]) && text(&left["warning"]).contains(r#"{"port":"demo"}"#), "{left}");
    has(&agent.ok("serial_disconnect", json!({ "port": "demo" })), json!({ "open_by": null }));
    has(&agent.status(), json!({ "connected": false }));
    has(&boots(&agent), json!({ "boot_count": 3 }));
}

fn answer_login(pty: &Pty, verdict: &str) {
    pty.receives("root");
    pty.prints("root");
    pty.receives("\r");
    pty.prints("\r\nPassword: ");
    pty.receives("s3cret!\r");
    pty.prints(verdict);
}

#[test]
fn a_refused_password_is_not_tried_again() {
    for (tool, arguments) in [("serial_read", json!({})), ("serial_send", json!({ "command": "uname -a" }))] {
        let bench = Bench::new();
        let (agent, pty) = bench.console();
        pty.prints(BOOT);
        agent.await_status(|status| status["state"] == "login");
        let login = json!({ "port": pty.port, "login_user": "root", "login_pass": "s3cret!", "relogin": true, "device": "zephyr" });
        let connecting = agent.start("serial_connect", login);
        answer_login(&pty, "\r\nuart:~$ ");
        has(&agent.finish(connecting), json!({ "status": "ok" }));
        pty.prints(BOOT);
        answer_login(&pty, "\r\nLogin incorrect\r\nboard login: ");
        eventually(|| agent.log().iter().any(|line| line.contains("could not log in again")));
        pty.prints(BOOT);
        let next = agent.call(tool, arguments);
        assert!(text(&next["warning"]).contains("`relogin` is off"), "{next}");
        agent.await_status(|status| status["state"] == "login");
        pty.receives_nothing();
    }
}

#[test]
fn the_log_of_a_closed_port_reads_and_a_reconnect_names_the_gap() {
    let bench = Bench::new();
    bench.configure("linger_seconds = 0");
    let (agent, pty) = bench.console();
    pty.prints("the job began\r\n");
    agent.await_status(|status| status["rx_bytes"] == 15);
    drop(agent);
    eventually(|| pty.is_free());
    bench.stdout(&["stop"]);

    let agent = bench.agent();
    for arguments in [json!({}), json!({ "port": pty.port })] {
        let log = agent.ok("serial_log", arguments);
        assert!(
            log["lines"].to_string().contains("the job began") && text(&log["warning"]).contains("is closed"),
            "{log}"
        );
    }
    fails(&agent.call("serial_log", json!({ "port": "demo" })), "not_connected", "demo");
    let warning = agent.connect(&pty.port, json!({}))["warning"].take();
    assert!(text(&warning).contains("nothing was logged since") && text(&warning).contains("keep_open"), "{warning}");
    agent.ok("serial_disconnect", json!({}));
    has(&agent.connect(&pty.port, json!({})), json!({ "warning": null }));
}

#[test]
fn a_job_that_was_left_is_logged_with_its_exit_code_and_a_quoted_boot_is_none() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    std::fs::write(bench.path("old.log"), "U-Boot 2024.01\nStarting kernel ...\nKernel panic - not syncing: old\n")
        .unwrap();
    std::fs::write(bench.path("job"), "while read -r line; do echo \"$line\"; sleep 0.4; done <old.log; exit 7")
        .unwrap();
    agent.ok(
        "serial_send",
        json!({ "command": "head -2 old.log; sh -c 'sleep 1; exit 7'", "timeout": 0.1, "on_timeout": "leave" }),
    );
    eventually(|| text(&boots(&agent)["job"]).contains("exited with 7"));
    agent.send("sed -i 3d old.log");
    agent.ok("serial_send", json!({ "command": "sh job", "timeout": 0.1, "on_timeout": "leave" }));
    agent.await_status(|status| status["state"] == "prompt");
    has(&boots(&agent), json!({ "boot_count": 0, "crash_count": 0, "boots": [], "lines": [] }));
}

#[test]
fn a_login_waits_for_a_boot_and_with_a_timeout_for_a_silent_board() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    let login = json!({ "port": pty.port, "web_port": 0, "login_user": "root", "login_pass": "s3cret!", "device": "zephyr", "timeout": 50 });
    let connecting = agent.start("serial_connect", login);
    // More than the three tries after which a silent board is given up.
    let mut enters = 0;
    while enters < 4 {
        enters += usize::from(pty.take(1) == b"\r");
    }
    pty.prints("U-Boot 2024.01\r\n\r\nStarting kernel ...\r\n");
    pty.drain();
    pty.prints(BOOT);
    answer_login(&pty, "\r\nuart:~$ ");
    has(&agent.finish(connecting), json!({ "status": "ok", "state": "prompt" }));
}

#[test]
fn a_wait_sits_out_a_reboot_whose_command_has_returned() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let boot = r"printf '\n[    0.000000] Linux version 6.1.0\nboard login: '";
    std::fs::write(bench.path("boot"), format!("sleep 1; {boot}")).unwrap();
    agent.send("reboot() { sleep 0.2; (sh boot &); }");
    agent.ok("serial_send", json!({ "command": "reboot", "timeout": 0, "on_timeout": "leave" }));
    has(&agent.ok("serial_read", json!({ "wait_for": "login: ", "timeout": 30 })), json!({ "matched": true }));
}

#[test]
fn a_bench_closes_with_the_caller_who_kept_it_open_and_a_killed_hub_leaves_word_of_the_gap() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.connect(&pty.port, json!({ "keep_open": true }));
    agent.log();
    rustix::process::kill_process(bench.hub(), rustix::process::Signal::KILL).unwrap();
    eventually(|| pty.is_free());

    let agent = bench.agent();
    assert!(text(&agent.ok("serial_log", json!({}))["warning"]).contains("has a gap after"));
    assert!(text(&agent.connect(&pty.port, json!({ "keep_open": true }))["warning"]).contains("has a gap after"));
    assert!(agent.log()[2].starts_with(">>> The log has a gap after"), "{:?}", agent.log());
    has(&agent.ok("serial_disconnect", json!({})), json!({ "open_by": null, "warning": null }));
}
