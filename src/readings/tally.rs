//! One capture: which lines count, and what is said of them at the end.

use std::io;

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::csv::Spool;
use super::doubts::Doubts;
use super::restarts::{CutLines, Passed, is_restart};
use super::statistics::{Figures, Statistics};
use super::{Reader, Row};

const SAMPLE_LINES: usize = 3;
const SAMPLE_BYTES: usize = 240;
/// A header from before the capture names its columns only if the rows have never paused for longer.
const LONGEST_PAUSE: f64 = 2.0;
const MOST_EARLY_LINES: usize = 16;

#[derive(Serialize, JsonSchema)]
pub struct Captured {
    /// Those that gave values.
    pub lines: u64,
    /// Those that gave none, or were only half there.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    skipped: u64,
    /// About so many came faster than they could be read.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    lost: u64,
    #[schemars(with = "std::collections::BTreeMap<String, Figures>")]
    fields: serde_json::Map<String, serde_json::Value>,
    sample: String,
    /// How a form that is ambiguous was read, and what befell the board.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

#[derive(Default)]
pub struct Tally {
    grep: Option<Regex>,
    spool: Option<Spool>,
    reader: Reader,
    statistics: Statistics,
    /// When the last line came, until one has come within the capture.
    last_before: Option<f64>,
    /// The very first row. It may be the end of a line, so it waits for the second to show the same names.
    first: Option<(f64, Row)>,
    rows: u64,
    skipped: u64,
    /// Of all lines, to tell how many the lost bytes were.
    seen: (u64, u64),
    lost_bytes: u64,
    sample: Vec<String>,
    unread_sample: Vec<String>,
    /// Lines that were not understood before any was. The first row may show them to be readings too.
    early_lines: Vec<(f64, String)>,
    cut_lines: CutLines,
    doubts: Doubts,
    first_break: Option<String>,
}

impl Tally {
    pub fn new(grep: Option<Regex>, spool: Option<Spool>) -> Self {
        Self { grep, spool, ..Self::default() }
    }

    pub fn has_rows(&self) -> bool {
        self.rows > 0 || self.first.is_some()
    }

    /// `seconds` count from the start of the capture. An earlier line is read only for a header.
    pub fn add_line(&mut self, seconds: f64, line: &str) -> io::Result<()> {
        self.cut_lines.pass(seconds, line).into_iter().try_for_each(|passed| self.add_passed(passed))
    }

    fn add_passed(&mut self, passed: Passed) -> io::Result<()> {
        match passed {
            Passed::Whole(seconds, line) => return self.add_whole_line(seconds, &line),
            Passed::Cut(seconds, line) if seconds >= 0.0 && self.wants(&line) => {
                self.skipped += 1;
                self.doubts.add_cut(&line);
            }
            Passed::Cut(..) => {}
        }
        Ok(())
    }

    fn wants(&self, line: &str) -> bool {
        self.grep.as_ref().is_none_or(|grep| grep.is_match(line))
    }

    /// Takes the line that waits for the next, since none will follow it directly.
    fn release_line(&mut self) -> io::Result<()> {
        self.cut_lines.release(f64::INFINITY).map_or(Ok(()), |passed| self.add_passed(passed))
    }

