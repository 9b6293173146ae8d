//! `match_all` and `match_none`.

use serde::Deserialize;

use super::{QueryType, Resolver};
use crate::error::Result;
use crate::search::criterion::Criterion;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MatchAllQuery {}

impl QueryType for MatchAllQuery {
    fn resolve<'a>(&'a self, _resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        Ok(Criterion::Everything)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MatchNoneQuery {}

impl QueryType for MatchNoneQuery {
    fn resolve<'a>(&'a self, _resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        Ok(Criterion::Nothing)
    }
}
