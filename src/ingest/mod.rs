//! Ingest pipelines: processors that change a document before it is indexed.
//!
//! They run on the node that got the request, so a shard and its replicas see only the result.
//! While they do, the document is a map on a script's heap, which bounds its memory and lets
//! conditions and scripts work on it as it is.

mod date;
mod dissect;
mod document;
mod fields;
mod flow;
mod grok;
mod pipeline;
mod template;
#[cfg(test)]
mod tests;
mod text;

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::document::Document;
use self::pipeline::Pipeline;
pub(crate) use self::pipeline::{Ending, Trace};
use crate::error::{Error, Result};
use crate::script::{Draft, StoredScript};

/// Where a pipeline finds what it names.
pub(crate) trait Library {
    fn pipeline(&self, name: &str) -> Option<&StoredPipeline>;

    fn script(&self, id: &str) -> Option<&StoredScript>;
}

/// A pipeline as it was written. Each node builds it when it first needs it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct StoredPipeline {
    json: Map<String, Value>,
    #[serde(skip)]
    built: OnceLock<Result<Arc<Pipeline>>>,
}

impl StoredPipeline {
    pub fn check(&self) -> Result<()> {
        self.built().map(drop)
    }

    fn built(&self) -> Result<&Pipeline> {
        let built = self.built.get_or_init(|| Pipeline::parse(self.json.clone()).map(Arc::new));
        built.as_deref().map_err(Error::clone)
    }

    /// As [`run`], with the document's `_ingest`. With `trace`, notes what each processor did.
    pub fn simulate(
        &self,
        library: &dyn Library,
        draft: &Draft,
        trace: Option<&mut Vec<Trace>>,
    ) -> Result<Option<(Draft, Value)>> {
        let mut document = Document::new(library, draft)?;
        document.trace = trace;
        self.built()?.run("_simulate_pipeline", &mut document)?;
        (!document.is_dropped).then(|| document.snapshot()).transpose()
    }
}

impl PartialEq for StoredPipeline {
    fn eq(&self, other: &StoredPipeline) -> bool {
        self.json == other.json
    }
}

impl fmt::Debug for StoredPipeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.json.fmt(formatter)
    }
}

pub(crate) fn find<'a>(library: &'a dyn Library, name: &str) -> Result<&'a StoredPipeline> {
    let found = library.pipeline(name);
    found
        .ok_or_else(|| Error::illegal_argument(format!("pipeline with id [{name}] does not exist")))
}

/// `None` if the pipeline drops the document.
pub(crate) fn run(library: &dyn Library, name: &str, draft: &Draft) -> Result<Option<Draft>> {
    let (pipeline, mut document) = (find(library, name)?.built()?, Document::new(library, draft)?);
    pipeline.run(name, &mut document)?;
    (!document.is_dropped).then(|| document.draft()).transpose()
}
