//! Lists, which stand in for arrays and streams too.

use std::cmp::Ordering;

use super::{Found, count, maps, text};
use crate::mapping::GeoPoint;
use crate::script::fault::{Outcome, throw};
use crate::script::heap::Object;
use crate::script::machine::Machine;
use crate::script::operators::Operator;
use crate::script::value::{Collector, Handle, Special, Value};

pub(super) fn call(machine: &mut Machine, class: &str, name: &str, arguments: &[Value]) -> Found {
    let heap = &mut *machine.heap;
    let collector = |kind| Value::from(Special::Collector(kind));
    Ok(Some(match (class, name, arguments) {
        ("ArrayList" | "LinkedList", "new", [] | [Value::Int(_)])
        | ("Collections", "emptyList", []) => heap.new_list(Vec::new())?,
        ("ArrayList" | "LinkedList", "new", [items]) | ("Arrays", "asList" | "stream", [items]) => {
            let items = heap.items(items)?;
            heap.new_list(items)?
        }
        ("Collections", "singletonList", [item]) => heap.new_list(vec![item.clone()])?,
        ("Collections" | "Arrays", "sort", [list]) => {
            machine.method(list, "sort", &[Value::Null])?
        }
        ("Collections", "sort", [list, order]) => {
            machine.method(list, "sort", std::slice::from_ref(order))?
        }
        ("Collections", "reverse", [Value::List(list)]) => {
            heap.spend_steps(heap.list(*list).len())?;
            heap.list_mut(*list, 0)?.reverse();
            Value::Null
        }
        ("Collections", "max" | "min", [items]) => {
            let items = heap.items(items)?;
            let mut items = sorted(machine, items, &Value::Null)?.into_iter();
            let found = if name == "max" { items.next_back() } else { items.next() };
            found.map_or_else(|| throw("NoSuchElementException", "it is empty"), Ok)?
        }
        ("Collectors", "toList", []) => collector(Collector::List),
        ("Collectors", "toSet", []) => collector(Collector::Set),
        ("Collectors", "joining", []) => collector(Collector::Joined("".into())),
        ("Collectors", "joining", [Value::Text(glue)]) => {
            collector(Collector::Joined(glue.clone()))
        }
        _ => return Ok(None),
    }))
}

pub(super) fn method(machine: &mut Machine, it: &Value, name: &str, arguments: &[Value]) -> Found {
    let (Value::List(list) | Value::View(list)) = *it else { return Ok(None) };
    let items = machine.heap.list(list);
    Ok(Some(match (it, name, arguments) {
        (_, "size" | "getLength", []) => count(items.len()),
        (_, "isEmpty", []) => items.is_empty().into(),
        (_, "get", [index]) => items[place(index, items.len())?].clone(),
        (Value::View(_), "getValue" | "getDate", []) => first(items)?.clone(),
        (Value::View(_), "getValues", []) => it.clone(),
        (Value::View(_), "getLat" | "getLon", []) => {
            let point = first(items)?.clone();
            machine.method(&point, name, &[])?
        }
        (Value::View(_), "arcDistance", [lat, lon]) => {
            let Some(Special::Point(point)) = first(items)?.special() else { return Ok(None) };
            Value::Double(point.meters_to(GeoPoint { lat: lat.double()?, lon: lon.double()? }))
        }
        (_, "iterator", []) => {
            let is_fixed = matches!(it, Value::View(_));
            machine.heap.new_object(Object::Iterator { list, next: 0, is_fixed })?
        }
        (Value::View(_), "removeIf" | "removeAll" | "retainAll", [argument]) => {
            return maps::remove_through(machine, list, name, argument);
        }
        (Value::View(_), ..) => return of_collection(machine, it, name, arguments),
        _ => match change(machine, list, name, arguments)? {
            Some(result) => result,
            None => return of_collection(machine, it, name, arguments),
        },
    }))
}

fn first(values: &[Value]) -> Outcome<&Value> {
    let advice = "A document doesn't have a value for a field! \
                  Use doc[<field>].size()==0 to check if a document is missing a field!";
    values.first().map_or_else(|| throw("IllegalStateException", advice), Ok)
}

fn change(machine: &mut Machine, list: Handle, name: &str, arguments: &[Value]) -> Found {
    let heap = &mut *machine.heap;
    let length = heap.list(list).len();
    Ok(Some(match (name, arguments) {
        ("add", [item]) => {
            heap.list_mut(list, 1)?.push(item.clone());
            true.into()
        }
        ("add", [index, item]) => {
            heap.spend_steps(length / 8)?;
            heap.list_mut(list, 1)?.insert(place(index, length + 1)?, item.clone());
            Value::Null
        }
        ("addAll", [others]) => {
            let others = heap.items(others)?;
            heap.list_mut(list, others.len())?.extend_from_slice(&others);
            (!others.is_empty()).into()
        }
        ("set", [index, item]) => {
            std::mem::replace(&mut heap.list_mut(list, 0)?[place(index, length)?], item.clone())
        }
        ("remove", [index]) => {
            heap.spend_steps(length / 8)?;
            heap.list_mut(list, 0)?.remove(place(index, length)?)
        }
        ("clear" | "sort" | "replaceAll" | "removeIf" | "removeAll" | "retainAll", [] | [_]) => {
            let items = heap.items(&Value::List(list))?;
            let kept = match (name, arguments) {
                ("clear", []) => Vec::new(),
                ("sort", [order]) => sorted(machine, items, order)?,
                ("replaceAll", [function]) => mapped(machine, items, function)?,
                (_, [argument]) => remaining(machine, items, name, argument)?,
                _ => return Ok(None),
            };
            let has_shrunk = kept.len() < length;
            *machine.heap.list_mut(list, 0)? = kept;
            has_shrunk.into()
        }
        _ => return Ok(None),
    }))
}

