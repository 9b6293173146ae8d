//! What queries need from a shard to become plans: its fields, and the plans for their values.

use std::cell::Cell;
use std::ops::Bound;

use super::syntax::Scalar;
use crate::error::{Error, Result};
use crate::mapping::{MappedField, Matching};
use crate::search::matching::{self, BoxedPlan};
use crate::search::view::ShardView;
use crate::wildcard;

/// Each query in a request counts, and each term of an analysed text.
const MAX_CLAUSES: usize = 4096;

/// Up to here, keeping a cursor for each term beats listing all of their documents beforehand.
const FEW_TERMS: usize = 16;

/// Elasticsearch can search these. To call them unmapped would give a wrong answer silently.
const UNSEARCHABLE_METADATA: [&str; 8] = [
    "_seq_no",
    "_primary_term",
    "_version",
    "_source",
    "_ignored",
    "_field_names",
    "_tier",
    "_doc_count",
];

pub(super) struct Planner<'a> {
    pub shard: &'a ShardView,
    pub now: i64,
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

impl<'a> Planner<'a> {
    pub fn new(shard: &'a ShardView, now: i64) -> Planner<'a> {
        Planner { shard, now, clauses: Cell::new(0) }
    }

    pub fn spend_clauses(&self, count: usize) -> Result<()> {
        self.clauses.set(self.clauses.get() + count);
        if self.clauses.get() > MAX_CLAUSES {
            return Err(Error::illegal_argument(format!(
                "the query has too many clauses; maxClauseCount is set to {MAX_CLAUSES}"
            )));
        }
        Ok(())
    }

    pub fn field(&self, name: &str) -> Result<Field<'a>> {
        Ok(match (name, self.shard.config.mapping.field(name)) {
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

    /// The documents that have any of `values` in `field`, without scores.
    pub fn any_value(&self, field: Field<'_>, values: &[Scalar]) -> Result<BoxedPlan> {
        let texts = || values.iter().map(Scalar::text).collect::<Vec<_>>();
        match field {
            Field::Mapped(field) => {
                let wanted = values.iter().map(|value| field.term(&value.0, self.now));
                self.any_of(field, wanted.collect::<Result<_>>()?)
            }
            Field::Id => self.any_id(&texts()),
            Field::Routing => self.any_routing(&texts()),
            Field::Index
                if texts()
                    .iter()
                    .any(|name| wildcard::matches(name, &self.shard.config.index_name)) =>
            {
                Ok(matching::everything())
            }
            Field::Index | Field::Unmapped => Ok(matching::nothing()),
        }
    }

    /// The documents that have a stored value which any of `wanted` asks for, without scores.
    pub fn any_of(&self, field: &MappedField, wanted: Vec<Matching>) -> Result<BoxedPlan> {
        let (mut terms, mut numbers, mut addresses, mut plans) = (vec![], vec![], vec![], vec![]);
        for matching in wanted {
            match matching {
                Matching::Nothing => {}
                Matching::Term(term) => terms.push(term),
                Matching::Terms(lower, upper) => {
                    plans.push(self.terms_between(field, &lower, &upper)?)
                }
                Matching::Numbers(range) => numbers.push(range),
                Matching::Addresses(range) => addresses.push(range),
            }
        }
        if !terms.is_empty() {
            plans.push(self.any_term(field, &terms)?);
        }
        if !numbers.is_empty() {
            plans.push(matching::within(self.shard, field.id, numbers)?);
        }
        if !addresses.is_empty() {
            plans.push(matching::within(self.shard, field.id, addresses)?);
        }
        Ok(matching::at_least(1, plans))
    }

    fn terms_between(
        &self,
        field: &MappedField,
        lower: &Bound<String>,
        upper: &Bound<String>,
    ) -> Result<BoxedPlan> {
        matching::listed(self.shard, |segment, list| match segment.terms(field.id)? {
            Some(index) => list.add_terms_between(index, lower, upper),
            None => Ok(()),
        })
    }

    fn any_term(&self, field: &MappedField, terms: &[String]) -> Result<BoxedPlan> {
        if terms.len() <= FEW_TERMS {
            let plans = terms.iter().map(|term| matching::term(self.shard, field, term, 0.0));
            return Ok(matching::at_least(1, plans.collect::<Result<_>>()?));
        }
        matching::listed(self.shard, |segment, list| match segment.terms(field.id)? {
            Some(index) => list.add_terms(index, terms),
            None => Ok(()),
        })
    }

    fn any_id(&self, ids: &[String]) -> Result<BoxedPlan> {
        matching::listed(self.shard, |segment, list| {
            for id in ids {
                segment.find(id)?.into_iter().for_each(|doc| list.add(doc));
            }
            Ok(())
        })
    }

    fn any_routing(&self, routings: &[String]) -> Result<BoxedPlan> {
        matching::listed(self.shard, |segment, list| {
            list.add_terms(&*segment.routings()?, routings)
        })
    }
}
