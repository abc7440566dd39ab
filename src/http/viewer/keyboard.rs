//! One page's keys and pastes: sent in order, and apart from the socket's loop, so that a slow port
//! never holds up the drawing.
//!
//! A line with a piece missing is another command. So once something was not sent, what was typed
//! behind it is not sent either.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::protocol::ToPage;
use crate::ops::page::person::Typing;
use crate::ops::{Cancel, Local, Service};

const MOST_STROKES: usize = 1024;
const MOST_BYTES: usize = 128 * 1024;
const OVERRUN: &str = "Not sent: keys are coming faster than the port takes them. Wait, or press Ctrl+C.";

/// The arguments of the `keys` operation.
#[derive(Serialize)]
pub struct Stroke {
    pub port: String,
    pub text: String,
    pub paste: bool,
    #[serde(flatten)]
    pub typing: Typing,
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

pub struct Keyboard {
    backlog: Arc<Mutex<Backlog>>,
    service: Arc<Local>,
    outbox: mpsc::Sender<ToPage>,
}

impl Keyboard {
    pub fn new(service: Arc<Local>, outbox: mpsc::Sender<ToPage>) -> Self {
        Self { backlog: Arc::default(), service, outbox }
    }

    /// Returns the refusal, if there is no room.
    pub fn press(&self, stroke: Stroke) -> Option<ToPage> {
        let mut backlog = self.backlog.lock();
        let bytes: usize = backlog.strokes.iter().chain([&stroke]).map(|one| one.port.len() + one.text.len()).sum();
        backlog.is_overrun |=
            backlog.strokes.len() >= MOST_STROKES || bytes > MOST_BYTES && !backlog.strokes.is_empty();
        if stroke.interrupts() && backlog.is_long() {
            backlog.discard();
        } else if backlog.is_overrun {
            return Some(ToPage::refused(OVERRUN));
        }
        backlog.strokes.push_back(stroke);
        if backlog.strokes.len() == 1 {
            tokio::spawn(send_all(self.backlog.clone(), self.service.clone(), self.outbox.clone()));
        }
        None
    }
}

impl Drop for Keyboard {
    /// Nobody is left who could end a paste.
    fn drop(&mut self) {
        let mut backlog = self.backlog.lock();
        if backlog.is_long() {
            backlog.discard();
        }
    }
}

/// Runs for as long as the backlog has strokes.
async fn send_all(backlog: Arc<Mutex<Backlog>>, service: Arc<Local>, outbox: mpsc::Sender<ToPage>) {
    loop {
        let (stroke, cancel) = {
            let backlog = backlog.lock();
            (json!(backlog.strokes[0]), backlog.sending.clone())
        };
        let result = service.call("keys", stroke, cancel).await;
        let failure = result["message"].as_str();
        if let Some(message) = failure.filter(|_| result["code"] != "cancelled") {
            let _ = outbox.send(ToPage::refused(message)).await;
        }
        let mut backlog = backlog.lock();
        backlog.strokes.pop_front();
        backlog.sending = Cancel::default();
        while failure.is_some() && backlog.strokes.pop_front_if(|next| !next.interrupts()).is_some() {}
        if backlog.strokes.is_empty() {
            backlog.is_overrun = false;
            return;
        }
    }
}
