//! The documents that a request's `terms` queries take their values from.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Request;
use super::query::Loose;
use crate::error::{Error, Result};

const MAX_LOOKUPS: usize = 1024;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Lookup {
    pub index: String,
    pub id: String,
    pub path: String,
    pub routing: Option<String>,
}

impl Request {
    /// Wherever they stand: in the query, an aggregation, a rescorer or a sort.
    pub fn lookups(&self) -> Result<BTreeSet<Lookup>> {
        let mut lookups = BTreeSet::new();
        self.json.values().for_each(|value| gather(value, &mut lookups));
        if lookups.len() > MAX_LOOKUPS {
            return Err(Error::unsupported(format!("more than {MAX_LOOKUPS} [terms] lookups")));
        }
        Ok(lookups)
    }
}

fn gather(json: &Value, lookups: &mut BTreeSet<Lookup>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| gather(item, lookups)),
        Value::Object(members) => {
            for (key, value) in members {
                if let ("terms", Value::Object(fields)) = (key.as_str(), value) {
                    lookups.extend(fields.values().filter_map(|it| Lookup::read(it.as_object()?)));
                }
                gather(value, lookups);
            }
        }
        _ => {}
    }
}

impl Lookup {
    fn read(options: &Map<String, Value>) -> Option<Lookup> {
        let text = |key| Loose::deserialize(options.get(key)?).ok().map(|Loose(text)| text);
        let (index, id, path) = (text("index")?, text("id")?, text("path")?);
        Some(Lookup { index, id, path, routing: text("routing") })
    }

    /// The plain values at the lookup's path.
    pub fn values_in(&self, source: Value) -> Vec<Value> {
        let (mut values, mut pending) = (Vec::new(), vec![(self.path.as_str(), source)]);
        while let Some((path, value)) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items.into_iter().map(|item| (path, item))),
                Value::Object(members) => {
                    pending.extend(members.into_iter().filter_map(|(key, value)| {
                        let rest = path.strip_prefix(&key)?;
                        Some((if rest.is_empty() { rest } else { rest.strip_prefix('.')? }, value))
                    }));
                }
                plain if path.is_empty() && !plain.is_null() => values.push(plain),
                _ => {}
            }
        }
        values
    }
}
