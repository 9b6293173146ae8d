//! BM25 as Elasticsearch computes it: in single precision, with lengths rounded to a byte, and with
//! the factor `k1 + 1` that Lucene itself has dropped.

use tantivy::DocId;
use tantivy::fieldnorm::FieldNormReader;

use super::Window;
use crate::engine::{FieldStats, LENGTH_WEIGHT as B, Peaks};
use crate::mapping::{FieldId, MappedField};
use crate::search::hits::Explanation;
use crate::search::view::SegmentView;

const K1: f32 = 1.2;

/// What a term or a phrase gives a document that has it.
#[derive(Clone)]
pub(crate) enum Scoring {
    Nothing,
    /// How often it occurs there.
    Frequency,
    Bm25(Bm25),
}

impl Scoring {
    #[inline]
    pub(super) fn score(&self, frequency: f32, norms: Norms, doc: DocId) -> f64 {
        match self {
            Scoring::Nothing => 0.0,
            Scoring::Frequency => frequency.into(),
            Scoring::Bm25(bm25) => bm25.score(frequency, norms.of(doc)).into(),
        }
    }

    pub(super) fn max_score(&self) -> f64 {
        match self {
            Scoring::Nothing => 0.0,
            Scoring::Frequency => f64::INFINITY,
            Scoring::Bm25(bm25) => bm25.max_score(),
        }
    }

    /// As [`Scoring::max_score`], for documents that have it no more often than a term with `peaks`.
    #[inline]
    pub(super) fn max_score_in(&self, peaks: Option<&Peaks>, window: Window) -> f64 {
        match (self, peaks) {
            (Scoring::Bm25(bm25), Some(peaks)) => bm25.saturate(peaks.get(window) / K1).into(),
            _ => self.max_score(),
        }
    }

    /// What a term's peaks have to be measured by. They are of no use without lengths.
    pub(super) fn average_length(&self, lengths: Lengths) -> Option<f32> {
        let Scoring::Bm25(bm25) = self else { return None };
        lengths.0.map(|_| bm25.average_length)
    }

    /// The scorer and its [`Bm25::strength_floor`], if some document may be too weak for `floor`.
    pub(super) fn too_weak_for(&self, floor: f64) -> Option<(&Bm25, f32)> {
        let Scoring::Bm25(bm25) = self else { return None };
        Some((bm25, bm25.strength_floor(floor))).filter(|&(_, strength)| strength > 0.0)
    }
}

/// Where the lengths of a field are found. Without norms, each counts as 1.
#[derive(Clone, Copy)]
pub(crate) struct Lengths(Option<FieldId>);

impl Lengths {
    pub fn of(field: &MappedField) -> Lengths {
        Lengths(field.has_norms().then_some(field.id))
    }

    pub(in crate::search) fn norms(self, segment: &SegmentView) -> Norms<'_> {
        Norms(self.0.and_then(|field| segment.norms(field)).unwrap_or_default())
    }
}

/// The rounded lengths of a field in one segment.
#[derive(Clone, Copy)]
pub(crate) struct Norms<'a>(&'a [u8]);

impl Norms<'_> {
    #[inline]
    pub fn of(self, doc: DocId) -> u8 {
        // A short length is its own norm.
        self.0.get(doc as usize).copied().unwrap_or(1)
    }
}

/// Scores one term or phrase with a shard's statistics, in which deleted documents still count.
#[derive(Clone)]
pub(crate) struct Bm25 {
    weight: f32,
    average_length: f32,
    /// What one occurrence is worth in a field of each rounded length.
    worth: Box<[f32; 256]>,
}

impl Bm25 {
    /// A phrase has the sum of its terms' rarities.
    pub fn new(field: FieldStats, doc_freqs: impl IntoIterator<Item = u64>, boost: f32) -> Bm25 {
        let rarity: f64 = doc_freqs.into_iter().map(|docs| f64::from(rarity(field, docs))).sum();
        let average_length = field.average_length();
        let worth = std::array::from_fn(|norm| {
            let length = FieldNormReader::id_to_fieldnorm(norm as u8) as f32;
            1.0 / (K1 * ((1.0 - B) + B * length / average_length))
        });
        Bm25 { weight: boost * (1.0 + K1) * rarity as f32, average_length, worth: Box::new(worth) }
    }

    /// The steps from the arguments of [`Bm25::new`] and [`Bm25::score`] to the score.
    pub fn explain(
        field: FieldStats,
        doc_freqs: &[u64],
        boost: f32,
        frequency: f32,
        norm: u8,
    ) -> Explanation {
        let given = |value: f32, what: &str| Explanation::new(value, what, Vec::new());
        let explain_rarity = |&doc_freq: &u64| {
            let inputs = vec![
                given(doc_freq as f32, "n, number of documents containing term"),
                given(field.docs as f32, "N, total number of documents with field"),
            ];
            let how = "idf, computed as log(1 + (N - n + 0.5) / (n + 0.5)) from:";
            Explanation::new(rarity(field, doc_freq), how, inputs)
        };
        let rarities: Vec<_> = doc_freqs.iter().map(explain_rarity).collect();
        let rarity = match <[_; 1]>::try_from(rarities) {
            Ok([only]) => only,
            Err(all) => Explanation::new(all.iter().map(|it| it.value).sum(), "idf, sum of:", all),
        };
        let bm25 = Bm25::new(field, doc_freqs.iter().copied(), boost);
        let saturation = Explanation::new(
            1.0 - 1.0 / (1.0 + bm25.strength(frequency, norm)),
            "tf, computed as freq / (freq + k1 * (1 - b + b * dl / avgdl)) from:",
            vec![
                given(frequency, "freq, occurrences of term within document"),
                given(K1, "k1, term saturation parameter"),
                given(B, "b, length normalization parameter"),
                given(FieldNormReader::id_to_fieldnorm(norm) as f32, "dl, length of field"),
                given(field.average_length(), "avgdl, average length of field"),
            ],
        );
        Explanation::new(
            bm25.score(frequency, norm),
            format!("score(freq={frequency:?}), computed as boost * idf * tf from:"),
            vec![given(boost * (1.0 + K1), "boost"), rarity, saturation],
        )
    }

    /// The score before saturation, which orders documents as the score does.
    #[inline]
    pub fn strength(&self, frequency: f32, norm: u8) -> f32 {
        frequency * self.worth[usize::from(norm)]
    }

    #[inline]
    pub fn score(&self, frequency: f32, norm: u8) -> f32 {
        self.saturate(self.strength(frequency, norm))
    }

    #[inline]
    fn saturate(&self, strength: f32) -> f32 {
        self.weight - self.weight / (1.0 + strength)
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

fn rarity(field: FieldStats, doc_freq: u64) -> f32 {
    let (docs, doc_freq) = (field.docs as f64, doc_freq.min(field.docs) as f64);
    (1.0 + (docs - doc_freq + 0.5) / (doc_freq + 0.5)).ln() as f32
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
