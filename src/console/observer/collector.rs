//! Gathers what one caller's command prints, over all its lines, and makes its result.

use schemars::JsonSchema;
use serde::Serialize;

use super::ruling::{Ruling, doubt};
use crate::console::capture::Capture;
use crate::console::display::Place;
use crate::is_default;
use crate::journal::event::{Outcome, State};

const LOGS_BUDGET: usize = 800;
/// A block has up to a hundred thousand lines, and a result must stay small.
const MOST_FAILED_LINES: usize = 50;
/// The journal keeps no more of an output, so that a recording stays small.
const LONGEST_RECORDED: usize = 6000;

#[derive(Default)]
pub struct Collector {
    pub id: u64,
    /// Those of the last few collectors, by their ids, for callers that come back late.
    pub exit_codes: Vec<(u64, Option<u32>)>,
    /// Where the line at which the command was typed begins in the transcript.
    pub began_at: u64,
    pub output: Capture,
    pub logs: Capture,
    /// The prompt that the command was typed at.
    pub first_prompt: Option<String>,
    /// The number of the line that ended last, in a block.
    pub line_number: Option<usize>,
    pub failed_lines: Vec<usize>,
    pub doubt: Option<&'static str>,
    /// A doubt about the text alone, which keeps no line of ours from following. A boot or a crash settles it.
    pub text_doubt: Option<&'static str>,
    /// The last of this many lines of output may be the upper part of the prompt.
    pub suspect_lines: usize,
    /// The answer to the last line that prepared another.
    pub preparation: Option<Preparation>,
    pub person_typed: bool,
    pub has_asked_exit_code: bool,
    pub has_restarted: bool,
    pub has_crashed: bool,
    /// One line of the command has ended, and another is still to be typed.
    pub awaits_lines: bool,
    pub ending: Option<Ending>,
}

#[derive(Clone)]
pub struct Preparation {
    pub output: String,
    /// It has surely ended at a prompt, undisturbed.
    pub is_sure: bool,
}

pub struct Ending {
    pub state: State,
    pub exit_code: Option<u32>,
    pub prompt: Option<String>,
    pub place: Place,
    pub ruling: Option<Ruling>,
}

/// What a command did.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub output: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u32>,
    /// The numbers, from 1, of a block's lines that are known to have failed.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub failed_lines: Vec<usize>,
    /// The prompt, when it is not the one that the command was typed at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// Bytes left out of the middle of `output`.
    #[serde(skip_serializing_if = "is_default", default)]
    pub omitted: u64,
    /// Kernel, RTOS and other unasked lines that came meanwhile.
    #[serde(skip_serializing_if = "String::is_empty", default)]
    pub logs: String,
    /// Why this result may be wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertain: Option<&'static str>,
    #[serde(skip_serializing_if = "is_default", default)]
    pub person_typed: bool,
    #[serde(skip)]
    pub crashed: bool,
    /// The observer has failed while it made this.
    #[serde(skip)]
    pub is_lost: bool,
    /// Why the command is taken to have stopped; none while it runs.
    #[serde(skip)]
    pub ruling: Option<Ruling>,
    /// How much of the transcript this covers.
    #[serde(skip)]
    pub place: Place,
    /// Set while the command has not ended, to fetch the rest with.
    #[serde(skip)]
    pub unfinished: Option<u64>,
}

impl Collector {
    pub fn after(earlier: Option<Self>, budget: usize, from: u64) -> Self {
        let (id, exit_codes) = earlier.map(|earlier| (earlier.id + 1, earlier.exit_codes)).unwrap_or_default();
        let (output, logs) = (Capture::new(budget, from), Capture::new(LOGS_BUDGET, from));
        Self { id, exit_codes, began_at: from, output, logs, ..Self::default() }
    }

    /// Says whether the line that ended last has failed.
    pub fn judge_line(&mut self, has_failed: bool) {
        let Some(number) = self.line_number else { return };
        self.failed_lines.pop_if(|last| *last == number);
        if has_failed && self.failed_lines.len() < MOST_FAILED_LINES {
            self.failed_lines.push(number);
        }
    }

    /// Hands over what was collected since the last report. `so_far` stands in if the command has not ended.
    pub fn take_report(&mut self, so_far: Ending) -> Report {
        let ending = self.ending.take().unwrap_or(so_far);
        (self.awaits_lines, self.suspect_lines) = (false, 0);
        let output = self.output.take(ending.place.offset);
        let text_doubt = self.text_doubt.take();
        Report {
            output: output.text,
            omitted: output.omitted,
            logs: self.logs.take(ending.place.offset).text,
            state: ending.state,
            exit_code: ending.exit_code,
            failed_lines: std::mem::take(&mut self.failed_lines),
            prompt: ending.prompt.filter(|prompt| Some(prompt) != self.first_prompt.as_ref()),
            uncertain: self.doubt.take().or(text_doubt),
            person_typed: std::mem::take(&mut self.person_typed),
            crashed: std::mem::take(&mut self.has_crashed),
            ruling: ending.ruling,
            place: ending.place,
            unfinished: None,
            is_lost: false,
        }
    }
}

impl Report {
    pub fn lost() -> Self {
        Self { is_lost: true, uncertain: Some(doubt::FORGOTTEN), ..Self::default() }
    }

    pub fn outcome(&self) -> Outcome {
        let mut output = self.output[..self.output.floor_char_boundary(LONGEST_RECORDED)].to_owned();
        if output.len() < self.output.len() {
            let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(self.output.as_bytes());
            output.push_str(&format!("[... {} bytes in all, CRC-32 {checksum:08x}]", self.output.len()));
        }
        Outcome {
            output,
            state: self.state,
            exit_code: self.exit_code,
            logs: self.logs.clone(),
            failed_lines: self.failed_lines.clone(),
            uncertain: self.uncertain.is_some(),
            crashed: self.crashed,
        }
    }
}
