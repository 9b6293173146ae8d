//! `String` and `StringBuilder`. As in Java, places count UTF-16 units.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Found, count, patterns};
use crate::platform::random;
use crate::script::fault::{Outcome, illegal, or_illegal, throw};
use crate::script::heap::{Heap, Object};
use crate::script::machine::Machine;
use crate::script::value::Special;
use crate::script::value::{Handle, Value};

/// These locales all treat text as the root does.
pub(super) fn constant(class: &str, name: &str) -> Option<Value> {
    let is_plain = class == "Locale" && matches!(name, "ROOT" | "ENGLISH" | "US" | "UK");
    is_plain.then(|| Special::Named("", 0).into())
}

pub(super) fn call(machine: &mut Machine, class: &str, name: &str, arguments: &[Value]) -> Found {
    let heap = &mut *machine.heap;
    Ok(Some(match (class, name, arguments) {
        ("String", "valueOf" | "new", [value]) => Value::Text(heap.display(value)?),
        ("String", "join", [separator, items]) => join(heap, separator.text()?, items)?,
        ("String", "format", [template, values]) => format(heap, template.text()?, values)?,
        ("UUID", "randomUUID", []) => {
            let bytes = std::array::from_fn(|_| random::below(256) as u8);
            uuid::Builder::from_random_bytes(bytes).into_uuid().to_string().as_str().into()
        }
        ("StringBuilder", "new", [] | [Value::Int(_)]) => {
            heap.new_object(Object::Builder(String::new()))?
        }
        ("StringBuilder", "new", [Value::Text(text)]) => {
            heap.spend_on_text(text.len())?;
            heap.new_object(Object::Builder(text.to_string()))?
        }
        _ => return Ok(None),
    }))
}

/// With `%s`, `%d` and `%f`, each with a width that may start with 0, and the last with a precision.
fn format(heap: &mut Heap, template: &str, values: &Value) -> Outcome<Value> {
    let (mut values, mut text, mut rest) =
        (heap.items(values)?.into_iter(), String::new(), template);
    while let Some((before, after)) = rest.split_once('%') {
        let end =
            after.find(|char: char| !char.is_ascii_digit() && char != '.').unwrap_or(after.len());
        let (width, precision) = after[..end].split_once('.').unwrap_or((&after[..end], "6"));
        let (is_zeroed, width) =
            (width.starts_with('0'), or_illegal(format!("0{width}").parse::<u8>())?.into());
        let precision = or_illegal(precision.parse::<u8>())?.into();
        let mut next = || values.next().map_or_else(|| illegal("the format needs more values"), Ok);
        let part = match after[end..].chars().next() {
            Some('%') => "%".to_owned(),
            Some('s') => format!("{:>width$}", heap.display(&next()?)?),
            Some('d') if is_zeroed => format!("{:0width$}", next()?.long()?),
            Some('d') => format!("{:width$}", next()?.long()?),
            Some('f') if !is_zeroed => {
                // Java rounds a half up, and not to the even digit.
                let number = next()?.double()?;
                format!(
                    "{:width$.precision$}",
                    if number < 0.0 { number.next_down() } else { number.next_up() }
                )
            }
            _ => return illegal(format!("Keelson does not support the format [{template:.200}]")),
        };
        heap.spend_on_text(text.len() + part.len())?;
        text.extend([before, &part]);
        rest = &after[end + 1..];
    }
    heap.new_text(&(text + rest))
}

