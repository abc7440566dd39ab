//! Writes the daily log, on a thread of its own so that the port never waits for the disk.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use jiff::{Timestamp, ZonedDateTime};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::reader::{self, EVENT_MARK, Position};
use super::space::{self, Keep};
use crate::host::diagnostics;

pub const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";
/// Lines are gathered for this long, so that a flood costs few writes.
const BATCH: Duration = Duration::from_millis(100);
/// At 3 Mbaud.
const USUAL_BATCH_BYTES: usize = 40 * 1024;
const RETRY: Duration = Duration::from_secs(1);
/// Held while the disk is slow or full. Beyond it lines are counted and dropped.
const MOST_QUEUED: usize = 16 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// The logs' size and the disk are looked at each time that so much has been written.
const LOOK_EVERY: u64 = 256 * 1024;
/// As many as the journal keeps milestones.
const MOST_MARKS: usize = 600;

#[derive(Default)]
struct Queue {
    days: Vec<(Date, Vec<u8>)>,
    bytes: usize,
    /// The next is likely to be as large, and growing it would copy it again and again.
    last_batch_bytes: usize,
    /// Lines that wait here or in the writer. One that counts lost lines stands for those.
    lines: u64,
    /// Where the bytes that wait will go.
    end: Option<Position>,
    flushes: Vec<oneshot::Sender<()>>,
    is_closed: bool,
    /// How many faults and warnings of space there have been, and those that last.
    faults: u64,
    fault: Option<String>,
    space_warning: Option<String>,
}

#[derive(Default)]
struct Mailbox {
    queue: Mutex<Queue>,
    wake: Condvar,
}

/// A folder that no other console logs to, in this hub or another.
pub struct FolderClaim {
    pub path: PathBuf,
    /// None where a folder can't be locked, as on Windows, or can't be made.
    _lock: Option<File>,
}

impl FolderClaim {
    /// None if another log has it.
    pub fn take(path: PathBuf) -> Option<Self> {
        let folder = crate::host::home::create_private_folder(&path).and_then(|()| File::open(&path)).ok();
        if let Some(Err(TryLockError::WouldBlock)) = folder.as_ref().map(File::try_lock) {
            return None;
        }
        Some(Self { path, _lock: folder })
    }
}

/// What a log had not written when it was closed.
pub struct LostLines {
    pub folder: PathBuf,
    pub count: u64,
    cause: String,
}

impl std::fmt::Display for LostLines {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { folder, count, cause } = self;
        write!(f, "{count} lines were lost, since the log in {} could not be written: {cause}.", folder.display())
    }
}

pub struct Log {
    pub folder: PathBuf,
    _claim: FolderClaim,
    /// The number of lines so far.
    pub version: u64,
    mailbox: Arc<Mailbox>,
    dropped: u64,
    /// The present second, its day and its text.
    stamp: (i64, Date, String),
    /// Numbers of the journal's entries, each with the place of the line that followed it.
    marks: VecDeque<(u64, Position)>,
}

impl Log {
    /// `lost_lines` are those of an earlier log in that folder, which this one then counts.
    pub fn start(claim: FolderClaim, keep: Keep, lost_lines: u64) -> Self {
        let (folder, mailbox) = (claim.path.clone(), Arc::<Mailbox>::default());
        let writer = Writer { folder: folder.clone(), keep, mailbox: mailbox.clone(), end: None, unweighed: 0 };
        mailbox.queue.lock().end = Some(end_of_day(&folder, ZonedDateTime::now().date()));
        std::thread::spawn(move || writer.run());
        let stamp = (i64::MIN, Date::MIN, String::new());
        Self { folder, _claim: claim, version: 0, mailbox, dropped: lost_lines, stamp, marks: VecDeque::new() }
    }

    pub fn todays_file(&self) -> PathBuf {
        reader::file_of(&self.folder, ZonedDateTime::now().date())
    }

    pub fn line(&mut self, text: &str, now: Timestamp) {
        let text = text.trim_end();
        // A trailing space, which no other line has, tells MicroPython's prompt from our events.
        let looks_like_event = text.starts_with(EVENT_MARK);
        self.append(now, [text, if looks_like_event { " " } else { "" }]);
    }

    pub fn event(&mut self, text: &str) {
        self.append(Timestamp::now(), [EVENT_MARK, text.replace(char::is_control, " ").trim_end()]);
    }

    /// Notes that the journal's entries up to `number` come before the next line.
    pub fn mark(&mut self, number: u64) {
        let queue = self.mailbox.queue.lock();
        if let Some(end) = queue.end {
            if self.marks.len() == MOST_MARKS {
                self.marks.pop_front();
            }
            self.marks.push_back((number, Position { offset: end.offset + queue.bytes as u64, ..end }));
        }
    }

