//! Nested objects as hits: where each is in its document's source, and `inner_hits`.

use bytes::Bytes;
use serde_json::{Map, Value};
use tantivy::DocId;

use super::Fetcher;
use crate::error::{ErrorKind, Result};
use crate::mapping::{self, MappedField, Mapping};
use crate::search::criterion::Criterion;
use crate::search::hit_options::HitMaker;
use crate::search::matching::BoxedPlan;
use crate::search::view::{Level, SegmentView};
use crate::search::{DocNumber, HitOptions, Hits, InnerHits, Job, SourceFilter, visible_source};

pub(super) struct NestedObject<'s> {
    field: &'s MappedField,
    pub json: &'s Value,
    pub identity: Vec<(String, u32)>,
}

impl<'s> NestedObject<'s> {
    /// The object that became `row`.
    pub fn find(
        mapping: &'s Mapping,
        field: &'s MappedField,
        segment: &SegmentView,
        row: DocId,
        source: &'s Value,
    ) -> Result<NestedObject<'s>> {
        let outer = field.scope.map(|outer| mapping.field_by_id(outer));
        let (holder, mut identity) = match outer {
            Some(outer) => {
                let row = segment.holder_at(Some(outer.id), row)?;
                let holder = NestedObject::find(mapping, outer, segment, row, source)?;
                (holder.json, holder.identity)
            }
            None => (source, Vec::new()),
        };
        let name = relative_name(&field.name, outer);
        let offset = segment.numbers(field.id)?.and_then(|offsets| offsets.first(row));
        let found = offset.and_then(|offset| {
            Some((offset as u32, *mapping::objects_at(holder, name).get(offset as usize)?))
        });
        let (offset, json) = found.ok_or_else(|| {
            ErrorKind::Internal.because(format!("an object of [{name}] is not in its source"))
        })?;
        identity.push((name.to_owned(), offset));
        Ok(NestedObject { field, json, identity })
    }

    /// Filters go by full names, so they see the object in its place.
    pub fn filtered(&self, mapping: &Mapping, filter: &SourceFilter) -> Result<Option<Bytes>> {
        let placed = Map::from_iter([(self.field.name.clone(), self.json.clone())]);
        let Some(visible) = visible_source(mapping, &Value::Object(placed).to_string().into())?
        else {
            return Ok(None);
        };
        let unwrap = |kept: Bytes| match super::parse(&kept)?.get(&self.field.name) {
            Some(object) => Ok(object.to_string().into()),
            None => Ok(Bytes::from_static(b"{}")),
        };
        filter.apply(&visible)?.map(unwrap).transpose()
    }
}

pub(super) fn relative_name<'n>(name: &'n str, within: Option<&MappedField>) -> &'n str {
    within.and_then(|outer| name.strip_prefix(&outer.name)?.strip_prefix('.')).unwrap_or(name)
}

pub(super) struct InnerFetcher<'a> {
    pub name: String,
    options: &'a HitOptions,
    level: Level,
    plan: BoxedPlan,
    maker: HitMaker<'a>,
}

impl<'a> InnerFetcher<'a> {
    /// `query` is about the objects of `nested`.
    pub fn new(
        job: &Job<'a>,
        InnerHits { name, options }: &'a InnerHits,
        nested: &MappedField,
        query: &Criterion<'a>,
    ) -> Result<InnerFetcher<'a>> {
        let level = Some(nested.id);
        let mut fetcher = Fetcher::new(job, options.fetch_options(), level, Some(query))?;
        fetcher.add_parts_of(job, query)?;
        Ok(InnerFetcher {
            name: name.as_ref().unwrap_or(&nested.name).clone(),
            options,
            level,
            plan: query.plan(job, if options.needs_scores() { 1.0 } else { 0.0 })?,
            maker: options.maker_with(fetcher),
        })
    }

    /// The hits inside each of `holders`, which are at `holder_level`.
    pub fn fetch(
        &self,
        job: &Job<'a>,
        holder_level: Level,
        holders: &[DocNumber],
    ) -> Result<Vec<Hits>> {
        let mut candidates = Vec::new();
        for (group, &holder) in (0..).zip(holders) {
            let (segment, holder) = job.shard.locate(holder);
            let rows = segment.rows_inside(holder_level, holder)?;
            job.budget.spend(rows.len() * size_of::<(DocNumber, u32)>())?;
            for row in rows {
                if segment.is_at(self.level, row)? {
                    candidates.push((segment.number_of(row), group));
                }
            }
        }
        candidates.sort_unstable();
        let rows: Vec<_> = candidates.iter().map(|&(row, _)| row).collect();
        let mut leaders = self.options.leaders(job, self.level)?;
        for ((row, group), score) in candidates.into_iter().zip(job.scores(&self.plan, &rows)?) {
            let (segment, row) = job.shard.locate(row);
            score.map(|score| leaders.offer(segment, &[row], &[group], &[score])).transpose()?;
        }
        let mut groups = leaders.finish()?;
        groups.resize(holders.len(), Default::default());
        let mut lists = self.maker.hits(job, groups)?;
        lists.iter_mut().try_for_each(|hits| self.options.cut_page(hits))?;
        Ok(lists)
    }
}
