//! `function_score`: the matches of a query, with scores that functions of their values change.

mod decay;

use serde::Deserialize;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::decay::DecayFunction;
use super::resolver::{Field, Resolver, unfit};
use super::script::ScriptQuery;
use super::syntax::{Boost, Loose, Scalar, take};
use super::{Query, QueryType};
use crate::error::Result;
use crate::mapping::{FieldType, MappedField, Storage};
use crate::search::criterion::{Criterion, Function, FunctionScore};
use crate::search::matching::Blend;
use crate::search::matching::formula::{Curve, FieldValue, Formula, Modifier};

/// A single function may stand among its options, in place of `functions`.
#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct FunctionScoreQuery {
    query: Query,
    functions: Vec<ScoreFunction>,
    blend: Blend,
    min_score: Option<f32>,
}

impl TryFrom<Map<String, Value>> for FunctionScoreQuery {
    type Error = String;

    fn try_from(mut options: Map<String, Value>) -> Result<FunctionScoreQuery, String> {
        let query = take(&mut options, "query")?.unwrap_or_default();
        let min_score = take(&mut options, "min_score")?.map(|Loose(score)| score);
        let blend = Blend {
            score_mode: take(&mut options, "score_mode")?.unwrap_or_default(),
            boost_mode: take(&mut options, "boost_mode")?.unwrap_or_default(),
            max_boost: take(&mut options, "max_boost")?.map_or(f32::MAX, |Loose(most)| most),
        };
        let functions = match (take(&mut options, "functions")?, options.keys().next()) {
            (functions, None) => functions.unwrap_or_default(),
            (None, Some(_)) if !options.contains_key("filter") => vec![options.try_into()?],
            (_, Some(other)) => return Err(format!("[{other}] belongs inside [functions]")),
        };
        Ok(FunctionScoreQuery { query, functions, blend, min_score })
    }
}

impl QueryType for FunctionScoreQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let functions = self.functions.iter().map(|function| {
            let (filter, formula) =
                (function.filter.resolve_in(resolver)?, function.formula(resolver)?);
            Ok(Function { filter, formula, weight: function.weight.0 })
        });
        Ok(Criterion::FunctionScore(Box::new(FunctionScore {
            query: self.query.resolve_in(resolver)?,
            functions: functions.collect::<Result<_>>()?,
            blend: self.blend,
            boosts_functions: false,
            min_score: self.min_score,
        })))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
struct ScoreFunction {
    filter: Query,
    weight: Boost,
    kind: Kind,
}

enum Kind {
    WeightAlone,
    FieldValue(FieldValueFactor),
    Random(RandomScore),
    Decay(Curve, DecayFunction),
    Script(ScriptQuery),
}

impl TryFrom<Map<String, Value>> for ScoreFunction {
    type Error = String;

    fn try_from(mut options: Map<String, Value>) -> Result<ScoreFunction, String> {
        let filter = take(&mut options, "filter")?.unwrap_or_default();
        let weight: Option<Boost> = take(&mut options, "weight")?;
        let mut entries = options.into_iter();
        let kind = match (entries.next(), entries.next()) {
            (None, _) => weight.map(|_| Kind::WeightAlone).ok_or("an entry lacks its function")?,
            (Some((name, body)), None) => {
                Kind::read(&name, body).map_err(|why| format!("[{name}]: {why}"))?
            }
            (Some((one, _)), Some((other, _))) => {
                return Err(format!("[{one}] and [{other}] cannot be one function"));
            }
        };
        Ok(ScoreFunction { filter, weight: weight.unwrap_or_default(), kind })
    }
}

impl Kind {
    fn read(name: &str, body: Value) -> serde_json::Result<Kind> {
        let curve = match name {
            "field_value_factor" => return Deserialize::deserialize(body).map(Kind::FieldValue),
            "random_score" => return Deserialize::deserialize(body).map(Kind::Random),
            "script_score" => return Deserialize::deserialize(body).map(Kind::Script),
            "gauss" => Curve::Gauss,
            "exp" => Curve::Exp,
            "linear" => Curve::Linear,
            _ => return Err(serde::de::Error::custom("Keelson does not support this function")),
        };
        Ok(Kind::Decay(curve, Deserialize::deserialize(body)?))
    }
}

impl ScoreFunction {
    fn formula(&self, resolver: &Resolver) -> Result<Formula> {
        match &self.kind {
            Kind::WeightAlone => Ok(Formula::Constant(1.0)),
            Kind::FieldValue(factor) => factor.formula(resolver),
            Kind::Random(random) => random.formula(resolver),
            Kind::Script(it) => resolver.job.prepare_script(&it.script).map(Formula::Script),
            Kind::Decay(curve, decay) => decay.formula(*curve, resolver),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldValueFactor {
    field: String,
    factor: Option<Loose<f32>>,
    #[serde(default)]
    modifier: Modifier,
    missing: Option<Loose<f64>>,
}

impl FieldValueFactor {
    fn formula(&self, resolver: &Resolver) -> Result<Formula> {
        let missing = self.missing.map(|missing| missing.0);
        let field = match resolver.field(&self.field)? {
            Field::Unmapped if missing.is_some() => None,
            _ => Some(field_with_values(resolver, &self.field, |field| {
                field.storage() == Storage::Number && *field.field_type() != FieldType::GeoPoint
            })?),
        };
        let (factor, modifier) = (self.factor.map_or(1.0, |factor| factor.0), self.modifier);
        let name = self.field.clone();
        Ok(Formula::FieldValue(Box::new(FieldValue { name, field, factor, modifier, missing })))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RandomScore {
    seed: Option<Scalar>,
    field: Option<String>,
}

impl RandomScore {
    fn formula(&self, resolver: &Resolver) -> Result<Formula> {
        let job = resolver.job;
        let seed = self.seed.as_ref().map_or_else(|| job.now.millis().to_string(), Scalar::text);
        // Sequence numbers repeat from shard to shard.
        let place = format!("{} {}", job.shard.config.index_name, job.shard.number);
        let field = match self.field.as_deref() {
            None | Some("_seq_no" | "_id") => None,
            Some(name) => Some(Box::new(field_with_values(resolver, name, |field| {
                matches!(field.storage(), Storage::Number | Storage::Keyword)
            })?)),
        };
        Ok(Formula::Random {
            seed: xxh3_64_with_seed(seed.as_bytes(), xxh3_64(place.as_bytes())),
            field,
        })
    }
}

fn field_with_values(
    resolver: &Resolver,
    name: &str,
    is_suitable: fn(&MappedField) -> bool,
) -> Result<MappedField> {
    let Field::Mapped(field) = resolver.field(name)? else {
        return Err(unfit(format!("unknown field [{name}] in [function_score]")));
    };
    field.require_doc_values()?;
    if !is_suitable(field) {
        let kind = field.field_type().name();
        return Err(unfit(format!("this function cannot use field [{name}] of type [{kind}]")));
    }
    Ok(field.clone())
}
