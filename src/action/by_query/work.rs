//! The write that each hit becomes.

use std::sync::Arc;

use compact_str::CompactString;

use super::ByQuery;
use crate::action::documents::BulkItem;
use crate::error::{Error, Result};
use crate::mapping::NO_TYPE;
use crate::script::{Draft, Op};
use crate::search::Hit;
use crate::shard::{Change, Condition};

pub(crate) enum Work {
    Delete,
    Update,
    Copy(CopyTo),
}

pub(crate) struct CopyTo {
    pub index: Arc<str>,
    pub label: Option<CompactString>,
    pub routing: NewRouting,
    pub overwrite: Overwrite,
    pub require_alias: bool,
}

pub(crate) enum NewRouting {
    Keep,
    Set(Option<CompactString>),
}

/// When a copy replaces a document with its id.
#[derive(Clone, Copy)]
pub(crate) enum Overwrite {
    Always,
    Never,
    IfOlder,
    IfNotNewer,
}

impl ByQuery {
    /// `None` if the script wants nothing done.
    pub(super) fn write_for(&self, Hit { index, document, .. }: Hit) -> Result<Option<BulkItem>> {
        let (Some(id), Some((seq_no, primary_term))) = (document.id, document.seq_no_primary_term)
        else {
            unreachable!("the search asks for both");
        };
        let source = match (document.source, &self.work) {
            (Some(source), _) => source,
            (None, Work::Delete) => Default::default(),
            (None, _) => {
                return Err(Error::illegal_argument(format!(
                    "[{index}][{id}] didn't store _source"
                )));
            }
        };
        let label = document.extras.and_then(|extras| extras.label).filter(|it| it != NO_TYPE);
        let mut draft = Draft {
            index,
            id: Some(id.into()),
            routing: document.routing.map(Into::into),
            label: label.map(Into::into),
            version: document.version,
            source,
        };
        if let Work::Copy(to) = &self.work {
            to.aim(&mut draft);
        }
        let mut op = if matches!(self.work, Work::Delete) { Op::Delete } else { Op::Index };
        if let Some(script) = &self.script {
            let edited = script.edit(&draft, op)?;
            if matches!(self.work, Work::Update) {
                draft.require_same_place(&edited.draft)?;
            }
            (draft, op) = (edited.draft, edited.op);
        }
        let (condition, require_alias) = match &self.work {
            Work::Copy(to) => (to.condition(&draft, op), to.require_alias),
            Work::Delete | Work::Update => (Condition::Unchanged { seq_no, primary_term }, false),
        };
        let Draft { index, id, routing, label, source, .. } = draft;
        let change = match op {
            Op::Noop => return Ok(None),
            Op::Delete if id.is_none() => return Err(Error::validation("a delete needs an id")),
            Op::Delete => Change::Delete,
            Op::Index | Op::Create => Change::Index(source),
        };
        let pipeline = self.pipeline.clone();
        let item =
            BulkItem { index, id, routing, label, change, condition, require_alias, pipeline };
        item.check().map(|()| Some(item))
    }
}

impl CopyTo {
    fn aim(&self, draft: &mut Draft) {
        draft.index = self.index.clone();
        if let Some(label) = &self.label {
            draft.label = (label != NO_TYPE).then(|| label.clone());
        }
        if let NewRouting::Set(routing) = &self.routing {
            draft.routing = routing.clone();
        }
    }

    fn condition(&self, draft: &Draft, op: Op) -> Condition {
        match (self.overwrite, draft.version.filter(|_| draft.id.is_some())) {
            (Overwrite::Never, _) if op != Op::Delete => Condition::Absent,
            (Overwrite::IfOlder, Some(version)) => Condition::External(version),
            (Overwrite::IfNotNewer, Some(version)) => Condition::ExternalOrSame(version),
            _ => Condition::None,
        }
    }
}
