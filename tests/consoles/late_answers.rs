//! Answers that come late or never, on devices without a prompt.

use std::time::Duration;

use uartist::console::Author;

use crate::device::Device;
use crate::replay::{replay, send_within};

#[test]
fn a_late_answer_goes_to_the_command_that_is_owed_it() {
    let device = Device::without_echo().on("G4 P3\n", "⏸⏸⏸ok\r\n").on("G999\n", "error:20\r\n").on("G21\n", "ok\r\n");
    replay("gcode", device, |wire| {
        assert_eq!(send_within(wire, "G4 P3", 1)["code"], "timeout");
        assert_eq!(send_within(wire, "G4 P3", 1)["code"], "busy");
        assert_eq!([wire.output("G999"), wire.output("G21")], ["error:20", "ok"]);
    });
}

#[test]
fn an_answer_that_comes_after_its_command_was_given_up_is_still_not_the_next_ones() {
    let device = Device::without_echo().on("G4 P9\n", "⏸⏸⏸⏸⏸⏸⏸⏸⏸ok\r\n").on("G999\n", "error:20\r\n");
    replay("gcode", device, |wire| {
        assert_eq!(send_within(wire, "G4 P9", 1)["code"], "timeout");
        assert_eq!(wire.output("G999"), "error:20");
    });
}

#[test]
fn an_answer_that_never_comes_costs_one_doubt() {
    let device =
        Device::without_echo().on("WRONG?\n", "").on("VOLT?\n", "5\n").on("CURR?\n", "1\n").on("VOLT?\n", "6\n");
    replay("scpi", device, |wire| {
        assert_eq!(wire.send("WRONG?")["code"], "timeout");
        let doubted = wire.send("VOLT?");
        assert!(doubted["output"] == "5" && doubted["uncertain"].is_string(), "{doubted}");
        assert_eq!([wire.output("CURR?"), wire.output("VOLT?")], ["1", "6"]);
        assert!(wire.took < Duration::from_millis(50));
    });
}

#[test]
fn a_message_that_began_before_a_command_is_no_part_of_its_answer() {
    replay("gcode", Device::without_echo().on("G21\n", "m End]\r\nok\r\n"), |wire| {
        wire.prints("[MSG:Pg");
        assert_eq!(wire.output("G21"), "ok");
    });
}

#[test]
fn an_answer_whose_last_line_a_timeout_has_split_still_ends() {
    let device = Device::without_echo().on("G999\n", "e").on("G21\n", "ok\r\n");
    replay("gcode", device, |wire| {
        assert_eq!(wire.send("G999")["code"], "timeout");
        wire.prints("rror:20\r\n");
        assert_eq!(wire.output("G21"), "ok");
    });
}

#[test]
fn a_persons_line_that_is_never_answered_does_not_block_a_device_without_a_prompt() {
    replay("gcode", Device::without_echo().on("G21\n", "ok\r\n"), |wire| {
        wire.presses(Author::Person, "M114\n");
        wire.idle(60.0);
        assert_eq!(wire.send("G21")["output"], "ok");
    });
}
