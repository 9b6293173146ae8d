//! What a shard can be asked, from the look before a search to the fetch that ends it.

use serde::{Deserialize, Serialize};

use super::aggregation::Partials;
use super::criterion::{Bool, Criterion};
use super::fetch::Fetcher;
use super::matching::{self, BoxedPlan};
use super::rescore::Windows;
use super::sort::ShardKey;
use super::suggest::Suggestions;
use super::{DocNumber, Explanation, FetchedDocument, Hit, Job, Position, Ranked, Statistics};
use crate::error::{Error, Result};

/// What one shard has found.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    /// Exact unless it is above what the search counts up to.
    pub total: u64,
    pub max_score: Option<f32>,
    pub ranked: Ranked,
    pub aggregations: Partials,
    pub suggestions: Suggestions,
    /// Only kept for explanations.
    pub rescored: Windows,
    pub timed_out: bool,
    pub terminated_early: bool,
}

/// How a query judges one document.
#[derive(Serialize, Deserialize)]
pub(crate) struct Verdict {
    /// `None` if it does not match.
    pub explanation: Option<Explanation>,
    pub document: FetchedDocument,
}

impl<'a> Job<'a> {
    /// False only if it is sure, and quick to tell, that nothing matches.
    pub fn may_match(&self) -> Result<bool> {
        self.criterion()?.may_match(self)
    }

    /// This shard's share of what scoring needs to know.
    pub fn statistics(&self) -> Result<Statistics> {
        let request = &self.search.request;
        self.asked.replace(Some(Statistics::default()));
        request.query.plan(self, None, true)?;
        for query in request.rescorers.queries() {
            query.plan(self, None, true)?;
        }
        Ok(self.asked.take().unwrap_or_default())
    }

    /// The query as this shard understands it. Fails if it could not run.
    pub fn describe(&self) -> Result<String> {
        let criterion = self.criterion()?;
        criterion.plan(self, 0.0).map(|_| criterion.to_string())
    }

    /// `None` if there is no such document.
    pub fn judge(&self, id: &str) -> Result<Option<Verdict>> {
        let criterion = self.criterion()?;
        for segment in &self.shard.segments {
            let Some(doc) = segment.find(id).filter(|&doc| segment.is_live(doc)) else { continue };
            let docs = [segment.number_of(doc)];
            let explanation = criterion.explain(self, 1.0, &docs)?.remove(0);
            let document = self.plain_fetcher()?.fetch(self, &docs)?.remove(0);
            return Ok(Some(Verdict { explanation, document }));
        }
        Ok(None)
    }

    /// A search that times out has what it had found by then.
    pub fn query(&self) -> Result<Findings> {
        let mut findings = Findings::default();
        match self.find(&mut findings) {
            Err(error) if error.is_search_timeout() => findings.timed_out = true,
            outcome => outcome?,
        }
        Ok(findings)
    }

    /// The best of what ranks after the last hit that a scroll has shown from this shard.
    pub fn next_page(&self, resume: Option<&Position>) -> Result<Ranked> {
        let criterion = self.criterion()?;
        let plan = self.plan_for_hits(&criterion)?;
        let depth = self.search.request.depth();
        let ranking = self.rank(&plan, &self.sort_keys()?, depth, resume, None)?;
        self.budget.check().map(|()| ranking.ranked)
    }

    /// `docs` and `rescored` come from a query on the same view.
    pub fn fetch(&self, docs: &[DocNumber], rescored: &Windows) -> Result<Vec<FetchedDocument>> {
        let request = &self.search.request;
        let options = request.fetch_options();
        if !options.needs_query() && !request.query_adds_to_hits {
            return self.plain_fetcher()?.fetch(self, docs);
        }
        let mut fetcher =
            Fetcher::new(self, options, None, Some(&request.query.resolve(self, None)?))?;
        let queries = [&request.query].into_iter().chain(&request.post_filter);
        for query in queries.chain(request.rescorers.queries()) {
            fetcher.add_parts_of(self, &query.resolve(self, None)?)?;
        }
        let mut documents = fetcher.fetch(self, docs)?;
        for (document, &doc) in documents.iter_mut().zip(docs).filter(|_| request.explain) {
            let explanation = &mut document.extras().explanation;
            let explain = |first| request.rescorers.explain(self, rescored, doc, first);
            *explanation = explanation.take().map(explain).transpose()?;
        }
        Ok(documents)
    }

