//! Scrolls and points in time. However slowly the pages are read, and through whichever nodes,
//! together they must show the moment of the opening.

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::reads::{Hits, add_hits, tuning};
use super::{Client, Survey, collapse, list, source};
use crate::cluster::{Request, Response};
use crate::dice;
use crate::harness::trace;
use crate::model::{Query, SCRATCH, Search, Span};

/// Short, so that waiting for one to expire excuses no other context.
const KEEP_ALIVE: &str = "30s";

struct PointInTime {
    index: &'static str,
    id: Value,
    opening: Span,
}

impl Client<'_> {
    /// Each slice has a moment of its own, but a document belongs to only one of them.
    pub async fn scroll(&self, index: &'static str, query: &Query, slices: usize) {
        let sort = dice::pick(&["_doc", "_score"]);
        let scrolls = (0..slices).map(|id| {
            let size = dice::between(2..=12) * slices;
            let mut body = json!({"query": query.to_json(), "size": size, "sort": [sort]});
            if slices > 1 {
                body["slice"] = json!({"id": id, "max": slices});
            }
            self.scroll_to_the_end(index, body)
        });
        let mut span = Span::since(trace::now());
        let mut search = Search { index, query: query.clone(), hits: Hits::new(), complete: true };
        for slice in join_all(scrolls).await {
            let Some((opening, pages, complete)) = slice else {
                search.complete = false;
                continue;
            };
            span.end = span.end.max(opening.end);
            search.complete &= complete;
            pages.iter().for_each(|page| add_hits(page, &mut search.hits));
        }
        if search.complete && slices > 1 {
            trace::count("search: scrolled in slices");
        }
        self.history.borrow_mut().searched(span, search);
    }

    /// The time of the first page, all pages, and whether they claim to be complete.
    async fn scroll_to_the_end(
        &self,
        index: &str,
        body: Value,
    ) -> Option<(Span, Vec<Value>, bool)> {
        let request = Request::new("POST", format!("/{index}/_search?scroll=5m")).body(body);
        trace::count("scroll: begun");
        let (opening, mut page) = self.ask(index, request).await?;
        let (mut pages, mut hits) = (Vec::new(), Hits::new());
        let mut so_far = opening;
        loop {
            let complete = self.collect_hits(so_far, index, &page, &mut hits);
            let is_last = list(&page.body["hits"]["hits"]).is_empty();
            let id = page.body["_scroll_id"].clone();
            pages.push(page.body);
            if !complete {
                return Some((opening, pages, false));
            }
            if is_last {
                let total = &pages[0]["hits"]["total"]["value"];
                assert_eq!(*total, hits.len(), "HONEST: a scroll of [{index}] returned {hits:?}");
                trace::count("search: scrolled to the end");
                let clear =
                    Request::new("DELETE", "/_search/scroll").body(json!({"scroll_id": id}));
                self.ask(index, clear).await.inspect(|_| trace::count("scroll: cleared"));
                return Some((opening, pages, true));
            }
            let body = json!({"scroll": "5m", "scroll_id": id});
            let next = Request::new("POST", "/_search/scroll").body(body);
            let Some(answer) = self.ask_later(opening, index, next).await else {
                return Some((opening, pages, false));
            };
            (so_far, page) = answer;
        }
    }

    /// Like `ask`, but any fault since the `opening` may have cost it its context.
    async fn ask_later(
        &self,
        opening: Span,
        index: &str,
        request: Request,
    ) -> Option<(Span, Response)> {
        sleep(dice::millis(0..=100)).await;
        let response = self.send(&request).await.1.ok()?;
        let so_far = Span::since(opening.start);
        (!self.failed(so_far, index, &response)).then_some((so_far, response))
    }

    /// Pages through what `survey` matches. It and a collapse must then see just those documents.
    pub async fn use_a_point_in_time(&self, index: &'static str, survey: &Survey) {
        let request = Request::new("POST", format!("/{index}/_pit?keep_alive={KEEP_ALIVE}"));
        trace::count("point in time: begun");
        let Some((opening, opened)) = self.ask(index, request).await else {
            return;
        };
        assert_eq!(opened.status, 200, "a valid request was refused: {}", opened.body);
        let point = PointInTime { index, id: opened.body["id"].clone(), opening };

        let mut hits = Hits::new();
        let complete = self.page_through(&point, &survey.query, &mut hits).await.is_some();
        if complete {
            trace::count("search: paged through a point in time");
            self.look_again(&point, survey, &hits).await;
        }
        let search = Search { index, query: survey.query.clone(), hits, complete };
        self.history.borrow_mut().searched(opening, search);

        let close = Request::new("DELETE", "/_pit").body(json!({"id": point.id}));
        if self.ask(index, close).await.is_some_and(|(_, it)| it.body["succeeded"] == true) {
            trace::count("point in time: closed");
        }
    }

    /// `None` unless every page is complete. Many documents tie in `n`, within a shard and across.
    async fn page_through(
        &self,
        point: &PointInTime,
        query: &Query,
        hits: &mut Hits,
    ) -> Option<()> {
        let (size, mut ranks) = (dice::between(4..=20), Vec::new());
        let sort = json!([{"n": {"unmapped_type": "long"}}]);
        let mut body = json!({"query": query.to_json(), "size": size, "sort": sort});
        loop {
            let (so_far, response) = self.search_at(point, body.clone()).await?;
            self.collect_hits(so_far, point.index, &response, hits).then_some(())?;
            let page = list(&response.body["hits"]["hits"]);
            continue_in_order(&mut ranks, page);
            let Some(last) = page.get(size - 1) else {
                let total = &response.body["hits"]["total"]["value"];
                assert_eq!(*total, hits.len(), "HONEST: pages of {body} returned {hits:?}");
                return Some(());
            };
            body["search_after"] = last["sort"].clone();
        }
    }

    async fn look_again(&self, point: &PointInTime, survey: &Survey, documents: &Hits) {
        let (index, query) = (point.index, &survey.query);
        // Collapsing takes a mapped field.
        let collapses = index != SCRATCH && dice::one_in(2);
        let body = if collapses { collapse::body(query) } else { survey.to_json() };
        let Some((so_far, response)) = self.search_at(point, body).await else {
            return;
        };
        let searches = match collapses {
            true => self.judge_collapse(so_far, index, query, &response),
            false => vec![self.judge_survey(so_far, index, survey, &response, false)],
        };
        for search in searches {
            assert!(search.fits(documents), "HONEST: {} is not of {documents:?}", response.body);
        }
    }

    async fn search_at(&self, point: &PointInTime, mut body: Value) -> Option<(Span, Response)> {
        body["pit"] = json!({"id": point.id, "keep_alive": KEEP_ALIVE});
        let request = Request::new("POST", format!("/_search?{}", tuning())).body(body);
        self.ask_later(point.opening, point.index, request).await
    }
}

/// Documents without `n` come last.
pub(super) fn continue_in_order(ranks: &mut Vec<usize>, page: &[Value]) {
    ranks.extend(page.iter().map(|hit| source(hit).number("n").unwrap_or(usize::MAX)));
    assert!(ranks.is_sorted(), "HONEST: pages are in the order {ranks:?}");
}