    fn add_whole_line(&mut self, seconds: f64, line: &str) -> io::Result<()> {
        if let Some(last) = self.last_before.take() {
            let has_paused = seconds - last > LONGEST_PAUSE;
            if has_paused || seconds >= 0.0 {
                self.reader.begin_anew(has_paused);
            }
        }
        if seconds < 0.0 {
            self.last_before = Some(seconds);
            self.reader.read(line);
            return Ok(());
        }
        self.seen = (self.seen.0 + 1, self.seen.1 + line.len() as u64 + 2);
        let row = self.reader.read(line);
        if row.is_none() && is_restart(line) {
            self.statistics.add_restart();
        }
        if !self.wants(line) {
            return Ok(());
        }
        let has_values = row.as_ref().is_some_and(|row| !row.values.is_empty());
        let sample = if has_values { &mut self.sample } else { &mut self.unread_sample };
        if sample.len() < SAMPLE_LINES {
            sample.push(
                line[..line.floor_char_boundary(SAMPLE_BYTES)].replace(|c: char| c.is_control() && c != '\t', ""),
            );
        }
        // The very first may be the end of a line.
        if row.is_none() && self.rows == 0 && self.seen.0 > 1 && self.early_lines.len() < MOST_EARLY_LINES {
            self.early_lines.push((seconds, line.into()));
            return Ok(());
        }
        let Some(row) = self.accept(row, line) else { return Ok(()) };
        self.read_early_lines()?;
        if self.seen.0 == 1 {
            self.first = Some((seconds, row));
            return Ok(());
        }
        if let Some((time, first)) = self.first.take() {
            if is_end_of(&first, &row) { self.skipped += 1 } else { self.count(time, first)? }
        }
        self.count(seconds, row)
    }

    /// Notes what there is to say of the line. Returns its row if that has values to count.
    fn accept(&mut self, row: Option<Row>, line: &str) -> Option<Row> {
        match row {
            Some(row) if !row.values.is_empty() => {
                self.rows += 1;
                self.doubts.add_row(&row, line);
                return Some(row);
            }
            Some(row) => _ = self.statistics.add(row),
            None => self.doubts.add_unread(line),
        }
        self.skipped += 1;
        None
    }

    fn read_early_lines(&mut self) -> io::Result<()> {
        for (seconds, line) in std::mem::take(&mut self.early_lines) {
            let row = self.reader.read_again(&line);
            self.accept(row, &line).map_or(Ok(()), |row| self.count(seconds, row))?;
        }
        Ok(())
    }

    fn count(&mut self, seconds: f64, row: Row) -> io::Result<()> {
        let values = self.statistics.add(row);
        self.spool.as_mut().map_or(Ok(()), |spool| spool.add(seconds, &values))
    }

    pub fn add_torn_line(&mut self) {
        self.skipped += 1;
    }

    pub fn add_lost(&mut self, bytes: u64) {
        self.lost_bytes += bytes;
    }

    pub fn add_break(&mut self, seconds: f64, what: &str) -> io::Result<()> {
        self.release_line()?;
        self.reader.begin_anew(seconds < 0.0);
        if seconds >= 0.0 {
            self.first_break
                .get_or_insert_with(|| format!("After {seconds:.1} s the board {what}, so lines may be missing."));
        }
        Ok(())
    }