    pub(super) fn criterion(&self) -> Result<Criterion<'a>> {
        self.within_view(self.search.request.query.resolve(self, None)?)
    }

    pub(super) fn within_view(&self, criterion: Criterion<'a>) -> Result<Criterion<'a>> {
        let Some(filter) = &self.shard.filter else { return Ok(criterion) };
        let filter = vec![filter.query.resolve(self, None)?];
        Ok(Criterion::Bool(Bool { must: vec![criterion], filter, ..Bool::default() }))
    }

    fn find(&self, findings: &mut Findings) -> Result<()> {
        let request = &self.search.request;
        self.check_options()?;
        let criterion = self.criterion()?;
        let end = request.terminate_after.map(|most| self.match_number(&criterion, most));
        let end = end.transpose()?.flatten();
        findings.terminated_early = end.is_some();
        let cut_short = |plan| match end {
            Some(end) => matching::all_of(vec![plan, matching::between(0..end)]),
            None => plan,
        };

        let aggregations = &request.aggregations;
        let aggregations_count = !aggregations.is_empty() && request.post_filter.is_none();
        if request.size > 0 || !aggregations_count {
            let count_up_to = self.search.count_up_to.filter(|_| !aggregations_count);
            self.find_hits(&cut_short(self.plan_for_hits(&criterion)?), count_up_to, findings)?;
        }
        if !aggregations.is_empty() {
            let plan = cut_short(self.plan(&criterion, aggregations.needs_scores())?);
            // What a timeout leaves.
            findings.total = findings.total.max(findings.ranked.len() as u64);
            let (partials, matches) = aggregations.collect(self, &plan)?;
            findings.aggregations = partials;
            if aggregations_count {
                findings.total = matches;
            }
        }
        if !request.suggesters.is_empty() {
            findings.suggestions = request.suggesters.run(self, &|docs| self.suggested(docs))?;
        }
        self.budget.check()
    }

    pub(super) fn find_hits(
        &self,
        plan: &BoxedPlan,
        count: Option<u64>,
        findings: &mut Findings,
    ) -> Result<()> {
        let (request, keys) = (&self.search.request, self.sort_keys()?);
        let after = self.search_after(&keys)?;
        if let Some(collapse) = request.collapse.as_ref().filter(|_| request.size > 0) {
            let after = after.as_ref().map(|position| &position.values[..]);
            let best_score;
            (findings.ranked, findings.total, best_score) =
                collapse.rank(self, plan, &keys, after)?;
            let has_max_score = request.track_scores || request.sort.is_by_relevance();
            findings.max_score = best_score.filter(|_| has_max_score);
            return Ok(());
        }
        let window = request.rescorers.depth(self)?;
        let depth = if request.size == 0 { 0 } else { request.depth().max(window) };
        let ranking = self.rank(plan, &keys, depth, after.as_ref(), count)?;
        (findings.total, findings.max_score) = (ranking.total, ranking.max_score);
        let mut ranked = ranking.ranked;
        if !request.rescorers.is_empty() {
            let windows = request.rescorers.apply(self, &mut ranked)?;
            findings.rescored = if request.explain { windows } else { Vec::new() };
            findings.max_score = ranked.best_score();
        }
        findings.ranked = ranked;
        Ok(())
    }

    pub(super) fn boost(&self) -> f32 {
        self.search.index_boosts.get(&self.shard.config.index_name).copied().unwrap_or(1.0)
    }

    /// What aggregations see.
    fn plan(&self, criterion: &Criterion<'a>, is_scored: bool) -> Result<BoxedPlan> {
        Ok(match self.search.request.min_score {
            Some(least) => matching::at_least_score(criterion.plan(self, self.boost())?, least),
            None => criterion.plan(self, if is_scored { self.boost() } else { 0.0 })?,
        })
    }

    pub(super) fn plan_for_hits(&self, criterion: &Criterion<'a>) -> Result<BoxedPlan> {
        let request = &self.search.request;
        let plan = self.plan(criterion, request.is_scored())?;
        Ok(match &request.post_filter {
            Some(filter) => matching::all_of(vec![plan, filter.plan(self, None, false)?]),
            None => plan,
        })
    }

    /// The match that has `earlier` others before it.
    fn match_number(
        &self,
        criterion: &Criterion<'a>,
        mut earlier: u64,
    ) -> Result<Option<DocNumber>> {
        let (mut found, mut docs) = (None, Vec::new());
        self.scan_while(&self.plan_for_hits(criterion)?, None, &mut |matches| {
            matches.docs.list(matches.window, &mut docs);
            found = docs.get(earlier as usize).map(|&doc| matches.segment.number_of(doc));
            earlier = earlier.saturating_sub(docs.len() as u64);
            Ok(found.is_none())
        })?;
        Ok(found)
    }

    fn sort_keys(&self) -> Result<Vec<ShardKey<'a>>> {
        self.search.request.sort.on_shard(self, None, &self.search.sort_types)
    }

    fn search_after(&self, keys: &[ShardKey]) -> Result<Option<Position>> {
        let Some(literals) = &self.search.request.search_after else {
            return Ok(None);
        };
        let values = keys.iter().zip(literals);
        let values = values.map(|(key, literal)| key.parse(literal, "search_after", &self.now));
        // Every document with just these values counts as seen.
        Ok(Some(Position { values: values.collect::<Result<_>>()?, doc: DocNumber::MAX }))
    }

    fn plain_fetcher(&self) -> Result<Fetcher<'a>> {
        Fetcher::new(self, self.search.request.fetch_options(), None, None)
    }

    fn suggested(&self, docs: &[DocNumber]) -> Result<Vec<Hit>> {
        let index = &self.shard.config.index_name;
        let hit = |document| Hit { index: index.clone(), score: None, sort: Vec::new(), document };
        Ok(self.plain_fetcher()?.fetch(self, docs)?.into_iter().map(hit).collect())
    }

    /// A bad option is refused even if nothing matches.
    pub(super) fn check_options(&self) -> Result<()> {
        self.check_window()?;
        self.plain_fetcher().map(drop)
    }

    fn check_window(&self) -> Result<()> {
        let request = &self.search.request;
        let window = request.from.saturating_add(request.size);
        let limit = self.settings().max_result_window;
        if window <= limit {
            return Ok(());
        }
        let (problem, advice) = match self.search.is_scroll {
            true => (
                "Batch size is too large, size",
                "Scroll batch sizes cost as much memory as result windows so they are controlled \
                 by the [index.max_result_window] index level setting.",
            ),
            false => (
                "Result window is too large, from + size",
                "See the scroll api for a more efficient way to request large data sets. Or page \
                 with search_after and a point in time, or raise [index.max_result_window].",
            ),
        };
        Err(Error::illegal_argument(format!(
            "{problem} must be less than or equal to: [{limit}] but was [{window}]. {advice}"
        )))
    }
}
