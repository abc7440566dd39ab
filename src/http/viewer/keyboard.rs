//! The pages' keys and pastes. Each port has one queue, so that two pages never mix their bytes within a paste. It is
//! sent apart from the socket's loop, so that a slow port holds up neither the drawing nor another port.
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
struct Stroke {
    port: String,
    text: String,
    paste: bool,
    /// Where to tell of its failure.
    #[serde(skip)]
    page: mpsc::Sender<ToPage>,
}

impl Stroke {
    fn interrupts(&self) -> bool {
        !self.paste && self.text.contains('\x03')
    }
}

#[derive(Default)]
pub struct Backlog {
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
pub type Backlogs = Arc<Mutex<HashMap<String, Backlog>>>;

/// One page's way to the backlogs.
pub struct Keyboard {
    backlogs: Backlogs,
    service: Arc<Local>,
    outbox: mpsc::Sender<ToPage>,
}

impl Keyboard {
    pub fn new(backlogs: Backlogs, service: Arc<Local>, outbox: mpsc::Sender<ToPage>) -> Self {
        Self { backlogs, service, outbox }
    }

    /// Returns the refusal, if there is no room.
    pub fn press(&self, port: String, text: String, paste: bool) -> Option<ToPage> {
        let (mut backlogs, stroke) =
            (self.backlogs.lock(), Stroke { port: port.clone(), text, paste, page: self.outbox.clone() });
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
            tokio::spawn(send_all(port, self.backlogs.clone(), self.service.clone()));
        }
        None
    }
}

impl Drop for Keyboard {
    /// Its person can no longer end a paste, or see where the keys behind one go.
    fn drop(&mut self) {
        let is_own = |stroke: &Stroke| stroke.page.same_channel(&self.outbox);
        for backlog in self.backlogs.lock().values_mut().filter(|backlog| backlog.is_long()) {
            if is_own(&backlog.strokes[0]) {
                backlog.discard();
            } else {
                backlog.strokes.retain(|stroke| !is_own(stroke));
            }
        }
    }
}

async fn send_all(port: String, backlogs: Backlogs, service: Arc<Local>) {
    loop {
        let (stroke, page, cancel) = {
            let backlog = &backlogs.lock()[&port];
            (json!(backlog.strokes[0]), backlog.strokes[0].page.clone(), backlog.sending.clone())
        };
        let failure = from_json(service.call("keys", stroke, cancel).await).err();
        if let Some(error) = failure.clone().filter(|error| error.code != Code::Cancelled) {
            // A page that has stalled must not hold up the others.
            tokio::spawn({
                let refusal = ToPage::refused(&port, error);
                async move { page.send(refusal).await }
            });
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
