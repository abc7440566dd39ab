//! What routers, switches and bootloaders do around their prompts.

use uartist::console::conversation::Wire;
use uartist::console::conversation::login::log_in;

use crate::device::Device;
use crate::replay::{finish, replay};

const LINK: &str = "*Jan  1 00:01:02.345: %LINK-3-UPDOWN: Interface Gi0/1, changed state to up";

#[test]
fn a_message_after_the_prompt_ends_the_command_at_that_prompt() {
    for profile in ["auto", "cisco"] {
        for ending in ["", "\r\n"] {
            let device = Device::showing("r1(config-if)#")
                .on("no shut\r", format!("\r\nr1(config-if)#\r\n{LINK}{ending}"))
                .on("do show clock\r", format!("\r\n00:01\r\n{LINK}\r\nUTC\r\nr1(config-if)#"));
            replay(profile, device, |wire| {
                assert_eq!(wire.output("no shut"), "");
                let result = wire.send("do show clock");
                assert_eq!([&result["output"], &result["logs"]], ["00:01\nUTC", LINK], "{result}");
                assert!(!wire.sent.contains(&0x03));
            });
        }
    }
}

#[test]
fn the_stored_log_is_output() {
    let device = Device::showing("r1#").on("show logging\r", format!("\r\n{LINK}\r\nr1#"));
    replay("auto", device, |wire| assert_eq!(wire.output("show logging"), LINK));
}

#[test]
fn a_switch_that_scrolls_by_deleting_rows_is_no_full_screen_program() {
    let enter = "\x1b[1;0H\x1b[1M\x1b[24;1H\x1b[1L\x1b[24;1H\x1b[2K\x1b[24;1H\x1b[1;24r\x1b[24;1H";
    let prompt = "\x1b[1;24r\x1b[24;1H\x1b[24;1H\x1b[2K\x1b[24;1H\x1b[?25h\x1b[24;1Hsw# \x1b[24;1H\x1b[24;5H\x1b[?25h";
    let device = Device::showing(prompt)
        .on("no page\r", format!("{enter}{prompt}"))
        .on("show time\r", format!("{enter}Mon Jan  1\r\n00:01\r\n{prompt}"))
        .on("show ip\r", format!("{enter}10.0.0.1\r\n{prompt}"));
    replay("auto", device, |wire| {
        assert_eq!(wire.output("no page"), "");
        assert_eq!(wire.output("show time"), "Mon Jan  1\n00:01");
        assert_eq!(wire.output("show ip"), "10.0.0.1");
    });
}

#[test]
fn a_pager_in_the_middle_of_a_line_is_turned_and_the_line_joined() {
    let erasure = format!("{0}{1}{0}", "\x08".repeat(10), " ".repeat(10));
    let device =
        Device::showing("R#").on("show\r", "\r\nset a long li --More-- ").on(" ", format!("{erasure}ne\r\nend\r\nR#"));
    replay("auto", device, |wire| assert_eq!(wire.output("show"), "set a long line\nend"));
}

#[test]
fn junos_has_its_place_in_the_configuration_above_the_prompt() {
    let device = Device::showing("u@h> ")
        .on("configure\r", "\r\nEntering configuration mode\r\n\r\n[edit]\r\nu@h# ")
        .on("edit system\r", "\r\n\r\n[edit system]\r\nu@h# ");
    replay("junos", device, |wire| {
        assert_eq!(wire.output("configure"), "Entering configuration mode");
        assert_eq!(wire.output("edit system"), "");
    });
}

#[test]
fn a_login_follows_any_key() {
    for banner in [
        "HP J9773A 2530-24G-PoEP Switch\r\n\r\nPress any key to continue",
        "Press any key to continue\r\n",
        "Press RETURN to get started.\r\n\r\n",
    ] {
        let mut device = Device::showing(banner)
            .on("\r", "\r\nUsername: ")
            .on("admin\r", "\r\nPassword: ")
            .on("secret-1\r", "\r\nsw# ");
        device.is_silent = true;
        replay("auto", device, |wire| assert!(finish(log_in(wire, "admin", &"secret-1".into())).unwrap()));
    }
}

#[test]
fn u_boot_is_known_by_any_of_its_prompts_or_by_its_words() {
    for prompt in ["u-boot=> ", "U-Boot> ", "RISC-V # ", "odd-board$ ", "Hit> "] {
        let device = Device::showing(prompt)
            .on("nope\r", format!("\r\nUnknown command 'nope' - try 'help'\r\n{prompt}"))
            .on("echo a\r", format!("\r\na\r\n{prompt}"));
        replay("auto", device, |wire| {
            wire.send("nope");
            assert_eq!(wire.output("echo a"), "a");
            assert_eq!(wire.observer(|observer| observer.device().to_owned()), "uboot");
            assert_eq!(wire.send("")["code"], "invalid_argument");
        });
    }
}

#[test]
fn an_empty_command_at_an_unknown_prompt_repeats_nothing() {
    let device = Device::showing("Hit> ").on("sf erase 0 1\r", "\r\nHit> ").on(" \r", "\r\nHit> ");
    replay("auto", device, |wire| assert_eq!([wire.output("sf erase 0 1"), wire.output("")], ["", ""]));
}

#[test]
fn barebox_ends_its_prompt_in_the_folder() {
    let device = Device::showing("barebox@Box:/ ").on("cd /env\r", "\r\nbarebox@Box:/env ");
    replay("auto", device, |wire| {
        assert_eq!(wire.send("cd /env")["prompt"], "barebox@Box:/env ");
        assert!(wire.took.as_millis() < 200);
    });
}

#[test]
fn a_ctrl_c_that_the_device_misses_is_sent_once_more() {
    let device = Device::showing("R#").on("ping\r", "\r\n!").on("\x03", "").on("\x03", "\r\nR#");
    replay("auto", device, |wire| assert_eq!(wire.send("ping")["recovered"], true));
}

#[test]
fn a_firewalls_role_and_a_name_that_begins_with_a_digit_are_parts_of_prompts() {
    for (first, second) in [("HRP_M<fw1>", "HRP_M[fw1]"), ("<3F-SW>", "[3F-SW]")] {
        for profile in ["auto", "huawei"] {
            let device = Device::showing(first)
                .on("system-view\r", format!("\r\nEnter system view.\r\n{second}"))
                .on("display clock\r", format!("\r\n00:01\r\n{second}"));
            replay(profile, device, |wire| {
                assert_eq!([wire.output("system-view"), wire.output("display clock")], ["Enter system view.", "00:01"]);
            });
        }
    }
}

#[test]
fn a_disclaimer_that_wants_a_letter_is_a_question() {
    replay("auto", Device::showing("Authorised use only.\r\n(Press 'a' to accept):"), |wire| {
        wire.idle(4.0);
        assert_eq!(wire.observer(|observer| observer.state()), uartist::console::State::Question);
    });
}

#[test]
fn a_line_that_is_offered_again_behind_the_prompt_has_ended_with_its_error() {
    let device = Device::showing("sw#").on("show vlam\r", "\r\n     ^\r\nBad word at the marker.\r\nsw#show vlam");
    replay("auto", device, |wire| assert_eq!(wire.output("show vlam"), "     ^\nBad word at the marker."));
}
