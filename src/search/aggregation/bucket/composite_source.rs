//! One part of a composite key: a field's terms, the steps of a histogram, or the tiles of a map.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::f64::consts::PI;

use serde::Deserialize;
use serde_json::{Map, Value};
use tantivy::DocId;

use super::scale::{Intervals, Scale, Stepper};
use crate::error::{Error, Result};
use crate::mapping::GeoPoint;
use crate::search::aggregation::format::text_of;
use crate::search::aggregation::key::Key;
use crate::search::aggregation::order::Direction;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::source::{Domain, Field, Schema, Source};
use crate::search::view::SegmentView;
use crate::search::{Job, Loose};

const MAX_ZOOM: u8 = 29;

/// `{"name": {"terms": {..}}}`.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, BTreeMap<String, Options>>")]
pub(super) struct CompositeSource {
    pub name: String,
    grouping: Grouping,
    options: Options,
}

enum Grouping {
    Terms,
    Steps(Scale),
    Tiles { zoom: u8 },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    #[serde(flatten)]
    source: Source,
    #[serde(default)]
    order: Direction,
    #[serde(default)]
    missing_bucket: Loose<bool>,
    #[serde(default)]
    missing_order: MissingOrder,
    interval: Option<Value>,
    calendar_interval: Option<String>,
    fixed_interval: Option<String>,
    offset: Option<Value>,
    precision: Option<Loose<u8>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum MissingOrder {
    /// As if it were the least value.
    #[default]
    Default,
    First,
    Last,
}

/// A part of a key, such that pages go by rising ranks.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    MissingFirst,
    Rising(Key),
    Falling(Reverse<Key>),
    MissingLast,
}

impl Rank {
    pub fn into_key(self) -> Key {
        match self {
            Rank::Rising(key) | Rank::Falling(Reverse(key)) => key,
            Rank::MissingFirst | Rank::MissingLast => Key::Null,
        }
    }
}

impl TryFrom<BTreeMap<String, BTreeMap<String, Options>>> for CompositeSource {
    type Error = Error;

    fn try_from(named: BTreeMap<String, BTreeMap<String, Options>>) -> Result<CompositeSource> {
        let (name, typed) = only_member(named)?;
        let (type_name, options) = only_member(typed)?;
        let intervals = Intervals {
            interval: options.interval.as_ref(),
            calendar_interval: options.calendar_interval.as_deref(),
            fixed_interval: options.fixed_interval.as_deref(),
            offset: options.offset.as_ref(),
            zone: &options.source.zone,
        };
        let grouping = match (type_name.as_str(), options.precision.map_or(7, |zoom| zoom.0)) {
            ("terms", _) => Grouping::Terms,
            ("histogram", _) => Grouping::Steps(intervals.of_numbers()?),
            ("date_histogram", _) => Grouping::Steps(intervals.of_dates()?),
            ("geotile_grid", zoom @ ..=MAX_ZOOM) => Grouping::Tiles { zoom },
            ("geotile_grid", _) => {
                return Err(Error::illegal_argument(format!("[precision] is at most {MAX_ZOOM}")));
            }
            _ => return Err(Error::unsupported(format_args!("the source type [{type_name}]"))),
        };
        Ok(CompositeSource { name, grouping, options })
    }
}

fn only_member<T>(mut members: BTreeMap<String, T>) -> Result<(String, T)> {
    let only = members.pop_first().filter(|_| members.is_empty());
    only.ok_or_else(|| Error::illegal_argument("each of [sources] has one name and one type"))
}

