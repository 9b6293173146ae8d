//! Cuts text into the terms that are indexed and searched.
//!
//! An [`Analyzer`] rewrites a text with its `char_filters`, cuts it with one of the `tokenizers`,
//! and passes the [`Tokens`] through its `filters`. The [`Catalog`] of an index builds analyzers
//! from their definitions, and knows those that are `built_in`.
//!
//! Which terms a text gives is part of the stored format: a change would lose documents to searches.

mod analyzer;
mod built_in;
mod catalog;
mod char_filters;
mod classes;
mod filters;
mod indexing;
mod options;
mod pattern;
mod term_list;
#[cfg(test)]
mod tests;
mod token;
mod tokenizers;
mod words;

pub(crate) use analyzer::{Analyzer, Stage};
pub(crate) use catalog::{Catalog, Limits, Recipe};
pub(crate) use indexing::standard_terms;
pub(crate) use term_list::TermList;
pub(crate) use token::{Token, Tokens};

/// The empty positions between two values of a text field, which keep a phrase from spanning them.
pub(crate) const POSITION_GAP: usize = 100;
