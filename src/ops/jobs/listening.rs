//! What a capture makes of its lines: the figures, and the CSV file.

use std::io;
use std::path::PathBuf;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::file_mode::PLAIN_FILE;
use crate::base::pattern;
use crate::host::file;
use crate::ops::lines::lines_in;
use crate::port::text_lines::Piece;
use crate::readings::csv::Spool;
use crate::readings::tally::{Captured, Tally};

/// The CSV file of a capture.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saving {
    pub path: PathBuf,
    pub umask: u32,
}

/// What has been made of the lines so far.
pub struct Listening {
    tally: Tally,
    saving: Option<Saving>,
}

pub fn unwritable(cause: io::Error) -> Error {
    Error::io("write the capture's CSV", &cause)
}

pub fn compile(grep: Option<&str>) -> Result<Option<Regex>> {
    grep.filter(|grep| !grep.is_empty()).map(|grep| pattern::compile("grep", grep)).transpose()
}

impl Listening {
    pub fn new(grep: Option<&str>, saving: Option<Saving>) -> Result<Self> {
        let rows = saving.as_ref().map(|_| Spool::new()).transpose().map_err(unwritable)?;
        Ok(Self { tally: Tally::new(compile(grep)?, rows), saving })
    }

    /// `seconds` count from the start of the capture.
    pub fn add(&mut self, seconds: f64, piece: Piece) -> io::Result<()> {
        match piece {
            Piece::Text(text) => lines_in(&text).try_for_each(|line| self.tally.add_line(seconds, &line))?,
            Piece::Break(what) => self.tally.add_break(seconds, &what)?,
            _ if seconds < 0.0 => {}
            Piece::Torn => self.tally.add_torn_line(),
            Piece::Lost(bytes) => self.tally.add_lost(bytes),
        }
        Ok(())
    }

    /// Returns the figures, and the file if it was written. One with no reading leaves an older file as it is. Blocks.
    pub fn finish(self) -> Result<(Captured, Option<String>)> {
        let Self { tally, saving } = self;
        let Some(Saving { path, umask }) = saving.filter(|saving| tally.has_rows() || !saving.path.exists()) else {
            return Ok((tally.finish(io::sink()).map_err(unwritable)?, None));
        };
        let mut captured = None;
        let fill = |file: &mut dyn io::Write| tally.finish(file).map(|figures| captured = Some(figures));
        file::write("save", &path, PLAIN_FILE, None, umask, fill)?;
        Ok((captured.expect("a file that was written has been filled"), Some(path.display().to_string())))
    }
}