/// What `removeIf`, `removeAll` or `retainAll` leaves.
pub(super) fn remaining(
    machine: &mut Machine,
    items: Vec<Value>,
    name: &str,
    argument: &Value,
) -> Outcome<Vec<Value>> {
    let others = others(machine, name, argument)?;
    filtered(machine, items, &|machine, item| stays(machine, item, name, argument, &others))
}

pub(super) fn others(machine: &mut Machine, name: &str, argument: &Value) -> Outcome<Vec<Value>> {
    if name == "removeIf" { Ok(Vec::new()) } else { machine.heap.items(argument) }
}

pub(super) fn stays(
    machine: &mut Machine,
    item: &Value,
    name: &str,
    argument: &Value,
    others: &[Value],
) -> Outcome<bool> {
    match name {
        "removeIf" => Ok(!passes(machine, argument, item)?),
        _ => Ok(position(machine, others, item)?.is_some() == (name == "retainAll")),
    }
}

/// What a list and a set have in common, and all of a stream.
pub(super) fn of_collection(
    machine: &mut Machine,
    it: &Value,
    name: &str,
    arguments: &[Value],
) -> Found {
    let mut items = machine.heap.items(it)?;
    let length = items.len();
    let or_minus_one = |place: Option<usize>| place.map_or(Value::Int(-1), count);
    let produced = match (name, arguments) {
        ("contains", [item]) => return Ok(Some(position(machine, &items, item)?.is_some().into())),
        ("indexOf", [item]) => return Ok(Some(or_minus_one(position(machine, &items, item)?))),
        ("lastIndexOf", [item]) => {
            items.reverse();
            let from_end = position(machine, &items, item)?;
            return Ok(Some(or_minus_one(from_end.map(|place| length - 1 - place))));
        }
        ("containsAll", [others]) => {
            let others = machine.heap.items(others)?;
            return Ok(Some(remaining(machine, others, "removeAll", it)?.is_empty().into()));
        }
        ("stream" | "toArray" | "toList" | "asList" | "boxed" | "clone", []) => items,
        ("subList", [start, end]) => {
            let end = place(end, length + 1)?;
            // A copy, so a change to it must fail rather than be lost.
            let part = items[place(start, end + 1)?..end].to_vec();
            return machine.heap.hold_list(part).map(|list| Some(Value::View(list)));
        }
        ("limit", [most]) => items.into_iter().take(most.long()?.max(0) as usize).collect(),
        ("skip", [many]) => items.into_iter().skip(many.long()?.max(0) as usize).collect(),
        ("sorted", [] | [_]) => sorted(machine, items, arguments.first().unwrap_or(&Value::Null))?,
        ("filter" | "findAll", [test]) => {
            filtered(machine, items, &|machine, item| passes(machine, test, item))?
        }
        ("map" | "mapToInt" | "mapToLong" | "mapToDouble", [function])
        | ("collect", [function @ Value::Object(_)]) => mapped(machine, items, function)?,
        ("distinct", []) => {
            let mut seen = Vec::new();
            for item in items {
                if position(machine, &seen, &item)?.is_none() {
                    seen.push(item);
                }
            }
            seen
        }
        _ => return summarise(machine, it, items, name, arguments),
    };
    machine.heap.new_list(produced).map(Some)
}

fn summarise(
    machine: &mut Machine,
    it: &Value,
    items: Vec<Value>,
    name: &str,
    arguments: &[Value],
) -> Found {
    Ok(Some(match (name, arguments) {
        ("count", []) => Value::Long(items.len() as i64),
        ("sum", []) => {
            items.iter().try_fold(Value::Int(0), |sum, item| Operator::Add.calculate(&sum, item))?
        }
        ("average", []) => {
            let sum = items.iter().try_fold(0.0, |sum, item| item.double().map(|it| sum + it))?;
            optional(machine, (!items.is_empty()).then(|| Value::Double(sum / items.len() as f64)))?
        }
        ("findFirst" | "findAny", []) => optional(machine, items.into_iter().next())?,
        ("min" | "max", [] | [_]) => {
            let mut items =
                sorted(machine, items, arguments.first().unwrap_or(&Value::Null))?.into_iter();
            optional(machine, if name == "max" { items.next_back() } else { items.next() })?
        }
        ("reduce", [start, function]) => items
            .into_iter()
            .try_fold(start.clone(), |sum, item| machine.invoke(function, &[sum, item]))?,
        ("join", [glue]) => text::join(machine.heap, glue.text()?, it)?,
        ("forEach" | "each", [function]) => {
            mapped(machine, items, function).map(|_| Value::Null)?
        }
        ("anyMatch" | "any" | "noneMatch" | "allMatch" | "every" | "find", [test]) => {
            let sought = !matches!(name, "allMatch" | "every");
            let mut found = None;
            for item in items {
                if passes(machine, test, &item)? == sought {
                    found = Some(item);
                    break;
                }
            }
            match name {
                "find" => found.into(),
                "anyMatch" | "any" => found.is_some().into(),
                _ => found.is_none().into(),
            }
        }
        ("collect", [collector]) => match collector.special() {
            Some(Special::Collector(Collector::List)) => machine.heap.new_list(items)?,
            Some(Special::Collector(Collector::Set)) => maps::new_set(machine.heap, &items)?,
            Some(Special::Collector(Collector::Joined(glue))) => {
                text::join(machine.heap, glue, it)?
            }
            _ => return Ok(None),
        },
        _ => return Ok(None),
    }))
}

