//! What a transfer must not spoil or expose, with `cp -p` and `scp` as the judges.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Process, fails, has, text};

fn transfer(agent: &Agent, direction: &str, local: &str, remote: &str) -> Value {
    agent.call("serial_transfer", json!({ "direction": direction, "local": local, "remote": remote }))
}

fn mode_of(bench: &Bench, name: &str) -> u32 {
    bench.path(name).metadata().unwrap().permissions().mode() & 0o777
}

fn file(bench: &Bench, name: &str, content: &str, mode: u32) {
    fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
    fs::write(bench.path(name), content).unwrap();
    fs::set_permissions(bench.path(name), PermissionsExt::from_mode(mode)).unwrap();
}

fn read(bench: &Bench, name: &str) -> String {
    fs::read_to_string(bench.path(name)).unwrap()
}

#[test]
fn a_link_to_a_running_or_shared_program_is_refused_and_any_other_is_named() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    file(&bench, "new", "new", 0o755);
    file(&bench, "bin/busybox", "many commands", 0o755);
    file(&bench, "bin/real.conf", "old", 0o644);
    assert!(bench.program("cp").args(["/bin/sleep", "bin/daemon"]).status().unwrap().success());
    let _running = Process(bench.program(bench.path("bin/daemon")).arg("600").spawn().unwrap());
    for (link, program) in [("bin/wget", "busybox"), ("bin/alias", "daemon")] {
        symlink(program, bench.path(link)).unwrap();
        let before = fs::read(bench.path(link)).unwrap();
        fails(&transfer(&agent, "put", "new", link), "transfer_failed", &format!("bin/{program}"));
        assert!(fs::read(bench.path(link)).unwrap() == before && bench.path(link).is_symlink());
    }
    symlink("real.conf", bench.path("bin/link.conf")).unwrap();
    let through = transfer(&agent, "put", "new", "bin/link.conf");
    assert!(text(&through["warning"]).contains("real.conf that was changed") && read(&bench, "bin/real.conf") == "new");
}

#[test]
fn verified_means_the_file_under_its_final_name() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    file(&bench, "new", "new", 0o644);
    file(&bench, "board/file", "old", 0o644);
    agent.send("mv() { :; }");
    fails(&transfer(&agent, "put", "new", "board/file"), "transfer_failed", "differs");
    assert!(read(&bench, "board/file") == "old" && bench.names_in("board") == ["file"]);
}

#[test]
fn a_copy_is_as_private_as_its_source_in_both_directions() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    agent.send("umask 022");
    file(&bench, "keys/id", "private", 0o600);
    file(&bench, "keys/group", "shared", 0o640);
    fs::set_permissions(bench.path("keys"), PermissionsExt::from_mode(0o700)).unwrap();
    for direction in ["put", "get"] {
        let copy = |source: &str, target: &str| match direction {
            "put" => transfer(&agent, "put", source, target),
            _ => transfer(&agent, "get", target, source),
        };
        let at = |name: &str| format!("{direction}/{name}");
        has(&copy("keys/id", &at("missing/id")), json!({ "verified": true, "warning": null }));
        has(&copy("keys", &at("keys")), json!({ "verified": true, "warning": null }));
        let modes = ["missing/id", "keys", "keys/id"].map(|name| mode_of(&bench, &at(name)));
        assert_eq!((modes, mode_of(&bench, &at("keys/group")) & !0o640), ([0o600, 0o700, 0o600], 0), "{direction}");
        // Whether or not the content has to travel.
        for old in ["public", "private"] {
            file(&bench, &at("open"), old, 0o644);
            assert!(text(&copy("keys/id", &at("open"))["warning"]).contains("had the mode 644, and now has 600"));
            assert_eq!(mode_of(&bench, &at("open")), 0o600);
        }
    }
    file(&bench, "old.jsonl", "", 0o644);
    for name in ["new.jsonl", "old.jsonl"] {
        bench.stdout(&["record", name]);
        assert_eq!(mode_of(&bench, name), 0o600);
    }
}

