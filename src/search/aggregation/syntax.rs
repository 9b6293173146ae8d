//! From a request's JSON to a checked tree of aggregations.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::pipeline::{self, Pipeline};
use super::report::Heading;
use super::{Aggregation, Aggregations, Kind, Shape, bucket, metric};
use crate::error::{Error, ErrorKind, Result};

/// Of one level. Paths are resolved by searching it.
const MAX_SIBLINGS: usize = 1024;
const MAX_DEPTH: usize = 32;

/// An aggregation that holds those being read.
#[derive(Clone, Copy)]
struct Ancestor<'a> {
    type_name: &'a str,
    shape: Shape,
}

/// The members of `{"terms": {..}, "aggs": {..}, "meta": {..}}`.
struct Definition<'a> {
    type_name: &'a str,
    options: &'a Value,
    children: Option<&'a Value>,
    meta: Option<Map<String, Value>>,
}

pub(super) fn parse(request: &Value) -> Result<Aggregations> {
    parse_level(request, &[])
}

pub(super) fn options<T: DeserializeOwned>(options: &Value) -> Result<T> {
    T::deserialize(options).map_err(|why| ErrorKind::Parse.because(why.to_string()))
}

pub(super) fn kind<T: Kind + DeserializeOwned + 'static>(given: &Value) -> Result<Box<dyn Kind>> {
    Ok(Box::new(options::<T>(given)?))
}

fn parse_level(request: &Value, ancestors: &[Ancestor<'_>]) -> Result<Aggregations> {
    let named = request.as_object().ok_or_else(|| malformed("[aggs] must be an object".into()))?;
    if named.len() > MAX_SIBLINGS || ancestors.len() >= MAX_DEPTH {
        return Err(Error::illegal_argument(format!(
            "aggregations are limited to {MAX_DEPTH} levels, and to {MAX_SIBLINGS} side by side"
        )));
    }
    let mut level = Aggregations::default();
    for (name, definition) in named {
        let Definition { type_name, options, children, meta } = Definition::new(name, definition)?;
        let heading = Arc::new(Heading { name: name.clone(), meta });
        let located = |error: Error| {
            error.kind().because(format!("[{type_name}] aggregation [{name}]: {error}"))
        };
        if let Some(stage) = pipeline::parse(type_name, options) {
            let pipeline = Pipeline::new(heading, stage.map_err(located)?);
            pipeline.check_parent(type_name, ancestors.last().map(|parent| parent.shape))?;
            refuse_children(name, type_name, children)?;
            level.pipelines.push(pipeline);
            continue;
        }
        let kind = metric::parse(type_name, options).or_else(|| bucket::parse(type_name, options));
        let unknown = || Error::unsupported(format_args!("the aggregation type [{type_name}]"));
        let kind = kind.ok_or_else(unknown)?.map_err(located)?;
        check_ancestors(name, type_name, ancestors)?;
        if kind.shape() == Shape::Metric {
            refuse_children(name, type_name, children)?;
        }
        let line = [ancestors, &[Ancestor { type_name, shape: kind.shape() }]].concat();
        let children = children.map(|children| parse_level(children, &line));
        let children = children.transpose()?.unwrap_or_default();
        kind.check(name, &children)?;
        level.members.push(Aggregation { heading, kind, children });
    }
    pipeline::link(&mut level)?;
    Ok(level)
}

fn refuse_children(name: &str, type_name: &str, children: Option<&Value>) -> Result<()> {
    if children.is_none_or(|children| children.as_object().is_some_and(Map::is_empty)) {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "Aggregator [{name}] of type [{type_name}] cannot accept sub-aggregations"
    )))
}

fn check_ancestors(name: &str, type_name: &str, ancestors: &[Ancestor<'_>]) -> Result<()> {
    let divider = ancestors.iter().find(|ancestor| ancestor.shape != Shape::OneBucket);
    let is_nested = ancestors.iter().any(|ancestor| ancestor.type_name == "nested");
    Err(Error::illegal_argument(match (type_name, divider) {
        ("global", _) if !ancestors.is_empty() => {
            format!("[{name}] is a global aggregation, which can only be at the top level")
        }
        ("reverse_nested", _) if !is_nested => {
            format!("Reverse nested aggregation [{name}] can only be used inside a [nested] one")
        }
        ("composite", Some(Ancestor { type_name, .. })) => format!(
            "[composite] aggregation cannot be used with a parent aggregation of type: [{type_name}]"
        ),
        _ => return Ok(()),
    }))
}

impl<'a> Definition<'a> {
    fn new(name: &str, definition: &'a Value) -> Result<Definition<'a>> {
        if name.is_empty() || name.contains(['[', ']', '>']) {
            return Err(malformed(format!(
                "Invalid aggregation name [{name}]: it may hold any character except '[', ']' and '>'"
            )));
        }
        let (mut typed, mut children, mut meta) = (None, None, None);
        for (key, value) in definition.as_object().into_iter().flatten() {
            let Value::Object(members) = value else {
                return Err(malformed(format!("Expected an object under [{key}] in [{name}]")));
            };
            let is_repeated = match key.as_str() {
                "meta" => meta.replace(members.clone()).is_some(),
                "aggs" | "aggregations" => children.replace(value).is_some(),
                type_name => typed.replace((type_name, value)).is_some(),
            };
            if is_repeated {
                return Err(malformed(format!("Found a second definition in [{name}]: [{key}]")));
            }
        }
        let missing = || malformed(format!("Missing definition for aggregation [{name}]"));
        let (type_name, options) = typed.ok_or_else(missing)?;
        Ok(Definition { type_name, options, children, meta })
    }
}

fn malformed(reason: String) -> Error {
    ErrorKind::QueryParsing.because(reason)
}
