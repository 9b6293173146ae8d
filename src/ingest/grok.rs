//! The `grok` processor: regular expressions in which `%{NAME:field:type}` stands for a known one.
//!
//! The known ones are Logstash's, as the `grok` crate carries them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Document;
use super::pipeline::Processor;
use super::text::Wanted;
use crate::error::{Error, Result};
use crate::pattern::{MAX_BACKTRACKING, Pattern};
use crate::search::Loose;

/// Of definitions within definitions, which is also what a cycle runs into.
const MAX_DEPTH: usize = 32;
const MAX_EXPANDED_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
#[serde(try_from = "Options")]
pub(super) struct Grok {
    options: Options,
    expressions: Vec<Expression>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    field: String,
    patterns: Vec<String>,
    #[serde(default)]
    pattern_definitions: BTreeMap<String, String>,
    #[serde(default)]
    ignore_missing: Loose<bool>,
    #[serde(default)]
    trace_match: Loose<bool>,
    ecs_compatibility: Option<String>,
}

struct Expression {
    pattern: Pattern,
    /// A group's number, and the field and type of what it captures.
    captures: Vec<(usize, String, Wanted)>,
}

/// Writes a pattern out in full. The group of the `n`th capture is called `cn`, since a field's
/// name may hold dots, and may come twice.
struct Expander<'a> {
    definitions: &'a BTreeMap<String, String>,
    regex: String,
    captures: Vec<(String, Wanted)>,
}

impl TryFrom<Options> for Grok {
    type Error = Error;

    fn try_from(options: Options) -> Result<Grok> {
        if let Some(mode) = options.ecs_compatibility.as_ref().filter(|mode| *mode != "disabled") {
            return Err(Error::unsupported(format!("[ecs_compatibility] [{mode}]")));
        }
        if options.patterns.is_empty() {
            return Err(Error::illegal_argument("[patterns] List of patterns must not be empty"));
        }
        let patterns = options.patterns.iter();
        let expressions =
            patterns.map(|source| Expression::new(source, &options.pattern_definitions));
        Ok(Grok { expressions: expressions.collect::<Result<_>>()?, options })
    }
}

impl Expression {
    fn new(source: &str, definitions: &BTreeMap<String, String>) -> Result<Expression> {
        let mut expander = Expander { definitions, regex: String::new(), captures: Vec::new() };
        expander.expand(source, 0)?;
        let pattern = Pattern::java(&format!("(?m){}", expander.regex), MAX_BACKTRACKING)?;
        let captures =
            expander.captures.into_iter().enumerate().filter_map(|(place, (field, wanted))| {
                Some((pattern.group_named(&format!("c{place}"))?, field, wanted))
            });
        Ok(Expression { captures: captures.collect(), pattern })
    }
}

impl Expander<'_> {
    fn expand(&mut self, mut rest: &str, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH || self.regex.len() > MAX_EXPANDED_BYTES {
            return Err(Error::illegal_argument(
                "a grok pattern refers to itself, or is too large",
            ));
        }
        while let Some(first) = rest.chars().next() {
            let reference = rest.strip_prefix("%{").and_then(|it| it.split_once('}'));
            let group = rest.strip_prefix("(?<").filter(|it| !it.starts_with(['=', '!']));
            if let Some((reference, after)) = reference {
                self.refer(reference, depth)?;
                rest = after;
            } else if let Some((field, after)) = group.and_then(|it| it.split_once('>')) {
                self.open_capture(field)?;
                rest = after;
            } else if let Some(flags) = rest.strip_prefix("(?").and_then(flags_at_start) {
                // Grok's patterns are Ruby's, where this flag lets a dot match a line's end.
                self.regex += &format!("(?{}", flags.replace('m', "s"));
                rest = &rest[2 + flags.len()..];
            } else {
                // An escape is passed on whole.
                let length = rest.ceil_char_boundary(if first == '\\' { 2 } else { 1 });
                self.regex += &rest[..length];
                rest = &rest[length..];
            }
        }
        Ok(())
    }

    fn refer(&mut self, reference: &str, depth: usize) -> Result<()> {
        let (name, field) = reference.split_once(':').unwrap_or((reference, ""));
        let known = || Some(grok::patterns().iter().find(|(known, _)| *known == name)?.1);
        let definition = self.definitions.get(name).map(String::as_str).or_else(known);
        let definition = definition.ok_or_else(|| {
            Error::illegal_argument(format!(
                "Unable to find pattern [{name}] in Grok's pattern dictionary"
            ))
        })?;
        match field {
            "" => self.regex += "(?:",
            field => self.open_capture(field)?,
        }
        self.expand(definition, depth + 1)?;
        self.regex.push(')');
        Ok(())
    }

    fn open_capture(&mut self, field: &str) -> Result<()> {
        let (field, wanted) = field.split_once(':').unwrap_or((field, "string"));
        let wanted = Wanted::deserialize(serde_json::Value::from(wanted))
            .map_err(|_| Error::unsupported(format!("the type [{wanted}] in a grok pattern")))?;
        // Logstash writes `a.b` as `[a][b]`.
        let field = field.replace("][", ".").replace(['[', ']'], "");
        self.regex += &format!("(?<c{}>", self.captures.len());
        self.captures.push((field, wanted));
        Ok(())
    }
}

/// The `im` of `(?im)` or `(?im:...)`.
fn flags_at_start(text: &str) -> Option<&str> {
    let end = text.find(|char| !matches!(char, 'i' | 'm' | 'x' | '-'))?;
    text[end..].starts_with([')', ':']).then_some(&text[..end])
}

impl Processor for Grok {
    fn run(&self, document: &mut Document) -> Result<()> {
        let Options { field, ignore_missing, trace_match, .. } = &self.options;
        let Some(text) = document.get_text(field, ignore_missing.0)? else { return Ok(()) };
        for (place, Expression { pattern, captures }) in self.expressions.iter().enumerate() {
            document.heap.spend_on_text(text.len())?;
            let Some(found) = pattern.find_from(&text, 0)? else { continue };
            let mut filled = BTreeSet::new();
            for (group, field, wanted) in captures {
                let Some(range) = found.group(*group).filter(|_| filled.insert(field)) else {
                    continue;
                };
                document.heap.spend_on_text(range.len())?;
                document.set(field, wanted.read(&text[range])?)?;
            }
            if trace_match.0 {
                document.set_text("_ingest._grok_match_index", &place.to_string())?;
            }
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "Provided Grok expressions do not match field value: [{text:.200}]"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_known_pattern_compiles() {
        let fails = |name| Expression::new(&format!("%{{{name}}}"), &BTreeMap::new()).err();
        let failures =
            grok::patterns().iter().filter_map(|(name, _)| Some((name, fails(name)?.to_string())));
        assert_eq!(failures.collect::<Vec<_>>(), []);
    }
}
