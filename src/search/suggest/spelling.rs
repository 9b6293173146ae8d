//! Finds the terms of a field that are one or two edits away from a word.

use std::num::NonZeroUsize;

use serde::Deserialize;

use super::dictionary::Dictionary;
use super::distance::StringDistance;
use super::request::{DEFAULT_SIZE, require};
use super::{Choice, Detail};
use crate::error::Result;
use crate::search::matching::TermPattern;
use crate::search::query::Loose;

/// The options of a `term` suggester, or of a `direct_generator` in a `phrase` suggester.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Spelling {
    pub field: String,
    pub size: Loose<NonZeroUsize>,
    pub sort: SortBy,
    pub suggest_mode: Mode,
    string_distance: StringDistance,
    accuracy: Loose<f32>,
    max_edits: Loose<u8>,
    max_inspections: Loose<usize>,
    prefix_length: Loose<usize>,
    min_word_length: Loose<NonZeroUsize>,
    /// A number of documents, or below 1 a share of them. So is the next.
    max_term_freq: Loose<f32>,
    min_doc_freq: Loose<f32>,

    // Only for a suggester.
    pub analyzer: Option<String>,
    pub shard_size: Option<Loose<NonZeroUsize>>,

    // Only for a generator.
    pub pre_filter: Option<String>,
    pub post_filter: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SortBy {
    Score,
    Frequency,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    /// Only for words that the shard lacks.
    Missing,
    /// Only terms that more documents have than the word.
    Popular,
    Always,
}

impl Default for Spelling {
    fn default() -> Spelling {
        Spelling::of_field(String::new())
    }
}

impl Spelling {
    pub fn of_field(field: String) -> Spelling {
        Spelling {
            field,
            size: DEFAULT_SIZE,
            sort: SortBy::Score,
            suggest_mode: Mode::Missing,
            string_distance: StringDistance::DamerauLevenshtein,
            accuracy: Loose(0.5),
            max_edits: Loose(2),
            max_inspections: Loose(5),
            prefix_length: Loose(1),
            min_word_length: Loose(const { NonZeroUsize::new(4).unwrap() }),
            max_term_freq: Loose(0.01),
            min_doc_freq: Loose(0.0),
            analyzer: None,
            shard_size: None,
            pre_filter: None,
            post_filter: None,
        }
    }

    pub fn check_as_suggester(&self) -> Result<(), String> {
        let has_filter = self.pre_filter.is_some() || self.post_filter.is_some();
        self.check((!has_filter, "only a [direct_generator] has a [pre_filter] or [post_filter]"))
    }

    pub fn check_as_generator(&self) -> Result<(), String> {
        let is_plain = self.analyzer.is_none() && self.shard_size.is_none();
        self.check((is_plain, "a [direct_generator] has no [analyzer] or [shard_size]"))
    }

    fn check(&self, own_rule: (bool, &str)) -> Result<(), String> {
        let is_frequency = |it: f32| (0.0..1.0).contains(&it) || it > 0.0 && it.fract() == 0.0;
        let rules = [
            own_rule,
            ((1..=2).contains(&self.max_edits.0), "[max_edits] must be 1 or 2"),
            ((0.0..=1.0).contains(&self.accuracy.0), "[accuracy] must be between 0 and 1"),
            (is_frequency(self.max_term_freq.0), "[max_term_freq] must be a share or a count"),
            (is_frequency(self.min_doc_freq.0), "[min_doc_freq] must be a share or a count"),
        ];
        require(&self.field, &rules)
    }

    /// The best `count` other spellings of `word`, each in more than `floor` documents.
    pub fn corrections(
        &self,
        dictionary: &Dictionary<'_>,
        word: &str,
        count: usize,
        floor: u64,
    ) -> Result<Vec<Choice>> {
        let (own, docs) = (dictionary.doc_freq(word)?, dictionary.docs() as f32);
        let (most, least) = (self.max_term_freq.0, self.min_doc_freq.0);
        let most = if most >= 1.0 { most } else { (most * docs).ceil() } as u64;
        let least = if least >= 1.0 { least } else { least * docs - 1.0 } as u64;
        let is_well_spelt = own > most || own > 0 && self.suggest_mode == Mode::Missing;
        if is_well_spelt || word.chars().count() < self.min_word_length.0.get() {
            return Ok(Vec::new());
        }
        let floor = floor.max(least).max(if self.suggest_mode == Mode::Popular { own } else { 0 });

        let inspections = count.saturating_mul(self.max_inspections.0);
        let mut choices = self.nearest(dictionary, word, 1, floor, inspections)?;
        if self.max_edits.0 == 2 && choices.len() < inspections {
            choices.extend(self.nearest(dictionary, word, 2, floor, inspections)?);
        }
        choices.sort_by(|left, right| left.compare(right, self.sort));
        choices.dedup_by(|left, right| left.text == right.text);
        choices.truncate(count);
        Ok(choices)
    }

    fn nearest(
        &self,
        dictionary: &Dictionary<'_>,
        word: &str,
        edits: u8,
        floor: u64,
        count: usize,
    ) -> Result<Vec<Choice>> {
        // As in Lucene, two edits never touch the first character.
        let prefix_length = self.prefix_length.0.max(usize::from(edits) - 1);
        let pattern = TermPattern::fuzzy(word, edits, prefix_length, true, false);
        let mut nearest = Vec::new();
        for (text, doc_freq) in dictionary.terms_matching(&pattern)? {
            dictionary.job.budget.check()?;
            let score = self.string_distance.similarity(word, &text);
            if doc_freq > floor && text != word && score >= self.accuracy.0 {
                let nearness = StringDistance::DamerauLevenshtein.similarity(word, &text);
                nearest.push((nearness, Choice { text, score, detail: Detail::Term { doc_freq } }));
            }
        }
        nearest.sort_by(|left, right| right.0.total_cmp(&left.0));
        Ok(nearest.into_iter().take(count).map(|(_, choice)| choice).collect())
    }
}
