//! The daily log.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::command_line::standalone;
use crate::rig::{Bench, Process, Pty, eventually, has, text};

#[test]
fn it_holds_each_line_as_shown_under_its_time_and_is_appended_to() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let (file, wrapped) = (agent.status()["log_file"].take(), "w".repeat(200));
    pty.prints(format!("10%\r20%\r30%\r\n\x1b[31mlx\x08 \x08s\x1b[m\r\na\tb\r\n{wrapped}\r\n>>> 1\r\n\r\nlast"));
    agent.ok("serial_read", json!({ "wait_for": "last", "timeout": 30 }));
    agent.ok("serial_disconnect", json!({}));
    agent.connect(&pty.port, json!({}));

    let connected = format!(">>> connected to {} at 115200 8N1", pty.port);
    assert_eq!(
        agent.log(),
        [&connected, "30%", "ls", "a\tb", &wrapped, ">>> 1 ", "", "last", ">>> disconnected", &connected]
    );
    let stamped = regex::Regex::new(r"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  .*\n){10}$").unwrap();
    assert!(stamped.is_match(&std::fs::read_to_string(text(&file)).unwrap()));
    assert_eq!(std::fs::metadata(text(&file)).unwrap().permissions().mode() & 0o777, 0o600);
    let found = agent.ok("serial_log", json!({ "grep": "^.{21}l", "lines": 1 }));
    assert!(text(&found["lines"][0]).ends_with("  last") && found["lines"][1].is_null(), "{found}");
}

#[test]
fn a_deleted_folder_is_made_again() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    agent.log();
    std::fs::remove_dir_all(bench.path("home/logs")).unwrap();
    pty.prints("after\r\n");
    eventually(|| agent.log() == ["after"]);
}

#[test]
fn a_full_disk_or_an_unwritable_folder_is_reported_once_and_loses_nothing() {
    let fill: fn(&Path) = |file| std::os::unix::fs::symlink("/dev/full", file).unwrap();
    let block: fn(&Path) = |file| std::fs::create_dir(file).unwrap();
    for spoil in [fill, block] {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell("sh");
        agent.log();
        let file = std::path::PathBuf::from(text(&agent.status()["log_file"]));
        std::fs::remove_file(&file).unwrap();
        spoil(&file);
        has(&agent.send("echo one"), json!({ "output": "one" }));
        agent.await_status(|status| status["warning"].is_string());
        assert!(text(&agent.send("echo two")["warning"]).contains("can't be written"));
        has(&agent.send("echo three"), json!({ "output": "three", "warning": null }));
        std::fs::remove_file(&file).or_else(|_| std::fs::remove_dir(&file)).unwrap();
        agent.await_status(|status| status["warning"].is_null());
        let log = agent.log();
        assert!(["one", "two", "three"].iter().all(|line| log.contains(&line.to_string())), "{log:?}");
    }
}

#[test]
fn lines_reach_the_file_unasked_so_a_kill_keeps_them() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let file = agent.status()["log_file"].take();
    // The port is never quiet and nobody reads the log, so only the lines' age can have them written.
    for number in 0..100 {
        pty.prints(format!("{number}\r\n"));
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process(bench.hub(), Signal::KILL).unwrap();
    eventually(|| pty.is_free());

    // The last second's lines may be missing: ten times what is promised, for a busy machine.
    let log = std::fs::read_to_string(text(&file)).unwrap_or_default();
    let kept: Vec<_> = log.lines().skip(1).take(50).map(|line| &line[21..]).collect();
    assert_eq!(kept, Vec::from_iter((0..50).map(|number| number.to_string())));
    let successor = bench.agent();
    successor.connect(&pty.port, json!({}));
    assert_eq!(successor.log()[1..=50], kept);
}

