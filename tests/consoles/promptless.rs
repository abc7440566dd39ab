//! Modems, instruments, printers and sketches, which show no prompt.

use std::time::Duration;

use serde_json::json;
use uartist::console::Observer;
use uartist::console::conversation::Wire;
use uartist::journal::event::Options;

use crate::device::Device;
use crate::replay::{Replay, replay};

fn device_of(wire: &Replay) -> String {
    wire.observer(|observer| observer.device().to_owned())
}

#[test]
fn a_bare_return_ends_a_line_if_the_profile_says_so() {
    let device = Device::without_echo().on("W\n", "weight=10.5\rweight=11.5\r\nerr\r");
    replay("auto", device, |wire| {
        let profiles = json!({ "scale": { "base": "arduino", "received_line_ending": "CR" } });
        let profiles = profiles.as_object().unwrap().clone();
        wire.configure(Options { device: Some("scale".into()), profiles, ..Options::default() });
        assert_eq!(wire.output("W"), "weight=10.5\nweight=11.5\nerr");
        assert_eq!(wire.log, ["weight=10.5", "weight=11.5", "err"]);
    });
}

#[test]
fn lines_that_cover_each_other_are_noticed_and_progress_is_not() {
    for (printed, is_noticed) in [("weight=10.5\rweight=11.5\rerr\r", true), ("10%\r20%\r30%\r", false)] {
        replay("auto", Device::showing(printed), |wire| {
            wire.idle(1.0);
            assert_eq!(wire.observer(Observer::prints_over_its_lines), is_noticed);
        });
    }
}

#[test]
fn the_line_after_a_modems_header_belongs_to_it() {
    let device = Device::without_echo()
        .on("AT+CMGL\r", "\r\n+CMGL: 1,\"REC READ\"\r\nOK\r\n+CMGL: 2,\"REC READ\"\r\nRING\r\n\r\nOK\r\n")
        .on("AT+CSQ\r", "\r\n+CMT: \"+4912\",,\"24/01/01\"\r\n4711\r\n\r\n+CSQ: 20,0\r\n\r\nOK\r\n");
    replay("at", device, |wire| {
        assert_eq!(wire.output("AT+CMGL"), "+CMGL: 1,\"REC READ\"\nOK\n+CMGL: 2,\"REC READ\"\nRING\nOK");
        let result = wire.send("AT+CSQ");
        assert_eq!([&result["output"], &result["logs"]], ["+CSQ: 20,0\nOK", "+CMT: \"+4912\",,\"24/01/01\"\n4711"]);
    });
}

#[test]
fn a_late_echo_is_not_the_answer_to_the_next_query() {
    replay("scpi", Device::without_echo().on("VOLT 1\n", ""), |wire| {
        assert_eq!(wire.output("VOLT 1"), "");
        wire.prints_after(Duration::from_millis(250), "VOLT 1\r\n");
        wire.prints_after(Duration::from_millis(50), "VOLT?\r\n1.000\r\n");
        assert_eq!(wire.output("VOLT?"), "1.000");
    });
}

#[test]
fn a_printers_acknowledgement_does_not_end_its_answer() {
    let device = Device::without_echo().on("M105\n", "ok 1\r\nT:21.0 B:20.5\r\n").on("M114\n", "ok 2\r\nX:0 Y:0\r\n");
    replay("gcode", device, |wire| {
        assert_eq!([wire.output("M105"), wire.output("M114")], ["ok 1\nT:21.0 B:20.5", "ok 2\nX:0 Y:0"]);
    });
}

#[test]
fn no_answer_is_awaited_that_never_comes() {
    let marlin = Device::without_echo().on("; a comment\n", "").on("G21\n", "ok\r\n");
    replay("gcode", marlin, |wire| assert_eq!([wire.output("; a comment"), wire.output("G21")], ["", "ok"]));
    let grbl = Device::without_echo().on("; a comment\n", "ok\r\n").on("G1 X999\n", "ALARM:2\r\n");
    replay("gcode", grbl, |wire| {
        assert_eq!(wire.output("; a comment"), "ok");
        assert_eq!(wire.send("G1 X999\nG1 Z-5")["code"], "incomplete");
    });
    replay("scpi", Device::without_echo().on("TEXT \"ready?\"\n", ""), |wire| {
        assert_eq!(wire.output("TEXT \"ready?\""), "");
        assert!(wire.took.is_zero());
    });
}

#[test]
fn a_key_that_would_hold_the_feed_is_refused_in_a_comment() {
    let mut greeting = Device::without_echo();
    greeting.greeting = "\r\nGrbl 1.1h ['$' for help]\r\n".into();
    for (profile, device) in [
        ("grbl", Device::without_echo()),
        ("gcode", Device::without_echo()),
        ("gcode", greeting.clone()),
        ("auto", greeting),
    ] {
        replay(profile, device, |wire| {
            for command in ["G1 X1 (careful!)", "G1 X1 ; why?"] {
                assert_eq!(wire.send(command)["code"], "invalid_argument", "{profile}");
            }
            assert!(wire.sent.is_empty());
        });
    }
    replay("gcode", Device::without_echo().on("M117 Done!\n", "ok\r\n"), |wire| {
        assert_eq!(wire.output("M117 Done!"), "ok")
    });
}

