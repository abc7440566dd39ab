//! Reads arguments as models and people type them, guided by the schema of the type they are for.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::base::error::{Code, Error};

/// The longest script fits. A parsed value takes up to 50 times the room of its text.
pub const MOST_VALUES: usize = 200_000;

pub const BACKSLASH_ADVICE: &str =
    "In double quotes a backslash begins an escape, so double it, or in TOML use single quotes";

/// What is wrong, and under which keys.
#[derive(Debug)]
pub struct Fault {
    pub path: Vec<String>,
    pub code: Code,
    pub message: String,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let subject = if fault.path.is_empty() { "The request".into() } else { format!("`{}`", fault.path.join(".")) };
        fault.code.error(format!("{subject} {}.", fault.message))
    }
}

/// A schema with one plain type for each value and no references, which every client accepts.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    flatten(&mut schema);
    if let Some(root) = schema.as_object_mut() {
        root.shift_remove("description");
        if root.get("type") == Some(&json!("object")) {
            root.entry("properties").or_insert(json!({}));
        }
    }
    schema
}

fn flatten(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else { return };
    object.retain(|key, value| !matches!(key.as_str(), "title" | "format") && !value.is_null());
    if let Some(Value::Array(types)) = object.get("type") {
        object["type"] = types[0].clone();
    }
    if let Some(Value::Array(keywords)) = object.get_mut("enum") {
        keywords.retain(|keyword| !keyword.is_null());
    }
    for (key, value) in object {
        match (key.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(flatten),
            ("items" | "additionalProperties", inner) => flatten(inner),
            _ => {}
        }
    }
}

/// Messages never repeat a value that should have been text: it may be a password.
pub fn parse<T: DeserializeOwned>(schema: &Value, value: Value) -> Result<T, Fault> {
    let value = coerce(schema, if value.is_null() { json!({}) } else { value })?;
    serde_path_to_error::deserialize(value).map_err(|error| Fault {
        path: error.path().iter().map(ToString::to_string).collect(),
        code: Code::InvalidArgument,
        message: format!("is not valid: {}", error.inner()),
    })
}

/// In double quotes, TOML and JSON make a form feed of the `\f` in `build\firmware.bin`.
pub fn check_path(key: &str, path: &str) -> Result<(), Fault> {
    let Some(control) = path.chars().find(|character| character.is_control()) else { return Ok(()) };
    Err(under(key)(fault(format!("holds the control character {control:?}. {BACKSLASH_ADVICE}"))))
}

/// Refuses JSON that would take too much memory to parse.
pub fn check_value_count(json: &[u8]) -> Result<(), Fault> {
    let (mut at, mut values) = (0, 0);
    while let Some(&byte) = json.get(at).filter(|_| json.len() > MOST_VALUES) {
        at += 1;
        values += usize::from(matches!(byte, b',' | b'[' | b'{'));
        if values > MOST_VALUES {
            return Err(too_large(format!("has more than the limit of {MOST_VALUES} values")));
        }
        while byte == b'"' && at < json.len() {
            at = memchr::memchr2(byte, b'\\', &json[at..]).map_or(json.len(), |found| at + found + 1);
            if json[at - 1] == byte {
                break;
            }
            at += 1;
        }
    }
    Ok(())
}

fn fault(message: impl Into<String>) -> Fault {
    Fault { path: Vec::new(), code: Code::InvalidArgument, message: message.into() }
}

fn under(key: impl ToString) -> impl FnOnce(Fault) -> Fault {
    move |mut fault| {
        fault.path.insert(0, key.to_string());
        fault
    }
}

