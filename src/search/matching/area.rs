//! The documents with a point in a part of the earth.

use std::ops::RangeInclusive;

use tantivy::DocId;

use super::{
    BoxedMatcher, BoxedPlan, ColumnReader, DocMask, Estimate, Matcher, NO_FLOOR, Plan, Window,
    within,
};
use crate::error::Result;
use crate::mapping::{FieldId, GeoPoint};
use crate::search::view::{SegmentView, ShardView};

/// A little less than there are, so that a band of latitudes errs on the wide side.
const METERS_IN_A_DEGREE: f64 = 111_000.0;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Area {
    Circle {
        center: GeoPoint,
        meters: f64,
    },
    /// It crosses the date line if its west is east of its east.
    Box {
        north_west: GeoPoint,
        south_east: GeoPoint,
    },
}

impl Area {
    /// Points are rounded when they are stored. Corners that are rounded alike keep a point that
    /// lay on an edge.
    pub fn between(north_west: GeoPoint, south_east: GeoPoint) -> Area {
        let rounded = |corner: GeoPoint| GeoPoint::decode(corner.encode());
        Area::Box { north_west: rounded(north_west), south_east: rounded(south_east) }
    }

    fn contains(&self, point: GeoPoint) -> bool {
        match *self {
            Area::Circle { center, meters } => center.meters_to(point) <= meters,
            Area::Box { north_west, south_east } => {
                let (west, east) = (north_west.lon <= point.lon, point.lon <= south_east.lon);
                let is_crossing = north_west.lon > south_east.lon;
                (south_east.lat..=north_west.lat).contains(&point.lat)
                    && if is_crossing { west || east } else { west && east }
            }
        }
    }

    /// The stored points at its latitudes.
    fn band(&self) -> RangeInclusive<i64> {
        let (south, north) = match *self {
            Area::Circle { center, meters } => {
                let degrees = meters / METERS_IN_A_DEGREE;
                (center.lat - degrees, center.lat + degrees)
            }
            Area::Box { north_west, south_east } => (south_east.lat, north_west.lat),
        };
        let margin = 1e-6;
        GeoPoint::stored_between((south - margin).max(-90.0), (north + margin).min(90.0))
    }
}

pub(crate) fn in_area(shard: &ShardView, field: FieldId, area: Area) -> Result<BoxedPlan> {
    Ok(Box::new(InArea { band: within(shard, field, vec![area.band()])?, field, area }))
}

struct InArea {
    band: BoxedPlan,
    field: FieldId,
    area: Area,
}

impl Plan for InArea {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        Estimate { least: 0, most: self.band.estimate(segment).most }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let column = segment.numbers(self.field)?;
        let column = column.expect("no matcher is opened where the estimate is zero");
        Ok(Box::new(AreaMatcher {
            band: self.band.matcher(segment)?,
            area: self.area,
            reader: ColumnReader::new(column),
            candidates: Vec::new(),
        }))
    }
}

struct AreaMatcher<'a> {
    band: BoxedMatcher<'a>,
    area: Area,
    reader: ColumnReader<'a, i64>,
    candidates: Vec<DocId>,
}

impl Matcher for AreaMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        self.band.narrow(window, docs, NO_FLOOR);
        docs.list(window, &mut self.candidates);
        let is_inside = |point| self.area.contains(GeoPoint::decode(point));
        *docs = self.reader.select(&self.candidates, is_inside);
    }
}
