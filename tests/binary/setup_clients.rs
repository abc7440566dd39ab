//! `uartist setup`, on clients' files. The lab has the real clients.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Output;

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, binary, fails, has, text};

fn setup(bench: &Bench, arguments: &[&str]) -> Output {
    let mut command = bench.command(&["setup"]);
    command.args(arguments).env_clear().env("HOME", bench.path("")).output().unwrap()
}

fn put(bench: &Bench, name: &str, text: &str) {
    fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
    fs::write(bench.path(name), text).unwrap();
}

fn read(bench: &Bench, name: &str) -> String {
    fs::read_to_string(bench.path(name)).unwrap()
}

fn parse(bench: &Bench, name: &str) -> Value {
    let text = read(bench, name).replace('\u{feff}', "");
    if name.ends_with(".toml") { toml::from_str(&text).unwrap() } else { json5::from_str(&text).unwrap() }
}

const JSON: &str =
    "{\n  // Mine.\n  \"KEY\": {\n    \"other\": { \"env\": { \"A\": \"$HOME\" } } // Keep.\n  },\n  \"big\": 1e3\n}\n";
const TOML: &str = "# Mine.\nmodel = 'x'\n\n[KEY.other]\ncommand = \"y\" # Keep.\n";
const CLIENTS: [(&str, &str, &str); 7] = [
    (".claude.json", "mcpServers", ".claude/skills"),
    (".config/Claude/claude_desktop_config.json", "mcpServers", ""),
    (".cursor/mcp.json", "mcpServers", ".cursor/skills"),
    (".codeium/windsurf/mcp_config.json", "mcpServers", ".codeium/windsurf/skills"),
    (".config/Code/User/mcp.json", "servers", ".copilot/skills"),
    (".codex/config.toml", "mcp_servers", ".codex/skills"),
    (".gemini/settings.json", "mcpServers", ".gemini/skills"),
];

#[test]
fn each_client_that_is_found_is_set_up_once_and_then_left_as_it_was() {
    for (start, ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let bench = Bench::new();
        let original = |file: &str, key| {
            let text = if file.ends_with(".toml") { TOML } else { JSON };
            format!("{start}{}", text.replace("KEY", key).replace('\n', ending))
        };
        CLIENTS.iter().for_each(|(file, key, _)| put(&bench, file, &original(file, key)));
        assert!(setup(&bench, &[]).status.success());
        for (file, key, skills) in CLIENTS {
            has(&parse(&bench, file)[key]["uartist"], json!({ "command": binary() }));
            assert!(skills.is_empty() || read(&bench, &format!("{skills}/uartist/SKILL.md")).contains("serial_send"));
        }
        let again: Value = serde_json::from_slice(&setup(&bench, &["--json"]).stdout).unwrap();
        assert!(again["clients"].as_array().unwrap().iter().all(|client| client["changed"] == json!([])), "{again}");
        assert!(setup(&bench, &["--remove"]).status.success());
        for (file, key, skills) in CLIENTS {
            assert_eq!(read(&bench, file), original(file, key));
            assert!(!bench.path(skills).join("uartist").exists());
        }
    }
}

#[test]
fn with_no_client_it_says_so_and_a_named_one_gets_a_private_file() {
    let bench = Bench::new();
    assert!(String::from_utf8(setup(&bench, &[]).stderr).unwrap().contains("No MCP client"));
    assert!(setup(&bench, &["Cursor", "codex"]).status.success());
    assert_eq!(parse(&bench, ".cursor/mcp.json")["mcpServers"]["uartist"]["args"][2], "${workspaceFolder}");
    assert_eq!(bench.path(".codex/config.toml").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!bench.path(".gemini").exists());
}

#[test]
fn a_file_with_a_mistake_is_left_alone_and_the_other_clients_are_set_up() {
    for wrong in ["{\"mcpServers\": {", "[]", "{\"mcpServers\": []}", "{\"a\": 1 \"b\": 2}"] {
        let bench = Bench::new();
        put(&bench, ".cursor/mcp.json", wrong);
        let output = setup(&bench, &["cursor", "gemini"]);
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stdout).unwrap().contains("mcp.json was left as it is"));
        assert_eq!((read(&bench, ".cursor/mcp.json"), bench.names_in(".cursor").len()), (wrong.into(), 1));
        assert!(parse(&bench, ".gemini/settings.json")["mcpServers"]["uartist"].is_object());
    }
}

#[test]
fn what_a_user_has_added_to_our_entry_stays_and_so_does_a_link() {
    let bench = Bench::new();
    let own = json!({ "command": "/old", "args": ["mcp", "--tools", "bytes"], "env": { "A": "b" }, "trust": true });
    put(&bench, "dotfiles/gemini.json", &json!({ "mcpServers": { "uartist": own } }).to_string());
    put(&bench, ".codex/config.toml", "[mcp_servers]\nuartist = { command = '/old', env_vars = ['MINE'] }\n");
    put(&bench, ".config/uartist/config.toml", "[devices.a]\nport = 'demo'\nlogin_pass_env = 'A_PASSWORD'\n");
    fs::create_dir(bench.path(".gemini")).unwrap();
    symlink("../dotfiles/gemini.json", bench.path(".gemini/settings.json")).unwrap();
    assert!(setup(&bench, &[]).status.success());
    let env = json!({ "A": "b", "A_PASSWORD": "$A_PASSWORD" });
    let expected = json!({ "command": binary(), "args": own["args"], "env": env, "trust": true });
    assert_eq!(parse(&bench, "dotfiles/gemini.json")["mcpServers"]["uartist"], expected);
    let expected = json!({ "command": binary(), "args": ["mcp"], "env_vars": ["MINE", "A_PASSWORD"] });
    has(&parse(&bench, ".codex/config.toml")["mcp_servers"]["uartist"], expected);
}

#[test]
fn an_editor_with_no_project_open_still_gets_its_server() {
    let bench = Bench::new();
    for folder in ["", "${workspaceFolder}"] {
        Agent::initialized(&mut bench.command(&["mcp", "--folder", folder])).ok("version", json!({}));
    }
}

#[test]
fn geminis_own_argument_is_ignored_and_every_tool_says_what_it_may_do() {
    let bench = Bench::new();
    let agent = bench.agent();
    agent.ok("serial_list_ports", json!({ "wait_for_previous": true }));
    fails(&agent.call("serial_list_ports", json!({ "wait": true })), "invalid_argument", "wait");
    let tools = agent.response(agent.request("tools/list", json!({})))["result"]["tools"].take();
    let with = |hint: &str, value: bool| -> Vec<&str> {
        let all = tools.as_array().unwrap().iter();
        all.filter(|tool| tool["annotations"][hint] == value).map(|tool| text(&tool["name"])).collect()
    };
    let (reading, closing, acting) =
        (with("readOnlyHint", true), with("destructiveHint", false), with("destructiveHint", true));
    assert!(
        reading.contains(&"serial_read") && acting.contains(&"serial_connect") && acting.contains(&"serial_capture")
    );
    assert_eq!(closing, ["serial_disconnect", "close"]);
    assert_eq!(reading.len() + closing.len() + acting.len(), tools.as_array().unwrap().len());
}
