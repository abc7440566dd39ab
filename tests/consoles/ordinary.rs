//! Whatever a command prints is its output, and what the screen can't show of it is named.

use serde_json::{Value, json};
use uartist::console::State;
use uartist::console::conversation::Wire;
use uartist::journal::event::{Editor, Event};

use crate::device::Device;
use crate::replay::{Replay, replay, replay_cut, replay_marked};

#[track_caller]
fn doubts(result: &Value, words: &str) {
    assert!(result["uncertain"].as_str().is_some_and(|doubt| doubt.contains(words)), "{result}");
}

fn checked_mark(code: u64, count: u64, check: u64) -> String {
    format!("\x1b]133;D;{code};aid=7;n={count};c={check}\x07$ \x1b]133;B\x07")
}

fn set_mark(wire: &mut Replay) {
    wire.record(Event::Marking { count: 100, editor: Editor::default() });
    assert_eq!(wire.output("mark"), "");
}

#[test]
fn the_next_result_says_that_a_prompts_line_went_on() {
    let device = Device::showing("# ").on("./show\r", "\r\n# ⏸comment\r\n# ").on("true\r", "\r\n# ");
    replay("auto", device.on("true\r", "\r\n# "), |wire| {
        wire.send("./show");
        wire.idle(2.0);
        doubts(&wire.send("true"), "More text followed the prompt");
        assert_eq!(wire.output("true"), "");
    });
}

#[test]
fn a_saved_transcript_keeps_its_last_line() {
    for last in ["root@other:~# ", "\x1b[?2004hroot@other:~# ", "\x1b[?2004hroot@other:~# \r\n", "R1#", "~ # \x1b[6n"] {
        for (prompt, command) in [("root@board:~# ", "cat a"), (">>> ", "print(open('a').read())")] {
            let device = Device::showing(prompt).on(format!("{command}\r"), format!("\r\nfirst\r\n{last}{prompt}"));
            let expected = format!("first\n{}", uartist::term::without_sequences(last));
            replay("auto", device, |wire| assert_eq!(wire.output(command).trim_end(), expected.trim_end()));
        }
    }
}

#[test]
fn a_last_line_without_a_newline_is_no_part_of_a_first_prompt() {
    let device = Device::default().on("cat a\r", "\r\none\r\n(two)# ").on(" \r", "\r\n# ");
    replay("auto", device, |wire| {
        assert_eq!(
            wire.send("cat a"),
            json!({"status": "ok", "output": "one\n(two)", "state": "prompt", "prompt": "# "})
        );
    });
}

#[test]
fn what_python_prints_in_another_familys_words_is_output() {
    let text = "I (312) wifi: up\r\n[    9.000000] Kernel panic - not syncing: x\r\nTested against U-Boot 2022.10\r\n\
                <inf> app: hi\r\nGuru Meditation Error: Core 0 panic'ed";
    for command in ["print(open('a').read())", "report()"] {
        let device = Device::showing(">>> ").on(format!("{command}\r"), format!("\r\n{text}\r\n>>> "));
        replay("auto", device, |wire| {
            assert_eq!(
                wire.send(command),
                json!({"status": "ok", "output": text.replace('\r', ""), "state": "prompt"})
            );
            assert!(wire.alerts().is_empty());
        });
    }
}

#[test]
fn a_crash_under_micropython_is_believed_once_the_repl_greets_again() {
    let answer = "\r\nGuru Meditation Error: Core 0 panic'ed\r\nrst:0xc (SW_CPU_RESET)\r\n\
                  MicroPython v1.22.0 on 2023-12-27; Generic ESP32 module\r\n>>> ";
    replay("auto", Device::showing(">>> ").on("go()\r", answer), |wire| {
        assert_eq!(wire.send("go()")["code"], "crashed");
    });
}

#[test]
fn a_saved_log_of_the_devices_own_kind_is_doubted() {
    let device = Device::showing("uart:~$ ").on("fs cat /lfs/a\r", "\r\n<inf> app: hi\r\nuart:~$ ");
    replay("zephyr", device, |wire| doubts(&wire.send("fs cat /lfs/a"), "may be the command's own"));
}