pub(super) fn join(heap: &mut Heap, separator: &str, items: &Value) -> Outcome<Value> {
    let items = heap.items(items)?;
    let parts = items.iter().map(|item| heap.display(item)).collect::<Outcome<Vec<_>>>()?;
    heap.spend_on_text(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(parts.join(separator).as_str().into())
}

pub(super) fn method(machine: &mut Machine, text: &str, name: &str, arguments: &[Value]) -> Found {
    if let ("replaceAll" | "replaceFirst", [pattern @ Value::Special(_), function]) =
        (name, arguments)
    {
        return patterns::replace_by(machine, pattern, text, function, name == "replaceAll")
            .map(Some);
    }
    let heap = &mut *machine.heap;
    // Telling that a text is ASCII is all that these cost, and is much quicker than a copy.
    let is_quick = matches!(name, "length" | "isEmpty" | "charAt") && text.is_ascii();
    heap.spend_on_text(if is_quick { text.len() / 16 } else { text.len() })?;
    Ok(Some(match (name, arguments) {
        ("length", []) => count(units(text)),
        ("isEmpty", []) => text.is_empty().into(),
        ("isBlank", []) => text.trim().is_empty().into(),
        ("toUpperCase", [] | [Value::Special(_)]) => text.to_uppercase().as_str().into(),
        ("toLowerCase", [] | [Value::Special(_)]) => text.to_lowercase().as_str().into(),
        ("trim", []) => text.trim_matches(|char| char <= ' ').into(),
        ("strip", []) => text.trim().into(),
        ("hashCode", []) => Value::Int(
            text.encode_utf16()
                .fold(0, |hash: i32, it| hash.wrapping_mul(31).wrapping_add(it.into())),
        ),
        ("toCharArray", []) => {
            heap.spend_steps(text.len())?;
            heap.new_list(text.chars().map(Value::Char).collect())?
        }
        ("encodeBase64", []) => heap.new_text(&STANDARD.encode(text))?,
        ("decodeBase64", []) => {
            (&*String::from_utf8_lossy(&or_illegal(STANDARD.decode(text))?)).into()
        }
        ("charAt", [place]) => match text[byte_at(text, place.long()?)?..].chars().next() {
            Some(char) => Value::Char(char),
            None => return out_of_range(place.long()?),
        },
        ("substring", [start]) => text[byte_at(text, start.long()?)?..].into(),
        ("substring", [start, end]) => {
            match text.get(byte_at(text, start.long()?)?..byte_at(text, end.long()?)?) {
                Some(part) => part.into(),
                None => return out_of_range(start.long()?),
            }
        }
        ("repeat", [times]) => {
            let times = or_illegal(usize::try_from(times.long()?))?;
            heap.spend_on_text(text.len().saturating_mul(times))?;
            text.repeat(times).as_str().into()
        }
        ("replace", [old, new]) => {
            let (old, new) = (heap.display(old)?, heap.display(new)?);
            heap.spend_on_text(text.matches(&*old).count().saturating_mul(new.len()))?;
            text.replace(&*old, &new).as_str().into()
        }
        ("splitOnToken", [token]) => split(heap, text, token.text()?, usize::MAX)?,
        ("splitOnToken", [token, most]) => {
            let most = usize::try_from(most.long()?).ok().filter(|most| *most > 0);
            split(heap, text, token.text()?, most.unwrap_or(usize::MAX))?
        }
        (_, [other @ (Value::Text(_) | Value::Char(_)), rest @ ..]) => {
            let other = heap.display(other)?;
            heap.spend_on_text(other.len())?;
            return with_other(text, name, &other, rest);
        }
        ("equalsIgnoreCase", [Value::Null]) => false.into(),
        _ => return Ok(None),
    }))
}

fn with_other(text: &str, name: &str, other: &str, rest: &[Value]) -> Found {
    let place = |byte: Option<usize>| byte.map_or(Value::Int(-1), |it| count(units(&text[..it])));
    Ok(Some(match (name, rest) {
        ("contains", []) => text.contains(other).into(),
        ("startsWith", []) => text.starts_with(other).into(),
        ("endsWith", []) => text.ends_with(other).into(),
        ("concat", []) => [text, other].concat().as_str().into(),
        ("equalsIgnoreCase", []) => (text.to_lowercase() == other.to_lowercase()).into(),
        ("compareTo", []) => difference(text, other),
        ("compareToIgnoreCase", []) => difference(&text.to_lowercase(), &other.to_lowercase()),
        ("indexOf", []) => place(text.find(other)),
        ("lastIndexOf", []) => place(text.rfind(other)),
        ("indexOf", [from]) => {
            let from = byte_at(text, from.long()?.clamp(0, units(text) as i64))?;
            place(text[from..].find(other).map(|byte| from + byte))
        }
        _ => return Ok(None),
    }))
}

pub(super) fn builder_method(
    machine: &mut Machine,
    builder: Handle,
    name: &str,
    arguments: &[Value],
) -> Found {
    let (heap, itself) = (&mut *machine.heap, Value::Object(builder));
    let ("append", [value]) = (name, arguments) else {
        let text = heap.display(&itself)?;
        let reads = matches!(name, "length" | "charAt" | "substring" | "indexOf");
        return if reads { method(machine, &text, name, arguments) } else { Ok(None) };
    };
    let added = heap.display(value)?;
    heap.spend_bytes(2 * added.len())?;
    if let Object::Builder(text) = heap.object(builder) {
        text.push_str(&added);
    }
    Ok(Some(itself))
}

fn split(heap: &mut Heap, text: &str, token: &str, most: usize) -> Outcome<Value> {
    if token.is_empty() {
        return illegal("cannot split on an empty token");
    }
    heap.spend_steps(text.matches(token).count())?;
    heap.new_list(text.splitn(most, token).map(Value::from).collect())
}

/// That of the first units that differ, or else of the lengths.
fn difference(left: &str, right: &str) -> Value {
    let mut pairs = left.encode_utf16().zip(right.encode_utf16());
    let first = pairs.find(|(left, right)| left != right);
    let lengths = || units(left) as i32 - units(right) as i32;
    Value::Int(first.map_or_else(lengths, |(left, right)| i32::from(left) - i32::from(right)))
}

pub(super) fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// A place within a pair of surrogates counts as that after it.
fn byte_at(text: &str, place: i64) -> Outcome<usize> {
    if let Ok(byte) = usize::try_from(place)
        && text.get(..byte).is_some_and(str::is_ascii)
    {
        return Ok(byte);
    }
    let mut passed = 0;
    for (byte, char) in text.char_indices().chain([(text.len(), ' ')]) {
        if (0..=passed).contains(&place) {
            return Ok(byte);
        }
        passed += char.len_utf16() as i64;
    }
    out_of_range(place)
}

fn out_of_range<T>(place: i64) -> Outcome<T> {
    throw("StringIndexOutOfBoundsException", format!("index [{place}] is outside of the string"))
}
