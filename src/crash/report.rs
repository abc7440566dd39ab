//! Reads the text of a crash report. Pure.

use super::dump::Dump;
use crate::base::pattern::fixed;

/// With the other fields' budgets, this keeps a result under 8 KB.
const REPORT_BUDGET: usize = 900;
const LONGEST_LINE: usize = 300;
pub(super) const MOST_ADDRESSES: usize = 32;
/// Past this, only the lines that tell where it happened are kept, up to twice as much.
const REPORT_BYTES: usize = 8 * 1024;

/// How much a line tells about the cause. The least goes first when the report must be cut.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Worth {
    /// Where it happened, and in which build.
    Place,
    Frame,
    Words,
    Dump,
}

fn worth(line: &str) -> Worth {
    let place = fixed!(
        r"(?i-u)\b(?:pc|lr|m?epc1?|elr(?:_eln)?|[er]ip|ra|excvaddr|mtval|mcause|cfsr|hfsr|bfar|mmfar)\b[ )]*(?:[:=]|is at|address)",
        r"|backtrace|call ?trace|sha256|build[-_ ]?id|assert|current thread|in task|fatal error|comm: |kernel panic",
    );
    if place.is_match(line) {
        Worth::Place
    } else if fixed!(r"\+0x[0-9a-f]+/0x|sched_dumpstack").is_match(line) && !line.contains(" ? ") {
        Worth::Frame
    } else if fixed!(r"(?-u)(?:[0-9a-fA-F]{8}\b[ -~]*){3}|Modules linked in| \? |Code: ").is_match(line) {
        Worth::Dump
    } else {
        Worth::Words
    }
}

/// How a report begins whose `sign` follows the lines `before`: with those that belong to it, as Zephyr's registers and
/// Python's frames do. The sign is in it too if any do, or if the alert has it only in part.
pub fn start_of(before: &str, sign: &str, is_abridged: bool) -> String {
    let belongs = fixed!(
        r#"(?i-u)[0-9a-z)] *[:=] *(?:0x)?[0-9a-f]{8}\b|<err>|^E:|^E \(|assert|exception|\bfault\b|corrupt|stack (?:memory|dump)"#,
        r#"|^Traceback \(|^  File "|^ *$"#,
    );
    let mut lines: Vec<&str> = before.lines().rev().take_while(|line| belongs.is_match(line)).collect();
    lines.retain(|line| !line.trim().is_empty());
    if is_abridged || !lines.is_empty() {
        lines.insert(0, sign);
    }
    lines.reverse();
    lines.join("\n")
}

/// Adds a line that has followed the sign.
pub fn add_line(report: &mut String, line: &str) {
    if line.contains("---[ end trace") && remove_warning(report) || line.trim().is_empty() {
        return;
    }
    // The oops goes on, so what is left of the warning is not told from it.
    if fixed!(r"Internal error: |Oops: ").is_match(line) {
        remove_warning(report);
    }
    let length = report.len() + line.len();
    if length < REPORT_BYTES || length < 2 * REPORT_BYTES && worth(line) == Worth::Place {
        report.extend([if report.is_empty() { "" } else { "\n" }, line.trim_end()]);
    }
}

/// Linux prints another CPU's warning into an oops, with registers and a trace of its own. Returns whether the report
/// ended in one.
fn remove_warning(report: &mut String) -> bool {
    let warning = fixed!(r"(?m)^(?:.*-\[ cut here \]-.*\n(?:.*\n)??)?.*WARNING: (?:CPU: |at |\S+:[0-9]+ at )");
    let Some(start) = warning.find(report).map(|found| found.start()) else { return false };
    // With two traces, the oops has gone on inside the warning.
    let is_alone = fixed!(r"(?i-u)call trace:").find_iter(&report[start..]).count() <= 1;
    if is_alone {
        report.truncate(start.saturating_sub(1));
    }
    is_alone
}

/// The Python traceback that `before` ends in.
pub fn open_traceback(before: &str) -> Option<&str> {
    fixed!(r"(?m)^.*Traceback \(most recent call last\):\n(?:  .*\n)+\z").find(before).map(|found| found.as_str())
}

