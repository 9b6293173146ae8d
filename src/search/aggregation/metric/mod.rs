//! Aggregations that reduce the documents of a bucket to a few numbers, or to its best hits.

mod cardinality;
mod digest;
mod percentiles;
mod stats;
mod top_hits;
mod weighted;

use serde_json::Value;

use self::cardinality::Cardinality;
pub(super) use self::cardinality::Distinct;
pub(super) use self::digest::Digest;
use self::percentiles::{PercentileRanks, Percentiles};
pub(super) use self::percentiles::{check_percents, default_percents};
pub(crate) use self::stats::Stats;
use self::stats::{Statistic, Wanted};
use self::top_hits::TopHits;
pub(super) use self::weighted::Weighted;
use self::weighted::WeightedAverage;
use super::Kind;
use super::collector::{Batch, BoxedCollector, BucketNumber, Collector, Place, grow};
use super::partial::Partial;
use super::syntax::kind;
use crate::error::Result;
use crate::search::Budget;
use crate::search::view::SegmentView;

/// `None` if no metric has this type.
pub(super) fn parse(type_name: &str, options: &Value) -> Option<Result<Box<dyn Kind>>> {
    Some(match type_name {
        "min" => Statistic::parse(Wanted::Min, options),
        "max" => Statistic::parse(Wanted::Max, options),
        "sum" => Statistic::parse(Wanted::Sum, options),
        "avg" => Statistic::parse(Wanted::Average, options),
        "value_count" => Statistic::parse(Wanted::Count, options),
        "stats" => Statistic::parse(Wanted::All, options),
        "extended_stats" => Statistic::parse(Wanted::Extended, options),
        "weighted_avg" => kind::<WeightedAverage>(options),
        "cardinality" => kind::<Cardinality>(options),
        "percentiles" => kind::<Percentiles>(options),
        "percentile_ranks" => kind::<PercentileRanks>(options),
        "top_hits" => kind::<TopHits>(options),
        _ => return None,
    })
}

/// Folds the values of documents into a state for each bucket.
trait Accumulator<'a> {
    type State: Clone + Default + Into<Partial>;

    fn enter(&mut self, segment: &'a SegmentView) -> Result<()>;

    /// There is a state for each owner in `batch`.
    fn add(&mut self, batch: Batch<'_>, states: &mut [Self::State]) -> Result<()>;
}

struct Accumulating<'a, A: Accumulator<'a>> {
    accumulator: A,
    states: Vec<A::State>,
    budget: &'a Budget,
}

fn accumulate<'a>(accumulator: impl Accumulator<'a> + 'a, place: Place<'a>) -> BoxedCollector<'a> {
    Box::new(Accumulating { accumulator, states: Vec::new(), budget: place.job.budget })
}

impl<'a, A: Accumulator<'a>> Collector<'a> for Accumulating<'a, A> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.accumulator.enter(segment)
    }

    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        grow(&mut self.states, batch.last_owner, self.budget)?;
        self.accumulator.add(batch, &mut self.states)
    }

    fn preview(&mut self, owner: BucketNumber, _route: &[usize]) -> Result<Partial> {
        Ok(self.states.get(owner as usize).cloned().map_or(Partial::Empty, Into::into))
    }

    fn finish(&mut self, owners: &[BucketNumber]) -> Result<Vec<Partial>> {
        let take = |&owner: &BucketNumber| {
            let state = self.states.get_mut(owner as usize).map(std::mem::take);
            state.map_or(Partial::Empty, Into::into)
        };
        Ok(owners.iter().map(take).collect())
    }
}
