//! One call on one port: the caller's handle and reading place, and the news that goes into each
//! console result.

use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::call::Subject;
use super::{Call, alerts, blocking};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::Signal;
use crate::console::capture::LEFT_OUT;
use crate::console::conversation::Wire;
use crate::console::display::{Display, Place};
use crate::console::observer::{Alert, Waiting};
use crate::console::{Author, Observer, State};
use crate::journal::event::CallKind;
use crate::link::Address;
use crate::port::{Handle, Inherit, Port, Reading};
use crate::sift::level::Level;
use crate::sift::notable::notable;

const UNSEEN_BUDGET: usize = 900;
const BARE_RETURNS: &str = "The device seems to end its lines in a bare CR, so each covers the one before. If so, \
                            connect with a profile that has received_line_ending = \"cr\" in config.toml.";
const HELD_IN_RESET: &str = " No byte has come since the port was opened. DTR and RTS hold some boards in reset, such as an \
                             ESP32-CAM: for those, disconnect, and connect with dtr: false, rts: false.";

/// What happened beside the call itself.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(default)]
pub struct News {
    /// What the console showed between this caller's last result and this call.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unseen: String,
    /// Errors and rare lines among those that did not fit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notable: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alerts: Vec<Alert>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl News {
    pub fn warn(&mut self, warning: Option<&str>) {
        let all: Vec<&str> = self.warning.as_deref().into_iter().chain(warning).collect();
        self.warning = if all.is_empty() { None } else { Some(all.join(" ")) };
    }
}

pub struct Session {
    pub handle: Handle,
    /// Whether whoever made the call will see the `state` in its result.
    pub shows_state: bool,
    /// It keeps its own token, which the handle replaces when it ignores a cancellation.
    call: Call,
    activity: Option<u64>,
}

impl Session {
    /// Joins any open port.
    pub fn join(call: &Call, port: &Arc<Port>) -> Self {
        let caller = &call.caller;
        let own = port.join(
            caller.id,
            &caller.name,
            if caller.role.inherits() { Inherit::Namesakes } else { Inherit::Nobodys },
        );
        call.set_subject(Subject::open(port));
        let author = if caller.role.is_person() { Author::Person } else { own };
        let mut handle = Handle::new(port.clone(), author, caller.name.clone(), call.cancel.clone());
        handle.is_agent = caller.role.may_be_agent();
        Self { handle, shows_state: !caller.role.is_command_line(), call: call.clone(), activity: None }
    }

    pub fn console(call: &Call, port: Option<&str>) -> Result<Self> {
        let port = call.registry.find(&call.caller, port)?.port;
        if !port.is_console() {
            return Err(Code::NotConnected
                .error(format!("{} is open only for the byte tools. Call serial_connect too.", port.name)));
        }
        Ok(Self::join(call, &port))
    }

    /// A caller that has disconnected meanwhile has been told nothing.
    pub fn reading(&self) -> Reading {
        self.handle.port.reading(self.call.caller.id).unwrap_or_default()
    }

    pub fn change_reading(&self, change: impl FnOnce(&mut Reading)) {
        self.handle.port.change_reading(self.call.caller.id, change);
    }

    /// The state for the result, which the caller has then been shown.
    pub fn state(&self) -> State {
        if self.shows_state && !self.call.cancel.token.is_cancelled() {
            self.handle.port.show_state(self.call.caller.id);
        }
        self.handle.port.state()
    }

    /// The caller has just acted on the device itself, so it can't be counting on what it was shown.
    pub fn forget_shown(&self) {
        self.change_reading(|reading| reading.shown = Waiting::default());
    }

    /// Refuses text that the caller can only have meant for a question that has gone, where a
    /// password would be run as a command, and logged.
    pub fn check_still_asked(&self) -> Result<()> {
        let shown = self.reading().shown;
        if !shown.is_question() || self.handle.observer(|observer| observer.is_still_asking(shown)) {
            return Ok(());
        }
        let what = match shown.state {
            State::Password => "request for a password",
            State::Continuation => "unfinished command",
            _ => "question",
        };
        Err(Code::Mismatch.error(format!(
            "The {what} in your last result has gone, so this was not sent: see `state`. \
             Send it again only if it is meant for that."
        )))
    }

