//! `script`: steps that are all checked before the first is run, and run with nothing in between.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::channel::{Channel, Data};
use super::modbus::ModbusOptions;
use super::tools::{FrameOptions, payload};
use crate::base::error::{Code, Error, Result, to_json};
use crate::base::line_settings::Outputs;
use crate::config::Config;
use crate::console::conversation::Wire;
use crate::frames::codec::Format;
use crate::frames::frame::Framing;
use crate::frames::frame_names::{FrameProtocol, names_of};
use crate::frames::modbus;
use crate::journal::event::CallKind;
use crate::ops::TURN_PATIENCE;
use crate::ops::console::control::{self, Details, Verb, refuse_strays};
use crate::ops::{Call, Seconds, approval, milliseconds, seconds};
use crate::port::Port;
use crate::port::approval::Intent;
use crate::signals::{self, Action};

/// For looking through the frames that had come by the timeout.
const SKIPPING_GRACE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Op {
    Write,
    Read,
    Wait,
    Flush,
    Reset,
    Bootloader,
    Lines,
    Break,
    Baud,
    Modbus,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum OnMismatch {
    Stop,
    Continue,
    Skip,
}

#[derive(Deserialize, JsonSchema)]
struct StepRequest {
    op: Op,
    data: Option<String>,
    expect: Option<String>,
    on_mismatch: Option<OnMismatch>,
    #[serde(flatten)]
    frame: FrameOptions,
    #[serde(flatten)]
    details: Details,
    #[serde(flatten)]
    modbus: ModbusOptions,
}

#[derive(Deserialize, JsonSchema)]
pub struct Script {
    port: String,
    #[schemars(length(max = 10_000))]
    steps: Vec<StepRequest>,
    #[schemars(extend("default" = "hex"))]
    fmt: Option<Format>,
}

enum Step {
    Write(Vec<u8>),
    Read(ReadStep),
    Modbus(modbus::Request, Option<Seconds>),
    Wait(f64),
    Flush,
    Control(Action),
}

struct ReadStep {
    framing: Framing,
    timeout: Option<Seconds>,
    /// As it was given, and as bytes.
    expected: Option<(String, Vec<u8>)>,
    on_mismatch: OnMismatch,
}

impl Script {
    pub fn check(&self, _: &Config) -> Result<()> {
        self.checked_steps(|_| Ok(())).map(drop)
    }

    fn checked_steps(&self, check_room: impl Fn(&Framing) -> Result<()>) -> Result<Vec<Step>> {
        let check = |request: &StepRequest| {
            let step = request.check(self.fmt.unwrap_or_default())?;
            if let Step::Read(read) = &step {
                check_room(&read.framing)?;
            }
            Ok(step)
        };
        let at_step = |index: usize, error: Error| {
            error.code.error(format!("Step {index}: {error} No step was run.")).with(json!({ "step": index }))
        };
        self.steps.iter().enumerate().map(|(index, step)| check(step).map_err(|error| at_step(index, error))).collect()
    }
}

impl Step {
    /// Whether it does more than listen.
    fn acts(&self) -> bool {
        match self {
            Self::Write(_) | Self::Modbus(..) => true,
            Self::Control(action) => *action != Action::Lines(Outputs::default()),
            Self::Read(_) | Self::Wait(_) | Self::Flush => false,
        }
    }
}

fn intent_of(port: &Port, steps: &[Step]) -> Intent {
    let (mut lines, mut written) = (Vec::new(), Vec::new());
    for step in steps {
        lines.push(match step {
            Step::Write(bytes) => {
                written.extend(bytes);
                format!("write {}", approval::spelled(bytes))
            }
            Step::Read(_) => "read".into(),
            Step::Modbus(request, _) => format!(
                "modbus {} ({})",
                names_of(FrameProtocol::Modbus, &request.frame, true)[0].text,
                approval::spelled(&request.frame)
            ),
            Step::Wait(ms) => format!("wait {ms} ms"),
            Step::Flush => "flush".into(),
            Step::Control(action) => action.to_string(),
        });
    }
    // A script may reset the board, and go on in its bootloader.
    let is_risky = approval::enters_risky_line(port, &written) || approval::may_enter_risky_line_later(port, &written);
    let is_risky_alone = |step: &Step| {
        is_risky
            && port.is_console()
            && matches!(step, Step::Write(bytes) if approval::may_enter_risky_line_later(port, bytes))
    };
    let marked: Vec<(String, bool)> = lines.into_iter().zip(steps.iter().map(is_risky_alone)).collect();
    Intent { is_risky, may_be_secret: port.is_console(), ..Intent::of_steps("run a script", &marked) }
}

impl StepRequest {
    fn name(&self) -> String {
        format!("{:?}", self.op).to_lowercase()
    }

    fn check(&self, format: Format) -> Result<Step> {
        let own = [
            ("data", self.data.is_some()),
            ("expect", self.expect.is_some()),
            ("on_mismatch", self.on_mismatch.is_some()),
        ];
        let given = [&own[..], &self.frame.given(), &self.details.given(), &self.modbus.given()].concat();
        let allow = |allowed: &[&str]| refuse_strays(&self.name(), &given, allowed);
        let missing = |name: &str| Error::invalid(format!("{} needs `{name}`.", self.name()));
        let verb = match self.op {
            Op::Write => {
                allow(&["data", "checksum", "framing"])?;
                return Ok(Step::Write(payload(
                    format,
                    "data",
                    self.data.as_ref().ok_or_else(|| missing("data"))?,
                    self.frame.checksum,
                    self.frame.framing,
                )?));
            }
            Op::Read => {
                allow(&[
                    "size",
                    "timeout",
                    "exact",
                    "until",
                    "gap_ms",
                    "checksum",
                    "framing",
                    "expect",
                    "on_mismatch",
                ])?;
                return self.read_step(format).map(Step::Read);
            }
            Op::Modbus => {
                allow(&["unit", "function", "address", "count", "values", "timeout"])?;
                return Ok(Step::Modbus(self.modbus.request()?, self.frame.timeout));
            }
            Op::Wait => {
                return allow(&["ms"]).and_then(|()| self.details.ms.map(Step::Wait).ok_or_else(|| missing("ms")));
            }
            Op::Flush => return allow(&[]).map(|()| Step::Flush),
            Op::Reset => Verb::Reset,
            Op::Bootloader => Verb::Bootloader,
            Op::Lines => Verb::Lines,
            Op::Break => Verb::Break,
            Op::Baud => Verb::Baud,
        };
        allow(&self.details.given().map(|given| given.0))?;
        let action = self.details.action(verb)?;
        Ok(Step::Control(match action.ok_or_else(|| missing(if verb == Verb::Baud { "baudrate" } else { "op" }))? {
            // A script spells its own sequence out.
            Action::ResetBy(line, length) => Action::Pulse(line, length),
            action => action,
        }))
    }

    fn read_step(&self, format: Format) -> Result<ReadStep> {
        let expect = self.expect.as_ref().map(|expect| format.decode("expect", expect)).transpose()?;
        let on_mismatch = self.on_mismatch.unwrap_or(OnMismatch::Stop);
        let mut framing = self.frame.framing(format, expect.clone())?;
        if on_mismatch == OnMismatch::Skip {
            if expect.is_none() || !framing.wants_whole_frame() && framing.checksum.is_none() {
                return Err(Error::invalid(
                    "`on_mismatch` skip needs `expect`, and an end for each frame: framing, until, gap_ms, exact or checksum.",
                ));
            }
            framing.expect = None;
        }
        Ok(ReadStep { framing, timeout: self.frame.timeout, expected: self.expect.clone().zip(expect), on_mismatch })
    }
}

pub async fn script(call: Call, request: Script) -> Result<Vec<Map<String, Value>>> {
    let format = request.fmt.unwrap_or_default();
    let mut channel = Channel::of(&call, &request.port)?;
    let steps = request.checked_steps(|framing| channel.check_room_for(framing))?;
    if steps.iter().any(Step::acts) {
        approval::obtain(&call, &mut channel.handle, approval::PATIENCE, |port| intent_of(port, &steps)).await?;
    }
    let _turn = channel.handle.take_exclusive_turn("script", TURN_PATIENCE).await?;
    channel.handle.await_person(TURN_PATIENCE).await?;
    let (mut results, levels, mut failure) = (Vec::new(), signals::levels(&channel.handle), None);
    let names = request.steps.iter().take(50).map(StepRequest::name).collect::<Vec<_>>().join(", ");
    let began = call.begin_acting(&channel.handle, CallKind::Script, &names);
    for step in &steps {
        let result = run(&mut channel, step, format).await;
        failure = result.as_ref().err().map(|error| error.code);
        if failure == Some(Code::Cancelled) {
            signals::restore(&mut channel.handle, levels).await;
        }
        results.push(result);
        if failure.is_some() {
            break;
        }
    }
    if matches!(steps[..], [.., Step::Read(_), Step::Write(_)]) {
        channel.handle.let_answer_leave().await;
    }
    channel.handle.port.end_call(began, None, failure);
    // Only now, so that no answer to the device waits for it.
    let spell = |(index, (result, asked)): (usize, (Result<Done>, &StepRequest))| {
        let mut fields = Map::from_iter([("op".into(), asked.name().into()), ("step".into(), index.into())]);
        if let Value::Object(rest) = to_json(result) {
            fields.extend(rest);
        }
        fields
    };
    Ok(results.into_iter().zip(&request.steps).enumerate().map(spell).collect())
}

#[derive(Serialize)]
#[serde(untagged)]
enum Done {
    Read(ReadDone),
    Fields(Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Frame {
    Sound(Data),
    Damaged(Value),
}

#[derive(Serialize)]
struct ReadDone {
    #[serde(flatten)]
    frame: Frame,
    #[serde(skip_serializing_if = "Option::is_none")]
    matched: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<u64>,
}

async fn run(channel: &mut Channel, step: &Step, format: Format) -> Result<Done> {
    channel.handle.check_not_stopped()?;
    let fields = match step {
        Step::Read(step) => return Ok(Done::Read(read(channel, step, format).await?)),
        Step::Write(bytes) => channel.write(bytes).await.map(|()| json!({ "bytes_written": bytes.len() })),
        Step::Wait(ms) => {
            let given = if ms.fract() == 0.0 { json!(*ms as u64) } else { json!(ms) };
            channel.handle.sleep(milliseconds(*ms)).await.map(|()| json!({ "ms": given }))
        }
        Step::Flush => channel.flush().await.map(|()| json!({})),
        Step::Control(action) => control::perform(&mut channel.handle, *action).await.map(|levels| json!(levels)),
        Step::Modbus(request, timeout) => {
            super::modbus::exchange(channel, request, timeout_of(channel, *timeout)).await
        }
    };
    fields.map(Done::Fields)
}

fn describe_mismatch(spelled: &str, expected: &[u8], frame: &[u8]) -> String {
    let Some(rest) = frame.strip_prefix(expected) else { return format!("Expect mismatch: expected {spelled}") };
    format!(
        "Expect mismatch: expected {spelled}. The frame began so, and has {} more. `expect` is the whole frame, unless \
         `on_mismatch` is skip.",
        crate::bytes_in_words(rest.len())
    )
}

/// A port's `read_timeout` may lengthen a step's second, and never shortens it.
fn timeout_of(channel: &Channel, given: Option<Seconds>) -> Duration {
    seconds(given, channel.options.read_timeout.as_secs_f64().max(1.0))
}

async fn read(channel: &mut Channel, step: &ReadStep, format: Format) -> Result<ReadDone> {
    let deadline = Instant::now() + timeout_of(channel, step.timeout);
    let (skips, mut skipped) = (step.on_mismatch == OnMismatch::Skip, 0);
    loop {
        let (bytes, read) = channel.read(&step.framing, format, channel.handle.time_until(deadline), true).await;
        let (frame, mut mismatch) = match read {
            Ok(data) => (Frame::Sound(data), None),
            Err(error) if error.code == Code::Mismatch => (Frame::Damaged(json!(error.fields)), Some(error.message)),
            Err(error) if skips => return Err(error.with(json!({ "skipped": skipped }))),
            Err(error) => return Err(error),
        };
        let mut done = ReadDone { frame, matched: None, expected: None, skipped: skips.then_some(skipped) };
        if let Some((spelled, expected)) = &step.expected {
            let matched = if skips { bytes.starts_with(expected) } else { bytes == *expected };
            if skips && !matched {
                skipped += 1;
                // A device that floods always has a next frame ready.
                tokio::task::coop::consume_budget().await;
                channel.handle.check_not_stopped()?;
                if Instant::now() < deadline + SKIPPING_GRACE {
                    continue;
                }
                return Err(Code::Timeout
                    .error(format!("No frame began with {spelled} in time."))
                    .with(json!({ "skipped": skipped })));
            }
            (done.matched, done.expected) = (Some(matched), Some(spelled.clone()));
            mismatch = mismatch.or((!matched).then(|| describe_mismatch(spelled, expected, &bytes)));
        }
        return match mismatch.filter(|_| step.on_mismatch != OnMismatch::Continue) {
            Some(message) => Err(Code::Mismatch.error(message).with(done)),
            None => Ok(done),
        };
    }
}
