//! `match` and its kin: the documents that hold the terms which a text is analysed into. On a field
//! that is not analysed, they are `term` queries.

use serde::Deserialize;

use super::FieldQuery;
use super::fuzzy::{Fuzziness, FuzzyOptions, MaxExpansions};
use super::minimum_should_match::MinimumShouldMatch;
use super::resolver::{Field, Resolver};
use super::syntax::{Loose, Scalar};
use super::text::{Form, Operator, TextSearch, ZeroTerms};
use crate::error::{Error, Result};
use crate::search::criterion::{Criterion, Rewrite};

/// Some or all of the terms, in any order.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MatchQuery {
    pub query: Scalar,
    analyzer: Option<String>,
    #[serde(default)]
    operator: Loose<Operator>,
    minimum_should_match: Option<Loose<MinimumShouldMatch>>,
    #[serde(default)]
    pub zero_terms_query: Loose<ZeroTerms>,
    pub lenient: Option<Loose<bool>>,
    pub fuzziness: Option<Fuzziness>,
    #[serde(default)]
    prefix_length: Loose<usize>,
    #[serde(default)]
    max_expansions: MaxExpansions,
    fuzzy_transpositions: Option<Loose<bool>>,
    fuzzy_rewrite: Option<Loose<Rewrite>>,
    auto_generate_synonyms_phrase_query: Option<Loose<bool>>,
}

impl MatchQuery {
    pub fn search(&self, form: Form, resolver: &Resolver) -> Result<TextSearch<'_>> {
        Ok(TextSearch {
            form,
            analyzer: resolver.analyzer(self.analyzer.as_deref())?,
            operator: self.operator.0,
            minimum_should_match: self.minimum_should_match.as_ref().map(|rule| &rule.0),
            slop: 0,
            fuzziness: self.fuzziness,
            fuzzy: FuzzyOptions {
                prefix_length: self.prefix_length,
                max_expansions: self.max_expansions,
                transpositions: self.fuzzy_transpositions,
                rewrite: self.fuzzy_rewrite,
            },
            splits_synonyms: self.auto_generate_synonyms_phrase_query.is_some_and(|it| !it.0),
            lenient: self.lenient.is_some_and(|lenient| lenient.0),
        })
    }
}

impl FieldQuery for MatchQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let search = self.search(Form::Terms, resolver)?;
        in_field(&search, resolver, field, &self.query, self.zero_terms_query.0)
    }
}

/// A `match` whose last term is a prefix.
#[derive(Deserialize)]
pub(super) struct BoolPrefixQuery(MatchQuery);

impl FieldQuery for BoolPrefixQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let search = self.0.search(Form::BoolPrefix, resolver)?;
        in_field(&search, resolver, field, &self.0.query, self.0.zero_terms_query.0)
    }
}

/// The terms in their order, give or take `slop` moves.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PhraseQuery {
    query: Scalar,
    analyzer: Option<String>,
    #[serde(default)]
    slop: Loose<u32>,
    #[serde(default)]
    zero_terms_query: Loose<ZeroTerms>,
    max_expansions: Option<MaxExpansions>,
}

impl PhraseQuery {
    fn resolve_as<'a>(
        &self,
        form: Form,
        field: &str,
        resolver: &Resolver<'a, '_>,
    ) -> Result<Criterion<'a>> {
        let analyzer = resolver.analyzer(self.analyzer.as_deref())?;
        let mut search = TextSearch { form, analyzer, slop: self.slop.0, ..TextSearch::default() };
        search.fuzzy.max_expansions = self.max_expansions.unwrap_or_default();
        in_field(&search, resolver, field, &self.query, self.zero_terms_query.0)
    }
}

impl FieldQuery for PhraseQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        if self.max_expansions.is_some() {
            return Err(Error::illegal_argument(
                "[match_phrase] query does not support [max_expansions]",
            ));
        }
        self.resolve_as(Form::Phrase, field, resolver)
    }
}

/// A phrase whose last term is a prefix.
#[derive(Deserialize)]
pub(super) struct PhrasePrefixQuery(PhraseQuery);

impl FieldQuery for PhrasePrefixQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        self.0.resolve_as(Form::PhrasePrefix, field, resolver)
    }
}

fn in_field<'a>(
    search: &TextSearch,
    resolver: &Resolver<'a, '_>,
    name: &str,
    text: &Scalar,
    zero_terms: ZeroTerms,
) -> Result<Criterion<'a>> {
    let found = match resolver.field(name)? {
        Field::Unmapped => Some(Criterion::Nothing),
        field => search.in_each(resolver, &[(field, 1.0)], &text.0, 0.0)?,
    };
    Ok(found.unwrap_or_else(|| zero_terms.criterion()))
}
