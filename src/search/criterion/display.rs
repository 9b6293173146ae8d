//! Shows a criterion much as Lucene shows its queries.

use std::fmt::{Display, Formatter, Result};
use std::ops::Bound;

use super::{Bool, Criterion, Phrase};
use crate::mapping::{FieldType, MappedField, Matching};
use crate::search::matching::Area;

impl Display for Criterion<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        match self {
            Criterion::Everything => out.write_str("*:*"),
            Criterion::Nothing => out.write_str("MatchNoDocsQuery(\"\")"),
            Criterion::Exists(field) => write!(out, "FieldExistsQuery [field={}]", field.name),
            Criterion::Values(field, wanted) => match &wanted[..] {
                [only] => write!(out, "{}:{}", field.name, values(field, only)),
                _ => {
                    write!(out, "{}:({})", field.name, joined(wanted, " ", |it| values(field, it)))
                }
            },
            Criterion::InArea(field, Area::Circle { center, meters }) => {
                write!(out, "{}:{},{} +/- {meters:?} meters", field.name, center.lat, center.lon)
            }
            Criterion::InArea(field, Area::Box { north_west: from, south_east: to }) => {
                write!(
                    out,
                    "{}:[{} TO {}],[{} TO {}]",
                    field.name, to.lat, from.lat, from.lon, to.lon
                )
            }
            Criterion::Ids(ids) => write!(out, "_id:({})", ids.join(" ")),
            Criterion::Routings(Some(routings)) => write!(out, "_routing:({})", routings.join(" ")),
            Criterion::Routings(None) => out.write_str("_routing:*"),
            Criterion::Constant(inner) => write!(out, "ConstantScore({inner})"),
            Criterion::Term { field, text, .. } => write!(out, "{}:{text}", field.name),
            Criterion::Synonyms(field, terms) => {
                write!(
                    out,
                    "Synonym({})",
                    joined(terms, " ", |term| format!("{}:{term}", field.name))
                )
            }
            Criterion::Phrase(phrase) => phrase.fmt(out),
            Criterion::Flag(field, value) => {
                write!(out, "{}:{}", field.name, if *value { "T" } else { "F" })
            }
            Criterion::Pattern(field, pattern, _) => {
                write!(out, "{}:{}", field.name, pattern.label)
            }
            Criterion::Blended { terms, .. } => {
                let terms = joined(terms, ", ", |(field, text, boost)| match boost {
                    1.0 => format!("{}:{text}", field.name),
                    _ => format!("{}:{text}^{boost:?}", field.name),
                });
                write!(out, "blended(terms:[{terms}])")
            }
            Criterion::Bool(bool) => bool.fmt(out),
            Criterion::BestOf { options, tie_breaker } => {
                write!(out, "({})", joined(options, " | ", as_part))?;
                if *tie_breaker > 0.0 { write!(out, "~{tie_breaker:?}") } else { Ok(()) }
            }
            Criterion::Boosted(inner, boost) => write!(out, "({inner})^{boost:?}"),
            Criterion::Named(_, inner) => inner.fmt(out),
            Criterion::FunctionScore(scoring) => {
                let functions = joined(&scoring.functions, ", ", |function| {
                    format!(
                        "{{filter({}), {}, weight {:?}}}",
                        function.filter, function.formula, function.weight
                    )
                });
                write!(out, "function score ({}, functions: [{functions}])", scoring.query)
            }
            Criterion::Nested(nested) => write!(out, "ToParentBlockJoinQuery ({})", nested.inner),
        }
    }
}

impl Display for Bool<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let groups =
            [("+", &self.must), ("-", &self.must_not), ("", &self.should), ("#", &self.filter)];
        let clauses = groups.iter().flat_map(|(sign, clauses)| {
            clauses.iter().map(move |clause| format!("{sign}{}", as_part(clause)))
        });
        let clauses = clauses.collect::<Vec<_>>().join(" ");
        match self.minimum_should_match {
            0 => out.write_str(&clauses),
            minimum => write!(out, "({clauses})~{minimum}"),
        }
    }
}

impl Display for Phrase<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let paths = joined(&self.paths, " ", |path| {
            let mut words = Vec::new();
            for slot in path {
                words.resize(
                    words.len().max((slot.position - path[0].position) as usize),
                    "?".to_owned(),
                );
                words.push(match &slot.terms[..] {
                    [only] => only.clone(),
                    terms => format!("({})", terms.join(" ")),
                });
            }
            let star = if self.max_expansions.is_some() { "*" } else { "" };
            format!("{}:\"{}{star}\"", self.field.name, words.join(" "))
        });
        if self.paths.len() == 1 {
            out.write_str(&paths)?
        } else {
            write!(out, "({paths})")?
        }
        if self.slop > 0 { write!(out, "~{}", self.slop) } else { Ok(()) }
    }
}

fn as_part(criterion: &Criterion) -> String {
    match criterion {
        Criterion::Bool(bool) => format!("({bool})"),
        Criterion::Named(_, inner) => as_part(inner),
        _ => criterion.to_string(),
    }
}

fn joined<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

fn values(field: &MappedField, matching: &Matching) -> String {
    match matching {
        Matching::Nothing => "[]".to_owned(),
        Matching::Term(term) => term.clone(),
        Matching::Terms(lower, upper) => {
            let text = |bound: &Bound<String>| match bound {
                Bound::Included(term) | Bound::Excluded(term) => term.clone(),
                Bound::Unbounded => "*".to_owned(),
            };
            let open = if matches!(lower, Bound::Excluded(_)) { '{' } else { '[' };
            let close = if matches!(upper, Bound::Excluded(_)) { '}' } else { ']' };
            format!("{open}{} TO {}{close}", text(lower), text(upper))
        }
        Matching::Numbers(range) => {
            let number = |stored: i64| match (stored, field.field_type()) {
                (i64::MIN | i64::MAX, _) => "*".to_owned(),
                (_, FieldType::Number(_)) => field.to_f64(stored).to_string(),
                _ => stored.to_string(),
            };
            format!("[{} TO {}]", number(*range.start()), number(*range.end()))
        }
        Matching::Addresses(range) => {
            format!("[{} TO {}]", range.start().to_canonical(), range.end().to_canonical())
        }
        Matching::Spans(_) => "<ranges>".to_owned(),
    }
}
