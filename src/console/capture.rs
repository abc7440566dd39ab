//! Text of any length, kept within a budget as its head and its tail.

/// Room for the note that stands in for what was left out.
pub const NOTE_BYTES: usize = 100;
pub const LEFT_OUT: &str = " bytes left out: serial_read ";

#[derive(Default)]
pub struct Capture {
    budget: usize,
    head: String,
    tail: String,
    /// Bytes dropped between the two.
    dropped: u64,
    /// A place in the transcript no later than this text's start.
    from: u64,
    /// A line has ended; its newline is written only if more follows.
    newline_due: bool,
}

#[derive(Debug, Default)]
pub struct Excerpt {
    pub text: String,
    pub omitted: u64,
}

impl Capture {
    pub fn new(budget: usize, from: u64) -> Self {
        Self { budget, head: String::new(), tail: String::new(), dropped: 0, from, newline_due: false }
    }

    /// Says where the text starts, if none has come yet.
    pub fn begin_at(&mut self, from: u64) {
        if self.head.is_empty() && !self.newline_due {
            self.from = from;
        }
    }

    pub fn push_line(&mut self, line: &str) {
        self.push(line);
        self.newline_due = true;
    }

    /// Ends the line that was pushed in pieces, if there is one.
    pub fn end_line(&mut self) {
        self.newline_due |= !self.head.is_empty();
    }

    pub fn push(&mut self, text: &str) {
        if std::mem::take(&mut self.newline_due) {
            self.push("\n");
        }
        let room = if self.tail.is_empty() && self.dropped == 0 { self.budget - self.head.len() } else { 0 };
        let (first, rest) = text.split_at(text.floor_char_boundary(room));
        self.head.push_str(first);
        self.tail.push_str(rest);
        if self.tail.len() > 2 * self.budget {
            let cut = self.tail.ceil_char_boundary(self.tail.len() - self.budget);
            self.tail.drain(..cut);
            self.dropped += cut as u64;
        }
    }

    /// The end of the last line, up to `most` bytes of it, if that line is finished.
    pub fn last_line(&self, most: usize) -> Option<String> {
        if !self.newline_due {
            return None;
        }
        let head = if self.dropped == 0 && self.tail.len() < most { self.head.as_str() } else { "" };
        let text = [head, &self.tail].map(|part| &part[part.ceil_char_boundary(part.len().saturating_sub(most))..]);
        text.concat().rsplit('\n').next().map(str::to_owned)
    }

    /// Takes back this many bytes of [`Capture::last_line`], and its line ending.
    pub fn retract(&mut self, bytes: usize) {
        let from_tail = bytes.min(self.tail.len());
        self.tail.truncate(self.tail.len() - from_tail);
        self.head.truncate(self.head.len() - (bytes - from_tail));
        let end = if self.tail.is_empty() && self.dropped == 0 { &mut self.head } else { &mut self.tail };
        self.newline_due = end.ends_with('\n');
        if self.newline_due {
            end.pop();
        }
    }

    /// Hands over what is held, and starts again at `from`.
    pub fn take(&mut self, from: u64) -> Excerpt {
        let Self { budget, head, tail, dropped, from, .. } = std::mem::replace(self, Self::new(self.budget, from));
        let total = (head.len() + tail.len()) as u64 + dropped;
        let text = head + &tail;
        if dropped == 0 && fitting(text.chars(), budget) == text.len() {
            return Excerpt { text, omitted: 0 };
        }
        let share = budget.saturating_sub(NOTE_BYTES) / 2;
        let head = &text[..fitting(text.chars(), share)];
        let tail = &text[text.len() - fitting(text.chars().rev(), share)..];
        // Whole lines read better, unless they would cost most of the room.
        let head = head.rfind('\n').filter(|&end| end > head.len() / 2).map_or(head, |end| &head[..end]);
        let tail = tail.find('\n').filter(|&end| end < tail.len() / 2).map_or(tail, |end| &tail[end + 1..]);
        let omitted = total - (head.len() + tail.len()) as u64;
        let from = from + head.len() as u64 + u64::from(text[head.len()..].starts_with('\n'));
        Excerpt { text: format!("{head}\n{}\n{tail}", gap_note(omitted, &format!("from={from}"))), omitted }
    }
}

pub fn gap_note(omitted: u64, arguments: &str) -> String {
    format!("[... {omitted}{LEFT_OUT}{arguments}, or serial_log ...]")
}

/// How many bytes of these characters fit in `budget` bytes of JSON.
pub fn fitting(chars: impl Iterator<Item = char>, budget: usize) -> usize {
    let mut cost = 0;
    chars
        .take_while(|&c| {
            cost += c.len_utf8() + usize::from(matches!(c, '\n' | '\t' | '"' | '\\'));
            cost <= budget
        })
        .map(char::len_utf8)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_retracted_line_leaves_no_trace(lines in prop::collection::vec("[a-c中]{0,30}", 1..12)) {
            let (mut capture, mut without) = (Capture::new(400, 0), Capture::new(400, 0));
            lines.iter().for_each(|line| capture.push_line(line));
            lines[..lines.len() - 1].iter().for_each(|line| without.push_line(line));
            prop_assert_eq!(capture.last_line(100), lines.last().cloned());
            capture.retract(lines[lines.len() - 1].len());
            prop_assert_eq!(capture.last_line(100), without.last_line(100));
            prop_assert_eq!(capture.take(0).text, without.take(0).text);
        }

        #[test]
        fn keeps_everything_or_accounts_for_it(lines in prop::collection::vec("[a-c中\"]{0,60}", 0..60)) {
            let mut capture = Capture::new(400, 0);
            lines.iter().for_each(|line| capture.push_line(line));
            let (whole, excerpt) = (lines.join("\n"), capture.take(0));
            prop_assert!(serde_json::to_string(&excerpt.text).unwrap().len() <= 402);
            match excerpt.text.split_once("\n[... ") {
                None => prop_assert_eq!(excerpt.text, whole),
                Some((head, rest)) => {
                    let tail = rest.split_once("...]\n").unwrap().1;
                    prop_assert!(whole.starts_with(head) && whole.ends_with(tail));
                    prop_assert_eq!(head.len() + excerpt.omitted as usize + tail.len(), whole.len());
                }
            }
        }
    }
}