/// The report, or as many of its most telling lines as a result has room for, in their order.
pub fn useful_part(report: &str) -> String {
    if report.len() <= REPORT_BUDGET {
        return report.to_owned();
    }
    let compact = |line: &str| {
        let mut line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        line.truncate(line.floor_char_boundary(LONGEST_LINE));
        line
    };
    let lines: Vec<(Worth, String)> = report.lines().map(|line| (worth(line), compact(line))).collect();
    let (mut is_kept, mut room) = (vec![false; lines.len()], REPORT_BUDGET);
    // The first lines name the cause, in words that no pattern knows.
    for (wanted, most) in
        [(Worth::Words, 2), (Worth::Place, 8), (Worth::Frame, 8), (Worth::Words, 99), (Worth::Dump, 99)]
    {
        for (index, (_, line)) in lines.iter().enumerate().filter(|(_, line)| line.0 == wanted).take(most) {
            if !is_kept[index] && line.len() < room {
                (is_kept[index], room) = (true, room - line.len() - 1);
            }
        }
    }
    let kept = lines.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept);
    kept.map(|(line, _)| line.1.as_str()).collect::<Vec<_>>().join("\n")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Address {
    /// Of the instruction itself.
    Exact(u64),
    /// Of the instruction after a call.
    Return(u64),
    /// As `Return`, but from the link register, which may be left over from a call that has returned.
    Link(u64),
    /// As `Return`, but it may be no caller at all.
    Guess(u64),
}

impl Address {
    pub fn value(self) -> u64 {
        let (Self::Exact(value) | Self::Return(value) | Self::Link(value) | Self::Guess(value)) = self;
        value
    }

    /// As a return address.
    pub fn following(self) -> u64 {
        if let Self::Exact(value) = self { value.wrapping_add(2) } else { self.value() }
    }
}

