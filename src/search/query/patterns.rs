//! `prefix`, `wildcard` and `regexp`: the documents with a term that fits a pattern.

use serde::Deserialize;

use super::FieldQuery;
use super::resolver::{Field, Resolver};
use super::syntax::{Loose, Scalar};
use crate::error::{Error, Result};
use crate::search::criterion::{Criterion, Rewrite};
use crate::search::matching::{RegexpFlags, RegexpOptions, TermPattern, Wild};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PrefixQuery {
    value: Scalar,
    #[serde(default)]
    case_insensitive: Loose<bool>,
    #[serde(default)]
    rewrite: Loose<Rewrite>,
}

impl FieldQuery for PrefixQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let field = resolver.field(field)?;
        let text = resolver.as_indexed(field, &self.value.text())?;
        resolver.pattern(field, "prefix", self.rewrite.0, &|| {
            Ok(TermPattern::literal(&text, self.case_insensitive.0).into_prefix())
        })
    }
}

pub(super) fn prefix<'a>(
    resolver: &Resolver<'a, '_>,
    field: Field<'a>,
    text: &str,
    rewrite: Rewrite,
) -> Result<Criterion<'a>> {
    let text = resolver.as_indexed(field, text)?;
    resolver.pattern(field, "prefix", rewrite, &|| Ok(TermPattern::prefix(&text)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WildcardQuery {
    #[serde(alias = "wildcard")]
    value: Scalar,
    #[serde(default)]
    case_insensitive: Loose<bool>,
    #[serde(default)]
    rewrite: Loose<Rewrite>,
}

impl FieldQuery for WildcardQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let field = resolver.field(field)?;
        resolver.pattern(field, "wildcard", self.rewrite.0, &|| {
            let normalize = |text: &str| resolver.as_indexed(field, text);
            wildcard(&self.value.text(), self.case_insensitive.0, &normalize)
        })
    }
}

/// `normalize` sees only the text between the wildcards.
pub(super) fn wildcard(
    source: &str,
    ignores_case: bool,
    normalize: &dyn Fn(&str) -> Result<String>,
) -> Result<TermPattern> {
    let mut parts = Wild::parse(source)?;
    for part in &mut parts {
        if let Wild::Text(text) = part {
            *text = normalize(text)?;
        }
    }
    TermPattern::wildcard(&parts, ignores_case)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RegexpQuery {
    value: Scalar,
    flags: Option<Loose<RegexpFlags>>,
    /// The flags as Lucene's bits, which is how the Java client sends them.
    flags_value: Option<Loose<u32>>,
    #[serde(default)]
    case_insensitive: Loose<bool>,
    max_determinized_states: Option<Loose<usize>>,
    #[serde(default)]
    rewrite: Loose<Rewrite>,
}

impl FieldQuery for RegexpQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let (named, bits) = (self.flags.map(|flags| flags.0), self.flags_value.map(|bits| bits.0));
        let options = RegexpOptions {
            flags: named.or(bits.map(RegexpFlags::from_lucene)).unwrap_or_default(),
            ignores_case: self.case_insensitive.0,
            max_states: self.max_determinized_states.map_or(RegexpOptions::MAX_STATES, |it| it.0),
        };
        regexp(resolver, resolver.field(field)?, &self.value.text(), options, self.rewrite.0)
    }
}

pub(super) fn regexp<'a>(
    resolver: &Resolver<'a, '_>,
    field: Field<'a>,
    source: &str,
    options: RegexpOptions,
    rewrite: Rewrite,
) -> Result<Criterion<'a>> {
    let (length, limit) = (source.chars().count(), resolver.job.settings().max_regex_length);
    if length > limit {
        return Err(Error::illegal_argument(format!(
            "The length of regex [{length}] used in the Regexp Query request has exceeded the \
             allowed maximum of [{limit}]. This maximum can be set by changing the \
             [index.max_regex_length] index level setting."
        )));
    }
    resolver.pattern(field, "regexp", rewrite, &|| {
        TermPattern::regexp(&resolver.as_indexed(field, source)?, options)
    })
}