impl CompositeSource {
    fn accepted(&self) -> &'static [Domain] {
        match self.grouping {
            Grouping::Terms => Domain::TERMS,
            Grouping::Steps(Scale::Numbers { .. }) => Domain::NUMBERS,
            Grouping::Steps(Scale::Dates(_)) => Domain::DATES,
            Grouping::Tiles { .. } => &[Domain::Point],
        }
    }

    pub fn field<'a>(&self, schema: Schema<'a>) -> Result<Field<'a>> {
        schema.field(&self.options.source, self.accepted())
    }

    pub fn rank(&self, key: Key) -> Rank {
        match (key, self.options.missing_order, self.options.order) {
            (Key::Null, MissingOrder::First, _)
            | (Key::Null, MissingOrder::Default, Direction::Ascending) => Rank::MissingFirst,
            (Key::Null, ..) => Rank::MissingLast,
            (key, _, Direction::Ascending) => Rank::Rising(key),
            (key, _, Direction::Descending) => Rank::Falling(Reverse(key)),
        }
    }

    pub fn adopt(&self, key: Key, field: &Field<'_>) -> Result<Key> {
        if let Grouping::Terms = self.grouping { field.adopt(key) } else { Ok(key) }
    }

    /// Dates are numbers, unless the request has a format for them.
    pub fn show(&self, key: &Key, field: &Field<'_>) -> Value {
        let formatted =
            self.options.source.format.as_ref().and_then(|_| field.format.print_key(key));
        match (&self.grouping, key, formatted) {
            (_, _, Some(text)) => text.into(),
            (Grouping::Tiles { zoom }, Key::Integer(tile), _) => {
                format!("{zoom}/{}/{}", tile >> 32, *tile as u32).into()
            }
            (Grouping::Terms, Key::Integer(flag), _) if field.domain == Domain::Boolean => {
                (*flag != 0).into()
            }
            _ => key.to_json(),
        }
    }

    /// The inverse of [`CompositeSource::show`].
    fn read(&self, value: &Value, field: &Field<'_>) -> Result<Key> {
        let invalid = || Error::illegal_argument(format!("Invalid [after] for [{}]", self.name));
        match self.grouping {
            _ if value.is_null() => {
                self.options.missing_bucket.0.then_some(Key::Null).ok_or_else(invalid)
            }
            // An index without the field has no keys that the value could be compared with.
            Grouping::Terms if field.mapped.is_none() && field.missing.is_none() => {
                Ok(Key::Integer(0))
            }
            Grouping::Terms => field.read_key(value),
            Grouping::Steps(Scale::Numbers { .. }) => {
                field.format.read(value, field.now).map(Key::Float)
            }
            Grouping::Steps(Scale::Dates(_)) => {
                Ok(Key::Integer(field.format.read(value, field.now)? as i64))
            }
            Grouping::Tiles { .. } => {
                let numbers: Vec<_> = text_of(value).split('/').map(str::parse).collect();
                let [Ok(_), Ok(x), Ok(y)] = numbers[..] else { return Err(invalid()) };
                Ok(tile_key(x, y))
            }
        }
    }
}

fn tile_key(x: u32, y: u32) -> Key {
    Key::Integer((i64::from(x) << 32) | i64::from(y))
}

/// In the Web Mercator projection.
fn tile_of(point: GeoPoint, zoom: u8) -> Key {
    let tiles = f64::from(1u32 << zoom);
    let x = (point.lon + 180.0) / 360.0;
    let y = 0.5 - point.lat.to_radians().sin().atanh() / (2.0 * PI);
    let place = |fraction: f64| (fraction * tiles).clamp(0.0, tiles - 1.0) as u32;
    tile_key(place(x), place(y))
}

/// A source at work on one shard.
pub(super) struct Column<'a> {
    source: &'a CompositeSource,
    reader: Reader<'a>,
    stepper: Option<Stepper>,
    /// Of the last batch, with where those of each entry start, and then where the last end.
    ranks: Vec<Rank>,
    starts: Vec<usize>,
}

impl<'a> Column<'a> {
    pub fn new(source: &'a CompositeSource, job: &'a Job<'a>) -> Result<Column<'a>> {
        let reader = Reader::new(job, &source.options.source, source.accepted())?;
        let stepper = match &source.grouping {
            Grouping::Steps(scale) => Some(Stepper::new(scale.clone())),
            _ => None,
        };
        Ok(Column { source, reader, stepper, ranks: Vec::new(), starts: Vec::new() })
    }

    /// `after` must have a value for this source.
    pub fn rank_after(&self, after: &Map<String, Value>) -> Result<Rank> {
        let key = self.source.read(&after[&self.source.name], &self.reader.field)?;
        Ok(self.source.rank(key))
    }

    pub fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    pub fn read(&mut self, docs: &[DocId]) -> Result<()> {
        self.reader.read(docs)?;
        self.ranks.clear();
        self.starts.clear();
        let mut keys = Vec::new();
        for words in self.reader.words().by_entry(docs.len()) {
            for &word in words {
                keys.push(match (&mut self.stepper, &self.source.grouping) {
                    (Some(stepper), _) => {
                        let step = stepper.step(self.reader.ends(word)?.0)?;
                        stepper.scale.key(step)
                    }
                    (_, Grouping::Tiles { zoom }) => tile_of(GeoPoint::decode(word), *zoom),
                    _ => self.reader.key(word),
                });
            }
            keys.sort_unstable();
            keys.dedup();
            if keys.is_empty() && self.source.options.missing_bucket.0 {
                keys.push(Key::Null);
            }
            self.starts.push(self.ranks.len());
            self.ranks.extend(keys.drain(..).map(|key| self.source.rank(key)));
        }
        self.starts.push(self.ranks.len());
        Ok(())
    }

    pub fn ranks(&self, entry: usize) -> &[Rank] {
        &self.ranks[self.starts[entry]..self.starts[entry + 1]]
    }
}
