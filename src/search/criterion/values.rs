//! Plans for the documents with certain stored values.

use std::ops::Bound::Unbounded;

use crate::engine::{FieldStats, Terms};
use crate::error::Result;
use crate::mapping::{MappedField, Matching};
use crate::search::Job;
use crate::search::matching::{self, Bm25, BoxedPlan, DocList, Scoring, TermPattern, TermPostings};

/// Up to here, keeping a cursor for each term beats listing all of their documents beforehand.
pub(in crate::search) const FEW_TERMS: usize = 16;

pub(super) fn any_of(job: &Job, field: &MappedField, wanted: &[Matching]) -> Result<BoxedPlan> {
    let (mut terms, mut numbers, mut addresses) = (vec![], vec![], vec![]);
    let (mut spans, mut plans) = (vec![], vec![]);
    for matching in wanted {
        match matching {
            Matching::Nothing => {}
            Matching::Term(term) => terms.push(term.clone()),
            Matching::Terms(lower, upper) => {
                plans.push(listed_from(job, field, &|index, list| {
                    list.add_terms_between(index, lower, upper, &|_| true)
                })?)
            }
            Matching::Numbers(range) => numbers.push(range.clone()),
            Matching::Addresses(range) => addresses.push(range.clone()),
            Matching::Spans(filter) => spans.push(filter),
        }
    }
    if !terms.is_empty() {
        plans.push(any_term(job, field, &terms)?);
    }
    if !numbers.is_empty() {
        plans.push(matching::within(job.shard, field.id, numbers)?);
    }
    if !addresses.is_empty() {
        plans.push(matching::within(job.shard, field.id, addresses)?);
    }
    if !spans.is_empty() {
        let accepts = |term: &[u8]| spans.iter().any(|filter| filter.accepts(term));
        plans.push(listed_from(job, field, &|index, list| {
            list.add_terms_between(index, &Unbounded, &Unbounded, &accepts)
        })?);
    }
    Ok(matching::at_least(1, plans))
}

/// False if each zone's least and greatest value rule out all that is wanted.
pub(super) fn may_have(job: &Job, field: &MappedField, wanted: &[Matching]) -> Result<bool> {
    for segment in &job.shard.segments {
        let column = segment.numbers(field.id)?;
        let is_possible = |matching: &Matching| match matching {
            Matching::Nothing => false,
            Matching::Numbers(range) => column.is_some_and(|column| {
                column.zones().iter().flatten().any(|zone| zone.overlaps(range))
            }),
            _ => true,
        };
        if wanted.iter().any(is_possible) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn any_term(job: &Job, field: &MappedField, terms: &[String]) -> Result<BoxedPlan> {
    if terms.len() > FEW_TERMS {
        return listed_from(job, field, &|index, list| list.add_terms(index, terms));
    }
    let plans = terms.iter().map(|term| {
        Ok(matching::term(field, TermPostings::find(job.shard, field.id, term)?, Scoring::Nothing))
    });
    Ok(matching::at_least(1, plans.collect::<Result<_>>()?))
}

pub(super) fn any_matching(
    job: &Job,
    field: &MappedField,
    pattern: &TermPattern,
) -> Result<BoxedPlan> {
    listed_from(job, field, &|index, list| list.add_matching(index, pattern))
}

fn listed_from(
    job: &Job,
    field: &MappedField,
    find: &dyn Fn(&Terms, &mut DocList) -> Result<()>,
) -> Result<BoxedPlan> {
    matching::listed(job, &|segment, list| {
        segment.terms(field.id)?.map_or(Ok(()), |index| find(&index, list))
    })
}

pub(super) fn any_id(job: &Job, ids: &[String]) -> Result<BoxedPlan> {
    matching::listed(job, &|segment, list| {
        for id in ids {
            job.budget.check()?;
            segment.find(id).into_iter().for_each(|doc| list.add(doc));
        }
        Ok(())
    })
}

pub(super) fn any_routing(job: &Job, routings: Option<&[String]>) -> Result<BoxedPlan> {
    matching::listed(job, &|segment, list| match (segment.routings()?, routings) {
        (None, _) => Ok(()),
        (Some(index), Some(routings)) => list.add_terms(&index, routings),
        (Some(index), None) => list.add_terms_between(&index, &Unbounded, &Unbounded, &|_| true),
    })
}

/// Elasticsearch indexes a boolean as the term `T` or `F`. Here it has only a column, so its
/// statistics are counted. The documents with either value are shared as those of the empty term.
pub(super) fn flag(job: &Job, field: &MappedField, value: bool, boost: f32) -> Result<BoxedPlan> {
    let stored = i64::from(value);
    let filter = matching::within(job.shard, field.id, vec![stored..=stored])?;
    if boost == 0.0 {
        return Ok(filter);
    }
    let count = |term, plan| -> Result<u64> {
        Ok(job.doc_freq(field, term, matching::count_with_deleted(job.shard, plan)?))
    };
    let any_value = matching::has_value(job, field)?;
    let (doc_freq, docs) = (count(if value { "T" } else { "F" }, &filter)?, count("", &any_value)?);
    let score = Bm25::new(FieldStats { docs, tokens: docs }, [doc_freq], boost).flat_score();
    Ok(matching::constant_score(filter, score))
}
