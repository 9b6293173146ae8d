//! What queries need from an index to become criteria: its fields, and criteria for their values.

use std::cell::Cell;
use std::sync::Arc;

use serde_json::Value;

use super::syntax::Scalar;
use crate::analysis::Analyzer;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{FieldType, MappedField, Matching};
use crate::search::Job;
use crate::search::criterion::{Criterion, MAX_CLAUSES, Rewrite, too_many_clauses};
use crate::search::matching::TermPattern;
use crate::search::view::Level;
use crate::wildcard;

/// Of queries within queries, and of groups within a query string.
pub(super) const MAX_DEPTH: usize = 40;

/// Elasticsearch can search these. To call them unmapped would give a wrong answer silently.
const UNSEARCHABLE_METADATA: [&str; 7] =
    ["_seq_no", "_primary_term", "_version", "_source", "_field_names", "_tier", "_doc_count"];

pub(super) struct Resolver<'a, 'j> {
    pub job: &'j Job<'a>,
    /// Of the query that is being resolved.
    pub level: Cell<Level>,
    depth: Cell<usize>,
    clauses: Cell<usize>,
}

/// What a name in a query stands for.
#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Mapped(&'a MappedField),
    Id,
    Index,
    Routing,
    /// No document has it, so nothing matches.
    Unmapped,
}

impl<'a, 'j> Resolver<'a, 'j> {
    pub fn new(job: &'j Job<'a>, level: Level) -> Resolver<'a, 'j> {
        Resolver { job, level: Cell::new(level), depth: Cell::new(0), clauses: Cell::new(0) }
    }

