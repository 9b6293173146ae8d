//! How to choose and show a list of hits: the options of `top_hits` and `inner_hits`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::fetch::{FetchOptions, Fetcher, FieldRequest, ScriptFields, StoredFields};
use super::highlight::Highlight;
use super::leaders::{Group, Leaders};
use super::query::Loose;
use super::view::Level;
use super::{Hit, Hits, Job, Sort, SourceFilter, Total};
use crate::error::{Error, Result};

const DEFAULT_SIZE: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object of options for hits")]
pub(crate) struct HitOptions {
    from: Loose<usize>,
    size: Option<Loose<usize>>,
    pub sort: Sort,
    track_scores: Loose<bool>,
    #[serde(rename = "_source")]
    source: Option<SourceFilter>,
    stored_fields: Option<StoredFields>,
    fields: Vec<FieldRequest>,
    docvalue_fields: Vec<FieldRequest>,
    script_fields: ScriptFields,
    highlight: Option<Highlight>,
    version: Loose<bool>,
    seq_no_primary_term: Loose<bool>,
    explain: Loose<bool>,
}

/// The hits to show inside each hit: its nested objects that matched.
#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(crate) struct InnerHits {
    pub name: Option<String>,
    pub options: HitOptions,
}

impl TryFrom<Map<String, Value>> for InnerHits {
    type Error = serde_json::Error;

    fn try_from(mut members: Map<String, Value>) -> serde_json::Result<InnerHits> {
        let name = Option::deserialize(&members.shift_remove("name").unwrap_or_default())?;
        // The query's own option decides that.
        members.shift_remove("ignore_unmapped");
        Ok(InnerHits { name, options: HitOptions::deserialize(&Value::Object(members))? })
    }
}

/// Makes hits of a [`Group`].
pub(super) struct HitMaker<'a> {
    options: &'a HitOptions,
    fetcher: Fetcher<'a>,
}

impl HitOptions {
    pub fn needs_scores(&self) -> bool {
        self.track_scores.0 || self.sort.uses_scores()
    }

    /// How many hits a shard has to keep.
    pub fn depth(&self) -> usize {
        self.from.0.saturating_add(self.size())
    }

    pub(super) fn size(&self) -> usize {
        self.size.map_or(DEFAULT_SIZE, |size| size.0)
    }

    /// The last step, once all shards' hits are merged.
    pub fn cut_page(&self, hits: &mut Hits) -> Result<()> {
        hits.total.get_or_insert(Total::Exactly(0));
        hits.hits.drain(..self.from.0.min(hits.hits.len()));
        self.sort.apply_formats(hits.hits.iter_mut().map(|hit| &mut hit.sort))
    }

    pub(super) fn check_window(&self, limit: usize) -> Result<()> {
        let depth = self.depth();
        if depth <= limit {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "Inner result window is too large: from + size of inner hits and top hits must be \
             less than or equal to: [{limit}] but was [{depth}]. \
             [index.max_inner_result_window] sets this limit."
        )))
    }

    /// For rows at `level`.
    pub(super) fn leaders<'a>(&'a self, job: &Job<'a>, level: Level) -> Result<Leaders<'a>> {
        self.check_window(job.settings().max_inner_result_window)?;
        Ok(Leaders::new(&self.sort, self.sort.on_shard(job, level, &[])?, self.depth(), job.budget))
    }

    /// For `top_hits`, which highlights and explains by the search's own query.
    pub(super) fn maker<'a>(&'a self, job: &Job<'a>, level: Level) -> Result<HitMaker<'a>> {
        let (query, options) = (&job.search.request.query, self.fetch_options());
        let criterion = options.needs_query().then(|| query.resolve(job, None)).transpose()?;
        let fetcher = Fetcher::new(job, options, level, criterion.as_ref())?;
        Ok(HitMaker { options: self, fetcher })
    }

    pub(super) fn maker_with<'a>(&'a self, fetcher: Fetcher<'a>) -> HitMaker<'a> {
        HitMaker { options: self, fetcher }
    }

    pub(super) fn fetch_options(&self) -> FetchOptions<'_> {
        FetchOptions {
            source: self.source.as_ref(),
            stored_fields: self.stored_fields.as_ref(),
            fields: &self.fields,
            docvalue_fields: &self.docvalue_fields,
            script_fields: &self.script_fields,
            collapsed_by: None,
            highlight: self.highlight.as_ref(),
            version: self.version.0,
            seq_no_primary_term: self.seq_no_primary_term.0,
            explain: self.explain.0,
        }
    }
}

impl<'a> HitMaker<'a> {
    /// Fetches the documents of all `groups` in one go.
    pub fn hits(&self, job: &Job<'a>, groups: Vec<Group>) -> Result<Vec<Hits>> {
        let kept = groups.iter().flat_map(|group| &group.best);
        let docs: Vec<_> = kept.map(|(position, _)| position.doc).collect();
        let mut documents = self.fetcher.fetch(job, &docs)?.into_iter();
        let (is_scored, sort) = (self.options.needs_scores(), &self.options.sort);
        let hits = |group: Group| {
            let hits = group.best.into_iter().zip(&mut documents);
            let hits = hits.map(|((position, score), document)| Hit {
                index: job.shard.config.index_name.clone(),
                score: is_scored.then_some(score),
                sort: if sort.is_by_relevance() { Vec::new() } else { position.values },
                document,
            });
            Hits {
                total: Some(Total::Exactly(group.total)),
                max_score: group.max_score.filter(|_| is_scored),
                hits: hits.collect(),
            }
        };
        Ok(groups.into_iter().map(hits).collect())
    }
}
