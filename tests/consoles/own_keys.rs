//! No key that nobody asked for has an effect, and no secret is kept.

use std::time::Duration;

use uartist::base::error::{Code, Result};
use uartist::console::Author;
use uartist::console::conversation::command::Command;
use uartist::console::conversation::login::log_in;
use uartist::console::conversation::{Wire, setup};
use uartist::journal::Body;
use uartist::journal::event::{Event, Options};

use crate::device::Device;
use crate::replay::{Replay, finish, replay, replay_marked};

fn attempt(wire: &mut Replay) -> Result<bool> {
    finish(log_in(wire, "root", &"s3cret!".into()))
}

#[test]
fn a_question_in_a_pagers_words_gets_no_key() {
    let page = "line\r\n".repeat(23);
    for (prompt, before, words) in [
        ("~ # ", page.as_str(), "Press any key to continue (Q to quit)"),
        ("fw> ", "This erases the flash.\r\n", "Press any key to continue (Q to quit)"),
        ("fw> ", &page, "Press any key to erase the flash, or Ctrl+C to quit"),
    ] {
        replay("auto", Device::showing(prompt).on("go\r", format!("\r\n{before}{words}")), |wire| {
            assert_eq!(wire.send("go")["state"], "question");
            assert_eq!(wire.sent_text(), "go\r");
        });
    }
    let pager = Device::showing("R>").on("show\r", format!("\r\n{page}Press any key to continue (Q to quit)"));
    replay("auto", pager.on(" ", "\r\x1b[Kend\r\nR>"), |wire| assert!(wire.output("show").ends_with("line\nend")));
}

#[test]
fn a_command_that_was_out_of_sight_gets_no_test_keys() {
    replay_marked(
        |device| device.on("./erase\r", "\r\n"),
        |wire| {
            wire.run(&Command { leave_running: true, ..Command::new("./erase", Duration::from_secs(1)) });
            wire.record(Event::Unplugged);
            let result = wire.send("true");
            assert!(result["code"] == "busy" && result["screen"].as_str().unwrap().ends_with("./erase"), "{result}");
            assert_eq!(wire.sent_text(), "./erase\r");
        },
    );
}

#[test]
fn a_line_that_was_typed_ahead_of_a_shell_without_an_editor_keeps_commands_out() {
    replay_marked(
        |device| device.on("sleep 1\r", format!("\r\n⏸{}", Device::marked_prompt(0))),
        |wire| {
            wire.run(&Command { leave_running: true, ..Command::new("sleep 1", Duration::from_millis(100)) });
            wire.device.is_silent = true;
            wire.presses(Author::Person, "cat >data\r");
            assert_eq!(wire.send("true")["code"], "busy");
            assert_eq!(wire.device.ran, ["mark", "sleep 1", "cat >data"]);
        },
    );
}

#[test]
fn the_stored_password_answers_only_a_login() {
    for question in
        ["Create root password: ", "Enter passphrase for /dev/sda2: ", "[sudo] password for me: ", "Erase? [Y/n] "]
    {
        replay("auto", Device::showing(question), |wire| {
            let error = attempt(wire).unwrap_err();
            assert_eq!((error.code, &error.fields["output"]), (Code::LoginFailed, &question.trim().into()));
            assert!(wire.sent.is_empty());
        });
    }
    replay("auto", Device::showing("Password: ").on("s3cret!\r", "\r\nR>"), |wire| assert!(attempt(wire).unwrap()));
}

#[test]
fn another_hosts_login_gets_nothing_and_calls_for_no_relogin() {
    for (command, prompt) in [("telnet other", "board login: "), ("./call", "other login: "), ("./call", "Username: ")]
    {
        let device = Device::showing("board login: ")
            .on("root\r", "\r\nPassword: ")
            .on("s3cret!\r", "\r\nroot@board:~# ")
            .on(format!("{command}\r"), format!("\r\nConnected.\r\n{prompt}"));
        replay("auto", device, |wire| {
            assert!(attempt(wire).unwrap());
            wire.sent.clear();
            assert_eq!(wire.send(command)["state"], "login");
            assert_eq!(wire.observer(|observer| observer.boots.unasked_logins), 0);
            assert_eq!(attempt(wire).unwrap_err().code, Code::LoginFailed);
            assert!(wire.sent_text().ends_with(&format!("{command}\r")));
        });
    }
}

