//! A pipeline's steps, and what happens when one fails.
//!
//! A new kind of processor needs a serde struct that is a [`Processor`], and a line in [`build`].

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value as Json};

use super::{Document, date, dissect, fields, flow, grok, text};
use crate::error::{Error, ErrorKind, Result};
use crate::script::{Draft, Script};
use crate::search::Loose;

/// Of pipelines that call each other, and of processors within each other.
const MAX_DEPTH: usize = 16;
const MAX_PROCESSORS: usize = 1000;
/// Each holds a copy of the document.
const MAX_TRACED_BYTES: usize = 16 << 20;

pub(super) trait Processor: Send + Sync {
    /// What serde can't tell of its options.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn run(&self, document: &mut Document) -> Result<()>;
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pipeline {
    processors: Vec<Step>,
    #[serde(default)]
    on_failure: Vec<Step>,
    #[serde(default, rename = "description")]
    _description: Option<String>,
    #[serde(default, rename = "version")]
    _version: Option<i64>,
    #[serde(default)]
    _meta: IgnoredAny,
    #[serde(default, rename = "deprecated")]
    _deprecated: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Json>")]
pub(super) struct Step {
    kind: String,
    common: Common,
    processor: Box<dyn Processor>,
}

/// The options of every processor.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Common {
    #[serde(rename = "if")]
    condition: Option<Script>,
    ignore_failure: Loose<bool>,
    on_failure: Vec<Step>,
    tag: Option<String>,
    description: Option<String>,
}

/// What one processor did, for a simulation.
pub(crate) struct Trace {
    pub kind: String,
    pub tag: Option<String>,
    pub description: Option<String>,
    pub condition: Option<String>,
    pub ending: Ending,
    /// With its `_ingest`, if it went on.
    pub document: Option<(Draft, Json)>,
}

pub(crate) enum Ending {
    Success,
    Skipped,
    Dropped,
    Failed(Error),
    FailureIgnored(Error),
}

/// With the step that it came from.
struct Failure<'a>(&'a Step, Error);

fn build(kind: &str, options: Json) -> Result<Box<dyn Processor>, String> {
    fn read<T: Processor + DeserializeOwned + 'static>(
        options: Json,
    ) -> Result<Box<dyn Processor>, String> {
        Ok(Box::new(T::deserialize(options).map_err(|why| why.to_string())?))
    }
    match kind {
        "append" => read::<fields::Append>(options),
        "bytes" | "lowercase" | "trim" | "uppercase" | "urldecode" => text::plain(kind, options),
        "convert" => read::<text::Convert>(options),
        "date" => read::<date::Date>(options),
        "dissect" => read::<dissect::Dissect>(options),
        "dot_expander" => read::<fields::DotExpander>(options),
        "drop" => read::<flow::DropDocument>(options),
        "fail" => read::<flow::Fail>(options),
        "foreach" => read::<flow::ForEach>(options),
        "grok" => read::<grok::Grok>(options),
        "gsub" => read::<text::Substitute>(options),
        "join" => read::<text::Join>(options),
        "json" => read::<text::ParseJson>(options),
        "kv" => read::<text::KeyValues>(options),
        "pipeline" => read::<flow::Call>(options),
        "remove" => read::<fields::Remove>(options),
        "rename" => read::<fields::Rename>(options),
        "script" => read::<flow::RunScript>(options),
        "set" => read::<fields::Set>(options),
        "split" => read::<text::Split>(options),
        _ => {
            Err(format!("No processor type exists with name [{kind}]: Keelson does not support it"))
        }
    }
}

impl TryFrom<Map<String, Json>> for Step {
    type Error = String;

    fn try_from(entry: Map<String, Json>) -> Result<Step, String> {
        let mut entries = entry.into_iter();
        let (Some((kind, mut options)), None) = (entries.next(), entries.next()) else {
            return Err("a processor is an object with its type as the only key".to_owned());
        };
        let common = ["if", "ignore_failure", "on_failure", "tag", "description"];
        let common =
            common.into_iter().filter_map(|key| options.as_object_mut()?.shift_remove_entry(key));
        let common = Common::deserialize(common.collect::<Json>()).map_err(|why| why.to_string());
        let common = common.and_then(|common| {
            let processor = build(&kind, options)?;
            let checked = common.condition.iter().try_for_each(check_script).and(processor.check());
            checked.map(|()| (common, processor)).map_err(|why| why.to_string())
        });
        let (common, processor) = common.map_err(|why| format!("[{kind}] {why}"))?;
        Ok(Step { kind, common, processor })
    }
}

/// A stored one is looked for when it is run.
pub(super) fn check_script(script: &Script) -> Result<()> {
    if script.source().is_empty() { Ok(()) } else { script.check() }
}

