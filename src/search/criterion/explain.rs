//! Tells how a criterion comes to a document's score.
//!
//! Each value comes from the same plan that a search would use, so the two cannot disagree.

use super::{Bool, Criterion, FunctionScore, Nested, expansion};
use crate::error::Result;
use crate::search::matching::{self, Blend, ScoreFunction};
use crate::search::{DocNumber, Explanation, Job};

/// One for each document that was asked about, unless it does not match.
type Explanations = Vec<Option<Explanation>>;

/// What each of those documents has below its own line.
type Details = Vec<Vec<Explanation>>;

impl Criterion<'_> {
    pub fn explain(&self, job: &Job, boost: f32, docs: &[DocNumber]) -> Result<Explanations> {
        job.budget.spend(docs.len() * size_of::<Explanation>())?;
        let (description, details) = match self {
            Criterion::Boosted(inner, factor) => return inner.explain(job, boost * factor, docs),
            Criterion::Named(_, inner) => return inner.explain(job, boost, docs),
            Criterion::Blended { terms, tie_breaker } => {
                return expansion::blend(job, terms, *tie_breaker)?.explain(job, boost, docs);
            }
            Criterion::Pattern(field, pattern, rewrite) => {
                match rewrite.expand(job, field, pattern)? {
                    Some(expanded) => return expanded.explain(job, boost, docs),
                    None => (self.with_boost(boost), gather(docs, [])),
                }
            }
            Criterion::Phrase(phrase) if phrase.is_lone_prefix() => {
                return phrase.as_terms(job)?.explain(job, boost, docs);
            }
            Criterion::Term { .. } | Criterion::Synonyms(..) | Criterion::Phrase(_) => {
                let scores = self.wording(job)?.explain(job, boost, docs)?;
                return self.as_weights(job, docs, scores);
            }
            Criterion::Bool(bool) => match bool.only_clause() {
                Some(only) => return only.explain(job, boost, docs),
                None => ("sum of:".to_owned(), bool.details(job, boost, docs)?),
            },
            Criterion::BestOf { options, tie_breaker } => {
                let description = match tie_breaker {
                    0.0 => "max of:".to_owned(),
                    _ => format!("max plus {tie_breaker:?} times others of:"),
                };
                (description, gather(docs, explain_each(options, job, boost, docs)?))
            }
            Criterion::FunctionScore(scoring) => {
                let Blend { score_mode, boost_mode, .. } = scoring.blend;
                let modes = format!("score mode [{score_mode:?}], boost mode [{boost_mode:?}]");
                let description = format!("function score, {}, of:", modes.to_lowercase());
                (description, scoring.details(job, boost, docs)?)
            }
            Criterion::Nested(nested) => {
                let Nested { field, mode, .. } = &**nested;
                let mode = format!("{mode:?}").to_lowercase();
                let description = format!("{mode} of the matching objects in [{}]:", field.name);
                (description, nested.details(job, boost, docs)?)
            }
            _ => (self.with_boost(boost), gather(docs, [])),
        };
        let scores = job.scores(&self.plan(job, boost)?, docs)?;
        job.budget.spend(scores.iter().flatten().count() * description.len())?;
        let explain = |(score, details): (Option<f32>, _)| {
            Some(Explanation::new(score?, description.clone(), details))
        };
        Ok(scores.into_iter().zip(details).map(explain).collect())
    }

    fn with_boost(&self, boost: f32) -> String {
        if boost == 1.0 || boost == 0.0 { self.to_string() } else { format!("{self}^{boost:?}") }
    }

    fn as_weights(
        &self,
        job: &Job,
        docs: &[DocNumber],
        scores: Explanations,
    ) -> Result<Explanations> {
        const BYTES_FOR_BM25: usize = 1500;
        let shown = self.to_string();
        job.budget.spend(scores.iter().flatten().count() * (BYTES_FOR_BM25 + shown.len()))?;
        let as_weight = |(&number, score): (&DocNumber, Option<Explanation>)| {
            let (doc, score) = (job.shard.locate(number).1, score?);
            let description = format!("weight({shown} in {doc}) [PerFieldSimilarity], result of:");
            Some(Explanation::new(score.value, description, vec![score]))
        };
        Ok(docs.iter().zip(scores).map(as_weight).collect())
    }
}

