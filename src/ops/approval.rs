//! Holds an agent's write until a person has allowed it, and takes the person's answers and choices.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Nothing, Seconds, seconds};
use crate::base::error::{Code, Result};
use crate::console::Observer;
use crate::console::risk::{Reader, are_keys_risky};
pub use crate::port::approval::PATIENCE;
use crate::port::approval::{Confirm, Intent, MOST_RISKY_LINES, Question};
use crate::port::{Handle, Port};

/// Of bytes, which no person reads to the end.
const MOST_SHOWN: usize = 64 * 1024;

/// Returns once the write may go ahead, and whether a person was asked.
pub async fn obtain(
    call: &Call,
    wire: &mut Handle,
    timeout: Duration,
    intent: impl FnOnce(&Port) -> Intent,
) -> Result<bool> {
    wire.check_may_write()?;
    let confirm = wire.port.confirm();
    if !wire.is_agent || confirm == Confirm::None {
        return Ok(false);
    }
    let intent = intent(&wire.port);
    if confirm == Confirm::Risky && !intent.is_risky {
        return Ok(false);
    }
    let page = call.registry.page_for(&wire.port)?;
    let is_anyone_there = || call.registry.web_ports().iter().any(|served| *served.people.borrow() > 0);
    let allowed = wire.ask_person(intent, timeout, is_anyone_there).await.map_err(|error| match error.code {
        Code::Declined => Code::Declined.error(format!("{error} Ask them why.")),
        Code::NeedsApproval => {
            let web_url = page.base_url();
            call.registry.pin(page);
            let message = format!("{error} Give them the web_url, and call again.");
            Code::NeedsApproval.error(message).with(json!({ "web_url": web_url }))
        }
        _ => error,
    })?;
    *call.allowed.lock() = Some(allowed);
    Ok(true)
}

/// How long a call with this `timeout` waits for its approval. An open page gets [`PATIENCE`] at least.
pub fn timeout_of(timeout: Option<Seconds>) -> Duration {
    seconds(timeout, PATIENCE.as_secs_f64())
}

impl Intent {
    pub fn new(action: impl Into<String>, text: impl Into<String>, is_risky: bool) -> Self {
        Self { action: action.into(), text: text.into(), is_risky, risky_lines: Vec::new(), may_be_secret: false }
    }

    /// Each step has its text, and whether it is risky.
    pub fn of_steps(action: &str, steps: &[(String, bool)]) -> Self {
        let lines = steps.iter().flat_map(|(text, is_risky)| text.lines().map(|_| *is_risky));
        let risky_lines: Vec<usize> =
            lines.enumerate().filter(|line| line.1).map(|line| line.0).take(MOST_RISKY_LINES).collect();
        let text = steps.iter().map(|step| step.0.as_str()).collect::<Vec<_>>().join("\n");
        Self { is_risky: !risky_lines.is_empty(), risky_lines, ..Self::new(action, text, false) }
    }

    fn password() -> Self {
        Self::new("enter", "(a password)", false)
    }

    /// `is_shown_password` is for a caller who was last told that the device asks for one.
    pub fn of_command(port: &Port, command: &str, is_shown_password: bool) -> Self {
        if is_shown_password || port.observer(Observer::is_at_password) == Some(true) {
            return Self::password();
        }
        // An empty command enters the keys that were sent before it.
        let is_risky = port.observer(|observer| observer.is_risky(command)) == Some(true)
            || command.is_empty() && enters_risky_line(port, b"\r");
        let find = |observer: &Observer| {
            let risky = command.lines().enumerate().filter(|(_, line)| observer.is_risky(line));
            risky.map(|(index, _)| index).take(MOST_RISKY_LINES).collect()
        };
        let risky_lines =
            if is_risky && command.contains('\n') { port.observer(find).unwrap_or_default() } else { Vec::new() };
        Self {
            risky_lines,
            may_be_secret: port.unless_secret(command) != command,
            ..Self::new("run", command, is_risky)
        }
    }

    pub fn of_keys(port: &Port, keys: &[u8]) -> Self {
        if port.observer(Observer::is_at_password) == Some(true) {
            return Self::password();
        }
        let mut text = spelled(keys);
        // What Enter runs may have been typed in an earlier call.
        if let Some(line) = port.observer(|observer| observer.line().into_owned()).filter(|line| !line.is_empty()) {
            text = format!("{text}\n(at the line: {line})");
        }
        let may_be_secret = port.observer(Observer::may_be_secret) == Some(true);
        Self { may_be_secret, ..Self::new("send", text, enters_risky_line(port, keys)) }
    }
}

pub fn enters_risky_line(port: &Port, keys: &[u8]) -> bool {
    port.observer_and_journal(|observer, journal| {
        are_keys_risky(observer.map_or(Reader::Bytes, Reader::Present), journal, keys)
    })
}

/// For keys that are sent only after a wait.
pub fn may_enter_risky_line_later(port: &Port, keys: &[u8]) -> bool {
    port.observer_and_journal(|observer, journal| {
        are_keys_risky(observer.map_or(Reader::Bytes, Reader::Later), journal, keys)
    })
}

/// Text with its control keys as escapes, and anything else as hex.
pub fn spelled(bytes: &[u8]) -> String {
    let shown = &bytes[..bytes.len().min(MOST_SHOWN)];
    let is_text = shown.iter().all(|byte| byte.is_ascii_graphic() || b" \t\r\n\x03\x04\x1b\x7f".contains(byte));
    let mut text = if is_text {
        shown.escape_ascii().to_string().replace("\\'", "'").replace("\\\"", "\"")
    } else {
        format!("hex {}", const_hex::encode_upper(shown))
    };
    if shown.len() < bytes.len() {
        text.push_str(&format!("\n(and {} more bytes)", bytes.len() - shown.len()));
    }
    text
}

fn port_for_person(call: &Call, port: &str) -> Result<std::sync::Arc<Port>> {
    if !call.caller.role.is_person() {
        return Err(Code::Forbidden.error("Only a person in the page can do this."));
    }
    Ok(call.registry.named(&call.caller, port)?.port)
}

fn gone() -> crate::base::error::Error {
    Code::NotFound.error("The agent no longer waits for this answer, so nothing was sent.")
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    port: String,
    id: u64,
}

pub async fn intent(call: Call, request: Which) -> Result<Question> {
    port_for_person(&call, &request.port)?.question(request.id).ok_or_else(gone)
}

#[derive(Deserialize, JsonSchema)]
pub struct Answer {
    #[serde(flatten)]
    which: Which,
    allow: bool,
}

pub async fn answer(call: Call, Answer { which, allow }: Answer) -> Result<Nothing> {
    if port_for_person(&call, &which.port)?.answer(which.id, allow) { Ok(Nothing {}) } else { Err(gone()) }
}

#[derive(Deserialize, JsonSchema)]
pub struct Choice {
    port: String,
    confirm: Confirm,
}

pub async fn choose(call: Call, request: Choice) -> Result<Nothing> {
    let port = port_for_person(&call, &request.port)?;
    port.choose_confirm(request.confirm);
    port.note(match request.confirm {
        Confirm::None => "a person chose to be asked for nothing",
        Confirm::Risky => "a person chose to be asked for risky commands",
        Confirm::All => "a person chose to be asked for everything",
    });
    call.registry.remember_confirm(&port, request.confirm).map(|()| Nothing {})
}
