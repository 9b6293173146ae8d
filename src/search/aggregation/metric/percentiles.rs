//! `percentiles` and `percentile_ranks`: two questions to one [`Digest`].

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Accumulator, Digest, accumulate};
use crate::error::{Error, Result};
use crate::search::aggregation::collector::{Batch, BoxedCollector, Place};
use crate::search::aggregation::partial::Partial;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Schema, Source};
use crate::search::aggregation::{Aggregations, Format, Kind, Outcome, Shape, java_double};
use crate::search::view::SegmentView;
use crate::search::{Budget, Loose};

const MAX_PERCENTS: usize = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Percentiles {
    #[serde(flatten)]
    source: Source,
    #[serde(default = "default_percents")]
    percents: Vec<Loose<f64>>,
    keyed: Option<Loose<bool>>,
    #[serde(default)]
    tdigest: Method,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PercentileRanks {
    #[serde(flatten)]
    source: Source,
    values: Vec<Loose<f64>>,
    keyed: Option<Loose<bool>>,
    #[serde(default)]
    tdigest: Method,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Method {
    compression: Option<Loose<f64>>,
    #[serde(rename = "execution_hint")]
    _execution_hint: Option<IgnoredAny>,
}

pub(crate) fn default_percents() -> Vec<Loose<f64>> {
    [1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0].map(Loose).to_vec()
}

pub(crate) fn check_percents(percents: &[Loose<f64>], name: &str) -> Result<()> {
    if percents.iter().any(|percent| !(0.0..=100.0).contains(&percent.0)) {
        return Err(Error::illegal_argument(format!("[percents] must be in [0,100] in [{name}]")));
    }
    check_count(percents, name)
}

fn check_count(points: &[Loose<f64>], name: &str) -> Result<()> {
    if (1..=MAX_PERCENTS).contains(&points.len()) && points.iter().all(|it| it.0.is_finite()) {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "[{name}] must ask for 1 to {MAX_PERCENTS} finite numbers"
    )))
}

impl Method {
    fn compression(&self, name: &str) -> Result<u16> {
        match self.compression.map_or(100.0, |given| given.0) {
            compression if compression >= 0.0 => Ok(compression.clamp(10.0, 10_000.0) as u16),
            compression => Err(Error::illegal_argument(format!(
                "[compression] must be greater than or equal to 0. Found [{}] in [{name}]",
                java_double(compression)
            ))),
        }
    }

    fn collector<'a>(&self, source: &Source, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let reader = Reader::new(place.job, source, Domain::NUMBERS)?;
        let (compression, budget) = (self.compression(&source.field)?, place.job.budget);
        Ok(accumulate(Digesting { reader, compression, budget }, place))
    }
}

impl Kind for Percentiles {
    fn shape(&self) -> Shape {
        Shape::Metric
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        self.tdigest.compression(name)?;
        check_percents(&self.percents, name)
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        self.tdigest.collector(&self.source, place)
    }

    fn measure(&self, partial: &Partial, figure: Option<&str>) -> Option<f64> {
        let percent = figure?.parse().ok().filter(|percent| (0.0..=100.0).contains(percent))?;
        Some(Digest::answers(partial.clone(), &[Loose(percent)], Digest::percentile)[0].1)
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, _: Reporters<'a>) -> Result<Reporter<'a>> {
        let format = schema.field(&self.source, Domain::NUMBERS)?.format;
        let is_keyed = self.keyed.is_none_or(|keyed| keyed.0);
        Reporter::new("tdigest_percentiles", move |partial| {
            let values = Digest::answers(partial, &self.percents, Digest::percentile);
            Ok(Outcome::Percentiles { values, is_keyed, format: format.clone() })
        })
    }
}

impl Kind for PercentileRanks {
    fn shape(&self) -> Shape {
        Shape::Metric
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        self.tdigest.compression(name)?;
        check_count(&self.values, name)
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        self.tdigest.collector(&self.source, place)
    }

    fn measure(&self, partial: &Partial, figure: Option<&str>) -> Option<f64> {
        let value = figure?.parse().ok().filter(|value: &f64| value.is_finite())?;
        Some(Digest::answers(partial.clone(), &[Loose(value)], Digest::rank)[0].1)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, _: Reporters<'a>) -> Result<Reporter<'a>> {
        let format = Format::decimal(self.source.format.as_deref())?;
        let is_keyed = self.keyed.is_none_or(|keyed| keyed.0);
        Reporter::new("tdigest_percentile_ranks", move |partial| {
            let values = Digest::answers(partial, &self.values, Digest::rank);
            Ok(Outcome::Percentiles { values, is_keyed, format: format.clone() })
        })
    }
}

struct Digesting<'a> {
    reader: Reader<'a>,
    compression: u16,
    budget: &'a Budget,
}

impl<'a> Accumulator<'a> for Digesting<'a> {
    type State = Digest;

    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    fn add(&mut self, batch: Batch<'_>, states: &mut [Digest]) -> Result<()> {
        let (entries, values) = self.reader.read_floats(batch.docs)?;
        let mut taken = 0;
        for (&entry, &value) in entries.iter().zip(values) {
            let digest = &mut states[batch.owners[entry as usize] as usize];
            digest.compression = self.compression;
            taken += digest.add(value);
        }
        self.budget.spend(taken)
    }
}
