//! Guests that speak RFC 2217, as pyserial and so esptool do.

use std::collections::HashSet;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};

use super::Host;
use super::feed::Feed;
use super::guest::Guest;
use super::lines::Lines;
use crate::base::error::{Error, Result};
use crate::base::line_settings::Signal;
use crate::host::peer::Peer;
use crate::link::Address;
use crate::link::com_port::{self, ANSWER, MODEM_STATE, SET_BAUDRATE, SET_CONTROL, SET_STOPSIZE};
use crate::link::telnet::{self, BINARY, COM_PORT, DO, Decoder, ECHO, IAC, Message, NO_GO_AHEAD, Part, WILL};
use crate::port::{Port, sleep_until};

const MOST_GUESTS: usize = 16;
const GREETING_TIME: Duration = Duration::from_secs(5);
const READ_BYTES: usize = 4096;
/// A client reads its modem lines from what we last told it.
const INPUTS_INTERVAL: Duration = Duration::from_millis(250);
/// The device echoes, so a Telnet client must not.
const OFFERS: [(u8, u8); 5] = [(WILL, BINARY), (DO, BINARY), (WILL, NO_GO_AHEAD), (WILL, ECHO), (DO, COM_PORT)];

/// Returns the URL.
pub fn listen(host: Host) -> Result<String> {
    let bound = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| {
        listener.set_nonblocking(true)?;
        Ok((listener.local_addr()?, TcpListener::from_std(listener)?))
    });
    let (address, listener) = bound.map_err(|cause| Error::io("listen for guests", &cause))?;
    tokio::spawn(host.ended.clone().run_until_cancelled_owned(accept(host, listener)));
    Ok(format!("rfc2217://{address}"))
}

async fn accept(host: Host, listener: TcpListener) {
    let seats = Arc::new(Semaphore::new(MOST_GUESTS));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        if let Ok(seat) = seats.clone().try_acquire_owned() {
            let host = host.clone();
            tokio::spawn(async move { (serve(host, stream).await, seat) });
        }
    }
}

/// Whether it may come in. A page can make a browser connect here too, but can't choose the first byte.
async fn greet(host: &Host, stream: &mut TcpStream, peer: &Peer) -> bool {
    let mut first = [0];
    !host.needs_token()
        && peer.is_this_user().await
        && stream.write_all(&telnet::negotiations(OFFERS)).await.is_ok()
        && tokio::time::timeout(GREETING_TIME, stream.peek(&mut first)).await.is_ok()
        && first == [IAC]
}

async fn serve(host: Host, mut stream: TcpStream) {
    let Ok(peer) = stream.set_nodelay(true).and_then(|()| Peer::of(&stream)) else { return };
    let feed = Feed::of(&host.port);
    if !greet(&host, &mut stream, &peer).await {
        return;
    }
    let (answers, queued) = mpsc::channel(64);
    let mut client = Client {
        guest: Guest::admit(&host, peer.process().await),
        port: host.port.clone(),
        answers: answers.clone(),
        lines: Lines::default(),
        said: OFFERS.into(),
    };
    let (reader, writer) = stream.split();
    let ending = {
        let mut hearing = std::pin::pin!(client.hear(reader));
        tokio::select! {
            ending = &mut hearing => ending,
            // What it wrote before it closed its end is still to be sent.
            ending = speak(writer, queued, feed) => if ending.is_ok() { hearing.await } else { ending },
            never = tell_inputs(&host.port, answers) => match never {},
        }
    };
    drop(stream);
    client.guest.leave(ending).await;
}

/// Returns once the guest has gone.
async fn speak(mut writer: WriteHalf<'_>, mut answers: mpsc::Receiver<Vec<u8>>, mut feed: Feed) -> Result<()> {
    loop {
        let bytes = tokio::select! {
            biased;
            Some(answer) = answers.recv() => answer,
            data = feed.next() => telnet::escape(&data?),
        };
        if writer.write_all(&bytes).await.is_err() {
            return Ok(());
        }
    }
}

fn answer(command: u8, value: &[u8]) -> Vec<u8> {
    telnet::subnegotiation(&[&[COM_PORT, command + ANSWER], value].concat())
}

/// None if the port has no modem lines.
async fn modem_state(port: &Port) -> Option<u8> {
    port.control().ok()?.inputs().await.ok().map(com_port::modem_state)
}

