//! The points of the page's plot.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::ops::lines::{lines_in, next_page};
use crate::ops::{Call, blocking};
use crate::port::text_lines::{LineCursor, Piece};
use crate::readings::restarts::{CutLines, Passed};
use crate::readings::statistics::MOST_FIELDS;
use crate::readings::{Naming, Reader};

const PATIENCE: Duration = Duration::from_secs(1);
/// In seconds. A restart that has ended a line prints its banner sooner.
const LONGEST_HELD: f64 = 0.5;

#[derive(Deserialize, JsonSchema)]
pub struct PlotRequest {
    port: String,
    /// The last result's. Without one, the points begin in the recent past.
    cursor: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct PlotCursor {
    opening: u64,
    lines: Option<LineCursor>,
    cut_lines: CutLines,
    reader: Reader,
    naming: Naming,
    /// The kind of the last row of columns. A stray number differs from it, and is not drawn.
    last_shape: Option<(usize, bool)>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Points {
    /// Those that have new points. It is one more than a plot holds at most, which tells that some are left out.
    series: Vec<Series>,
    /// Times at which lines were lost, or the board or its port was away. No line is drawn across one.
    gaps: Vec<f64>,
    /// Where a name had no number, as with `nan`.
    missing: Vec<Missing>,
    /// Times are epoch seconds, by the hub's clock.
    now: f64,
    cursor: String,
}

#[derive(Serialize, JsonSchema)]
struct Missing {
    name: String,
    time: f64,
}

#[derive(Serialize, JsonSchema)]
struct Series {
    name: String,
    unit: String,
    /// Lines that arrived together have the same time.
    times: Vec<f64>,
    values: Vec<f64>,
}

/// Returns within about a second, with or without points.
pub async fn plot(call: Call, PlotRequest { port, cursor }: PlotRequest) -> Result<Points> {
    let cursor = cursor.map(|cursor| serde_json::from_str(&cursor)).transpose();
    let mut cursor: PlotCursor =
        cursor.map_err(|_| Error::invalid("`cursor` is not an earlier result's."))?.unwrap_or_default();
    let port = call.registry.named(&call.caller, &port)?.port;
    if cursor.opening != port.id {
        cursor = PlotCursor { opening: port.id, ..PlotCursor::default() };
    }
    let patience = if cursor.lines.is_some() { PATIENCE } else { Duration::ZERO };
    let page = next_page(&port, cursor.lines.get_or_insert_with(|| port.begin_lines()), patience, &call.cancel).await?;
    let now = jiff::Timestamp::now().as_microsecond() as f64 / 1e6;
    blocking(move || {
        let (mut points, mut places) = (Points { now, ..Points::default() }, HashMap::new());
        for (time, piece) in page.pieces {
            let time = ((now - page.now + time) * 1e4).round() / 1e4;
            match piece {
                Piece::Text(text) => {
                    let passed: Vec<Passed> =
                        lines_in(&text).flat_map(|line| cursor.cut_lines.pass(time, &line)).collect();
                    points.add(passed, &mut cursor, &mut places);
                }
                Piece::Torn => {}
                Piece::Lost(_) | Piece::Break(_) => {
                    cursor.reader.begin_anew(false);
                    points.gaps.push(time);
                }
            }
        }
        if !page.has_more {
            points.add(cursor.cut_lines.release(now - LONGEST_HELD), &mut cursor, &mut places);
        }
        Ok(Points { cursor: serde_json::json!(cursor).to_string(), ..points })
    })
    .await
}

impl Points {
    fn add(
        &mut self,
        lines: impl IntoIterator<Item = Passed>,
        cursor: &mut PlotCursor,
        places: &mut HashMap<String, usize>,
    ) {
        for line in lines {
            let Passed::Whole(time, line) = line else { continue };
            let Some(row) = cursor.reader.read(&line) else { continue };
            if let Some(shape) = row.shape.filter(|_| row.values.first().is_some_and(|value| value.source.is_empty())) {
                // One row of another kind is passed over. A second one means that the firmware has changed.
                let is_stray = cursor.last_shape.is_some_and(|(last, was_stray)| last != shape && !was_stray);
                cursor.last_shape =
                    if is_stray { cursor.last_shape.map(|(last, _)| (last, true)) } else { Some((shape, false)) };
                if is_stray {
                    continue;
                }
            }
            let names =
                row.bad.iter().filter(|bad| bad.is_numeric).map(|bad| cursor.naming.name_of(&bad.source, &bad.name));
            self.missing.extend(names.map(|name| Missing { name, time }));
            for value in row.values {
                let name = cursor.naming.name_of(&value.source, &value.name);
                if !places.contains_key(&name) && self.series.len() <= MOST_FIELDS {
                    places.insert(name.clone(), self.series.len());
                    self.series.push(Series {
                        name: name.clone(),
                        unit: value.unit,
                        times: Vec::new(),
                        values: Vec::new(),
                    });
                }
                if let Some(&place) = places.get(&name) {
                    self.series[place].times.push(time);
                    self.series[place].values.push(value.number);
                }
            }
        }
    }
}
