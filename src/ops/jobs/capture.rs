//! `serial_capture`: a job that reads numbers from a port's lines, off the hub's thread.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::capture_spool::LineSpool;
use super::listening::{Listening, Saving, compile, unwritable};
use crate::base::arguments::check_path;
use crate::base::error::Result;
use crate::config::Config;
use crate::console::State;
use crate::host::file;
use crate::journal::event::CallKind;
use crate::ops::call::Subject;
use crate::ops::job::{self, LONGEST_CALL, Reply, Summary};
use crate::ops::lines::next_page;
use crate::ops::permission::Permission;
use crate::ops::session::{Session, outcome};
use crate::ops::{Call, Cancel, Seconds, blocking, seconds};
use crate::port::Port;
use crate::port::jobs::JobKind;
use crate::port::text_lines::Piece;
use crate::readings::tally::Captured;

#[derive(Deserialize, JsonSchema)]
pub struct Capture {
    #[schemars(extend("default" = 5))]
    seconds: Option<Seconds>,
    /// Only lines that match this regex
    grep: Option<String>,
    /// A CSV file under the working folder
    save: Option<String>,
    port: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct CaptureResult {
    #[serde(flatten)]
    captured: Captured,
    /// The CSV file.
    #[serde(skip_serializing_if = "Option::is_none")]
    saved: Option<String>,
    state: State,
}

impl Summary for CaptureResult {
    fn summary(&self) -> String {
        let saved = self.saved.as_ref().map(|file| format!(", saved in {file}")).unwrap_or_default();
        format!("{} lines with values{saved}", self.captured.lines)
    }
}

impl Capture {
    pub fn check(&self, _: &Config) -> Result<()> {
        check_path("save", self.save.as_deref().unwrap_or_default())?;
        compile(self.grep.as_deref()).map(drop)
    }

    /// Finds what is wrong with the file before any time is spent.
    fn saving(&self, call: &Call, config: &Config) -> Result<Option<Saving>> {
        let Some(given) = self.save.as_deref().filter(|path| !path.is_empty()) else { return Ok(None) };
        let workplace = call.workplace("Over HTTP the hub writes no host file, so `save` can't be given.")?;
        let umask = workplace.umask;
        let path = Permission::of(workplace, &call.registry.home, config).real_path("save", Path::new(given))?;
        file::temporary_beside("save", &path, umask)?;
        Ok(Some(Saving { path, umask }))
    }
}

pub async fn capture(call: Call, request: Capture) -> Result<Reply<CaptureResult>> {
    let config = call.registry.config()?;
    request.check(&config)?;
    let port = call.registry.find(&call.caller, request.port.as_deref())?.port;
    let mut session = Session::join(&call, &port);
    let (saving, length) = (request.saving(&call, &config)?, seconds(request.seconds, 5.0));
    let spool_for =
        |saving| LineSpool::new(&call.registry.home.state, request.grep.clone(), saving).map_err(unwritable);
    let spool = saving.clone().map(spool_for).transpose()?;
    let file = saving.as_ref().map(|saving| saving.path.display().to_string());
    let label = format!("capture {}", request.save.as_deref().unwrap_or_default()).trim_end().to_owned();
    let listening = Listening::new(request.grep.as_deref(), saving)?;
    let work = listen(port.clone(), listening, spool, port.age()..port.age() + length, call.cancel.clone());
    let kind = JobKind::Capture { file, length };
    let started = job::start(&call, Subject::open(&port), kind, label.clone(), async move |_| {
        session.announce(CallKind::Capture, &label);
        session.finish(work.await, None)
    })?;
    let is_long = length > LONGEST_CALL && call.caller.role.follows_jobs();
    started.reply_within(if is_long { Duration::ZERO } else { Duration::MAX }).await
}

/// `span` counts from the port's opening. One that ends early gives the figures so far, beside its error if it has one.
async fn listen(
    port: Arc<Port>,
    mut listening: Listening,
    mut spool: Option<LineSpool>,
    span: std::ops::Range<Duration>,
    cancel: Cancel,
) -> Result<CaptureResult> {
    let (start, end, mut cursor) = (span.start.as_secs_f64(), span.end.as_secs_f64(), port.begin_lines());
    let failure = loop {
        // What has come by the time of a cancellation still counts.
        let is_cancelled = cancel.token.is_cancelled();
        let patience = if is_cancelled { Duration::ZERO } else { span.end.saturating_sub(port.age()) };
        let page = match next_page(&port, &mut cursor, patience, &cancel).await {
            Ok(page) => page,
            Err(closed) => break Some(closed),
        };
        let is_over = page.pieces.last().is_some_and(|(time, _)| *time > end) || !page.has_more && page.now >= end;
        let in_time = page.pieces.into_iter().take_while(|(time, _)| *time <= end);
        let pieces: Vec<(f64, Piece)> = in_time.map(|(time, piece)| (time - start, piece)).collect();
        let added;
        (listening, spool, added) = blocking(move || {
            // It only serves a hub's successor, so a full disk under it must not end the capture.
            spool.take_if(|spool| spool.add(&pieces).is_err());
            let added = pieces.into_iter().try_for_each(|(seconds, piece)| listening.add(seconds, piece));
            Ok((listening, spool, added))
        })
        .await?;
        added.map_err(unwritable)?;
        if is_over {
            break None;
        }
        if is_cancelled && !page.has_more {
            break cancel.check().err().filter(|_| !cancel.is_ended_early());
        }
    };
    let (captured, saved) = blocking(move || listening.finish().inspect(|_| drop(spool))).await?;
    outcome(CaptureResult { captured, saved, state: port.state() }, failure)
}
