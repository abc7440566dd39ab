//! A capture as CSV. Its columns are known only at the end, so the rows wait in a temporary file.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Result, Seek, Write};

pub struct Spool(BufWriter<File>);

/// A spreadsheet would run a cell that begins like a formula.
fn as_text(name: &str) -> String {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@']);
    // Where the semicolon is the separator, it would begin a cell of its own.
    let name = if is_formula { format!("'{name}") } else { name.to_owned() }.replace(';', " ");
    if name.contains([',', '"']) { format!("\"{}\"", name.replace('"', "\"\"")) } else { name }
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile()?)))
    }

    /// Each value comes with the number of its field.
    pub fn add(&mut self, seconds: f64, values: &[(usize, f64)]) -> Result<()> {
        serde_json::to_writer(&mut self.0, &(seconds, values))?;
        writeln!(self.0)
    }

    /// `columns` are the fields to keep, by number and name.
    pub fn write_to(self, target: impl Write, columns: &[(usize, &str)]) -> Result<()> {
        let (mut rows, mut target) = (self.0.into_inner()?, BufWriter::new(target));
        rows.rewind()?;
        write!(target, "time")?;
        for (_, name) in columns {
            write!(target, ",{}", if *name == "time" { "device time".into() } else { as_text(name) })?;
        }
        writeln!(target)?;
        for row in BufReader::new(rows).lines() {
            let (seconds, values): (f64, Vec<(usize, serde_json::Number)>) = serde_json::from_str(&row?)?;
            let cell = |(field, _): &(usize, &str)| {
                values.iter().find(|value| value.0 == *field).map(|value| value.1.to_string())
            };
            let cells: Vec<Option<String>> = columns.iter().map(cell).collect();
            if cells.iter().any(Option::is_some) {
                let cells: Vec<&str> =
                    cells.iter().map(|cell| cell.as_deref().unwrap_or_default().trim_end_matches(".0")).collect();
                writeln!(target, "{seconds:.4},{}", cells.join(","))?;
            }
        }
        target.flush()
    }
}
