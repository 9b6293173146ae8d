//! `docvalue_fields`: a hit's values as its columns hold them.

use serde_json::{Map, Value};
use tantivy::DocId;

use super::{FetchOptions, FieldRequest, append};
use crate::engine::{Column, ColumnValue};
use crate::error::{Error, Result};
use crate::mapping::{FieldValue, MappedField, Mapping, Storage, ValueFormat};
use crate::search::Job;
use crate::search::view::SegmentView;
use crate::wildcard;

/// Each under the name that it was asked by.
pub(super) struct DocValues<'a>(Vec<(&'a str, Source<'a>)>);

enum Source<'a> {
    Field(&'a MappedField, ValueFormat),
    SeqNo,
    Version,
}

impl<'a> DocValues<'a> {
    pub fn new(job: &Job<'a>, options: &FetchOptions<'a>) -> Result<DocValues<'a>> {
        let (mapping, limit) = (job.mapping(), job.settings().max_docvalue_fields);
        check_count(options.docvalue_fields.len(), limit)?;
        let mut columns = Vec::new();
        for FieldRequest(request) in options.docvalue_fields {
            let (name, format) = (request.field.as_str(), request.format.as_deref());
            match name {
                "_seq_no" => columns.push((name, Source::SeqNo)),
                "_version" => columns.push((name, Source::Version)),
                "_id" | "_index" | "_routing" => {
                    return Err(Error::unsupported(format!("[{name}] in [docvalue_fields]")));
                }
                _ if wildcard::is_pattern(name) => {
                    for (name, field) in mapping.fields_matching(name) {
                        if field.has_doc_values() {
                            columns.push((name, Source::Field(field, field.value_format(format)?)));
                        }
                    }
                }
                _ => {
                    let Some(field) = mapping.field(name) else { continue };
                    columns.push((name, Source::Field(field, field.value_format(format)?)));
                }
            }
        }
        check_count(columns.len(), limit)?;
        if let Some(name) = options.collapsed_by
            && let Some(field) = mapping.field(name).filter(|field| field.has_doc_values())
        {
            // Expanding a group reads its value from here, so it must be in its plain format.
            columns.retain(|(other, _)| *other != name);
            columns.push((name, Source::Field(field, field.value_format(None)?)));
        }
        Ok(DocValues(columns))
    }

    pub fn add_to(
        &self,
        fields: &mut Map<String, Value>,
        segment: &SegmentView,
        doc: DocId,
    ) -> Result<()> {
        for (name, _) in &self.0 {
            fields.shift_remove(*name);
        }
        for (name, source) in &self.0 {
            let values = match source {
                Source::Field(field, format) => {
                    read(segment, doc, field, &|it| format.to_json(it))?
                }
                Source::SeqNo => vec![segment.stamp(doc).seq_no.0.into()],
                Source::Version => vec![segment.stamp(doc).version.into()],
            };
            append(fields, name, values);
        }
        Ok(())
    }
}

/// The fields in which the document has a value that was not indexed.
pub(super) fn ignored_fields(
    mapping: &Mapping,
    segment: &SegmentView,
    doc: DocId,
) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if let Some(field) = mapping.field("_ignored") {
        keywords(segment, doc, field, &mut |name| names.push(name.to_owned()))?;
    }
    Ok(names)
}

fn check_count(count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "Trying to retrieve too many docvalue_fields. Must be less than or equal to: [{limit}] but \
         was [{count}]. This limit can be set by changing the [index.max_docvalue_fields_search] \
         index level setting."
    )))
}

/// In rising order. Only numbers keep their repeats.
pub(in crate::search) fn read<T>(
    segment: &SegmentView,
    doc: DocId,
    field: &MappedField,
    show: &dyn Fn(FieldValue) -> T,
) -> Result<Vec<T>> {
    let mut values = Vec::new();
    match field.storage() {
        Storage::Text => {}
        Storage::Number => {
            let numbers = segment.numbers(field.id)?.into_iter().flat_map(|it| sorted(it, doc));
            values.extend(numbers.map(FieldValue::Number).map(show));
        }
        Storage::Address => {
            let mut addresses =
                segment.addresses(field.id)?.map_or(Vec::new(), |it| sorted(it, doc));
            addresses.dedup();
            values.extend(addresses.into_iter().map(FieldValue::Address).map(show));
        }
        Storage::Keyword => {
            keywords(segment, doc, field, &mut |it| values.push(show(FieldValue::Keyword(it))))?;
        }
    }
    Ok(values)
}

fn keywords(
    segment: &SegmentView,
    doc: DocId,
    field: &MappedField,
    visit: &mut dyn FnMut(&str),
) -> Result<()> {
    let Some(column) = segment.keywords(field.id)? else { return Ok(()) };
    let visit = &mut |term: &[u8]| visit(&String::from_utf8_lossy(term));
    column.terms.for_ordinals(&sorted(column.ordinals, doc), visit)
}

fn sorted<T: ColumnValue>(column: &Column<T>, doc: DocId) -> Vec<T> {
    let mut values: Vec<T> = column.values_of(doc).collect();
    values.sort_unstable();
    values
}
