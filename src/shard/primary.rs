//! A primary's decisions: whether a write happens, and as which operation.

use bytes::Bytes;
use compact_str::CompactString;

use super::owner::Core;
use super::read::Lookup;
use super::write::{CHUNK_BYTES, Prepared};
use super::{
    Attempt, Change, Condition, Outcome, Progress, ShardConfig, Update, Write, Written, update,
};
use crate::engine::{Operation, Precedent, Recent, SeqNo, Stamp};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{Document, MappingUpdate, Parsed};
use crate::platform::clock::Instant;

/// tantivy numbers a segment's documents with 31 bits, and a forced merge may leave one segment.
const MAX_DOCS: u64 = i32::MAX as u64 - 128;
const MAX_RETRIES_KNOWN: usize = 10_000;
const MAX_VERSION: u64 = i64::MAX as u64;
/// As large as a request can make one, so that updates can't grow a document without end.
const MAX_SOURCE_BYTES: usize = 100 << 20;

/// What the history holds for an id.
#[derive(Clone, Copy)]
enum Present {
    Live(Stamp),
    /// Recently enough for its version to count.
    Deleted(Stamp),
    Nothing,
}

enum Decision {
    Apply {
        version: u64,
        existed: bool,
        routing: Option<CompactString>,
        document: Option<Document>,
    },
    /// Nothing changes.
    Answer(Result<Written>),
    NeedsMapping(MappingUpdate),
}

/// An `Err` from its methods is a failure of this copy. A refused write is a [`Decision::Answer`].
pub(super) struct Primary<'a> {
    core: &'a mut Core,
    config: &'a ShardConfig,
    term: u64,
    now: Instant,
}

