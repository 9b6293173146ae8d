//! Settings as they are stored: text by name.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Values by the full, dotted names of their settings.
pub(crate) type Texts = BTreeMap<String, String>;

/// Starts a value that is a list, in JSON. Commas would not do, as a synonym rule has its own.
const LIST_MARK: char = '\0';

pub(super) fn from_list(items: Vec<String>) -> String {
    format!("{LIST_MARK}{}", Value::from(items))
}

/// A list, or the parts of a single value between its commas.
pub(super) fn to_list(text: &str) -> Vec<String> {
    as_list(text).unwrap_or_else(|| {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(str::to_owned).collect()
    })
}

/// For a message.
pub(super) fn shown(text: &str) -> &str {
    text.strip_prefix(LIST_MARK).unwrap_or(text)
}

fn as_list(text: &str) -> Option<Vec<String>> {
    serde_json::from_str(text.strip_prefix(LIST_MARK)?).ok()
}

/// Unless `flat`, each dot in a name opens an object.
pub(crate) fn settings_json(settings: Texts, flat: bool) -> Value {
    let mut tree = json!({});
    for (name, text) in settings {
        let (mut branch, mut rest) = (&mut tree, name.as_str());
        // Where `zone` has a value, `zone.row` comes after it and keeps its dot.
        while let Some((key, inner)) = rest.split_once('.')
            && !flat
            && branch.get(key).is_none_or(Value::is_object)
        {
            (branch, rest) = (&mut branch[key], inner);
        }
        branch[rest] = as_list(&text).map_or_else(|| text.into(), Value::from);
    }
    tree
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_continues_another_keeps_its_dot() {
        let settings = ["a.zone", "a.zone.row", "a.rack.row"].map(|name| (name.into(), "1".into()));
        let expected = json!({"a": {"rack": {"row": "1"}, "zone": "1", "zone.row": "1"}});
        assert_eq!(settings_json(settings.into(), false), expected);
    }
}
