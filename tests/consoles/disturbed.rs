//! Finding the input line and the prompt again, after an unplug or another program's text.

use std::time::Duration;

use serde_json::json;
use uartist::console::Author;
use uartist::console::conversation::command::Command;
use uartist::console::conversation::login::log_in;
use uartist::console::conversation::{Wire, resync, setup};
use uartist::console::observer::SetupDue;
use uartist::console::profile::OnError;
use uartist::journal::event::{Event, Known, Line, LineRole, Options, Purpose, Side};

use crate::device::Device;
use crate::replay::{finish, replay, replay_from, replay_marked};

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
fn what_another_shell_puts_before_the_prompt_is_no_output() {
    for (command, prompt) in [(". venv/bin/activate", "(venv) me@box:~# "), ("dash", "\\[\\]me@box:\\W# ")] {
        let device = Device::showing("me@box:~# ")
            .on(format!("{command}\r"), format!("\r\n{prompt}"))
            .on("id -u\r", format!("\r\n0\r\n{prompt}"));
        replay("auto", device, |wire| assert_eq!([wire.output(command), wire.output("id -u")], ["", "0"]));
    }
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
fn a_command_whose_prompt_was_covered_at_once_keeps_the_next_out_until_it_is_interrupted() {
    let device = Device::showing("\x1b[?2004hroot@board:~# ")
        .on(". ./env\r", "\r\n\x1b[?2004l\r\x1b[?2004hadmin@box$ ntpd: clock set\r\n")
        .on("\x03", "^C\r\nadmin@box$ ")
        .on("\x02", "\x08")
        .on("\x03", "^C\r\nadmin@box$ ")
        .on("true\r", "\r\nadmin@box$ ");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        wire.run(&Command { leave_running: true, ..Command::new(". ./env", Duration::from_millis(500)) });
        assert_eq!(wire.send("true")["code"], "busy");
        wire.presses(wire.author(), "\x03");
        assert_eq!(wire.output("true"), "");
    });
}

#[test]
fn a_set_up_stops_where_the_shell_has_given_way_to_a_login() {
    let device =
        Device::showing("root@board:~# ").on("stty cols '200' rows '24' && echo _un''ix\r", "\r\n\r\nboard login: ");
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
fn no_command_goes_to_a_login_that_shows_only_as_the_line_is_cleared() {
    let boot = "\r\nU-Boot 2024.01 (Jan 08 2024 - 12:00:00 +0000)\r\nStarting kernel ...\r\n";
    for (before, code) in [(boot, "echo_mismatch"), ("timed out waiting for input\r\n", "mismatch")] {
        replay_marked(
            |device| device.on("\x15", format!("{before}\r\nboard login: ")),
            |wire| {
                wire.types_part("rm");
                let result = wire.send("cat keep.txt");
                assert_eq!(result["code"], code, "{result}");
                wire.idle(1.0);
                assert!(wire.observer(|observer| observer.is_at_login()));
                assert_eq!(wire.device.ran, ["mark"]);
            },
        );
    }
}

#[test]
fn a_sequence_that_a_transfers_start_or_end_cuts_leaves_no_text() {
    let events = [Event::Hidden, Event::Revealed { note: Some("sent".into()) }, Event::Drawn(String::new())];
    for cut in 1..4 {
        replay_marked(
            |device| device,
            |wire| {
                for event in &events {
                    let (start, rest) = "\x1b[6n".split_at(cut);
                    wire.prints(start);
                    wire.idle(0.01);
                    wire.record(event.clone());
                    wire.prints(rest);
                    wire.idle(0.01);
                    assert_eq!(wire.observer(|observer| observer.line().into_owned()), "~ # ");
                }
            },
        );
    }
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
fn the_end_of_a_reply_that_readline_types_behind_its_prompt_is_erased() {
    let prompt = "\x1b[?2004hroot@board:~# ";
    for (query, typed_out) in [("\x1b[c", "1;2c"), ("\x1b[6n", ";15R")] {
        let device = Device::showing(prompt)
            .on("true\r", format!("\r\n\x1b[?2004l\r{prompt}"))
            .on("work\r", format!("\r\n\x1b[?2004l\rdone\r\n{prompt}{query}\x07{typed_out}"))
            .on("\x15", "\x08 \x08".repeat(4))
            .on("true\r", format!("\r\n\x1b[?2004l\r{prompt}"));
        replay("auto", device, |wire| {
            wire.output("true");
            assert_eq!(wire.output("work"), "done");
            assert_eq!(wire.output("true"), "");
        });
    }
}

#[test]
fn a_daemons_line_inside_a_prompt_of_unknown_height_is_doubted() {
    for (upper, damaged) in [
        ("[root@board ~]", "[root@board ~]\r\nbackup: done"),
        ("in the kitchen", "in the kitchen\r\nbackup: done"),
        ("in the kitchen", "in the kitchenbackup: done"),
    ] {
        let device = Device::showing(format!("{upper}\r\n# "))
            .on("id -u\r", format!("\r\n0\r\n{damaged}\r\n# "))
            .on(" \r", format!("\r\n{upper}\r\n# "));
        replay("auto", device, |wire| {
            let result = wire.send("id -u");
            assert!(result["uncertain"].is_string(), "{result}");
        });
    }
}

#[test]
fn a_reply_that_was_typed_out_and_covered_is_erased_before_the_first_command() {
    let device =
        Device::showing("# \x1b[6nntpd: set\r\n;3Rbackup: done\r\n").on("\x15", "\r# \x1b[J").on("true\r", "\r\n# ");
    replay("auto", device, |wire| assert_eq!(wire.output("true"), ""));
}

#[test]
fn a_shell_whose_new_prompt_was_covered_at_once_is_due_for_the_mark_again() {
    let script = |device: Device| {
        let device = device.on(". ./env\r", "\r\n\x1b[?2004l\r\x1b[?2004hadmin@box$ ntpd: clock set\r\n");
        device.on("\x03", "^C\r\nadmin@box$ ")
    };
    replay_marked(script, |wire| {
        wire.run(&Command { leave_running: true, ..Command::new(". ./env", Duration::from_millis(500)) });
        assert_eq!(wire.send("true")["code"], "busy");
        wire.presses(wire.author(), "\x03");
        wire.idle(1.0);
        assert_eq!(wire.observer(|observer| observer.far_side.setup_due()), Some(SetupDue::Mark));
    });
}

#[test]
fn a_prompt_that_an_open_string_has_swallowed_is_brought_back_by_the_caller() {
    for opening in ["\x1b_", "\x1b]0;title", "\x1bP"] {
        let device = Device::showing("root@b:~# \x1b[6n")
            .on("cat a\r", format!("\r\n{opening}root@b:~# \x1b[6n"))
            .on("\x03", "^C\r\nroot@b:~# ")
            .on("true\r", "\r\nroot@b:~# ");
        replay("auto", device, |wire| {
            wire.idle(0.2);
            wire.run(&Command { leave_running: true, ..Command::new("cat a", Duration::from_millis(500)) });
            assert_eq!(wire.send("true")["code"], "busy");
            wire.presses(wire.author(), "\x03");
            assert_eq!(wire.output("true"), "");
        });
    }
}
