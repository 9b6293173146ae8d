//! Suggests what a user may have meant to type.
//!
//! Each shard makes its [`Suggestions`] from its own term dictionaries, whatever the query is: other
//! spellings of each word (`term`), of a whole text (`phrase`), or the inputs that start with a text
//! (`completion`). The coordinator merges them and keeps the best.

mod completion;
mod contexts;
mod dictionary;
mod distance;
mod language_model;
mod phrase;
mod request;
mod spelling;
mod term;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::request::Suggesters;
use self::request::{Method, Suggester};
use self::spelling::SortBy;
use super::hits::Hit;
use super::job::Job;
use super::view::DocNumber;
use crate::error::Result;

type Fetch<'a> = &'a dyn Fn(&[DocNumber]) -> Result<Vec<Hit>>;

/// By the suggesters' names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Suggestions(pub BTreeMap<String, Suggestion>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Suggestion {
    /// `term`, `phrase` or `completion`.
    pub kind: String,
    pub entries: Vec<Entry>,
}

/// A part of the user's text, and what could replace it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub text: String,
    /// In UTF-16 units, as is the length.
    pub offset: usize,
    pub length: usize,
    pub choices: Vec<Choice>,
    /// What the choices of all shards have to score more than.
    cutoff: Option<f32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub text: String,
    pub score: f32,
    pub detail: Detail,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Detail {
    Term { doc_freq: u64 },
    Phrase { highlighted: Option<String> },
    Completion { hit: Box<Hit>, contexts: BTreeMap<String, Vec<String>> },
}

impl Suggesters {
    /// `fetch` reads the documents of completions.
    pub fn run(&self, job: &Job<'_>, fetch: Fetch<'_>) -> Result<Suggestions> {
        let mut suggestions = Suggestions::default();
        for (name, Suggester { text, method }) in &self.0 {
            job.budget.check()?;
            let (kind, entries) = match method {
                Method::Term(spelling) => ("term", term::suggest(job, spelling, text)?),
                Method::Phrase(phrase) => ("phrase", vec![phrase.suggest(job, text)?]),
                Method::Completion(it) => ("completion", vec![it.suggest(job, text, fetch)?]),
            };
            job.budget.spend(entries.iter().map(Entry::bytes).sum())?;
            suggestions.0.insert(name.clone(), Suggestion { kind: kind.to_owned(), entries });
        }
        Ok(suggestions)
    }

    pub fn merge(&self, into: &mut Suggestions, other: Suggestions) {
        for (name, Suggestion { kind, entries }) in other.0 {
            let Some(Suggester { method, .. }) = self.0.get(&name) else { continue };
            let merged = into.0.entry(name).or_insert(Suggestion { kind, entries: Vec::new() });
            let (mut earlier, mut both) = (std::mem::take(&mut merged.entries), Vec::new());
            for mut entry in entries {
                // Indices with different analyzers don't cut a text into the same entries.
                if let Some(same) = earlier.iter().position(|it| it.is_about_same_text(&entry)) {
                    entry = earlier.remove(same).merge(entry, method);
                }
                both.push(entry);
            }
            both.append(&mut earlier);
            both.sort_by_key(|entry| entry.offset);
            merged.entries = both;
        }
    }

    /// After the last shard.
    pub fn finish(&self, suggestions: &mut Suggestions) {
        for (name, Suggestion { entries, .. }) in &mut suggestions.0 {
            let Some(Suggester { method, .. }) = self.0.get(name) else { continue };
            entries.iter_mut().for_each(|entry| entry.keep_best(method));
        }
    }
}

impl Entry {
    fn of_whole(text: &str) -> Entry {
        Entry { text: text.to_owned(), length: text.encode_utf16().count(), ..Entry::default() }
    }

    fn is_about_same_text(&self, other: &Entry) -> bool {
        (self.offset, self.length, &self.text) == (other.offset, other.length, &other.text)
    }

    fn merge(mut self, other: Entry, method: &Method) -> Entry {
        self.cutoff = self.cutoff.into_iter().chain(other.cutoff).reduce(f32::max);
        self.choices.extend(other.choices);
        if !matches!(method, Method::Completion(it) if !it.skip_duplicates.0) {
            self.choices.sort_by(|a, b| a.text.cmp(&b.text).then(b.score.total_cmp(&a.score)));
            self.choices.dedup_by(|later, best| best.absorb(later));
        }
        // A spelling that is behind may still gain documents from the shards to come.
        if !matches!(method, Method::Term(_)) {
            self.keep_best(method);
        }
        self
    }

    fn keep_best(&mut self, method: &Method) {
        let (size, sort) = match method {
            Method::Term(spelling) => (spelling.size.0, spelling.sort),
            Method::Phrase(phrase) => (phrase.size.0, SortBy::Score),
            Method::Completion(completion) => (completion.size.0, SortBy::Score),
        };
        self.choices.retain(|choice| self.cutoff.is_none_or(|cutoff| choice.score > cutoff));
        self.choices.sort_by(|left, right| left.compare(right, sort));
        self.choices.truncate(size.get());
    }

    /// Roughly, and without documents.
    fn bytes(&self) -> usize {
        let choices = self.choices.iter().map(|choice| size_of::<Choice>() + choice.text.len());
        size_of::<Entry>() + self.text.len() + choices.sum::<usize>()
    }
}

impl Choice {
    fn doc_freq(&self) -> u64 {
        if let Detail::Term { doc_freq } = self.detail { doc_freq } else { 0 }
    }

    /// Counts `other` as this one, if both have the same text.
    fn absorb(&mut self, other: &Choice) -> bool {
        let is_same = self.text == other.text;
        if is_same && let Detail::Term { doc_freq } = &mut self.detail {
            *doc_freq += other.doc_freq();
        }
        is_same
    }

    /// The better one is less.
    fn compare(&self, other: &Choice, sort: SortBy) -> Ordering {
        let by_score = other.score.total_cmp(&self.score);
        let by_frequency = other.doc_freq().cmp(&self.doc_freq());
        let order = match sort {
            SortBy::Score => by_score.then(by_frequency),
            SortBy::Frequency => by_frequency.then(by_score),
        };
        order.then_with(|| self.text.cmp(&other.text))
    }
}
