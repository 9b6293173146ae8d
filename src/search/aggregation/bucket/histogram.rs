//! `histogram` and `date_histogram`. A shard sends the steps that have documents, and the empty
//! ones between them are added at the end.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::Value;

use super::numbering::Table;
use super::scale::{Intervals, Scale, Stepper};
use super::{Divider, divide};
use crate::error::{Error, Result};
use crate::search::Loose;
use crate::search::aggregation::collector::{
    Batch, BoxedCollector, BucketNumber, Place, Router, WHOLE,
};
use crate::search::aggregation::key::Key;
use crate::search::aggregation::order::Order;
use crate::search::aggregation::partial::{PartialBucket, PartialBuckets};
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::report::Quota;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Field, Schema, Source};
use crate::search::aggregation::{Aggregations, Bucket, Buckets, Kind, Outcome, Shape, syntax};
use crate::search::job::Matches;
use crate::search::view::SegmentView;

pub(super) struct Histogram {
    scale: Scale,
    options: Options,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    #[serde(flatten)]
    source: Source,
    interval: Option<Value>,
    calendar_interval: Option<String>,
    fixed_interval: Option<String>,
    offset: Option<Value>,
    #[serde(default)]
    min_doc_count: Loose<u64>,
    #[serde(default)]
    keyed: Loose<bool>,
    #[serde(default = "Order::by_key")]
    order: Order,
    #[serde(default)]
    extended_bounds: Bounds,
    #[serde(default)]
    hard_bounds: Bounds,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bounds {
    min: Option<Value>,
    max: Option<Value>,
}

impl Bounds {
    fn read(&self, field: &Field<'_>) -> Result<[Option<f64>; 2]> {
        let read = |end: &Option<Value>| {
            end.as_ref().map(|value| field.format.read(value, field.now)).transpose()
        };
        match [read(&self.min)?, read(&self.max)?] {
            [Some(min), Some(max)] if min > max => {
                Err(Error::illegal_argument("the [min] of bounds cannot be greater than [max]"))
            }
            ends => Ok(ends),
        }
    }
}

impl Options {
    fn intervals(&self) -> Intervals<'_> {
        Intervals {
            interval: self.interval.as_ref(),
            calendar_interval: self.calendar_interval.as_deref(),
            fixed_interval: self.fixed_interval.as_deref(),
            offset: self.offset.as_ref(),
            zone: &self.source.zone,
        }
    }
}

impl Histogram {
    pub fn of_numbers(options: &Value) -> Result<Box<dyn Kind>> {
        let options: Options = syntax::options(options)?;
        Ok(Box::new(Histogram { scale: options.intervals().of_numbers()?, options }))
    }

    pub fn of_dates(options: &Value) -> Result<Box<dyn Kind>> {
        let options: Options = syntax::options(options)?;
        Ok(Box::new(Histogram { scale: options.intervals().of_dates()?, options }))
    }

    /// The steps that `hard_bounds` allow, with Elasticsearch's choice of which ends are included.
    fn allowed_steps(&self, field: &Field<'_>) -> Result<RangeInclusive<i64>> {
        let [min, max] = self.options.hard_bounds.read(field)?;
        let is_span = field.domain == Domain::Span;
        let (first, last) = match &self.scale {
            Scale::Numbers { interval, .. } if !is_span => (
                min.map(|min| (min / interval).ceil() as i64),
                max.map(|max| (max / interval).floor() as i64),
            ),
            scale => {
                let step = |end: Option<f64>| end.map(|end| scale.step(end)).transpose();
                (step(min)?, step(max)?.map(|last| last - i64::from(!is_span)))
            }
        };
        Ok(first.unwrap_or(i64::MIN)..=last.unwrap_or(i64::MAX))
    }

