//! Numbers as firmware prints them, from lines of text to named values. Pure.
//!
//! `serial_capture` and the page's plot both read through [`Reader`].

pub mod csv;
mod header;
pub mod line;
mod prefix;
pub mod statistics;
pub mod tally;

use serde::{Deserialize, Serialize};

use header::Candidates;
use line::{Cell, Line, Pair};

/// Longer ones are no readings.
pub const LONGEST_LINE: usize = 4096;
const MOST_SHAPES: usize = 32;

/// The values of one line.
#[derive(Debug, PartialEq)]
pub struct Row {
    pub values: Vec<Value>,
    /// For columns, which kind of row it is. A stray number in a log makes a kind that stays rare.
    pub shape: Option<usize>,
    pub has_decimal_comma: bool,
}

#[derive(Debug, PartialEq)]
pub struct Value {
    /// What the line says that it is about, such as a log's module. It tells equal names apart.
    pub source: String,
    pub name: String,
    pub number: f64,
    pub unit: String,
}

/// A kind of row of columns.
#[derive(Serialize, Deserialize)]
struct Shape {
    source: String,
    width: usize,
    header: Option<Vec<String>>,
    /// A row has come since the last [`Reader::begin_anew`], so its names stay.
    is_settled: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reader {
    shapes: Vec<Shape>,
    candidates: Candidates,
    /// The last line was a row of columns.
    is_among_rows: bool,
    /// The last line that looked like a new header for columns that had one. It may as well have been a message.
    pub ignored_header: Option<Vec<String>>,
    /// A header that was taken though it may have been a message.
    pub doubtful_header: Option<Vec<String>>,
}

impl Reader {
    /// None for a line that holds no readings.
    pub fn read(&mut self, text: &str) -> Option<Row> {
        let (candidates, was_among_rows) =
            (std::mem::take(&mut self.candidates), std::mem::take(&mut self.is_among_rows));
        match line::parse(text) {
            Line::Pairs { pairs, has_decimal_comma } => {
                let value = |Pair { source, name, number, unit }| Value { source, name, number, unit };
                Some(Row { values: pairs.into_iter().map(value).collect(), shape: None, has_decimal_comma })
            }
            Line::Columns { source, cells, separator, has_decimal_comma } => {
                let shape = self.shape_of(&source, cells.len());
                let Shape { header, is_settled, .. } = &mut self.shapes[shape];
                // Some firmware puts a separator after every value.
                let widths = [cells.len(), cells.len() - usize::from(cells.last() == Some(&None))];
                match candidates.best_for(text, widths, separator) {
                    Some((names, is_doubtful)) if !*is_settled => {
                        self.doubtful_header = if is_doubtful { Some(names.clone()) } else { None };
                        *header = Some(names);
                    }
                    Some((names, _)) if header.as_ref().is_some_and(|own| *own != names) => {
                        self.ignored_header = Some(names);
                    }
                    _ => {}
                }
                (*is_settled, self.is_among_rows) = (true, true);
                let value = |(index, cell): (usize, Option<Cell>)| {
                    let name = header
                        .as_ref()
                        .and_then(|names| names.get(index))
                        .cloned()
                        .unwrap_or_else(|| (index + 1).to_string());
                    cell.map(|Cell { number, unit }| Value { source: source.clone(), name, number, unit })
                };
                Some(Row {
                    values: cells.into_iter().enumerate().filter_map(value).collect(),
                    shape: Some(shape),
                    has_decimal_comma,
                })
            }
            Line::Words { names, separator } => {
                self.candidates = candidates;
                // A message among rows may well have as many words as they have columns.
                if !was_among_rows || separator != ' ' {
                    self.candidates.add(text, names, separator);
                }
                None
            }
            Line::Other => None,
        }
    }

    /// Past the limit, all further kinds share the last place.
    fn shape_of(&mut self, source: &str, width: usize) -> usize {
        if let Some(known) = self.shapes.iter().position(|shape| shape.source == source && shape.width == width) {
            return known;
        }
        self.shapes.truncate(MOST_SHAPES - 1);
        self.shapes.push(Shape { source: source.into(), width, header: None, is_settled: false });
        self.shapes.len() - 1
    }

    /// Lets the next header replace those so far. With `forgets` they go at once, as after a pause or a restart.
    pub fn begin_anew(&mut self, forgets: bool) {
        (self.is_among_rows, self.ignored_header) = (false, None);
        if forgets {
            self.doubtful_header = None;
        }
        for shape in &mut self.shapes {
            shape.is_settled = false;
            shape.header.take_if(|_| forgets);
        }
    }
}

/// Gives each value the name that it is shown by: its own, or with its source if another source had that name first.
#[derive(Default, Serialize, Deserialize)]
pub struct Naming {
    first_sources: std::collections::BTreeMap<String, String>,
}

impl Naming {
    const MOST_NAMES: usize = 256;

    pub fn name_of(&mut self, source: &str, name: &str) -> String {
        if self.first_sources.len() < Self::MOST_NAMES && !self.first_sources.contains_key(name) {
            self.first_sources.insert(name.into(), source.into());
        }
        match self.first_sources.get(name) {
            Some(first) if first != source => format!("{source}.{name}"),
            _ => name.into(),
        }
    }
}
