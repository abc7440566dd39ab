//! Where a command ends.

use std::time::Duration;

use serde_json::json;
use uartist::console::State;
use uartist::console::conversation::Wire;
use uartist::console::conversation::command::Command;
use uartist::journal::event::Options;

use crate::device::Device;
use crate::replay::{replay, replay_marked};

const AT_ONCE: Duration = Duration::from_millis(50);

fn prints(prompt: &str, command: &str, answer: impl AsRef<[u8]>, expected: &str) {
    let device = Device::showing(prompt).on(format!("{command}\r"), answer);
    replay("auto", device, |wire| assert_eq!(wire.output(command), expected));
}

#[test]
fn a_prompts_position_query_is_answered_once() {
    replay("auto", Device::showing("~ # \x1b[6n"), |wire| {
        wire.idle(1.0);
        assert_eq!(wire.observer(|observer| observer.state()), State::Prompt);
        assert_eq!(wire.replies, "\x1b[01;5R");
    });
}

#[test]
fn colours_titles_and_paste_modes_leave_no_trace() {
    let prompt = "\x1b[?2004h\x1b]0;a@b\x07\x1b[1;32ma@b\x1b[0m:~$ ";
    prints(prompt, "uname", format!("\r\n\x1b[?2004l\rLinux\r\n{prompt}"), "Linux");
}

#[test]
fn padding_nuls_are_ignored() {
    prints("$ ", "ls", "\r\n\x1b[K\0\0\0\0a\x1b[K\0\0\r\n$ \0\0", "a");
}

#[test]
fn an_echo_past_the_margin_is_still_the_echo() {
    let command = format!("echo {}", "x".repeat(100));
    for (key, line_break) in [(76, "\r\r\n"), (76, " \r"), (77, "\rx")] {
        let mut device = Device::showing("~ # ").on(format!("{command}\r"), "\r\nout\r\n~ # ");
        device.interjections.push((key, line_break));
        replay("auto", device, |wire| assert_eq!(wire.output(&command), "out"));
    }
}

#[test]
fn output_without_a_newline_is_parted_from_the_prompt() {
    prints("~ # ", "printf abc", "\r\nabc~ # ", "abc");
    prints("root@b:~# ", "printf abc", "\r\nabcroot@b:~# ", "abc");
}

#[test]
fn a_look_alike_does_not_end_the_command() {
    prints("~ # ", "./run", "\r\na # ⏸b\r\n~ # ", "a # b");
}

#[test]
fn with_the_mark_not_even_the_prompt_itself_ends_the_command() {
    let answer = format!("\r\n~ # ⏸⏸b\r\n{}", Device::marked_prompt(3));
    replay_marked(
        |device| device.on("./run\r", answer),
        |wire| {
            assert_eq!(
                wire.send("./run"),
                json!({"status": "ok", "output": "~ # b", "state": "prompt", "exit_code": 3})
            )
        },
    );
}

#[test]
fn a_changed_prompt_is_learned_and_then_ends_commands_at_once() {
    let device = Device::showing("~ # ").on("cd /tmp\r", "\r\n/tmp # ").on("pwd\r", "\r\n/tmp\r\n/tmp # ");
    replay("auto", device, |wire| {
        assert_eq!(wire.send("cd /tmp"), json!({"status": "ok", "output": "", "state": "prompt", "prompt": "/tmp # "}));
        assert!(wire.took < AT_ONCE * 6);
        assert_eq!(wire.output("pwd"), "/tmp");
        assert!(wire.took < AT_ONCE);
    });
}

#[test]
fn with_no_prompt_seen_yet_one_short_silence_finds_it() {
    for prompt in ["=> ", "fw$ ", "nsh> ", "R#", "<R>", "msh />", "[a@R] > "] {
        replay("auto", Device::default().on("ver\r", format!("\r\n1.0\r\n{prompt}")), |wire| {
            assert_eq!(wire.output("ver"), "1.0");
            assert!(wire.took < AT_ONCE * 6);
        });
    }
}

#[test]
fn a_prompt_with_no_telltale_character_is_learned_from_the_echo() {
    prints("Marvell: ", "version", "\r\n1.0\r\nMarvell: ", "1.0");
    prints("boot- ", "version", "\r\n1.0\r\nboot- ", "1.0");
}

