//! `fuzzy`: the documents with a term that is a few edits away from the given one.

use std::num::NonZeroUsize;
use std::str::FromStr;

use serde::Deserialize;

use super::FieldQuery;
use super::resolver::{Field, Resolver};
use super::syntax::{Loose, Scalar};
use crate::error::Result;
use crate::search::criterion::{Criterion, Expansion, MAX_CLAUSES, Rewrite};
use crate::search::matching::TermPattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FuzzyQuery {
    #[serde(alias = "term")]
    value: Scalar,
    #[serde(default)]
    fuzziness: Fuzziness,
    #[serde(default)]
    prefix_length: Loose<usize>,
    #[serde(default)]
    max_expansions: MaxExpansions,
    transpositions: Option<Loose<bool>>,
    rewrite: Option<Loose<Rewrite>>,
}

impl FieldQuery for FuzzyQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let FuzzyQuery { prefix_length, max_expansions, transpositions, rewrite, .. } = *self;
        let options = FuzzyOptions { prefix_length, max_expansions, transpositions, rewrite };
        options.near(resolver, resolver.field(field)?, &self.value.text(), self.fuzziness)
    }
}

/// As they were given, under whatever names a query has for them.
#[derive(Clone, Copy, Default)]
pub(super) struct FuzzyOptions {
    pub prefix_length: Loose<usize>,
    pub max_expansions: MaxExpansions,
    pub transpositions: Option<Loose<bool>>,
    pub rewrite: Option<Loose<Rewrite>>,
}

impl FuzzyOptions {
    pub fn near<'a>(
        &self,
        resolver: &Resolver<'a, '_>,
        field: Field<'a>,
        text: &str,
        fuzziness: Fuzziness,
    ) -> Result<Criterion<'a>> {
        let blended = Rewrite::Best(self.max_expansions.0, Expansion::BlendedScore);
        resolver.pattern(field, "fuzzy", self.rewrite.map_or(blended, |it| it.0), &|| {
            let (term, edits) = (resolver.as_indexed(field, text)?, fuzziness.edits(text));
            let transpositions = self.transpositions.is_none_or(|it| it.0);
            Ok(TermPattern::fuzzy(&term, edits, self.prefix_length.0, transpositions, false))
        })
    }
}

/// How many terms a fuzzy term, or the prefix that ends a phrase, may stand for.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "Loose<NonZeroUsize>")]
pub(super) struct MaxExpansions(pub usize);

impl Default for MaxExpansions {
    fn default() -> MaxExpansions {
        MaxExpansions(50)
    }
}

impl From<Loose<NonZeroUsize>> for MaxExpansions {
    fn from(count: Loose<NonZeroUsize>) -> MaxExpansions {
        MaxExpansions(count.0.get().min(MAX_CLAUSES))
    }
}

/// From which length on a term may have one edit, and from which two.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(from = "Loose<Fuzziness>")]
pub(crate) struct Fuzziness([usize; 2]);

impl Fuzziness {
    /// More than two count as two.
    pub(super) fn exactly(edits: u32) -> Fuzziness {
        Fuzziness([1, 2].map(|needed| if edits >= needed { 0 } else { usize::MAX }))
    }

    pub fn edits(&self, text: &str) -> u8 {
        let length = text.chars().count();
        self.0.iter().filter(|&&least| length >= least).count() as u8
    }
}

impl Default for Fuzziness {
    fn default() -> Fuzziness {
        Fuzziness([3, 6])
    }
}

impl From<Loose<Fuzziness>> for Fuzziness {
    fn from(loose: Loose<Fuzziness>) -> Fuzziness {
        loose.0
    }
}

impl FromStr for Fuzziness {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Fuzziness, Self::Err> {
        let parsed = match text.to_ascii_uppercase().strip_prefix("AUTO") {
            Some("") => Some(Fuzziness::default()),
            Some(lengths) => lengths.strip_prefix(':').and_then(|lengths| {
                let (low, high) = lengths.split_once(',')?;
                Some(Fuzziness([low.parse().ok()?, high.parse().ok()?]))
                    .filter(|it| it.0.is_sorted())
            }),
            None => {
                let edits = text.parse::<f32>().ok().filter(|it| *it >= 0.0 && it.fract() == 0.0);
                edits.map(|edits| Fuzziness::exactly(edits as u32))
            }
        };
        parsed.ok_or("[fuzziness] is 0, 1, 2, AUTO, or has the form AUTO:3,6")
    }
}
