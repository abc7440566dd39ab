//! The one error type: a stable code, a message for a person or a model, and what came before it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Part of the public interface: add, but never rename.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    TooLarge,
    NoSuchPort,
    NotATerminal,
    PermissionDenied,
    Busy,
    Unsupported,
    NotConnected,
    SettingsDiffer,
    LoginFailed,
    Timeout,
    Cancelled,
    Unplugged,
    Released,
    TakenOver,
    EchoMismatch,
    Incomplete,
    Mismatch,
    Crashed,
    BootLoop,
    CommandFailed,
    Declined,
    NeedsApproval,
    TransferFailed,
    Config,
    Unauthorized,
    Forbidden,
    NotFound,
    Hub,
    Io,
    Internal,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// Result fields that stand beside the error, such as partial output.
    #[serde(flatten)]
    pub fields: Box<Map<String, Value>>,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), fields: Box::default() }
    }
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Code::InvalidArgument.error(message)
    }

    pub fn io(doing: impl std::fmt::Display, cause: &std::io::Error) -> Self {
        Code::Io.error(format!("Could not {doing}: {cause}."))
    }

    pub fn of_panic(panic: impl std::fmt::Display) -> Self {
        Code::Internal.error(format!("This is a fault in uartist: {panic}."))
    }

    /// Adds the fields of a struct or JSON object.
    pub fn with(mut self, fields: impl Serialize) -> Self {
        if let Ok(Value::Object(fields)) = serde_json::to_value(fields) {
            self.fields.extend(fields);
        }
        self
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A result as callers see it: one object that begins with `status`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Tagged<T> {
    Ok(T),
    Error(Error),
}

impl<T> From<Result<T>> for Tagged<T> {
    fn from(result: Result<T>) -> Self {
        result.map_or_else(Tagged::Error, Tagged::Ok)
    }
}

pub fn to_json<T: Serialize>(result: Result<T>) -> Value {
    serde_json::to_value(Tagged::from(result)).expect("results are objects with string keys")
}

/// The reverse of [`to_json`], for code that calls an operation and goes on with its result.
pub fn from_json(result: Value) -> Result<Value> {
    if result["status"] != "error" {
        return Ok(result);
    }
    match serde_json::from_value::<Tagged<Value>>(result) {
        Ok(Tagged::Error(error)) => Err(error),
        _ => Err(Code::Hub.error("The hub sent an error that this version can't read.")),
    }
}
