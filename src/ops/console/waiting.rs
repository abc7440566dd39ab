//! What the tools that wait for text have in common: their options, their result and their errors.

use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Code, Error, Result};
use crate::base::pattern;
use crate::console::State;
use crate::console::conversation::Wire;
use crate::console::conversation::command::OUTPUT_BUDGET;
use crate::console::display::{Display, Follower, Place};
use crate::link::Address;
use crate::ops::session::{News, Session};
use crate::port::Handle;
use crate::port::activity::abridged;
use crate::wait::{Cues, Ending, Watch};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnCrash {
    Continue,
    Stop,
}

#[derive(Deserialize, JsonSchema)]
pub struct WaitOptions {
    regex: Option<bool>,
    fail_on: Option<String>,
    pub on_crash: Option<OnCrash>,
    #[schemars(range(min = 200, max = 16_777_216))]
    max_output: Option<usize>,
}

impl WaitOptions {
    /// Clients send "" for text that they have none of.
    pub fn pattern(&self, argument: &str, text: Option<&str>) -> Result<Option<Regex>> {
        let text = text.filter(|text| !text.is_empty());
        text.map(|text| pattern::text_or_regex(argument, text, self.regex == Some(true))).transpose()
    }

    /// The alerts up to `known_alerts` end no wait.
    pub fn cues(&self, wait_for: Option<&str>, known_alerts: u64) -> Result<Cues> {
        Ok(Cues {
            wanted: self.pattern("wait_for", wait_for)?,
            failure: self.pattern("fail_on", self.fail_on.as_deref())?,
            crash_after: if self.on_crash == Some(OnCrash::Stop) { Some(known_alerts) } else { None },
            takes_echo: false,
        })
    }

    pub fn has_fail_on(&self) -> bool {
        self.fail_on.as_ref().is_some_and(|text| !text.is_empty())
    }

    pub fn has_budget(&self) -> bool {
        self.max_output.is_some()
    }

    pub fn budget(&self) -> usize {
        self.max_output.unwrap_or(OUTPUT_BUDGET)
    }
}

/// Watches for `cues` in what is printed from now on, and in what has been since `earlier`.
pub fn arm(wire: &Handle, cues: Cues, earlier: Option<&Place>) -> Watch {
    // A loopback plug has nothing else to say.
    let cues = Cues { takes_echo: wire.port.address == Address::Loop, ..cues };
    wire.port.keep_for(Follower::Wait);
    wire.observer(|observer| Watch::arm(observer, cues, earlier))
}

/// What a wait saw.
#[derive(Serialize, JsonSchema)]
pub struct Seen {
    pub matched: bool,
    pub output: String,
    #[serde(skip_serializing_if = "crate::is_default", default)]
    pub omitted: u64,
    pub state: State,
    #[serde(flatten)]
    pub news: News,
}

impl Seen {
    pub async fn since(session: &Session, start: &Place, unseen: String, matched: bool, budget: usize) -> Self {
        let (text, lost) = session.handle.observer(|observer| observer.shown().since(start));
        let (excerpt, here) = (Display::excerpt(&text, start.offset + lost, budget), session.here());
        let omitted = excerpt.omitted + lost;
        let news = session.news_beside(&[&excerpt.text], unseen, here).await;
        Self { matched, output: excerpt.text, omitted, state: session.state(), news }
    }
}

/// The error of a wait that ended so, unless that was its match. `consequence` goes before the full stop.
pub fn check_ending(
    ending: Option<&Ending>,
    argument: &str,
    timeout: Duration,
    consequence: &str,
) -> Result<(), Error> {
    let seconds = timeout.as_secs_f64();
    Err(match ending {
        Some(Ending::Matched) => return Ok(()),
        Some(Ending::Failed(line)) => {
            Code::Mismatch.error(format!("`fail_on` appeared, in {:?}{consequence}.", abridged(line)))
        }
        Some(Ending::Crashed) => Code::Crashed.error(format!("The device crashed{consequence}: see `alerts`.")),
        Some(Ending::BootLoop) => {
            Code::BootLoop.error(format!("The device keeps restarting{consequence}. `output` has one of its boots."))
        }
        None => Code::Timeout.error(format!("`{argument}` did not appear within {seconds} s{consequence}.")),
    })
}
