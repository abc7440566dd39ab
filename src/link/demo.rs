//! `demo`: a simulated board, so that everything can be tried without hardware. It has a handful of
//! built-in commands and no way to the host's shell or files.

use std::io::{ErrorKind, Result};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Control, Link, PIPE_BYTES};
use crate::base::line_settings::{Inputs, Settings, Signal};

const BANNER: &str = "\nDemo Linux on a simulated board. Log in as root with the password demo.\n\n";
const HELP: &str = "This board is simulated. It knows: cat, clear, dmesg, echo, exit, false, help,\n\
                    ls, reboot, sleep, true, uname, uptime, whoami.\n\
                    `selftest` has a test that fails, and `panic` crashes the board.\n\
                    `sensor` prints 50 readings a second, until Ctrl+C.\n\
                    `plug` prints a kernel message in the middle of its output.\n";
const FILES: [(&str, &str); 2] = [
    ("README", "Nothing here is real: this board is part of uartist.\n"),
    ("sensor", "temperature=41.5\nhumidity=38\n"),
];
const KERNEL_LOG: [&str; 5] = [
    "Linux version 6.6.0-demo (simulated)",
    "Memory: 256MB available",
    "serial0: console enabled at 115200 baud",
    "mmc0: new SD card, 7.4 GiB",
    "Run /sbin/init as init process",
];
const SELF_TEST: [&str; 4] =
    ["PASS memory", "PASS flash", "FAIL rtc: drift is 210 ppm, and 50 are allowed", "SELFTEST FAILED: 1 of 3"];
const PANIC: [&str; 6] = [
    "Kernel panic - not syncing: simulated",
    "CPU: 0 PID: 71 Comm: panic Not tainted 6.6.0-demo",
    "Call trace:",
    " read_sensor+0x1c/0x40",
    " poll_sensors+0x58/0x90",
    "Rebooting in 0 seconds..",
];
const SENSOR_INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_LINE: usize = 1000;

pub fn start() -> Link {
    let (near, far) = tokio::io::duplex(PIPE_BYTES);
    let reset = Arc::new(Notify::new());
    let pins = Pins(reset.clone());
    tokio::spawn(async move {
        let mut board = Board { uart: far, booted: Instant::now(), messages: String::new() };
        loop {
            tokio::select! {
                () = reset.notified() => {}
                ended = board.run() => if ended.is_err() { return },
            }
        }
    });
    Link::over(near, pins)
}

/// Asserting DTR or RTS resets the board, as on most development kits.
struct Pins(Arc<Notify>);

#[async_trait]
impl Control for Pins {
    async fn configure(&self, _: Settings) -> crate::base::error::Result<()> {
        Ok(())
    }

    async fn set_signal(&self, signal: Signal, level: bool) -> crate::base::error::Result<()> {
        if level && signal != Signal::Break {
            self.0.notify_waiters();
        }
        Ok(())
    }

    async fn inputs(&self) -> crate::base::error::Result<Inputs> {
        Ok(Inputs { cts: true, dsr: true, ..Inputs::default() })
    }
}

struct Board {
    uart: DuplexStream,
    booted: Instant,
    messages: String,
}

enum Then {
    Prompt(u8),
    LogOut,
    Reboot,
}

impl Board {
    /// One power cycle.
    async fn run(&mut self) -> Result<()> {
        self.say("\n\nU-Boot 2027.01 (simulated by uartist)\n\nDRAM:  256 MiB\n").await?;
        if self.count_down().await? && !self.bootloader().await? {
            return Ok(());
        }
        self.say("Starting kernel ...\n\n").await?;
        (self.booted, self.messages) = (Instant::now(), String::new());
        for message in KERNEL_LOG {
            self.log(message).await?;
            sleep(Duration::from_millis(40)).await;
        }
        loop {
            self.log_in().await?;
            let mut code = 0;
            loop {
                let prompt = format!("\x1b]133;D;{code}\x07\x1b[1;32mroot@demo\x1b[0m:~# \x1b]133;B\x07");
                let line = self.ask(&prompt, true).await?;
                match self.execute(&line).await? {
                    Then::Prompt(next) => code = next,
                    Then::LogOut => break,
                    Then::Reboot => return Ok(()),
                }
            }
        }
    }

    async fn count_down(&mut self) -> Result<bool> {
        self.say("Hit any key to stop autoboot:  2 ").await?;
        for left in [1, 0] {
            if self.key_before(Instant::now() + Duration::from_secs(1)).await?.is_some() {
                return self.say("\x08\x08\x08 0 \n").await.map(|()| true);
            }
            self.say(&format!("\x08\x08\x08 {left} ")).await?;
        }
        self.say("\n").await.map(|()| false)
    }

    /// Returns whether to boot rather than reset.
    async fn bootloader(&mut self) -> Result<bool> {
        let mut has_failed = false;
        loop {
            let answer = match self.ask("=> ", true).await?.trim() {
                "echo $?" => format!("{}\n", u8::from(has_failed)),
                "" => String::new(),
                "boot" => return Ok(true),
                "reset" => return self.say("resetting ...\n").await.map(|()| false),
                "version" => "U-Boot 2027.01 (simulated by uartist)\n".into(),
                "printenv" => "baudrate=115200\nbootdelay=2\n".into(),
                "help" => "boot, help, printenv, reset, version\n".into(),
                other => format!("Unknown command '{other}' - try 'help'\n"),
            };
            has_failed = answer.starts_with("Unknown");
            self.say(&answer).await?;
        }
    }

