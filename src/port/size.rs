//! What the device takes the terminal's size to be, which it knows only from `stty`.
//!
//! A boot or a new login makes it forget, and a shell outlives our hub. Either way the two sizes may differ, and
//! editors then draw nonsense, so the page says so.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::Port;
use crate::console::observer::USUAL_SIZE;

pub(super) struct DeviceSize {
    /// Columns and rows. None if an earlier connection has set them.
    told: Option<(usize, usize)>,
    pub chosen_width: Option<usize>,
    marker: Option<Arc<Marker>>,
}

/// An empty file, which exists while the device has a size of ours.
struct Marker {
    path: PathBuf,
    is_wanted: AtomicBool,
    writing: Mutex<()>,
}

impl Marker {
    /// Without the file only a hint is lost, so a failure is no fault of the console.
    fn save(&self) {
        let _writing = self.writing.lock();
        if !self.is_wanted.load(Ordering::Relaxed) {
            let _ = std::fs::remove_file(&self.path);
        } else if self.path.parent().is_some_and(|folder| crate::host::home::create_private_folder(folder).is_ok()) {
            let _ = std::fs::write(&self.path, "");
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
        let was_set = path.exists();
        let marker = Marker { path, is_wanted: was_set.into(), writing: Mutex::default() };
        Self { told: if was_set { None } else { Some(USUAL_SIZE) }, chosen_width: None, marker: Some(marker.into()) }
    }

    pub fn set(&mut self, size: (usize, usize)) {
        self.told = Some(size);
        let is_ours = size != USUAL_SIZE;
        if let Some(marker) = &self.marker
            && marker.is_wanted.swap(is_ours, Ordering::Relaxed) != is_ours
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