impl<'a> Primary<'a> {
    pub fn new(core: &'a mut Core, config: &'a ShardConfig, term: u64) -> Primary<'a> {
        Primary { core, config, term, now: Instant::now() }
    }

    /// Stops early at an update that needs new fields, or once updates have filled the chunk.
    pub fn write(
        mut self,
        progress: &mut Progress,
        prepared: Vec<Prepared>,
    ) -> Result<Option<MappingUpdate>> {
        let is_full = self.core.engine.max_docs() + prepared.len() as u64 > MAX_DOCS;
        let is_overtaken = self.is_overtaken(progress.attempt);
        let mut bytes = 0;
        for prepared in prepared {
            let item = progress.results.len();
            let write = &progress.writes[item];
            let decision = match self
                .core
                .engine
                .receipts()
                .precedent(progress.attempt.request, item as u32)
            {
                _ if is_overtaken => refuse(given_up()),
                Precedent::None => self.decide(write, prepared)?,
                Precedent::Applied(receipt) => {
                    Decision::Answer(Ok(self.repeat(write, receipt.stamp, receipt.existed)?))
                }
                Precedent::PassedOver { next } => self.decide_again(write, prepared, next)?,
                Precedent::Settled => refuse(given_up()),
            };
            let result = match decision {
                Decision::NeedsMapping(update) => return Ok(Some(update)),
                Decision::Answer(result) => result,
                Decision::Apply { document: Some(_), .. } if is_full => {
                    Err(Error::illegal_argument(format!(
                        "a shard can't hold more than [{MAX_DOCS}] documents"
                    )))
                }
                Decision::Apply { version, existed, routing, document } => {
                    let stamp = Stamp {
                        seq_no: self.core.engine.max_seq_no().next(),
                        primary_term: self.term,
                        version,
                    };
                    let source = document
                        .as_ref()
                        .filter(|_| returns_source(write))
                        .map(|document| document.source().clone());
                    let (id, request) = (write.id.clone(), progress.attempt.request);
                    let operation = Operation {
                        stamp,
                        id,
                        routing,
                        document,
                        existed,
                        request,
                        item: item as u32,
                    };
                    bytes += operation.size();
                    self.core.apply(operation, self.now);
                    progress.has_applied = true;
                    Ok(Written { stamp, outcome: outcome(write, existed), source })
                }
            };
            progress.results.push(result);
            if bytes > 4 * CHUNK_BYTES {
                break;
            }
        }
        Ok(None)
    }

    /// An attempt that is still on its way when the next has begun must not go on: it could apply a
    /// write that the next one has reported as refused.
    fn is_overtaken(&mut self, attempt: Attempt) -> bool {
        let (retries, key) =
            (&mut self.core.retries, (attempt.request.number, attempt.request.coordinator));
        let latest = retries.get(&key).copied().unwrap_or(0);
        if attempt.number > latest {
            retries.insert(key, attempt.number);
            if retries.len() > MAX_RETRIES_KNOWN {
                retries.shift_remove_index(0);
            }
        }
        if attempt.number < latest {
            tracing::debug!("refusing an attempt that its retry has overtaken");
        }
        attempt.number < latest
    }

    fn decide(&mut self, write: &Write, prepared: Prepared) -> Result<Decision> {
        let document = match (prepared, &write.change) {
            (Prepared::Index(Err(error)), _) => return Ok(refuse(error)),
            (Prepared::Index(Ok(document)), _) => Some(document),
            (Prepared::Other, Change::Update(update)) => return self.decide_update(write, update),
            (Prepared::Other, _) => None,
        };
        Ok(apply_if(
            write,
            write.condition,
            self.present(&write.id)?,
            write.routing.clone(),
            document,
        ))
    }

    /// The answer to a write that changed nothing in an earlier attempt, which went on to apply
    /// the operation `next`. The log doesn't say why, so the reason has to be worked out anew.
    fn decide_again(&mut self, write: &Write, prepared: Prepared, next: SeqNo) -> Result<Decision> {
        let is_overtaken = match self.present(&write.id)? {
            Present::Live(stamp) | Present::Deleted(stamp) => stamp.seq_no >= next,
            Present::Nothing => false,
        };
        Ok(match self.decide(write, prepared)? {
            answer @ Decision::Answer(_) if !is_overtaken => answer,
            // A conflict, a no-op, a mapping that could not be stored: any guess could be false.
            _ => refuse(ErrorKind::ShardUnavailable.because(format!(
                "[{}]: it changed nothing at first, and was overtaken before its retry",
                write.id
            ))),
        })
    }

    /// Reading and writing in one step of the owner, an update never conflicts with another.
    fn decide_update(&mut self, write: &Write, update: &Update) -> Result<Decision> {
        let present = self.present(&write.id)?;
        let Some(old) = Lookup::realtime(&self.core.engine, write.id.clone()).read()? else {
            let Some(upsert) = &update.upsert else {
                return Ok(refuse(
                    ErrorKind::DocumentMissing.because(format!("[{}]: document missing", write.id)),
                ));
            };
            return Ok(self.parse(upsert.clone(), |document| {
                apply_if(
                    write,
                    Condition::Absent,
                    present,
                    write.routing.clone(),
                    Some(document.detach()),
                )
            }));
        };
        if let Err(why) = next_version(write.condition, present) {
            return Ok(refuse(conflict(write, &why)));
        }
        if !self.config.mapping.source_enabled() {
            let reason =
                format!("[{}]: document source missing: the mapping disables [_source]", write.id);
            return Ok(refuse(Error::illegal_argument(reason)));
        }
        Ok(match update::merge(&old.source, &update.patch) {
            Err(error) => refuse(error),
            Ok((_, false)) if update.detect_noop => {
                let source = update.returns_source.then_some(old.source);
                Decision::Answer(Ok(Written { stamp: old.stamp, outcome: Outcome::Noop, source }))
            }
            Ok((source, _)) if source.len() > MAX_SOURCE_BYTES => refuse(Error::illegal_argument(
                "the update would make the document larger than 100mb",
            )),
            Ok((source, _)) => self.parse(source, |document| {
                apply_if(write, write.condition, present, old.routing, Some(document))
            }),
        })
    }

    fn parse(&self, source: Bytes, then: impl FnOnce(Document) -> Decision) -> Decision {
        match self.config.mapping.parse(source, &self.config.settings) {
            Ok(Parsed::Document(document)) => then(document),
            Ok(Parsed::NeedsMapping(update)) => Decision::NeedsMapping(update),
            Err(error) => refuse(error),
        }
    }

    fn present(&self, id: &str) -> Result<Present> {
        let engine = &self.core.engine;
        Ok(match engine.recent(id) {
            Recent::Written(operation) => Present::Live(operation.stamp),
            Recent::Deleted(tombstone)
                if self.now - tombstone.deleted_at > self.config.settings.gc_deletes =>
            {
                Present::Nothing
            }
            Recent::Deleted(tombstone) => Present::Deleted(tombstone.stamp),
            Recent::Untouched => match engine.indexed().find(id)? {
                Some(place) => {
                    Present::Live(engine.indexed().segments[place.segment].segment.stamp(place.doc))
                }
                None => Present::Nothing,
            },
        })
    }

    /// The answer to a write that an earlier attempt applied. It lacks the source if that is gone.
    fn repeat(&self, write: &Write, stamp: Stamp, existed: bool) -> Result<Written> {
        tracing::debug!(seq_no = %stamp.seq_no, "answering a retry from its receipt");
        let lookup =
            returns_source(write).then(|| Lookup::realtime(&self.core.engine, write.id.clone()));
        let found = lookup.map(Lookup::read).transpose()?.flatten();
        let source = found.filter(|found| found.stamp == stamp).map(|found| found.source);
        Ok(Written { stamp, outcome: outcome(write, existed), source })
    }
}

