//! `nested`: the documents with a nested object that matches a query all by itself.

use serde::Deserialize;

use super::resolver::{Resolver, unfit};
use super::syntax::Loose;
use super::{Query, QueryType};
use crate::error::Result;
use crate::search::InnerHits;
use crate::search::criterion::{Criterion, Nested};
use crate::search::matching::JoinMode;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NestedQuery {
    path: String,
    query: Query,
    #[serde(default)]
    score_mode: JoinMode,
    #[serde(default)]
    ignore_unmapped: Loose<bool>,
    inner_hits: Option<InnerHits>,
}

impl QueryType for NestedQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        resolver.allow_expensive("[joining] queries", "")?;
        let (mapping, path, level) = (resolver.job.mapping(), &self.path, resolver.level.get());
        let Some(field) = mapping.nested(path) else {
            if self.ignore_unmapped.0 {
                return Ok(Criterion::Nothing);
            }
            return Err(unfit(format!(
                "[nested] failed to find nested object under path [{path}]"
            )));
        };
        resolver.level.set(Some(field.id));
        let inner = self.query.resolve_in(resolver)?;
        resolver.level.set(level);

        let mut above = std::iter::successors(Some(field.scope), |scope| {
            scope.map(|nested| mapping.field_by_id(nested).scope)
        });
        if !above.any(|scope| scope == level) {
            return Ok(Criterion::Nothing);
        }
        let (mode, inner_hits) = (self.score_mode, self.inner_hits.as_ref());
        Ok(Criterion::Nested(Box::new(Nested { field, level, inner, mode, inner_hits })))
    }
}