    /// The steps that `extended_bounds` add.
    fn forced_steps(&self, field: &Field<'_>) -> Result<[Option<i64>; 2]> {
        let [min, max] = self.options.extended_bounds.read(field)?;
        let [least, most] = self.options.hard_bounds.read(field)?;
        if min.is_some() && min < least || max.zip(most).is_some_and(|(max, most)| max > most) {
            return Err(Error::illegal_argument("Extended bounds have to be inside hard bounds"));
        }
        // A date is rounded first, and moved by the offset afterwards.
        let shift = if let Scale::Dates(calendar) = &self.scale { calendar.offset } else { 0 };
        let step =
            |end: Option<f64>| end.map(|end| self.scale.step(end + shift as f64)).transpose();
        Ok([step(min)?, step(max)?])
    }
}

/// Adds the empty buckets between those of `found`, and out to the `forced` steps.
pub(super) fn fill_gaps(
    found: Vec<PartialBucket>,
    scale: &Scale,
    forced: [Option<i64>; 2],
    quota: &Quota,
) -> Result<Vec<PartialBucket>> {
    let step_of = |bucket: &PartialBucket| bucket.key.integer();
    let mut next = found.first().map(step_of).into_iter().chain(forced[0]).min();
    let end = forced[1].map(|last| last + 1);
    let mut filled = Vec::with_capacity(found.len());
    for bucket in found.into_iter().map(Some).chain([None]) {
        let reached = bucket.as_ref().map(step_of);
        while let Some(step) = next.filter(|&step| Some(step) < reached.or(end)) {
            quota.admit_buckets(filled.len() + 1)?;
            filled.push(PartialBucket::empty(Key::Integer(step)));
            next = scale.next(step);
        }
        next = reached.and_then(|step| scale.next(step));
        filled.extend(bucket);
    }
    Ok(filled)
}

pub(super) fn step_bucket(
    partial: PartialBucket,
    scale: &Scale,
    field: &Field<'_>,
    children: &Reporters<'_>,
) -> Result<Bucket> {
    let key = scale.key(partial.key.integer());
    Ok(Bucket { formatted_key: field.format.print_key(&key), key, ..children.bucket(partial)? })
}

impl Kind for Histogram {
    fn shape(&self) -> Shape {
        if self.options.min_doc_count.0 == 0 { Shape::Series } else { Shape::Buckets }
    }

    fn check(&self, _name: &str, children: &Aggregations) -> Result<()> {
        self.options.order.resolve(children).map(drop)
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let reader = Reader::new(place.job, &self.options.source, self.scale.accepted())?;
        let by_step = ByStep {
            allowed: self.allowed_steps(&reader.field)?,
            hard_bounds: self.options.hard_bounds.read(&reader.field)?,
            reader,
            stepper: Stepper::new(self.scale.clone()),
            table: Table::new(place.job.budget),
            steps: Vec::new(),
        };
        divide(by_step, place)
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        let Histogram { scale, options } = self;
        let field = schema.field(&options.source, scale.accepted())?;
        let forced = self.forced_steps(&field)?;
        let ranking = options.order.resolve(children.aggregations)?;
        let type_name = if let Scale::Dates(_) = scale { "date_histogram" } else { "histogram" };
        Reporter::new(type_name, move |partial| {
            let mut list = partial.into_buckets().list;
            match options.min_doc_count.0 {
                0 => list = fill_gaps(list, scale, forced, children.quota)?,
                least => list.retain(|bucket| bucket.doc_count >= least),
            }
            let list = ranking.best(list, usize::MAX).into_iter();
            let list = list.map(|it| step_bucket(it, scale, &field, &children));
            let (list, is_keyed) = (list.collect::<Result<_>>()?, options.keyed.0);
            Ok(Outcome::Buckets(Buckets { list, is_keyed, ..Buckets::default() }))
        })
    }
}

struct ByStep<'a> {
    reader: Reader<'a>,
    stepper: Stepper,
    allowed: RangeInclusive<i64>,
    hard_bounds: [Option<f64>; 2],
    table: Table<'a>,
    /// Of the last batch's values.
    steps: Vec<i64>,
}

