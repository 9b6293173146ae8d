//! The documents that simulated clients write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::dice;

pub const WORDS: [&str; 7] = ["keel", "mast", "hull", "sail", "deck", "helm", "bow"];
pub const LARGEST_NUMBER: usize = 20;
/// A field that gets numbers and words alike. If a number comes first, words are refused.
pub const CONTESTED: &str = "contested";
/// Text for the `english` analyzer, in capitals and plurals.
pub const NOTE: &str = "note";
/// Nested objects, with the two fields below.
pub const PARTS: &str = "parts";
pub const PART_KIND: &str = "parts.kind";
pub const PART_SIZE: &str = "parts.size";

/// A document's content. Its `token` tells which write made it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source(pub Arc<BTreeMap<String, Field>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Field {
    Number(usize),
    Text(String),
    Tags(Vec<String>),
    /// Never empty, as that would be read back as `Tags`.
    Parts(Vec<Part>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    kind: String,
    size: usize,
}

impl Source {
    pub fn random(token: usize) -> Source {
        // Now and then a document spans several sectors.
        let longest_title = if dice::one_in(16) { 300 } else { 6 };
        let fields = [
            ("n", Source::random_number()),
            ("title", Field::Text(words(dice::between(1..=longest_title)).join(" "))),
            ("tags", Field::Tags(words(dice::between(0..=2)))),
        ];
        let mut source = Source::default().with("token", Field::Number(token));
        for (name, field) in fields {
            if !dice::one_in(5) {
                source = source.with(name, field);
            }
        }
        source
    }

    pub fn with(mut self, name: &str, field: Field) -> Source {
        Arc::make_mut(&mut self.0).insert(name.to_owned(), field);
        self
    }

    pub fn without(mut self, names: &[&str]) -> Source {
        Arc::make_mut(&mut self.0).retain(|name, _| !names.contains(&name.as_str()));
        self
    }

    pub fn updated_by(&self, fields: &Source) -> Source {
        fields.0.iter().fold(self.clone(), |source, (name, field)| source.with(name, field.clone()))
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        match self.0.get(name) {
            Some(Field::Number(number)) => Some(*number),
            _ => None,
        }
    }

    pub fn token(&self) -> Option<usize> {
        self.number("token")
    }

    pub fn words(&self, name: &str) -> Vec<&str> {
        match self.0.get(name) {
            Some(Field::Text(text)) => text.split(' ').collect(),
            Some(Field::Tags(tags)) => tags.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// The different values of a number or a keyword.
    pub fn values(&self, name: &str) -> BTreeSet<Field> {
        let words = self.words(name).into_iter().map(|word| Field::Text(word.to_owned()));
        words.chain(self.number(name).map(Field::Number)).collect()
    }

    /// Each nested object as a document of its own.
    pub fn parts(&self) -> Vec<Source> {
        let Some(Field::Parts(parts)) = self.0.get(PARTS) else {
            return Vec::new();
        };
        let document = |Part { kind, size }: &Part| {
            let source = Source::default().with(PART_KIND, Field::Text(kind.clone()));
            source.with(PART_SIZE, Field::Number(*size))
        };
        parts.iter().map(document).collect()
    }

    /// One of the fields that no index is created with.
    pub fn dynamic_field() -> String {
        format!("extra{}", dice::between(0..=9))
    }

    pub fn random_word() -> Field {
        Field::Text(dice::pick(&WORDS).to_owned())
    }

    pub fn random_number() -> Field {
        Field::Number(dice::between(0..=LARGEST_NUMBER))
    }

    pub fn random_note() -> Field {
        Field::Text(Vec::from_iter((0..dice::between(1..=3)).map(|_| inflected_word())).join(" "))
    }

    pub fn random_parts() -> Field {
        let part = |kind| Part { kind, size: dice::between(0..=LARGEST_NUMBER) };
        Field::Parts(words(dice::between(1..=3)).into_iter().map(part).collect())
    }
}

pub fn inflected_word() -> String {
    let word = format!("{}{}", dice::pick(&WORDS), dice::pick(&["", "s"]));
    if dice::one_in(3) { word.to_uppercase() } else { word }
}

pub fn stem(word: &str) -> String {
    word.to_lowercase().trim_end_matches('s').to_owned()
}

pub fn words(count: usize) -> Vec<String> {
    (0..count).map(|_| dice::pick(&WORDS).to_owned()).collect()
}
