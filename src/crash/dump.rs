//! The registers and the stack memory that a crash report prints. Pure.

use std::collections::BTreeMap;

use crate::base::pattern::fixed;

/// On a Cortex-M, a link register from here up says how to return from an exception.
pub const EXCEPTION_RETURN: u64 = 0xFFFF_FF00;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dump {
    /// By their names in lower case. The first value counts, since another core's may follow.
    registers: BTreeMap<String, u64>,
    /// Words by their addresses.
    pub memory: BTreeMap<u64, u64>,
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}

impl Dump {
    pub fn of(report: &str) -> Self {
        let row = fixed!(
            r"(?-u)(?:^|[ \t])((?:0x)?(?:[0-9a-f]{8}){1,2}) ?[:=|]((?:[ \t]+(?:0x)?(?:[0-9a-f]{8}){1,2})+)(?:$|[ \t])"
        );
        // `S0/FP   : 0x4`, `r14/lr:  0x3c1`, `(r15/pc): 0x476`, `LR [R14] = 0x8000b31` or `R0 00000001`.
        let register = fixed!(
            r"(?-u)\b([a-z][0-9a-z_]*)(?:/[0-9a-z]+| ?[\[(][0-9a-z]+)?[ \t)\]]*",
            r"(?:[:=][ \t]*(?:0x)?([0-9a-f]{1,16})|[ \t](?:0x)?([0-9a-f]{8}))\b",
        );
        let mut dump = Self::default();
        for line in report.to_lowercase().lines() {
            if let Some(found) = row.captures(line) {
                dump.add_row(hex(&found[1]).unwrap_or_default(), &found[2]);
                continue;
            }
            for found in register.captures_iter(line) {
                let Some(value) = found.get(2).or(found.get(3)).and_then(|digits| hex(digits.as_str())) else {
                    continue;
                };
                let is_handlers_own = &found[1] == "lr" && value >= EXCEPTION_RETURN;
                let name = if is_handlers_own { "exc_return" } else { &found[1] };
                dump.registers.entry(name.into()).or_insert(value);
            }
        }
        dump
    }

    fn add_row(&mut self, mut address: u64, words: &str) {
        for word in words.split_whitespace() {
            self.memory.entry(address).or_insert(hex(word).unwrap_or_default());
            address = address.wrapping_add(word.trim_start_matches("0x").len() as u64 / 2);
        }
    }

    /// By the first of its names, which spaces separate, that the report has.
    pub fn register(&self, names: &str) -> Option<u64> {
        names.split(' ').find_map(|name| self.registers.get(name).copied())
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.memory.get(&address).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_and_rows_are_read_in_each_systems_spelling() {
        let dump = Dump::of(
            "abort() was called at PC 0x42013785 on core 0\n\
             MEPC    : 0x40800a02  RA      : 0x40807de0  S0/FP   : 0x4087F22C\n\
             [00:00:01.250,000] <err> os: r3/a4:  0x00000003 r14/lr:  0x000003c1\n\
             LR = 0xFFFFFFFD\nSP [R13] = 0x20001000\nR7 20000ff0\n\
             Stack memory:\n3fc8f2a0: 0x00000001 0x0000000A\nstack_dump: 0x20002f00: 0000000b 0000000c\n\
             MEPC    : 0x40800000",
        );
        let values = ["mepc", "ra", "s0", "r3", "lr r14", "exc_return", "sp", "r7"].map(|name| dump.register(name));
        assert_eq!(
            values,
            [0x40800a02, 0x40807de0, 0x4087f22c, 3, 0x3c1, 0xffff_fffd, 0x20001000, 0x20000ff0].map(Some)
        );
        assert_eq!(
            Vec::from_iter(dump.memory),
            [(0x20002f00, 11), (0x20002f04, 12), (0x3fc8f2a0, 1), (0x3fc8f2a4, 10)]
        );
    }
}
