//! How a field's text becomes terms: its analyzers, and what is kept of their tokens.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FieldType, MappedField};
use crate::analysis::{Analyzer, Catalog, POSITION_GAP};
use crate::error::Result;
use crate::settings::IndexSettings;

/// The name under which an index may define the analyzer of the fields that name none.
pub(super) const DEFAULT: &str = "default";

/// The parameters of a field that is analysed or normalized.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TextOptions {
    pub analyzer: Option<String>,
    pub search_analyzer: Option<String>,
    pub quote_analyzer: Option<String>,
    pub normalizer: Option<String>,
    pub position_gap: Option<u32>,
    pub omits_norms: bool,
    pub uses_similarity: bool,
    pub recorded: Recorded,
    pub term_vector: Option<String>,
    /// These two only make Elasticsearch faster.
    pub index_phrases: bool,
    pub index_prefixes: Option<(u32, u32)>,
}

/// `index_options`. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Recorded {
    Docs,
    Freqs,
    #[default]
    Positions,
    Offsets,
}

impl TextOptions {
    /// Fails if the index lacks an analyzer or a normalizer that is named here.
    pub fn check(&self, catalog: &Catalog) -> Result<()> {
        for name in [&self.analyzer, &self.search_analyzer, &self.quote_analyzer] {
            name.as_deref().map(|name| catalog.analyzer(name)).transpose()?;
        }
        self.normalizer.as_deref().map(|name| catalog.normalizer(name)).transpose().map(drop)
    }

    fn search_analyzer_name<'a>(&'a self, catalog: &Catalog) -> &'a str {
        let named = self.search_analyzer.as_deref().or(self.analyzer.as_deref());
        named.unwrap_or(if catalog.defines("default_search") { "default_search" } else { DEFAULT })
    }

    fn quote_analyzer_name<'a>(&'a self, catalog: &Catalog) -> &'a str {
        let names_none = self.analyzer.is_none() && self.search_analyzer.is_none();
        match &self.quote_analyzer {
            Some(name) => name,
            None if names_none && catalog.defines("default_search_quoted") => {
                "default_search_quoted"
            }
            None => self.search_analyzer_name(catalog),
        }
    }
}

/// Only text and completion fields have analyzers.
impl MappedField {
    pub fn index_analyzer(&self, settings: &IndexSettings) -> Result<Option<Arc<Analyzer>>> {
        self.analyzer(self.index_analyzer_name(), settings)
    }

    pub fn search_analyzer(&self, settings: &IndexSettings) -> Result<Option<Arc<Analyzer>>> {
        self.analyzer(self.definition.text.search_analyzer_name(settings.analysis()), settings)
    }

    /// For phrases.
    pub fn quote_analyzer(&self, settings: &IndexSettings) -> Result<Option<Arc<Analyzer>>> {
        self.analyzer(self.definition.text.quote_analyzer_name(settings.analysis()), settings)
    }

    pub fn index_analyzer_name(&self) -> &str {
        self.definition.text.analyzer.as_deref().unwrap_or(DEFAULT)
    }

    pub fn normalizer_name(&self) -> Option<&str> {
        self.definition.text.normalizer.as_deref()
    }

    /// What a keyword's normalizer, or a text field's changes to single characters, make of `text`.
    pub fn normalize(&self, text: &str, settings: &IndexSettings) -> Result<String> {
        let analyzer = match self.normalizer_name() {
            Some(name) => Some(settings.analysis().normalizer(name)?),
            None => self.search_analyzer(settings)?,
        };
        analyzer.map_or_else(|| Ok(text.to_owned()), |analyzer| analyzer.normalize(text))
    }

    /// The empty positions between two values.
    pub fn position_gap(&self, analyzer: &Analyzer) -> u32 {
        self.definition.text.position_gap.unwrap_or(analyzer.position_gap as u32)
    }

    /// Whether the field's length counts in a score.
    pub fn has_norms(&self) -> bool {
        *self.field_type() == FieldType::Text && !self.definition.text.omits_norms
    }

    /// Whether a keyword's rarity counts in a score.
    pub fn uses_similarity(&self) -> bool {
        self.definition.text.uses_similarity
    }

    pub fn has_positions(&self) -> bool {
        *self.field_type() == FieldType::Text
            && self.definition.text.recorded >= Recorded::Positions
    }

    /// Whether the mapping asks for the places of terms in the text, for highlighting.
    pub fn has_offsets(&self) -> bool {
        let text = &self.definition.text;
        text.recorded == Recorded::Offsets
            || text.term_vector.as_ref().is_some_and(|kept| kept.contains("offsets"))
    }

    /// Whether the engine can cut the text by itself, which is much faster.
    pub(super) fn is_standard_text(&self, settings: &IndexSettings) -> bool {
        let (text, name) = (&self.definition.text, self.index_analyzer_name());
        matches!(name, DEFAULT | "standard")
            && !settings.analysis().defines(name)
            && text.position_gap.is_none_or(|gap| gap as usize == POSITION_GAP)
            && text.recorded != Recorded::Docs
    }

    fn analyzer(&self, name: &str, settings: &IndexSettings) -> Result<Option<Arc<Analyzer>>> {
        let is_analysed = matches!(self.field_type(), FieldType::Text | FieldType::Completion);
        is_analysed.then(|| settings.analysis().analyzer(name)).transpose()
    }
}
