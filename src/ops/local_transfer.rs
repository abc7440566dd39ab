//! The caller's side of a transfer: its file, and the calls that follow one which outlasted its own.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::caller_side::LocalCall;
use super::transfer::FileTransfer;
use super::{Cancel, Seconds, host_file, seconds};
use crate::arguments;
use crate::error::{Result, from_json, to_json};
use crate::port::status::Direction;

/// A transfer that outlasted its call.
#[derive(Clone)]
pub struct Background {
    port: Value,
    cancel: Cancel,
    result: watch::Receiver<Option<Value>>,
}

pub async fn transfer_file(LocalCall { side, operation, arguments, cancel }: LocalCall<'_>) -> Result<Value> {
    let FileTransfer { route, local, timeout } = arguments::parse(operation.schema(), arguments)?;
    let remote_name = route.remote.as_deref().and_then(|remote| Path::new(remote).file_name());
    let path = match Path::new(&local) {
        folder if route.direction == Direction::Get && (folder.is_dir() || local.ends_with('/')) => {
            folder.join(remote_name.unwrap_or_default())
        }
        file => file.to_owned(),
    };
    let path = host_file::permitted(&path, &side.home, side.is_confined)?;
    let mut request = json!(route);
    let is_download = route.direction == Direction::Get;
    if is_download {
        // A folder that can't be written is found before the transfer, not after.
        host_file::temporary_beside(&path)?;
    } else {
        request["name"] = Path::new(&local).file_name().map(|name| name.to_string_lossy()).into();
        request["modified"] = modified_at(&path).into();
        request["data"] = BASE64.encode(host_file::read(&path)?).into();
    }
    let status = from_json(side.hub.call("serial_status", json!({ "port": route.port }), cancel.clone()).await)?;
    // An earlier result that nobody asked for must not be taken for this one's.
    side.transfers.lock().retain(|earlier| earlier.port != status["port"] || earlier.result.borrow().is_none());
    let (hub, own_cancel, (done, mut result)) = (side.hub.clone(), cancel.clone(), watch::channel(None));
    tokio::spawn(async move {
        let mut result = hub.call("transfer", request, own_cancel).await;
        if is_download {
            result = host_file::save(result, &path).unwrap_or_else(|error| to_json::<()>(Err(error)));
        }
        done.send_replace(Some(result));
    });
    if let Ok(Ok(result)) = tokio::time::timeout(seconds(timeout, 50.0), result.wait_for(Option::is_some)).await {
        return Ok(result.clone().unwrap_or_default());
    }
    side.transfers.lock().push(Background { port: status["port"].clone(), cancel, result });
    let status = side.hub.call("serial_status", json!({ "port": status["port"] }), Cancel::default()).await;
    let bytes = status["transfer"]["bytes"].as_u64().unwrap_or(0);
    let warning = "The transfer is not finished, and carries on. serial_read with a timeout waits for its result; \
                       serial_raw \\x03 cancels it.";
    Ok(json!({ "status": "ok", "state": "running", "bytes": bytes, "verified": false, "warning": warning }))
}

fn modified_at(path: &Path) -> Option<u32> {
    path.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs().try_into().ok()
}

pub async fn status_during(call: LocalCall<'_>) -> Result<Value> {
    let transfer = transfer_on_port(&call).await;
    Ok(with_progress(&call, transfer).await)
}

/// Its `timeout` is spent waiting for the transfer.
pub async fn read_during(mut call: LocalCall<'_>) -> Result<Value> {
    let mut transfer = transfer_on_port(&call).await;
    if let Some(transfer) = &mut transfer
        && let Some(timeout) = call.arguments.get_mut("timeout").map(Value::take).filter(|timeout| !timeout.is_null())
    {
        let timeout = seconds(Some(arguments::parse(&arguments::schema_of::<Seconds>(), timeout)?), 0.0);
        let ending = tokio::time::timeout(timeout, transfer.result.wait_for(Option::is_some));
        call.cancel.token.run_until_cancelled(ending).await;
    }
    Ok(with_progress(&call, transfer).await)
}

/// Ctrl+C cancels the transfer.
pub async fn raw_during(call: LocalCall<'_>) -> Result<Value> {
    if matches!(call.arguments["data"].as_str(), Some("\x03" | "\\x03")) {
        return disconnect_during(call).await;
    }
    status_during(call).await
}

pub async fn disconnect_during(call: LocalCall<'_>) -> Result<Value> {
    let mut transfer = transfer_on_port(&call).await;
    if let Some(transfer) = &mut transfer {
        transfer.cancel.token.cancel();
        call.cancel.token.run_until_cancelled(transfer.result.wait_for(Option::is_some)).await;
    }
    Ok(with_progress(&call, transfer).await)
}

async fn port_status(call: &LocalCall<'_>) -> Value {
    call.side.hub.call("serial_status", json!({ "port": call.arguments["port"] }), call.cancel.clone()).await
}

async fn transfer_on_port(call: &LocalCall<'_>) -> Option<Background> {
    if call.side.transfers.lock().is_empty() {
        return None;
    }
    let port = port_status(call).await["port"].take();
    call.side.transfers.lock().iter().find(|transfer| transfer.port == port).cloned()
}

/// Makes the call, and adds the progress, or once the result, of a transfer that is carrying on.
async fn with_progress(call: &LocalCall<'_>, transfer: Option<Background>) -> Value {
    let mut answer = call.pass_on().await;
    let Some(transfer) = transfer else { return answer };
    let result = transfer.result.borrow().clone();
    if result.is_some() && !call.cancel.token.is_cancelled() {
        call.side.transfers.lock().retain(|other| !other.result.same_channel(&transfer.result));
    }
    match result {
        Some(result) => answer["transfer_result"] = result,
        None => answer["transfer"] = port_status(call).await["transfer"].take(),
    }
    answer
}
