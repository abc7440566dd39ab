//! Binds a web port and serves its connections, within limits.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Web, routes};
use crate::base::error::{Code, Error, Result};
use crate::host::peer::Peer;
use crate::registry::Registry;
use crate::registry::web_port::{Access, DEFAULT_WEB_PORT};

/// A caller that finds this queue full is ignored, and tries again only after a second.
pub const BACKLOG: u16 = 1024;
const MOST_CONNECTIONS: usize = 256;
const PORTS_TRIED: u16 = 100;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const TOO_MANY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n\
    {\"status\":\"error\",\"code\":\"busy\",\"message\":\"Too many connections.\"}\n";

pub fn listen(registry: &Arc<Registry>, asked: u16, access: Access) -> Result<(u16, DropGuard)> {
    let (port, listeners) = bind_first_free(asked, access)?;
    let closing = CancellationToken::new();
    let web = Web { registry: registry.clone(), port, access, closing: closing.clone(), backlogs: Arc::default() };
    let router = routes::router(Arc::new(web));
    for listener in listeners {
        tokio::spawn(closing.clone().run_until_cancelled_owned(accept(listener, router.clone(), closing.clone())));
    }
    Ok((port, closing.drop_guard()))
}

fn bind_first_free(asked: u16, access: Access) -> Result<(u16, Vec<TcpListener>)> {
    let tries = if asked == DEFAULT_WEB_PORT || asked == 0 { PORTS_TRIED } else { 1 };
    for offset in 0..tries {
        match bind_all(if asked == 0 { 0 } else { asked + offset }, access) {
            Err(cause) if cause.kind() == ErrorKind::AddrInUse => {}
            bound => return bound.map_err(|cause| Error::io(format_args!("listen on web port {asked}"), &cause)),
        }
    }
    Err(Code::Busy.error(format!("Another program has web port {asked}. Choose another, or 0 for any free one.")))
}

/// Both loopback addresses or neither, since `localhost` may mean either.
fn bind_all(port: u16, access: Access) -> io::Result<(u16, Vec<TcpListener>)> {
    let first = bind(SocketAddr::new(access.bind.unwrap_or(Ipv4Addr::LOCALHOST.into()), port))?;
    let port = first.local_addr()?.port();
    let mut listeners = vec![first];
    let other: IpAddr = match access.bind {
        None => Ipv6Addr::LOCALHOST.into(),
        Some(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => Ipv6Addr::LOCALHOST.into(),
        Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => Ipv4Addr::UNSPECIFIED.into(),
        Some(_) => return Ok((port, listeners)),
    };
    match bind(SocketAddr::new(other, port)) {
        Ok(listener) => listeners.push(listener),
        Err(cause) if cause.kind() == ErrorKind::AddrInUse => return Err(cause),
        // This computer has no IPv6.
        Err(_) => {}
    }
    Ok((port, listeners))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    // On Windows this would mean sharing the port with another listener.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG.into())?;
    TcpListener::from_std(socket.into())
}

struct Connection {
    task: JoinHandle<()>,
    /// Has a second owner while a request is being answered.
    in_use: Arc<()>,
}

async fn accept(listener: TcpListener, router: Router, closing: CancellationToken) {
    let mut connections: Vec<Connection> = Vec::new();
    loop {
        let Ok((mut stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        connections.retain(|connection| !connection.task.is_finished());
        if connections.len() >= MOST_CONNECTIONS {
            // Idle ones make way, so that nobody can lock the user out by holding connections open.
            let Some(oldest) = connections.iter().position(|connection| Arc::strong_count(&connection.in_use) == 1)
            else {
                tokio::spawn(async move { stream.write_all(TOO_MANY).await });
                continue;
            };
            connections.remove(oldest).task.abort();
        }
        let in_use = Arc::new(());
        let task = tokio::spawn(serve(stream, router.clone(), Arc::downgrade(&in_use), closing.clone()));
        connections.push(Connection { task, in_use });
    }
}

async fn serve(stream: TcpStream, router: Router, in_use: std::sync::Weak<()>, closing: CancellationToken) {
    // A page on a computer that has gone to sleep must not hold ports open for ever.
    let _ = SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(IDLE_TIMEOUT));
    let Ok(peer) = stream.set_nodelay(true).and_then(|()| Peer::of(&stream)).map(Arc::new) else { return };
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(peer.clone());
        let (in_use, answering) = (in_use.upgrade(), router.call(request));
        async move {
            let response = answering.await;
            drop(in_use);
            response
        }
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(64 * 1024);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        // The request that closed the port still gets its answer.
        connection.as_mut().graceful_shutdown();
        let _ = tokio::time::timeout(IDLE_TIMEOUT, connection).await;
    }
}
