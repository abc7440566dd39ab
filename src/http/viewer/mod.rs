//! The page's WebSocket. `protocol.rs` describes the messages.

mod clock;
mod feed;
mod keyboard;
mod overview;
mod protocol;
#[cfg(test)]
mod typescript;

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::Uri;
use axum::response::Response;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};

use super::Web;
use super::guard::Rights;
use crate::base::error::{Code, Result, to_json};
use crate::ops::{Cancel, Local, Role, Service};
use crate::port::sleep_until;
use clock::Clock;
use feed::Feed;
pub(super) use keyboard::Backlogs;
use keyboard::Keyboard;
use protocol::{CALLS, FromPage, Input, READING_CALLS, ToPage};

const MOST_PAGES: usize = 128;
/// The longest paste, with every character escaped.
const LARGEST_MESSAGE: usize = 512 * 1024;
/// Messages that a page has not yet drawn. A stalled one gets no more, and costs no more.
const WINDOW: usize = 8;
const CALLS_AT_ONCE: usize = 16;
const STALE: &str = "Not sent: the connection stalled, and it would have come too late.";

pub async fn upgrade(
    State(web): State<Arc<Web>>,
    Extension(rights): Extension<Rights>,
    uri: Uri,
    socket: WebSocketUpgrade,
) -> Result<Response> {
    // Only the counters are kept: a page doesn't keep its own web port open.
    let (pages, people) = match web.registry.web_port_numbered(web.port) {
        Some(served) if *served.pages.borrow() < MOST_PAGES => (served.pages.clone(), served.people.clone()),
        _ => return Err(Code::Busy.error(format!("{MOST_PAGES} pages are open, which is the limit."))),
    };
    let is_read_only = rights == Rights::Watch || uri.query() == Some("view=1");
    let counters = if is_read_only { vec![pages] } else { vec![pages, people] };
    let socket = socket.max_message_size(LARGEST_MESSAGE).max_frame_size(LARGEST_MESSAGE).read_buffer_size(4096);
    Ok(socket.on_upgrade(async move |socket| {
        for counter in &counters {
            counter.send_modify(|count| *count += 1);
        }
        web.closing.run_until_cancelled(serve(&web, socket, is_read_only)).await;
        for counter in &counters {
            counter.send_modify(|count| *count -= 1);
        }
    }))
}

struct Viewer<'a> {
    web: &'a Web,
    service: Arc<Local>,
    is_read_only: bool,
    clock: Clock,
    feed: Option<Feed>,
    unacknowledged: usize,
    outbox: mpsc::Sender<ToPage>,
    /// An outbox for what the page may learn only once it has the present list of ports.
    after_ports: mpsc::Sender<ToPage>,
    keyboard: Keyboard,
    calls: Arc<Semaphore>,
}

async fn serve(web: &Web, mut socket: WebSocket, is_read_only: bool) -> Option<()> {
    let service = Arc::new(web.service(Role::Person, "person"));
    let (outbox, mut outgoing) = mpsc::channel(4);
    let (after_ports, followers) = mpsc::channel(1);
    tokio::spawn(overview::report(web.registry.clone(), web.port, is_read_only, outbox.clone(), followers));
    let hello = overview::hello(&web.registry, is_read_only);
    let mut viewer = Viewer {
        web,
        keyboard: Keyboard::new(web.backlogs.clone(), service.clone(), outbox.clone()),
        service,
        is_read_only,
        clock: Clock::start(),
        feed: None,
        unacknowledged: 0,
        outbox,
        after_ports,
        calls: Arc::new(Semaphore::new(CALLS_AT_ONCE)),
    };
    socket.send(hello.into()).await.ok()?;
    loop {
        if let Some(feed) = &mut viewer.feed {
            while viewer.unacknowledged < WINDOW
                && let Some((message, is_paced)) = feed.next_message()
            {
                viewer.unacknowledged += usize::from(is_paced);
                socket.send(message).await.ok()?;
            }
        }
        let (has_room, pong_due) = (viewer.unacknowledged < WINDOW, viewer.clock.pong_due);
        let reply = tokio::select! {
            received = socket.recv() => match received?.map_err(|cause| cause.to_string()).and_then(parse) {
                Ok(message) => message.and_then(|message| viewer.receive(message)),
                Err(cause) => {
                    let message = format!("Nothing was sent, and the connection closes: {cause}.");
                    let farewell = ToPage::Refused { port: None, code: Code::InvalidArgument, message };
                    return socket.send(farewell.into()).await.ok();
                }
            },
            message = outgoing.recv() => message,
            Some(()) = async { viewer.feed.as_mut()?.changes.changed().await.ok() }, if has_room => None,
            () = sleep_until(pong_due) => {
                viewer.clock.pong_due = None;
                Some(ToPage::Pong { clock: viewer.clock.now() })
            }
        };
        if let Some(reply) = reply {
            socket.send(reply.into()).await.ok()?;
        }
    }
}

