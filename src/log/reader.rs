//! Reads a page of a port's log, across days, at a cost that doesn't depend on the files' size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use regex::Regex;

use crate::base::error::{Error, Result};

pub const EVENT_MARK: &str = ">>> ";
const STAMP_BYTES: usize = "2027-01-04 09:15:02".len();
const BLOCK_BYTES: u64 = 64 * 1024;
/// One search reads no more; its result says where to go on.
const MOST_SEARCHED: u64 = 16 << 20;

pub fn file_of(folder: &Path, day: Date) -> PathBuf {
    folder.join(day.strftime("serial_%Y%m%d.log").to_string())
}

/// The oldest first.
pub fn days_in(folder: &Path) -> Vec<Date> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut days: Vec<Date> =
        entries.filter_map(|entry| Date::strptime("serial_%Y%m%d.log", entry.file_name().to_str()?).ok()).collect();
    days.sort();
    days
}

/// A place between two lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub(super) day: Date,
    pub(super) offset: u64,
}

impl Position {
    const START: Self = Self { day: Date::constant(1970, 1, 1), offset: 0 };

    pub fn start_of(day: Date) -> Self {
        Self { day, offset: 0 }
    }

    /// Clients send "" for a place that they have none of.
    pub fn given(argument: &str, text: Option<&str>) -> Result<Option<Self>> {
        text.filter(|text| !text.is_empty()).map(|text| Self::parse(argument, text)).transpose()
    }

    pub fn parse(argument: &str, text: &str) -> Result<Self> {
        let parts = text
            .split_once(':')
            .and_then(|(day, offset)| Some((Date::strptime("%Y%m%d", day).ok()?, offset.parse().ok()?)));
        let (day, offset) =
            parts.ok_or_else(|| Error::invalid(format!("`{argument}` is not a place from an earlier result.")))?;
        Ok(Self { day, offset })
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.day.strftime("%Y%m%d"), self.offset)
    }
}

/// A line's time, as it is spelled in the file.
pub type Stamp = [u8; STAMP_BYTES];

pub struct LogLine<T = String> {
    pub at: Position,
    /// In the file, without its line ending.
    length: usize,
    /// As in the file.
    pub raw: T,
}

impl<T: AsRef<str>> LogLine<T> {
    /// For a line that was not read from its file.
    pub fn without_place(raw: T) -> Self {
        Self { at: Position::START, length: 0, raw }
    }

    pub fn end(&self) -> Position {
        Position { offset: self.at.offset + self.length as u64 + 1, ..self.at }
    }

    pub fn time(&self) -> &str {
        self.raw.as_ref().get(..STAMP_BYTES).unwrap_or_default()
    }

    pub fn stamp(&self) -> Stamp {
        self.time().as_bytes().try_into().unwrap_or([b' '; STAMP_BYTES])
    }

    pub fn body(&self) -> &str {
        self.raw.as_ref().get(STAMP_BYTES + 2..).unwrap_or(self.raw.as_ref())
    }

    /// A device's line that begins like an event ends in a space.
    pub fn event(&self) -> Option<&str> {
        self.body().strip_prefix(EVENT_MARK).filter(|_| !self.raw.as_ref().ends_with(' '))
    }

    pub fn text(&self) -> &str {
        self.event().unwrap_or(self.body().trim_end())
    }

    /// `^` may stand for the start of the line, or of what follows its time.
    pub fn has(&self, pattern: &Regex) -> bool {
        pattern.is_match(self.body()) || pattern.is_match(self.raw.as_ref())
    }
}

#[derive(Clone, Default)]
pub struct Query {
    pub lines: usize,
    /// No more lines once they come to this many bytes, though always one.
    pub budget: usize,
    pub before: Option<Position>,
    pub after: Option<Position>,
    /// A time spelled as in the log.
    pub until: Option<String>,
    pub filter: Option<Regex>,
    /// Lines whose text has this are left out.
    pub exclude: Option<Regex>,
    /// The filter sees neither a line's time nor the mark of an event.
    pub filters_text_only: bool,
    pub only_events: bool,
    /// The first lines from `after` on, rather than the last ones.
    pub first: bool,
}

impl Query {
    pub fn wants(&self, line: &LogLine) -> bool {
        match &self.filter {
            _ if self.exclude.as_ref().is_some_and(|exclude| exclude.is_match(line.text())) => false,
            None => true,
            Some(filter) if self.filters_text_only => filter.is_match(line.text()),
            Some(filter) => line.has(filter),
        }
    }
}

