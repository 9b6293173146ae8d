//! The values of completion fields.
//!
//! Each input is stored as a keyword: its analysed form, a zero byte, and the [`Completion`] in
//! JSON. So the suggestions for a prefix are neighbours in the field's dictionary.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::MappedField;
use super::scalar::{Malformed, Scalar};
use super::source::leaves_at;
use super::values::MAX_TERM_BYTES;
use crate::analysis::{Analyzer, Token};
use crate::error::{Error, Result};
use crate::settings::IndexSettings;

/// Between the words of an analysed form.
const SEPARATOR: char = '\u{1f}';
const RESERVED: [char; 3] = ['\0', '\u{1e}', SEPARATOR];
/// Synonyms give an input several forms, and each multiplies those of the others.
const MAX_FORMS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct CompletionOptions {
    pub preserve_separators: bool,
    pub preserve_position_increments: bool,
    /// In UTF-16 units.
    pub max_input_length: u32,
    pub contexts: Vec<CategoryContext>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct CategoryContext {
    pub name: String,
    /// A field whose values are categories too.
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Completion {
    pub text: String,
    pub weight: u32,
    /// Each category, after the name of its context.
    pub contexts: Vec<(String, String)>,
}

impl Completion {
    pub fn decode(term: &[u8]) -> Option<Completion> {
        let json = &term[memchr::memrchr(0, term)? + 1..];
        let (text, weight, contexts) = serde_json::from_slice(json).ok()?;
        Some(Completion { text, weight, contexts })
    }

    /// The keywords that stand for it.
    pub(super) fn encode(
        &self,
        analyzer: &Analyzer,
        options: &CompletionOptions,
    ) -> Result<Vec<String>> {
        let json = serde_json::json!([self.text, self.weight, self.contexts]);
        let forms = options.forms(analyzer, &self.text)?;
        Ok(forms.into_iter().map(|form| format!("{form}\0{json}")).collect())
    }
}

impl MappedField {
    /// What the terms that complete `text` start with.
    pub fn completion_prefix(&self, text: &str, settings: &IndexSettings) -> Result<String> {
        let (Some(options), Some(analyzer)) =
            (&self.definition.completion, self.search_analyzer(settings)?)
        else {
            let problem = format!("Field [{}] is not a completion suggest field", self.name);
            return Err(Error::illegal_argument(problem));
        };
        Ok(options.forms(&analyzer, text)?.into_iter().next().unwrap_or_default())
    }

    pub fn completion_contexts(&self) -> Vec<&str> {
        let contexts = self.definition.completion.iter().flat_map(|options| &options.contexts);
        contexts.map(|context| context.name.as_str()).collect()
    }
}

impl CompletionOptions {
    pub fn needs_source(&self) -> bool {
        self.contexts.iter().any(|context| context.path.is_some())
    }

    /// Takes a string, or an object with `input`, `weight` and `contexts`.
    pub fn read<'a>(
        &'a self,
        json: &'a Value,
        source: &Value,
    ) -> Result<impl Iterator<Item = Completion> + use<'a>, Malformed> {
        let (mut weight, mut contexts) = (1, Vec::new());
        for (key, value) in json.as_object().into_iter().flatten() {
            match key.as_str() {
                "input" => {}
                "weight" => weight = read_weight(value)?,
                "contexts" => contexts = self.read_contexts(value)?,
                _ => return Err("it takes only [input], [weight] and [contexts]".into()),
            }
        }
        for CategoryContext { name, path } in &self.contexts {
            let values = path.iter().flat_map(|path| leaves_at(source, path, false));
            let categories = values.filter_map(Scalar::from_json);
            contexts.extend(categories.map(|category| (name.clone(), category.text.into_owned())));
        }
        if contexts.is_empty() && !self.contexts.is_empty() {
            return Err("Contexts are mandatory in context enabled completion field".into());
        }
        let inputs = inputs(json)?;
        if inputs.iter().any(|input| input.contains(RESERVED)) {
            return Err("it holds one of the reserved characters 0x0, 0x1e and 0x1f".into());
        }
        Ok(inputs.into_iter().map(move |input| Completion {
            text: self.cut(input).to_owned(),
            weight,
            contexts: contexts.clone(),
        }))
    }

    fn read_contexts(&self, json: &Value) -> Result<Vec<(String, String)>, Malformed> {
        let mut contexts = Vec::new();
        for (name, categories) in json.as_object().ok_or("[contexts] must be an object")? {
            if self.contexts.iter().all(|context| context.name != *name) {
                return Err("it names a context that the mapping lacks".into());
            }
            for category in one_or_many(categories) {
                let category = Scalar::from_json(category).ok_or("a category is a single value")?;
                contexts.push((name.clone(), category.text.into_owned()));
            }
        }
        Ok(contexts)
    }

    fn cut<'a>(&self, input: &'a str) -> &'a str {
        let mut units = 0;
        let is_beyond = |char: char| {
            units += char.len_utf16();
            units - char.len_utf16() >= self.max_input_length as usize
        };
        &input[..input.find(is_beyond).unwrap_or(input.len())]
    }

    /// Each way through the graph of the text's tokens.
    fn forms(&self, analyzer: &Analyzer, text: &str) -> Result<Vec<String>> {
        if text.len() > MAX_TERM_BYTES {
            return Err(Error::illegal_argument(format!(
                "a completion may have at most [{MAX_TERM_BYTES}] bytes"
            )));
        }
        let tokens = analyzer.tokens(text)?;
        let (mut forms, mut pending) = (Vec::new(), vec![(String::new(), 0)]);
        while let Some((mut form, position)) = pending.pop() {
            let tokens = tokens.as_slice();
            let rest = &tokens[tokens.partition_point(|token| token.position < position)..];
            let Some(next) = rest.first().map(|token| token.position) else {
                forms.push(form);
                continue;
            };
            let holes = if self.preserve_position_increments { next - position } else { 0 };
            if self.preserve_separators {
                let count = holes + u32::from(position > 0);
                form.extend(std::iter::repeat_n(SEPARATOR, count as usize));
            }
            let choices = &rest[..rest.partition_point(|token| token.position == next)];
            if forms.len() + pending.len() + choices.len() > MAX_FORMS {
                return Err(Error::illegal_argument(format!(
                    "a completion may have at most [{MAX_FORMS}] analysed forms"
                )));
            }
            let step = |form: String, token: &Token| (form + &token.text, token.end_position());
            pending.extend(choices[1..].iter().rev().map(|token| step(form.clone(), token)));
            pending.push(step(form, &choices[0]));
        }
        Ok(forms)
    }
}

/// The texts of a completion's value, without the blank ones.
pub(super) fn inputs(json: &Value) -> Result<Vec<&str>, Malformed> {
    let inputs = match json {
        Value::Object(members) => members.get("input").map(one_or_many).unwrap_or_default(),
        _ => std::slice::from_ref(json),
    };
    let inputs: Option<Vec<&str>> = inputs.iter().map(Value::as_str).collect();
    let mut inputs = inputs.ok_or("an input must be a string")?;
    inputs.retain(|input| !input.trim().is_empty());
    Ok(inputs)
}

fn one_or_many(json: &Value) -> &[Value] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}

fn read_weight(json: &Value) -> Result<u32, Malformed> {
    let weight = Scalar::from_json(json).and_then(|weight| weight.text.parse::<i32>().ok());
    let weight = weight.and_then(|weight| u32::try_from(weight).ok());
    weight.ok_or("[weight] must be a whole number in the interval [0..2147483647]".into())
}
