//! A small file that says what a console's far side is, for as long as the console is in use.
//!
//! It is removed when the port closes with nothing on the line or owed. So one that is found on
//! opening tells of a killed hub or a command left running, and of a device whose keys we know.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::console::Observer;
use crate::journal::event::{Known, Side};

pub(super) struct LastUse {
    file: Arc<File>,
    noted: Side,
    has_ended: bool,
}

struct File {
    path: PathBuf,
    /// What it should hold; none to remove it.
    wanted: Mutex<Option<Known>>,
    writing: Mutex<()>,
}

impl File {
    /// Without the file, only a killed hub's successor is worse off. So a failure is no fault of the console.
    fn save(&self) {
        let _writing = self.writing.lock();
        let wanted = self.wanted.lock().clone();
        let Some(known) = wanted else { return drop(std::fs::remove_file(&self.path)) };
        if self.path.parent().is_some_and(|folder| crate::host::home::create_private_folder(folder).is_ok()) {
            let _ = std::fs::write(&self.path, serde_json::json!(known).to_string());
        }
    }
}

impl LastUse {
    pub fn at(path: PathBuf) -> Self {
        let file = Arc::new(File { path, wanted: Mutex::default(), writing: Mutex::default() });
        Self { file, noted: Side::Unknown, has_ended: false }
    }

    /// What the last user of the port knew, if it left the device unsettled.
    pub fn left_unsettled(&self) -> Option<Known> {
        let Known { side, family, .. } = serde_json::from_slice(&std::fs::read(&self.file.path).ok()?).ok()?;
        Some(Known { side, family, was_left_unsettled: true, ..Known::default() })
    }

    pub fn follow(&mut self, observer: &Observer) {
        let side = match observer.far_side() {
            _ if observer.may_have_come_to_login() => Side::Login,
            Side::MarkedShell => Side::Shell,
            side => side,
        };
        if side == self.noted || self.has_ended || side == Side::Unknown {
            return;
        }
        self.noted = side;
        let family = if side == Side::Login { None } else { observer.known().family };
        *self.file.wanted.lock() = Some(Known { side, family, ..Known::default() });
        let file = self.file.clone();
        tokio::task::spawn_blocking(move || file.save());
    }

    pub fn end(&mut self, is_in_order: bool) {
        self.has_ended = true;
        if is_in_order {
            *self.file.wanted.lock() = None;
        }
    }

    pub async fn flush(self) {
        let _ = tokio::task::spawn_blocking(move || self.file.save()).await;
    }
}
