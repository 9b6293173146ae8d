//! Aggregations that divide documents among buckets, each of which may hold further aggregations.

mod auto_date_histogram;
mod calendar;
mod composite;
mod composite_source;
mod filter;
mod histogram;
mod include;
mod ip_range;
mod nested;
mod numbering;
mod range;
mod sampler;
mod scale;
mod significant_terms;
mod tally;
mod terms;

use serde_json::Value;

use self::auto_date_histogram::AutoDateHistogram;
use self::composite::Composite;
use self::filter::{Filter, Filters, Global, Missing};
use self::histogram::Histogram;
use self::ip_range::IpRange;
use self::nested::{Nested, ReverseNested};
use self::numbering::Slots;
use self::range::{Axis, Range};
use self::sampler::Sampler;
use self::significant_terms::SignificantTerms;
use self::terms::Terms;
use super::collector::{Batch, BoxedCollector, BucketNumber, Collector, Place, Router};
use super::partial::{Partial, PartialBuckets};
use super::reporter::{Reporter, Reporters};
use super::syntax::kind;
use super::{Kind, Outcome};
use crate::error::Result;
use crate::search::job::Matches;
use crate::search::view::SegmentView;

/// `None` if no bucket aggregation has this type.
pub(super) fn parse(type_name: &str, options: &Value) -> Option<Result<Box<dyn Kind>>> {
    Some(match type_name {
        "terms" => kind::<Terms>(options),
        "significant_terms" => kind::<SignificantTerms>(options),
        "histogram" => Histogram::of_numbers(options),
        "date_histogram" => Histogram::of_dates(options),
        "auto_date_histogram" => kind::<AutoDateHistogram>(options),
        "range" => Range::parse(Axis::Numbers, options),
        "date_range" => Range::parse(Axis::Dates, options),
        "geo_distance" => Range::parse(Axis::Distances, options),
        "ip_range" => kind::<IpRange>(options),
        "filter" => kind::<Filter>(options),
        "filters" => kind::<Filters>(options),
        "missing" => kind::<Missing>(options),
        "global" => kind::<Global>(options),
        "nested" => kind::<Nested>(options),
        "reverse_nested" => kind::<ReverseNested>(options),
        "sampler" => kind::<Sampler>(options),
        "composite" => kind::<Composite>(options),
        _ => return None,
    })
}

/// Decides which buckets each document is in. By default there is one within each owner, which
/// has the owner's number.
trait Divider<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()>;

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()>;

    /// [`Collector::collect_window`], for buckets without children.
    fn count_window(&mut self, _: &Matches<'_, '_>, _: &mut Router<'a>) -> Result<bool> {
        Ok(false)
    }

    /// Sends what it has held back. It is called before any result is read.
    fn settle(&mut self, _router: &mut Router<'a>) -> Result<()> {
        Ok(())
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        Slots(1).finish(owners, router)
    }
}

struct Dividing<'a> {
    divider: Box<dyn Divider<'a> + 'a>,
    router: Router<'a>,
}

/// `place` is that of the divider's children.
fn divide<'a>(divider: impl Divider<'a> + 'a, place: Place<'a>) -> Result<BoxedCollector<'a>> {
    Ok(Box::new(Dividing { divider: Box::new(divider), router: Router::new(place)? }))
}

impl<'a> Collector<'a> for Dividing<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.divider.enter(segment)?;
        self.router.enter(segment)
    }

    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        self.divider.divide(batch, &mut self.router)?;
        self.router.flush()
    }

    fn collect_window(&mut self, matches: &Matches<'_, '_>) -> Result<bool> {
        Ok(self.router.only_counts() && self.divider.count_window(matches, &mut self.router)?)
    }

    fn preview(&mut self, owner: BucketNumber, route: &[usize]) -> Result<Partial> {
        self.divider.settle(&mut self.router)?;
        self.router.preview(owner, route)
    }

    fn finish(&mut self, owners: &[BucketNumber]) -> Result<Vec<Partial>> {
        self.divider.settle(&mut self.router)?;
        let results = self.divider.finish(owners, &mut self.router)?;
        Ok(results.into_iter().map(Partial::from).collect())
    }
}

fn report_one<'a>(type_name: &'static str, children: Reporters<'a>) -> Result<Reporter<'a>> {
    Reporter::new(type_name, move |partial| {
        let bucket = partial.into_buckets().list.pop().unwrap_or_default();
        children.only_bucket(bucket).map(Outcome::OneBucket)
    })
}
