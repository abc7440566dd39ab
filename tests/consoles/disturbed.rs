//! Cables that damage or drop, answers that come late, and devices that crash.

use std::time::Duration;

use serde_json::{Value, json};
use uartist::console::conversation::command::Command;
use uartist::console::conversation::login::log_in;
use uartist::console::conversation::{Wire, resync, setup};
use uartist::console::profile::OnError;
use uartist::console::{Author, State};
use uartist::journal::event::{Editor, Event, Known, Line, LineRole, Options, Purpose, Side};

use crate::device::Device;
use crate::replay::{Replay, finish, replay, replay_from, replay_marked};

fn send_within(wire: &mut Replay, text: &str, seconds: u64) -> Value {
    wire.run(&Command::new(text, Duration::from_secs(seconds)))
}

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
fn text_right_of_the_cursor_is_erased_too() {
    // The cable turns the fourth key into Ctrl+A, so the rest goes in at the start of the line.
    let mut device =
        Device::showing("R>").on("\x15", "\r\x1b[KR>abc\x08\x08\x08").on("\x0b", "\x1b[K").on("abcde\r", "\r\nR>");
    (device.loses, device.interjections) = (vec![4], vec![(5, "\rR>eabc\x08\x08\x08")]);
    replay("auto", device, |wire| {
        assert_eq!(wire.output("abcde"), "");
        assert_eq!(wire.device.ran, ["abcde"]);
    });
}

