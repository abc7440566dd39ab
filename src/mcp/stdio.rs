//! `uartist mcp`: serves until its input closes.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rmcp::ServiceExt;
use tokio::io::{AsyncRead, ReadBuf};
use tokio_util::sync::CancellationToken;

use super::Server;
use crate::base::error::{Code, Result};
use crate::ops::Service;
use crate::ops::catalog::Family;

/// Lets quick calls that were piped in be answered, without keeping a client waiting for a slow one.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

struct NoticeEnd<R>(R, CancellationToken);

impl<R: AsyncRead + Unpin> AsyncRead for NoticeEnd<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<std::io::Result<()>> {
        let room = buffer.remaining();
        let read = ready!(Pin::new(&mut self.0).poll_read(cx, buffer));
        if room > 0 && buffer.remaining() == room {
            self.1.cancel();
        }
        Poll::Ready(read)
    }
}

pub async fn serve(service: Arc<dyn Service>, family: Option<Family>) -> Result<()> {
    let client_gone = CancellationToken::new();
    let service = Arc::new(move |context: &super::Context| {
        context.client_info().into_iter().for_each(|client| service.introduce(&client.name));
        Some(service.clone())
    });
    // A large result then goes out in a few writes, not in dozens that each wait for the client.
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(std::io::stdout(), 1 << 20);
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let running = Server { service, family, client_gone: client_gone.clone() }
        .serve((NoticeEnd(input, client_gone.clone()), output))
        .await;
    match running {
        Ok(running) => tokio::select! {
            _ = running.waiting() => {}
            () = async { client_gone.cancelled().await; tokio::time::sleep(LAST_ANSWERS).await } => {}
        },
        Err(cause) if !client_gone.is_cancelled() => {
            return Err(Code::InvalidArgument.error(format!("The MCP handshake failed: {cause}.")));
        }
        Err(_) => {}
    }
    Ok(())
}
