//! JSON into a heap, and out of it again.

use bytes::Bytes;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

use super::fault::{Outcome, exhausted, illegal, or_illegal};
use super::heap::{Heap, Members, deeper};
use super::value::{Special, Value};
use crate::json::Object;

/// As large as a request can make a document.
const MAX_WRITTEN_BYTES: usize = 100 << 20;

impl Heap {
    /// Unlike [`Heap::load`], this keeps every digit of an integer.
    pub fn parse(&mut self, json: &[u8]) -> Outcome<Value> {
        self.parse_at(or_illegal(serde_json::from_slice(json))?, 0)
    }

    fn parse_at(&mut self, raw: &RawValue, depth: usize) -> Outcome<Value> {
        let json = raw.get();
        match json.as_bytes()[0] {
            b'{' => {
                self.check_room_for(json)?;
                let (Object(entries), mut members) =
                    (or_illegal(serde_json::from_str(json))?, Members::new());
                for (key, value) in entries {
                    members.insert(key.as_str().into(), self.parse_at(value, deeper(depth)?)?);
                }
                self.new_map(members)
            }
            b'[' => {
                self.check_room_for(json)?;
                let items: Vec<&RawValue> = or_illegal(serde_json::from_str(json))?;
                let items = items.into_iter().map(|item| self.parse_at(item, deeper(depth)?));
                let items = items.collect::<Outcome<_>>()?;
                self.new_list(items)
            }
            b'-' | b'0'..=b'9' if !json.contains(['.', 'e', 'E']) => {
                Ok(json.parse().map_or_else(|_| Value::Huge(json.into()), Value::narrowest))
            }
            _ => self.load(&or_illegal(serde_json::from_str(json))?),
        }
    }

    /// Refuses a huge collection before its items are listed.
    fn check_room_for(&mut self, json: &str) -> Outcome<()> {
        if json.len() > 1 << 20 && memchr::memchr_iter(b',', json.as_bytes()).count() > 2_000_000 {
            return exhausted("2,000,000 values of a document");
        }
        Ok(())
    }

    pub fn load(&mut self, json: &Json) -> Outcome<Value> {
        Ok(match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Boolean(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(integer) => Value::narrowest(integer),
                None if number.is_u64() => Value::Huge(number.to_string().into()),
                None => Value::Double(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                let items = items.iter().map(|item| self.load(item)).collect::<Outcome<_>>()?;
                self.new_list(items)?
            }
            Json::Object(members) => self.load_members(members)?,
        })
    }

    pub(super) fn load_members(&mut self, members: &Map<String, Json>) -> Outcome<Value> {
        let members = members.iter().map(|(key, json)| Ok((key.as_str().into(), self.load(json)?)));
        let members = members.collect::<Outcome<_>>()?;
        self.new_map(members)
    }

    pub fn write(&mut self, value: &Value) -> Outcome<Bytes> {
        let mut json = Vec::new();
        self.write_at(value, 0, &mut json)?;
        Ok(json.into())
    }

    pub fn export(&mut self, value: &Value) -> Outcome<Json> {
        or_illegal(serde_json::from_slice(&self.write(value)?))
    }

    /// A copy that shares no list or map with `value`.
    pub fn duplicate(&mut self, value: &Value) -> Outcome<Value> {
        if !matches!(value, Value::List(_) | Value::Map(_)) {
            return Ok(value.clone());
        }
        let json = self.write(value)?;
        self.parse(&json)
    }

    fn write_at(&mut self, value: &Value, depth: usize, json: &mut Vec<u8>) -> Outcome<()> {
        if json.len() > MAX_WRITTEN_BYTES {
            return exhausted("100mb for the JSON of its result");
        }
        match value {
            Value::List(_) | Value::View(_) | Value::Set(_) => {
                json.push(b'[');
                for (place, item) in self.items(value)?.iter().enumerate() {
                    json.extend((place > 0).then_some(b','));
                    self.write_at(item, deeper(depth)?, json)?;
                }
                json.push(b']');
            }
            Value::Map(map) => {
                json.push(b'{');
                self.spend_steps(self.map(*map).len())?;
                for place in 0..self.map(*map).len() {
                    let (key, member) = self.map(*map).get_index(place).expect("it is within");
                    let (key, member) = (key.to_value(), member.clone());
                    json.extend((place > 0).then_some(b','));
                    append(json, &*self.display(&key)?)?;
                    json.push(b':');
                    self.write_at(&member, deeper(depth)?, json)?;
                }
                json.push(b'}');
            }
            plain => self.write_plain(plain, json)?,
        }
        Ok(())
    }

    fn write_plain(&mut self, value: &Value, json: &mut Vec<u8>) -> Outcome<()> {
        match (value, value.special()) {
            (Value::Null, _) => append(json, &()),
            (Value::Boolean(flag), _) => append(json, flag),
            (Value::Int(number), _) => append(json, number),
            (Value::Long(number), _) => append(json, number),
            (Value::Float(number), _) if number.is_finite() => append(json, number),
            (Value::Double(number), _) if number.is_finite() => append(json, number),
            (Value::Huge(digits), _) => {
                json.extend_from_slice(digits.as_bytes());
                Ok(())
            }
            (_, Some(Special::Date(date))) => append(json, &super::display::iso(date)),
            (_, Some(Special::Point(point))) => {
                append(json, &serde_json::json!({"lat": point.lat, "lon": point.lon}))
            }
            (Value::Doc, _) => illegal("[doc] cannot be written as JSON"),
            _ => append(json, &*self.display(value)?),
        }
    }
}

fn append(json: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) -> Outcome<()> {
    or_illegal(serde_json::to_writer(json, value))
}
