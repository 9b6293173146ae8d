//! The second phase on a shard: reads the documents that made it onto the page.

use std::fmt::Debug;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tantivy::DocId;
use tantivy::columnar::Column;

use super::SourceFilter;
use super::view::{DocNumber, SegmentView, ShardView};
use crate::engine::SeqNo;
use crate::error::{Error, Result};
use crate::mapping::{FieldValue, MappedField, Storage, ValueFormat};
use crate::wildcard;

const SMALL_FETCH_DOCS: usize = 16;
/// The average in a segment.
const SMALL_DOC_BYTES: u64 = 8 << 10;

/// What each hit shows besides its id.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct FetchOptions {
    pub source: SourceFilter,
    pub docvalue_fields: Vec<DocValueField>,
    pub version: bool,
    pub seq_no_primary_term: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DocValueField {
    /// A name, or a pattern for names.
    pub field: String,
    pub format: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FetchedDocument {
    pub id: String,
    pub routing: Option<String>,
    pub version: Option<u64>,
    pub seq_no_primary_term: Option<(SeqNo, u64)>,
    pub source: Option<Bytes>,
    /// The doc values as a JSON object, if there are any.
    pub fields: Option<String>,
}

impl FetchOptions {
    /// Finds a bad option in the first phase, so that it is refused even if nothing matches.
    pub(super) fn check(&self, shard: &ShardView) -> Result<()> {
        self.columns(shard).map(drop)
    }

    fn columns<'a>(&self, shard: &'a ShardView) -> Result<Vec<(&'a MappedField, ValueFormat)>> {
        let (mapping, limit) = (&shard.config.mapping, shard.config.settings.max_docvalue_fields);
        let check_count = |count: usize| match count <= limit {
            true => Ok(()),
            false => Err(Error::illegal_argument(format!(
                "Trying to retrieve too many docvalue_fields. Must be less than or equal to: \
                 [{limit}] but was [{count}]. [index.max_docvalue_fields_search] sets this limit."
            ))),
        };
        check_count(self.docvalue_fields.len())?;
        let mut columns = Vec::new();
        for DocValueField { field: name, format } in &self.docvalue_fields {
            let fields: Vec<&MappedField> = if wildcard::is_pattern(name) {
                let listable = mapping.fields().iter().filter(|field| field.has_doc_values());
                listable.filter(|field| wildcard::matches(name, &field.name)).collect()
            } else if matches!(
                name.as_str(),
                "_id" | "_index" | "_routing" | "_seq_no" | "_version"
            ) {
                return Err(Error::unsupported(format!("[{name}] in [docvalue_fields]")));
            } else {
                mapping.field(name).into_iter().collect()
            };
            for field in fields {
                columns.push((field, field.value_format(format.as_deref())?));
            }
        }
        check_count(columns.len())?;
        Ok(columns)
    }
}

impl ShardView {
    /// Whether reading these documents is likely to take less time than handing them to a worker.
    pub fn is_small_fetch(&self, docs: &[DocNumber]) -> bool {
        let has_small_docs = |segment: &SegmentView| {
            segment.bytes() <= SMALL_DOC_BYTES * u64::from(segment.max_doc())
        };
        docs.len() <= SMALL_FETCH_DOCS && self.segments.iter().all(has_small_docs)
    }

    /// `docs` come from [`ShardView::query`] on the same view.
    pub fn fetch(
        &self,
        options: &FetchOptions,
        docs: &[DocNumber],
    ) -> Result<Vec<FetchedDocument>> {
        let columns = options.columns(self)?;
        let fetch = |&number: &DocNumber| {
            let (segment, doc) = self.locate(number);
            let (stored, stamp) = (segment.stored(doc)?, segment.stamp(doc));
            Ok(FetchedDocument {
                id: stored.id,
                routing: stored.routing,
                version: options.version.then_some(stamp.version),
                seq_no_primary_term: options
                    .seq_no_primary_term
                    .then_some((stamp.seq_no, stamp.primary_term)),
                source: options.source.apply(&stored.source)?,
                fields: fields_json(segment, doc, &columns)?,
            })
        };
        docs.iter().map(fetch).collect()
    }
}

fn fields_json(
    segment: &SegmentView,
    doc: DocId,
    columns: &[(&MappedField, ValueFormat)],
) -> Result<Option<String>> {
    if columns.is_empty() {
        return Ok(None);
    }
    let mut fields = Map::new();
    for (field, format) in columns {
        let values = doc_values(segment, doc, field, format)?;
        // A field that is asked for in several formats lists its values in each.
        if !values.is_empty()
            && let Value::Array(listed) =
                fields.entry(&field.name).or_insert(Value::Array(Vec::new()))
        {
            listed.extend(values);
        }
    }
    Ok((!fields.is_empty()).then(|| Value::Object(fields).to_string()))
}

/// In rising order. Only numbers keep their repeats.
fn doc_values(
    segment: &SegmentView,
    doc: DocId,
    field: &MappedField,
    format: &ValueFormat,
) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    match field.storage() {
        Storage::Text => {}
        Storage::Number => {
            let numbers =
                segment.numbers(field.id)?.map(|column| sorted(column, doc)).unwrap_or_default();
            values.extend(
                numbers.into_iter().map(|number| format.to_json(FieldValue::Number(number))),
            );
        }
        Storage::Address => {
            let addresses =
                segment.addresses(field.id)?.map(|column| sorted(column, doc)).unwrap_or_default();
            values.extend(
                addresses.into_iter().map(|address| format.to_json(FieldValue::Address(address))),
            );
            values.dedup();
        }
        Storage::Keyword => {
            if let Some(column) = segment.keywords(field.id)? {
                column.dictionary().sorted_ords_to_term_cb(
                    &sorted(column.ords(), doc),
                    |term| {
                        values.push(
                            format.to_json(FieldValue::Keyword(&String::from_utf8_lossy(term))),
                        );
                    },
                )?;
            }
        }
    }
    Ok(values)
}

fn sorted<T: Copy + Ord + Debug + Send + Sync + 'static>(column: &Column<T>, doc: DocId) -> Vec<T> {
    let mut values: Vec<T> = column.values_for_doc(doc).collect();
    values.sort_unstable();
    values
}
