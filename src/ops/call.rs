//! One call of an operation: who makes it, and which port it has turned out to be about.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::export::Noted;
use crate::base::error::{Code, Result};
use crate::host::workplace::Workplace;
use crate::journal::event::CallKind;
use crate::link::Address;
use crate::port::approval::Allowed;
use crate::port::jobs::{Owner, PortNames};
use crate::port::{Cancel, Handle, Port};
use crate::registry::{Caller, Registry};

#[derive(Clone)]
pub struct Call {
    pub registry: Arc<Registry>,
    pub caller: Caller,
    pub cancel: Cancel,
    pub began: Instant,
    /// The port whose jobs its result tells of, and its caller as their owner.
    subject: Arc<Mutex<Option<(Subject, Owner)>>>,
    /// What `uartist export` is to know of it, until that has been given its end.
    noted: Arc<Mutex<Option<Noted>>>,
    /// What a person has allowed it, until it begins to do that.
    pub(super) allowed: Arc<Mutex<Option<Allowed>>>,
}

/// A port, which need not be open: a board that is switched off may have none.
#[derive(Clone)]
pub struct Subject {
    pub names: PortNames,
    pub port: Option<Arc<Port>>,
}

impl Subject {
    pub fn open(port: &Arc<Port>) -> Self {
        Self { names: PortNames::of(port), port: Some(port.clone()) }
    }

    pub fn owner(&self, caller: &Caller) -> Owner {
        let place = self.port.as_ref().and_then(|port| Some((port.id, port.author_of(caller.id)?)));
        Owner { caller: caller.id, place }
    }
}

impl Call {
    pub fn new(registry: Arc<Registry>, caller: Caller, cancel: Cancel) -> Self {
        let (subject, noted, allowed) = Default::default();
        Self { registry, caller, cancel, began: Instant::now(), subject, noted, allowed }
    }

    pub fn set_subject(&self, subject: Subject) {
        let owner = subject.owner(&self.caller);
        *self.subject.lock() = Some((subject, owner));
    }

    /// Makes the port that the caller means by `name` the subject, and returns it.
    pub fn find_subject(&self, name: Option<&str>) -> Option<Subject> {
        let subject = match self.registry.find(&self.caller, name) {
            Ok(entry) => Subject::open(&entry.port),
            Err(_) => Subject { names: self.names_of_closed(name?)?, port: None },
        };
        self.set_subject(subject.clone());
        Some(subject)
    }

    fn names_of_closed(&self, name: &str) -> Option<PortNames> {
        let address = |path, folder| Some(Address::parse(path, folder).ok()?.to_string());
        Some(match self.registry.config().unwrap_or_default().device(name) {
            Some((known, device)) => {
                let path = device.port.as_deref().and_then(|path| Address::parse(path, None).ok());
                PortNames { name: known.clone(), address: path.map(|path| path.to_string()) }
            }
            None => {
                PortNames { name: address(name, self.caller.folder())?, address: address(name, self.caller.folder()) }
            }
        })
    }

    pub fn subject(&self) -> Option<(Subject, Owner)> {
        self.subject.lock().clone()
    }

    pub fn set_noted(&self, noted: Option<Noted>) {
        *self.noted.lock() = noted;
    }

    pub fn take_noted(&self) -> Option<Noted> {
        self.noted.lock().take()
    }

    /// Puts it on the page's timeline, which from now on tells how it ends. Returns what [`Port::end_call`] needs.
    pub fn begin_acting(&self, wire: &Handle, kind: CallKind, text: &str) -> u64 {
        self.allowed.lock().take();
        wire.port.begin_call(kind, &wire.name, text)
    }

    /// How much longer it waits for its job. Only an MCP client on stdio is served better by an early answer.
    pub fn patience_left(&self, timeout: Duration) -> Duration {
        if self.caller.role.follows_jobs() { timeout.saturating_sub(self.began.elapsed()) } else { Duration::MAX }
    }

    /// `refusal` is for a caller that has no process on this computer, and so neither files nor commands here.
    pub fn workplace(&self, refusal: &str) -> Result<Arc<Workplace>> {
        self.caller.workplace.clone().ok_or_else(|| Code::Forbidden.error(refusal))
    }
}

/// Says how long it took, if that was a second or more.
pub fn add_elapsed(mut result: Value, began: Instant) -> Value {
    if let Some(fields) = result.as_object_mut().filter(|_| began.elapsed().as_secs() >= 1) {
        fields.insert("elapsed".into(), ((began.elapsed().as_secs_f64() * 10.0).round() / 10.0).into());
    }
    result
}