    /// Resolves a query within the current one. One that made no clause counts as one.
    pub fn deeper(&self, resolve: &dyn Fn() -> Result<Criterion<'a>>) -> Result<Criterion<'a>> {
        if self.depth.replace(self.depth.get() + 1) == MAX_DEPTH {
            return Err(too_deep());
        }
        let clauses_before = self.clauses.get();
        let criterion = resolve()?;
        self.depth.set(self.depth.get() - 1);
        self.spend_clauses(usize::from(self.clauses.get() == clauses_before))?;
        Ok(criterion)
    }

    pub fn spend_clauses(&self, count: usize) -> Result<()> {
        self.clauses.set(self.clauses.get() + count);
        if self.clauses.get() > MAX_CLAUSES {
            return Err(too_many_clauses());
        }
        self.job.budget.check()
    }

    /// `what` is the start of a sentence, such as `[fuzzy] queries`.
    pub fn allow_expensive(&self, what: &str, advice: &str) -> Result<()> {
        if self.job.limits().allows_expensive_queries {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "{what} cannot be executed when 'search.allow_expensive_queries' is set to false.{advice}"
        )))
    }

    pub fn field(&self, name: &str) -> Result<Field<'a>> {
        Ok(match (name, self.job.mapping().field(name)) {
            (_, Some(field)) => Field::Mapped(field),
            ("_id", _) => Field::Id,
            ("_index", _) => Field::Index,
            ("_routing", _) => Field::Routing,
            _ if UNSEARCHABLE_METADATA.contains(&name) => {
                return Err(Error::unsupported(format!("this query on [{name}]")));
            }
            _ => Field::Unmapped,
        })
    }

    pub fn analyzer(&self, name: Option<&str>) -> Result<Option<Arc<Analyzer>>> {
        name.map(|name| self.job.settings().analysis().analyzer(name)).transpose()
    }

    /// A keyword's normalizer applies even to queries that are not analysed.
    pub fn as_indexed(&self, field: Field, text: &str) -> Result<String> {
        match field {
            Field::Mapped(field) if field.normalizer_name().is_some() => {
                field.normalize(text, self.job.settings())
            }
            _ => Ok(text.to_owned()),
        }
    }

    /// Text and booleans are scored by BM25, and keywords if their mapping asks for it. Any other
    /// match scores its boost.
    pub fn exact_value(&self, field: Field<'a>, value: &Value) -> Result<Criterion<'a>> {
        let criterion = match field {
            Field::Mapped(field) => match (self.matching(field, value)?, field.field_type()) {
                (Matching::Term(term), FieldType::Keyword) if !field.uses_similarity() => {
                    Criterion::term(field, term).constant()
                }
                (Matching::Term(term), _) => Criterion::term(field, term),
                (Matching::Numbers(stored), FieldType::Boolean) => {
                    Criterion::Flag(field, stored.contains(&1))
                }
                (wanted, _) => Criterion::Values(field, vec![wanted]),
            },
            _ => self.any_value(field, std::slice::from_ref(value))?,
        };
        self.spend_clauses(1).map(|()| criterion)
    }

    pub fn any_value(&self, field: Field<'a>, values: &[Value]) -> Result<Criterion<'a>> {
        let mut texts = values.iter().map(Scalar::text_of);
        Ok(match field {
            Field::Mapped(field) => {
                self.job.budget.spend(values.len() * size_of::<Matching>())?;
                let wanted = values.iter().map(|value| self.matching(field, value));
                Criterion::Values(field, wanted.collect::<Result<_>>()?)
            }
            Field::Id => Criterion::Ids(texts.collect()),
            Field::Routing => Criterion::Routings(Some(texts.collect())),
            Field::Index => all_or_nothing(
                texts.any(|asked| self.index_names().any(|name| wildcard::matches(&asked, name))),
            ),
            Field::Unmapped => Criterion::Nothing,
        })
    }

    fn matching(&self, field: &MappedField, value: &Value) -> Result<Matching> {
        Ok(match field.term(value, &self.job.now)? {
            Matching::Term(term) if field.normalizer_name().is_some() => {
                Matching::Term(field.normalize(&term, self.job.settings())?)
            }
            wanted => wanted,
        })
    }

    /// The terms that fit the pattern which `build` makes. `kind` is the type of the query.
    pub fn pattern(
        &self,
        field: Field<'a>,
        kind: &str,
        rewrite: Rewrite,
        build: &dyn Fn() -> Result<TermPattern>,
    ) -> Result<Criterion<'a>> {
        let field = match field {
            Field::Mapped(field) if field.has_plain_terms() => field,
            Field::Mapped(field) => {
                return Err(unfit(format!(
                    "Can only use {kind} queries on keyword and text fields - not on [{}] which is of type [{}]",
                    field.name,
                    field.field_type().name()
                )));
            }
            Field::Index => {
                let pattern = build()?;
                return Ok(all_or_nothing(
                    self.index_names().any(|name| pattern.matches(name.as_bytes())),
                ));
            }
            Field::Id | Field::Routing => {
                return Err(unfit(format!("{kind} queries do not work on [_id] and [_routing]")));
            }
            Field::Unmapped => return Ok(Criterion::Nothing),
        };
        field.require_searchable()?;
        match kind {
            "term" => {}
            "prefix" => self.allow_expensive(
                "[prefix] queries",
                " For optimised prefix queries on text fields please enable [index_prefixes].",
            )?,
            _ => self.allow_expensive(&format!("[{kind}] queries"), "")?,
        }
        self.spend_clauses(1)?;
        let pattern = build()?;
        self.job.budget.spend(pattern.bytes())?;
        Ok(Criterion::Pattern(field, Arc::new(pattern), rewrite))
    }

    fn index_names(&self) -> impl Iterator<Item = &str> {
        let config = &self.job.shard.config;
        config.other_names.iter().chain([&config.index_name]).map(|name| &**name)
    }
}

fn all_or_nothing<'a>(matches: bool) -> Criterion<'a> {
    if matches { Criterion::Everything } else { Criterion::Nothing }
}

pub(super) fn too_deep() -> Error {
    Error::illegal_argument(format!(
        "the query is nested too deeply: its maximum nested depth is [{MAX_DEPTH}]"
    ))
}

/// Refuses a query that does not suit its field. Only this kind of error is excused by `lenient`.
pub(super) fn unfit(reason: String) -> Error {
    ErrorKind::QueryShard.because(format!("failed to create query: {reason}"))
}

pub(super) fn excuse(lenient: bool, resolved: Result<Criterion<'_>>) -> Result<Criterion<'_>> {
    match resolved {
        Err(error) if lenient && error.kind() == ErrorKind::QueryShard => Ok(Criterion::Nothing),
        resolved => resolved,
    }
}
