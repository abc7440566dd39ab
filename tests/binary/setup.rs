//! Setting up: `uartist config`, `uartist doctor` and where the files go.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Process, Web, binary, fails, has, text};

/// By another process: a file that this one had open for writing could be busy in a test's fork.
fn install(bench: &Bench, name: &str) -> PathBuf {
    assert!(bench.program("install").arg("-D").arg(binary()).arg(name).status().unwrap().success());
    bench.path(name)
}

fn doctor(bench: &Bench, port: &str, web_port: u16) -> Diagnosis {
    Diagnosis::by(bench.command(&[]), port, web_port)
}

#[derive(Debug)]
struct Diagnosis(Vec<Value>);

impl Diagnosis {
    fn by(mut uartist: Command, port: &str, web_port: u16) -> Self {
        let output = uartist.args(["doctor", "--json", "--port", port, "--web-port", &web_port.to_string()]).output();
        let output = output.unwrap();
        let findings = serde_json::from_slice::<Value>(&output.stdout).unwrap()["findings"].as_array().unwrap().clone();
        assert_eq!(output.status.success(), findings.iter().all(|finding| finding["ok"] == true));
        Self(findings)
    }

    #[track_caller]
    fn has(&self, ok: bool, words: &str) -> &Self {
        let is_it = |finding: &Value| finding["ok"] == ok && finding["text"].as_str().unwrap().contains(words);
        assert!(self.0.iter().any(is_it), "nothing with ok={ok} says {words:?} in {self:#?}");
        self
    }
}

