//! How alike two words are, from 0 to 1, by each of Lucene's measures.

use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StringDistance {
    #[serde(alias = "internal")]
    DamerauLevenshtein,
    Levenshtein,
    JaroWinkler,
    Ngram,
}

impl StringDistance {
    pub fn similarity(self, typed: &str, known: &str) -> f32 {
        let lengths = (typed.chars().count() as f32, known.chars().count() as f32);
        let (shorter, longer) = (lengths.0.min(lengths.1), lengths.0.max(lengths.1));
        match self {
            Self::DamerauLevenshtein => 1.0 - strsim::osa_distance(typed, known) as f32 / shorter,
            Self::Levenshtein => 1.0 - strsim::levenshtein(typed, known) as f32 / longer,
            Self::Ngram => 1.0 - bigram_distance(typed, known) / longer,
            Self::JaroWinkler => {
                // Unlike in Winkler's own formula, a common prefix of any length counts.
                let prefix = typed.chars().zip(known.chars()).take_while(|(a, b)| a == b).count();
                let jaro = strsim::jaro(typed, known) as f32;
                let weight = if jaro < 0.7 { 0.0 } else { longer.recip().min(0.1) };
                jaro + weight * prefix as f32 * (1.0 - jaro)
            }
        }
    }
}

/// Kondrak's edit distance over pairs of characters, in which a pair may be half right.
fn bigram_distance(left: &str, right: &str) -> f32 {
    let (left, right) = (Vec::from_iter(left.chars()), Vec::from_iter(right.chars()));
    let mut row: Vec<f32> = (0..=left.len()).map(|edits| edits as f32).collect();
    for j in 0..right.len() {
        let mut diagonal = std::mem::replace(&mut row[0], j as f32 + 1.0);
        for i in 0..left.len() {
            let second = f32::from(left[i] != right[j]);
            let cost = match (i, j) {
                (0, 0) => second,
                (0, _) | (_, 0) => (1.0 + second) / 2.0,
                _ => (f32::from(left[i - 1] != right[j - 1]) + second) / 2.0,
            };
            let edits = (row[i].min(row[i + 1]) + 1.0).min(diagonal + cost);
            diagonal = std::mem::replace(&mut row[i + 1], edits);
        }
    }
    row[left.len()]
}
