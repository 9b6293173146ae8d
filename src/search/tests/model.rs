//! A search engine that looks at every document, and the documents for it.

use std::cmp::Ordering;
use std::net::Ipv4Addr;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use tantivy::fieldnorm::FieldNormReader;

/// Words, tags and numbers are all drawn from below this, the lower ones far more often.
pub const VARIETY: u32 = 40;

pub struct Doc {
    pub id: String,
    pub is_deleted: bool,
    pub words: Vec<u32>,
    pub tags: Vec<u32>,
    pub numbers: Vec<u32>,
    /// Roughly rises from one document to the next, and is missing for long stretches.
    pub time: Option<u32>,
    pub address: Option<u32>,
}

pub fn properties() -> Value {
    json!({
        "text": {"type": "text"}, "tag": {"type": "keyword", "use_similarity": true},
        "number": {"type": "integer"}, "time": {"type": "long"}, "address": {"type": "ip"},
    })
}

pub fn documents(seed: u64, count: u32) -> Vec<Doc> {
    let random = &mut StdRng::seed_from_u64(seed);
    let skewed = |random: &mut StdRng, most: u32| -> Vec<u32> {
        let count = random.random_range(0..=most);
        (0..count).map(|_| (random.random::<f64>().powi(5) * f64::from(VARIETY)) as u32).collect()
    };
    let document = |number: u32| {
        let longest = if random.random_bool(0.05) { 90 } else { 12 };
        let mut tags = skewed(random, 2);
        tags.dedup();
        Doc {
            id: format!("{seed}-{number}"),
            is_deleted: number > 1500 && random.random_bool(0.2),
            words: skewed(random, longest),
            tags,
            numbers: skewed(random, if number < 1500 { 1 } else { 3 }),
            time: (!(2400..3700).contains(&number))
                .then(|| number / 100 + random.random_range(0..3)),
            address: skewed(random, 1).pop(),
        }
    };
    (0..count).map(document).collect()
}

pub fn word(number: u32) -> String {
    format!("w{number:02}")
}

fn text(words: &[u32]) -> String {
    words.iter().copied().map(word).collect::<Vec<_>>().join(" ")
}

impl Doc {
    pub fn source(&self) -> Value {
        json!({
            "text": text(&self.words),
            "tag": self.tags.iter().copied().map(word).collect::<Vec<_>>(),
            "number": self.numbers,
            "time": self.time,
            "address": self.address.map(Ipv4Addr::from),
        })
    }

    fn values(&self, field: &str) -> &[u32] {
        match field {
            "text" => &self.words,
            "tag" => &self.tags,
            "number" => &self.numbers,
            "time" => self.time.as_slice(),
            _ => self.address.as_slice(),
        }
    }
}

fn spell(field: &str, value: u32) -> Value {
    match field {
        "text" | "tag" => word(value).into(),
        "address" => Ipv4Addr::from(value).to_string().into(),
        _ => value.into(),
    }
}

