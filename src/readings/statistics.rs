//! Figures for each field of a stream of rows, in memory that does not grow with time.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Bad, Naming, Row, Value};

pub const MOST_FIELDS: usize = 32;
/// More are counted than shown, so that early noise can't take the places of the real ones.
const MOST_COUNTED: usize = 512;
/// Columns of a kind that is this much rarer than the commonest kind of line are stray numbers.
const RARITY: u64 = 10;
/// So many values of one field show what the stream is made of.
const SHORTEST_STREAM: u64 = 5;
const MOST_LISTED: usize = 4;

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, Clone)]
struct Key {
    shape: Option<usize>,
    source: String,
    name: String,
}

/// Its mean and variance follow Welford, which large offsets don't upset.
struct Field {
    key: Key,
    count: u64,
    min: f64,
    max: f64,
    mean: f64,
    squares: f64,
    last: f64,
    unit: String,
    has_other_unit: bool,
    /// The places of all fields in its first line, its own included.
    first_neighbours: Vec<usize>,
    /// The lines that have begun with it.
    lines_led: u64,
    /// Since the board's last restart.
    count_in_run: u64,
    /// It has come after the start of a run.
    is_in_stream: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Figures {
    count: u64,
    /// How often it was no number, as with `nan`.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    bad: u64,
    min: serde_json::Number,
    max: serde_json::Number,
    mean: serde_json::Number,
    /// Of a sample, so over n - 1.
    stddev: serde_json::Number,
    last: serde_json::Number,
    #[serde(skip_serializing_if = "String::is_empty", default)]
    unit: String,
}

#[derive(Default)]
pub struct Statistics {
    fields: Vec<Field>,
    places: HashMap<Key, usize>,
    /// For each kind of row, how many there were, and their source.
    rows: HashMap<Option<usize>, (u64, String)>,
    has_uncounted: bool,
    /// How often each was no number, and whether it was surely meant to be one.
    bad: BTreeMap<Key, (u64, bool)>,
    has_restarted: bool,
    /// The start of the capture, or of the board's present run, is over.
    is_streaming: bool,
}

pub struct Summary {
    /// In the order in which they first came, each with its number from [`Statistics::add`].
    pub fields: Vec<(usize, String, Figures)>,
    pub rows: u64,
    /// Rows that were taken for stray numbers or for a banner.
    pub strays: u64,
    pub remarks: Vec<String>,
}

fn number(value: f64) -> serde_json::Number {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return (value as i64).into();
    }
    serde_json::Number::from_f64(value).unwrap_or_else(|| 0.into())
}

/// More digits would be rounding error, and cost room.
fn rounded(value: f64, digits: usize) -> serde_json::Number {
    number(format!("{value:.*e}", digits - 1).parse().unwrap_or(value))
}

/// None if there are no items.
fn listed(what: &str, items: impl Iterator<Item = String>) -> Option<String> {
    let items: Vec<String> = items.collect();
    let more = if items.len() > MOST_LISTED { " and more" } else { "" };
    (!items.is_empty()).then(|| format!("{what}: {}{more}.", items[..items.len().min(MOST_LISTED)].join(", ")))
}

impl Field {
    fn add(&mut self, value: f64, unit: &str) {
        let distance = value - self.mean;
        self.count += 1;
        self.mean += distance / self.count as f64;
        self.squares += distance * (value - self.mean);
        (self.min, self.max, self.last) = (self.min.min(value), self.max.max(value), value);
        self.has_other_unit |= unit != self.unit;
    }

    fn figures(&self, bad: u64) -> Figures {
        let stddev = if self.count > 1 { (self.squares / (self.count - 1) as f64).sqrt() } else { 0.0 };
        // A clock's mean needs the digits that its offset takes.
        let offset_digits = if stddev > 0.0 { (self.mean.abs() / stddev).log10().clamp(0.0, 6.0) as usize } else { 6 };
        Figures {
            count: self.count,
            bad,
            min: number(self.min),
            max: number(self.max),
            mean: rounded(self.mean, 10 + offset_digits.min(5)),
            stddev: rounded(stddev, 10),
            last: number(self.last),
            unit: self.unit.clone(),
        }
    }
}

impl Statistics {
    /// Returns each value that was counted, with the number of its field.
    pub fn add(&mut self, row: Row) -> Vec<(usize, f64)> {
        for Bad { source, name, is_numeric } in row.bad {
            let key = Key { shape: row.shape, source, name };
            if self.bad.len() < MOST_COUNTED || self.bad.contains_key(&key) || self.places.contains_key(&key) {
                let bad = self.bad.entry(key).or_default();
                *bad = (bad.0 + 1, bad.1 || is_numeric);
            }
        }
        let Some(source) = row.values.first().map(|value| value.source.as_str()) else { return Vec::new() };
        self.rows.entry(row.shape).or_insert_with(|| (0, source.into())).0 += 1;
        let (mut counted, known) = (Vec::with_capacity(row.values.len()), self.fields.len());
        for Value { source, name, number, unit } in row.values {
            let key = Key { shape: row.shape, source, name };
            let place = match self.places.get(&key) {
                Some(&place) => place,
                None if self.fields.len() == MOST_COUNTED => {
                    self.has_uncounted = true;
                    continue;
                }
                None => {
                    self.places.insert(key.clone(), self.fields.len());
                    let (min, max, unit) = (number, number, unit.clone());
                    self.fields.push(Field {
                        key,
                        count: 0,
                        min,
                        max,
                        mean: 0.0,
                        squares: 0.0,
                        last: 0.0,
                        unit,
                        has_other_unit: false,
                        first_neighbours: Vec::new(),
                        lines_led: 0,
                        count_in_run: 0,
                        is_in_stream: false,
                    });
                    self.fields.len() - 1
                }
            };
            let field = &mut self.fields[place];
            field.add(number, &unit);
            field.lines_led += u64::from(counted.is_empty());
            field.count_in_run += 1;
            // A boot repeats some of its lines.
            let enough = if self.has_restarted { SHORTEST_STREAM } else { 2 };
            self.is_streaming |= field.is_in_stream || field.count_in_run >= enough;
            field.is_in_stream |= self.is_streaming;
            counted.push((place, number));
        }
        for field in &mut self.fields[known..] {
            field.first_neighbours = counted.iter().map(|(place, _)| *place).collect();
        }
        counted
    }

