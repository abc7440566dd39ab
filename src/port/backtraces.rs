//! Decodes a port's crash reports with its firmware's ELF file, off the hub's thread.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Port;
use crate::console::Observer;
use crate::crash::alerts::Alert;
use crate::crash::elf::{self, Decoded};
use crate::crash::report::{Facts, facts_of};
use crate::journal::event::{AlertKind, Event};

/// As many as the observer keeps alerts.
const DECODED_KEPT: usize = 32;
const REBUILT: &str = "The ELF file has changed since the board was last flashed, so the backtrace may be wrong.";

#[derive(Default)]
pub(super) struct Backtraces {
    elf: Option<PathBuf>,
    /// When the device's own `flash` command last succeeded, unless another program has had the port since.
    flashed_at: Option<SystemTime>,
    /// The number of the last alert that was looked at.
    done: u64,
    decoded: VecDeque<(u64, Decoded)>,
}

/// A board that crashes in a loop must not have the file read each time.
pub(super) struct LastDecoding {
    input: (PathBuf, Option<SystemTime>, Facts),
    decoded: Decoded,
}

impl Backtraces {
    /// For a console that starts anew.
    pub fn rewind(&mut self) {
        (self.done, self.decoded) = (0, VecDeque::new());
    }

    pub fn decoded(&self, alert: u64) -> Option<&Decoded> {
        Some(&self.decoded.iter().find(|decoded| decoded.0 == alert)?.1)
    }

    fn next<'a>(&self, observer: &'a Observer) -> Option<&'a Alert> {
        self.elf.as_ref()?;
        observer.alerts().find(|alert| alert.number > self.done && alert.kind != AlertKind::Reboot)
    }
}

impl Port {
    /// Returns what is wrong with the file as it is now.
    pub async fn set_elf(self: &Arc<Self>, path: PathBuf) -> Option<String> {
        if self.update(|shared| shared.backtraces.elf.replace(path.clone())).is_none() {
            tokio::spawn(self.clone().decode_until_closed());
        }
        decode_aside(path, Facts::default()).await.warning
    }

    pub fn has_elf(&self) -> bool {
        self.look(|shared| shared.backtraces.elf.is_some())
    }

    pub fn set_flashed_at(&self, time: Option<SystemTime>) {
        self.update(|shared| shared.backtraces.flashed_at = time);
    }

    /// A bootloader may show a port of its own first, and a system may take long to set a new device up.
    pub(super) fn is_just_flashed(&self) -> bool {
        let age = self.look(|shared| shared.backtraces.flashed_at?.elapsed().ok());
        age.is_some_and(|age| age < Duration::from_secs(60))
    }

    pub fn decoded(&self, alert: u64) -> Option<Decoded> {
        self.look(|shared| shared.backtraces.decoded(alert).cloned())
    }

    /// So that the page and the log have each backtrace, with no agent there to ask.
    async fn decode_until_closed(self: Arc<Self>) {
        let pending = |port: &Port| {
            port.look(|shared| {
                let observer = shared.observed.observer()?;
                Some(observer.report_ends_at(shared.backtraces.next(observer)?.number))
            })
        };
        while !self.is_closed() {
            match pending(&self) {
                None => _ = self.holds_within(Duration::MAX, |port| pending(port).is_some() || port.is_closed()).await,
                Some(Some(due)) => tokio::time::sleep_until(due.into()).await,
                Some(None) => self.decode_reports().await,
            }
        }
    }

    /// Decodes the reports that have ended by now.
    pub async fn decode_reports(&self) {
        let mut last = self.last_decoding.lock().await;
        let newest = self.observer(Observer::alerts_raised).unwrap_or_default();
        loop {
            let next = self.look(|shared| {
                let (observer, backtraces) = (shared.observed.observer()?, &shared.backtraces);
                let alert = backtraces.next(observer)?;
                if alert.number > newest || observer.report_ends_at(alert.number).is_some() {
                    return None;
                }
                Some((alert.clone(), backtraces.elf.clone()?, backtraces.flashed_at))
            });
            let Some((alert, path, flashed_at)) = next else { return };
            let facts = facts_of(&alert.line, &alert.report);
            let mut decoded = Decoded::default();
            if !facts.addresses.is_empty() {
                let modified = tokio::fs::metadata(&path).await.and_then(|file| file.modified()).ok();
                let is_rebuilt = flashed_at.is_some() && modified > flashed_at && facts.build_id.is_none();
                decoded = decode_unless_same(&mut last, (path, modified, facts)).await;
                if is_rebuilt {
                    decoded.warning.get_or_insert(REBUILT.into());
                }
            }
            self.keep_decoded(alert, decoded);
        }
    }

    fn keep_decoded(&self, alert: Alert, decoded: Decoded) {
        self.update(|shared| {
            let Backtraces { done, decoded: kept, .. } = &mut shared.backtraces;
            if kept.len() == DECODED_KEPT {
                kept.pop_front();
            }
            *done = alert.number;
            kept.push_back((alert.number, decoded.clone()));
            if !decoded.backtrace.is_empty() || decoded.warning.is_some() {
                shared.record(Event::Decoded {
                    line: alert.line,
                    backtrace: decoded.backtrace,
                    warning: decoded.warning,
                });
            }
        });
    }
}

async fn decode_unless_same(last: &mut Option<LastDecoding>, input: (PathBuf, Option<SystemTime>, Facts)) -> Decoded {
    if let Some(last) = last.as_ref().filter(|last| last.input == input) {
        return last.decoded.clone();
    }
    let decoded = decode_aside(input.0.clone(), input.2.clone()).await;
    last.insert(LastDecoding { input, decoded }).decoded.clone()
}

async fn decode_aside(path: PathBuf, facts: Facts) -> Decoded {
    let decoded = tokio::task::spawn_blocking(move || elf::decode(&path, &facts));
    let failed = |_| Decoded { warning: Some("The ELF file could not be read.".into()), ..Decoded::default() };
    decoded.await.unwrap_or_else(failed)
}
