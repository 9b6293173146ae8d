//! Builds the criterion for a text in one field, or in several that count as one.

use serde_json::Value;

use super::{Form, Operator, TextSearch, graph};
use crate::analysis::{Analyzer, Token};
use crate::error::Result;
use crate::mapping::{FieldType, MappedField};
use crate::search::criterion::{Criterion, MAX_CLAUSES, Phrase, Rewrite, Slot, too_many_clauses};
use crate::search::query::field_list::Target;
use crate::search::query::patterns::prefix;
use crate::search::query::resolver::{Field, Resolver, excuse, unfit};
use crate::search::query::syntax::Scalar;

pub(super) struct Builder<'a, 'b> {
    pub search: &'b TextSearch<'b>,
    pub resolver: &'b Resolver<'a, 'b>,
    pub targets: &'b [Target<'a>],
    /// Between the targets.
    pub tie_breaker: f32,
}

impl<'a> Builder<'a, '_> {
    /// For a value that is not analysed.
    pub fn whole(&self, value: &Value) -> Result<Criterion<'a>> {
        let has_terms =
            matches!(self.targets, [(Field::Mapped(field), _)] if field.has_plain_terms());
        let terms = vec![Scalar::text_of(value)];
        match self.search.form {
            Form::PhrasePrefix => self.phrase(vec![vec![Slot { position: 0, terms }]], true),
            form => self.position(&terms, form == Form::BoolPrefix && has_terms),
        }
    }

    pub fn analysed(&self, analyzer: &Analyzer, text: &str) -> Result<Option<Criterion<'a>>> {
        let tokens = analyzer.tokens(text)?;
        let (tokens, form) = (tokens.as_slice(), self.search.form);
        let Some(last) = tokens.last() else { return Ok(None) };
        if tokens.len() > MAX_CLAUSES {
            return Err(too_many_clauses());
        }
        // A word that something follows is complete.
        let ends_in_prefix = form == Form::BoolPrefix && last.offsets.end == text.len();
        let is_graph = tokens.len() > 1 && graph::is_graph(tokens);
        let criterion = match form {
            Form::Phrase | Form::PhrasePrefix if is_graph => {
                self.phrase(graph::paths(tokens)?, form == Form::PhrasePrefix)
            }
            Form::Phrase | Form::PhrasePrefix => {
                self.phrase(vec![graph::slots(tokens)], form == Form::PhrasePrefix)
            }
            _ if is_graph => self.graph(tokens, ends_in_prefix),
            _ => self.terms(&graph::slots(tokens), self.search.operator, ends_in_prefix),
        };
        criterion.map(Some)
    }

    fn terms(
        &self,
        slots: &[Slot],
        operator: Operator,
        ends_in_prefix: bool,
    ) -> Result<Criterion<'a>> {
        let mut clauses = Vec::with_capacity(slots.len());
        for (index, slot) in slots.iter().enumerate() {
            clauses.push(self.position(&slot.terms, ends_in_prefix && index + 1 == slots.len())?);
        }
        Ok(if clauses.len() == 1 { clauses.remove(0) } else { operator.join(clauses) })
    }

    fn graph(&self, tokens: &[Token], ends_in_prefix: bool) -> Result<Criterion<'a>> {
        let (sections, mut clauses) = (graph::sections(tokens), Vec::new());
        for (index, section) in sections.iter().enumerate() {
            let is_prefix = ends_in_prefix && index + 1 == sections.len();
            if let [only] = &graph::slots(section)[..] {
                clauses.push(self.position(&only.terms, is_prefix)?);
                continue;
            }
            let has_positions =
                |target: &Target| matches!(target.0, Field::Mapped(it) if it.has_positions());
            let as_phrases = !self.search.splits_synonyms && self.targets.iter().all(has_positions);
            let alternative = |path: Vec<Slot>| match as_phrases {
                true => self.phrase(vec![path], is_prefix),
                false => self.terms(&path, Operator::And, is_prefix),
            };
            let alternatives = graph::paths(section)?.into_iter().map(alternative);
            clauses.push(Criterion::any_of(alternatives.collect::<Result<_>>()?));
        }
        Ok(self.search.operator.join(clauses))
    }

    /// The terms at one position.
    fn position(&self, terms: &[String], is_prefix: bool) -> Result<Criterion<'a>> {
        let (resolver, search) = (self.resolver, self.search);
        let exact = |field, term: &String| {
            excuse(search.lenient, resolver.exact_value(field, &Value::from(&term[..])))
        };
        match (self.targets, terms, search.fuzziness) {
            (_, [only], _) if is_prefix => {
                self.in_each(&|field| prefix(resolver, field, only, Rewrite::Constant))
            }
            (_, [only], Some(edits)) => {
                self.in_each(&|field| search.fuzzy.near(resolver, field, only, edits))
            }
            (&[(field, _)], [only], None) => exact(field, only),
            (&[(Field::Mapped(field), _)], ..)
                if field.has_plain_terms() && field.is_searchable() =>
            {
                resolver.spend_clauses(terms.len())?;
                Ok(Criterion::Synonyms(field, terms.to_vec()))
            }
            _ => {
                let (mut blended, mut options) = (Vec::new(), Vec::new());
                for (&(field, boost), term) in
                    self.targets.iter().flat_map(|it| terms.iter().map(move |term| (it, term)))
                {
                    resolver.job.budget.check()?;
                    match exact(field, term)? {
                        Criterion::Term { field, text, .. } => blended.push((field, text, boost)),
                        Criterion::Nothing => {}
                        other => options.push(other.boosted(boost)),
                    }
                }
                if !blended.is_empty() {
                    options
                        .push(Criterion::Blended { terms: blended, tie_breaker: self.tie_breaker });
                }
                Ok(Criterion::best_of(options, self.tie_breaker).unwrap_or(Criterion::Nothing))
            }
        }
    }

    fn phrase(&self, paths: Vec<Vec<Slot>>, is_prefix: bool) -> Result<Criterion<'a>> {
        match &paths[..] {
            [path] if path.len() == 1 && !is_prefix => self.position(&path[0].terms, false),
            // As in Lucene, sloppy alternatives are scored each by itself.
            [_, _, ..] if self.search.slop > 0 && !is_prefix => {
                let alternatives = paths.into_iter().map(|path| self.phrase(vec![path], false));
                Ok(Criterion::any_of(alternatives.collect::<Result<_>>()?))
            }
            _ => self.in_each(&|field| {
                let field = with_positions(field, paths.iter().any(|path| path.len() > 1))?;
                self.resolver
                    .spend_clauses(paths.iter().flatten().map(|slot| slot.terms.len()).sum())?;
                let max_expansions = is_prefix.then_some(self.search.fuzzy.max_expansions.0);
                let (paths, slop) = (paths.clone(), self.search.slop);
                Ok(Criterion::Phrase(Phrase { field, paths, slop, max_expansions }))
            }),
        }
    }

    fn in_each(&self, build: &dyn Fn(Field<'a>) -> Result<Criterion<'a>>) -> Result<Criterion<'a>> {
        let options = self
            .targets
            .iter()
            .map(|&(field, boost)| Ok(excuse(self.search.lenient, build(field))?.boosted(boost)));
        let best = Criterion::best_of(options.collect::<Result<_>>()?, self.tie_breaker);
        Ok(best.unwrap_or(Criterion::Nothing))
    }
}

/// A phrase of one word needs only a text field.
fn with_positions(field: Field<'_>, has_several_words: bool) -> Result<&MappedField> {
    let Field::Mapped(field) = field else {
        return Err(unfit("Can only use phrase queries on text fields".to_owned()));
    };
    field.require_searchable()?;
    if field.has_positions() || (!has_several_words && *field.field_type() == FieldType::Text) {
        return Ok(field);
    }
    Err(unfit(format!("a phrase needs positions, and [{}] was indexed without", field.name)))
}
