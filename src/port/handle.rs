//! One call's way to a port.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Cancel, Port, cancelled};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Settings, Signal, Wiring};
use crate::console::conversation::Wire;
use crate::console::{Author, Observer, Report};
use crate::journal::Journal;
use crate::journal::event::{Event, Purpose, Sender};
use crate::link::list::Usb;

const WRITE_STALL: Duration = Duration::from_secs(5);
/// No timer is this late unless the process was stopped or starved.
const LATE_WAKING: Duration = Duration::from_millis(20);
/// Time for the pump to read what the driver holds.
const CATCHING_UP: Duration = Duration::from_millis(5);
/// The timer rounds this up to its next millisecond.
const ANSWERS_HEAD_START: Duration = Duration::from_micros(100);

pub struct Handle {
    pub port: Arc<Port>,
    pub author: Author,
    pub name: String,
    pub cancel: Cancel,
    /// `confirm` and `read_only` apply to it.
    pub is_agent: bool,
    /// Waits go on while the device is unplugged or released.
    pub outlasts_link: bool,
    pub write_stall: Duration,
    /// It sends binary frames, as this author. Even a person's are no half-typed line.
    pub frames_by: Option<Author>,
    ignores_cancellation: bool,
    changes: watch::Receiver<()>,
}

impl Handle {
    pub fn new(port: Arc<Port>, author: Author, name: String, cancel: Cancel) -> Self {
        let changes = port.changes();
        Self {
            changes,
            port,
            author,
            name,
            cancel,
            is_agent: false,
            outlasts_link: false,
            write_stall: WRITE_STALL,
            frames_by: None,
            ignores_cancellation: false,
        }
    }

    /// Whether this caller may go on to another step.
    pub fn check_not_stopped(&self) -> Result<()> {
        if self.cancel.token.is_cancelled() { Err(cancelled()) } else { self.check_not_taken_over() }
    }

    /// Waits until what was written has left. A change of lines or rate does so too, but can't be cancelled then.
    pub async fn await_drain(&self) -> Result<()> {
        self.cancel.token.run_until_cancelled(self.port.drain()).await;
        self.cancel.check()
    }

    /// A pseudo-terminal's or socket's bytes are delivered by work that would queue behind whatever is done next.
    pub async fn let_answer_leave(&self) {
        tokio::time::sleep(ANSWERS_HEAD_START).await;
    }

    /// Whether this caller may act on the device at all.
    pub fn check_not_taken_over(&self) -> Result<()> {
        if !self.is_surely_person() && self.port.look(|shared| shared.is_taken_over) {
            let message = format!(
                "A person has taken {} over in the browser. Reading works; ask them to hand it back.",
                self.port.name
            );
            return Err(Code::TakenOver.error(message));
        }
        Ok(())
    }

    fn is_surely_person(&self) -> bool {
        self.author == Author::Person && !self.is_agent
    }

    /// While the device is away, the settings are kept for its return.
    pub async fn configure(&mut self, settings: Settings) -> Result<()> {
        self.port.drain().await;
        if let Ok(control) = self.port.control() {
            control.configure(settings).await?;
        }
        self.port.update(|shared| {
            shared.settings = settings;
            let byte_nanos = settings.byte_time().as_nanos() as u64;
            shared.record(Event::Rate { baudrate: settings.baudrate, byte_nanos });
            let end = shared.received_end();
            shared.attachments.forget_warnings(end);
            shared.text_from = shared.text_from.map(|_| end);
        });
        Ok(())
    }

    fn check_link(&self) -> Result<()> {
        match self.port.control() {
            Err(error) if !self.outlasts_link || error.code == Code::NotConnected => Err(error),
            _ => Ok(()),
        }
    }
}

impl Wire for Handle {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn author(&self) -> Author {
        self.author
    }

    fn observer<T>(&self, ask: impl FnOnce(&Observer) -> T) -> T {
        self.port.observer(ask).expect("console calls are made on consoles, which stay so")
    }

