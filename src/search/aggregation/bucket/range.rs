//! `range`, `date_range` and `geo_distance`: a bucket for each listed range, which includes its
//! start and not its end.

use serde::Deserialize;
use serde_json::Value;

use super::numbering::{Label, Slots};
use super::{Divider, divide};
use crate::error::{Error, Result};
use crate::mapping::{DistanceUnit, FieldType, GeoPoint, NumberType};
use crate::search::Loose;
use crate::search::aggregation::collector::{Batch, BoxedCollector, BucketNumber, Place, Router};
use crate::search::aggregation::format::text_of;
use crate::search::aggregation::partial::PartialBuckets;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Field, Schema, Source};
use crate::search::aggregation::{Format, Kind, Outcome, Shape, java_double, syntax};
use crate::search::view::SegmentView;

/// Of the Earth, as Elasticsearch has it.
const METERS_PER_RADIAN: f64 = 6_371_008.771_4;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Axis {
    #[default]
    Numbers,
    Dates,
    Distances,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    #[serde(skip)]
    axis: Axis,
    #[serde(flatten)]
    source: Source,
    #[serde(default)]
    ranges: Vec<Listed>,
    #[serde(default)]
    keyed: Loose<bool>,
    #[serde(alias = "point", alias = "center")]
    origin: Option<GeoPoint>,
    #[serde(default)]
    unit: DistanceUnit,
    #[serde(default)]
    distance_type: DistanceType,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    key: Option<Value>,
    from: Option<Value>,
    to: Option<Value>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DistanceType {
    #[default]
    Arc,
    Plane,
}

struct Resolved<'a> {
    listed: &'a Listed,
    from: f64,
    to: f64,
}

impl Range {
    pub fn parse(axis: Axis, options: &Value) -> Result<Box<dyn Kind>> {
        let range = Range { axis, ..syntax::options(options)? };
        if range.ranges.is_empty() {
            return Err(Error::illegal_argument("No [ranges] specified"));
        }
        if range.origin.is_some() != (axis == Axis::Distances) {
            return Err(Error::illegal_argument(
                "[geo_distance], and only that, takes an [origin]",
            ));
        }
        Ok(Box::new(range))
    }

    fn accepted(&self) -> &'static [Domain] {
        match self.axis {
            Axis::Numbers => Domain::NUMBERS,
            Axis::Dates => Domain::DATES,
            Axis::Distances => &[Domain::Point],
        }
    }

    /// In the order of the response.
    fn resolve(&self, field: &Field<'_>) -> Result<Vec<Resolved<'_>>> {
        let read = |end: &Option<Value>, open: f64| match end {
            None => Ok(open),
            // Here a number is spelled in the format too, which may be `epoch_second`.
            Some(number @ Value::Number(_)) if self.axis == Axis::Dates => {
                let whole = number.as_f64().unwrap_or_default() as i64;
                field.format.read(&whole.to_string().into(), field.now)
            }
            Some(value) => field.format.read(value, field.now),
        };
        let start = if self.axis == Axis::Distances { 0.0 } else { f64::NEG_INFINITY };
        let mut ranges = Vec::new();
        for listed in &self.ranges {
            let (from, to) = (read(&listed.from, start)?, read(&listed.to, f64::INFINITY)?);
            ranges.push(Resolved { listed, from, to });
        }
        ranges.sort_by(|a, b| a.from.total_cmp(&b.from).then(a.to.total_cmp(&b.to)));
        Ok(ranges)
    }

    fn label(&self, Resolved { listed, from, to }: Resolved<'_>, format: &Format) -> Label {
        let name_of = |end: f64| match end.is_finite() {
            true => format.print(end).unwrap_or_else(|| java_double(end)),
            false => "*".to_owned(),
        };
        let starts_at_origin = self.axis == Axis::Distances && from == 0.0;
        let start = name_of(if starts_at_origin { f64::NEG_INFINITY } else { from });
        let name = listed.key.as_ref().map_or_else(|| format!("{start}-{}", name_of(to)), text_of);
        let mut details = Vec::new();
        for (end, key, text_key) in [(from, "from", "from_as_string"), (to, "to", "to_as_string")] {
            details.extend(end.is_finite().then(|| (key, end.into())));
            details.extend(format.print(end).map(|text| (text_key, text.into())));
        }
        Label { name, details }
    }

    fn distance(&self, origin: GeoPoint, point: GeoPoint) -> f64 {
        let meters = match self.distance_type {
            DistanceType::Arc => origin.meters_to(point),
            DistanceType::Plane => {
                let narrowing = ((point.lat + origin.lat) / 2.0).to_radians().cos();
                let degrees = ((point.lon - origin.lon) * narrowing).hypot(point.lat - origin.lat);
                degrees.to_radians() * METERS_PER_RADIAN
            }
        };
        meters / self.unit.meters()
    }
}

impl Kind for Range {
    fn shape(&self) -> Shape {
        Shape::Buckets
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let reader = Reader::new(place.job, &self.source, self.accepted())?;
        // A value of 0.1 must not fall short of the bound 0.1 just because it is stored as a float.
        let field_type = reader.field.mapped.map(|field| field.field_type());
        let is_float = field_type == Some(&FieldType::Number(NumberType::Float));
        let stored = |end: f64| if is_float { (end as f32).into() } else { end };
        let ranges = self.resolve(&reader.field)?.into_iter();
        let ranges = ranges.map(|range| stored(range.from)..stored(range.to)).collect();
        divide(ByRange { options: self, reader, ranges }, place)
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        let field = schema.field(&self.source, self.accepted())?;
        let ranges = self.resolve(&field)?.into_iter();
        let labels: Vec<_> = ranges.map(|range| self.label(range, &field.format)).collect();
        let type_name = match self.axis {
            Axis::Numbers => "range",
            Axis::Dates => "date_range",
            Axis::Distances => "geo_distance",
        };
        Reporter::new(type_name, move |partial| {
            Slots::report(partial, &labels, self.keyed.0, &children).map(Outcome::Buckets)
        })
    }
}

struct ByRange<'a> {
    options: &'a Range,
    reader: Reader<'a>,
    ranges: Vec<std::ops::Range<f64>>,
}

impl<'a> Divider<'a> for ByRange<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let distances: Vec<f64>;
        let (entries, mut values) = match self.options.origin {
            None => self.reader.read_floats(batch.docs)?,
            Some(origin) => {
                let points = self.reader.read(batch.docs)?;
                let distance = |&word: &i64| self.options.distance(origin, GeoPoint::decode(word));
                distances = points.words.iter().map(distance).collect();
                (&points.entries[..], &distances[..])
            }
        };
        let slots = Slots(self.ranges.len());
        for run in entries.chunk_by(|left, right| left == right) {
            router.budget.check()?;
            let (entry, own);
            (entry, (own, values)) = (run[0] as usize, values.split_at(run.len()));
            for (place, range) in self.ranges.iter().enumerate() {
                if own.iter().any(|value| range.contains(value)) {
                    router.send(batch, entry, slots.number(batch.owners[entry], place)?)?;
                }
            }
        }
        Ok(())
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        Slots(self.ranges.len()).finish(owners, router)
    }
}
