//! What the settings of an index and of the cluster share: a table of definitions, and updates
//! that arrive as nested JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::texts::{self, Texts};
use super::units::invalid_value;
use crate::error::{Error, Result};
use crate::wildcard;

/// A prefix is copied for each name under it. One longer than this leads to no known setting.
const MAX_PREFIX_BYTES: usize = 128;
/// These two bound what users can add to the cluster state under names of their own choice.
const MAX_NAME_BYTES: usize = 256;
const MAX_SETTINGS: usize = 2048;

pub(super) struct Definition<S> {
    /// In a family of settings, `*` stands for the part that the user chooses.
    pub name: &'static str,
    pub default: &'static str,
    /// Whether it can change later.
    pub dynamic: bool,
    parser: Parser<S>,
}

/// Parses a value into its field.
enum Parser<S> {
    Single(fn(&mut S, &str) -> Result<()>),
    /// Like `Single`, and an array is kept and shown as one.
    Verbatim(fn(&mut S, &str) -> Result<()>),
    /// Takes the part of the name that `*` stands for, and the value.
    Member(fn(&mut S, &str, &str) -> Result<()>),
    /// Like `Member`, with the values between commas.
    List(fn(&mut S, &str, Vec<String>) -> Result<()>),
    /// Like `List`, and an array is kept and shown as one.
    VerbatimList(fn(&mut S, &str, Vec<String>) -> Result<()>),
}

pub(super) const fn fixed<S>(
    name: &'static str,
    default: &'static str,
    assign: fn(&mut S, &str) -> Result<()>,
) -> Definition<S> {
    Definition { name, default, dynamic: false, parser: Parser::Single(assign) }
}

pub(super) const fn dynamic<S>(
    name: &'static str,
    default: &'static str,
    assign: fn(&mut S, &str) -> Result<()>,
) -> Definition<S> {
    Definition { name, default, dynamic: true, parser: Parser::Single(assign) }
}

/// Dynamic settings that differ in one part of their name, and are unset by default.
pub(super) const fn family<S>(
    name: &'static str,
    assign: fn(&mut S, &str, &str) -> Result<()>,
) -> Definition<S> {
    Definition { name, default: "", dynamic: true, parser: Parser::Member(assign) }
}

/// A dynamic list, or a family of them, that is empty by default.
pub(super) const fn list<S>(
    name: &'static str,
    assign: fn(&mut S, &str, Vec<String>) -> Result<()>,
) -> Definition<S> {
    Definition { name, default: "", dynamic: true, parser: Parser::List(assign) }
}

impl<S> Definition<S> {
    pub const fn keeping_arrays(mut self) -> Definition<S> {
        match self.parser {
            Parser::Single(assign) => self.parser = Parser::Verbatim(assign),
            Parser::List(assign) => self.parser = Parser::VerbatimList(assign),
            Parser::Verbatim(_) | Parser::Member(_) | Parser::VerbatimList(_) => {}
        }
        self
    }

    pub fn is_family(&self) -> bool {
        wildcard::is_pattern(self.name)
    }

    /// The part of `name` that the user chose, if this defines it.
    fn member<'a>(&self, name: &'a str) -> Option<&'a str> {
        let Some((prefix, suffix)) = self.name.split_once('*') else {
            return (self.name == name).then_some("");
        };
        let member = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
        let is_word = |word: &str| !word.is_empty() && !wildcard::is_pattern(word);
        (name.len() <= MAX_NAME_BYTES && member.split('.').all(is_word)).then_some(member)
    }
}

