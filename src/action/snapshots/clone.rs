//! Making a snapshot from some indices of another, which copies no data.

use std::collections::BTreeSet;

use super::restore::as_state;
use super::runs::Run;
use super::{data_streams_of, missing, open, stored};
use crate::action::{Access, Action, Context};
use crate::cluster::{IndexExpression, SnapshotMetadata};
use crate::error::Result;
use crate::repository::{Entry, State, Tally};

pub(crate) struct CloneSnapshot {
    pub repository: String,
    pub source: String,
    pub target: String,
    pub indices: IndexExpression,
}

impl Action for CloneSnapshot {
    const NAME: &'static str = "cluster:admin/snapshot/clone";
    const ACCESS: Access = Access::Write;
    type Response = ();

    async fn run(self, context: &Context) -> Result<()> {
        let repository = open(context, &context.cluster.state(), &self.repository).await?;
        let source = stored(&repository.catalog().await?, &repository, &self.source)?.clone();
        let mut metadata: SnapshotMetadata = repository.metadata(&source.uuid).await?;
        let mut contents = repository.contents(&source.uuid).await?;
        let chosen = self.indices.resolve_with_closed(&as_state(metadata.indices.clone()))?;
        let names = BTreeSet::from_iter(chosen.iter().map(|index| index.name.clone()));
        metadata.indices.retain(|index| names.contains(&index.name));
        contents.0.retain(|name, _| names.contains(name));
        contents.0.values_mut().flatten().flatten().for_each(|it| it.added = Tally::default());

        let entry = Entry {
            data_streams: data_streams_of(&chosen),
            includes_global_state: source.includes_global_state,
            metadata: source.metadata,
            shards: contents.0.values().map(Vec::len).sum(),
            failures: source.failures.into_iter().filter(|it| names.contains(&it.index)).collect(),
            indices: names.into_iter().collect(),
            ..Run::new_entry(context, &self.target)?
        };
        let (run, catalog) = Run::begin(context, repository, entry, Default::default()).await?;
        let outcome = match catalog.snapshots.iter().any(|entry| entry.uuid == source.uuid) {
            true => run.repository.put_snapshot(&run.uuid, &contents, &metadata).await,
            false => Err(missing(&run.repository, &self.source)),
        };
        let state =
            outcome.as_ref().map_or_else(|why| State::Failed(why.to_string()), |()| State::Stored);
        run.end(state, |_| false).await.and(outcome)
    }
}
