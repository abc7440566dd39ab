//! The calls that were made on a port, with their arguments, for `uartist export`.
//!
//! They are not in the journal, which a recording gives away: an argument may hold what the device never saw.

use std::collections::VecDeque;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::Port;
use crate::export::{PastCall, scenario_of};

const CALLS_KEPT: usize = 1000;
const BYTES_KEPT: usize = 1 << 20;
const MOST_SECRETS: usize = 16;
/// A shorter password, such as `root`, is a part of too many commands.
const DISTINCTIVE: usize = 6;

#[derive(Default)]
pub(super) struct PastCalls {
    /// The first is kept for good, since it says how the port was opened.
    calls: VecDeque<(PastCall, usize)>,
    bytes: usize,
    dropped: u64,
    secrets: Vec<SecretString>,
}

impl Port {
    pub fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    /// `size` is about that of its arguments.
    pub fn keep_call(&self, call: PastCall, size: usize) {
        let past = &mut *self.past_calls.lock();
        past.calls.push_back((call, size));
        past.bytes += size;
        while (past.calls.len() > CALLS_KEPT || past.bytes > BYTES_KEPT)
            && let Some((_, size)) = past.calls.remove(1)
        {
            (past.bytes, past.dropped) = (past.bytes - size, past.dropped + 1);
        }
    }

    /// The name of the variable that is to hold this password in a scenario.
    pub fn variable_for(&self, secret: &str) -> String {
        let secrets = &mut self.past_calls.lock().secrets;
        let index = secrets.iter().position(|known| known.expose_secret() == secret).unwrap_or(secrets.len());
        if index == secrets.len() && index < MOST_SECRETS {
            secrets.push(secret.into());
        }
        if index == 0 { "BOARD_PASSWORD".into() } else { format!("BOARD_PASSWORD_{}", index + 1) }
    }

    /// None if nothing has been done that would make a step.
    pub fn scenario(&self) -> Option<String> {
        let past = self.past_calls.lock();
        let secrets =
            past.secrets.iter().map(|secret| secret.expose_secret()).filter(|secret| secret.len() >= DISTINCTIVE);
        // As JSON spells them, like the arguments that they are looked for in.
        let secrets: Vec<String> = secrets.map(|secret| serde_json::json!(secret).to_string()).collect();
        let mut calls: Vec<PastCall> = past.calls.iter().map(|(call, _)| call.clone()).collect();
        for call in &mut calls {
            let holds_secret = |value: &serde_json::Value| {
                let text = value.to_string();
                secrets.iter().any(|secret| text.contains(&secret[1..secret.len() - 1]))
            };
            call.arguments
                .take_if(|arguments| arguments.iter().any(|(key, value)| key != "login_user" && holds_secret(value)));
        }
        scenario_of(&self.name, calls.iter(), past.dropped)
    }

    /// How many writes this caller has made in all, and how many of them were secret.
    pub fn writes_by(&self, caller: u64) -> (u64, u64) {
        self.look(|shared| shared.attachments.author_of(caller).map(|author| shared.observed.writes_by(author)))
            .unwrap_or_default()
    }
}
