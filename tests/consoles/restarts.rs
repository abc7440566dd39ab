//! Devices that crash or boot in the middle of a command.

use std::time::Duration;

use uartist::console::conversation::Wire;
use uartist::journal::event::{Event, Side};

use crate::device::Device;
use crate::replay::{replay, replay_marked, send_within};

#[test]
fn a_kernel_line_that_ends_like_a_banner_is_a_log_line() {
    replay_marked(
        |device| device,
        |wire| {
            wire.prints("[  100.000000] eth0: tx timeout, resetting ...\r\n");
            wire.idle(1.0);
            assert!(wire.alerts().is_empty() && wire.observer(|observer| observer.far_side()) == Side::MarkedShell);
        },
    );
}

#[test]
fn a_crash_ends_the_command_when_its_report_has_and_gets_no_ctrl_c() {
    let panic = "\r\n[   9.000000] Kernel panic - not syncing: sysrq\r\n[   9.000100] Call Trace:\r\n";
    let guru = "\r\nGuru Meditation Error: Core 0 panic'ed\r\nBacktrace: 0x4001\r\nrst:0xc (SW_CPU_RESET)\r\nesp> ";
    let abort = "\r\n\"Synchronous Abort\" handler, esr 0x96000004\r\nelr: 00008\r\nresetting ...\r\n⏸=> ";
    for (prompt, answer, report) in [
        ("~ # ", panic, "[   9.000100] Call Trace:"),
        ("esp> ", guru, "Backtrace: 0x4001"),
        ("=> ", abort, "elr: 00008"),
    ] {
        replay("auto", Device::showing(prompt).on("go\r", answer), |wire| {
            let result = wire.send("go\nnext");
            assert!(result["code"] == "crashed" && result["uncertain"].is_null(), "{result}");
            assert_eq!(wire.alerts()[0].report, report);
            assert!(wire.sent_text() == "go\r" && wire.took < Duration::from_secs(1));
        });
    }
}

#[test]
fn a_shell_that_outlives_an_oops_returns_its_exit_code() {
    let answer = format!("\r\n[   9.000000] Oops: 0002 [#1]\r\nKilled\r\n{}", Device::marked_prompt(137));
    replay_marked(
        |device| device.on("insmod a.ko\r", answer),
        |wire| {
            wire.prints("[   8.900000] sync\r\n");
            assert_eq!(wire.send("insmod a.ko")["exit_code"], 137);
            assert_eq!(wire.alerts().len(), 1);
        },
    );
}

#[test]
fn a_panic_without_timestamps_is_believed_once_ctrl_c_brings_nothing() {
    replay_marked(
        |device| device.on("./load\r", "\r\nKernel panic - not syncing: Fatal exception\r\n"),
        |wire| assert_eq!(wire.send("./load")["code"], "crashed"),
    );
}

#[test]
fn a_board_that_hangs_after_its_panic_is_said_to_need_a_reset() {
    replay_marked(
        |device| device.on("./load\r", "\r\n[   9.000000] Kernel panic - not syncing: Fatal exception\r\n"),
        |wire| {
            assert_eq!(wire.send("./load")["code"], "crashed");
            wire.device.is_silent = true;
            let result = wire.send("uname");
            assert!(result["message"].as_str().unwrap().contains("has crashed"), "{result}");
            assert_eq!(wire.device.ran, ["mark", "./load"]);
        },
    );
}

#[test]
fn a_crash_report_is_whole_though_the_prompt_is_drawn_after_each_line() {
    let prompt = "\x1b[1;32muart:~$ \x1b[m";
    let lines = [
        "***** MPU FAULT *****",
        "Faulting instruction address (r15/pc): 0x00000420",
        ">>> ZEPHYR FATAL ERROR 19: Unknown error on CPU 0",
        "Halting system",
    ];
    let draw = |line| format!("\x1b[8D\x1b[J[00:00:01.000,000] \x1b[1;31m<err> os: {line}\x1b[0m\r\n{prompt}");
    let report = lines.map(draw).concat();
    let idle = Device::showing(format!("*** Booting Zephyr OS build v3.6.0 ***\r\n{prompt}"));
    for is_in_command in [false, true] {
        let device = if is_in_command { idle.clone().on("boom\r", format!("\r\n{report}")) } else { idle.clone() };
        replay("auto", device, |wire| {
            wire.idle(1.0);
            if is_in_command {
                assert_eq!(wire.send("boom")["code"], "crashed");
            } else {
                wire.prints(&report);
                wire.idle(1.0);
            }
            let alerts = wire.alerts();
            let [_boot, crash] = &alerts[..] else { panic!("{alerts:?}") };
            assert!(lines[1..].iter().all(|line| crash.report.contains(line)), "{crash:?}");
        });
    }
}

