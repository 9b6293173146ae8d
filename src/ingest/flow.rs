//! The processors that decide what happens next, or hand the document to something else.

use serde::Deserialize;

use super::Document;
use super::document::not_a;
use super::pipeline::{Processor, Step, check_script};
use super::template::Template;
use crate::error::{ErrorKind, Result};
use crate::script::{Script, Value};
use crate::search::Loose;

const ITEM: &str = "_ingest._value";
const KEY: &str = "_ingest._key";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DropDocument {}

impl Processor for DropDocument {
    fn run(&self, document: &mut Document) -> Result<()> {
        document.is_dropped = true;
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fail {
    message: Template,
}

impl Processor for Fail {
    fn run(&self, document: &mut Document) -> Result<()> {
        Err(ErrorKind::FailProcessor.because(self.message.render(document)?))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    name: Template,
    #[serde(default)]
    ignore_missing_pipeline: Loose<bool>,
}

impl Processor for Call {
    fn run(&self, document: &mut Document) -> Result<()> {
        let name = self.name.render(document)?;
        match super::find(document.library, &name) {
            Err(_) if self.ignore_missing_pipeline.0 => Ok(()),
            found => found?.built()?.run(&name, document),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct RunScript(Script);

impl Processor for RunScript {
    fn check(&self) -> Result<()> {
        check_script(&self.0)
    }

    fn run(&self, document: &mut Document) -> Result<()> {
        let inputs = document.inputs();
        self.0
            .filled_in(|id| document.library.script(id))?
            .run(&mut document.heap, &inputs)
            .map(drop)
    }
}

/// Runs a processor on each item of a list or entry of a map, which it finds under `_ingest`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForEach {
    field: String,
    processor: Step,
    #[serde(default)]
    ignore_missing: Loose<bool>,
}

impl Processor for ForEach {
    fn run(&self, document: &mut Document) -> Result<()> {
        let Some(whole) = document.get(&self.field, self.ignore_missing.0)? else { return Ok(()) };
        let outer = [ITEM, KEY].map(|path| (path, document.find(path)));
        let changed = self.visit_all(&whole, document);
        for (path, value) in outer {
            match value {
                Some(value) => document.set(path, value)?,
                None => drop(document.remove(path)?),
            }
        }
        document.set(&self.field, changed?)
    }
}

impl ForEach {
    fn visit_all(&self, whole: &Value, document: &mut Document) -> Result<Value> {
        match whole {
            Value::List(_) => {
                let items = document.heap.items(whole)?.into_iter();
                let items = items.map(|item| self.visit(item, document)).collect::<Result<_>>()?;
                Ok(document.heap.new_list(items)?)
            }
            Value::Map(map) => {
                let mut members = Vec::new();
                for (key, value) in document.heap.map(*map).clone() {
                    document.set(KEY, key.to_value())?;
                    let value = self.visit(value, document)?;
                    let key = document.get_text(KEY, true)?.filter(|key| !key.is_empty());
                    members.extend(key.map(|key| ((*key).into(), value)));
                }
                Ok(document.heap.new_map(members.into_iter().collect())?)
            }
            other => Err(not_a(&self.field, other, "List")),
        }
    }

    fn visit(&self, item: Value, document: &mut Document) -> Result<Value> {
        document.set(ITEM, item)?;
        self.processor.run(document)?;
        Ok(document.find(ITEM).into())
    }
}