    /// Refuses a command that would be taken for a name, a password or the answer to someone's question.
    pub fn check_still_at_prompt(&self) -> Result<()> {
        let (is_at_login, waiting) = self.handle.observer(|observer| (observer.is_at_login(), observer.waiting()));
        if self.reading().shown.state != State::Prompt || !is_at_login && !waiting.is_question() {
            return Ok(());
        }
        let advice =
            if is_at_login { "Log in with serial_connect's login_user." } else { "serial_screen shows what it asks." };
        Err(Code::Mismatch.error(format!(
            "The prompt in your last result has gone, and the device asks for something else. Nothing was sent. {advice}"
        )))
    }

    pub fn here(&self) -> Place {
        self.handle.observer(|observer| observer.shown().place())
    }

    /// What the caller has not seen so far, without the prompt that is waiting.
    pub fn unseen(&self) -> String {
        let place = self.reading().place;
        self.handle.observer(|observer| {
            let (text, lost) = observer.shown().news_since(&place);
            let start = text.rfind('\n').map_or(0, |at| at + 1);
            let ends_in_prompt = observer.state() == State::Prompt && observer.is_prompt(&text[start..]);
            let text = if ends_in_prompt { &text[..start] } else { &text };
            if text.trim().is_empty() {
                return String::new();
            }
            let excerpt = Display::excerpt(text, place.offset + lost, UNSEEN_BUDGET).text;
            if lost > 0 { format!("[... {lost} earlier bytes are only in serial_log ...]\n{excerpt}") } else { excerpt }
        })
    }

    /// As [`Session::news`], for a result that has these `texts` beside `unseen`. If any was shortened, it names what
    /// is notable in the gaps.
    pub async fn news_beside(&self, texts: &[&str], unseen: String, place: Place) -> News {
        let texts = [texts, &[unseen.as_str()]].concat();
        let mut notable = Vec::new();
        if texts.iter().any(|text| text.contains(LEFT_OUT)) {
            notable = self.notable(&self.reading().place, &place, &texts).await;
        }
        News { notable, ..self.news(unseen, place) }
    }

    /// Errors and rare lines between the two places that none of the `texts` has.
    pub async fn notable(&self, start: &Place, end: &Place, texts: &[&str]) -> Vec<String> {
        let (transcript, texts) = (self.handle.port.transcript_since(start).until(end), texts.join("\n"));
        let search = move || {
            let shown: HashSet<&str> = texts.lines().map(str::trim_end).collect();
            // A command's echo is one of a kind, and no news.
            let prompt = transcript.prompt.as_deref().filter(|prompt| !prompt.is_empty());
            let after_prompt = |line| prompt.and_then(|prompt| str::strip_prefix(line, prompt));
            let is_echo = |line| after_prompt(line).is_some_and(|rest| !Level::of(rest).is_error());
            let lines = transcript.lines().map(|(_, line)| line).filter(|line| !is_echo(line));
            let (shown, left_out): (Vec<&str>, Vec<&str>) =
                lines.partition(|&line| shown.contains(after_prompt(line).unwrap_or(line).trim_end()));
            Ok(notable(left_out.into_iter(), shown.into_iter()))
        };
        blocking(search).await.unwrap_or_default()
    }

    /// Lets a crash that the caller has not been told of finish its report, and be decoded.
    pub async fn await_reports(&mut self) {
        let Some(told) = self.handle.port.reading(self.call.caller.id).map(|reading| reading.alerts) else { return };
        // A call that is cancelled returns what there is.
        let _ = alerts::await_reports(&mut self.handle, told).await;
    }

    /// The news up to `place`, which the caller has then seen, unless the result will never reach it.
    pub fn news(&self, unseen: String, place: Place) -> News {
        let Some(mut reading) = self.handle.port.reading(self.call.caller.id) else { return News::default() };
        let (alerts, elf_warning) = self.alerts_before(&place, &mut reading);
        let warnings: Vec<String> = elf_warning.into_iter().chain(warning(&self.handle.port, &mut reading)).collect();
        let warning = if warnings.is_empty() { None } else { Some(warnings.join(" ")) };
        if self.shows_state {
            reading.shown = self.handle.observer(|observer| observer.waiting_for(self.handle.author));
        }
        if place.offset >= reading.place.offset {
            reading.place = place;
        }
        if !self.call.cancel.token.is_cancelled() {
            self.change_reading(|own| *own = reading);
        }
        News { unseen, notable: Vec::new(), alerts, warning }
    }

