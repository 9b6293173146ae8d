//! Reaching the other clusters that a search names.
//!
//! Nothing is known of another cluster but its seeds. Each request goes to the first of them that
//! answers a knock, which then coordinates within its own cluster.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};

use crate::action::{Access, Action, Context};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::settings::{ClusterSettings, RemoteCluster, SeedHost};
use crate::transport::{Lane, Request};
use crate::wildcard;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that was kept may turn out to be dead, or a node to be stopping.
const ATTEMPTS: usize = 3;

/// Another cluster, and what one search wants of it.
#[derive(Clone)]
pub(super) struct Remote {
    pub name: String,
    pub settings: RemoteCluster,
    pub patterns: Vec<String>,
}

/// The pattern for clusters in `other:logs-*`, and that for their indices.
pub(super) fn split(part: &str) -> Option<(&str, &str)> {
    // Date math has colons of its own.
    part.split_once(':').filter(|(cluster, rest)| !cluster.contains('<') && !rest.starts_with(':'))
}

/// Groups parts such as `other:logs-*` by cluster. `-other:*` takes one away again.
pub(super) fn group(parts: &[String], settings: &ClusterSettings) -> Result<Vec<Remote>> {
    let mut patterns = BTreeMap::<&String, Vec<String>>::new();
    for (clusters, indices) in parts.iter().filter_map(|part| split(part)) {
        let excluded = clusters.strip_prefix('-');
        let clusters = excluded.unwrap_or(clusters);
        if !wildcard::is_pattern(clusters) && !settings.remotes.contains_key(clusters) {
            let reason = format!("no such remote cluster: [{clusters}]");
            return Err(ErrorKind::NoSuchRemoteCluster.because(reason));
        }
        if excluded.is_some() && indices != "*" {
            return Err(Error::illegal_argument(format!(
                "write [-{clusters}:*] to leave out a cluster, and [{clusters}:-{indices}] an index"
            )));
        }
        for name in settings.remotes.keys().filter(|name| wildcard::matches(clusters, name)) {
            match excluded {
                Some(_) => drop(patterns.remove(name)),
                None => patterns.entry(name).or_default().push(indices.to_owned()),
            }
        }
    }
    let remote = |(name, patterns): (&String, _)| Remote {
        name: name.clone(),
        settings: settings.remotes[name].clone(),
        patterns,
    };
    Ok(patterns.into_iter().map(remote).collect())
}

impl Remote {
    /// `request` may be carried out more than once.
    pub async fn ask<R: Request + Clone>(
        &self,
        context: &Context,
        request: R,
    ) -> Result<R::Response> {
        let mut failure = None;
        for _ in 0..ATTEMPTS {
            let started = clock::Instant::now();
            let answer = async {
                let address = first_to_answer(context, &self.settings.seeds).await?;
                context.transport.visit(address, request.clone()).await
            };
            match answer.await {
                Err(error) if error.may_pass() => failure = Some(error),
                answer => return answer.map_err(|error| self.own(error)),
            }
            if started.elapsed() >= CONNECT_TIMEOUT {
                break;
            }
        }
        let reason = format!("remote cluster [{}] cannot be reached", self.name);
        Err(failure
            .into_iter()
            .fold(ErrorKind::RemoteUnreachable.because(reason), Error::caused_by))
    }

    fn own(&self, error: Error) -> Error {
        let reason = format!("in remote cluster [{}]: {}", self.name, error.reason());
        error.kind().because(reason).caused_by(error)
    }
}

/// Answered by a node that has joined its cluster, and is not leaving it.
#[derive(Serialize, Deserialize)]
pub(super) struct Knock;

impl Request for Knock {
    const NAME: &'static str = "remote/knock";
    const LANE: Lane = Lane::Visit;
    type Response = ();
}

pub(super) async fn answer_knock(context: Context, _: Knock) -> Result<()> {
    let cluster = &context.cluster;
    if cluster.is_ready(&cluster.state()) && !cluster.is_leaving() {
        return Ok(());
    }
    Err(ErrorKind::NodeClosed.because(format!("node [{}] is in no cluster", cluster.local_name())))
}

async fn first_to_answer(context: &Context, seeds: &[SeedHost]) -> Result<SocketAddr> {
    first_success(seeds.iter().map(|seed| knock(context, seed))).await
}

async fn knock(context: &Context, seed: &SeedHost) -> Result<SocketAddr> {
    let at =
        |address| async move { context.transport.visit(address, Knock).await.map(|()| address) };
    let knocking =
        async { first_success(seed.resolve(0, CONNECT_TIMEOUT).await?.into_iter().map(at)).await };
    let silence = |_| ErrorKind::NodeUnreachable.because(format!("[{seed}] does not answer"));
    clock::timeout(CONNECT_TIMEOUT, knocking).await.map_err(silence)?
}

/// Or else the last failure.
async fn first_success<F>(attempts: impl Iterator<Item = F>) -> Result<SocketAddr>
where
    F: Future<Output = Result<SocketAddr>>,
{
    let mut attempts: FuturesUnordered<F> = attempts.collect();
    let mut outcome = Err(ErrorKind::NodeUnreachable.because("it has no address"));
    while outcome.is_err()
        && let Some(next) = attempts.next().await
    {
        outcome = next;
    }
    outcome
}

pub(crate) struct GetRemotes;

impl Action for GetRemotes {
    const NAME: &'static str = "cluster:monitor/remote/info";
    const ACCESS: Access = Access::Read;
    /// Each with its name, and the number of its seeds that answer now.
    type Response = Vec<(String, RemoteCluster, usize)>;

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let remotes = context.cluster.state().settings.remotes.clone();
        let measured = remotes.into_iter().map(|(name, remote)| async move {
            let knocks = join_all(remote.seeds.iter().map(|seed| knock(context, seed))).await;
            (name, remote, knocks.iter().flatten().count())
        });
        Ok(join_all(measured).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_grouped_by_the_clusters_that_they_match() {
        let seeds = ["east", "west"].map(|it| (format!("cluster.remote.{it}.seeds"), "a:1".into()));
        let settings = ClusterSettings::default().overlaid(seeds.into()).unwrap();
        let grouped = |list: &str| {
            let remotes = group(&Vec::from_iter(list.split(',').map(str::to_owned)), &settings);
            let show = |it: Remote| format!("{}={}", it.name, it.patterns.join("+"));
            remotes
                .map(|all| Vec::from_iter(all.into_iter().map(show)).join(" "))
                .map_err(|it| it.status())
        };
        assert_eq!(grouped("west:a,*:b*,west:-b1").unwrap(), "east=b* west=a+b*+-b1");
        assert_eq!(grouped("*:a,-east:*,z*:a").unwrap(), "west=a");
        assert_eq!(grouped("<a-{now/d{yyyy|+01:00}}>,a::data").unwrap(), "");
        assert_eq!((grouped("north:a"), grouped("-east:a")), (Err(404), Err(400)));
    }
}
