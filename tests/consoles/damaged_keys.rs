//! Cables that lose, double, change or hold up the keys of a line.

use std::time::Duration;

use uartist::console::conversation::Wire;
use uartist::console::conversation::command::Command;

use crate::device::{Device, SHORT_PAUSE};
use crate::replay::{replay, replay_cut, replay_marked};

#[test]
fn a_doubled_last_byte_makes_the_result_uncertain() {
    let answer = format!("7\r\n1277\r\n{}", Device::marked_prompt(0));
    replay_marked(
        |device| device.on("echo 127\r", answer),
        |wire| assert!(wire.send("echo 127")["uncertain"].is_string()),
    );
}

#[test]
fn a_letter_that_became_enter_is_admitted_and_nothing_is_typed_again() {
    let mut device = Device::showing("R>");
    (device.loses, device.interjections) = (vec![6], vec![(7, "\x08 \x08\r\nran\r\nR>o")]);
    replay("auto", device, |wire| {
        let result = wire.send("show foo");
        assert!(result["code"] == "echo_mismatch" && result["uncertain"].is_string(), "{result}");
        assert_eq!(wire.sent_text().matches("show").count(), 1);
    });
}

#[test]
fn a_statement_that_a_stray_enter_left_open_is_cancelled_and_its_prompt_is_not_learnt() {
    let script = |mut device: Device| {
        device.changes = vec![(12, b'\r')];
        device.on("(true;\r", "\r\n> ").on("\x03", format!("^C\r\n{}", Device::marked_prompt(130)))
    };
    replay_marked(script, |wire| {
        let result = wire.send("(true; uname)");
        assert!(result["code"] == "echo_mismatch" && result["uncertain"].is_string(), "{result}");
        assert!(wire.sent_text().ends_with('\x03'), "{:?}", wire.sent_text());
        assert!(wire.observer(|observer| observer.is_shell() && !observer.is_prompt("> ")));
    });
}

#[test]
fn a_line_of_another_program_inside_the_echo_is_a_doubt_and_no_refusal() {
    for key in 1..=7 {
        let mut device = Device::showing("~ # ").on("uname -r\r", "\r\n6.1\r\n~ # ");
        device.interjections.push((key, "hub 1-1: new device\r\n"));
        replay("auto", device, |wire| {
            let result = wire.send("uname -r");
            assert!(result["output"] == "6.1" && result["uncertain"].is_string(), "{result}");
            assert_eq!(wire.sent_text(), "uname -r\r");
        });
    }
}

#[test]
fn firmware_whose_echo_was_turned_off_gets_the_line_once() {
    let device =
        Device::showing("uart:~$ ").on("shell echo off\r", "\r\nuart:~$ ").on("demo ping\r", "\r\npong\r\nuart:~$ ");
    replay("auto", device, |wire| {
        wire.output("shell echo off");
        wire.device.is_silent = true;
        assert_eq!(wire.send("demo ping")["output"], "pong");
        assert_eq!(wire.sent_text(), "shell echo off\rdemo ping\r");
    });
}

#[test]
fn a_last_key_that_became_enter_is_not_made_up_for_by_the_output() {
    let mut device = Device::showing("R>");
    (device.loses, device.interjections) = (vec![10], vec![(9, "\r\nT0021 begins\r\n")]);
    replay("auto", device, |wire| assert_eq!(wire.send("echo T0021")["code"], "echo_mismatch"));
}

#[test]
fn a_doubled_enter_makes_the_result_uncertain() {
    let device = Device::showing("board # ").on("id -u\r", "\r\n0\r\nboard # \r\nboard # ");
    crate::replay::replay_cut([0], "auto", device, |wire| assert!(wire.send("id -u")["uncertain"].is_string()));
}

#[test]
fn a_short_plain_line_that_the_cable_garbles_is_not_respelled() {
    let answer = format!("\r\n0\r\n{}", Device::marked_prompt(0));
    let script = |mut device: Device| {
        device.loses = vec![7];
        device.on("echo $?\r", answer)
    };
    replay_marked(script, |wire| {
        assert_eq!(wire.output("echo $?"), "0");
        assert_eq!(wire.device.ran, ["mark", "echo $?"]);
    });
}

#[test]
fn a_line_inside_the_echo_that_begins_with_the_last_key_may_hide_its_double() {
    let mut device = Device::showing("~ # ").on("echo 10\r", "\r\n100\r\n~ # ");
    device.interjections.push((7, "0ntpd: clock set\r\n"));
    replay("auto", device, |wire| assert!(wire.send("echo 10")["uncertain"].is_string()));
}

