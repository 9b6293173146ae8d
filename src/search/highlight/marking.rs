//! Finds the tokens of a value that a query seeks.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;

use super::passage::{Passage, Span};
use crate::error::{Error, Result};
use crate::mapping::MappedField;
use crate::search::budget::Budget;
use crate::search::criterion::{Mark, Sought};
use crate::search::job::Job;
use crate::search::matching::TermPattern;

/// Analysis reads this far past its limit, so that it doesn't cut the last word short.
const LONGEST_WORD: usize = 256;

/// Of one phrase's words in one value. A token counts once for each place that it fits.
const MAX_OCCURRENCES: usize = 2_000_000;

pub(super) struct Word {
    text: CompactString,
    position: u32,
    /// In the passage's units.
    pub offsets: Range<usize>,
}

/// The terms that `field` makes of a passage, as far as they start within `limit`.
pub(super) fn words(
    job: &Job<'_>,
    field: &MappedField,
    passage: &Passage<'_>,
    limit: usize,
) -> Result<Vec<Word>> {
    job.budget.check()?;
    let Some(analyzer) = field.index_analyzer(job.settings())? else {
        let text = field.normalize(passage.text, job.settings())?.into();
        return Ok(vec![Word { text, position: 0, offsets: 0..passage.len() }]);
    };
    let end = passage.len().min(limit.saturating_add(LONGEST_WORD));
    let words = analyzer.tokens(passage.slice(0..end))?.into_iter().map(|token| Word {
        text: token.text,
        position: token.position,
        offsets: passage.unit_at(token.offsets.start)..passage.unit_at(token.offsets.end),
    });
    Ok(words.filter(|word| word.offsets.start <= limit).collect())
}

/// What a query seeks, each with the number of its clause.
#[derive(Default)]
pub(super) struct Wanted {
    terms: BTreeMap<String, usize>,
    patterns: Vec<(Arc<TermPattern>, usize)>,
    phrases: Vec<(Phrase, usize)>,
}

struct Phrase {
    /// Each place in the phrase, and what may stand there.
    slots: Vec<(u32, Wanted)>,
    slop: u32,
}

/// A word that fits a slot, and so implies a position at which the phrase starts.
struct Occurrence {
    start: i64,
    slot: usize,
    word: usize,
}

impl Wanted {
    pub fn new<'a>(marks: impl IntoIterator<Item = &'a Mark<'a>>) -> Wanted {
        Wanted::any_of(&mut marks.into_iter().map(|mark| &mark.sought))
    }

    fn any_of(alternatives: &mut dyn Iterator<Item = &Sought>) -> Wanted {
        let mut wanted = Wanted::default();
        for (clause, sought) in alternatives.enumerate() {
            match sought {
                Sought::Term(term) => _ = wanted.terms.entry(term.clone()).or_insert(clause),
                Sought::Pattern(pattern) => wanted.patterns.push((pattern.clone(), clause)),
                Sought::Phrase { slots, slop } => {
                    let slots =
                        slots.iter().map(|(at, any)| (*at, Wanted::any_of(&mut any.iter())));
                    wanted.phrases.push((Phrase { slots: slots.collect(), slop: *slop }, clause));
                }
            }
        }
        wanted
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && self.patterns.is_empty() && self.phrases.is_empty()
    }

    /// The clause that seeks this word by itself.
    fn clause_of(&self, word: &Word) -> Option<usize> {
        let by_pattern = || self.patterns.iter().find(|it| it.0.matches(word.text.as_bytes()));
        self.terms.get(word.text.as_str()).copied().or_else(|| by_pattern().map(|it| it.1))
    }

    pub fn find(&self, words: &[Word], budget: &Budget) -> Result<Vec<Span>> {
        let span = |word: &Word, clause, continues_phrase| Span {
            range: word.offsets.clone(),
            term: word.text.clone(),
            clause,
            continues_phrase,
        };
        let mut spans = BTreeMap::new();
        for (index, word) in words.iter().enumerate() {
            if index % 256 == 0 {
                budget.check()?;
            }
            spans.extend(self.clause_of(word).map(|clause| (index, span(word, clause, false))));
        }
        for (phrase, clause) in &self.phrases {
            for (index, continues) in phrase.find(words, budget)? {
                spans.insert(index, span(&words[index], *clause, continues));
            }
        }
        Ok(spans.into_values().filter(|span| !span.range.is_empty()).collect())
    }
}

impl Phrase {
    /// The words that take part in a match, and whether each directly follows another one of it.
    /// In a match every slot has an occurrence, and their starts are at most the slop apart.
    fn find(&self, words: &[Word], budget: &Budget) -> Result<BTreeMap<usize, bool>> {
        let occurrences = self.occurrences(words, budget)?;
        let mut found = BTreeMap::new();
        for (first, Occurrence { start, .. }) in occurrences.iter().enumerate() {
            let rest = &occurrences[first..];
            let window =
                &rest[..rest.partition_point(|it| it.start <= start + i64::from(self.slop))];
            if window.len() < self.slots.len() {
                continue;
            }
            budget.check()?;
            let slots: BTreeSet<_> = window.iter().map(|it| it.slot).collect();
            let positions: BTreeSet<_> = window.iter().map(|it| words[it.word].position).collect();
            // One word cannot stand for two, though the phrase may repeat it.
            if slots.len().min(positions.len()) < self.slots.len() {
                continue;
            }
            for Occurrence { word, slot, .. } in window {
                let before = words[*word].position.checked_sub(1);
                let continues = *slot > 0 && before.is_some_and(|it| positions.contains(&it));
                *found.entry(*word).or_default() |= continues;
            }
            if window.len() == rest.len() {
                break;
            }
        }
        Ok(found)
    }

    /// In the order of their starts.
    fn occurrences(&self, words: &[Word], budget: &Budget) -> Result<Vec<Occurrence>> {
        let mut occurrences = Vec::new();
        for (slot, (place, wanted)) in self.slots.iter().enumerate() {
            budget.check()?;
            let fitting = words.iter().enumerate().filter(|it| wanted.clause_of(it.1).is_some());
            occurrences.extend(fitting.map(|(word, Word { position, .. })| Occurrence {
                start: i64::from(*position) - i64::from(*place),
                slot,
                word,
            }));
            if occurrences.len() > MAX_OCCURRENCES {
                return Err(Error::illegal_argument(format!(
                    "to be highlighted, a phrase's words may occur at most [{MAX_OCCURRENCES}] times in a value"
                )));
            }
        }
        occurrences.sort_by_key(|occurrence| occurrence.start);
        Ok(occurrences)
    }
}
