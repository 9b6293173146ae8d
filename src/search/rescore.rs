//! `rescore`: a second, costlier query that reorders only a shard's best hits.

use serde::Deserialize;

use super::query::{Loose, Query, one_or_many};
use super::{DocNumber, Explanation, Job, Ranked};
use crate::error::{Error, Result};

const DEFAULT_WINDOW: usize = 10;

#[derive(Default, Deserialize)]
pub(super) struct Rescorers(#[serde(deserialize_with = "one_or_many")] Vec<Rescorer>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a [query]")]
struct Rescorer {
    window_size: Option<Loose<usize>>,
    query: SecondQuery,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a [rescore_query]")]
struct SecondQuery {
    rescore_query: Query,
    query_weight: Option<Loose<f32>>,
    rescore_query_weight: Option<Loose<f32>>,
    #[serde(default)]
    score_mode: ScoreMode,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ScoreMode {
    #[default]
    #[serde(alias = "sum")]
    Total,
    #[serde(alias = "product")]
    Multiply,
    Avg,
    Max,
    Min,
}

/// For each rescorer, the documents that were in its window.
pub(crate) type Windows = Vec<Vec<DocNumber>>;

impl Rescorers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.0.iter().map(|rescorer| &rescorer.query.rescore_query)
    }

    /// How many hits the first query has to find.
    pub fn depth(&self, job: &Job) -> Result<usize> {
        let widest = self.0.iter().map(Rescorer::window).max().unwrap_or(0);
        let limit = job.settings().max_rescore_window;
        if widest > limit {
            return Err(Error::illegal_argument(format!(
                "Rescore window [{widest}] is too large. It must be less than [{limit}]. \
                 [index.max_rescore_window] sets this limit."
            )));
        }
        Ok(widest)
    }

    pub fn apply<'a>(&'a self, job: &Job<'a>, ranked: &mut Ranked) -> Result<Windows> {
        let mut hits = ranked.scored_docs();
        let best_first = |hits: &mut Vec<(DocNumber, f32)>| {
            hits.sort_unstable_by(|left, right| {
                right.1.total_cmp(&left.1).then(left.0.cmp(&right.0))
            });
        };
        let mut windows = Vec::new();
        for rescorer in &self.0 {
            best_first(&mut hits);
            let window: Vec<_> = hits.iter().take(rescorer.window()).map(|hit| hit.0).collect();
            let plan = rescorer.query.rescore_query.plan(job, None, true)?;
            let mut second = job.scores(&plan, &window)?.into_iter();
            for (_, score) in &mut hits {
                *score = rescorer.query.combine(*score, second.next().flatten());
            }
            windows.push(window);
        }
        best_first(&mut hits);
        hits.truncate(job.search.request.depth());
        *ranked = Ranked::by_score(&hits);
        Ok(windows)
    }

    /// Builds on the first query's explanation of `doc`.
    pub fn explain<'a>(
        &'a self,
        job: &Job<'a>,
        windows: &Windows,
        doc: DocNumber,
        mut first: Explanation,
    ) -> Result<Explanation> {
        for (Rescorer { query, .. }, window) in self.0.iter().zip(windows) {
            let second = match window.contains(&doc) {
                true => {
                    query.rescore_query.resolve(job, None)?.explain(job, 1.0, &[doc])?.remove(0)
                }
                false => None,
            };
            let value = query.combine(first.value, second.as_ref().map(|second| second.value));
            let weighted = |score: Explanation, weight: f32, name| {
                let value = score.value * weight;
                let weight = Explanation::new(weight, name, Vec::new());
                Explanation::new(value, "product of:", vec![score, weight])
            };
            let (first_weight, second_weight) = query.weights();
            first = weighted(first, first_weight, "query_weight");
            if let Some(second) = second {
                let parts = vec![first, weighted(second, second_weight, "rescore_query_weight")];
                first = Explanation::new(value, query.score_mode.description(), parts);
            }
        }
        Ok(first)
    }
}

impl Rescorer {
    fn window(&self) -> usize {
        self.window_size.map_or(DEFAULT_WINDOW, |size| size.0)
    }
}

impl SecondQuery {
    fn weights(&self) -> (f32, f32) {
        let weight = |given: Option<Loose<f32>>| given.map_or(1.0, |given| given.0);
        (weight(self.query_weight), weight(self.rescore_query_weight))
    }

    fn combine(&self, first: f32, second: Option<f32>) -> f32 {
        let (first_weight, second_weight) = self.weights();
        let first = first * first_weight;
        let Some(second) = second.map(|second| second * second_weight) else { return first };
        match self.score_mode {
            ScoreMode::Total => first + second,
            ScoreMode::Multiply => first * second,
            ScoreMode::Avg => (first + second) / 2.0,
            ScoreMode::Max => first.max(second),
            ScoreMode::Min => first.min(second),
        }
    }
}

impl ScoreMode {
    fn description(self) -> &'static str {
        match self {
            ScoreMode::Total => "sum of:",
            ScoreMode::Multiply => "product of:",
            ScoreMode::Avg => "avg of:",
            ScoreMode::Max => "max of:",
            ScoreMode::Min => "min of:",
        }
    }
}
