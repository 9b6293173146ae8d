//! The `completion` suggester finds the weightiest inputs that start with a text.
//!
//! A term of a completion field starts with an input's analysed form and holds all else that is
//! known of it. So the term dictionary alone ranks the inputs, and only the best ones' documents
//! are looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::Value;
use tantivy::postings::TermInfo;
use tantivy::{DocSet, TERMINATED};

use super::contexts::Categories;
use super::dictionary::mapped_field;
use super::request::{DEFAULT_SIZE, require};
use super::{Choice, Detail, Entry, Fetch};
use crate::engine::Terms;
use crate::error::{Error, Result};
use crate::mapping::{Completion, FieldType, MappedField};
use crate::search::job::Job;
use crate::search::matching::{RegexpFlags, RegexpOptions, TermPattern};
use crate::search::query::{Fuzziness, Loose};
use crate::search::view::{DocNumber, SegmentView};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CompletionSuggester {
    #[serde(default)]
    field: String,
    #[serde(default = "default_size")]
    pub size: Loose<NonZeroUsize>,
    shard_size: Option<Loose<NonZeroUsize>>,
    #[serde(default)]
    pub skip_duplicates: Loose<bool>,
    #[serde(default, deserialize_with = "flag_or_options")]
    fuzzy: Option<Fuzzy>,
    /// Present if the text is a regular expression.
    regex: Option<Regex>,
    #[serde(default)]
    contexts: Categories,
    /// Elasticsearch takes it too, and still uses the field's.
    #[serde(rename = "analyzer")]
    _analyzer: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fuzzy {
    fuzziness: Option<Fuzziness>,
    transpositions: Option<Loose<bool>>,
    min_length: Option<Loose<usize>>,
    prefix_length: Option<Loose<usize>>,
    #[serde(rename = "unicode_aware")]
    _unicode_aware: Option<Loose<bool>>,
    #[serde(rename = "max_determinized_states")]
    _max_determinized_states: Option<Loose<usize>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Regex {
    flags: Option<Loose<RegexpFlags>>,
    max_determinized_states: Option<Loose<usize>>,
}

fn default_size() -> Loose<NonZeroUsize> {
    DEFAULT_SIZE
}

fn flag_or_options<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<Fuzzy>, D::Error> {
    let fuzzy = match &Value::deserialize(json)? {
        options @ Value::Object(_) => Fuzzy::deserialize(options).map(Some),
        flag => Loose::<bool>::deserialize(flag).map(|flag| flag.0.then(Fuzzy::default)),
    };
    fuzzy.map_err(serde::de::Error::custom)
}

/// An input that fits the text, and where its documents are listed.
struct Input<'a> {
    term: Vec<u8>,
    completion: Completion,
    score: f32,
    segment: &'a SegmentView,
    index: Terms<'a>,
    postings: TermInfo,
}

impl CompletionSuggester {
    pub fn check(mut self, is_regex: bool) -> Result<CompletionSuggester, String> {
        self.regex = is_regex.then(|| self.regex.take().unwrap_or_default());
        let rule = (!is_regex || self.fuzzy.is_none(), "can not use [fuzzy] with a [regex]");
        require(&self.field, &[rule]).map(|()| self)
    }

    pub fn suggest(&self, job: &Job<'_>, text: &str, fetch: Fetch<'_>) -> Result<Entry> {
        let field = mapped_field(job, &self.field)?;
        if !matches!(field.field_type(), FieldType::Completion) {
            let reason = format!("Field [{}] is not a completion suggest field", self.field);
            return Err(Error::illegal_argument(reason));
        }
        self.contexts.check(field)?;
        let inputs = self.inputs(job, field, text)?;
        let (docs, chosen): (Vec<_>, Vec<_>) =
            self.best_documents(job, &inputs)?.into_iter().unzip();
        let choices = chosen.into_iter().zip(fetch(&docs)?).map(|(input, mut hit)| {
            let mut contexts = BTreeMap::<String, Vec<String>>::new();
            for (name, value) in &input.completion.contexts {
                contexts.entry(name.clone()).or_default().push(value.clone());
            }
            hit.score = Some(input.score);
            let detail = Detail::Completion { hit: Box::new(hit), contexts };
            Choice { text: input.completion.text.clone(), score: input.score, detail }
        });
        Ok(Entry { choices: choices.collect(), ..Entry::of_whole(text) })
    }

    /// The best come first.
    fn inputs<'a>(&self, job: &Job<'a>, field: &MappedField, text: &str) -> Result<Vec<Input<'a>>> {
        let prefix = match self.regex {
            Some(_) => text.to_owned(),
            None => field.completion_prefix(text, job.settings())?,
        };
        if prefix.is_empty() {
            return Ok(Vec::new());
        }
        let pattern = self.pattern(job, &prefix)?;
        let (mut inputs, mut bytes) = (Vec::new(), 0);
        for segment in &job.shard.segments {
            let Some(index) = segment.terms(field.id)? else { continue };
            pattern.for_each_in(&index, job.budget, &mut |term, postings| {
                if let Some((completion, score)) = self.weigh(term, &pattern, &prefix) {
                    bytes += size_of::<Input<'_>>() + 2 * term.len();
                    job.budget.afford(bytes)?;
                    let (term, postings) = (term.to_vec(), postings.clone());
                    inputs.push(Input { term, completion, score, segment, index, postings });
                }
                Ok(true)
            })?;
        }
        inputs.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.term.cmp(&b.term)));
        Ok(inputs)
    }

    /// The input of a term and its score, unless it doesn't fit after all.
    fn weigh(&self, term: &[u8], pattern: &TermPattern, prefix: &str) -> Option<(Completion, f32)> {
        // A pattern may have read on into what follows the analysed form.
        let form = term.split(|&byte| byte == 0).next().filter(|form| pattern.matches(form))?;
        let mut completion = Completion::decode(term)?;
        let mut boost = self.contexts.select(&mut completion.contexts)?;
        if self.fuzzy.is_some() {
            boost += agreement(pattern, prefix, form);
        }
        let weight = completion.weight as f32;
        Some((completion, if weight * boost == 0.0 { weight + boost } else { weight * boost }))
    }

    fn pattern(&self, job: &Job<'_>, prefix: &str) -> Result<TermPattern> {
        if let Some(Regex { flags, max_determinized_states }) = &self.regex {
            let longest = job.settings().max_regex_length;
            if prefix.chars().count() > longest {
                return Err(Error::illegal_argument(format!(
                    "a [regex] may have at most [{longest}] characters, see [index.max_regex_length]"
                )));
            }
            let options = RegexpOptions {
                flags: flags.unwrap_or_default().0,
                ignores_case: false,
                max_states: max_determinized_states.map_or(RegexpOptions::MAX_STATES, |it| it.0),
            };
            return Ok(TermPattern::regexp(prefix, options)?.into_prefix());
        }
        let is_long_enough = |it: &&Fuzzy| prefix.len() >= it.min_length.map_or(3, |least| least.0);
        let Some(fuzzy) = self.fuzzy.as_ref().filter(is_long_enough) else {
            return Ok(TermPattern::prefix(prefix));
        };
        let edits = fuzzy.fuzziness.as_ref().map_or(1, |fuzziness| fuzziness.edits(prefix));
        let exact = fuzzy.prefix_length.map_or(1, |length| length.0);
        let transpositions = fuzzy.transpositions.is_none_or(|it| it.0);
        Ok(TermPattern::fuzzy(prefix, edits, exact, transpositions, true))
    }

    /// A document is suggested once, with its best input.
    fn best_documents<'a>(
        &self,
        job: &Job<'_>,
        inputs: &'a [Input<'a>],
    ) -> Result<Vec<(DocNumber, &'a Input<'a>)>> {
        let count = self.shard_size.unwrap_or(self.size).0.min(self.size.0).get();
        let (mut best, mut docs, mut texts) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for input @ Input { completion, segment, index, postings, .. } in inputs {
            let mut rows = index.positions(postings)?;
            while rows.doc() != TERMINATED && !texts.contains(&completion.text) {
                job.budget.check()?;
                let doc = segment.holder_at(None, rows.doc())?;
                if segment.is_live(doc) && docs.insert(segment.number_of(doc)) {
                    best.push((segment.number_of(doc), input));
                    texts.extend(self.skip_duplicates.0.then_some(&completion.text));
                }
                if best.len() == count {
                    return Ok(best);
                }
                rows.advance();
            }
        }
        Ok(best)
    }
}

/// The boost of a fuzzy match, as Lucene gives it: how many bytes agree with what was typed, of the
/// shortest start of `form` that matches.
fn agreement(pattern: &TermPattern, typed: &str, form: &[u8]) -> f32 {
    let common = typed.bytes().zip(form).take_while(|(typed, known)| typed == *known).count();
    // Each edit may leave out a character, of up to four bytes.
    let mut lengths = typed.len().saturating_sub(2 * 4)..common;
    lengths.find(|&length| pattern.matches(&form[..length])).unwrap_or(common) as f32
}
