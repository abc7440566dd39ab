//! `rfc2217://`: a remote port whose settings and lines are set over Telnet.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use super::com_port::{
    self, MODEM_STATE, SET_BAUDRATE, SET_CONTROL, SET_DATASIZE, SET_MODEM_STATE_MASK, SET_PARITY, SET_STOPSIZE,
};
use super::telnet::{self, BINARY, COM_PORT, DO, ECHO, NO_GO_AHEAD, WILL};
use super::telnet_session::{ANSWER_TIMEOUT, Heard, Mode, Session};
use super::{Control, Link, refused_settings, socket};
use crate::base::error::{Code, Result};
use crate::base::line_settings::{Inputs, Settings, Signal, Wiring};

/// ser2net answers no question about its input lines. It looks at them once a second, and tells of changes.
const MODEM_STATE_TIMEOUT: Duration = Duration::from_millis(1200);
/// How pyserial's server begins, on which esptool's is built.
const PYSERIAL_OPENING: [(u8, u8); 4] = [(WILL, ECHO), (WILL, NO_GO_AHEAD), (DO, BINARY), (WILL, COM_PORT)];
/// Long enough for a nearby server's answer. A later one is still heard.
const QUICK_ANSWER: Duration = Duration::from_millis(100);

struct Remote {
    session: Session,
    is_esptools: AtomicBool,
}

pub async fn open(host: &str, settings: Settings) -> Result<Link> {
    let (pipe, session) = Session::start(socket::connect(host).await?, Mode::ComPort);
    session.hears_within(ANSWER_TIMEOUT, |heard| heard.allows.contains_key(&COM_PORT)).await;
    if session.has_ended() {
        return Err(socket::hung_up(host));
    }
    if session.heard(|heard| heard.allows.get(&COM_PORT) != Some(&true)) {
        let scheme = if session.heard(|heard| heard.opening.is_empty()) { "socket" } else { "telnet" };
        return Err(Code::Unsupported.error(format!("{host} does not speak RFC 2217. Try {scheme}://{host}.")));
    }
    let remote = Remote { session, is_esptools: false.into() };
    remote.configure(settings).await?;
    remote.send(SET_MODEM_STATE_MASK, &[0xFF]).await;
    Ok(Link::over(pipe, remote))
}

fn answer_count(heard: &Heard, command: u8) -> u64 {
    heard.answers.get(&command).map_or(0, |answers| answers.0)
}

impl Remote {
    async fn send(&self, command: u8, value: &[u8]) {
        self.session.command(telnet::subnegotiation(&[&[COM_PORT, command], value].concat())).await;
    }

    /// The latest answer to a command, if it has had more than `count`.
    fn answer_after(&self, command: u8, count: u64) -> Option<Vec<u8>> {
        let (total, latest) = self.session.heard(|heard| heard.answers.get(&command).cloned())?;
        if total > count { Some(latest) } else { None }
    }

    /// The server's answer, which is the value that it really applied.
    async fn ask(&self, command: u8, value: &[u8], patience: Duration) -> Option<Vec<u8>> {
        let before = self.session.heard(|heard| answer_count(heard, command));
        self.send(command, value).await;
        self.session.hears_within(patience, |heard| answer_count(heard, command) > before).await;
        self.answer_after(command, before)
    }

    /// Changes DTR or RTS on a server that may be esptool's, and returns whether that was done. pyserial's own
    /// confirms each change, and esptool's none. Both take commands in order, so another's answer tells them apart.
    async fn set_pin_of_pyserial(&self, value: u8) -> bool {
        if self.is_esptools.load(Ordering::Relaxed) {
            self.send(SET_CONTROL, &[value]).await;
            return self.is_answering().await;
        }
        let before = self.session.heard(|heard| answer_count(heard, SET_CONTROL));
        if self.ask(SET_CONTROL, &[value], QUICK_ANSWER).await.is_none() && !self.is_answering().await {
            return false;
        }
        let answer = self.answer_after(SET_CONTROL, before);
        self.is_esptools.store(answer.is_none(), Ordering::Relaxed);
        answer.is_none_or(|answer| answer == [value])
    }

    /// Whether the server has taken all that was sent so far.
    async fn is_answering(&self) -> bool {
        // A rate of 0 only asks for the present one.
        self.ask(SET_BAUDRATE, &[0; 4], ANSWER_TIMEOUT).await.is_some()
    }
}

#[async_trait]
impl Control for Remote {
    async fn configure(&self, settings: Settings) -> Result<()> {
        for (name, command) in [
            ("baud rate", SET_BAUDRATE),
            ("data bits", SET_DATASIZE),
            ("parity", SET_PARITY),
            ("stop bits", SET_STOPSIZE),
            ("flow control", SET_CONTROL),
        ] {
            let value = com_port::setting(command, settings);
            if self.ask(command, &value, ANSWER_TIMEOUT).await != Some(value) {
                return Err(refused_settings(settings, format_args!("the server did not confirm the {name}")));
            }
        }
        Ok(())
    }

    async fn set_signal(&self, signal: Signal, level: bool) -> Result<()> {
        let name = format!("{signal:?}").to_uppercase();
        let (value, on) = (com_port::control(signal, level), com_port::control(signal, true));
        let is_done = if signal != Signal::Break && self.session.heard(|heard| heard.opening == PYSERIAL_OPENING) {
            self.set_pin_of_pyserial(value).await
        } else {
            // ser2net 4.3 ends a BREAK when told to, but answers that it is on.
            let answer = self.ask(SET_CONTROL, &[value], ANSWER_TIMEOUT).await;
            answer.is_some_and(|answer| answer == [value] || signal == Signal::Break && answer == [on])
        };
        if is_done {
            return Ok(());
        }
        Err(Code::Unsupported.error(format!("The server did not confirm the change of {name}.")))
    }

    fn wiring(&self) -> Wiring {
        if self.is_esptools.load(Ordering::Relaxed) { Wiring::EspServer } else { Wiring::Uart }
    }

    async fn inputs(&self) -> Result<Inputs> {
        self.ask(MODEM_STATE, &[], MODEM_STATE_TIMEOUT).await;
        let state = self.answer_after(MODEM_STATE, 0).and_then(|answer| answer.first().copied());
        let state = state.ok_or_else(|| Code::Unsupported.error("The server does not report its modem lines."))?;
        Ok(com_port::read_modem_state(state))
    }
}
