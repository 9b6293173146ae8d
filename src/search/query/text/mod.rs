//! Turns a text into a criterion, by way of an analyzer. Every full-text query builds on this.
//!
//! Tokens at one position are synonyms. Where synonyms have several words, the tokens form a graph,
//! and each way through it is an alternative.

mod builder;
mod graph;

use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;

use self::builder::Builder;
use super::field_list::Target;
use super::fuzzy::{Fuzziness, FuzzyOptions};
use super::minimum_should_match::MinimumShouldMatch;
use super::resolver::{Field, Resolver};
use super::syntax::Scalar;
use crate::analysis::Analyzer;
use crate::error::Result;
use crate::search::criterion::{Bool, Criterion};

#[derive(Clone, Default)]
pub(super) struct TextSearch<'q> {
    pub form: Form,
    /// In place of each field's own.
    pub analyzer: Option<Arc<Analyzer>>,
    pub operator: Operator,
    pub minimum_should_match: Option<&'q MinimumShouldMatch>,
    pub slop: u32,
    pub fuzziness: Option<Fuzziness>,
    /// Its `max_expansions` also holds for the prefix that ends a phrase.
    pub fuzzy: FuzzyOptions,
    /// Whether the words of a synonym may stand apart. Otherwise they are a phrase.
    pub splits_synonyms: bool,
    /// A value that doesn't fit a field's type matches nothing, and is no error.
    pub lenient: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Form {
    #[default]
    Terms,
    /// Terms, of which the last is a prefix.
    BoolPrefix,
    Phrase,
    PhrasePrefix,
}

/// Each method gives `None` for a text without terms.
impl TextSearch<'_> {
    /// Searches each field by itself. The best counts, and the others by `tie_breaker`.
    pub fn in_each<'a>(
        &self,
        resolver: &Resolver<'a, '_>,
        targets: &[Target<'a>],
        text: &Value,
        tie_breaker: f32,
    ) -> Result<Option<Criterion<'a>>> {
        let groups =
            targets.iter().map(|target| Ok((self.analyzer_of(resolver, target.0)?, vec![*target])));
        self.in_groups(resolver, groups.collect::<Result<_>>()?, text, tie_breaker)
    }

    /// Searches the fields that share an analyzer as if they were one.
    pub fn across<'a>(
        &self,
        resolver: &Resolver<'a, '_>,
        targets: &[Target<'a>],
        text: &Value,
        tie_breaker: f32,
    ) -> Result<Option<Criterion<'a>>> {
        let mut groups: Vec<Group> = Vec::new();
        for &target in targets {
            let analyzer = self.analyzer_of(resolver, target.0)?;
            let address = |analyzer: &Option<Arc<Analyzer>>| analyzer.as_ref().map(Arc::as_ptr);
            match groups.iter_mut().find(|(other, _)| address(other) == address(&analyzer)) {
                Some((_, members)) => members.push(target),
                None => groups.push((analyzer, vec![target])),
            }
        }
        self.in_groups(resolver, groups, text, tie_breaker)
    }

    fn in_groups<'a>(
        &self,
        resolver: &Resolver<'a, '_>,
        groups: Vec<Group<'a>>,
        text: &Value,
        tie_breaker: f32,
    ) -> Result<Option<Criterion<'a>>> {
        if groups.is_empty() {
            return Ok(Some(Criterion::Nothing));
        }
        let mut options = Vec::new();
        for (analyzer, mut targets) in groups {
            resolver.job.budget.check()?;
            let boost = if let [(_, boost)] = &mut targets[..] {
                std::mem::replace(boost, 1.0)
            } else {
                1.0
            };
            let builder = Builder { search: self, resolver, targets: &targets, tie_breaker };
            let criterion = match analyzer {
                Some(analyzer) => builder.analysed(&analyzer, &Scalar::text_of(text))?,
                None => Some(builder.whole(text)?),
            };
            options.extend(criterion.map(|mut criterion| {
                if let Some(rule) = self.minimum_should_match {
                    rule.apply(&mut criterion);
                }
                criterion.boosted(boost)
            }));
        }
        Ok(Criterion::best_of(options, tie_breaker))
    }

    /// `None` where a value is to be taken whole.
    pub fn analyzer_of(&self, resolver: &Resolver, field: Field) -> Result<Option<Arc<Analyzer>>> {
        let settings = resolver.job.settings();
        match (field, self.form) {
            _ if self.analyzer.is_some() => Ok(self.analyzer.clone()),
            (Field::Mapped(field), Form::Phrase | Form::PhrasePrefix) => {
                field.quote_analyzer(settings)
            }
            (Field::Mapped(field), _) => field.search_analyzer(settings),
            _ => Ok(None),
        }
    }

    /// Applies only those parts of the analysis that change single characters.
    pub fn normalize(&self, resolver: &Resolver, field: Field, text: &str) -> Result<String> {
        match self.analyzer_of(resolver, field)? {
            Some(analyzer) => analyzer.normalize(text),
            None => resolver.as_indexed(field, text),
        }
    }
}

type Group<'a> = (Option<Arc<Analyzer>>, Vec<Target<'a>>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Operator {
    #[default]
    Or,
    And,
}

impl Operator {
    pub fn join(self, clauses: Vec<Criterion<'_>>) -> Criterion<'_> {
        match self {
            Operator::Or => Criterion::any_of(clauses),
            Operator::And => Criterion::Bool(Bool { must: clauses, ..Bool::default() }),
        }
    }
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
#[derive(Clone, Copy, Default)]
pub(super) enum ZeroTerms {
    #[default]
    None,
    All,
}

impl ZeroTerms {
    pub fn criterion<'a>(self) -> Criterion<'a> {
        match self {
            ZeroTerms::None => Criterion::Nothing,
            ZeroTerms::All => Criterion::Everything,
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
