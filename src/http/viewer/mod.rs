//! The page's WebSocket. `ui/src/protocol.ts` describes the messages.

mod feed;
mod keyboard;
mod overview;

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::Uri;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc};

use super::Web;
use super::guard::Rights;
use crate::console::profile;
use crate::error::{Code, Result, to_json};
use crate::ops::{Cancel, Local, Role, Service};
use feed::Feed;
use keyboard::{Keyboard, Stroke};

const MOST_PAGES: usize = 128;
/// The longest paste, with every character escaped.
const LARGEST_MESSAGE: usize = 512 * 1024;
/// Messages that a page has not yet drawn. A stalled one gets no more, and costs no more.
const WINDOW: usize = 8;
const CALLS_AT_ONCE: usize = 16;
const CALLS: [&str; 9] = [
    "serial_list_ports",
    "serial_connect",
    "serial_disconnect",
    "serial_control",
    "write",
    "take_over",
    "stop",
    "fit",
    "log_page",
];

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum FromPage {
    Watch { port: String, hex: bool },
    Ack,
    Keys { port: String, text: String },
    Paste { port: String, text: String },
    Call { id: u64, op: String, args: Value },
}

pub async fn upgrade(
    State(web): State<Arc<Web>>,
    Extension(rights): Extension<Rights>,
    uri: Uri,
    socket: WebSocketUpgrade,
) -> Result<Response> {
    // Only the counter is kept: a page doesn't keep its own web port open.
    let pages = web
        .registry
        .web_port_numbered(web.port)
        .map(|served| served.pages.clone())
        .filter(|pages| *pages.borrow() < MOST_PAGES);
    let pages = pages.ok_or_else(|| Code::Busy.error(format!("{MOST_PAGES} pages are open, which is the limit.")))?;
    let is_read_only = rights == Rights::Watch || uri.query() == Some("view=1");
    let socket = socket.max_message_size(LARGEST_MESSAGE).max_frame_size(LARGEST_MESSAGE).read_buffer_size(4096);
    Ok(socket.on_upgrade(async move |socket| {
        pages.send_modify(|pages| *pages += 1);
        web.closing.run_until_cancelled(serve(&web, socket, is_read_only)).await;
        pages.send_modify(|pages| *pages -= 1);
    }))
}

fn text(message: &Value) -> Message {
    Message::text(message.to_string())
}

fn refusal(message: &str) -> Value {
    json!({ "type": "refused", "message": message })
}

struct Viewer<'a> {
    web: &'a Web,
    service: Arc<Local>,
    is_read_only: bool,
    feed: Option<Feed>,
    unacknowledged: usize,
    outbox: mpsc::Sender<Value>,
    /// An outbox for what the page may learn only once it has the present list of ports.
    after_ports: mpsc::Sender<Value>,
    keyboard: Keyboard,
    calls: Arc<Semaphore>,
}

async fn serve(web: &Web, mut socket: WebSocket, is_read_only: bool) -> Option<()> {
    let service = Arc::new(web.service(Role::Person, "person"));
    let (outbox, mut outgoing) = mpsc::channel(4);
    let keyboard = Keyboard::new(service.clone(), outbox.clone());
    let (after_ports, followers) = mpsc::channel(1);
    tokio::spawn(overview::report(web.registry.clone(), web.port, outbox.clone(), followers));
    let config = web.registry.config().unwrap_or_default();
    let (devices, profiles): (Vec<_>, _) = (config.devices.keys().collect(), profile::names(&config.profiles));
    let version = env!("CARGO_PKG_VERSION");
    let hello = json!({
        "type": "hello", "version": version, "read_only": is_read_only, "devices": devices, "profiles": profiles,
    });
    socket.send(text(&hello)).await.ok()?;
    let calls = Arc::new(Semaphore::new(CALLS_AT_ONCE));
    let mut viewer =
        Viewer { web, service, is_read_only, feed: None, unacknowledged: 0, outbox, after_ports, keyboard, calls };
    loop {
        if let Some(feed) = &mut viewer.feed {
            while viewer.unacknowledged < WINDOW
                && let Some((message, is_paced)) = feed.next_message()
            {
                viewer.unacknowledged += usize::from(is_paced);
                socket.send(message).await.ok()?;
            }
        }
        let has_room = viewer.unacknowledged < WINDOW;
        let reply = tokio::select! {
            received = socket.recv() => match received?.map_err(|cause| cause.to_string()).and_then(parse) {
                Ok(message) => message.and_then(|message| viewer.receive(message)),
                Err(cause) => {
                    let farewell = refusal(&format!("Nothing was sent, and the connection closes: {cause}."));
                    return socket.send(text(&farewell)).await.ok();
                }
            },
            message = outgoing.recv() => message,
            Some(()) = async { viewer.feed.as_mut()?.changes.changed().await.ok() }, if has_room => None,
        };
        if let Some(reply) = reply {
            socket.send(text(&reply)).await.ok()?;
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
    fn receive(&mut self, message: FromPage) -> Option<Value> {
        match message {
            FromPage::Ack => self.unacknowledged = self.unacknowledged.saturating_sub(1),
            FromPage::Watch { port, hex } => {
                let entry = self.web.registry.shown_on(self.web.port).into_iter().find(|entry| entry.port.name == port);
                self.feed = entry.map(|entry| Feed::new(entry.port, hex));
            }
            FromPage::Keys { .. } | FromPage::Paste { .. } if self.is_read_only => {
                return Some(refusal("This page is read-only."));
            }
            FromPage::Keys { port, text } => return self.keyboard.press(Stroke { port, text, paste: false }),
            FromPage::Paste { port, text } => return self.keyboard.press(Stroke { port, text, paste: true }),
            FromPage::Call { id, op, args } => {
                let refused = self.call(id, op, args).err()?;
                return Some(json!({ "type": "result", "id": id, "result": to_json::<()>(Err(refused)) }));
            }
        }
        None
    }

    fn call(&self, id: u64, operation: String, arguments: Value) -> Result<()> {
        let is_shown =
            || self.web.registry.shown_on(self.web.port).iter().any(|entry| arguments["port"] == entry.port.name);
        if !CALLS.contains(&operation.as_str()) || self.is_read_only && !(operation == "log_page" && is_shown()) {
            return Err(Code::Forbidden.error("This page may not do that."));
        }
        let permit = self.calls.clone().try_acquire_owned().map_err(|_| Code::Busy.error("Too many calls at once."))?;
        let outbox = if operation == "serial_connect" { &self.after_ports } else { &self.outbox };
        let (service, outbox) = (self.service.clone(), outbox.clone());
        tokio::spawn(async move {
            // What acts on the device runs to its end; a wait for the log is of no use once the page has gone.
            let result = tokio::select! {
                result = service.call(&operation, arguments, Cancel::default()) => result,
                () = outbox.closed(), if operation == "log_page" => return,
            };
            let _ = outbox.send(json!({ "type": "result", "id": id, "result": result })).await;
            drop(permit);
        });
        Ok(())
    }
}
