//! A wire to a scripted device, with a clock that jumps.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::Value;
use uartist::base::error::{Result, to_json};
use uartist::base::line_settings::Signal;
use uartist::console::conversation::command::{self, Command};
use uartist::console::conversation::{Wire, resync};
use uartist::console::observer::{Alert, Effect};
use uartist::console::{Author, ObservedJournal, Observer, Report};
use uartist::journal::Journal;
use uartist::journal::event::{Event, Known, Options, Purpose, Sender};
use uartist::recording;

use crate::device::{Device, PAUSE, SHORT_PAUSE};

const CHUNKINGS: u64 = 24;

pub struct Replay {
    pub device: Device,
    pub sent: Vec<u8>,
    /// The terminal's answers to queries.
    pub replies: String,
    pub log: Vec<String>,
    /// How long the last command took.
    pub took: Duration,
    now: Instant,
    observed: Mutex<ObservedJournal>,
    coming: VecDeque<(Instant, Vec<u8>)>,
    seed: u64,
    random: fastrand::Rng,
}

/// Runs `story` once for each way of cutting the device's output into reads. Its recording must replay
/// to the same results.
pub fn replay(profile: &str, device: Device, story: impl Fn(&mut Replay)) {
    replay_cut(0..CHUNKINGS, profile, device, story);
}

/// As [`replay`], for only some of the ways: 0 is whole, 1 is byte by byte, and the others are random.
pub fn replay_cut(ways: impl IntoIterator<Item = u64>, profile: &str, device: Device, story: impl Fn(&mut Replay)) {
    let options = Options { device: Some(profile.into()), ..Options::default() };
    replay_from(&Known { options, ..Known::default() }, ways, device, story);
}

/// As [`replay_cut`], on a port of which something is known already.
pub fn replay_from(known: &Known, ways: impl IntoIterator<Item = u64>, device: Device, story: impl Fn(&mut Replay)) {
    for seed in ways {
        let now = Instant::now();
        let mut observed = ObservedJournal::new(now);
        observed.observe(known.clone(), now).unwrap();
        let mut wire = Replay {
            device: device.clone(),
            sent: Vec::new(),
            replies: String::new(),
            log: Vec::new(),
            took: Duration::ZERO,
            now,
            observed: observed.into(),
            coming: VecDeque::new(),
            seed,
            random: fastrand::Rng::with_seed(seed),
        };
        println!("chunking {seed}");
        wire.prints(&device.greeting);
        story(&mut wire);
        assert!(wire.device.is_finished(), "the device still expects input after {:?}", wire.sent_text());
        wire.check_recording();
    }
}

/// As [`replay`], at a shell that has shown its mark.
pub fn replay_marked(script: impl FnOnce(Device) -> Device, story: impl Fn(&mut Replay)) {
    let device = script(Device::showing("~ # ").on("mark\r", format!("\r\n{}", Device::marked_prompt(0))));
    replay("auto", device, |wire| {
        wire.send("mark");
        wire.sent.clear();
        wire.log.clear();
        story(wire);
    });
}

impl Replay {
    pub fn prints(&mut self, output: impl AsRef<[u8]>) {
        let mut at = self.coming.back().map_or(self.now, |last| last.0.max(self.now));
        let (mut rest, pauses) = (output.as_ref(), [(PAUSE.to_string(), 1000), (SHORT_PAUSE.to_string(), 200)]);
        while !rest.is_empty() {
            if let Some((sign, millis)) = pauses.iter().find(|(sign, _)| rest.starts_with(sign.as_bytes())) {
                (rest, at) = (&rest[sign.len()..], at + Duration::from_millis(*millis));
                continue;
            }
            let length = match self.seed {
                0 => rest.len(),
                1 => 1,
                _ => self.random.usize(1..=rest.len().min(12)),
            };
            let next_pauses = pauses.iter().filter_map(|(sign, _)| memchr::memmem::find(rest, sign.as_bytes()));
            let length = next_pauses.fold(length, usize::min);
            at += Duration::from_micros(self.random.u64(10..200));
            self.coming.push_back((at, rest[..length].into()));
            rest = &rest[length..];
        }
    }

    pub fn prints_after(&mut self, delay: Duration, output: &str) {
        let at = self.coming.back().map_or(self.now, |last| last.0.max(self.now));
        self.coming.push_back((at + delay, output.into()));
    }

    pub fn idle(&mut self, seconds: f64) {
        finish(self.sleep(Duration::from_secs_f64(seconds))).unwrap();
    }

    pub fn send(&mut self, text: &str) -> Value {
        self.idle(0.2);
        self.run(&Command::new(text, Duration::from_secs(8)))
    }

