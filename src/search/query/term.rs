//! `term`: the documents that hold exactly this value. The value is not analysed.

use serde::Deserialize;

use super::planner::{Field, Planner};
use super::syntax::{Boost, FieldQuery, Loose, Scalar};
use crate::engine::FieldStats;
use crate::error::{Error, Result};
use crate::mapping::{FieldType, MappedField, Matching};
use crate::search::matching::{self, Bm25, BoxedPlan};
use crate::search::view::ShardView;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TermQuery {
    #[serde(alias = "term")]
    value: Scalar,
    #[serde(default)]
    boost: Boost,
    #[serde(default)]
    case_insensitive: Loose<bool>,
}

impl FieldQuery for TermQuery {
    const NAME: &'static str = "term";
    const SHORT_FOR: Option<&'static str> = Some("value");
}

impl TermQuery {
    pub fn plan(&self, field: &str, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        if self.case_insensitive.0 {
            return Err(Error::unsupported("[case_insensitive] in a [term] query"));
        }
        exact_value(planner, planner.field(field)?, &self.value, self.boost.times(boost)?)
    }
}

/// Text, keywords and booleans are scored by BM25. Any other match scores its boost.
pub(super) fn exact_value(
    planner: &Planner,
    field: Field<'_>,
    value: &Scalar,
    boost: f32,
) -> Result<BoxedPlan> {
    let Field::Mapped(field) = field else {
        let filter = planner.any_value(field, std::slice::from_ref(value))?;
        return Ok(matching::constant_score(filter, boost));
    };
    let filter = match field.term(&value.0, planner.now)? {
        Matching::Term(term) => return matching::term(planner.shard, field, &term, boost),
        wanted => planner.any_of(field, vec![wanted])?,
    };
    let score = match field.field_type() {
        FieldType::Boolean if boost > 0.0 => boolean_score(planner.shard, field, &filter, boost)?,
        _ => boost,
    };
    Ok(matching::constant_score(filter, score))
}

/// Elasticsearch indexes a boolean as a term. Here it has only a column, so its statistics are counted.
fn boolean_score(
    shard: &ShardView,
    field: &MappedField,
    matches: &BoxedPlan,
    boost: f32,
) -> Result<f32> {
    let doc_freq = matching::count_with_deleted(shard, matches)?;
    if doc_freq == 0 {
        return Ok(0.0);
    }
    let docs = matching::count_with_deleted(shard, &matching::has_value(shard, field)?)?;
    Ok(Bm25::new(FieldStats { docs, tokens: docs }, [doc_freq], boost).flat_score())
}
