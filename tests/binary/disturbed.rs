//! Real shells that a person, a background job, a release or a killed hub disturbs.

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Shell, eventually, fails, has, text};

/// Runs `story` at dash and at bash, each with and without the mark.
fn at_each_shell(story: impl Fn(&Bench, &Agent, &Shell, &Value) + Sync) {
    std::thread::scope(|scope| {
        for program in ["sh", "bash"] {
            for options in [json!({}), json!({ "mark": false })] {
                let story = &story;
                let thread = std::thread::Builder::new().name(format!("{program} {options}"));
                let run = move || {
                    let bench = Bench::new();
                    let (agent, shell) = (bench.agent(), Shell::at(bench.path("tty"), program));
                    agent.connect(&shell.port, options.clone());
                    agent.send("true");
                    story(&bench, &agent, &shell, &options);
                };
                thread.spawn_scoped(scope, run).unwrap();
            }
        }
    });
}

#[track_caller]
fn prints(agent: &Agent, command: &str, output: &str) {
    let expected = json!({ "status": "ok", "output": output, "state": "prompt", "uncertain": null, "alerts": null });
    has(&agent.send(command), expected);
}

fn await_screen(agent: &Agent, words: &str) {
    eventually(|| text(&agent.ok("serial_screen", json!({}))["screen"]).contains(words));
}

fn kill_hub(bench: &Bench, agent: &Agent) {
    // The hub notes the far side on another thread.
    eventually(|| {
        bench
            .path("home/ports")
            .read_dir()
            .is_ok_and(|mut notes| notes.any(|note| note.unwrap().metadata().unwrap().len() > 0))
    });
    kill_process(bench.hub(), Signal::KILL).unwrap();
    eventually(|| agent.call("serial_status", json!({}))["connected"] == false);
}

#[test]
fn output_that_covers_a_persons_half_line_does_not_free_it() {
    at_each_shell(|bench, agent, shell, _| {
        for name in ["old.log", "keep.txt"] {
            std::fs::write(bench.path(name), "").unwrap();
        }
        agent.send("(sh -c 'until [ -e go ]; do sleep 0.1; done; echo job\"\"done' &)");
        let mut page = agent.web().page(&shell.port);
        page.types("rm -f old.log ");
        await_screen(agent, "rm -f old.log");
        std::fs::write(bench.path("go"), "").unwrap();
        await_screen(agent, "jobdone");
        fails(&agent.call("serial_send", json!({ "command": "cat keep.txt", "timeout": 2 })), "busy", "half-typed");
        page.types("\x15");
        prints(agent, "ls old.log keep.txt", "keep.txt  old.log");
    });
}

#[test]
fn a_persons_half_line_is_kept_though_the_link_stalls_between_the_prompt_and_its_echo() {
    at_each_shell(|bench, agent, shell, _| {
        let job = "until [ -e go ]; do sleep 0.1; done";
        agent.call("serial_send", json!({ "command": job, "timeout": 0.5, "on_timeout": "leave" }));
        shell.hold_output();
        std::fs::write(bench.path("go"), "").unwrap();
        eventually(|| shell.held_output().contains("board$ "));
        let (prompt_length, mut page) = (shell.held_output().len(), agent.web().page(&shell.port));
        page.types("echo ");
        eventually(|| shell.held_output().ends_with("echo "));
        shell.pass_output(prompt_length);
        let call = agent.start("serial_send", json!({ "command": "touch other", "timeout": 20 }));
        // The call's first key has reached the shell.
        eventually(|| !shell.held_output().ends_with("echo "));
        shell.release_output();
        fails(&agent.finish(call), "busy", "half-typed");
        page.types("MINE >mine\r");
        eventually(|| std::fs::read_to_string(bench.path("mine")).is_ok_and(|text| text == "MINE\n"));
        prints(agent, "cat mine", "MINE");
        assert!(!bench.path("other").exists());
    });
}

