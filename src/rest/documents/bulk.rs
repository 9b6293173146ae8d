//! `_bulk`: an action line for each write, followed by its document unless it deletes.
//!
//! The body is held once. Only action lines are parsed here, and each document goes to its shard as
//! a slice. A fault in an action line refuses the whole request, since what follows it can't be
//! trusted to pair up.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::metadata::{Metadata, Scalar, Verb, VersionType, write_options};
use super::response::{self, WrittenJson};
use super::update_body;
use crate::action::documents::{Bulk, BulkItem, ItemResult, Refresh};
use crate::error::{Error, Result};
use crate::platform::clock::Instant;
use crate::rest::body::BYTE_ORDER_MARK;
use crate::rest::search::source_filter;
use crate::rest::{Call, ErrorJson, Reply};
use crate::search::SourceFilter;
use crate::shard::Change;

/// Each takes some hundred bytes until it is answered, however short its lines are.
const MAX_ITEMS: usize = 2_000_000;
const MAX_ACTION_LINE_BYTES: usize = 1 << 20;
/// Up to here, reading and answering take less time than handing them to a worker.
const INLINE_BODY_BYTES: usize = 16 << 10;

pub(super) async fn bulk(mut call: Call) -> Result<Reply> {
    let started = Instant::now();
    let options = write_options(&mut call.params)?;
    // No error quotes a source.
    call.params.flag("include_source_on_error")?;
    let defaults = Defaults {
        index: call.path("index").map(Into::into),
        label: call.mapping_type().map(Into::into).or(call.params.value("type")?),
        pipeline: call.params.text("pipeline").map(Into::into),
        routing: call.params.value("routing")?,
        require_alias: call.params.flag("require_alias")?.unwrap_or(false),
        source: source_filter(&mut call)?,
    };
    let body = call.required_body()?;
    let is_small = body.len() <= INLINE_BODY_BYTES;
    let Items { items, verbs, sources } =
        call.pool().run_unless(is_small, move || parse(&body, defaults)).await?;
    let results = call.run(Bulk { items, options }).await?;
    let took = started.elapsed().as_millis();
    call.pool()
        .run_unless(is_small, move || Ok(reply(took, &results, &verbs, &sources, options.refresh)))
        .await
}

/// What the URL says for every item.
#[derive(Default)]
struct Defaults {
    index: Option<Arc<str>>,
    label: Option<CompactString>,
    pipeline: Option<Arc<str>>,
    routing: Option<CompactString>,
    require_alias: bool,
    source: Option<SourceFilter>,
}