#[test]
fn auto_finds_the_family_from_the_first_command_and_its_answer() {
    for (family, command, ending, answer, output) in [
        ("at", "AT+CSQ", "\r", "\r\n+CSQ: 20,0\r\n\r\nOK\r\n", "+CSQ: 20,0\nOK"),
        ("gcode", "G21", "\n", "ok\r\n", "ok"),
        ("scpi", "*IDN?", "\n", "Acme,PSU,1,1.0\n", "Acme,PSU,1,1.0"),
    ] {
        for is_silent in [true, false] {
            let line = format!("{command}{ending}");
            let answer = if is_silent { answer.to_owned() } else { format!("\r\n{answer}") };
            let mut device = Device::default().on(&line, &answer).on(&line, &answer);
            device.is_silent = is_silent;
            replay("auto", device, |wire| {
                assert_eq!(wire.output(command), output);
                assert!(wire.took.as_secs() < 2);
                assert_eq!(wire.output(command), output);
                assert!(wire.took.as_millis() < 200);
                assert_eq!((device_of(wire), wire.sent_text()), (family.into(), line.repeat(2)));
            });
        }
    }
}

#[test]
fn an_unknown_device_without_a_prompt_gets_advice_and_no_ctrl_c() {
    let device = Device::without_echo().on("led on\r", "LED is on\r\n").on("led off\r", "LED is off\r\n");
    replay("auto", device, |wire| {
        let result = wire.send("led on");
        assert!(
            result["output"] == "LED is on" && result["uncertain"].as_str().unwrap().contains("`device`"),
            "{result}"
        );
        assert!(wire.took.as_secs() < 2);
        assert_eq!(wire.output("led off"), "LED is off");
        assert!(wire.took.as_millis() < 200 && !wire.sent.contains(&0x03));
    });
}

#[test]
fn a_feed_hold_goes_out_alone_and_waits_for_nothing() {
    replay("grbl", Device::without_echo(), |wire| {
        assert_eq!([wire.output("!"), wire.output("~")], ["", ""]);
        assert_eq!(wire.sent_text(), "!~");
    });
}

#[test]
fn a_sketch_that_answers_late_for_lack_of_a_line_feed_gets_one_from_then_on() {
    let device = Device::without_echo().on("ping\r", "⏸pong\r\n").on("ping\n", "pong\r\n");
    replay("auto", device, |wire| {
        assert_eq!(wire.send("ping")["output"], "pong");
        assert_eq!((wire.output("ping"), device_of(wire)), ("pong".into(), "arduino".into()));
    });
}

#[test]
fn a_sketch_that_streams_is_neither_timed_out_nor_interrupted() {
    replay("auto", Device::without_echo().on("stop\n", ""), |wire| {
        wire.prints("t=20\r\n⏯".repeat(60));
        let result = wire.send("stop");
        assert!(result["status"] == "ok" && wire.sent_text() == "stop\n", "{result}");
    });
}

#[test]
fn an_instruments_block_is_read_by_its_length() {
    let device = Device::without_echo()
        .on("CURV?\n", "#212abc\ndef\nghij\n")
        .on("CURV?\n", "#16a\n\nbc\n\n")
        .on("VOLT?\n", "#H1F\n");
    replay("scpi", device, |wire| {
        let answers = [wire.output("CURV?"), wire.output("CURV?"), wire.output("VOLT?")];
        assert_eq!(answers.each_ref().map(|answer| answer.trim_end()), ["#212abc\ndef\nghij", "#16a\n\nbc", "#H1F"]);
    });
}

#[test]
fn a_query_waits_for_the_end_of_a_long_answer() {
    let rows = "1,2,3\n⏯".repeat(100);
    replay("scpi", Device::without_echo().on("DATA?\n", &rows), |wire| {
        wire.send("DATA?");
        wire.idle(1.0);
        assert_eq!((&wire.send("VOLT?")["code"], wire.sent_text()), (&json!("busy"), "DATA?\n".into()));
    });
}

#[test]
fn a_device_that_has_never_sent_a_line_feed_has_its_lines_ended_by_returns() {
    replay("scpi", Device::without_echo().on("VOLT?\n", "1.5\r").on("CURR?\n", "0.25\r"), |wire| {
        assert_eq!([wire.output("VOLT?"), wire.output("CURR?")], ["1.5", "0.25"]);
    });
    replay("auto", Device::showing("cli> ").on("list\r", "\rone\rtwo\rcli> "), |wire| {
        assert_eq!(wire.output("list"), "one\ntwo");
    });
}

#[test]
fn a_modems_other_endings_prompts_and_late_news_are_known() {
    let device = Device::without_echo()
        .on("AT+CIPSHUT\r", "\r\nSHUT OK\r\n")
        .on("AT+CIPCLOSE=1\r", "\r\n1, CLOSE OK\r\n")
        .on("AT+CSQ\r", "\r\n^RSSI:9\r\n\r\nCONNECT OK\r\n\r\n+QMTRECV: 0,1\r\n\r\n+CSQ: 20,0\r\n\r\nOK\r\n")
        .on("AT+HTTPDATA=2,1000\r", "\r\nDOWNLOAD\r\n")
        .on("AT+USOWR=0,2\r", "\r\n@");
    replay("at", device, |wire| {
        assert_eq!([wire.output("AT+CIPSHUT"), wire.output("AT+CIPCLOSE=1")], ["SHUT OK", "1, CLOSE OK"]);
        let result = wire.send("AT+CSQ");
        assert_eq!([&result["output"], &result["logs"]], ["+CSQ: 20,0\nOK", "^RSSI:9\nCONNECT OK\n+QMTRECV: 0,1"]);
        assert_eq!(wire.output("AT+HTTPDATA=2,1000"), "DOWNLOAD");
        assert_eq!(wire.send("AT+USOWR=0,2")["state"], "question");
    });
}
