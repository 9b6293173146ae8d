//! Verifying the files of a copy that is closed. Calls block, and change nothing.

use super::commit::CommitPoint;
use super::{Holdings, Segment, segment, translog};
use crate::error::Error;
use crate::platform::Folder;

/// What is wrong with each file that the copy consists of. Others are leftovers, which a crash may
/// have cut short and which the next start removes.
pub(crate) fn inspect(folder: &Folder) -> Vec<Error> {
    let names = folder.list().unwrap_or_default();
    let generations =
        |of: fn(&str) -> Option<u64>| Vec::from_iter(names.iter().filter_map(|it| of(it)));
    // Without a commit point, any file may be one that counts.
    let (mut segments, mut logs) =
        (generations(segment::generation_of), generations(translog::generation_of));
    let commit = CommitPoint::load(folder);
    if let Ok(commit) = &commit {
        segments = commit.segments.iter().map(|(generation, _)| *generation).collect();
        // Whether the newest was ever finished is for the replay to say.
        let (first, newest) = (commit.translog_generation, logs.iter().max().copied());
        logs.retain(|&it| it == first || it > first && Some(it) != newest);
    }
    let mut problems = Vec::from_iter(commit.err());
    problems.extend(logs.into_iter().filter_map(|it| translog::verify(folder, it).err()));
    if problems.is_empty() {
        problems.extend(Holdings::on_disk(folder).err());
    }
    problems.extend(segments.into_iter().filter_map(|it| Segment::open(folder, it).err()));
    problems
}
