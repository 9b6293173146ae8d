use serde::Deserialize;
use serde_json::{Value, json};

use super::{Choice, Suggesters, Suggestions};
use crate::search::tests::{mapping, query, search, shard};

/// The choices for the first entry. Each list of sources is a shard, and `gone` deletes a source.
fn choices(shards: &[&[Value]], suggester: Value) -> Vec<Choice> {
    let request = json!({"it": suggester});
    let suggesters = Suggesters::deserialize(&request).unwrap();
    let mut merged = Suggestions::default();
    for sources in shards {
        let mapping = mapping(json!({
            "text": {"type": "text"},
            "song": {"type": "completion"},
            "dish": {"type": "completion", "contexts": [{"name": "meal", "type": "category"}]},
        }));
        let docs = sources.iter().enumerate();
        let docs = docs.map(|(id, it)| (id.to_string(), it.clone(), it.get("gone").is_some()));
        let shard = shard(mapping, vec![docs.collect()]);
        let findings = query(&shard, &search(json!({"suggest": request}))).unwrap();
        suggesters.merge(&mut merged, findings.suggestions);
    }
    suggesters.finish(&mut merged);
    merged.0.remove("it").unwrap().entries.remove(0).choices
}

fn texts(choices: &[Choice]) -> Vec<&str> {
    choices.iter().map(|choice| choice.text.as_str()).collect()
}

#[test]
fn spellings_rank_by_nearness_and_then_by_their_frequency_in_all_shards() {
    let first = [json!({"text": "brain brown"}), json!({"text": "brain"})];
    let second = [json!({"text": "brown"}), json!({"text": "brown braid"})];
    let found = choices(&[&first, &second], json!({"text": "Brawn", "term": {"field": "text"}}));
    assert_eq!(texts(&found), ["brown", "brain", "braid"]);
    assert_eq!((found[0].doc_freq(), found[0].score), (3, 0.8));
}

#[test]
fn a_known_word_is_corrected_only_on_request() {
    let docs = [json!({"text": "brown brawn"}), json!({"text": "brown"})];
    let of = |word: &str, mode: &str| {
        let term = json!({"field": "text", "suggest_mode": mode, "max_term_freq": 9});
        choices(&[&docs], json!({"text": word, "term": term}))
    };
    assert!(of("brawn", "missing").is_empty());
    assert_eq!(texts(&of("brawn", "popular")), ["brown"]);
    assert!(of("brown", "popular").is_empty());
    assert_eq!(texts(&of("brown", "always")), ["brawn"]);
}

#[test]
fn a_phrase_has_as_many_words_corrected_as_max_errors_allows() {
    let docs = [json!({"text": "nobel prize"}), json!({"text": "nobel prize winners"})];
    let of = |errors: u8| {
        let phrase = json!({"field": "text", "max_errors": errors});
        choices(&[&docs], json!({"text": "noble prise", "phrase": phrase}))
    };
    assert_eq!(texts(&of(1)), ["nobel prise", "noble prize"]);
    assert_eq!(of(2)[0].text, "nobel prize");
}

#[test]
fn a_live_document_is_suggested_once_with_its_weightiest_input() {
    let first = [
        json!({"song": [{"input": "Nirvana", "weight": 2}, {"input": "Nine", "weight": 7}]}),
        json!({"song": {"input": "Nimbus", "weight": 9}, "gone": true}),
        json!({"song": "Oasis"}),
    ];
    let second = [json!({"song": {"input": "Nine", "weight": 3}}), json!({"song": "Nico"})];
    let of = |skip: bool| {
        let completion = json!({"field": "song", "skip_duplicates": skip});
        choices(&[&first, &second], json!({"prefix": "NI", "completion": completion}))
    };
    assert_eq!(texts(&of(false)), ["Nine", "Nine", "Nico"]);
    assert_eq!(texts(&of(true)), ["Nine", "Nico"]);
    assert_eq!(of(true)[0].score, 7.0);
}

#[test]
fn patterns_see_only_the_analysed_input() {
    let docs = [json!({"song": "Nirvana"}), json!({"song": "Ni"})];
    let fuzzy = json!({"prefix": "nirw", "completion": {"field": "song", "fuzzy": true}});
    assert_eq!(texts(&choices(&[&docs], fuzzy)), ["Nirvana"]);
    let regex = json!({"regex": "n...", "completion": {"field": "song"}});
    assert_eq!(texts(&choices(&[&docs], regex)), ["Nirvana"]);
}

#[test]
fn contexts_filter_and_boost() {
    let dish =
        |name: &str, meal: &str| json!({"dish": {"input": name, "contexts": {"meal": meal}}});
    let docs = [dish("pancake", "breakfast"), dish("pasta", "dinner"), dish("pie", "lunch")];
    let contexts = json!({"meal": ["breakfast", {"context": "lu", "prefix": true, "boost": 2}]});
    let suggester = json!({"prefix": "p", "completion": {"field": "dish", "contexts": contexts}});
    assert_eq!(texts(&choices(&[&docs], suggester)), ["pie", "pancake"]);
}

#[test]
fn a_faulty_suggester_is_refused_by_name() {
    for (suggester, named) in [
        (json!({"term": {"field": "text"}}), "text option"),
        (json!({"text": "a", "term": {}}), "[field]"),
        (json!({"text": "a", "term": {"field": "text", "max_edits": 3}}), "[max_edits]"),
        (json!({"text": "a", "phrase": {"field": "text", "collate": {}}}), "[collate]"),
        (json!({"regex": "a", "completion": {"field": "song", "fuzzy": {}}}), "[fuzzy]"),
    ] {
        let refusal = Suggesters::deserialize(&json!({"it": suggester})).err().unwrap();
        assert!(refusal.to_string().contains(named), "{refusal}");
    }
}