#[test]
fn a_doubled_enter_is_noticed_under_a_prompt_of_two_lines() {
    let prompt = "[root@board ~]\r\n# ";
    let device = Device::showing(prompt)
        .on("id -u\r", format!("\r\n0\r\n{prompt}\r\n{prompt}"))
        .on(" \r", format!("\r\n{prompt}"));
    crate::replay::replay_cut([0], "auto", device, |wire| {
        assert!(wire.send("id -u")["uncertain"].as_str().unwrap().contains("came twice"));
        wire.device = Device::default();
    });
}

#[test]
fn a_command_that_is_left_running_says_that_its_enter_was_not_echoed() {
    let script = |mut device: Device| {
        device.changes = vec![("mark\rmake\r".len(), 0x1D)];
        device
    };
    replay_marked(script, |wire| {
        let result = wire.run(&Command { leave_running: true, ..Command::new("make", Duration::from_millis(500)) });
        assert!(result["uncertain"].as_str().unwrap().contains("Enter was never echoed"), "{result}");
    });
}

#[test]
fn a_line_is_not_typed_again_after_its_erase_key_arrived_as_enter() {
    let script = |mut device: Device| {
        device.changes = vec![("mark\rm".len(), b'w'), ("mark\rmake\x15".len(), b'\r')];
        device.on("wake\r", "\r\n").on("\x03", format!("^C\r\n{}", Device::marked_prompt(130)))
    };
    replay_marked(script, |wire| {
        let result = wire.send("make");
        assert!(result["code"] == "echo_mismatch" && result["uncertain"].is_string(), "{result}");
        assert_eq!(wire.device.ran, ["mark", "wake"]);
    });
}

#[test]
fn no_command_follows_an_erase_key_that_readline_took_for_ctrl_c() {
    let script = |device: Device| device.on("\x15", "^C\x1b[?2004l\r\x1b[?2004h~ # ");
    replay_marked(script, |wire| {
        wire.prints("ntpd: clock set\r\n");
        assert_eq!(wire.send("code 7")["code"], "echo_mismatch");
        assert_eq!(wire.device.ran, ["mark"]);
    });
}

#[test]
fn the_output_of_a_cut_line_is_not_taken_for_the_rest_of_its_echo() {
    let script = |mut device: Device| {
        device.changes = vec![("mark\recho ab; echo a".len(), b'\r')];
        device.loses = vec!["mark\recho ab; echo ab".len()];
        device
            .on("echo ab; echo \r", "\x1b[?2004l\r\r\nab cd\r\n")
            .on("\x03", format!("^C\r\n{}", Device::marked_prompt(130)))
    };
    replay_marked(script, |wire| assert_eq!(wire.send("echo ab; echo ab")["code"], "echo_mismatch"));
}

#[test]
fn an_erase_key_that_is_lost_under_another_programs_line_is_sent_again() {
    let script = |mut device: Device| {
        device.loses = vec!["mark\rrm \x0b\x15".len()];
        device.on("true\r", format!("\r\n{}", Device::marked_prompt(0)))
    };
    replay_marked(script, |wire| {
        wire.types_part("rm ");
        wire.prints("ntpd: clock set\r\n");
        assert_eq!(wire.output("true"), "");
        assert_eq!(wire.device.ran, ["mark", "true"]);
    });
}

#[test]
fn a_lost_key_is_not_made_up_for_by_another_programs_line_that_begins_with_it() {
    let script = |mut device: Device| {
        let key = "mark\rrm T".len();
        (device.loses, device.interjections) = (vec![key], vec![(key - 1, "Timer: tick\r\n")]);
        device.on("rm T21\r", format!("\r\n{}", Device::marked_prompt(0)))
    };
    replay_marked(script, |wire| {
        assert_eq!(wire.output("rm T21"), "");
        assert_eq!(wire.device.ran, ["mark", "rm T21"]);
    });
}

#[test]
fn a_program_that_prints_into_every_echo_does_not_keep_a_line_from_running() {
    let script = |mut device: Device| {
        device.draws =
            Some(|line| format!("{}{}", &line[line.len() - 1..], if line == "tr" { "ntpd\r\n" } else { "" }));
        device.on("true\r", format!("\r\n{}", Device::marked_prompt(0)))
    };
    replay_marked(script, |wire| {
        let result = wire.send("true");
        assert!(result["exit_code"] == 0 && result["uncertain"].is_string(), "{result}");
        assert_eq!(wire.device.ran, ["mark", "true"]);
        assert_eq!(wire.sent_text().matches("true").count(), 3);
    });
}

#[test]
fn a_shells_first_line_is_not_entered_unseen_when_its_output_is_paused() {
    let mut device = Device::showing("root@board:~# ").on("\x11", "").on("true\r", "\r\nroot@board:~# ");
    device.loses = (1..=4).collect();
    replay("auto", device, |wire| {
        assert_eq!(wire.output("true"), "");
        assert_eq!(wire.device.ran, ["true"]);
    });
}

