//! Each kind of job, disturbed in each way at a seeded moment. `lab/jobs` is the long run.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Cable, eventually, has, text};

const KINDS: [Kind; 5] = [Kind::Put, Kind::Get, Kind::Flash, Kind::PowerCycle, Kind::Capture];
const DISTURBANCES: [Disturbance; 5] = [
    Disturbance::AgentEnds,
    Disturbance::Disconnect,
    Disturbance::SecondAgent,
    Disturbance::Replug,
    Disturbance::HubKilled,
];
/// No job is shorter.
const JOB_MS: u64 = 700;
const OLD: &[u8] = b"the old file";
const AT_ONCE: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Put,
    Get,
    Flash,
    PowerCycle,
    Capture,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Disturbance {
    AgentEnds,
    Disconnect,
    SecondAgent,
    Replug,
    HubKilled,
}

struct Run {
    kind: Kind,
    disturbance: Disturbance,
    chance: Rng,
    content: Vec<u8>,
    flasher_code: u8,
    /// Each end that an agent was told of, with that agent's name.
    told: Vec<(&'static str, Value)>,
    cable: Cable,
    bench: Bench,
}

fn mode_of(path: &std::path::Path) -> Option<u32> {
    Some(path.metadata().ok()?.permissions().mode() & 0o777)
}

impl Run {
    fn new(seed: u64) -> Self {
        let (kind, disturbance) = (KINDS[seed as usize % 5], DISTURBANCES[seed as usize / 5 % 5]);
        let (bench, mut chance) = (Bench::new(), Rng::with_seed(seed));
        let cable = Cable::at(bench.path("tty"), ["dash", "bash"][chance.usize(..2)]);
        let (flasher_code, linger) = ([0, 3][chance.usize(..2)], [0, 60][chance.usize(..2)]);
        let flasher = format!("echo began >>flash; sleep 0.7; echo ended >>flash; exit {flasher_code}");
        bench.configure(&format!(
            "linger_seconds = {linger}\n[devices.kit]\nport = '{}'\nflash = {}\npower_off = {}\npower_on = {}",
            cable.port,
            json!(["sh", "-c", flasher]),
            json!(["sh", "-c", "echo off >>power; sleep 0.1"]),
            json!(["sh", "-c", "sleep 0.1; echo on >>power"]),
        ));
        let content: Vec<u8> = (0..36_000).map(|_| chance.u8(..)).collect();
        fs::create_dir(bench.path("files")).unwrap();
        for (name, bytes, mode) in [("files/source", &content[..], 0o600), ("files/target", OLD, 0o644)] {
            fs::write(bench.path(name), bytes).unwrap();
            fs::set_permissions(bench.path(name), PermissionsExt::from_mode(mode)).unwrap();
        }
        Self { kind, disturbance, chance, content, flasher_code, told: Vec::new(), cable, bench }
    }

    fn label(&self) -> &'static str {
        match self.kind {
            Kind::Put => "put files/target",
            Kind::Get => "get files/source",
            Kind::Flash => "flash",
            Kind::PowerCycle => "power_cycle",
            Kind::Capture => "capture files/target",
        }
    }

    fn start(&mut self, agent: &Agent, timeout: u64) -> u64 {
        let protocol = ["auto", "shell"][self.chance.usize(..2)];
        let transfer = |direction, local, remote| json!({ "direction": direction, "local": local, "remote": remote, "protocol": protocol, "timeout": timeout });
        match self.kind {
            Kind::Put => agent.start("serial_transfer", transfer("put", "files/source", "files/target")),
            Kind::Get => agent.start("serial_transfer", transfer("get", "files/target", "files/source")),
            Kind::Flash => agent.start("serial_control", json!({ "action": "flash", "timeout": timeout })),
            Kind::PowerCycle => {
                agent.start("serial_control", json!({ "action": "power_cycle", "ms": 500, "timeout": timeout }))
            }
            Kind::Capture => {
                let sensor = "while :; do echo x:1; sleep 0.02; done";
                agent.ok("serial_send", json!({ "command": sensor, "timeout": 0.1, "on_timeout": "leave" }));
                agent.start("serial_capture", json!({ "seconds": 1, "save": "files/target" }))
            }
        }
    }

