//! `weighted_avg`.

use serde::{Deserialize, Serialize};

use super::stats::Sum;
use super::{Accumulator, accumulate};
use crate::error::{Error, Result};
use crate::search::aggregation::collector::{Batch, BoxedCollector, Place};
use crate::search::aggregation::partial::Partial;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Schema, Source};
use crate::search::aggregation::{Format, Kind, Outcome, Shape};
use crate::search::view::SegmentView;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WeightedAverage {
    value: Operand,
    weight: Operand,
    #[serde(default)]
    format: Format,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operand {
    #[serde(flatten)]
    source: Source,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Weighted {
    products: Sum,
    weights: Sum,
}

impl Weighted {
    pub fn merge(&mut self, other: Weighted) {
        self.products.merge(other.products);
        self.weights.merge(other.weights);
    }
}

impl From<Weighted> for Partial {
    fn from(weighted: Weighted) -> Partial {
        Partial::Weighted(weighted)
    }
}

fn conclude(partial: &Partial, format: Format) -> Outcome {
    let Partial::Weighted(Weighted { products, weights }) = partial else {
        return Outcome::Value(f64::NAN, format);
    };
    Outcome::Value(products.value() / weights.value(), format)
}

impl Kind for WeightedAverage {
    fn shape(&self) -> Shape {
        Shape::Metric
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let reader = |operand: &Operand| Reader::new(place.job, &operand.source, Domain::NUMBERS);
        let weighing = Weighing { values: reader(&self.value)?, weights: reader(&self.weight)? };
        Ok(accumulate(weighing, place))
    }

    fn measure(&self, partial: &Partial, figure: Option<&str>) -> Option<f64> {
        conclude(partial, Format::Raw).figure(figure)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, _: Reporters<'a>) -> Result<Reporter<'a>> {
        Reporter::new("weighted_avg", |partial| Ok(conclude(&partial, self.format.clone())))
    }
}

struct Weighing<'a> {
    values: Reader<'a>,
    weights: Reader<'a>,
}

impl<'a> Accumulator<'a> for Weighing<'a> {
    type State = Weighted;

    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.values.enter(segment)?;
        self.weights.enter(segment)
    }

    fn add(&mut self, batch: Batch<'_>, states: &mut [Weighted]) -> Result<()> {
        let (weighed, weights) = self.weights.read_floats(batch.docs)?;
        let (entries, values) = self.values.read_floats(batch.docs)?;
        let mut at = 0;
        for (entry, value) in entries.iter().zip(values) {
            while weighed.get(at).is_some_and(|other| other < entry) {
                at += 1;
            }
            if weighed.get(at) != Some(entry) {
                continue;
            }
            if weighed.get(at + 1) == Some(entry) {
                return Err(Error::illegal_argument(
                    "[weighted_avg] encountered more than one weight for a single document",
                ));
            }
            let state = &mut states[batch.owners[*entry as usize] as usize];
            state.products.add(value * weights[at]);
            state.weights.add(weights[at]);
        }
        Ok(())
    }
}
