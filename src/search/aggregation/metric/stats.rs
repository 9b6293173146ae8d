//! `min`, `max`, `sum`, `avg`, `value_count`, `stats` and `extended_stats`: views of one state.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Accumulator, accumulate};
use crate::error::{Error, Result};
use crate::search::Loose;
use crate::search::aggregation::collector::{Batch, BoxedCollector, Place};
use crate::search::aggregation::partial::Partial;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Schema, Source};
use crate::search::aggregation::{Aggregations, Format, Kind, Outcome, Shape, java_double, syntax};
use crate::search::view::SegmentView;

/// A sum that keeps what rounding drops, so the order of its terms hardly shows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Sum(f64, f64);

impl Sum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        let total = self.0 + term;
        let added = total - self.0;
        self.1 += (self.0 - (total - added)) + (term - added);
        self.0 = total;
    }

    pub fn merge(&mut self, other: Sum) {
        self.add(other.0);
        self.1 += other.1;
    }

    pub fn value(self) -> f64 {
        if self.0.is_finite() { self.0 + self.1 } else { self.0 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Stats {
    pub count: u64,
    pub min: f64,
    pub max: f64,
    sum: Sum,
    squares: Sum,
}

impl Default for Stats {
    fn default() -> Stats {
        let zero = Sum::default();
        Stats { count: 0, min: f64::INFINITY, max: f64::NEG_INFINITY, sum: zero, squares: zero }
    }
}

impl Stats {
    pub fn of(values: impl Iterator<Item = f64>) -> Stats {
        let mut stats = Stats::default();
        values.for_each(|value| stats.add(value, true));
        stats
    }

    #[inline]
    fn add(&mut self, value: f64, with_squares: bool) {
        self.add_to_sum(value);
        self.min = if value < self.min { value } else { self.min };
        self.max = if value > self.max { value } else { self.max };
        if with_squares {
            self.squares.add(value * value);
        }
    }

    #[inline]
    fn add_to_sum(&mut self, value: f64) {
        self.count += 1;
        self.sum.add(value);
    }

    pub fn merge(&mut self, other: Stats) {
        self.count += other.count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum.merge(other.sum);
        self.squares.merge(other.squares);
    }

    pub fn sum(&self) -> f64 {
        self.sum.value()
    }

    pub fn average(&self) -> f64 {
        self.sum() / self.count as f64
    }

    /// By its name in a path. The extended ones are only there with a `sigma`.
    pub fn figure(&self, name: &str, sigma: Option<f64>) -> Option<f64> {
        let count = self.count as f64;
        let spread = (self.squares.value() - self.sum() * self.sum() / count).clamp(0.0, f64::MAX);
        let (name, variance) = match name.strip_suffix("_sampling") {
            Some(name) if self.count > 1 => (name, spread / (count - 1.0)),
            Some(name) => (name, f64::NAN),
            None => (name.strip_suffix("_population").unwrap_or(name), spread / count),
        };
        Some(match (name, sigma) {
            ("count", _) => count,
            ("min", _) => self.min,
            ("max", _) => self.max,
            ("sum", _) => self.sum(),
            ("avg", _) => self.average(),
            ("sum_of_squares", Some(_)) if self.count == 0 => f64::NAN,
            ("sum_of_squares", Some(_)) => self.squares.value(),
            ("variance", Some(_)) => variance,
            ("std_deviation", Some(_)) => variance.sqrt(),
            ("std_upper" | "std_deviation_bounds.upper", Some(sigma)) => {
                self.average() + sigma * variance.sqrt()
            }
            ("std_lower" | "std_deviation_bounds.lower", Some(sigma)) => {
                self.average() - sigma * variance.sqrt()
            }
            _ => return None,
        })
    }

    /// How many standard deviations the bounds of the aggregation `name` lie from the mean.
    pub fn checked_sigma(sigma: Option<Loose<f64>>, name: &str) -> Result<f64> {
        match sigma.map_or(2.0, |sigma| sigma.0) {
            sigma if sigma >= 0.0 => Ok(sigma),
            sigma => Err(Error::illegal_argument(format!(
                "[sigma] must be greater than or equal to 0. Found [{}] in [{name}]",
                java_double(sigma)
            ))),
        }
    }
}

impl From<Stats> for Partial {
    fn from(stats: Stats) -> Partial {
        Partial::Stats(stats)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Wanted {
    Min,
    Max,
    Sum,
    Average,
    Count,
    #[default]
    All,
    Extended,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Statistic {
    #[serde(skip)]
    wanted: Wanted,
    #[serde(flatten)]
    source: Source,
    sigma: Option<Loose<f64>>,
}

impl Statistic {
    pub fn parse(wanted: Wanted, options: &Value) -> Result<Box<dyn Kind>> {
        Ok(Box::new(Statistic { wanted, ..syntax::options(options)? }))
    }

    fn accepted(&self) -> &'static [Domain] {
        if self.wanted == Wanted::Count { Domain::ALL } else { Domain::NUMBERS }
    }

    fn conclude(&self, partial: &Partial, format: Format) -> Outcome {
        let stats = if let Partial::Stats(stats) = partial { *stats } else { Stats::default() };
        match self.wanted {
            Wanted::Min => Outcome::Value(stats.min, format),
            Wanted::Max => Outcome::Value(stats.max, format),
            Wanted::Sum => Outcome::Value(stats.sum(), format),
            Wanted::Average => Outcome::Value(stats.average(), format),
            Wanted::Count => Outcome::Count(stats.count),
            Wanted::All => Outcome::Stats { stats, sigma: None, format },
            Wanted::Extended => {
                Outcome::Stats { stats, sigma: Stats::checked_sigma(self.sigma, "").ok(), format }
            }
        }
    }
}

impl Kind for Statistic {
    fn shape(&self) -> Shape {
        Shape::Metric
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        if self.sigma.is_some() && self.wanted != Wanted::Extended {
            return Err(Error::illegal_argument(format!("unknown field [sigma] in [{name}]")));
        }
        Stats::checked_sigma(self.sigma, name).map(drop)
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let reader = Reader::new(place.job, &self.source, self.accepted())?;
        Ok(accumulate(Adding { wanted: self.wanted, reader }, place))
    }

    fn measure(&self, partial: &Partial, figure: Option<&str>) -> Option<f64> {
        self.conclude(partial, Format::Raw).figure(figure)
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, _: Reporters<'a>) -> Result<Reporter<'a>> {
        let format = schema.field(&self.source, self.accepted())?.format;
        let type_name = match self.wanted {
            Wanted::Min => "min",
            Wanted::Max => "max",
            Wanted::Sum => "sum",
            Wanted::Average => "avg",
            Wanted::Count => "value_count",
            Wanted::All => "stats",
            Wanted::Extended => "extended_stats",
        };
        Reporter::new(type_name, move |partial| Ok(self.conclude(&partial, format.clone())))
    }
}

struct Adding<'a> {
    wanted: Wanted,
    reader: Reader<'a>,
}

impl<'a> Accumulator<'a> for Adding<'a> {
    type State = Stats;

    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.reader.enter(segment)
    }

    fn add(&mut self, batch: Batch<'_>, states: &mut [Stats]) -> Result<()> {
        let owner = |entry: &u32| batch.owners[*entry as usize] as usize;
        if self.wanted == Wanted::Count {
            let entries = &self.reader.read(batch.docs)?.entries;
            entries.iter().for_each(|entry| states[owner(entry)].count += 1);
            return Ok(());
        }
        let (entries, values) = self.reader.read_floats(batch.docs)?;
        let with_squares = self.wanted == Wanted::Extended;
        if let [only] = states {
            // A copy stays in registers.
            let mut stats = *only;
            values.iter().for_each(|&value| stats.add(value, with_squares));
            *only = stats;
            return Ok(());
        }
        let pairs = entries.iter().map(owner).zip(values);
        match self.wanted {
            Wanted::Sum | Wanted::Average => {
                pairs.for_each(|(it, &value)| states[it].add_to_sum(value))
            }
            _ => pairs.for_each(|(it, &value)| states[it].add(value, with_squares)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Stats;

    #[test]
    fn small_terms_survive_beside_large_ones_across_a_merge() {
        let mut stats = Stats::of([1e17, 1.0, 1.0].into_iter());
        stats.merge(Stats::of([1.0, -1e17].into_iter()));
        assert_eq!((stats.count, stats.sum(), stats.min), (5, 3.0, -1e17));
    }

    #[test]
    fn one_value_has_no_sample_variance() {
        let figure = |name| Stats::of([4.0].into_iter()).figure(name, Some(2.0)).unwrap();
        assert_eq!((figure("variance"), figure("std_upper")), (0.0, 4.0));
        assert!(figure("variance_sampling").is_nan());
    }
}
