//! The hub's own life: one at a time, serving its clients until it is stopped or idle.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Address, BEAT, Hello, Introduction, Request, Response, Welcome, line_of, presence, receive};
use crate::base::error::{Code, Error, Result, to_json};
use crate::host::diagnostics;
use crate::host::home::{self, Home};
use crate::ops::jobs::capture_spool;
use crate::ops::{Caller, Cancel, Local, Service};
use crate::registry::Registry;

/// Long enough that a row of commands shares one hub.
const IDLE_EXIT: Duration = Duration::from_secs(5);
const HELLO_TIMEOUT: Duration = Duration::from_secs(2);

struct Hub {
    registry: Arc<Registry>,
    address: Address,
    clients: watch::Sender<usize>,
    stopping: CancellationToken,
}

fn listen() -> std::io::Result<(u16, TcpListener)> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok((socket.local_addr()?.port(), socket.listen(crate::http::BACKLOG.into())?))
}

/// `ended` resolves when the process is told to end.
pub async fn run(home: Home, ended: impl Future<Output = ()>) -> Result<()> {
    #[cfg(unix)]
    raise_file_limit();
    let (port, listener) = listen().map_err(|cause| Error::io("listen on loopback", &cause))?;
    let (key, proof) = (home::random_key(), home::random_key());
    let (version, program_bytes) = (env!("CARGO_PKG_VERSION").into(), super::program_bytes());
    let address = Address { pid: std::process::id(), version, program_bytes, port, key, proof };
    if !presence::claim(&home, &address).await? {
        return Ok(());
    }
    #[cfg(unix)]
    crate::share::remove_stale_links(&home);
    let registry = Registry::new(home, crate::http::listen);
    let hub = Arc::new(Hub { registry, address, clients: watch::Sender::new(0), stopping: CancellationToken::new() });
    let (orphans, state) = (hub.registry.clone(), hub.registry.home.state.clone());
    tokio::spawn(async move { orphans.jobs.see_out_orphans().await });
    let rescuing = capture_spool::rescue_all(&state);
    let accepting = async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(hub.clone().greet(stream))),
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::select! {
        () = accepting => {}
        () = hub.await_idleness() => {}
        () = hub.stopping.cancelled() => {}
        () = ended => {}
    }
    drop(listener);
    hub.registry.close_all().await;
    #[cfg(unix)]
    crate::share::remove_stale_links(&hub.registry.home);
    let _ = rescuing.await;
    diagnostics::save();
    Ok(())
}

/// macOS allows 256 by default, which 64 ports and their viewers would pass.
#[cfg(unix)]
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(10_000).max(limit.current.unwrap_or(0));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
}

impl Hub {
    async fn await_idleness(&self) {
        let (mut clients, mut changes) = (self.clients.subscribe(), self.registry.changed.subscribe());
        loop {
            let is_idle = *clients.borrow_and_update() == 0 && self.registry.entries().is_empty();
            tokio::select! {
                _ = clients.changed() => {}
                _ = changes.changed() => {}
                () = tokio::time::sleep(IDLE_EXIT), if is_idle => if self.registry.is_idle() { return },
            }
        }
    }

    async fn greet(self: Arc<Self>, stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let (reader, mut writer) = stream.into_split();
        let mut reader = BufReader::new(reader);
        let hello: Hello =
            tokio::time::timeout(HELLO_TIMEOUT, receive(&mut reader, super::LONGEST_GREETING)).await.ok()??;
        bool::from(hello.key.as_bytes().ct_eq(self.address.key.as_bytes())).then_some(())?;
        if hello.sent_at.is_some_and(|at| at.elapsed().is_ok_and(|age| age > super::GREETING_TIMEOUT)) {
            return None;
        }
        let is_compatible = hello.protocol == super::PROTOCOL;
        let leaving = hello.stop || !is_compatible && self.registry.is_idle() || self.stopping.is_cancelled();
        writer
            .write_all(&line_of(&Welcome { proof: self.address.proof.clone(), protocol: super::PROTOCOL, leaving }))
            .await
            .ok()?;
        if leaving {
            self.stopping.cancel();
        }
        let Introduction { role, name, labgrid } =
            serde_json::from_value(hello.caller).ok().filter(|_| is_compatible && !leaving)?;
        let workplace = Some(Arc::new(receive(&mut reader, super::LONGEST_MESSAGE).await?));
        let caller = Caller { workplace, labgrid, ..self.registry.caller(role, &name, None) };
        self.clients.send_modify(|clients| *clients += 1);
        let commands = usize::from(role.is_command_line());
        self.registry.commands.fetch_add(commands, Ordering::Relaxed);
        serve(Arc::new(Local { registry: self.registry.clone(), caller: caller.clone() }), reader, writer).await;
        self.registry.commands.fetch_sub(commands, Ordering::Relaxed);
        self.registry.caller_left(&caller);
        self.clients.send_modify(|clients| *clients -= 1);
        Some(())
    }
}

/// Returns when the client has gone and its calls have wound up.
async fn serve(service: Arc<Local>, mut reader: BufReader<OwnedReadHalf>, writer: OwnedWriteHalf) {
    let lines = super::line_sender(writer);
    let calls = Arc::new(Mutex::new(HashMap::<u64, Cancel>::new()));
    let (running, mut all_done) = tokio::sync::mpsc::channel::<()>(1);
    while let Some(request) = receive(&mut reader, super::LONGEST_MESSAGE).await {
        match request {
            Request::Cancel { id } => {
                if let Some(cancel) = calls.lock().get(&id) {
                    cancel.token.cancel();
                }
            }
            Request::Call { id, operation, arguments, sent_at } => {
                let cancel = calls.lock().entry(id).or_default().clone();
                let (service, lines, calls, running) = (service.clone(), lines.clone(), calls.clone(), running.clone());
                tokio::spawn(async move {
                    let beat = || drop(lines.send(Response { id, result: None }.into_line()));
                    let result = call_with_beats(&service, &operation, arguments, sent_at, cancel, beat).await;
                    calls.lock().remove(&id);
                    let _ = lines.send(Response { id, result: Some(result) }.into_line());
                    drop(running);
                });
            }
        }
    }
    calls.lock().values().for_each(Cancel::vanish);
    // At once, so that a successor can inherit; and again after, for a port that was still being opened.
    service.registry.caller_left(&service.caller);
    drop(running);
    all_done.recv().await;
}

/// A call goes on only while its caller is sure to be waiting for it.
async fn call_with_beats(
    service: &Local,
    operation: &str,
    arguments: Value,
    sent_at: SystemTime,
    cancel: Cancel,
    beat: impl Fn(),
) -> Value {
    // The caller counts from the last beat that reached it, which may be the one before ours.
    let term = super::patience_of(&arguments) - BEAT * 2;
    cancel.set_awaited_until(Instant::now() + term.saturating_sub(sent_at.elapsed().unwrap_or_default()));
    let mut call = service.call(operation, arguments, cancel.clone());
    let result = loop {
        if let Ok(result) = tokio::time::timeout(BEAT, &mut call).await {
            break result;
        }
        cancel.set_awaited_until(Instant::now() + term);
        if cancel.is_overdue() { cancel.vanish() } else { beat() }
    };
    if result["code"] != "cancelled" || !cancel.is_overdue() {
        return result;
    }
    diagnostics::error("The hub stood still for several seconds, and has dropped the calls that waited for it.");
    to_json::<()>(Err(Code::Hub.error("The hub stood still for too long, so what remained of this call was not done.")))
}
