//! What a query means in one index.
//!
//! The many types of query come down to the few kinds of [`Criterion`], much as they come down to
//! Lucene's queries in Elasticsearch. Names have become fields here, texts terms, and dates
//! numbers, but no segment was read yet. A criterion can be planned, explained, shown and taken
//! apart, each in a file of its own.

mod display;
mod expansion;
mod explain;
mod parts;
mod plan;
mod values;
mod wording;

use std::sync::Arc;

pub(super) use self::expansion::{Expansion, Rewrite, too_many_clauses};
pub(super) use self::parts::{Mark, Sought};
pub(super) use self::values::FEW_TERMS;
pub(super) use self::wording::{Phrase, Slot};
use super::InnerHits;
use super::matching::formula::Formula;
use super::matching::{Area, Blend, JoinMode, TermPattern};
use super::view::Level;
use crate::mapping::{MappedField, Matching};

/// The most leaves that one may have. It also bounds the terms that a pattern is expanded into.
pub(super) const MAX_CLAUSES: usize = 4096;

#[derive(Clone)]
pub(super) enum Criterion<'a> {
    // These score their boost.
    Everything,
    Nothing,
    Exists(&'a MappedField),
    /// Any of the values.
    Values(&'a MappedField, Vec<Matching>),
    InArea(&'a MappedField, Area),
    Ids(Vec<String>),
    /// Any of these, or else any at all.
    Routings(Option<Vec<String>>),
    Constant(Box<Criterion<'a>>),

    // These are scored by BM25.
    Term {
        field: &'a MappedField,
        text: String,
        /// In place of its own, where it was blended with others.
        doc_freq: Option<u64>,
    },
    /// Terms that count as one.
    Synonyms(&'a MappedField, Vec<String>),
    Phrase(Phrase<'a>),
    /// The value of a boolean field.
    Flag(&'a MappedField, bool),

    // These become others once the shard's terms are known.
    Pattern(&'a MappedField, Arc<TermPattern>, Rewrite),
    /// Terms in several fields, each with a boost, that count as about equally rare.
    Blended {
        terms: Vec<(&'a MappedField, String, f32)>,
        tie_breaker: f32,
    },

    // These combine others.
    Bool(Bool<'a>),
    BestOf {
        options: Vec<Criterion<'a>>,
        tie_breaker: f32,
    },
    Boosted(Box<Criterion<'a>>, f32),
    Named(&'a str, Box<Criterion<'a>>),
    FunctionScore(Box<FunctionScore<'a>>),
    Nested(Box<Nested<'a>>),
}

/// Without a clause in `must` or `filter`, one in `should` has to match.
#[derive(Clone, Default)]
pub(super) struct Bool<'a> {
    pub must: Vec<Criterion<'a>>,
    pub filter: Vec<Criterion<'a>>,
    pub should: Vec<Criterion<'a>>,
    pub must_not: Vec<Criterion<'a>>,
    pub minimum_should_match: usize,
}

impl Bool<'_> {
    /// Lets `must_not` alone exclude from everything.
    pub fn allow_pure_negative(&mut self) {
        if !self.has_required() && self.should.is_empty() {
            self.filter.push(Criterion::Everything);
        }
    }

    fn has_required(&self) -> bool {
        !self.must.is_empty() || !self.filter.is_empty()
    }

    fn minimum(&self) -> usize {
        self.minimum_should_match.max(usize::from(!self.has_required()))
    }
}

#[derive(Clone)]
pub(super) struct FunctionScore<'a> {
    pub query: Criterion<'a>,
    pub functions: Vec<Function<'a>>,
    pub blend: Blend,
    /// Where a boost around it goes: else to its query.
    pub boosts_functions: bool,
    pub min_score: Option<f32>,
}

#[derive(Clone)]
pub(super) struct Function<'a> {
    pub filter: Criterion<'a>,
    pub formula: Formula,
    pub weight: f32,
}

/// The rows at `level` that hold an object of `field` which meets `inner`.
#[derive(Clone)]
pub(super) struct Nested<'a> {
    pub field: &'a MappedField,
    pub level: Level,
    pub inner: Criterion<'a>,
    pub mode: JoinMode,
    pub inner_hits: Option<&'a InnerHits>,
}

impl<'a> Criterion<'a> {
    pub fn term(field: &'a MappedField, text: String) -> Criterion<'a> {
        Criterion::Term { field, text, doc_freq: None }
    }

    /// Scored by the sum of those that match.
    pub fn any_of(should: Vec<Criterion<'a>>) -> Criterion<'a> {
        Criterion::Bool(Bool { should, ..Bool::default() })
    }

    /// `None` if there is no option.
    pub fn best_of(mut options: Vec<Criterion<'a>>, tie_breaker: f32) -> Option<Criterion<'a>> {
        match options.len() {
            0 | 1 => options.pop(),
            _ => Some(Criterion::BestOf { options, tie_breaker }),
        }
    }

    pub fn constant(self) -> Criterion<'a> {
        Criterion::Constant(Box::new(self))
    }

    pub fn boosted(self, boost: f32) -> Criterion<'a> {
        if boost == 1.0 { self } else { Criterion::Boosted(Box::new(self), boost) }
    }
}