fn optional(machine: &mut Machine, content: Option<Value>) -> Outcome<Value> {
    machine.heap.new_object(Object::Optional(content))
}

pub(super) fn optional_method(content: Option<Value>, name: &str, arguments: &[Value]) -> Found {
    Ok(Some(match (name, arguments) {
        ("isPresent", []) => content.is_some().into(),
        ("isEmpty", []) => content.is_none().into(),
        ("orElse", [fallback]) => content.unwrap_or_else(|| fallback.clone()),
        ("get" | "getAsInt" | "getAsLong" | "getAsDouble", []) => {
            content.map_or_else(|| throw("NoSuchElementException", "No value present"), Ok)?
        }
        _ => return Ok(None),
    }))
}

pub(super) fn iterator_method(
    machine: &mut Machine,
    iterator: Handle,
    name: &str,
    arguments: &[Value],
) -> Found {
    let heap = &mut *machine.heap;
    let &mut Object::Iterator { list, next, is_fixed } = heap.object(iterator) else {
        return Ok(None);
    };
    let length = heap.list(list).len();
    let (result, next) = match (name, arguments) {
        ("hasNext", []) => ((next < length).into(), next),
        ("next", []) => (heap.list(list)[place(&count(next), length)?].clone(), next + 1),
        ("remove", []) if next > 0 && !is_fixed => {
            change(machine, list, "remove", &[count(next - 1)])?;
            (Value::Null, next - 1)
        }
        _ => return Ok(None),
    };
    *machine.heap.object(iterator) = Object::Iterator { list, next, is_fixed };
    Ok(Some(result))
}

fn passes(machine: &mut Machine, test: &Value, item: &Value) -> Outcome<bool> {
    machine.invoke(test, std::slice::from_ref(item))?.boolean()
}

fn filtered(
    machine: &mut Machine,
    items: Vec<Value>,
    is_kept: &dyn Fn(&mut Machine, &Value) -> Outcome<bool>,
) -> Outcome<Vec<Value>> {
    let mut kept = Vec::new();
    for item in items {
        if is_kept(machine, &item)? {
            kept.push(item);
        }
    }
    Ok(kept)
}

fn mapped(machine: &mut Machine, mut items: Vec<Value>, function: &Value) -> Outcome<Vec<Value>> {
    for item in &mut items {
        *item = machine.invoke(function, std::slice::from_ref(item))?;
    }
    Ok(items)
}

fn position(machine: &mut Machine, items: &[Value], sought: &Value) -> Outcome<Option<usize>> {
    for (place, item) in items.iter().enumerate() {
        if machine.heap.equal(item, sought)? {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

/// Stable. The standard sort may panic if a script's comparison is no total order.
fn sorted(machine: &mut Machine, items: Vec<Value>, order: &Value) -> Outcome<Vec<Value>> {
    let mut sorted: Vec<Value> = Vec::with_capacity(items.len());
    for item in items {
        let (mut low, mut high) = (0, sorted.len());
        while low < high {
            let middle = low.midpoint(high);
            let pair = [item.clone(), sorted[middle].clone()];
            let ordering = match order {
                Value::Null => machine.heap.order(&pair[0], &pair[1])?,
                function => machine.invoke(function, &pair)?.double()?.total_cmp(&0.0),
            };
            (low, high) =
                if ordering == Ordering::Less { (low, middle) } else { (middle + 1, high) };
        }
        machine.heap.spend_steps(8 + (sorted.len() - low) / 64)?;
        sorted.insert(low, item);
    }
    Ok(sorted)
}

/// In brackets, a negative index counts from the end.
pub(super) fn place_from_either_end(index: &Value, length: usize) -> Outcome<usize> {
    match index.long()? {
        negative @ ..0 => place(&Value::Long(negative + length as i64), length),
        _ => place(index, length),
    }
}

fn place(index: &Value, length: usize) -> Outcome<usize> {
    let index = index.long()?;
    match usize::try_from(index) {
        Ok(place) if place < length => Ok(place),
        _ => throw("IndexOutOfBoundsException", format!("index [{index}] is outside of the list")),
    }
}
