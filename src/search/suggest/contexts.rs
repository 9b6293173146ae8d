//! The categories to which a completion suggester is limited.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::mapping::MappedField;
use crate::search::query::{Loose, Scalar};

/// Each with the name of its context. An input has to be in any one of them.
#[derive(Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub(super) struct Categories(Vec<(String, Category)>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Category {
    #[serde(deserialize_with = "text")]
    context: String,
    boost: Option<Loose<f32>>,
    #[serde(default)]
    prefix: Loose<bool>,
}

fn text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Scalar::deserialize(deserializer).map(|scalar| scalar.text())
}

impl TryFrom<BTreeMap<String, Value>> for Categories {
    type Error = String;

    fn try_from(contexts: BTreeMap<String, Value>) -> Result<Categories, String> {
        let mut categories = Vec::new();
        for (name, wanted) in &contexts {
            for json in wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice) {
                let category = match json {
                    Value::Object(_) => Category::deserialize(json),
                    _ => text(json).map(|context| Category {
                        context,
                        boost: None,
                        prefix: Loose(false),
                    }),
                };
                let category =
                    category.map_err(|why| format!("category context [{name}]: {why}"))?;
                if category.boost.is_some_and(|boost| !(0.0..1e9).contains(&boost.0)) {
                    return Err(format!("the [boost] of context [{name}] must be in [0, 1e9)"));
                }
                categories.push((name.clone(), category));
            }
        }
        Ok(Categories(categories))
    }
}

impl Categories {
    pub fn check(&self, field: &MappedField) -> Result<()> {
        let known = field.completion_contexts();
        let problem = match self.0.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some(_) if known.is_empty() => {
                format!("suggester [{}] doesn't expect any context", field.name)
            }
            Some((name, _)) => {
                format!("Unknown context name [{name}], must be one of [{}]", known.join(", "))
            }
            None if self.0.is_empty() && !known.is_empty() => {
                "Missing mandatory contexts in context query".to_owned()
            }
            None => return Ok(()),
        };
        Err(Error::illegal_argument(problem))
    }

    /// Leaves an input only its wanted contexts, and returns their greatest boost. `None` rules the
    /// input out.
    pub fn select(&self, contexts: &mut Vec<(String, String)>) -> Option<f32> {
        let mut best = self.0.is_empty().then_some(0.0_f32);
        contexts.retain(|(name, value)| {
            let wanting = self.0.iter().filter(|it| it.0 == *name && it.1.accepts(value));
            let boost = wanting.map(|it| it.1.boost.map_or(1.0, |boost| boost.0)).reduce(f32::max);
            best = best.into_iter().chain(boost).reduce(f32::max);
            boost.is_some()
        });
        best
    }
}

impl Category {
    fn accepts(&self, value: &str) -> bool {
        value.strip_prefix(&self.context).is_some_and(|rest| self.prefix.0 || rest.is_empty())
    }
}
