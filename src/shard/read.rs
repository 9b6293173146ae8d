//! Getting documents by id.

use std::sync::Arc;

use bytes::Bytes;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::engine::{Engine, Recent, SMALL_DOC_BYTES, Snapshot, Stamp};
use crate::error::Result;

#[derive(Serialize, Deserialize)]
pub(crate) struct Found {
    pub stamp: Stamp,
    pub routing: Option<CompactString>,
    pub label: Option<CompactString>,
    pub source: Bytes,
}

/// The quick half of a get, which needs the engine but no file.
pub(crate) enum Lookup {
    Known(Option<Found>),
    In(Arc<Snapshot>, CompactString),
}

impl Lookup {
    pub(super) fn realtime(engine: &Engine, id: CompactString) -> Lookup {
        match engine.recent(&id) {
            Recent::Written(operation) => {
                Lookup::Known(operation.document.as_ref().map(|document| Found {
                    stamp: operation.stamp,
                    routing: operation.routing.clone(),
                    label: document.label.clone(),
                    source: document.source().clone(),
                }))
            }
            Recent::Deleted(_) => Lookup::Known(None),
            Recent::Untouched => Lookup::In(engine.indexed().clone(), id),
        }
    }

    /// Whether the rest is sooner done than handed to a worker.
    pub fn is_small(&self) -> bool {
        match self {
            Lookup::Known(found) => {
                found.as_ref().is_none_or(|it| it.source.len() <= SMALL_DOC_BYTES)
            }
            Lookup::In(snapshot, id) => snapshot.find(id).is_none_or(|place| {
                snapshot.segments[place.segment].segment.has_small_source(place.doc)
            }),
        }
    }

    /// Blocks.
    pub fn read(self) -> Result<Option<Found>> {
        let (snapshot, id) = match self {
            Lookup::Known(found) => return Ok(found),
            Lookup::In(snapshot, id) => (snapshot, id),
        };
        let Some(place) = snapshot.find(&id) else {
            return Ok(None);
        };
        let segment = &snapshot.segments[place.segment].segment;
        let stored = segment.stored(place.doc)?;
        Ok(Some(Found {
            stamp: segment.stamp(place.doc),
            routing: stored.routing.map(Into::into),
            label: segment.label(place.doc)?,
            source: stored.source,
        }))
    }
}

impl Shard {
    /// With `realtime`, the lookups see every applied operation, and else the last refresh.
    pub async fn look_up(&self, ids: Vec<CompactString>, realtime: bool) -> Result<Vec<Lookup>> {
        if realtime {
            return self
                .inspect(|core| {
                    ids.into_iter().map(|id| Lookup::realtime(&core.engine, id)).collect()
                })
                .await;
        }
        let snapshot = self.snapshot()?;
        Ok(ids.into_iter().map(|id| Lookup::In(snapshot.clone(), id)).collect())
    }
}
