//! `cardinality`: exact up to a threshold, and a HyperLogLog estimate above it.

use bytes::Bytes;
use datasketches::hll::{HllSketch, HllType, HllUnion};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Accumulator, accumulate};
use crate::error::{Error, Result};
use crate::search::aggregation::collector::{Batch, BoxedCollector, Place};
use crate::search::aggregation::partial::Partial;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Schema, Source};
use crate::search::aggregation::{Aggregations, Kind, Outcome, Shape};
use crate::search::view::SegmentView;
use crate::search::{Budget, Loose};

const DEFAULT_THRESHOLD: i64 = 3000;
const MAX_THRESHOLD: i64 = 40_000;
const FINGERPRINT_BYTES: usize = 24;
const VALID_PRECISION: &str = "the precision is within the sketch's range";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cardinality {
    #[serde(flatten)]
    source: Source,
    precision_threshold: Option<Loose<i64>>,
    #[serde(rename = "execution_hint")]
    _execution_hint: Option<IgnoredAny>,
}

/// The distinct values of a bucket, by their fingerprints.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Distinct {
    threshold: usize,
    /// Empty once there is a sketch.
    exact: IndexSet<u64, RandomState>,
    sketch: Option<Box<Sketch>>,
}

#[derive(Clone)]
struct Sketch(HllSketch);

impl Distinct {
    /// Gives the memory that this has taken.
    #[inline]
    fn add(&mut self, fingerprint: u64) -> usize {
        if let Some(sketch) = &mut self.sketch {
            sketch.0.update(fingerprint);
            return 0;
        }
        if !self.exact.insert(fingerprint) {
            return 0;
        }
        if self.exact.len() > self.threshold {
            let mut sketch =
                HllSketch::new(self.precision(), HllType::Hll8).expect(VALID_PRECISION);
            std::mem::take(&mut self.exact).into_iter().for_each(|known| sketch.update(known));
            self.sketch = Some(Box::new(Sketch(sketch)));
        }
        FINGERPRINT_BYTES
    }

    /// A sketch has a byte for each of its registers, and takes less than the set that it replaces.
    fn precision(&self) -> u8 {
        (self.threshold * 16 / 3).next_power_of_two().ilog2().clamp(4, 18) as u8
    }

    pub fn merge(&mut self, mut other: Distinct) {
        self.threshold = self.threshold.max(other.threshold);
        match (&mut self.sketch, other.sketch.take()) {
            (Some(own), Some(theirs)) => {
                let mut union = HllUnion::new(own.0.lg_config_k()).expect(VALID_PRECISION);
                union.update(&own.0);
                union.update(&theirs.0);
                own.0 = union.to_sketch(HllType::Hll8);
            }
            (None, Some(theirs)) => {
                self.sketch = Some(theirs);
                other.exact = std::mem::take(&mut self.exact);
            }
            (_, None) => {}
        }
        for fingerprint in other.exact {
            self.add(fingerprint);
        }
    }

    fn count(&self) -> u64 {
        let estimate = self.sketch.as_ref().map(|sketch| sketch.0.estimate().round() as u64);
        estimate.unwrap_or(self.exact.len() as u64)
    }

    pub fn bytes(&self) -> usize {
        let sketch = self.sketch.as_ref().map_or(0, |sketch| sketch.0.estimated_size());
        sketch + self.exact.len() * FINGERPRINT_BYTES
    }
}

impl Serialize for Sketch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.serialize())
    }
}

impl<'de> Deserialize<'de> for Sketch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Sketch, D::Error> {
        let bytes = Bytes::deserialize(deserializer)?;
        HllSketch::deserialize(&bytes).map(Sketch).map_err(de::Error::custom)
    }
}

impl From<Distinct> for Partial {
    fn from(distinct: Distinct) -> Partial {
        Partial::Distinct(distinct)
    }
}

fn conclude(partial: &Partial) -> Outcome {
    Outcome::Count(if let Partial::Distinct(distinct) = partial { distinct.count() } else { 0 })
}

impl Kind for Cardinality {
    fn shape(&self) -> Shape {
        Shape::Metric
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        match self.precision_threshold {
            Some(Loose(threshold @ ..0)) => Err(Error::illegal_argument(format!(
                "[precisionThreshold] must be greater than or equal to 0. \
                 Found [{threshold}] in [{name}]"
            ))),
            _ => Ok(()),
        }
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let reader = Reader::new(place.job, &self.source, Domain::ALL)?;
        let threshold = self.precision_threshold.map_or(DEFAULT_THRESHOLD, |given| given.0);
        let threshold = threshold.min(MAX_THRESHOLD) as usize;
        Ok(accumulate(Counting { reader, threshold, budget: place.job.budget }, place))
    }

    fn measure(&self, partial: &Partial, figure: Option<&str>) -> Option<f64> {
        conclude(partial).figure(figure)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, _: Reporters<'a>) -> Result<Reporter<'a>> {
        Reporter::new("cardinality", |partial| Ok(conclude(&partial)))
    }
}

struct Counting<'a> {
    reader: Reader<'a>,
    threshold: usize,
    budget: &'a Budget,
}

impl<'a> Accumulator<'a> for Counting<'a> {
    type State = Distinct;

    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    fn add(&mut self, batch: Batch<'_>, states: &mut [Distinct]) -> Result<()> {
        self.reader.read(batch.docs)?;
        let mut taken = 0;
        for (entry, word) in self.reader.words().iter() {
            let distinct = &mut states[batch.owners[entry] as usize];
            distinct.threshold = self.threshold;
            taken += distinct.add(self.reader.fingerprint(word));
        }
        self.budget.spend(taken)
    }
}

#[cfg(test)]
mod tests {
    use super::Distinct;

    fn distinct(values: std::ops::Range<u64>) -> Distinct {
        let mut distinct = Distinct { threshold: 3000, ..Distinct::default() };
        for value in values {
            distinct.add(value);
        }
        rmp_serde::from_slice(&rmp_serde::to_vec_named(&distinct).unwrap()).unwrap()
    }

    #[test]
    fn counts_are_exact_up_to_the_threshold_and_close_above_it() {
        let mut all = distinct(0..2000);
        all.merge(distinct(1000..3000));
        assert_eq!(all.count(), 3000);
        all.merge(distinct(2000..60_000));
        all.merge(distinct(50_000..100_000));
        assert!(all.count().abs_diff(100_000) < 3000, "{}", all.count());
    }
}
