//! The distribution of many numbers: a list while they are few, and then a t-digest.

use bytes::Bytes;
use datasketches::tdigest::TDigestMut;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::search::Loose;
use crate::search::aggregation::partial::Partial;

/// For each unit of compression, as in Elasticsearch.
const EXACT_VALUES: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(super) compression: u16,
    /// Empty once there is a sketch.
    exact: Vec<f64>,
    sketch: Option<Box<Sketch>>,
}

#[derive(Clone)]
struct Sketch(TDigestMut);

impl Digest {
    /// Gives the memory that this has taken. A sketch takes about as much as what it replaces.
    #[inline]
    pub(super) fn add(&mut self, value: f64) -> usize {
        if let Some(sketch) = &mut self.sketch {
            sketch.0.update(value);
            return 0;
        }
        self.exact.push(value);
        if self.exact.len() > usize::from(self.compression) * EXACT_VALUES {
            // This digest needs twice the centroids of Elasticsearch's to be as close at the median.
            let mut sketch = TDigestMut::new(2 * self.compression).expect("it is at least 10");
            std::mem::take(&mut self.exact).into_iter().for_each(|known| sketch.update(known));
            self.sketch = Some(Box::new(Sketch(sketch)));
        }
        2 * size_of::<f64>()
    }

    pub fn merge(&mut self, mut other: Digest) {
        self.compression = self.compression.max(other.compression);
        match (&mut self.sketch, other.sketch.take()) {
            (Some(own), Some(theirs)) => own.0.merge(&theirs.0),
            (None, Some(theirs)) => {
                self.sketch = Some(theirs);
                other.exact = std::mem::take(&mut self.exact);
            }
            (_, None) => {}
        }
        for value in other.exact {
            self.add(value);
        }
    }

    pub fn bytes(&self) -> usize {
        let sketch = self.sketch.as_ref().map_or(0, |sketch| sketch.0.estimated_size());
        sketch + size_of_val(&self.exact[..])
    }

    /// Each of `points` in rising order, with what `answer` makes of it.
    pub(super) fn answers(
        partial: Partial,
        points: &[Loose<f64>],
        answer: fn(&mut Digest, f64) -> Option<f64>,
    ) -> Vec<(f64, f64)> {
        let mut digest = if let Partial::Digest(it) = partial { it } else { Digest::default() };
        digest.exact.sort_unstable_by(f64::total_cmp);
        let mut points: Vec<f64> = points.iter().map(|point| point.0).collect();
        points.sort_unstable_by(f64::total_cmp);
        points.dedup();
        points.into_iter().map(|it| (it, answer(&mut digest, it).unwrap_or(f64::NAN))).collect()
    }

    pub(super) fn percentile(&mut self, percent: f64) -> Option<f64> {
        if let Some(sketch) = &mut self.sketch {
            return sketch.0.quantile(percent / 100.0);
        }
        let place = percent / 100.0 * self.exact.len().checked_sub(1)? as f64;
        let (below, above) = (self.exact[place as usize], self.exact[place.ceil() as usize]);
        Some(below + (above - below) * place.fract())
    }

    /// Values that equal `value` count half.
    pub(super) fn rank(&mut self, value: f64) -> Option<f64> {
        if let Some(sketch) = &mut self.sketch {
            return sketch.0.rank(value).map(|rank| rank * 100.0);
        }
        let below = self.exact.partition_point(|&other| other < value);
        let up_to = self.exact.partition_point(|&other| other <= value);
        Some((below + up_to) as f64 * 50.0 / self.exact.len() as f64)
    }
}

impl Serialize for Sketch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&TDigestMut::serialize(&mut self.0.clone()))
    }
}

impl<'de> Deserialize<'de> for Sketch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Sketch, D::Error> {
        let bytes = Bytes::deserialize(deserializer)?;
        TDigestMut::deserialize(&bytes).map(Sketch).map_err(de::Error::custom)
    }
}

impl From<Digest> for Partial {
    fn from(digest: Digest) -> Partial {
        Partial::Digest(digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(values: std::ops::Range<u32>) -> Digest {
        let mut digest = Digest { compression: 100, ..Digest::default() };
        for value in values.rev() {
            digest.add(value.into());
        }
        rmp_serde::from_slice(&rmp_serde::to_vec_named(&digest).unwrap()).unwrap()
    }

    #[test]
    fn few_values_are_interpolated_exactly() {
        let answers = |points: [f64; 3], answer| {
            Digest::answers(digest(0..4).into(), &points.map(Loose), answer)
        };
        let percentiles = answers([100.0, 0.0, 50.0], Digest::percentile);
        assert_eq!(percentiles, [(0.0, 0.0), (50.0, 1.5), (100.0, 3.0)]);
        assert_eq!(
            answers([-1.0, 1.0, 9.0], Digest::rank),
            [(-1.0, 0.0), (1.0, 37.5), (9.0, 100.0)]
        );
    }

    #[test]
    fn many_values_merge_into_a_close_estimate() {
        let mut all = digest(0..1000);
        all.merge(digest(1000..50_000));
        all.merge(digest(50_000..100_000));
        assert!((all.percentile(50.0).unwrap() - 50_000.0).abs() < 500.0);
        assert!((all.percentile(0.5).unwrap() - 500.0).abs() < 50.0);
    }
}
