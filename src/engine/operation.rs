//! An entry of a shard's history.

use std::fmt;
use std::hash::Hash;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::mapping::Document;
use crate::platform::CopyFact;

/// A place in a shard's history, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SeqNo(pub i64);

impl SeqNo {
    /// The end of an empty history.
    pub const NONE: SeqNo = SeqNo(-1);

    pub fn next(self) -> SeqNo {
        SeqNo(self.0 + 1)
    }
}

impl Default for SeqNo {
    fn default() -> SeqNo {
        SeqNo::NONE
    }
}

impl fmt::Display for SeqNo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What the primary gave an operation, and so the document that it wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub seq_no: SeqNo,
    pub primary_term: u64,
    pub version: u64,
}

impl Stamp {
    /// In the answer to a write that met no document and made none.
    pub const NONE: Stamp = Stamp { seq_no: SeqNo::NONE, primary_term: 0, version: 0 };
}

/// A decided write. Applying it needs no mapping and no check, and can't be refused.
///
/// Its serialised form is part of the translog's format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub stamp: Stamp,
    pub id: CompactString,
    pub routing: Option<CompactString>,
    /// `None` deletes.
    pub document: Option<Document>,
    /// Whether the id had a live document before.
    pub existed: bool,
    pub request: RequestId,
    /// The write's place in its request.
    pub item: u32,
}

impl Operation {
    /// Roughly the memory that it takes while it is buffered.
    pub fn size(&self) -> usize {
        let texts = 2 * self.id.len() + self.routing.as_ref().map_or(0, |routing| routing.len());
        size_of::<Operation>() + 64 + texts + self.document.as_ref().map_or(0, Document::size)
    }

    pub fn as_fact(&self) -> CopyFact {
        let Operation { stamp, request, .. } = self;
        let source = self.document.as_ref().map(Document::source);
        let mut content = Xxh3::new();
        (stamp.version, &self.id, &self.routing, source).hash(&mut content);
        CopyFact::Applied {
            term: stamp.primary_term,
            seq_no: stamp.seq_no.0,
            digest: content.digest(),
            origin: (request.coordinator, request.number, self.item),
        }
    }
}

/// Names one coordinator's request to one shard, however often it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RequestId {
    /// Drawn at each start of the coordinating node.
    pub coordinator: u64,
    pub number: u64,
    /// The coordinator will never again send this shard a request with a lower number.
    pub settled_below: u64,
}
