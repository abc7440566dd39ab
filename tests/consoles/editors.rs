//! Line editors that do more than repeat each key.

use uartist::console::conversation::Wire;
use uartist::journal::event::{self, Event};

use crate::device::Device;
use crate::replay::{replay, replay_cut, replay_marked};

const PROMPT: &str = "uart:~$ ";
const ROOM: usize = 80 - PROMPT.len();

fn last_key(line: &str) -> &str {
    &line[line.len() - 1..]
}

/// As Zephyr's.
fn breaks_at_margin(line: &str) -> String {
    let is_at_margin = (PROMPT.len() + line.len()).is_multiple_of(80);
    format!("{}{}", last_key(line), if is_at_margin { "\r\n" } else { "" })
}

/// As linenoise.
fn repaints_and_scrolls(line: &str) -> String {
    let shown = &line[line.len().saturating_sub(ROOM - 1)..];
    format!("\r\x1b[0K{PROMPT}{shown}\r\x1b[{}C", PROMPT.len() + shown.len())
}

/// As Cisco's, which moves the line by ten columns, and marks its start with `$`.
fn scrolls_in_steps(line: &str) -> String {
    let Some(excess) = line.len().checked_sub(ROOM - 1) else { return last_key(line).into() };
    if excess % 10 > 0 {
        return last_key(line).into();
    }
    format!("{}${}{}{}", "\x08".repeat(ROOM - 2), &line[excess + 11..], " ".repeat(10), "\x08".repeat(10))
}

/// As the UEFI shell's.
fn places_each_key(line: &str) -> String {
    let column = (PROMPT.len() + line.len() - 1) % 80 + 1;
    format!("\x1b[50;{column:02}H{}\x1b[50;{:02}H", last_key(line), column % 80 + 1)
}

fn colours_and_suggests(line: &str) -> String {
    let suggestion = if line.len() < 40 { "\x1b[90mmore\x1b[m\x1b[4D" } else { "" };
    format!("\x1b[32m{}{suggestion}", last_key(line))
}