#[test]
fn a_persons_ctrl_c_does_not_follow_on_the_heels_of_an_agents_enter() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    agent.connect(&pty.port, json!({ "mark": false }));
    let prompt = "\x1b[?2004hroot@board:~# ";
    pty.prints(prompt);
    agent.await_status(|status| status["state"] == "prompt");
    let (mut page, call) = (agent.web().page(&pty.port), agent.start("serial_send", json!({ "command": "sleep 9" })));
    pty.receives("sleep 9");
    page.types("\x03");
    pty.prints("sleep 9");
    pty.receives("\r\x03");
    pty.prints(format!("\r\n\x1b[?2004l\r^C\r\n{prompt}"));
    agent.finish(call);
    bench.stdout(&["record", "r.jsonl"]);
    let recording = std::fs::read_to_string(bench.path("r.jsonl")).unwrap();
    let entries: Vec<Value> = recording.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let sent_at = |keys| entries.iter().find(|entry| entry["sent"] == keys).unwrap()["at"].as_f64().unwrap();
    // This device did not show that it had the line, so the key was held for as long as it may be.
    assert!(sent_at("\x03") - sent_at("\r") >= 0.09, "{recording}");
}

#[test]
fn a_line_that_a_killed_hub_left_half_typed_is_cleared() {
    at_each_shell(|bench, agent, shell, options| {
        agent.start("serial_send", json!({ "command": format!("touch {}", "ran".repeat(50)), "char_delay_ms": 50 }));
        await_screen(agent, "touch ran");
        kill_hub(bench, agent);
        agent.connect(&shell.port, options.clone());
        prints(agent, "echo NEW", "NEW");
        assert!(!bench.names_in("").iter().any(|name| name.starts_with("ran")));
    });
}

#[test]
fn a_command_that_was_left_running_keeps_its_answer_through_a_release_or_a_kill() {
    for kills in [false, true] {
        at_each_shell(|bench, agent, shell, options| {
            let command = "sleep 3; echo OLD; false";
            agent.ok("serial_send", json!({ "command": command, "timeout": 0.2, "on_timeout": "leave" }));
            if kills {
                kill_hub(bench, agent);
                agent.connect(&shell.port, options.clone());
            } else {
                agent.ok("serial_control", json!({ "action": "release" }));
                agent.ok("serial_control", json!({ "action": "resume" }));
            }
            let result = agent.ok("serial_send", json!({ "command": "echo NEW", "timeout": 30, "exit_code": true }));
            has(&result, json!({ "output": "NEW", "exit_code": 0, "uncertain": null }));
        });
    }
}

#[test]
fn our_reply_to_a_printed_query_is_neither_output_nor_part_of_the_next_command() {
    at_each_shell(|_, agent, _, _| {
        prints(agent, r"printf 'a\033[6n\n'; sleep 0.3", "a");
        prints(agent, "echo NEW", "NEW");
    });
}

#[test]
fn modes_that_a_program_left_on_end_at_the_prompt() {
    at_each_shell(|_, agent, _, _| {
        let numbers = (1..=200).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
        for mode in [r"\033[?1049h", r"\033[?1049h\033[2J\033[5;1H", r"\033[?7l", r"\033[4h", r"\033[2;5r"] {
            agent.send(&format!("printf '{mode}'"));
            prints(agent, "echo hello", "hello");
            prints(agent, "seq -s, 200", &numbers);
        }
        assert_eq!(agent.log().iter().filter(|line| *line == "hello").count(), 5);
        prints(agent, r"printf '\033[?1049h'; echo inside", "inside");
    });
}

#[test]
fn what_a_shell_prints_is_output_however_it_looks() {
    at_each_shell(|bench, agent, _, _| {
        std::fs::write(bench.path("esp.txt"), "I (123) wifi: up\nGuru Meditation Error: Core 0\n").unwrap();
        std::fs::write(bench.path("banner"), "U-Boot 2024.01\n").unwrap();
        std::fs::create_dir(bench.path("autoboot")).unwrap();
        prints(agent, "cat esp.txt", "I (123) wifi: up\nGuru Meditation Error: Core 0");
        prints(agent, "true | sort banner", "U-Boot 2024.01");
        prints(agent, "", "");
        prints(agent, r"printf ':10010000\n:'; sleep 0.4; printf '00000001FF\n'", ":10010000\n:00000001FF");
        agent.send("cd autoboot; PS1='/autoboot $ '");
        let result = agent.call("serial_send", json!({ "command": "cd /proc; cat version; sleep 20", "timeout": 1 }));
        has(&result, json!({ "code": "timeout", "recovered": true, "alerts": null }));
    });
}

