//! Stores a document's values in the fields that the [`Parser`] has found for them.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value;

use super::definition::{FieldDefinition, TokenCount};
use super::parser::Parser;
use super::scalar::{Malformed, Scalar, ScalarKind, preview};
use super::text::Recorded;
use super::{FieldId, FieldType, FieldValue, GeoPoint, MappedField, completion, span};
use crate::analysis::POSITION_GAP;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::IndexSettings;

/// Lucene's limit, kept so that the same documents are accepted.
pub(super) const MAX_TERM_BYTES: usize = 32766;

/// Bounds the sum over all values of their length and a position gap. A token takes at least a
/// byte, so positions fit a `u32`, and `copy_to` and multi-fields cannot multiply without end.
const MAX_WEIGHT: usize = 1 << 30;
/// Terms are held in memory, where plain text is only a range of the source.
const WEIGHT_OF_A_TERM: usize = 32;

impl<'a> Parser<'a> {
    /// Stores a value in a field and in its multi-fields. `None` is `null`.
    pub(super) fn store_scalar(&mut self, id: FieldId, scalar: Option<&Scalar<'a>>) -> Result<()> {
        let mapping = self.mapping;
        let field = mapping.field_by_id(id);
        self.store_or_stand_in(field, scalar)?;
        let mut multi_fields = field.multi_fields.iter();
        multi_fields.try_for_each(|id| self.store_or_stand_in(mapping.field_by_id(*id), scalar))
    }

    /// Stores one point, span or completion. Multi-fields of other types get its text.
    pub(super) fn store_compound(&mut self, field: &'a MappedField, value: &Value) -> Result<()> {
        if value.is_null() {
            return self.store_scalar(field.id, None);
        }
        self.store_tree(field, value)?;
        for multi_field in field.multi_fields.iter().map(|id| self.mapping.field_by_id(*id)) {
            if multi_field.field_type() == field.field_type() {
                self.store_tree(multi_field, value)?;
                continue;
            }
            for text in texts_of(field, value) {
                let scalar = Scalar { kind: ScalarKind::String, text: text.into() };
                self.store_or_stand_in(multi_field, Some(&scalar))?;
            }
        }
        Ok(())
    }

    fn store_or_stand_in(
        &mut self,
        field: &'a MappedField,
        scalar: Option<&Scalar<'a>>,
    ) -> Result<()> {
        let definition = &field.definition;
        if let Some(scalar) = scalar.filter(|_| definition.token_count.is_some()) {
            let count = field.count_tokens(&scalar.text, self.settings)?;
            self.weigh(field, scalar.text.len())?;
            self.rows.add(field.scope, |row| row.add_number(field.id, count.into()));
            return Ok(());
        }
        let coerce = definition.coerce.unwrap_or(self.settings.coerce);
        let empty_is_null = coerce && matches!(definition.field_type, FieldType::Number(_));
        let Some(scalar) = scalar.filter(|scalar| !(empty_is_null && scalar.text.is_empty()))
        else {
            let Some(stand_in) = &definition.null_value else { return Ok(()) };
            return self.store(field, &stand_in.borrowed(), true);
        };
        self.store(field, scalar, coerce)
    }

    fn store(&mut self, field: &'a MappedField, scalar: &Scalar<'a>, coerce: bool) -> Result<()> {
        let (definition, id) = (&field.definition, field.id);
        if definition.field_type.is_compound() {
            return self.store_tree(field, &scalar.text.as_ref().into());
        }
        self.weigh(field, scalar.text.len() + POSITION_GAP + 1)?;
        match definition.convert(scalar, coerce) {
            Ok(FieldValue::Text(text)) if field.is_standard_text(self.settings) => {
                self.rows.add(field.scope, |row| row.add_text(id, text));
            }
            Ok(FieldValue::Text(text)) => self.store_terms(field, text)?,
            Ok(FieldValue::Keyword(text)) if definition.field_type == FieldType::Binary => {
                self.store_binary(field, text)?;
            }
            Ok(FieldValue::Keyword(text)) if definition.is_above_limit(text) => self.ignore(field),
            Ok(FieldValue::Keyword(text)) if definition.text.normalizer.is_some() => {
                self.store_keyword(field, field.normalize(text, self.settings)?.into())?;
            }
            Ok(FieldValue::Keyword(_)) => self.store_keyword(field, scalar.text.clone())?,
            Ok(FieldValue::Number(number)) => {
                self.rows.add(field.scope, |row| row.add_number(id, number));
            }
            Ok(FieldValue::Address(address)) => {
                self.rows.add(field.scope, |row| row.add_address(id, address));
            }
            Err(why) => self.malformed(field, &scalar.text, &why)?,
        }
        Ok(())
    }

    fn store_keyword(&mut self, field: &MappedField, keyword: Cow<'a, str>) -> Result<()> {
        check_term(field, &keyword)?;
        self.rows.add(field.scope, |row| row.add_keyword(field.id, keyword.clone()));
        Ok(())
    }

