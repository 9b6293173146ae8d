//! Searches for the document with the lowest token in each group of equal `n`.
//!
//! An answer is judged as several plain searches: one for the documents that nothing in the answer
//! outranks, which must be just its hits, and one for each group's inner hits.

use serde_json::{Value, json};

use super::reads::{Hits, add_hits, tuning};
use super::{Client, list, number, source};
use crate::cluster::{Request, Response};
use crate::harness::trace;
use crate::model::{Query, Search, Source, Span};

const GROUPS: usize = 3;
const MOST_INNER_HITS: usize = 100;

pub(super) fn body(query: &Query) -> Value {
    let inner_hits = json!({"name": "group", "size": MOST_INNER_HITS});
    json!({
        "query": query.to_json(),
        "size": GROUPS,
        "sort": ["token"],
        "collapse": {"field": "n", "inner_hits": inner_hits},
    })
}

impl Client<'_> {
    pub async fn collapse(&self, index: &'static str, query: &Query) {
        let request = Request::new("POST", format!("/{index}/_search?{}", tuning()));
        if let Some((span, response)) = self.ask(index, request.body(body(query))).await {
            for search in self.judge_collapse(span, index, query, &response) {
                self.history.borrow_mut().searched(span, search);
            }
        }
    }

    /// Returns what the response claims of the documents.
    pub(super) fn judge_collapse(
        &self,
        span: Span,
        index: &'static str,
        query: &Query,
        response: &Response,
    ) -> Vec<Search> {
        let mut leaders = Hits::new();
        let complete = self.collect_hits(span, index, response, &mut leaders);
        let page = list(&response.body["hits"]["hits"]);
        let is_in_order = page.is_sorted_by_key(|hit| source(hit).token());
        assert!(is_in_order && page.len() <= GROUPS, "HONEST: {}", response.body);

        let (mut searches, mut outranked) = (Vec::new(), Vec::new());
        for hit in page {
            let leader = source(hit);
            assert_eq!(hit["fields"]["n"][0], json!(leader.number("n")), "HONEST: {hit}");
            outranked.push(Query::all_but(vec![group_of(&leader), after(&leader)], Vec::new()));
            // A shard that fails in the search for these fails the whole request.
            let inner = &hit["inner_hits"]["group"];
            let (total, mut hits) =
                (number(&inner["hits"]["total"]["value"]) as usize, Hits::new());
            add_hits(inner, &mut hits);
            assert_eq!(hits.len(), total.min(MOST_INNER_HITS), "HONEST: {hit}");
            let query = Query::all_but(vec![query.clone(), group_of(&leader)], Vec::new());
            searches.push(Search { index, query, complete: hits.len() == total, hits });
            trace::count("search: expanded a group");
        }
        outranked.extend(page.get(GROUPS - 1).map(|last| after(&source(last))));
        let query = Query::all_but(vec![query.clone()], outranked);
        searches.push(Search { index, query, hits: leaders, complete });
        searches
    }
}

fn group_of(leader: &Source) -> Query {
    match leader.number("n") {
        Some(n) => Query::Range { field: "n".into(), from: n, below: n + 1 },
        None => Query::all_but(Vec::new(), vec![Query::Exists("n".into())]),
    }
}

fn after(leader: &Source) -> Query {
    let token = leader.token().expect("HONEST: every document is written with a token");
    Query::Range { field: "token".into(), from: token + 1, below: usize::MAX }
}
