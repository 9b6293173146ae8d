//! A search across clusters.
//!
//! Each other cluster runs all the phases by itself, and returns a [`Share`]: its best `from + size`
//! hits with their documents, and its aggregations merged but not finished. The coordinator takes
//! that as one more answer, so the result is what one cluster with all those shards would give.
//! Where the clusters have to agree beforehand, on the types of sort keys or on the statistics for
//! scores, a survey comes first.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join, join_all};
use serde::{Deserialize, Serialize};

use super::contexts::Holder;
use super::page::{Page, Share};
use super::remote::Remote;
use super::targets::{Target, mappings_of};
use super::{Phases, Search, Targets, Tuning, prepare};
use crate::action::{Access, Action, Claim, Context, Guard};
use crate::cluster::IndexExpression;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::Mapping;
use crate::platform::clock::Instant;
use crate::search::{ShardSearch, Statistics};
use crate::security::Delegation;
use crate::transport::{Lane, Request};

/// What one of the other clusters has added to a response.
pub(crate) struct ClusterReport {
    pub name: String,
    pub patterns: Vec<String>,
    /// Or why it was skipped.
    pub outcome: Result<Contribution>,
}

#[derive(Clone, Copy)]
pub(crate) struct Contribution {
    pub took: Duration,
    pub timed_out: bool,
    pub shards: usize,
    pub skipped_shards: usize,
    pub failed_shards: usize,
}

/// A search, as another cluster gets it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Errand {
    caller: Option<Delegation>,
    targets: Targets,
    search: ShardSearch,
    tuning: Tuning,
    is_survey: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Survey(Vec<Arc<Mapping>>, Option<Arc<Statistics>>),
    Share(Box<Share>),
}

impl Request for Errand {
    const NAME: &'static str = "remote/search";
    const LANE: Lane = Lane::Visit;
    type Response = Report;
}

impl Phases<'_> {
    /// The query phase here, and all phases in the other clusters.
    pub async fn query_everywhere(
        &self,
        mut targets: Vec<Target>,
        mut search: ShardSearch,
        holder: &Holder,
    ) -> Result<(Page, Vec<ClusterReport>)> {
        if self.remotes.is_empty() {
            return Ok((self.query(targets, search, holder).await?, Vec::new()));
        }
        let mut visits: Vec<(&Remote, Result<()>)> =
            self.remotes.iter().map(|it| (it, Ok(()))).collect();
        if self.tuning.shares_statistics || search.request.sort.has_fields() {
            // Boxed, like the rest, to keep the state of a plain search small.
            Box::pin(self.survey(&mut visits, &mut targets, &mut search)).await?;
        }
        let shares = visits.into_iter().map(|(remote, so_far)| {
            let errand = self.errand(remote, &search, false);
            async move {
                let started = Instant::now();
                let report = async {
                    so_far?;
                    remote.ask(self.context, errand).await
                };
                (remote, report.await, started.elapsed())
            }
        });
        let shares = join_all(shares.collect::<Vec<_>>());
        let (page, shares) = Box::pin(join(self.query(targets, search, holder), shares)).await;

        let (mut page, mut reports) = (page?, Vec::new());
        for (remote, report, took) in shares {
            let outcome = unless_skipped(remote, report)?.and_then(|report| {
                let Report::Share(share) = report else { return Err(wrong_report()) };
                let contribution = Contribution {
                    took,
                    timed_out: share.findings.timed_out,
                    shards: share.shards.total,
                    skipped_shards: share.shards.skipped,
                    failed_shards: share.shards.failures.len(),
                };
                page.add_share(*share);
                Ok(contribution)
            });
            let (name, patterns) = (remote.name.clone(), remote.patterns.clone());
            reports.push(ClusterReport { name, patterns, outcome });
        }
        Ok((page, reports))
    }

    async fn survey(
        &self,
        visits: &mut [(&Remote, Result<()>)],
        targets: &mut [Target],
        search: &mut ShardSearch,
    ) -> Result<()> {
        let asked =
            visits.iter().map(|(it, _)| it.ask(self.context, self.errand(it, search, true)));
        let reports = join_all(asked.collect::<Vec<_>>()).await;
        let mut mappings = mappings_of(targets);
        let mut statistics = self.statistics_of(targets, search).await;
        for ((remote, so_far), report) in visits.iter_mut().zip(reports) {
            match unless_skipped(remote, report)? {
                Ok(Report::Survey(more_mappings, more)) => {
                    mappings.extend(more_mappings);
                    if let Some((all, more)) = statistics.as_mut().zip(more) {
                        Arc::make_mut(all).add(Arc::unwrap_or_clone(more));
                    }
                }
                Ok(Report::Share(_)) => return Err(wrong_report()),
                Err(error) => *so_far = Err(error),
            }
        }
        let mappings = Vec::from_iter(mappings.iter().map(Arc::as_ref));
        search.sort_types = search.request.sort.shared_types(&mappings)?;
        search.statistics = statistics;
        Ok(())
    }

    /// A shard that fails here is asked again in the query phase, and reported then.
    async fn statistics_of(
        &self,
        targets: &[Target],
        search: &ShardSearch,
    ) -> Option<Arc<Statistics>> {
        if !self.tuning.shares_statistics {
            return None;
        }
        let mut search = search.clone();
        self.share_statistics(&mut targets.to_vec(), &mut search).await;
        search.statistics
    }

    fn errand(&self, remote: &Remote, search: &ShardSearch, is_survey: bool) -> Errand {
        let indices = IndexExpression::new(remote.patterns.clone(), self.targets.indices.options);
        Errand {
            caller: self.context.principal().map(|caller| caller.delegation().clone()),
            targets: Targets {
                indices,
                remote_parts: Vec::new(),
                is_only_remote: false,
                ..self.targets.clone()
            },
            // What a shard caches has its index's plain name in it.
            search: ShardSearch {
                cluster: Some(remote.name.as_str().into()),
                uses_cache: Some(false),
                ..search.clone()
            },
            tuning: self.tuning,
            is_survey,
        }
    }
}

/// The outer error fails the search. A refusal does so even if the cluster may be skipped.
fn unless_skipped(remote: &Remote, report: Result<Report>) -> Result<Result<Report>> {
    match report {
        Err(error) if error.status() != 503 || !remote.settings.skip_unavailable => Err(error),
        report => Ok(report),
    }
}

fn wrong_report() -> Error {
    ErrorKind::Internal.because("a remote cluster has answered another question")
}

pub(super) async fn run_errand(context: Context, mut errand: Errand) -> Result<Report> {
    context.for_visitor(errand.caller.take())?.execute(errand).await
}

impl Action for Errand {
    const NAME: &'static str = Search::NAME;
    const ACCESS: Access = Access::Read;
    type Response = Report;

    fn description(&self) -> String {
        format!("indices[{}], for another cluster", self.targets.indices.patterns.join(","))
    }

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.targets.authorize(guard)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        self.targets.claim()
    }

    async fn run(mut self, context: &Context) -> Result<Report> {
        let phases = Phases::new(context, &self.targets, self.tuning);
        let targets = self.targets.resolve(context).await?;
        prepare::settle_for_cluster(context, &mut self.search, &self.targets, &targets).await?;
        if self.is_survey {
            let statistics = phases.statistics_of(&targets, &self.search).await;
            return Ok(Report::Survey(mappings_of(&targets), statistics));
        }
        let page = phases.query(targets, self.search, &Holder::coordinator(context)).await?;
        page.into_share(context).await.map(|share| Report::Share(share.into()))
    }
}
