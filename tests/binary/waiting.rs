//! `serial_wait_send`, and waiting with `serial_read`.

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, fails, has, text};

fn arm(agent: &Agent, arguments: Value) -> u64 {
    let call = agent.start("serial_wait_send", arguments);
    agent.await_status(|status| status["waiting"].is_array());
    call
}

#[test]
fn it_arms_before_the_trigger_matches_across_reads_and_fires_once() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("Hit any key\r\nHit any key");
    agent.await_status(|status| status["rx_bytes"] == 24);
    let call = arm(&agent, json!({ "wait_for": "Hit any key", "send_data": " ", "trigger": "reset\\r" }));
    pty.receives("reset\r");
    pty.prints("\r\nHit an");
    pty.receives_nothing();
    pty.prints("y key:  2 \rHit any key:  1 ");
    has(&agent.finish(call), json!({ "status": "ok", "matched": true }));
    pty.prints("\rHit any key:  0 ");
    assert_eq!(pty.drain(), b" ");
}

#[test]
fn without_a_trigger_the_waiting_line_matches_and_older_lines_do_not() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("old\r\nname: ");
    agent.await_status(|status| status["rx_bytes"] == 11);
    let missed = agent.call("serial_wait_send", json!({ "wait_for": "old", "send_data": "x", "timeout": 0.3 }));
    has(&missed, json!({ "code": "timeout", "matched": false }));
    pty.receives_nothing();
    for (data, enter, sent) in [
        ("admin", None, "admin\r"),
        (" ", None, " "),
        ("\\x03", None, "\x03"),
        ("admin\\r", None, "admin\r"),
        ("admin", Some(false), "admin"),
        ("", Some(true), "\r"),
    ] {
        agent
            .ok("serial_wait_send", json!({ "wait_for": "n.me: $", "regex": true, "send_data": data, "enter": enter }));
        assert_eq!(pty.drain(), sent.as_bytes());
    }
}

#[test]
fn a_key_is_repeated_until_the_pattern_and_a_final_pattern_is_awaited() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let arguments = json!({ "repeat": "\\e", "wait_for": "=> ", "send_data": "boot", "then_wait_for": "login: " });
    let call = arm(&agent, arguments);
    pty.receives("\x1b\x1b\x1b");
    pty.prints("=> ");
    assert_eq!(String::from_utf8(pty.drain()).unwrap().trim_start_matches('\x1b'), "boot\r");
    pty.prints("boot\r\nLinux\r\nlogin: ");
    has(&agent.finish(call), json!({ "status": "ok", "output": "=> boot\nLinux\nlogin: " }));
}

#[test]
fn an_armed_wait_holds_no_turn_and_a_cancelled_one_never_fires() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    let call = arm(&agent, json!({ "wait_for": "cue42", "send_data": "echo fired" }));
    has(&agent.send("echo hi"), json!({ "output": "hi" }));
    agent.cancel(call);
    agent.await_status(|status| status["waiting"].is_null());
    has(&agent.send("echo cue$((6*7)); sleep 0.3"), json!({ "output": "cue42" }));
}

#[test]
fn a_read_waits_for_a_pattern_and_gives_each_line_once() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("one\r\n");
    let call = agent.start("serial_read", json!({ "wait_for": "two", "timeout": 30 }));
    agent.await_status(|status| status["waiting"].is_array());
    pty.prints("two\r\n");
    has(&agent.finish(call), json!({ "output": "one\ntwo", "matched": true, "next": 8 }));
    has(
        &agent.call("serial_read", json!({ "wait_for": "two", "timeout": 0.2 })),
        json!({ "code": "timeout", "output": "" }),
    );
    has(&agent.ok("serial_read", json!({ "from": 4 })), json!({ "output": "two" }));
    has(&agent.call("serial_read", json!({ "from": 9 })), json!({ "code": "invalid_argument" }));
    pty.receives_nothing();
}

#[test]
fn a_read_that_waits_for_a_prompt_it_has_seen_is_told_so() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("board login: ");
    agent.ok("serial_read", json!({ "wait_for": "login:", "timeout": 30 }));
    fails(&agent.call("serial_read", json!({ "wait_for": "login:", "timeout": 0.2 })), "timeout", "is not new");
    let other = agent.call("serial_read", json!({ "wait_for": "Password:", "timeout": 0.2 }));
    assert!(text(&other["message"]).ends_with("0.2 s."), "{other}");
}

#[test]
fn the_echo_of_a_command_is_no_cue() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let call = arm(&agent, json!({ "wait_for": "Continue", "send_data": "y" }));
    for padding in [String::new(), "x".repeat(300)] {
        has(&agent.send(&format!("true Continue {padding}; echo once")), json!({ "output": "once", "unseen": null }));
    }
    let asking = agent.send("stty -echo; printf Cont''inue; read answer; stty echo; echo $answer");
    has(&asking, json!({ "output": "Continuey", "exit_code": 0 }));
    has(&agent.finish(call), json!({ "status": "ok" }));
}