    fn store_terms(&mut self, field: &MappedField, text: &str) -> Result<()> {
        let analyzer = self.settings.analysis().analyzer(field.index_analyzer_name())?;
        let (tokens, gap) = (analyzer.tokens(text)?, field.position_gap(&analyzer));
        self.weigh(field, tokens.positions() as usize + gap as usize)?;
        for token in tokens.as_slice() {
            check_term(field, &token.text)?;
            self.weigh(field, token.text.len() + WEIGHT_OF_A_TERM)?;
        }
        self.rows.add(field.scope, |row| match field.definition.text.recorded {
            Recorded::Docs => row.terms(field.id).add_distinct(&tokens),
            _ => row.terms(field.id).add(&tokens, gap),
        });
        Ok(())
    }

    fn store_binary(&mut self, field: &'a MappedField, text: &str) -> Result<()> {
        if !field.has_doc_values() && !field.is_stored() {
            return Ok(());
        }
        match STANDARD_NO_PAD.decode(text.trim_end_matches('=')) {
            Ok(_) if !field.has_doc_values() => Ok(()),
            Ok(bytes) => self.store_keyword(field, STANDARD.encode(bytes).into()),
            Err(_) => self.malformed(field, text, "it is not Base64"),
        }
    }

    fn store_tree(&mut self, field: &'a MappedField, value: &Value) -> Result<()> {
        self.weigh(field, WEIGHT_OF_A_TERM)?;
        let stored = match field.field_type() {
            FieldType::GeoPoint => self.store_point(field, value),
            FieldType::Range(ends) => {
                let coerce = field.definition.coerce.unwrap_or(self.settings.coerce);
                span::encode(ends, value, coerce).map(|term| {
                    self.rows
                        .add(field.scope, |row| row.add_keyword(field.id, term.clone().into()));
                })
            }
            _ => return self.store_completions(field, value),
        };
        stored.or_else(|why| self.malformed(field, &value.to_string(), &why))
    }

    fn store_point(&mut self, field: &MappedField, value: &Value) -> Result<(), Malformed> {
        let point = GeoPoint::read(value, field.definition.ignore_z_value != Some(false))?;
        let point =
            if self.ignores_malformed(field) { point.wrapped() } else { point.checked()? };
        self.rows.add(field.scope, |row| row.add_number(field.id, point.encode()));
        Ok(())
    }

    fn store_completions(&mut self, field: &'a MappedField, value: &Value) -> Result<()> {
        let options = field.definition.completion.as_ref().expect("it is a completion field");
        let source = if options.needs_source() { self.source_tree() } else { &Value::Null };
        let completions = match options.read(value, source) {
            Ok(completions) => completions,
            Err(why) => return self.malformed(field, &value.to_string(), &why),
        };
        let analyzer = self.settings.analysis().analyzer(field.index_analyzer_name())?;
        for completion in completions {
            for term in completion.encode(&analyzer, options)? {
                self.weigh(field, term.len() + WEIGHT_OF_A_TERM)?;
                self.store_keyword(field, term.into())?;
            }
        }
        Ok(())
    }

    fn ignores_malformed(&self, field: &MappedField) -> bool {
        let definition = &field.definition;
        definition.can_ignore_malformed()
            && definition.ignore_malformed.unwrap_or(self.settings.ignore_malformed)
    }

    fn malformed(&mut self, field: &'a MappedField, text: &str, why: &str) -> Result<()> {
        if !self.ignores_malformed(field) {
            return Err(unfit_value(&field.name, &field.definition, text, why));
        }
        self.ignore(field);
        Ok(())
    }

    fn ignore(&mut self, field: &'a MappedField) {
        self.rows.add(None, |row| row.add_keyword(FieldId::IGNORED, field.name.as_str().into()));
    }

    fn weigh(&mut self, field: &MappedField, weight: usize) -> Result<()> {
        self.weight += weight;
        if self.weight > MAX_WEIGHT {
            return Err(unfit(&field.name, &field.definition, "the document has too many values"));
        }
        Ok(())
    }
}

impl MappedField {
    /// The value of a `token_count` field.
    pub(super) fn count_tokens(&self, text: &str, settings: &IndexSettings) -> Result<u32> {
        let tokens = settings.analysis().analyzer(self.index_analyzer_name())?.tokens(text)?;
        Ok(match self.definition.token_count {
            Some(TokenCount::Tokens) => {
                tokens.as_slice().chunk_by(|one, next| one.position == next.position).count() as u32
            }
            _ => tokens.positions(),
        })
    }
}

/// A completion's inputs, or a point's geohash.
fn texts_of(field: &MappedField, value: &Value) -> Vec<String> {
    if *field.field_type() == FieldType::GeoPoint {
        return Vec::from_iter(GeoPoint::read(value, true).map(|point| point.wrapped().geohash()));
    }
    completion::inputs(value).into_iter().flatten().map(str::to_owned).collect()
}

fn check_term(field: &MappedField, term: &str) -> Result<()> {
    if term.len() <= MAX_TERM_BYTES {
        return Ok(());
    }
    let why = format!("it is an immense term, above {MAX_TERM_BYTES} bytes: see [ignore_above]");
    Err(unfit_value(&field.name, &field.definition, term, &why))
}

pub(super) fn unfit(name: &str, field: &FieldDefinition, why: &str) -> Error {
    let type_name = field.type_name();
    ErrorKind::DocumentParsing
        .because(format!("failed to parse field [{name}] of type [{type_name}]: {why}"))
}

pub(super) fn unfit_value(name: &str, field: &FieldDefinition, text: &str, why: &str) -> Error {
    unfit(name, field, &format!("{why}. Preview of field's value: '{}'", preview(text)))
}