/// None for what the WebSocket itself deals with.
fn parse(message: Message) -> std::result::Result<Option<FromPage>, String> {
    match message {
        Message::Text(message) => serde_json::from_str(&message).map(Some).map_err(|cause| cause.to_string()),
        Message::Binary(_) => Err("messages are JSON text".into()),
        Message::Ping(_) | Message::Pong(_) | Message::Close(_) => Ok(None),
    }
}

impl Viewer<'_> {
    /// Returns what to answer at once.
    fn receive(&mut self, message: FromPage) -> Option<ToPage> {
        match message {
            FromPage::Ack => self.unacknowledged = self.unacknowledged.saturating_sub(1),
            FromPage::Ping => self.clock.take_ping(),
            FromPage::Watch { port } => {
                let entry = self.web.registry.shown_on(self.web.port).into_iter().find(|entry| entry.port.name == port);
                self.feed = entry.map(|entry| Feed::new(entry.port));
            }
            FromPage::Hex { wanted: true, from } => self.feed.as_mut()?.start_chunks(from.unwrap_or(0)),
            FromPage::Hex { wanted: false, .. } => self.feed.as_mut()?.end_chunks(),
            FromPage::Keys(input) => return self.press(input, false),
            FromPage::Paste(input) => return self.press(input, true),
            FromPage::Call { id, op, args, at } => {
                if let Err(refused) = self.call(id, op, args, at) {
                    return Some(ToPage::Result { id, result: to_json::<()>(Err(refused)) });
                }
            }
        }
        None
    }

    fn press(&mut self, Input { port, text, at }: Input, paste: bool) -> Option<ToPage> {
        if self.is_read_only {
            return Some(ToPage::refused(&port, Code::Forbidden.error("This page is read-only.")));
        }
        if self.clock.is_stale(at) {
            return Some(ToPage::refused(&port, Code::Timeout.error(STALE)));
        }
        self.keyboard.press(port, text, paste)
    }

    fn call(&mut self, id: u64, operation: String, arguments: Value, at: Option<u64>) -> Result<()> {
        let only_reads = READING_CALLS.contains(&operation.as_str());
        let is_shown =
            || self.web.registry.shown_on(self.web.port).iter().any(|entry| arguments["port"] == entry.port.name);
        if !CALLS.contains(&operation.as_str()) || self.is_read_only && !(only_reads && is_shown()) {
            return Err(Code::Forbidden.error("This page may not do that."));
        }
        if !only_reads && self.clock.is_stale(at) {
            return Err(Code::Timeout.error(STALE));
        }
        let permit = self.calls.clone().try_acquire_owned().map_err(|_| Code::Busy.error("Too many calls at once."))?;
        let changes_list = matches!(operation.as_str(), "serial_connect" | "open_binary" | "set_terminal");
        let (service, outbox) =
            (self.service.clone(), if changes_list { &self.after_ports } else { &self.outbox }.clone());
        tokio::spawn(async move {
            // What acts on the device runs to its end; a wait for the log is of no use once the page has gone.
            let result = tokio::select! {
                result = service.call(&operation, arguments, Cancel::default()) => result,
                () = outbox.closed(), if only_reads => return,
            };
            let _ = outbox.send(ToPage::Result { id, result }).await;
            drop(permit);
        });
        Ok(())
    }
}