fn explain_each(
    parts: &[Criterion],
    job: &Job,
    boost: f32,
    docs: &[DocNumber],
) -> Result<Vec<Explanations>> {
    parts.iter().map(|part| part.explain(job, boost, docs)).collect()
}

fn gather(docs: &[DocNumber], by_part: impl IntoIterator<Item = Explanations>) -> Details {
    let mut details = vec![Vec::new(); docs.len()];
    for part in by_part {
        details.iter_mut().zip(part).for_each(|(details, own)| details.extend(own));
    }
    details
}

impl Bool<'_> {
    fn only_clause(&self) -> Option<&Criterion<'_>> {
        match (&self.must[..], &self.should[..], self.filter.len() + self.must_not.len()) {
            ([only], [], 0) if self.minimum() == 0 => Some(only),
            ([], [only], 0) if self.minimum() == 1 => Some(only),
            _ => None,
        }
    }

    fn details(&self, job: &Job, boost: f32, docs: &[DocNumber]) -> Result<Details> {
        let mut by_part = explain_each(&self.must, job, boost, docs)?;
        by_part.extend(explain_each(&self.should, job, boost, docs)?);
        let as_required = |filter: Explanation| {
            let details = vec![Explanation::new(0.0, "# clause", Vec::new()), filter];
            Explanation::new(0.0, "match on required clause, product of:", details)
        };
        for filter in explain_each(&self.filter, job, 1.0, docs)? {
            by_part.push(filter.into_iter().map(|own| own.map(as_required)).collect());
        }
        Ok(gather(docs, by_part))
    }
}

impl FunctionScore<'_> {
    fn details(&self, job: &Job, boost: f32, docs: &[DocNumber]) -> Result<Details> {
        let query = self.query.explain(job, boost, docs)?;
        let is_match = |place: &usize| query[*place].is_some();
        let mut places: Vec<usize> = (0..docs.len()).filter(is_match).collect();
        let mut details = gather(docs, [query]);
        for function in &self.functions {
            let (formula, weight) = (function.formula.clone(), function.weight);
            let description = format!("{formula}, with weight {weight:?}, on {}", function.filter);
            let alone = vec![ScoreFunction { filter: matching::everything(), formula, weight }];
            let filter = matching::all_of(vec![
                self.query.plan(job, boost)?,
                function.filter.plan(job, 0.0)?,
            ]);
            let plan = matching::function_score(filter, alone, Blend::FACTOR_ALONE, job.budget);
            let matches: Vec<_> = places.iter().map(|&place| docs[place]).collect();
            let mut values = job.scores(&plan, &matches)?.into_iter();
            job.budget.spend(matches.len() * description.len())?;
            places.retain(|&place| {
                let Some(value) = values.next().flatten() else { return true };
                details[place].push(Explanation::new(value, description.clone(), Vec::new()));
                self.blend.score_mode != matching::ScoreMode::First
            });
        }
        Ok(details)
    }
}

impl Nested<'_> {
    fn details(&self, job: &Job, boost: f32, docs: &[DocNumber]) -> Result<Details> {
        let (mut rows, mut places) = (Vec::new(), Vec::new());
        for (place, &number) in docs.iter().enumerate() {
            let (segment, holder) = job.shard.locate(number);
            for row in segment.rows_inside(self.level, holder)? {
                if segment.is_at(Some(self.field.id), row)? {
                    job.budget.spend(2 * size_of::<DocNumber>())?;
                    rows.push(segment.number_of(row));
                    places.push(place);
                }
            }
        }
        let mut details = gather(docs, []);
        let objects = self.inner.explain(job, self.boost_inside(boost), &rows)?;
        places.into_iter().zip(objects).for_each(|(place, own)| details[place].extend(own));
        Ok(details)
    }
}
