//! A small file that says what a console's far side is, for as long as the console is in use.
//!
//! It is removed when the port closes with nothing on the line or owed. So one that is found on
//! opening tells of a killed hub or a command left running, and of a device whose keys we know.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::console::Observer;
use crate::console::observer::{OwnKey, Waiting};
use crate::journal::event::{Known, Side, State};

/// The file is rewritten in place, so that a hub which is killed meanwhile leaves it whole.
const FILE_BYTES: usize = 2048;
const LONGEST_QUESTION: usize = 200;

pub(super) struct LastUse {
    file: Arc<File>,
    noted: Noted,
    has_ended: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Noted {
    side: Side,
    has_editor: bool,
    /// A program may be reading keys.
    is_running: bool,
    question: Option<Waiting>,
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
            let text = format!("{:FILE_BYTES$}", serde_json::json!(known).to_string());
            let file = std::fs::File::options().write(true).create(true).truncate(false).open(&self.path);
            let _ = file.and_then(|mut file| file.write_all(text.as_bytes()));
        }
    }
}

impl LastUse {
    pub fn at(path: PathBuf) -> Self {
        let file = Arc::new(File { path, wanted: Mutex::default(), writing: Mutex::default() });
        Self { file, noted: Noted::default(), has_ended: false }
    }

    /// What the last user of the port knew, if it left the device unsettled.
    pub fn left_unsettled(&self) -> Option<Known> {
        let known = serde_json::from_slice(&std::fs::read(&self.file.path).ok()?).ok()?;
        Some(Known { was_left_unsettled: true, ..known })
    }

    pub fn follow(&mut self, observer: &Observer) {
        let side = match observer.far_side() {
            _ if observer.may_have_come_to_login() => Side::Login,
            Side::MarkedShell => Side::Shell,
            side => side,
        };
        let question = Some(observer.waiting()).filter(|waiting| waiting.state == State::Question);
        let side = if side == Side::Unknown { self.noted.side } else { side };
        let is_running = !observer.allows(OwnKey::Test) && (side != Side::Unknown || question.is_some());
        let noted = Noted { side, has_editor: observer.has_editor() && observer.is_shell(), is_running, question };
        if noted == std::mem::replace(&mut self.noted, noted) || self.has_ended {
            return;
        }
        let line = observer.line();
        let line = if question.is_some() && line.len() <= LONGEST_QUESTION { line.into_owned() } else { String::new() };
        let family = if side == Side::Login { None } else { observer.known().family };
        *self.file.wanted.lock() = Some(Known {
            side,
            family,
            line,
            has_editor: noted.has_editor,
            was_left_running: is_running,
            ..Known::default()
        });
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
