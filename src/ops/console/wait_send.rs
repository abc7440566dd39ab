//! `serial_wait_send`.

use std::time::{Duration, Instant};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::control::ModemLine;
use super::send::keys_of;
use super::startup;
use super::waiting::{self, Seen, WaitOptions, check_ending};
use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::console::Observer;
use crate::console::conversation::Wire;
use crate::console::display::{Display, Place};
use crate::console::wording::{asks_for_password, begins_to_ask_for_password};
use crate::frames::codec;
use crate::journal::event::{CallKind, Event};
use crate::ops::TURN_PATIENCE;
use crate::ops::approval::{self, may_enter_risky_line_later, spelled};
use crate::ops::session::{Session, outcome};
use crate::ops::{Call, Seconds, seconds};
use crate::port::approval::Intent;
use crate::port::{Handle, Port, Turn};
use crate::signals::{self, Action, RESET_PULSE};
use crate::wait::{Cues, Ending};

/// Ten presses fall inside the 100 ms for which the most impatient bootloaders listen.
const REPEAT_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Deserialize, JsonSchema)]
pub struct WaitSend {
    wait_for: String,
    /// Enter follows, unless this is blank or has a control character
    #[schemars(length(max = 65_536))]
    send_data: Option<String>,
    port: Option<String>,
    #[schemars(extend("default" = 60))]
    timeout: Option<Seconds>,
    #[schemars(length(max = 65_536))]
    trigger: Option<String>,
    enter: Option<bool>,
    /// Pulse this line as the trigger
    reset: Option<ModemLine>,
    /// A key to press every 10 ms until wait_for appears
    #[schemars(length(max = 64))]
    repeat: Option<String>,
    /// Text to wait for after sending
    then_wait_for: Option<String>,
    #[serde(flatten)]
    options: WaitOptions,
}

impl WaitSend {
    pub fn check(&self, _: &Config) -> Result<()> {
        for (argument, keys) in [("send_data", &self.send_data), ("trigger", &self.trigger), ("repeat", &self.repeat)] {
            codec::check_escapes(argument, keys.as_deref().unwrap_or_default())?;
        }
        self.options.pattern("then_wait_for", self.then_wait_for.as_deref())?;
        self.cues().map(drop)
    }

    fn cues(&self) -> Result<Cues> {
        if self.wait_for.is_empty() {
            return Err(Error::invalid("`wait_for` is empty, and would match at once."));
        }
        self.options.cues(Some(&self.wait_for), 0)
    }
}

/// The request, checked and turned into bytes before any is sent.
struct Plan {
    cues: Cues,
    then_wait_for: Option<Regex>,
    trigger: Vec<u8>,
    repeat: Vec<u8>,
    answer: Vec<u8>,
    is_answer_secret: bool,
    timeout: Duration,
}

impl Plan {
    fn new(session: &Session, request: &WaitSend) -> Result<Self> {
        let keys = |argument, text: &Option<String>| keys_of(session, argument, text.as_deref().unwrap_or_default());
        let mut answer = keys("send_data", &request.send_data)?;
        let is_line = !answer.trim_ascii().is_empty() && !answer.iter().any(u8::is_ascii_control);
        if request.enter.unwrap_or(is_line) {
            answer.extend(session.handle.observer(|observer| observer.profile().line_ending.clone()).bytes());
        }
        Ok(Self {
            cues: request.cues()?,
            then_wait_for: request.options.pattern("then_wait_for", request.then_wait_for.as_deref())?,
            trigger: keys("trigger", &request.trigger)?,
            repeat: keys("repeat", &request.repeat)?,
            answer,
            is_answer_secret: begins_to_ask_for_password(request.wait_for.trim_end_matches([':', ' '])),
            timeout: seconds(request.timeout, 60.0),
        })
    }

    fn intent(&self, port: &Port, request: &WaitSend) -> Intent {
        let mut steps = Vec::new();
        if !self.trigger.is_empty() {
            let trigger = Intent::of_keys(port, &self.trigger);
            steps.push((format!("send {}", trigger.text), trigger.is_risky));
        }
        if request.reset.is_some() {
            steps.push(("reset the board".into(), false));
        }
        if !self.repeat.is_empty() {
            steps.push((
                format!("keep pressing {}", spelled(&self.repeat)),
                may_enter_risky_line_later(port, &self.repeat),
            ));
        }
        steps.push((format!("wait for {}", request.wait_for), false));
        if !self.answer.is_empty() {
            let text = if self.is_answer_secret {
                "then enter (a password)".into()
            } else {
                format!("then send {}", spelled(&self.answer))
            };
            steps.push((text, may_enter_risky_line_later(port, &self.answer)));
        }
        Intent { may_be_secret: !self.answer.is_empty(), ..Intent::of_steps("arm a wait", &steps) }
    }
}

pub async fn wait_send(call: Call, request: WaitSend) -> Result<Seen> {
    let mut session = Session::console(&call, request.port.as_deref())?;
    let seen = run(&call, &mut session, &request).await;
    session.finish(seen, None)
}

