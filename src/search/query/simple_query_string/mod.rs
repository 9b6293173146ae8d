//! `simple_query_string`: a small syntax for search boxes, in which nothing is a syntax error.
//!
//! Operators bind from left to right: `a | b + c` means `(a | b) + c`.

mod parser;

use serde::Deserialize;
use serde_json::Value;

use self::parser::{Flags, Item, Operand};
use super::across_fields::AcrossFields;
use super::field_list::{FieldList, Target};
use super::fuzzy::{Fuzziness, FuzzyOptions, MaxExpansions};
use super::minimum_should_match::MinimumShouldMatch;
use super::resolver::{MAX_DEPTH, too_deep};
use super::syntax::{Loose, Scalar};
use super::text::{Form, Operator, TextSearch};
use super::{QueryType, Resolver};
use crate::error::Result;
use crate::search::criterion::{Bool, Criterion, Rewrite};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SimpleQueryStringQuery {
    query: Scalar,
    #[serde(default)]
    fields: FieldList,
    #[serde(default)]
    flags: Loose<Flags>,
    #[serde(default)]
    default_operator: Loose<Operator>,
    minimum_should_match: Option<Loose<MinimumShouldMatch>>,
    lenient: Option<Loose<bool>>,
    analyzer: Option<String>,
    #[serde(default)]
    analyze_wildcard: Loose<bool>,
    quote_field_suffix: Option<String>,
    auto_generate_synonyms_phrase_query: Option<Loose<bool>>,
    #[serde(default)]
    fuzzy_prefix_length: Loose<usize>,
    #[serde(default)]
    fuzzy_max_expansions: MaxExpansions,
    fuzzy_transpositions: Option<Loose<bool>>,
}

impl QueryType for SimpleQueryStringQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let (text, fields) = (self.query.text(), self.fields.or_default(resolver)?);
        if text.trim() == "*" {
            return Ok(Criterion::Everything);
        }
        let search = TextSearch {
            analyzer: resolver.analyzer(self.analyzer.as_deref())?,
            operator: self.default_operator.0,
            fuzzy: FuzzyOptions {
                prefix_length: self.fuzzy_prefix_length,
                max_expansions: self.fuzzy_max_expansions,
                transpositions: self.fuzzy_transpositions,
                rewrite: None,
            },
            splits_synonyms: self.auto_generate_synonyms_phrase_query.is_some_and(|it| !it.0),
            lenient: self.lenient.map_or_else(|| fields.has_every_field(), |lenient| lenient.0),
            ..TextSearch::default()
        };
        let targets = fields.targets(resolver, None)?;
        let interpreter = Interpreter {
            across: AcrossFields { resolver, search: &search, targets: &targets, tie_breaker: 1.0 },
            quoted: fields.targets(resolver, self.quote_field_suffix.as_deref())?,
            analyses_prefixes: self.analyze_wildcard.0,
        };
        let found = interpreter.group(&parser::parse(&text, self.flags.0)?)?;
        let mut criterion = found.map_or(Criterion::Nothing, |tree| tree.criterion);
        if let Some(rule) = &self.minimum_should_match {
            rule.0.apply(&mut criterion);
        }
        Ok(criterion)
    }
}

struct Interpreter<'a, 'b> {
    across: AcrossFields<'a, 'b>,
    /// The fields for phrases.
    quoted: Vec<Target<'a>>,
    analyses_prefixes: bool,
}

struct Tree<'a> {
    criterion: Criterion<'a>,
    /// Each change of operator adds a level.
    depth: usize,
}

impl<'a> Interpreter<'a, '_> {
    /// An operand without terms is left out, and leaves its operator to the next.
    fn group(&self, items: &[Item]) -> Result<Option<Tree<'a>>> {
        let (mut run, mut depth) = (Vec::new(), 0);
        let (mut run_operator, mut pending) = (None, None);
        for item in items {
            let (operand, is_negated) = match item {
                Item::Operator(operator) if !run.is_empty() => {
                    pending = pending.or(Some(*operator));
                    continue;
                }
                Item::Operator(_) | Item::Empty => {
                    pending = None;
                    continue;
                }
                Item::Operand { operand, is_negated } => (operand, *is_negated),
            };
            let Some(tree) = self.operand(operand)? else { continue };
            if !run.is_empty() {
                let operator = pending.take().unwrap_or(self.across.search.operator);
                if let Some(earlier) = run_operator.replace(operator).filter(|&it| it != operator) {
                    (run, depth) = (vec![earlier.join(run)], depth + 1);
                }
            }
            depth = depth.max(tree.depth + 1);
            if depth > MAX_DEPTH {
                return Err(too_deep());
            }
            run.push(if is_negated { all_but(tree.criterion) } else { tree.criterion });
        }
        let criterion = match run_operator {
            Some(operator) => Some(operator.join(run)),
            None => run.pop(),
        };
        Ok(criterion.map(|criterion| Tree { criterion, depth }))
    }

    fn operand(&self, operand: &Operand) -> Result<Option<Tree<'a>>> {
        let AcrossFields { resolver, search, targets, tie_breaker } = self.across;
        let found = match operand {
            Operand::Group(items) => return self.group(items),
            Operand::Word(text) => {
                search.in_each(resolver, targets, &Value::from(&text[..]), tie_breaker)
            }
            Operand::Phrase(text, slop) => {
                let search = TextSearch { form: Form::Phrase, slop: *slop, ..search.clone() };
                search.in_each(resolver, &self.quoted, &Value::from(&text[..]), 0.0)
            }
            Operand::Prefix(text) => {
                self.across.prefix(text, self.analyses_prefixes, Rewrite::Constant)
            }
            Operand::Fuzzy(text, edits) => self.across.fuzzy(text, Fuzziness::exactly(*edits)),
        };
        Ok(found?.map(|criterion| Tree { criterion, depth: 0 }))
    }
}

fn all_but(excluded: Criterion<'_>) -> Criterion<'_> {
    Criterion::Bool(Bool {
        should: vec![Criterion::Everything],
        must_not: vec![excluded],
        ..Bool::default()
    })
}