    fn journal<T>(&self, look: impl FnOnce(&Journal) -> T) -> T {
        self.port.journal(look)
    }

    fn record(&self, event: Event) {
        self.port.record(event);
    }

    fn take_report(&self) -> Report {
        let report = self.port.update(|shared| shared.guarded(|observed| Some(observed.take_report(Instant::now()))));
        report.unwrap_or_else(Report::lost)
    }

    fn byte_time(&self) -> Duration {
        self.port.settings().byte_time()
    }

    fn is_stopped_by_person(&self) -> bool {
        self.cancel.is_stopped_by_person()
    }

    fn chosen_width(&self) -> Option<usize> {
        self.port.look(|shared| shared.size.chosen_width)
    }

    fn random(&mut self) -> u32 {
        getrandom::u32().unwrap_or_default()
    }

    fn is_person_waiting(&self) -> bool {
        self.port.look(|shared| shared.waiting_keys > 0)
    }

    async fn send(&mut self, bytes: &[u8], purpose: Purpose) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.check_may_write()?;
        // A person who has stopped this call, or can't type until its transfer has ended, wants the console left in order.
        if !(self.ignores_cancellation && (self.port.is_exclusive() || self.is_stopped_by_person())) {
            self.check_not_taken_over()?;
        }
        if self.port.observer(|observer| observer.boots.has_lost_transfer) == Some(true) {
            return Err(Code::TransferFailed.error("The device restarted. Nothing more was sent, so that it can boot."));
        }
        let name = if self.is_surely_person() { "a person" } else { &self.name };
        self.port.note_writer(name, self.frames_by.is_some());
        let sender = Sender { by: self.frames_by.unwrap_or(self.author), purpose };
        self.port.write(bytes, sender, self.write_stall, &self.cancel.token).await
    }

    async fn wait(&mut self, deadline: Instant) -> Result<()> {
        self.check_link()?;
        let began = Instant::now();
        tokio::select! {
            biased;
            () = self.cancel.token.cancelled() => return Err(cancelled()),
            _ = self.changes.changed() => {}
            () = tokio::time::sleep_until(deadline.into()) => {}
        }
        // The hub stood still, so what looks like the device's silence may be bytes that are yet to be read.
        if began < deadline && deadline.elapsed() > LATE_WAKING {
            tokio::time::sleep(CATCHING_UP).await;
            self.cancel.check()?;
        }
        self.check_link()
    }

    async fn aside<T: Send + 'static>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let done = self.cancel.token.run_until_cancelled(tokio::task::spawn_blocking(work)).await;
        done.ok_or_else(cancelled)?.map_err(Error::of_panic)
    }

    fn level(&self, signal: Signal) -> bool {
        self.port.level(signal)
    }

    fn wiring(&self) -> Wiring {
        if self.port.usb.as_ref().is_some_and(Usb::is_esp_usb_jtag) {
            return Wiring::EspUsbJtag;
        }
        self.port.control().map_or(Wiring::Uart, |control| control.wiring())
    }

    async fn set_signal(&mut self, signal: Signal, level: bool) -> Result<()> {
        self.port.drain().await;
        let control = self.port.control()?;
        control.set_signal(signal, level).await?;
        self.port.update(|shared| {
            shared.outputs.set(signal, level);
            if signal == Signal::Break {
                shared.is_breaking = level;
            }
            shared.record(Event::Signal { signal, level });
        });
        Ok(())
    }

    async fn set_baudrate(&mut self, baudrate: u32) -> Result<u32> {
        let before = self.port.settings();
        self.configure(Settings { baudrate, ..before }).await?;
        Ok(before.baudrate)
    }

    fn ignore_cancellation(&mut self) -> bool {
        (self.cancel.token, self.ignores_cancellation) = (CancellationToken::new(), true);
        !self.cancel.has_vanished()
    }
}
