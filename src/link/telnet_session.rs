//! One Telnet connection: it carries the device's bytes, agrees on options, and notes what the server says.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio::sync::{Notify, mpsc, watch};

use super::PIPE_BYTES;
use super::com_port::ANSWER;
use super::telnet::{self, BINARY, COM_PORT, DO, DONT, Decoder, ECHO, Message, NO_GO_AHEAD, Part, WILL};

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// More than the buffers of a TCP connection hold.
const MOST_READ_AHEAD: usize = 16 << 20;
const OPENING_LENGTH: usize = 4;
const OFFERS: [(u8, u8); 4] = [(WILL, BINARY), (DO, BINARY), (WILL, NO_GO_AHEAD), (DO, NO_GO_AHEAD)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// RFC 2217.
    ComPort,
    /// We say nothing until the server has, since a raw port would pass our offers on to the device.
    Console,
}

/// What the server has said.
#[derive(Default)]
pub struct Heard {
    /// Its first verbs and options, which tell one program from another.
    pub opening: Vec<(u8, u8)>,
    /// By option, whether it lets us use that.
    pub allows: HashMap<u8, bool>,
    /// For each RFC 2217 command, how many answers came, and the latest.
    pub answers: HashMap<u8, (u64, Vec<u8>)>,
}

struct Command {
    bytes: Vec<u8>,
    /// Whoever asked has given up by then, so it is not sent later.
    expires: Option<Instant>,
}

struct Shared {
    commands: mpsc::Sender<Command>,
    /// It has a receiver for each caller that waits for the server to say something.
    heard: watch::Sender<Heard>,
    has_listener: Notify,
}

pub struct Session(Arc<Shared>);

impl Session {
    /// The stream has the device's bytes, and dropping it ends the connection.
    pub fn start(stream: TcpStream, mode: Mode) -> (DuplexStream, Self) {
        let (near, far) = tokio::io::duplex(PIPE_BYTES);
        let (commands, queued) = mpsc::channel(64);
        let shared = Arc::new(Shared { commands, heard: watch::Sender::default(), has_listener: Notify::new() });
        let session = Self(shared.clone());
        tokio::spawn(async move {
            let ((from_server, to_server), (outgoing, incoming)) = (stream.into_split(), tokio::io::split(far));
            tokio::select! {
                _ = shared.send(outgoing, queued, to_server, mode) => {}
                _ = shared.receive(from_server, incoming, mode) => {}
            }
        });
        (near, session)
    }

    /// Sends Telnet's own bytes, after the device's that were written before.
    pub async fn command(&self, bytes: Vec<u8>) {
        let command = Command { bytes, expires: Some(Instant::now() + ANSWER_TIMEOUT) };
        let _ = self.0.commands.send_timeout(command, ANSWER_TIMEOUT).await;
    }

    pub fn heard<T>(&self, look: impl FnOnce(&Heard) -> T) -> T {
        look(&self.0.heard.borrow())
    }

    /// Whether `test` came to hold in time, and before the connection ended.
    pub async fn hears_within(&self, patience: Duration, test: impl FnMut(&Heard) -> bool) -> bool {
        let mut heard = self.0.heard.subscribe();
        self.0.has_listener.notify_one();
        tokio::select! {
            biased;
            _ = heard.wait_for(test) => true,
            () = self.0.commands.closed() => false,
            () = tokio::time::sleep(patience) => false,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.0.commands.is_closed()
    }
}

impl Shared {
    async fn send(
        &self,
        mut outgoing: impl AsyncRead + Unpin,
        mut queued: mpsc::Receiver<Command>,
        mut server: impl AsyncWrite + Unpin,
        mode: Mode,
    ) -> std::io::Result<()> {
        let mut buffer = [0; PIPE_BYTES];
        loop {
            // Bytes written before a change of line or rate go out before it.
            let bytes = tokio::select! {
                biased;
                count = outgoing.read(&mut buffer) => match &buffer[..count?] {
                    [] => return Ok(()),
                    data if mode == Mode::ComPort || self.is_binary() => telnet::escape(data),
                    data => telnet::escape_as_text(data),
                },
                Some(command) = queued.recv() => match command.expires {
                    Some(expires) if expires <= Instant::now() => continue,
                    _ => command.bytes,
                },
            };
            server.write_all(&bytes).await?;
        }
    }

    fn is_binary(&self) -> bool {
        self.heard.borrow().allows.get(&BINARY) == Some(&true)
    }

    async fn receive(
        &self,
        mut server: impl AsyncRead + Unpin,
        mut incoming: impl AsyncWrite + Unpin,
        mode: Mode,
    ) -> std::io::Result<()> {
        let mut decoder = if mode == Mode::Console { Decoder::in_text_mode() } else { Decoder::default() };
        let (mut buffer, mut backlog, mut said) = ([0; PIPE_BYTES], VecDeque::new(), HashSet::new());
        if mode == Mode::ComPort {
            self.say(OFFERS.into_iter().chain([(WILL, COM_PORT)]), &mut said).await;
        }
        loop {
            // An answer comes behind the device's bytes, so a port that has paused must read ahead to hear it.
            let reads_ahead = self.heard.receiver_count() > 0 && backlog.len() < MOST_READ_AHEAD;
            tokio::select! {
                biased;
                count = incoming.write(backlog.as_slices().0), if !backlog.is_empty() => drop(backlog.drain(..count?)),
                count = server.read(&mut buffer), if backlog.is_empty() || reads_ahead => {
                    let Ok(count @ 1..) = count else { return incoming.write_all(backlog.make_contiguous()).await };
                    for part in decoder.feed(&buffer[..count]) {
                        match part {
                            Part::Data(data) => backlog.extend(data),
                            Part::Message(message) => {
                                self.say(self.hear(message, mode).into_iter().chain(OFFERS), &mut said).await;
                            }
                        }
                    }
                }
                () = self.has_listener.notified() => {}
            }
        }
    }

    /// Saying each thing once keeps two polite peers from answering each other for ever.
    async fn say(&self, wishes: impl Iterator<Item = (u8, u8)>, said: &mut HashSet<(u8, u8)>) {
        let bytes = telnet::negotiations(wishes.filter(|wish| said.insert(*wish)));
        if !bytes.is_empty() {
            let _ = self.commands.send(Command { bytes, expires: None }).await;
        }
    }

    /// Notes a message, and returns the reply that it is due.
    fn hear(&self, message: Message, mode: Mode) -> Option<(u8, u8)> {
        let (verb, option) = match message {
            Message::Negotiation { verb, option } => (verb, option),
            Message::Subnegotiation(body) => {
                if let [COM_PORT, command @ ANSWER..=u8::MAX, value @ ..] = &body[..] {
                    self.heard.send_modify(|heard| {
                        let answers = heard.answers.entry(command - ANSWER).or_default();
                        *answers = (answers.0 + 1, value.to_vec());
                    });
                }
                return None;
            }
        };
        self.heard.send_modify(|heard| {
            if heard.opening.len() < OPENING_LENGTH {
                heard.opening.push((verb, option));
            }
            if matches!(verb, DO | DONT) {
                heard.allows.insert(option, verb == DO);
            }
        });
        let is_wanted = match option {
            BINARY | NO_GO_AHEAD => true,
            COM_PORT => mode == Mode::ComPort,
            // The device echoes. A console server that is refused this may fall back to whole lines.
            ECHO => mode == Mode::Console && verb == WILL,
            _ => false,
        };
        telnet::reply(verb, option, is_wanted)
    }
}