pub struct Page {
    pub lines: Vec<LogLine>,
    /// Where to go on, if there is more before.
    pub older: Option<Position>,
    /// Where to go on with later lines.
    pub newer: Position,
    /// It stopped before the end of what was asked for.
    pub is_full: bool,
    used: usize,
    searched: u64,
}

impl Page {
    /// Takes the line if it is wanted. False, without taking it, once the page is full.
    fn offer(&mut self, query: &Query, at: Position, bytes: &[u8]) -> bool {
        if self.lines.len() >= query.lines || self.searched > MOST_SEARCHED {
            return false;
        }
        self.searched += bytes.len() as u64 + 1;
        let is_event = bytes.get(STAMP_BYTES + 2..).is_some_and(|body| body.starts_with(EVENT_MARK.as_bytes()));
        if query.only_events && (!is_event || bytes.ends_with(b" ")) {
            return true;
        }
        let line = LogLine { at, length: bytes.len(), raw: String::from_utf8_lossy(bytes).into_owned() };
        if query.wants(&line) {
            self.used += line.raw.len() + 3;
            if self.used > query.budget && !self.lines.is_empty() {
                return false;
            }
            self.lines.push(line);
        }
        true
    }
}

/// Blocks.
pub fn read(folder: &Path, query: &Query) -> Result<Page> {
    let start = query.after.unwrap_or(Position::START);
    let mut page = Page { lines: Vec::new(), older: None, newer: start, is_full: false, used: 0, searched: 0 };
    let mut days = days_in(folder);
    days.retain(|&day| day >= start.day && query.before.is_none_or(|before| day <= before.day));
    days.retain(|day| query.until.as_ref().is_none_or(|until| day.to_string() <= *until));
    if !query.first {
        days.reverse();
    }
    for day in days {
        let path = file_of(folder, day);
        if !read_day(&path, day, query, &mut page).map_err(|cause| unreadable(&path, &cause))? {
            page.is_full = true;
            break;
        }
    }
    if !query.first {
        page.lines.reverse();
    }
    Ok(page)
}

/// Offers each line before that place, the last first, until `take` refuses one. Returns where that one ends. Blocks.
pub fn walk_back(
    folder: &Path,
    before: Option<Position>,
    mut take: impl FnMut(&LogLine<&str>) -> bool,
) -> Result<Option<Position>> {
    let mut offer = |at, bytes: &[u8]| match str::from_utf8(bytes) {
        // Several times as fast as the lossy way.
        Ok(raw) => take(&LogLine { at, length: bytes.len(), raw }),
        Err(_) => take(&LogLine { at, length: bytes.len(), raw: &String::from_utf8_lossy(bytes) }),
    };
    for day in days_in(folder).into_iter().rev().filter(|&day| before.is_none_or(|before| day <= before.day)) {
        let (path, end) = (file_of(folder, day), before.filter(|before| before.day == day));
        let walked = File::open(&path).and_then(|file| {
            let end = file.metadata()?.len().min(end.map_or(u64::MAX, |end| end.offset));
            read_backwards(file, day, 0..end, &mut offer)
        });
        if let (_, Some(older)) = walked.map_err(|cause| unreadable(&path, &cause))? {
            return Ok(Some(older));
        }
    }
    Ok(None)
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::io(format_args!("read {}", path.display()), cause)
}

fn read_day(path: &Path, day: Date, query: &Query, page: &mut Page) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let offset_of = |place: Option<Position>| place.filter(|place| place.day == day).map(|place| place.offset);
    // A place past the end is in a file that has been deleted and begun again.
    let start = offset_of(query.after).filter(|&offset| offset <= length).unwrap_or(0);
    let mut end = offset_of(query.before).map_or(length, |offset| offset.min(length));
    if let Some(until) = &query.until {
        end = first_line_after(&mut file, until, end)?;
    }
    if query.first {
        return read_forwards(file, day, start..end, query, page);
    }
    let (newer, older) = read_backwards(file, day, start..end, |at, bytes| page.offer(query, at, bytes))?;
    (page.newer, page.older) = (page.newer.max(newer), older);
    Ok(older.is_none())
}

