//! `_ingest/pipeline`.

use compact_str::CompactString;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{define, matching, read, undefine};
use crate::action::indices::ReadState;
use crate::cluster::{ClusterState, Defined};
use crate::error::{Error, ErrorKind, Result};
use crate::ingest::{self, Ending, StoredPipeline, Trace};
use crate::json::without_nulls;
use crate::rest::{Call, ErrorJson, Reply, Routes};
use crate::script::Draft;
use crate::search::Loose;

const MAX_SIMULATED_BYTES: usize = 32 << 20;
const MAX_SIMULATED_DOCUMENTS: usize = 1000;

pub(super) fn add_routes(routes: &mut Routes) {
    let one = "/_ingest/pipeline/{name}";
    routes.add(&["PUT"], &[one], put);
    routes.add(&["GET"], &["/_ingest/pipeline", one], get);
    routes.add(&["DELETE"], &[one], undefine::<StoredPipeline>);
    let simulations = ["/_ingest/pipeline/_simulate", "/_ingest/pipeline/{name}/_simulate"];
    routes.add(&["GET", "POST"], &simulations, simulate);
    routes.add(&["GET"], &["/_ingest/processor/grok"], grok_patterns);
}

async fn put(mut call: Call) -> Result<Reply> {
    let pipeline: StoredPipeline = call.required_json()?;
    let pipeline = call.pool().run(move || pipeline.check().map(|()| pipeline)).await?;
    define(call, pipeline.into_definition()).await
}

async fn get(mut call: Call) -> Result<Reply> {
    let is_summary = call.params.flag("summary")?.unwrap_or(false);
    let state = read::<StoredPipeline>(&mut call).await?;
    let found = matching::<StoredPipeline>(&call, &state);
    let status = if found.is_empty() { 404 } else { 200 };
    let shown =
        found.into_iter().map(|(name, it)| (name, if is_summary { json!({}) } else { json!(it) }));
    Ok(Reply::json(&shown.collect::<Value>()).with_status(status))
}

async fn grok_patterns(call: Call) -> Result<Reply> {
    call.refuse_leftovers()?;
    Ok(Reply::json(&json!({"patterns": Value::from_iter(grok::patterns().iter().copied())})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Simulation {
    pipeline: Option<StoredPipeline>,
    docs: Vec<Sample>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    _index: Option<Loose<String>>,
    _id: Option<Loose<String>>,
    _type: Option<CompactString>,
    _routing: Option<Loose<String>>,
    _version: Option<Loose<u64>>,
    _source: Box<RawValue>,
}

impl From<Sample> for Draft {
    fn from(sample: Sample) -> Draft {
        let text =
            |given: Option<Loose<String>>| given.map(|Loose(text)| CompactString::from(text));
        Draft {
            index: text(sample._index).as_deref().unwrap_or("_index").into(),
            id: text(sample._id).or(Some("_id".into())),
            routing: text(sample._routing),
            label: sample._type,
            version: sample._version.map(|Loose(version)| version),
            source: sample._source.get().to_owned().into(),
        }
    }
}

async fn simulate(mut call: Call) -> Result<Reply> {
    let Simulation { pipeline, docs } = call.required_json()?;
    if !(1..=MAX_SIMULATED_DOCUMENTS).contains(&docs.len()) {
        let reason = format!(
            "must specify at least one document in [docs], and at most {MAX_SIMULATED_DOCUMENTS}"
        );
        return Err(Error::illegal_argument(reason));
    }
    let is_verbose = call.params.flag("verbose")?.unwrap_or(false);
    let state = call.run(ReadState("cluster:admin/ingest/pipeline/simulate")).await?;
    let pipeline = match (call.path("name"), pipeline) {
        (Some(name), _) => ingest::find(&*state.definitions, name)?.clone(),
        (None, given) => given.ok_or_else(|| {
            ErrorKind::Pipeline.because("[pipeline] required property is missing")
        })?,
    };
    let run = move || {
        pipeline.check()?;
        let (mut results, mut bytes) = (Vec::new(), 0);
        for sample in docs {
            let result = result_json(&state, &pipeline, &sample.into(), is_verbose).to_string();
            bytes += result.len();
            if bytes > MAX_SIMULATED_BYTES {
                return Err(Error::illegal_argument("a simulation may show 32mb at most"));
            }
            results.push(result);
        }
        Ok(Reply::raw_json(format!(r#"{{"docs":[{}]}}"#, results.join(",")).into()))
    };
    call.search_pool().try_run(run).await
}

fn result_json(
    state: &ClusterState,
    pipeline: &StoredPipeline,
    draft: &Draft,
    is_verbose: bool,
) -> Value {
    let mut trace = Vec::new();
    match pipeline.simulate(&*state.definitions, draft, is_verbose.then_some(&mut trace)) {
        Err(error) if trace.last().is_none_or(|last| !matches!(last.ending, Ending::Failed(_))) => {
            error_json(&error)
        }
        _ if is_verbose => {
            json!({"processor_results": Value::from_iter(trace.into_iter().map(step_json))})
        }
        Ok(Some(document)) => json!({"doc": document_json(document)}),
        _ => Value::Null,
    }
}

fn step_json(Trace { kind, tag, description, condition, ending, document }: Trace) -> Value {
    let condition =
        condition.map(|it| json!({"condition": it, "result": !matches!(ending, Ending::Skipped)}));
    let (status, error, ignored) = match ending {
        Ending::Success => ("success", None, None),
        Ending::Skipped => ("skipped", None, None),
        Ending::Dropped => ("dropped", None, None),
        Ending::Failed(error) => ("error", Some(json!(ErrorJson::with_root_cause(&error))), None),
        Ending::FailureIgnored(error) => ("error_ignored", None, Some(error_json(&error))),
    };
    without_nulls(json!({
        "processor_type": kind,
        "status": status,
        "description": description,
        "tag": tag,
        "if": condition,
        "error": error,
        "ignored_error": ignored,
        "doc": document.map(document_json),
    }))
}

fn document_json((draft, ingest): (Draft, Value)) -> Value {
    without_nulls(json!({
        "_index": draft.index,
        "_type": draft.label,
        "_id": draft.id,
        "_version": draft.version.map(|version| version.to_string()),
        "_routing": draft.routing,
        "_source": serde_json::from_slice::<Value>(&draft.source).ok(),
        "_ingest": ingest,
    }))
}

fn error_json(error: &Error) -> Value {
    json!({"error": ErrorJson::with_root_cause(error)})
}
