//! `script_fields`: values that scripts work out for each hit.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use tantivy::DocId;

use super::append;
use crate::error::{Error, ErrorKind, Result};
use crate::script::Script;
use crate::search::Job;
use crate::search::query::Loose;
use crate::search::scripting::ShardScript;
use crate::search::view::SegmentView;

#[derive(Default, Deserialize)]
pub(in crate::search) struct ScriptFields(IndexMap<String, ScriptField>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a [script]")]
struct ScriptField {
    script: Script,
    #[serde(default)]
    ignore_failure: Loose<bool>,
}

/// Each with whether a hit does without it where it fails.
pub(super) struct ReadyScripts<'a>(Vec<(&'a str, ShardScript, bool)>);

impl ScriptFields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn prepare(&self, job: &Job) -> Result<ReadyScripts<'_>> {
        let (count, limit) = (self.0.len(), job.settings().max_script_fields);
        if count > limit {
            return Err(Error::illegal_argument(format!(
                "Trying to retrieve too many script_fields. Must be less than or equal to: \
                 [{limit}] but was [{count}]. This limit can be set by changing the \
                 [index.max_script_fields] index level setting."
            )));
        }
        let ready = self.0.iter().map(|(name, field)| {
            Ok((name.as_str(), job.prepare_script(&field.script)?, field.ignore_failure.0))
        });
        ready.collect::<Result<_>>().map(ReadyScripts)
    }
}

impl ReadyScripts<'_> {
    pub fn add_to(
        &self,
        fields: &mut Map<String, Value>,
        segment: &SegmentView,
        doc: DocId,
    ) -> Result<()> {
        for (name, script, ignores_failure) in &self.0 {
            let mut script = script.open(segment)?;
            let values = script.run_for_values(doc, None).and_then(|values| {
                values.iter().map(|value| Ok(script.heap().export(value)?)).collect()
            });
            match values {
                Err(error) if *ignores_failure && error.kind() == ErrorKind::Script => {}
                values => append(fields, name, values?),
            }
        }
        Ok(())
    }
}
