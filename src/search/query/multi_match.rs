//! `multi_match`: a `match`, or one of its kin, on several fields.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::field_list::{FieldList, Target};
use super::match_text::MatchQuery;
use super::syntax::{Loose, TieBreaker, take};
use super::text::{Form, TextSearch};
use super::{QueryType, Resolver};
use crate::error::Result;
use crate::search::criterion::Criterion;

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct MultiMatchQuery {
    fields: FieldList,
    combination: Combination,
    slop: u32,
    /// With all other options.
    text: MatchQuery,
}

impl TryFrom<Map<String, Value>> for MultiMatchQuery {
    type Error = String;

    fn try_from(mut options: Map<String, Value>) -> Result<MultiMatchQuery, String> {
        let fields = take(&mut options, "fields")?.unwrap_or_default();
        let kind = take(&mut options, "type")?.unwrap_or_default();
        let combination = Combination { kind, tie_breaker: take(&mut options, "tie_breaker")? };
        let Loose(slop) = take(&mut options, "slop")?.unwrap_or_default();
        let text =
            MatchQuery::deserialize(Value::Object(options)).map_err(|why| why.to_string())?;
        match kind {
            Kind::BoolPrefix if slop > 0 => Err("[slop] not allowed for type [bool_prefix]".into()),
            Kind::CrossFields | Kind::Phrase | Kind::PhrasePrefix if text.fuzziness.is_some() => {
                Err("Fuzziness not allowed for the types [cross_fields], [phrase] and [phrase_prefix]".into())
            }
            _ => Ok(MultiMatchQuery { fields, combination, slop, text }),
        }
    }
}

impl QueryType for MultiMatchQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let fields = self.fields.or_default(resolver)?;
        let search = TextSearch {
            slop: self.slop,
            lenient: self.text.lenient.map_or_else(|| fields.has_every_field(), |it| it.0),
            ..self.text.search(self.combination.form(), resolver)?
        };
        let targets = fields.targets(resolver, None)?;
        let found = self.combination.search(&search, resolver, &targets, &self.text.query.0)?;
        Ok(found.unwrap_or_else(|| self.text.zero_terms_query.0.criterion()))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    #[default]
    BestFields,
    MostFields,
    CrossFields,
    Phrase,
    PhrasePrefix,
    BoolPrefix,
}

/// How the matches in several fields make one score.
#[derive(Clone, Copy)]
pub(super) struct Combination {
    pub kind: Kind,
    pub tie_breaker: Option<TieBreaker>,
}

impl Combination {
    pub fn form(self) -> Form {
        match self.kind {
            Kind::BestFields | Kind::MostFields | Kind::CrossFields => Form::Terms,
            Kind::Phrase => Form::Phrase,
            Kind::PhrasePrefix => Form::PhrasePrefix,
            Kind::BoolPrefix => Form::BoolPrefix,
        }
    }

    pub fn tie_breaker(self) -> f32 {
        let adds_up = matches!(self.kind, Kind::MostFields | Kind::BoolPrefix);
        self.tie_breaker.map_or(adds_up.into(), |given| given.0)
    }

    pub fn search<'a>(
        self,
        search: &TextSearch,
        resolver: &Resolver<'a, '_>,
        targets: &[Target<'a>],
        text: &Value,
    ) -> Result<Option<Criterion<'a>>> {
        match self.kind {
            Kind::CrossFields => search.across(resolver, targets, text, self.tie_breaker()),
            _ => search.in_each(resolver, targets, text, self.tie_breaker()),
        }
    }
}
