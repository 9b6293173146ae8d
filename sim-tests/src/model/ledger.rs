//! The ledger: entries that are only ever added, under a name that rolls over from index to index,
//! and tasks that mark, copy or delete them by query.
//!
//! An entry's *kind* follows from its token. A task takes the entries of one kind, and only one
//! task is sent at a time. So what a task reports can be compared with what it has left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Outage, SETTLE, Span};

pub const KINDS: usize = 5;
/// The only kind that is deleted, and so the only one that is neither marked nor copied.
const DOOMED: usize = KINDS - 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Adds the task's number to a list in each entry of a kind.
    Mark(usize),
    Copy(usize),
    Delete,
}

impl Work {
    pub fn kind(self) -> usize {
        match self {
            Work::Mark(kind) | Work::Copy(kind) => kind % DOOMED,
            Work::Delete => DOOMED,
        }
    }
}

#[derive(Debug)]
pub struct Task {
    pub work: Work,
    /// From the start of a refresh that came just before.
    pub span: Span,
    /// How many documents it says that it changed.
    pub changed: usize,
    /// Whether it says that it changed no others.
    pub is_exact: bool,
    /// Whether it says that it left none out.
    pub is_complete: bool,
}

impl Task {
    /// When its search began at the latest. One that got no answer may have waited out an outage.
    fn last_look(&self, outages: &[Outage]) -> Duration {
        let waits = outages
            .iter()
            .map(|outage| outage.span)
            .filter(|it| !self.is_exact && it.overlaps(self.span));
        waits.map(|wait| wait.end.saturating_add(SETTLE)).fold(self.span.end, Duration::max)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub token: usize,
    /// The number at the end of its index's name.
    pub generation: u64,
    pub marks: Vec<usize>,
    /// Users add these while tasks run.
    pub notes: Vec<usize>,
}

#[derive(Default)]
pub struct Ledger {
    /// By token. One that was acknowledged has its generation.
    pub appends: BTreeMap<usize, (Span, Option<u64>)>,
    /// Those that were acknowledged, with the generation that each began.
    pub rollovers: Vec<(Span, u64)>,
    pub tasks: Vec<Task>,
    /// Those that were acknowledged, each with the token of its entry.
    pub notes: Vec<(usize, usize)>,
}

impl Ledger {
    pub fn may_be_deleted(token: usize) -> bool {
        token % KINDS == DOOMED
    }

    /// Judges all `entries` and `copies` that are there at rest.
    pub fn check(
        &self,
        entries: &[Entry],
        copies: &BTreeSet<usize>,
        outages: &[Outage],
    ) -> Result<(), String> {
        // A node that is cut off may go by an old state, and read an old copy.
        let is_calm = |span: Span| outages.iter().all(|outage| !outage.span.overlaps(span));
        let mut found = BTreeMap::new();
        for entry in entries {
            self.check_entry(entry)?;
            if let Some(twin) = found.insert(entry.token, entry) {
                return Err(format!("ONCE: the ledger has both {entry:?} and {twin:?}"));
            }
        }
        let deletes = || self.tasks.iter().filter(|task| task.work == Work::Delete);
        let deletes_after =
            |span: Span| deletes().any(|task| task.last_look(outages) >= span.start);
        let is_lost = |(token, note): &&(usize, usize)| {
            found.get(token).is_some_and(|it| !it.notes.contains(note))
        };
        if let Some((token, note)) = self.notes.iter().find(is_lost) {
            return Err(format!("ACKED: the entry {token} has lost the note {note}"));
        }
        let gone = self
            .appends
            .iter()
            .filter(|(token, (_, it))| it.is_some() && !found.contains_key(token));
        let (gone, deleted) = (gone.count(), deletes().map(|task| task.changed).sum::<usize>());
        if gone > deleted && deletes().all(|task| task.is_exact) {
            return Err(format!("ACKED: {gone} entries are gone, and {deleted} were deleted"));
        }
        for (token, &(span, generation)) in &self.appends {
            let Some(generation) = generation else { continue };
            let is_kept = match found.get(token) {
                Some(entry) => entry.generation == generation,
                None => Ledger::may_be_deleted(*token) && deletes_after(span),
            };
            if !is_kept {
                return Err(format!("ACKED: the entry {token} is not in generation {generation}"));
            }
            let is_missed = |&&(rollover, new): &&(Span, u64)| {
                rollover.end < span.start
                    && generation < new
                    && is_calm(Span { start: rollover.start, ..span })
            };
            if let Some(rollover) = self.rollovers.iter().find(is_missed) {
                return Err(format!(
                    "META: the entry {token} went to generation {generation}, after {rollover:?}"
                ));
            }
        }
        let is_copied = |token: &usize| {
            self.tasks
                .iter()
                .any(|it| matches!(it.work, Work::Copy(_)) && it.work.kind() == token % KINDS)
        };
        if let Some(token) =
            copies.iter().find(|token| !self.appends.contains_key(token) || !is_copied(token))
        {
            return Err(format!("HONEST: no task was to copy the entry {token}"));
        }
        for (number, task) in self.tasks.iter().enumerate() {
            let is_done = |token: &usize| match task.work {
                Work::Mark(_) => {
                    found.get(token).is_some_and(|entry| entry.marks.contains(&number))
                }
                Work::Copy(_) => copies.contains(token),
                Work::Delete => !found.contains_key(token),
            };
            self.check_task(task, is_done, is_calm(task.span))?;
        }
        Ok(())
    }

