//! What several targets need.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use uartist::base::error::Result;
use uartist::base::line_settings::Signal;
use uartist::console::conversation::Wire;
use uartist::console::{Author, ObservedJournal, Observer, Report, profile};
use uartist::journal::Journal;
use uartist::journal::event::{Event, Known, Options, Purpose, Sender};

/// Cuts the input at each 0xFE, which text never holds. A piece's first byte is returned apart, as a choice.
pub fn pieces(input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    input.split(|&byte| byte == 0xFE).filter_map(|piece| piece.split_first()).map(|(choice, rest)| (*choice, rest))
}

/// A device that says what it was given to say, whatever it is sent, on a clock of its own.
pub struct ScriptedDevice {
    observed: RefCell<ObservedJournal>,
    now: Instant,
    /// Each burst, after its pause.
    pub bursts: VecDeque<(Duration, Vec<u8>)>,
    pub written: Vec<u8>,
    waits: usize,
}

impl ScriptedDevice {
    pub fn new(choice: u8, bursts: impl IntoIterator<Item = (u8, Vec<u8>)>) -> Self {
        static PROFILES: LazyLock<Vec<String>> = LazyLock::new(|| profile::names(&Default::default()));
        let options = Options {
            device: Some(PROFILES[usize::from(choice) % PROFILES.len()].clone()),
            encoding: Some(if choice < 0xC0 { "utf-8" } else { "gbk" }.into()),
            ..Options::default()
        };
        let now = Instant::now();
        let mut observed = ObservedJournal::new(now);
        observed.keep_received(1 << 20);
        observed.observe(Known { options, ..Known::default() }, now).unwrap();
        let pause = |choice: u8| Duration::from_millis([0, 1, 30, 150, 700, 4000][usize::from(choice) % 6]);
        Self {
            observed: observed.into(),
            now,
            bursts: bursts.into_iter().map(|(choice, bytes)| (pause(choice), bytes)).collect(),
            written: Vec::new(),
            waits: 0,
        }
    }
}

impl Wire for ScriptedDevice {
    fn now(&self) -> Instant {
        self.now
    }

    fn author(&self) -> Author {
        Author::Agent(1)
    }

    fn observer<T>(&self, ask: impl FnOnce(&Observer) -> T) -> T {
        let mut observed = self.observed.borrow_mut();
        observed.advance(self.now);
        ask(observed.observer().unwrap())
    }

    fn journal<T>(&self, look: impl FnOnce(&Journal) -> T) -> T {
        look(self.observed.borrow().journal())
    }

    fn record(&self, event: Event) {
        self.observed.borrow_mut().record(event, self.now);
    }

    fn take_report(&self) -> Report {
        self.observed.borrow_mut().take_report(self.now)
    }

    fn byte_time(&self) -> Duration {
        Duration::ZERO
    }

    fn random(&mut self) -> u32 {
        7
    }

    fn is_person_waiting(&self) -> bool {
        false
    }

    async fn send(&mut self, bytes: &[u8], purpose: Purpose) -> Result<()> {
        self.observed.get_mut().send(bytes, Sender { by: Author::Agent(1), purpose }, 0, false, self.now);
        self.written.extend(bytes);
        Ok(())
    }

    async fn wait(&mut self, deadline: Instant) -> Result<()> {
        self.waits += 1;
        assert!(self.waits < 100_000, "the conversation never ends");
        let time = deadline.saturating_duration_since(self.now);
        let observed = self.observed.get_mut();
        if let Some((pause, bytes)) = self.bursts.pop_front_if(|burst| burst.0 <= time) {
            self.now += pause;
            observed.receive(&bytes, None, self.now);
        } else {
            self.now += time;
            observed.release_held(self.now);
            if let Some(burst) = self.bursts.front_mut() {
                burst.0 -= time;
            }
        }
        observed.take_effects(self.now);
        Ok(())
    }

    fn level(&self, _: Signal) -> bool {
        true
    }

    async fn set_signal(&mut self, _: Signal, _: bool) -> Result<()> {
        unreachable!("no text may make us change a line")
    }

    async fn set_baudrate(&mut self, _: u32) -> Result<u32> {
        unreachable!("no text may make us change the rate")
    }

    fn ignore_cancellation(&mut self) -> bool {
        true
    }
}
