//! The parts of a query string that are no plain text, each on all the fields that it is meant for.

use super::field_list::Target;
use super::fuzzy::Fuzziness;
use super::patterns::prefix;
use super::resolver::{Field, Resolver, excuse};
use super::text::TextSearch;
use crate::error::Result;
use crate::search::criterion::{Criterion, Rewrite};

pub(super) struct AcrossFields<'a, 'b> {
    pub resolver: &'b Resolver<'a, 'b>,
    pub search: &'b TextSearch<'b>,
    pub targets: &'b [Target<'a>],
    pub tie_breaker: f32,
}

/// Each method gives `None` if analysis leaves nothing to search for.
impl<'a> AcrossFields<'a, '_> {
    pub fn each(
        &self,
        build: &dyn Fn(Field<'a>) -> Result<Option<Criterion<'a>>>,
    ) -> Result<Option<Criterion<'a>>> {
        if self.targets.is_empty() {
            return Ok(Some(Criterion::Nothing));
        }
        let mut options = Vec::new();
        for &(field, boost) in self.targets {
            self.resolver.job.budget.check()?;
            if let Some(built) = build(field).transpose() {
                options.push(excuse(self.search.lenient, built)?.boosted(boost));
            }
        }
        Ok(Criterion::best_of(options, self.tie_breaker))
    }

    pub fn normalize(&self, field: Field, text: &str) -> Result<String> {
        self.search.normalize(self.resolver, field, text)
    }

    pub fn fuzzy(&self, text: &str, fuzziness: Fuzziness) -> Result<Option<Criterion<'a>>> {
        self.each(&|field| {
            let text = self.normalize(field, text)?;
            self.search.fuzzy.near(self.resolver, field, &text, fuzziness).map(Some)
        })
    }

    /// If it `is_analysed`, only the last of its terms is a prefix.
    pub fn prefix(
        &self,
        text: &str,
        is_analysed: bool,
        rewrite: Rewrite,
    ) -> Result<Option<Criterion<'a>>> {
        let resolver = self.resolver;
        self.each(&|field| {
            let Some(analyzer) = self.search.analyzer_of(resolver, field)?.filter(|_| is_analysed)
            else {
                return prefix(resolver, field, &self.normalize(field, text)?, rewrite).map(Some);
            };
            let tokens = analyzer.tokens(text)?;
            let stacks: Vec<_> =
                tokens.as_slice().chunk_by(|left, right| left.position == right.position).collect();
            let mut clauses = Vec::new();
            for (index, stack) in stacks.iter().enumerate() {
                let terms = stack.iter().map(|token| match index + 1 == stacks.len() {
                    true => prefix(resolver, field, &token.text, rewrite),
                    false => resolver.exact_value(field, &token.text.as_str().into()),
                });
                clauses.extend(Criterion::best_of(terms.collect::<Result<_>>()?, 1.0));
            }
            Ok(if clauses.len() > 1 {
                Some(self.search.operator.join(clauses))
            } else {
                clauses.pop()
            })
        })
    }
}
