//! What the fetch phase takes from a criterion: names, inner hits, and what to highlight.

use std::sync::Arc;

use super::{Criterion, Phrase};
use crate::mapping::{MappedField, Matching};
use crate::search::InnerHits;
use crate::search::matching::TermPattern;
use crate::search::view::Level;

/// Something to highlight in a field.
pub(in crate::search) struct Mark<'a> {
    pub field: &'a MappedField,
    pub sought: Sought,
}

#[derive(Clone)]
pub(in crate::search) enum Sought {
    Term(String),
    Pattern(Arc<TermPattern>),
    /// Each slot has its position, and the terms or patterns that may fill it.
    Phrase {
        slots: Vec<(u32, Vec<Sought>)>,
        slop: u32,
    },
}

impl<'a> Criterion<'a> {
    /// The parts with a `_name`. Those inside a nested criterion count only at its `level`.
    pub fn named(&self, level: Level) -> Vec<(&'a str, &Criterion<'a>)> {
        match self {
            Criterion::Named(name, inner) => [vec![(*name, &**inner)], inner.named(level)].concat(),
            Criterion::Nested(nested) if Some(nested.field.id) != level => Vec::new(),
            _ => self.parts().into_iter().flat_map(|part| part.named(level)).collect(),
        }
    }

    /// The outermost requests for inner hits, each with its nested field and what its objects meet.
    pub fn inner_hits(&self) -> Vec<(&'a InnerHits, &'a MappedField, &Criterion<'a>)> {
        if let Criterion::Nested(nested) = self
            && let Some(request) = nested.inner_hits
        {
            return vec![(request, nested.field, &nested.inner)];
        }
        self.parts().into_iter().flat_map(Criterion::inner_hits).collect()
    }

    pub fn marks(&self) -> Vec<Mark<'a>> {
        let term = |field, text: &String| Mark { field, sought: Sought::Term(text.clone()) };
        match self {
            Criterion::Term { field, text, .. } => vec![term(field, text)],
            Criterion::Synonyms(field, texts) => {
                texts.iter().map(|text| term(field, text)).collect()
            }
            Criterion::Blended { terms, .. } => {
                terms.iter().map(|(field, text, _)| term(field, text)).collect()
            }
            Criterion::Values(field, wanted) => {
                let marks = wanted.iter().filter_map(|matching| match matching {
                    Matching::Term(text) => Some(term(field, text)),
                    _ => None,
                });
                marks.collect()
            }
            Criterion::Pattern(field, pattern, _) => {
                vec![Mark { field, sought: Sought::Pattern(pattern.clone()) }]
            }
            Criterion::Phrase(phrase) => phrase.marks(),
            _ => self.positive_parts().into_iter().flat_map(Criterion::marks).collect(),
        }
    }

    /// Those through which a document can match.
    fn positive_parts(&self) -> Vec<&Criterion<'a>> {
        match self {
            Criterion::Bool(bool) => {
                bool.must.iter().chain(&bool.should).chain(&bool.filter).collect()
            }
            Criterion::BestOf { options, .. } => options.iter().collect(),
            Criterion::Constant(inner)
            | Criterion::Boosted(inner, _)
            | Criterion::Named(_, inner) => {
                vec![inner]
            }
            Criterion::FunctionScore(scoring) => vec![&scoring.query],
            Criterion::Nested(nested) => vec![&nested.inner],
            _ => Vec::new(),
        }
    }

    fn parts(&self) -> Vec<&Criterion<'a>> {
        let mut parts = self.positive_parts();
        match self {
            Criterion::Bool(bool) => parts.extend(&bool.must_not),
            Criterion::FunctionScore(it) => parts.extend(it.functions.iter().map(|it| &it.filter)),
            _ => {}
        }
        parts
    }
}

impl<'a> Phrase<'a> {
    fn marks(&self) -> Vec<Mark<'a>> {
        let mut all = Vec::new();
        for path in &self.paths {
            let slots = path.iter().enumerate().map(|(index, slot)| {
                let sought = |text: &String| match self.max_expansions {
                    Some(_) if index + 1 == path.len() => {
                        Sought::Pattern(Arc::new(TermPattern::prefix(text)))
                    }
                    _ => Sought::Term(text.clone()),
                };
                (slot.position, slot.terms.iter().map(sought).collect::<Vec<_>>())
            });
            match <[_; 1]>::try_from(slots.collect::<Vec<_>>()) {
                Ok([(_, only)]) => all.extend(only),
                Err(slots) => all.push(Sought::Phrase { slots, slop: self.slop }),
            }
        }
        all.into_iter().map(|sought| Mark { field: self.field, sought }).collect()
    }
}
