//! Describes the routes, from the same types that serve them.

use serde_json::{Map, Value, json};

use crate::base::arguments::schema_of;
use crate::base::error::Error;
use crate::ops::catalog::{self, Family, Operation};

pub fn path_of(operation: &Operation) -> String {
    let family = if operation.family == Family::Bytes { "bytes/" } else { "" };
    format!("/api/{family}{}", operation.name.trim_start_matches("serial_").replace('_', "-"))
}

fn json_content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn with_status(mut schema: Value, status: &str) -> Value {
    if schema["type"] == "object" {
        schema["properties"]["status"] = json!({ "type": "string", "enum": [status] });
    }
    schema
}

fn responses(operation: &Operation) -> Value {
    let error = json!({ "$ref": "#/components/schemas/Error" });
    let refusal = if operation.answers_with_list {
        json!({ "anyOf": [error, { "type": "array", "items": error }] })
    } else {
        error.clone()
    };
    json!({
        "200": {
            "description": "The result, or an error of the device's such as a timeout",
            "content": json_content(json!({ "anyOf": [with_status((operation.result_schema)(), "ok"), error] })),
        },
        "default": { "description": "A refused request", "content": json_content(refusal) },
    })
}

fn in_query(operation: &Operation, is_wanted: impl Fn(&str) -> bool) -> Vec<Value> {
    let schema = operation.schema();
    let is_required =
        |name: &String| schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
    let properties = schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| is_wanted(name));
    properties
        .map(|(name, schema)| json!({ "name": name, "in": "query", "required": is_required(name), "schema": schema }))
        .collect()
}

pub fn document() -> Value {
    let mut paths = Map::new();
    for operation in catalog::public() {
        let mut described = json!({ "operationId": operation.name, "summary": operation.description, "responses": responses(operation) });
        if operation.name == "serial_transfer" {
            let file = json!({ "application/octet-stream": {} });
            described["parameters"] =
                in_query(operation, |name| ["port", "remote", "protocol", "size", "baudrate"].contains(&name)).into();
            let mut get = described.clone();
            (described["operationId"], described["summary"]) = ("put".into(), "Copy the body to the device".into());
            if let (Some(parameters), Some(transfer)) =
                (described["parameters"].as_array_mut(), catalog::find("transfer"))
            {
                parameters.extend(in_query(transfer, |name| ["name", "modified"].contains(&name)));
            }
            described["requestBody"] = json!({ "content": file });
            (get["operationId"], get["summary"]) = ("get".into(), "Copy a file from the device".into());
            get["responses"]["200"] = json!({ "description": "The file", "content": file, "headers": { "Uartist-Verified": { "schema": { "type": "boolean" } } } });
            paths.extend([
                ("/api/put".into(), json!({ "post": described })),
                ("/api/get".into(), json!({ "post": get })),
            ]);
        } else if operation.is_read_only() {
            described["parameters"] = in_query(operation, |_| true).into();
            paths.insert(path_of(operation), json!({ "get": described }));
        } else {
            described["requestBody"] = json!({ "content": json_content(operation.schema().clone()) });
            paths.insert(path_of(operation), json!({ "post": described }));
        }
    }
    let log_file = json!({
        "operationId": "log_file",
        "summary": "A day's log, by default today's",
        "parameters": [
            { "name": "port", "in": "query", "schema": { "type": "string" } },
            { "name": "day", "in": "query", "schema": { "type": "string", "format": "date" } },
        ],
        "responses": { "200": { "description": "The file", "content": { "text/plain": {} } }, "default": { "description": "A refused request" } },
    });
    paths.insert("/api/log/file".into(), json!({ "get": log_file }));
    json!({
        "openapi": "3.1.0",
        "info": { "title": "uartist", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "security": [{}, { "token": [] }],
        "components": {
            "schemas": { "Error": with_status(schema_of::<Error>(), "error") },
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
        },
    })
}
