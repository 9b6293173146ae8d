//! A node that does not lead: it follows a leader, or looks for one and stands for election.

use std::time::Duration;

use tokio::sync::Notify;

use super::Member;
use super::leader::Join;
use crate::cluster::raft::Raft;
use crate::platform::{clock, random};
use crate::transport::NodeId;

/// The other voters notice a dead leader within about this long of each other.
const FIRST_CAMPAIGN_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_CAMPAIGN_PAUSE: Duration = Duration::from_millis(500);
/// How long an election in progress is left alone. It doubles with each that has no winner.
const ELECTION_TIME: Duration = Duration::from_millis(200);
const LONGEST_ELECTION_TIME: Duration = Duration::from_secs(3);
/// Lets the others go first, for a node that would only hand the lead on.
const RELUCTANCE: Duration = Duration::from_millis(300);
const JOIN_TIMEOUT: Duration = Duration::from_secs(30);

impl Member {
    /// Never returns.
    pub(super) async fn follow_leaders(&self, raft: &Raft) {
        let mut known = raft.election();
        let (mut leader, mut lost) = (None, None);
        loop {
            let step = async {
                match &leader {
                    Some(leader) => {
                        self.follow(leader).await;
                        None
                    }
                    None => tokio::select! {
                        biased;
                        found = self.discover(raft) => Some(found),
                        () = self.campaign(raft, lost.as_ref()) => None,
                    },
                }
            };
            let next = tokio::select! {
                biased;
                election = raft.next_leader(&known) => {
                    known = election;
                    Some(known.candidate.clone())
                }
                next = step => next,
            };
            if leader.is_some() && next != leader {
                self.set_contact(None);
            }
            lost = std::mem::replace(&mut leader, next);
        }
    }

    /// Stays a member of the cluster of `leader`, until that fails or no longer leads.
    async fn follow(&self, leader: &NodeId) {
        self.failed_leader.send_replace(None);
        let uncounted = Notify::new();
        let watching = async {
            loop {
                match self.check(leader).await {
                    Err(error) => {
                        self.failed_leader.send_replace(Some(leader.clone()));
                        return error.to_string();
                    }
                    Ok(pulse) if !pulse.leads => return "it no longer leads".to_owned(),
                    // A node that has left still needs the master for its last requests.
                    Ok(pulse) if pulse.counts_you || self.is_leaving() => {
                        self.set_contact(Some(leader));
                    }
                    Ok(_) => {
                        self.set_contact(None);
                        uncounted.notify_one();
                    }
                }
                self.rest(leader, true).await;
            }
        };
        let joining = async {
            loop {
                uncounted.notified().await;
                if !self.is_leaving() {
                    self.join(leader).await;
                }
            }
        };
        tokio::select! {
            biased;
            reason = watching => tracing::info!(master = %leader, reason, "lost the master"),
            () = joining => {}
        }
    }

    async fn join(&self, leader: &NodeId) {
        let join = Join { node: self.id.clone(), info: self.info.clone() };
        match clock::timeout(JOIN_TIMEOUT, self.transport.send(leader, join)).await {
            Ok(Ok(())) => self.set_contact(Some(leader)),
            Ok(Err(error)) => tracing::debug!(master = %leader, %error, "cannot join yet"),
            Err(_) => tracing::warn!(master = %leader, "the master has not admitted this node yet"),
        }
    }

    /// Stands for election again and again, at random times so that rivals seldom collide. The
    /// pre-vote fails, and disturbs nothing, until a majority has given up on the `lost` leader.
    async fn campaign(&self, raft: &Raft, lost: Option<&NodeId>) {
        if raft.is_only_voter() {
            raft.campaign().await;
        }
        let (mut pause, mut election_time) = (FIRST_CAMPAIGN_PAUSE, ELECTION_TIME);
        loop {
            // Each time, since a heartbeat that was on its way renews the lease.
            if let Some(lost) = lost {
                raft.forsake(lost).await;
            }
            let before = raft.election();
            let mut wait = if before.is_won { pause } else { election_time };
            if !self.info.roles.may_stay_master() || self.is_leaving() {
                wait += RELUCTANCE;
            }
            let jitter = Duration::from_micros(random::below(wait.as_micros() as u64));
            clock::sleep(wait / 2 + jitter).await;
            if raft.election() == before {
                raft.campaign().await;
                pause = (pause + FIRST_CAMPAIGN_PAUSE / 2).min(LONGEST_CAMPAIGN_PAUSE);
            } else if !before.is_won {
                election_time = (2 * election_time).min(LONGEST_ELECTION_TIME);
            }
        }
    }
}
