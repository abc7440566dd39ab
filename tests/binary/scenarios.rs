//! `uartist call`, `uartist test` and `uartist export`.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Bench, Process, Shell, eventually, has};

/// The exit code, and all that it printed.
fn test(bench: &Bench, file: &str, flags: &[&str]) -> (i32, String) {
    fs::write(bench.path("s.toml"), file).unwrap();
    let output = bench
        .command(&["test", "s.toml", "--web-port", "0"])
        .args(flags)
        .env("BOARD_PASSWORD", "demo")
        .output()
        .unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn call_runs_any_tool_and_exits_1_on_an_error() {
    let bench = Bench::new();
    let call = |words: &[&str]| {
        let output = bench.command(&["call"]).args(words).output().unwrap();
        (output.status.code().unwrap(), serde_json::from_slice::<Value>(&output.stdout).unwrap())
    };
    let stop = [
        "serial_wait_send",
        "-p",
        "demo",
        "--web-port",
        "0",
        "reset=dtr",
        "wait_for=Hit any key",
        "send_data= ",
        "then_wait_for==> ",
    ];
    has(&call(&stop).1, json!({ "status": "ok", "matched": true }));
    has(&call(&["serial-send", "command=printenv"]).1, json!({ "output": "baudrate=115200\nbootdelay=2" }));
    assert_eq!(
        [bench.run(&["send", "version"]).status.code(), bench.run(&["send", "nosuch"]).status.code()],
        [Some(0), Some(1)]
    );
    for (words, code) in [
        (&["serial_read", "wait_for=never"][..], "timeout"),
        (&["nosuch"], "invalid_argument"),
        (&["serial_send", "ls"], "invalid_argument"),
    ] {
        let (exit_code, result) = call(words);
        assert_eq!((exit_code, &result["code"]), (1, &json!(code)));
    }
    // What has come waits for the next command.
    call(&["write", "-p", "loop://", "hex=0102"]);
    has(&call(&["read", "port=loop://"]).1, json!({ "data": "0102" }));
    let steps = r#"steps=[{"op":"write","data":"01"},{"op":"read","expect":"02"}]"#;
    assert_eq!(call(&["script", "port=loop://", steps]).0, 1);
}

#[test]
fn a_mistake_anywhere_names_its_line_and_key_and_nothing_is_sent() {
    let bench = Bench::new();
    let pty = bench.pty();
    for (mistake, line, key) in [
        ("comand = 'ls'", 5, "comand"),
        ("command = 'ls'\nexpect = '('", 6, "expect"),
        ("command = 'ls'\nexpect_code = 'one'", 6, "expect_code"),
        ("command = 'ls'\nexpect_error = 'boom'", 6, "expect_error"),
        ("command = 'ls'\ntimeout = -1", 6, "timeout"),
        ("command = \"\\u0003\"", 5, "command"),
        ("command_env = 'NOT_SET_ANYWHERE'", 5, "NOT_SET_ANYWHERE"),
        ("name = 'empty'", 4, "command"),
        ("tool = 'export'", 5, "tool"),
        ("tool = 'serial_raw'\ndata = '\\q'", 6, "data"),
        ("tool = 'serial_wait_send'\nwait_for = 'x'\nregex = true\nfail_on = '['", 8, "fail_on"),
        ("tool = 'serial_control'\naction = 'reset'\nboard = 'esp32'", 7, "board"),
        ("tool = 'serial_connect'\ndevice = 'toaster'", 6, "toaster"),
        ("tool = 'script'\nsteps = [\n{ op = 'flush' },\n{ op = 'write', data = 'GG' },\n]", 8, "data"),
        ("command = ls", 5, "command"),
    ] {
        let (code, said) =
            test(&bench, &format!("port = '{}'\n[[step]]\ncommand = 'ls'\n[[step]]\n{mistake}\n", pty.port), &[]);
        assert!(
            code == 2 && said.contains(&format!("s.toml, line {line}:")) && said.contains(key),
            "{mistake}: {said}"
        );
    }
    for (file, words) in [
        ("port = 'demo'", "at least one"),
        ("", "at least one"),
        ("[[steps]]\ncommand = 'ls'", "[[step]]"),
        ("[[step]]\ncommand = 'ls'", "port"),
        ("format = 2", "format"),
    ] {
        let (code, said) = test(&bench, file, &[]);
        assert!(code == 2 && said.contains(words), "{file}: {said}");
    }
    pty.receives_nothing();
}

#[test]
fn a_failure_shows_what_was_expected_what_came_and_the_log_and_leaves_a_recording() {
    let bench = Bench::new();
    let shell = Shell::at(bench.path("tty"), "bash");
    let head = "\u{feff}device = 'shell'\r\nbaudrate = \"9600\"\r\n[[step]]\r\ncommand = 'false'\r\nexpect_code = \"1\"\r\n[[step]]\r\n";
    let run = |step: &str| {
        test(
            &bench,
            &format!("{head}{step}\r\n[[step]]\r\ncommand = 'touch last'\r\n"),
            &["-p", &shell.port, "--junit", "out/r.xml"],
        )
    };
    for (step, expected, came) in [
        ("command = 'echo \"<b>&\"; (exit 3)'", "exit code 0", "exit code 3"),
        ("command = 'true'\r\nexpect_code = 1", "exit code 1", "exit code 0"),
        ("command = 'echo 5.4'\r\nexpect = '^6\\.'", "output that matches ^6\\.", "output that does not"),
        ("command = 'seq 9000'\r\nreject = '^4500$'", "output that does not match ^4500$", "\"4500\" in it"),
        ("command = 'sleep 60'\r\ntimeout = 0.3", "no error", "the error timeout"),
        ("command = 'true'\r\nexpect_error = 'timeout'", "the error timeout", "no error"),
    ] {
        let (code, said) = run(step);
        assert!(
            code == 1 && said.contains(&format!("Expected: {expected}")) && said.contains(&format!("Got: {came}")),
            "{said}"
        );
        assert!(
            said.contains("s.toml, line 6") && said.contains("The end of the log") && !bench.path("last").exists(),
            "{said}"
        );
        let xml = fs::read_to_string(bench.path("out/r.xml")).unwrap();
        assert!(
            xml.contains("tests=\"3\"") && xml.contains("<failure") && xml.contains("<skipped") && !xml.contains("<b>"),
            "{xml}"
        );
        bench.stdout(&["replay", "out/s-failure.jsonl"]);
    }
    assert_eq!(run("command = 'sleep 60'\r\ntimeout = 0.3\r\nexpect_error = 'timeout'").0, 0);
    assert!(bench.path("last").exists());
}

#[test]
fn repeat_says_how_many_runs_failed_and_where_even_with_the_web_port_taken() {
    let bench = Bench::new();
    let (shell, taken) = (Shell::at(bench.path("tty"), "dash"), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let steps =
        "[[step]]\ncommand = 'n=$((n + 1))'\n[[step]]\nname = 'not each third'\ncommand = '[ $((n % 3)) != 0 ]'";
    let web_port = taken.local_addr().unwrap().port();
    fs::write(
        bench.path("s.toml"),
        format!("port = '{}'\ndevice = 'shell'\nweb_port = {web_port}\n{steps}", shell.port),
    )
    .unwrap();
    let output = bench.run(&["test", "s.toml", "--repeat", "7"]);
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(
        said.ends_with("s.toml: 2 of 7 runs failed.\n  2 at step 2, line 6, not each third: in run 3, 6\n"),
        "{said}"
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn ctrl_c_leaves_the_board_at_a_prompt() {
    // One process does both. A Ctrl+C that reaches `touch` as it exits is lost, and bash goes on to the next command.
    for step in [
        "command = 'sh -c \": >began; exec sleep 600\"'\ntimeout = 600",
        "command = 'sh -c \": >began; exec sleep 600\"'\ntimeout = 0\non_timeout = 'leave'\n[[step]]\ntool = 'serial_read'\nwait_for = 'never'\ntimeout = 600",
    ] {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell("bash");
        fs::write(bench.path("s.toml"), format!("[[step]]\n{step}")).unwrap();
        let mut running = Process(bench.command(&["test", "s.toml"]).stdout(Stdio::null()).spawn().unwrap());
        eventually(|| bench.path("began").exists());
        running.signal(Signal::INT);
        assert_eq!(running.0.wait().unwrap().code(), Some(130));
        has(&agent.status(), json!({ "state": "prompt" }));
    }
}

#[test]
fn no_step_passes_by_an_unasked_code_a_blocks_last_line_or_its_own_echo() {
    let bench = Bench::new();
    let shell = Shell::at(bench.path("tty"), "bash");
    for (step, wanted, words) in [
        ("command = 'false'", 1, "exit code 1"),
        ("command = 'false'\nexit_code = false", 0, ""),
        ("command = \"false\\ntrue\"", 1, "line 1"),
        ("command = \"false\\ntrue\"\nexpect_code = 0", 0, ""),
        (
            "tool = 'serial_wait_send'\ntrigger = 'false && echo PASS; echo $((6*7))x\\r'\nwait_for = '42x'\nexpect = 'PASS'",
            1,
            "PASS",
        ),
        (
            "tool = 'serial_wait_send'\ntrigger = 'false \\x26& echo PASS\\x0decho $((6*7))x\\r'\nwait_for = '42x'\nexpect = 'PASS'",
            1,
            "PASS",
        ),
        (
            "tool = 'serial_wait_send'\ntrigger = 'true && echo PASS; echo $((6*7))x\\r'\nwait_for = '42x'\nexpect = 'PASS'",
            0,
            "",
        ),
    ] {
        // Only a shell that is set up gives each line's code.
        let device = if step.contains("\\ntrue") { "device = 'shell'" } else { "" };
        let file = format!("{device}\n[[step]]\ncommand = \"PS1='me@board:~# '\"\n[[step]]\n{step}");
        let (code, said) = test(&bench, &file, &["-p", &shell.port]);
        assert!(code == wanted && said.contains(words), "{step}\n{said}");
    }
}

#[test]
fn the_first_step_is_checked_and_no_step_passes_with_its_command_unfinished() {
    let asking = "command = \"read -p 'Go on? [y/N] ' x\"";
    for (steps, wanted, words) in [
        (vec!["command = 'false'"], 1, "exit code 1"),
        (vec!["command = \"echo it's\"", "command = 'true'"], 1, "the rest"),
        (vec!["command = 'true'", "command = 'cat <<END'\nexpect_error = 'unfinished'", "command = 'END'"], 0, ""),
        (vec![asking], 1, "no step answers"),
        (vec![asking, "command = 'y'"], 0, ""),
    ] {
        let bench = Bench::new();
        let shell = Shell::at(bench.path("tty"), "bash");
        let file: String = steps.iter().map(|step| format!("[[step]]\n{step}\n")).collect();
        let (code, said) = test(&bench, &file, &["-p", &shell.port]);
        assert!(code == wanted && said.contains(words), "{file}\n{said}");
    }
}

#[test]
fn a_crash_fails_a_capture() {
    let bench = Bench::new();
    let pty = bench.pty();
    let file = "[[step]]\ntool = 'serial_raw'\ndata = 'go'\n[[step]]\ntool = 'serial_capture'\nseconds = 3";
    let (code, said) = std::thread::scope(|scope| {
        let run = scope.spawn(|| test(&bench, file, &["-p", &pty.port]));
        pty.receives("go");
        std::thread::sleep(std::time::Duration::from_secs(1));
        pty.prints("t=1\r\nGuru Meditation Error: Core  0 panic'ed (LoadProhibited).\r\n");
        run.join().unwrap()
    });
    assert!(code == 1 && said.contains("FAIL  serial_capture") && said.contains("a crash"), "{said}");
}

#[test]
fn an_export_forgives_a_blocks_line_only_if_it_failed_and_passes_with_a_command_in_several_calls() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    fs::write(bench.path("flag"), "").unwrap();
    let block = format!("cat {}\ntrue", bench.path("flag").display());
    for command in ["false\ntrue", "cat <<END", "END", &block] {
        agent.send(command);
    }
    let exported = String::from_utf8(bench.run(&["export"]).stdout).unwrap();
    assert_eq!(test(&bench, &exported, &[]).0, 0, "{exported}");
    fs::remove_file(bench.path("flag")).unwrap();
    assert_eq!(test(&bench, &exported, &[]).0, 1, "{exported}");
}

#[test]
fn a_reboot_that_got_its_prompt_out_is_not_expected_to_do_so_again() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    agent.send("reboot() { :; }");
    has(&agent.send("reboot"), json!({ "exit_code": 0 }));
    let exported = String::from_utf8(bench.run(&["export"]).stdout).unwrap();
    assert!(exported.ends_with("command = \"reboot\"\ntimeout = 0\non_timeout = \"leave\"\n"), "{exported}");
}

#[test]
fn a_byte_session_exports_with_the_options_of_open() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.ok("open", json!({ "port": "loop://", "read_timeout": 2 }));
    agent.call("script", json!({ "port": "loop://", "steps": [{ "op": "write", "data": "01" }, { "op": "read" }] }));
    let exported = String::from_utf8(bench.run(&["export"]).stdout).unwrap();
    agent.ok("close", json!({ "port": "loop://" }));
    let (code, said) = test(&bench, &exported, &[]);
    assert!(code == 0 && exported.contains("read_timeout = 2"), "{exported}{said}");
}

#[test]
fn byte_scripts_transfers_and_flashing_are_steps() {
    let bench = Bench::new();
    let script = "port = 'loop://'\n[[step]]\ntool = 'script'\nsteps = [{ op = 'write', data = '1B5B366E' }, { op = 'read', gap_ms = 100 }]\nexpect = '^1B5B366E$'";
    assert_eq!(test(&bench, script, &[]).0, 0);
    let shell = Shell::at(bench.path("tty"), "bash");
    bench.configure(&format!(
        "[devices.kit]\nport = '{}'\ndevice = 'shell'\nflash = ['sh', '-c', 'sleep 1; echo built >app']",
        shell.port
    ));
    let steps = "[[step]]\ntool = 'serial_control'\naction = 'flash'\ntimeout = 0.1\n\
                 [[step]]\ntool = 'serial_transfer'\ndirection = 'put'\nlocal = 'app'\nremote = 'copy'\ntimeout = 0\n\
                 [[step]]\ncommand = 'cat copy'\nexpect = '^built$'";
    let (code, said) = test(&bench, steps, &["-p", "kit"]);
    assert_eq!(code, 0, "{said}");
}

#[test]
fn work_with_a_reboot_exports_to_a_scenario_that_passes_and_holds_no_password() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.connect("demo", json!({}));
    agent.ok("serial_read", json!({ "wait_for": "login: ", "timeout": 30 }));
    assert_eq!(bench.run(&["export"]).status.code(), Some(0));
    agent.connect("demo", json!({ "login_user": "root", "login_pass": "demo" }));
    for command in ["uptime", "selftest", "exit", "root", "demo"] {
        agent.send(command);
    }
    agent.ok("serial_send", json!({ "command": "reboot", "timeout": 0.1, "on_timeout": "leave" }));
    // The agent thinks meanwhile, and makes no call that waits.
    agent.await_status(|status| status["state"] == "login");
    agent.connect("demo", json!({ "login_user": "root", "login_pass": "demo" }));
    agent.call("serial_send", json!({ "command": "sleep 60", "timeout": 0.2 }));
    agent.call("serial_send", json!({ "command": "\u{3}" }));
    agent.send("panic");

    let scenario = bench.stdout(&["export"]);
    let parsed: Value = toml::from_str(&scenario).unwrap();
    has(&parsed, json!({ "port": "demo", "login_user": "root", "login_pass_env": "BOARD_PASSWORD" }));
    has(&parsed["step"][0], json!({ "command": "uptime", "expect_code": 0, "expect": null }));
    has(&parsed["step"][1], json!({ "command": "selftest", "expect_code": 1 }));
    has(&parsed["step"][4], json!({ "command_env": "BOARD_PASSWORD", "command": null }));
    assert!(
        scenario.matches("demo").count() == 1 && !scenario.contains("stty") && !scenario.contains("TMOUT"),
        "{scenario}"
    );
    let (code, said) = test(&Bench::new(), &scenario, &["--repeat", "2"]);
    assert_eq!(code, 0, "{scenario}\n{said}");
}