#[derive(Default)]
struct Items {
    items: Vec<BulkItem>,
    verbs: Vec<Verb>,
    /// By place, for the updates that return their document.
    sources: BTreeMap<usize, SourceFilter>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ActionLine {
    Index(Fields),
    Create(Fields),
    Update(Fields),
    Delete(Fields),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    _index: Option<Scalar<CompactString>>,
    _id: Option<Scalar<CompactString>>,
    _type: Option<Scalar<CompactString>>,
    #[serde(alias = "_routing")]
    routing: Option<Scalar<CompactString>>,
    op_type: Option<Scalar<Verb>>,
    #[serde(alias = "_version")]
    version: Option<Scalar<i64>>,
    #[serde(alias = "_version_type")]
    version_type: Option<Scalar<VersionType>>,
    if_seq_no: Option<Scalar<i64>>,
    if_primary_term: Option<Scalar<i64>>,
    #[serde(alias = "_retry_on_conflict")]
    retry_on_conflict: Option<Scalar<u32>>,
    require_alias: Option<Scalar<bool>>,
    pipeline: Option<String>,
    _source: Option<Box<Value>>,
}

/// The lines that aren't blank, each with its number and without its ending.
fn lines(body: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    let lines = memchr::memchr_iter(b'\n', body).chain([body.len()]).map(move |end| {
        let line = &body[start..end];
        start = end + 1;
        // Files that were joined keep a mark each.
        line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
    });
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

fn parse(body: &Bytes, defaults: Defaults) -> Result<Items> {
    let mut parsed = Items::default();
    let mut lines = lines(body);
    while let Some((number, line)) = lines.next() {
        if parsed.items.len() == MAX_ITEMS {
            return Err(Error::illegal_argument(format!(
                "a bulk request may have {MAX_ITEMS} items at most"
            )));
        }
        let (verb, fields) = action(number, line)?;
        let index = match (fields._index, parsed.items.last()) {
            (Some(Scalar(name)), Some(previous)) if *previous.index == *name => {
                previous.index.clone()
            }
            (Some(Scalar(name)), _) => name.as_str().into(),
            (None, _) => {
                defaults.index.clone().ok_or_else(|| Error::validation("index is missing"))?
            }
        };
        let mut metadata = Metadata {
            id: plain(fields._id),
            label: plain(fields._type).or_else(|| defaults.label.clone()),
            pipeline: fields.pipeline.map(Into::into).or_else(|| defaults.pipeline.clone()),
            routing: plain(fields.routing).or_else(|| defaults.routing.clone()),
            version: plain(fields.version),
            version_type: plain(fields.version_type),
            if_seq_no: plain(fields.if_seq_no),
            if_primary_term: plain(fields.if_primary_term),
            retry_on_conflict: plain(fields.retry_on_conflict),
            require_alias: plain(fields.require_alias).unwrap_or(defaults.require_alias),
        };
        let mut document = || match lines.next() {
            // After a blank line, an action means that the blank was meant as the document.
            Some((next, line)) if next == number + 1 || action(next, line).is_err() => {
                Ok(body.slice_ref(line))
            }
            _ => Err(Error::illegal_argument(format!(
                "the action on line [{number}] is not followed by a document"
            ))),
        };
        let change = match verb {
            Verb::Index | Verb::Create => Change::Index(document()?),
            Verb::Delete => Change::Delete,
            Verb::Update => {
                let source =
                    fields._source.map(|source| SourceFilter::from_json(&source)).transpose()?;
                let (change, source) = update_body::parse(
                    &document()?,
                    &mut metadata,
                    source.or_else(|| defaults.source.clone()),
                )
                .map_err(|error| {
                    error.kind().because(format!("{error} (in the update on line [{number}])"))
                })?;
                parsed.sources.extend(source.map(|source| (parsed.items.len(), source)));
                change
            }
        };
        parsed.items.push(metadata.into_item(verb, index, change)?);
        parsed.verbs.push(verb);
    }
    Ok(parsed)
}

fn plain<T>(scalar: Option<Scalar<T>>) -> Option<T> {
    scalar.map(|Scalar(value)| value)
}

fn action(number: usize, line: &[u8]) -> Result<(Verb, Fields)> {
    let malformed = |why: &str| {
        Error::illegal_argument(format!("Malformed action/metadata line [{number}], {why}"))
    };
    if line.len() > MAX_ACTION_LINE_BYTES {
        return Err(malformed(
            "it is longer than 1mb: each action and document needs a line of its own",
        ));
    }
    match serde_json::from_slice(line) {
        Ok(ActionLine::Index(mut fields)) => {
            Ok((plain(fields.op_type.take()).unwrap_or(Verb::Index), fields))
        }
        Ok(ActionLine::Create(fields)) => Ok((Verb::Create, fields)),
        Ok(ActionLine::Update(fields)) => Ok((Verb::Update, fields)),
        Ok(ActionLine::Delete(fields)) => Ok((Verb::Delete, fields)),
        Err(_) if line.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii() == b"}") => {
            Err(malformed("expected FIELD_NAME but found [END_OBJECT]"))
        }
        Err(_) if line.starts_with(b"[") => Err(malformed(
            "a bulk is not a JSON array: put each action and each document on a line of its own",
        )),
        Err(_) if str::from_utf8(line).is_err() || line.contains(&0) => {
            Err(malformed("it is not UTF-8: save the file in that encoding"))
        }
        Err(error) if error.is_eof() => Err(malformed(
            "the line ends inside its JSON: a bulk must not be pretty-printed, so put each action \
             and each document on one line",
        )),
        Err(error) => Err(malformed(&format!(
            "expected one JSON object that names an action: {error}. Each action and each document \
             takes one whole line, so send a file with curl's --data-binary, and not pretty-printed"
        ))),
    }
}

fn reply(
    took: u128,
    results: &[ItemResult],
    verbs: &[Verb],
    sources: &BTreeMap<usize, SourceFilter>,
    refresh: Refresh,
) -> Reply {
    #[derive(Serialize)]
    struct FailedJson<'a> {
        _index: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        _type: Option<&'a str>,
        _id: &'a str,
        status: u16,
        error: ErrorJson<'a>,
    }
    fn append(json: &mut Vec<u8>, value: &impl Serialize) {
        serde_json::to_writer(json, value).expect("memory takes every write");
    }

