//! Random queries, sorts and pages must give just what the model gives, scores to the last bit.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::json;

use super::model::{self, Absent, Doc, Found, Key, Question, VARIETY};
use crate::search::{Findings, Position, Ranked, ShardSearch, ShardView};

const FIELDS: [&str; 5] = ["text", "tag", "number", "time", "address"];

struct TestShard {
    docs: Vec<Doc>,
    view: ShardView,
}

impl TestShard {
    fn new(seed: u64, segment_sizes: &[u32]) -> TestShard {
        let mapping = super::mapping(model::properties());
        let docs = model::documents(seed, segment_sizes.iter().sum());
        let mut rows = docs.iter().map(|doc| (doc.id.clone(), doc.source(), doc.is_deleted));
        let segments =
            segment_sizes.iter().map(|&size| rows.by_ref().take(size as usize).collect());
        TestShard { view: super::shard(mapping, segments.collect()), docs }
    }
}

fn value() -> impl Strategy<Value = u32> {
    prop_oneof![0..3_u32, 0..VARIETY + 2]
}

fn questions() -> impl Strategy<Value = Question> {
    let field = || select(&FIELDS[..]);
    let leaf = prop_oneof![
        1 => Just(Question::All),
        3 => (field(), value()).prop_map(|(field, value)| Question::Term(field, value)),
        1 => (field(), vec(value(), 0..25)).prop_map(|(field, values)| Question::Terms(field, values)),
        3 => (field(), value(), 0..VARIETY).prop_map(|(field, low, span)| Question::Range(field, low, low + span)),
        1 => field().prop_map(Question::Exists),
        6 => (vec(value(), 1..6), select(&[1, 1, 1, 2, 3][..])).prop_map(|(words, minimum)| Question::Match { words, minimum }),
        2 => vec(value(), 2..4).prop_map(Question::Phrase),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        let some = |most| vec(inner.clone(), 0..=most);
        prop_oneof![
            1 => (inner.clone(), 0..4_u8).prop_map(|(filter, boost)| Question::Constant(Box::new(filter), boost)),
            5 => (some(2), some(1), some(3), some(1), select(&[0, 0, 0, 1, 2][..]))
                .prop_map(|(must, filter, should, not, minimum)| Question::Bool { must, filter, should, not, minimum }),
        ]
    })
}

fn sorts() -> impl Strategy<Value = Vec<Key>> {
    let name = select(&["_score", "_doc", "tag", "number", "time", "time", "address"][..]);
    let missing =
        prop_oneof![Just(Absent::First), Just(Absent::Last), value().prop_map(Absent::As)];
    let key = (name, any::<bool>(), missing).prop_map(|(name, descending, missing)| Key {
        name,
        descending,
        missing,
    });
    let by_relevance = vec![Key { name: "_score", descending: true, missing: Absent::Last }];
    prop_oneof![Just(by_relevance), vec(key, 1..4)]
}

/// The ids and scores of all matches, in order.
fn expected(shards: &[TestShard], question: &Question, sort: &[Key]) -> Vec<(String, f32)> {
    let mut matches = Vec::new();
    for TestShard { docs, .. } in shards {
        for (number, (doc, score)) in docs.iter().zip(question.scores(docs)).enumerate() {
            let score = score.filter(|_| !doc.is_deleted);
            matches.extend(score.map(|score| Found { doc, number, score: score as f32 }));
        }
    }
    matches.sort_by(|left, right| {
        sort.iter().fold(std::cmp::Ordering::Equal, |order, key| {
            order.then_with(|| key.compare(left, right))
        })
    });
    matches.into_iter().map(|found| (found.doc.id.clone(), found.score)).collect()
}

/// Does a coordinator's part, and moves `resume` on as a scroll would.
fn next_page(
    shards: &[TestShard],
    search: &ShardSearch,
    parts: usize,
    resume: &mut [Option<Position>],
) -> (Vec<Findings>, Vec<(String, f32)>) {
    let query = |(shard, resume): (&TestShard, &Option<Position>)| {
        super::with_job(&shard.view, search, |job| match resume {
            None if parts == 1 => job.query().unwrap(),
            None => {
                let found = (0..parts).map(|part| job.query_part(part, parts).unwrap());
                Findings::of_parts(found.collect(), &search.request)
            }
            Some(_) => {
                Findings { ranked: job.next_page(resume.as_ref()).unwrap(), ..Findings::default() }
            }
        })
    };
    let found: Vec<Findings> = shards.iter().zip(&*resume).map(query).collect();
    let lists: Vec<&Ranked> = found.iter().map(|found| &found.ranked).collect();
    let hit = |(shard, row): (usize, usize)| {
        resume[shard] = Some(lists[shard].position(row));
        (shards[shard].docs[lists[shard].doc(row) as usize].id.clone(), lists[shard].score(row))
    };
    let page =
        Ranked::page(&lists, &search.request.sort, search.request.from..search.request.depth())
            .into_iter()
            .map(hit)
            .collect();
    (found, page)
}

#[test]
fn any_search_agrees_with_the_model() {
    let shards = [TestShard::new(1, &[1500, 3100, 1, 90]), TestShard::new(2, &[1024, 300])];
    let paging = (select(&[0, 0, 3, 700][..]), select(&[0, 1, 10, 10, 400][..]));
    let count_limits = select(&[None, None, Some(50), Some(2000), Some(u64::MAX)][..]);
    let parts = select(&[1, 1, 1, 2, 7][..]);
    let cases = (questions(), sorts(), paging, count_limits, prop::bool::weighted(0.1), parts);
    let config = ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        source_file: Some(file!()),
        ..ProptestConfig::default()
    };

    let outcome = TestRunner::new(config).run(
        &cases,
        |(question, sort, (from, size), count_up_to, track_scores, parts)| {
            let starting_at = |from: usize| {
                let body = json!({
                    "query": question.to_json(), "sort": Vec::from_iter(sort.iter().map(Key::to_json)),
                    "from": from, "size": size, "track_scores": track_scores,
                });
                ShardSearch { count_up_to, ..super::search(body) }
            };
            let search = starting_at(from);
            let mut matches = expected(&shards, &question, &sort);
            let best_score = matches.iter().map(|(_, score)| *score).reduce(f32::max);
            if !search.request.is_scored() {
                matches.iter_mut().for_each(|(_, score)| *score = 0.0);
            }
            let page_from =
                |start: usize| matches.iter().skip(start).take(size).cloned().collect::<Vec<_>>();

            let mut resume = [None, None];
            let (found, page) = next_page(&shards, &search, parts, &mut resume);
            prop_assert_eq!(page, page_from(from));
            if let Some(limit) = count_up_to {
                let total: u64 = found.iter().map(|found| found.total).sum();
                let beyond = limit.saturating_add(1);
                prop_assert_eq!(total.min(beyond), (matches.len() as u64).min(beyond));
            }
            if size > 0 && (track_scores || search.request.sort.is_by_relevance()) {
                prop_assert_eq!(
                    found.iter().filter_map(|found| found.max_score).reduce(f32::max),
                    best_score
                );
            }

            let (search, mut resume) = (starting_at(0), [None, None]);
            for pages in 0..3 {
                prop_assert_eq!(
                    next_page(&shards, &search, parts, &mut resume).1,
                    page_from(pages * size)
                );
            }
            Ok(())
        },
    );
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