#[test]
fn no_password_follows_a_persons_ctrl_c() {
    replay("auto", Device::showing("login: ").on("root\r", "\r\n"), |wire| {
        wire.idle(1.0);
        wire.run(&Command { leave_running: true, ..Command::new("root", Duration::from_millis(10)) });
        wire.presses(Author::Person, "\x03");
        wire.prints("Password: ");
        let _ = attempt(wire);
        assert!(!wire.sent_text().contains("s3cret"), "{:?}", wire.sent_text());
    });
}

#[test]
fn a_login_is_known_under_a_status_line() {
    let device = Device::showing("[    0.000000] Linux version 6.1.0\r\n⏸box login: [  OK  ] Finished apt-daily.\r\n")
        .on("root\r", "\r\nPassword: [  OK  ] Finished man-db.\r\n")
        .on("s3cret!\r", "\r\n~ # ");
    replay("auto", device, |wire| {
        wire.idle(3.0);
        assert!(attempt(wire).unwrap());
        assert_eq!(wire.device.ran, ["root", "s3cret!"]);
        assert!(!wire.recording().contains("s3cret"));
    });
}

#[test]
fn an_answer_is_recorded_only_if_the_device_echoes_it() {
    let sulogin = "Give root password for maintenance\r\n(or press Control-D to continue): ";
    for (question, is_echoed) in [("Enter PIN for token: ", false), (sulogin, false), ("Enter a name: ", true)] {
        for author in [None, Some(Author::Agent(1)), Some(Author::Person)] {
            let answered = format!("\r\n{}", Device::marked_prompt(0));
            replay_marked(
                |device| device.on("./ask\r", format!("\r\n{question}")).on("q7Zx\r", answered),
                |wire| {
                    wire.send("./ask");
                    wire.device.is_silent = !is_echoed;
                    match author {
                        Some(author) => "q7Zx\r".split_inclusive(|_| true).for_each(|key| {
                            wire.presses(author, key);
                            wire.idle(0.1);
                        }),
                        None => _ = wire.send("q7Zx"),
                    }
                    let sent: Vec<u8> = wire.journal(|journal| {
                        let writes = journal.since(0).filter(|entry| matches!(entry.body, Body::Sent { .. }));
                        writes.flat_map(|entry| journal.bytes_of(entry, usize::MAX).unwrap()).collect()
                    });
                    assert!(sent.ends_with(if is_echoed { b"q7Zx\r" } else { b"****\r" }), "{question} {sent:?}");
                    assert!(is_echoed || !wire.recording().contains("q7Zx"));
                },
            );
        }
    }
}

#[test]
fn only_a_likely_shell_is_asked_whether_it_is_one_and_only_once() {
    for (prompt, command, is_asked) in [
        ("# ", "status", true),
        ("fw$ ", "uname -a", true),
        ("fw$ ", "status", false),
        ("me@router# ", "show version", false),
        ("uart:~$ ", "ls", false),
        (">>> ", "ls", false),
    ] {
        let device = Device::showing(prompt);
        let device = if is_asked { device.on("echo $? _un''ix\r", format!("\r\nunknown\r\n{prompt}")) } else { device };
        replay("auto", device, |wire| {
            wire.idle(1.0);
            for _ in 0..2 {
                assert_eq!(finish(setup::mark_if_shell(wire, command)).unwrap(), None);
            }
            assert_eq!(wire.device.ran.len(), usize::from(is_asked), "{prompt}");
        });
    }
    replay("auto", Device::showing("root@board:~# "), |wire| {
        wire.configure(Options { mark: Some(false), ..Options::default() });
        wire.idle(1.0);
        assert!(finish(setup::mark_if_shell(wire, "ls")).unwrap().is_none() && wire.sent.is_empty());
    });
}
