//! `match_phrase`: the documents that hold a text's terms in its order, give or take `slop` moves.

use serde::Deserialize;

use super::Planner;
use super::match_text::{AnalyzerName, ZeroTerms, analyse};
use super::syntax::{Boost, FieldQuery, Loose, Scalar};
use super::term::exact_value;
use crate::error::{ErrorKind, Result};
use crate::mapping::Storage;
use crate::search::matching::{self, BoxedPlan};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MatchPhraseQuery {
    query: Scalar,
    #[serde(default)]
    slop: Loose<u32>,
    analyzer: Option<AnalyzerName>,
    #[serde(default)]
    zero_terms_query: Loose<ZeroTerms>,
    #[serde(default)]
    boost: Boost,
}

impl FieldQuery for MatchPhraseQuery {
    const NAME: &'static str = "match_phrase";
    const SHORT_FOR: Option<&'static str> = Some("query");
}

impl MatchPhraseQuery {
    pub fn plan(&self, field: &str, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        let (field, boost) = (planner.field(field)?, self.boost.times(boost)?);
        let Some((field, tokens)) = analyse(planner, field, self.analyzer, &self.query)? else {
            return exact_value(planner, field, &self.query, boost);
        };
        match &tokens[..] {
            [] => Ok(self.zero_terms_query.0.plan(boost)),
            [only] => matching::term(planner.shard, field, &only.text, boost),
            _ if field.storage() != Storage::Text => Err(ErrorKind::QueryShard.because(format!(
                "failed to create query: a phrase needs positions, and [{}] has none",
                field.name
            ))),
            _ => matching::phrase(planner.shard, field.id, &tokens, self.slop.0, boost),
        }
    }
}
