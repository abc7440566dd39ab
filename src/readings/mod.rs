//! Numbers as firmware prints them, from lines of text to named values. Pure.
//!
//! `serial_capture` and the page's plot both read through [`Reader`].

pub mod csv;
mod doubts;
mod header;
mod known;
pub mod line;
mod prefix;
mod respell;
pub mod restarts;
mod sections;
pub mod statistics;
pub mod tally;

use serde::{Deserialize, Serialize};

use crate::base::pattern::fixed;
use header::Candidates;
use known::KnownNames;
use line::{Cell, Line, Pair};
use sections::Sections;

/// Longer ones are no readings.
pub const LONGEST_LINE: usize = 4096;
const MOST_SHAPES: usize = 32;

/// The values of one line.
#[derive(Debug, Default, PartialEq)]
pub struct Row {
    pub values: Vec<Value>,
    pub bad: Vec<Bad>,
    /// For columns, which kind of row it is. A stray number in a log makes a kind that stays rare.
    pub shape: Option<usize>,
    pub has_decimal_comma: bool,
    /// Not all of the line was understood.
    pub has_other_words: bool,
}

/// A name or a column that has no number in this line.
#[derive(Debug, PartialEq)]
pub struct Bad {
    pub source: String,
    pub name: String,
    /// It was surely meant to have one. Other columns hold text.
    pub is_numeric: bool,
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
    known: KnownNames,
    sections: Sections,
    /// The last line was a row of columns.
    is_among_rows: bool,
    /// The last line that looked like a new header for columns that had one. It may as well have been a message.
    pub ignored_header: Option<Vec<String>>,
    /// A header that was taken though it may have been a message.
    pub doubtful_header: Option<Vec<String>>,
}

impl Reader {
    /// None for a line that holds no readings, good or bad.
    pub fn read(&mut self, line: &str) -> Option<Row> {
        let (candidates, was_among_rows) =
            (std::mem::take(&mut self.candidates), std::mem::take(&mut self.is_among_rows));
        let (module, text) = prefix::split(line);
        if line.len() > LONGEST_LINE || restarts::is_banner(module, text) || restarts::is_restart(line) {
            return None;
        }
        let (parsed, has_other_words) = self.parse(module, text);
        match parsed {
            Line::Pairs { pairs, has_decimal_comma } => {
                let value = |Pair { source, name, number, unit }| Value { source, name, number, unit };
                let values: Vec<Value> = pairs.into_iter().map(value).collect();
                self.known.learn(&values);
                self.completed(Row { values, has_decimal_comma, ..Row::default() }, module, text)
            }
            Line::Columns { mut source, cells, separator, has_decimal_comma } => {
                self.sections.label(&mut source, &cells.len().to_string());
                let shape = self.shape_of(&source, cells.len());
                // Some firmware puts a separator after every value.
                let widths = [cells.len(), cells.len() - usize::from(cells.last() == Some(&None))];
                self.choose_header(shape, candidates.best_for(line, widths, separator));
                Some(Row { has_decimal_comma, has_other_words, ..self.row_of(shape, cells) })
            }
            Line::Words { names, separator } => {
                self.candidates = candidates;
                // A message among rows may well have as many words as they have columns.
                if !was_among_rows || separator != ' ' {
                    self.candidates.add(line, names, separator);
                }
                self.completed(Row::default(), module, text)
            }
            Line::Other => self.completed(Row::default(), module, text),
        }
    }

    /// For a line that gave nothing when it came, by the names that are known now.
    fn read_again(&self, line: &str) -> Option<Row> {
        let ((module, text), mut row) = (prefix::split(line), Row::default());
        self.known.complete(&mut row, module, text);
        Some(row).filter(|row| *row != Row::default() && !restarts::is_restart(line))
    }

    /// Also says whether words were taken off the end of a row of known columns: `150,40 OVERHEAT!`.
    fn parse(&self, module: &str, text: &str) -> (Line, bool) {
        let is_known = |line: &Line| {
            let Line::Columns { source, cells, .. } = line else { return false };
            cells.len() > 1 && self.shapes.iter().any(|shape| shape.source == *source && shape.width == cells.len())
        };
        let whole = line::parse(module, text);
        // The words may have spoilt only the last cell.
        let is_sound = match &whole {
            Line::Columns { cells, .. } => is_known(&whole) && !cells.iter().flatten().any(|cell| cell.number.is_nan()),
            other => matches!(other, Line::Pairs { .. }),
        };
        if !is_sound
            && let Some(words) = fixed!(r"[0-9][,; \t]+[^0-9]*\pL{2}[^0-9]*$").find(text)
            && let start = line::parse(module, &text[..=words.start()])
            && is_known(&start)
        {
            return (start, true);
        }
        (whole, false)
    }

    /// For a line that is no row of columns.
    fn completed(&mut self, mut row: Row, module: &str, text: &str) -> Option<Row> {
        self.known.complete(&mut row, module, text);
        if row.values.is_empty() && row.bad.is_empty() {
            self.sections.notice(text);
            return None;
        }
        row.values.iter_mut().for_each(|value| self.sections.label(&mut value.source, &value.name));
        row.bad.iter_mut().for_each(|bad| self.sections.label(&mut bad.source, &bad.name));
        Some(row)
    }

    /// `candidate` has the names, and whether they may have been a message.
    fn choose_header(&mut self, shape: usize, candidate: Option<(Vec<String>, bool)>) {
        let Shape { header, is_settled, .. } = &mut self.shapes[shape];
        match candidate {
            Some((names, is_doubtful)) if !*is_settled => {
                self.doubtful_header = if is_doubtful { Some(names.clone()) } else { None };
                *header = Some(names);
            }
            Some((names, _)) if header.as_ref().is_some_and(|own| *own != names) => self.ignored_header = Some(names),
            _ => {}
        }
        (*is_settled, self.is_among_rows) = (true, true);
    }

    fn row_of(&self, shape: usize, cells: Vec<Option<Cell>>) -> Row {
        let (Shape { source, header, .. }, mut row) =
            (&self.shapes[shape], Row { shape: Some(shape), ..Row::default() });
        for (index, cell) in cells.into_iter().enumerate() {
            let name = header.as_ref().and_then(|names| names.get(index)).cloned();
            let (source, name) = (source.clone(), name.unwrap_or_else(|| (index + 1).to_string()));
            match cell {
                Some(Cell { number, unit }) if !number.is_nan() => {
                    row.values.push(Value { source, name, number, unit })
                }
                _ => row.bad.push(Bad { source, name, is_numeric: cell.is_some() }),
            }
        }
        row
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
        (self.is_among_rows, self.ignored_header, self.sections.unnamed) = (false, None, None);
        if forgets {
            self.sections.end();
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
