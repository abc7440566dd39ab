//! The web port: routes, the guard, the viewer socket and the embedded page.

pub mod body;
mod guard;
mod listener;
mod mcp;
mod openapi;
mod refusal_page;
mod request;
mod routes;
mod viewer;

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::base::error::{Code, Error, to_json};
use crate::registry::Registry;
use crate::registry::web_port::Access;
pub(crate) use listener::{BACKLOG, listen};

/// One listening web port.
struct Web {
    registry: Arc<Registry>,
    port: u16,
    access: Access,
    closing: CancellationToken,
    backlogs: viewer::Backlogs,
}

/// A result with the HTTP status that goes with it. What the device did or didn't do is a 200.
fn answer(result: &Value) -> Response {
    let error = if result[0]["op"] == "script" { &result[0] } else { result };
    let status = match serde_json::from_value(error["code"].clone()) {
        Ok(Code::InvalidArgument | Code::NotATerminal | Code::Unsupported | Code::Config) => StatusCode::BAD_REQUEST,
        Ok(Code::Unauthorized) => StatusCode::UNAUTHORIZED,
        Ok(Code::Forbidden | Code::PermissionDenied | Code::Declined) => StatusCode::FORBIDDEN,
        Ok(Code::NotFound | Code::NotConnected | Code::NoSuchPort) => StatusCode::NOT_FOUND,
        Ok(Code::Busy | Code::TakenOver | Code::Released | Code::SettingsDiffer | Code::NeedsApproval) => {
            StatusCode::CONFLICT
        }
        Ok(Code::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
        Ok(Code::Hub | Code::Io | Code::Internal) => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::OK,
    };
    (status, [(header::CONTENT_TYPE, "application/json")], format!("{result}\n")).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        answer(&to_json::<()>(Err(self)))
    }
}
