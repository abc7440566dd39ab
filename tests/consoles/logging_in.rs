//! Automatic login.

use encoding_rs::{Encoding, GBK, SHIFT_JIS, UTF_8};
use uartist::base::error::{Code, Result};
use uartist::console::conversation::Wire;
use uartist::console::conversation::login::log_in;
use uartist::console::{Author, State};
use uartist::journal::event::{Event, Options};

use crate::device::Device;
use crate::replay::{Replay, finish, replay, replay_marked};

fn attempt(wire: &mut Replay) -> Result<bool> {
    finish(log_in(wire, "root", &"s3cret!".into()))
}

#[test]
fn in_each_language_and_encoding() {
    let cases: [(&Encoding, _, _, _); 7] = [
        (UTF_8, "board login: ", "Password: ", "Last login: Thu"),
        (UTF_8, "USERNAME:", "PASSWORD:", ""),
        (UTF_8, "主机 登录：", "密码：", "上次登录：周四"),
        (GBK, "用户名:", "口令:", "上次登录：⏸周四"),
        (GBK, "登录: ", "密码: ", ""),
        (UTF_8, "ログイン：", "パスワード：", ""),
        (SHIFT_JIS, "host ログイン: ", "パスワード: ", "最終ログイン: 木"),
    ];
    for (encoding, name, password, banner) in cases {
        let spell = |text: String| {
            let pieces = text.split('⏸').map(|piece| encoding.encode(piece).0.into_owned());
            pieces.collect::<Vec<_>>().join("⏸".as_bytes())
        };
        let device = Device::default()
            .on("\r", spell(format!("\r\n{name}")))
            .on("root\r", spell(format!("\r\n{password}")))
            .on("s3cret!\r", spell(format!("\r\n{banner}\r\n~ # ")))
            .on(spell("echo 中\r".into()), spell("\r\n中\r\n~ # ".into()))
            .on(" \r", "\r\n~ # ");
        replay("auto", device, |wire| {
            wire.configure(Options { encoding: Some(encoding.name().into()), ..Options::default() });
            assert!(attempt(wire).unwrap());
            assert_eq!(wire.output("echo 中"), "中");
            // This device echoes a password unless it was asked for in plain English.
            assert!(!wire.log.concat().contains("s3cret"), "{:?}", wire.log);
        });
    }
}

#[test]
fn what_stands_behind_the_login_prompt_is_no_part_of_the_name() {
    let device = Device::showing("login: ").on("root\r", "\r\nPassword: ").on("s3cret!\r", "\r\n~ # ");
    for (keys, is_noise) in [("~x", true), ("adm", false), (" ", false)] {
        replay("auto", device.clone(), |wire| {
            wire.idle(1.0);
            if is_noise {
                let echo: Vec<u8> = keys.bytes().flat_map(|key| wire.device.key(key)).collect();
                wire.prints(echo);
            } else {
                wire.presses(wire.author(), keys);
            }
            wire.idle(1.0);
            assert!(attempt(wire).is_ok_and(|is_new| is_new), "{:?}", wire.sent_text());
            assert_eq!(wire.device.ran, ["root", "s3cret!"]);
        });
    }
}

#[test]
fn a_boot_ends_at_a_login_prompt_that_noise_follows_at_once() {
    let device = Device::default().on("root\r", "\r\nPassword: ").on("s3cret!\r", "\r\n~ # ");
    for noise in [&b"\xff"[..], b"~x"] {
        replay("auto", device.clone(), |wire| {
            wire.prints("U-Boot 2023.01 (Jan 1 2023)\r\nStarting kernel ...\r\n⏸box login: ");
            let echo: Vec<u8> = noise.iter().flat_map(|&key| wire.device.key(key)).collect();
            wire.prints(echo);
            wire.idle(3.0);
            assert!(wire.observer(|observer| observer.is_at_login()));
            assert!(attempt(wire).is_ok_and(|is_new| is_new), "{:?}", wire.sent_text());
            assert_eq!(wire.device.ran, ["root", "s3cret!"]);
        });
    }
}

#[test]
fn a_refusal_is_not_tried_again() {
    let device =
        Device::showing("login: ").on("root\r", "\r\nPassword: ").on("s3cret!\r", "\r\n⏸⏸⏸Login incorrect\r\nlogin: ");
    replay("auto", device, |wire| {
        assert_eq!(attempt(wire).unwrap_err().code, Code::LoginFailed);
        assert_eq!(wire.device.ran, ["root", "s3cret!"]);
    });
}