#[test]
fn a_line_of_another_program_inside_the_echo_is_no_damage() {
    for key in 1..=7 {
        let mut device = Device::showing("~ # ").on("uname -r\r", "\r\n6.1\r\n~ # ");
        device.interjections.push((key, "hub 1-1: new device\r\n"));
        replay("auto", device, |wire| {
            assert_eq!(wire.output("uname -r"), "6.1");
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
fn a_command_that_an_unplug_cut_is_cleared_before_the_next() {
    let device = Device::showing("~ # ").on("\x03", "^C\r\n~ # ").on("echo NEW\r", "\r\nNEW\r\n~ # ");
    replay("auto", device, |wire| {
        wire.idle(1.0);
        wire.types_part("rm -r /tm");
        wire.record(Event::Unplugged);
        assert_eq!(wire.output("echo NEW"), "NEW");
        assert_eq!(wire.device.ran, ["echo NEW"]);
    });
}

#[test]
fn a_persons_line_outlives_output_and_an_unplug() {
    replay("auto", Device::showing("~ # "), |wire| {
        wire.idle(1.0);
        wire.presses(Author::Person, "rm -f old.log ");
        wire.prints("done\r\n~ # ");
        assert_eq!(wire.send("cat keep.txt")["code"], "busy");
        wire.record(Event::Unplugged);
        assert_eq!(wire.send("cat keep.txt")["code"], "busy");
        assert_eq!(wire.sent_text(), "rm -f old.log ");
    });
}

#[test]
fn a_silent_bootloader_gets_no_empty_line_from_a_login() {
    // One with a line editor moves its cursor at Ctrl+B. One without prompts at Ctrl+C.
    let with_editor = Device::default().on("\x02", "\x08").on(" \r", "\r\n=> ");
    for device in [with_editor, Device::default().on("\x03", "<INTERRUPT>\r\n=> ")] {
        replay("auto", device, |wire| {
            assert!(finish(log_in(wire, "root", &"s3cret!".into())).unwrap_err().message.contains("bootloader"));
            assert!(!wire.device.ran.contains(&String::new()));
        });
    }
}

#[test]
fn a_password_is_given_in_any_language() {
    for asks in ["Passwort: ", "Mot de passe : ", "Пароль: ", "Kata sandi: "] {
        let device = Device::showing("login: ").on("root\r", format!("\r\n{asks}")).on("s3cret!\r", "\r\n~ # ");
        replay("auto", device, |wire| {
            assert!(finish(log_in(wire, "root", &"s3cret!".into())).unwrap());
            assert!(!wire.log.concat().contains("s3cret") && !wire.recording().contains("s3cret"));
        });
    }
}

#[test]
fn a_prompt_that_ends_in_a_colon_is_no_shell() {
    for profile in ["auto", "shell"] {
        replay(profile, Device::showing("~ # ").on("su\r", "\r\nToken: "), |wire| {
            wire.send("su");
            assert!(!wire.observer(|observer| observer.is_at_shell()));
        });
    }
}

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
fn gcode_stops_at_a_line_that_fails_unless_told_to_go_on() {
    let fails = Device::without_echo().on("G1 X1 Q\n", "error:20\r\n");
    replay("gcode", fails.clone(), |wire| {
        let result = wire.send("G1 X1 Q\nG1 Z-5");
        assert_eq!([&result["code"], &result["failed_lines"]], [&json!("incomplete"), &json!([1])]);
        assert_eq!(wire.device.ran, ["G1 X1 Q"]);
    });
    replay("gcode", fails.on("G1 Z-5\n", "ok\r\n"), |wire| {
        let block = Command::new("G1 X1 Q\nG1 Z-5", Duration::from_secs(1));
        let result = wire.run(&Command { on_error: Some(OnError::Continue), ..block });
        assert_eq!([&result["status"], &result["failed_lines"]], [&json!("ok"), &json!([1])]);
    });
}

#[test]
fn stopping_at_an_error_is_unsupported_where_none_can_be_seen() {
    replay("router", Device::showing("R>"), |wire| {
        let block = Command { on_error: Some(OnError::Stop), ..Command::new("a\nb", Duration::from_secs(1)) };
        assert_eq!(wire.run(&block)["code"], "unsupported");
        assert!(wire.sent.is_empty());
    });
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
fn keys_that_look_like_a_question_after_the_prompt_are_judged_once() {
    replay("auto", Device::showing("root@b:~# ").on("slow\r", "\r\n"), |wire| {
        wire.idle(1.0);
        wire.run(&Command { leave_running: true, ..Command::new("slow", Duration::from_secs(1)) });
        wire.presses(Author::Person, "grep password:");
        wire.prints("\r\nroot@b:~# grep password:");
        wire.idle(5.0);
        assert_eq!(wire.observer(|observer| observer.state()), State::Prompt);
    });
}

#[test]
fn firmware_with_a_shells_prompt_gets_no_test_keys_after_a_replug() {
    let device = Device::showing("fw$ ").on("ver\r", "\r\n1\r\nfw$ ").on("ver\r", "\r\n1\r\nfw$ ");
    replay("auto", device, |wire| {
        wire.idle(1.0);
        assert_eq!(wire.output("ver"), "1");
        wire.record(Event::Unplugged);
        assert_eq!(wire.output("ver"), "1");
        assert_eq!(wire.sent_text(), "ver\rver\r");
    });
}

#[test]
fn a_question_that_is_printed_again_is_the_same_question() {
    replay("auto", Device::showing("> ").on("go\r", "\r\nEnter speed: "), |wire| {
        wire.send("go");
        let shown = wire.observer(|observer| observer.waiting());
        for (line, is_same) in [("\r\nEnter speed: ", true), ("\r\nErase all? ", false)] {
            wire.prints(line);
            wire.idle(1.0);
            assert_eq!(wire.observer(|observer| observer.is_still_asking(shown)), is_same);
        }
    });
}

#[test]
fn data_for_a_modem_is_no_command() {
    for data in ["hello", "GET / HTTP/1.0\r\n\r\n"] {
        replay("at", Device::default().on("AT+CIPSEND\r", "\r\n> "), |wire| {
            assert_eq!(wire.send("AT+CIPSEND")["state"], "question");
            wire.presses(Author::Agent(1), data);
            wire.prints("\r\nSEND OK\r\n");
            wire.device = Device::default().on("AT+X?\r", "\r\n+X:1\r\nOK\r\n");
            assert_eq!(wire.output("AT+X?"), "+X:1\nOK");
        });
    }
}

#[test]
fn a_line_that_began_as_a_login_does_refuses_nothing() {
    let device = Device::showing("MQTT user: ⏸bob\r\nconnected\r\n").on("led on\r", "\r\n> ");
    replay("auto", device, |wire| {
        wire.idle(2.0);
        assert_eq!(wire.output("led on"), "");
    });
}

#[test]
fn a_known_bootloader_gets_no_empty_line_whatever_keys_it_ignores() {
    let device = Device::showing("=> ").on(" \r", "\r\n=> ").on("version\r", "\r\n1\r\n=> ");
    replay("uboot", device, |wire| {
        wire.idle(1.0);
        wire.record(Event::Released);
        assert_eq!(wire.output("version"), "1");
        assert_eq!(wire.device.ran, [" ", "version"]);
    });
}

#[test]
fn an_editor_with_a_nearer_margin_still_shows_its_line() {
    // Readline prints one character past its margin, returns, and prints it again.
    let mut device = Device::showing("~ $ ").on("echo abcdefghijkl\r", "\r\nabcdefghijkl\r\n~ $ ");
    device.interjections = vec![(14, "\ri")];
    replay("auto", device, |wire| {
        wire.idle(1.0);
        assert_eq!(wire.output("echo abcdefghijkl"), "abcdefghijkl");
        assert_eq!(wire.sent_text(), "echo abcdefghijkl\r");
    });
}

#[test]
fn a_shell_that_leaves_ctrl_c_pending_is_brought_to_a_prompt_first() {
    let prompt = Device::marked_prompt(130);
    let script = |device: Device| {
        let device = device.on("\x03", "^C").on("\x02", "\x08").on("\x03", format!("^C\r\n{prompt}"));
        device.on("echo free\r", format!("\r\nfree\r\n{}", Device::marked_prompt(0)))
    };
    replay_marked(script, |wire| {
        wire.presses(Author::Person, "\x03");
        assert_eq!(wire.output("echo free"), "free");
    });
}

#[test]
fn an_answer_is_not_entered_once_its_question_has_given_way_to_the_prompt() {
    let mut device = Device::showing("R>").on("erase\r", "\r\nWhich file? ").on("show\r", "\r\nup\r\nR>");
    device.interjections.push((7, "\r\ntimed out\r\nR>r"));
    replay("auto", device, |wire| {
        assert_eq!(wire.send("erase")["state"], "question");
        assert_eq!(wire.send("reload")["code"], "mismatch");
        assert_eq!(wire.output("show"), "up");
        assert_eq!(wire.device.ran, ["erase", "show"]);
    });
}

#[test]
fn a_last_key_that_became_enter_is_not_made_up_for_by_the_output() {
    let mut device = Device::showing("R>");
    (device.loses, device.interjections) = (vec![10], vec![(9, "\r\nT0021 begins\r\n")]);
    replay("auto", device, |wire| assert_eq!(wire.send("echo T0021")["code"], "echo_mismatch"));
}

#[test]
fn a_login_that_was_out_of_sight_gets_no_command() {
    let device = Device::showing("\r\nboard login: ").on("\x02", "^B").on("\r", "\r\nboard login: ");
    replay("auto", device, |wire| {
        wire.idle(1.0);
        wire.record(Event::Released);
        finish(resync::make_ready(wire, Duration::from_secs(5))).unwrap();
        assert_eq!(wire.send("cat /etc/hostname")["code"], "invalid_argument");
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
fn what_another_shell_puts_before_the_prompt_is_no_output() {
    for (command, prompt) in [(". venv/bin/activate", "(venv) me@box:~# "), ("dash", "\\[\\]me@box:\\W# ")] {
        let device = Device::showing("me@box:~# ")
            .on(format!("{command}\r"), format!("\r\n{prompt}"))
            .on("id -u\r", format!("\r\n0\r\n{prompt}"));
        replay("auto", device, |wire| assert_eq!([wire.output(command), wire.output("id -u")], ["", "0"]));
    }
}

#[test]
fn keys_on_the_heels_of_the_first_prompt_are_no_part_of_it() {
    replay("auto", Device::showing("board # \x1b[6n"), |wire| {
        wire.idle(0.05);
        wire.presses(Author::Person, "rm -f old.log ");
        wire.idle(2.0);
        assert_eq!(wire.send("cat keep.txt")["code"], "busy");
    });
}

#[test]
fn a_doubled_enter_makes_the_result_uncertain() {
    let device = Device::showing("board # ").on("id -u\r", "\r\n0\r\nboard # \r\nboard # ");
    crate::replay::replay_cut([0], "auto", device, |wire| assert!(wire.send("id -u")["uncertain"].is_string()));
}

#[test]
fn an_open_quote_is_no_first_prompt() {
    replay("auto", Device::default().on("echo 'a\r", "\r\n> "), |wire| {
        assert_eq!(wire.send("echo 'a")["state"], "continuation");
    });
}

#[test]
fn a_damaged_reply_is_erased_before_any_prompt_is_known() {
    let device = Device::showing("~ # \x1b[6n[7;3R").on("\x15", "\r~ # \x1b[J").on("true\r", "\r\n~ # ");
    replay("auto", device, |wire| {
        assert_eq!(wire.output("true"), "");
        assert!(wire.sent_text().ends_with("\x15true\r"), "{:?}", wire.sent_text());
    });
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
fn a_prompt_is_found_under_typed_ahead_keys_and_another_programs_line() {
    let device = Device::showing("root@board:~# ").on("sleep 1\r", "\r\n");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        let left = Command { leave_running: true, ..Command::new("sleep 1", Duration::from_millis(100)) };
        assert_eq!(wire.run(&left)["state"], "running");
        wire.device.is_silent = true;
        wire.presses(Author::Person, "rm x ");
        wire.prints("root@board:~# rm x ntpd: clock set\r\n");
        wire.idle(2.0);
        assert_eq!(wire.observer(|observer| (observer.state(), observer.person_is_typing())), (State::Prompt, true));
    });
}

#[test]
fn a_shells_line_is_erased_when_another_programs_line_has_covered_it() {
    let answer = format!("\r\n{}", Device::marked_prompt(0));
    replay_marked(
        |device| device.on("true\r", answer),
        |wire| {
            wire.prints("1;2cntpd: clock set\r\n");
            assert_eq!(wire.output("true"), "");
            assert!(wire.sent_text().ends_with("\x15true\r"), "{:?}", wire.sent_text());
        },
    );
}

#[test]
fn the_echo_of_a_persons_keys_is_no_prompt_after_a_replug() {
    replay("auto", Device::showing("\x1b[?2004hroot@board:~# "), |wire| {
        wire.idle(0.2);
        wire.record(Event::Unplugged);
        wire.presses(Author::Person, "echo x > ");
        wire.idle(2.0);
        assert_eq!(wire.send("true")["code"], "busy");
    });
}

#[test]
fn a_command_whose_prompt_was_covered_at_once_does_not_block_the_console() {
    let device = Device::showing("\x1b[?2004hroot@board:~# ")
        .on(". ./env\r", "\r\n\x1b[?2004l\r\x1b[?2004hadmin@box$ ntpd: clock set\r\n")
        .on("\x02", "\x08")
        .on("\x03", "^C\r\nadmin@box$ ")
        .on("true\r", "\r\nadmin@box$ ");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        wire.run(&Command { leave_running: true, ..Command::new(". ./env", Duration::from_millis(500)) });
        assert_eq!(wire.output("true"), "");
    });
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
fn a_set_up_stops_where_the_shell_has_given_way_to_a_login() {
    let device = Device::showing("root@board:~# ").on("stty cols '200' rows '24'\r", "\r\n\r\nboard login: ");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        assert!(finish(setup::apply(wire, &setup::Setup { init: None })).is_err());
        assert_eq!(wire.device.ran.len(), 1);
    });
}

#[test]
fn a_prompts_upper_line_is_not_learned_from_a_piece_of_it() {
    let prompt = "[root@board ~]\r\n# ";
    let device = Device::showing(prompt).on(" \r", "\r\n[root").on("id -u\r", format!("\r\n0\r\n{prompt}"));
    replay("auto", device, |wire| {
        wire.idle(0.2);
        wire.record(Event::Command { budget: 100 });
        wire.record(Event::Line(Line { text: " ".into(), role: LineRole::Blank, ..Line::default() }));
        finish(Wire::send(wire, b" \r", Purpose::Enter)).unwrap();
        wire.idle(0.01);
        // The call is cancelled here.
        wire.take_report();
        wire.prints("@board ~]\r\n# ");
        assert_eq!(wire.output("id -u"), "0");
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
fn the_damaged_echo_of_a_half_line_is_no_prompt_after_a_replug() {
    replay("auto", Device::showing("\x1b[?2004hroot@board:~# "), |wire| {
        wire.idle(0.2);
        wire.record(Event::Unplugged);
        wire.device.is_silent = true;
        wire.presses(Author::Agent(2), "echo half ");
        wire.prints("cho half ");
        wire.idle(2.0);
        assert_eq!(wire.observer(|observer| observer.prompt().map(str::to_owned)).unwrap(), "root@board:~# ");
    });
}

#[test]
fn coloured_text_right_of_a_bare_prompt_is_erased_and_not_taken_for_a_suggestion() {
    let device =
        Device::showing("\x1b[?2004hroot@board ~# ").on("\x0b", "\x1b[K").on("true\r", "\r\n\x1b[?2004hroot@board ~# ");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        wire.prints("\x1b[34mrm\x1b[m x\r\x1b[14C");
        assert_eq!(wire.output("true"), "");
    });
}

#[test]
fn a_persons_keys_are_kept_when_a_line_covers_them_before_the_marked_prompt_is_believed() {
    let prompt = "\x1b]133;D;0;aid=7\x07~ # ";
    let device = Device::showing("~ # ").on("mark\r", format!("\r\n{prompt}")).on("sleep 1\r", "\r\n");
    crate::replay::replay_cut([0], "auto", device, |wire| {
        wire.send("mark");
        wire.run(&Command { leave_running: true, ..Command::new("sleep 1", Duration::from_millis(100)) });
        wire.device.is_silent = true;
        wire.presses(Author::Person, "rm x ");
        wire.prints(format!("{prompt}rm x \x1b[90mold\x1b[3D\x1b[mntpd: clock set\r\n"));
        wire.idle(2.0);
        assert!(wire.observer(|observer| observer.person_is_typing()));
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

#[test]
fn a_reply_that_was_typed_out_is_erased_before_the_first_command() {
    for (greeting, junk) in [("\x1b[?2004h# ", "n"), ("# ", "^[[0n")] {
        let device =
            Device::showing(format!("{greeting}\x1b[5n{junk}")).on("\x15", "\r# \x1b[K").on("true\r", "\r\n# ");
        replay("auto", device, |wire| assert_eq!(wire.output("true"), ""));
    }
}

#[test]
fn the_height_of_the_prompt_is_learned_anew_after_a_boot() {
    let prompt = "[root@board ~]\r\n# ";
    let device = Device::showing("root@board:~# ")
        .on("id -u\r", "\r\n0\r\nroot@board:~# ")
        .on(" \r", "\r\nroot@board:~# ")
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
fn a_kernel_message_that_began_before_the_password_does_not_make_the_question_new() {
    let device = Device::showing("Password: ").on("secret\r", "987996] noise\r\n⏸\r\n~ # ");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        wire.device.is_silent = true;
        wire.prints("[   58.");
        wire.idle(0.01);
        let result = wire.run(&Command::new("secret", Duration::from_secs(8)));
        assert_eq!((&result["state"], &result["output"]), (&json!("prompt"), &json!("")), "{result}");
    });
}

#[test]
fn a_line_that_ksh93_draws_again_is_no_output() {
    let mark = |count: u32| format!("\x1b]133;D;0;aid=7;n={count}\x07$ \x1b]133;B\x07");
    let device = Device::showing("$ ")
        .on("mark\r", format!("\r\n{}", mark(101)))
        .on("echo a_b\r", format!("\r\necho a \x08_b\r\na_b\r\n{}", mark(102)));
    replay("auto", device, |wire| {
        wire.record(Event::Marking { count: 100, editor: Editor { redraws_early_keys: true, ..Editor::default() } });
        wire.send("mark");
        assert_eq!(wire.output("echo a_b"), "a_b");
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
        assert_eq!(wire.output("true"), "");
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
fn no_line_is_added_to_a_statement_that_nobody_has_opened() {
    let device =
        Device::showing("root@board:~# ").on("\x03", "^C\r\nroot@board:~# ").on("true\r", "\r\nroot@board:~# ");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        wire.prints("\r\nquote> ");
        assert_eq!(wire.send("true")["code"], "mismatch");
        assert_eq!(wire.output("true"), "");
        assert_eq!(wire.device.ran, ["true"]);
    });
}

#[test]
fn a_persons_open_quote_behind_a_new_prompt_is_not_the_callers_own() {
    let mark = |count: u32| format!("\x1b]133;D;0;aid=7;n={count}\x07$ \x1b]133;B\x07");
    let device = Device::showing("$ ").on("mark\r", format!("\r\n{}", mark(101))).on("PS1='new$ '\r", "\r\n");
    replay("auto", device, |wire| {
        wire.record(Event::Marking { count: 100, editor: Editor::default() });
        wire.send("mark");
        wire.run(&Command { leave_running: true, ..Command::new("PS1='new$ '", Duration::from_millis(10)) });
        wire.presses(Author::Person, "echo 'a\r");
        wire.prints("\r\nnew$ > \x1b]133;B;n=102\x07");
        let result = wire.send("true");
        assert!(result["code"] == "busy" && result["message"].as_str().unwrap().contains("person"), "{result}");
    });
}

#[test]
fn a_line_that_fills_its_row_and_is_drawn_again_at_enter_is_no_output() {
    let prompt = format!("\x1b[?2004h{}", Device::marked_prompt(0));
    let text = "y".repeat(80 - "~ # echo ".len());
    let answer = format!("\x1b[A\x1b[4C\x1b[34mecho\x1b[m {text}\r\r\n\x1b[?2004l\r{text}\r\n{prompt}");
    let mut device = Device::showing("~ # ").on("mark\r", format!("\r\n{prompt}")).on(format!("echo {text}\r"), answer);
    device.draws = Some(|line| format!("{}{}", &line[line.len() - 1..], if line.len() == 76 { "\r\r\n" } else { "" }));
    replay("auto", device, |wire| {
        wire.send("mark");
        assert_eq!(wire.output(&format!("echo {text}")), text);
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
fn the_late_echo_of_a_killed_hubs_line_is_no_question() {
    let device = Device::default().on("true\r", "\r\n# ");
    let options = Options { device: Some("auto".into()), ..Options::default() };
    let family = Some("shell".into());
    let known = Known { options, side: Side::Shell, family, was_left_unsettled: true, ..Known::default() };
    replay_from(&known, 0..4, device, |wire| {
        let echo: Vec<u8> = b"echo $?".iter().flat_map(|&key| wire.device.key(key)).collect();
        wire.prints(echo);
        wire.idle(0.5);
        assert_eq!(wire.output("true"), "");
        assert_eq!(wire.device.ran, ["true"]);
    });
}

#[test]
fn a_persons_command_whose_prompt_was_covered_does_not_keep_the_line() {
    let prompt = "board # \x1b[6n";
    let mut device = Device::showing(prompt)
        .on("true\r", format!("\r\n{prompt}"))
        .on("date\r", "\r\nnoon\r\nboard # ntpd: clock set\r\n")
        .on("\x02", "\x08")
        .on("\x03", format!("^C\r\n{prompt}"))
        .on("echo a\r", format!("\r\na\r\n{prompt}"));
    device.erases = Some("\x1b[J");
    replay("auto", device, |wire| {
        wire.send("true");
        wire.presses(Author::Person, "date\r");
        assert_eq!(wire.output("echo a"), "a");
    });
}

#[test]
fn the_rows_of_a_suggestion_that_is_wiped_at_enter_are_no_output() {
    let wiping = "\x1b[K\r\r\n\x1b[K\r\r\n\x1b[K\r\x1b[2A\x1b[10C\r\r\n\x1b[J";
    let script = |mut device: Device| {
        device.draws = Some(|line| match line {
            "echo a" => format!("a{}\r\x1b[2A\x1b[10C", "b".repeat(170)),
            _ => line[line.len() - 1..].into(),
        });
        device.on("echo a\r", format!("{wiping}\r\na\r\n{}", Device::marked_prompt(0)))
    };
    replay_marked(script, |wire| assert_eq!(wire.output("echo a"), "\na"));
}

#[test]
fn a_reply_of_ours_behind_the_prompt_neither_hides_it_nor_joins_the_next_line() {
    let device = Device::showing("# ")
        .on("true\r", "\r\n# ")
        .on("cat a\r", "\r\nbefore\x1b[c\r\nafter\r\n# ^[[?1;2c")
        .on("\x15", "\x08 \x08".repeat(8))
        .on("true\r", "\r\n# ");
    replay("auto", device, |wire| {
        wire.output("true");
        assert_eq!(wire.output("cat a"), "before\nafter");
        assert_eq!(wire.output("true"), "");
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
