//! The `suggest` of a search's body.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::completion::CompletionSuggester;
use super::phrase::PhraseSuggester;
use super::spelling::Spelling;
use crate::search::query::{Loose, Scalar};

pub(super) const DEFAULT_SIZE: Loose<NonZeroUsize> = Loose(NonZeroUsize::new(5).unwrap());

/// By their names.
#[derive(Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(crate) struct Suggesters(pub(super) BTreeMap<String, Suggester>);

pub(super) struct Suggester {
    pub text: String,
    pub method: Method,
}

pub(super) enum Method {
    Term(Spelling),
    Phrase(PhraseSuggester),
    Completion(CompletionSuggester),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuggesterJson {
    text: Option<Scalar>,
    prefix: Option<Scalar>,
    regex: Option<Scalar>,
    term: Option<Spelling>,
    phrase: Option<PhraseSuggester>,
    completion: Option<CompletionSuggester>,
}

impl Suggesters {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<Map<String, Value>> for Suggesters {
    type Error = String;

    fn try_from(mut members: Map<String, Value>) -> Result<Suggesters, String> {
        let shared_text = members.remove("text").map(Scalar::try_from).transpose()?;
        let mut suggesters = BTreeMap::new();
        for (name, json) in members {
            let json = SuggesterJson::deserialize(&json).map_err(|why| why.to_string());
            let suggester = json.and_then(|json| json.check(shared_text.as_ref()));
            let suggester = suggester.map_err(|why| format!("suggester [{name}]: {why}"))?;
            suggesters.insert(name, suggester);
        }
        Ok(Suggesters(suggesters))
    }
}

impl SuggesterJson {
    fn check(self, shared_text: Option<&Scalar>) -> Result<Suggester, String> {
        let is_regex = self.regex.is_some() && self.prefix.is_none();
        let (own_text, method) = match (self.term, self.phrase, self.completion) {
            (Some(spelling), None, None) => {
                spelling.check_as_suggester()?;
                (self.text.or(self.prefix), Method::Term(spelling))
            }
            (None, Some(phrase), None) => {
                phrase.check()?;
                (self.text.or(self.prefix), Method::Phrase(phrase))
            }
            (None, None, Some(completion)) => {
                let completion = completion.check(is_regex)?;
                (self.prefix.or(self.regex).or(self.text), Method::Completion(completion))
            }
            _ => return Err("expected one of [term], [phrase] and [completion]".to_owned()),
        };
        let text =
            own_text.as_ref().or(shared_text).ok_or("The required text option is missing")?;
        Ok(Suggester { text: text.text(), method })
    }
}

/// Refuses a request without a field, or with an option that breaks its rule.
pub(super) fn require(field: &str, rules: &[(bool, &str)]) -> Result<(), String> {
    if field.is_empty() {
        return Err("the required field option [field] is missing".to_owned());
    }
    rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err((*rule).to_owned()))
}
