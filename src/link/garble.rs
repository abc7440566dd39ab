//! Tells text from what a wrong baud rate makes of it.

use encoding_rs::Encoding;

/// The rates that consoles use, the most common first.
pub const RATES: [u32; 16] = [
    115_200, 9600, 57_600, 38_400, 921_600, 1_500_000, 19_200, 74_880, 230_400, 460_800, 250_000, 1_000_000, 2_000_000,
    500_000, 4800, 2400,
];
const FEWEST_BYTES: usize = 16;
/// A wrong rate gives no run of plain, varied text that is so long.
pub const TELLING_BYTES: usize = 24;
const TELLING_VARIETY: usize = 6;

fn is_junk(c: char) -> bool {
    c == char::REPLACEMENT_CHARACTER || c.is_control() && !"\0\r\n\t\x07\x08\x1b".contains(c)
}

pub fn is_garbage(latest: &[u8], encoding: &'static Encoding) -> bool {
    let (text, _) = encoding.decode_without_bom_handling(latest);
    let junk = text.chars().filter(|&c| is_junk(c)).count();
    // Some terminals are padded with NUL, so it counts neither way.
    let counted = text.chars().filter(|&c| c != '\0').count();
    latest.len() >= FEWEST_BYTES && junk * 10 >= counted * 3
}

/// Advice, if the latest bytes read like noise.
pub fn warning(latest: &[u8], encoding: &'static Encoding, baudrate: u32) -> Option<String> {
    is_garbage(latest, encoding).then(|| {
        format!(
            "The output looks like a wrong baud rate (now {baudrate}). serial_control baud with no `baudrate` finds it."
        )
    })
}

#[derive(Debug, PartialEq)]
pub enum Reading {
    /// From this byte on.
    Text {
        from: usize,
    },
    Garbage,
    TooLittle,
}

/// What the bytes are that were heard since a rate was set. A UART that joins in the middle of a byte needs a few more
/// to get in step, so their end decides.
pub fn reading(heard: &[u8], encoding: &'static Encoding) -> Reading {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() || b" \t\r\n\x08\x1b".contains(byte);
    let run = heard.rsplit(|byte| !is_plain(byte)).next().unwrap_or_default();
    let variety = run.iter().collect::<std::collections::HashSet<_>>().len();
    // A receiver that is a tenth too fast reads digits and spaces as letters, and all else as garbage.
    let has_low_signs = run.iter().filter(|byte| (b' '..b'@').contains(byte)).count() * 12 >= run.len();
    if run.len() >= TELLING_BYTES && variety >= TELLING_VARIETY && has_low_signs && run.contains(&b'\n') {
        return Reading::Text { from: heard.len() - run.len() };
    }
    let junk = encoding.decode_without_bom_handling(heard).0.chars().filter(|&c| is_junk(c) || c == '\0').count();
    let is_mending = run.len() >= TELLING_BYTES / 3 && run.len() < TELLING_BYTES * 8;
    if junk >= 4 && !is_mending || run.len() >= TELLING_BYTES * 16 { Reading::Garbage } else { Reading::TooLittle }
}

#[cfg(test)]
mod tests {
    use super::*;
    use encoding_rs::UTF_8;

    /// What a UART set to `ours` makes of text sent at `theirs`.
    fn misread(text: &str, theirs: u32, ours: u32) -> Vec<u8> {
        let frame = |byte: u8| (0..10).map(move |bit| bit == 9 || bit > 0 && byte >> (bit - 1) & 1 == 1);
        let levels: Vec<bool> = text.bytes().flat_map(frame).collect();
        let (step, mut time, mut bytes) = (f64::from(theirs) / f64::from(ours), 0.0, Vec::new());
        let level = |time: f64| levels.get(time as usize).copied().unwrap_or(true);
        while time < levels.len() as f64 {
            if level(time) {
                time += step.min(1.0) / 16.0;
                continue;
            }
            bytes.push((0..8).map(|bit| u8::from(level(time + step * (f64::from(bit) + 1.5))) << bit).sum());
            time += step * 9.5;
        }
        bytes
    }

    const TEXTS: [&str; 5] = [
        "U-Boot 2023.01 (Jan 01 2027)\r\nDRAM:  256 MiB\r\nLoading Environment from Flash\r\n",
        "[    0.412093] pci 0000:00:01.1: reg 0x20: [io  0xc040-0xc04f]\r\n",
        "\x1b[0;32mI (314) wifi: mode : sta (24:0a:c4:00:01:10)\x1b[0m\r\n",
        "21.50,1013.2,47\r\n21.75,1013.8,46\r\n",
        "ok T:210.00 /210.00 B:60.00 /60.00\n",
    ];

    #[test]
    fn garbage_gets_a_warning_and_text_in_any_language_none() {
        let text = TEXTS[0].repeat(8);
        for (theirs, ours) in [(9600, 115_200), (115_200, 9600), (1_500_000, 115_200), (38_400, 115_200)] {
            assert!(warning(&misread(&text, theirs, ours), UTF_8, ours).is_some(), "{theirs} at {ours}");
        }
        assert_eq!(warning(&misread(&text, 9600, 9600), UTF_8, 9600), None);
        assert_eq!(warning("登录成功，欢迎使用本系统\r\n\x1b[K\0\0\0\0\0\0\0\0\0".as_bytes(), UTF_8, 9600), None);
    }

    #[test]
    fn only_the_true_rate_reads_as_text_wherever_the_reading_ends() {
        for (text, theirs, ours) in
            TEXTS.iter().flat_map(|text| RATES.map(|theirs| RATES.map(|ours| (text, theirs, ours)))).flatten()
        {
            let heard = misread(&text.repeat(if ours > theirs { 2 } else { 40 }), theirs, ours);
            let is_text =
                |end: usize| matches!(reading(&heard[end.saturating_sub(200)..end], UTF_8), Reading::Text { .. });
            assert_eq!((1..heard.len().min(400)).any(is_text), theirs == ours, "{text:?} at {theirs}, read at {ours}");
        }
    }
}
