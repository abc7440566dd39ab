//! What the binary says that it takes and gives, as one flat entry for each name.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Value, json};

use crate::rig::{Agent, Bench, text};

/// From a name such as `serial_send takes timeout` to its shape. Without its last word, a name is its parent's.
pub type Interface = BTreeMap<String, Value>;

const SHAPE: [&str; 3] = ["type", "enum", "default"];
const LIMITS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
/// Documented, but not in `/api/openapi.json`.
const OTHER_PATHS: [&str; 4] = ["/", "/view", "/mcp", "/api/openapi.json"];

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn add_schema(interface: &mut Interface, name: &str, schema: &Value, is_required: bool) {
    let is_promised = |key: &str| SHAPE.contains(&key) || LIMITS.contains(&key) && !super::is_result(name);
    let promised = members(schema).filter(|(key, _)| is_promised(key));
    let mut shape = Value::Object(promised.map(|(key, value)| (key.clone(), value.clone())).collect());
    if is_required {
        shape["required"] = true.into();
    }
    interface.insert(name.into(), shape);
    for (field, inner) in members(&schema["properties"]) {
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(field)));
        add_schema(interface, &format!("{name} {field}"), inner, is_required);
    }
    if schema["items"].is_object() {
        add_schema(interface, &format!("{name} each"), &schema["items"], false);
    }
}

fn tools_of(bench: &Bench, arguments: &[&str]) -> Vec<Value> {
    let agent = Agent::initialized(&mut bench.command(arguments));
    agent.response(agent.request("tools/list", json!({})))["result"]["tools"].as_array().unwrap().clone()
}

pub fn tools(bench: &Bench) -> Interface {
    let mut interface = Interface::new();
    for tool in tools_of(bench, &["mcp"]) {
        add_schema(&mut interface, &format!("{} takes", text(&tool["name"])), &tool["inputSchema"], false);
    }
    for family in ["console", "bytes"] {
        let names: Vec<_> =
            tools_of(bench, &["mcp", "--tools", family]).iter().map(|tool| tool["name"].clone()).collect();
        interface.insert(format!("--tools {family} gives"), json!({ "enum": names }));
    }
    interface
}

/// A tool's limits and results are described only here, under its route.
pub fn http(bench: &Bench) -> Interface {
    let (agent, _pty) = bench.console();
    let (web, mut interface) = (agent.web(), Interface::new());
    let document = web.get("/api/openapi.json").1;
    add_schema(&mut interface, "an error gives", &document["components"]["schemas"]["Error"], false);
    for (path, methods) in members(&document["paths"]) {
        for (_, route) in members(methods) {
            let (takes, gives) = (format!("{path} takes"), format!("{path} gives"));
            add_schema(&mut interface, &takes, &route["requestBody"]["content"]["application/json"]["schema"], false);
            for parameter in route["parameters"].as_array().into_iter().flatten() {
                let name = format!("{takes} {}", text(&parameter["name"]));
                add_schema(&mut interface, &name, &parameter["schema"], parameter["required"] == true);
            }
            let success = &route["responses"]["200"];
            add_schema(&mut interface, &gives, &success["content"]["application/json"]["schema"]["anyOf"][0], false);
            for (header, described) in members(&success["headers"]) {
                add_schema(&mut interface, &format!("{gives} {header}"), &described["schema"], false);
            }
        }
    }
    // Methods are tried, as the document lists only one. The unknown argument keeps a route from acting.
    for path in members(&document["paths"]).map(|(path, _)| path.as_str()).chain(OTHER_PATHS) {
        let is_served = |method: &&str| {
            ![404, 405].contains(&web.request(method, &format!("{path}?nonsense=1"), &[], "").status().as_u16())
        };
        let methods: Vec<_> = ["GET", "POST"].into_iter().filter(is_served).collect();
        interface.insert(format!("{path} methods"), json!({ "enum": methods }));
    }
    interface
}

pub fn command_line(bench: &Bench) -> Interface {
    let mut interface = Interface::new();
    add_command(&mut interface, bench, &[]);
    interface
}

/// From the short help, which has one line for each command, flag and operand.
fn add_command(interface: &mut Interface, bench: &Bench, command: &[&str]) {
    let flag = Regex::new(r"^ +(?:(-\w), )?(--[-\w]+)( <)?").unwrap();
    let operand = Regex::new(r"^  ([<\[])\w+[>\]](\.\.\.)?").unwrap();
    let subcommand = Regex::new(r"^  ([a-z][-a-z]*) ").unwrap();
    let note = Regex::new(r"\[(default|env|possible values): ([^\]]+)\]").unwrap();

    let help = bench.stdout(&[command, &["-h"]].concat());
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
    let (takes, mut operands) = ([&["uartist"], command, &["takes"]].concat().join(" "), 0);
    interface.insert(takes.clone(), json!({}));
    for line in help.lines() {
        let (name, mut shape, is_required);
        if let Some(found) = flag.captures(line) {
            name = found[2].to_owned();
            shape = json!({ "type": if found.get(3).is_some() { "string" } else { "boolean" } });
            is_required = usage.split(' ').any(|word| word == name);
            if let Some(short) = found.get(1) {
                shape["short"] = short.as_str().into();
            }
        } else if let Some(found) = operand.captures(line) {
            operands += 1;
            (name, shape, is_required) = (format!("${operands}"), json!({}), &found[1] == "<");
            if found.get(2).is_some() {
                shape["repeats"] = true.into();
            }
        } else {
            if let Some(found) = subcommand.captures(line).filter(|found| &found[1] != "help") {
                add_command(interface, bench, &[command, &[&found[1]]].concat());
            }
            continue;
        }
        if is_required {
            shape["required"] = true.into();
        }
        for (_, [key, value]) in note.captures_iter(line).map(|found| found.extract()) {
            match key {
                "possible values" => shape["enum"] = value.split(", ").collect(),
                _ => shape[key] = value.into(),
            }
        }
        interface.insert(format!("{takes} {name}"), shape);
    }
}
