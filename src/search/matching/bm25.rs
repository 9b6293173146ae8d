//! BM25 as Elasticsearch computes it: in single precision, with lengths rounded to a byte, and with
//! the factor `k1 + 1` that Lucene itself has dropped.

use tantivy::fieldnorm::FieldNormReader;

use crate::engine::FieldStats;

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// Scores one term or phrase with a shard's statistics, in which deleted documents still count.
pub(crate) struct Bm25 {
    weight: f32,
    /// What one occurrence is worth in a field of each rounded length.
    worth: Box<[f32; 256]>,
}

impl Bm25 {
    /// A phrase has the sum of its terms' rarities.
    pub fn new(field: FieldStats, doc_freqs: impl IntoIterator<Item = u64>, boost: f32) -> Bm25 {
        let docs = field.docs as f64;
        let rarity = |doc_freq: u64| {
            let doc_freq = doc_freq as f64;
            f64::from((1.0 + (docs - doc_freq + 0.5) / (doc_freq + 0.5)).ln() as f32)
        };
        let rarity: f64 = doc_freqs.into_iter().map(rarity).sum();
        let average_length = (field.tokens as f64 / docs) as f32;
        let worth = std::array::from_fn(|norm| {
            let length = FieldNormReader::id_to_fieldnorm(norm as u8) as f32;
            1.0 / (K1 * ((1.0 - B) + B * length / average_length))
        });
        Bm25 { weight: boost * (1.0 + K1) * rarity as f32, worth: Box::new(worth) }
    }

    /// The score before saturation, which orders documents as the score does.
    #[inline]
    pub fn strength(&self, frequency: f32, norm: u8) -> f32 {
        frequency * self.worth[usize::from(norm)]
    }

    #[inline]
    pub fn score(&self, frequency: f32, norm: u8) -> f32 {
        self.weight - self.weight / (1.0 + self.strength(frequency, norm))
    }

    /// The score of every match in a field that records neither frequencies nor lengths.
    pub fn flat_score(&self) -> f32 {
        self.score(1.0, FieldNormReader::fieldnorm_to_id(1))
    }

    pub fn max_score(&self) -> f64 {
        self.weight.into()
    }

    /// A document of this strength or less scores no more than `floor`.
    pub fn strength_floor(&self, floor: f64) -> f32 {
        let weight = self.max_score();
        if floor >= weight {
            return f32::INFINITY;
        }
        // The margin is several times what rounding can add to a score.
        let floor = floor - weight * 1e-6;
        if floor > 0.0 { (floor / (weight - floor)) as f32 } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_only_document_of_an_index_gets_elasticsearchs_score() {
        let bm25 = Bm25::new(FieldStats { docs: 1, tokens: 1 }, [1], 1.0);
        assert_eq!(bm25.flat_score(), 0.2876821);
    }

    #[test]
    fn a_strength_floor_never_hides_a_better_score() {
        let bm25 = Bm25::new(FieldStats { docs: 1000, tokens: 45_000 }, [37], 2.5);
        for norm in 1..=255 {
            for frequency in [0.25, 1.0, 2.0, 17.0, 5000.0] {
                let just_below = bm25.score(frequency, norm).next_down();
                assert!(bm25.strength(frequency, norm) > bm25.strength_floor(just_below.into()));
            }
        }
    }
}
