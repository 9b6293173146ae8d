//! Searches with an aggregation, alone, several in one request, or interrupted.
//!
//! Each also lists every document that it matches. The history has to explain that list, which
//! shows a stale answer from the cache, and the aggregation has to be that of the list.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::reads::{EVERYTHING, Hits, add_hits, tuning};
use super::{Client, list, number};
use crate::cluster::{Request, Response};
use crate::harness::trace;
use crate::model::{Aggregation, Query, Search, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Survey {
    pub query: Query,
    pub aggregation: Aggregation,
    /// Otherwise its size is 0, and a second aggregation lists the documents.
    pub has_hits: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Interruption {
    /// Of all searches at the node, whoever sent them.
    Cancel,
    HangUp,
    Timeout,
}

impl Survey {
    pub(super) fn to_json(&self) -> Value {
        let mut aggregations = json!({"asked": self.aggregation.to_json()});
        if !self.has_hits {
            aggregations["documents"] = json!({
                "terms": {"field": "token", "size": EVERYTHING},
                "aggs": {"found": {"top_hits": {"size": 2}}},
            });
        }
        let size = if self.has_hits { EVERYTHING } else { 0 };
        json!({"query": self.query.to_json(), "size": size, "aggs": aggregations})
    }
}

impl Client<'_> {
    pub async fn survey(&self, index: &'static str, survey: &Survey) {
        self.survey_within(index, survey, None).await;
    }

    pub async fn interrupt(
        &self,
        index: &'static str,
        survey: &Survey,
        interruption: Interruption,
        after: Duration,
    ) {
        match interruption {
            Interruption::Cancel => {
                futures::join!(self.survey(index, survey), self.cancel_searches(after));
            }
            Interruption::HangUp => {
                if timeout(after, self.survey(index, survey)).await.is_err() {
                    trace::count("search: hung up");
                }
            }
            Interruption::Timeout => self.survey_within(index, survey, Some(after)).await,
        }
    }

    async fn survey_within(&self, index: &'static str, survey: &Survey, limit: Option<Duration>) {
        let mut path = format!("/{index}/_search?{}", tuning());
        path.extend(limit.map(|limit| format!("&timeout={}ms", limit.as_millis())));
        let request = Request::new("POST", path).body(survey.to_json());
        if let Some((span, response)) = self.ask(index, request).await {
            let search = self.judge_survey(span, index, survey, &response, limit.is_some());
            self.history.borrow_mut().searched(span, search);
        }
    }

    async fn cancel_searches(&self, after: Duration) {
        sleep(after).await;
        let position = self.cancellations.borrow().len();
        self.cancellations.borrow_mut().push(Span::open());
        let path = "/_tasks/_cancel?nodes=_local&actions=indices:data/read/search*";
        self.ask("", Request::new("POST", path)).await;
        self.cancellations.borrow_mut()[position].end = trace::now();
    }

    pub async fn multi_search(&self, surveys: &[(&'static str, &Survey)]) {
        let lines = surveys.iter().flat_map(|(index, it)| [json!({"index": index}), it.to_json()]);
        let body: String = lines.map(|line| format!("{line}\n")).collect();
        let request = Request::new("POST", "/_msearch").body(body);
        let Some((span, response)) = self.ask("", request).await else {
            return;
        };
        let answers = list(&response.body["responses"]);
        assert_eq!(answers.len(), surveys.len(), "HONEST: {}", response.body);
        for ((index, survey), answer) in surveys.iter().zip(answers) {
            let answer =
                Response { status: number(&answer["status"]) as u16, body: answer.clone() };
            if !self.failed(span, index, &answer) {
                let search = self.judge_survey(span, index, survey, &answer, false);
                self.history.borrow_mut().searched(span, search);
            }
        }
    }

    pub async fn clear_cache(&self, index: &'static str) {
        self.broadcast(index, "_cache/clear").await;
    }

    /// Returns what the response claims of the documents.
    pub(super) fn judge_survey(
        &self,
        span: Span,
        index: &'static str,
        survey: &Survey,
        response: &Response,
        may_time_out: bool,
    ) -> Search {
        let (body, mut hits) = (&response.body, Hits::new());
        let reached_all_shards = self.collect_hits(span, index, response, &mut hits);
        let has_timed_out = body["timed_out"] == true;
        assert!(may_time_out || !has_timed_out, "HONEST: no timeout was set for {body}");
        if !survey.has_hits {
            let buckets = body["aggregations"]["documents"]["buckets"].as_array();
            for bucket in buckets.into_iter().flatten() {
                add_hits(&bucket["found"], &mut hits);
            }
        }
        // A shard that fails in the fetch loses its hits, and still counts in the aggregations.
        if !has_timed_out && (reached_all_shards || !survey.has_hits) {
            assert_eq!(body["hits"]["total"]["value"], hits.len(), "HONEST: {body}");
            let answer = &body["aggregations"]["asked"];
            if let Err(expected) = survey.aggregation.check(answer, &hits) {
                let asked = survey.aggregation.to_json();
                panic!("HONEST: {asked} gave {answer} and not {expected}, for {hits:?}");
            }
            trace::count("search: aggregated");
        }
        let complete = reached_all_shards && !has_timed_out;
        Search { index, query: survey.query.clone(), hits, complete }
    }
}
