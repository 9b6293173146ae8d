//! A task's progress and its result, as JSON.

use serde_json::{Value, json};

use crate::action::by_query::{Counts, Failure, Outcome, Rate, Report, Status};
use crate::action::tasks::TaskInfo;
use crate::error::{Error, Result};
use crate::rest::search::failure_json;
use crate::rest::{ErrorJson, Reply, tasks};

pub(super) fn reply(outcome: &Outcome) -> Reply {
    match outcome {
        Ok(report) => {
            let status = report.failures.iter().map(|failure| error_of(failure).status()).max();
            Reply::json(&report_json(report)).with_status(status.unwrap_or(200))
        }
        Err(failure) => {
            let (status, body) = failure_json(failure);
            Reply::failure(status, &body)
        }
    }
}

pub(super) fn record(task: &TaskInfo, outcome: Result<Outcome>) -> Value {
    let mut record = tasks::record(task);
    match outcome {
        Ok(Ok(report)) => record["response"] = report_json(&report),
        Ok(Err(failure)) => record["error"] = failure_json(&failure).1["error"].take(),
        Err(error) => record["error"] = json!(ErrorJson::new(&error)),
    }
    record
}

fn report_json(Report { took, status, failures }: &Report) -> Value {
    let timed_out = failures.iter().any(|failure| error_of(failure).is_search_timeout());
    let mut json = status_json(status);
    json["took"] = (took.as_millis() as u64).into();
    json["timed_out"] = timed_out.into();
    let failures = failures.iter().map(|failure| {
        let (status, error) = (error_of(failure).status(), ErrorJson::new(error_of(failure)));
        match failure {
            Failure::Write { index, id, .. } => {
                json!({"index": index, "id": id, "cause": error, "status": status})
            }
            Failure::Search(it) => json!({
                "index": it.index, "shard": it.shard, "node": it.node, "reason": error, "status": status,
            }),
        }
    });
    json["failures"] = failures.collect();
    json
}

fn error_of(failure: &Failure) -> &Error {
    match failure {
        Failure::Search(failure) => &failure.error,
        Failure::Write { error, .. } => error,
    }
}

pub(in crate::rest) fn status_json(status: &Status) -> Value {
    let mut json = counts_json(&status.sum(), status.rate);
    if status.is_cancelled {
        json["canceled"] = "by user request".into();
    }
    if let count @ 2.. = status.slices.len() {
        let slices = status.slices.iter().enumerate().map(|(number, counts)| {
            let mut json = counts_json(counts, status.rate.map(|rate| rate / count as f32));
            json["slice_id"] = number.into();
            json
        });
        json["slices"] = slices.collect();
    }
    json
}

fn counts_json(counts: &Counts, rate: Rate) -> Value {
    json!({
        "total": counts.total,
        "updated": counts.updated,
        "created": counts.created,
        "deleted": counts.deleted,
        "batches": counts.batches,
        "version_conflicts": counts.version_conflicts,
        "noops": counts.noops,
        "retries": {"bulk": counts.retries, "search": 0},
        "throttled_millis": counts.throttled.as_millis() as u64,
        "requests_per_second": rate.unwrap_or(-1.0),
        "throttled_until_millis": counts.pause_left.as_millis() as u64,
    })
}
