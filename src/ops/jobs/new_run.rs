//! Finds where a board began anew while a command was flashing it or cycling its power, with the port open.
//!
//! The command does not say when that was, and the old firmware's text must not pass for the new one's.

use std::time::{Duration, Instant};

use crate::base::error::Result;
use crate::console::Observer;
use crate::console::conversation::Wire;
use crate::console::display::Place;
use crate::crash::repeats::{NewRun, SURE_PAUSE, TimedLine, new_run_among};
use crate::journal::event::{AlertKind, Event};
use crate::port::Handle;

const LOOK_AGAIN: Duration = Duration::from_millis(10);
/// A flasher ends soon after it has let the board run, so an earlier banner is the old firmware's.
const LINGERING: Duration = Duration::from_secs(3);
/// Text from longer ago says nothing about what the old firmware keeps printing.
const STILL_CHATTING: Duration = Duration::from_secs(30);
const LOOK_BACK: u64 = 4096;

/// What a port has shown since a command began.
struct Printed {
    began: Instant,
    start: Place,
    before: String,
    /// Each time that the text had grown, with its end.
    ends: Vec<(u64, Duration)>,
}

/// Runs the command, and tells the port where the new run begins.
pub async fn around(wire: &Handle, command: impl Future<Output = Result<()>>) -> Result<()> {
    let mut printed = wire.observer(Printed::from_now);
    restart_at(wire, printed.start.clone());
    let mut command = std::pin::pin!(command);
    loop {
        let ended = tokio::time::timeout(LOOK_AGAIN, &mut command).await;
        wire.observer(|observer| printed.follow(observer));
        if let Ok(result) = ended {
            break result?;
        }
    }
    let (end, last) = (printed.began.elapsed(), wire.observer(|observer| observer.shown().place()));
    let place = loop {
        match wire.observer(|observer| printed.new_run(observer, end)) {
            NewRun::At(offset) => break printed.place_of(offset),
            NewRun::NotYet => break last,
            NewRun::PerhapsAt(offset) if printed.began.elapsed() > end + SURE_PAUSE / 2 => {
                break printed.place_of(offset);
            }
            NewRun::PerhapsAt(_) => tokio::time::sleep(LOOK_AGAIN).await,
        }
        wire.observer(|observer| printed.follow(observer));
    };
    restart_at(wire, place);
    Ok(())
}

fn restart_at(wire: &Handle, Place { offset, seen }: Place) {
    wire.record(Event::RestartedAt { offset, seen });
}

impl Printed {
    fn from_now(observer: &Observer) -> Self {
        let start = observer.shown().place();
        let mut before = String::new();
        if observer.now - observer.screen.last_received < STILL_CHATTING {
            let from = observer.run_began_at().offset.max(start.offset.saturating_sub(LOOK_BACK));
            before = observer.shown().lines_since(from);
        }
        Self { began: observer.now, start, before, ends: Vec::new() }
    }

    /// A banner may stand behind the old firmware's prompt.
    fn place_of(&self, offset: u64) -> Place {
        if offset == self.start.offset { self.start.clone() } else { Place { offset, seen: String::new() } }
    }

    fn follow(&mut self, observer: &Observer) {
        let place = observer.shown().place();
        let end = place.offset + place.seen.len() as u64;
        if self.ends.last().is_none_or(|last| last.0 < end) {
            self.ends.push((end, observer.now - self.began));
        }
    }

    fn new_run(&self, observer: &Observer, end: Duration) -> NewRun {
        let boot = observer.alerts().rfind(|alert| alert.kind == AlertKind::Reboot && alert.from >= self.start.offset);
        if let Some(boot) = boot.filter(|boot| observer.now - boot.at < LINGERING) {
            return NewRun::At(boot.from);
        }
        let (text, lost) = observer.shown().since(&Place { offset: self.start.offset, seen: String::new() });
        let (mut lines, mut offset) = (Vec::new(), self.start.offset + lost);
        for line in text.split_inclusive('\n') {
            let last_byte = offset + line.trim_end().len() as u64;
            let time = self.ends.get(self.ends.partition_point(|(end, _)| *end < last_byte)).map_or(end, |end| end.1);
            // The line on which the cursor stood is the old run's, unless it has grown.
            if offset > self.start.offset || line.trim_end() != self.start.seen.trim_end() {
                lines.push(TimedLine { text: line.trim_end(), offset, time });
            }
            offset += line.len() as u64;
        }
        new_run_among(&lines, &self.before, end)
    }
}
