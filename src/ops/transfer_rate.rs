//! The faster rate of a transfer, on our side: whether the port takes it, and the note that outlives a killed hub.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;
use crate::host::home::create_private_folder;
use crate::journal::event::Side;
use crate::ops::{TURN_PATIENCE, blocking};
use crate::port::{Handle, Port};
use crate::registry::{Registry, file_name};
use crate::transfer::{self, Rates};

/// A transfer that takes longer is told of the option.
const LONG: Duration = Duration::from_secs(20);

/// The rates, if the port takes `baudrate`. The inner error is the warning that it does not.
pub async fn try_on_port(wire: &mut Handle, baudrate: Option<u32>) -> Result<Result<Option<Rates>, String>> {
    let console = wire.port.settings().baudrate;
    let Some(rates) = baudrate.filter(|data| *data != console).map(|data| Rates { console, data }) else {
        return Ok(Ok(None));
    };
    if rates.data < console {
        return Ok(Err(rates.not_used("that is slower")));
    }
    let (control, settings) = (wire.port.control()?, wire.port.settings());
    let usual_warning = control.warning();
    let tried = control.configure(crate::base::line_settings::Settings { baudrate: rates.data, ..settings }).await;
    let refusal = match tried {
        Err(error) if error.code != Code::Unsupported => return Err(error),
        Err(error) => Some(error.message),
        Ok(()) => control.warning().filter(|warning| Some(warning) != usual_warning.as_ref()),
    };
    control.configure(settings).await?;
    Ok(refusal.map_or(Ok(Some(rates)), |cause| Err(rates.not_used(cause.trim_end_matches('.')))))
}

/// For a transfer that was given no rate.
pub fn advice(wire: &Handle, bytes: usize, took: Duration) -> Option<String> {
    let can_change = wire.observer(|observer| observer.is_at_shell() || observer.far_side() == Side::Bootloader);
    (can_change && took > LONG && wire.byte_time() * bytes as u32 > LONG).then(|| {
        format!("This took {} s. With `baudrate`, such as 921600, the data goes at a faster rate.", took.as_secs())
    })
}

/// A file that exists while U-Boot may be at another rate than its console's.
pub struct Marker(PathBuf);

impl Marker {
    pub fn of(registry: &Registry, port: &Port) -> Self {
        Self(registry.home.state.join("rates").join(file_name(&port.address.to_string())))
    }

    /// Without the file only a killed hub's successor is worse off, so a failure is no fault of the transfer.
    pub async fn set(&self, rates: Option<Rates>) {
        let path = self.0.clone();
        let _ = blocking(move || {
            match (rates, path.parent()) {
                (Some(rates), Some(folder)) if create_private_folder(folder).is_ok() => {
                    _ = std::fs::write(&path, serde_json::json!(rates).to_string());
                }
                _ => _ = std::fs::remove_file(&path),
            }
            Ok(())
        })
        .await;
    }

    /// Brings back a U-Boot that a killed hub has left in a transfer. Returns a warning if that fails.
    pub async fn find_board(&self, wire: &mut Handle) -> Option<String> {
        let rates: Rates = serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()?;
        if wire.port.is_exclusive() || wire.check_may_write().is_err() || wire.port.settings().baudrate != rates.console
        {
            return None;
        }
        let _turn = wire.take_exclusive_turn("ending a transfer that was cut off", TURN_PATIENCE).await.ok()?;
        let found = transfer::find_after_killed_hub(wire, rates).await;
        self.set(None).await;
        found.err().map(|error| format!("A transfer was cut off when the hub ended. {error}"))
    }
}
