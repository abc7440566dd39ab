//! `socket://`: a terminal server's raw TCP port.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::net::TcpStream;
use tokio_util::io::InspectReader;

use super::{Control, Link, telnet};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Inputs, Settings, Signal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that lost power sends no goodbye.
const KEEPALIVE: Duration = Duration::from_secs(10);
/// A nearby Telnet server has begun by then, so that the result of opening has the warning.
const GREETING: Duration = Duration::from_millis(100);

pub async fn connect(host: &str) -> Result<TcpStream> {
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(host)).await;
    let stream = connected.unwrap_or_else(|elapsed| Err(elapsed.into()));
    let stream = stream.map_err(|cause| Code::NoSuchPort.error(format!("Could not connect to {host}: {cause}.")))?;
    let keepalive = socket2::TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE / 5);
    let tuned = stream.set_nodelay(true).and_then(|()| socket2::SockRef::from(&stream).set_tcp_keepalive(&keepalive));
    tuned.map_err(|cause| Error::io("set up the connection", &cause))?;
    Ok(stream)
}

pub fn hung_up(host: &str) -> Error {
    Code::Busy.error(format!("{host} hung up. Another client may have its port."))
}

pub async fn open(host: &str, settings: Settings) -> Result<Link> {
    let raw = Arc::new(Raw { host: host.into(), speaks_telnet: false.into() });
    raw.configure(settings).await?;
    let (mut reader, writer) = connect(host).await?.into_split();
    let mut start = [0; 3];
    if let Ok(Ok(count)) = tokio::time::timeout(GREETING, reader.peek(&mut start)).await {
        raw.look_at(&start[..count]);
    }
    let (control, mut start) = (raw.clone(), Vec::new());
    let reader = InspectReader::new(reader, move |bytes: &[u8]| {
        start.extend(bytes.iter().take(3 - start.len()));
        raw.look_at(&start);
    });
    Ok(Link { reader: Box::new(reader), writer: Box::new(writer), control })
}

struct Raw {
    host: String,
    speaks_telnet: AtomicBool,
}

impl Raw {
    fn look_at(&self, first_bytes: &[u8]) {
        self.speaks_telnet.fetch_or(telnet::begins_with_negotiation(first_bytes), Ordering::Relaxed);
    }
}

fn only_bytes() -> Error {
    Code::Unsupported
        .error("socket:// carries only bytes: the server owns the settings and lines. Use rfc2217:// for those.")
}

#[async_trait]
impl Control for Raw {
    async fn configure(&self, settings: Settings) -> Result<()> {
        if settings == Settings::default() { Ok(()) } else { Err(only_bytes()) }
    }

    async fn set_signal(&self, _: Signal, _: bool) -> Result<()> {
        Err(only_bytes())
    }

    async fn inputs(&self) -> Result<Inputs> {
        Err(only_bytes())
    }

    fn warning(&self) -> Option<String> {
        if !self.speaks_telnet.load(Ordering::Relaxed) {
            return None;
        }
        Some(format!(
            "The server negotiates Telnet, so it adds bytes of its own and drops some that are sent. Close this \
             port and use telnet://{}.",
            self.host
        ))
    }
}