    pub fn place_of(&self, number: u64) -> Option<Position> {
        self.marks.get(self.marks.partition_point(|mark| mark.0 < number)).map(|mark| mark.1)
    }

    fn append(&mut self, now: Timestamp, parts: [&str; 2]) {
        if self.stamp.0 != now.as_second() {
            let local = now.to_zoned_datetime(jiff::tz::TimeZone::system());
            self.stamp = (now.as_second(), local.date(), format!("{}  ", local.strftime(TIME_FORMAT)));
        }
        let (_, day, stamp) = &self.stamp;
        let mut queue = self.mailbox.queue.lock();
        if queue.bytes > MOST_QUEUED {
            return self.dropped += 1;
        }
        queue.lines += 1 + self.dropped;
        let gap = match std::mem::take(&mut self.dropped) {
            0 => String::new(),
            lines => format!("{stamp}{EVENT_MARK}{lines} lines were lost while the log could not be written\n"),
        };
        if queue.days.last().is_none_or(|last| last.0 != *day) {
            let room = std::mem::take(&mut queue.last_batch_bytes);
            queue.days.push((*day, Vec::with_capacity(room + room / 8)));
            self.mailbox.wake.notify_one();
        }
        let Queue { days, bytes, .. } = &mut *queue;
        if let Some((_, text)) = days.last_mut() {
            for part in [&gap, stamp, parts[0], parts[1], "\n"] {
                *bytes += part.len();
                text.extend_from_slice(part.as_bytes());
            }
        }
        self.version += 1;
    }

    /// Resolves when the lines so far have been written, or have failed to be.
    pub fn flush(&self) -> impl Future<Output = ()> + use<> {
        let (done, waiting) = oneshot::channel();
        self.mailbox.queue.lock().flushes.push(done);
        self.mailbox.wake.notify_one();
        async { drop(tokio::time::timeout(FLUSH_TIMEOUT, waiting).await) }
    }

    /// The number of the fault or the warning that lasts, and what it is.
    pub fn fault(&self) -> Option<(u64, String)> {
        let (queue, folder) = (self.mailbox.queue.lock(), self.folder.display());
        let describe = |cause| format!("The log in {folder} can't be written: {cause}. It resumes by itself.");
        Some((queue.faults, queue.fault.as_ref().map(describe).or(queue.space_warning.clone())?))
    }

    pub async fn close(self) -> Option<LostLines> {
        self.flush().await;
        let queue = self.mailbox.queue.lock();
        // A disk that is merely slow gets its lines later.
        let cause = queue.fault.clone()?;
        Some(LostLines { folder: self.folder.clone(), count: queue.lines + self.dropped, cause })
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.mailbox.queue.lock().is_closed = true;
        self.mailbox.wake.notify_one();
    }
}

struct Writer {
    folder: PathBuf,
    keep: Keep,
    /// Bytes written since the last look at the disk.
    unweighed: u64,
    mailbox: Arc<Mailbox>,
    /// The end of the file last written to.
    end: Option<Position>,
}

impl Writer {
    fn run(mut self) {
        let mut unwritten: Vec<(Date, Vec<u8>)> = Vec::new();
        loop {
            let mut queue = self.mailbox.queue.lock();
            let is_calm = |queue: &mut Queue| queue.flushes.is_empty() && !queue.is_closed;
            self.mailbox.wake.wait_while(&mut queue, |queue| is_calm(queue) && queue.bytes == 0);
            self.mailbox.wake.wait_while_for(&mut queue, is_calm, if unwritten.is_empty() { BATCH } else { RETRY });
            // Its lines have been reported as lost, and another log may have the file by now.
            if queue.is_closed && queue.fault.is_some() {
                return;
            }
            queue.last_batch_bytes = queue.days.last().map_or(0, |day| day.1.len().min(USUAL_BATCH_BYTES));
            unwritten.append(&mut queue.days);
            let (flushes, is_closed) = (std::mem::take(&mut queue.flushes), queue.is_closed);
            drop(queue);

            let size = |days: &[(Date, Vec<u8>)]| days.iter().map(|day| day.1.len()).sum::<usize>();
            let (before, mut lines_written) = (size(&unwritten), 0);
            let written = unwritten.iter_mut().try_for_each(|(day, text)| self.write(*day, text, &mut lines_written));
            unwritten.retain(|day| !day.1.is_empty());

            let mut queue = self.mailbox.queue.lock();
            queue.bytes -= before - size(&unwritten);
            queue.end = self.end.or(queue.end);
            queue.lines = if queue.bytes == 0 { 0 } else { queue.lines - lines_written };
            if let (Err(cause), None) = (&written, &queue.fault) {
                queue.faults += 1;
                diagnostics::error(format!("The log in {} can't be written: {cause}.", self.folder.display()));
            }
            queue.fault = written.err().map(|cause| cause.to_string());
            drop((queue, flushes));
            if is_closed {
                return;
            }
        }
    }

