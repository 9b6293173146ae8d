//! `collapse`: only the best hit for each value of a field.
//!
//! Each shard offers its best groups, and the coordinator drops the repeats. A group's other hits
//! may be on any shard, so `inner_hits` are searches of their own, one for each hit on the page.

use std::num::NonZeroUsize;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::leaders::Leaders;
use super::matching::{BoxedPlan, Window};
use super::query::{Loose, one_or_many};
use super::sort::{KeyReader, ShardKey};
use super::view::SegmentView;
use super::{Hit, InnerHits, Job, Ranked, Request, Sort, SortValue};
use crate::error::{Error, Result};
use crate::mapping::{FieldType, MappedField};

const DEFAULT_CONCURRENT_SEARCHES: usize = 8;
const MAX_INNER_HITS: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a [field]")]
pub(super) struct Collapse {
    pub field: String,
    #[serde(default, deserialize_with = "one_or_many")]
    inner_hits: Vec<GroupHits>,
    max_concurrent_group_searches: Option<Loose<NonZeroUsize>>,
}

/// Inner hits, which may be collapsed once more.
#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
struct GroupHits {
    checked: InnerHits,
    body: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a [field]")]
struct SecondCollapse {
    #[serde(rename = "field")]
    _field: String,
}

impl TryFrom<Map<String, Value>> for GroupHits {
    type Error = serde_json::Error;

    fn try_from(mut body: Map<String, Value>) -> serde_json::Result<GroupHits> {
        let mut options = body.clone();
        options.shift_remove("collapse").as_ref().map(SecondCollapse::deserialize).transpose()?;
        let checked = InnerHits::try_from(options)?;
        body.retain(|key, _| key != "name" && key != "ignore_unmapped");
        body.entry("size").or_insert(checked.options.size().into());
        Ok(GroupHits { checked, body })
    }
}

/// The search for one list of a hit's inner hits.
pub(crate) struct Expansion {
    pub name: String,
    pub request: Request,
}

impl Request {
    pub fn expansions(&self, hit: &Hit) -> Result<Vec<Expansion>> {
        let Some(Collapse { field, inner_hits, .. }) = &self.collapse else {
            return Ok(Vec::new());
        };
        let fields = hit.document.extras.as_ref().and_then(|extras| extras.fields.as_deref());
        let fields: Value = fields.and_then(|json| json.parse().ok()).unwrap_or_default();
        let group = match &fields[field][0] {
            Value::Null => json!({"bool": {"must_not": {"exists": {"field": field}}}}),
            value => json!({"term": {field: value}}),
        };
        let query = self.json.get("query").cloned().unwrap_or_else(|| json!({"match_all": {}}));
        let expand = |GroupHits { checked, body }: &GroupHits| {
            let mut body = body.clone();
            body.insert("query".to_owned(), json!({"bool": {"must": query, "filter": group}}));
            for key in ["post_filter", "min_score", "indices_boost", "timeout"] {
                body.extend(self.json.get(key).map(|value| (key.to_owned(), value.clone())));
            }
            let name = checked.name.as_ref().unwrap_or(field).clone();
            Ok(Expansion { name, request: Request::parse(body)? })
        };
        inner_hits.iter().map(expand).collect()
    }

    /// How many expansions may run at once. `None` if there are none.
    pub fn concurrent_expansions(&self) -> Option<usize> {
        let collapse = self.collapse.as_ref().filter(|it| !it.inner_hits.is_empty())?;
        let given = collapse.max_concurrent_group_searches.map(|most| most.0.get());
        Some(given.unwrap_or(DEFAULT_CONCURRENT_SEARCHES).min(4 * DEFAULT_CONCURRENT_SEARCHES))
    }
}

/// The groups that one segment has shown so far.
struct SegmentGroups<'a> {
    segment: &'a SegmentView,
    reader: Box<dyn KeyReader + 'a>,
    /// Each with whether it is a value. The word for none may also be that of the greatest number.
    words: IndexSet<(u64, bool), RandomState>,
    leaders: Leaders<'a>,
}

