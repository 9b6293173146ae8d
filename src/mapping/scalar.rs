//! A JSON string, number or boolean, before a field gives it a type.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Why a value does not fit a type. The caller adds the field and the value.
pub(super) type Malformed = Cow<'static, str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ScalarKind {
    String,
    Number,
    Boolean,
}

/// Numbers keep their spelling: `1.50` is another keyword than `1.5`, and a `long` has more digits
/// than a float would keep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Scalar<'a> {
    pub kind: ScalarKind,
    pub text: Cow<'a, str>,
}

impl<'a> Scalar<'a> {
    pub fn from_json(value: &'a Value) -> Option<Scalar<'a>> {
        let (kind, text) = match value {
            Value::String(text) => (ScalarKind::String, text.into()),
            Value::Number(number) => (ScalarKind::Number, number.to_string().into()),
            Value::Bool(boolean) => (ScalarKind::Boolean, boolean.to_string().into()),
            Value::Null | Value::Array(_) | Value::Object(_) => return None,
        };
        Some(Scalar { kind, text })
    }

    pub fn borrowed(&self) -> Scalar<'_> {
        Scalar { kind: self.kind, text: Cow::Borrowed(&self.text) }
    }

    pub fn into_owned(self) -> Scalar<'static> {
        Scalar { kind: self.kind, text: Cow::Owned(self.text.into_owned()) }
    }

    pub fn to_boolean(&self) -> Result<bool, Malformed> {
        self.text.parse().map_err(|_| "only [true] or [false] are allowed".into())
    }
}

/// The start of a user's text, short enough for an error message.
pub(super) fn preview(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}
