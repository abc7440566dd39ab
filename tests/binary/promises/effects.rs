//! Plays a release's `effects.toml`: what a user of its `config.toml` could see.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;

use crate::rig::{Agent, Bench, Pty, Web, eventually, has, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Effects {
    environment: BTreeMap<String, String>,
    /// Made empty beforehand.
    files: Vec<String>,
    steps: Vec<Step>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Step {
    /// Starts a tool.
    Call(String, Value),
    /// Awaits the call, whose result has these fields.
    Gives(Value),
    /// The device's side of `$BENCH/tty`.
    Receives(String),
    Prints(String),
    /// A request with this `Host` and no token gets this status from the last page that a result named.
    Visit(String, u16),
    Deleted(String),
    Kept(String),
    /// The agent dies, and the port is closed within so many seconds.
    FreedWithin(u64),
}

pub fn check(config: &str, effects: &str) {
    let bench = Bench::new();
    let placed = |text: &str| text.replace("$BENCH/", bench.path("").to_str().unwrap());
    bench.configure(&placed(config));
    let Effects { environment, files, steps } = toml::from_str(&placed(effects)).unwrap();
    for file in files.iter().map(|file| bench.path(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    fs::create_dir(bench.path("work")).unwrap();
    let pty = bench.pty();
    let agent = Agent::initialized(bench.command(&["mcp"]).envs(environment).current_dir(bench.path("work")));
    play(&bench, agent, &pty, steps);
}

fn play(bench: &Bench, mut agent: Agent, pty: &Pty, steps: Vec<Step>) {
    let (mut call, mut web) = (None, None);
    for step in steps {
        println!("{step:?}");
        match step {
            Step::Call(tool, arguments) => assert!(call.replace(agent.start(&tool, arguments)).is_none()),
            Step::Gives(fields) => {
                let result = agent.finish(call.take().unwrap());
                has(&result, fields);
                if result["web_url"].is_string() {
                    web = Some(Web::at(text(&result["web_url"])));
                }
            }
            Step::Receives(bytes) => pty.receives(bytes),
            Step::Prints(bytes) => pty.prints(bytes),
            Step::Visit(host, status) => {
                assert_eq!(web.as_ref().unwrap().request("GET", "/", &[("Host", &host)], "").status(), status);
            }
            Step::Deleted(file) => eventually(|| !bench.path(&file).exists()),
            Step::Kept(file) => assert!(bench.path(&file).exists()),
            Step::FreedWithin(seconds) => {
                assert!(!pty.is_free());
                agent.process.0.kill().unwrap();
                let deadline = Instant::now() + Duration::from_secs(seconds);
                eventually(|| pty.is_free());
                assert!(Instant::now() < deadline);
            }
        }
    }
    assert!(call.is_none(), "the last call's result is not checked");
}
