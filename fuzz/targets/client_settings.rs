//! Any settings of a client are refused, or take our entry and lose it again with nothing else changed.
#![no_main]

use serde_json::{Value, json};
use uartist::cli::setup::settings::Settings;

const KEY: &str = "mcpServers";

fn others(mut all: Value) -> Value {
    if let Some(servers) = all.get_mut(KEY).and_then(Value::as_object_mut) {
        servers.remove("uartist");
    }
    let mut all = all.as_object().cloned().unwrap_or_default();
    all.retain(|name, value| name != KEY || !value.is_null() && *value != json!({}));
    all.into()
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    for is_toml in [false, true] {
        let Ok(mut settings) = Settings::parse(input, is_toml, KEY) else { continue };
        let before = others(settings.value());
        settings.set(KEY, json!({ "command": "C:\\my \"tools\"", "args": ["mcp"] }).as_object().unwrap());
        let mut saved = Settings::parse(&settings.text(), is_toml, KEY).unwrap();
        assert_eq!(saved.value()[KEY]["uartist"]["command"], "C:\\my \"tools\"");
        assert_eq!(others(saved.value()), before);
        saved.remove(KEY);
        let left = Settings::parse(&saved.text(), is_toml, KEY).unwrap().value();
        assert!(left[KEY]["uartist"].is_null());
        assert_eq!(others(left), before);
    }
});