impl Pipeline {
    pub fn parse(json: Map<String, Json>) -> Result<Pipeline> {
        let json = Json::Object(json);
        let is_vast = json["processors"].as_array().is_some_and(|all| all.len() > MAX_PROCESSORS);
        // A processor within another takes three levels.
        if is_vast || crate::json::depth(&json) > 3 * MAX_DEPTH {
            return Err(ErrorKind::Pipeline.because(format!(
                "a pipeline may have {MAX_PROCESSORS} processors, nested {MAX_DEPTH} deep at most"
            )));
        }
        Pipeline::deserialize(json).map_err(|why| ErrorKind::Pipeline.because(why.to_string()))
    }

    pub fn run(&self, name: &str, document: &mut Document) -> Result<()> {
        if document.pipelines.iter().any(|outer| outer == name) {
            return Err(Error::illegal_argument(format!("Cycle detected for pipeline: {name}")));
        }
        if document.pipelines.len() == MAX_DEPTH {
            return Err(Error::illegal_argument(format!("pipelines may call {MAX_DEPTH} deep")));
        }
        let outer = document.find("_ingest.pipeline");
        document.set_text("_ingest.pipeline", name)?;
        document.pipelines.push(name.to_owned());
        let outcome = run_all(&self.processors, document)
            .or_else(|failure| recover(&self.on_failure, failure, document));
        document.pipelines.pop();
        match outer {
            Some(outer) => document.set("_ingest.pipeline", outer)?,
            None => drop(document.remove("_ingest.pipeline")?),
        }
        outcome.map_err(|Failure(_, error)| error)
    }
}

fn run_all<'a>(steps: &'a [Step], document: &mut Document) -> Result<(), Failure<'a>> {
    steps.iter().try_for_each(|step| if document.is_dropped { Ok(()) } else { step.take(document) })
}

/// The failure stands if there are no `handlers`. They find it described under `_ingest`.
fn recover<'a>(
    handlers: &'a [Step],
    failure: Failure<'a>,
    document: &mut Document,
) -> Result<(), Failure<'a>> {
    if handlers.is_empty() {
        return Err(failure);
    }
    let Failure(step, error) = failure;
    let notes = [
        ("_ingest.on_failure_message", Some(error.cause().unwrap_or(&error).to_string())),
        ("_ingest.on_failure_processor_type", Some(step.kind.clone())),
        ("_ingest.on_failure_processor_tag", step.common.tag.clone()),
        ("_ingest.on_failure_pipeline", document.pipelines.last().cloned()),
    ];
    for (path, text) in &notes {
        document.set(path, text.as_deref().into()).map_err(|error| Failure(step, error))?;
    }
    let outcome = run_all(handlers, document);
    for (path, _) in notes {
        document.remove(path).map_err(|error| Failure(step, error))?;
    }
    outcome
}

impl Step {
    pub fn run(&self, document: &mut Document) -> Result<()> {
        self.take(document).map_err(|Failure(_, error)| error)
    }

    fn take(&self, document: &mut Document) -> Result<(), Failure<'_>> {
        let ending = match self.attempt(document) {
            Err(error) if self.common.ignore_failure.0 => Ending::FailureIgnored(error),
            Err(error) => Ending::Failed(error),
            Ok(false) => Ending::Skipped,
            Ok(true) if document.is_dropped => Ending::Dropped,
            Ok(true) => Ending::Success,
        };
        let error = if let Ending::Failed(error) = &ending { Some(error.clone()) } else { None };
        let counted = document.count_steps().and_then(|()| self.note(ending, document));
        counted.map_err(|error| Failure(self, error))?;
        error.map_or(Ok(()), |error| {
            recover(&self.common.on_failure, Failure(self, error), document)
        })
    }

    /// Returns whether its condition was met.
    fn attempt(&self, document: &mut Document) -> Result<bool> {
        if let Some(condition) = &self.common.condition {
            let inputs = document.inputs();
            if !condition
                .filled_in(|id| document.library.script(id))?
                .test(&mut document.heap, &inputs)?
            {
                return Ok(false);
            }
            document.count_steps()?;
        }
        self.processor.run(document).map(|()| true)
    }

    fn note(&self, ending: Ending, document: &mut Document) -> Result<()> {
        let Some(noted) = document.trace.as_ref().map(|trace| trace.len()) else { return Ok(()) };
        let goes_on = matches!(ending, Ending::Success | Ending::FailureIgnored(_));
        let snapshot = goes_on.then(|| document.snapshot()).transpose()?;
        let bytes =
            snapshot.as_ref().map_or(0, |(draft, _)| draft.source.len()) + size_of::<Trace>();
        if noted.saturating_mul(bytes) > MAX_TRACED_BYTES {
            return Err(Error::illegal_argument("[verbose] may show 16mb of one document at most"));
        }
        let Common { tag, description, condition, .. } = &self.common;
        let trace = Trace {
            kind: self.kind.clone(),
            tag: tag.clone(),
            description: description.clone(),
            condition: condition.as_ref().map(|script| script.source().to_owned()),
            ending,
            document: snapshot,
        };
        document.trace.as_mut().expect("it was there").push(trace);
        Ok(())
    }
}
