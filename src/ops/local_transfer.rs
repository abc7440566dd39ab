//! The caller's side of a transfer: its file or folder.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::background::{Background, Kind, port_status};
use super::caller_side::LocalCall;
use super::export::AS_CALLED;
use super::host_file::{self, Permission};
use super::transfer::{FileTransfer, Source};
use super::{approval, host_folder, seconds, take_data};
use crate::base::arguments;
use crate::base::error::{Error, Result, from_json, to_json};
use crate::port::status::Direction;
use crate::transfer::archive;

/// The hub's wait for an approval ends just after the call's own time.
const LATE_REFUSAL: Duration = Duration::from_secs(1);

/// Where a download goes. Only its result tells which of the two it is.
struct Target {
    file: PathBuf,
    folder: PathBuf,
    mode: Option<u32>,
    permission: Permission,
}

pub async fn transfer_file(call: LocalCall<'_>) -> Result<Value> {
    let asked: FileTransfer = arguments::parse(call.operation.schema(), call.arguments.clone())?;
    let (mut request, mut target, mode) = (json!(asked.route), None, asked.route.mode()?);
    request[AS_CALLED] = call.as_called();
    let permission = call.side.permission()?;
    let patience = call.patience(seconds(asked.timeout, 50.0));
    request["timeout"] = patience.min(approval::PATIENCE).as_secs_f64().into();
    match asked.source()? {
        Source::Content(text) => (request["data"], request["is_content"]) = (BASE64.encode(text).into(), true.into()),
        Source::Local(local) if asked.route.direction == Direction::Put => {
            add_source(&mut request, local, mode, &permission)?
        }
        Source::Local(local) => {
            target = Some(Target::new(local, asked.route.remote.as_deref().unwrap_or_default(), mode, permission)?);
            request["is_folder"] = true.into();
        }
    }
    let (hub, cancel) = (call.side.hub.clone(), call.cancel.clone());
    let mut work = Background::start(Kind::Transfer, &call, async move {
        let result = hub.call("transfer", request, cancel).await;
        match target {
            Some(target) => target.save(result).unwrap_or_else(|error| to_json::<()>(Err(error))),
            None => result,
        }
    })
    .await;
    if let Some(result) = work.result_within(patience).await {
        return Ok(result);
    }
    let progress = port_status(&call).await["transfer"].take();
    if progress.is_null()
        && let Some(result) = work.result_within(LATE_REFUSAL).await
    {
        return Ok(result);
    }
    let bytes = progress["bytes"].as_u64().unwrap_or(0);
    Ok(work.carry_on(call.side, json!({ "bytes": bytes, "verified": false })))
}

fn add_source(request: &mut Value, local: &str, mode: Option<u32>, permission: &Permission) -> Result<()> {
    let path = permission.real_path("local", Path::new(local))?;
    request["name"] = Path::new(local).file_name().or(path.file_name()).map(|name| name.to_string_lossy()).into();
    if path.is_dir() {
        if mode.is_some() {
            return Err(Error::invalid("`mode` is for one file. A folder's files keep their executable bits."));
        }
        let archive = archive::pack(&host_folder::read(&path, permission)?)?;
        if archive.len() > crate::transfer::LARGEST_FILE {
            return Err(archive::too_large());
        }
        (request["is_folder"], request["data"]) = (true.into(), BASE64.encode(archive).into());
        return Ok(());
    }
    request["data"] = BASE64.encode(host_file::read(&path)?).into();
    request["modified"] = u32::try_from(host_file::modified_at(&path)).ok().into();
    request["is_executable"] = host_file::is_executable(&path).into();
    Ok(())
}

impl Target {
    fn new(local: &str, remote: &str, mode: Option<u32>, permission: Permission) -> Result<Self> {
        let (given, name) = (Path::new(local), Path::new(remote).file_name().unwrap_or_default());
        let file = if given.is_dir() || local.ends_with('/') { given.join(name) } else { given.to_owned() };
        // "." is no name for a folder, so the board's own is kept.
        let folder = if given.file_name().is_some() { given.to_owned() } else { given.join(name) };
        let (file, folder) = (permission.real_path("local", &file)?, permission.real_path("local", &folder)?);
        // A folder that can't be written is found before the transfer, not after.
        if !file.is_dir() {
            host_file::temporary_beside("local", &file)?;
        }
        Ok(Self { file, folder, mode, permission })
    }

    /// Moves the content from the result to its place.
    fn save(&self, result: Value) -> Result<Value> {
        let mut result = from_json(result)?;
        let data = take_data(&mut result)?;
        let mut take_flag = |name| result.as_object_mut().and_then(|fields| fields.shift_remove(name)).is_some();
        let (is_folder, is_executable) = (take_flag("is_folder"), take_flag("is_executable"));
        if !is_folder {
            return host_file::write(&self.file, &data, is_executable, self.mode).map(|()| result);
        }
        let entries = archive::unpack(&data)?;
        result["bytes"] = archive::file_bytes(&entries).into();
        if let Some(warning) = host_folder::write(&self.folder, &entries, &self.permission)? {
            result["warning"] = warning.into();
        }
        Ok(result)
    }
}
