//! A client's settings, in JSON with comments or in TOML. Only our entry is ever changed. Pure.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::NAME;

pub enum Settings {
    Json(CstRootNode),
    Toml(DocumentMut),
}

impl Settings {
    /// An error says what is wrong with the text, or with what stands under `key`.
    pub fn parse(text: &str, is_toml: bool, key: &str) -> Result<Self, String> {
        let settings = if is_toml {
            Self::Toml(text.parse().map_err(|cause: toml_edit::TomlError| cause.to_string().trim_end().to_owned())?)
        } else {
            // No client takes more than comments and trailing commas.
            let options = ParseOptions {
                allow_loose_object_property_names: false,
                allow_missing_commas: false,
                allow_single_quoted_strings: false,
                ..ParseOptions::default()
            };
            Self::Json(CstRootNode::parse(text, &options).map_err(|cause| cause.to_string())?)
        };
        let all = settings.value();
        let levels =
            [("the file".into(), &all), (format!("`{key}`"), &all[key]), (format!("`{NAME}`"), &all[key][NAME])];
        match levels.into_iter().find(|(_, value): &(String, _)| !value.is_null() && !value.is_object()) {
            Some((name, _)) => Err(format!("{name} should hold names and values")),
            None => Ok(settings),
        }
    }

    pub fn value(&self) -> Value {
        match self {
            Self::Json(root) => root.to_serde_value(),
            Self::Toml(document) => toml::from_str(&document.to_string()).ok(),
        }
        .unwrap_or_default()
    }

    /// Sets these fields of our entry, and of the tables in it. Others stay.
    pub fn set(&mut self, key: &str, fields: &Map<String, Value>) {
        match self {
            Self::Json(root) => {
                set_in_json(&root.object_value_or_set().object_value_or_set(key).object_value_or_set(NAME), fields)
            }
            Self::Toml(document) => set_in_toml(table_in(table_in(document.as_table_mut(), key), NAME), fields),
        }
    }

    pub fn remove(&mut self, key: &str) {
        match self {
            Self::Json(root) => {
                let own = root.object_value().and_then(|all| all.object_value(key)?.get(NAME));
                own.into_iter().for_each(|own| own.remove());
            }
            Self::Toml(document) => _ = document.get_mut(key).and_then(|all| all.as_table_like_mut()?.remove(NAME)),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Json(root) => root.to_string(),
            Self::Toml(document) => document.to_string(),
        }
    }
}

/// Our fields are texts, lists of texts, and tables of those.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn set_in_json(object: &CstObject, fields: &Map<String, Value>) {
    for (name, value) in fields {
        let new = match value {
            Value::Object(inner) => {
                set_in_json(&object.object_value_or_set(name), inner);
                continue;
            }
            Value::String(text) => text.as_str().into(),
            list => CstInputValue::Array(texts(list).map(Into::into).collect()),
        };
        match object.get(name) {
            Some(present) => present.set_value(new),
            None => _ = object.append(name, new),
        }
    }
}

fn table_in<'a>(table: &'a mut dyn TableLike, name: &str) -> &'a mut dyn TableLike {
    if !table.get(name).is_some_and(Item::is_table_like) {
        let mut new = Table::new();
        new.set_implicit(true);
        table.insert(name, new.into());
    }
    table.get_mut(name).and_then(Item::as_table_like_mut).expect("it is a table now")
}

fn set_in_toml(table: &mut dyn TableLike, fields: &Map<String, Value>) {
    for (name, value) in fields {
        match value {
            Value::Object(inner) => set_in_toml(table_in(table, name), inner),
            Value::String(text) => _ = table.insert(name, text.into()),
            list => _ = table.insert(name, toml_edit::Array::from_iter(texts(list)).into()),
        }
    }
}
