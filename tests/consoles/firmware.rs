//! How firmware fails and boots.

use std::time::Duration;

use serde_json::json;
use uartist::console::conversation::Wire;
use uartist::console::conversation::command::Command;
use uartist::console::observer::Alert;
use uartist::console::profile::OnError;
use uartist::journal::event::AlertKind;

use crate::device::Device;
use crate::replay::replay;

const ZEPHYR: &str = "*** Booting Zephyr OS build v3.7.0 ***\r\n";

#[test]
fn mcuboot_and_its_application_are_one_boot_and_each_reason_for_a_reset_is_another() {
    let mcuboot = format!("{ZEPHYR}I: Starting bootloader\r\nI: Jumping to the first image slot\r\n{ZEPHYR}hello\r\n");
    let esp = "rst:0x1 (POWERON_RESET),boot:0x13\r\nhello\r\nrst:0xc (SW_CPU_RESET),boot:0x13\r\n".to_owned();
    let c3 = "ESP-ROM:esp32c3-api1-20210207\r\nrst:0x3 (RTC_SW_SYS_RST),boot:0xe\r\nhello\r\n".repeat(2);
    for (profile, text) in [("auto", mcuboot.repeat(2)), ("auto", esp), ("arduino", c3)] {
        replay(profile, Device::showing(&text), |wire| {
            wire.idle(1.0);
            assert_eq!(wire.alerts().len(), 2, "{text}");
        });
    }
}

#[test]
fn a_boot_is_timed_from_its_first_banner_and_not_from_the_old_systems_farewell() {
    replay(
        "auto",
        Device::showing("reboot: Restarting system\r\n⏸⏸Booting Linux on physical CPU 0x0\r\n"),
        |wire| {
            wire.idle(3.0);
            let began = wire.observer(|observer| observer.boots.alerts.boot_began_at()).unwrap();
            assert_eq!((began - wire.alerts()[0].at).as_secs(), 2);
        },
    );
}

#[test]
fn the_registers_before_zephyrs_fatal_error_are_in_its_report() {
    let lines = ["r3/a4:  0x00000000 r14/lr:  0x000003c1", "Faulting instruction address (r15/pc): 0x00000476"];
    let fatal = ">>> ZEPHYR FATAL ERROR 3: Kernel oops on CPU 0";
    let report: String =
        [lines[0], lines[1], fatal].map(|line| format!("[00:00:02.000,000] <err> os: {line}\r\n")).concat();
    replay("auto", Device::showing(format!("{ZEPHYR}hello\r\n{report}")), |wire| {
        wire.idle(1.0);
        assert_eq!(wire.alerts()[1].report, report.trim_end().replace('\r', ""));
    });
}

#[test]
fn a_traceback_is_a_crash_only_if_it_ends_the_boards_own_program_unasked() {
    for (first, last, is_crash) in [
        ("main.py", "NameError: name 'pin' isn't defined", true),
        ("boot.py", "KeyError: 3", true),
        ("main.py", "KeyboardInterrupt: ", false),
        ("<stdin>", "OSError: 5", false),
    ] {
        let frames = format!("  File \"{first}\", line 3, in <module>\r\n  File \"main.py\", line 9, in run\r\n");
        let text = format!("Traceback (most recent call last):\r\n{frames}{last}\r\n>>> ");
        replay("auto", Device::showing(text), |wire| {
            wire.idle(1.0);
            let is_named =
                |alert: &Alert| alert.kind == AlertKind::Crash && alert.line == last && alert.report.contains("line 3");
            assert_eq!(Vec::from_iter(wire.alerts().iter().map(is_named)), Vec::from_iter(is_crash.then_some(true)));
        });
    }
}

#[test]
fn a_block_stops_at_an_rtos_shells_error() {
    for (profile, prompt, error) in
        [("zephyr", "uart:~$ ", "nope: command not found"), ("esp-idf", "esp32> ", "Unrecognized command")]
    {
        replay(profile, Device::showing(prompt).on("nope\r", format!("\r\n{error}\r\n{prompt}")), |wire| {
            wire.idle(1.0);
            let mut command = Command::new("nope\nerase", Duration::from_secs(8));
            command.on_error = Some(OnError::Stop);
            let result = wire.run(&command);
            assert_eq!([&result["code"], &result["failed_lines"]], [&json!("incomplete"), &json!([1])]);
        });
    }
}

#[test]
fn a_program_that_fails_under_linux_has_not_crashed_the_board() {
    let failure = "terminate called after throwing an instance of 'int'\r\n";
    replay("auto", Device::showing(format!("Booting Linux on physical CPU 0x0\r\n{failure}")), |wire| {
        wire.idle(1.0);
        assert_eq!(Vec::from_iter(wire.alerts().iter().map(|alert| alert.kind)), [AlertKind::Reboot]);
    });
}