fn read_forwards(
    mut file: File,
    day: Date,
    range: std::ops::Range<u64>,
    query: &Query,
    page: &mut Page,
) -> io::Result<bool> {
    file.seek(SeekFrom::Start(range.start))?;
    let (mut reader, mut line) = (BufReader::new(file.take(range.end.saturating_sub(range.start))), Vec::new());
    page.newer = Position { day, offset: range.start };
    while reader.by_ref().take(MOST_SEARCHED).read_until(b'\n', &mut line)? > 0 && line.pop() == Some(b'\n') {
        if !page.offer(query, page.newer, &line) {
            return Ok(false);
        }
        page.newer.offset += line.len() as u64 + 1;
        line.clear();
    }
    Ok(true)
}

/// Returns the end of the last whole line, and of the one that `offer` has refused.
fn read_backwards(
    mut file: File,
    day: Date,
    range: std::ops::Range<u64>,
    mut offer: impl FnMut(Position, &[u8]) -> bool,
) -> io::Result<(Position, Option<Position>)> {
    // `held` is the file from `offset` on, up to the lines that have been offered.
    let (mut offset, mut held, mut last_end) = (range.end, Vec::new(), None);
    loop {
        let newline = memchr::memrchr(b'\n', &held);
        if newline.is_none() && offset > range.start && (held.len() as u64) < MOST_SEARCHED {
            let size = BLOCK_BYTES.max(held.len() as u64).min(offset - range.start);
            let mut block = vec![0; size as usize];
            offset -= size;
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(&mut block)?;
            held.splice(..0, block);
            continue;
        }
        let first = newline.map_or(0, |at| at + 1);
        let at = Position { day, offset: offset + first as u64 };
        // What follows the last newline is still being written.
        let (is_whole, end) = (last_end.is_some(), *last_end.get_or_insert(at));
        if is_whole && !offer(at, &held[first..]) {
            return Ok((end, Some(Position { day, offset: offset + held.len() as u64 + 1 })));
        }
        let Some(newline) = newline else { return Ok((end, None)) };
        held.truncate(newline);
    }
}

/// The start of the first line that is later than `time`, by bisection.
fn first_line_after(file: &mut File, time: &str, end: u64) -> io::Result<u64> {
    let mut line_from = |offset: u64| -> io::Result<(u64, bool)> {
        file.seek(SeekFrom::Start(offset.saturating_sub(1)))?;
        let mut reader = BufReader::new(&mut *file);
        let start = if offset == 0 { 0 } else { offset - 1 + reader.skip_until(b'\n')? as u64 };
        let mut stamp = [0; STAMP_BYTES];
        Ok((start.min(end), start >= end || reader.read_exact(&mut stamp).is_err() || &stamp[..] > time.as_bytes()))
    };
    let (mut low, mut high) = (0, end);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if line_from(middle)?.1 { (low, middle) } else { (middle + 1, high) };
    }
    Ok(line_from(low)?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_days() -> (tempfile::TempDir, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        let mut all = Vec::new();
        for day in [4, 5] {
            let line = |n: usize| format!("2027-01-0{day} 09:{:02}:{:02}  {}", n / 60, n % 60, "x".repeat(n % 97));
            let lines: Vec<String> = (0..3000).map(line).collect();
            std::fs::write(folder.path().join(format!("serial_2027010{day}.log")), lines.join("\n") + "\nhalf a li")
                .unwrap();
            all.extend(lines);
        }
        (folder, all)
    }

    fn query(lines: usize) -> Query {
        Query { lines, budget: usize::MAX, ..Query::default() }
    }

    #[test]
    fn paging_either_way_gives_every_line_once() {
        let (folder, all) = two_days();
        let (mut seen, mut before) = (Vec::new(), None);
        loop {
            let page = read(folder.path(), &Query { before, ..query(750) }).unwrap();
            seen.splice(..0, page.lines.into_iter().map(|line| line.raw));
            before = page.older;
            if before.is_none() {
                break;
            }
        }
        assert_eq!(seen, all);
        let (mut seen, mut after) = (Vec::new(), None);
        for _ in 0..10 {
            let page = read(folder.path(), &Query { after, first: true, ..query(777) }).unwrap();
            seen.extend(page.lines.into_iter().map(|line| line.raw));
            after = Some(page.newer);
        }
        assert_eq!(seen, all);
    }

    #[test]
    fn a_time_finds_its_line() {
        let (folder, all) = two_days();
        let page = read(folder.path(), &Query { until: Some("2027-01-04 09:10:00".into()), ..query(1) }).unwrap();
        assert_eq!(page.lines[0].raw, all[600]);
    }
}
