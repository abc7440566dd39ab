//! Turns the calls that were made on a port into a scenario. Pure.
//!
//! An agent thinks between its calls, and a scenario does not. So what the board did in those pauses becomes a wait
//! or a longer timeout.

pub mod noting;

use std::fmt::Write;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::base::pattern::fixed;
use crate::console::State;
use crate::console::observer::orders_reboot;

const ONLY_FOR_OPEN: [&str; 3] = ["read_timeout", "write_timeout", "buffer_size"];
/// A longer pause between two frames is cut to this, since it was someone's time to think.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const NO_EXIT_CODES: &str =
    "The shell gave no exit codes, so none is checked. Delete `exit_code = false` where a command must succeed.";
const CRASHED: &str = "The board crashed at this step. If that is what it tests, add `expect_error = \"crashed\"`.";

/// One call of a tool, with no secret in it.
#[derive(Debug, Clone)]
pub struct PastCall {
    pub tool: &'static str,
    /// None for a call that was too large to keep, or held a password in the middle of other text.
    pub arguments: Option<Map<String, Value>>,
    /// These count from the opening of the port.
    pub began: Duration,
    pub ended: Duration,
    pub state_before: State,
    /// The cursor's line at its start.
    pub line_before: String,
    pub state_after: State,
    pub has_sent: bool,
    /// The error's code, or else "crashed" or "fault" for such an alert.
    pub trouble: Option<String>,
    pub exit_code: Option<u64>,
    pub has_failed_lines: bool,
}

enum Item {
    Step(Map<String, Value>),
    Remark(String),
}

#[derive(Default)]
struct Draft {
    top: Map<String, Value>,
    items: Vec<Item>,
    /// Something other than a login has been sent.
    has_begun: bool,
    /// The end of the last call that became a step, and the state then.
    last: (Duration, State),
    /// The board has crashed unasked and nothing has been sent since, so a wait is for what that brings.
    is_after_crash: bool,
}

/// `dropped` counts earlier calls that are no longer kept. None if no call makes a step.
pub fn scenario_of<'a>(port: &str, calls: impl Iterator<Item = &'a PastCall>, dropped: u64) -> Option<String> {
    let mut draft = Draft::default();
    draft.top.insert("port".into(), port.into());
    if dropped > 0 {
        draft.items.push(Item::Remark(format!("{dropped} earlier calls are no longer kept.")));
    }
    for call in calls {
        draft.add(unawaited_reboot(call).as_ref().unwrap_or(call));
    }
    let state = draft.last.1;
    let last = draft.last_step()?;
    let is_reboot = last.get("command").and_then(Value::as_str).is_some_and(orders_reboot);
    let is_unfinished = matches!(state, State::Question | State::Password) || state == State::Running && !is_reboot;
    if is_unfinished && !last.contains_key("tool") {
        last.entry("expect_error").or_insert("unfinished".into());
    }
    if draft.items.iter().any(|item| matches!(item, Item::Step(keys) if keys.get("exit_code") == Some(&json!(false)))) {
        draft.items.insert(0, Item::Remark(NO_EXIT_CODES.into()));
    }
    let mut text = String::from("format = 1\n");
    write_keys(&mut text, &draft.top);
    for item in &draft.items {
        match item {
            Item::Remark(remark) => _ = writeln!(text, "\n# {remark}"),
            Item::Step(keys) => {
                text.push_str("\n[[step]]\n");
                write_keys(&mut text, keys);
            }
        }
    }
    Some(text)
}

/// `reboot` ends by chance at a prompt, by a signal or at the next login. So the next step does the waiting.
fn unawaited_reboot(call: &PastCall) -> Option<PastCall> {
    let mut arguments = call.arguments.clone()?;
    let command = arguments.get("command")?.as_str()?.trim();
    let has_failed =
        matches!(call.exit_code, Some(1..128)) || !matches!(call.trouble.as_deref(), None | Some("timeout"));
    if call.tool != "serial_send" || has_failed || command.contains('\n') || !orders_reboot(command) {
        return None;
    }
    arguments.shift_remove("exit_code");
    arguments.insert("timeout".into(), 0.into());
    Some(PastCall {
        arguments: Some(arguments),
        ended: call.began,
        state_after: State::Running,
        trouble: Some("timeout".into()),
        exit_code: None,
        ..call.clone()
    })
}