#[test]
fn each_clients_snippet_starts_an_agent_on_the_hub_of_the_terminal() {
    let bench = Bench::new();
    let program = install(&bench, r#"Jörg's "tools"\bin/uartist"#);
    for (client, key, file) in [
        ("claude-code", "mcpServers", ".mcp.json"),
        ("claude-desktop", "mcpServers", "claude_desktop_config.json"),
        ("cursor", "mcpServers", ".cursor/mcp.json"),
        ("windsurf", "mcpServers", ".codeium/windsurf/mcp_config.json"),
        ("windsurf", "mcpServers", ".config/devin/mcp_config.json"),
        ("vscode", "servers", ".vscode/mcp.json"),
        ("gemini", "mcpServers", ".gemini/settings.json"),
        ("codex", "mcp_servers", ".codex/config.toml"),
    ] {
        let output = bench.program(&program).args(["config", client]).output().unwrap();
        assert!(String::from_utf8(output.stderr).unwrap().contains(file), "{client}");
        let snippet: Value = match client {
            "codex" => toml::from_slice(&output.stdout).unwrap(),
            _ => serde_json::from_slice(&output.stdout).unwrap(),
        };
        let server = &snippet[key]["uartist"];
        assert_eq!(Path::new(text(&server["command"])), program);
        assert_eq!(server["env"], json!({ "UARTIST_HOME": bench.path("home") }));
        let mut command = Command::new(text(&server["command"]));
        command.args(server["args"].as_array().unwrap().iter().map(text)).env_clear();
        let agent = Agent::initialized(command.env("UARTIST_HOME", text(&server["env"]["UARTIST_HOME"])));
        agent.connect("demo", json!({}));
        doctor(&bench, "demo", 0).has(true, "has demo open");
        assert!(bench.run(&["stop"]).status.success());
    }
}

#[test]
fn the_codex_snippet_lists_the_variables_that_hold_passwords() {
    let bench = Bench::new();
    let listed = || {
        let output = bench.command(&["config", "codex"]).env_remove("LG_COORDINATOR").output().unwrap();
        toml::from_slice::<Value>(&output.stdout).unwrap()["mcp_servers"]["uartist"]["env_vars"].take()
    };
    assert_eq!(listed(), Value::Null);
    bench.configure("[devices.board]\nport = \"demo\"\nlogin_user = \"root\"\nlogin_pass_env = \"BOARD_PASS\"\n");
    assert_eq!(listed(), json!(["BOARD_PASS"]));
    fails(&bench.agent().call("serial_connect", json!({ "port": "board" })), "config", "`env_vars`");
    let agent = Agent::initialized(bench.command(&["mcp"]).env("BOARD_PASS", "demo"));
    has(&agent.connect("board", json!({})), json!({ "state": "prompt" }));
}

#[test]
fn a_name_that_is_no_port_is_said_to_be_no_device_either() {
    let bench = Bench::new();
    let complaint = |port| String::from_utf8(bench.run(&["-p", port, "--web-port", "0"]).stderr).unwrap();
    assert!(complaint("router").contains("config.toml names no device \"router\"."));
    assert!(!complaint("./router").contains("config.toml"));
    let (device, hint) = ("[devices.board]\nport = \"demo\"\n", "names no device \"router\", only board.");
    bench.configure(device);
    assert!(complaint("router").contains(hint));
    doctor(&bench, "router", 0).has(false, hint);
    bench.configure(&format!("allowed_ports = []\n{device}"));
    assert!(complaint("router").contains(hint));
}

#[test]
fn the_examples_are_the_snippets_with_the_program_on_the_path() {
    let bench = Bench::new();
    for client in ["claude-code", "cursor", "windsurf"] {
        let mut config = bench.command(&[]);
        let output = config.env_remove("UARTIST_HOME").args(["config", client]).output().unwrap();
        let mut snippet: Value = serde_json::from_slice(&output.stdout).unwrap();
        snippet["mcpServers"]["uartist"]["command"] = "uartist".into();
        let example = fs::read(format!("{}/examples/{client}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&example).unwrap(), snippet);
    }
}

#[test]
fn a_path_in_a_launchers_cache_comes_with_a_warning() {
    let bench = Bench::new();
    for (name, warns) in [("_npx/1f/uartist", true), ("uv/archive-v0/x/bin/uartist", true), ("bin/uartist", false)] {
        let output = bench.program(install(&bench, name)).args(["config", "cursor"]).output().unwrap();
        assert_eq!(String::from_utf8(output.stderr).unwrap().contains("cache"), warns, "{name}");
    }
}

#[test]
fn an_agent_that_outlives_an_upgrade_can_still_start_a_hub() {
    let bench = Bench::new();
    let agent = Agent::initialized(bench.program(install(&bench, "uartist")).arg("mcp"));
    install(&bench, "uartist");
    agent.connect("demo", json!({}));
}

#[test]
fn the_hub_holds_nothing_that_the_client_leaked() {
    let bench = Bench::new();
    Agent::initialized(bench.program("sh").args(["-c", r#"exec "$0" mcp 7>leaked"#]).arg(binary()))
        .connect("demo", json!({}));
    let descriptors = fs::read_dir(format!("/proc/{}/fd", bench.hub())).unwrap();
    let files: Vec<PathBuf> = descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok()).collect();
    assert!(files.contains(&bench.path("home/hub.lock")) && !files.contains(&bench.path("leaked")), "{files:?}");
}

#[test]
fn the_files_are_under_the_home_folder_whatever_xdg_says() {
    let bench = Bench::new();
    let mut uartist = bench.command(&[]);
    uartist.env_remove("UARTIST_HOME").env("HOME", bench.path(""));
    uartist.env("XDG_CONFIG_HOME", bench.path("xdg")).env("XDG_STATE_HOME", bench.path("xdg"));
    Diagnosis::by(uartist, "demo", 0)
        .has(true, bench.path(".config/uartist/config.toml").to_str().unwrap())
        .has(true, bench.path(".local/state/uartist").to_str().unwrap());
}

#[test]
fn doctor_starts_no_hub_and_leaves_no_file() {
    let bench = Bench::new();
    doctor(&bench, "demo", 0).has(true, "No hub is running").has(true, "demo is built in");
    assert_eq!((bench.names_in("."), bench.names_in("home")), (vec!["home".into()], vec![]));
}

#[test]
fn doctor_shows_the_line_of_a_broken_config() {
    let bench = Bench::new();
    bench.configure("[devices.board]\nport = \"demo\"\nbaudrate = \"fast\"\n");
    doctor(&bench, "demo", 0).has(false, "config.toml, line 3");
}

#[test]
fn doctor_takes_a_port_in_every_form_and_opens_none() {
    let bench = Bench::new();
    let pty = bench.pty();
    let path = pty.node();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    symlink(&path, bench.path("link")).unwrap();
    let devices = format!("[devices.board]\nport = \"{path}\"\n[devices.away]\nusb = \"0001:0002:none\"\n");
    bench.configure(&devices);
    for port in [&path, "link", "board"] {
        doctor(&bench, port, 0).has(true, "You may open");
    }
    doctor(&bench, "away", 0).has(false, "No serial port was found");
    doctor(&bench, "./missing", 0).has(false, "does not exist");
    doctor(&bench, "home/config.toml", 0).has(false, "is not a serial port");
    doctor(&bench, &format!("socket://{}", server.local_addr().unwrap()), 0).has(true, "was not tried");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn doctor_tells_the_hub_from_another_holder_of_the_port_and_the_web_port() {
    let (owner, other) = (Bench::new(), Bench::new());
    let pty = owner.pty();
    let path = pty.node();
    let agent = owner.agent();
    let web_port = Web::at(text(&agent.connect(&path, json!({}))["web_url"])).port;
    doctor(&owner, &path, web_port).has(true, "is open in the hub").has(true, "is served by the hub");
    let holder = format!("uartist (pid {})", owner.hub());
    doctor(&other, &path, web_port)
        .has(false, &format!("is open in {holder}"))
        .has(false, &format!("taken by {holder}"));
}

#[test]
fn doctor_says_which_group_to_join() {
    const NOBODY: u32 = 65534;
    let bench = Bench::new();
    let pty = bench.pty();
    let path = pty.node();
    fs::set_permissions(bench.path("."), fs::Permissions::from_mode(0o755)).unwrap();
    let mut uartist = bench.program(install(&bench, "uartist"));
    // Root may open anything. Anyone else is the owner, whom this mode shuts out.
    if rustix::process::geteuid().is_root() {
        uartist.uid(NOBODY).gid(NOBODY);
    }
    fs::set_permissions(&path, fs::Permissions::from_mode(0o060)).unwrap();
    let group = Command::new("stat").args(["-c", "%G", &path]).output().unwrap().stdout;
    Diagnosis::by(uartist, &path, 0).has(false, &format!("the group {}", String::from_utf8(group).unwrap().trim()));
}

#[test]
fn doctor_notices_the_programs_that_take_ports() {
    let bench = Bench::new();
    for name in ["ModemManager", "brltty"] {
        symlink("/bin/sh", bench.path(name)).unwrap();
        let mut shell = bench.program(bench.path(name));
        shell.args(["-c", "echo started; read never"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut meddler = Process(shell.spawn().unwrap());
        BufReader::new(meddler.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        doctor(&bench, "demo", 0).has(false, &format!("{name} is running"));
    }
}

#[test]
fn doctor_tells_of_a_hub_of_another_build() {
    let bench = Bench::new();
    let older = install(&bench, "older/uartist");
    assert!(bench.program("truncate").args(["--size=+1", "older/uartist"]).status().unwrap().success());
    let agent = Agent::initialized(bench.program(older).arg("mcp"));
    agent.connect("demo", json!({}));
    doctor(&bench, "demo", 0).has(false, "`uartist stop`");
}
