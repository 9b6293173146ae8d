//! The methods that a script can call, in a file for each kind of receiver.
//!
//! Each file's `method` or `call` returns `None` for a name that it doesn't know.

mod dates;
mod lists;
mod maps;
mod numbers;
mod patterns;
mod text;

use std::sync::Arc;

pub(super) use self::patterns::has_match;
use super::fault::{Outcome, illegal, throw};
use super::heap::{Key, Object};
use super::machine::Machine;
use super::value::{Special, Value};

type Found = Outcome<Option<Value>>;

pub(super) fn constant(class: &str, name: &str) -> Option<Value> {
    numbers::constant(class, name)
        .or_else(|| dates::constant(class, name))
        .or_else(|| text::constant(class, name))
}

/// Whether a call can give another result each time.
pub(super) fn is_volatile(class: &str, name: &str) -> bool {
    matches!((class, name), ("System", _) | ("Date", "new") | ("Math", "random") | ("UUID", _))
}

/// A static method, a constructor, or a function without a class.
pub(super) fn call(
    machine: &mut Machine,
    class: &str,
    name: &str,
    arguments: &[Value],
) -> Outcome<Value> {
    let found = match (class, name, arguments) {
        ("Objects", "equals", [left, right]) => Some(machine.heap.equal(left, right)?.into()),
        ("Objects", "isNull", [value]) => Some(value.is_null().into()),
        ("Objects", "nonNull", [value]) => Some((!value.is_null()).into()),
        ("", "$", [field, fallback]) => Some(machine.first_value(field.text()?, fallback)?),
        _ => {
            let libraries = [numbers::call, text::call, lists::call, maps::call, dates::call];
            let mut found = libraries.iter().map(|call| call(machine, class, name, arguments));
            found.find_map(Result::transpose).transpose()?
        }
    };
    found.map_or_else(|| unknown(class, name, arguments), Ok)
}

fn unknown(class: &str, name: &str, arguments: &[Value]) -> Outcome<Value> {
    let types: Vec<_> = arguments.iter().map(Value::type_name).collect();
    let (dot, types) = (if class.is_empty() { "" } else { "." }, types.join(", "));
    illegal(format!("no method [{class}{dot}{name}({types})], or Keelson does not support it"))
}

impl Machine<'_> {
    pub(super) fn method(&mut self, it: &Value, name: &str, arguments: &[Value]) -> Outcome<Value> {
        let found = self.find_method(it, name, arguments)?;
        found.map_or_else(|| unknown(it.type_name(), name, arguments), Ok)
    }

    fn find_method(&mut self, it: &Value, name: &str, arguments: &[Value]) -> Found {
        match (it, name, arguments) {
            (Value::Null, ..) => {
                throw("NullPointerException", format!("cannot access [{name}] of null"))
            }
            (_, "toString", []) => Ok(Some(Value::Text(self.heap.display(it)?))),
            (_, "equals", [other]) => Ok(Some(self.heap.equal(it, other)?.into())),
            (Value::Text(text), ..) => text::method(self, text, name, arguments),
            (_, "compareTo", [other]) => Ok(Some(Value::Int(self.heap.order(it, other)? as i32))),
            (Value::List(_) | Value::View(_), ..) => lists::method(self, it, name, arguments),
            (Value::Map(_) | Value::Set(_) | Value::Entry(_) | Value::Doc, ..) => {
                maps::method(self, it, name, arguments)
            }
            (Value::Object(object), ..) => match self.heap.object(*object) {
                Object::Builder(_) => text::builder_method(self, *object, name, arguments),
                Object::Optional(content) => {
                    lists::optional_method(content.clone(), name, arguments)
                }
                Object::Iterator { .. } => lists::iterator_method(self, *object, name, arguments),
                Object::Matcher { .. } => patterns::matcher_method(self, *object, name, arguments),
                Object::Closure(..) => (["apply", "get", "test", "accept", "compare"]
                    .contains(&name))
                .then(|| self.invoke(it, arguments))
                .transpose(),
            },
            (Value::Special(special), ..) => match (&**special, name, arguments) {
                (Special::Exception(message), "getMessage", []) => {
                    Ok(Some(Value::Text(message.clone())))
                }
                (Special::Point(point), "getLat", []) => Ok(Some(Value::Double(point.lat))),
                (Special::Point(point), "getLon", []) => Ok(Some(Value::Double(point.lon))),
                (Special::Pattern { .. }, ..) => patterns::method(self, special, name, arguments),
                _ => dates::method(it, special, name, arguments),
            },
            _ => numbers::method(it, name, arguments),
        }
    }

    /// A map's member, or else the short form of a getter.
    pub(super) fn property(&mut self, it: &Value, name: &Arc<str>) -> Outcome<Value> {
        let getter = match (it, &**name) {
            (Value::Map(_) | Value::Doc, _) => return self.element(it, &Value::Text(name.clone())),
            (Value::Null, _) => name,
            (_, "value") => "getValue",
            (_, "empty") => "isEmpty",
            (Value::List(_) | Value::View(_), "length") => "size",
            (_, other) => &format!("get{}{}", other[..1].to_uppercase(), &other[1..]),
        };
        let found = self.find_method(it, getter, &[])?;
        found.map_or_else(|| illegal(format!("[{}] has no field [{name}]", it.type_name())), Ok)
    }

    pub(super) fn element(&mut self, it: &Value, key: &Value) -> Outcome<Value> {
        match it {
            Value::Map(map) => {
                let key = Key::of(key)?;
                self.heap.spend_steps(key.steps())?;
                Ok(self.heap.map(*map).get(&key).cloned().into())
            }
            Value::List(list) | Value::View(list) => {
                let items = self.heap.list(*list);
                Ok(items[lists::place_from_either_end(key, items.len())?].clone())
            }
            Value::Doc => {
                let values = self.doc_values(key.text()?)?;
                self.heap.hold_list(values).map(Value::View)
            }
            other => {
                other.is_not(&format!("a map or a list, to read [{}]", self.heap.display(key)?))
            }
        }
    }

    pub(super) fn set_element(&mut self, it: &Value, key: &Value, value: Value) -> Outcome<()> {
        match it {
            Value::Map(map) => self.heap.put(*map, Key::of(key)?, value).map(drop),
            Value::List(list) => {
                let items = self.heap.list_mut(*list, 0)?;
                let place = lists::place_from_either_end(key, items.len())?;
                items[place] = value;
                Ok(())
            }
            other => {
                other.is_not(&format!("a map or a list, to set [{}]", self.heap.display(key)?))
            }
        }
    }

    fn is_mapped(&self, field: &str) -> bool {
        self.inputs.doc.is_some_and(|doc| doc.is_mapped(field))
    }

    fn doc_values(&mut self, field: &str) -> Outcome<Vec<Value>> {
        let Some(doc) = self.inputs.doc.filter(|doc| doc.is_mapped(field)) else {
            return illegal(format!("No field found for [{field}] in mapping"));
        };
        let values = doc.values(field)?;
        self.heap.spend_steps(16 * (1 + values.len())).map(|()| values)
    }

    fn first_value(&mut self, field: &str, fallback: &Value) -> Outcome<Value> {
        let values = self.is_mapped(field).then(|| self.doc_values(field)).transpose()?;
        Ok(values.into_iter().flatten().next().unwrap_or_else(|| fallback.clone()))
    }
}

/// A size or a place, as Java gives it.
fn count(count: usize) -> Value {
    Value::narrowest(count as i64)
}
