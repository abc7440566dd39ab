//! What the device takes the terminal's size to be, which it knows only from `stty`.
//!
//! A boot or a new login makes it forget, and a shell outlives our hub. Either way the two sizes may differ, and
//! editors then draw nonsense, so the page says so.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Port;
use crate::console::observer::{USUAL_SIZE, is_possible_size};

pub(super) struct DeviceSize {
    /// Columns and rows. None if an earlier connection has set them.
    told: Option<(usize, usize)>,
    pub chosen_width: Option<usize>,
    marker: Option<Arc<Marker>>,
}

/// A file that holds the size, and exists while the device has one of ours.
struct Marker {
    path: PathBuf,
    size: Mutex<Option<(usize, usize)>>,
    writing: Mutex<()>,
}

impl Marker {
    /// Without the file only a hint is lost, so a failure is no fault of the console.
    fn save(&self) {
        let _writing = self.writing.lock();
        let Some(size) = *self.size.lock() else { return drop(std::fs::remove_file(&self.path)) };
        if self.path.parent().is_some_and(|folder| crate::host::home::create_private_folder(folder).is_ok()) {
            let _ = std::fs::write(&self.path, serde_json::json!(size).to_string());
        }
    }
}

impl Default for DeviceSize {
    fn default() -> Self {
        Self { told: Some(USUAL_SIZE), chosen_width: None, marker: None }
    }
}

impl DeviceSize {
    pub fn marked_by(path: PathBuf) -> Self {
        let saved = std::fs::read(&path).ok();
        let told = if saved.is_some() { None } else { Some(USUAL_SIZE) };
        let size =
            saved.map(|saved| serde_json::from_slice(&saved).ok().filter(is_possible_size).unwrap_or(USUAL_SIZE));
        let marker = Marker { path, size: size.into(), writing: Mutex::default() };
        Self { told, chosen_width: None, marker: Some(marker.into()) }
    }

    /// The size that an earlier connection has given the device, which draws for it until it logs out.
    pub fn last_set(&self) -> Option<(usize, usize)> {
        *self.marker.as_ref()?.size.lock()
    }

    pub fn set(&mut self, size: (usize, usize)) {
        self.told = Some(size);
        let own_size = Some(size).filter(|size| *size != USUAL_SIZE);
        if let Some(marker) = &self.marker
            && std::mem::replace(&mut *marker.size.lock(), own_size) != own_size
        {
            let marker = marker.clone();
            tokio::task::spawn_blocking(move || marker.save());
        }
    }

    pub fn forget(&mut self) {
        self.set(USUAL_SIZE);
    }
}

impl Port {
    /// The rows that the device counts on. More do no harm, as in any terminal program's window.
    pub fn least_rows(&self) -> usize {
        self.look(|shared| shared.size.told.unwrap_or(USUAL_SIZE).1)
    }

    /// Whether a shell may be drawing for another size than the terminal has.
    pub fn size_may_differ(&self) -> bool {
        self.look(|shared| {
            let Some(observer) = shared.observed.observer().filter(|observer| observer.is_shell()) else {
                return false;
            };
            let (cols, rows) = observer.shown().terminal.size();
            shared.size.told.is_none_or(|(told_cols, told_rows)| told_cols != cols || told_rows > rows)
        })
    }

    pub fn choose_width(&self, cols: usize) {
        self.update(|shared| shared.size.chosen_width = Some(cols));
    }
}