#[test]
fn a_password_is_in_no_export_however_it_was_sent() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let ask = "read -sp 'Password: ' word; echo";
    agent.send(ask);
    agent.ok("serial_raw", json!({ "data": "first-secret\\r" }));
    agent.ok("serial_wait_send", json!({ "trigger": "read -sp 'Pass''word: ' word\\r", "wait_for": "Password: ", "send_data": "second-secret", "then_wait_for": "$ " }));
    agent.send(&format!("{ask}\nthird-secret"));
    agent.call(
        "serial_wait_send",
        json!({ "trigger": "true\\r", "wait_for": "Password: ", "send_data": "unsent-secret", "timeout": 0.2 }),
    );
    agent.send("echo first-secret >/dev/null");
    let scenario = bench.stdout(&["export"]);
    assert!(!scenario.contains("-secret") && scenario.contains("send_data_env = \"BOARD_PASSWORD_2\""), "{scenario}");
}

#[test]
fn the_demos_example_passes() {
    let (code, said) = test(&Bench::new(), include_str!("../../examples/demo.toml"), &[]);
    assert_eq!(code, 0, "{said}");
}

#[test]
fn a_report_replaces_no_scenario_and_an_old_one_does_not_outlive_a_wrong_file() {
    let bench = Bench::new();
    let scenario = "port = 'loop://'\n[[step]]\ncommand = 'x'\nexpct = 'x'\n";
    for name in ["a.toml", "b.txt", "report.xml"] {
        fs::write(bench.path(name), scenario).unwrap();
    }
    for (report, file) in [("a.toml", "b.txt"), ("./b.txt", "b.txt")] {
        let output = bench.run(&["test", "--junit", report, file]);
        assert!(String::from_utf8_lossy(&output.stderr).contains("would write over"), "{output:?}");
        assert_eq!(
            (output.status.code(), fs::read_to_string(bench.path(report)).unwrap().as_str()),
            (Some(2), scenario)
        );
    }
    assert_eq!(bench.run(&["test", "a.toml", "--junit", "report.xml"]).status.code(), Some(2));
    let xml = fs::read_to_string(bench.path("report.xml")).unwrap();
    assert!(xml.contains("<failure") && xml.contains("a.toml, line 4"), "{xml}");
}

