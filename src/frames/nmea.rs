//! NMEA 0183's checksum: `*HH` before the line ending, over what stands between `$` or `!` and the star.

fn sum_of(sentence: &[u8]) -> String {
    let start = sentence.iter().position(|byte| matches!(byte, b'$' | b'!')).map_or(0, |at| at + 1);
    format!("{:02X}", sentence[start..].iter().fold(0, |sum, byte| sum ^ byte))
}

/// What comes before the star, and the digits after it.
fn split(line: &[u8]) -> (&[u8], Option<&[u8]>) {
    match line.iter().rposition(|&byte| byte == b'*') {
        Some(star) if line.len() - star <= 3 => (&line[..star], Some(&line[star + 1..])),
        _ => (line, None),
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    &line[..line.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n')).map_or(0, |last| last + 1)]
}

/// Each line gets its checksum, in place of any that it had, and CRLF if it has no ending.
pub fn with_checksums(text: &[u8]) -> Vec<u8> {
    let mut sentences = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let (bare, ending) = line.split_at(without_ending(line).len());
        let (sentence, _) = split(bare);
        if !bare.is_empty() {
            sentences.extend([sentence, b"*", sum_of(sentence).as_bytes()].concat());
        }
        sentences.extend(if ending.is_empty() { b"\r\n" } else { ending });
    }
    sentences
}

/// All of the line, unless a sentence was cut off and the next begins in it.
pub fn first_sentence_length(line: &[u8]) -> usize {
    match memchr::memchr2_iter(b'$', b'!', line).nth(1) {
        Some(next) if fault_in(line).is_some() => next,
        _ => line.len(),
    }
}

pub fn fault_in(line: &[u8]) -> Option<String> {
    let (sentence, Some(digits)) = split(without_ending(line)) else {
        return Some("The sentence does not end in `*` and a checksum.".into());
    };
    let (found, right) = (digits.escape_ascii().to_string().to_uppercase(), sum_of(sentence));
    (found != right).then(|| format!("Checksum mismatch: the sentence ends in {found}, and its data gives {right}."))
}
