//! `auto_date_histogram`: a date histogram whose interval is chosen to give at most so many buckets.
//!
//! A shard starts with seconds, and goes on with a coarser unit whenever the dates that it has seen
//! span too many. Buckets of finer units stay as they are: each lies within one of the final unit,
//! and is merged into it at the end.

use serde::Deserialize;

use super::calendar::{Calendar, DAY, HOUR, MINUTE, SECOND, Unit};
use super::histogram::{fill_gaps, step_bucket};
use super::numbering::Table;
use super::scale::{Scale, Stepper};
use super::{Divider, divide};
use crate::error::{Error, Result};
use crate::search::Loose;
use crate::search::aggregation::collector::{
    Batch, BoxedCollector, BucketNumber, Place, Router, grow,
};
use crate::search::aggregation::key::Key;
use crate::search::aggregation::partial::PartialBuckets;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Schema, Source};
use crate::search::aggregation::{Aggregations, Buckets, Kind, Outcome, Shape};
use crate::search::view::SegmentView;

/// With thirty units in each, these are as many as `search.max_buckets` allows by default.
const MAX_BUCKETS: usize = 2184;

struct Grain {
    name: &'static str,
    letter: char,
    unit: Unit,
    /// The longest that one unit lasts, in milliseconds.
    length: i64,
    /// How many units a bucket may join.
    multiples: &'static [usize],
}

const GRAINS: [Grain; 6] = [
    Grain::new("second", 's', Unit::Fixed(SECOND), SECOND, &[1, 5, 10, 30]),
    Grain::new("minute", 'm', Unit::Fixed(MINUTE), MINUTE, &[1, 5, 10, 30]),
    Grain::new("hour", 'h', Unit::Fixed(HOUR), HOUR, &[1, 3, 12]),
    Grain::new("day", 'd', Unit::Day, DAY + HOUR, &[1, 7]),
    Grain::new("month", 'M', Unit::Months(1), 31 * DAY + HOUR, &[1, 3]),
    Grain::new("year", 'y', Unit::Months(12), 366 * DAY, &[1, 5, 10, 20, 50, 100]),
];
const COARSEST: usize = GRAINS.len() - 1;

impl Grain {
    const fn new(
        name: &'static str,
        letter: char,
        unit: Unit,
        length: i64,
        multiples: &'static [usize],
    ) -> Grain {
        Grain { name, letter, unit, length, multiples }
    }

