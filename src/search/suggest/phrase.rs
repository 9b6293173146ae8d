//! The `phrase` suggester corrects a text as a whole.
//!
//! Generators propose other spellings for each word. Every way to replace a few of the words is then
//! scored, by how near the spellings are and by how likely a [`LanguageModel`] finds the result.

use std::num::NonZeroUsize;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::dictionary::Dictionary;
use super::language_model::{LanguageModel, Smoothing};
use super::request::{DEFAULT_SIZE, require};
use super::spelling::{Mode, SortBy, Spelling};
use super::{Choice, Detail, Entry};
use crate::error::{Error, Result};
use crate::search::budget::Budget;
use crate::search::job::Job;
use crate::search::query::{Loose, one_or_many};

/// How many words may be scored for one text.
const MAX_STEPS: usize = 1_000_000;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PhraseSuggester {
    field: String,
    analyzer: Option<String>,
    pub size: Loose<NonZeroUsize>,
    shard_size: Option<Loose<NonZeroUsize>>,
    #[serde(deserialize_with = "one_or_many")]
    direct_generator: Vec<Spelling>,
    /// A number of words, or below 1 a share of them.
    max_errors: Loose<f32>,
    /// How many times the score of the text itself a correction has to beat.
    confidence: Loose<f64>,
    real_word_error_likelihood: Loose<f64>,
    gram_size: Option<Loose<NonZeroUsize>>,
    smoothing: Smoothing,
    separator: String,
    force_unigrams: Loose<bool>,
    /// A text of this many words gets no correction.
    token_limit: Loose<u8>,
    highlight: Option<Tags>,
    collate: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tags {
    pre_tag: String,
    post_tag: String,
}

/// What may stand in one place of the phrase.
struct Candidate {
    text: String,
    /// That the user meant this by what they typed.
    likelihood: f64,
}

impl Default for PhraseSuggester {
    fn default() -> PhraseSuggester {
        PhraseSuggester {
            field: String::new(),
            analyzer: None,
            size: DEFAULT_SIZE,
            shard_size: None,
            direct_generator: Vec::new(),
            max_errors: Loose(0.5),
            confidence: Loose(1.0),
            real_word_error_likelihood: Loose(0.95),
            gram_size: None,
            smoothing: Smoothing::StupidBackoff { discount: None },
            separator: " ".to_owned(),
            force_unigrams: Loose(true),
            token_limit: Loose(10),
            highlight: None,
            collate: None,
        }
    }
}

impl PhraseSuggester {
    pub fn check(&self) -> Result<(), String> {
        if self.collate.is_some() {
            return Err(Error::unsupported("[collate] in a phrase suggester").to_string());
        }
        self.direct_generator.iter().try_for_each(Spelling::check_as_generator)?;
        let likelihood = self.real_word_error_likelihood.0;
        let rules = [
            (self.max_errors.0 > 0.0, "[max_errors] must be positive"),
            (self.confidence.0 >= 0.0, "[confidence] must not be negative"),
            (
                likelihood > 0.0 && likelihood <= 1.0,
                "[real_word_error_likelihood] must be in (0, 1]",
            ),
            (self.token_limit.0 > 0, "[token_limit] must be positive"),
            (
                self.smoothing.is_valid(),
                "[smoothing] takes no negative number, and lambdas sum to 1",
            ),
        ];
        require(&self.field, &rules)
    }

    pub fn suggest(&self, job: &Job<'_>, text: &str) -> Result<Entry> {
        let dictionary = Dictionary::open(job, &self.field)?;
        let mut words = dictionary.analyze(text, self.analyzer.as_deref())?;
        let shingles = words.iter().filter(|token| token.kind == "shingle");
        let longest_shingle = shingles.map(|shingle| shingle.length as usize).max().unwrap_or(1);
        words.retain(|token| token.kind != "shingle" || !self.force_unigrams.0);
        words.dedup_by(|later, first| later.kind == "SYNONYM" && later.position == first.position);
        if words.is_empty() || words.len() >= self.token_limit.0.into() || dictionary.tokens() == 0
        {
            return Ok(Entry::of_whole(text));
        }

        let count = self.shard_size.map_or(self.size.0.max(DEFAULT_SIZE.0), |size| size.0).get();
        let places = words.iter().map(|word| self.candidates(job, &word.text, count));
        let places = places.collect::<Result<Vec<_>>>()?;
        let mut search = Search {
            places: &places,
            model: LanguageModel::new(&dictionary, self.smoothing, &self.separator),
            gram_size: self.gram_size.map_or(longest_shingle, |size| size.0.get()).min(3),
            budget: job.budget,
            steps: 0,
            path: Vec::new(),
            phrases: Vec::new(),
        };
        let errors = self.max_errors.0;
        let errors = if errors >= 1.0 { errors } else { (errors * words.len() as f32).round() };
        search.extend(0.0, (errors as usize).max(1))?;

        let mut phrases = search.phrases;
        let as_typed = phrases[0].0;
        let cutoff = (as_typed * self.confidence.0) as f32;
        phrases.sort_by(|left, right| right.0.total_cmp(&left.0));
        let best = phrases.iter().take(count).filter(|(score, _)| *score as f32 > cutoff);
        let mut choices = Vec::new();
        for (score, path) in best {
            choices.push(self.choice(&places, path, *score as f32, job.budget)?);
        }
        choices.sort_by(|left, right| left.compare(right, SortBy::Score));
        Ok(Entry { choices, cutoff: Some(cutoff), ..Entry::of_whole(text) })
    }

    /// The word itself, then up to `count` other spellings.
    fn candidates(&self, job: &Job<'_>, word: &str, count: usize) -> Result<Vec<Candidate>> {
        let by_default = [Spelling::of_field(self.field.clone())];
        let generators =
            if self.direct_generator.is_empty() { &by_default[..] } else { &self.direct_generator };
        let mut ranked = Vec::new();
        for generator in generators {
            ranked.extend(generate(job, generator, word)?);
        }
        ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
        let as_typed =
            Candidate { text: word.into(), likelihood: self.real_word_error_likelihood.0 };
        let mut candidates = vec![as_typed];
        for (_, candidate) in ranked {
            job.budget.check()?;
            if candidates.len() <= count && candidates.iter().all(|it| it.text != candidate.text) {
                candidates.push(candidate);
            }
        }
        Ok(candidates)
    }

    fn choice(
        &self,
        places: &[Vec<Candidate>],
        path: &[usize],
        score: f32,
        budget: &Budget,
    ) -> Result<Choice> {
        let words: Vec<_> =
            places.iter().zip(path).map(|(it, &at)| (&*it[at].text, at > 0)).collect();
        let join = |words: &[(&str, bool)]| Vec::from_iter(words.iter().map(|it| it.0)).join(" ");
        let mut highlighted = None;
        if let Some(Tags { pre_tag, post_tag }) = &self.highlight {
            budget.spend(words.len() * (pre_tag.len() + post_tag.len()))?;
            let runs = words.chunk_by(|left, right| left.1 == right.1).map(|run| match run[0] {
                (_, true) => format!("{pre_tag}{}{post_tag}", join(run)),
                (_, false) => join(run),
            });
            highlighted = Some(Vec::from_iter(runs).join(" "));
        }
        Ok(Choice { text: join(&words), score, detail: Detail::Phrase { highlighted } })
    }
}

/// Each spelling comes with a rank, which grows with its nearness and its frequency.
fn generate(job: &Job<'_>, generator: &Spelling, word: &str) -> Result<Vec<(f64, Candidate)>> {
    let dictionary = Dictionary::open(job, &generator.field)?;
    let filter = |analyzer: &Option<String>, word: &str| -> Result<Vec<String>> {
        let Some(analyzer) = analyzer else { return Ok(vec![word.to_owned()]) };
        Ok(dictionary.analyze(word, Some(analyzer))?.into_iter().map(|it| it.text.into()).collect())
    };
    // A word that the field has gives way only to a much more common one.
    let floor = match dictionary.doc_freq(word)? as f64 {
        docs if docs == 0.0 || generator.suggest_mode == Mode::Always => 0,
        docs => (docs * 2.0 * docs.log(5.0) + 1.0).round() as u64,
    };
    let word = filter(&generator.pre_filter, word)?.pop().unwrap_or_default();
    let mut ranked = Vec::new();
    for spelling in generator.corrections(&dictionary, &word, generator.size.0.get(), floor)? {
        let likelihood = f64::from(spelling.score);
        let rank = likelihood * (dictionary.occurrences(&spelling.text)? + 1) as f64;
        let texts = filter(&generator.post_filter, &spelling.text)?;
        ranked.extend(texts.into_iter().map(|text| (rank, Candidate { text, likelihood })));
    }
    Ok(ranked)
}

/// Tries the phrases depth first, starting with the one that was typed.
struct Search<'a> {
    places: &'a [Vec<Candidate>],
    model: LanguageModel<'a>,
    gram_size: usize,
    budget: &'a Budget,
    steps: usize,
    /// Which candidate stands in each place so far.
    path: Vec<usize>,
    /// Whole paths, with their scores.
    phrases: Vec<(f64, Vec<usize>)>,
}

