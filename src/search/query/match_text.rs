//! `match`: the documents that hold some or all of the terms that a text is analysed into. On a
//! field that is not analysed, it is a `term` query.

use std::str::FromStr;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::minimum_should_match::MinimumShouldMatch;
use super::planner::{Field, Planner};
use super::syntax::{Boost, FieldQuery, Loose, Scalar};
use super::term::exact_value;
use crate::analysis::{Analyzer, Token};
use crate::error::{ErrorKind, Result};
use crate::mapping::{MappedField, Storage};
use crate::search::matching::{self, BoxedPlan};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MatchQuery {
    query: Scalar,
    #[serde(default)]
    operator: Loose<Operator>,
    minimum_should_match: Option<Loose<MinimumShouldMatch>>,
    analyzer: Option<AnalyzerName>,
    #[serde(default)]
    zero_terms_query: Loose<ZeroTerms>,
    /// A value that doesn't fit the field's type matches nothing, and is no error.
    #[serde(default)]
    lenient: Loose<bool>,
    #[serde(default)]
    boost: Boost,
    // Clients always send these, which only matter with fuzziness or synonyms.
    #[serde(default, rename = "prefix_length")]
    _prefix_length: IgnoredAny,
    #[serde(default, rename = "max_expansions")]
    _max_expansions: IgnoredAny,
    #[serde(default, rename = "fuzzy_transpositions")]
    _fuzzy_transpositions: IgnoredAny,
    #[serde(default, rename = "auto_generate_synonyms_phrase_query")]
    _synonym_phrases: IgnoredAny,
}

impl FieldQuery for MatchQuery {
    const NAME: &'static str = "match";
    const SHORT_FOR: Option<&'static str> = Some("query");
}

impl MatchQuery {
    pub fn plan(&self, field: &str, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        let (field, boost) = (planner.field(field)?, self.boost.times(boost)?);
        match self.plan_strictly(field, planner, boost) {
            Err(error) if self.lenient.0 && error.kind() == ErrorKind::QueryShard => {
                Ok(matching::nothing())
            }
            planned => planned,
        }
    }

    fn plan_strictly(&self, field: Field<'_>, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        let Some((field, tokens)) = analyse(planner, field, self.analyzer, &self.query)? else {
            return exact_value(planner, field, &self.query, boost);
        };
        let asked =
            |optional| self.minimum_should_match.as_ref().map_or(0, |rule| rule.0.of(optional));
        let minimum = match (tokens.len(), self.operator.0) {
            (0, _) => return Ok(self.zero_terms_query.0.plan(boost)),
            (1, _) => 1,
            (count, Operator::Or) => asked(count).max(1),
            // No term is optional then, so none can meet a minimum.
            (_, Operator::And) if asked(0) > 0 => return Ok(matching::nothing()),
            (count, Operator::And) => count,
        };
        let terms =
            tokens.iter().map(|token| matching::term(planner.shard, field, &token.text, boost));
        Ok(matching::at_least(minimum, terms.collect::<Result<_>>()?))
    }
}

/// `None` where the value is to be taken whole.
pub(super) fn analyse<'a>(
    planner: &Planner,
    field: Field<'a>,
    requested: Option<AnalyzerName>,
    text: &Scalar,
) -> Result<Option<(&'a MappedField, Vec<Token>)>> {
    let Field::Mapped(field) = field else {
        return Ok(None);
    };
    let analyzer = match (field.storage(), requested) {
        (Storage::Text | Storage::Keyword, Some(AnalyzerName::Standard)) => {
            Some(Analyzer::Standard)
        }
        _ => field.analyzer(),
    };
    let Some(analyzer) = analyzer else {
        return Ok(None);
    };
    field.require_searchable()?;
    let tokens = analyzer.tokens(&text.text());
    planner.spend_clauses(tokens.len().saturating_sub(1))?;
    Ok(Some((field, tokens)))
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AnalyzerName {
    Standard,
}

#[derive(Clone, Copy, Debug, Default)]
enum Operator {
    #[default]
    Or,
    And,
}

impl FromStr for Operator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Operator, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "or" => Ok(Operator::Or),
            "and" => Ok(Operator::And),
            _ => Err("[operator] is [or] or [and]"),
        }
    }
}

/// What a text without terms matches.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum ZeroTerms {
    #[default]
    None,
    All,
}

impl ZeroTerms {
    pub fn plan(self, boost: f32) -> BoxedPlan {
        match self {
            ZeroTerms::None => matching::nothing(),
            ZeroTerms::All => matching::constant_score(matching::everything(), boost),
        }
    }
}

impl FromStr for ZeroTerms {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ZeroTerms, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "none" => Ok(ZeroTerms::None),
            "all" => Ok(ZeroTerms::All),
            _ => Err("[zero_terms_query] is [none] or [all]"),
        }
    }
}