    /// The most units that fit in `buckets`.
    fn capacity(&self, buckets: usize) -> usize {
        buckets * self.multiples[self.multiples.len() - 1]
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AutoDateHistogram {
    #[serde(flatten)]
    source: Source,
    buckets: Option<Loose<usize>>,
    minimum_interval: Option<String>,
}

impl AutoDateHistogram {
    fn target(&self) -> usize {
        self.buckets.map_or(10, |buckets| buckets.0)
    }

    fn finest(&self) -> Result<usize> {
        let name = self.minimum_interval.as_deref().unwrap_or(GRAINS[0].name);
        GRAINS.iter().position(|grain| grain.name == name).ok_or_else(|| {
            Error::illegal_argument(
                "[minimum_interval] must be one of [second, minute, hour, day, month, year]",
            )
        })
    }

    fn scale(&self, coarseness: usize) -> Scale {
        let (unit, zone) = (GRAINS[coarseness].unit, self.source.zone.clone());
        Scale::Dates(Calendar { unit, zone, offset: 0 })
    }

    /// Joins the buckets into units of the finest grain that can reach the target, without gaps.
    fn coarsen(&self, buckets: &mut PartialBuckets, children: &Reporters<'_>) -> Result<()> {
        buckets.coarseness = buckets.coarseness.max(self.finest()?);
        let ends = buckets.list.first().zip(buckets.list.last());
        let Some((first, last)) = ends.map(|(a, b)| (a.key.integer(), b.key.integer())) else {
            return Ok(());
        };
        while buckets.coarseness < COARSEST {
            let scale = self.scale(buckets.coarseness);
            let steps =
                std::iter::successors(Some(scale.step(first as f64)?), |&it| scale.next(it));
            let capacity = GRAINS[buckets.coarseness].capacity(self.target());
            if steps.take_while(|&step| step <= last).nth(capacity).is_none() {
                break;
            }
            buckets.coarseness += 1;
        }
        let scale = self.scale(buckets.coarseness);
        buckets.rekey(children.aggregations, &mut |key| {
            scale.step(key.integer() as f64).map(Key::Integer)
        })?;
        let units = std::mem::take(&mut buckets.list);
        buckets.list = fill_gaps(units, &scale, [None, None], children.quota)?;
        Ok(())
    }

    /// Joins neighbouring units into at most the target's number of buckets. Gives how many each has.
    fn join(&self, buckets: &mut PartialBuckets, children: &Reporters<'_>) -> Result<usize> {
        let needed = buckets.list.len().div_ceil(self.target());
        let mut multiples = GRAINS[buckets.coarseness].multiples.iter().copied();
        let multiple = multiples.find(|&multiple| multiple >= needed).unwrap_or(needed);
        let (mut place, mut first) = (0, Key::Null);
        buckets.rekey(children.aggregations, &mut |key| {
            if place % multiple == 0 {
                first = key;
            }
            place += 1;
            Ok(first.clone())
        })?;
        Ok(multiple)
    }
}

impl Kind for AutoDateHistogram {
    fn shape(&self) -> Shape {
        Shape::Series
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        if !(1..=MAX_BUCKETS).contains(&self.target()) {
            let reason = format!("[buckets] must be from 1 to {MAX_BUCKETS} in [{name}]");
            return Err(Error::illegal_argument(reason));
        }
        self.finest().map(drop)
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let by_grain = ByGrain {
            target: self.target(),
            finest: self.finest()?,
            reader: Reader::new(place.job, &self.source, Domain::DATES)?,
            steppers: std::array::from_fn(|coarseness| Stepper::new(self.scale(coarseness))),
            extents: Vec::new(),
            table: Table::new(place.job.budget),
        };
        divide(by_grain, place)
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        let field = schema.field(&self.source, Domain::DATES)?;
        Reporter::new("auto_date_histogram", move |partial| {
            let mut buckets = partial.into_buckets();
            self.coarsen(&mut buckets, &children)?;
            let multiple = self.join(&mut buckets, &children)?;
            let interval = format!("{multiple}{}", GRAINS[buckets.coarseness].letter);
            let scale = self.scale(buckets.coarseness);
            let list =
                buckets.list.into_iter().map(|it| step_bucket(it, &scale, &field, &children));
            let (list, details) =
                (list.collect::<Result<_>>()?, vec![("interval", interval.into())]);
            Ok(Outcome::Buckets(Buckets { list, details, ..Buckets::default() }))
        })
    }
}

struct ByGrain<'a> {
    target: usize,
    finest: usize,
    reader: Reader<'a>,
    steppers: [Stepper; GRAINS.len()],
    /// By owner.
    extents: Vec<Option<Extent>>,
    table: Table<'a>,
}

#[derive(Clone, Copy)]
struct Extent {
    first: f64,
    last: f64,
    coarseness: usize,
}

impl Extent {
    fn include(&mut self, date: f64, target: usize) {
        (self.first, self.last) = (self.first.min(date), self.last.max(date));
        let reach = |grain: &Grain| grain.capacity(target) as f64 * grain.length as f64;
        while self.coarseness < COARSEST && self.last - self.first > reach(&GRAINS[self.coarseness])
        {
            self.coarseness += 1;
        }
    }
}

impl<'a> Divider<'a> for ByGrain<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        grow(&mut self.extents, batch.last_owner, router.budget)?;
        let (entries, dates) = self.reader.read_floats(batch.docs)?;
        for (&entry, &date) in entries.iter().zip(dates) {
            let alone = Extent { first: date, last: date, coarseness: self.finest };
            let extent = &mut self.extents[batch.owners[entry as usize] as usize];
            extent.get_or_insert(alone).include(date, self.target);
        }
        let (mut dates, mut steps) = (dates.iter(), Vec::new());
        for run in entries.chunk_by(|left, right| left == right) {
            let (entry, owner) = (run[0] as usize, batch.owners[run[0] as usize]);
            let coarseness = self.extents[owner as usize].map_or(0, |extent| extent.coarseness);
            for &date in dates.by_ref().take(run.len()) {
                steps.push(self.steppers[coarseness].step(date)?);
            }
            steps.sort_unstable();
            steps.dedup();
            for step in steps.drain(..) {
                router.send(batch, entry, self.table.number(owner, step)?)?;
            }
        }
        Ok(())
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        let mut results = self.table.finish(owners, router)?;
        for (buckets, &owner) in results.iter_mut().zip(owners) {
            let extent = self.extents.get(owner as usize).copied().flatten();
            buckets.coarseness = extent.map_or(0, |extent| extent.coarseness);
        }
        Ok(results)
    }
}
