//! Whatever a device prints, and whenever, logins and commands come to an end, within their budget,
//! and their recording replays to the same results.
#![no_main]

use std::time::Duration;

use futures_util::FutureExt;
use uartist::console::conversation::command::{self, Command};
use uartist::console::conversation::{Wire, login, resync};
use uartist::journal::event::Event;
use uartist::recording;
use uartist_fuzz::{ScriptedDevice, pieces};

const COMMANDS: [&str; 6] = ["ls", "", "dmesg", "cd /\nsh", "echo 中\t?", "reboot"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [profile, plan, rest @ ..] = input else { return };
    let mut wire = ScriptedDevice::new(*profile, pieces(rest).map(|(pause, bytes)| (pause, bytes.to_vec())));
    let start = wire.observer(|observer| observer.shown().place());
    let conversation = async {
        if plan & 0x80 != 0 {
            let _ = login::log_in(&mut wire, "root", &"secret".into()).await;
        }
        for text in COMMANDS.iter().cycle().skip(usize::from(*plan) % COMMANDS.len()).take(4) {
            let command =
                Command { budget: 200, leave_running: plan & 0x40 != 0, ..Command::new(text, Duration::from_secs(5)) };
            let _ = resync::make_ready(&mut wire, Duration::from_secs(1)).await;
            let (report, _) = command::run_reporting(&mut wire, &command).await;
            assert!(report.output.len() <= command.budget);
            if plan & 0x20 != 0 {
                wire.record(Event::Unplugged);
            }
            if wire.bursts.is_empty() {
                break;
            }
        }
    };
    conversation.now_or_never().unwrap();
    wire.observer(|observer| (observer.shown().since(&start), observer.shown().page(u64::from(*plan), 50)));
    let lines = wire.journal(|journal| recording::Cursor::default().take_lines(journal));
    let file = format!("{}\n{}\n{}", recording::first_line(), lines.join("\n"), recording::last_line(lines.len()));
    assert!(recording::replay(&file).unwrap().results.iter().all(|result| !result.differs()));
});
