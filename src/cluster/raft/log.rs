//! Raft's vote and log, on disk and mirrored in memory.
//!
//! Each entry is a file, and the file `head` holds the vote and says which entries count. Every
//! change takes effect in one atomic replacement of the head: entries are made durable before it
//! names them, and removed only once it no longer does. So a power cut can leave stray files, but
//! never a gap, and an entry that is missing or unreadable is always damage.
//!
//! A change shows in the mirror at once, and one task writes the changes in their order. openraft
//! thus goes on with heartbeats while an entry is synced, and counts the entry only afterwards.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::{Range, RangeBounds};
use std::sync::{Arc, Mutex, MutexGuard};

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::files::Files;
use super::{Types, damaged};
use crate::error::Result;
use crate::platform::{Folder, Format};

const HEAD: &str = "head";
const HEAD_FORMAT: Format = Format { magic: b"KEELRAFT", version: 1 };
const ENTRY_PREFIX: &str = "entry-";
const ENTRY_FORMAT: Format = Format { magic: b"KEELDIFF", version: 1 };
const MAX_PENDING_WRITES: usize = 256;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    vote: Option<VoteOf<Types>>,
    /// The last entry that a snapshot has replaced.
    pub purged: Option<LogIdOf<Types>>,
    /// Equal to `purged` when no entry is left.
    last: Option<LogIdOf<Types>>,
}

impl Head {
    pub fn load(folder: &Folder) -> Result<Head> {
        folder.load(HEAD, HEAD_FORMAT)?.ok_or_else(|| damaged(folder, HEAD, "missing"))
    }

    pub fn entries(&self) -> Range<u64> {
        self.purged.next_index()..self.last.next_index()
    }
}

/// Prepares `folder` for a node that has never run. Returns false, and changes nothing, if the
/// folder has been used.
pub(crate) fn create_storage(folder: &Folder) -> Result<bool> {
    folder.ensure_exists()?;
    let has_entries = folder.list()?.iter().any(|name| !name.starts_with(HEAD));
    if has_entries || folder.load::<Head>(HEAD, HEAD_FORMAT)?.unwrap_or_default() != Head::default()
    {
        return Ok(false);
    }
    folder.store(HEAD, HEAD_FORMAT, &Head::default())?;
    Ok(true)
}

/// Its clones are readers. openraft writes through the original alone, one call at a time.
#[derive(Clone)]
pub(super) struct Log {
    writes: mpsc::Sender<Write>,
    mirror: Arc<Mutex<Mirror>>,
}

struct Mirror {
    head: Head,
    entries: BTreeMap<u64, EntryOf<Types>>,
}

/// One change, on its way to the disk.
struct Write {
    head: Head,
    added: Vec<EntryOf<Types>>,
    removed: Vec<u64>,
    done: Box<dyn FnOnce(io::Result<()>) + Send>,
}

async fn write_in_order(files: Files, mut writes: mpsc::Receiver<Write>) {
    while let Some(Write { head, added, removed, done }) = writes.recv().await {
        let job = move |folder: &Folder| {
            for entry in &added {
                folder.store(&entry_name(entry.log_id.index), ENTRY_FORMAT, entry)?;
            }
            folder.store(HEAD, HEAD_FORMAT, &head)?;
            Ok(removed.into_iter().try_for_each(|index| folder.remove_file(&entry_name(index)))?)
        };
        done(files.write(job).await);
    }
}

impl Log {
    pub async fn open(files: Files) -> Result<Log> {
        let mirror = files.run(load).await?;
        let (writes, pending) = mpsc::channel(MAX_PENDING_WRITES);
        files.spawn(write_in_order(files.clone(), pending));
        Ok(Log { writes, mirror: Arc::new(Mutex::new(mirror)) })
    }

    pub fn purged(&self) -> Option<LogIdOf<Types>> {
        self.head().purged
    }

    fn head(&self) -> Head {
        self.mirror().head.clone()
    }

    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().expect("no holder panics")
    }

    /// Moves on to the log that `head` describes, of which `added` are the new entries.
    async fn change(
        &mut self,
        head: Head,
        added: Vec<EntryOf<Types>>,
        done: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        let (before, after) = (self.head().entries(), head.entries());
        {
            let mut mirror = self.mirror();
            mirror.head = head.clone();
            mirror.entries.retain(|index, _| after.contains(index));
            mirror.entries.extend(added.iter().map(|entry| (entry.log_id.index, entry.clone())));
        }
        let removed = before.filter(|index| !after.contains(index)).collect();
        let write = Write { head, added, removed, done: Box::new(done) };
        self.writes.send(write).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Returns once `head` is durable.
    async fn commit(&mut self, head: Head) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.change(head, Vec::new(), |outcome| drop(done.send(outcome))).await?;
        outcome.await.map_err(io::Error::other)?
    }
}

fn entry_name(index: u64) -> String {
    format!("{ENTRY_PREFIX}{index}")
}

/// Of the files, whether or not they count.
pub(super) fn listed_entries(folder: &Folder) -> Vec<u64> {
    let names = folder.list().unwrap_or_default();
    let mut indices =
        Vec::from_iter(names.iter().filter_map(|it| it.strip_prefix(ENTRY_PREFIX)?.parse().ok()));
    indices.sort();
    indices
}

pub(super) fn load_entry(folder: &Folder, index: u64) -> Result<EntryOf<Types>> {
    let name = entry_name(index);
    let entry: EntryOf<Types> = folder.load_existing(&name, ENTRY_FORMAT)?;
    if entry.log_id.index != index {
        return Err(damaged(folder, &name, "another entry than its name says"));
    }
    Ok(entry)
}

fn load(folder: &Folder) -> Result<Mirror> {
    let head = Head::load(folder)?;
    let entries = head.entries().map(|index| Ok((index, load_entry(folder, index)?)));
    let entries = entries.collect::<Result<_>>()?;
    // A process that was killed may have renamed a file without syncing the folder. A power cut
    // could still undo that, so nothing may be built on what was just read until this is done.
    folder.sync()?;
    let counted: Vec<String> = head.entries().map(entry_name).collect();
    for name in folder.list()? {
        if name.starts_with(ENTRY_PREFIX) && !counted.contains(&name) {
            folder.remove_file(&name)?;
        }
    }
    Ok(Mirror { head, entries })
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<EntryOf<Types>>> {
        Ok(self.mirror().entries.range(range).map(|(_, entry)| entry.clone()).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.head().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Log;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let head = self.head();
        Ok(LogState { last_purged_log_id: head.purged, last_log_id: head.last })
    }

    async fn get_log_reader(&mut self) -> Log {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.commit(Head { vote: Some(vote.clone()), ..self.head() }).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        let mut head = self.head();
        head.last = entries.last().map(|entry| entry.log_id.clone()).or(head.last);
        self.change(head, entries, |outcome| flushed.io_completed(outcome)).await
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        let head = self.head();
        if last.next_index() >= head.last.next_index() {
            return Ok(());
        }
        self.commit(Head { last: last.max(head.purged.clone()), ..head }).await
    }

    async fn purge(&mut self, through: LogIdOf<Types>) -> io::Result<()> {
        let mut head = self.head();
        if through.index + 1 >= head.last.next_index() {
            head.last = Some(through.clone());
        }
        // openraft purges only what a stored snapshot covers, so nothing depends on this write. If
        // it fails, so does the next.
        self.change(Head { purged: Some(through), ..head }, Vec::new(), drop).await
    }
}