    fn check_entry(&self, entry: &Entry) -> Result<(), String> {
        let is_for_it = |number: &usize| {
            let work = self.tasks.get(*number).map(|task| task.work);
            work.is_some_and(|work| {
                matches!(work, Work::Mark(_)) && work.kind() == entry.token % KINDS
            })
        };
        if !self.appends.contains_key(&entry.token) || !entry.marks.iter().all(is_for_it) {
            return Err(format!("HONEST: nobody wrote {entry:?}"));
        }
        if BTreeSet::from_iter(&entry.marks).len() < entry.marks.len() {
            return Err(format!("ONCE: a task has marked {entry:?} twice"));
        }
        Ok(())
    }

    fn check_task(
        &self,
        task: &Task,
        is_done: impl Fn(&usize) -> bool,
        is_calm: bool,
    ) -> Result<(), String> {
        let own = || self.appends.iter().filter(|(token, _)| *token % KINDS == task.work.kind());
        let done = own().filter(|(token, _)| is_done(token)).count();
        if done < task.changed {
            return Err(format!("ACKED: only {done} entries show {task:?}"));
        }
        // Several tasks may copy or delete one entry, but a mark is a task's own.
        if done > task.changed && task.is_exact && matches!(task.work, Work::Mark(_)) {
            return Err(format!("HONEST: as many as {done} entries show {task:?}"));
        }
        let mut earlier = own()
            .filter(|(_, (span, generation))| generation.is_some() && span.end < task.span.start);
        match earlier.find(|(token, _)| !is_done(token)) {
            Some((token, _)) if task.is_complete && is_calm => {
                Err(format!("HONEST: the entry {token} was left out by {task:?}"))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u64) -> Span {
        Span { start: Duration::from_secs(second), end: Duration::from_secs(second) }
    }

    /// Of a right history, after `spoil` has changed it.
    fn verdict(spoil: fn(&mut Ledger, &mut Vec<Entry>, &mut BTreeSet<usize>)) -> String {
        let task = |work, second| Task {
            work,
            span: at(second),
            changed: 1,
            is_exact: true,
            is_complete: true,
        };
        let mut ledger = Ledger {
            appends: [(0, (at(1), Some(1))), (4, (at(1), Some(1))), (5, (at(9), Some(2)))].into(),
            rollovers: vec![(at(2), 2)],
            notes: Vec::new(),
            tasks: vec![task(Work::Mark(0), 3), task(Work::Copy(0), 4), task(Work::Delete, 5)],
        };
        let entry =
            |token, generation, marks| Entry { token, generation, marks, notes: Vec::new() };
        let (mut entries, mut copies) =
            (vec![entry(0, 1, vec![0]), entry(5, 2, vec![])], [0].into());
        spoil(&mut ledger, &mut entries, &mut copies);
        ledger.check(&entries, &copies, &[]).err().unwrap_or_default()
    }

    #[test]
    fn a_bad_ledger_is_caught() {
        assert_eq!(verdict(|_, _, _| {}), "");
        assert!(verdict(|_, entries, _| _ = entries.pop()).starts_with("ACKED"));
        assert!(verdict(|_, entries, _| entries[0].marks.clear()).starts_with("ACKED"));
        assert!(verdict(|_, _, copies| copies.clear()).starts_with("ACKED"));
        assert!(verdict(|_, entries, _| entries[0].marks.push(0)).starts_with("ONCE"));
        assert!(verdict(|_, entries, _| entries.push(entries[1].clone())).starts_with("ONCE"));
        assert!(verdict(|_, entries, _| entries[1].marks.push(0)).starts_with("HONEST: as many"));
        assert!(verdict(|_, entries, _| entries[1].token = 6).starts_with("HONEST: nobody"));
        assert!(verdict(|_, _, copies| _ = copies.insert(4)).starts_with("HONEST: no task"));
        assert!(verdict(|ledger, _, _| ledger.notes.push((0, 7))).contains("lost the note"));
        assert!(verdict(|ledger, _, _| ledger.tasks[2].changed = 0).contains("are gone"));
        assert!(verdict(|ledger, _, _| ledger.tasks[0].span = at(10)).contains("left out"));
        assert!(verdict(|ledger, _, _| ledger.rollovers.push((at(3), 3))).starts_with("META"));
    }
}
