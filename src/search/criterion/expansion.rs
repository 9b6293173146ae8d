//! Criteria that turn into plain terms once a shard's dictionary and statistics are known.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::str::FromStr;

use super::wording::look_up;
use super::{Criterion, MAX_CLAUSES};
use crate::error::{Error, Result};
use crate::mapping::MappedField;
use crate::search::Job;
use crate::search::matching::TermPattern;

/// How the terms that fit a pattern are scored.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::search) enum Rewrite {
    /// Every match scores the boost.
    #[default]
    Constant,
    /// Each term by BM25.
    All,
    /// Only so many of the most similar terms match.
    Best(usize, Expansion),
}

/// What the similarity of such a term is multiplied by.
#[derive(Clone, Copy, Debug)]
pub(in crate::search) enum Expansion {
    OwnScore,
    /// As if it were as common as the most common of them, so that a rare typo does not win.
    BlendedScore,
    Boost,
}

impl FromStr for Rewrite {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Rewrite, Self::Err> {
        let name = text.trim_end_matches(|char: char| char.is_ascii_digit());
        let count = text[name.len()..].parse().ok().filter(|&count| count > 0);
        Ok(match (name, count) {
            ("constant_score" | "constant_score_blended" | "constant_score_boolean", None) => {
                Rewrite::Constant
            }
            ("scoring_boolean", None) => Rewrite::All,
            ("top_terms_", Some(count)) => Rewrite::Best(count, Expansion::OwnScore),
            ("top_terms_blended_freqs_", Some(count)) => {
                Rewrite::Best(count, Expansion::BlendedScore)
            }
            ("top_terms_boost_", Some(count)) => Rewrite::Best(count, Expansion::Boost),
            _ => return Err("it is no [rewrite] method"),
        })
    }
}

impl Rewrite {
    /// `None` if the terms need no telling apart.
    pub(super) fn expand<'a>(
        self,
        job: &Job,
        field: &'a MappedField,
        pattern: &TermPattern,
    ) -> Result<Option<Criterion<'a>>> {
        let (limit, expansion) = match self {
            Rewrite::Constant => return Ok(None),
            Rewrite::All => (MAX_CLAUSES + 1, Expansion::OwnScore),
            Rewrite::Best(limit, expansion) => (limit.min(MAX_CLAUSES), expansion),
        };
        let terms = most_similar(job, field, pattern, limit)?;
        if terms.len() > MAX_CLAUSES {
            return Err(too_many_clauses());
        }
        let doc_freq = match expansion {
            Expansion::BlendedScore => look_up(job, field, &terms)?.1.into_iter().max(),
            Expansion::OwnScore | Expansion::Boost => None,
        };
        let clauses = terms.into_iter().map(|text| {
            let similarity = pattern.similarity(&text).max(0.0);
            let term = Criterion::Term { field, text, doc_freq };
            let term = if matches!(expansion, Expansion::Boost) { term.constant() } else { term };
            term.boosted(similarity)
        });
        Ok(Some(Criterion::any_of(clauses.collect())))
    }
}

pub(in crate::search) fn too_many_clauses() -> Error {
    Error::illegal_argument(format!(
        "the query has too many clauses; maxClauseCount is set to {MAX_CLAUSES}"
    ))
}

/// Of terms that are equally similar, the lesser goes first.
fn most_similar(
    job: &Job,
    field: &MappedField,
    pattern: &TermPattern,
    limit: usize,
) -> Result<Vec<String>> {
    let mut best = BTreeSet::new();
    for segment in &job.shard.segments {
        let Some(index) = segment.terms(field.id)? else { continue };
        pattern.for_each_in(&index, job.budget, &mut |term, _| {
            let term = String::from_utf8_lossy(term).into_owned();
            // No similarity is below -1, and the bits of a float that is not negative rise with it.
            best.insert((Reverse((pattern.similarity(&term) + 1.0).to_bits()), term));
            if best.len() > limit {
                best.pop_last();
            }
            Ok(true)
        })?;
    }
    Ok(best.into_iter().map(|(_, term)| term).collect())
}

/// Every term counts as being as common as the most common one, and a little more so where it is
/// in fact rarer. So the field in which a word is usual wins.
pub(super) fn blend<'a>(
    job: &Job,
    terms: &[(&'a MappedField, String, f32)],
    tie_breaker: f32,
) -> Result<Criterion<'a>> {
    let mut present = Vec::new();
    for term @ (field, text, _) in terms {
        let doc_freq = look_up(job, field, std::slice::from_ref(text))?.1[0];
        present.extend((doc_freq > 0).then(|| (doc_freq, job.field_stats(field), term)));
    }
    present.sort_by_key(|&(doc_freq, ..)| Reverse(doc_freq));
    let fewest_tokens = present.iter().map(|(_, stats, _)| stats.tokens).min().unwrap_or(0);
    let highest = present.first().map_or(0, |&(doc_freq, ..)| doc_freq);
    let mut options = Vec::new();
    for (equals, blended) in present.chunk_by(|left, right| left.0 == right.0).zip(highest..) {
        options.extend(equals.iter().map(|(_, stats, (field, text, boost))| {
            let doc_freq = Some(blended.min(stats.docs).min(fewest_tokens));
            Criterion::Term { field, text: text.clone(), doc_freq }.boosted(*boost)
        }));
    }
    Ok(Criterion::best_of(options, tie_breaker).unwrap_or(Criterion::Nothing))
}