#[test]
fn a_printed_mark_ends_nothing() {
    for program in ["sh", "bash"] {
        let bench = Bench::new();
        let (agent, shell) = bench.shell(program);
        agent.send("true");
        let history = agent.ok("history", json!({ "port": shell.port, "limit": 1000 }))["entries"].take();
        let received = history.as_array().unwrap().iter().filter(|entry| entry["op"] == "recv");
        let capture: Vec<u8> = received.flat_map(|entry| const_hex::decode(text(&entry["data"])).unwrap()).collect();
        std::fs::write(bench.path("capture"), capture).unwrap();
        for printing in ["set", r#"echo "$PS1""#, r#"printf %s "$PS2""#, "cat capture"] {
            let result = agent.ok(
                "serial_send",
                json!({ "command": format!("{printing}; sleep 0.4; echo end; (exit 9)"), "max_output": 100_000 }),
            );
            assert!(text(&result["output"]).ends_with("end") && result["exit_code"] == 9, "{printing}: {result}");
            prints(&agent, "echo NEW", "NEW");
        }
    }
}

#[test]
fn a_shell_that_takes_the_marked_ones_place_gives_exit_codes_too() {
    for change in ["export PS1; dash -i", "PS1='new$ '", ". ./prompt.sh", "PS1=\"(venv) $PS1\""] {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell("bash");
        std::fs::write(bench.path("prompt.sh"), "PS1='sourced> '").unwrap();
        has(&agent.send(change), json!({ "status": "ok", "output": "", "state": "prompt", "uncertain": null }));
        has(&agent.send("echo a; false"), json!({ "output": "a", "exit_code": 1, "uncertain": null }));
    }
}

#[test]
fn a_prompt_that_may_not_be_marked_comes_with_one_warning() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    agent.send("ssh() { PS1='far$ ' sh -i; }");
    has(&agent.send("ssh far"), json!({ "prompt": "far$ " }));
    assert!(text(&agent.send("false")["warning"]).contains("exit_code=true"));
    has(&agent.send("false"), json!({ "exit_code": null, "warning": null, "unseen": null }));
}

#[test]
fn a_block_names_its_failed_lines_and_can_stop_at_the_first() {
    at_each_shell(|_, agent, _, options| {
        let block = "cd /nonexistent 2>/dev/null\necho hi";
        if options["device"] == "shell" {
            has(&agent.send(block), json!({ "output": "hi", "exit_code": 0, "failed_lines": [1] }));
        }
        let stopped =
            agent.call("serial_send", json!({ "command": format!("echo a\n{block}\necho b"), "on_error": "stop" }));
        fails(&stopped, "incomplete", "Line 2 failed. The 2 lines after");
        has(&stopped, json!({ "output": "a", "failed_lines": [2] }));
        let whole = json!({ "command": "if true\nthen echo a\nfi\n# note\necho b", "on_error": "stop" });
        has(&agent.ok("serial_send", whole), json!({ "output": "a\nb", "failed_lines": null }));
    });
}

#[test]
fn send_exits_with_the_code_despite_a_kernel_line_and_not_with_0_if_its_output_is_lost() {
    let bench = Bench::new();
    let _shell = Shell::at(bench.path("tty"), "sh");
    std::fs::write(bench.path("message"), "[  100.000000] eth0: up\n").unwrap();
    let send = |command| bench.command(&["send", "--port", "tty", "--web-port", "0", command]);
    assert!(send("true").status().unwrap().success());
    assert_eq!(send("cat message; false").output().unwrap().status.code(), Some(1));
    let full = std::fs::File::create("/dev/full").unwrap();
    assert_eq!(send("echo lost").stdout(full).output().unwrap().status.code(), Some(255));
}

#[test]
fn a_command_is_not_typed_at_a_login_that_came_unseen() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    pty.prints("board$ ");
    agent.await_status(|status| status["state"] == "prompt");
    pty.prints("\r\nboard login: ");
    let watcher = bench.agent_named("watcher");
    eventually(|| watcher.ok("serial_status", json!({ "port": pty.port }))["state"] == "login");
    fails(&agent.send("uname"), "mismatch", "login_user");
    fails(&agent.send("cat /etc/hostname"), "invalid_argument", "user's name");
    pty.receives_nothing();
}
