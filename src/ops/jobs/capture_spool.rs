//! Keeps the lines of a capture on disk until its CSV is written, so that the next hub can write that if this one is killed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::task::JoinHandle;

use super::listening::{Listening, Saving};
use crate::base::error::{Error, Result};
use crate::host::{diagnostics, home};
use crate::port::text_lines::Piece;

const FOLDER: &str = "captures";

/// The first line of the file. Each later one is a piece with its time from the start.
#[derive(Serialize, Deserialize)]
struct Heading {
    grep: Option<String>,
    saving: Saving,
}

/// Its file is deleted when it is dropped.
pub struct LineSpool(BufWriter<NamedTempFile>);

impl LineSpool {
    pub fn new(state: &Path, grep: Option<String>, saving: Saving) -> io::Result<Self> {
        home::create_private_folder(&state.join(FOLDER))?;
        let mut spool = Self(BufWriter::new(NamedTempFile::new_in(state.join(FOLDER))?));
        spool.add(&[Heading { grep, saving }]).map(|()| spool)
    }

    pub fn add(&mut self, lines: &[impl Serialize]) -> io::Result<()> {
        for line in lines {
            serde_json::to_writer(&mut self.0, line)?;
            writeln!(self.0)?;
        }
        self.0.flush()
    }
}

/// For the start of a hub, before it has a capture of its own.
pub fn rescue_all(state: &Path) -> JoinHandle<()> {
    let found = state.join(FOLDER).read_dir().into_iter().flatten().flatten();
    let spools: Vec<PathBuf> = found.map(|entry| entry.path()).collect();
    let rescue_each = move || {
        for spool in spools {
            match rescue(&spool) {
                Ok(()) => _ = std::fs::remove_file(spool),
                Err(error) => {
                    _ = diagnostics::error(format!("The capture in {} is not saved. {error}", spool.display()))
                }
            }
        }
    };
    tokio::task::spawn_blocking(rescue_each)
}

fn rescue(spool: &Path) -> Result<()> {
    let unreadable = |cause| Error::io("read it", &cause);
    let mut lines = BufReader::new(File::open(spool).map_err(unreadable)?).split(b'\n').map_while(io::Result::ok);
    let Some(Heading { grep, saving }) = lines.next().and_then(|line| serde_json::from_slice(&line).ok()) else {
        return Ok(());
    };
    let mut listening = Listening::new(grep.as_deref(), Some(saving))?;
    // The last line may be half written.
    for (seconds, piece) in lines.map_while(|line| serde_json::from_slice::<(f64, Piece)>(&line).ok()) {
        listening.add(seconds, piece).map_err(unreadable)?;
    }
    listening.finish().map(drop)
}