/// A crash that was ordered is a part of the test. Any other is the fault that was being looked for.
fn asks_for_crash(arguments: &Map<String, Value>) -> bool {
    let mut sent = ["command", "data", "trigger"].into_iter().filter_map(|key| arguments.get(key)?.as_str());
    sent.any(|text| fixed!(r"(?i-u)panic|crash|oops|fault\b|abort|assert|sysrq").is_match(&text.replace("default", "")))
}

fn write_keys(text: &mut String, keys: &Map<String, Value>) {
    for (key, value) in keys {
        let whole = value.as_f64().filter(|number| number.fract() == 0.0).map(|number| json!(number as i64));
        if let Ok(value) = toml::Value::try_from(whole.as_ref().unwrap_or(value)) {
            let _ = writeln!(text, "{key} = {value}");
        }
    }
}

/// Leaves room for a run that is twice as slow.
fn allow_time(arguments: &mut Map<String, Value>, default: f64, taken: Duration) {
    let needed = (taken.as_secs_f64() * 2.0).ceil().min(86_400.0);
    if needed > arguments.get("timeout").and_then(Value::as_f64).unwrap_or(default) {
        arguments.insert("timeout".into(), (needed + 5.0).min(86_400.0).into());
    }
}

impl Draft {
    fn last_step(&mut self) -> Option<&mut Map<String, Value>> {
        self.items.iter_mut().rev().find_map(|item| if let Item::Step(keys) = item { Some(keys) } else { None })
    }

    fn push(&mut self, tool: &str, arguments: Map<String, Value>) {
        let mut keys = Map::new();
        if tool != "serial_send" {
            keys.insert("tool".into(), tool.into());
        }
        keys.extend(arguments);
        self.items.push(Item::Step(keys));
    }

    fn add(&mut self, call: &PastCall) {
        let Some(mut arguments) = call.arguments.clone() else {
            return self.items.push(Item::Remark(format!(
                "Left out: a call of {} that held a password, or was too large.",
                call.tool
            )));
        };
        if call.tool == "serial_control" && arguments.get("action") == Some(&json!("flash")) {
            self.drop_earlier_firmware();
        }
        let is_crash = matches!(call.trouble.as_deref(), Some("crashed" | "fault" | "boot_loop"));
        let is_chased =
            is_crash && !asks_for_crash(&arguments) && !self.last_step().is_some_and(|step| asks_for_crash(step));
        let is_wait = !call.has_sent && call.tool != "serial_control";
        let is_its_aftermath = self.is_after_crash && (is_wait || call.tool == "serial_connect");
        self.is_after_crash = is_chased || self.is_after_crash && is_wait;
        if is_its_aftermath || is_chased && is_wait && !arguments.contains_key("wait_for") {
            return;
        }
        if is_chased {
            self.items.push(Item::Remark(CRASHED.into()));
            self.push(call.tool, arguments);
            // Once it is mended, the board is where the next call found it.
            (self.has_begun, self.last) = (true, (call.ended, State::Prompt));
            return;
        }
        let (last_ended, last_state) = self.last;
        let since_last = call.ended.saturating_sub(last_ended);
        // What was running went on while the agent thought, and this call would have had to wait for it.
        let was_waiting = self.has_begun && matches!(last_state, State::Running | State::Unknown | State::Unplugged);
        let taken = if was_waiting { since_last } else { call.ended - call.began };
        let is_left_running = call.tool == "serial_send" && matches!(call.state_after, State::Running | State::Unknown);
        let trouble = match call.trouble.as_deref() {
            Some("timeout") if is_left_running => {
                arguments.insert("on_timeout".into(), "leave".into());
                None
            }
            Some("timeout") if call.tool == "serial_send" => Some("timeout"),
            Some(trouble) if is_crash => Some(trouble),
            Some(code) if call.has_sent => {
                return self
                    .items
                    .push(Item::Remark(format!("Left out: a call of {} that failed with {code}.", call.tool)));
            }
            Some(_) => return,
            None if call.tool == "serial_send" && call.state_after == State::Continuation => Some("unfinished"),
            None => None,
        };
        match call.tool {
            "serial_connect" | "open" if !self.has_begun => return self.open_with(arguments, call),
            "serial_connect" | "open" if !call.has_sent => return,
            "serial_connect" => {
                arguments.retain(|key, value| self.top.get(key) != Some(value));
                allow_time(&mut arguments, 45.0, since_last.min(Duration::from_secs(300)));
            }
            "serial_read" => {
                let has_ended = was_waiting && call.state_after != last_state;
                if arguments.contains_key("from")
                    || !arguments.contains_key("wait_for") && !has_ended && trouble.is_none()
                {
                    return;
                }
                allow_time(&mut arguments, 0.0, since_last.max(Duration::from_secs(1)));
                self.hand_over_to_wait();
            }
            "serial_send" if trouble != Some("timeout") && !is_left_running => allow_time(&mut arguments, 8.0, taken),
            "serial_wait_send" => allow_time(&mut arguments, 60.0, taken),
            "serial_control" => allow_time(&mut arguments, 30.0, taken),
            "recv" => return,
            "write" => self.keep_pause(call.began.saturating_sub(last_ended)),
            _ => {}
        }
        if call.has_sent {
            self.await_unseen_login(call);
        }
        // `expect_code` would forgive a failure of a block's earlier lines.
        let is_block = arguments.get("command").and_then(Value::as_str).is_some_and(|text| text.trim().contains('\n'));
        let is_sound_block = is_block && call.exit_code == Some(0) && !call.has_failed_lines;
        if let Some(code) = call.exit_code.filter(|_| trouble.is_none() && !is_sound_block) {
            arguments.insert("expect_code".into(), code.into());
        }
        if let Some(trouble) = trouble {
            arguments.insert("expect_error".into(), trouble.into());
        }
        // A command that brings the system down may or may not get its prompt out first.
        if call.state_after == State::Login
            && let Some(previous) = self.last_step().filter(|_| !call.has_sent)
        {
            previous.retain(|key, value| key != "expect_code" || *value != 0);
        }
        self.push(call.tool, arguments);
        self.has_begun |= call.has_sent || call.tool == "serial_control";
        self.last = (call.ended, call.state_after);
    }

