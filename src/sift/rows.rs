//! The lines of one port or several as a result's `output`: chosen, given their times and ports, and cut to fit.

use std::time::Duration;

use super::filter::{Filter, SEPARATOR, Selection};
use super::notable::notable;
use crate::console::capture::{NOTE_BYTES, fitting, gap_note};

const NO_TIME: &str = "??:??:??.??? +?.???";

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// Which of the ports it is from, and where it begins in that one's transcript.
    pub port: usize,
    pub offset: u64,
    /// Since the epoch. None if it is no longer known.
    pub time: Option<Duration>,
}

pub struct Layout {
    pub filter: Filter,
    /// The zone of the times, if they are shown.
    pub times: Option<jiff::tz::TimeZone>,
    /// Empty unless lines are labelled with their ports.
    pub ports: Vec<String>,
    pub budget: usize,
    /// What does not fit is left for the next read, where otherwise the middle is left out.
    pub pages: bool,
}

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// Lines that the filter left out.
    pub hidden: u64,
    /// Bytes that did not fit.
    pub omitted: u64,
    pub notable: Vec<String>,
    /// Where the next page begins, if there is one.
    pub next: Option<u64>,
}

/// A line as it is shown, or the separator.
struct Row<'a> {
    text: String,
    line: Option<Line<'a>>,
}

/// How many of these rows fit, with their line endings.
fn rows_within<'a>(rows: impl Iterator<Item = &'a Row<'a>>, mut room: usize) -> usize {
    let mut fits = |row: &&Row| {
        let size = serde_json::json!(row.text).to_string().len();
        room.checked_sub(size).map(|left| room = left).is_some()
    };
    rows.take_while(|row| fits(row)).count()
}

fn joined(rows: &[Row]) -> String {
    rows.iter().map(|row| row.text.as_str()).collect::<Vec<_>>().join("\n")
}

fn lines_of<'a>(rows: &'a [Row]) -> impl Iterator<Item = Line<'a>> {
    rows.iter().filter_map(|row| row.line)
}

fn bytes_in(rows: &[Row]) -> u64 {
    rows.iter().map(|row| row.text.len() as u64 + 1).sum()
}

impl Layout {
    /// `earlier` is the time of the line before these.
    pub fn lay_out(&self, lines: &[Line], earlier: Option<Duration>) -> Output {
        let (mut selection, mut rows) = (Selection::new(&self.filter), Vec::new());
        // Each gap is to the line above it in the result, so that `grep` can time any two lines.
        let mut above = earlier.filter(|_| self.filter.hides_nothing());
        for line in lines {
            for line in selection.offer(self.filter.judge(|pattern| pattern.is_match(line.text)), || *line) {
                rows.push(Row { text: line.map_or(SEPARATOR.into(), |line| self.spell(line, above)), line });
                above = line.map_or(above, |line| line.time);
            }
        }
        let fitting = rows_within(rows.iter(), self.budget);
        let mut output = if fitting == rows.len() {
            Output { text: joined(&rows), ..Output::default() }
        } else if self.pages {
            self.first_page(&rows, fitting)
        } else {
            self.head_and_tail(&rows)
        };
        // The next page counts its own.
        let is_later = |line: &Line| output.next.is_some_and(|next| line.offset >= next);
        let later = lines.iter().filter(|line| is_later(line)).count() - lines_of(&rows).filter(is_later).count();
        output.hidden = selection.hidden - later as u64;
        output
    }

    fn spell(&self, line: Line, above: Option<Duration>) -> String {
        let time = self.times.as_ref().map(|zone| {
            let Some(time) = line.time else { return format!("{NO_TIME} ") };
            let of_day = (jiff::Timestamp::UNIX_EPOCH + time).to_zoned_datetime(zone.clone());
            // From whole milliseconds, so that the gaps add up to the times.
            let gap = time.as_millis().saturating_sub(above.unwrap_or(time).as_millis());
            format!("{} +{}.{:03} ", of_day.strftime("%H:%M:%S%.3f"), gap / 1000, gap % 1000)
        });
        time.unwrap_or_default() + &self.labelled(line)
    }

    fn labelled(&self, line: Line) -> String {
        self.ports.get(line.port).map_or(line.text.into(), |name| format!("[{name}] {}", line.text))
    }