/// An answer may cut into a command, which is often what printed the cue, but not into a script or
/// a line that is being typed. If the device has moved on while those were awaited, it comes too late.
async fn await_free_line(wire: &mut Handle, deadline: Instant) -> Result<Option<Turn>> {
    let is_free = |observer: &Observer| !observer.is_typing() && !observer.person_is_typing();
    let is_exclusive = wire.port.is_exclusive();
    if !is_exclusive && wire.observer(is_free) {
        return Ok(None);
    }
    let patience = || deadline.saturating_duration_since(Instant::now()).min(TURN_PATIENCE);
    let cue = wire.observer(|observer| observer.shown().place());
    let turn = if is_exclusive { Some(wire.take_turn("an answer", patience()).await?) } else { None };
    if !wire.holds_within(patience(), is_free).await? || wire.observer(|observer| observer.shown().place() != cue) {
        return Err(Code::Busy.error("`wait_for` came while someone else was typing, so `send_data` was not sent."));
    }
    Ok(turn)
}

/// The question's colon may not have come yet, or a line ending may have followed it.
fn has_asked_for_password(shown: &Display, start: &Place) -> bool {
    let unfinished = shown.unfinished();
    if !unfinished.trim().is_empty() {
        return begins_to_ask_for_password(unfinished.trim_end());
    }
    let text = shown.since(start).0;
    let last_line = text.trim_end().lines().next_back().unwrap_or_default();
    if text.ends_with('\n') { asks_for_password(last_line) } else { begins_to_ask_for_password(last_line) }
}

async fn run(call: &Call, session: &mut Session, request: &WaitSend) -> Result<Seen> {
    let plan = Plan::new(session, request)?;
    session.handle.check_not_taken_over()?;
    // Now, since the window would be over before a person could answer.
    if request.reset.is_some() || [&plan.trigger, &plan.repeat, &plan.answer].iter().any(|keys| !keys.is_empty()) {
        let timeout = approval::timeout_of(request.timeout);
        approval::obtain(call, &mut session.handle, timeout, |port| plan.intent(port, request)).await?;
    }
    session.handle.outlasts_link = true;
    let has_trigger = !plan.trigger.is_empty() || request.reset.is_some();
    let mut turn = None;
    if has_trigger || !plan.repeat.is_empty() {
        turn = Some(session.handle.take_turn(&request.wait_for, TURN_PATIENCE).await?);
        if request.reset.is_none() && plan.repeat.is_empty() {
            startup::await_firmware(&mut session.handle, "").await?;
        }
        session.handle.await_person(TURN_PATIENCE).await?;
    }
    session.announce(CallKind::Wait, &request.wait_for);
    let _claim = session.handle.announce_wait(&request.wait_for);
    let (unseen, start, deadline) = (session.unseen(), session.here(), Instant::now() + plan.timeout);
    let wire = &mut session.handle;
    // Without a trigger, the line that was waiting may be the very one that matches.
    let line_start = Place { offset: start.offset, seen: String::new() };
    let earlier = if has_trigger { None } else { Some(&line_start) };
    let cues = wire.observer(|observer| plan.cues.clone().starting_now(observer));
    let mut watch = waiting::arm(wire, cues.clone(), earlier);

    let mut matched = false;
    let failure = async {
        wire.write(&plan.trigger).await?;
        if let Some(line) = request.reset {
            wire.await_drain().await?;
            signals::perform(wire, Action::ResetBy(line.into(), RESET_PULSE)).await?;
        }
        let mut ending = if plan.repeat.is_empty() {
            drop(turn.take());
            watch.wait(wire, deadline).await?
        } else {
            watch.wait_pressing(wire, &plan.repeat, REPEAT_INTERVAL, deadline).await?
        };
        let is_last_step = plan.answer.is_empty() && plan.then_wait_for.is_none();
        if is_last_step || ending != Some(Ending::Matched) {
            ending = watch.await_line_end(wire).await?;
        }
        let [unsent, sent] =
            if plan.answer.is_empty() { ["", ""] } else { [", so `send_data` was not sent", "; `send_data` was sent"] };
        check_ending(ending.as_ref(), "wait_for", plan.timeout, unsent)?;
        matched = true;
        if !plan.answer.is_empty() {
            turn = await_free_line(wire, deadline).await?.or(turn);
            if wire.observer(|observer| has_asked_for_password(observer.shown(), &line_start)) {
                wire.record(Event::SecretExpected);
            }
        }
        let last = plan.then_wait_for.map(|wanted| waiting::arm(wire, Cues { wanted: Some(wanted), ..cues }, None));
        wire.write(&plan.answer).await?;
        drop(turn);
        if !plan.answer.is_empty() {
            wire.let_answer_leave().await;
        }
        if let Some(mut last) = last {
            last.wait(wire, deadline).await?;
            let ending = last.await_line_end(wire).await?;
            check_ending(ending.as_ref(), "then_wait_for", plan.timeout, sent)?;
        } else if !is_last_step {
            watch.await_line_end(wire).await?;
        }
        wire.await_delayed_verdict().await
    }
    .await
    .err();
    session.await_reports().await;
    let start = earlier.unwrap_or(&start);
    outcome(Seen::since(session, start, unseen, matched, request.options.budget()).await, failure)
}
