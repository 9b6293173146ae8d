//! The histories of one shard's copies, and what must hold among them.

use std::collections::BTreeMap;
use std::iter;

use keelson::simulator::CopyFact;

use super::Verdict;

/// An operation's sequence number and term. Copies that share one share all before it.
type Place = (i64, u64);
/// A coordinator, its request, and the item of that.
type Origin = (u64, u64, u32);

#[derive(Default)]
pub struct Shard {
    /// The nodes, as the newest committed state has them.
    in_sync: Vec<String>,
    /// With `async` durability, a crash may take back anything since the last sync.
    has_been_async: bool,
    primaries: BTreeMap<u64, String>,
    /// Each operation's digest, and the term of the one before it.
    operations: BTreeMap<Place, (u64, Option<u64>)>,
    attempts: BTreeMap<Origin, Vec<Place>>,
    copies: BTreeMap<String, Copy>,
    /// The last operation on which an answer has rested.
    answered: Option<Place>,
    /// The furthest global checkpoint of any copy.
    checkpoint: Option<Place>,
}

#[derive(Default)]
struct Copy {
    /// Of each operation, by sequence number.
    terms: Vec<u64>,
    /// How many of the operations are durable.
    synced: usize,
    /// Since it was opened.
    global_checkpoint: Option<i64>,
}

impl Copy {
    fn place(&self, seq_no: i64) -> Option<Place> {
        Some((seq_no, *self.terms.get(usize::try_from(seq_no).ok()?)?))
    }

    fn has(&self, place: Place) -> bool {
        self.place(place.0) == Some(place)
    }

    /// The terms of a history from its disk, which must begin with all that it has synced.
    fn reread(&self, node: &str, outline: Vec<(u64, i64)>) -> Result<Vec<u64>, String> {
        let mut terms = Vec::new();
        for (term, last) in outline {
            terms.extend(iter::repeat_n(term, count_up_to(last) - terms.len()));
        }
        if terms.starts_with(&self.terms[..self.synced]) {
            return Ok(terms);
        }
        let (synced, found) = (self.synced, terms.len());
        Err(format!("REOPEN: {node} synced {synced} operations, and finds {found} that lack some"))
    }

    fn has_synced(&self, place: Place) -> bool {
        self.has(place) && count_up_to(place.0) <= self.synced
    }
}

fn count_up_to(seq_no: i64) -> usize {
    (seq_no + 1) as usize
}

impl Shard {
    pub fn configure(&mut self, in_sync: Vec<String>, syncs_each_write: bool) -> Verdict {
        self.in_sync = in_sync;
        self.has_been_async |= !syncs_each_write;
        self.check_in_sync_copies()
    }

    pub fn observe(&mut self, node: &str, fact: CopyFact) -> Verdict {
        let copy = self.copies.entry(node.to_owned()).or_default();
        match fact {
            CopyFact::Applied { term, seq_no, digest, origin } => {
                return self.apply(node, (seq_no, term), digest, origin);
            }
            CopyFact::Leading { term } => {
                let first = self.primaries.entry(term).or_insert_with(|| node.to_owned());
                if first != node {
                    return Err(format!("ONE-PRIMARY: {first} and {node} lead in term {term}"));
                }
            }
            CopyFact::Synced(seq_no) => copy.synced = count_up_to(seq_no),
            CopyFact::DroppingAfter(seq_no) => {
                copy.terms.truncate(count_up_to(seq_no));
                copy.synced = copy.synced.min(copy.terms.len());
            }
            CopyFact::Found(outline) => _ = copy.reread(node, outline.unwrap_or_default())?,
            CopyFact::Opened(outline) => {
                let terms = copy.reread(node, outline)?;
                *copy = Copy { synced: terms.len(), terms, global_checkpoint: None };
            }
            CopyFact::GlobalCheckpoint(seq_no) => {
                let local = if self.has_been_async { copy.terms.len() } else { copy.synced };
                let before = copy.global_checkpoint.replace(seq_no);
                if count_up_to(seq_no) > local || before > Some(seq_no) {
                    return Err(format!(
                        "CHECKPOINT: the global checkpoint of {node} goes from {before:?} to \
                         {seq_no}, with {local} operations safe"
                    ));
                }
                self.checkpoint = self.checkpoint.max(copy.place(seq_no));
            }
            CopyFact::Answering(seq_no) => {
                let place = copy.place(seq_no);
                if place.is_none() && seq_no >= 0 {
                    return Err(format!(
                        "ACKED: {node} answers from operation {seq_no}, and lacks it"
                    ));
                }
                self.check_held("ACKED", "an answer rests on", place)?;
                self.answered = self.answered.max(place);
            }
        }
        self.check_in_sync_copies()
    }

    fn apply(&mut self, node: &str, place: Place, digest: u64, origin: Origin) -> Verdict {
        let copy = self.copies.get_mut(node).expect("it has been entered");
        let (content, (seq_no, term)) = ((digest, copy.terms.last().copied()), place);
        let first = *self.operations.entry(place).or_insert(content);
        if first.0 != digest {
            return Err(format!("UNIQUE: operation {seq_no} of term {term} has two contents"));
        }
        if first != content || count_up_to(seq_no) != copy.terms.len() + 1 {
            return Err(format!(
                "PREFIX: operation {seq_no} of term {term} follows another history"
            ));
        }
        let attempts = self.attempts.entry(origin).or_default();
        if let Some((earlier, _)) = attempts.iter().find(|attempt| copy.has(**attempt)) {
            return Err(format!("ONCE: one write became the operations {earlier} and {seq_no}"));
        }
        if !attempts.contains(&place) {
            attempts.push(place);
        }
        copy.terms.push(term);
        Ok(())
    }

    fn check_in_sync_copies(&self) -> Verdict {
        self.check_held("ACKED", "an answer rests on", self.answered)?;
        self.check_held("PREFIX", "a global checkpoint covers", self.checkpoint)
    }

    fn check_held(&self, invariant: &str, why: &str, place: Option<Place>) -> Verdict {
        let Some(place @ (seq_no, term)) = place.filter(|_| !self.has_been_async) else {
            return Ok(());
        };
        let lacks = |node: &&String| !self.copies.get(*node).is_some_and(|it| it.has_synced(place));
        match self.in_sync.iter().find(lacks) {
            Some(node) => Err(format!(
                "{invariant}: {why} operation {seq_no} of term {term}, which the in-sync copy on \
                 {node} has not synced"
            )),
            None => Ok(()),
        }
    }
}
