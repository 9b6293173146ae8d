//! `filter`, `filters`, `missing` and `global`: buckets of the documents that pass a test.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::numbering::{Label, Slots};
use super::{Divider, divide, report_one};
use crate::error::{Error, Result};
use crate::search::Loose;
use crate::search::aggregation::collector::{Batch, BoxedCollector, BucketNumber, Place, Router};
use crate::search::aggregation::partial::PartialBuckets;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Schema, Source};
use crate::search::aggregation::{Aggregations, Buckets, Kind, Outcome, Shape, syntax};
use crate::search::matching::{BoxedMatcher, BoxedPlan, DocMask, NO_FLOOR, Window};
use crate::search::query::Query;
use crate::search::view::{Level, SegmentView};

const MAX_FILTERS: usize = 4096;

#[derive(Deserialize)]
pub(super) struct Filter(Query);

impl Kind for Filter {
    fn shape(&self) -> Shape {
        Shape::OneBucket
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        ByFilter::collector(std::slice::from_ref(&self.0), false, place)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        report_one("filter", children)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Filters {
    #[serde(default)]
    filters: Queries,
    other_bucket: Option<Loose<bool>>,
    other_bucket_key: Option<String>,
    keyed: Option<Loose<bool>>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
struct Queries {
    queries: Vec<Query>,
    /// In rising order, unless the request has a list.
    names: Option<Vec<String>>,
}

impl TryFrom<Value> for Queries {
    type Error = Error;

    fn try_from(given: Value) -> Result<Queries> {
        if given.is_array() {
            return Ok(Queries { queries: syntax::options(&given)?, names: None });
        }
        let (names, queries) = syntax::options::<BTreeMap<_, Query>>(&given)?.into_iter().unzip();
        Ok(Queries { queries, names: Some(names) })
    }
}

impl Filters {
    fn has_other(&self) -> bool {
        self.other_bucket.map_or(self.other_bucket_key.is_some(), |other| other.0)
    }
}

impl Kind for Filters {
    fn shape(&self) -> Shape {
        Shape::Buckets
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        if (1..=MAX_FILTERS).contains(&self.filters.queries.len()) {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "[filters] cannot be empty, nor hold more than {MAX_FILTERS} queries, in [{name}]"
        )))
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        ByFilter::collector(&self.filters.queries, self.has_other(), place)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        let Queries { queries, names } = &self.filters;
        let is_named = names.is_some();
        let is_keyed = is_named && self.keyed.is_none_or(|keyed| keyed.0);
        let places = || (0..queries.len()).map(|place| place.to_string()).collect();
        let other = self.other_bucket_key.clone().unwrap_or_else(|| "_other_".to_owned());
        let names = names.clone().unwrap_or_else(places).into_iter();
        let names = names.chain(self.has_other().then_some(other));
        let labels: Vec<_> = names.map(|name| Label { name, details: Vec::new() }).collect();
        Reporter::new("filters", move |partial| {
            let buckets = Slots::report(partial, &labels, is_keyed, &children)?;
            Ok(Outcome::Buckets(Buckets { hides_keys: is_keyed || !is_named, ..buckets }))
        })
    }
}

struct ByFilter<'a> {
    plans: &'a [BoxedPlan],
    level: Level,
    /// Whether a last bucket takes the documents that pass no filter.
    has_other: bool,
    segment: Option<&'a SegmentView>,
    /// `None` for a plan without matches in the segment.
    matchers: Vec<Option<BoxedMatcher<'a>>>,
    window: Option<Window>,
    /// Each plan's matches in the window.
    masks: Vec<DocMask>,
}

impl<'a> ByFilter<'a> {
    fn collector(
        queries: &'a [Query],
        has_other: bool,
        place: Place<'a>,
    ) -> Result<BoxedCollector<'a>> {
        let Place { job, level, .. } = place;
        let plans = queries.iter().map(|query| query.plan(job, level, false));
        let plans = place.plans.keep(plans.collect::<Result<_>>()?);
        let (matchers, masks) = (Vec::new(), vec![DocMask::EMPTY; plans.len()]);
        let (segment, window) = (None, None);
        divide(ByFilter { plans, level, has_other, segment, matchers, window, masks }, place)
    }

    fn slots(&self) -> Slots {
        Slots(self.plans.len() + usize::from(self.has_other))
    }

    fn move_to(&mut self, window: Window, router: &Router<'a>) -> Result<()> {
        let segment = self.segment.expect("a segment is entered before its batches");
        // Matchers only move forwards, and the rows of nested objects may come round again.
        if self.window.replace(window).is_none_or(|last| last > window) {
            let open = |plan: &'a BoxedPlan| {
                (plan.estimate(segment).most > 0).then(|| plan.matcher(segment)).transpose()
            };
            self.matchers = self.plans.iter().map(open).collect::<Result<_>>()?;
        }
        let docs = segment.docs_at(self.level, window)?;
        for (matcher, mask) in self.matchers.iter_mut().zip(&mut self.masks) {
            *mask = DocMask::EMPTY;
            if let Some(matcher) = matcher.as_mut().filter(|it| it.earliest() < window.end()) {
                *mask = docs;
                matcher.narrow(window, mask, NO_FLOOR);
                router.budget.check()?;
            }
        }
        Ok(())
    }
}

impl<'a> Divider<'a> for ByFilter<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        (self.segment, self.window) = (Some(segment), None);
        Ok(())
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let slots = self.slots();
        for (entry, (&doc, &owner)) in batch.docs.iter().zip(batch.owners).enumerate() {
            if self.window != Some(Window::containing(doc)) {
                self.move_to(Window::containing(doc), router)?;
            }
            let mut is_other = self.has_other;
            for (place, mask) in self.masks.iter().enumerate() {
                if mask.contains(Window::offset(doc)) {
                    is_other = false;
                    router.send(batch, entry, slots.number(owner, place)?)?;
                }
            }
            if is_other {
                router.send(batch, entry, slots.number(owner, self.plans.len())?)?;
            }
        }
        Ok(())
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        self.slots().finish(owners, router)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Missing {
    #[serde(flatten)]
    source: Source,
}

impl Kind for Missing {
    fn shape(&self) -> Shape {
        Shape::OneBucket
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        divide(WithoutValue(Reader::new(place.job, &self.source, Domain::ALL)?), place)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        report_one("missing", children)
    }
}

struct WithoutValue<'a>(Reader<'a>);

impl<'a> Divider<'a> for WithoutValue<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.0.enter(segment)
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let each = self.0.read(batch.docs)?.by_entry(batch.docs.len()).enumerate();
        let mut lacking = each.filter(|(_, words)| words.is_empty());
        lacking.try_for_each(|(entry, _)| router.send(batch, entry, batch.owners[entry]))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Global {}

impl Kind for Global {
    fn shape(&self) -> Shape {
        Shape::OneBucket
    }

    fn needs_every_shard(&self) -> bool {
        true
    }

    fn is_global(&self) -> bool {
        true
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        divide(Global {}, place)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        report_one("global", children)
    }
}

impl<'a> Divider<'a> for Global {
    fn enter(&mut self, _segment: &'a SegmentView) -> Result<()> {
        Ok(())
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        batch.owners.iter().enumerate().try_for_each(|(at, &owner)| router.send(batch, at, owner))
    }
}
