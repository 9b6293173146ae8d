//! Scripts that change a document, which they see as `ctx`.

use std::sync::Arc;

use bytes::Bytes;
use compact_str::CompactString;

use super::{Heap, Inputs, Key, Script, Value};
use crate::error::{Error, Result};
use crate::mapping::NO_TYPE;
use crate::platform::clock;

/// A document on its way to an index.
#[derive(Clone)]
pub(crate) struct Draft {
    pub index: Arc<str>,
    pub id: Option<CompactString>,
    pub routing: Option<CompactString>,
    pub label: Option<CompactString>,
    pub version: Option<u64>,
    pub source: Bytes,
}

/// `ctx.op`
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Op {
    Index,
    /// As `Index`, where there is no document yet.
    Create,
    Delete,
    Noop,
}

pub(crate) struct Edited {
    pub draft: Draft,
    pub op: Op,
    /// The work that it took.
    pub steps: usize,
}

impl Draft {
    /// How many parts it has besides the source.
    pub const METADATA: usize = 5;

    /// Adds all but the source to a map.
    pub fn put_metadata(&self, heap: &mut Heap, map: usize) -> Result<()> {
        let members: [_; Draft::METADATA] = [
            ("_index", Value::Text(self.index.clone())),
            ("_id", self.id.as_deref().into()),
            ("_routing", self.routing.as_deref().into()),
            ("_type", self.label.as_deref().unwrap_or(NO_TYPE).into()),
            ("_version", self.version.map(|version| Value::Long(version as i64)).into()),
        ];
        for (name, value) in members {
            heap.put(map, name.into(), value)?;
        }
        Ok(())
    }

    /// The reverse of [`Draft::put_metadata`]. The source is the one that this has.
    pub fn take_metadata(&self, heap: &mut Heap, map: usize) -> Result<Draft> {
        let mut take = |name: &str| -> Result<Option<CompactString>> {
            match heap.remove(map, &name.into())?.unwrap_or(Value::Null) {
                Value::Null => Ok(None),
                Value::List(_) | Value::Map(_) => Err(unfit(name, "a plain value")),
                plain => Ok(Some((*heap.display(&plain)?).into())),
            }
        };
        let version = take("_version")?.map(|digits| digits.parse::<i64>().ok()?.try_into().ok());
        Ok(Draft {
            version: version
                .map(|it| it.ok_or_else(|| unfit("_version", "a count")))
                .transpose()?,
            index: take("_index")?.ok_or_else(|| unfit("_index", "a name"))?.as_str().into(),
            id: take("_id")?,
            routing: take("_routing")?.filter(|routing| !routing.is_empty()),
            label: take("_type")?.filter(|label| label != NO_TYPE),
            source: self.source.clone(),
        })
    }

    /// For a script that may change nothing but the source.
    pub fn require_same_place(&self, edited: &Draft) -> Result<()> {
        let changes = [
            ("_index", self.index != edited.index),
            ("_id", self.id != edited.id),
            ("_routing", self.routing != edited.routing),
            ("_type", self.label != edited.label),
            ("_version", self.version != edited.version),
        ];
        match changes.into_iter().find(|(_, has_changed)| *has_changed) {
            Some((name, _)) => {
                Err(Error::illegal_argument(format!("Modifying [{name}] not allowed")))
            }
            None => Ok(()),
        }
    }
}

impl Script {
    /// `op` is what happens unless the script says otherwise.
    pub fn edit(&self, draft: &Draft, op: Op) -> Result<Edited> {
        let (mut heap, now_millis) = (Heap::default(), clock::now_millis());
        let op = if op == Op::Create { "create" } else { "index" };
        let members = [
            ("op", op.into()),
            ("_now", Value::Long(now_millis)),
            ("_source", heap.parse(&draft.source)?),
        ];
        let map = heap.hold_map(members.map(|(name, value)| (name.into(), value)).into())?;
        draft.put_metadata(&mut heap, map)?;
        let inputs = Inputs { ctx: Some(Value::Map(map)), now_millis, ..Inputs::default() };
        self.run(&mut heap, &inputs)?;

        let steps = heap.steps();
        heap.reset_steps();
        let mut edited = draft.take_metadata(&mut heap, map)?;
        let mut take =
            |name| heap.remove(map, &Key::from(name)).map(|it| it.unwrap_or(Value::Null));
        let (op, source, _) = (take("op")?, take("_source")?, take("_now")?);
        if let Some(key) = heap.map(map).keys().next().map(Key::to_value) {
            let key = heap.display(&key)?;
            return Err(Error::illegal_argument(format!(
                "Invalid fields added to context [{key}]: a document's fields are in [ctx._source]"
            )));
        }
        let op = match (op.as_text().map(|op| &**op), &source) {
            (Some("noop" | "none"), _) => Op::Noop,
            (Some("delete"), _) => Op::Delete,
            (Some("index" | "create"), Value::Map(_)) => {
                edited.source = heap.write(&source)?;
                Op::Index
            }
            (Some("index" | "create"), _) => return Err(unfit("_source", "a map")),
            _ => return Err(unfit("op", "one of [index, noop, delete]")),
        };
        Ok(Edited { draft: edited, op, steps })
    }
}

fn unfit(name: &str, wanted: &str) -> Error {
    Error::illegal_argument(format!("[{name}] of the document must be {wanted}"))
}
