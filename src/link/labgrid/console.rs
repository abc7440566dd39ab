//! Has `labgrid-client console` find the way to a place's console, and keep it open.
//!
//! The client waits for the exporter, sets up an SSH tunnel where one is needed, and starts microcom with
//! the address. It ends that program when the place is lost. Our stand-in for microcom only tells us the address.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader, ReadBuf};
use tokio::process::{Child, ChildStdin};

use super::client::{self, Client, PATIENCE};
use crate::base::error::{Error, Result};
use crate::link::Reader;

const ADDRESS_MARK: &str = "uartist-console ";
/// It ends with its input, so the client also ends when the hub is killed.
const STAND_IN: &str = r#"#!/bin/sh
while [ $# -gt 1 ] && [ "$1" != -t ]; do shift; done
echo "uartist-console $2"
read -r _
exit 0
"#;

pub struct Console {
    /// With its TCP port.
    pub host: String,
    client: Child,
    input: Option<ChildStdin>,
}

pub async fn start(client: &Client, place_option: &str) -> Result<Console> {
    let unprepared = |cause: io::Error| Error::io("prepare labgrid's console", &cause);
    let folder = tempfile::tempdir().map_err(unprepared)?;
    write_stand_in(&folder.path().join("microcom")).map_err(unprepared)?;
    let search_path = format!("{}:{}", folder.path().display(), client.search_path());
    let mut command = client.command(&[place_option, "console"]);
    let mut child = command.env("PATH", search_path).stdin(Stdio::piped()).spawn().map_err(client::not_started)?;
    let input = child.stdin.take();
    match tokio::time::timeout(PATIENCE, address_from(&mut child)).await {
        Ok(Some(host)) => Ok(Console { host, client: child, input }),
        Ok(None) => Err(client::failure(&child.wait_with_output().await.map_err(client::not_started)?.stderr)),
        Err(_) => {
            let _ = child.kill().await;
            Err(client::too_slow())
        }
    }
}

fn write_stand_in(path: &Path) -> io::Result<()> {
    std::fs::write(path, STAND_IN)?;
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

/// None if the client ends first.
async fn address_from(client: &mut Child) -> Option<String> {
    let mut lines = BufReader::new(client.stdout.as_mut()?).lines();
    loop {
        if let Some(host) = lines.next_line().await.ok()??.strip_prefix(ADDRESS_MARK) {
            return Some(host.to_owned());
        }
    }
}

impl Console {
    /// A reader that ends when the client does, and ends the client when it is dropped.
    pub fn guard(self, reader: Reader) -> Reader {
        let ended = self.client.wait_with_output().map(drop).boxed().fuse();
        Box::new(Guarded { reader, ended, _input: self.input })
    }
}

struct Guarded {
    reader: Reader,
    ended: Fuse<BoxFuture<'static, ()>>,
    _input: Option<ChildStdin>,
}

impl AsyncRead for Guarded {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.ended.poll_unpin(cx).is_ready() {
            return Poll::Ready(Err(io::Error::other("labgrid-client has ended the console")));
        }
        Pin::new(&mut self.reader).poll_read(cx, buffer)
    }
}
