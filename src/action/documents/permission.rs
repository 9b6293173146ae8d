//! Which items of a bulk its caller may write.

use std::collections::BTreeMap;

use super::bulk::Stopped;
use super::{Bulk, BulkItem};
use crate::action::{Action, Context};
use crate::security::pseudo_actions::{
    CREATE_DOCUMENT, DELETE_DOCUMENT, INDEX_DOCUMENT, UPDATE_DOCUMENT,
};
use crate::shard::{Change, Condition};

/// Adds the others to `stopped`.
pub(super) fn forbid(context: &Context, items: &[BulkItem], mut stopped: Stopped) -> Stopped {
    let Some(guard) = context.guard(Bulk::NAME) else { return stopped };
    let mut verdicts = BTreeMap::new();
    for (place, item) in items.iter().enumerate() {
        let (index, action) = (&*item.index, action_of(item));
        if let Err(refusal) =
            verdicts.entry((index, action)).or_insert_with(|| guard.about(action).name(index))
        {
            stopped.entry(place).or_insert_with(|| Err(refusal.clone()));
        }
    }
    stopped
}

fn action_of(item: &BulkItem) -> &'static str {
    match item.change {
        Change::Index(_) if item.id.is_none() || matches!(item.condition, Condition::Absent) => {
            CREATE_DOCUMENT
        }
        Change::Index(_) => INDEX_DOCUMENT,
        Change::Update(_) => UPDATE_DOCUMENT,
        Change::Delete => DELETE_DOCUMENT,
    }
}
