//! The JSON of a search's suggestions.

use super::response::{Style, Writer, write_hit_members};
use crate::search::suggest::{Choice, Detail, Entry, Suggestion, Suggestions};

/// Writes the object under `suggest`.
pub(super) fn write(json: &mut Writer, suggestions: &Suggestions, style: Style) {
    json.raw("{");
    for (index, (name, Suggestion { kind, entries })) in suggestions.0.iter().enumerate() {
        let key = if style.typed_keys { &format!("{kind}#{name}") } else { name };
        json.raw(if index == 0 { "" } else { "," }).value(key).raw(":");
        json.array(entries, |json, entry| write_entry(json, entry, style));
    }
    json.raw("}");
}

fn write_entry(json: &mut Writer, entry: &Entry, style: Style) {
    json.raw(r#"{"text":"#).value(&entry.text);
    json.raw(r#","offset":"#).value(&entry.offset).raw(r#","length":"#).value(&entry.length);
    json.raw(r#","options":"#).array(&entry.choices, |json, it| write_choice(json, it, style));
    json.raw("}");
}

fn write_choice(json: &mut Writer, Choice { text, score, detail }: &Choice, style: Style) {
    json.raw(r#"{"text":"#).value(text);
    match detail {
        Detail::Term { doc_freq } => {
            json.raw(r#","score":"#).value(score).raw(r#","freq":"#).value(doc_freq);
        }
        Detail::Phrase { highlighted } => {
            if let Some(highlighted) = highlighted {
                json.raw(r#","highlighted":"#).value(highlighted);
            }
            json.raw(r#","score":"#).value(score);
        }
        Detail::Completion { hit, contexts } => {
            write_hit_members(json.raw(","), hit, style);
            if !contexts.is_empty() {
                json.raw(r#","contexts":"#).value(contexts);
            }
        }
    }
    json.raw("}");
}
