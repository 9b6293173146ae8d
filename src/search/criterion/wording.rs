//! Terms, synonyms and phrases: all that BM25 scores by how often it occurs in a field.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};

use super::Criterion;
use crate::error::Result;
use crate::mapping::MappedField;
use crate::search::matching::{self, Bm25, BoxedPlan, Lengths, PhraseSlot, Scoring, TermPostings};
use crate::search::{DocNumber, Explanation, Job};

/// What a term's postings and the scores of a window take.
const BYTES_FOR_A_TERM: usize = 8 << 10;

#[derive(Clone)]
pub(in crate::search) struct Phrase<'a> {
    pub field: &'a MappedField,
    /// The ways to say it. Synonyms of several words make more than one.
    pub paths: Vec<Vec<Slot>>,
    pub slop: u32,
    /// If the last slot of each path holds prefixes: how many terms they may stand for.
    pub max_expansions: Option<usize>,
}

/// A place in a phrase, for which any of its terms will do.
#[derive(Clone)]
pub(in crate::search) struct Slot {
    pub position: u32,
    pub terms: Vec<String>,
}

/// Any of the three, looked up in a shard.
pub(super) struct Wording<'a> {
    field: &'a MappedField,
    paths: Vec<Vec<PhraseSlot>>,
    slop: u32,
    /// Their rarities add up to its own.
    doc_freqs: Vec<u64>,
}

impl<'a> Criterion<'a> {
    pub(super) fn wording(&self, job: &Job) -> Result<Wording<'a>> {
        match self {
            Criterion::Term { field, text, doc_freq } => {
                Wording::of_synonyms(job, field, std::slice::from_ref(text), *doc_freq)
            }
            Criterion::Synonyms(field, terms) => Wording::of_synonyms(job, field, terms, None),
            Criterion::Phrase(phrase) => Wording::of_phrase(job, phrase),
            _ => unreachable!("only terms, synonyms and phrases have a wording"),
        }
    }
}

impl<'a> Wording<'a> {
    /// They are as rare as the most common of them.
    fn of_synonyms(
        job: &Job,
        field: &'a MappedField,
        texts: &[String],
        blended_doc_freq: Option<u64>,
    ) -> Result<Wording<'a>> {
        let (terms, doc_freqs) = look_up(job, field, texts)?;
        let doc_freqs = blended_doc_freq.or(doc_freqs.into_iter().max()).into_iter().collect();
        let paths = vec![vec![PhraseSlot { position: 0, terms, word: 0 }]];
        Ok(Wording { field, paths, slop: 0, doc_freqs })
    }

    fn of_phrase(job: &Job, phrase: &Phrase<'a>) -> Result<Wording<'a>> {
        let Phrase { field, slop, .. } = *phrase;
        let (mut paths, mut doc_freqs, mut counted) = (Vec::new(), Vec::new(), BTreeSet::new());
        for path in phrase.expanded_paths(job)? {
            let mut slots = Vec::with_capacity(path.len());
            for (slot, word) in path.iter().zip(words_of(&path)) {
                let (terms, frequencies) = look_up(job, field, &slot.terms)?;
                for (text, doc_freq) in slot.terms.iter().zip(frequencies) {
                    // What several paths share counts once.
                    if doc_freq > 0 && (phrase.paths.len() == 1 || counted.insert(text.clone())) {
                        doc_freqs.push(doc_freq);
                    }
                }
                slots.push(PhraseSlot { position: slot.position, terms, word });
            }
            paths.push(slots);
        }
        Ok(Wording { field, paths, slop, doc_freqs })
    }

    pub fn plan(self, job: &Job, boost: f32) -> Result<BoxedPlan> {
        if boost == 0.0 {
            return Ok(self.scored_by(job, Scoring::Nothing));
        }
        let bm25 = Bm25::new(job.field_stats(self.field), self.doc_freqs.iter().copied(), boost);
        let is_single =
            matches!(&self.paths[..], [path] if path.len() > 1 || path[0].terms.len() == 1);
        if is_single {
            return Ok(self.scored_by(job, Scoring::Bm25(bm25)));
        }
        let lengths = Lengths::of(self.field);
        Ok(matching::saturated(self.scored_by(job, Scoring::Frequency), lengths, bm25))
    }

    fn scored_by(self, job: &Job, scoring: Scoring) -> BoxedPlan {
        let (field, mut plans) = (self.field, Vec::new());
        for path in self.paths {
            match <[PhraseSlot; 1]>::try_from(path) {
                Ok([only]) => plans.extend(
                    only.terms.into_iter().map(|term| matching::term(field, term, scoring.clone())),
                ),
                Err(slots) => {
                    plans.push(matching::phrase(
                        slots,
                        self.slop,
                        Lengths::of(field),
                        scoring.clone(),
                        job.budget,
                    ));
                }
            }
        }
        matching::at_least(1, plans)
    }

    pub fn explain(
        mut self,
        job: &Job,
        boost: f32,
        docs: &[DocNumber],
    ) -> Result<Vec<Option<Explanation>>> {
        let (stats, lengths) = (job.field_stats(self.field), Lengths::of(self.field));
        let doc_freqs = std::mem::take(&mut self.doc_freqs);
        let frequencies = job.scores(&self.scored_by(job, Scoring::Frequency), docs)?;
        let explain = |(&number, frequency): (&DocNumber, Option<f32>)| {
            let (segment, doc) = job.shard.locate(number);
            let norm = lengths.norms(segment).of(doc);
            frequency.map(|frequency| Bm25::explain(stats, &doc_freqs, boost, frequency, norm))
        };
        Ok(docs.iter().zip(frequencies).map(explain).collect())
    }
}