    /// Writes the CSV, if there is to be one, to `target`.
    pub fn finish(mut self, target: impl io::Write) -> io::Result<Captured> {
        self.release_line()?;
        self.read_early_lines()?;
        if let Some((time, first)) = self.first.take() {
            self.count(time, first)?;
        }
        let mut summary = self.statistics.summary();
        if let Some(spool) = self.spool {
            let columns: Vec<(usize, &str)> =
                summary.fields.iter().map(|(place, name, _)| (*place, name.as_str())).collect();
            spool.write_to(target, &columns)?;
        }
        summary.remarks.extend(self.first_break);
        if let Some(names) = self.reader.ignored_header {
            let first = names.first().map_or("", String::as_str);
            summary
                .remarks
                .push(format!("Another header, with {first:?}, came among the rows; all count under the first."));
        }
        if let Some(names) = self.reader.doubtful_header.filter(|_| !summary.fields.is_empty()) {
            let first = names.first().map_or("", String::as_str);
            summary.remarks.push(format!("The line with {first:?} was read as the header, but may be a message."));
        }
        if let Some(label) = self.reader.sections.unnamed {
            summary.remarks.push(format!("The names without a prefix are those under {label:?}."));
        }
        if !summary.fields.is_empty() {
            summary.remarks.extend(self.doubts.remarks(|shape| !self.statistics.is_real(Some(shape))));
        }
        if summary.fields.is_empty() {
            summary
                .remarks
                .push(if self.seen.0 == 0 { "No line came." } else { "No line had numbers in a known form." }.into());
        }
        let mut sample = if summary.fields.is_empty() { self.unread_sample } else { self.sample }.join("\n");
        sample.truncate(sample.floor_char_boundary(SAMPLE_BYTES));
        Ok(Captured {
            lines: summary.rows,
            skipped: self.skipped + summary.strays,
            lost: (self.lost_bytes * self.seen.0.max(1)).div_ceil(self.seen.1.max(1)),
            fields: summary.fields.into_iter().map(|(_, name, figures)| (name, serde_json::json!(figures))).collect(),
            sample,
            warning: if summary.remarks.is_empty() { None } else { Some(summary.remarks.join(" ")) },
        })
    }
}

/// Whether `first` is what a line like `second` looks like without its start.
fn is_end_of(first: &Row, second: &Row) -> bool {
    let names = |row: &Row| {
        row.values.iter().map(|value| format!("{} {}", value.source, value.name)).collect::<Vec<_>>().join(",")
    };
    let (own, whole) = (names(first), names(second));
    first.shape.is_none() && own != whole && whole.ends_with(own.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(lines: &[&str]) -> (String, String) {
        let mut tally = Tally::default();
        for line in lines {
            tally.add_line(0.0, line).unwrap();
        }
        let Captured { fields, warning, .. } = tally.finish(io::sink()).unwrap();
        (fields.keys().cloned().collect::<Vec<_>>().join("|"), warning.unwrap_or_default())
    }

    /// The result for 20 lines of `usual`, with `odd` ones at `place` among them.
    fn among(usual: &str, place: usize, odd: &[&str]) -> serde_json::Value {
        let (mut tally, mut lines) = (Tally::default(), vec![usual; 20]);
        lines.splice(place..place, odd.iter().copied());
        lines.iter().for_each(|line| tally.add_line(0.0, line).unwrap());
        let result = serde_json::json!(tally.finish(io::sink()).unwrap());
        assert_eq!(result["lines"].as_u64().unwrap() + result["skipped"].as_u64().unwrap_or(0), lines.len() as u64);
        result
    }

    #[test]
    fn an_odd_reading_is_counted_or_told_of() {
        let reset = ["pressure:101", "ets Jun  8 2016 00:22:57", "load:0x3fff0030,len:1344", "Rate: 50"];
        for (usual, place, odd, field, figures, words) in [
            ("t=20", 9, &["t=150 OVERHEAT!"][..], "t", (21, 0, 150), "counted (1): `t=150 OVERHEAT!`"),
            ("t=20", 0, &["Hello", "t=150 OVERHEAT!"], "t", (21, 0, 150), "counted (1)"),
            ("t=20", 9, &["it has gone up to t=150"], "t", (20, 0, 20), "left out (1): `it has gone up to t=150`"),
            ("t:20", 9, &["t:nan", "t: ERR", "t:"], "t", (20, 3, 20), "3 of t"),
            ("t:20", 0, &["t:nan"], "t", (20, 1, 20), "1 of t"),
            ("h:nan,t:20", 0, &[], "t", (20, 0, 20), "20 of h"),
            (r#"{"t":20}"#, 9, &[r#"{"t":null}"#, r#"{"t":NaN}"#], "t", (20, 2, 20), "2 of t"),
            ("20", 9, &["nan", "ovf"], "1", (20, 2, 20), "2 of 1"),
            ("20", 9, &["150 OVERHEAT!"], "1", (20, 0, 20), "`150 OVERHEAT!`"),
            ("20", 9, &["150,3"], "1", (20, 0, 20), "`150,3`"),
            ("lux: 12,345.0", 0, &[], "lux", (20, 0, 12_345), "read as one number"),
            ("pressure:101325", 9, &reset, "pressure", (20, 0, 101_325), "cut short were left out (1): `pressure:101`"),
            ("pressure:101325", 9, &reset, "pressure", (20, 0, 101_325), "banner: Rate=50"),
            ("t=20", 0, &["Rate: 50"], "t", (20, 0, 20), "banner: Rate=50"),
            ("t=20", 9, &["t=5", "wifi is up"], "t", (21, 0, 20), ""),
            ("t=20", 20, &["t=5"], "t", (21, 0, 20), ""),
        ] {
            let result = among(usual, place, odd);
            let figure = |name: &str| result["fields"][field][name].as_u64().unwrap_or(0);
            assert_eq!((figure("count"), figure("bad"), figure("max")), figures, "{result}");
            assert_eq!(result["fields"].as_object().unwrap().len(), 1, "{result}");
            let warning = result["warning"].as_str().unwrap_or_default();
            assert!(warning.contains(words) && warning.is_empty() == words.is_empty(), "{result}");
        }
    }

    #[test]
    fn labels_part_their_readings_and_are_told_of_only_within_the_capture() {
        let labelled = ["Turning:", "X= 490", "Pushing:", "X= -18"].repeat(3);
        let (names, warning) = captured(&labelled);
        assert!(names == "X|Pushing.X" && warning.contains("Turning"), "{names}: {warning}");
        let mut tally = Tally::default();
        labelled.iter().for_each(|line| tally.add_line(-0.1, line).unwrap());
        tally.add_line(0.0, "t=1").unwrap();
        assert_eq!(tally.finish(io::sink()).unwrap().warning, None);
    }

    #[test]
    fn a_slow_reading_within_the_stream_is_no_banner() {
        assert_eq!(among("t=20", 9, &["battery=3"])["fields"]["battery"]["last"], 3);
    }

    #[test]
    fn a_banner_does_not_take_the_headers_place_unnoticed() {
        let banner = "Sensor ok, SD ok, logging";
        for (before, names, is_doubted) in [
            (&["ms,temp,hum", banner][..], "ms|temp|hum", false),
            (&[banner, "ms,temp,hum"], "ms|temp|hum", false),
            (&["t (ms), T (C), H (%)", "Ready, starting, now"], "t (ms)|T (C)|H (%)", false),
            (&["ms,temp,hum", "all is well", "so it begins"], "ms|temp|hum", false),
            (&["Hello, dear, world", "so it begins"], "1|2|3", false),
            (&["ms, temp, hum"], "ms|temp|hum", false),
            (&[banner], "Sensor ok|SD ok|logging", true),
            (&["a,b,c", "x,y,z"], "x|y|z", true),
        ] {
            let (found, warning) = captured(&[before, &["0,20.5,40", "50,21.5,41"]].concat());
            assert_eq!((found.as_str(), warning.contains("may be a message")), (names, is_doubted), "{before:?}");
        }
    }

    #[test]
    fn a_line_of_settings_that_shares_a_name_with_the_readings_is_pointed_out() {
        for (first, is_pointed_out) in [("rate=20 temp=85", true), ("rate=20", false), ("temp=85", false)] {
            let (_, warning) = captured(&[&["Logger v2", first][..], &["temp=20 hum=40"; 20]].concat());
            assert_eq!(warning.contains("the only one with rate"), is_pointed_out, "{first}: {warning}");
        }
    }

    #[test]
    fn a_second_header_is_pointed_out_unless_it_is_the_same() {
        for (second, is_pointed_out) in [("volt;amp", true), ("a;b", false)] {
            let mut tally = Tally::default();
            for line in ["a;b", "1;2", second, "100;200"] {
                tally.add_line(0.0, line).unwrap();
            }
            assert_eq!(tally.finish(io::sink()).unwrap().warning.is_some(), is_pointed_out);
        }
    }
}