impl Collapse {
    /// Returns the best groups' best hits, the number of matches, and their best score.
    pub fn rank<'a>(
        &self,
        job: &Job<'a>,
        plan: &BoxedPlan,
        keys: &[ShardKey<'a>],
        after: Option<&[SortValue]>,
    ) -> Result<(Ranked, u64, Option<f32>)> {
        let (request, field) = (&job.search.request, self.resolve(job)?);
        let by_field = Sort::by_field(&self.field);
        let grouping = by_field.on_shard(job, None, &[])?.remove(0);
        let (mut ranked, mut total, mut max_score) = (Ranked::default(), 0, None::<f32>);
        let mut finish = |done: SegmentGroups| -> Result<()> {
            let values =
                done.reader.decode(&mut done.words.iter().map(|it| std::slice::from_ref(&it.0)))?;
            let values = values.into_iter().zip(&done.words);
            let values = values.map(|(value, it)| if it.1 { value } else { SortValue::Missing });
            let mut found = Ranked::default();
            for (group, value) in done.leaders.finish()?.into_iter().zip(values) {
                total += group.total;
                max_score = max_score.into_iter().chain(group.max_score).reduce(f32::max);
                if let Some((position, score)) = group.best.into_iter().next() {
                    found.push_group(position, score, value);
                }
            }
            let lists = vec![std::mem::take(&mut ranked), found];
            ranked = Ranked::merge(lists, &request.sort, request.depth());
            Ok(())
        };

        let (mut current, mut docs, mut words) = (None::<SegmentGroups>, Vec::new(), Vec::new());
        job.scan(plan, None, &mut |matches| {
            let segment = matches.segment;
            if let Some(done) = current.take_if(|it| it.segment.position != segment.position) {
                finish(done)?;
            }
            let groups = match &mut current {
                Some(groups) => groups,
                None => current.insert(SegmentGroups {
                    segment,
                    reader: grouping.reader(segment)?,
                    words: IndexSet::default(),
                    leaders: Leaders::new(&request.sort, keys.to_vec(), 1, job.budget)
                        .after(after.map(<[_]>::to_vec)),
                }),
            };
            matches.docs.list(matches.window, &mut docs);
            let have_values = have_values(segment, field, &docs)?;
            groups.reader.read(0, &docs, matches.scores, &mut words);
            let number = |key| groups.words.insert_full(key).0 as u32;
            let numbers: Vec<_> = words.iter().copied().zip(have_values).map(number).collect();
            let score = |&doc| matches.scores[Window::offset(doc)] as f32;
            let scores: Vec<_> = docs.iter().map(score).collect();
            groups.leaders.offer(segment, &docs, &numbers, &scores)
        })?;
        current.map(&mut finish).transpose()?;
        Ok((ranked, total, max_score))
    }

    fn resolve<'a>(&self, job: &Job<'a>) -> Result<&'a MappedField> {
        if self.inner_hits.len() > MAX_INNER_HITS {
            return Err(Error::unsupported(format!("more than {MAX_INNER_HITS} [inner_hits]")));
        }
        for inner in &self.inner_hits {
            inner.checked.options.check_window(job.settings().max_inner_result_window)?;
        }
        let name = &self.field;
        let field = job.mapping().field(name).ok_or_else(|| {
            Error::illegal_argument(format!(
                "no mapping found for `{name}` in order to collapse on"
            ))
        })?;
        if !matches!(field.field_type(), FieldType::Keyword | FieldType::Number(_)) {
            return Err(Error::illegal_argument(format!(
                "collapse is not supported for the field [{name}] of the type [{}]",
                field.field_type().name()
            )));
        }
        field.require_doc_values().map(|()| field)
    }
}

/// Refuses a document that has several.
fn have_values(segment: &SegmentView, field: &MappedField, docs: &[u32]) -> Result<Vec<bool>> {
    let column = segment.column(field.id)?;
    let has_value = |&doc| match column.map_or(0, |column| column.values_of(doc).len()) {
        count @ (0 | 1) => Ok(count == 1),
        _ => Err(Error::illegal_argument(format!(
            "failed to collapse: a document has several values in [{}]",
            field.name
        ))),
    };
    docs.iter().map(has_value).collect()
}