    /// The output of a command that must end at a prompt, with no doubt.
    pub fn output(&mut self, text: &str) -> String {
        let result = self.send(text);
        assert!(
            result["status"] == "ok" && result["state"] == "prompt" && result["uncertain"].is_null(),
            "{result} {:?}",
            self.sent_text()
        );
        result["output"].as_str().unwrap().into()
    }

    pub fn run(&mut self, command: &Command) -> Value {
        let start = self.now;
        let result = finish(async {
            self.observer(|observer| command.check(observer))?;
            resync::make_ready(self, command.timeout).await?;
            command::run(self, command).await
        });
        self.took = self.now - start;
        to_json(result)
    }

    /// Keys of someone's own, outside any command.
    pub fn presses(&mut self, by: Author, keys: &str) {
        self.send_as(keys.as_bytes(), Sender { by, purpose: Purpose::Keys });
    }

    /// The start of a command, as a call that was cut short leaves it.
    pub fn types_part(&mut self, text: &str) {
        self.send_as(text.as_bytes(), Sender { by: self.author(), purpose: Purpose::Text });
        self.idle(0.1);
    }

    fn send_as(&mut self, bytes: &[u8], sender: Sender) {
        if !bytes.is_empty() {
            self.observed.get_mut().send(bytes, sender, 0, false, self.now);
        }
        self.sent.extend(bytes);
        let output: Vec<u8> = bytes.iter().flat_map(|&key| self.device.key(key)).collect();
        if bytes == b"\x03" {
            self.coming.clear();
        }
        self.prints(output);
    }

    pub fn configure(&self, options: Options) {
        self.record(Event::Configured(options.into()));
    }

    pub fn alerts(&self) -> Vec<Alert> {
        self.observer(|observer| observer.alerts().cloned().collect())
    }

    pub fn recording(&self) -> String {
        let lines = self.journal(|journal| recording::Cursor::default().take_lines(journal));
        format!("{}\n{}\n{}\n", recording::first_line(), lines.join("\n"), recording::last_line(lines.len()))
    }

    fn check_recording(&self) {
        for result in recording::replay(&self.recording()).unwrap().results {
            assert_eq!(result.outcome, result.recorded, "the replay of {:?}", result.command);
        }
    }

    pub fn sent_text(&self) -> String {
        String::from_utf8_lossy(&self.sent).into_owned()
    }
}

/// Nothing here ever waits for real.
pub fn finish<T>(conversation: impl Future<Output = T>) -> T {
    conversation.now_or_never().unwrap()
}

impl Wire for Replay {
    fn now(&self) -> Instant {
        self.now
    }

    fn author(&self) -> Author {
        Author::Agent(1)
    }

    fn observer<T>(&self, ask: impl FnOnce(&Observer) -> T) -> T {
        let mut observed = self.observed.lock();
        observed.advance(self.now);
        ask(observed.observer().unwrap())
    }

    fn journal<T>(&self, look: impl FnOnce(&Journal) -> T) -> T {
        look(self.observed.lock().journal())
    }

    fn record(&self, event: Event) {
        self.observed.lock().record(event, self.now);
    }

    fn take_report(&self) -> Report {
        self.observed.lock().take_report(self.now)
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
        self.send_as(bytes, Sender { by: self.author(), purpose });
        Ok(())
    }

    async fn wait(&mut self, deadline: Instant) -> Result<()> {
        let observed = self.observed.get_mut();
        let release = observed.held_until().filter(|&due| due <= deadline);
        match (self.coming.pop_front_if(|next| next.0 <= release.unwrap_or(deadline)), release) {
            (Some((at, bytes)), _) => {
                self.now = self.now.max(at);
                observed.receive(&bytes, None, self.now);
            }
            (None, Some(due)) => {
                self.now = self.now.max(due);
                observed.release_held(self.now);
            }
            (None, None) => self.now = self.now.max(deadline),
        }
        for effect in observed.take_effects(self.now) {
            match effect {
                Effect::Log(line) => self.log.push(line),
                Effect::Reply(reply) => self.replies.push_str(&reply),
                Effect::Alert(..) => {}
            }
        }
        Ok(())
    }

    fn level(&self, _: Signal) -> bool {
        true
    }

    async fn set_signal(&mut self, _: Signal, _: bool) -> Result<()> {
        unreachable!("a console sets no lines")
    }

    async fn set_baudrate(&mut self, _: u32) -> Result<u32> {
        unreachable!("a console sets no rate")
    }

    fn ignore_cancellation(&mut self) -> bool {
        true
    }
}

pub fn send_within(wire: &mut Replay, text: &str, seconds: u64) -> Value {
    wire.run(&Command::new(text, Duration::from_secs(seconds)))
}
