//! `term`: the documents that hold exactly this value. The value is not analysed.

use serde::Deserialize;

use super::FieldQuery;
use super::resolver::Resolver;
use super::syntax::{Loose, Scalar};
use crate::error::Result;
use crate::search::criterion::{Criterion, Rewrite};
use crate::search::matching::TermPattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TermQuery {
    #[serde(alias = "term")]
    value: Scalar,
    #[serde(default)]
    case_insensitive: Loose<bool>,
}

impl FieldQuery for TermQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let field = resolver.field(field)?;
        if !self.case_insensitive.0 {
            return resolver.exact_value(field, &self.value.0);
        }
        let text = resolver.as_indexed(field, &self.value.text())?;
        resolver
            .pattern(field, "term", Rewrite::Constant, &|| Ok(TermPattern::literal(&text, true)))
    }
}
