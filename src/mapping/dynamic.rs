//! Guesses the type of a new field from its first value.

use std::sync::LazyLock;

use super::date::DateFormat;
use super::definition::{FieldDefinition, RootDefinition};
use super::scalar::{Scalar, ScalarKind};
use super::{FieldType, NumberType, Resolution::Millis};

/// What a string is tried as, and the format that the field then gets.
static DEFAULT_DATE_FORMATS: LazyLock<[DateFormat; 2]> = LazyLock::new(|| {
    let slashed = DateFormat::new("yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis");
    [DateFormat::default(), slashed.expect("the format is valid")]
});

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
    let formats = root.dynamic_date_formats.as_deref().unwrap_or(&*DEFAULT_DATE_FORMATS);
    let format = formats.iter().find(|format| format.parse(text, Millis).is_ok())?.clone();
    // OpenSearch notes which of several guessed formats it prints with.
    let print_format = if format.is_default_for(Millis) { None } else { format.first_of_several() };
    Some(FieldDefinition { print_format, ..FieldDefinition::new(FieldType::Date(format, Millis)) })
}