#[test]
fn prompt_regex_overrides_what_would_be_learned() {
    replay("auto", Device::default().on("go\r", "\r\nwait> ⏸done\r\nREADY."), |wire| {
        wire.configure(Options { prompt_regex: Some(r"READY\.".into()), ..Options::default() });
        assert_eq!(wire.output("go"), "wait> done");
    });
}

#[test]
fn uboots_checksum_arrow_is_not_its_prompt() {
    for pause in ["", "⏸"] {
        let answer = format!("\r\ncrc32 for 1000 ... 104b ==> {pause}1a2b3c4d\r\n=> ");
        prints("=> ", "crc32 1000 4c", answer, "crc32 for 1000 ... 104b ==> 1a2b3c4d");
    }
}

#[test]
fn old_prompts_that_come_after_the_command_was_sent_do_not_end_it() {
    replay("auto", Device::showing("~ # ").on("date\r", "\r\n⏸Monday\r\n~ # "), |wire| {
        wire.idle(1.0);
        wire.prints("\r\n~ # \r\n~ # ");
        assert_eq!(wire.run(&Command::new("date", Duration::from_secs(8)))["output"], "Monday");
    });
}

#[test]
fn pagers_are_turned_and_leave_no_trace() {
    let blanked = format!("\x1b[16D{}\x1b[16D", " ".repeat(16));
    let rubbed_out = format!("{0}{1}{0}", "\x08".repeat(10), " ".repeat(10));
    for (prompt, pager, erasure) in [
        ("<R>", "  ---- More ----", blanked.as_str()),
        ("R#", " --More-- ", &rubbed_out),
        ("u@h> ", "---(more 45%)---", "\r                \r"),
        ("~ # ", "\x1b[7m--More-- (12% of 900 bytes)\x1b[m", "\r\x1b[K"),
        ("[a@R] > ", "-- [Q quit|D dump|down]", "\r\x1b[K"),
        ("sw# ", "-- MORE --, next page: Space, next line: Enter, quit: Control-C", "\x1b[2K\r"),
        ("fw# ", "<--- More --->", "\r\n"),
    ] {
        let device = Device::showing(prompt)
            .on("show\r", format!("\r\na\r\n{pager}"))
            .on(" ", format!("{erasure}b\r\n{pager}"))
            .on(" ", format!("{erasure}c\r\n{prompt}"));
        replay("auto", device, |wire| {
            assert_eq!(wire.output("show"), "a\nb\nc", "{pager}");
            assert_eq!(wire.sent_text(), "show\r  ");
        });
    }
}

#[test]
fn a_device_that_asks_is_neither_answered_nor_interrupted() {
    for (asks, state, answer) in [
        ("Erase? [y/N] ", "question", "y"),
        ("Proceed with reload? [confirm]", "question", ""),
        ("[sudo] password for a: ", "password", "hunter2"),
        ("> ", "continuation", "b'"),
    ] {
        let device =
            Device::showing("~ # ").on("go 'a\r", format!("\r\n{asks}")).on(format!("{answer}\r"), "\r\nok\r\n~ # ");
        replay("auto", device, |wire| {
            let result = wire.send("go 'a");
            assert_eq!((&result["status"], &result["state"]), (&json!("ok"), &json!(state)), "{result}");
            assert!(wire.took < AT_ONCE * 6);
            assert_eq!(wire.sent_text(), "go 'a\r");
            assert_eq!(wire.output(answer), "ok");
            assert!(!wire.log.concat().contains("hunter2"));
        });
    }
}

#[test]
fn endless_output_returns_at_the_deadline_within_its_budget() {
    replay("auto", Device::showing("~ # ").on("yes\r", "\r\n").on("\x03", "^C\r\n~ # "), |wire| {
        let leave = Command { leave_running: true, ..Command::new("yes", Duration::from_millis(1)) };
        wire.idle(0.2);
        assert_eq!(wire.run(&leave)["state"], "running");
        (0..1500).for_each(|line| wire.prints_after(Duration::from_millis(5), &format!("line {line}\r\n")));
        let deadline = wire.now() + Duration::from_secs(7);
        let stopped = uartist::console::conversation::command::await_stop(wire, deadline, |_| false);
        assert!(!crate::replay::finish(stopped).unwrap());
        assert_eq!(wire.now(), deadline);
        let report = wire.take_report();
        assert!(report.output.starts_with("line 0\n") && report.output.contains("line 1390") && report.omitted > 0);
        assert!(serde_json::to_string(&report).unwrap().len() < 8000);
        crate::replay::finish(wire.write(b"\x03")).unwrap();
    });
}

