//! `query_string`, which is also what `?q=` sends: Lucene's query syntax.
//!
//! The `lexer` cuts the string into tokens, and the `parser` makes a tree of them, without knowing
//! any index. The `interpreter` gives that tree its meaning in one.

mod interpreter;
mod lexer;
mod parser;

use serde::Deserialize;

use self::interpreter::Interpreter;
use super::field_list::FieldList;
use super::fuzzy::{Fuzziness, FuzzyOptions, MaxExpansions};
use super::minimum_should_match::MinimumShouldMatch;
use super::multi_match::{Combination, Kind};
use super::syntax::{Loose, Scalar, TieBreaker};
use super::text::{Operator, TextSearch};
use super::{QueryType, Resolver};
use crate::error::{Error, Result};
use crate::mapping::parse_time_zone;
use crate::search::criterion::{Criterion, Rewrite};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct QueryStringQuery {
    query: Scalar,
    default_field: Option<String>,
    #[serde(default)]
    fields: FieldList,
    #[serde(default, rename = "type")]
    kind: Kind,
    tie_breaker: Option<TieBreaker>,
    #[serde(default)]
    default_operator: Loose<Operator>,
    minimum_should_match: Option<Loose<MinimumShouldMatch>>,
    lenient: Option<Loose<bool>>,
    /// Whether all of the query is plain words.
    #[serde(default)]
    escape: Loose<bool>,
    time_zone: Option<String>,

    analyzer: Option<String>,
    quote_analyzer: Option<String>,
    quote_field_suffix: Option<String>,
    #[serde(default)]
    phrase_slop: Loose<u32>,
    auto_generate_synonyms_phrase_query: Option<Loose<bool>>,
    enable_position_increments: Option<Loose<bool>>,

    allow_leading_wildcard: Option<Loose<bool>>,
    #[serde(default)]
    analyze_wildcard: Loose<bool>,
    max_determinized_states: Option<Loose<usize>>,
    #[serde(default)]
    rewrite: Loose<Rewrite>,

    /// For a `~` without a number.
    #[serde(default)]
    fuzziness: Fuzziness,
    #[serde(default)]
    fuzzy_prefix_length: Loose<usize>,
    #[serde(default)]
    fuzzy_max_expansions: MaxExpansions,
    fuzzy_transpositions: Option<Loose<bool>>,
    fuzzy_rewrite: Option<Loose<Rewrite>>,
}

impl QueryType for QueryStringQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        if self.enable_position_increments.is_some_and(|enabled| !enabled.0) {
            return Err(Error::unsupported("[enable_position_increments] set to false"));
        }
        self.time_zone.as_deref().map(parse_time_zone).transpose()?;
        let fields = match &self.default_field {
            Some(_) if !self.fields.is_empty() => {
                return Err(Error::validation(
                    "cannot use [fields] parameter in conjunction with [default_field]",
                ));
            }
            Some(name) => FieldList::of(name),
            None => self.fields.or_default(resolver)?,
        };
        let is_lenient = fields.has_every_field() || resolver.job.settings().lenient_query_string;
        let combination = Combination { kind: self.kind, tie_breaker: self.tie_breaker };
        let search = TextSearch {
            form: combination.form(),
            analyzer: resolver.analyzer(self.analyzer.as_deref())?,
            operator: self.default_operator.0,
            slop: self.phrase_slop.0,
            fuzzy: FuzzyOptions {
                prefix_length: self.fuzzy_prefix_length,
                max_expansions: self.fuzzy_max_expansions,
                transpositions: self.fuzzy_transpositions,
                rewrite: self.fuzzy_rewrite,
            },
            splits_synonyms: self.auto_generate_synonyms_phrase_query.is_some_and(|it| !it.0),
            lenient: self.lenient.map_or(is_lenient, |lenient| lenient.0),
            ..TextSearch::default()
        };
        let text =
            if self.escape.0 { lexer::escape(&self.query.text()) } else { self.query.text() };
        let interpreter = Interpreter { options: self, resolver, fields, combination, search };
        let found = interpreter.group(&parser::parse(&text)?, None)?;
        let mut criterion = found.unwrap_or(Criterion::Nothing);
        if let Some(rule) = &self.minimum_should_match {
            rule.0.apply(&mut criterion);
        }
        Ok(criterion)
    }
}
