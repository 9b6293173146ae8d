//! A primary's decisions: whether a write happens, and as which operation.

use compact_str::CompactString;

use super::owner::Core;
use super::read::{Found, Lookup};
use super::write::{CHUNK_BYTES, Prepared};
use super::{
    Attempt, Change, Condition, Edit, Outcome, Progress, ShardConfig, Update, Write, Written,
    update,
};
use crate::engine::{Operation, Precedent, Receipt, Recent, SeqNo, Stamp};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{Document, MappingUpdate, NO_TYPE, Parsed};
use crate::platform::clock::Instant;
use crate::script::{Draft, Edited, Op};

/// tantivy numbers a segment's documents with 31 bits, and a forced merge may leave one segment.
const MAX_DOCS: u64 = i32::MAX as u64 - 128;
const MAX_RETRIES_KNOWN: usize = 10_000;
/// Scripts that have taken this many let other requests have the shard.
const CHUNK_STEPS: usize = 1_000_000;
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
    /// Of scripts.
    steps: usize,
}

impl<'a> Primary<'a> {
    pub fn new(core: &'a mut Core, config: &'a ShardConfig, term: u64) -> Primary<'a> {
        Primary { core, config, term, now: Instant::now(), steps: 0 }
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
                Precedent::Applied(receipt) => Decision::Answer(Ok(self.repeat(write, receipt)?)),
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
                    let outcome = outcome(document.is_none(), existed);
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
                    Ok(Written { stamp, outcome, source })
                }
            };
            progress.results.push(result);
            if bytes > 4 * CHUNK_BYTES || self.steps > CHUNK_STEPS {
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
        let (present, stored_label) = self.present(&write.id)?;
        let label = match label_after(write, present, stored_label) {
            Ok(label) => label,
            Err(error) => return Ok(refuse(error)),
        };
        let document = document.map(|document| document.labelled(label));
        Ok(apply_if(write, write.condition, present, write.routing.clone(), document))
    }

    /// The answer to a write that changed nothing in an earlier attempt, which went on to apply
    /// the operation `next`. The log doesn't say why, so the reason has to be worked out anew.
    fn decide_again(&mut self, write: &Write, prepared: Prepared, next: SeqNo) -> Result<Decision> {
        let is_overtaken = match self.present(&write.id)?.0 {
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
        let (present, stored_label) = self.present(&write.id)?;
        let old = Lookup::realtime(&self.core.engine, write.id.clone()).read()?;
        let condition = if old.is_some() { write.condition } else { Condition::Absent };
        let edited = label_after(write, present, stored_label).and_then(|label| {
            next_version(condition, present).map_err(|why| conflict(write, &why))?;
            self.edit(write, update, old.as_ref(), label)
        });
        Ok(match (edited, old) {
            (Err(error), _) => refuse(error),
            (Ok((Op::Delete, draft)), Some(_)) => {
                apply_if(write, condition, present, draft.routing, None)
            }
            (Ok((Op::Noop | Op::Delete, _)), old) => {
                let stamp = old.as_ref().map_or(Stamp::NONE, |old| old.stamp);
                let source = old.filter(|_| update.returns_source).map(|old| old.source);
                Decision::Answer(Ok(Written { stamp, outcome: Outcome::Noop, source }))
            }
            (Ok((_, draft)), _) if draft.source.len() > MAX_SOURCE_BYTES => refuse(
                Error::illegal_argument("the update would make the document larger than 100mb"),
            ),
            (Ok((_, Draft { source, routing, label, .. })), _) => {
                match self.config.mapping.parse(source, &self.config.settings) {
                    Ok(Parsed::Document(document)) => {
                        let document = document.detach().labelled(label);
                        apply_if(write, condition, present, routing, Some(document))
                    }
                    Ok(Parsed::NeedsMapping(update)) => Decision::NeedsMapping(update),
                    Err(error) => refuse(error),
                }
            }
        })
    }

    /// What an update makes of the document. An `Err` refuses only this write.
    fn edit(
        &mut self,
        write: &Write,
        update: &Update,
        old: Option<&Found>,
        label: Option<CompactString>,
    ) -> Result<(Op, Draft)> {
        let id = &write.id;
        let (op, routing, source) = match (old, &update.upsert) {
            (Some(_), _) if !self.config.mapping.source_enabled() => {
                return Err(Error::illegal_argument(format!(
                    "[{id}]: document source missing: the mapping disables [_source]"
                )));
            }
            (Some(old), _) => (Op::Index, old.routing.clone(), old.source.clone()),
            (None, _) if let Some(failure) = &update.upsert_failure => return Err(failure.clone()),
            (None, Some(upsert)) => (Op::Create, write.routing.clone(), upsert.clone()),
            (None, None) => {
                return Err(ErrorKind::DocumentMissing.because(format!("[{id}]: document missing")));
            }
        };
        let (index, version) = (self.config.index_name.clone(), old.map(|old| old.stamp.version));
        let draft = Draft { index, id: Some(id.clone()), routing, label, version, source };
        match &update.edit {
            Edit::Merge { patch, detect_noop } if old.is_some() => {
                let (source, has_changed) = update::merge(&draft.source, patch)?;
                let op = if has_changed || !detect_noop { op } else { Op::Noop };
                Ok((op, Draft { source, ..draft }))
            }
            Edit::Script { script, also_upserts } if old.is_some() || *also_upserts => {
                let outcome = script.edit(&draft, op);
                self.steps += outcome.as_ref().map_or(CHUNK_STEPS, |edited| edited.steps);
                let Edited { draft: edited, op, .. } = outcome.map_err(|error| {
                    Error::illegal_argument("failed to execute script").caused_by(error)
                })?;
                draft.require_same_place(&edited).map(|()| (op, edited))
            }
            _ => Ok((op, draft)),
        }
    }

    /// With the label of a live document.
    fn present(&self, id: &str) -> Result<(Present, Option<CompactString>)> {
        let engine = &self.core.engine;
        Ok(match engine.recent(id) {
            Recent::Written(operation) => {
                let label = operation.document.as_ref().and_then(|it| it.label.clone());
                (Present::Live(operation.stamp), label)
            }
            Recent::Deleted(tombstone)
                if self.now - tombstone.deleted_at > self.config.settings.gc_deletes =>
            {
                (Present::Nothing, None)
            }
            Recent::Deleted(tombstone) => (Present::Deleted(tombstone.stamp), None),
            Recent::Untouched => match engine.indexed().find(id) {
                Some(place) => {
                    let segment = &engine.indexed().segments[place.segment].segment;
                    (Present::Live(segment.stamp(place.doc)), segment.label(place.doc)?)
                }
                None => (Present::Nothing, None),
            },
        })
    }

    /// The answer to a write that an earlier attempt applied. It lacks the source if that is gone.
    fn repeat(&self, write: &Write, receipt: Receipt) -> Result<Written> {
        let Receipt { stamp, existed, deletes, .. } = receipt;
        tracing::debug!(seq_no = %stamp.seq_no, "answering a retry from its receipt");
        let lookup =
            returns_source(write).then(|| Lookup::realtime(&self.core.engine, write.id.clone()));
        let found = lookup.map(Lookup::read).transpose()?.flatten();
        let source = found.filter(|found| found.stamp == stamp).map(|found| found.source);
        Ok(Written { stamp, outcome: outcome(deletes, existed), source })
    }
}

/// A write that names no type keeps the document's.
fn label_after(
    write: &Write,
    present: Present,
    stored: Option<CompactString>,
) -> Result<Option<CompactString>> {
    let Some(named) = write.label.as_ref().filter(|named| *named != NO_TYPE) else {
        return Ok(stored);
    };
    if !matches!(present, Present::Live(_)) || stored.as_ref() == Some(named) {
        return Ok(Some(named.clone()));
    }
    Err(Error::illegal_argument(format!(
        "[{}]: the document has the type [{}], not [{named}], and an id is unique in its index",
        write.id,
        stored.as_deref().unwrap_or(NO_TYPE)
    )))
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

fn outcome(deletes: bool, existed: bool) -> Outcome {
    match (deletes, existed) {
        (true, true) => Outcome::Deleted,
        (true, false) => Outcome::NotFound,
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