    let errors = results.iter().any(|item| item.result.is_err());
    let mut json = format!(r#"{{"errors":{errors},"took":{took},"items":["#).into_bytes();
    json.reserve(results.len() * 192);
    for (place, (item, verb)) in results.iter().zip(verbs).enumerate() {
        json.extend_from_slice(if place == 0 { b"{" } else { b",{" });
        append(&mut json, verb);
        json.push(b':');
        match &item.result {
            Ok((written, copies)) => {
                let mut written_json =
                    WrittenJson::new(item, written, *copies, refresh, sources.get(&place));
                written_json.status = Some(response::status(written.outcome));
                append(&mut json, &written_json);
            }
            Err(error) => {
                let (_index, _id) = (&item.index, &item.id);
                append(
                    &mut json,
                    &FailedJson {
                        _index,
                        _type: item.label.as_deref(),
                        _id,
                        status: error.status(),
                        error: ErrorJson::new(error),
                    },
                );
            }
        }
        json.push(b'}');
    }
    json.extend_from_slice(b"]}");
    Reply::raw_json(json)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::shard::Edit;

    /// Each item's id and document.
    fn read(body: &str) -> Result<Vec<(String, Bytes)>> {
        let defaults = Defaults { index: Some("docs".into()), ..Defaults::default() };
        let items = parse(&Bytes::copy_from_slice(body.as_bytes()), defaults)?.items.into_iter();
        let document = |change| match change {
            Change::Index(source) => source,
            Change::Update(update) => match update.edit {
                Edit::Merge { patch, .. } => patch,
                Edit::Script { script, .. } => script.source().to_owned().into(),
            },
            Change::Delete => Bytes::new(),
        };
        Ok(items.map(|item| (item.id.unwrap_or_default().into(), document(item.change))).collect())
    }

    const CLEAN: &str = "{\"index\":{\"_id\":1.50}}\n{\"a\":1}\n{\"delete\":{\"_id\":\"\\u00e9\"}}\n{\"update\":{\"_id\":\"3\"}}\n{\"doc\":{\"b\":2}}\n";

    #[test]
    fn files_as_users_save_them_read_like_clean_ones() {
        let expected = [("1.50", r#"{"a":1}"#), ("é", ""), ("3", r#"{"b":2}"#)]
            .map(|(id, json)| (id.to_owned(), Bytes::from(json)));
        for body in [
            CLEAN,
            &CLEAN.replace('\n', "\r\n"),
            &CLEAN.replace('\n', "\n \n"),
            CLEAN.trim_end(),
            &format!("\n\u{feff}{CLEAN}"),
        ] {
            assert_eq!(read(body).unwrap(), expected, "{body:?}");
        }
    }

    #[test]
    fn a_document_is_a_slice_of_the_body() {
        let body = Bytes::from(CLEAN);
        let items = parse(&body, Defaults { index: Some("docs".into()), ..Defaults::default() })
            .unwrap()
            .items;
        assert!(
            matches!(&items[0].change, Change::Index(source) if body.as_ptr_range().contains(&source.as_ptr()))
        );
    }

    #[test]
    fn a_faulty_update_is_refused_with_its_line() {
        let after_clean = |update| read(&format!("{CLEAN}{{\"update\":{{\"_id\":4}}}}\n{update}"));
        for (update, fault) in [
            (r#"{"doc":{"a":1},"doc":{"b":2}}"#, "duplicate field [doc]"),
            (r#"{"doc":{},"script":"ctx.op = 'noop'"}"#, "both script and doc"),
            (r#"{"a":1}"#, "unknown field [a]"),
        ] {
            let error = after_clean(update).unwrap_err();
            assert!(error.reason().contains(fault), "{error}");
            assert!(error.reason().contains("line [6]"), "{error}");
        }
        assert_eq!(after_clean(r#"{"doc":{},"scripted_upsert":false}"#).unwrap().len(), 4);
    }

    #[test]
    fn lines_that_do_not_pair_up_refuse_the_request() {
        for (body, reason) in [
            ("{\"index\":{}}\n", "line [1] is not followed"),
            ("{\"index\":{}}\n\n{\"delete\":{\"_id\":1}}\n", "line [1] is not followed"),
            ("{\"index\":{}}\n{}\n{\"a\":1}\n", "line [3]"),
            ("{\"index\":{\"_parent\":\"t\"}}\n{}\n", "_parent"),
        ] {
            assert!(read(body).unwrap_err().reason().contains(reason), "{body:?}");
        }
    }

    proptest! {
        #[test]
        fn any_body_gives_items_or_a_refusal(
            body in r#"(\{"(index|create|update|delete)":\{|"_(id|index|type)":|\{"doc":\{|"version":|\}\}?|"a"|-?1|null|[\n\r,\[\] \u{feff}]){0,30}"#
        ) {
            prop_assert!(read(&body).err().is_none_or(|error| error.status() == 400));
        }

        #[test]
        fn written_items_read_back_however_their_lines_end(
            items in prop::collection::vec((".{1,8}", any::<String>(), "(\r?\n[ \t]?){0,2}\r?\n"), 1..8)
        ) {
            let (mut body, mut expected) = (String::new(), Vec::new());
            for (id, text, ending) in items {
                let action = serde_json::json!({"index": {"_id": id}});
                let document = serde_json::json!({"text": text}).to_string();
                body += &format!("{action}{ending}{document}{ending}");
                expected.push((id, document.into()));
            }
            prop_assert_eq!(read(body.trim_end()), Ok(expected));
        }
    }
}
