//! Raft's vote and log, on disk and mirrored in memory.
//!
//! Each entry is a file, and the file `head` holds the vote and says which entries count. Every
//! change takes effect in one atomic replacement of the head: entries are made durable before it
//! names them, and removed only once it no longer does. So a power cut can leave stray files, but
//! never a gap, and an entry that is missing or unreadable is always damage.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::{Range, RangeBounds};
use std::sync::{Arc, Mutex, MutexGuard};

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::{Types, damaged};
use crate::error::Result;
use crate::platform::{Folder, Format};

const HEAD: &str = "head";
const HEAD_FORMAT: Format = Format { magic: b"KEELRAFT", version: 1 };
const ENTRY_PREFIX: &str = "entry-";
const ENTRY_FORMAT: Format = Format { magic: b"KEELDIFF", version: 1 };

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Head {
    vote: Option<VoteOf<Types>>,
    /// The last entry that a snapshot has replaced.
    purged: Option<LogIdOf<Types>>,
    /// Equal to `purged` when no entry is left.
    last: Option<LogIdOf<Types>>,
}

impl Head {
    fn entries(&self) -> Range<u64> {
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
    files: Files,
    mirror: Arc<Mutex<Mirror>>,
}

struct Mirror {
    head: Head,
    entries: BTreeMap<u64, EntryOf<Types>>,
}

impl Log {
    pub async fn open(files: Files) -> Result<Log> {
        let mirror = files.run(load).await?;
        Ok(Log { files, mirror: Arc::new(Mutex::new(mirror)) })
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
    async fn commit(&mut self, head: Head, added: Vec<EntryOf<Types>>) -> io::Result<()> {
        let mirror = self.mirror.clone();
        let (before, after) = (self.head().entries(), head.entries());
        let job = move |folder: &Folder| {
            for entry in &added {
                folder.store(&entry_name(entry.log_id.index), ENTRY_FORMAT, entry)?;
            }
            folder.store(HEAD, HEAD_FORMAT, &head)?;
            for index in before.filter(|index| !after.contains(index)) {
                folder.remove_file(&entry_name(index))?;
            }
            let mut mirror = mirror.lock().expect("no holder panics");
            mirror.head = head;
            mirror.entries.retain(|index, _| after.contains(index));
            mirror.entries.extend(added.into_iter().map(|entry| (entry.log_id.index, entry)));
            Ok(())
        };
        self.files.write(job).await
    }
}

fn entry_name(index: u64) -> String {
    format!("{ENTRY_PREFIX}{index}")
}

fn load(folder: &Folder) -> Result<Mirror> {
    let missing = |name: &str| damaged(folder, name, "missing");
    let head: Head = folder.load(HEAD, HEAD_FORMAT)?.ok_or_else(|| missing(HEAD))?;
    let mut entries = BTreeMap::new();
    for index in head.entries() {
        let name = entry_name(index);
        let entry: EntryOf<Types> =
            folder.load(&name, ENTRY_FORMAT)?.ok_or_else(|| missing(&name))?;
        if entry.log_id.index != index {
            return Err(damaged(folder, &name, "another entry than its name says"));
        }
        entries.insert(index, entry);
    }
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
        self.commit(Head { vote: Some(vote.clone()), ..self.head() }, Vec::new()).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        if let Some(last) = entries.last().map(|entry| entry.log_id.clone()) {
            self.commit(Head { last: Some(last), ..self.head() }, entries).await?;
        }
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        let head = self.head();
        if last.next_index() >= head.last.next_index() {
            return Ok(());
        }
        self.commit(Head { last: last.max(head.purged.clone()), ..head }, Vec::new()).await
    }

    async fn purge(&mut self, through: LogIdOf<Types>) -> io::Result<()> {
        let mut head = self.head();
        if through.index + 1 >= head.last.next_index() {
            head.last = Some(through.clone());
        }
        self.commit(Head { purged: Some(through), ..head }, Vec::new()).await
    }
}
