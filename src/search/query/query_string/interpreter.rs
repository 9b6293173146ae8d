//! Gives a parsed query string its meaning in one index.

use std::ops::Bound;

use serde_json::Value;

use super::QueryStringQuery;
use super::parser::{Body, Clause, Modifier};
use crate::error::Result;
use crate::mapping::{FieldType, RangeRequest, Relation};
use crate::search::criterion::{Bool, Criterion};
use crate::search::matching::RegexpOptions;
use crate::search::query::across_fields::AcrossFields;
use crate::search::query::exists::exists;
use crate::search::query::field_list::{FieldList, is_every_field};
use crate::search::query::multi_match::Combination;
use crate::search::query::resolver::{Field, Resolver, unfit};
use crate::search::query::text::{Form, Operator, TextSearch};
use crate::search::query::{patterns, range};

/// `None` stands for a part in which analysis found no term. It is left out.
type Found<'a> = Result<Option<Criterion<'a>>>;

pub(super) struct Interpreter<'a, 'b> {
    pub options: &'b QueryStringQuery,
    pub resolver: &'b Resolver<'a, 'b>,
    /// For the clauses that name none.
    pub fields: FieldList,
    pub combination: Combination,
    pub search: TextSearch<'b>,
}

impl<'a> Interpreter<'a, '_> {
    /// `field` is the one that the group stands behind.
    pub fn group(&self, clauses: &[Clause], field: Option<&str>) -> Found<'a> {
        if let [only @ Clause { modifier: None, .. }] = clauses {
            return self.clause(only, field);
        }
        let by_default = (self.search.operator == Operator::And).then_some(Modifier::Required);
        let mut parts: Vec<(Option<Modifier>, Criterion)> = Vec::new();
        for clause in clauses {
            if let Some((previous @ (None | Some(Modifier::Required)), _)) = parts.last_mut() {
                match clause.conjunction {
                    Some(Operator::And) => *previous = Some(Modifier::Required),
                    Some(Operator::Or) if by_default.is_some() => *previous = None,
                    _ => {}
                }
            }
            let modifier = match (clause.modifier, clause.conjunction) {
                (Some(Modifier::Prohibited), _) => clause.modifier,
                (_, Some(Operator::And)) => Some(Modifier::Required),
                (_, Some(Operator::Or)) if by_default.is_some() => None,
                (own, _) => own.or(by_default),
            };
            match (self.clause(clause, field)?, &clause.body) {
                (Some(Criterion::Bool(words)), Body::Words(_)) => {
                    parts.extend(
                        words.must.into_iter().chain(words.should).map(|word| (modifier, word)),
                    );
                }
                (found, _) => parts.extend(found.map(|criterion| (modifier, criterion))),
            }
        }
        Ok((!parts.is_empty()).then(|| combine(parts)))
    }

    fn clause(&self, clause: &Clause, outer_field: Option<&str>) -> Found<'a> {
        let field = clause.field.as_deref().or(outer_field);
        let found = match (&clause.body, field) {
            (Body::Group(clauses), _) => self.group(clauses, field)?,
            (Body::Word(name) | Body::Words(name) | Body::Phrase(name, _), Some("_exists_")) => {
                Some(exists(self.resolver, name)?)
            }
            (Body::Wildcard(pattern), _) if pattern == "*" => self.any_value(field)?,
            (body, _) => self.leaf(body, field)?,
        };
        Ok(found.map(|criterion| criterion.boosted(clause.boost)))
    }

    fn any_value(&self, field: Option<&str>) -> Found<'a> {
        match field.or(self.options.default_field.as_deref()) {
            Some(name) if !is_every_field(name) => exists(self.resolver, name).map(Some),
            None if !self.fields.has_every_field() => {
                let targets = self.fields.targets(self.resolver, None)?;
                self.across(&targets).each(&|field| match field {
                    Field::Mapped(field) => exists(self.resolver, &field.name).map(Some),
                    _ => Ok(Some(Criterion::Everything)),
                })
            }
            _ => Ok(Some(Criterion::Everything)),
        }
    }

    fn leaf(&self, body: &Body, field: Option<&str>) -> Found<'a> {
        let (options, resolver) = (self.options, self.resolver);
        let named = field.map(FieldList::of);
        let suffix =
            options.quote_field_suffix.as_deref().filter(|_| matches!(body, Body::Phrase(..)));
        let targets = named.as_ref().unwrap_or(&self.fields).targets(resolver, suffix)?;
        // No word suits the types of all fields.
        let lenient =
            self.search.lenient || (options.lenient.is_none() && field.is_some_and(is_every_field));
        let search = TextSearch { lenient, ..self.search.clone() };
        let across = AcrossFields { search: &search, ..self.across(&targets) };
        let rewrite = options.rewrite.0;
        match body {
            Body::Group(clauses) => self.group(clauses, field),
            Body::Word(text) | Body::Words(text) => self.words(&across, text),
            Body::Phrase(text, slop) => {
                let analyzer = resolver
                    .analyzer(options.quote_analyzer.as_deref())?
                    .or(search.analyzer.clone());
                let slop = slop.unwrap_or(search.slop);
                let search = TextSearch { form: Form::Phrase, analyzer, slop, ..search.clone() };
                let tie_breaker = options.tie_breaker.unwrap_or_default().0;
                search.in_each(resolver, &targets, &Value::from(&text[..]), tie_breaker)
            }
            Body::Fuzzy(text, edits) => across.fuzzy(text, edits.unwrap_or(options.fuzziness)),
            Body::Prefix(text) => across.prefix(text, options.analyze_wildcard.0, rewrite),
            Body::Wildcard(source) => {
                if source.starts_with(['*', '?'])
                    && options.allow_leading_wildcard.is_some_and(|it| !it.0)
                {
                    return Err(unfit(
                        "'*' or '?' not allowed as first character in a wildcard".into(),
                    ));
                }
                across.each(&|field| {
                    let build =
                        || patterns::wildcard(source, false, &|text| across.normalize(field, text));
                    resolver.pattern(field, "wildcard", rewrite, &build).map(Some)
                })
            }
            Body::Regexp(source) => {
                let max_states =
                    options.max_determinized_states.map_or(RegexpOptions::MAX_STATES, |it| it.0);
                let syntax = RegexpOptions { max_states, ..RegexpOptions::default() };
                across.each(&|field| {
                    let source = across.normalize(field, source)?;
                    patterns::regexp(resolver, field, &source, syntax, rewrite).map(Some)
                })
            }
            Body::Range(lower, upper) => self.range(
                &across,
                lower.as_ref().map(|it| &it[..]),
                upper.as_ref().map(|it| &it[..]),
            ),
        }
    }

    fn words(&self, across: &AcrossFields<'a, '_>, text: &str) -> Found<'a> {
        use Bound::{Excluded, Included, Unbounded};
        let after = |sign| text.strip_prefix(sign).filter(|rest: &&str| !rest.is_empty());
        let lower = after(">=").map(Included).or(after(">").map(Excluded));
        let upper = after("<=").map(Included).or(after("<").map(Excluded));
        if lower.is_some() || upper.is_some() {
            return self.range(across, lower.unwrap_or(Unbounded), upper.unwrap_or(Unbounded));
        }
        if let [(Field::Mapped(field), _)] = across.targets
            && matches!(field.field_type(), FieldType::Date(..))
            && self.options.time_zone.is_some()
        {
            return self.range(across, Included(text), Included(text));
        }
        self.combination.search(across.search, self.resolver, across.targets, &Value::from(text))
    }

    fn range(
        &self,
        across: &AcrossFields<'a, '_>,
        lower: Bound<&str>,
        upper: Bound<&str>,
    ) -> Found<'a> {
        across.each(&|field| {
            let normalize = |bound: Bound<&str>| match bound {
                Bound::Included(text) | Bound::Excluded(text) => {
                    across.normalize(field, text).map(|text| bound.map(|_| Value::from(text)))
                }
                Bound::Unbounded => Ok(Bound::Unbounded),
            };
            let (lower, upper) = (normalize(lower)?, normalize(upper)?);
            let request = RangeRequest {
                lower: lower.as_ref(),
                upper: upper.as_ref(),
                format: None,
                time_zone: self.options.time_zone.as_deref(),
                relation: Relation::default(),
            };
            range::between(self.resolver, field, &request).map(Some)
        })
    }

    fn across<'t>(&'t self, targets: &'t [(Field<'a>, f32)]) -> AcrossFields<'a, 't> {
        let tie_breaker = self.combination.tie_breaker();
        AcrossFields { resolver: self.resolver, search: &self.search, targets, tie_breaker }
    }
}

fn combine(parts: Vec<(Option<Modifier>, Criterion<'_>)>) -> Criterion<'_> {
    let mut bool = Bool::default();
    for (modifier, criterion) in parts {
        match modifier {
            None => bool.should.push(criterion),
            Some(Modifier::Required) => bool.must.push(criterion),
            Some(Modifier::Prohibited) => bool.must_not.push(criterion),
        }
    }
    bool.allow_pure_negative();
    Criterion::Bool(bool)
}
