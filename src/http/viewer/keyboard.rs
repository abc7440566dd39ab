//! One page's keys and pastes: sent in order on each port, and apart from the socket's loop, so that a slow
//! port holds up neither the drawing nor another port.
//!
//! A line with a piece missing is another command. So once something was not sent, what was typed
//! behind it is not sent either.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::protocol::ToPage;
use crate::base::error::{Code, from_json};
use crate::ops::{Cancel, Local, Service};

const MOST_STROKES: usize = 1024;
const MOST_BYTES: usize = 128 * 1024;
/// As many as the hub has ports.
const MOST_BACKLOGS: usize = 256;
const OVERRUN: &str = "Not sent: keys are coming faster than the port takes them. Wait, or press Ctrl+C.";

/// The arguments of the `keys` operation.
#[derive(Serialize)]
pub struct Stroke {
    pub port: String,
    pub text: String,
    pub paste: bool,
}

impl Stroke {
    fn interrupts(&self) -> bool {
        !self.paste && self.text.contains('\x03')
    }
}

#[derive(Default)]
struct Backlog {
    /// The first is being sent.
    strokes: VecDeque<Stroke>,
    /// Lasts until the strokes have gone.
    is_overrun: bool,
    /// Ends the sending of the first.
    sending: Cancel,
}

impl Backlog {
    /// Mere keys are gone in a moment. This may go on for minutes.
    fn is_long(&self) -> bool {
        self.is_overrun || self.strokes.iter().any(|stroke| stroke.paste)
    }

    fn discard(&mut self) {
        self.sending.token.cancel();
        self.strokes.drain(1.min(self.strokes.len())..);
        self.is_overrun = false;
    }
}

/// By the port's name. Each exists, and has a task that sends it, for as long as it has strokes.
type Backlogs = Arc<Mutex<HashMap<String, Backlog>>>;

pub struct Keyboard {
    backlogs: Backlogs,
    service: Arc<Local>,
    outbox: mpsc::Sender<ToPage>,
}

impl Keyboard {
    pub fn new(service: Arc<Local>, outbox: mpsc::Sender<ToPage>) -> Self {
        Self { backlogs: Arc::default(), service, outbox }
    }

    /// Returns the refusal, if there is no room.
    pub fn press(&self, stroke: Stroke) -> Option<ToPage> {
        let (mut backlogs, port) = (self.backlogs.lock(), stroke.port.clone());
        let overrun = || Some(ToPage::refused(&port, Code::TooLarge.error(OVERRUN)));
        if backlogs.len() >= MOST_BACKLOGS && !backlogs.contains_key(&port) {
            return overrun();
        }
        let backlog = backlogs.entry(port.clone()).or_default();
        let bytes: usize = backlog.strokes.iter().chain([&stroke]).map(|one| one.port.len() + one.text.len()).sum();
        backlog.is_overrun |=
            backlog.strokes.len() >= MOST_STROKES || bytes > MOST_BYTES && !backlog.strokes.is_empty();
        if stroke.interrupts() && backlog.is_long() {
            backlog.discard();
        } else if backlog.is_overrun {
            return overrun();
        }
        backlog.strokes.push_back(stroke);
        if backlog.strokes.len() == 1 {
            tokio::spawn(send_all(port, self.backlogs.clone(), self.service.clone(), self.outbox.clone()));
        }
        None
    }
}

impl Drop for Keyboard {
    /// Nobody is left who could end a paste.
    fn drop(&mut self) {
        self.backlogs.lock().values_mut().filter(|backlog| backlog.is_long()).for_each(Backlog::discard);
    }
}

async fn send_all(port: String, backlogs: Backlogs, service: Arc<Local>, outbox: mpsc::Sender<ToPage>) {
    loop {
        let (stroke, cancel) = {
            let backlog = &backlogs.lock()[&port];
            (json!(backlog.strokes[0]), backlog.sending.clone())
        };
        let failure = from_json(service.call("keys", stroke, cancel).await).err();
        if let Some(error) = failure.clone().filter(|error| error.code != Code::Cancelled) {
            let _ = outbox.send(ToPage::refused(&port, error)).await;
        }
        let mut backlogs = backlogs.lock();
        let Some(backlog) = backlogs.get_mut(&port) else { return };
        backlog.strokes.pop_front();
        backlog.sending = Cancel::default();
        while failure.is_some() && backlog.strokes.pop_front_if(|next| !next.interrupts()).is_some() {}
        if backlog.strokes.is_empty() {
            backlogs.remove(&port);
            return;
        }
    }
}
