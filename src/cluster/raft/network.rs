//! Raft's messages, on their way through the transport.

use std::sync::Arc;
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{SnapshotMetaOf, VoteOf};
use openraft::{EmptyNode, EntryPayload, RaftNetworkFactory, RaftNetworkV2, Snapshot};
use serde::{Deserialize, Serialize};

use super::state_machine::StateSnapshot;
use super::{OpenRaft, Raft, Types};
use crate::cluster::ClusterState;
use crate::error::{ErrorKind, Result};
use crate::platform::clock;
use crate::transport::{Lane, NodeId, Request, Transport};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
struct Append(AppendEntriesRequest<Types>);

impl Request for Append {
    const NAME: &'static str = "raft/append";
    const LANE: Lane = Lane::Control;
    type Response = AppendEntriesResponse<Types>;
}

/// Takes another lane, so that no heartbeat waits behind it.
#[derive(Serialize, Deserialize)]
struct AppendLarge(AppendEntriesRequest<Types>);

impl Request for AppendLarge {
    const NAME: &'static str = "raft/append_large";
    type Response = AppendEntriesResponse<Types>;
}

#[derive(Serialize, Deserialize)]
struct Vote {
    request: VoteRequest<Types>,
    is_pre_vote: bool,
}

impl Request for Vote {
    const NAME: &'static str = "raft/vote";
    const LANE: Lane = Lane::Control;
    type Response = VoteResponse<Types>;
}

#[derive(Serialize, Deserialize)]
struct Transfer(TransferLeaderRequest<Types>);

impl Request for Transfer {
    const NAME: &'static str = "raft/transfer";
    const LANE: Lane = Lane::Control;
    type Response = TransferLeaderResponse<Types>;
}

/// Spares the leader from encoding its whole state, again and again, for a voter that is down.
#[derive(Serialize, Deserialize)]
struct OfferSnapshot;

impl Request for OfferSnapshot {
    const NAME: &'static str = "raft/offer_snapshot";
    type Response = ();
}

#[derive(Serialize, Deserialize)]
struct InstallSnapshot {
    vote: VoteOf<Types>,
    meta: SnapshotMetaOf<Types>,
    state: Arc<ClusterState>,
}

impl Request for InstallSnapshot {
    const NAME: &'static str = "raft/install_snapshot";
    type Response = SnapshotResponse<Types>;
}

/// Passes other nodes' messages to whichever opening of Raft is current.
pub(in crate::cluster) fn serve(transport: &Transport, open: &OpenRaft) {
    transport.register(open, |open, Append(request)| append(open, request));
    transport.register(open, |open, AppendLarge(request)| append(open, request));
    transport.register(open, |open, vote: Vote| async move { vote.answer(&open.get()?).await });
    transport.register(open, |open, Transfer(request)| async move {
        let raft = open.get()?;
        raft.checked(raft.raft.handle_transfer_leader(request).await)
    });
    transport.register(open, |open, OfferSnapshot| async move { open.get().map(drop) });
    transport.register(open, |open, InstallSnapshot { vote, meta, state }| async move {
        let raft = open.get()?;
        raft.checked(
            raft.raft.install_full_snapshot(vote, Snapshot { meta, snapshot: state }).await,
        )
    });
}

async fn append(
    open: OpenRaft,
    request: AppendEntriesRequest<Types>,
) -> Result<AppendEntriesResponse<Types>> {
    let raft = open.get()?;
    raft.checked(raft.raft.append_entries(request).await)
}

impl Vote {
    async fn answer(self, raft: &Raft) -> Result<VoteResponse<Types>> {
        // A node that has voted cannot found the cluster any more. If its candidate then died
        // before sending the first entry, those that are left would have no voters to ask.
        let is_first_election = self.request.last_log_id.as_ref().is_none_or(|id| id.index == 0);
        if raft.is_founder && raft.is_blank() && is_first_election {
            return Err(ErrorKind::NoMaster.because("this node has yet to find the other founders"));
        }
        match self.is_pre_vote {
            true => raft.checked(raft.raft.pre_vote(self.request).await),
            false => raft.checked(raft.raft.vote(self.request).await),
        }
    }
}

pub(super) struct Network(pub Arc<Transport>);

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, node: NodeId, _: &EmptyNode) -> Peer {
        Peer { transport: self.0.clone(), node }
    }
}

pub(super) struct Peer {
    transport: Arc<Transport>,
    node: NodeId,
}

impl Peer {
    /// Every failure counts as unreachable, which makes openraft pause before it tries again.
    async fn call<R: Request>(
        &self,
        request: R,
        timeout: Duration,
    ) -> Result<R::Response, Unreachable<Types>> {
        let answer = clock::timeout(timeout, self.transport.send(&self.node, request)).await;
        let silent = |_| Err(ErrorKind::NodeUnreachable.because("it did not answer in time"));
        answer.unwrap_or_else(silent).map_err(|error| Unreachable::new(&error))
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Arc<ClusterState>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let is_large = (request.entries.iter())
            .any(|entry| matches!(&entry.payload, EntryPayload::Normal(diff) if diff.is_large()));
        match is_large {
            true => Ok(self.call(AppendLarge(request), CALL_TIMEOUT).await?),
            false => Ok(self.call(Append(request), CALL_TIMEOUT).await?),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call(Vote { request, is_pre_vote: false }, CALL_TIMEOUT).await?)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Ok(self.call(Vote { request, is_pre_vote: true }, CALL_TIMEOUT).await?)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        Ok(self.call(Transfer(request), CALL_TIMEOUT).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        Snapshot { meta, snapshot: state }: StateSnapshot,
        cancelled: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let send = async {
            self.call(OfferSnapshot, CALL_TIMEOUT).await?;
            tracing::debug!(to = %self.node, "sending a snapshot of the cluster state");
            self.call(InstallSnapshot { vote, meta, state }, SNAPSHOT_TIMEOUT).await
        };
        tokio::select! {
            biased;
            closed = cancelled => Err(closed.into()),
            response = send => Ok(response?),
        }
    }
}