    /// Takes what it has written off `text`. The file is opened anew each time, so one that was
    /// deleted or rotated is simply made again.
    fn write(&mut self, day: Date, text: &mut Vec<u8>, lines_written: &mut u64) -> io::Result<()> {
        let mut file = open_private(&self.folder, &reader::file_of(&self.folder, day))?;
        if self.end.is_none_or(|end| end.day != day) {
            // A run that was killed may have left half a line.
            if is_torn(&mut file)? {
                file.write_all(b"\n")?;
            }
            space::prune(&self.folder, self.keep, day);
        }
        let end = self.end.insert(Position { day, offset: file.metadata()?.len() });
        while !text.is_empty() {
            let count = file.write(text)?;
            *lines_written += memchr::memchr_iter(b'\n', &text[..count]).count() as u64;
            (end.offset, self.unweighed) = (end.offset + count as u64, self.unweighed + count as u64);
            text.drain(..count);
        }
        if self.unweighed >= LOOK_EVERY {
            self.weigh(day);
        }
        Ok(())
    }

    fn weigh(&mut self, today: Date) {
        self.unweighed = 0;
        let warning = space::warning(&self.folder, self.keep, space::prune(&self.folder, self.keep, today));
        let mut queue = self.mailbox.queue.lock();
        if let (Some(warning), None) = (&warning, &queue.space_warning) {
            queue.faults += 1;
            diagnostics::error(warning);
        }
        queue.space_warning = warning;
    }
}

fn open_private(folder: &Path, path: &Path) -> io::Result<File> {
    crate::host::home::create_private_folder(folder)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// Where the first new line of `day` will begin.
fn end_of_day(folder: &Path, day: Date) -> Position {
    let length = || -> io::Result<u64> {
        let mut file = File::open(reader::file_of(folder, day))?;
        Ok(file.metadata()?.len() + u64::from(is_torn(&mut file)?))
    };
    Position { day, offset: length().unwrap_or(0) }
}

fn is_torn(file: &mut File) -> io::Result<bool> {
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last != [b'\n'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Timestamp {
        time.parse::<jiff::civil::DateTime>()
            .unwrap()
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .unwrap()
            .timestamp()
    }

    #[tokio::test]
    async fn midnight_and_a_clock_set_back_each_go_to_their_own_day() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("serial_20270104.log"), "2027-01-04 08:00:00  torn").unwrap();
        let mut log = Log::start(FolderClaim::take(folder.path().into()).unwrap(), Keep::default(), 0);
        for (time, text) in [("2027-01-04 23:59:59", "a"), ("2027-01-05 00:00:00", "b"), ("2027-01-04 23:00:00", "c")] {
            log.append(at(time), [text, ""]);
        }
        log.flush().await;
        let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(
            read("serial_20270104.log"),
            "2027-01-04 08:00:00  torn\n2027-01-04 23:59:59  a\n2027-01-04 23:00:00  c\n"
        );
        assert_eq!(read("serial_20270105.log"), "2027-01-05 00:00:00  b\n");
    }

    #[tokio::test]
    async fn a_mark_is_the_place_of_the_next_line_whether_or_not_the_last_have_been_written() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(reader::file_of(folder.path(), ZonedDateTime::now().date()), "torn").unwrap();
        let mut log = Log::start(FolderClaim::take(folder.path().into()).unwrap(), Keep::default(), 0);
        for number in 0..6 {
            log.mark(number);
            log.line(&format!("line {number}"), Timestamp::now());
            if number % 2 == 1 {
                log.flush().await;
            }
        }
        for number in 0..6 {
            let query = reader::Query { lines: 1, first: true, after: log.place_of(number), ..Default::default() };
            assert_eq!(reader::read(folder.path(), &query).unwrap().lines[0].text(), format!("line {number}"));
        }
    }

    #[tokio::test]
    async fn old_logs_go_only_when_a_limit_is_set() {
        for (days, megabytes, left) in [(None, None, 4), (Some(3), None, 3), (None, Some(2), 4), (None, Some(1), 3)] {
            let folder = tempfile::tempdir().unwrap();
            for name in ["serial_20261231.log", "serial_20270101.log", "notes.log"] {
                std::fs::write(folder.path().join(name), vec![b'\n'; 600_000]).unwrap();
            }
            let mut log = Log::start(FolderClaim::take(folder.path().into()).unwrap(), Keep { days, megabytes }, 0);
            log.append(at("2027-01-04 12:00:00"), ["a", ""]);
            log.flush().await;
            assert_eq!(folder.path().read_dir().unwrap().count(), left);
            assert!(folder.path().join("serial_20270101.log").exists());
        }
    }
}