#[test]
fn a_timeout_interrupts_keeps_the_output_and_leaves_the_console_usable() {
    let device = Device::showing("~ # ").on("slow\r", "\r\na\r\n").on("\x03", "^C\r\n~ # ").on("ls\r", "\r\nb\r\n~ # ");
    replay("auto", device, |wire| {
        let result = wire.send("slow");
        assert_eq!(
            (&result["code"], &result["output"], &result["recovered"]),
            (&json!("timeout"), &json!("a"), &json!(true))
        );
        assert_eq!(wire.output("ls"), "b");
    });
}

#[test]
fn a_rebooting_device_gets_no_ctrl_c() {
    let answer = "\r\n⏸U-Boot 2023.01 (Jan 1 2023)\r\n⏸⏸⏸⏸⏸⏸Hit any key to stop autoboot:  2 ";
    replay("auto", Device::showing("~ # ").on("./update\r", answer), |wire| {
        assert_eq!(wire.send("./update")["code"], "timeout");
        assert_eq!(wire.sent_text(), "./update\r");
    });
}

#[test]
fn string_sequences_end_at_either_terminator() {
    for end in ["\x1b\\", "\x07"] {
        prints("$ ", "ls", format!("\r\n\x1b]3008;start=X{end}a\r\n\x1b]3008;end=X;exit=success{end}$ "), "a");
    }
}

#[test]
fn the_terminal_recovers_from_a_sequence_that_never_ends() {
    for junk in ["\x1b]junk", "\x1bPjunk", "\x1b_junk", "\x1b[12;"] {
        prints("$ ", "ls", format!("\r\na{junk}\r\nb\r\n$ "), "a\nb");
    }
}

#[test]
fn text_is_decoded_across_reads_and_bad_bytes_are_marked() {
    prints("$ ", "cat", "\r\n中\r\nok\u{FFFD}\r\n$ ", "中\nok\u{FFFD}");
    replay("auto", Device::showing("$ ").on("cat\r", b"\r\n\xE4\xB8\xAD\r\nok\xF9\xFF\r\n$ "), |wire| {
        let result = wire.send("cat");
        assert_eq!(result["output"], "中\nok\u{FFFD}\u{FFFD}");
        assert!(result["uncertain"].as_str().unwrap().contains("`encoding`"), "{result}");
    });
}

#[test]
fn an_exit_code_is_absent_without_the_mark() {
    replay_marked(
        |device| {
            device
                .on("su\r", "\r\n# ")
                .on("false\r", "\r\n# ")
                .on("exit\r", format!("\r\n{}", Device::marked_prompt(1)))
        },
        |wire| {
            assert_eq!(wire.send("su").get("exit_code"), None);
            assert_eq!(wire.send("false"), json!({"status": "ok", "output": "", "state": "prompt"}));
            assert_eq!(wire.send("exit")["exit_code"], 1);
        },
    );
}

#[test]
fn output_that_scrolls_on_after_moving_the_cursor_is_no_full_screen_program() {
    let output = format!("\r\n{}{}⏸⏸end\r\n$ ", "\x1b[H".repeat(3), "line\r\n".repeat(60));
    replay("auto", Device::showing("$ ").on("make\r", output), |wire| assert!(wire.output("make").ends_with("end")));
}

#[test]
fn a_ctrl_c_that_crossed_the_prompt_is_cleared_before_the_next_line() {
    let prompt = |code| format!("\x1b[?2004h{}", Device::marked_prompt(code));
    for (answer, is_taken) in [
        (prompt(0), false),
        (format!("^C{}", prompt(0)), false),
        (prompt(130), true),
        (format!("^C\r\n3 packets\r\n{}", prompt(0)), false),
    ] {
        let mut device = Device::showing("~ # ")
            .on("mark\r", format!("\r\n{}", prompt(0)))
            .on("ping\r", "\r\n\x1b[?2004l\r")
            .on("\x03", answer);
        if !is_taken {
            device = device.on("\x02", "\x08").on("\x03", format!("^C\r\n{}", prompt(130)));
        }
        replay("auto", device.on("true\r", format!("\r\n\x1b[?2004l\r{}", prompt(0))), |wire| {
            wire.send("mark");
            assert_eq!(wire.send("ping")["code"], "timeout");
            assert_eq!(wire.output("true"), "");
            assert_eq!(wire.sent_text().ends_with("ping\r\x03true\r"), is_taken, "{:?}", wire.sent_text());
        });
    }
}
