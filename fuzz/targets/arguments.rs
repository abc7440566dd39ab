//! Whatever is made of loosely typed arguments is within the schema's limits, and reads the same again.
#![no_main]

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uartist::base::arguments::{parse, schema_of};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Keyword {
    N,
    #[serde(rename = "crc16-modbus")]
    Modbus,
}

/// One field of each kind, with names short enough for the fuzzer to find.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Request {
    #[schemars(length(max = 8))]
    s: Option<String>,
    #[schemars(range(min = 1, max = 9))]
    i: Option<u8>,
    #[schemars(range(min = 0, max = 60))]
    f: Option<f64>,
    b: Option<bool>,
    k: Option<Keyword>,
    #[schemars(length(max = 3))]
    l: Option<Vec<Step>>,
    w: Option<Vec<String>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Step {
    u: u64,
}

fn check(value: Value) {
    static SCHEMA: LazyLock<Value> = LazyLock::new(schema_of::<Request>);
    let Ok(request) = parse::<Request>(&SCHEMA, value) else { return };
    assert!(request.s.as_ref().is_none_or(|s| s.len() <= 8) && request.l.as_ref().is_none_or(|l| l.len() <= 3));
    assert!(request.i.is_none_or(|i| (1..=9).contains(&i)) && request.f.is_none_or(|f| (0.0..=60.0).contains(&f)));
    assert_eq!(parse::<Request>(&SCHEMA, json!(request)).unwrap(), request);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    for value in serde_json::from_str(&text).into_iter().chain([json!(text)]) {
        ["s", "i", "f", "b", "k", "l", "w"].into_iter().for_each(|name| check(json!({ name: value })));
        check(json!({ "l": [{ "u": value }] }));
        check(value);
    }
});