fn coerce(schema: &Value, value: Value) -> Result<Value, Fault> {
    let kind = schema["type"].as_str().unwrap_or_default();
    match (kind, value) {
        ("string", Value::String(text)) if schema["enum"].is_array() => keyword(schema, &text),
        ("string", Value::String(text)) => match schema["maxLength"].as_u64() {
            Some(most) if text.len() as u64 > most => {
                Err(too_large(format!("is longer than the limit of {most} bytes")))
            }
            _ => Ok(text.into()),
        },
        // A command of `true`, a password of 1234. A fraction may have lost digits, so is refused.
        ("string", value) if value.is_boolean() || value.is_u64() => coerce(schema, value.to_string().into()),
        ("integer" | "number", value) => number(schema, &value),
        ("boolean", value) => {
            match value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase()).as_str() {
                "true" | "1" | "yes" | "on" => Ok(true.into()),
                "false" | "0" | "no" | "off" => Ok(false.into()),
                _ => Err(fault("must be true or false")),
            }
        }
        // One register's value, and coils as true and false.
        ("array", value @ (Value::Number(_) | Value::Bool(_))) if schema["items"]["type"] == "integer" => {
            coerce(schema, json!([value]))
        }
        ("array", Value::Array(items))
            if schema["items"]["type"] == "integer" && items.iter().any(Value::is_boolean) =>
        {
            coerce(
                schema,
                items.into_iter().map(|item| item.as_bool().map_or(item, |is_on| u8::from(is_on).into())).collect(),
            )
        }
        ("array" | "object", Value::String(text)) => {
            match check_value_count(text.as_bytes()).map(|()| serde_json::from_str(&text))? {
                Ok(inner @ (Value::Array(_) | Value::Object(_))) => coerce(schema, inner),
                _ if schema["items"]["type"] == "string" => Ok(json!([text])),
                _ => Err(fault(format!("must be a JSON {kind}"))),
            }
        }
        ("array", Value::Array(items)) => match schema["maxItems"].as_u64() {
            Some(most) if items.len() as u64 > most => {
                Err(too_large(format!("has more than the limit of {most} items")))
            }
            _ => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| coerce(&schema["items"], item).map_err(under(index)))
                .collect(),
        },
        ("object", Value::Object(fields)) => object(schema, fields),
        ("", value) => Ok(value),
        ("string", Value::Number(_)) => Err(fault("must be text, so put it in quotes")),
        ("string", _) => Err(fault("must be text")),
        _ => Err(fault(format!("must be a JSON {kind}"))),
    }
}

fn too_large(message: String) -> Fault {
    Fault { code: Code::TooLarge, ..fault(message) }
}

fn object(schema: &Value, fields: Map<String, Value>) -> Result<Value, Fault> {
    let mut coerced = Map::new();
    for (key, value) in fields {
        let Some(inner) =
            schema["properties"].get(&key).or(schema.get("additionalProperties").filter(|any| any.is_object()))
        else {
            let known: Vec<&str> =
                schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
            let known =
                if known.is_empty() { "there are none".into() } else { format!("the names are {}", known.join(", ")) };
            return Err(under(&key[..key.floor_char_boundary(80)])(fault(format!("is unknown; {known}"))));
        };
        // Clients that must fill every field send "" for those they have nothing for.
        let is_absent = value.is_null() || value == "" && (inner["type"] != "string" || inner["enum"].is_array());
        if !is_absent {
            coerced.insert(key.clone(), coerce(inner, value).map_err(under(&key))?);
        }
    }
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match required.find(|key| !coerced.contains_key(*key)) {
        Some(missing) => Err(under(missing)(fault("is missing"))),
        None => Ok(coerced.into()),
    }
}

fn number(schema: &Value, value: &Value) -> Result<Value, Fault> {
    let spelled = value.as_str().map(str::trim);
    let hex = spelled.and_then(|text| u32::from_str_radix(text.strip_prefix("0x")?, 16).ok()).map(f64::from);
    let number = value.as_f64().or(hex).or_else(|| spelled?.parse().ok()).filter(|number| number.is_finite());
    let number = number.ok_or_else(|| fault("must be a number"))?;
    match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(least), _) if number < least => Err(fault(format!("is {number}; the least is {least}"))),
        (_, Some(most)) if number > most => Err(too_large(format!("is {number}; the limit is {most}"))),
        _ if schema["type"] == "number" => Ok(number.into()),
        _ if number.fract() != 0.0 => Err(fault("must be a whole number")),
        _ => Ok((number as i64).into()),
    }
}

/// `CRC-16/MODBUS` is `crc16-modbus`, and `none` is `N`.
fn keyword(schema: &Value, text: &str) -> Result<Value, Fault> {
    let bare = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let wanted = bare(text);
    let is_parity = ["none", "even", "odd", "mark", "space"].contains(&wanted.as_str());
    let keywords: Vec<&str> = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let found = keywords.iter().find(|keyword| bare(keyword) == wanted || is_parity && bare(keyword) == wanted[..1]);
    let unknown =
        || fault(format!("is {:?}; use one of {}", &text[..text.floor_char_boundary(40)], keywords.join(", ")));
    found.map(|keyword| json!(keyword)).ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commas_outside_strings_count_as_values() {
        let many = "0,".repeat(MOST_VALUES);
        assert!(check_value_count(format!(r#"["\\", "\"{many}"]"#).as_bytes()).is_ok());
        assert!(check_value_count(format!(r#"["\\", "\"", {many}0]"#).as_bytes()).is_err());
        let fault = parse::<Vec<u8>>(&schema_of::<Vec<u8>>(), format!("[{many}0]").into()).unwrap_err();
        assert_eq!(fault.code, Code::TooLarge);
    }
}