impl Search<'_> {
    fn extend(&mut self, log_likelihood: f64, errors_left: usize) -> Result<()> {
        let Some(candidates) = self.places.get(self.path.len()) else {
            self.budget.afford(self.phrases.len() * size_of::<usize>() * (4 + self.path.len()))?;
            // Elasticsearch too sums logarithms to base 10, and then raises e to them.
            self.phrases.push((log_likelihood.exp(), self.path.clone()));
            return Ok(());
        };
        let allowed = if errors_left == 0 { &candidates[..1] } else { candidates };
        for (index, candidate) in allowed.iter().enumerate() {
            self.count_step()?;
            self.path.push(index);
            let words = self.places.iter().zip(&self.path).map(|(it, &at)| it[at].text.as_str());
            let gram = Vec::from_iter(words.skip(self.path.len().saturating_sub(self.gram_size)));
            let likelihood = candidate.likelihood * self.model.likelihood(&gram)?;
            self.extend(log_likelihood + likelihood.log10(), errors_left - usize::from(index > 0))?;
            self.path.pop();
        }
        Ok(())
    }

    fn count_step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Error::illegal_argument(format!(
                "a phrase suggester may try at most [{MAX_STEPS}] words: lower [max_errors] or [shard_size]"
            )));
        }
        self.budget.check()
    }
}
