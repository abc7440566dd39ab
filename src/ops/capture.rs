//! `serial_capture`. It runs on the caller's side where there is one, so that reading numbers costs the hub nothing.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::background::{Background, Kind};
use super::caller_side::LocalCall;
use super::export::AS_CALLED;
use super::lines::{Lines, lines_in};
use super::session::outcome;
use super::{Call, Cancel, Local, Seconds, Service, blocking, host_file, seconds};
use crate::base::arguments;
use crate::base::error::{Code, Error, Result, from_json, to_json};
use crate::base::pattern;
use crate::config::Config;
use crate::console::State;
use crate::port::text_lines::Piece;
use crate::readings::csv::Spool;
use crate::readings::tally::{Captured, Tally};

/// Under the 60 s at which several MCP clients give up on a call.
const LONGEST_CALL: Duration = Duration::from_secs(50);

/// In seconds. A cancellation is noticed between two waits for lines.
const LONGEST_WAIT: f64 = 0.25;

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

impl Capture {
    pub fn check(&self, _: &Config) -> Result<()> {
        self.grep().map(drop)
    }

    fn grep(&self) -> Result<Option<Regex>> {
        self.grep.as_deref().filter(|grep| !grep.is_empty()).map(|grep| pattern::compile("grep", grep)).transpose()
    }

    fn save(&self) -> Option<&Path> {
        self.save.as_deref().filter(|path| !path.is_empty()).map(Path::new)
    }
}

pub async fn capture_in_hub(call: Call, request: Capture) -> Result<CaptureResult> {
    if request.save().is_some() {
        return Err(Code::Forbidden.error("Over HTTP the hub writes no host file, so `save` can't be given."));
    }
    let hub = Arc::new(Local { registry: call.registry, caller: call.caller });
    Listener::begin(hub, &request, None, Value::Null, call.cancel).await?.listen().await
}

pub async fn capture_for_caller(call: LocalCall<'_>) -> Result<Value> {
    let request: Capture = arguments::parse(call.operation.schema(), call.arguments.clone())?;
    let path = request.save().map(|path| call.side.permitted("save", path)).transpose()?;
    let listener =
        Listener::begin(call.side.hub.clone(), &request, path, call.as_called(), call.cancel.clone()).await?;
    let is_long = listener.length > call.patience(LONGEST_CALL);
    let mut work = Background::start(Kind::Capture, &call, async { to_json(listener.listen().await) }).await;
    match work.result_within(if is_long { Duration::ZERO } else { Duration::MAX }).await {
        Some(result) => Ok(result),
        None => Ok(work.carry_on(call.side, json!({}))),
    }
}

struct Listener {
    hub: Arc<dyn Service>,
    cancel: Cancel,
    length: Duration,
    tally: Tally,
    file: Option<(tempfile::NamedTempFile, PathBuf)>,
    page: Lines,
}

async fn next_page(hub: &dyn Service, request: Value, cancel: &Cancel) -> Result<Lines> {
    let page = from_json(hub.call("lines", request, cancel.clone()).await)?;
    serde_json::from_value(page).map_err(|_| Code::Hub.error("The hub sent lines that this version can't read."))
}

fn unwritable(cause: io::Error) -> Error {
    Error::io("write the capture's CSV", &cause)
}

impl Listener {
    /// Finds what is wrong with the port or the file before any time is spent.
    async fn begin(
        hub: Arc<dyn Service>,
        request: &Capture,
        path: Option<PathBuf>,
        as_called: Value,
        cancel: Cancel,
    ) -> Result<Self> {
        let grep = request.grep()?;
        let page = next_page(&*hub, json!({ "port": request.port, AS_CALLED: as_called }), &cancel).await?;
        let (mut file, mut spool) = (None, None);
        if let Some(path) = path {
            (file, spool) =
                (Some((host_file::temporary_beside("save", &path)?, path)), Some(Spool::new().map_err(unwritable)?));
        }
        Ok(Self { hub, cancel, length: seconds(request.seconds, 5.0), tally: Tally::new(grep, spool), file, page })
    }

    /// One that ends early gives its error, with the figures so far.
    async fn listen(self) -> Result<CaptureResult> {
        let Self { hub, cancel, length, mut tally, file, mut page } = self;
        let (start, length, opening, mut failure) = (page.now, length.as_secs_f64(), page.opening, None);
        loop {
            let pieces = std::mem::take(&mut page.pieces);
            let is_over = pieces.last().is_some_and(|(time, _)| time - start > length)
                || !page.has_more && page.now - start >= length;
            tally = blocking(move || add_pieces(&mut tally, pieces, start, length).map(|()| tally).map_err(unwritable))
                .await?;
            if is_over || failure.is_some() && !page.has_more {
                break;
            }
            // What has come by the time of a cancellation still counts.
            failure = cancel.check().err();
            let wait = if failure.is_some() { 0.0 } else { (length - (page.now - start)).clamp(0.0, LONGEST_WAIT) };
            match next_page(
                &*hub,
                json!({ "port": page.port, "cursor": page.cursor, "wait": wait }),
                &Cancel::default(),
            )
            .await
            {
                Ok(next) if next.opening == opening => page = next,
                ended => {
                    failure = Some(
                        ended.err().unwrap_or_else(|| Code::NotConnected.error(format!("{} was closed.", page.port))),
                    );
                    break;
                }
            }
        }
        let saved = file.as_ref().map(|(_, path)| path.display().to_string());
        let captured = blocking(move || {
            let Some((mut temporary, path)) = file else { return tally.finish(io::sink()).map_err(unwritable) };
            let captured = tally.finish(&mut temporary).map_err(unwritable)?;
            temporary.persist(path).map(|_| captured).map_err(|failure| unwritable(failure.error))
        });
        outcome(CaptureResult { captured: captured.await?, saved, state: page.state }, failure)
    }
}

fn add_pieces(tally: &mut Tally, pieces: Vec<(f64, Piece)>, start: f64, length: f64) -> io::Result<()> {
    for (time, piece) in pieces {
        let seconds = time - start;
        match piece {
            _ if seconds > length => break,
            Piece::Text(text) => lines_in(&text).try_for_each(|line| tally.add_line(seconds, &line))?,
            Piece::Break(what) => tally.add_break(seconds, &what),
            _ if seconds < 0.0 => {}
            Piece::Torn => tally.add_torn_line(),
            Piece::Lost(bytes) => tally.add_lost(bytes),
        }
    }
    Ok(())
}
