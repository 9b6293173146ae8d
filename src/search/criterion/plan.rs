//! Makes a criterion ready for the segments of a shard.

use super::{Bool, Criterion, FunctionScore, Nested, expansion, values};
use crate::error::{Error, Result};
use crate::search::Job;
use crate::search::matching::{self, BoxedPlan, JoinMode, ScoreFunction};

/// Leaves room to multiply by a term's weight and to add up the clauses.
const LARGEST_BOOST: f32 = 1e30;

impl Criterion<'_> {
    /// `boost` is the product of the boosts around it, and zero in filter context.
    pub fn plan(&self, job: &Job, boost: f32) -> Result<BoxedPlan> {
        job.budget.check()?;
        let constant = |filter| Ok(matching::constant_score(filter, boost));
        match self {
            Criterion::Everything => constant(matching::everything()),
            Criterion::Nothing => Ok(matching::nothing()),
            Criterion::Exists(field) => constant(matching::has_value(job, field)?),
            Criterion::Values(field, wanted) => constant(values::any_of(job, field, wanted)?),
            Criterion::InArea(field, area) => {
                constant(matching::in_area(job.shard, field.id, *area)?)
            }
            Criterion::Ids(ids) => constant(values::any_id(job, ids)?),
            Criterion::Routings(routings) => {
                constant(values::any_routing(job, routings.as_deref())?)
            }
            Criterion::Constant(inner) => constant(inner.plan(job, 0.0)?),
            Criterion::Phrase(it) if it.is_lone_prefix() => it.as_terms(job)?.plan(job, boost),
            Criterion::Term { .. } | Criterion::Synonyms(..) | Criterion::Phrase(_) => {
                self.wording(job)?.plan(job, boost)
            }
            Criterion::Flag(field, value) => values::flag(job, field, *value, boost),
            Criterion::Pattern(field, pattern, rewrite) => {
                match rewrite.expand(job, field, pattern)? {
                    Some(expanded) => expanded.plan(job, boost),
                    None => constant(values::any_matching(job, field, pattern)?),
                }
            }
            Criterion::Blended { terms, tie_breaker } => {
                expansion::blend(job, terms, *tie_breaker)?.plan(job, boost)
            }
            Criterion::Bool(bool) => bool.plan(job, boost),
            Criterion::BestOf { options, tie_breaker } if boost > 0.0 && *tie_breaker < 1.0 => {
                Ok(matching::best_of(plans(options, job, boost)?, *tie_breaker))
            }
            Criterion::BestOf { options, .. } => {
                Ok(matching::at_least(1, plans(options, job, boost)?))
            }
            Criterion::Boosted(_, factor) if boost * factor > LARGEST_BOOST => {
                Err(Error::illegal_argument("the [boost] values multiply to more than 1e30"))
            }
            Criterion::Boosted(inner, factor) => inner.plan(job, boost * factor),
            Criterion::Named(_, inner) => inner.plan(job, boost),
            Criterion::FunctionScore(scoring) => scoring.plan(job, boost),
            Criterion::Nested(nested) => nested.plan(job, boost),
        }
    }

    fn runs_script(&self) -> bool {
        match self {
            Criterion::Constant(inner)
            | Criterion::Boosted(inner, _)
            | Criterion::Named(_, inner) => inner.runs_script(),
            Criterion::Bool(Bool { must, filter, should, must_not, .. }) => {
                [must, filter, should, must_not].into_iter().flatten().any(Criterion::runs_script)
            }
            Criterion::FunctionScore(scoring) => scoring.boosts_functions,
            _ => false,
        }
    }

    /// False only if the shard surely has no match. Of its data, this looks only at the least and
    /// greatest values of numbers and dates.
    pub fn may_match(&self, job: &Job) -> Result<bool> {
        let count = |parts: &mut dyn Iterator<Item = &Criterion>| {
            parts.map(|part| part.may_match(job).map(usize::from)).sum::<Result<usize>>()
        };
        Ok(match self {
            Criterion::Nothing => false,
            Criterion::Values(field, wanted) => values::may_have(job, field, wanted)?,
            Criterion::Bool(bool) => {
                let required = bool.must.len() + bool.filter.len();
                count(&mut bool.must.iter().chain(&bool.filter))? == required
                    && count(&mut bool.should.iter())? >= bool.minimum()
            }
            Criterion::BestOf { options, .. } => count(&mut options.iter())? > 0,
            Criterion::Constant(inner)
            | Criterion::Boosted(inner, _)
            | Criterion::Named(_, inner) => inner.may_match(job)?,
            Criterion::FunctionScore(scoring) => scoring.query.may_match(job)?,
            Criterion::Nested(nested) => nested.inner.may_match(job)?,
            _ => true,
        })
    }
}

fn plans(criteria: &[Criterion], job: &Job, boost: f32) -> Result<Vec<BoxedPlan>> {
    criteria.iter().map(|criterion| criterion.plan(job, boost)).collect()
}

impl Bool<'_> {
    fn plan(&self, job: &Job, boost: f32) -> Result<BoxedPlan> {
        // Clauses that are about as rare keep their order. A script goes last, since it is slow,
        // and may count on the others to keep out the documents that lack its fields.
        let (mut required, mut scripted) = (Vec::new(), Vec::new());
        let must = self.must.iter().map(|clause| (clause, boost));
        for (clause, boost) in must.chain(self.filter.iter().map(|clause| (clause, 0.0))) {
            let list = if clause.runs_script() { &mut scripted } else { &mut required };
            list.push(clause.plan(job, boost)?);
        }
        if self.minimum() > 0 || (boost > 0.0 && !self.should.is_empty()) {
            required.push(matching::at_least(self.minimum(), plans(&self.should, job, boost)?));
        }
        if !self.must_not.is_empty() {
            required.push(matching::none_of(plans(&self.must_not, job, 0.0)?));
        }
        required.extend(scripted);
        Ok(matching::all_of(required))
    }
}

impl FunctionScore<'_> {
    fn plan(&self, job: &Job, boost: f32) -> Result<BoxedPlan> {
        if boost == 0.0 {
            return if self.min_score.is_some() {
                self.plan(job, 1.0).map(matching::unscored)
            } else {
                self.query.plan(job, 0.0)
            };
        }
        let (inner, outer) = if self.boosts_functions { (1.0, boost) } else { (boost, 1.0) };
        let mut plan = self.query.plan(job, inner)?;
        if !self.functions.is_empty() {
            let functions = self.functions.iter().map(|function| {
                let (formula, weight) = (function.formula.clone(), function.weight * outer);
                Ok(ScoreFunction { filter: function.filter.plan(job, 0.0)?, formula, weight })
            });
            let functions = functions.collect::<Result<_>>()?;
            plan = matching::function_score(plan, functions, self.blend, job.budget);
        }
        Ok(match self.min_score {
            Some(minimum) => matching::at_least_score(plan, minimum),
            None => plan,
        })
    }
}

impl Nested<'_> {
    fn plan(&self, job: &Job, boost: f32) -> Result<BoxedPlan> {
        let objects = self.inner.plan(job, self.boost_inside(boost))?;
        matching::holders(job, &objects, self.field.id, self.level, self.mode)
    }

    pub(super) fn boost_inside(&self, boost: f32) -> f32 {
        if self.mode == JoinMode::None { 0.0 } else { boost }
    }
}