/// The start of a hash that names the build, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BuildId {
    /// ESP-IDF's: the SHA-256 of the whole ELF file.
    FileHash(String),
    Gnu(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    /// The innermost first.
    pub addresses: Vec<Address>,
    /// Where the firmware has printed no trace of its own.
    pub dump: Option<Dump>,
    pub build_id: Option<BuildId>,
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

fn first_hex(pattern: &regex::Regex, report: &str) -> Option<u64> {
    hex(&pattern.captures(report)?[1])
}

/// What follows the `sign` counts before what precedes it.
pub fn facts_of(sign: &str, report: &str) -> Facts {
    let (before, after) = report.split_once(sign).unwrap_or(("", report));
    facts_in(&format!("{sign}{}{after}\n{before}", if after.len() == report.len() { "\n" } else { "" }))
}

pub fn facts_in(report: &str) -> Facts {
    let counter = fixed!(r"(?i-u)\b(?:pc|m?epc1?|elr(?:_eln)?|r15)\b[ )\]]*[:=]? *(?:0x)?([0-9a-f]{4,16})\b");
    let link = fixed!(r"(?i-u)\b(?:lr|ra|r14)\b[ )\]]*[:=]? *(?:0x)?([0-9a-f]{4,16})\b");
    // Older NuttX prints R8 to R15 in a row, with one name.
    let row = fixed!(r"R8: (?:[0-9a-f]{8} ){6}([0-9a-f]{8}) ([0-9a-f]{8})").captures(report);
    let counter = first_hex(counter, report).or_else(|| hex(&row.as_ref()?[2]));
    let link = first_hex(link, report).or_else(|| hex(&row.as_ref()?[1]));

    let mut trace = trace_in(report);
    let (mut addresses, dump) = (Vec::new(), if trace.is_empty() { Some(Dump::of(report)) } else { None });
    if let Some(counter) = counter {
        // A trace may begin in the fault's handler. ESP-IDF's gives the same place 3 bytes earlier.
        if let Some(index) = trace.iter().position(|address| address.value().abs_diff(counter) <= 3) {
            trace.drain(..=index);
        }
        addresses.push(Address::Exact(counter));
    }
    match link {
        Some(link) if trace.is_empty() => addresses.push(Address::Link(link)),
        _ => addresses.extend(trace),
    }
    addresses.truncate(MOST_ADDRESSES);
    Facts { addresses, dump, build_id: build_id_in(report) }
}

/// The first call trace, which is that of the core or task that failed.
fn trace_in(report: &str) -> Vec<Address> {
    let all = |pattern: &regex::Regex, text: &str| -> Vec<u64> {
        pattern.captures_iter(text).filter_map(|found| hex(&found[1])).collect()
    };
    // ESP-IDF pairs each with its stack pointer, and has stepped back to the call already.
    if let Some(found) = fixed!(r"Backtrace:\s*((?:0x[0-9a-fA-F]{8}:0x[0-9a-fA-F]{8} ?)+)").captures(report) {
        return all(fixed!(r"0x([0-9a-fA-F]{8}):"), &found[1]).into_iter().map(Address::Exact).collect();
    }
    // Rust's esp-backtrace has a line for each. It steps back by 4 bytes on RISC-V, where a call may have only 2.
    if let Some(found) = fixed!(r"Backtrace:((?:\s*\n0x[0-9a-f]{8})+)(?:\n|$)").captures(report) {
        let within_call = |address| Address::Return(address + 3);
        return all(fixed!(r"0x([0-9a-f]{8})"), &found[1]).into_iter().map(within_call).collect();
    }
    // NuttX begins each row with the number of its task.
    let rows = fixed!(r"(?i-u)(?:backtrace\|? *|dumpstack: \[ *)([0-9]*)[\]:] *((?:0x[0-9a-f]+ *)+)");
    let mut addresses = Vec::new();
    if let Some(first) = rows.captures(report) {
        for row in rows.captures_iter(report).take_while(|row| row[1] == first[1]) {
            addresses.extend(all(fixed!(r"0x([0-9a-fA-F]+)"), &row[2]));
        }
    } else {
        // Zephyr numbers its frames.
        let frame = fixed!(r"(?-u) [0-9]+: (?:[fs]p: (?:0x)?[0-9a-f]+ +)?(?:ra|lr): (?:0x)?([0-9a-f]{4,16})\b");
        addresses = all(frame, report);
    }
    addresses.into_iter().map(Address::Return).collect()
}

fn build_id_in(report: &str) -> Option<BuildId> {
    let found = fixed!(r"(?i-u)(ELF file SHA256|build[-_ ]?id)[:=]? *(?:0x)?([0-9a-f]{8,64})\b").captures(report)?;
    let digits = found[2].to_lowercase();
    // Arduino's build leaves the field empty.
    if digits.bytes().all(|digit| digit == b'0') {
        return None;
    }
    Some(if found[1].ends_with("256") { BuildId::FileHash(digits) } else { BuildId::Gnu(digits) })
}

#[cfg(test)]
mod tests {
    use super::Address::{Exact, Link, Return};
    use super::*;

    #[test]
    fn each_family_gives_its_addresses_from_the_innermost() {
        let cases: [(&str, &[Address]); 12] = [
            ("Backtrace: 0x400D1135:0x3FFB1000 0x400D2A3B:0x3FFB1020", &[Exact(0x400d1135), Exact(0x400d2a3b)]),
            (
                "panicked at src/main.rs:9:5:\nBacktrace:\n0x42000a10\n0x42000b20",
                &[Return(0x42000a13), Return(0x42000b23)],
            ),
            (
                "PC      : 0x400d1234  PS      : 0x00060330  A0      : 0x800d5678\n\
                 Backtrace: 0x400d1231:0x3ffb5c40 0x400d5675:0x3ffb5c60 |<-CORRUPTED\n\
                 Backtrace: 0x40080000:0x3ffb0000",
                &[Exact(0x400d1234), Exact(0x400d5675)],
            ),
            (
                "abort() was called at PC 0x400d2003 on core 0\n\
                 Backtrace:0x40081111:0x3ffb00000x400d2003:0x3ffb00200x400d3000:0x3ffb0040",
                &[Exact(0x400d2003), Exact(0x400d3000)],
            ),
            (
                "MEPC    : 0x42007988  RA      : 0x42007a4e  SP      : 0x3fc8f2a0",
                &[Exact(0x42007988), Link(0x42007a4e)],
            ),
            (
                "<err> os: r3/a4:  0x00000000 r12/ip:  0x00000000 r14/lr:  0x000003c1\n\
                 <err> os: Faulting instruction address (r15/pc): 0x00000476",
                &[Exact(0x476), Link(0x3c1)],
            ),
            (
                "E:      ra: 80000abc\nE:    mepc: 80000d5a\nE: call trace:\n\
                 E:       0: fp: 80010e80 ra: 80000d5a\nE:       1: fp: 80010e90 ra: 80000abc",
                &[Exact(0x80000d5a), Return(0x80000abc)],
            ),
            (
                "up_dump_register: IP: 00000000 SP: 20002f10 LR: 08001235  PC: 08001240\n\
                 sched_dumpstack: backtrace| 3: 0x08000100 0x08001240 0x08001235\n\
                 sched_dumpstack: backtrace| 3: 0x08002001\nsched_dumpstack: backtrace| 0: 0x08003001",
                &[Exact(0x8001240), Return(0x8001235), Return(0x8002001)],
            ),
            (
                "R8: 00000000 00000000 00000000 00000000 00000000 20002f10 08001235 08001240",
                &[Exact(0x8001240), Link(0x8001235)],
            ),
            ("HardFault pc=0x08000A12 lr=0x08000B31 psr=0x61000000", &[Exact(0x8000a12), Link(0x8000b31)]),
            ("LR [R14] = 0x8000b31\nPC [R15] = 0x8000a12", &[Exact(0x8000a12), Link(0x8000b31)]),
            ("Kernel panic - not syncing: sysrq triggered crash", &[]),
        ];
        for (report, addresses) in cases {
            assert_eq!(facts_in(report).addresses, addresses, "{report}");
        }
    }

    #[test]
    fn the_registers_before_a_sign_are_kept_and_the_firmwares_own_words_are_not() {
        let (registers, sign) =
            ("E: r14/lr:  0x000003c1\nE: Faulting instruction address (r15/pc): 0x00000476", "E: FATAL");
        let report = start_of(&format!("E: long ago\nhello\n{registers}\n"), sign, false);
        assert_eq!(report, format!("{registers}\n{sign}"));
        assert_eq!(facts_of(sign, &report).addresses, [Exact(0x476), Link(0x3c1)]);
        assert_eq!(facts_of(sign, &format!("{report}\npc: 0x00000500")).addresses[0], Exact(0x500));
        assert_eq!(start_of("hello\n\n", sign, false), "");
    }

    #[test]
    fn another_cpus_warning_is_left_out_of_an_oops() {
        let warning = "[ 9.1] ------------[ cut here ]------------\n[ 9.1] WARNING: CPU: 1 PID: 7 at a.c:3 other+0x4/0x8\n\
                       [ 9.1] pc : other+0x4/0x8\n[ 9.1] Call trace:\n[ 9.1]  other+0x4/0x8\n[ 9.1] ---[ end trace 0 ]---";
        let (start, end) =
            ("[ 9.0] Mem abort info:", "[ 9.2] pc : own+0x4/0x8\n[ 9.2] Call trace:\n[ 9.2] ---[ end trace 0 ]---");
        let mut report = String::new();
        [start, warning, end].join("\n").lines().for_each(|line| add_line(&mut report, line));
        assert_eq!(report, [start, end].join("\n"));
    }

    #[test]
    fn a_build_id_is_found_unless_it_is_empty() {
        assert_eq!(facts_in("ELF file SHA256: 1A2b3c4d5").build_id, Some(BuildId::FileHash("1a2b3c4d5".into())));
        assert_eq!(facts_in("Build ID: 00ff00ff00").build_id, Some(BuildId::Gnu("00ff00ff00".into())));
        assert_eq!(facts_in("ELF file SHA256: 0000000000000000").build_id, None);
    }

    #[test]
    fn a_long_report_keeps_its_cause_and_its_trace_rather_than_its_dump() {
        let dump = "3fc8f2a0: 0x00000000 0x00000001 0x00000002 0x00000003 0x00000004 0x00000005\n".repeat(40);
        let report =
            format!("Core  0 register dump:\n{dump}Backtrace: 0x400d1231:0x3ffb5c40\n{dump}ELF file SHA256: 1a2b3c4d5");
        let part = useful_part(&report);
        assert!(part.len() <= REPORT_BUDGET && part.starts_with("Core 0 register dump:\n"), "{part}");
        assert!(part.ends_with("\nBacktrace: 0x400d1231:0x3ffb5c40\nELF file SHA256: 1a2b3c4d5"), "{part}");
    }
}
