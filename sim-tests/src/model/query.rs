//! Queries, and the naive way to answer them.
//!
//! They are drawn without a look at the documents. Queries made to fit would never have to skip
//! one, and would miss the bugs in skipping.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::source::{Field, LARGEST_NUMBER, NOTE, PART_KIND, PART_SIZE, PARTS, Source};
use super::source::{inflected_word, stem, words};
use crate::dice;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Query {
    All,
    Ids(Vec<String>),
    Tag(String),
    AnyTag(Vec<String>),
    Match { words: Vec<String>, all: bool },
    Phrase(Vec<String>),
    Range { field: String, from: usize, below: usize },
    Exists(String),
    Note(String),
    Part { kind: String, below: usize },
    ConstantScore(Box<Query>),
    Bool { must: Vec<Query>, filter: Vec<Query>, should: Vec<Query>, must_not: Vec<Query> },
}

impl Query {
    pub fn random() -> Query {
        Query::nested(2)
    }

    pub fn all_but(filter: Vec<Query>, must_not: Vec<Query>) -> Query {
        Query::Bool { must: Vec::new(), filter, should: Vec::new(), must_not }
    }

    fn nested(depth: usize) -> Query {
        let number = || dice::between(0..=LARGEST_NUMBER);
        let some_words = || words(dice::between(1..=3));
        let field = |names: &[&str]| match dice::one_in(4) {
            true => Source::dynamic_field(),
            false => dice::pick(names).to_owned(),
        };
        let clauses =
            || (0..dice::pick(&[0, 0, 1, 1, 2, 3])).map(|_| Query::nested(depth - 1)).collect();
        match dice::between(0..=if depth == 0 { 8 } else { 13 }) {
            0 => Query::All,
            1 => Query::Ids((0..5).map(|_| number().to_string()).collect()),
            2 => Query::Tag(words(1).concat()),
            3 => Query::AnyTag(some_words()),
            4 => Query::Match { words: some_words(), all: dice::one_in(2) },
            5 => Query::Phrase(some_words()),
            6 => {
                let from = number();
                Query::Range { field: field(&["n"]), from, below: from + number() }
            }
            7 => Query::Exists(field(&["n", "title", "tags"])),
            8 if dice::one_in(2) => Query::Note(inflected_word()),
            8 => Query::Part { kind: words(1).concat(), below: number() },
            9 => Query::ConstantScore(Box::new(Query::nested(depth - 1))),
            _ => Query::Bool {
                must: clauses(),
                filter: clauses(),
                should: clauses(),
                must_not: clauses(),
            },
        }
    }

    pub fn matches(&self, id: &str, source: &Source) -> bool {
        let has = |field, word: &String| source.words(field).contains(&word.as_str());
        let matches = |query: &Query| query.matches(id, source);
        match self {
            Query::All => true,
            Query::Ids(ids) => ids.iter().any(|wanted| wanted == id),
            Query::Tag(tag) => has("tags", tag),
            Query::AnyTag(tags) => tags.iter().any(|tag| has("tags", tag)),
            Query::Match { words, all: true } => words.iter().all(|word| has("title", word)),
            Query::Match { words, all: false } => words.iter().any(|word| has("title", word)),
            Query::Phrase(words) => {
                source.words("title").windows(words.len()).any(|run| run == words)
            }
            Query::Range { field, from, below } => {
                source.number(field).is_some_and(|number| (*from..*below).contains(&number))
            }
            Query::Exists(field) => {
                source.0.get(field).is_some_and(|field| *field != Field::Tags(Vec::new()))
            }
            Query::Note(word) => source.words(NOTE).iter().any(|it| stem(it) == stem(word)),
            Query::Part { kind, below } => source.parts().iter().any(|part| {
                part.words(PART_KIND) == [kind] && part.number(PART_SIZE) < Some(*below)
            }),
            Query::ConstantScore(query) => matches(query),
            Query::Bool { must, filter, should, must_not } => {
                let should_is_optional =
                    should.is_empty() || !must.is_empty() || !filter.is_empty();
                must.iter().chain(filter).all(matches)
                    && !must_not.iter().any(matches)
                    && (should_is_optional || should.iter().any(matches))
            }
        }
    }

    pub fn to_json(&self) -> Value {
        let list = |queries: &[Query]| Value::from_iter(queries.iter().map(Query::to_json));
        match self {
            Query::All => json!({"match_all": {}}),
            Query::Ids(ids) => json!({"ids": {"values": ids}}),
            Query::Tag(tag) => json!({"term": {"tags": tag}}),
            Query::AnyTag(tags) => json!({"terms": {"tags": tags}}),
            Query::Match { words, all } => {
                let operator = if *all { "and" } else { "or" };
                json!({"match": {"title": {"query": words.join(" "), "operator": operator}}})
            }
            Query::Phrase(words) => json!({"match_phrase": {"title": words.join(" ")}}),
            Query::Range { field, from, below } => {
                json!({"range": {field: {"gte": from, "lt": below}}})
            }
            Query::Exists(field) => json!({"exists": {"field": field}}),
            Query::Note(word) => json!({"match": {NOTE: word}}),
            Query::Part { kind, below } => json!({"nested": {
                "path": PARTS,
                "ignore_unmapped": true,
                "query": {"bool": {"must": [
                    {"term": {PART_KIND: kind}},
                    {"range": {PART_SIZE: {"lt": below}}},
                ]}},
            }}),
            Query::ConstantScore(query) => json!({"constant_score": {"filter": query.to_json()}}),
            Query::Bool { must, filter, should, must_not } => json!({"bool": {
                "must": list(must),
                "filter": list(filter),
                "should": list(should),
                "must_not": list(must_not),
            }}),
        }
    }
}
