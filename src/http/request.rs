//! Reads a request's caller and its body, within the limits.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::Request;
use axum::http::{HeaderMap, header};

use crate::base::error::{Code, Result};

/// The largest write, as hex with spaces.
pub const LARGEST_BYTES_BODY: usize = 50 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

pub fn caller_name(headers: &HeaderMap) -> Option<&str> {
    headers.get("uartist-caller")?.to_str().ok()
}

/// A caller may have given up while the hub stood still. This waits until the sockets have been polled again, so
/// that a connection which is closed drops its request before anything is done for it.
pub async fn end_if_given_up() {
    // In a task of its own, since the connection's wakes itself, and would come back too soon.
    let _ = tokio::spawn(tokio::task::yield_now()).await;
}

pub async fn body_of(request: Request, most: usize) -> Result<Bytes> {
    let too_large = || Code::TooLarge.error(format!("The body is over the limit of {most} bytes, or was cut short."));
    let declared =
        request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if declared.is_some_and(|length| length > most) {
        return Err(too_large());
    }
    let body = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), most)).await;
    end_if_given_up().await;
    body.ok().and_then(Result::ok).ok_or_else(too_large)
}
