//! Typing safely.

use std::time::Duration;

use uartist::console::conversation::Wire;
use uartist::console::conversation::command::Command;

use crate::device::Device;
use crate::replay::replay;

#[test]
fn uboot_never_gets_an_empty_line() {
    for profile in ["auto", "uboot"] {
        let device = Device::showing("=> ").on("sf erase\r", "\r\nok\r\n=> ").on("md 0\r", "\r\n00\r\n=> ");
        replay(profile, device, |wire| {
            assert_eq!(wire.send("")["code"], "invalid_argument");
            assert_eq!(wire.output("sf erase\r\n\r\nmd 0\n"), "ok\n00");
            assert_eq!(wire.sent_text(), "sf erase\rmd 0\r");
        });
    }
}

#[test]
fn each_line_waits_for_the_prompt_after_the_one_before() {
    let device = Device::showing("=> ").on("sleep 20\r", "\r\n").on("\x03", "=> ");
    replay("uboot", device, |wire| {
        let result = wire.send("sleep 20\nsaveenv");
        assert!(result["message"].as_str().unwrap().contains("not sent"), "{result}");
        assert_eq!(wire.device.ran, ["sleep 20"]);
    });
}

#[test]
fn a_command_that_the_device_cuts_never_runs() {
    for limit in [64, 80, 1000] {
        let mut device = Device::showing("fw>");
        device.line_limit = Some(limit);
        replay("auto", device, |wire| {
            assert_eq!(wire.send(&format!("rm -r /{}", "d".repeat(limit)))["code"], "echo_mismatch");
            assert!(wire.device.ran.is_empty());
        });
    }
}

#[test]
fn lost_characters_are_erased_and_typed_again() {
    for loses in [vec![1], vec![1, 2, 3], vec![4], vec![9], vec![3, 14]] {
        let mut device = Device::showing("~ # ").on("rm /tmp/a\r", "\r\n~ # ");
        device.loses = loses;
        replay("auto", device, |wire| {
            assert_eq!(wire.output("rm /tmp/a"), "");
            assert_eq!(wire.device.ran, ["rm /tmp/a"]);
        });
    }
}

#[test]
fn noise_that_the_device_took_for_typing_is_erased_first() {
    let mut device = Device::showing("~ # ").on("ls\r", "\r\na\r\n~ # ");
    device.key(b'x');
    replay("auto", device, |wire| {
        wire.idle(1.0);
        wire.prints("x");
        assert_eq!(wire.output("ls"), "a");
        assert_eq!(wire.device.ran, ["ls"]);
    });
}

#[test]
fn noise_is_erased_also_where_the_prompt_follows_output() {
    let device = Device::showing("~ # ").on("printf a\r", "\r\na~ # ").on("ls\r", "\r\nb\r\n~ # ");
    replay("auto", device, |wire| {
        assert_eq!(wire.output("printf a"), "a");
        wire.device.key(b'x');
        wire.prints("x");
        assert_eq!(wire.output("ls"), "b");
        assert_eq!(wire.device.ran, ["printf a", "ls"]);
    });
}

#[test]
fn a_key_that_opens_help_or_completes_stops_the_command() {
    let mut help = Device::showing("R#");
    help.interjections.push((8, "\r\nLINE  Up to 240 characters\r\n\r\nR#desc ok"));
    let mut completion = Device::showing("> ");
    completion.interjections.push((5, "tc/"));
    for (device, command) in [(help, "desc ok?"), (completion, "rm e\tx")] {
        replay("auto", device, |wire| {
            let result = wire.send(command);
            assert_eq!(result["code"], "echo_mismatch", "{result}");
            assert!(wire.device.ran.is_empty());
        });
    }
}

#[test]
fn a_device_that_does_not_echo_still_works() {
    let mut device = Device::showing("cli> ").on("get a\r", "1\r\ncli> ").on("get b\r", "\r\n2\r\ncli> ");
    device.is_silent = true;
    replay("auto", device, |wire| {
        assert_eq!([wire.output("get a"), wire.output("get b")], ["1", "2"]);
        assert_eq!(wire.sent_text(), "get a\rget b\r");
    });
}

#[test]
fn delays_pace_characters_and_lines() {
    replay("auto", Device::showing("R>").on("abcde\r", "\r\nR>").on("fghij\r", "\r\nR>"), |wire| {
        wire.idle(1.0);
        let (char_delay, line_delay) = (Some(Duration::from_millis(10)), Some(Duration::from_millis(300)));
        let command = Command { char_delay, line_delay, ..Command::new("abcde\nfghij", Duration::from_secs(1)) };
        assert_eq!(wire.run(&command)["state"], "prompt");
        assert!((400..450).contains(&wire.took.as_millis()), "{:?}", wire.took);
    });
}

#[test]
fn esp_idfs_queries_are_answered_from_the_emulator() {
    replay("esp-idf", Device::showing("\x1b[5n\r\n\x1b[6n\x1b[999C\x1b[6n\x1b[79Desp> "), |wire| {
        wire.idle(1.0);
        assert_eq!(wire.replies, "\x1b[0n\x1b[2;1R\x1b[2;80R");
        assert_eq!(wire.observer(|observer| observer.prompt().map(str::to_owned)).unwrap(), "esp> ");
    });
}

#[test]
fn what_comes_between_two_lines_is_reported() {
    replay("auto", Device::showing("$ ").on("a\r", "\r\n$ ⏸link up\r\n$ ").on("b\r", "\r\n$ "), |wire| {
        wire.idle(1.0);
        let line_delay = Some(Duration::from_secs(2));
        let result = wire.run(&Command { line_delay, ..Command::new("a\nb", Duration::from_secs(1)) });
        assert_eq!([&result["output"], &result["logs"]], ["", "link up"]);
    });
}

#[test]
fn a_command_whose_echo_stays_away_is_uncertain() {
    let device = Device::showing("$ ").on("a\r", "\r\n$ ").on(" \r", "$ ").on("bc\r", "$ ");
    replay("auto", device, |wire| {
        wire.output("a");
        wire.device.is_silent = true;
        let result = wire.send("bc");
        assert!(result["uncertain"].as_str().unwrap().contains("not echoed"), "{result}");
    });
}

#[test]
fn a_pager_that_wants_enter_gets_it() {
    let pager = "--Type <RET> for more, q to quit, c to continue without paging--";
    let device = Device::showing("(gdb) ").on("info\r", format!("\r\na\r\n{pager}")).on("\r", "\r\nb\r\n(gdb) ");
    replay("auto", device, |wire| assert_eq!(wire.output("info"), "a\nb"));
}

#[test]
fn an_echo_that_comes_back_altered_is_noticed() {
    let device = Device::showing("$ ").on("a\r", "\r\n$ ").on(" \r", "$ ").on("bc\r", "$ ").on("rm a\r", "\r\n$ ");
    replay("auto", device, |wire| {
        wire.output("a");
        wire.device.is_silent = true;
        wire.send("bc");
        (wire.device.is_silent, wire.device.loses) = (false, vec![wire.sent.len() + "rm ab".len()]);
        let result = wire.send("rm ab");
        assert!(result["uncertain"].as_str().unwrap().contains("echoes again"), "{result}");
    });
}
