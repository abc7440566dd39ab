//! The account of the ports' jobs: which are under way, how each ended, and who has yet to be told.
//!
//! It is kept in a file too, since an end must reach an agent that comes after the port has closed or the hub has died.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use super::{Cancel, Port};
use crate::base::error::{Code, Error, Result};
use crate::console::Author;
use crate::host::process::Identity;
use crate::host::{diagnostics, home};

/// Of all ports together. Those that somebody has been told of go first, and all are in the log.
const MOST_ENDED: usize = 200;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Transfer,
    Flash,
    Power,
    Capture {
        file: Option<String>,
        #[serde(skip)]
        length: Duration,
    },
}

/// The two names by which a port is known again in a later opening.
#[derive(Clone, Serialize, Deserialize)]
pub struct PortNames {
    pub name: String,
    pub address: Option<String>,
}

/// A caller, and its place at a port. Whoever inherits the place inherits its jobs.
#[derive(Clone, Copy)]
pub struct Owner {
    pub caller: u64,
    /// The port's opening, and whom the caller writes as there.
    pub place: Option<(u64, Author)>,
}

/// A command on this computer that a job is running.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HostRun {
    pub process: Identity,
    /// When it is taken to hang.
    pub deadline: SystemTime,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Error,
}

/// A job that has ended.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finished {
    job: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// A job as its owner follows it, after its call has returned.
pub struct Followed {
    pub id: u64,
    pub kind: JobKind,
    pub label: String,
    pub is_running: bool,
    /// Another caller started it, whose place this one has taken.
    pub is_inherited: bool,
    pub cancel: Cancel,
}

#[derive(Serialize, Deserialize)]
struct Job {
    port: PortNames,
    kind: JobKind,
    label: String,
    host_run: Option<HostRun>,
    end: Option<Finished>,
    /// What its call would have returned, until its owner has collected that.
    result: Option<Value>,
    /// The log's line about its end, if no log was open to take it.
    unlogged: Option<String>,
    #[serde(skip)]
    here: InThisHub,
}

#[derive(Default)]
struct InThisHub {
    id: u64,
    owner: Option<Owner>,
    cancel: Cancel,
    /// The call that started it is still waiting, and will tell the end itself.
    is_awaited: bool,
    /// Its work is done, and it has gone on to watch the boot.
    watches_boot: bool,
    /// The callers who were there when it ended, and have not been told.
    untold: Vec<u64>,
    /// Somebody has been told, so a caller who comes later is not.
    is_heard: bool,
}

pub struct Jobs {
    file: PathBuf,
    all: Mutex<Vec<Job>>,
    changed: watch::Sender<()>,
}

impl PortNames {
    pub fn of(port: &Port) -> Self {
        Self { name: port.name.clone(), address: Some(port.address.to_string()) }
    }

    fn is_same(&self, other: &Self) -> bool {
        self.name == other.name || self.address.is_some() && self.address == other.address
    }
}

impl Finished {
    fn of(label: &str, error: Option<&Error>) -> Self {
        Self {
            job: label.into(),
            status: if error.is_some() { Status::Error } else { Status::Ok },
            code: error.map(|error| error.code),
            message: error.map(|error| error.message.clone()),
        }
    }
}

/// The log's line about a job that has failed.
pub fn failure_line(label: &str, error: &Error) -> String {
    format!("{label} failed: {}", error.message.replace(char::is_control, " "))
}

impl Job {
    fn is_of(&self, asker: Owner) -> bool {
        let is_asker = |own: Owner| own.caller == asker.caller || own.place.is_some() && own.place == asker.place;
        self.here.owner.is_some_and(is_asker)
    }

    fn is_done_with(&self) -> bool {
        self.here.is_heard && self.here.untold.is_empty() && self.result.is_none() && self.unlogged.is_none()
    }

    /// For a job that was under way when its hub ended.
    fn end_as_lost(&mut self) {
        let consequence = match &self.kind {
            JobKind::Transfer => "Each file is whole, and either the old or the new one. Repeat the transfer.".into(),
            JobKind::Flash => "A flasher that had started was left to finish, but its result is not known.".into(),
            JobKind::Power => "The board may be off; power_on switches it on.".into(),
            JobKind::Capture { file: Some(file), .. } => format!("Any readings until then are saved in {file}."),
            JobKind::Capture { file: None, .. } => "Its figures are lost.".to_owned(),
        };
        let error = Code::Hub.error(format!("The hub ended during this job. {consequence}"));
        (self.end, self.host_run) = (Some(Finished::of(&self.label, Some(&error))), None);
        self.unlogged = Some(failure_line(&self.label, &error));
        self.result = Some(crate::base::error::to_json::<()>(Err(error)));
    }
}

