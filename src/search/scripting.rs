//! Runs a search's scripts on one document after another.

use std::sync::Arc;

use bytes::Bytes;
use tantivy::DocId;

use super::fetch::doc_values;
use super::view::SegmentView;
use super::{Budget, Job, visible_source};
use crate::error::{Error, Result};
use crate::mapping::{FieldType, FieldValue, GeoPoint, MappedField, NumberType, Resolution};
use crate::script::{Fields, Heap, Inputs, Runner, Script, Value};
use crate::shard::ShardConfig;

/// A script that is ready for one shard.
#[derive(Clone)]
pub(crate) struct ShardScript {
    script: Script,
    config: Arc<ShardConfig>,
    pub(super) budget: Budget,
    now_millis: i64,
}

/// A script at work on one segment.
pub(super) struct OpenScript<'a> {
    shard: ShardScript,
    segment: &'a SegmentView,
    runner: Runner,
}

struct Document<'a> {
    config: &'a ShardConfig,
    segment: &'a SegmentView,
    doc: DocId,
}

impl Job<'_> {
    /// Fails if the script does not compile.
    pub(super) fn prepare_script(&self, script: &Script) -> Result<ShardScript> {
        script.check()?;
        Ok(ShardScript {
            now_millis: if script.is_volatile() { self.now.millis() } else { self.search.now },
            script: script.clone(),
            config: self.shard.config.clone(),
            budget: self.budget.clone(),
        })
    }
}

impl ShardScript {
    pub(super) fn open<'a>(&self, segment: &'a SegmentView) -> Result<OpenScript<'a>> {
        Ok(OpenScript { shard: self.clone(), segment, runner: Runner::new(&self.script)? })
    }

    pub(super) fn source(&self) -> &str {
        self.script.source()
    }
}

impl OpenScript<'_> {
    pub fn run(&mut self, doc: DocId, score: Option<f64>, value: Option<Value>) -> Result<Value> {
        self.with_inputs(doc, |runner, inputs| runner.run(&Inputs { score, value, ..inputs }))
    }

    pub fn test(&mut self, doc: DocId) -> Result<bool> {
        self.with_inputs(doc, |runner, inputs| runner.test(&inputs))
    }

    /// What the script returns, as a list of any length.
    pub fn run_for_values(&mut self, doc: DocId, value: Option<Value>) -> Result<Vec<Value>> {
        Ok(match self.run(doc, None, value)? {
            many @ (Value::List(_) | Value::View(_) | Value::Set(_)) => self.heap().items(&many)?,
            one => vec![one],
        })
    }

    pub fn values_of(&self, doc: DocId, field: &str) -> Result<Vec<Value>> {
        Document { config: &self.shard.config, segment: self.segment, doc }.values(field)
    }

    pub fn heap(&mut self) -> &mut Heap {
        self.runner.heap()
    }

    fn with_inputs<T>(
        &mut self,
        doc: DocId,
        run: impl FnOnce(&mut Runner, Inputs) -> Result<T>,
    ) -> Result<T> {
        let ShardScript { config, budget, now_millis, .. } = &self.shard;
        budget.check()?;
        let (document, check) =
            (Document { config, segment: self.segment, doc }, || budget.check());
        let inputs = Inputs {
            doc: Some(&document),
            now_millis: *now_millis,
            check: Some(&check),
            ..Inputs::default()
        };
        run(&mut self.runner, inputs)
    }
}

impl Fields for Document<'_> {
    fn is_mapped(&self, field: &str) -> bool {
        matches!(field, "_id" | "_index") || self.config.mapping.field(field).is_some()
    }

    fn values(&self, name: &str) -> Result<Vec<Value>> {
        let field = match (name, self.config.mapping.field(name)) {
            ("_id", _) => return Ok(vec![self.stored()?.id.as_str().into()]),
            ("_index", _) => return Ok(vec![Value::Text(self.config.index_name.clone())]),
            (_, Some(field)) => field,
            (_, None) => return Ok(Vec::new()),
        };
        field.require_doc_values()?;
        if matches!(field.field_type(), FieldType::Range(..) | FieldType::Completion) {
            let kind = field.field_type().name();
            return Err(Error::unsupported(format!("a [{kind}] field in a script's [doc]")));
        }
        doc_values::read(self.segment, self.doc, field, &|stored| to_script(field, stored))
    }

    fn source(&self) -> Result<Bytes> {
        let source = visible_source(&self.config.mapping, &self.stored()?.source)?;
        Ok(source.unwrap_or(Bytes::from_static(b"{}")))
    }
}

impl Document<'_> {
    fn stored(&self) -> Result<crate::engine::StoredDocument> {
        self.segment.stored(self.segment.holder_at(None, self.doc)?)
    }
}

fn to_script(field: &MappedField, stored: FieldValue) -> Value {
    use NumberType::{Byte, Integer, Long, Short, UnsignedLong};
    let number = match stored {
        FieldValue::Text(text) | FieldValue::Keyword(text) => return text.into(),
        FieldValue::Address(address) => return address.to_canonical().to_string().as_str().into(),
        FieldValue::Number(number) => number,
    };
    match field.field_type() {
        FieldType::Boolean => Value::Boolean(number != 0),
        FieldType::Date(_, Resolution::Nanos) => Value::date(number.into()),
        FieldType::Date(..) => Value::date(i128::from(number) * 1_000_000),
        FieldType::GeoPoint => Value::point(GeoPoint::decode(number)),
        FieldType::Number(Byte | Short | Integer | Long) => Value::Long(number),
        FieldType::Number(UnsignedLong) => Value::Long(number ^ i64::MIN),
        _ => Value::Double(field.to_f64(number)),
    }
}