#[test]
fn a_task_watchdog_is_a_crash_only_if_it_aborts() {
    let fault = "E (5310) task_wdt: Task watchdog got triggered.\r\nE (5310) task_wdt:  - IDLE0 (CPU 0)\r\n";
    let backtrace = "Backtrace: 0x400d1234:0x3ffb0000";
    for (last, kinds) in [("task_wdt: Aborting.", "[Fault, Crash]"), ("ota: Aborting.", "[Fault]")] {
        replay("auto", Device::showing(format!("{fault}E (5310) {last}\r\n\r\n{backtrace}\r\n")), |wire| {
            wire.idle(1.0);
            let alerts = wire.alerts();
            assert_eq!(format!("{:?}", alerts.iter().map(|alert| alert.kind).collect::<Vec<_>>()), kinds);
            assert!(alerts.last().unwrap().report.contains(backtrace), "{alerts:?}");
        });
    }
}

#[test]
fn a_panic_behind_a_full_screen_program_is_logged() {
    let message = "[   9.000000] Kernel panic - not syncing: sysrq";
    replay("auto", Device::showing(format!("\x1b[?1049h\x1b[3;3Hmenu{message}\r\n")), |wire| {
        wire.idle(1.0);
        assert_eq!(wire.log, [message]);
    });
}

#[test]
fn a_reboot_is_doubted_only_if_it_was_abrupt() {
    let boot = "U-Boot 2024.01\r\n⏸Starting kernel ...\r\n⏸board login: ";
    for (farewell, is_doubted) in [("[   9.000000] reboot: Restarting system\r\n", false), ("", true)] {
        replay_marked(
            |device| device.on("./update\r", format!("\r\n{farewell}⏸{boot}")),
            |wire| {
                let result = wire.send("./update");
                assert!(result["state"] == "login" && result["uncertain"].is_string() == is_doubted, "{result}");
            },
        );
    }
}

#[test]
fn the_height_of_the_prompt_is_learned_anew_after_a_boot() {
    let prompt = "[root@board ~]\r\n# ";
    let device = Device::showing("root@board:~# ")
        .on("id -u\r", "\r\n0\r\nroot@board:~# ")
        .on("id -u\r", format!("\r\n0\r\n{prompt}"))
        .on(" \r", format!("\r\n{prompt}"));
    replay("auto", device, |wire| {
        assert_eq!(wire.output("id -u"), "0");
        wire.prints(format!(
            "\r\nU-Boot 2024.01 (Jan 08 2024)\r\n⏸[    0.000000] Linux version 6.6.30 (a@b)\r\n⏸{prompt}"
        ));
        wire.idle(3.0);
        assert_eq!(wire.output("id -u"), "0");
    });
}

#[test]
fn a_countdown_that_begins_while_a_line_is_typed_gets_no_more_keys() {
    let script = |mut device: Device| {
        device.interjections =
            vec![("mark\rtr".len(), "\r\n\r\nU-Boot 2027.01\r\n\r\nHit any key to stop autoboot:  2 ")];
        device.loses = vec!["mark\rtru".len(), "mark\rtrue".len()];
        device
    };
    replay_marked(script, |wire| {
        assert_eq!(wire.send("true")["code"], "echo_mismatch");
        assert_eq!(wire.alerts().len(), 1);
        assert_eq!(send_within(wire, "true", 2)["code"], "busy");
        assert_eq!(wire.sent_text(), "true");
    });
}

#[test]
fn a_bootloader_that_was_seen_before_an_unplug_is_not_taken_to_be_there_after_it() {
    for (prompt, side) in [("# ", Side::Shell), ("=> ", Side::Bootloader)] {
        replay("auto", Device::showing("# "), |wire| {
            wire.idle(1.0);
            wire.prints("\r\nU-Boot 2024.01 (Jan 08 2024)\r\nHit any key to stop autoboot:  1 ");
            wire.idle(0.2);
            wire.record(Event::Unplugged);
            wire.prints(format!("⏸Welcome\r\n{prompt}"));
            wire.idle(3.0);
            assert_eq!(wire.observer(|observer| observer.far_side()), side);
        });
    }
}

#[test]
fn a_prompt_that_a_boot_lands_on_is_none_any_more() {
    replay_marked(
        |device| device,
        |wire| {
            wire.prints("[    0.000000] Linux version 6.1.0\r\n[    0.000000] Command line: console=ttyS0\r\n");
            wire.idle(5.0);
            assert!(
                wire.observer(|observer| observer.is_booting() && observer.state() == uartist::console::State::Running)
            );
        },
    );
}
