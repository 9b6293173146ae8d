//! Rolling an alias or a data stream over, if its write index has grown or aged enough.

use std::sync::Arc;
use std::time::Duration;

use super::create::{Created, Waiting, authorize_aliases};
use crate::action::cluster::{GetState, GetStats};
use crate::action::{Access, Action, Claim, Context, Guard};
use crate::cluster::{Blueprint, IndexExpression, MasterTask, RollOver};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::{self, Instant};
use crate::settings::Level;
use crate::settings::units::{parse_bytes, parse_duration};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Rollover {
    pub target: String,
    pub new_name: Option<String>,
    pub blueprint: Blueprint,
    pub conditions: Vec<Condition>,
    pub is_dry_run: bool,
    pub waiting: Waiting,
}

pub(crate) struct RolledOver {
    pub old_index: Arc<str>,
    pub new_index: String,
    /// Whether each is met.
    pub conditions: Vec<(String, bool)>,
    /// `None` if it did not happen.
    pub created: Option<Created>,
}

/// That a measure of the write index has reached a threshold.
pub(crate) struct Condition {
    shown: String,
    measure: fn(&Measures) -> u64,
    threshold: u64,
    /// All of those must be met, and one of the others.
    is_minimum: bool,
}

/// Of the primaries.
#[derive(Default)]
struct Measures {
    age_millis: u64,
    docs: u64,
    bytes: u64,
    most_docs: u64,
    most_bytes: u64,
}

impl Condition {
    pub fn parse(name: &str, text: &str) -> Result<Condition> {
        let count = || {
            let unfit = |_| Error::illegal_argument(format!("[{name}] is a count, not [{text}]"));
            text.parse().map_err(unfit)
        };
        let kind = name.strip_prefix("max_").or(name.strip_prefix("min_"));
        let (threshold, measure): (u64, fn(&Measures) -> u64) = match kind {
            Some("age") => (parse_duration(text)?.as_millis() as u64, |it| it.age_millis),
            Some("docs") => (count()?, |it| it.docs),
            Some("size") => (parse_bytes(text)?, |it| it.bytes),
            Some("primary_shard_docs") => (count()?, |it| it.most_docs),
            Some("primary_shard_size") => (parse_bytes(text)?, |it| it.most_bytes),
            _ => return Err(Error::unsupported(format!("the rollover condition [{name}]"))),
        };
        let (shown, is_minimum) = (format!("[{name}: {text}]"), name.starts_with("min_"));
        Ok(Condition { shown, measure, threshold, is_minimum })
    }
}

impl Action for Rollover {
    const NAME: &'static str = "indices:admin/rollover";
    const ACCESS: Access = Access::Write;
    type Response = RolledOver;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.name(&self.target)?;
        let new_name = self.new_name.as_ref().unwrap_or(&self.target);
        guard.name(new_name).and_then(|()| authorize_aliases(guard, new_name, &self.blueprint))
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster()
    }

    async fn run(self, context: &Context) -> Result<RolledOver> {
        let Rollover { target, new_name, blueprint, conditions, is_dry_run, waiting } = self;
        if !conditions.is_empty() && conditions.iter().all(|condition| condition.is_minimum) {
            return Err(Error::validation("at least one max_* rollover condition must be set"));
        }
        let (target, state) =
            (&target, context.cluster.latest_state(waiting.master_timeout).await?);
        let old = state.write_index(target).map_err(|error| match error.kind() {
            ErrorKind::IndexNotFound => {
                Error::illegal_argument(format!("rollover target [{target}] does not exist"))
            }
            _ => error,
        })?;
        state.check_blocks(Level::MetadataWrite, &old.index)?;
        let task = RollOver::new(target, &old, new_name.as_deref(), blueprint.clone())?;
        let new_index = task.name.resolved.clone();
        waiting.check(context, &new_index, &blueprint)?;
        task.clone().apply(&mut (*state).clone())?;

        let measures = match conditions.is_empty() {
            true => Measures::default(),
            false => measure_patiently(context, &old.index.name, waiting.timeout).await?,
        };
        let is_met = |condition: &Condition| (condition.measure)(&measures) >= condition.threshold;
        let is_due = conditions.iter().all(|it| !it.is_minimum || is_met(it))
            && (conditions.is_empty() || conditions.iter().any(|it| !it.is_minimum && is_met(it)));
        let conditions = conditions.iter().map(|it| (it.shown.clone(), is_met(it))).collect();
        let created = match is_due && !is_dry_run {
            true => Some(waiting.create(context, new_index.clone(), task).await?),
            false => None,
        };
        Ok(RolledOver { old_index: old.index.name.clone(), new_index, conditions, created })
    }
}

/// A primary may be opening or moving.
async fn measure_patiently(context: &Context, name: &str, patience: Duration) -> Result<Measures> {
    let started = Instant::now();
    loop {
        match measure(context, name, patience).await {
            Err(error) if error.may_pass() && started.elapsed() < patience => {
                clock::sleep(RETRY_PAUSE).await
            }
            outcome => return outcome,
        }
    }
}

async fn measure(context: &Context, name: &str, master_timeout: Duration) -> Result<Measures> {
    let request = GetState { indices: IndexExpression::named(name), local: true, master_timeout };
    let report = context.unrestricted().execute(GetStats(request)).await?;
    let index = report.view.indices.first().ok_or_else(|| Error::index_not_found(name))?;
    let age_millis = clock::now_millis().saturating_sub(index.created_millis).max(0) as u64;
    let mut measures = Measures { age_millis, ..Measures::default() };
    for (number, shard) in (0..).zip(&index.shards) {
        let stats =
            shard.active_primary().and_then(|it| report.of_copy(index.shard_id(number), it));
        let stats = &stats
            .ok_or_else(|| {
                let reason = "the conditions cannot be judged: a primary did not answer";
                ErrorKind::ShardUnavailable.because(reason).in_shard(&index.name, number)
            })?
            .shard;
        measures.docs += stats.docs;
        measures.bytes += stats.bytes;
        measures.most_docs = measures.most_docs.max(stats.docs);
        measures.most_bytes = measures.most_bytes.max(stats.bytes);
    }
    Ok(measures)
}
