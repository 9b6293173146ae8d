//! Regular expressions and their matchers.

use std::ops::Range;
use std::sync::Arc;

use super::{Found, count, text};
use crate::pattern::{Match, Pattern, Replacement};
use crate::script::fault::{Outcome, illegal, or_illegal, throw};
use crate::script::heap::{Heap, Object};
use crate::script::machine::Machine;
use crate::script::value::{Handle, Special, Value};

/// What a search costs before its text, since it may backtrack for long.
const SEARCH_STEPS: usize = 1000;

type Groups = Vec<Option<Range<usize>>>;

pub(in crate::script) fn has_match(
    heap: &mut Heap,
    pattern: &Value,
    text: &str,
    is_whole: bool,
) -> Outcome<bool> {
    let Value::Special(pattern) = pattern else { return pattern.is_not("a Pattern") };
    Ok(find(heap, compiled(pattern, is_whole)?, text, 0)?.is_some())
}

pub(super) fn method(
    machine: &mut Machine,
    pattern: &Arc<Special>,
    name: &str,
    arguments: &[Value],
) -> Found {
    let heap = &mut *machine.heap;
    Ok(Some(match (name, arguments) {
        ("matcher", [Value::Text(text)]) => new_matcher(heap, pattern, text, Groups::new())?,
        ("split", [Value::Text(text)]) => {
            heap.spend_steps(SEARCH_STEPS + text.len())?;
            let parts = or_illegal(compiled(pattern, false)?.split(text, false))?;
            heap.new_list(parts.into_iter().map(Value::from).collect())?
        }
        _ => return Ok(None),
    }))
}

pub(super) fn matcher_method(
    machine: &mut Machine,
    matcher: Handle,
    name: &str,
    arguments: &[Value],
) -> Found {
    let heap = &mut *machine.heap;
    let Object::Matcher { pattern, text, groups } = heap.object(matcher) else { return Ok(None) };
    let (special, text, groups) = (pattern.clone(), text.clone(), groups.clone());
    let pattern = compiled(&special, name == "matches")?;
    let group = |number: usize| match groups.get(number) {
        Some(range) => Ok(range.clone()),
        None => throw("IllegalStateException", "no match was found, or it has no such group"),
    };
    let shown = |range: Option<Range<usize>>| Value::from(range.map(|range| &text[range]));
    heap.spend_on_text(text.len())?;
    Ok(Some(match (name, arguments) {
        ("find" | "matches", []) => {
            let last = groups.first().cloned().flatten().filter(|_| name == "find");
            let found = find(heap, pattern, &text, last.map_or(0, |last| after(&text, &last)))?;
            let (is_found, groups) = (found.is_some(), found.map(|it| it.groups()));
            *heap.object(matcher) =
                Object::Matcher { pattern: special, text, groups: groups.unwrap_or_default() };
            is_found.into()
        }
        ("group", []) => shown(group(0)?),
        ("group", [Value::Int(number @ 0..)]) => shown(group(*number as usize)?),
        ("namedGroup", [Value::Text(name)]) => {
            shown(group(pattern.group_named(name).unwrap_or(usize::MAX))?)
        }
        ("groupCount", []) => count(pattern.groups() - 1),
        ("start", []) => count(text::units(&text[..group(0)?.unwrap_or_default().start])),
        ("end", []) => count(text::units(&text[..group(0)?.unwrap_or_default().end])),
        ("replaceAll" | "replaceFirst", [Value::Text(template)]) => {
            let Some(replacement) = Replacement::parse(template, pattern) else {
                return illegal("the replacement names a group that the pattern lacks");
            };
            heap.spend_steps(SEARCH_STEPS + text.len())?;
            let most = if name == "replaceAll" { usize::MAX } else { 1 };
            heap.new_text(&or_illegal(replacement.apply(pattern, &text, most))?)?
        }
        _ => return Ok(None),
    }))
}

/// `String.replaceAll`, which takes a function from a matcher to its replacement.
pub(super) fn replace_by(
    machine: &mut Machine,
    pattern: &Value,
    text: &str,
    function: &Value,
    replaces_all: bool,
) -> Outcome<Value> {
    let Value::Special(special) = pattern else { return pattern.is_not("a Pattern") };
    let (pattern, shared) = (compiled(special, false)?, Arc::from(text));
    let (mut replaced, mut copied, mut from) = (String::new(), 0, 0);
    while let Some(found) = find(machine.heap, pattern, text, from)? {
        let matcher = new_matcher(machine.heap, special, &shared, found.groups())?;
        let replacement = machine.invoke(function, &[matcher])?;
        machine.heap.spend_on_text(replacement.text()?.len())?;
        replaced.extend([&text[copied..found.range().start], replacement.text()?]);
        (copied, from) = (found.range().end, after(text, &found.range()));
        if !replaces_all {
            break;
        }
    }
    machine.heap.new_text(&(replaced + &text[copied..]))
}

fn new_matcher(
    heap: &mut Heap,
    pattern: &Arc<Special>,
    text: &Arc<str>,
    groups: Groups,
) -> Outcome<Value> {
    heap.new_object(Object::Matcher { pattern: pattern.clone(), text: text.clone(), groups })
}

fn compiled(pattern: &Special, is_whole: bool) -> Outcome<&Pattern> {
    match pattern {
        Special::Pattern { anywhere, whole } => Ok(if is_whole { whole } else { anywhere }),
        _ => throw("ClassCastException", "a regular expression is needed"),
    }
}

fn find<'a>(
    heap: &mut Heap,
    pattern: &Pattern,
    text: &'a str,
    from: usize,
) -> Outcome<Option<Match<'a>>> {
    heap.spend_steps(SEARCH_STEPS + text.len() / 64)?;
    let found = or_illegal(pattern.find_from(text, from))?;
    let end = found.as_ref().map_or(text.len(), |found| found.range().end);
    heap.spend_steps(end.saturating_sub(from) / 4).map(|()| found)
}

/// Where to search on. An empty match must not be found again.
fn after(text: &str, found: &Range<usize>) -> usize {
    let next = text[found.end..].chars().next().map_or(1, char::len_utf8);
    found.end + if found.is_empty() { next } else { 0 }
}