#[test]
fn a_routers_upper_line_is_left_out() {
    for prompt in ["\r\n[/]\r\nA:admin@pe1# ", "\r\n*(ex)[/configure]\r\nA:admin@pe1# ", "\r\n{master:0}\r\nme@sw> "] {
        let device = Device::showing(prompt).on("show uptime\r", format!("\r\n3 days\r\n{prompt}"));
        replay("auto", device, |wire| assert_eq!(wire.output("show uptime"), "3 days"));
    }
}

#[test]
fn what_a_theme_prints_above_the_mark_is_left_out() {
    let prompt = |folder: &str, count| format!("me in {folder}\r\n{}", checked_mark(0, count, count));
    let device = Device::showing("$ ")
        .on("mark\r", format!("\r\n{}", prompt("home", 101)))
        .on("id -u\r", format!("\r\n0\r\n{}", prompt("home", 102)))
        .on("cd /tmp\r", format!("\r\n{}", prompt("tmp", 103)))
        .on(" \r", format!("\r\n{}", prompt("tmp", 104)));
    replay("auto", device, |wire| {
        set_mark(wire);
        assert_eq!([wire.output("id -u"), wire.output("cd /tmp")], ["0", ""]);
    });
}

#[test]
fn line_drawing_that_a_command_leaves_on_ends_at_the_prompt() {
    let device = Device::showing("# ").on("cat a\r", "\r\n\x1b[K\x1b(0# ").on("echo abc\r", "\r\nabc\r\n# ");
    replay("auto", device, |wire| {
        wire.send("cat a");
        assert_eq!(wire.output("echo abc"), "abc");
    });
}

#[test]
fn text_that_the_screen_does_not_show_is_named() {
    for (printed, words) in [
        ("one\rtwo\rthree\r", "bare CR"),
        ("first line\rsecond line\rthird line\r\n", "bare CR"),
        ("ssh.service loaded acti\x1b[7m>\x1b[m\r\n", "cut rows"),
    ] {
        replay_marked(
            |device| device.on("cat a\r", format!("\r\n{printed}{}", Device::marked_prompt(0))),
            |wire| doubts(&wire.send("cat a"), words),
        );
    }
}

#[test]
fn progress_that_overwrites_itself_is_no_doubt() {
    for progress in
        ["got 1 MB\rgot 2 MB\rgot 3 MB", "10% a\r50% b\r100% c", "Working\r       \rdone", "Flashing\rAll done"]
    {
        replay_marked(
            |device| device.on("./flash\r", format!("\r\n{progress}\r\n{}", Device::marked_prompt(0))),
            |wire| assert!(wire.output("./flash").starts_with(progress.rsplit('\r').next().unwrap())),
        );
    }
}

#[test]
fn no_flipped_bit_in_a_mark_gives_a_wrong_exit_code() {
    let mark = checked_mark(1, 102, 103).into_bytes();
    for (at, bit) in (0..mark.iter().position(|&byte| byte == 7).unwrap()).flat_map(|at| [(at, 1), (at, 4)]) {
        let mut damaged = mark.clone();
        damaged[at] ^= bit;
        let device = Device::showing("$ ")
            .on("mark\r", format!("\r\n{}", checked_mark(0, 101, 101)))
            .on("false\r", [b"\r\n", &damaged[..]].concat())
            .on("true\r", format!("\r\n{}", checked_mark(0, 103, 103)));
        replay_cut([0], "auto", device, |wire| {
            set_mark(wire);
            let result = wire.send("false");
            assert!(result["uncertain"].is_string() && result["exit_code"].is_null(), "{at}, {bit}: {result}");
            assert_eq!(wire.send("true")["exit_code"], 0, "{at}, {bit}");
        });
    }
}

#[test]
fn an_answer_that_no_program_has_read_is_doubted() {
    let (first, second) = (Device::marked_prompt(3), Device::marked_prompt(0));
    for shown_again in ["echo next\r\n", ""] {
        let answer = format!("\r\n⏸failed\r\n{first}{shown_again}next\r\n{second}");
        replay_marked(
            |device| device.on("./update\r", "\r\nEnter a name: ").on("echo next\r", answer),
            |wire| {
                assert_eq!(wire.send("./update")["state"], "question");
                doubts(&wire.send("echo next"), "without reading this answer");
            },
        );
    }
}

