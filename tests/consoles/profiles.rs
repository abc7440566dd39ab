//! The built-in profiles' patterns, on the lines in `lines.toml`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use uartist::console::conversation::Wire;
use uartist::console::families::Families;
use uartist::console::profile::{Profile, matches};
use uartist::journal::event::Options;

use crate::device::Device;
use crate::replay::replay;

/// Each line of a table, with the key that it stands under.
fn lines(table: &str) -> Vec<(String, String)> {
    let mut tables: BTreeMap<String, BTreeMap<String, Vec<String>>> =
        toml::from_str(include_str!("lines.toml")).unwrap();
    let entries = tables.remove(table).unwrap().into_iter();
    entries.flat_map(|(key, lines)| lines.into_iter().map(move |line| (key.clone(), line))).collect()
}

#[test]
fn crashes_faults_and_boots_raise_their_alerts() {
    for (kind, line) in lines("alerts") {
        replay("auto", Device::showing(format!("{line}\r\n")), |wire| {
            wire.idle(1.0);
            let kinds: Vec<_> = wire.alerts().iter().map(|alert| json!(alert.kind)).collect();
            assert_eq!(kinds, if kind == "nothing" { vec![] } else { vec![json!(kind)] }, "{line}");
        });
    }
}

#[test]
fn prompts_words_commands_and_messages_name_their_family() {
    type Finder = for<'a> fn(&'a Families, &str) -> Option<&'a Arc<Profile>>;
    let families = Families::of(&Options::default()).unwrap();
    let finders: [(_, Finder); 4] = [
        ("prompts", Families::of_prompt),
        ("says", Families::of_line),
        ("commands", Families::of_command),
        ("messages", Families::of_message),
    ];
    for (table, find) in finders {
        for (family, line) in lines(table) {
            assert_eq!(find(&families, &line).map_or("none", |found| &found.name), family, "{table}: {line}");
        }
    }
}

#[test]
fn risky_commands_are_told_from_harmless_ones() {
    let families = Families::of(&Options::default()).unwrap();
    for table in ["risky", "harmless"] {
        for (family, line) in lines(table) {
            assert_eq!(matches(&families.named(&family).unwrap().risky, &line), table == "risky", "{family}: {line}");
        }
    }
}

#[test]
fn a_users_patterns_are_added_to_those_of_the_base() {
    let device = Device::showing("=> ").on("a\r", "\r\nE42\r\n=> ").on("go\r", "\r\nOH NO\r\n");
    replay("auto", device, |wire| {
        let own = json!({ "base": "auto", "crash": "^OH NO", "boot": "^HELLO", "error": "^E[0-9]", "risky": "^zap" });
        let profiles = json!({ "mine": own }).as_object().unwrap().clone();
        wire.configure(Options { device: Some("mine".into()), profiles, ..Options::default() });
        wire.idle(1.0);
        assert_eq!(wire.send("")["code"], "invalid_argument");
        assert!(
            wire.observer(|observer| observer.is_risky("zap")
                && observer.is_risky("saveenv")
                && !observer.is_risky("ls"))
        );
        assert_eq!(wire.send("\na")["failed_lines"], json!([2]));
        assert_eq!(wire.send("go")["code"], "crashed");
        wire.prints("HELLO\r\n");
        wire.idle(1.0);
        assert_eq!(json!(wire.alerts().last().unwrap().kind), "reboot");
    });
}
