//! What a conversation with a device needs from the world. A port provides it; so does a test,
//! with a clock of its own.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use crate::base::error::Result;
use crate::base::line_settings::{Signal, Wiring};
use crate::console::timing::{BRIEF, SHORT, STALL};
use crate::console::{Observer, Report};
use crate::journal::Journal;
use crate::journal::event::{Author, Event, Purpose, State};

const MOST_DELAYS: usize = 3;

#[expect(async_fn_in_trait, reason = "only used with concrete types, whose futures stay Send")]
pub trait Wire {
    fn now(&self) -> Instant;
    fn author(&self) -> Author;
    /// The observer, as of now.
    fn observer<T>(&self, ask: impl FnOnce(&Observer) -> T) -> T;
    fn journal<T>(&self, look: impl FnOnce(&Journal) -> T) -> T;
    fn record(&self, event: Event);
    /// What the observer has collected for the command since the last report.
    fn take_report(&self) -> Report;
    /// How long one byte takes on the line.
    fn byte_time(&self) -> Duration;
    fn random(&mut self) -> u32;
    /// Whether a person's keys wait for our line to be entered or erased.
    fn is_person_waiting(&self) -> bool;

    /// Sends all of it, or fails with how much was sent.
    async fn send(&mut self, bytes: &[u8], purpose: Purpose) -> Result<()>;
    /// Returns at `deadline`, or sooner if anything has changed since the last wait.
    /// Fails when the call is cancelled or the device has gone.
    async fn wait(&mut self, deadline: Instant) -> Result<()>;
    fn level(&self, signal: Signal) -> bool;
    async fn set_signal(&mut self, signal: Signal, level: bool) -> Result<()>;
    /// Returns the rate before.
    async fn set_baudrate(&mut self, baudrate: u32) -> Result<u32>;

    /// Goes on despite a cancellation, to leave the device in order. False if the caller has
    /// vanished rather than cancelled.
    fn ignore_cancellation(&mut self) -> bool;

    /// Whether a person has ended this call, and so wants its command ended whatever they typed.
    fn is_stopped_by_person(&self) -> bool {
        false
    }

    /// The width that a person has given the terminal, which a set-up keeps.
    fn chosen_width(&self) -> Option<usize> {
        None
    }

    /// It may become known only with the first change of a line.
    fn wiring(&self) -> Wiring {
        Wiring::Uart
    }

    /// Does work that takes too long for the thread which all ports share.
    async fn aside<T: Send + 'static>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        Ok(work())
    }

    /// Sends keys as they are.
    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.send(bytes, Purpose::Keys).await
    }

    fn time_until(&self, deadline: Instant) -> Duration {
        deadline.saturating_duration_since(self.now())
    }

    async fn sleep(&mut self, duration: Duration) -> Result<()> {
        let deadline = self.now() + duration;
        while self.now() < deadline {
            self.wait(deadline).await?;
        }
        Ok(())
    }

    /// Asks `probe` after each change until it breaks; none at the deadline. It may continue with a
    /// time at which it wants to be asked again.
    async fn until<T>(
        &mut self,
        deadline: Instant,
        mut probe: impl FnMut(&Observer) -> ControlFlow<T, Option<Instant>>,
    ) -> Result<Option<T>> {
        loop {
            let (now, verdict, answer) =
                self.observer(|observer| (observer.now, observer.next_verdict(), probe(observer)));
            match answer {
                Break(found) => return Ok(Some(found)),
                Continue(_) if now >= deadline => return Ok(None),
                Continue(again) => {
                    self.wait([verdict, again].into_iter().flatten().fold(deadline, Instant::min)).await?
                }
            }
        }
    }

    /// Whether `test` came to hold in time.
    async fn holds_within(&mut self, time: Duration, mut test: impl FnMut(&Observer) -> bool) -> Result<bool> {
        let probe = |observer: &Observer| if test(observer) { Break(()) } else { Continue(None) };
        Ok(self.until(self.now() + time, probe).await?.is_some())
    }

    /// Lets a prompt that has only just come wait out its silence. A log message hides it while that is arriving.
    async fn await_verdict(&mut self) -> Result<()> {
        let is_in_sight = |observer: &Observer| !observer.is_covered_by_message();
        self.holds_within(SHORT, is_in_sight).await?;
        if let Some(due) = self.observer(Observer::next_verdict).filter(|due| *due <= self.now() + STALL + SHORT) {
            self.sleep(self.time_until(due)).await?;
            self.holds_within(SHORT, is_in_sight).await?;
        }
        Ok(())
    }

    /// As [`Wire::await_verdict`], also if a burst of log messages lands on the prompt and puts the verdict off.
    async fn await_delayed_verdict(&mut self) -> Result<()> {
        // The first bytes of a message don't show what it is, so only a pause ends the burst.
        let burst_ends = |observer: &Observer| {
            let due = observer.screen.last_received + BRIEF;
            if observer.has_message_on_line() && observer.now < due { Continue(Some(due)) } else { Break(()) }
        };
        for _ in 0..MOST_DELAYS {
            self.until(self.now() + STALL, burst_ends).await?;
            let (was_due, since) =
                self.observer(|observer| (observer.next_verdict().is_some(), observer.screen.last_received));
            self.await_verdict().await?;
            let is_put_off = |observer: &Observer| {
                observer.screen.last_received > since && matches!(observer.state(), State::Running | State::Unknown)
            };
            if !was_due
                || !self.observer(is_put_off)
                || !self.holds_within(BRIEF, Observer::has_message_on_line).await?
            {
                break;
            }
        }
        Ok(())
    }

    /// Waits until nothing but log messages has come for `silence`, or for `most`.
    async fn await_silence(&mut self, silence: Duration, most: Duration) -> Result<()> {
        let start = self.now();
        let probe = |observer: &Observer| {
            let due = observer.silent_at(start, silence);
            if observer.now >= due { Break(()) } else { Continue(Some(due)) }
        };
        self.until(start + most, probe).await.map(drop)
    }
}
