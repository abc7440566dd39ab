//! The hub's own life: one at a time, serving its clients until it is stopped or idle.

use std::collections::HashMap;
use std::fs::File;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Address, Hello, Introduction, Request, Response, Welcome, line_of, receive};
use crate::error::{Error, Result};
use crate::home::{self, Home};
use crate::ops::{Caller, Cancel, Local, Service};
use crate::registry::Registry;

/// Long enough that a row of commands shares one hub.
const IDLE_EXIT: Duration = Duration::from_secs(5);
const GREETING_TIMEOUT: Duration = Duration::from_secs(2);

struct Hub {
    registry: Arc<Registry>,
    address: Address,
    clients: watch::Sender<usize>,
    stopping: CancellationToken,
}

/// None if another hub has it.
async fn take_lock(home: &Home) -> Result<Option<File>> {
    let path = home.state.join(super::LOCK_FILE);
    let file = File::options().create(true).truncate(false).write(true).open(&path);
    let file = file.map_err(|cause| Error::io(format_args!("open {}", path.display()), &cause))?;
    // A client that looks for a hub holds the lock for an instant.
    for _ in 0..10 {
        if file.try_lock().is_ok() {
            return Ok(Some(file));
        }
        tokio::time::sleep(Duration::from_millis(3)).await;
    }
    Ok(None)
}

fn listen() -> std::io::Result<(u16, TcpListener)> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok((socket.local_addr()?.port(), socket.listen(crate::http::BACKLOG.into())?))
}

/// `ended` resolves when the process is told to end.
pub async fn run(home: Home, ended: impl Future<Output = ()>) -> Result<()> {
    home.create()?;
    let Some(lock) = take_lock(&home).await? else { return Ok(()) };
    let address_file = home.state.join(super::ADDRESS_FILE);
    let _ = std::fs::remove_file(&address_file);
    #[cfg(unix)]
    raise_file_limit();
    let (port, listener) = listen().map_err(|cause| Error::io("listen on loopback", &cause))?;
    let (key, proof) = (home::random_key(), home::random_key());
    let address = Address { pid: std::process::id(), version: env!("CARGO_PKG_VERSION").into(), port, key, proof };
    let registry = Registry::new(home, crate::http::listen)?;
    home::write_private(&address_file, &line_of(&address))?;
    let hub = Arc::new(Hub { registry, address, clients: watch::Sender::new(0), stopping: CancellationToken::new() });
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
    // The lock goes with the process, so whoever waits for it finds the web ports free too.
    std::mem::forget(lock);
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
            tokio::time::timeout(GREETING_TIMEOUT, receive(&mut reader, super::LONGEST_GREETING)).await.ok()??;
        bool::from(hello.key.as_bytes().ct_eq(self.address.key.as_bytes())).then_some(())?;
        let is_compatible = hello.protocol == super::PROTOCOL;
        let leaving = hello.stop || !is_compatible && self.registry.is_idle() || self.stopping.is_cancelled();
        writer
            .write_all(&line_of(&Welcome { proof: self.address.proof.clone(), protocol: super::PROTOCOL, leaving }))
            .await
            .ok()?;
        if leaving {
            self.stopping.cancel();
        }
        let Introduction { role, name, folder } =
            serde_json::from_value(hello.caller).ok().filter(|_| is_compatible && !leaving)?;
        let caller = Caller { folder, ..self.registry.caller(role, &name, None) };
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
    let writer = Arc::new(tokio::sync::Mutex::new(writer));
    let calls = Arc::new(Mutex::new(HashMap::<u64, Cancel>::new()));
    let (running, mut all_done) = tokio::sync::mpsc::channel::<()>(1);
    while let Some(request) = receive(&mut reader, super::LONGEST_MESSAGE).await {
        match request {
            Request::Cancel { id } => calls.lock().get(&id).into_iter().for_each(|cancel| cancel.token.cancel()),
            Request::Call { id, operation, arguments } => {
                let cancel = calls.lock().entry(id).or_default().clone();
                let (service, writer, calls, running) =
                    (service.clone(), writer.clone(), calls.clone(), running.clone());
                tokio::spawn(async move {
                    let result = service.call(&operation, arguments, cancel).await;
                    calls.lock().remove(&id);
                    let _ = writer.lock().await.write_all(&line_of(&Response { id, result })).await;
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