    /// A silence is what ends a frame, and gives the device time to answer it.
    fn keep_pause(&mut self, pause: Duration) {
        if self.last_step().is_some_and(|step| step.get("tool") == Some(&json!("write"))) {
            let wait = json!([{ "op": "wait", "ms": pause.min(LONGEST_PAUSE).as_millis() as u64 + 1 }]);
            self.push("script", Map::from_iter([("steps".into(), wait)]));
        }
    }

    /// Each flash runs the same command, so only what follows the last one is a test of what that now flashes.
    fn drop_earlier_firmware(&mut self) {
        let is_flash = |item: &Item| matches!(item, Item::Step(keys) if keys.get("action") == Some(&json!("flash")));
        let is_crash = |item: &Item| matches!(item, Item::Remark(remark) if remark == CRASHED);
        if self.items.iter().any(|item| is_flash(item) || is_crash(item)) {
            self.items = vec![Item::Remark("The calls before the last flash are left out.".into())];
        }
    }

    /// The waits before a login were for a board that had only just been switched on.
    fn open_with(&mut self, arguments: Map<String, Value>, call: &PastCall) {
        if call.has_sent {
            self.items.retain(|item| matches!(item, Item::Remark(_)));
        }
        // The top level takes only what `serial_connect` does.
        let (own, shared): (Map<_, _>, Map<_, _>) =
            arguments.into_iter().partition(|(key, _)| ONLY_FOR_OPEN.contains(&key.as_str()));
        self.top.extend(shared);
        if !own.is_empty() {
            self.push("open", own);
        }
        self.last = (call.ended, call.state_after);
    }

    /// A command that was left running returns at once, so that it can't see what the next step waits for.
    fn hand_over_to_wait(&mut self) {
        let is_running = matches!(self.last.1, State::Running | State::Unknown);
        if let Some(previous) =
            self.last_step().filter(|step| is_running && step.get("on_timeout") == Some(&json!("leave")))
        {
            previous.insert("timeout".into(), 0.into());
        }
    }

    /// The board came back to its login while no call was watching.
    fn await_unseen_login(&mut self, call: &PastCall) {
        let (last_ended, last_state) = self.last;
        let Some(cue) = call.line_before.split_whitespace().next_back() else { return };
        if call.state_before != State::Login || last_state == State::Login || !self.has_begun {
            return;
        }
        self.hand_over_to_wait();
        if let Some(previous) = self.last_step() {
            previous.retain(|key, value| key != "expect_code" || *value != 0);
        }
        let mut arguments = Map::from_iter([("wait_for".into(), cue.into())]);
        allow_time(
            &mut arguments,
            0.0,
            call.began.saturating_sub(last_ended).clamp(Duration::from_secs(15), Duration::from_secs(300)),
        );
        self.push("serial_read", arguments);
    }
}
