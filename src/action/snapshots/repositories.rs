//! Registering repositories, and checking that every node can use them.

use std::time::Duration;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::open;
use crate::action::indices::ChangeTimeouts;
use crate::action::{Access, Action, Claim, Context};
use crate::cluster::{ClusterState, Define, Defined, Kind, MasterTask};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::repository::{Repository, RepositorySettings};
use crate::transport::{NodeId, Request};
use crate::wildcard;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A name must exist, and a pattern may match nothing.
pub(crate) fn repositories_matching<'a>(
    state: &'a ClusterState,
    patterns: &[String],
) -> Result<Vec<(&'a str, &'a RepositorySettings)>> {
    let is_missing = |name: &&String| {
        !wildcard::is_pattern(name)
            && *name != "_all"
            && state.definitions.get::<RepositorySettings>(name).is_none()
    };
    if let Some(name) = patterns.iter().find(is_missing) {
        return Err(Kind::Repository.missing(name));
    }
    let is_meant = |name| patterns.iter().any(|it| it == "_all" || wildcard::matches(it, name));
    Ok(state.definitions.all().filter(|(name, _)| is_meant(name)).collect())
}

pub(crate) struct PutRepository {
    pub name: String,
    pub settings: RepositorySettings,
    /// If that fails, it is not registered.
    pub verifies: bool,
    pub timeouts: ChangeTimeouts,
}

impl Action for PutRepository {
    const NAME: &'static str = "cluster:admin/repository/put";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster()
    }

    async fn run(self, context: &Context) -> Result<bool> {
        let PutRepository { name, settings, verifies, timeouts } = self;
        let repository = context.cluster.repositories.open(&name, &settings).await?;
        let task = Define { name, definition: settings.into_definition(), must_be_new: false };
        task.clone().apply(&mut (*context.cluster.state()).clone())?;
        let prepared = repository.prepare().await;
        if verifies {
            prepared.map_err(|error| unusable(&repository, context.cluster.local_name(), error))?;
            verify(context, &repository).await?;
        }
        timeouts.submit(context, task).await
    }
}

pub(crate) struct VerifyRepository(pub String);

impl Action for VerifyRepository {
    const NAME: &'static str = "cluster:admin/repository/verify";
    const ACCESS: Access = Access::Write;
    /// Each node's id and name.
    type Response = Vec<(NodeId, String)>;

    async fn run(self, context: &Context) -> Result<Self::Response> {
        verify(context, &open(context, &context.cluster.state(), &self.0).await?).await
    }
}

async fn verify(context: &Context, repository: &Repository) -> Result<Vec<(NodeId, String)>> {
    let probe = repository.leave_probe().await;
    let probe = probe.map_err(|error| unusable(repository, context.cluster.local_name(), error))?;
    let request = FindProbe {
        name: repository.name.clone(),
        settings: repository.settings.clone(),
        probe: probe.clone(),
    };
    let state = context.cluster.state();
    let answers = state.nodes.iter().map(|(id, node)| async {
        let answer = clock::timeout(PROBE_TIMEOUT, keep_asking(context, id, &request)).await;
        let silence = |_| Err(ErrorKind::NodeUnreachable.because("it did not answer in time"));
        answer.unwrap_or_else(silence).map_err(|error| unusable(repository, &node.name, error))?;
        Ok((id.clone(), node.name.clone()))
    });
    let answers = join_all(answers).await;
    if let Some(probe) = probe {
        repository.remove_probe(probe).await?;
    }
    answers.into_iter().collect()
}

fn unusable(repository: &Repository, node: &str, error: Error) -> Error {
    let reason = format!("[{}] cannot be used by node [{node}]", repository.name);
    ErrorKind::RepositoryVerification.because(reason).caused_by(error)
}

/// A lost connection says nothing about the repository.
async fn keep_asking(context: &Context, node: &NodeId, request: &FindProbe) -> Result<()> {
    loop {
        match context.ask(node, request.clone()).await {
            Err(error) if error.may_pass() && context.cluster.state().nodes.contains_key(node) => {
                clock::sleep(RETRY_PAUSE).await;
            }
            answer => return answer,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FindProbe {
    name: String,
    settings: RepositorySettings,
    probe: Option<String>,
}

impl Request for FindProbe {
    const NAME: &'static str = "cluster:admin/repository/verify[n]";
    type Response = ();
}

pub(super) async fn find_probe(context: Context, request: FindProbe) -> Result<()> {
    let FindProbe { name, settings, probe } = request;
    context.cluster.repositories.open(&name, &settings).await?.find_probe(probe).await
}
