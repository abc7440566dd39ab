//! `script`: steps that are all checked before the first is run, and run with nothing in between.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::TURN_PATIENCE;
use super::bytes::{FrameOptions, payload};
use super::channel::Channel;
use super::control::{self, Details, Verb, refuse_strays};
use super::{Call, approval, milliseconds, seconds};
use crate::console::conversation::Wire;
use crate::error::{Code, Error, Result, to_json};
use crate::journal::event::CallKind;
use crate::line::Outputs;
use crate::port::Port;
use crate::port::approval::Intent;
use crate::script::codec::Format;
use crate::script::frame::Framing;
use crate::script::signals::{self, Action};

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
}

#[derive(PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum OnMismatch {
    Stop,
    Continue,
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
    Read { framing: Framing, timeout: Duration, expected: Option<String>, continues: bool },
    Wait(f64),
    Flush,
    Control(Action),
}

impl Step {
    /// Whether it does more than listen.
    fn acts(&self) -> bool {
        match self {
            Self::Write(_) => true,
            Self::Control(action) => *action != Action::Lines(Outputs::default()),
            Self::Read { .. } | Self::Wait(_) | Self::Flush => false,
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
            Step::Read { .. } => "read".into(),
            Step::Wait(ms) => format!("wait {ms} ms"),
            Step::Flush => "flush".into(),
            Step::Control(action) => action.to_string(),
        });
    }
    // A script may reset the board, and go on in its bootloader.
    let is_risky = approval::enters_risky_line(port, &written) || approval::may_enter_risky_line_later(port, &written);
    Intent { may_be_secret: port.is_console(), ..Intent::new("run a script", lines.join("\n"), is_risky) }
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
        let given = [&own[..], &self.frame.given(), &self.details.given()].concat();
        let allow = |allowed: &[&str]| refuse_strays(&self.name(), &given, allowed);
        let missing = |name: &str| Error::invalid(format!("{} needs `{name}`.", self.name()));
        let verb = match self.op {
            Op::Write => {
                allow(&["data", "checksum"])?;
                return Ok(Step::Write(payload(
                    format,
                    "data",
                    self.data.as_ref().ok_or_else(|| missing("data"))?,
                    self.frame.checksum,
                )?));
            }
            Op::Read => {
                allow(&["size", "timeout", "exact", "until", "gap_ms", "checksum", "expect", "on_mismatch"])?;
                let expect = self.expect.as_ref().map(|expect| format.decode("expect", expect)).transpose()?;
                return Ok(Step::Read {
                    framing: self.frame.framing(format, expect)?,
                    timeout: seconds(self.frame.timeout, 1.0),
                    expected: self.expect.clone(),
                    continues: self.on_mismatch == Some(OnMismatch::Continue),
                });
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
        self.details.action(verb)?.map(Step::Control).ok_or_else(|| missing("op"))
    }
}

pub async fn script(call: Call, request: Script) -> Result<Vec<Map<String, Value>>> {
    let format = request.fmt.unwrap_or_default();
    let mut channel = Channel::of(&call, &request.port)?;
    let fits = |step: Step| match &step {
        Step::Read { framing, .. } => channel.check_room_for(framing).map(|()| step),
        _ => Ok(step),
    };
    let check = |(index, step): (usize, &StepRequest)| {
        step.check(format).and_then(fits).map_err(|error| {
            error.code.error(format!("Step {index}: {error} No step was run.")).with(json!({ "step": index }))
        })
    };
    let steps = request.steps.iter().enumerate().map(check).collect::<Result<Vec<_>>>()?;
    if steps.iter().any(Step::acts) {
        approval::obtain(&call, &mut channel.handle, approval::PATIENCE, |port| intent_of(port, &steps)).await?;
    }
    let _turn = channel.handle.take_exclusive_turn("script", TURN_PATIENCE).await?;
    channel.handle.await_person(TURN_PATIENCE).await?;
    let (mut results, levels, mut failure) = (Vec::new(), signals::levels(&channel.handle), None);
    let names = request.steps.iter().take(50).map(StepRequest::name).collect::<Vec<_>>().join(", ");
    let began = channel.handle.port.begin_call(CallKind::Script, &channel.handle.name, &names);
    for (index, (step, asked)) in steps.iter().zip(&request.steps).enumerate() {
        let result = run(&mut channel, step, format).await;
        failure = result.as_ref().err().map(|error| error.code);
        if failure == Some(Code::Cancelled) {
            signals::restore(&mut channel.handle, levels).await;
        }
        let mut fields = Map::from_iter([("op".into(), asked.name().into()), ("step".into(), index.into())]);
        if let Value::Object(rest) = to_json(result) {
            fields.extend(rest);
        }
        results.push(fields);
        if failure.is_some() {
            break;
        }
    }
    channel.handle.port.end_call(began, None, failure);
    Ok(results)
}

async fn run(channel: &mut Channel, step: &Step, format: Format) -> Result<Value> {
    channel.handle.check_not_stopped()?;
    match step {
        Step::Write(bytes) => channel.handle.write(bytes).await.map(|()| json!({ "bytes_written": bytes.len() })),
        Step::Wait(ms) => {
            let given = if ms.fract() == 0.0 { json!(*ms as u64) } else { json!(ms) };
            channel.handle.sleep(milliseconds(*ms)).await.map(|()| json!({ "ms": given }))
        }
        Step::Flush => channel.flush().await.map(|()| json!({})),
        Step::Control(action) => control::perform(&mut channel.handle, *action).await.map(|levels| json!(levels)),
        Step::Read { framing, timeout, expected, continues } => {
            let (bytes, read) = channel.read(framing, format, *timeout, true).await;
            let (mut fields, mut mismatch) = match read {
                Ok(data) => (json!(data), None),
                Err(error) if error.code == Code::Mismatch => (json!(error.fields), Some(error.message)),
                Err(error) => return Err(error),
            };
            if let Some(expected) = expected {
                let matched = framing.expect.as_ref() == Some(&bytes);
                (fields["matched"], fields["expected"]) = (matched.into(), expected.as_str().into());
                mismatch = mismatch.or((!matched).then(|| format!("Expect mismatch: expected {expected}")));
            }
            match mismatch.filter(|_| !continues) {
                Some(message) => Err(Code::Mismatch.error(message).with(fields)),
                None => Ok(fields),
            }
        }
    }
}
