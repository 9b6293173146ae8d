//! What tells one bucket from another, in a form that means the same on every shard.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::Ipv6Addr;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::java_double;

/// Keys of different variants are never equal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Key {
    /// Of the documents without a value.
    #[default]
    Null,
    /// Also a date, a boolean, a point, a step of a histogram or a place in a list of buckets.
    Integer(i64),
    Unsigned(u64),
    Float(f64),
    Text(CompactString),
    Address(Ipv6Addr),
    List(Vec<Key>),
}

impl Key {
    pub(super) fn number(&self) -> Option<f64> {
        match *self {
            Key::Integer(number) => Some(number as f64),
            Key::Unsigned(number) => Some(number as f64),
            Key::Float(number) => Some(number),
            _ => None,
        }
    }

    /// Zero for any other variant.
    pub(super) fn integer(&self) -> i64 {
        if let Key::Integer(number) = self { *number } else { 0 }
    }

    /// Empty for any other variant.
    pub(super) fn parts(&self) -> &[Key] {
        if let Key::List(parts) = self { parts } else { &[] }
    }

    /// Well spread, and the same on every node.
    pub(super) fn fingerprint(&self) -> u64 {
        match self {
            Key::Null => 0,
            Key::Integer(number) => xxh3_64(&number.to_le_bytes()),
            Key::Unsigned(number) => xxh3_64(&number.to_le_bytes()),
            Key::Float(number) => xxh3_64(&number.to_le_bytes()),
            Key::Text(text) => xxh3_64(text.as_bytes()),
            Key::Address(address) => xxh3_64(&address.octets()),
            Key::List(parts) => {
                parts.iter().fold(0, |all, part| all.rotate_left(7) ^ part.fingerprint())
            }
        }
    }

    /// Roughly.
    pub(super) fn bytes(&self) -> usize {
        let text = if let Key::Text(text) = self { text.len() } else { 0 };
        size_of::<Key>() + text + self.parts().iter().map(Key::bytes).sum::<usize>()
    }

    pub fn to_json(&self) -> Value {
        match self {
            Key::Null => Value::Null,
            Key::Integer(number) => (*number).into(),
            Key::Unsigned(number) => (*number).into(),
            Key::Float(number) => (*number).into(),
            Key::Text(_) | Key::Address(_) => self.to_string().into(),
            Key::List(parts) => parts.iter().map(Key::to_json).collect(),
        }
    }

    fn variant(&self) -> u8 {
        match self {
            Key::Null => 0,
            Key::Integer(_) => 1,
            Key::Unsigned(_) => 2,
            Key::Float(_) => 3,
            Key::Text(_) => 4,
            Key::Address(_) => 5,
            Key::List(_) => 6,
        }
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Key) -> Ordering {
        match (self, other) {
            (Key::Integer(left), Key::Integer(right)) => left.cmp(right),
            (Key::Unsigned(left), Key::Unsigned(right)) => left.cmp(right),
            (Key::Float(left), Key::Float(right)) => left.total_cmp(right),
            (Key::Text(left), Key::Text(right)) => left.cmp(right),
            (Key::Address(left), Key::Address(right)) => left.cmp(right),
            (Key::List(left), Key::List(right)) => left.cmp(right),
            _ => self.variant().cmp(&other.variant()),
        }
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Key) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.fingerprint());
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::Float(number) => formatter.write_str(&java_double(*number)),
            Key::Text(text) => formatter.write_str(text),
            Key::Address(address) => address.to_canonical().fmt(formatter),
            _ => self.to_json().fmt(formatter),
        }
    }
}
