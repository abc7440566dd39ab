//! A program written against a release keeps working, and what its users stored keeps opening.
//!
//! Each folder in `tests/fixtures` is one release; its README says what is in it.

mod effects;
mod interface;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::rig::{Bench, text};
use interface::Interface;

fn releases() -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").read_dir().unwrap();
    let releases: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    releases
}

fn read(release: &Path, name: &str) -> String {
    fs::read_to_string(release.join(name)).unwrap_or_else(|cause| panic!("{name} of {release:?}: {cause}"))
}

fn is_result(name: &str) -> bool {
    name.split(' ').any(|word| word == "gives")
}

/// The keys of `old` that `new` does not live up to. Results may only gain, and arguments only widen.
fn broken_keys(name: &str, old: &Value, new: &Value) -> Vec<&'static str> {
    let (narrow, wide) = if is_result(name) { (new, old) } else { (old, new) };
    let is_free = |key: &str| new[key].is_null();
    let is_at_most = |low: &Value, high: &Value| low.as_f64().zip(high.as_f64()).is_some_and(|(low, high)| low <= high);
    let keeps_keywords = match (old["enum"].as_array(), new["enum"].as_array()) {
        (Some(old), Some(new)) => old.iter().all(|keyword| new.contains(keyword)),
        (None, Some(_)) => is_result(name),
        (_, None) => true,
    };
    let mut verdicts = vec![
        ("type", narrow["type"] == wide["type"] || narrow["type"] == "integer" && wide["type"] == "number"),
        ("required", narrow["required"] == true || wide["required"] != true),
        ("enum", keeps_keywords),
        ("default", old["default"].is_null() || is_free("default") || old["default"] == new["default"]),
    ];
    for key in ["minimum", "minLength", "minItems"] {
        verdicts.push((key, is_free(key) || is_at_most(&new[key], &old[key])));
    }
    for key in ["maximum", "maxLength", "maxItems"] {
        verdicts.push((key, is_free(key) || is_at_most(&old[key], &new[key])));
    }
    for key in ["short", "env", "repeats"] {
        verdicts.push((key, old[key].is_null() || old[key] == new[key]));
    }
    verdicts.into_iter().filter(|(_, holds)| !holds).map(|(key, _)| key).collect()
}

fn breaches(old: &Interface, new: &Interface) -> Vec<String> {
    let mut breaches = Vec::new();
    for (name, was) in old {
        let Some(is) = new.get(name) else {
            breaches.push(format!("{name}: gone"));
            continue;
        };
        for key in broken_keys(name, was, is) {
            breaches.push(format!("{name}: {key} was {} and is {}", was[key], is[key]));
        }
    }
    for (name, is) in new {
        let has_old_parent = name.rsplit_once(' ').is_some_and(|(parent, _)| old.contains_key(parent));
        if is["required"] == true && !is_result(name) && !old.contains_key(name) && has_old_parent {
            breaches.push(format!("{name}: new and required"));
        }
    }
    breaches
}

/// Also leaves `present` in Cargo's scratch folder, as the next release's fixture.
#[track_caller]
fn keeps_every_release(file: &str, present: &Interface) {
    let lines: Vec<_> = present.iter().map(|(name, shape)| format!("  {}: {shape}", json!(name))).collect();
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(file), format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    for release in releases() {
        let old: Interface = serde_json::from_str(&read(&release, file)).unwrap();
        let breaches = breaches(&old, present);
        assert!(!old.is_empty() && breaches.is_empty(), "{file} of {release:?}:\n{}", breaches.join("\n"));
    }
}

#[test]
fn tools_take_all_that_they_took() {
    keeps_every_release("tools.json", &interface::tools(&Bench::new()));
}

#[test]
fn routes_take_all_that_they_took_and_give_every_field_and_error_code() {
    keeps_every_release("http.json", &interface::http(&Bench::new()));
}

#[test]
fn the_command_line_takes_all_that_it_took() {
    keeps_every_release("command-line.json", &interface::command_line(&Bench::new()));
}

