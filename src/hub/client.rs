//! Calls the hub, and starts one when there is none. A call is never repeated: it may have written.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::presence::running;
use super::{Address, Hello, Introduction, Request, Response, Welcome, launch, line_of, receive};
use crate::base::error::{Code, Result, to_json};
use crate::host::home::Home;
use crate::host::workplace::Workplace;
use crate::link::labgrid;
use crate::ops::{Cancel, Role, Service};

const START_TIMEOUT: Duration = Duration::from_secs(15);
/// A slow port sends what it was given before it closes.
const STOP_TIMEOUT: Duration = Duration::from_secs(45);
/// Silence is counted in steps, so that time in which this process stood still is not held against the hub.
const SILENCE_STEP: Duration = Duration::from_millis(250);

struct Connection {
    pid: u32,
    lines: mpsc::UnboundedSender<Vec<u8>>,
    /// Each call gets its beats, and then its result.
    waiting: Mutex<HashMap<u64, mpsc::UnboundedSender<Option<Value>>>>,
    closed: CancellationToken,
}

pub struct Client {
    home: Home,
    introduction: Mutex<Introduction>,
    workplace: Workplace,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    next_id: AtomicU64,
    ends_with_hub: AtomicBool,
}

fn not_answering(pid: u32) -> String {
    format!("The hub (pid {pid}) does not answer: it is stopped or stuck. Let that process go on, or end it.")
}

/// None if the hub has gone, or is about to.
async fn greet(
    address: &Address,
    stop: bool,
    caller: Value,
) -> Result<Option<(Welcome, BufReader<OwnedReadHalf>, OwnedWriteHalf)>> {
    let sent_at = Some(SystemTime::now());
    let greeting = async {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, address.port)).await.ok()?;
        stream.set_nodelay(true).ok()?;
        let (reader, mut writer) = stream.into_split();
        writer
            .write_all(&line_of(&Hello { key: address.key.clone(), protocol: super::PROTOCOL, stop, caller, sent_at }))
            .await
            .ok()?;
        let mut reader = BufReader::with_capacity(64 * 1024, reader);
        let welcome: Welcome = receive(&mut reader, super::LONGEST_GREETING).await?;
        (welcome.proof == address.proof).then_some((welcome, reader, writer))
    };
    // The hub ignores a greeting of that age, so this gives up none that it would still act on.
    let greeted = tokio::time::timeout(super::GREETING_TIMEOUT + super::BEAT, greeting).await;
    greeted.map_err(|_| Code::Hub.error(format!("{} Nothing was done.", not_answering(address.pid))))
}

