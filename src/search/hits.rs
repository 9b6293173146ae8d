//! Hits as a response shows them, whether on a search's page, in a bucket, or inside another hit.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Sort, SortValue};
use crate::engine::SeqNo;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Hits {
    /// `None` if it was not asked for.
    pub total: Option<Total>,
    pub max_score: Option<f32>,
    pub hits: Vec<Hit>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Total {
    Exactly(u64),
    AtLeast(u64),
}

impl Total {
    pub fn value(self) -> u64 {
        let (Total::Exactly(value) | Total::AtLeast(value)) = self;
        value
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hit {
    pub index: Arc<str>,
    pub score: Option<f32>,
    /// Empty where the hits go by relevance.
    pub sort: Vec<SortValue>,
    pub document: FetchedDocument,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FetchedDocument {
    /// `None` if the request wants no stored field at all.
    pub id: Option<String>,
    pub routing: Option<String>,
    pub version: Option<u64>,
    pub seq_no_primary_term: Option<(SeqNo, u64)>,
    pub source: Option<Bytes>,
    pub extras: Option<Box<Extras>>,
}

/// What most hits lack.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Extras {
    /// For a nested object: each field on the way to it, and the offset in that field.
    pub nested: Vec<(String, u32)>,
    /// The mapping type, where the request names any.
    pub label: Option<String>,
    pub ignored: Vec<String>,
    /// A JSON object.
    pub fields: Option<String>,
    pub highlight: Vec<(String, Vec<String>)>,
    /// Each with its score.
    pub matched_queries: Vec<(String, f32)>,
    pub explanation: Option<Explanation>,
    /// Where the explanation comes from: a shard's number, and its node.
    pub origin: Option<(u32, String)>,
    pub inner_hits: Vec<(String, Hits)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Explanation {
    pub value: f32,
    pub description: String,
    pub details: Vec<Explanation>,
}

impl Explanation {
    pub fn new(value: f32, description: impl Into<String>, details: Vec<Self>) -> Explanation {
        Explanation { value, description: description.into(), details }
    }
}

impl Hits {
    /// Keeps the best `limit` of both. Of two that tie, the one that was here first wins.
    pub fn merge(&mut self, other: Hits, sort: &Sort, limit: usize) {
        let totals = self.total.into_iter().chain(other.total);
        self.total = Some(Total::Exactly(totals.map(Total::value).sum()));
        self.max_score = self.max_score.into_iter().chain(other.max_score).reduce(f32::max);
        self.hits.extend(other.hits);
        self.hits.sort_by(|left, right| {
            let score = |hit: &Hit| hit.score.unwrap_or_default();
            match sort.is_by_relevance() {
                true => score(right).total_cmp(&score(left)),
                false => sort.compare(&left.sort, &right.sort),
            }
        });
        self.hits.truncate(limit);
    }

    /// Roughly.
    pub fn bytes(&self) -> usize {
        self.hits.iter().map(|hit| hit.document.bytes()).sum()
    }
}

impl FetchedDocument {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// Roughly.
    pub fn bytes(&self) -> usize {
        let extras = self.extras.as_ref().map_or(0, |extras| {
            let fragments = extras.highlight.iter().flat_map(|(_, fragments)| fragments);
            size_of::<Extras>() + fragments.chain(&extras.fields).map(String::len).sum::<usize>()
        });
        size_of::<Hit>() + self.source.as_ref().map_or(0, Bytes::len) + extras
    }
}