#[test]
fn lines_that_a_disconnect_loses_are_counted_in_its_result_and_in_the_next_log() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    agent.log();
    let file = text(&agent.status()["log_file"]).to_owned();
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("/dev/full", &file).unwrap();
    pty.prints((1..=100).map(|number| format!("line {number}\r\n")).collect::<String>());
    agent.ok("serial_read", json!({ "wait_for": "line 100\n", "timeout": 30 }));

    // The disconnect's own line is lost too.
    let warning = agent.ok("serial_disconnect", json!({}))["warning"].take();
    assert!(text(&warning).starts_with("101 lines were lost") && text(&warning).contains("No space"), "{warning}");
    std::fs::remove_file(&file).unwrap();
    agent.connect(&pty.port, json!({}));
    let connected = format!(">>> connected to {} at 115200 8N1", pty.port);
    assert_eq!(agent.log(), [">>> 101 lines were lost while the log could not be written", &connected]);
    has(&agent.ok("serial_disconnect", json!({})), json!({ "warning": null }));
}

#[test]
fn a_foreground_run_says_at_its_end_what_its_log_has_lost() {
    let bench = Bench::new();
    let _pty = bench.pty();
    std::fs::write(bench.path("logs"), "not a folder").unwrap();
    let mut run = bench.command(&["--port", "tty", "--web-port", "0", "--json"]);
    let mut run = Process(run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    BufReader::new(run.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    run.signal(Signal::TERM);
    let said = std::io::read_to_string(run.0.stderr.take().unwrap()).unwrap();
    assert!(said.contains("2 lines were lost"), "{said}");
}

#[test]
fn foreground_runs_in_one_folder_get_a_file_each_even_with_hubs_of_their_own() {
    let (bench, other) = (Bench::new(), Bench::new());
    let folder = bench.path("logs");
    let runs = [(&bench, "first"), (&bench, "second"), (&other, "third")].map(|(bench, name)| {
        let pty = Pty::at(bench.path(name));
        let (run, web, _) = standalone(bench, &["--port", name, "--log-dir", folder.to_str().unwrap()]);
        pty.prints(format!("from the {name}\r\n"));
        (name, text(&web.get("/api/status").1["log_file"]).to_owned(), run, pty)
    });
    for (name, file, ..) in &runs {
        let log = || std::fs::read_to_string(file).unwrap_or_default();
        eventually(|| log().contains(&format!("from the {name}")));
        assert_eq!(log().lines().count(), 2, "{}", log());
        assert_eq!(Path::new(file).parent().unwrap() == folder, *name == "first", "{file}");
    }
}

fn old_day(bench: &Bench, agent: &crate::rig::Agent, day: &str) -> std::path::PathBuf {
    agent.log();
    let file = Path::new(text(&agent.status()["log_file"])).with_file_name(format!("serial_{day}.log"));
    assert!(file.starts_with(bench.path("home")));
    file
}

#[test]
fn a_command_and_a_scenario_search_the_whole_log() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let filler = format!("2020-01-01 00:00:01  {}\n", "x".repeat(2000)).repeat(20_000);
    std::fs::write(old_day(&bench, &agent, "20200101"), format!("2020-01-01 00:00:00  overheated\n{filler}")).unwrap();
    assert_eq!(bench.stdout(&["log", "--grep", "overheat"]), "2020-01-01 00:00:00  overheated\n");
    let scenario =
        format!("port = '{}'\n[[step]]\ntool = 'serial_log'\ngrep = 'overheat'\nreject = 'overheat'", pty.port);
    std::fs::write(bench.path("s.toml"), scenario).unwrap();
    assert_eq!(bench.run(&["test", "s.toml"]).status.code(), Some(1));
}

#[test]
fn growing_logs_are_kept_under_keep_log_mb_and_without_it_a_filling_disk_is_told() {
    for config in ["keep_log_mb = 1", ""] {
        let bench = Bench::new();
        bench.configure(config);
        let (agent, pty) = bench.console();
        // A file with a hole, which takes no room.
        let (old, room) = (old_day(&bench, &agent, "20200101"), fs4::total_space(bench.path("")).unwrap());
        std::fs::File::create(&old).unwrap().set_len(room + 1).unwrap();
        pty.prints(format!("{}\r\n", "x".repeat(70)).repeat(4000));
        if config.is_empty() {
            agent.await_status(|status| status["warning"].is_string());
            let warning = agent.ok("serial_read", json!({}))["warning"].take();
            assert!(
                text(&warning).contains("disk is filling") && text(&warning).contains("keep_log_mb") && old.exists()
            );
        } else {
            eventually(|| !old.exists());
        }
    }
}
