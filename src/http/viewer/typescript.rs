//! Generates the page's types from the schemas that the hub itself checks against.

use std::fmt::Write;

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::protocol::{CALLS, FromPage, ToPage};
use crate::ops::catalog;

const HEADING: &str = "// Generated from src/http/viewer/protocol.rs and the operations that it lists. Do not edit; run\n\
                       //   UARTIST_GENERATE=1 cargo test --lib typescript\n";

fn generate() -> String {
    let mut out = String::from(HEADING);
    let mut sent = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut received = SchemaSettings::draft2020_12().into_generator();
    sent.subschema_for::<ToPage>();
    received.subschema_for::<FromPage>();
    let mut definitions = sent.take_definitions(true);
    definitions.extend(received.take_definitions(true));
    for (name, schema) in &definitions {
        let _ = write!(out, "\n{}export type {name} ={};\n", comment(schema, 0), spaced(type_of(schema, 0)));
    }
    let calls = CALLS.iter().map(|&name| {
        let operation = catalog::find(name).expect("the page calls only operations");
        let properties = json!({ "args": operation.schema(), "result": (operation.result_schema)() });
        (name.to_owned(), json!({ "type": "object", "properties": properties, "required": ["args", "result"] }))
    });
    let calls = json!({ "type": "object", "properties": Value::Object(calls.collect()), "required": CALLS });
    let _ = write!(out, "\nexport type Calls = {};\n", type_of(&calls, 0));
    out
}

fn spaced(text: String) -> String {
    if text.starts_with('\n') { text } else { format!(" {text}") }
}

fn comment(schema: &Value, depth: usize) -> String {
    match schema["description"].as_str() {
        Some(text) => format!("{}/** {} */\n", "  ".repeat(depth), text.replace('\n', " ").replace("*/", "*\\/")),
        None => String::new(),
    }
}

/// Null is left out: an optional value is absent instead.
fn type_of(schema: &Value, depth: usize) -> String {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        return if schema["properties"].is_object() {
            format!("{name} & {}", object(schema, depth))
        } else {
            name.into()
        };
    }
    if let Some(value) = schema.get("const") {
        return value.to_string();
    }
    if let Some(values) = schema["enum"].as_array() {
        return values.iter().filter(|value| !value.is_null()).map(Value::to_string).collect::<Vec<_>>().join(" | ");
    }
    if let Some(options) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        let options: Vec<&Value> = options.iter().filter(|option| option["type"] != "null").collect();
        let union = match options[..] {
            [only] => type_of(only, depth),
            _ => {
                let indent = "  ".repeat(depth + 1);
                let line = |option| format!("\n{}{indent}| {}", comment(option, depth + 1), type_of(option, depth + 2));
                options.into_iter().map(line).collect()
            }
        };
        return if schema["properties"].is_object() { format!("{} & ({union})", object(schema, depth)) } else { union };
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("object") => object(schema, depth),
        Some("array") => format!("Array<{}>", type_of(&schema["items"], depth)),
        Some("integer") => "number".into(),
        Some(plain) => plain.into(),
        None => "unknown".into(),
    }
}

fn object(schema: &Value, depth: usize) -> String {
    let mut fields = String::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        let (indent, mark) = ("  ".repeat(depth + 1), if is_required { "" } else { "?" });
        let _ = writeln!(
            fields,
            "{}{indent}{name}{mark}:{};",
            comment(field, depth + 1),
            spaced(type_of(field, depth + 1))
        );
    }
    if fields.is_empty() { "object".into() } else { format!("{{\n{fields}{}}}", "  ".repeat(depth)) }
}

#[test]
fn the_pages_types_are_those_of_the_hub() {
    let (path, generated) = (concat!(env!("CARGO_MANIFEST_DIR"), "/ui/src/protocol.ts"), generate());
    if std::env::var_os("UARTIST_GENERATE").is_some() {
        std::fs::write(path, &generated).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(committed == generated, "ui/src/protocol.ts is stale. Its first lines say how to generate it.");
}
