//! A person's keys beside an agent's commands.

use std::time::Duration;

use uartist::base::error::Code;
use uartist::console::conversation::Wire;
use uartist::console::conversation::command::{self, Command};
use uartist::console::{Author, State};
use uartist::journal::event::{Editor, Event};

use crate::device::Device;
use crate::replay::{Replay, finish, replay, replay_marked};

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
fn keys_on_the_heels_of_the_first_prompt_are_no_part_of_it() {
    replay("auto", Device::showing("board # \x1b[6n"), |wire| {
        wire.idle(0.05);
        wire.presses(Author::Person, "rm -f old.log ");
        wire.idle(2.0);
        assert_eq!(wire.send("cat keep.txt")["code"], "busy");
    });
}

#[test]
fn typed_ahead_keys_keep_the_line_under_another_programs_line() {
    let device = Device::showing("root@board:~# ").on("sleep 1\r", "\r\n");
    replay("auto", device, |wire| {
        wire.idle(0.2);
        let left = Command { leave_running: true, ..Command::new("sleep 1", Duration::from_millis(100)) };
        assert_eq!(wire.run(&left)["state"], "running");
        wire.device.is_silent = true;
        wire.presses(Author::Person, "rm x ");
        wire.prints("root@board:~# rm x ntpd: clock set\r\n");
        wire.idle(2.0);
        assert!(wire.observer(|observer| observer.person_is_typing()));
        assert_eq!(wire.send("true")["code"], "busy");
    });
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

/// Leaves a command running, at which a person types `keys` unseen. Its prompt follows.
fn type_ahead_unseen(wire: &mut Replay, keys: &str) {
    wire.run(&Command { leave_running: true, ..Command::new("sleep 1", Duration::from_millis(100)) });
    wire.device.is_silent = true;
    wire.presses(Author::Person, keys);
    wire.device.is_silent = false;
    wire.prints(Device::marked_prompt(0));
}

#[test]
fn a_persons_keys_are_kept_when_the_link_holds_their_echo_back() {
    replay_marked(
        |device| device.on("sleep 1\r", "\r\n"),
        |wire| {
            type_ahead_unseen(wire, "echo ");
            wire.prints("⏸⏸echo ");
            assert_eq!(wire.send("cat keep.txt")["code"], "busy");
            assert_eq!(wire.send("cat keep.txt")["code"], "busy");
            assert_eq!(wire.sent_text(), "sleep 1\recho  \x7f");
        },
    );
}

#[test]
fn a_persons_key_that_a_program_has_read_keeps_no_command_out() {
    let answer = format!("\r\nNEW\r\n{}", Device::marked_prompt(0));
    replay_marked(
        |device| device.on("sleep 1\r", "\r\n").on("q", "").on("echo NEW\r", answer),
        |wire| {
            type_ahead_unseen(wire, "q");
            assert_eq!(wire.output("echo NEW"), "NEW");
        },
    );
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
fn a_persons_open_quote_behind_a_prompt_that_was_not_recognised_is_no_new_prompt() {
    let device = Device::showing("board # \x1b[6n").on("true\r", "\r\nboard # \x1b[6n").on("cat x\r", "\r\n");
    replay("auto", device, |wire| {
        wire.send("true");
        wire.run(&Command { leave_running: true, ..Command::new("cat x", Duration::from_millis(10)) });
        // The file leaves the line-drawing letters on.
        wire.prints("\x1b)0\x0eboard # \x1b[6n");
        wire.presses(Author::Person, "echo 'a\r");
        wire.prints("\r\n> \x1b[6n");
        let result = wire.send("reboot");
        assert!(result["code"] == "busy" && result["message"].as_str().unwrap().contains("person"), "{result}");
    });
}

#[test]
fn no_further_line_of_a_call_follows_on_the_heels_of_a_persons_ctrl_c() {
    replay_marked(
        |device| device,
        |wire| {
            wire.presses(Author::Person, "\x03");
            let result = finish(command::run(wire, &Command::new("echo $?", Duration::from_secs(1))));
            assert_eq!((result.unwrap_err().code, wire.sent_text().as_str()), (Code::Busy, "\x03"));
        },
    );
}

#[test]
fn a_persons_command_whose_prompt_was_covered_keeps_the_line_until_it_is_interrupted() {
    let prompt = "board # \x1b[6n";
    let mut device = Device::showing(prompt)
        .on("true\r", format!("\r\n{prompt}"))
        .on("date\r", "\r\nnoon\r\nboard # \x1b[6nntpd: clock set\r\n")
        .on("\x03", format!("^C\r\n{prompt}"))
        .on("\x02", "\x08")
        .on("\x03", format!("^C\r\n{prompt}"))
        .on("echo a\r", format!("\r\na\r\n{prompt}"));
    device.erases = Some("\x1b[J");
    replay("auto", device, |wire| {
        wire.send("true");
        wire.presses(Author::Person, "date\r");
        assert_eq!(wire.send("echo a")["code"], "busy");
        wire.presses(wire.author(), "\x03");
        assert_eq!(wire.output("echo a"), "a");
    });
}

#[test]
fn an_open_quote_whose_echo_was_damaged_still_has_the_line() {
    let device = Device::showing("root@b:~# \x1b[6n").on("echo 'a\r", "x\r\n> \x1b[6n");
    replay("auto", device, |wire| {
        wire.idle(1.0);
        wire.presses(Author::Person, "echo 'a\r");
        assert_eq!(wire.send("true")["code"], "busy");
    });
}

#[test]
fn a_recalled_line_is_no_first_prompt() {
    replay("auto", Device::default().on("echo a\r", "\r\na\r\n\x1b[?2004h# "), |wire| {
        wire.run(&Command { leave_running: true, ..Command::new("echo a", Duration::ZERO) });
        wire.device.is_silent = true;
        wire.presses(Author::Person, "\x1b[A");
        wire.prints("echo a");
        wire.idle(5.0);
        assert_eq!(wire.send("true")["code"], "busy");
    });
}

#[test]
fn the_echo_of_keys_that_were_typed_ahead_is_no_question() {
    replay("auto", Device::showing("root@b:~# ").on("slow\r", "\r\n"), |wire| {
        wire.idle(1.0);
        wire.run(&Command { leave_running: true, ..Command::new("slow", Duration::from_secs(1)) });
        wire.presses(Author::Agent(2), "rm ");
        assert_eq!(wire.send("cat keep.txt")["code"], "busy");
    });
}

#[test]
fn keys_whose_echo_came_while_the_port_was_away_are_no_part_of_the_next_line() {
    let device = Device::showing("# ").on("slow\r", "\r\n").on("\x03", "^C\r\n# ").on("true\r", "\r\n# ");
    replay("auto", device, |wire| {
        wire.idle(1.0);
        wire.run(&Command { leave_running: true, ..Command::new("slow", Duration::from_secs(1)) });
        wire.device.is_silent = true;
        wire.presses(Author::Person, "rm ");
        wire.prints("# ");
        wire.idle(0.01);
        wire.record(Event::Released);
        wire.device.is_silent = false;
        assert_eq!(wire.send("true")["code"], "busy");
        wire.presses(wire.author(), "\x03");
        assert_eq!(wire.output("true"), "");
        assert_eq!(wire.device.ran, ["slow", "true"]);
    });
}

#[test]
fn a_line_that_comes_in_one_read_with_a_marked_prompt_stays_on_the_screen_and_in_the_log() {
    for line in ["typed ahead\r\n", "typed ahead\x08\x08\r\n"] {
        let prompts = (Device::marked_prompt(0), Device::marked_prompt(0));
        replay_marked(
            |device| device.on("sleep 1\r", format!("\r\n{}{line}{}", prompts.0, prompts.1)),
            |wire| {
                wire.presses(Author::Person, "sleep 1\r");
                wire.idle(2.0);
                assert_eq!(wire.log, ["~ # sleep 1", "~ # typed ahead"]);
                assert!(wire.observer(|observer| observer.shown().terminal.rows()).contains(&"~ # typed ahead".into()));
            },
        );
    }
}
