//! The matches of a plan, with scores that functions have changed.

use serde::Deserialize;

use super::adjusted::{Adjuster, Adjustment, adjusted};
use super::formula::{Evaluator, Formula};
use super::{BoxedMatcher, BoxedPlan, DocMask, NO_FLOOR, Scores, WINDOW_DOCS, Window};
use crate::error::{Error, Result};
use crate::search::Budget;
use crate::search::view::SegmentView;

/// How the functions that apply to a document make one factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ScoreMode {
    #[default]
    Multiply,
    Sum,
    Avg,
    First,
    Max,
    Min,
}

/// How that factor meets the query's score.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BoostMode {
    #[default]
    Multiply,
    Replace,
    Sum,
    Avg,
    Max,
    Min,
}

#[derive(Clone, Copy)]
pub(crate) struct Blend {
    pub score_mode: ScoreMode,
    pub boost_mode: BoostMode,
    /// Caps the factor.
    pub max_boost: f32,
}

impl Blend {
    pub const PRODUCT: Blend = Blend {
        score_mode: ScoreMode::Multiply,
        boost_mode: BoostMode::Multiply,
        max_boost: f32::MAX,
    };

    pub const FACTOR_ALONE: Blend = Blend { boost_mode: BoostMode::Replace, ..Blend::PRODUCT };

    fn add(&self, so_far: Option<Factor>, value: f64, weight: f64) -> Factor {
        let Some(Factor { value: old, weights }) = so_far else {
            return Factor { value, weights: weight };
        };
        let value = match self.score_mode {
            ScoreMode::Multiply => old * value,
            ScoreMode::Sum | ScoreMode::Avg => old + value,
            ScoreMode::First => old,
            ScoreMode::Max => old.max(value),
            ScoreMode::Min => old.min(value),
        };
        Factor { value, weights: weights + weight }
    }

    fn score(&self, query: f64, factor: Option<Factor>) -> f32 {
        let factor = match (factor, self.score_mode) {
            (None, _) | (Some(Factor { weights: 0.0, .. }), ScoreMode::Sum | ScoreMode::Avg) => 1.0,
            (Some(factor), ScoreMode::Avg) => factor.value / factor.weights,
            (Some(factor), _) => factor.value,
        };
        let factor = if factor.is_nan() { factor } else { factor.min(self.max_boost.into()) };
        let score = match self.boost_mode {
            BoostMode::Multiply => query * factor,
            BoostMode::Replace => factor,
            BoostMode::Sum => query + factor,
            BoostMode::Avg => (query + factor) / 2.0,
            BoostMode::Max => query.max(factor),
            BoostMode::Min => query.min(factor),
        };
        score as f32
    }
}

#[derive(Clone, Copy)]
struct Factor {
    value: f64,
    weights: f64,
}

pub(crate) struct ScoreFunction {
    /// The documents that it applies to.
    pub filter: BoxedPlan,
    pub formula: Formula,
    pub weight: f32,
}

/// A score that can't be computed fails `budget`.
pub(crate) fn function_score(
    query: BoxedPlan,
    functions: Vec<ScoreFunction>,
    blend: Blend,
    budget: &Budget,
) -> BoxedPlan {
    adjusted(query, Box::new(Functions { functions, blend, budget: budget.clone() }))
}

struct Functions {
    functions: Vec<ScoreFunction>,
    blend: Blend,
    budget: Budget,
}

impl Adjustment for Functions {
    fn open<'a>(&'a self, segment: &'a SegmentView) -> Result<Box<dyn Adjuster + 'a>> {
        let mut open = Vec::with_capacity(self.functions.len());
        for function in self.functions.iter().filter(|it| it.filter.estimate(segment).most > 0) {
            open.push(OpenFunction {
                filter: function.filter.matcher(segment)?,
                evaluator: function.formula.open(segment)?,
                weight: function.weight.into(),
            });
        }
        Ok(Box::new(OpenFunctions { plan: self, open, factors: vec![None; WINDOW_DOCS] }))
    }
}

struct OpenFunctions<'a> {
    plan: &'a Functions,
    open: Vec<OpenFunction<'a>>,
    /// By offset in the window.
    factors: Vec<Option<Factor>>,
}

struct OpenFunction<'a> {
    filter: BoxedMatcher<'a>,
    evaluator: Evaluator<'a>,
    weight: f64,
}

impl Adjuster for OpenFunctions<'_> {
    fn adjust(&mut self, window: Window, docs: &mut DocMask, scores: &mut Scores) {
        let Functions { blend, budget, .. } = self.plan;
        let mut undecided = *docs;
        for function in &mut self.open {
            let mut applies = undecided;
            function.filter.narrow(window, &mut applies, NO_FLOOR);
            applies.for_each(|offset| {
                match (function.evaluator)(window.doc(offset), scores[offset]) {
                    Ok(value) => {
                        let (factor, weight) = (&mut self.factors[offset], function.weight);
                        *factor = Some(blend.add(*factor, value * weight, weight));
                    }
                    Err(error) => budget.fail(error),
                }
            });
            if blend.score_mode == ScoreMode::First {
                undecided &= !applies;
            }
        }
        docs.for_each(|offset| {
            let score = blend.score(scores[offset], self.factors[offset].take());
            if score.is_nan() || score < 0.0 {
                budget.fail(Error::illegal_argument(format!(
                    "[function_score] gave the score [{score}], and a score must not be negative"
                )));
            }
            scores[offset] = if score > 0.0 { score.min(f32::MAX).into() } else { 0.0 };
        });
    }

    fn max_score(&self, _inner: f64) -> f64 {
        f64::INFINITY
    }
}
