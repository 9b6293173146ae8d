//! The `dissect` processor: cuts a text at the fixed parts of a pattern such as `%{a} [%{b}]`.

use indexmap::IndexMap;
use serde::Deserialize;

use super::Document;
use super::pipeline::Processor;
use crate::error::{Error, Result};
use crate::search::Loose;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Dissect {
    field: String,
    pattern: Layout,
    #[serde(default)]
    append_separator: String,
    #[serde(default)]
    ignore_missing: Loose<bool>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Layout {
    source: String,
    lead: String,
    slots: Vec<Slot>,
}

struct Slot {
    name: String,
    role: Role,
    /// Among the slots that are appended to one name.
    order: u32,
    /// What follows it.
    delimiter: String,
    /// `->`: the delimiter may be repeated.
    is_padded: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Plain,
    /// `+`
    Append,
    /// `?`, or no name.
    Skip,
    /// `*` gives the field's name, and the `&` of the same name its value.
    Key,
    Value,
}

impl TryFrom<String> for Layout {
    type Error = Error;

    fn try_from(source: String) -> Result<Layout> {
        let invalid = |why| {
            Error::illegal_argument(format!("Unable to parse pattern: {source} Reason: {why}"))
        };
        let mut parts = source.split("%{");
        let (lead, mut slots) = (parts.next().unwrap_or_default().to_owned(), Vec::new());
        for part in parts {
            let (key, delimiter) =
                part.split_once('}').ok_or_else(|| invalid("a key has no end"))?;
            let (key, is_padded) = key.strip_suffix("->").map_or((key, false), |key| (key, true));
            let (role, name) = match key.split_at_checked(1) {
                Some(("+", name)) => (Role::Append, name),
                Some(("?", name)) => (Role::Skip, name),
                Some(("*", name)) => (Role::Key, name),
                Some(("&", name)) => (Role::Value, name),
                _ => (if key.is_empty() { Role::Skip } else { Role::Plain }, key),
            };
            let ordered = name.rsplit_once('/').filter(|_| role == Role::Append);
            let ordered = ordered.and_then(|(name, order)| Some((name, order.parse().ok()?)));
            let (name, order) = ordered.unwrap_or((name, 0));
            let (name, delimiter) = (name.to_owned(), delimiter.to_owned());
            slots.push(Slot { name, role, order, delimiter, is_padded });
        }
        let count = |role| slots.iter().filter(|slot| slot.role == role).count();
        if slots.len() == count(Role::Skip) || count(Role::Key) != count(Role::Value) {
            return Err(invalid("it needs a key, and a [&] for each [*]"));
        }
        Ok(Layout { source: source.clone(), lead, slots })
    }
}

impl Layout {
    /// The text of each slot.
    fn cut<'a>(&self, text: &'a str) -> Option<Vec<(&Slot, &'a str)>> {
        let (mut rest, mut cut) = (text.strip_prefix(&self.lead)?, Vec::new());
        for (place, slot) in self.slots.iter().enumerate() {
            let (value, after) = match slot.delimiter.as_str() {
                "" if place + 1 == self.slots.len() => (rest, ""),
                delimiter => rest.split_once(delimiter)?,
            };
            let is_padded = slot.is_padded && !slot.delimiter.is_empty();
            rest = if is_padded { after.trim_start_matches(&slot.delimiter) } else { after };
            cut.push((slot, value));
        }
        Some(cut)
    }
}

impl Processor for Dissect {
    fn run(&self, document: &mut Document) -> Result<()> {
        let Some(text) = document.get_text(&self.field, self.ignore_missing.0)? else {
            return Ok(());
        };
        let mut cut = self.pattern.cut(&text).ok_or_else(|| {
            Error::illegal_argument(format!(
                "Unable to find match for dissect pattern: {} against source: {text:.200}",
                self.pattern.source
            ))
        })?;
        cut.sort_by_key(|(slot, _)| slot.order);
        let mut fields = IndexMap::<&str, Vec<&str>>::new();
        for &(slot, text) in &cut {
            match slot.role {
                Role::Plain | Role::Append => fields.entry(&slot.name).or_default().push(text),
                Role::Key => {
                    let values =
                        cut.iter().filter(|(it, _)| it.role == Role::Value && it.name == slot.name);
                    fields.insert(text, values.map(|(_, value)| *value).collect());
                }
                Role::Skip | Role::Value => {}
            }
        }
        let mut fields = fields.into_iter();
        fields.try_for_each(|(path, parts)| {
            document.set_text(path, &parts.join(&self.append_separator))
        })
    }
}
