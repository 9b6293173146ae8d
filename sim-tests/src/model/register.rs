//! The rules for one document: what a write does to it, and what the answer then is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::source::{CONTESTED, Field, LARGEST_NUMBER, Source};

#[derive(Clone, Debug)]
pub struct Write {
    pub index: &'static str,
    /// Without one, the node generates it.
    pub id: Option<String>,
    pub change: Change,
    pub condition: Condition,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    Index(Source),
    Create(Source),
    Update {
        fields: Source,
        upsert: bool,
    },
    /// An update by a script, which sets these fields and counts `n` up. No two of its runs are alike.
    Count(Source),
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    None,
    /// `if_seq_no` and `if_primary_term`.
    Unchanged(Stamp),
    ExternalVersion(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub term: u64,
    pub seq_no: u64,
}

/// The `result` of a write that was logged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Created,
    Updated,
    Deleted,
    NotFound,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Acknowledged {
        outcome: Outcome,
        version: u64,
        stamp: Stamp,
    },
    Noop,
    Conflict,
    /// An update found nothing to update.
    Missing,
    /// The document does not fit the mapping.
    Invalid,
    /// There was no answer, or a server error. The write may or may not have happened.
    Unknown,
}

/// A document as a get returns it.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub source: Source,
    pub version: u64,
    pub stamp: Stamp,
}

/// The default is a document that was never written.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register {
    /// A deleted document keeps its version for a while.
    pub version: Option<u64>,
    /// Not known after a write without an answer.
    pub stamp: Option<Stamp>,
    pub source: Option<Source>,
}

pub enum Effect {
    Unchanged,
    Becomes(Register),
}

impl Write {
    pub fn new(index: &'static str, id: impl ToString, change: Change) -> Write {
        Write { index, id: Some(id.to_string()), change, condition: Condition::None }
    }

    pub fn is_for(&self, index: &str, id: &str) -> bool {
        self.index == index && self.id.as_deref() == Some(id)
    }

    pub fn source(&self) -> Option<&Source> {
        match &self.change {
            Change::Index(source) | Change::Create(source) | Change::Count(source) => Some(source),
            Change::Update { fields, .. } => Some(fields),
            Change::Delete => None,
        }
    }
}

impl Register {
    pub fn shows(&self, found: Option<&Found>) -> bool {
        let Some(found) = found else {
            return self.source.is_none();
        };
        self.source.as_ref() == Some(&found.source)
            && self.version == Some(found.version)
            && self.stamp.is_none_or(|stamp| stamp == found.stamp)
    }

    /// What `write` did if it got `answer`, or `None` if it can't have got that. For an unknown
    /// answer, this is what it did if it did anything.
    pub fn apply(&self, write: &Write, answer: Answer) -> Option<Effect> {
        let unchanged_if = |possible: bool| possible.then_some(Effect::Unchanged);
        if answer == Answer::Invalid {
            return unchanged_if(!write.source()?.words(CONTESTED).is_empty());
        }
        let source = match (&write.change, &self.source) {
            (Change::Create(_), Some(_)) => return unchanged_if(answer == Answer::Conflict),
            (Change::Update { upsert: false, .. } | Change::Count(_), None) => {
                return unchanged_if(answer == Answer::Missing);
            }
            (Change::Update { fields, .. }, Some(old)) => Some(old.updated_by(fields)),
            (Change::Count(fields), Some(old)) => {
                let n = old.number("n").map_or(0, |n| (n + 1) % (LARGEST_NUMBER + 1));
                Some(old.updated_by(fields).with("n", Field::Number(n)))
            }
            _ => write.source().cloned(),
        };
        if !self.meets(write.condition).unwrap_or(answer != Answer::Conflict) {
            return unchanged_if(answer == Answer::Conflict);
        }
        if matches!(write.change, Change::Update { .. }) && source == self.source {
            return unchanged_if(answer == Answer::Noop);
        }

        let expected_version = match write.condition {
            Condition::ExternalVersion(version) => version,
            _ => self.version.unwrap_or(0) + 1,
        };
        let expected_outcome = match (&self.source, &source) {
            (None, Some(_)) => Outcome::Created,
            (Some(_), Some(_)) => Outcome::Updated,
            (Some(_), None) => Outcome::Deleted,
            (None, None) => Outcome::NotFound,
        };
        let stamp = match answer {
            Answer::Unknown => None,
            Answer::Acknowledged { outcome, version, stamp }
                if (outcome, version) == (expected_outcome, expected_version)
                    && self
                        .stamp
                        .is_none_or(|old| old.term <= stamp.term && old.seq_no < stamp.seq_no) =>
            {
                Some(stamp)
            }
            _ => return None,
        };
        Some(Effect::Becomes(Register { source, version: Some(expected_version), stamp }))
    }

    /// Whether up to `most` of `writes`, each once and in any order, lead to a `wanted` register.
    pub fn may_become(
        &self,
        writes: &[&Write],
        most: usize,
        wanted: impl Fn(&Register) -> bool,
    ) -> bool {
        // Only one way to each register is followed, as all orders would be too many.
        let mut ways = BTreeMap::from([(self.clone(), Vec::new())]);
        for _ in 0..most {
            for (register, used) in std::mem::take(&mut ways) {
                let forgotten = register.source.is_none().then(Register::default);
                let unused = (0..writes.len()).filter(|write| !used.contains(write));
                for write in unused {
                    for start in std::iter::once(&register).chain(&forgotten) {
                        let Some(Effect::Becomes(next)) =
                            start.apply(writes[write], Answer::Unknown)
                        else {
                            continue;
                        };
                        if wanted(&next) {
                            return true;
                        }
                        ways.entry(next).or_insert_with(|| [&used[..], &[write]].concat());
                    }
                }
            }
        }
        false
    }

    /// `None` if that depends on a stamp that is not known.
    fn meets(&self, condition: Condition) -> Option<bool> {
        match condition {
            Condition::None => Some(true),
            Condition::Unchanged(_) if self.source.is_none() => Some(false),
            Condition::Unchanged(expected) => self.stamp.map(|stamp| stamp == expected),
            Condition::ExternalVersion(version) => Some(self.version < Some(version)),
        }
    }
}