    fn call(&mut self, (name, agent): (&'static str, &Agent), tool: &str, mut arguments: Value) -> Value {
        arguments["port"] = "kit".into();
        let result = agent.call(tool, arguments);
        for end in result["finished"].as_array().into_iter().flatten() {
            assert_eq!(end["job"], self.label());
            self.told.push((name, end.clone()));
        }
        result
    }

    fn note_answer(&mut self, answer: Value) {
        let carries_on = answer["warning"].as_str().is_some_and(|warning| warning.contains("carries on"));
        // That the hub has died is no word of the job, but for one that had ended just before.
        if !carries_on && (answer["code"] != "hub" || !self.bench.path("home/jobs.json").exists()) {
            self.told.push(("first", answer));
        }
    }

    /// Returns the first agent, if it is still there.
    fn disturb(&mut self, agent: Agent) -> Option<Agent> {
        let timeout = [0, 50][self.chance.usize(..2)];
        let call = self.start(&agent, timeout);
        eventually(|| self.bench.path("home/jobs.json").exists() || agent.has_answered(call));
        // An answer that is on its way to an agent as that dies counts as told, so such an end comes well before it.
        let is_awaited = timeout > 0 || self.kind == Kind::Capture;
        let latest = if is_awaited && self.disturbance == Disturbance::AgentEnds { JOB_MS / 3 } else { JOB_MS * 2 };
        std::thread::sleep(Duration::from_millis(self.chance.u64(..latest)));
        match self.disturbance {
            Disturbance::AgentEnds => {
                let has_answer = agent.has_answered(call);
                if has_answer {
                    self.note_answer(agent.finish(call));
                }
                if self.chance.bool() {
                    agent.process.signal(Signal::KILL);
                } else if has_answer {
                    *agent.input.lock() = None;
                } else {
                    agent.process.signal(Signal::TERM);
                }
                return None;
            }
            Disturbance::Disconnect => {
                has(&self.call(("first", &agent), "serial_disconnect", json!({})), json!({ "status": "ok" }))
            }
            Disturbance::SecondAgent => {
                let second = self.bench.agent_named("second");
                for tool in ["serial_connect", "serial_read", "serial_disconnect"] {
                    has(&self.call(("second", &second), tool, json!({})), json!({ "status": "ok" }));
                }
            }
            Disturbance::Replug => self.cable.replug(Duration::from_millis(self.chance.u64(10..300))),
            Disturbance::HubKilled => kill_process(self.bench.hub(), Signal::KILL).unwrap(),
        }
        self.note_answer(agent.finish(call));
        Some(agent)
    }

    /// Connects as often as it takes, and stays until the job has ended.
    fn await_end(&mut self, agent: (&'static str, &Agent)) {
        eventually(|| self.call(agent, "serial_connect", json!({ "web_port": 0 }))["status"] == "ok");
        let label = json!(self.label());
        eventually(|| {
            let status = self.call(agent, "serial_status", json!({}));
            !status["open_by"].as_array().unwrap().contains(&label) && !self.bench.path("home/jobs.json").exists()
        });
        self.call(agent, "serial_status", json!({}));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.bench.path(name)).unwrap_or_default()
    }

    fn judge(&self, log: &[String]) {
        let (_, end) = self.told.first().expect("nobody was told how the job ended");
        for name in ["first", "second", "next"] {
            assert!(self.told.iter().filter(|told| told.0 == name).count() <= 1, "told twice: {:?}", self.told);
        }
        let (is_ok, is_lost) = (end["status"] == "ok", end["code"] == "hub");
        assert!(!is_lost || self.disturbance == Disturbance::HubKilled, "{end}");
        // A hub that is killed takes the last 100 ms of its log with it.
        let is_logged = |ending| log.iter().any(|line| line.starts_with(&format!(">>> {}{ending}", self.label())));
        assert!(
            is_logged(if is_ok { ": " } else { " failed: " }) || self.disturbance == Disturbance::HubKilled,
            "{log:?}"
        );
        let target = fs::read(self.bench.path("files/target")).unwrap();
        match self.kind {
            Kind::Put | Kind::Get => {
                assert!(target == self.content || target == OLD && !is_ok, "{end}");
                assert!(is_ok || is_lost || self.disturbance == Disturbance::Replug, "{end}");
                assert_eq!(mode_of(&self.bench.path("files/target")), Some(if target == OLD { 0o644 } else { 0o600 }));
            }
            Kind::Flash => {
                assert!(self.read("flash") == "began\nended\n" || is_lost && self.read("flash").is_empty(), "{end}");
                assert!(is_lost || is_ok == (self.flasher_code == 0), "{end}");
                assert!(is_lost || is_ok || end["code"] == "command_failed", "{end}");
            }
            Kind::PowerCycle if is_lost => assert!(text(&end["message"]).contains("hub ended"), "{end}"),
            Kind::PowerCycle => assert!(is_ok && self.read("power") == "off\non\n", "{end}"),
            Kind::Capture => {
                let csv = String::from_utf8(target).unwrap();
                let is_whole = csv.starts_with("time,x\n") && csv.ends_with(",1\n");
                assert!(is_ok && is_whole || is_lost && (is_whole || csv.as_bytes() == OLD), "{end}: {csv}");
            }
        }
    }

    fn play(&mut self) {
        let agent = self.bench.agent_named("first");
        has(&agent.connect("kit", json!({ "device": "shell" })), json!({ "state": "prompt" }));
        let first = self.disturb(agent);
        let (name, agent) = first.map_or_else(|| ("next", self.bench.agent_named("next")), |first| ("first", first));
        self.await_end((name, &agent));
        self.judge(&agent.log());
        if matches!(self.kind, Kind::Put | Kind::Get) && self.disturbance != Disturbance::HubKilled {
            let answers = (0..2).map(|_| agent.send("echo usable"));
            let answers: Vec<Value> = answers.collect();
            assert!(answers[1]["output"] == "usable", "{answers:?}");
        }
    }
}

fn play(seed: u64) {
    let mut run = Run::new(seed);
    let (folder, is_over) = (run.bench.path("files"), AtomicBool::new(false));
    let is_transfer = matches!(run.kind, Kind::Put | Kind::Get);
    println!("seed {seed}: {:?}, {:?}", run.kind, run.disturbance);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while is_transfer && !is_over.load(Ordering::Relaxed) {
                for copy in folder.read_dir().unwrap().flatten().filter(|file| file.file_name() != "target") {
                    assert!(mode_of(&copy.path()).is_none_or(|mode| mode & 0o077 == 0), "{copy:?} is not private");
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run.play()));
        is_over.store(true, Ordering::Relaxed);
        played.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

#[test]
fn no_disturbance_cuts_a_job_short_spoils_its_target_or_hides_its_end() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, runs) = (number("JOBS_SEED", 0), number("JOBS_RUNS", 25));
    let (next, failed) = (AtomicU64::new(first), parking_lot::Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let seed = next.fetch_add(1, Ordering::Relaxed)
                    && seed < first + runs
                {
                    let run = std::thread::Builder::new().name(format!("seed {seed}")).spawn(move || play(seed));
                    if run.unwrap().join().is_err() {
                        failed.lock().push(seed);
                    }
                }
            });
        }
    });
    assert_eq!(*failed.lock(), [0; 0], "these seeds failed, of {runs}");
}
