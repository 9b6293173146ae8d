//! Maps and sets, which keep the order of arrival, and `doc`.

use indexmap::IndexSet;

use super::{Found, count, lists};
use crate::script::fault::Outcome;
use crate::script::heap::{Heap, Key, Members};
use crate::script::machine::Machine;
use crate::script::value::{Handle, Value};

pub(super) fn call(machine: &mut Machine, class: &str, name: &str, arguments: &[Value]) -> Found {
    let heap = &mut *machine.heap;
    Ok(Some(match (class, name, arguments) {
        ("HashMap" | "LinkedHashMap", "new", []) | ("Collections", "emptyMap", []) => {
            heap.new_map(Members::new())?
        }
        ("HashMap" | "LinkedHashMap", "new", [Value::Map(other)]) => {
            heap.new_map(heap.map(*other).clone())?
        }
        ("Collections", "singleton", [_]) => new_set(heap, arguments)?,
        ("HashSet" | "LinkedHashSet", "new", []) => new_set(heap, &[])?,
        ("HashSet" | "LinkedHashSet", "new", [items]) => {
            let items = heap.items(items)?;
            new_set(heap, &items)?
        }
        _ => return Ok(None),
    }))
}

pub(super) fn new_set(heap: &mut Heap, items: &[Value]) -> Outcome<Value> {
    let set = heap.hold_map(Members::new())?;
    add_all(heap, set, items).map(|_| Value::Set(set))
}

/// Returns whether any was new.
fn add_all(heap: &mut Heap, set: Handle, items: &[Value]) -> Outcome<bool> {
    let before = heap.map(set).len();
    for item in items {
        heap.put(set, Key::of(item)?, Value::Null)?;
    }
    Ok(heap.map(set).len() > before)
}

pub(super) fn method(machine: &mut Machine, it: &Value, name: &str, arguments: &[Value]) -> Found {
    let heap = &mut *machine.heap;
    Ok(Some(match (it, name, arguments) {
        (Value::Doc, "containsKey", [field]) => machine.is_mapped(field.text()?).into(),
        (Value::Doc | Value::Map(_), "get", [key]) => machine.element(it, key)?,
        (Value::Entry(pair), "getKey", []) => heap.list(*pair)[0].clone(),
        (Value::Entry(pair), "getValue", []) => heap.list(*pair)[1].clone(),
        (Value::Map(map) | Value::Set(map), "size", []) => count(heap.map(*map).len()),
        (Value::Map(map) | Value::Set(map), "isEmpty", []) => heap.map(*map).is_empty().into(),
        (Value::Map(map) | Value::Set(map), "clear", []) => {
            *heap.map_mut(*map, 0)? = Members::new();
            Value::Null
        }
        (Value::Map(map), "containsKey", [key]) | (Value::Set(map), "contains", [key]) => {
            let key = Key::of(key)?;
            heap.spend_steps(key.steps())?;
            heap.map(*map).contains_key(&key).into()
        }
        (Value::Map(map), ..) => return of_map(machine, *map, name, arguments),
        (Value::Set(set), ..) => return of_set(machine, *set, name, arguments),
        _ => return Ok(None),
    }))
}

fn of_set(machine: &mut Machine, set: Handle, name: &str, arguments: &[Value]) -> Found {
    let (heap, it) = (&mut *machine.heap, Value::Set(set));
    Ok(Some(match (name, arguments) {
        ("add", [_]) => add_all(heap, set, arguments)?.into(),
        ("addAll", [items]) => {
            let items = heap.items(items)?;
            add_all(heap, set, &items)?.into()
        }
        ("iterator", []) => {
            let items = heap.items(&it)?;
            let view = Value::View(heap.hold_list(items)?);
            machine.method(&view, name, arguments)?
        }
        ("remove", [item]) => heap.remove(set, &Key::of(item)?)?.is_some().into(),
        ("removeIf" | "removeAll" | "retainAll", [argument]) => {
            let keys = heap.items(&it)?;
            remove_entries(machine, set, keys, name, argument)?
        }
        _ => return lists::of_collection(machine, &it, name, arguments),
    }))
}

/// `removeIf`, `removeAll` or `retainAll`, where each of `items` stands for one entry, in order.
fn remove_entries(
    machine: &mut Machine,
    map: Handle,
    items: Vec<Value>,
    name: &str,
    argument: &Value,
) -> Outcome<Value> {
    let keys = Vec::from_iter(machine.heap.map(map).keys().cloned());
    let others = lists::others(machine, name, argument)?;
    let mut doomed = IndexSet::new();
    for (key, item) in keys.into_iter().zip(&items) {
        machine.heap.spend_steps(key.steps())?;
        if !lists::stays(machine, item, name, argument, &others)? {
            doomed.insert(key);
        }
    }
    machine.heap.map_mut(map, 0)?.retain(|key, _| !doomed.contains(key));
    Ok((!doomed.is_empty()).into())
}

