//! `telnet://`: a console server's or an emulator's Telnet port. It carries bytes and BREAK.

use std::time::Duration;

use async_trait::async_trait;

use super::telnet::{BINARY, BREAK, IAC};
use super::telnet_session::{Mode, Session};
use super::{Control, Link, socket};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Inputs, Settings, Signal};

/// Two round trips, to the other side of the world.
const NEGOTIATION: Duration = Duration::from_secs(1);

struct Console(Session);

pub async fn open(host: &str, settings: Settings) -> Result<Link> {
    check_settings(settings)?;
    let (pipe, session) = Session::start(socket::connect(host).await?, Mode::Console);
    // The answer decides how a CR is sent.
    session.hears_within(NEGOTIATION, |heard| heard.allows.contains_key(&BINARY)).await;
    if session.has_ended() {
        return Err(socket::hung_up(host));
    }
    Ok(Link::over(pipe, Console(session)))
}

fn check_settings(settings: Settings) -> Result<()> {
    if settings == Settings::default() { Ok(()) } else { Err(only_bytes()) }
}

fn only_bytes() -> Error {
    Code::Unsupported.error(
        "telnet:// carries only bytes and BREAK: the server owns the settings and lines. Use rfc2217:// for those.",
    )
}

#[async_trait]
impl Control for Console {
    async fn configure(&self, settings: Settings) -> Result<()> {
        check_settings(settings)
    }

    async fn set_signal(&self, signal: Signal, level: bool) -> Result<()> {
        if signal != Signal::Break {
            return Err(only_bytes());
        }
        // The server chooses its length.
        if level {
            self.0.command(vec![IAC, BREAK]).await;
        }
        Ok(())
    }

    async fn inputs(&self) -> Result<Inputs> {
        Err(only_bytes())
    }

    fn warning(&self) -> Option<String> {
        let warning = match self.0.heard(|heard| (heard.opening.is_empty(), heard.allows.get(&BINARY).copied())) {
            (_, Some(true)) => return None,
            (true, _) => {
                "The server has not negotiated Telnet. If its port is a raw one, use socket://, or the device will get \
                 a NUL after each CR, and each 0xFF twice."
            }
            (false, _) => {
                "The server has not agreed to Telnet's binary mode, so it may change bytes that are not text."
            }
        };
        Some(warning.into())
    }
}