/// Typed fields that are worked out from text.
pub(super) trait Defined: Sized + 'static {
    const DEFINITIONS: &'static [Definition<Self>];
    /// May be left out of a name.
    const PREFIX: &'static str;

    /// A place for the definitions to fill in.
    fn blank() -> Self;

    fn definition(name: &str) -> Result<&'static Definition<Self>> {
        let known = Self::DEFINITIONS.iter().find(|definition| definition.member(name).is_some());
        known.ok_or_else(|| {
            Error::illegal_argument(format!(
                "unknown setting [{name}]: it is misspelled, read-only, or not supported by Keelson"
            ))
        })
    }

    fn assign(&mut self, name: &str, text: &str) -> Result<()> {
        let definition = Self::definition(name)?;
        let member = definition.member(name).unwrap_or_default();
        let assigned = match definition.parser {
            Parser::Member(assign) => assign(self, member, text),
            Parser::Single(assign) | Parser::Verbatim(assign) => assign(self, text),
            Parser::List(assign) | Parser::VerbatimList(assign) => {
                assign(self, member, texts::to_list(text))
            }
        };
        assigned.map_err(|problem| invalid_value(name, texts::shown(text), &problem))
    }

    /// The defaults, overridden by `given`.
    fn parse(given: &Texts) -> Result<Self> {
        if given.len() > MAX_SETTINGS {
            return Err(Error::illegal_argument(format!("at most {MAX_SETTINGS} settings fit")));
        }
        let mut settings = Self::blank();
        for definition in Self::DEFINITIONS {
            if let Parser::Single(assign) | Parser::Verbatim(assign) = definition.parser {
                assign(&mut settings, definition.default)?;
            }
        }
        given.iter().try_for_each(|(name, text)| settings.assign(name, text))?;
        Ok(settings)
    }

    /// The values of the settings that are not `given`.
    fn defaults_beside(given: &Texts) -> Texts {
        (Self::DEFINITIONS.iter())
            .filter(|setting| !setting.is_family() && !given.contains_key(setting.name))
            .map(|setting| (setting.name.to_owned(), setting.default.to_owned()))
            .collect()
    }
}

/// New values for some settings, each of them known and valid by itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Changes {
    /// `None` goes back to the default.
    pub values: BTreeMap<String, Option<String>>,
    /// Patterns of further settings that go back to their defaults.
    resets: Vec<String>,
}

impl Changes {
    /// Takes nested or dotted names.
    pub fn from_json<S: Defined>(members: Map<String, Value>) -> Result<Changes> {
        let mut changes = Changes::default();
        let mut pending: Vec<_> = members.into_iter().rev().collect();
        while let Some((key, value)) = pending.pop() {
            let has_prefix = format!("{key}.").starts_with(S::PREFIX);
            let name = if has_prefix { key.clone() } else { format!("{}{key}", S::PREFIX) };
            match value {
                Value::Object(members) if key.len() <= MAX_PREFIX_BYTES => {
                    let members = members.into_iter().rev();
                    pending.extend(members.map(|(inner, value)| (format!("{key}.{inner}"), value)));
                }
                Value::Null if wildcard::is_pattern(&name) => changes.resets.push(name),
                value => changes.insert::<S>(name, value)?,
            }
            if changes.values.len() + changes.resets.len() > MAX_SETTINGS {
                return Err(Error::illegal_argument(format!(
                    "at most {MAX_SETTINGS} settings can change at once"
                )));
            }
        }
        Ok(changes)
    }

    fn insert<S: Defined>(&mut self, name: String, value: Value) -> Result<()> {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let text = match (&S::definition(&name)?.parser, value) {
            (_, Value::Null) => None,
            (Parser::List(_), Value::Array(items)) => {
                Some(items.iter().map(plain).collect::<Vec<_>>().join(","))
            }
            (Parser::Verbatim(_) | Parser::VerbatimList(_), Value::Array(items)) => {
                Some(texts::from_list(items.iter().map(plain).collect()))
            }
            (_, value) => Some(plain(&value)),
        };
        if let Some(text) = &text {
            S::blank().assign(&name, text)?;
        }
        if self.values.contains_key(&name) {
            return Err(Error::illegal_argument(format!("setting [{name}] is given twice")));
        }
        self.values.insert(name, text);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.resets.is_empty()
    }

    /// Whether it sets or resets a setting whose name starts so.
    pub fn touches(&self, prefix: &str) -> bool {
        self.values.keys().any(|name| name.starts_with(prefix))
            || self.resets.iter().any(|pattern| wildcard::matches(pattern, prefix))
    }

    /// Leaves alone the settings for which `is_kept` holds.
    pub fn applied_to(&self, given: &Texts, is_kept: impl Fn(&str) -> bool) -> Texts {
        let mut given = given.clone();
        let is_reset = |name| self.resets.iter().any(|pattern| wildcard::matches(pattern, name));
        let reset: Vec<_> = given.keys().filter(|name| is_reset(name)).cloned().collect();
        let reset = reset.iter().map(|name| (name, &None));
        for (name, text) in reset.chain(&self.values).filter(|(name, _)| !is_kept(name)) {
            match text {
                Some(text) => given.insert(name.clone(), text.clone()),
                None => given.remove(name),
            };
        }
        given
    }

    /// The settings that get a value.
    pub fn assigned(&self) -> Texts {
        self.values.iter().filter_map(|(name, text)| Some((name.clone(), text.clone()?))).collect()
    }
}
