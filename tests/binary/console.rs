//! `serial_send`, `serial_read` and `serial_screen` at real shells.

use serde_json::json;

use crate::rig::{Bench, Shell, eventually, fails, has, text};

const SHELLS: [&str; 2] = ["sh", "bash"];

#[test]
fn commands_return_exactly_their_output_and_exit_code() {
    for program in SHELLS {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell(program);
        let long = "x".repeat(295);
        for (command, output, code) in [
            ("echo hi", "hi", 0),
            ("printf abc", "abc", 0),
            ("(exit 42)", "", 42),
            ("printf 'a # '; sleep 1; echo b", "a # b", 0),
            ("printf 'board$ '; sleep 1; echo b", "board$ b", 0),
            (&format!("echo {long}"), &long, 0),
            ("echo 中文 'é'", "中文 é", 0),
            (r"printf '10%%\r20%%\r30%%\n\033[31mred\033[m\ta \n\n'", "30%\nred\ta \n", 0),
            ("cat <<'E'\na\t$b\n\n  c\nE", "a\t$b\n\n  c", 0),
            (r"printf '%s\n' 'a\r\x03'", r"a\r\x03", 0),
        ] {
            let expected = json!({ "status": "ok", "output": output, "state": "prompt", "exit_code": code });
            let mut result = agent.send(command);
            result.as_object_mut().unwrap().shift_remove("elapsed");
            assert_eq!(result, expected, "{program}: {command}");
        }
        let expected =
            json!({ "status": "ok", "output": "1\n2", "state": "prompt", "exit_code": 1, "failed_lines": [4] });
        assert_eq!(agent.send("for n in 1 2; do\r\necho $n\r\ndone\r\nfalse\r\n"), expected, "{program}");
    }
}

#[test]
fn a_command_of_any_length_near_the_margin_is_not_in_its_output() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    for length in (180..195).chain(380..395) {
        let word = "y".repeat(length);
        has(&agent.send(&format!("echo {word}")), json!({ "output": word, "exit_code": 0, "uncertain": null }));
    }
}

#[test]
fn what_stands_on_the_prompts_line_never_joins_the_next_command() {
    for program in SHELLS {
        for setup in [json!({ "device": "shell" }), json!({})] {
            let bench = Bench::new();
            let (agent, shell) = (bench.agent(), Shell::at(bench.path("tty"), program));
            agent.connect(&shell.port, setup.clone());
            let runs_whole = |after: &str| {
                assert_eq!(agent.send("echo whole")["output"], "whole", "{program} {setup} after {after}");
            };
            let shows = |end: &str| {
                eventually(|| text(&agent.ok("serial_screen", json!({}))["screen"]).trim_end().ends_with(end));
            };
            runs_whole("connecting");

            agent.send(r"printf 'b\157ard$ x'");
            runs_whole("output that begins like the prompt");

            agent.send("printf abc");
            agent.ok("serial_raw", json!({ "data": "half" }));
            shows("half");
            runs_whole("raw keys at a prompt that follows output");

            agent.send("(sh -c 'until [ -e go ]; do sleep 0.1; done; printf late' &)");
            std::fs::write(bench.path("go"), "").unwrap();
            shows("late");
            runs_whole("a background job's output");
        }
    }
}

#[test]
fn it_works_with_no_login_no_mark_and_no_prompt_seen() {
    for program in SHELLS {
        let bench = Bench::new();
        let (agent, shell) = (bench.agent(), Shell::at(bench.path("tty"), program));
        agent.connect(&shell.port, json!({ "mark": false }));
        has(&agent.send("echo hi"), json!({ "output": "hi", "state": "prompt", "exit_code": null }));
        has(
            &agent.ok("serial_send", json!({ "command": "(exit 3)", "exit_code": true })),
            json!({ "output": "", "exit_code": 3 }),
        );
    }
}

#[test]
fn a_subshell_is_marked_too() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    has(&agent.send("PS1='sub> ' sh"), json!({ "state": "prompt", "prompt": "sub> ", "exit_code": null }));
    has(&agent.send("false"), json!({ "output": "", "state": "prompt", "exit_code": 1 }));
    has(&agent.ok("serial_send", json!({ "command": "false", "exit_code": true })), json!({ "exit_code": 1 }));
    has(&agent.send("exit 5"), json!({ "exit_code": 5 }));
}

#[test]
fn a_timeout_interrupts_and_the_next_command_works() {
    for program in SHELLS {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell(program);
        let result = agent.call("serial_send", json!({ "command": "echo a; sleep 99", "timeout": 2 }));
        has(&result, json!({ "code": "timeout", "output": "a", "recovered": true, "state": "prompt" }));
        has(&agent.send("echo b"), json!({ "output": "b", "exit_code": 0, "unseen": null }));
    }
}