fn apply_if(
    write: &Write,
    condition: Condition,
    present: Present,
    routing: Option<CompactString>,
    document: Option<Document>,
) -> Decision {
    match next_version(condition, present) {
        Ok(version) => Decision::Apply {
            version,
            existed: matches!(present, Present::Live(_)),
            routing,
            document,
        },
        Err(why) => refuse(conflict(write, &why)),
    }
}

/// The version that a write gives its id, or why it conflicts.
fn next_version(condition: Condition, present: Present) -> Result<u64, String> {
    let current = match present {
        Present::Live(stamp) | Present::Deleted(stamp) => Some(stamp.version),
        Present::Nothing => None,
    };
    match (condition, present, current) {
        (Condition::Absent, Present::Live(stamp), _) => {
            Err(format!("document already exists (current version [{}])", stamp.version))
        }
        (Condition::Unchanged { seq_no, primary_term }, Present::Live(stamp), _)
            if (stamp.seq_no, stamp.primary_term) != (seq_no, primary_term) =>
        {
            Err(format!(
                "required seqNo [{seq_no}], primary term [{primary_term}]. current document has seqNo [{}] and primary term [{}]",
                stamp.seq_no, stamp.primary_term
            ))
        }
        (
            Condition::Unchanged { seq_no, primary_term },
            Present::Deleted(_) | Present::Nothing,
            _,
        ) => Err(format!(
            "required seqNo [{seq_no}], primary term [{primary_term}]. but no document was found"
        )),
        (Condition::External(version), _, Some(current)) if current >= version => Err(format!(
            "current version [{current}] is higher or equal to the one provided [{version}]"
        )),
        (Condition::ExternalOrSame(version), _, Some(current)) if current > version => {
            Err(format!("current version [{current}] is higher than the one provided [{version}]"))
        }
        (Condition::External(version) | Condition::ExternalOrSame(version), ..) => Ok(version),
        (_, _, Some(MAX_VERSION)) => {
            Err(format!("current version [{MAX_VERSION}] is the highest there is"))
        }
        _ => Ok(current.unwrap_or(0) + 1),
    }
}

fn outcome(write: &Write, existed: bool) -> Outcome {
    match (&write.change, existed) {
        (Change::Delete, true) => Outcome::Deleted,
        (Change::Delete, false) => Outcome::NotFound,
        (_, true) => Outcome::Updated,
        (_, false) => Outcome::Created,
    }
}

fn returns_source(write: &Write) -> bool {
    matches!(&write.change, Change::Update(update) if update.returns_source)
}

fn given_up() -> Error {
    ErrorKind::ShardUnavailable.because("its coordinator no longer waits for this attempt")
}

fn refuse(error: Error) -> Decision {
    Decision::Answer(Err(error))
}

fn conflict(write: &Write, why: &str) -> Error {
    ErrorKind::VersionConflict.because(format!("[{}]: version conflict, {why}", write.id))
}