#[test]
fn u_boots_editenv_is_a_question() {
    replay("auto", Device::showing("=> ").on("editenv bootdelay\r", "\r\nedit: 2"), |wire| {
        assert_eq!(wire.send("editenv bootdelay")["state"], "question");
    });
}

#[test]
fn a_key_that_only_wakes_the_repl_is_not_taken_from_the_command() {
    let (asks, greets) =
        ("Press any key to enter the REPL. Use CTRL-D to reload.", "\r\nAdafruit CircuitPython 9.1.6\r\n>>> ");
    for shown in [asks.to_owned(), format!("{asks}\r\n")] {
        let device = Device::showing(shown).on("\r", greets).on("6*7\r", "\r\n42\r\n>>> ");
        replay("auto", device, |wire| assert_eq!(wire.output("6*7"), "42"));
    }
    // Its words came before the port was open.
    replay("auto", Device::default().on("1", greets).on("16 * 7\r", "\r\n112\r\n>>> "), |wire| {
        assert_eq!(wire.output("16 * 7"), "112");
        assert_eq!(wire.device.ran, ["16 * 7"]);
    });
}

#[test]
fn garbage_is_no_prompt_and_a_new_rate_forgets_what_may_be() {
    for (garbage, state) in [(&b"\xF8\x80x\xFE$"[..], State::Unknown), (b"~xf$", State::Prompt)] {
        replay("auto", Device::showing(garbage).on("help\r", "\r\nnone\r\nfw> "), |wire| {
            wire.idle(1.0);
            assert_eq!(wire.observer(|observer| observer.state()), state);
            wire.record(Event::Rate { baudrate: 9600, byte_nanos: 1_000_000 });
            assert_eq!(wire.output("help"), "none");
            assert!(wire.observer(|observer| observer.prompt() == Some("fw> ") && !observer.is_prompt("~xf$")));
        });
    }
}

#[test]
fn a_last_line_in_the_kernels_format_does_not_make_a_message_of_the_next_echo() {
    let script = |device: Device| {
        let prompt = Device::marked_prompt(0);
        device.on("cat a\r", format!("\r\n[    1.000000] saved{prompt}")).on("echo b\r", format!("\r\nb\r\n{prompt}"))
    };
    replay_marked(script, |wire| {
        assert_eq!(wire.send("cat a")["output"], "[    1.000000] saved");
        assert_eq!(wire.send("echo b"), json!({"status": "ok", "output": "b", "state": "prompt", "exit_code": 0}));
    });
}

#[test]
fn a_saved_kernel_log_is_doubted_even_when_it_agrees_with_the_clock() {
    let answer = format!("\r\n[    5.100000] saved\r\n{}", Device::marked_prompt(0));
    replay_marked(
        |device| device.on("cat a\r", &answer),
        |wire| {
            wire.prints("[    5.000000] live\r\n");
            assert!(wire.send("cat a")["uncertain"].is_string());
        },
    );
}

#[test]
fn the_upper_line_of_a_prompt_that_was_marked_earlier_is_no_output() {
    let prompt = "\x1b]133;D;0;aid=7;n=500;c=500\x07[board]\r\n$ \x1b]133;B\x07";
    for (printed, output) in [("a\r\n", "a"), ("a", "a"), ("", "")] {
        replay("shell", Device::default().on("run\r", format!("\r\n{printed}{prompt}")), |wire| {
            assert_eq!(wire.send("run")["output"], output);
        });
    }
}

#[test]
fn zsh_stays_an_editor_when_its_announcement_is_late() {
    let prompt = format!("\x1b[1m\x1b[7m%\x1b[27m\x1b[1m\x1b[0m{}\r \r\rboard% \x1b[K", " ".repeat(199));
    let device = Device::showing(format!("{prompt}\x1b[?2004h"))
        .on("true\r", format!("\x1b[?2004l\r\r\n{prompt}"))
        .on("cat a\r", format!("\x1b[?2004l\r\r\nend{prompt}\x1b[?2004h"));
    replay("shell", device, |wire| {
        assert_eq!(wire.output("true"), "");
        assert_eq!(wire.output("cat a"), "end");
    });
}