#[test]
fn a_stalled_echo_is_not_taken_for_one_that_was_turned_off() {
    let prompt = Device::marked_prompt(0);
    let script = |mut device: Device| {
        // The second try loses a key while nothing comes back.
        device.loses = vec!["mark\rrm a.b\x11\x15\x15rm a.".len()];
        device.on(" \r", format!("\r\n{prompt}")).on("rm a.b\r", format!("\r\n{prompt}"))
    };
    replay_marked(script, |wire| {
        wire.prints_after(Duration::from_secs(3), "");
        assert_eq!(wire.output("rm a.b"), "");
        assert_eq!(wire.device.ran, ["mark", " ", "rm a.b"]);
    });
}

#[test]
fn a_reply_that_was_typed_out_as_a_stall_ended_is_no_part_of_the_line() {
    let prompt = Device::marked_prompt(0);
    let script = |device: Device| {
        let device = device.on(" \r", format!("\r\n\x1b[6n{prompt}^[[3;1R")).on("\x15", "\x08 \x08".repeat(7));
        device.on("rm a.b\r", format!("\r\n{prompt}"))
    };
    replay_marked(script, |wire| {
        wire.prints_after(Duration::from_secs(3), "");
        assert_eq!(wire.output("rm a.b"), "");
    });
}

#[test]
fn a_shell_that_answers_nothing_is_given_no_command() {
    replay_marked(
        |device| device,
        |wire| {
            wire.device.is_silent = true;
            assert_eq!(wire.send("rm a.b")["code"], "echo_mismatch");
            assert_eq!(wire.device.ran, ["mark", " "]);
        },
    );
}

#[test]
fn typing_again_on_a_sluggish_editor_ends_before_a_client_gives_up() {
    let mut device = Device::showing("~ # ").on("true\r", "\r\n~ # ").on("uname\r", "\r\nLinux\r\n~ # ");
    device.loses = vec![8];
    device.draws = Some(|line| SHORT_PAUSE.to_string().repeat(usize::from(line.len() > 260)) + &line[line.len() - 1..]);
    replay_cut([0], "auto", device, |wire| {
        wire.output("true");
        let result = wire.send(&format!("echo {}", "abcdefghi ".repeat(70)));
        assert!(result["message"].as_str().is_some_and(|message| message.contains("too long. Send")), "{result}");
        assert!(wire.took < Duration::from_secs(40), "{:?}", wire.took);
        assert_eq!(wire.output("uname"), "Linux");
        assert_eq!(wire.device.ran, ["true", "uname"]);
    });
}

#[test]
fn no_line_is_typed_behind_one_that_noise_has_entered_between_two_calls() {
    let prompt = format!("\x1b[?2004h{}", Device::marked_prompt(0));
    let device = Device::showing("~ # ").on("mark\r", format!("\r\n{prompt}")).on("\x02", "^B");
    replay("auto", device, |wire| {
        wire.send("mark");
        wire.prints("sleep 99\r\n\x1b[?2004l\r");
        assert_eq!(wire.send("true")["code"], "busy");
        assert!(!wire.device.ran.contains(&"true".into()));
    });
}

#[test]
fn the_damaged_echo_of_a_reply_of_ours_is_doubted() {
    for (echo, is_doubted) in [("^[[8;24;80t", false), ("^[[8;4;80t", true), ("[8;24;80t", true), ("", false)] {
        let answer = format!("\r\n\x1b[18tone\r\n{echo}{}", Device::marked_prompt(0));
        replay_marked(
            |device| device.on("cat a\r", answer),
            |wire| {
                let result = wire.send("cat a");
                assert_eq!(result["uncertain"].is_string(), is_doubted, "{result}");
                assert_eq!(result["output"] != "one", is_doubted, "{result}");
            },
        );
    }
}

#[test]
fn a_line_that_ran_unseen_during_a_stall_is_not_entered_again() {
    let prompt = Device::marked_prompt(0);
    let script = |mut device: Device| {
        // The erase key arrives as Enter, and nothing comes back until the second try is under way.
        device.changes = vec![("mark\rrm a.b\x11\x15".len(), b'\r')];
        device.on("rm a.b\r", format!("\r\n{prompt}")).on("\x03", format!("^C\r\n{prompt}"))
    };
    replay_marked(script, |wire| {
        wire.prints_after(Duration::from_millis(1000), "");
        assert_eq!(wire.send("rm a.b")["code"], "echo_mismatch");
        assert_eq!(wire.device.ran, ["mark", "rm a.b"]);
    });
}

#[test]
fn a_damaged_reply_is_no_part_of_a_new_prompt() {
    let device = Device::showing("R>").on("boot\r", "\r\n# \x1b[6n⏯[24;3R").on("\x15", "\r# \x1b[J");
    replay("auto", device.on("true\r", "\r\n# "), |wire| {
        assert_eq!(wire.send("boot")["prompt"], "# ");
        assert_eq!(wire.output("true"), "");
    });
}
