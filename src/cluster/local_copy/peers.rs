//! What the copies of a shard ask of each other. [`crate::shard`] explains the protocol.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::engine::{Holdings, SeqNo};
use crate::shard::{Admission, Caller, CopyId, Delivery, Position, ShardId};
use crate::transport::{Lane, Request};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Join {
    pub shard: ShardId,
    pub caller: Caller,
    pub holdings: Option<Holdings>,
}

impl Request for Join {
    const NAME: &'static str = "replica/join";
    const LANE: Lane = Lane::Replication;
    type Response = Admission;
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FilePart {
    pub shard: ShardId,
    pub caller: Caller,
    pub generation: u64,
    pub offset: u64,
}

impl Request for FilePart {
    const NAME: &'static str = "replica/file_part";
    const LANE: Lane = Lane::Replication;
    type Response = Bytes;
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Fetch {
    pub shard: ShardId,
    pub caller: Caller,
    pub position: Position,
    pub known_checkpoint: SeqNo,
}

impl Request for Fetch {
    const NAME: &'static str = "replica/fetch";
    const LANE: Lane = Lane::Replication;
    type Response = Delivery;
}

/// Answered once the node has learnt that the copy's assignment is over.
#[derive(Serialize, Deserialize)]
pub(super) struct AwaitRetirement {
    pub shard: ShardId,
    pub copy: CopyId,
}

impl Request for AwaitRetirement {
    const NAME: &'static str = "replica/await_retirement";
    const LANE: Lane = Lane::Control;
    type Response = ();
}

pub(in crate::cluster) fn register_handlers(cluster: &Arc<Cluster>) {
    cluster.transport.register(cluster, |cluster, join: Join| async move {
        cluster.local_shard(&join.shard)?.admit(join.caller, join.holdings).await
    });
    cluster.transport.register(cluster, |cluster, part: FilePart| async move {
        cluster.local_shard(&part.shard)?.file_part(part.caller, part.generation, part.offset).await
    });
    cluster.transport.register(cluster, |cluster, fetch: Fetch| async move {
        cluster
            .local_shard(&fetch.shard)?
            .deliver(fetch.caller, fetch.position, fetch.known_checkpoint)
            .await
    });
    cluster.transport.register(cluster, |cluster, AwaitRetirement { shard, copy }| async move {
        cluster.until(|_| !cluster.copies.is_wanted(&shard, &copy)).await;
        Ok(())
    });
}