/// Returns whether there was a hub to stop, once it has closed its ports and gone.
pub async fn stop(home: &Home) -> Result<bool> {
    let Some(address) = running(home) else { return Ok(false) };
    let (deadline, mut has_heard) = (Instant::now() + STOP_TIMEOUT, false);
    while running(home).is_some_and(|present| present.pid == address.pid) {
        // A hub that stood still for a moment may have dropped the greeting.
        if !has_heard {
            has_heard = greet(&address, true, Value::Null).await?.is_some();
        }
        if Instant::now() > deadline {
            return Err(Code::Hub.error(format!("The hub (pid {}) does not stop. End that process.", address.pid)));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(true)
}

impl Client {
    pub fn new(home: Home, role: Role, name: &str, workplace: Workplace) -> Self {
        let introduction =
            Mutex::new(Introduction { role, name: name.into(), labgrid: labgrid::Client::of_this_process() });
        Self {
            home,
            introduction,
            workplace,
            connection: tokio::sync::Mutex::default(),
            next_id: AtomicU64::default(),
            ends_with_hub: AtomicBool::default(),
        }
    }

    /// From now on no call starts another hub, which would undo `uartist stop`.
    pub fn end_with_hub(&self) {
        self.ends_with_hub.store(true, Ordering::Relaxed);
    }

    /// Resolves when the hub that was last called has gone.
    pub async fn hub_gone(&self) {
        let connection = self.connection.lock().await.clone();
        if let Some(connection) = connection {
            connection.closed.cancelled().await;
        }
    }

    /// Whether the hub that was last called is still there, though it may not answer.
    pub async fn has_hub(&self) -> bool {
        self.connection.lock().await.as_ref().is_some_and(|connection| !connection.closed.is_cancelled())
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.closed.is_cancelled()) {
            return Ok(connection.clone());
        }
        if slot.is_some() && self.ends_with_hub.load(Ordering::Relaxed) {
            return Err(Code::Hub.error("The hub has stopped."));
        }
        let (pid, mut reader, writer) = self.reach_hub().await?;
        let (lines, closed) = (super::line_sender(writer), CancellationToken::new());
        let _ = lines.send(line_of(&self.workplace));
        let connection = Arc::new(Connection { pid, lines, waiting: Mutex::default(), closed });
        *slot = Some(connection.clone());
        let receiving = connection.clone();
        tokio::spawn(async move {
            while let Some(Response { id, result }) = receive(&mut reader, u64::MAX).await {
                if let Some(caller) = receiving.waiting.lock().get(&id) {
                    let _ = caller.send(result);
                }
            }
            receiving.closed.cancel();
        });
        Ok(connection)
    }

    async fn reach_hub(&self) -> Result<(u32, BufReader<OwnedReadHalf>, OwnedWriteHalf)> {
        let deadline = Instant::now() + START_TIMEOUT;
        let mut started: Option<std::thread::JoinHandle<bool>> = None;
        while Instant::now() < deadline {
            if let Some(address) = running(&self.home) {
                let caller = json!(*self.introduction.lock());
                match greet(&address, false, caller).await? {
                    Some((Welcome { leaving: true, .. }, ..)) | None => {}
                    Some((Welcome { protocol: super::PROTOCOL, .. }, reader, writer)) => {
                        return Ok((address.pid, reader, writer));
                    }
                    Some(_) => {
                        return Err(Code::Hub.error(format!(
                            "A hub of another version ({}) has ports open. Run `uartist stop`, which closes them, and try again.",
                            address.version
                        )));
                    }
                }
            } else if started.as_ref().is_none_or(|waiter| waiter.is_finished()) {
                // One that lost a race to a hub that has since left exits with success, and is tried again.
                if started.take().is_some_and(|waiter| waiter.join().is_ok_and(|succeeded| !succeeded)) {
                    break;
                }
                let mut hub = launch::start(&self.home)?;
                started = Some(std::thread::spawn(move || hub.wait().is_ok_and(|status| status.success())));
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        let cause = launch::last_complaint(&self.home).unwrap_or_default();
        Err(Code::Hub.error(format!("The hub did not start. {cause}`uartist doctor` may tell more.")))
    }

    async fn try_call(&self, operation: &str, arguments: Value, cancel: Cancel) -> Result<Value> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let patience = super::patience_of(&arguments);
        let connection = self.connection().await?;
        let request =
            line_of(&Request::Call { id, operation: operation.into(), arguments, sent_at: SystemTime::now() });
        if request.len() as u64 > super::LONGEST_MESSAGE {
            return Err(
                Code::TooLarge.error(format!("The arguments are over the limit of {} bytes.", super::LONGEST_MESSAGE))
            );
        }
        crate::base::arguments::check_value_count(&request)?;
        if cancel.token.is_cancelled() {
            return Err(Code::Cancelled.error("The call was cancelled before it began."));
        }
        let (sender, responses) = mpsc::unbounded_channel();
        connection.waiting.lock().insert(id, sender);
        let _ = connection.lines.send(request);
        let result = connection.await_result(id, responses, patience, &cancel).await;
        connection.waiting.lock().remove(&id);
        result
    }
}

impl Connection {
    async fn await_result(
        &self,
        id: u64,
        mut responses: mpsc::UnboundedReceiver<Option<Value>>,
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Value> {
        let (mut silence, mut has_cancelled) = (Duration::ZERO, false);
        while silence < patience {
            tokio::select! {
                biased;
                Some(response) = responses.recv() => match response {
                    Some(result) => return Ok(result),
                    None => silence = Duration::ZERO,
                },
                () = self.closed.cancelled() => return Err(Code::Hub.error(
                    "The hub ended during this call, which may or may not have reached the device, and was not \
                     repeated. Its ports are closed; connect again.",
                )),
                () = cancel.token.cancelled(), if !has_cancelled => {
                    has_cancelled = true;
                    let _ = self.lines.send(line_of(&Request::Cancel { id }));
                }
                () = tokio::time::sleep(SILENCE_STEP) => silence += SILENCE_STEP,
            }
        }
        Err(Code::Hub.error(format!(
            "{} What it had not yet done of this call will never be done, unless it had begun a job.",
            not_answering(self.pid)
        )))
    }
}

#[async_trait]
impl Service for Client {
    async fn call(&self, operation: &str, arguments: Value, cancel: Cancel) -> Value {
        self.try_call(operation, arguments, cancel).await.unwrap_or_else(|error| to_json::<()>(Err(error)))
    }

    fn introduce(&self, name: &str) {
        name.clone_into(&mut self.introduction.lock().name);
    }
}