    async fn log_in(&mut self) -> Result<()> {
        self.say(BANNER).await?;
        loop {
            let name = self.ask("demo login: ", true).await?;
            if name.is_empty() {
                continue;
            }
            if self.ask("Password: ", false).await? == "demo" && name == "root" {
                return self.say("Welcome. Type `help` to see what this simulation can do.\n").await;
            }
            self.say("Login incorrect\n").await?;
        }
    }

    async fn execute(&mut self, line: &str) -> Result<Then> {
        let mut code = 0;
        let commands = line.split(';').flat_map(|list| list.split("&&").enumerate());
        for (place_in_list, command) in commands {
            if place_in_list > 0 && code != 0 {
                continue;
            }
            let command = command.replace(['"', '\''], "");
            let words: Vec<&str> = command.split_whitespace().collect();
            let output;
            (output, code) = match words[..] {
                [] | ["true" | "stty" | "unset", ..] => (String::new(), 0),
                ["false"] => (String::new(), 1),
                ["help"] => (HELP.into(), 0),
                ["clear"] => ("\x1b[H\x1b[J".into(), 0),
                ["echo", ref words @ ..] => (words.join(" ") + "\n", 0),
                ["whoami"] => ("root\n".into(), 0),
                ["uname"] => ("Linux\n".into(), 0),
                ["uname", "-r"] => ("6.6.0-demo\n".into(), 0),
                ["uname", ..] => ("Linux demo 6.6.0-demo (simulated) armv7l\n".into(), 0),
                ["uptime"] => (format!("up {} seconds\n", self.booted.elapsed().as_secs()), 0),
                ["dmesg"] => (self.messages.clone(), 0),
                ["ls", ..] => (FILES.map(|file| file.0).join("  ") + "\n", 0),
                ["cat", name] => match FILES.iter().find(|file| file.0 == name) {
                    Some(file) => (file.1.into(), 0),
                    None => (format!("cat: {name}: No such file or directory\n"), 1),
                },
                ["plug"] => {
                    self.say("Plugging a cable ").await?;
                    self.log("eth0: link is up").await?;
                    ("in... done\n".into(), 0)
                }
                ["sleep", seconds] if let Ok(seconds) = seconds.parse::<u16>() => {
                    if self.is_interrupted_within(Duration::from_secs(seconds.into())).await? {
                        return self.say("^C\n").await.map(|()| Then::Prompt(130));
                    }
                    (String::new(), 0)
                }
                ["exit" | "logout"] => return Ok(Then::LogOut),
                ["reboot"] => return self.log("reboot: Restarting system").await.map(|()| Then::Reboot),
                ["panic"] => {
                    for message in PANIC {
                        self.log(message).await?;
                    }
                    return Ok(Then::Reboot);
                }
                ["selftest"] => {
                    for line in SELF_TEST {
                        sleep(Duration::from_millis(100)).await;
                        self.say(&format!("{line}\n")).await?;
                    }
                    (String::new(), 1)
                }
                ["sensor"] => return self.print_readings().await.map(|()| Then::Prompt(130)),
                [name, ..] => (format!("sh: {name}: not found on this simulated board; try `help`\n"), 127),
            };
            self.say(&output).await?;
        }
        Ok(Then::Prompt(code))
    }

    /// Until Ctrl+C.
    async fn print_readings(&mut self) -> Result<()> {
        let mut due = Instant::now();
        while !self.is_interrupted_within(due.saturating_duration_since(Instant::now())).await? {
            let time = self.booted.elapsed().as_secs_f64();
            let (temperature, humidity) =
                (21.5 + (time * 1.3).sin() + (time * 17.0).sin() / 10.0, 40.0 + (time / 2.0).cos() * 5.0);
            self.say(&format!("temp:{temperature:.2},hum:{humidity:.1}\n")).await?;
            due = (due + SENSOR_INTERVAL).max(Instant::now());
        }
        self.say("^C\n").await
    }

    async fn ask(&mut self, prompt: &str, echoes: bool) -> Result<String> {
        self.say(prompt).await?;
        let mut line = String::new();
        loop {
            let echo = match self.uart.read_u8().await? {
                b'\r' => return self.say("\n").await.map(|()| line),
                0x03 => return self.say("^C\n").await.map(|()| String::new()),
                0x08 | 0x7F => "\x08 \x08".repeat(line.pop().into_iter().count()),
                0x15 => "\x08 \x08".repeat(std::mem::take(&mut line).len()),
                key @ b' '..=b'~' if line.len() < LONGEST_LINE => {
                    line.push(key.into());
                    char::from(key).into()
                }
                _ => String::new(),
            };
            if echoes {
                self.say(&echo).await?;
            }
        }
    }

    async fn key_before(&mut self, deadline: Instant) -> Result<Option<u8>> {
        timeout_at(deadline, self.uart.read_u8()).await.ok().transpose()
    }

    async fn is_interrupted_within(&mut self, time: Duration) -> Result<bool> {
        let deadline = Instant::now() + time;
        while let Some(key) = self.key_before(deadline).await? {
            if key == 0x03 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn log(&mut self, message: &str) -> Result<()> {
        let line = format!("[{:12.6}] {message}\n", self.booted.elapsed().as_secs_f64());
        if self.messages.len() < 64 * 1024 {
            self.messages.push_str(&line);
        }
        self.say(&line).await
    }

    async fn say(&mut self, text: &str) -> Result<()> {
        self.uart.write_all(text.replace('\n', "\r\n").as_bytes()).await.map_err(|_| ErrorKind::BrokenPipe.into())
    }
}
