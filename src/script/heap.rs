//! Where a script's lists and maps live, and what it may spend.
//!
//! Nothing is freed before the heap is dropped or rewound. Strings are not on it: making one costs
//! steps by its length, which bounds them too.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;

use super::fault::{Outcome, exhausted, throw};
use super::tree::Function;
use super::value::{Handle, Special, Value};

const MAX_STEPS: usize = 10_000_000;
const MAX_BYTES: usize = 128 << 20;
/// Of one string.
const MAX_TEXT_BYTES: usize = 32 << 20;
/// Copying or searching this many is a step.
const BYTES_PER_STEP: usize = 16;
/// Of lists and maps within each other, as they are compared, printed or written.
pub(super) const MAX_DEPTH: usize = 100;
/// With room for its collection to grow.
const ITEM_BYTES: usize = 2 * size_of::<Value>();
const ENTRY_BYTES: usize = 3 * ITEM_BYTES;

pub(crate) type Members = IndexMap<Key, Value>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Null,
    Boolean(bool),
    Char(char),
    Integer(i64),
    /// Its bits.
    Double(u64),
    Text(Arc<str>),
}

/// What changes or holds values, and is no collection.
pub(super) enum Object {
    Builder(String),
    Optional(Option<Value>),
    Closure(Arc<Function>, Vec<Value>),
    Iterator { list: Handle, next: usize, is_fixed: bool },
    Matcher { pattern: Arc<Special>, text: Arc<str>, groups: Vec<Option<Range<usize>>> },
}

#[derive(Default)]
pub(crate) struct Heap {
    lists: Vec<Vec<Value>>,
    maps: Vec<Members>,
    objects: Vec<Object>,
    bytes: usize,
    steps: usize,
    /// What came before this may not change.
    protected: Extent,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    lists: usize,
    maps: usize,
    objects: usize,
    bytes: usize,
}

impl Heap {
    /// How much work was done on it.
    pub fn steps(&self) -> usize {
        self.steps
    }

