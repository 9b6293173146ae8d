//! The body of `_reindex`.

use compact_str::CompactString;
use serde::Deserialize;

use super::{Body, perform, request, search, take};
use crate::action::by_query::{CopyTo, NewRouting, Overwrite, Work};
use crate::error::{Error, Result};
use crate::json;
use crate::rest::documents::VersionType;
use crate::rest::search::targets;
use crate::rest::{Call, Reply};
use crate::search::Loose;

#[derive(Deserialize)]
struct Names(#[serde(deserialize_with = "json::strings")] Vec<String>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with an [index]")]
struct Destination {
    index: String,
    r#type: Option<CompactString>,
    op_type: Option<String>,
    version_type: Option<String>,
    routing: Option<String>,
    pipeline: Option<String>,
}

pub(super) async fn reindex(mut call: Call) -> Result<Reply> {
    let (mut body, params): (Body, _) = (call.required_json()?, &mut call.params);
    let mut source: Body = take(&mut body, "source")?.unwrap_or_default();
    if source.contains_key("remote") {
        return Err(Error::unsupported("reindexing from a [remote] cluster: use elasticdump"));
    }
    let indices = take(&mut source, "index")?.map(|Names(names)| names.join(","));
    let indices = indices.filter(|list| !list.is_empty()).ok_or_else(|| {
        Error::validation("use _all if you really want to copy from all existing indexes")
    })?;
    let mut from = targets(&indices, params)?;
    from.types = take(&mut source, "type")?.map_or_else(Vec::new, |Names(types)| types);
    let to: Destination =
        take(&mut body, "dest")?.ok_or_else(|| Error::validation("[dest] must be specified"))?;
    let work = Work::Copy(CopyTo {
        index: to.index.as_str().into(),
        routing: to.routing()?,
        overwrite: to.overwrite()?,
        label: to.r#type,
        require_alias: params.flag("require_alias")?.unwrap_or(false),
    });

    let mut action = request(from, work, &mut body, params)?;
    if let Some(key) = body.keys().next() {
        return Err(Error::illegal_argument(format!("[reindex] unknown field [{key}]")));
    }
    action.pipeline = to.pipeline.map(Into::into);
    match take(&mut source, "size")? {
        Some(Loose(0)) => return Err(Error::validation("[size] must be greater than 0")),
        Some(Loose(size)) => action.page_size = size,
        None => {}
    }
    action.search = search(source, &["_source"])?;
    perform(call, action).await
}

impl Destination {
    fn routing(&self) -> Result<NewRouting> {
        let given = self.routing.as_deref().unwrap_or("keep");
        match (given, given.strip_prefix('=')) {
            ("keep", _) => Ok(NewRouting::Keep),
            ("discard" | "=", _) => Ok(NewRouting::Set(None)),
            (_, Some(routing)) => Ok(NewRouting::Set(Some(routing.into()))),
            _ => Err(Error::validation(
                "routing must be unset, [keep], [discard] or [=<some new value>]",
            )),
        }
    }

    fn overwrite(&self) -> Result<Overwrite> {
        let versions = self.version_type.as_deref().unwrap_or("internal").parse();
        let versions =
            versions.map_err(|why| Error::validation(format!("[version_type]: {why}")))?;
        match (self.op_type.as_deref().unwrap_or("index"), versions) {
            ("index", VersionType::Internal) => Ok(Overwrite::Always),
            ("index", VersionType::External) => Ok(Overwrite::IfOlder),
            ("index", VersionType::ExternalOrSame) => Ok(Overwrite::IfNotNewer),
            ("create", VersionType::Internal) => Ok(Overwrite::Never),
            _ => Err(Error::validation(
                "[op_type] must be [index], or else [create] with internal versioning",
            )),
        }
    }
}