#[test]
fn a_request_for_a_new_password_gets_no_credential() {
    replay("auto", Device::showing("login: ").on("root\r", "\r\nNew password: "), |wire| {
        assert_eq!(attempt(wire).unwrap_err().code, Code::LoginFailed);
        assert_eq!(wire.device.ran, ["root"]);
    });
}

#[test]
fn a_console_that_is_logged_in_gets_no_credential() {
    replay("auto", Device::default().on("\r", "\r\n~ # "), |wire| {
        assert!(!attempt(wire).unwrap());
        assert_eq!(wire.device.ran, [""]);
    });
}

#[test]
fn old_text_that_ends_like_a_prompt_is_not_taken_for_a_shell() {
    for stale in ["sched_clock: (2464099540)->", "[    2.415923] sched_clock: (2464099540)->", "<config>"] {
        let device = Device::showing(stale).on("\r", "\r\nlogin: ").on("root\r", "\r\n~ # ");
        replay("auto", device, |wire| assert!(attempt(wire).unwrap()));
    }
}

#[test]
fn a_console_that_must_be_activated_first() {
    let device = Device::showing("Please press Enter to activate this console. ").on("\r", "\r\n⏸root@OpenWrt:/# ");
    replay("auto", device, |wire| assert!(!attempt(wire).unwrap()));
}

#[test]
fn a_bootloader_gets_no_enter() {
    for (profile, shown) in [("auto", "=> "), ("uboot", "")] {
        replay(profile, Device::showing(shown), |wire| {
            assert_eq!(attempt(wire).unwrap_err().code, Code::LoginFailed);
            assert!(wire.sent.is_empty());
        });
    }
}

#[test]
fn a_login_prompt_that_the_cable_has_damaged_gets_a_name_and_no_command() {
    let boot = "\r\nU-Boot 2023.01 (Jan 1 2023)\r\n⏸Starting kernel ...\r\n";
    for (command, before) in [("reboot", boot), ("exit", "\r\nlogout\r\n")] {
        for prompt in ["box ogin: ", "box l?gin: ", "box loggin: ", "boxlogin: ", "box login "] {
            let script = |device: Device| {
                let device = device.on(format!("{command}\r"), format!("{before}{prompt}"));
                device.on("root\r", "\r\nPassword: ").on("s3cret!\r", "\r\n~ # ")
            };
            replay_marked(script, |wire| {
                assert_eq!(wire.send(command)["state"], "login", "{prompt}");
                assert_eq!(wire.send("cat a")["code"], "invalid_argument");
                assert!(attempt(wire).unwrap());
                assert_eq!(wire.device.ran[2..], ["root", "s3cret!"]);
            });
        }
    }
}

#[test]
fn a_passwords_echo_is_masked_when_it_comes_after_its_call_has_timed_out() {
    for is_replugged in [false, true] {
        replay_marked(
            |device| device.on("unlock\r", "\r\nPassword: "),
            |wire| {
                wire.send("unlock");
                assert_eq!(wire.send("letmein-2024!")["code"], "timeout");
                if is_replugged {
                    wire.record(Event::Unplugged);
                }
                wire.presses(Author::Person, "ls\r");
                wire.idle(60.0);
                wire.prints(format!("letmein-2024!\r\nWelcome\r\n{}", Device::marked_prompt(0)));
                wire.idle(1.0);
                assert!(wire.log.concat().contains("Welcome"));
                assert!(!wire.log.concat().contains("letmein") && !wire.recording().contains("letmein"));
            },
        );
    }
}

#[test]
fn a_wait_sits_out_the_kernel_messages_that_land_on_a_login_prompt() {
    crate::replay::replay_cut([0], "auto", Device::showing(""), |wire| {
        wire.prints("board login: [    2.574094] tsc: Refined TSC clocksource calibration\r\n[    2");
        wire.prints_after(std::time::Duration::from_millis(10), ".574585] clocksource: Switched to tsc\r\n");
        wire.idle(0.005);
        assert_eq!(wire.observer(|observer| observer.next_verdict()), None);
        finish(wire.await_delayed_verdict()).unwrap();
        assert_eq!(wire.observer(|observer| observer.state()), State::Login);
    });
}