    /// The alerts that the caller has not been told of, and what is wrong with the ELF file.
    fn alerts_before(&self, place: &Place, reading: &mut Reading) -> (Vec<Alert>, Option<String>) {
        let alerts: Vec<Alert> = self.handle.observer(|observer| {
            observer
                .alerts()
                .filter(|alert| alert.number > reading.alerts && alert.from < place.offset + place.seen.len() as u64)
                .cloned()
                .collect()
        });
        let told = reading.alerts;
        reading.alerts = alerts.last().map_or(told, |last| last.number);
        let (alerts, restart) = self
            .handle
            .observer(|observer| (alerts::counted(alerts, told, observer), observer.boots.restarted_at.offset));
        alerts::for_result(alerts, restart, &self.handle.port)
    }

    /// As [`Session::news`], but the text stays unread.
    pub fn take_alerts(&self) -> Vec<Alert> {
        let mut reading = self.reading();
        let (alerts, _) = self.alerts_before(&self.here(), &mut reading);
        self.change_reading(|own| own.alerts = reading.alerts);
        alerts
    }

    /// Puts the call on the page's timeline, until [`Session::finish`].
    pub fn announce(&mut self, kind: CallKind, text: &str) {
        self.activity = Some(self.call.begin_acting(&self.handle, kind, text));
    }

    /// Ends the timeline's entry, and sees that an error has the `state` too.
    pub fn finish<T>(&self, result: Result<T>, exit_code: Option<u32>) -> Result<T> {
        if let Some(began) = self.activity {
            let error = result.as_ref().err().map(|error| error.code);
            self.handle.port.end_call(began, exit_code, error);
        }
        result.map_err(|mut error| {
            // It is why the console is not where the caller left it, and the same password must not be tried again.
            if !error.fields.contains_key("warning")
                && let Some(refusal) = self.handle.port.take_relogin_refusal()
            {
                error = error.with(json!({ "warning": refusal }));
            }
            if matches!(error.code, Code::Timeout | Code::LoginFailed) && may_be_held_in_reset(&self.handle.port) {
                error.message += HELD_IN_RESET;
            }
            alerts::explain_repeats(error, &self.handle.port).with(json!({ "state": self.state() }))
        })
    }
}

fn may_be_held_in_reset(port: &Port) -> bool {
    let is_mute = port.journal(|journal| journal.received().end() == 0);
    is_mute && matches!(port.address, Address::Serial(_)) && port.level(Signal::Dtr) && port.level(Signal::Rts)
}

/// Each fault of the log or the link, and each stretch of garbled bytes, is pointed out once.
fn warning(port: &Port, reading: &mut Reading) -> Option<String> {
    if let Some(refusal) = port.take_relogin_refusal() {
        return Some(refusal);
    }
    if let Some((number, fault)) = port.log_fault()
        && number != reading.log_fault
    {
        reading.log_fault = number;
        return Some(fault);
    }
    if let Some(warning) = port.link_warning().filter(|warning| reading.link_warning.as_ref() != Some(warning)) {
        reading.link_warning = Some(warning.clone());
        return Some(warning);
    }
    if !reading.bare_returns && port.observer(Observer::prints_over_its_lines) == Some(true) {
        reading.bare_returns = true;
        return Some(BARE_RETURNS.into());
    }
    let garbled = port.garble_warning(reading.garble_checked)?;
    reading.garble_checked = port.journal(|journal| journal.received().end());
    Some(garbled)
}

/// `answer` as the result, or beside the error if there is one.
pub fn outcome<T: Serialize>(answer: T, failure: Option<Error>) -> Result<T> {
    match failure {
        Some(error) => Err(error.with(answer)),
        None => Ok(answer),
    }
}