#[test]
fn a_command_that_was_left_running_is_followed_to_its_exit_code() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    let command = "echo a; until [ -e go ]; do sleep 0.1; done; echo b; (exit 7)";
    let result = agent.ok("serial_send", json!({ "command": command, "timeout": 2, "on_timeout": "leave" }));
    has(&result, json!({ "output": "a", "state": "running", "exit_code": null }));
    fails(&agent.call("serial_send", json!({ "command": "ls", "timeout": 1 })), "busy", "still running");
    std::fs::write(bench.path("go"), "").unwrap();
    has(
        &agent.ok("serial_read", json!({ "timeout": 30 })),
        json!({ "output": "b", "state": "prompt", "exit_code": 7 }),
    );
    has(&agent.ok("serial_read", json!({})), json!({ "output": "", "exit_code": null }));
}

#[test]
fn questions_continuations_and_passwords_are_answered_by_the_next_send() {
    for program in SHELLS {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell(program);
        has(
            &agent.send("printf 'Erase? [y/N] '; read a; echo got $a"),
            json!({ "output": "Erase? [y/N] ", "state": "question" }),
        );
        has(&agent.send("y"), json!({ "output": "got y", "exit_code": 0 }));
        has(&agent.send("echo 'a"), json!({ "output": "", "state": "continuation" }));
        has(&agent.send("b'"), json!({ "output": "a\nb", "exit_code": 0 }));
        // The terminal driver echoes this one, as careless firmware does.
        has(&agent.send("printf 'Password: '; read a; echo ${#a}"), json!({ "state": "password" }));
        has(&agent.send("tops3cret"), json!({ "output": "9", "exit_code": 0 }));
        let history = agent.ok("history", json!({ "port": agent.status()["port"], "limit": 1000 })).to_string();
        assert!(!agent.log().concat().contains("s3cret") && !history.contains(&const_hex::encode_upper("s3cret")));
    }
}

#[test]
fn long_output_keeps_its_head_and_tail_and_says_how_to_get_the_rest() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    let result = agent.send("seq 5000");
    let output = text(&result["output"]);
    assert!(result.to_string().len() < 8000 && output.starts_with("1\n2\n") && output.ends_with("\n5000"), "{result}");
    let (head, note) = output.split_once("\n[... ").unwrap();
    let mut from = json!(note.split_once("from=").unwrap().1.split(',').next().unwrap());
    let mut seen = head.to_owned();
    while !seen.contains("\n5000") {
        let mut page = agent.ok("serial_read", json!({ "from": from }));
        seen = format!("{seen}\n{}", text(&page["output"]));
        from = page["next"].take();
    }
    let numbers: std::collections::BTreeSet<u32> = seen.lines().filter_map(|line| line.parse().ok()).collect();
    assert!(numbers.into_iter().eq(1..=5000));
}

#[test]
fn what_came_between_calls_is_in_the_next_result_once() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("sensor ready\r\nGuru Meditation Error: Core 0 panic'ed\r\nesp> ");
    agent.await_status(|status| status["state"] == "prompt");
    let ask = || {
        let call = agent.start("serial_send", json!({ "command": "free" }));
        pty.receives("free");
        pty.prints("free");
        pty.receives("\r");
        pty.prints("\r\n100\r\nesp> ");
        agent.finish(call)
    };
    let alerts = json!([{ "kind": "crash", "line": "Guru Meditation Error: Core 0 panic'ed", "from": 13 }]);
    has(
        &ask(),
        json!({ "output": "100", "unseen": "sensor ready\nGuru Meditation Error: Core 0 panic'ed", "alerts": alerts }),
    );
    assert_eq!(ask(), json!({ "status": "ok", "output": "100", "state": "prompt" }));
}

#[test]
fn a_full_screen_program_is_read_from_the_screen_and_left_with_keys() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    let menu = r"printf '\033[?1049h\033[2;3HMenu\033[4;1H'; read a; printf '\033[?1049l'";
    has(&agent.send(menu), json!({ "state": "fullscreen" }));
    has(&agent.ok("serial_screen", json!({})), json!({ "screen": "\n  Menu", "cursor": { "row": 4, "col": 1 } }));
    has(&agent.ok("serial_raw", json!({ "data": "q\\r" })), json!({ "bytes_written": 2 }));
    eventually(|| agent.status()["state"] == "prompt");
    has(&agent.send("echo back"), json!({ "output": "back" }));
}

#[test]
fn connecting_sends_nothing_and_raw_adds_nothing() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("login: ");
    agent.connect(
        &pty.port,
        json!({ "login_user": "", "login_pass": null, "init_cmd": "unset TMOUT", "device": "auto" }),
    );
    pty.receives_nothing();
    agent.ok("serial_raw", json!({ "data": "a\\r\\n\\t\\e\\0\\\\\\xFF\u{3}中" }));
    assert_eq!(pty.drain(), [b"a\r\n\t\x1b\0\\\xFF\x03", "中".as_bytes()].concat());
}

