//! Keeps a port's logs within their limits, and notices a disk that they are filling.

use std::path::Path;

use jiff::civil::Date;

use super::reader::{days_in, file_of};

const MB: u64 = 1_000_000;
/// Less room than this is worth a warning, on a disk that has ten times as much in all.
const LITTLE_ROOM: u64 = 1000 * MB;

/// How much of a port's logs is kept; by default, all.
#[derive(Clone, Copy, Default)]
pub struct Keep {
    pub days: Option<u32>,
    pub megabytes: Option<u32>,
}

/// Deletes the oldest days that are past the limits, but never `today`. Returns the bytes that are left.
pub fn prune(folder: &Path, keep: Keep, today: Date) -> u64 {
    let size_of = |day| file_of(folder, day).metadata().map_or(0, |file| file.len());
    let days = days_in(folder);
    let mut total: u64 = days.iter().map(|day| size_of(*day)).sum();
    for day in days.into_iter().filter(|day| *day < today) {
        let is_old = keep.days.is_some_and(|days| i64::from((today - day).get_days()) > i64::from(days));
        let size = size_of(day);
        if (is_old || is_over(keep, total)) && std::fs::remove_file(file_of(folder, day)).is_ok() {
            total = total.saturating_sub(size);
        }
    }
    total
}

fn is_over(keep: Keep, total: u64) -> bool {
    keep.megabytes.is_some_and(|megabytes| total > u64::from(megabytes) * MB)
}

/// For logs that are growing, and have `total` bytes.
pub fn warning(folder: &Path, keep: Keep, total: u64) -> Option<String> {
    let (disk, place) = (fs4::statvfs(folder).ok()?, folder.display());
    let room = disk.available_space();
    if room < total || room < LITTLE_ROOM.min(disk.total_space() / 10) {
        let (room, total) = (room / MB, total / MB);
        let advice = "Delete old days, or set `keep_log_mb` in config.toml.";
        return Some(format!(
            "The disk is filling: {room} MB are free, and the logs in {place} have {total} MB. {advice}"
        ));
    }
    let warning = format!("Today's log in {place} is over `keep_log_mb` by itself. It is kept until tomorrow.");
    Some(warning).filter(|_| is_over(keep, total))
}