#[test]
fn an_answer_that_a_person_held_up_is_not_sent_late() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let mut page = agent.web().page(&pty.port);
    let call = arm(&agent, json!({ "wait_for": "cue", "send_data": "y" }));
    page.types("a");
    pty.receives("a");
    pty.prints("a cue");
    pty.receives_nothing();
    pty.prints("\r\nelsewhere");
    agent.await_status(|status| status["rx_bytes"] == 16);
    page.types("\r");
    has(&agent.finish(call), json!({ "code": "busy", "matched": true }));
    assert_eq!(pty.drain(), b"\r");
}

#[test]
fn a_password_is_a_secret_before_its_colon_and_after_a_stray_line() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("Password");
    agent.ok("serial_wait_send", json!({ "wait_for": "assword", "send_data": "hunter2" }));
    pty.receives("hunter2\r");
    pty.prints(": \r\nPassword: ");
    agent.await_status(|status| status["state"] == "password");
    pty.prints("[  OK  ] Started a service.\r\n");
    agent.await_status(|status| status["state"] != "password");
    agent.ok("serial_raw", json!({ "data": "hunter2\\r" }));
    agent.ok("serial_raw", json!({ "data": "plain" }));
    let history = agent.ok("history", json!({ "port": pty.port })).to_string();
    assert!(!history.contains("68756E74657232") && history.contains("706C61696E"), "{history}");
}

#[test]
fn no_wait_matches_the_echo_of_what_was_sent() {
    for program in ["bash", "dash"] {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell(program);
        let long = format!("false {} && echo PASS\\r", "x".repeat(185));
        for trigger in ["false && echo PASS\\r", &long] {
            let waited =
                agent.call("serial_wait_send", json!({ "trigger": trigger, "wait_for": "PASS", "timeout": 0.7 }));
            has(&waited, json!({ "code": "timeout", "matched": false }));
        }
        agent.ok("serial_raw", json!({ "data": "sleep 0.2\\rfalse && echo PASS\\r" }));
        has(&agent.call("serial_read", json!({ "wait_for": "PASS", "timeout": 1.5 })), json!({ "code": "timeout" }));
        let arguments =
            json!({ "trigger": "true && echo PASS || echo FAIL\\r", "wait_for": "PASS", "fail_on": "FAIL" });
        assert!(text(&agent.ok("serial_wait_send", arguments)["output"]).contains("\nPASS"));
    }
}

#[test]
fn a_read_from_the_start_finds_no_echo_of_earlier_commands_and_loses_no_output_between_them() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let read =
        |wait_for| agent.call("serial_read", json!({ "wait_for": wait_for, "regex": true, "from": 0, "timeout": 0.5 }));
    for command in ["false && echo PASS", "false && echo PASS again", "echo FINE", "false && echo FINE PASS"] {
        agent.send(command);
    }
    has(&read("PASS"), json!({ "code": "timeout" }));
    has(&read("^FINE"), json!({ "matched": true }));
    has(&read("FINE"), json!({ "matched": true }));
}

#[test]
fn an_editors_mode_that_a_program_left_on_hides_no_output() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    agent.send(r"printf '\033[?2004h\033]133;A\007'");
    agent.ok("serial_wait_send", json!({ "trigger": "true && echo PASS\r", "wait_for": "PASS", "timeout": 30 }));
    agent.ok("serial_read", json!({ "wait_for": "PASS", "from": 0, "timeout": 5 }));
}

#[test]
fn no_wait_matches_an_echo_that_wraps_or_scrolls_sideways() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let words: String = (0..50).map(|number| format!("w{number}_")).collect();
    for scrolls in ["off", "on"] {
        agent.send(&format!("bind 'set horizontal-scroll-mode {scrolls}'"));
        for (program, is_printed) in [("false", false), ("true", true)] {
            let trigger = format!("{program} {words} && echo PASS\\r");
            let timeout = if is_printed { 30.0 } else { 0.7 };
            let waited =
                agent.call("serial_wait_send", json!({ "trigger": trigger, "wait_for": "PASS", "timeout": timeout }));
            has(&waited, json!({ "matched": is_printed }));
        }
    }
}

#[test]
fn an_answer_that_repeats_what_was_sent_is_no_echo() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    for (trigger, wait_for, answer) in [
        ("LED ON GREEN\r", "LED ON", "ACK LED ON GREEN\r\n"),
        ("STATUS\r", "STATUS OK", "STATUS OK\r\n"),
        ("reboot\r", "rebooting", "rebooting\r\n"),
        ("h", "help", "help menu\r\n"),
        ("y", "ready", "ready"),
        ("reboot\r", "reboot", "\r\nreboot\r\nreboot: now\r\n"),
    ] {
        let call = arm(&agent, json!({ "trigger": trigger, "wait_for": wait_for, "timeout": 20 }));
        pty.receives(trigger);
        pty.prints(answer);
        has(&agent.finish(call), json!({ "status": "ok" }));
    }
    // A message in the middle of an echo leaves it one.
    let call = arm(&agent, json!({ "trigger": "false && echo PASS\\r", "wait_for": "PASS", "timeout": 1 }));
    pty.receives("false && echo PASS\r");
    pty.prints("false && e[    5.000000] eth0: up\r\ncho PASS\r\n");
    has(&agent.finish(call), json!({ "code": "timeout" }));
}

