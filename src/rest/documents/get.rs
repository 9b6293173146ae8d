//! Getting documents by id: one, its source alone, or many.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::metadata::{Scalar, VersionType};
use super::response::raw_json;
use crate::action::Action;
use crate::action::documents::{GetItem, MultiGet, Retrieved, Selection};
use crate::engine::SeqNo;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::NO_TYPE;
use crate::rest::search::source_filter;
use crate::rest::{Call, ErrorJson, Reply};
use crate::search::SourceFilter;

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let stored_fields = call.params.list("stored_fields");
    let (index, retrieved) = get_one(&mut call, stored_fields).await?;
    if call.is_head() {
        return Ok(Reply::exists(retrieved.is_some()));
    }
    let json = DocumentJson::new(
        Name { _index: &index, _type: call.mapping_type(), _id: call.required_path("id") },
        retrieved.as_ref(),
    )?;
    Ok(Reply::json(&json).with_status(if retrieved.is_some() { 200 } else { 404 }))
}

pub(super) async fn get_source(mut call: Call) -> Result<Reply> {
    let (index, retrieved) = get_one(&mut call, None).await?;
    let missing = if retrieved.is_some() { "Source" } else { "Document" };
    match retrieved.and_then(|retrieved| retrieved.source) {
        source if call.is_head() => Ok(Reply::exists(source.is_some())),
        Some(source) => Ok(Reply::raw_json(source.into())),
        None => {
            let id = call.required_path("id");
            Err(ErrorKind::ResourceNotFound
                .because(format!("{missing} not found [{index}]/[{id}]")))
        }
    }
}

async fn get_one(
    call: &mut Call,
    stored_fields: Option<Vec<String>>,
) -> Result<(Arc<str>, Option<Retrieved>)> {
    // Every type of version is compared alike on a read.
    call.params.value::<VersionType>("version_type")?;
    let (version, source) = (call.params.value("version")?, source_filter(call)?);
    let item = GetItem {
        index: call.required_path("index").to_owned(),
        selection: selection(
            call.required_path("id"),
            call.mapping_type(),
            version,
            source,
            stored_fields,
        ),
        routing: call.params.text("routing").filter(|routing| !routing.is_empty()),
    };
    let (index, retrieved) = run(call, vec![item]).await?.remove(0);
    Ok((index, retrieved?))
}

async fn run(call: &mut Call, items: Vec<GetItem>) -> Result<<MultiGet as Action>::Response> {
    let action = MultiGet {
        items,
        realtime: call.params.flag("realtime")?.unwrap_or(true),
        refresh: call.params.flag("refresh")?.unwrap_or(false),
        preference: call.params.value("preference")?.unwrap_or_default(),
    };
    call.run(action).await
}

/// Asking for stored fields leaves the source out, unless it is asked for too.
fn selection(
    id: &str,
    label: Option<&str>,
    version: Option<u64>,
    source: Option<SourceFilter>,
    stored_fields: Option<Vec<String>>,
) -> Selection {
    let names_source =
        stored_fields.as_ref().is_none_or(|fields| fields.iter().any(|field| field == "_source"));
    let source = source.unwrap_or_else(|| SourceFilter::enabled(names_source));
    Selection {
        id: id.into(),
        label: label.map(Into::into),
        version,
        source,
        stored_fields: stored_fields.unwrap_or_default(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MultiGetBody {
    docs: Vec<Wanted>,
    ids: Vec<Scalar<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    _index: Option<Scalar<String>>,
    _id: Option<Scalar<String>>,
    _type: Option<Scalar<String>>,
    #[serde(alias = "_routing")]
    routing: Option<Scalar<String>>,
    version: Option<Scalar<u64>>,
    #[serde(rename = "version_type")]
    _version_type: Option<Scalar<VersionType>>,
    _source: Option<Value>,
    stored_fields: Option<Names>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Many(Vec<String>),
}

pub(super) async fn multi_get(mut call: Call) -> Result<Reply> {
    let MultiGetBody { docs, ids } = call.required_json()?;
    let (source, stored_fields) = (source_filter(&mut call)?, call.params.list("stored_fields"));
    let routing = call.params.text("routing");
    let mut items = Vec::new();
    for wanted in docs
        .into_iter()
        .chain(ids.into_iter().map(|id| Wanted { _id: Some(id), ..Wanted::default() }))
    {
        let missing =
            |what| Error::validation(format!("{what} is missing for doc {}", items.len()));
        let index = wanted
            ._index
            .map(|index| index.0)
            .or(call.path("index").map(str::to_owned))
            .ok_or_else(|| missing("index"))?;
        let Scalar(id) = wanted._id.ok_or_else(|| missing("id"))?;
        let source = wanted
            ._source
            .as_ref()
            .map(SourceFilter::from_json)
            .transpose()?
            .or_else(|| source.clone());
        let stored_fields = match wanted.stored_fields {
            Some(Names::One(name)) => Some(vec![name]),
            Some(Names::Many(names)) => Some(names),
            None => stored_fields.clone(),
        };
        items.push(GetItem {
            index,
            routing: wanted
                .routing
                .map(|routing| routing.0)
                .or_else(|| routing.clone())
                .filter(|routing| !routing.is_empty()),
            selection: selection(
                &id,
                wanted._type.as_ref().map(|label| label.0.as_str()).or(call.mapping_type()),
                wanted.version.map(|version| version.0),
                source,
                stored_fields,
            ),
        });
    }
    if items.is_empty() {
        return Err(Error::validation("no documents to get"));
    }

    let names: Vec<_> = items
        .iter()
        .map(|item| (item.selection.label.clone(), item.selection.id.clone()))
        .collect();
    let results = run(&mut call, items).await?;
    let docs = names.iter().zip(&results).map(|((label, _id), (_index, result))| {
        let name = Name { _index, _type: label.as_deref(), _id };
        match result {
            Ok(retrieved) => DocumentJson::new(name, retrieved.as_ref()),
            Err(error) => {
                Ok(DocumentJson::Failed { name, error: ErrorJson::with_root_cause(error) })
            }
        }
    });
    Ok(Reply::json(&BTreeMap::from([("docs", docs.collect::<Result<Vec<_>>>()?)])))
}

#[derive(Serialize)]
struct Name<'a> {
    _index: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    _type: Option<&'a str>,
    _id: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum DocumentJson<'a> {
    Found {
        #[serde(flatten)]
        name: Name<'a>,
        _version: u64,
        _seq_no: SeqNo,
        _primary_term: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        _routing: Option<&'a str>,
        found: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        _source: Option<Box<RawValue>>,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        fields: &'a BTreeMap<String, Vec<Value>>,
    },
    Missing {
        #[serde(flatten)]
        name: Name<'a>,
        found: bool,
    },
    Failed {
        #[serde(flatten)]
        name: Name<'a>,
        error: ErrorJson<'a>,
    },
}

impl<'a> DocumentJson<'a> {
    fn new(name: Name<'a>, retrieved: Option<&'a Retrieved>) -> Result<DocumentJson<'a>> {
        let Some(Retrieved { stamp, routing, label, source, fields }) = retrieved else {
            return Ok(DocumentJson::Missing { name, found: false });
        };
        Ok(DocumentJson::Found {
            name: Name { _type: name._type.map(|_| label.as_deref().unwrap_or(NO_TYPE)), ..name },
            _version: stamp.version,
            _seq_no: stamp.seq_no,
            _primary_term: stamp.primary_term,
            _routing: routing.as_deref(),
            found: true,
            _source: source.as_ref().map(raw_json).transpose()?,
            fields,
        })
    }
}