#[test]
fn a_last_step_that_leaves_its_command_running_fails_unless_that_is_expected() {
    let bench = Bench::new();
    let shell = Shell::at(bench.path("tty"), "dash");
    let file = format!(
        "port = '{}'\ndevice = 'shell'\n[[step]]\ncommand = 'sleep 600; false'\ntimeout = 0.1\non_timeout = 'leave'\n",
        shell.port
    );
    let (code, said) = test(&bench, &file, &[]);
    assert!(code == 1 && said.contains("still running"), "{said}");
    let (code, said) = test(&bench, &format!("{file}expect_error = 'unfinished'"), &[]);
    assert_eq!(code, 0, "{said}");
}

#[test]
fn a_secret_from_the_environment_is_in_no_report_or_recording_when_its_step_fails() {
    for program in ["dash", "bash"] {
        let bench = Bench::new();
        let shell = Shell::at(bench.path("tty"), program);
        let file = format!("port = '{}'\ndevice = 'shell'\n[[step]]\ncommand_env = 'SECRET'", shell.port);
        fs::write(bench.path("s.toml"), file).unwrap();
        let mut run = bench.command(&["test", "s.toml", "--web-port", "0", "--junit", "report.xml"]);
        let output = run.env("SECRET", "Tr0ub4dor_3").output().unwrap();
        let [junit, recording] =
            ["report.xml", "s-failure.jsonl"].map(|name| fs::read_to_string(bench.path(name)).unwrap());
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let field =
            |line: &str, name: &str| serde_json::from_str::<Value>(line).unwrap()[name].as_str().map(String::from);
        let [sent, received] =
            ["sent", "received"].map(|name| recording.lines().filter_map(|line| field(line, name)).collect());
        for text in [printed, junit, recording, sent, received] {
            assert!(!text.contains("Tr0ub") && text.contains("***"), "{text}");
        }
        assert!(output.status.code() == Some(1) && bench.run(&["replay", "s-failure.jsonl"]).status.success());
    }
}
