//! Tasks that mark, copy or delete the ledger's entries by query.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::ledger::{COPIES, LEDGER};
use super::{Client, list, number, text};
use crate::cluster::{Request, Response};
use crate::harness::trace;
use crate::model::{Span, Task, Work};

const ACTIONS: &str = "*byquery,*reindex";
const MARK: &str =
    "if (ctx._source.marks == null) ctx._source.marks = []; ctx._source.marks.add(params.task)";
/// For tasks that were left running when the faults end.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskOptions {
    pub slices: usize,
    pub page_size: usize,
    pub per_second: Option<usize>,
    /// Asks for its result under `_tasks`.
    pub is_detached: bool,
    pub cancel_after_ms: Option<u64>,
}

impl Client<'_> {
    pub async fn run_task(&self, work: Work, options: TaskOptions) {
        let start = trace::now();
        let is_refreshed = self.broadcast(LEDGER, "_refresh").await.is_some();
        let task_number = self.ledger.borrow().tasks.len();
        // Its node may die, and leave its scroll to others.
        trace::count("scroll: begun");
        let cancel = async {
            if let Some(after_ms) = options.cancel_after_ms {
                sleep(Duration::from_millis(after_ms)).await;
                let path = format!("/_tasks/_cancel?actions={ACTIONS}");
                self.cancellations
                    .borrow_mut()
                    .push(Span { end: trace::now() + Duration::from_secs(1), ..Span::open() });
                _ = self.send(&Request::new("POST", path)).await;
            }
        };
        let (report, ()) =
            futures::join!(self.report(request(work, options, task_number), options), cancel);

        let span = Span::since(start);
        let mut task = Task { work, span, changed: 0, is_exact: false, is_complete: false };
        if let Some(report) = report {
            let changes =
                ["created", "updated", "deleted"].iter().filter_map(|name| report[name].as_u64());
            task.changed = changes.sum::<u64>() as usize;
            task.is_exact = list(&report["failures"]).is_empty();
            let was_cancelled = report.get("canceled").is_some();
            task.is_complete =
                is_refreshed && task.is_exact && !was_cancelled && report["version_conflicts"] == 0;
            if report["version_conflicts"] != 0 {
                trace::count("task: met a conflict");
            }
            if !task.is_exact {
                self.note_failure(span, LEDGER, &report);
            } else if was_cancelled {
                assert!(
                    options.cancel_after_ms.is_some() || self.cluster.is_in_an_outage(),
                    "HONEST: nobody cancelled {report}"
                );
                trace::count("task: cancelled");
            } else {
                let seen = task.changed as u64 + number(&report["version_conflicts"]);
                assert_eq!(report["total"], seen, "HONEST: {report}");
                trace::count("scroll: cleared");
            }
        }
        if task.is_complete && task.changed > 0 {
            trace::count(match work {
                Work::Mark(_) => "task: updated by query",
                Work::Copy(_) => "task: reindexed",
                Work::Delete => "task: deleted by query",
            });
        }
        self.ledger.borrow_mut().tasks.push(task);
    }

    /// `None` if it never came.
    async fn report(&self, request: Request, options: TaskOptions) -> Option<Value> {
        let (span, response) = self.send(&request).await;
        let mut response = response.ok()?;
        if options.is_detached && response.status == 200 {
            let path = format!(
                "/_tasks/{}?wait_for_completion=true&timeout=120s",
                text(&response.body["task"])
            );
            let Response { status, mut body } =
                self.send(&Request::new("GET", path)).await.1.ok()?;
            assert!(status != 200 || body["completed"] == true, "HONEST: {body}");
            trace::count(if status == 200 { "task: result stored" } else { "task: result lost" });
            response.body =
                if body.get("response").is_some() { body["response"].take() } else { body };
        }
        if response.body.get("total").is_none() {
            self.note_failure(Span::since(span.start), LEDGER, &response.body);
            return None;
        }
        Some(response.body)
    }

    pub(super) async fn wait_for_tasks(&self) {
        let deadline = trace::now() + PATIENCE;
        loop {
            let listing = self
                .expect_ok(Request::new("GET", format!("/_tasks?actions={ACTIONS}&group_by=none")))
                .await;
            if list(&listing["tasks"]).is_empty() && listing.get("node_failures").is_none() {
                return;
            }
            assert!(trace::now() < deadline, "LEAK: tasks go on: {listing}");
            sleep(Duration::from_secs(1)).await;
        }
    }
}

fn request(work: Work, options: TaskOptions, task_number: usize) -> Request {
    let TaskOptions { slices, page_size, per_second, is_detached, .. } = options;
    let query = json!({"term": {"kind": work.kind()}});
    let (path, body) = match work {
        Work::Mark(_) => (
            format!("/{LEDGER}/_update_by_query?scroll_size={page_size}&"),
            json!({"query": query, "script": {"source": MARK, "params": {"task": task_number}}}),
        ),
        Work::Delete => (
            format!("/{LEDGER}/_delete_by_query?scroll_size={page_size}&"),
            json!({"query": query}),
        ),
        Work::Copy(_) => (
            "/_reindex?".to_owned(),
            json!({"source": {"index": LEDGER, "query": query, "size": page_size}, "dest": {"index": COPIES}}),
        ),
    };
    let (rate, waits) = (per_second.map_or(-1, |rate| rate as i64), !is_detached);
    let parameters = format!(
        "conflicts=proceed&slices={slices}&requests_per_second={rate}&wait_for_completion={waits}"
    );
    Request::new("POST", path + &parameters).body(body)
}