/// The postings of each term, and its document frequency as scores count it.
pub(super) fn look_up(
    job: &Job,
    field: &MappedField,
    texts: &[String],
) -> Result<(Vec<TermPostings>, Vec<u64>)> {
    job.budget.check()?;
    job.budget.spend(texts.len() * BYTES_FOR_A_TERM)?;
    let find = |text: &String| {
        let postings = TermPostings::find(job.shard, field.id, text)?;
        let doc_freq = job.doc_freq(field, text, postings.doc_freq());
        Ok((postings, doc_freq))
    };
    texts.iter().map(find).collect()
}

/// A number for each slot, which is the same for slots that could take the same occurrence.
fn words_of(path: &[Slot]) -> Vec<usize> {
    let (mut words, mut last_slots) = (Vec::from_iter(0..path.len()), BTreeMap::new());
    for (index, slot) in path.iter().enumerate() {
        for earlier in slot.terms.iter().filter_map(|term| last_slots.insert(term, index)) {
            let (old, new) = (words[index], words[earlier]);
            words[..=index].iter_mut().filter(|word| **word == old).for_each(|word| *word = new);
        }
    }
    words
}

impl<'a> Phrase<'a> {
    /// Whether it is nothing but the start of one word.
    pub(super) fn is_lone_prefix(&self) -> bool {
        self.max_expansions.is_some() && matches!(&self.paths[..], [path] if path.len() == 1)
    }

    /// For a lone prefix, of which each term counts by its own rarity, as in Lucene.
    pub(super) fn as_terms(&self, job: &Job) -> Result<Criterion<'a>> {
        let terms = self.expanded_paths(job)?.into_iter().flatten().flat_map(|slot| slot.terms);
        Ok(Criterion::any_of(terms.map(|text| Criterion::term(self.field, text)).collect()))
    }

    /// With the shard's terms in place of prefixes.
    fn expanded_paths(&self, job: &Job) -> Result<Vec<Vec<Slot>>> {
        let mut paths = self.paths.clone();
        if let Some(limit) = self.max_expansions {
            for slot in paths.iter_mut().filter_map(|path| path.last_mut()) {
                slot.terms = first_terms(job, self.field, &slot.terms, limit)?;
            }
        }
        Ok(paths)
    }
}

/// The least `limit` terms that start with any of `prefixes`.
fn first_terms(
    job: &Job,
    field: &MappedField,
    prefixes: &[String],
    limit: usize,
) -> Result<Vec<String>> {
    let mut found = BTreeSet::new();
    for segment in &job.shard.segments {
        let Some(index) = segment.terms(field.id)? else { continue };
        for prefix in prefixes {
            job.budget.check()?;
            let mut terms = index.between(Included(prefix.as_bytes()), Unbounded)?;
            for _ in 0..limit {
                if !terms.advance() || !terms.term().starts_with(prefix.as_bytes()) {
                    break;
                }
                found.insert(String::from_utf8_lossy(terms.term()).into_owned());
                if found.len() > limit {
                    found.pop_last();
                }
            }
        }
    }
    Ok(found.into_iter().collect())
}