async fn tell_inputs(port: &Port, answers: mpsc::Sender<Vec<u8>>) -> Infallible {
    let mut told = None;
    loop {
        let state = modem_state(port).await;
        if told.replace(state) != Some(state) {
            let _ = answers.send(answer(MODEM_STATE, &[state.unwrap_or_default()])).await;
        }
        if state.is_none() {
            return std::future::pending().await;
        }
        tokio::time::sleep(INPUTS_INTERVAL).await;
    }
}

struct Client {
    guest: Guest,
    port: Arc<Port>,
    answers: mpsc::Sender<Vec<u8>>,
    lines: Lines,
    /// Saying each thing once keeps two polite peers from answering each other for ever.
    said: HashSet<(u8, u8)>,
}

impl Client {
    /// Returns once the guest has gone.
    async fn hear(&mut self, mut reader: ReadHalf<'_>) -> Result<()> {
        let (mut decoder, mut buffer) = (Decoder::default(), [0; READ_BYTES]);
        loop {
            let due = self.lines.due();
            let count = tokio::select! {
                biased;
                read = reader.read(&mut buffer) => read.unwrap_or_default(),
                () = sleep_until(due) => {
                    self.set_waiting_line().await?;
                    continue;
                }
                Err(reason) = self.guest.tend() => return Err(reason),
            };
            if count == 0 {
                return self.set_waiting_line().await;
            }
            for part in decoder.feed(&buffer[..count]) {
                self.take(part).await?;
            }
        }
    }

    async fn set_waiting_line(&mut self) -> Result<()> {
        match self.lines.take() {
            Some((signal, level)) => self.guest.set_signal(signal, level).await,
            None => Ok(()),
        }
    }

    async fn take(&mut self, part: Part) -> Result<()> {
        let reply = match part {
            Part::Data(bytes) => {
                self.set_waiting_line().await?;
                return self.guest.write(&bytes).await;
            }
            Part::Message(Message::Negotiation { verb, option }) => {
                let is_wanted = matches!(option, BINARY | NO_GO_AHEAD | COM_PORT) || (verb, option) == (DO, ECHO);
                telnet::negotiations(telnet::reply(verb, option, is_wanted).filter(|reply| self.said.insert(*reply)))
            }
            Part::Message(Message::Subnegotiation(body)) => match &body[..] {
                [COM_PORT, command @ ..ANSWER, value @ ..] => answer(*command, &self.obey(*command, value).await?),
                _ => return Ok(()),
            },
        };
        let _ = self.answers.send(reply).await;
        Ok(())
    }

    /// Returns the value that holds afterwards.
    async fn obey(&mut self, command: u8, value: &[u8]) -> Result<Vec<u8>> {
        if let Some(settings) = com_port::with_setting(command, value, self.guest.settings()) {
            self.set_waiting_line().await?;
            // The server of a raw port owns its settings, and pyserial opens no port that has refused one.
            if matches!(self.port.address, Address::Socket(_) | Address::Telnet(_)) {
                return Ok(value.into());
            }
            self.guest.configure(settings).await?;
        }
        Ok(match (command, value) {
            (SET_BAUDRATE..=SET_STOPSIZE, _) | (SET_CONTROL, [0..=3]) => {
                com_port::setting(command, self.guest.settings())
            }
            (SET_CONTROL, &[control]) => vec![self.control(control).await?],
            (MODEM_STATE, _) => vec![modem_state(&self.port).await.unwrap_or_default()],
            // A mask, or a purge. Nothing waits here that could be purged.
            _ => value.into(),
        })
    }

    async fn control(&mut self, value: u8) -> Result<u8> {
        let dtr = self.guest.level(Signal::Dtr);
        match com_port::read_control(value) {
            Some((signal, Some(level))) => {
                for (signal, level) in self.lines.ask(signal, level, dtr, Instant::now()) {
                    self.guest.set_signal(signal, level).await?;
                }
                Ok(value)
            }
            Some((Signal::Dtr, None)) => Ok(com_port::control(Signal::Dtr, self.lines.dtr().unwrap_or(dtr))),
            Some((signal, None)) => Ok(com_port::control(signal, self.guest.level(signal))),
            None => Ok(value),
        }
    }
}
