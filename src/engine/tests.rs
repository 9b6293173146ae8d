//! Random sequences of an engine's steps, in every order that its owner could take them, against a
//! map of documents. The simulator does the same to a whole node, with faults.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::mapping::{Mapping, MappingUpdate, Parsed};
use crate::platform::Background;
use crate::settings::IndexSettings;

#[derive(Clone, Debug)]
enum Step {
    Index { id: u8, field: u8, words: u8 },
    Delete { id: u8 },
    Cut,
    Install,
    BeginMerge { max_segments: usize },
    FinishMerge,
    Flush,
    Restart,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        8 => (0..8u8, 0..3u8, 0..5u8).prop_map(|(id, field, words)| Step::Index { id, field, words }),
        3 => (0..8u8).prop_map(|id| Step::Delete { id }),
        4 => Just(Step::Cut),
        4 => Just(Step::Install),
        2 => (1..3usize).prop_map(|max_segments| Step::BeginMerge { max_segments }),
        1 => Just(Step::FinishMerge),
        1 => prop_oneof![Just(Step::Flush), Just(Step::Restart)],
    ];
    prop::collection::vec(step, 1..60)
}

struct Bench {
    folder: Folder,
    engine: Engine,
    translog: Translog,
    mapping: Mapping,
    cut: VecDeque<(Arc<Batch>, u64)>,
    merges: Vec<Merge>,
    history: Vec<(String, Option<Value>)>,
}

impl Bench {
    fn take(&mut self, step: Step) {
        match step {
            Step::Index { id, field, words } => {
                let (text, objects) = ("word ".repeat(words.into()), vec![json!({}); field.into()]);
                self.write(id, Some(json!({format!("f{field}"): text, "nested": objects})))
            }
            Step::Delete { id } => self.write(id, None),
            Step::Cut => self.cut.extend(self.engine.cut()),
            Step::Install => {
                if let Some((batch, generation)) = self.cut.pop_front() {
                    self.engine.install(batch.build(&self.workspace(generation)).unwrap());
                }
            }
            Step::BeginMerge { max_segments } if self.merges.is_empty() => {
                let request = ForceMerge { max_segments: Some(max_segments), only_deletes: false };
                self.merges = self.engine.begin_forced_merges(request);
            }
            Step::BeginMerge { .. } | Step::FinishMerge => {
                if let Some(merge) = self.merges.pop() {
                    let merged = merge.run(&self.workspace(merge.generation)).unwrap();
                    self.engine.finish_merge(merge, merged);
                }
            }
            Step::Flush => {
                self.translog.roll().unwrap();
                self.take(Step::Cut);
                while !self.cut.is_empty() {
                    self.take(Step::Install);
                }
                let generation = self.translog.generation();
                self.engine.begin_commit(generation).write(&self.folder, generation).unwrap();
                self.engine.finish_commit();
            }
            Step::Restart => {
                self.cut.clear();
                self.merges.clear();
                (self.engine, self.translog) =
                    Engine::recover(&self.folder, None, &Background::default()).unwrap();
                let files = self.folder.list().unwrap();
                assert_eq!(files.len(), self.engine.indexed().segments.len() + 2, "{files:?}");
            }
        }
        self.engine.take_garbage().remove(&self.folder).unwrap();
    }

    fn write(&mut self, id: u8, source: Option<Value>) {
        let document = source.as_ref().map(|source| testing::document(&mut self.mapping, source));
        let operation = Operation {
            document,
            ..testing::operation(self.history.len() as i64, &id.to_string(), None)
        };
        self.translog.append([&operation]).unwrap();
        self.engine.apply(operation, Instant::now());
        self.history.push((id.to_string(), source));
    }

    fn workspace(&self, generation: u64) -> Workspace {
        Workspace::new(self.folder.clone(), generation, Background::default())
    }

