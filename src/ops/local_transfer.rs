//! The caller's side of a transfer: its file.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::background::{Background, Kind, port_status};
use super::caller_side::LocalCall;
use super::transfer::FileTransfer;
use super::{host_file, seconds};
use crate::arguments;
use crate::error::{Result, to_json};
use crate::port::status::Direction;

pub async fn transfer_file(call: LocalCall<'_>) -> Result<Value> {
    let FileTransfer { route, local, timeout } = arguments::parse(call.operation.schema(), call.arguments.clone())?;
    let remote_name = route.remote.as_deref().and_then(|remote| Path::new(remote).file_name());
    let path = match Path::new(&local) {
        folder if route.direction == Direction::Get && (folder.is_dir() || local.ends_with('/')) => {
            folder.join(remote_name.unwrap_or_default())
        }
        file => file.to_owned(),
    };
    let path = call.side.permitted("local", &path)?;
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
    let (hub, cancel) = (call.side.hub.clone(), call.cancel.clone());
    let mut work = Background::start(Kind::Transfer, &call, async move {
        let result = hub.call("transfer", request, cancel).await;
        if is_download {
            host_file::save(result, &path).unwrap_or_else(|error| to_json::<()>(Err(error)))
        } else {
            result
        }
    })
    .await;
    if let Some(result) = work.result_within(seconds(timeout, 50.0)).await {
        return Ok(result);
    }
    let bytes = port_status(&call).await["transfer"]["bytes"].as_u64().unwrap_or(0);
    Ok(work.carry_on(call.side, json!({ "bytes": bytes, "verified": false })))
}

fn modified_at(path: &Path) -> Option<u32> {
    path.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs().try_into().ok()
}
