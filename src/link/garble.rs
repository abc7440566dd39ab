//! Recognises output that was received at the wrong baud rate.

use encoding_rs::Encoding;

/// The rates that consoles use, the most common first.
const COMMON_RATES: [u32; 10] = [115_200, 9600, 57_600, 38_400, 921_600, 1_500_000, 19_200, 74_880, 230_400, 460_800];
const FEWEST_BYTES: usize = 16;

/// Advice, if the latest bytes read like noise.
pub fn warning(latest: &[u8], encoding: &'static Encoding, baudrate: u32) -> Option<String> {
    let (text, _) = encoding.decode_without_bom_handling(latest);
    let is_junk = |c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && !"\0\r\n\t\x07\x08\x1b".contains(c);
    let junk = text.chars().filter(|&c| is_junk(c)).count();
    // Some terminals are padded with NUL, so it counts neither way.
    let counted = text.chars().filter(|&c| c != '\0').count();
    if latest.len() < FEWEST_BYTES || junk * 10 < counted * 3 {
        return None;
    }
    // A slower sender's bits each span several of ours, so its bytes are long runs of one level.
    let is_stretched = |byte: &&u8| ((**byte ^ (**byte >> 1)) & 0x7F).count_ones() <= 1;
    let is_slower = latest.iter().filter(is_stretched).count() * 2 > latest.len();
    let mut rates: Vec<u32> = COMMON_RATES.into_iter().filter(|&rate| rate != baudrate).collect();
    rates.sort_by_key(|&rate| (rate < baudrate) != is_slower);
    let likely = rates.iter().take(4).map(u32::to_string).collect::<Vec<_>>().join(", ");
    Some(format!("The output looks like a wrong baud rate (now {baudrate}). Try {likely} with serial_control baud."))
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

    #[test]
    fn names_the_true_rate_among_the_likely_ones() {
        let text = "U-Boot 2023.01 (Jan 01 2027)\r\nDRAM:  256 MiB\r\nLoading Environment from Flash\r\n".repeat(8);
        for (theirs, ours) in [(9600, 115_200), (115_200, 9600), (1_500_000, 115_200), (38_400, 115_200)] {
            let warning = warning(&misread(&text, theirs, ours), UTF_8, ours).expect("garbled");
            assert!(warning.split_once("Try").unwrap().1.contains(&format!(" {theirs}")), "{theirs}: {warning}");
        }
        assert_eq!(warning(&misread(&text, 9600, 9600), UTF_8, 9600), None);
        assert_eq!(warning("登录成功，欢迎使用本系统\r\n\x1b[K\0\0\0\0\0\0\0\0\0".as_bytes(), UTF_8, 9600), None);
    }
}