impl Jobs {
    /// Goes on from the last hub's account. Its jobs are lost, but for those whose command is still running.
    pub fn load(file: PathBuf) -> Self {
        let mut all: Vec<Job> = serde_json::from_slice(&std::fs::read(&file).unwrap_or_default()).unwrap_or_default();
        for job in &mut all {
            job.here.id = new_id();
            if job.end.is_none() && job.host_run.is_none_or(|run| !run.process.is_running()) {
                job.end_as_lost();
            }
        }
        Self { file, all: all.into(), changed: watch::Sender::new(()) }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Job>) -> T) -> T {
        let mut all = self.all.lock();
        let result = change(&mut all);
        all.retain(|job| !job.is_done_with());
        if all.iter().filter(|job| job.end.is_some()).count() > MOST_ENDED
            && let Some(oldest) =
                all.iter().position(|job| job.here.is_heard).or_else(|| all.iter().position(|job| job.end.is_some()))
        {
            all.remove(oldest);
        }
        self.save(&all);
        self.changed.send_replace(());
        result
    }

    fn change_one(&self, id: u64, change: impl FnOnce(&mut Job)) {
        self.change(|all| all.iter_mut().find(|job| job.here.id == id).map(change));
    }

    /// Without the file only the next hub is worse off, so a failure is no fault of the job.
    fn save(&self, all: &[Job]) {
        let unheard: Vec<&Job> = all.iter().filter(|job| !job.here.is_heard).collect();
        if unheard.is_empty() {
            let _ = std::fs::remove_file(&self.file);
        } else if let Err(error) = home::write_private(&self.file, serde_json::json!(unheard).to_string().as_bytes()) {
            diagnostics::error(error.message);
        }
    }

    /// Returns its id.
    pub fn begin(&self, port: PortNames, kind: JobKind, label: String, owner: Owner, cancel: Cancel) -> u64 {
        let id = new_id();
        self.change(|all| {
            // An earlier result that nobody collected must not be taken for this one's.
            let is_earlier = |job: &&mut Job| job.port.is_same(&port) && job.kind.shares_result_field(&kind);
            all.iter_mut().filter(is_earlier).filter(|job| job.is_of(owner)).for_each(|job| job.result = None);
            let here = InThisHub { id, owner: Some(owner), cancel, is_awaited: true, ..InThisHub::default() };
            all.push(Job { port, kind, label, host_run: None, end: None, result: None, unlogged: None, here });
        });
        id
    }

    pub fn note_host_run(&self, id: u64, run: HostRun) {
        self.change_one(id, |job| job.host_run = Some(run));
    }

    pub fn note_watching_boot(&self, id: u64) {
        self.change_one(id, |job| job.here.watches_boot = true);
    }

    pub fn watches_boot(&self, id: u64) -> bool {
        self.all.lock().iter().any(|job| job.here.id == id && job.here.watches_boot)
    }

    /// `present` are the callers at the port, and `unlogged` is the line that no log could take.
    pub fn end(
        &self,
        id: u64,
        error: Option<&Error>,
        result: impl FnOnce() -> Value,
        present: Vec<u64>,
        unlogged: Option<String>,
    ) {
        self.change_one(id, |job| {
            job.end = Some(Finished::of(&job.label, error));
            job.result = if job.here.is_awaited { None } else { Some(result()) };
            (job.here.untold, job.unlogged) = (present, unlogged);
        });
    }

    /// The call that started it returns, and `has_told` its caller of the end or not.
    pub fn stop_awaiting(&self, id: u64, has_told: bool) {
        self.change_one(id, |job| {
            job.here.is_awaited = false;
            if let Some(owner) = job.here.owner.filter(|_| has_told) {
                job.here.untold.retain(|caller| *caller != owner.caller);
                job.here.is_heard = true;
            }
        });
    }

    /// The ends that this caller is yet to be told of.
    pub fn take_finished(&self, port: &PortNames, asker: Owner) -> Vec<Finished> {
        let is_due = |job: &Job| {
            let is_for_asker = !job.here.is_heard || job.here.untold.contains(&asker.caller);
            job.end.is_some() && !job.here.is_awaited && is_for_asker && job.port.is_same(port)
        };
        if !self.all.lock().iter().any(is_due) {
            return Vec::new();
        }
        self.change(|all| {
            let tell = |job: &mut Job| {
                let here = &mut job.here;
                // Whoever hears first of a job whose owner had gone gets its result too.
                if !here.is_heard && here.owner.is_none_or(|owner| !here.untold.contains(&owner.caller)) {
                    here.owner = Some(asker);
                }
                here.untold.retain(|caller| *caller != asker.caller);
                here.is_heard = true;
                job.end.clone()
            };
            all.iter_mut().filter(|job| is_due(job)).filter_map(tell).collect()
        })
    }

    /// The caller's own jobs that are running or have a result for it, the oldest first.
    pub fn followed(&self, port: &PortNames, asker: Owner) -> Vec<Followed> {
        let is_followed =
            |job: &&Job| !job.here.is_awaited && (job.end.is_none() || job.result.is_some()) && job.port.is_same(port);
        let describe = |job: &Job| Followed {
            id: job.here.id,
            kind: job.kind.clone(),
            label: job.label.clone(),
            is_running: job.end.is_none(),
            is_inherited: job.here.owner.is_some_and(|owner| owner.caller != asker.caller),
            cancel: job.here.cancel.clone(),
        };
        self.all.lock().iter().filter(is_followed).filter(|job| job.is_of(asker)).map(describe).collect()
    }

    pub fn take_result(&self, id: u64) -> Option<Value> {
        self.change(|all| all.iter_mut().find(|job| job.here.id == id)?.result.take())
    }

    /// The lines about the jobs that ended while the port had no log.
    pub fn take_unlogged(&self, port: &PortNames) -> Vec<String> {
        let is_unlogged = |job: &Job| job.unlogged.is_some() && job.port.is_same(port);
        if !self.all.lock().iter().any(is_unlogged) {
            return Vec::new();
        }
        self.change(|all| all.iter_mut().filter(|job| is_unlogged(job)).filter_map(|job| job.unlogged.take()).collect())
    }

    async fn await_none(&self, test: impl Fn(&Job) -> bool) {
        let mut changes = self.changed.subscribe();
        while self.all.lock().iter().any(|job| job.end.is_none() && test(job)) {
            let _ = changes.changed().await;
        }
    }

    pub async fn await_end(&self, id: u64) {
        self.await_none(|job| job.here.id == id).await;
    }

    pub fn is_any_running(&self) -> bool {
        self.all.lock().iter().any(|job| job.end.is_none())
    }

    /// For a hub that is stopping. A flasher goes on without it, and every other job leaves its device and files in order.
    pub async fn wind_up(&self) {
        let needs_hub = |job: &Job| job.kind != JobKind::Flash && job.here.owner.is_some();
        self.all.lock().iter().filter(|job| needs_hub(job)).for_each(|job| job.here.cancel.token.cancel());
        self.await_none(needs_hub).await;
    }

    /// Refuses to open a port under a flasher that began without it, or that an earlier hub has left running.
    pub fn check_no_flasher(&self, port: &PortNames) -> Result<()> {
        let is_flash = |job: &&Job| {
            job.end.is_none() && !job.here.watches_boot && job.kind == JobKind::Flash && job.port.is_same(port)
        };
        match self.all.lock().iter().filter(is_flash).find_map(|job| job.host_run) {
            None => Ok(()),
            Some(run) => Err(Code::Busy.error(format!(
                "{} is being flashed by the process {}. Connect when that has ended.",
                port.name, run.process.pid
            ))),
        }
    }

    /// Waits for the commands that an earlier hub has left running, and holds each to its time limit.
    pub async fn see_out_orphans(&self) {
        let is_orphan = |job: &&Job| job.end.is_none() && job.here.owner.is_none();
        let orphans: Vec<_> =
            self.all.lock().iter().filter(is_orphan).filter_map(|job| Some((job.here.id, job.host_run?))).collect();
        let see_out = async |(id, run): (u64, HostRun)| {
            run.process.await_end(run.deadline).await;
            self.change_one(id, Job::end_as_lost);
        };
        futures_util::future::join_all(orphans.into_iter().map(see_out)).await;
    }
}

impl JobKind {
    fn shares_result_field(&self, other: &Self) -> bool {
        matches!(
            (self, other),
            (Self::Transfer, Self::Transfer)
                | (Self::Flash | Self::Power, Self::Flash | Self::Power)
                | (Self::Capture { .. }, Self::Capture { .. })
        )
    }
}

fn new_id() -> u64 {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
}