#[test]
fn fail_on_and_on_crash_end_any_wait_and_nothing_is_answered() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    for tool in ["serial_wait_send", "serial_read"] {
        for (mut arguments, printed, code) in [
            (json!({ "fail_on": "FAIL +[0-9]", "regex": true }), "FAIL 3: rtc\r\nDONE\r\n", "mismatch"),
            (json!({ "fail_on": "FAIL" }), "DONE with 1 FAIL\r\n", "mismatch"),
            (json!({ "on_crash": "stop" }), "rst:0x1 (POWERON)\r\nabort() was called\r\n", "crashed"),
        ] {
            arguments["wait_for"] = "DONE".into();
            arguments["timeout"] = 30.into();
            if tool == "serial_wait_send" {
                arguments["send_data"] = "next".into();
            }
            let call = agent.start(tool, arguments);
            agent.await_status(|status| status["waiting"].is_array());
            pty.prints(printed);
            has(&agent.finish(call), json!({ "code": code, "matched": false }));
        }
    }
    pty.receives_nothing();
    // A wait sits through a crash unless it is told not to.
    let call = arm(&agent, json!({ "wait_for": "DONE", "fail_on": "FAIL" }));
    pty.prints("rst:0x1 (POWERON)\r\nabort() was called\r\nrst:0xc (SW_CPU_RESET)\r\nDONE\r\nFAIL\r\n");
    has(&agent.finish(call), json!({ "status": "ok", "matched": true }));
}

#[test]
fn a_wait_reads_lines_as_the_terminal_shows_them_and_joins_nothing_that_stands_apart() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    for (printed, wait_for, fail_on, code, words) in [
        ("[      ] net\r[FAILED\r\nDONE\r\n", "DONE", r"\[FAILED\] net", "mismatch", "\"[FAILED] net\""),
        ("a\x1b[1Cb\r\nDONE\r\n", "DONE", "a b", "mismatch", "\"a b\""),
        ("test FAIL\r\x1b[Ktest retry\r\n", "DONE", "FAIL", "mismatch", "\"test FAIL\""),
        ("Result:\x1b[5CPASS\r\n", "Result:PASS", "never", "timeout", ""),
        ("10\r20\r\n", "1020", "never", "timeout", ""),
        ("Result:\x1b[5CPASS\r\n", "Result: {5}PASS", "never", "", ""),
        ("net\x1b[20G[ OK ]\r\nnext FAILED\r\n", r"net +\[ OK \]", "FAILED", "", ""),
        ("DONE\r\na\x1b[1Cb\r\n", "DONE", "a b", "", ""),
        ("one\r\r\n\rtwo\n\r", r"^one\ntwo$", "never", "", ""),
    ] {
        let timeout = if code == "timeout" { 1 } else { 30 };
        let call = arm(&agent, json!({ "wait_for": wait_for, "fail_on": fail_on, "regex": true, "timeout": timeout }));
        pty.prints(printed);
        let result = agent.finish(call);
        if code.is_empty() {
            has(&result, json!({ "status": "ok" }))
        } else {
            fails(&result, code, words)
        }
        pty.prints("END\r\n");
        agent.ok("serial_read", json!({ "wait_for": "END", "timeout": 30 }));
    }
}

#[test]
fn the_output_has_the_rest_of_the_line_but_the_answer_does_not_wait_for_it() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let call = agent.start("serial_read", json!({ "wait_for": "ERROR", "timeout": 30 }));
    agent.await_status(|status| status["waiting"].is_array());
    pty.prints("app: ERROR ");
    agent.await_status(|status| status["rx_bytes"] == 11);
    pty.prints("no sensor\r\n");
    has(&agent.finish(call), json!({ "output": "app: ERROR no sensor" }));

    let call = arm(&agent, json!({ "wait_for": "ERROR", "send_data": "\\x03" }));
    pty.prints("app: ERROR ");
    pty.receives("\x03");
    pty.prints("again\r\n");
    has(&agent.finish(call), json!({ "output": "app: ERROR again" }));
}

#[test]
fn on_a_loopback_plug_what_was_sent_is_what_is_waited_for() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.connect("loop://", json!({}));
    agent.ok("serial_wait_send", json!({ "trigger": "hello there\\r\\n", "wait_for": "hello" }));
}

#[test]
fn a_costly_pattern_matches_what_came_in_time_however_long_the_search_takes() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let flood: String = (0..20_000).map(|_| fastrand::choice(['a', 'b']).unwrap()).collect();
    pty.prints(format!("{flood}a{}!\r\n", "b".repeat(100)));
    agent.await_status(|status| status["rx_bytes"] == 20_104);
    has(&agent.ok("serial_read", json!({ "wait_for": "a[ab]{100}!", "regex": true })), json!({ "matched": true }));
}