/// What it prints for a key, and for Ctrl+U.
type Editor = (fn(&str) -> String, &'static str);

const EDITORS: [Editor; 5] = [
    (breaks_at_margin, "\x1b[1A\r\x1b[8C\x1b[J"),
    (repaints_and_scrolls, "\r\x1b[0Kuart:~$ "),
    (scrolls_in_steps, "\r\x1b[Kuart:~$ "),
    (places_each_key, "\x1b[50;01H\x1b[Kuart:~$ "),
    (colours_and_suggests, "\r\x1b[Juart:~$ "),
];

fn device_with((draws, erases): Editor, command: &str) -> Device {
    let enter = if draws(command).ends_with('\n') { "" } else { "\x1b[K\r\n" };
    let mut device =
        Device::showing(format!("\x1b[24;1H{PROMPT}")).on(format!("{command}\r"), format!("{enter}done\r\n{PROMPT}"));
    (device.draws, device.erases) = (Some(draws), Some(erases));
    device
}

fn varied(length: usize) -> String {
    (0..length).map(|number| format!("w{number:02} ")).collect::<String>()[..length].to_owned()
}

#[test]
fn a_line_of_any_length_is_typed_once() {
    for editor in EDITORS {
        for command in [varied(ROOM - 1), varied(ROOM + 1), varied(199), "x".repeat(ROOM), "ab".repeat(60)] {
            replay_cut([0, 2], "auto", device_with(editor, &command), |wire| {
                assert_eq!(wire.output(&command), "done", "{:?} {command}", editor.1);
                assert_eq!(wire.sent_text(), format!("{command}\r"));
            });
        }
    }
}

#[test]
fn a_lost_or_changed_key_never_runs() {
    for editor in EDITORS {
        for command in [varied(99), "x".repeat(99)] {
            for key in [1, ROOM, ROOM + 1, 90, 99] {
                let (mut loses, mut changes) = (device_with(editor, &command), device_with(editor, &command));
                loses.loses.push(key);
                changes.changes.push((key, b'Z'));
                for device in [loses, changes] {
                    replay_cut([2 * (key as u64 % 2)], "zephyr", device, |wire| {
                        assert_eq!(wire.output(&command), "done", "{:?} {command} {key}", editor.1);
                        assert_eq!(wire.device.ran, [command.as_str()]);
                    });
                }
            }
        }
    }
}

#[test]
fn a_line_that_the_firmware_would_cut_unseen_is_refused_by_its_profile() {
    for profile in ["auto", "rt-thread"] {
        replay(profile, Device::showing("msh />"), |wire| {
            assert_eq!(wire.send(&"x".repeat(89))["code"], "too_large");
            assert!(wire.sent.is_empty());
        });
    }
}

#[test]
fn a_word_that_the_device_completes_is_no_damage() {
    let mut device = Device::showing("u@h> ").on("sh ver\r", "\r\nJunos: 21\r\n\r\nu@h> ");
    device.draws = Some(|line| if line == "sh " { "ow ".into() } else { last_key(line).into() });
    replay("junos", device.clone(), |wire| assert_eq!(wire.output("sh ver"), "Junos: 21"));
    device.greeting = "--- JUNOS 21.4R3 Kernel 64-bit\r\nu@h> ".into();
    replay("auto", device, |wire| assert_eq!(wire.output("sh ver"), "Junos: 21"));
}

#[test]
fn micropython_gets_other_characters_as_escapes() {
    let device = Device::showing(">>> ").on("print(\"\\U000000b0C\")\r", "\r\n°C\r\n>>> ");
    replay("auto", device, |wire| assert_eq!(wire.output("print(\"°C\")"), "°C"));
}

#[test]
fn firmware_with_a_shells_prompt_is_asked_once_whether_it_is_one() {
    let mut device = Device::showing("$ ").on("_us=$? _ut=.; echo sh$((6*7))\r", "\r\nunknown command\r\n$ ");
    device.interjections.push((5, "tc/"));
    replay("auto", device, |wire| {
        assert_eq!(wire.send("rm e\tx")["code"], "echo_mismatch");
        assert_eq!(wire.device.ran.len(), 1);
    });
}

#[test]
fn a_line_that_ran_when_the_buffer_was_full_is_not_typed_again() {
    for greeting in ["nsh> ", ""] {
        let mut device = Device::showing(greeting);
        device.interjections.push((20, "nsh> \x1b[K"));
        replay("auto", device, |wire| {
            let result = wire.send("echo abc >> /tmp/count.txt");
            assert!(result["code"] == "echo_mismatch" && result["uncertain"].is_string(), "{result}");
            assert_eq!(wire.sent_text().matches("echo").count(), 1);
        });
    }
}

#[test]
fn firmware_that_cannot_be_interrupted_answers_one_command_before_it_gets_the_next() {
    let device = Device::showing("msh >").on("slow\r", format!("\r\n{}OLD\r\nmsh >", "⏸".repeat(11)));
    replay("auto", device.on("echo NEW\r", "\r\nNEW\r\nmsh >"), |wire| {
        assert_eq!(wire.send("slow")["code"], "timeout");
        assert_eq!(wire.output("echo NEW"), "NEW");
    });
}

#[test]
fn the_end_of_the_prompts_colour_is_no_part_of_the_echo() {
    let command = varied(99);
    replay_cut([0], "auto", device_with(EDITORS[3], &command), |wire| {
        wire.prints("\x1b[0");
        wire.idle(1.0);
        wire.prints_after(std::time::Duration::from_micros(200_010), "m");
        assert_eq!(wire.output(&command), "done");
        assert_eq!(wire.sent_text(), format!("{command}\r"));
    });
}

/// Runs an `echo` that ends in column `end` of 80. The editor draws `last` behind its last key, and `leaving` at Enter.
fn check_last_repaint(end: usize, last: &'static str, leaving: &str) {
    let text = "y".repeat(end - "~ # echo ".len());
    let answer = format!("{leaving}{text}\r\n{}", Device::marked_prompt(0));
    let script = |mut device: Device| {
        device.interjections = vec![("mark\recho ".len() + text.len(), last)];
        device.on(format!("echo {text}\r"), answer)
    };
    replay_marked(script, |wire| assert_eq!(wire.output(&format!("echo {text}")), text));
}

#[test]
fn a_suggestion_that_comes_after_enter_and_stays_is_no_output() {
    check_last_repaint(20, "", "_and_more\r\x1b[20C\r\n");
}

#[test]
fn a_full_row_whose_end_is_drawn_again_is_no_output() {
    check_last_repaint(80, "\r\r\n", "\x1b[?2004l\x1b[A\x1b[78Cyy\r\n\x1b[K");
}

#[test]
fn output_that_follows_a_full_row_without_a_line_feed_is_a_line_of_its_own() {
    check_last_repaint(80, " \x08", "\x1b[K\x1b[J\x1b[?1l\x1b>");
}

#[test]
fn full_rows_that_are_walked_down_again_at_enter_are_no_output() {
    let (prompt, text) = (format!("\x1b[?2004h{}", Device::marked_prompt(0)), "y".repeat(160 - "~ # echo ".len()));
    let walk = "\r\x1b[A\r\n\r\n";
    let answer = format!("\x1b[A\x1b[78Cyy{walk}\x1b[?2004l\r{text}\r\n{prompt}");
    let mut device = Device::showing("~ # ").on("mark\r", format!("\r\n{prompt}")).on(format!("echo {text}\r"), answer);
    device.interjections = vec![("mark\recho ".len() + text.len(), walk)];
    replay("auto", device, |wire| {
        wire.send("mark");
        assert_eq!(wire.output(&format!("echo {text}")), text);
    });
}

#[test]
fn the_lower_rows_of_a_suggestion_that_enter_overtook_are_no_output() {
    let prompt = format!("\x1b[?2004h{}", Device::marked_prompt(0));
    let answer = format!("{}\x1b[2A\r\x1b[10C\r\n\x1b[?2004l\ra\r\nb\r\n{prompt}", "y".repeat(200));
    let device = Device::showing("~ # ").on("mark\r", format!("\r\n{prompt}")).on("cat ab\r", answer);
    replay("fish", device, |wire| {
        wire.send("mark");
        assert_eq!(wire.output("cat ab"), "a\nb");
    });
}

#[test]
fn a_suggestion_that_spells_the_rest_of_the_line_does_not_hide_a_lost_key() {
    let script = |mut device: Device| {
        device.loses = vec!["mark\rrm a.b".len()];
        device.draws = Some(|line| {
            let suggestion = format!("\x1b[2m{}{}\x1b[m", &"rm a.b"[line.len()..], "y".repeat(100));
            format!("{}{suggestion}\r\x1b[A\x1b[{}C", last_key(line), "~ # ".len() + line.len())
        });
        device.erases = Some("\r\x1b[4C\x1b[J");
        device.on("rm a.b\r", format!("\x1b[J\r\n{}", Device::marked_prompt(0)))
    };
    replay_marked(script, |wire| {
        wire.send("rm a.b");
        assert_eq!(wire.device.ran, ["mark", "rm a.b"]);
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
fn a_line_that_ksh93_draws_again_is_no_output() {
    let mark = |count: u32| format!("\x1b]133;D;0;aid=7;n={count}\x07$ \x1b]133;B\x07");
    let device = Device::showing("$ ")
        .on("mark\r", format!("\r\n{}", mark(101)))
        .on("echo a_b\r", format!("\r\necho a \x08_b\r\na_b\r\n{}", mark(102)));
    replay("auto", device, |wire| {
        wire.record(Event::Marking {
            count: 100,
            editor: event::Editor { redraws_early_keys: true, ..Default::default() },
        });
        wire.send("mark");
        assert_eq!(wire.output("echo a_b"), "a_b");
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
fn a_daemons_lines_between_the_newline_sign_and_the_mark_of_fish_are_doubted() {
    let (sign, mark) = (format!("\x1b[2m⏎\x1b[m{}\r⏎ \r\x1b[K\x1b[?2004h", " ".repeat(79)), Device::marked_prompt(0));
    for (printed, output) in [("", ""), ("a\r\n", "a"), ("a\r\nb", "a\nb")] {
        let device = Device::showing("~ # ")
            .on("mark\r", format!("\r\n{sign}{mark}"))
            .on("cat\r", format!("\r\n\x1b[?2004l{printed}{sign}ntpd: set\r\nbackup: done\r\n{mark}"));
        replay("fish", device, |wire| {
            wire.send("mark");
            let result = wire.send("cat");
            assert!(
                result["output"].as_str().unwrap().starts_with(output) && result["uncertain"].is_string(),
                "{result}"
            );
        });
    }
}
