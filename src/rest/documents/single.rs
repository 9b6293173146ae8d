//! Writing one document.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::metadata::{Metadata, Verb, write_options};
use super::response::{self, WrittenJson};
use super::update_body;
use crate::action::documents::{Bulk, CopyCounts};
use crate::error::Result;
use crate::mapping::NO_TYPE;
use crate::rest::search::source_filter;
use crate::rest::{Call, Reply};
use crate::search::SourceFilter;
use crate::shard::{Change, Outcome};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) async fn index(mut call: Call) -> Result<Reply> {
    // A generated id is new, and a data stream takes nothing else.
    let usual = if call.path("id").is_some() { Verb::Index } else { Verb::Create };
    let verb = call.params.value("op_type")?.unwrap_or(usual);
    let (metadata, change) = (metadata(&mut call)?, Change::Index(call.required_body()?));
    write(call, verb, metadata, change, None).await
}

pub(super) async fn create(mut call: Call) -> Result<Reply> {
    call.params.convert("op_type", |verb| {
        if verb == "create" { Ok(()) } else { Err("expected [create]") }
    })?;
    let (metadata, change) = (metadata(&mut call)?, Change::Index(call.required_body()?));
    write(call, Verb::Create, metadata, change, None).await
}

pub(super) async fn update(mut call: Call) -> Result<Reply> {
    let retry_on_conflict = call.params.value("retry_on_conflict")?;
    let mut metadata = Metadata { retry_on_conflict, ..metadata(&mut call)? };
    let source = source_filter(&mut call)?;
    let (change, source) = update_body::parse(&call.required_body()?, &mut metadata, source)?;
    write(call, Verb::Update, metadata, change, source).await
}

pub(super) async fn delete(mut call: Call) -> Result<Reply> {
    let metadata = metadata(&mut call)?;
    write(call, Verb::Delete, metadata, Change::Delete, None).await
}

fn metadata(call: &mut Call) -> Result<Metadata> {
    let id = call.path("id").map(Into::into);
    let label = call.mapping_type().map(Into::into);
    let params = &mut call.params;
    Ok(Metadata {
        id,
        label,
        pipeline: params.text("pipeline").map(Into::into),
        routing: params.value("routing")?,
        version: params.value("version")?,
        version_type: params.value("version_type")?,
        if_seq_no: params.value("if_seq_no")?,
        if_primary_term: params.value("if_primary_term")?,
        retry_on_conflict: None,
        require_alias: params.flag("require_alias")?.unwrap_or(false),
    })
}

async fn write(
    mut call: Call,
    verb: Verb,
    metadata: Metadata,
    change: Change,
    source: Option<SourceFilter>,
) -> Result<Reply> {
    let options = write_options(&mut call.params)?;
    let item = metadata.into_item(verb, call.required_path("index").into(), change)?;
    let routing = item.routing.clone();
    let results = call.run(Bulk { items: vec![item], options }).await?;
    let item = &results[0];
    let (written, copies) = item.result.clone()?;
    // Elasticsearch reports no copies for a lone no-op, though it does for one in a bulk.
    let copies = if written.outcome == Outcome::Noop { CopyCounts::default() } else { copies };

    let json = WrittenJson::new(item, &written, copies, options.refresh, source.as_ref());
    let reply = Reply::json(&json).with_status(response::status(written.outcome));
    if written.outcome != Outcome::Created {
        return Ok(reply);
    }
    let escaped = |text| utf8_percent_encode(text, ESCAPED);
    let query = routing
        .as_deref()
        .map_or(String::new(), |routing| format!("?routing={}", escaped(routing)));
    let [index, label, id] =
        [&*item.index, item.label.as_deref().unwrap_or(NO_TYPE), &item.id].map(escaped);
    Ok(reply.located_at(format!("/{index}/{label}/{id}{query}")))
}