#[test]
fn a_shells_options_hinder_no_transfer_and_are_as_they_were() {
    for program in ["dash", "bash"] {
        let bench = Bench::new();
        let (agent, _shell) = bench.shell(program);
        file(&bench, "source", "content", 0o644);
        agent.send("set -xuC");
        has(&transfer(&agent, "put", "source", "there"), json!({ "verified": true }));
        has(&transfer(&agent, "get", "back", "there"), json!({ "verified": true }));
        let options = agent.send("echo =$-");
        let options = text(&options["output"]).lines().find(|line| line.starts_with('=')).unwrap();
        assert!(read(&bench, "back") == "content" && "xuC".chars().all(|option| options.contains(option)), "{options}");
    }
}

#[test]
fn exclude_leaves_names_out_of_a_folder_in_both_directions() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    for name in ["app/.git/HEAD", "app/main.py", "app/lib/a.pyc", "app/lib/a.py", "app/out/a.o"] {
        file(&bench, name, "x", 0o644);
    }
    let exclude = json!([".git", "*.pyc", "out/*.o"]);
    for (direction, local, remote, copy) in [("put", "app", "there", "there"), ("get", "back", "app", "back")] {
        let arguments = json!({ "direction": direction, "local": local, "remote": remote, "exclude": exclude });
        has(&agent.ok("serial_transfer", arguments), json!({ "bytes": 2 }));
        assert_eq!(bench.names_in(copy), ["lib", "main.py", "out"]);
        assert_eq!([bench.names_in(&format!("{copy}/lib")), bench.names_in(&format!("{copy}/out"))].concat(), ["a.py"]);
    }
    let wrong = json!({ "direction": "put", "local": "app", "remote": "there", "exclude": ["[a"] });
    fails(&agent.call("serial_transfer", wrong), "invalid_argument", "exclude");
}

#[test]
fn the_home_folder_is_no_working_folder_and_a_tilde_stands_for_it() {
    let bench = Bench::new();
    for name in ["me/.bashrc", "me/project/app", "me/shared/data", "board/file"] {
        file(&bench, name, name, 0o644);
    }
    let _shell = crate::rig::Shell::at(bench.path("me/tty"), "dash");
    bench.configure("allowed_folders = ['~/shared']\n[devices.kit]\nport = '~/tty'\nflash = ['touch', '~/flashed']");
    let agent_in = |folder: &str, flags: &[&str]| {
        let mut command = bench.command(&["mcp"]);
        let agent =
            Agent::initialized(command.args(flags).current_dir(bench.path(folder)).env("HOME", bench.path("me")));
        agent.connect("kit", json!({ "device": "shell" }));
        agent
    };
    let remote = bench.path("board/file").display().to_string();
    for folder in ["me", ""] {
        let agent = agent_in(folder, &[]);
        fails(&transfer(&agent, "get", "~/.bashrc", &remote), "forbidden", "--folder");
        fails(&transfer(&agent, "put", ".bashrc", &remote), "forbidden", "--folder");
        has(&transfer(&agent, "get", "~/shared/copy", &remote), json!({ "verified": true }));
    }
    let agent = agent_in("me", &["--folder", "~/project"]);
    has(&transfer(&agent, "get", "copy", &remote), json!({ "verified": true }));
    fails(&transfer(&agent, "get", "../.bashrc", &remote), "forbidden", "outside the working folder");
    fails(&transfer(&agent, "get", "build\x0cirmware.bin", &remote), "invalid_argument", "backslash");
    agent.ok("serial_control", json!({ "action": "flash" }));
    assert_eq!(
        ["me/.bashrc", "me/shared/copy", "me/project/copy"].map(|name| read(&bench, name)),
        ["me/.bashrc", "board/file", "board/file"]
    );
    assert!(bench.path("me/flashed").exists());
    let refused = bench.run(&["mcp", "--folder", "missing"]);
    assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains("is not a folder"));
}