#[test]
fn the_demo_board_does_the_main_job_and_is_set_up_again_after_a_reboot() {
    let bench = Bench::new();
    let agent = bench.agent();
    let wrong = json!({ "port": "demo", "web_port": 0, "login_user": "root", "login_pass": "no" });
    fails(&agent.call("serial_connect", wrong), "login_failed", "stays connected");
    let login = json!({ "login_user": "root", "login_pass": "demo" });
    agent.connect("demo", login.clone());
    has(&agent.send("uname"), json!({ "output": "Linux", "exit_code": 0 }));
    has(&agent.send("id"), json!({ "exit_code": 127 }));
    let result = agent.send("panic");
    assert_eq!([&result["code"], &result["alerts"][0]["kind"]], ["crashed", "crash"]);
    let booted = agent.ok("serial_read", json!({ "wait_for": "login: ", "timeout": 30 }));
    assert_eq!([&booted["alerts"][0]["kind"], &booted["state"]], ["reboot", "login"]);
    agent.connect("demo", login);
    has(&agent.send("false"), json!({ "exit_code": 1 }));
    has(&agent.send("exit"), json!({ "status": "ok", "state": "login" }));
}

#[test]
fn output_that_resembles_a_logout_or_a_bootloader_is_neither() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    has(&agent.send("printf 'Adding user: '; read name; false"), json!({ "state": "question" }));
    has(&agent.send("a"), json!({ "exit_code": 1, "unseen": null }));
    has(&agent.send("printf 'U-Boot %s\\n' 2023.01"), json!({ "exit_code": 0, "alerts": null }));
    has(&agent.send(""), json!({ "status": "ok" }));
}

#[test]
fn a_command_that_mentions_a_password_is_no_secret() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let arguments = json!({ "command": "echo password: a\ncat <<E\npassword: b\nE", "char_delay_ms": 1 });
    has(&agent.ok("serial_send", arguments), json!({ "output": "password: a\npassword: b" }));
}

#[test]
fn no_command_is_added_to_a_cut_line_on_a_device_that_cannot_erase() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.connect(&pty.port, json!({ "device": "gcode" }));
    let call = agent.start("serial_send", json!({ "command": "G1 X100", "char_delay_ms": 1000 }));
    pty.receives("G");
    agent.cancel(call);
    agent.await_status(|status| status["busy"].is_null());
    pty.drain();
    fails(&agent.send("G28"), "busy", "part of its line");
    agent.ok("serial_raw", json!({ "data": "\\x18" }));
    agent.start("serial_send", json!({ "command": "G28" }));
    pty.receives("\x18G28\n");
}

#[test]
fn a_command_runs_as_typed_or_not_at_all() {
    for program in ["sh", "bash"] {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell(program);
        has(&agent.send(r#"echo "a!b !!""#), json!({ "output": "a!b !!", "exit_code": 0 }));
        has(&agent.send(&format!("echo {} | wc -c", "y".repeat(5000))), json!({ "output": "5001" }));
    }
}

#[test]
fn a_program_that_asks_gets_only_its_answers() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let asking = r#"telnet() { read -p "$1 login: " u; read -p "$1# " l; echo "$u $l"; }"#;
    agent.send(asking);
    has(&agent.send("telnet far"), json!({ "state": "login" }));
    has(&agent.send("bob"), json!({ "state": "prompt" }));
    has(&agent.send("a"), json!({ "output": "bob a", "exit_code": 0, "unseen": null }));
    has(&agent.send(r#"read -p "app> " l; echo $l"#), json!({ "state": "question" }));
    has(&agent.send("b"), json!({ "output": "b", "exit_code": 0 }));
    has(&agent.send("printf 'Password: '; sleep 2; echo skipped"), json!({ "state": "password" }));
    assert!(text(&agent.send("true")["uncertain"]).contains("echoed"));
}

#[test]
fn a_read_waits_on_past_a_state_that_was_reported() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    has(&agent.send("printf 'Erase? '; sleep 2; echo; echo gone"), json!({ "state": "question" }));
    has(&agent.ok("serial_read", json!({ "wait_for": "gone", "timeout": 30 })), json!({ "matched": true }));
    agent.ok("serial_send", json!({ "command": "sleep 1; (exit 7)", "timeout": 0.1, "on_timeout": "leave" }));
    assert!(text(&agent.send("true")["unseen"]).ends_with("exited with 7]"));
}

#[test]
fn a_login_that_was_not_needed_is_pointed_out() {
    let bench = Bench::new();
    let agent = bench.agent();
    let log_in = |user| agent.connect("demo", json!({ "login_user": user, "login_pass": "demo" }))["warning"].take();
    assert!(log_in("root").is_null() && log_in("root").is_null());
    assert!(text(&log_in("admin")).contains("may not be admin's"));
    agent.send("exit");
    assert_eq!(["uname", "uname"].map(|command| bench.run(&["send", command]).status.code()), [Some(255); 2]);
}

#[test]
fn text_that_a_device_drops_is_never_entered() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.connect("demo", json!({ "login_user": "root", "login_pass": "demo" }));
    for command in ["中文", "echo 中文 a"] {
        fails(&agent.send(command), "echo_mismatch", "only ASCII");
    }
    has(&agent.send("echo a"), json!({ "output": "a", "uncertain": null }));
}