    /// The segments hold exactly the documents of a prefix of the history, in its order.
    fn check_segments(&self) {
        let indexed = self.engine.indexed();
        let mut expected = BTreeMap::new();
        for (seq_no, (id, source)) in (0..=indexed.max_seq_no.0).zip(&self.history) {
            expected.insert(
                id.clone(),
                source.clone().map(|source| (SeqNo(seq_no), id.clone(), source)),
            );
        }
        let mut expected: Vec<_> = expected.into_values().flatten().collect();
        expected.sort_by_key(|(seq_no, ..)| *seq_no);

        let mut found = Vec::new();
        for live in &indexed.segments {
            let mut stats = BTreeMap::<String, FieldStats>::new();
            let mut rows = Vec::new();
            for doc in 0..live.segment.max_doc() {
                if live.segment.nested_rows().is_some_and(|nested| nested.contains(doc)) {
                    rows.push((live.segment.stamp(doc), live.is_deleted(doc)));
                    continue;
                }
                let stored = live.segment.stored(doc).unwrap();
                let source: Value = serde_json::from_slice(&stored.source).unwrap();
                let like_its_document = (live.segment.stamp(doc), live.is_deleted(doc));
                let count = source["nested"].as_array().unwrap().len();
                assert_eq!(std::mem::take(&mut rows), vec![like_its_document; count]);
                for (name, text) in source.as_object().unwrap().iter().take(1) {
                    let words = text.as_str().unwrap().split_whitespace().count() as u64;
                    let text = stats.entry(name.clone()).or_default();
                    (text.docs, text.tokens) = (text.docs + words.min(1), text.tokens + words);
                    let keyword = stats.entry(format!("{name}.keyword")).or_default();
                    (keyword.docs, keyword.tokens) = (keyword.docs + 1, keyword.tokens + 1);
                }
                if !live.is_deleted(doc) {
                    found.push((live.segment.stamp(doc).seq_no, stored.id, source));
                }
            }
            for field in self.mapping.fields() {
                assert_eq!(
                    live.segment.field_stats(field.id),
                    stats.remove(&*field.name).unwrap_or_default()
                );
            }
        }
        assert_eq!(found, expected);
    }

    /// Each id shows its last operation, indexed or not.
    fn check_lookups(&self) {
        let latest: BTreeMap<_, _> = (0..)
            .zip(&self.history)
            .map(|(n, (id, source))| (id, (SeqNo(n), source.is_some())))
            .collect();
        for (id, expected) in latest {
            let found = match self.engine.recent(id) {
                Recent::Written(operation) => (operation.stamp.seq_no, true),
                Recent::Deleted(tombstone) => (tombstone.stamp.seq_no, false),
                Recent::Untouched => {
                    let place = self.engine.indexed().find(id).unwrap();
                    (
                        self.engine.indexed().segments[place.segment]
                            .segment
                            .stamp(place.doc)
                            .seq_no,
                        true,
                    )
                }
            };
            assert_eq!(found, expected);
        }
    }
}

fn mapped(properties: Value, settings: &IndexSettings) -> Mapping {
    let update = MappingUpdate::from_json(json!({"properties": properties})).unwrap();
    Mapping::default().merge(update, settings).unwrap()
}

#[test]
fn tokens_that_share_a_position_count_once_in_a_length() {
    let doubling = json!({"tokenizer": "standard", "filter": ["keyword_repeat", "porter_stem"]});
    let settings =
        IndexSettings::from_json(json!({"analysis.analyzer.default": doubling})).unwrap();
    let mapping = mapped(json!({"f": {"type": "text"}}), &settings);
    let Ok(Parsed::Document(document)) = mapping.parse(r#"{"f": "cats purr"}"#.into(), &settings)
    else {
        panic!("the field is mapped");
    };
    let operation = Operation { document: Some(document), ..testing::operation(0, "a", None) };
    let (_root, folder) = testing::temporary_folder();
    let workspace = Workspace::new(folder, 0, Background::default());
    let segment = segment::build(&workspace, &[&operation]).unwrap().unwrap();
    let field = mapping.field("f").unwrap().id;
    assert_eq!(segment.field_stats(field), FieldStats { docs: 1, tokens: 4 });
    assert_eq!(segment.norms(field), Some(&[2][..]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_order_of_steps_agrees_with_the_model(steps in steps()) {
        let (_root, folder) = testing::temporary_folder();
        let (engine, translog) = Engine::create(&folder).unwrap();
        let mapping = mapped(json!({"nested": {"type": "nested"}}), &IndexSettings::default());
        let (cut, merges, history) = Default::default();
        let mut bench = Bench { folder, engine, translog, mapping, cut, merges, history };
        for step in steps.into_iter().chain([Step::FinishMerge, Step::Restart]) {
            bench.take(step);
            bench.check_segments();
            bench.check_lookups();
        }
    }
}