#[derive(Clone, Debug)]
pub enum Question {
    All,
    Term(&'static str, u32),
    Terms(&'static str, Vec<u32>),
    Range(&'static str, u32, u32),
    Exists(&'static str),
    Match {
        words: Vec<u32>,
        minimum: usize,
    },
    Phrase(Vec<u32>),
    Constant(Box<Question>, u8),
    Bool {
        must: Vec<Question>,
        filter: Vec<Question>,
        should: Vec<Question>,
        not: Vec<Question>,
        minimum: usize,
    },
}

impl Question {
    pub fn to_json(&self) -> Value {
        let all =
            |questions: &[Question]| questions.iter().map(Question::to_json).collect::<Vec<_>>();
        match self {
            Question::All => json!({"match_all": {}}),
            Question::Term(field, value) => json!({"term": {*field: spell(field, *value)}}),
            Question::Terms(field, values) => {
                json!({"terms": {*field: values.iter().map(|value| spell(field, *value)).collect::<Vec<_>>()}})
            }
            Question::Range(field, low, high) => {
                json!({"range": {*field: {"gte": spell(field, *low), "lt": spell(field, *high)}}})
            }
            Question::Exists(field) => json!({"exists": {"field": field}}),
            Question::Match { words, minimum } => {
                json!({"match": {"text": {"query": text(words), "minimum_should_match": minimum}}})
            }
            Question::Phrase(words) => json!({"match_phrase": {"text": text(words)}}),
            Question::Constant(filter, boost) => {
                json!({"constant_score": {"filter": filter.to_json(), "boost": boost}})
            }
            Question::Bool { must, filter, should, not, minimum } => json!({"bool": {
                "must": all(must), "filter": all(filter), "should": all(should), "must_not": all(not),
                "minimum_should_match": minimum,
            }}),
        }
    }

    /// The score of each of a shard's documents that matches.
    pub fn scores(&self, docs: &[Doc]) -> Vec<Option<f64>> {
        let those = |field: &str, wanted: &dyn Fn(&u32) -> bool| {
            docs.iter().map(|doc| doc.values(field).iter().any(wanted).then_some(1.0)).collect()
        };
        let all = |questions: &[Question]| {
            questions.iter().map(|question| question.scores(docs)).collect::<Vec<_>>()
        };
        let sum = |clauses: &[Vec<Option<f64>>], doc: usize, minimum: usize| {
            let matched = || clauses.iter().filter_map(|scores| scores[doc]);
            (matched().count() >= minimum).then(|| matched().fold(0.0, |sum, score| sum + score))
        };
        match self {
            Question::All | Question::Exists("text") => vec![Some(1.0); docs.len()],
            Question::Term(field @ ("text" | "tag"), value) => bm25(docs, field, &[*value]),
            Question::Term(field, wanted) => those(field, &|value| value == wanted),
            Question::Terms(field, wanted) => those(field, &|value| wanted.contains(value)),
            Question::Range(field, low, high) => {
                those(field, &|value| (low..high).contains(&value))
            }
            Question::Exists(field) => those(field, &|_| true),
            Question::Phrase(words) => bm25(docs, "text", words),
            Question::Match { words, minimum } => {
                let terms: Vec<_> = words.iter().map(|word| bm25(docs, "text", &[*word])).collect();
                let minimum = if words.len() == 1 { 1 } else { (*minimum).max(1) };
                (0..docs.len()).map(|doc| sum(&terms, doc, minimum)).collect()
            }
            Question::Constant(filter, boost) => filter
                .scores(docs)
                .into_iter()
                .map(|score| score.map(|_| f64::from(*boost)))
                .collect(),
            Question::Bool { must, filter, should, not, minimum } => {
                let (must, filter, should, not) = (all(must), all(filter), all(should), all(not));
                let nothing_required = must.is_empty() && filter.is_empty();
                if nothing_required && should.is_empty() && not.is_empty() {
                    return Question::All.scores(docs);
                }
                let minimum = (*minimum).max((nothing_required && !should.is_empty()).into());
                let score = |doc| {
                    sum(&filter, doc, filter.len()).filter(|_| sum(&not, doc, 1).is_none())?;
                    Some(sum(&must, doc, must.len())? + sum(&should, doc, minimum)?)
                };
                (0..docs.len()).map(score).collect()
            }
        }
    }
}

fn bm25(docs: &[Doc], field: &str, phrase: &[u32]) -> Vec<Option<f64>> {
    let values = || docs.iter().map(|doc| doc.values(field));
    let with_field = values().filter(|values| !values.is_empty()).count() as f64;
    let average = (values().map(<[u32]>::len).sum::<usize>() as f64 / with_field) as f32;
    let rarity = |term: &u32| {
        let with_term = values().filter(|values| values.contains(term)).count() as f64;
        f64::from((1.0 + (with_field - with_term + 0.5) / (with_term + 0.5)).ln() as f32)
    };
    let weight = 2.2 * phrase.iter().map(rarity).sum::<f64>() as f32;
    let score = |values: &[u32]| {
        let frequency = values.windows(phrase.len()).filter(|run| *run == phrase).count() as f32;
        let length = if field == "text" { values.len() as u32 } else { 1 };
        let length =
            FieldNormReader::id_to_fieldnorm(FieldNormReader::fieldnorm_to_id(length)) as f32;
        let strength = frequency * (1.0 / (1.2 * (0.25 + 0.75 * length / average)));
        (frequency > 0.0).then_some(f64::from(weight - weight / (1.0 + strength)))
    };
    values().map(score).collect()
}

#[derive(Clone, Debug)]
pub struct Key {
    /// A field, `_score` or `_doc`.
    pub name: &'static str,
    pub descending: bool,
    pub missing: Absent,
}

#[derive(Clone, Copy, Debug)]
pub enum Absent {
    First,
    Last,
    As(u32),
}

pub struct Found<'a> {
    pub doc: &'a Doc,
    pub number: usize,
    pub score: f32,
}

impl Key {
    pub fn to_json(&self) -> Value {
        let missing = match self.missing {
            Absent::First => "_first".into(),
            Absent::Last => "_last".into(),
            Absent::As(value) => spell(self.name, value),
        };
        json!({self.name: {"order": if self.descending { "desc" } else { "asc" }, "missing": missing}})
    }

    pub fn compare(&self, left: &Found<'_>, right: &Found<'_>) -> Ordering {
        self.rank(left).partial_cmp(&self.rank(right)).unwrap()
    }

    fn rank(&self, found: &Found<'_>) -> f64 {
        let values = found.doc.values(self.name).iter();
        let value = match (
            self.name,
            if self.descending { values.max() } else { values.min() },
            self.missing,
        ) {
            ("_score", ..) => found.score.into(),
            ("_doc", ..) => found.number as f64,
            (_, Some(&value), _) | (_, None, Absent::As(value)) => value.into(),
            (_, None, Absent::First) => return f64::NEG_INFINITY,
            (_, None, Absent::Last) => return f64::INFINITY,
        };
        if self.descending { -value } else { value }
    }
}
