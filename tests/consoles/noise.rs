//! Log messages, crashes and reboots.

use std::time::Duration;

use serde_json::json;
use uartist::console::State;
use uartist::console::conversation::Wire;
use uartist::journal::event::AlertKind as Kind;

use crate::device::Device;
use crate::replay::{finish, replay, replay_cut, replay_marked};

const MESSAGE: &str = "[   37.100000] eth0: up";

#[test]
fn a_kernel_message_inside_the_echo_is_reported_apart() {
    for key in 1..=5 {
        let mut device = Device::showing("~ # ").on("uname\r", "\r\nLinux\r\n~ # ");
        device.interjections.push((key, "[ 37.1] eth0: up\r\n"));
        replay("auto", device, |wire| {
            let result = wire.send("uname");
            assert_eq!((&result["output"], &result["state"]), (&json!("Linux"), &json!("prompt")), "{key}: {result}");
            assert_eq!(result["logs"], "[ 37.1] eth0: up");
            assert_eq!(wire.device.ran, ["uname"]);
        });
    }
}

#[test]
fn a_kernel_message_at_any_byte_of_the_output_or_prompt_is_reported_apart() {
    let answer = format!("\r\none\r\ntwo{}", Device::marked_prompt(4));
    for at in 0..answer.len() {
        let answer = format!("{}{MESSAGE}\r\n{}", &answer[..at], &answer[at..]);
        replay_marked(
            |device| device.on("ls\r", &answer),
            |wire| {
                wire.prints("[   36.900000] sync\r\n");
                let expected =
                    json!({"status": "ok", "output": "one\ntwo", "state": "prompt", "exit_code": 4, "logs": MESSAGE});
                assert_eq!(wire.send("ls"), expected, "{answer:?}");
            },
        );
    }
}

#[test]
fn without_the_mark_a_message_inside_the_prompt_still_lets_the_command_end() {
    let answer = "\r\none\r\nroot@b:~# ";
    for at in 0..answer.len() {
        let answer = format!("{}{MESSAGE}\r\n{}", &answer[..at], &answer[at..]);
        replay("auto", Device::showing("root@b:~# ").on("ls\r", &answer), |wire| {
            let result = wire.send("ls");
            assert_eq!(
                [&result["output"], &result["state"], &result["logs"]],
                ["one", "prompt", MESSAGE],
                "{answer:?}"
            );
        });
    }
}

#[test]
fn a_message_after_the_prompt_does_not_hide_it() {
    replay("auto", Device::showing(format!("~ # {MESSAGE}\r\n")).on("ls\r", "\r\na\r\n~ # "), |wire| {
        assert_eq!(wire.output("ls"), "a");
    });
}

#[test]
fn dmesgs_own_lines_stay_output() {
    let lines = "[    0.000000] Linux version 6.1.0\r\n[    1.500000] Kernel panic - not syncing: quoted";
    replay_marked(
        |device| device.on("dmesg\r", format!("\r\n{lines}\r\n{}", Device::marked_prompt(0))),
        |wire| {
            assert_eq!(wire.output("dmesg"), lines.replace('\r', ""));
            assert!(wire.alerts().is_empty());
        },
    );
}

#[test]
fn lines_that_may_be_either_make_the_result_uncertain() {
    replay_marked(
        |device| device.on("cat saved\r", format!("\r\n{MESSAGE}\r\n{}", Device::marked_prompt(0))),
        |wire| assert!(wire.send("cat saved")["uncertain"].is_string()),
    );
}

#[test]
fn zephyrs_repaint_is_one_log_line_and_one_prompt() {
    let repaint = "\x1b[8D\x1b[J<inf> app: hi\r\nuart:~$ ";
    let device = Device::showing(format!("uart:~$ {repaint}"))
        .on("kernel uptime\r", "\r\n[00:00:01.000,000] <wrn> net: down\r\nUptime: 5 ms\r\nuart:~$ ");
    replay("zephyr", device, |wire| {
        wire.idle(1.0);
        assert_eq!(wire.log, ["<inf> app: hi"]);
        let result = wire.send("kernel uptime");
        assert_eq!([&result["output"], &result["logs"]], ["Uptime: 5 ms", "[00:00:01.000,000] <wrn> net: down"]);
    });
}

#[test]
fn a_repaint_in_the_middle_of_typing_is_no_changed_echo() {
    let mut device = Device::showing("uart:~$ ").on("help\r", "\r\nnone\r\nuart:~$ ");
    device.interjections.push((2, "\x1b[10D\x1b[J<inf> app: hi\r\nuart:~$ he"));
    replay("zephyr", device, |wire| {
        assert_eq!(wire.output("help"), "none");
        assert_eq!(wire.sent_text(), "help\r");
    });
}

#[test]
fn crashes_and_reboots_are_called_out_by_their_first_line() {
    for (kind, first, second) in [
        (Kind::Crash, "[    9.000000] Kernel panic - not syncing: Attempted to kill init!", "[    9.100000] CPU: 0"),
        (
            Kind::Crash,
            "[    9.000000] Unable to handle kernel NULL pointer dereference",
            "[    9.100000] Internal error: Oops: 5",
        ),
        (Kind::Crash, "Guru Meditation Error: Core  0 panic'ed (LoadProhibited).", "Core 0 register dump:"),
        (Kind::Crash, "[00:00:02.000,000] <err> os: >>> ZEPHYR FATAL ERROR 0: CPU exception", "Halting system"),
        (Kind::Crash, "***** HARD FAULT *****", "HardFault_Handler"),
        (Kind::Reboot, "U-Boot SPL 2023.01 (Jan 01 2023)", "U-Boot 2023.01 (Jan 01 2023)"),
        (Kind::Reboot, "rst:0xc (SW_CPU_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)", "configsip: 0"),
        (Kind::Reboot, "*** Booting Zephyr OS build v3.5.0 ***", ""),
    ] {
        replay("auto", Device::showing(format!("before\r\n{first}\r\n{second}\r\n")), |wire| {
            wire.idle(1.0);
            let alerts = wire.alerts();
            let found: Vec<_> = alerts.iter().map(|alert| (alert.kind, alert.line.as_str(), alert.from)).collect();
            assert_eq!(found, [(kind, first, "before\n".len() as u64)]);
        });
    }
}

#[test]
fn a_login_is_told_though_a_message_is_arriving_behind_it_when_its_silence_ends() {
    for start in (0..300).step_by(10) {
        replay_cut([0], "auto", Device::showing(""), |wire| {
            wire.prints("[    1.726010] Run /init as init process\r\n\r\n");
            wire.prints_after(Duration::ZERO, "board login: ");
            wire.prints_after(Duration::from_millis(start), "[    2.005951] tsc: Refined");
            wire.prints_after(Duration::from_millis(50), " TSC clocksource calibration\r\n");
            wire.idle(0.001);
            finish(wire.await_verdict()).unwrap();
            assert_eq!(wire.observer(|observer| observer.state()), State::Login, "{start}");
        });
    }
}