    pub fn add_restart(&mut self) {
        (self.has_restarted, self.is_streaming) = (true, false);
        self.fields.iter_mut().for_each(|field| field.count_in_run = 0);
    }

    /// Its line has come only before the stream, at the start of the capture or after a restart, and always the same.
    fn is_banner(&self, field: &Field) -> bool {
        let is_setting = |field: &Field| field.key.shape.is_none() && !field.is_in_stream && field.min == field.max;
        field.first_neighbours.iter().all(|&place| is_setting(&self.fields[place]))
            && self.fields.iter().any(|other| other.is_in_stream && other.count >= SHORTEST_STREAM)
    }

    fn remark_on_bad(&self, fields: &[(usize, String, Figures)]) -> Option<String> {
        let sometimes = fields.iter().map(|(_, name, figures)| (name, figures.bad));
        let is_never = |key: &Key| !self.places.contains_key(key) && self.is_real(key.shape);
        let never = self.bad.iter().filter(|(key, (_, is_numeric))| *is_numeric && is_never(key));
        let all = sometimes.chain(never.map(|(key, (count, _))| (&key.name, *count))).filter(|(_, count)| *count > 0);
        listed("Values that were no numbers were left out", all.map(|(name, count)| format!("{count} of {name}")))
    }

    /// A line that is one of a kind may hold settings, which spoil a reading of the same name. Yet it may also hold
    /// the one reading that matters, beside an alarm, so it counts.
    fn remark_on_odd_line(&self, fields: &[(usize, String, Figures)]) -> Option<String> {
        for (place, name, _) in fields.iter().filter(|(.., figures)| figures.count == 1) {
            let neighbours = &self.fields[*place].first_neighbours;
            let mut common = fields.iter().filter(|(.., figures)| figures.count >= RARITY);
            if let Some((_, shared, _)) = common.find(|(other, ..)| neighbours.contains(other)) {
                return Some(format!(
                    "A line that is the only one with {name} counts for {shared} too. If it is no reading, use `grep`."
                ));
            }
        }
        None
    }

    /// Of one source's columns only the commonest width is real. The others are halves of lines, or other text.
    pub fn is_real(&self, shape: Option<usize>) -> bool {
        let Some((count, source)) = self.rows.get(&shape).filter(|_| shape.is_some()) else { return true };
        self.rows.iter().all(|(other, (others, their_source))| {
            let is_rival = other.is_some() && their_source == source && (others, other) > (count, &shape);
            !is_rival && count * RARITY >= *others
        })
    }

    pub fn summary(&self) -> Summary {
        let mut shown: Vec<(usize, &Field)> =
            self.fields.iter().enumerate().filter(|(_, field)| self.is_real(field.key.shape)).collect();
        let banners: Vec<&Field> =
            shown.extract_if(.., |(_, field)| self.is_banner(field)).map(|each| each.1).collect();
        let settings = banners.iter().map(|field| format!("{}={}", field.key.name, number(field.last)));
        let mut remarks = Vec::from_iter(listed("Values that came only at a start were taken for a banner", settings));
        if shown.len() > MOST_FIELDS || self.has_uncounted {
            remarks.push(format!(
                "There are more than {MOST_FIELDS} fields, and only the commonest are given. `grep` chooses lines."
            ));
        }
        // The commonest also get the plain names.
        shown.sort_by_key(|(_, field)| std::cmp::Reverse(field.count));
        shown.truncate(MOST_FIELDS);
        // One without a source can have no other name.
        shown.sort_by_key(|(_, field)| !field.key.source.is_empty());
        let mut naming = Naming::default();
        let name = |&(place, field): &(usize, &Field)| {
            (
                place,
                naming.name_of(&field.key.source, &field.key.name),
                field.figures(self.bad.get(&field.key).map_or(0, |bad| bad.0)),
            )
        };
        let mut fields: Vec<_> = shown.iter().map(name).collect();
        fields.sort_by_key(|field| field.0);
        for index in 1..fields.len() {
            if fields[..index].iter().any(|earlier| earlier.1 == fields[index].1) {
                fields[index].1.push_str(&format!("#{}", index + 1));
            }
        }
        if let Some((_, name, _)) = fields.iter().find(|(place, ..)| self.fields[*place].has_other_unit) {
            remarks.push(format!("{name} came in more than one unit, and was not converted."));
        }
        remarks.extend(self.remark_on_bad(&fields));
        remarks.extend(self.remark_on_odd_line(&fields));
        let rows_that = |is_real: bool| -> u64 {
            self.rows.iter().filter(|(shape, _)| self.is_real(**shape) == is_real).map(|(_, rows)| rows.0).sum()
        };
        let banner_lines: u64 = banners.iter().map(|field| field.lines_led).sum();
        Summary { fields, rows: rows_that(true) - banner_lines, strays: rows_that(false) + banner_lines, remarks }
    }
}
