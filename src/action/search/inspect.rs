//! Questions about a query that need a shard, but no search and no context.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::targets::Target;
use super::worker::{Origin, Work};
use super::{ShardFailure, Targets, concurrently, prepare};
use crate::action::{Access, Action, Claim, Context, Guard, Preference};
use crate::cluster::{IndexExpression, IndexState};
use crate::error::{Error, Result};
use crate::platform::clock;
use crate::search::{self, Job, ShardSearch, Statistics, Verdict};
use crate::transport::{NodeId, Request};

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Question {
    MayMatch,
    Statistics,
    Describe,
    /// The document with this id.
    Judge(String),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Finding {
    MayMatch(bool),
    Statistics(Statistics),
    Description(String),
    Verdict(Option<Verdict>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct InspectShard {
    origin: Origin,
    search: Arc<ShardSearch>,
    question: Question,
    time_left: Option<Duration>,
}

impl Request for InspectShard {
    const NAME: &'static str = "indices:data/read/search[phase/inspect]";
    type Response = Finding;
}

pub(super) async fn inspect_shard(context: Context, request: InspectShard) -> Result<Finding> {
    let InspectShard { origin, search, question, time_left } = request;
    let view = origin.open(&context, &search).await?.view;
    let answer = move |job: &Job| match question {
        Question::MayMatch => job.may_match().map(Finding::MayMatch),
        Question::Statistics => job.statistics().map(Finding::Statistics),
        Question::Describe => job.describe().map(Finding::Description),
        Question::Judge(id) => job.judge(&id).map(Finding::Verdict),
    };
    Work { view, search, time_left }.run_job(&context, answer).await
}

impl Target {
    pub async fn inspect(
        &self,
        context: &Context,
        preference: &Preference,
        search: &Arc<ShardSearch>,
        question: &Question,
        time_left: Option<Duration>,
    ) -> Result<Finding, ShardFailure> {
        let ask = |node: NodeId, origin| async move {
            let (search, question) = (search.clone(), question.clone());
            context.ask(&node, InspectShard { origin, search, question, time_left }).await
        };
        self.ask(context, preference, ask).await
    }
}

async fn inspect_each(
    context: &Context,
    request: &Targets,
    targets: &[Target],
    mut search: ShardSearch,
    question: Question,
) -> Result<Vec<Result<Finding, ShardFailure>>> {
    prepare::settle(context, &mut search, request, targets).await?;
    let (search, preference) = (Arc::new(search), &request.preference);
    let asked = targets.iter().map(|it| it.inspect(context, preference, &search, &question, None));
    Ok(concurrently(asked.collect()).await)
}

/// Those with a shard that is not sure to have no match.
pub(crate) async fn indices_that_may_match(
    context: &Context,
    indices: IndexExpression,
    filter: Value,
) -> Result<Vec<Arc<IndexState>>> {
    let body = search::Request::of_query(filter)?;
    let search = ShardSearch::new(body, clock::now_millis());
    let request = Targets::of(indices);
    let targets = request.resolve(context).await?;
    let answers = inspect_each(context, &request, &targets, search, Question::MayMatch).await?;
    let possible = targets.into_iter().zip(answers);
    let possible = possible.filter(|(_, answer)| !matches!(answer, Ok(Finding::MayMatch(false))));
    let mut indices: Vec<_> = possible.map(|(target, _)| target.index).collect();
    indices.sort_by(|left, right| left.name.cmp(&right.name));
    indices.dedup_by(|left, right| left.name == right.name);
    Ok(indices)
}

/// Why one document matches a query, or that it does not.
pub(crate) struct Explain {
    pub targets: Targets,
    pub id: String,
    pub search: ShardSearch,
}

impl Action for Explain {
    const NAME: &'static str = "indices:data/read/explain";
    const ACCESS: Access = Access::Read;
    /// With the index's name. `None` if there is no such document.
    type Response = (Arc<str>, Option<Verdict>);

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.targets.authorize(guard)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        self.targets.claim()
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let Explain { targets: request, id, search } = self;
        let mut targets = request.resolve(context).await?;
        let index = targets.first().map(|first| first.index.clone());
        let index = index.filter(|index| targets.iter().all(|it| it.index.name == index.name));
        let index = index.ok_or_else(|| Error::illegal_argument("[_explain] takes one index"))?;
        let state = context.cluster.state();
        let alias = request.indices.patterns.first().and_then(|name| state.read_index(name).ok());
        let given = request.routing.first().map(String::as_str);
        let number =
            index.shard_for(&id, alias.as_ref().map_or(Ok(given), |it| it.routing(given))?)?;
        targets.retain(|target| target.number == number);
        let answers =
            inspect_each(context, &request, &targets, search, Question::Judge(id)).await?;
        match answers.into_iter().next().transpose().map_err(|failure| failure.error)? {
            Some(Finding::Verdict(verdict)) => Ok((index.name.clone(), verdict)),
            _ => Ok((index.name.clone(), None)),
        }
    }
}

/// Whether a query could run.
pub(crate) struct Validate {
    pub targets: Targets,
    pub search: ShardSearch,
    /// Else one of each index.
    pub on_all_shards: bool,
}

pub(crate) struct Validation {
    pub index: Arc<str>,
    pub shard: u32,
    /// The query as the shard understands it.
    pub description: Result<String, ShardFailure>,
}

impl Action for Validate {
    const NAME: &'static str = "indices:admin/validate/query";
    const ACCESS: Access = Access::Read;
    type Response = Vec<Validation>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.targets.authorize(guard)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        self.targets.claim()
    }

    async fn run(self, context: &Context) -> Result<Vec<Validation>> {
        let Validate { targets: request, search, on_all_shards } = self;
        let mut targets = request.resolve(context).await?;
        targets.retain(|target| on_all_shards || target.number == 0);
        let answers = inspect_each(context, &request, &targets, search, Question::Describe).await?;
        let validation = |(target, answer): (Target, Result<Finding, ShardFailure>)| Validation {
            index: target.index.name.clone(),
            shard: target.number,
            description: answer.map(|finding| match finding {
                Finding::Description(description) => description,
                _ => unreachable!("a shard answers the question that it was asked"),
            }),
        };
        Ok(targets.into_iter().zip(answers).map(validation).collect())
    }
}