impl<'a> ByStep<'a> {
    /// Dates mostly come in their order, so that many in a row share a bucket.
    fn divide_in_runs(
        &mut self,
        batch: Batch<'_>,
        owner: BucketNumber,
        router: &mut Router<'a>,
    ) -> Result<()> {
        let (found, mut start) = (self.reader.words(), 0);
        while start < found.words.len() {
            let (step, length) = self.stepper.run(&found.words[start..])?;
            if self.allowed.contains(&step) {
                let entries = &found.entries[start..start + length];
                router.send_run(batch, entries, self.table.number(owner, step)?)?;
            }
            start += length;
        }
        Ok(())
    }

    /// For a field that may give a document several steps, and the same one more than once.
    fn divide_slowly(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let [least, most] = self.hard_bounds;
        let mut spans = Vec::new();
        for (entry, words) in self.reader.words().by_entry(batch.docs.len()).enumerate() {
            for &word in words {
                let (first, last) = self.reader.ends(word)?;
                // Open ends are too far away to have a step.
                let (first, last) = match self.reader.field.domain {
                    Domain::Span => {
                        (first.max(least.unwrap_or(first)), last.min(most.unwrap_or(last)))
                    }
                    _ => (first, last),
                };
                spans.push(self.stepper.step(first)?..=self.stepper.step(last)?);
            }
            spans.sort_unstable_by_key(|span| *span.start());
            let mut sent = None;
            for (first, last) in spans.drain(..).map(RangeInclusive::into_inner) {
                let mut next = (first <= last).then_some(first);
                while let Some(step) = next {
                    if Some(step) > sent && self.allowed.contains(&step) {
                        router.send(batch, entry, self.table.number(batch.owners[entry], step)?)?;
                        sent = Some(step);
                    }
                    next = if step < last { self.stepper.scale.next(step) } else { None };
                }
                router.budget.check()?;
            }
        }
        Ok(())
    }
}

impl<'a> Divider<'a> for ByStep<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        if let Some((least, greatest)) = self.reader.bounds(batch.docs)
            && let Some(step) = self.stepper.common_step(least, greatest)
            && self.allowed.contains(&step)
            && let Some(owner) = batch.sole_owner()
        {
            return router.send_all(batch, self.table.number(owner, step)?);
        }
        if self.reader.read(batch.docs)?.is_multiple || self.reader.field.domain == Domain::Span {
            return self.divide_slowly(batch, router);
        }
        if let (Scale::Dates(_), Domain::Date) = (&self.stepper.scale, self.reader.field.domain)
            && let Some(owner) = batch.sole_owner()
        {
            return self.divide_in_runs(batch, owner, router);
        }
        let (entries, values) = self.reader.floats();
        self.steps.resize(values.len(), 0);
        for (step, &value) in self.steps.iter_mut().zip(values) {
            *step = self.stepper.step(value)?;
        }
        if self.allowed == (i64::MIN..=i64::MAX) {
            return self.table.send(batch, entries, &self.steps, router);
        }
        for (entry, &step) in entries.iter().map(|&entry| entry as usize).zip(&self.steps) {
            if self.allowed.contains(&step) {
                router.send(batch, entry, self.table.number(batch.owners[entry], step)?)?;
            }
        }
        Ok(())
    }

    fn count_window(&mut self, matches: &Matches<'_, '_>, router: &mut Router<'a>) -> Result<bool> {
        let Some(column) = self.reader.plain_dates() else { return Ok(false) };
        let Some(zone) = column.zones()[matches.window.number()] else { return Ok(true) };
        let Some(stretches) = self.stepper.stretches(zone.min, zone.max) else { return Ok(false) };
        for stretch in stretches.iter().filter(|stretch| self.allowed.contains(&stretch.key)) {
            let mut docs = *matches.docs;
            column.keep_within(matches.window, stretch.from..=stretch.to - 1, &mut docs);
            if !docs.is_empty() {
                router.count(self.table.number(WHOLE, stretch.key)?, docs.len())?;
            }
        }
        Ok(true)
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        self.table.finish(owners, router)
    }
}