#[test]
fn an_addition_is_no_breach_and_a_removal_or_narrowing_is() {
    let is_breach = |name: &str, old: &Value, new: &Value| {
        let [old, new] = [old, new].map(|shape| {
            let entries = [("t takes", json!({})), ("t gives", json!({})), (name, shape.clone())];
            let present = entries.into_iter().filter(|(_, shape)| !shape.is_null());
            BTreeMap::from_iter(present.map(|(name, shape)| (name.to_owned(), shape)))
        });
        !breaches(&old, &new).is_empty()
    };
    // Each change is allowed, and its reverse is not.
    for (name, before, after) in [
        ("t takes a", Value::Null, json!({})),
        ("t takes a", json!({ "required": true }), json!({})),
        ("t takes a", json!({ "type": "integer" }), json!({ "type": "number" })),
        ("t takes a", json!({ "enum": ["x"] }), json!({ "enum": ["x", "y"] })),
        ("t takes a", json!({ "enum": ["x"] }), json!({})),
        ("t takes a", json!({ "minimum": 1 }), json!({ "minimum": 0 })),
        ("t takes a", json!({ "maximum": 1 }), json!({ "maximum": 2 })),
        ("t takes a", json!({ "maxLength": 1 }), json!({})),
        ("t takes --a", json!({}), json!({ "short": "-a" })),
        ("u takes a", Value::Null, json!({ "required": true })),
        ("t gives a", Value::Null, json!({ "required": true })),
        ("t gives a", json!({}), json!({ "required": true })),
        ("t gives a", json!({ "type": "number" }), json!({ "type": "integer" })),
        ("t gives a", json!({ "enum": ["x"] }), json!({ "enum": ["x", "y"] })),
    ] {
        assert!(!is_breach(name, &before, &after) && is_breach(name, &after, &before), "{name}: {before}, {after}");
    }
    assert!(is_breach("t takes a", &Value::Null, &json!({ "required": true })));
    assert!(is_breach("t takes a", &json!({ "default": 1 }), &json!({ "default": 2 })));
}

#[test]
fn an_old_log_reads_back_whole() {
    for release in releases() {
        let (bench, log) = (Bench::new(), read(&release, "log.txt"));
        fs::create_dir_all(bench.path("home/logs/loop")).unwrap();
        fs::write(bench.path(&format!("home/logs/loop/serial_{}.log", log[..10].replace('-', ""))), &log).unwrap();
        let agent = bench.agent();
        agent.connect("loop://", json!({}));
        let (mut lines, mut before) = (Vec::new(), Value::Null);
        loop {
            let mut page = agent.ok("serial_log", json!({ "lines": 4, "before": before }));
            lines.splice(..0, page["lines"].as_array().unwrap().iter().map(|line| text(line).to_owned()));
            before = page["older"].take();
            if before.is_null() {
                break;
            }
        }
        // Connecting has added to it.
        let old: Vec<_> = log.lines().collect();
        assert!(lines.windows(old.len()).any(|run| run == old), "{release:?}: {lines:#?}");
        let tabbed: Vec<_> = old.iter().filter(|line| line.contains('\t')).collect();
        assert_eq!(agent.ok("serial_log", json!({ "grep": "\t" }))["lines"], json!(tabbed));
    }
}

#[test]
fn an_old_config_opens_and_takes_effect() {
    for release in releases() {
        effects::check(&read(&release, "config.toml"), &read(&release, "effects.toml"));
    }
}

/// Those that have a file of this name.
fn releases_with(name: &str) -> Vec<PathBuf> {
    let releases: Vec<_> = releases().into_iter().filter(|release| release.join(name).exists()).collect();
    assert!(!releases.is_empty());
    releases
}

#[test]
fn an_old_recording_replays_to_its_results() {
    for release in releases_with("recording.jsonl") {
        let results = read(&release, "recording.jsonl").matches(r#""event":{"result""#).count();
        let said = Bench::new().stdout(&["replay", release.join("recording.jsonl").to_str().unwrap()]);
        assert!(said.contains(&format!("{results} results")) && said.contains(" 0 differ"), "{said}");
    }
}

#[test]
fn an_old_scenario_passes() {
    for release in releases_with("scenario.toml") {
        let (bench, scenario) = (Bench::new(), release.join("scenario.toml"));
        let run = bench.command(&["test", scenario.to_str().unwrap()]).env("BOARD_PASSWORD", "demo").output().unwrap();
        assert!(run.status.success(), "{run:?}");
    }
}