    fn notable(&self, left_out: &[Row], shown: [&[Row]; 2]) -> Vec<String> {
        let untimed = |rows: &[Row]| lines_of(rows).map(|line| self.labelled(line)).collect::<Vec<_>>();
        let (left_out, shown) = (untimed(left_out), shown.map(untimed).concat());
        notable(left_out.iter().map(String::as_str), shown.iter().map(String::as_str))
    }

    fn first_page(&self, rows: &[Row], fitting_rows: usize) -> Output {
        // A line that is longer than a page is cut, so that the pages go on.
        let (page, rest) = rows.split_at(fitting_rows.max(1));
        let mut text = joined(page);
        let cut = text.split_off(fitting(text.chars(), self.budget)).len() as u64;
        let next = lines_of(rest).next().map(|line| line.offset);
        Output { text, hidden: 0, omitted: bytes_in(rest) + cut, notable: self.notable(rest, [page, &[]]), next }
    }

    fn head_and_tail(&self, rows: &[Row]) -> Output {
        let note_bytes = NOTE_BYTES + self.ports.iter().map(|name| name.len() + 30).sum::<usize>();
        let share = self.budget.saturating_sub(note_bytes) / 2;
        let (head, rest) = rows.split_at(rows_within(rows.iter(), share));
        let (middle, tail) = rest.split_at(rest.len() - rows_within(rest.iter().rev(), share));
        let place_in = |port: usize| {
            let from = lines_of(middle).find(|line| line.port == port)?.offset;
            Some(self.ports.get(port).map_or(format!("from={from}"), |name| format!("port={name} from={from}")))
        };
        let places: Vec<String> = (0..self.ports.len().max(1)).filter_map(place_in).collect();
        // A line that is too long for the head shows its start there.
        let mut start = joined(if head.is_empty() { &middle[..1] } else { head });
        start.truncate(fitting(start.chars(), share));
        let omitted = bytes_in(middle) - if head.is_empty() { start.len() as u64 } else { 0 };
        let parts = [start, gap_note(omitted, &places.join(" and ")), joined(tail)];
        let text = parts.join("\n").trim_matches('\n').to_owned();
        Output { text, hidden: 0, omitted, notable: self.notable(middle, [head, tail]), next: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(grep: &str, context: usize, budget: usize, pages: bool) -> Layout {
        let filter = Filter::new(Some(grep), None, context).unwrap();
        Layout { filter, times: None, ports: Vec::new(), budget, pages }
    }

    #[test]
    fn a_gap_is_to_the_line_above_in_the_result() {
        let at = |millis: u64| Some(Duration::from_micros((33_302_000 + millis) * 1000 + 999));
        let line = |text, port, time| Line { text, port, offset: 0, time };
        let lines = [line("ask", 0, at(5)), line("noise", 0, at(100)), line("answer", 1, at(1255))];
        let timed = |grep| Layout {
            times: Some(jiff::tz::TimeZone::UTC),
            ports: vec!["a".into(), "b".into()],
            ..layout(grep, 0, 999, false)
        };
        assert_eq!(
            timed("").lay_out(&lines, at(0)).text,
            "09:15:02.005 +0.005 [a] ask\n09:15:02.100 +0.095 [a] noise\n09:15:03.255 +1.155 [b] answer"
        );
        assert_eq!(
            timed("^a").lay_out(&lines, at(0)).text,
            "09:15:02.005 +0.000 [a] ask\n09:15:03.255 +1.250 [b] answer"
        );
    }

    #[test]
    fn a_hit_that_is_too_long_shows_its_start() {
        let text = "x".repeat(999);
        let output = layout("x", 0, 200, false).lay_out(&[Line { text: &text, port: 0, offset: 7, time: None }], None);
        assert_eq!(output.text, format!("{}\n{}", &text[..50], gap_note(950, "from=7")));
    }

    #[test]
    fn pages_show_or_count_each_line_once_even_past_a_line_that_is_too_long() {
        let texts: Vec<String> =
            (0..500).map(|n| format!("{} {n}", "x".repeat(if n == 77 { 999 } else { 9 }))).collect();
        let lines: Vec<Line> =
            (0..).zip(&texts).map(|(offset, text)| Line { text, port: 0, offset, time: None }).collect();
        let (mut next, mut shown, mut hidden) = (Some(0), 0, 0);
        while let Some(from) = next {
            let page = layout("7$", 0, 200, true).lay_out(&lines[from as usize..], None);
            assert!(page.text.len() <= 200);
            (next, shown, hidden) = (page.next, shown + page.text.lines().count(), hidden + page.hidden);
        }
        assert_eq!((shown, hidden), (50, 450));
    }
}
