//! How bad a line is: by the level in its log format, by being a sign of a crash, or else by its words.

use std::sync::{Arc, LazyLock};

use crate::base::pattern::fixed;
use crate::console::families::Families;
use crate::journal::event::{AlertKind, Options};

/// The worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Error,
    /// It has no level, and reads like an error.
    LikelyError,
    Warning,
    /// It reads like an error, though its level says otherwise.
    Suspect,
    Plain,
}

impl Level {
    pub fn of(line: &str) -> Self {
        if matches!(sign_in(line), Some(AlertKind::Crash | AlertKind::Fault)) {
            return Self::Error;
        }
        match stated_in(line) {
            None if tells_of_trouble(line) => Self::LikelyError,
            Some(Self::Plain) if tells_of_trouble(line) => Self::Suspect,
            stated => stated.unwrap_or(Self::Plain),
        }
    }

    pub fn is_error(self) -> bool {
        self <= Self::LikelyError
    }
}

/// What the built-in profiles take the line, or the message in it, for a sign of.
pub fn sign_in(line: &str) -> Option<AlertKind> {
    static FAMILIES: LazyLock<Arc<Families>> =
        LazyLock::new(|| Families::of(&Options::default()).expect("the built-in profiles resolve"));
    let prefix = FAMILIES.any_message().and_then(|message| message.find_iter(line).next());
    let message = &line[prefix.map_or(0, |prefix| prefix.end())..];
    FAMILIES.sign_in(message.trim(), FAMILIES.chosen(), false).map(|sign| sign.kind)
}

/// By the first level in the line: its digit of syslog's scale if it has one, and otherwise its first letter.
fn stated_in(line: &str) -> Option<Level> {
    let formats = fixed!(
        // ESP-IDF; Zephyr, and its minimal form; Arduino's ESP32 core, RT-Thread and Android.
        r"(?-u)\b[EWIDV] \([0-9:.]+(?:\) |,)|<(?:err|wrn|inf|dbg)> |^[EWID]: |\[[EWIDV][\]/]|^[EWIDV]/[A-Za-z]|[0-9] [EWIDV] [A-Za-z]",
        // The kernel; Cisco and Arista; Huawei and H3C.
        r"|^<[0-7]>|%[A-Z][-0-9A-Z_]*-[0-7]-[0-9A-Z_]+:|[A-Z][0-9A-Z_]*/[0-7]/[A-Z][!-9;-~]*:",
        // Most other loggers. Without its brackets, `ERROR` may be part of `NO ERROR`, and counts as a word.
        r"|\b(?:WARN|WARNING|INFO|DEBUG)\b|(?i:[\[<] *(?:error|err|fatal|warn|warning|wrn|info|inf|notice|debug|dbg) *[\]>]|^warning\b)"
    );
    let found = formats.find(line)?.as_str();
    let severity = fixed!(r"[-/<][0-7][-/>]").find(found).map(|digit| digit.as_str().as_bytes()[1]);
    Some(match severity.or_else(|| found.bytes().find(u8::is_ascii_alphabetic))?.to_ascii_uppercase() {
        b'0'..=b'3' | b'E' | b'F' => Level::Error,
        b'4' | b'W' => Level::Warning,
        _ => Level::Plain,
    })
}

fn tells_of_trouble(line: &str) -> bool {
    let words = fixed!(
        r"(?i-u:(?:\b|_)(?:err(?:ors?|no)?|fail(?:ed|s|ures?)?|fatal|critical|panic(?:ked)?|(?:seg)?fault|assert(?:ion)?",
        r"|exception|abort(?:ed|ing)?|timed out|timeouts?|corrupt(?:ed|ion)?|overflow|(?:over|under)run|denied|refused",
        r"|unable to|cannot|can't|could not|couldn't|invalid|out of memory)(?:\b|_))|[a-z](?:Error|Exception)(?-u:\b)|错误|失败"
    );
    // `no errors`, `0 failed`, `err=0` and `timeout=30` report nothing.
    let is_denied = |found: regex::Match| {
        let (before, after) = (&line[..found.start()], &line[found.end()..]);
        let is_setting = found.as_str().eq_ignore_ascii_case("timeout") && fixed!(r"^ ?[:=] ?[0-9]").is_match(after);
        is_setting
            || fixed!(r"(?i-u)(?:\bno|\bwithout|(?:^|[ ,(])0) ?$").is_match(before)
            || fixed!(
                r"^(?i-u:(?:[ _]?(?:count|cnt|code|flags))? *[:=]? *(?:0x0+|0(?:\.0+)?|none|false|ok))(?:$|[ ,;)\]%])"
            )
            .is_match(after)
    };
    !words.find_iter(line).all(is_denied)
}

#[cfg(test)]
mod tests {
    use super::Level::{self, *};

    #[test]
    fn the_format_decides_and_else_the_words() {
        for (line, level) in [
            ("E (1234) i2c: no ack", Error),
            ("W (12:00:01.123) wifi: retry failed", Warning),
            ("I (5) app: E (7) is an ERROR", Suspect),
            ("I (5) app: tick", Plain),
            ("uart:~$ [00:00:01.252,807] <err> spi: busy", Error),
            ("[00:00:01.252,807] <wrn> spi: slow", Warning),
            ("E: no device", Error),
            ("<3>[    1.000000] mmc0: card is gone", Error),
            ("<6>[    1.000000] mmc0: new card", Plain),
            ("[    1.000000] Kernel panic - not syncing: x", Error),
            ("[    1.000000] Out of memory: Killed process 5", Error),
            ("[    1.000000] blk_update_request: I/O error, dev sda, sector 0", LikelyError),
            ("*Mar  1 00:01:02.003: %LINK-3-UPDOWN: Interface Gi0/1, changed state to down", Error),
            ("%SYS-5-CONFIG_I: Configured from console", Plain),
            ("Jan  4 2027 09:15:02 sw %%01IFNET/4/LINK_STATE(l)[0]:down", Warning),
            ("[  1021][E][Wire.cpp:513] requestFrom(): -1", Error),
            ("[W/drv.eth] link down", Warning),
            ("2027-01-04 09:15:02 WARN low battery", Warning),
            ("[error] no card", Error),
            ("ValueError: x", LikelyError),
            ("i2c read -> ESP_ERR_TIMEOUT", LikelyError),
            ("rx 5 errors=3", LikelyError),
            ("10 failed", LikelyError),
            ("传感器读取失败", LikelyError),
            ("rx 5 errors=0, 0 failed, no error, error flags: 0x00, timeout=30", Plain),
            ("using the default terrain", Plain),
        ] {
            assert_eq!(Level::of(line), level, "{line}");
        }
    }
}
