//! Getting hold of a shard's view, and computing on it for only as long as someone waits.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::contexts::Ticket;
use super::held::HeldKind;
use crate::action::Context;
use crate::action::copies::CopyAddress;
use crate::engine::Snapshot;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::search::{Budget, Findings, Job, Request, ShardSearch, ShardView};
use crate::shard::{ShardConfig, ShardId};

/// How long a job that has timed out may take to hand over what it has.
const WRAPPING_UP: Duration = Duration::from_millis(50);
/// Up to so many hits are sooner merged than handed to a worker.
const FEW_HITS: usize = 1000;

/// Where on a node to look.
#[derive(Serialize, Deserialize)]
pub(super) enum Origin {
    /// With the filter of its view.
    Copy(CopyAddress, Option<Request>),
    PointInTime(Ticket),
}

pub(super) struct Opened {
    pub shard: ShardId,
    pub view: Arc<ShardView>,
    /// The copy's latest, if that is what the view shows.
    pub snapshot: Option<Arc<Snapshot>>,
}

impl Origin {
    pub async fn open(self, context: &Context, search: &ShardSearch) -> Result<Opened> {
        match self {
            Origin::Copy(address, filter) => {
                let copy = address.find(context).await?;
                let snapshot = copy.snapshot()?;
                let config = match search.cluster {
                    Some(_) => Arc::new(as_seen_from_afar(&copy.config(), search)),
                    None => copy.config(),
                };
                let mut view = ShardView::new(&snapshot, config, address.shard.number);
                view.filter = filter;
                Ok(Opened { shard: address.shard, view: Arc::new(view), snapshot: Some(snapshot) })
            }
            Origin::PointInTime(ticket) => {
                let held = context.open_searches.redeem(
                    HeldKind::PointInTime,
                    &ticket,
                    context.owner(),
                )?;
                Ok(Opened { shard: held.shard, view: held.view, snapshot: None })
            }
        }
    }
}

/// So `_index` has the cluster's name in it wherever it is shown or asked about.
fn as_seen_from_afar(config: &ShardConfig, search: &ShardSearch) -> ShardConfig {
    ShardConfig {
        index_name: search.shown_name(&config.index_name),
        other_names: Arc::new(config.other_names.iter().map(|it| search.shown_name(it)).collect()),
        settings: config.settings.clone(),
        mapping: config.mapping.clone(),
    }
}

/// A search on a view.
#[derive(Clone)]
pub(super) struct Work {
    pub view: Arc<ShardView>,
    pub search: Arc<ShardSearch>,
    pub time_left: Option<Duration>,
}

impl Work {
    /// For a job that is sooner done than handed to a worker.
    pub fn run_here<T>(&self, job: impl FnOnce(&Job) -> Result<T>) -> Result<T> {
        let budget = Budget::new(self.search.limits.memory_bytes);
        let outcome = job(&Job::new(&self.view, &self.search, &budget));
        outcome.map_err(|error| error.in_index(&self.view.config().index_name))
    }

    /// Dropping the future stops the job at its next look at the budget.
    pub async fn run<T: Send + 'static>(
        self,
        context: &Context,
        job: impl FnOnce(&Arc<ShardView>, &ShardSearch, &Budget) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Work { view, search, time_left } = self;
        let index = view.config().index_name.clone();
        let budget = Budget::new(search.limits.memory_bytes);
        let mut waiter = Waiter(Some(budget.clone()));
        let mut running = pin!(context.pools.for_search(&index).try_run(move || {
            budget.check()?;
            job(&view, &search, &budget)
        }));
        let outcome = match time_left {
            None => running.await,
            Some(time_left) => match clock::timeout(time_left, running.as_mut()).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    tracing::debug!("a shard's search timed out");
                    waiter.leave(Error::search_timeout());
                    let wrapped_up = clock::timeout(WRAPPING_UP, running).await;
                    wrapped_up.unwrap_or_else(|_| Err(Error::search_timeout()))
                }
            },
        };
        waiter.0 = None;
        outcome.map_err(|error| error.in_index(&index))
    }

    /// The query phase, on several workers at once.
    pub async fn run_in_parts(&self, context: &Context, parts: usize) -> Result<Findings> {
        tracing::debug!("splitting a shard's search");
        let run = |part| self.clone().run_job(context, move |job| job.query_part(part, parts));
        let (found, search) = (try_join_all((0..parts).map(run)).await?, self.search.clone());
        let is_small = search.request.depth() * parts <= FEW_HITS;
        let pool = context.pools.for_search(&self.view.config().index_name);
        pool.run_unless(is_small, move || Ok(Findings::of_parts(found, &search.request))).await
    }

    pub async fn run_job<T: Send + 'static>(
        self,
        context: &Context,
        job: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(context, |view, search, budget| job(&Job::new(view, search, budget))).await
    }
}

/// Tells a job when nobody waits for it any more.
struct Waiter(Option<Budget>);

impl Waiter {
    fn leave(&mut self, reason: Error) {
        self.0.take().inspect(|budget| budget.fail(reason));
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.leave(ErrorKind::TaskCancelled.because("the search was cancelled"));
        }
    }
}
