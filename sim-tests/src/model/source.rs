//! The documents that simulated clients write.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::dice;

pub const WORDS: [&str; 7] = ["keel", "mast", "hull", "sail", "deck", "helm", "bow"];
pub const LARGEST_NUMBER: usize = 20;
/// A field that gets numbers and words alike. If a number comes first, words are refused.
pub const CONTESTED: &str = "contested";

/// A document's content. Its `token` tells which write made it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source(pub Arc<BTreeMap<String, Field>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Field {
    Number(usize),
    Text(String),
    Tags(Vec<String>),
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
}

pub fn words(count: usize) -> Vec<String> {
    (0..count).map(|_| dice::pick(&WORDS).to_owned()).collect()
}
