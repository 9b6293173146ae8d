//! `script` and `script_score`: matches and scores that a script decides.

use serde::Deserialize;

use super::resolver::Resolver;
use super::syntax::Loose;
use super::{Query, QueryType};
use crate::error::Result;
use crate::script::Script;
use crate::search::criterion::{Criterion, Function, FunctionScore};
use crate::search::matching::Blend;
use crate::search::matching::formula::Formula;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptQuery {
    pub script: Script,
}

impl QueryType for ScriptQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        resolver.allow_expensive("[script] queries", "")?;
        let test = Formula::Test(resolver.job.prepare_script(&self.script)?);
        Ok(scored_by(Criterion::Everything, test, Some(1.0)).constant())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptScoreQuery {
    query: Query,
    script: Script,
    min_score: Option<Loose<f32>>,
}

impl QueryType for ScriptScoreQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        resolver.allow_expensive("[script score] queries", "")?;
        let formula = Formula::Script(resolver.job.prepare_script(&self.script)?);
        Ok(scored_by(self.query.resolve_in(resolver)?, formula, self.min_score.map(|it| it.0)))
    }
}

fn scored_by(query: Criterion<'_>, formula: Formula, min_score: Option<f32>) -> Criterion<'_> {
    let functions = vec![Function { filter: Criterion::Everything, formula, weight: 1.0 }];
    let blend = Blend::FACTOR_ALONE;
    let scoring = FunctionScore { query, functions, blend, min_score, boosts_functions: true };
    Criterion::FunctionScore(Box::new(scoring))
}
