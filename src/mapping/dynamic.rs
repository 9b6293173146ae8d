//! Guesses the type of a new field from its first value.

use super::date::DateFormat;
use super::definition::{FieldDefinition, RootDefinition};
use super::scalar::{Scalar, ScalarKind};
use super::{FieldType, NumberType};

/// What a string is tried as, and the format that the field then gets.
const DEFAULT_DATE_FORMATS: [&str; 2] =
    [DateFormat::DEFAULT, "yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis"];

pub(super) fn guess_field(scalar: &Scalar<'_>, root: &RootDefinition) -> FieldDefinition {
    let number = |number| FieldDefinition::new(FieldType::Number(number));
    let text = scalar.text.as_ref();
    match scalar.kind {
        ScalarKind::Boolean => FieldDefinition::new(FieldType::Boolean),
        ScalarKind::Number if text.contains(['.', 'e', 'E']) => number(NumberType::Float),
        ScalarKind::Number => number(NumberType::Long),
        // A string of digits would pass for a year or an epoch, but is never taken as a date.
        ScalarKind::String if text.trim_ascii().parse().is_ok_and(f64::is_finite) => {
            match root.numeric_detection {
                Some(true) if text.parse::<i64>().is_ok() => number(NumberType::Long),
                Some(true) => number(NumberType::Float),
                _ => FieldDefinition::new(FieldType::Text),
            }
        }
        ScalarKind::String => {
            guess_date(text, root).unwrap_or_else(|| FieldDefinition::new(FieldType::Text))
        }
    }
}

/// The multi-field `keyword` that every guessed text field gets.
pub(super) fn keyword_of_text() -> FieldDefinition {
    FieldDefinition { ignore_above: Some(256), ..FieldDefinition::new(FieldType::Keyword) }
}

fn guess_date(text: &str, root: &RootDefinition) -> Option<FieldDefinition> {
    if root.date_detection == Some(false) {
        return None;
    }
    let fits = |format: &DateFormat| format.parse(text).is_ok();
    let format = match &root.dynamic_date_formats {
        Some(formats) => formats.iter().find(|format| fits(format))?.clone(),
        None => DEFAULT_DATE_FORMATS.into_iter().flat_map(DateFormat::new).find(fits)?,
    };
    // OpenSearch notes which of several guessed formats it prints with.
    let print_format = format.first_of_several().filter(|_| format != DateFormat::default());
    Some(FieldDefinition { print_format, ..FieldDefinition::new(FieldType::Date(format)) })
}