    pub fn spend_steps(&mut self, steps: usize) -> Outcome<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps <= MAX_STEPS { Ok(()) } else { exhausted(format!("{MAX_STEPS} steps")) }
    }

    /// Before a string of this length is made or searched.
    pub fn spend_on_text(&mut self, bytes: usize) -> Outcome<()> {
        if bytes > MAX_TEXT_BYTES {
            return exhausted("32mb of memory for one string");
        }
        self.spend_steps(bytes / BYTES_PER_STEP)
    }

    pub fn new_text(&mut self, text: &str) -> Outcome<Value> {
        self.spend_on_text(text.len()).map(|()| text.into())
    }

    pub fn new_list(&mut self, items: Vec<Value>) -> Outcome<Value> {
        self.hold_list(items).map(Value::List)
    }

    pub fn new_map(&mut self, members: Members) -> Outcome<Value> {
        self.hold_map(members).map(Value::Map)
    }

    pub fn list(&self, list: Handle) -> &[Value] {
        &self.lists[list]
    }

    pub fn map(&self, map: Handle) -> &Members {
        &self.maps[map]
    }

    /// For a change that adds up to `added` items.
    pub fn list_mut(&mut self, list: Handle, added: usize) -> Outcome<&mut Vec<Value>> {
        self.allow_change(list >= self.protected.lists, added.saturating_mul(ITEM_BYTES))?;
        Ok(&mut self.lists[list])
    }

    pub fn map_mut(&mut self, map: Handle, added: usize) -> Outcome<&mut Members> {
        self.allow_change(map >= self.protected.maps, added * ENTRY_BYTES)?;
        Ok(&mut self.maps[map])
    }

    /// Returns what the key had before.
    pub fn put(&mut self, map: Handle, key: Key, value: Value) -> Outcome<Option<Value>> {
        self.spend_steps(key.steps())?;
        let added = usize::from(!self.maps[map].contains_key(&key));
        Ok(self.map_mut(map, added)?.insert(key, value))
    }

    pub fn remove(&mut self, map: Handle, key: &Key) -> Outcome<Option<Value>> {
        self.spend_steps(key.steps() + self.maps[map].len() / 8)?;
        Ok(self.map_mut(map, 0)?.shift_remove(key))
    }

    /// A member of `holder`, if that is a map.
    pub fn member(&self, holder: &Value, name: &str) -> Option<&Value> {
        let Value::Map(map) = holder else { return None };
        self.maps[*map].get(&Key::from(name))
    }

    /// A copy of what a list or a set holds.
    pub fn items(&mut self, collection: &Value) -> Outcome<Vec<Value>> {
        let items: Vec<_> = match collection {
            Value::List(list) | Value::View(list) => self.lists[*list].clone(),
            Value::Set(map) => self.maps[*map].keys().map(Key::to_value).collect(),
            other => return other.is_not("a collection"),
        };
        self.spend_steps(items.len()).map(|()| items)
    }

    pub(super) fn hold_list(&mut self, items: Vec<Value>) -> Outcome<Handle> {
        self.spend_bytes((items.len() + 1) * ITEM_BYTES)?;
        self.lists.push(items);
        Ok(self.lists.len() - 1)
    }

    pub fn hold_map(&mut self, members: Members) -> Outcome<Handle> {
        self.spend_bytes((members.len() + 1) * ENTRY_BYTES)?;
        self.maps.push(members);
        Ok(self.maps.len() - 1)
    }

    pub(super) fn new_object(&mut self, object: Object) -> Outcome<Value> {
        let captured = if let Object::Closure(_, values) = &object { values.len() } else { 0 };
        self.spend_bytes(2 * size_of::<Object>() + captured * size_of::<Value>())?;
        self.objects.push(object);
        Ok(Value::Object(self.objects.len() - 1))
    }

    pub(super) fn object(&mut self, object: Handle) -> &mut Object {
        &mut self.objects[object]
    }

    pub(super) fn spend_bytes(&mut self, bytes: usize) -> Outcome<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes <= MAX_BYTES { Ok(()) } else { exhausted("128mb of memory") }
    }

    /// Makes all that it holds now read-only.
    pub(super) fn protect(&mut self) {
        let (lists, maps, objects) = (self.lists.len(), self.maps.len(), self.objects.len());
        self.protected = Extent { lists, maps, objects, bytes: self.bytes };
    }

    pub(super) fn unprotect(&mut self) {
        self.protected = Extent::default();
    }

    /// Frees all that is not protected.
    pub(super) fn rewind(&mut self) {
        self.lists.truncate(self.protected.lists);
        self.maps.truncate(self.protected.maps);
        self.objects.truncate(self.protected.objects);
        self.bytes = self.protected.bytes;
    }

    pub fn reset_steps(&mut self) {
        self.steps = 0;
    }

    fn allow_change(&mut self, is_allowed: bool, bytes: usize) -> Outcome<()> {
        if !is_allowed {
            return throw("UnsupportedOperationException", "this script may not change its inputs");
        }
        self.spend_bytes(bytes)
    }
}

impl Key {
    pub(super) fn of(value: &Value) -> Outcome<Key> {
        Ok(match value {
            Value::Null => Key::Null,
            Value::Boolean(flag) => Key::Boolean(*flag),
            Value::Char(char) => Key::Char(*char),
            Value::Int(_) | Value::Long(_) => Key::Integer(value.long()?),
            Value::Float(_) | Value::Double(_) => Key::Double(value.double()?.to_bits()),
            Value::Text(text) => Key::Text(text.clone()),
            other => return other.is_not("a key, or in a set: Keelson takes plain values only"),
        })
    }

    pub fn to_value(&self) -> Value {
        match self {
            Key::Null => Value::Null,
            Key::Boolean(flag) => Value::Boolean(*flag),
            Key::Char(char) => Value::Char(*char),
            Key::Integer(integer) => Value::narrowest(*integer),
            Key::Double(bits) => Value::Double(f64::from_bits(*bits)),
            Key::Text(text) => Value::Text(text.clone()),
        }
    }

    /// What hashing it costs.
    pub(super) fn steps(&self) -> usize {
        if let Key::Text(text) = self { text.len() / BYTES_PER_STEP } else { 0 }
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Key {
        Key::Text(text.into())
    }
}

/// The depth of what lies within something at `depth`.
pub(super) fn deeper(depth: usize) -> Outcome<usize> {
    if depth < MAX_DEPTH {
        return Ok(depth + 1);
    }
    exhausted(format!("{MAX_DEPTH} levels of lists and maps, and none may hold itself"))
}