/// Removes from the map that `view` came from, if it is a map's `values` or `entrySet`.
pub(super) fn remove_through(
    machine: &mut Machine,
    view: Handle,
    name: &str,
    argument: &Value,
) -> Found {
    let Some(&(map, part)) = machine.map_views.get(&view) else { return Ok(None) };
    let Some(now) = of_entries(machine, map, part, &[])? else { return Ok(None) };
    let items = machine.heap.items(&now)?;
    remove_entries(machine, map, items, name, argument).map(Some)
}

fn of_map(machine: &mut Machine, map: Handle, name: &str, arguments: &[Value]) -> Found {
    let heap = &mut *machine.heap;
    Ok(Some(match (name, arguments) {
        ("put", [key, value]) => heap.put(map, Key::of(key)?, value.clone())?.into(),
        ("remove", [key]) => heap.remove(map, &Key::of(key)?)?.into(),
        ("putAll", [Value::Map(other)]) => {
            heap.spend_steps(heap.map(*other).len())?;
            for (key, value) in heap.map(*other).clone() {
                heap.put(map, key, value)?;
            }
            Value::Null
        }
        // A view shares the map's entries, so that removing from it removes from the map.
        ("keySet", []) => Value::Set(map),
        ("values" | "containsValue" | "entrySet" | "forEach" | "each", _) => {
            return of_entries(machine, map, name, arguments);
        }
        (_, [key, rest @ ..]) => return of_entry(machine, map, name, key, rest),
        _ => return Ok(None),
    }))
}

/// `values` and `entrySet` give copies that take no change but [`remove_through`], so that none is
/// lost unnoticed.
fn of_entries(machine: &mut Machine, map: Handle, name: &str, arguments: &[Value]) -> Found {
    let heap = &mut *machine.heap;
    heap.spend_steps(heap.map(map).len())?;
    let entries: Vec<_> =
        heap.map(map).iter().map(|(key, value)| [key.to_value(), value.clone()]).collect();
    let items: Vec<_> = match (name, arguments) {
        ("values", []) | ("containsValue", [_]) => entries.into_iter().map(|[_, it]| it).collect(),
        ("entrySet", []) => {
            let pairs =
                entries.into_iter().map(|pair| heap.hold_list(pair.into()).map(Value::Entry));
            pairs.collect::<Outcome<_>>()?
        }
        ("forEach" | "each", [function]) => {
            entries.iter().try_for_each(|pair| machine.invoke(function, pair).map(drop))?;
            return Ok(Some(Value::Null));
        }
        _ => return Ok(None),
    };
    let list = heap.hold_list(items)?;
    machine.map_views.insert(list, (map, if name == "entrySet" { "entrySet" } else { "values" }));
    let view = Value::View(list);
    match name {
        "containsValue" => lists::of_collection(machine, &view, "contains", arguments),
        _ => Ok(Some(view)),
    }
}

fn of_entry(machine: &mut Machine, map: Handle, name: &str, key: &Value, rest: &[Value]) -> Found {
    let old = machine.element(&Value::Map(map), key)?;
    let new = match (name, rest) {
        ("getOrDefault", [fallback]) => {
            let is_present = machine.heap.map(map).contains_key(&Key::of(key)?);
            return Ok(Some(if is_present { old } else { fallback.clone() }));
        }
        ("putIfAbsent" | "computeIfAbsent", [_]) if !old.is_null() => return Ok(Some(old)),
        ("putIfAbsent", [value]) => {
            return machine.heap.put(map, Key::of(key)?, value.clone()).map(|_| Some(old));
        }
        ("computeIfAbsent", [function]) => machine.invoke(function, std::slice::from_ref(key))?,
        ("compute", [function]) => machine.invoke(function, &[key.clone(), old])?,
        ("merge", [value, _]) if old.is_null() => value.clone(),
        ("merge", [value, function]) => machine.invoke(function, &[old, value.clone()])?,
        _ => return Ok(None),
    };
    match &new {
        Value::Null => machine.heap.remove(map, &Key::of(key)?)?,
        value => machine.heap.put(map, Key::of(key)?, value.clone())?,
    };
    Ok(Some(new))
}
