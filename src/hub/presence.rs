//! How a hub makes sure that it is the only one, and how its clients find it.

use std::fs::File;
use std::io::ErrorKind;
use std::time::Duration;

use super::{Address, beacon, line_of};
use crate::base::error::{Error, Result};
use crate::host::diagnostics;
use crate::host::home::{self, Home};

const ADDRESS_FILE: &str = "hub.json";
const LOCK_FILE: &str = "hub.lock";

/// The hub that is running, if one is.
pub fn running(home: &Home) -> Option<Address> {
    in_files(home).or_else(|| beacon::ask(home))
}

/// The hub that is running, if its files tell of it.
pub fn in_files(home: &Home) -> Option<Address> {
    // The address file outlives a killed hub; the lock doesn't.
    let lock = File::open(home.state.join(LOCK_FILE)).ok()?;
    lock.try_lock_shared().err()?;
    serde_json::from_slice(&std::fs::read(home.state.join(ADDRESS_FILE)).ok()?).ok()
}

/// Makes this process the hub, for the rest of its life. Returns false if another is.
pub(super) async fn claim(home: &Home, address: &Address) -> Result<bool> {
    let locked = take_lock(home).await;
    if matches!(locked, Ok(false)) || beacon::ask(home).is_some() {
        return Ok(false);
    }
    diagnostics::start(&home.state);
    let file = home.state.join(ADDRESS_FILE);
    let written = locked.and_then(|_| {
        let _ = std::fs::remove_file(&file);
        home::write_private(&file, &line_of(address))
    });
    match (written, beacon::start(home, line_of(address), |home| in_files(home).is_some())) {
        (Ok(()), _) => {}
        (Err(error), Ok(())) => _ = diagnostics::error(error.message),
        (Err(_), Err(cause)) if cause.kind() == ErrorKind::AddrInUse => return Ok(false),
        (Err(error), Err(_)) => return Err(error),
    }
    Ok(true)
}

/// Returns false if another hub has it.
async fn take_lock(home: &Home) -> Result<bool> {
    home.create()?;
    let path = home.state.join(LOCK_FILE);
    let file = File::options().create(true).truncate(false).write(true).open(&path);
    let file = file.map_err(|cause| Error::io(format_args!("open {}", path.display()), &cause))?;
    // A client that looks for a hub holds the lock for an instant.
    for _ in 0..10 {
        if file.try_lock().is_ok() {
            // The lock goes with the process, so whoever waits for it finds the web ports free too.
            std::mem::forget(file);
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(3)).await;
    }
    Ok(false)
}
