//! A document inside a pipeline, and the paths by which processors name its parts.
//!
//! A path is keys and places in lists, with dots between them. `_index`, `_id` and the like stand
//! beside the source's own keys, and `_ingest` leads to what the pipeline notes for itself.

use std::sync::Arc;

use serde_json::Value as Json;

use super::Library;
use super::Trace;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::script::{Draft, Heap, Inputs, Key, Value};

/// For all processors and scripts together.
const MAX_STEPS: usize = 20_000_000;
const STEPS_PER_PROCESSOR: usize = 20;

pub(super) struct Document<'a> {
    pub library: &'a dyn Library,
    pub heap: Heap,
    pub now_millis: i64,
    pub is_dropped: bool,
    /// The pipelines that it is in, outermost first.
    pub pipelines: Vec<String>,
    pub trace: Option<&'a mut Vec<Trace>>,
    given: &'a Draft,
    root: usize,
    ingest: usize,
    steps: usize,
}

impl<'a> Document<'a> {
    pub fn new(library: &'a dyn Library, given: &'a Draft) -> Result<Document<'a>> {
        let mut heap = Heap::default();
        let source = given.source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&given.source);
        let unreadable = || ErrorKind::DocumentParsing.because("a document must be a JSON object");
        let parsed = heap.parse(source).map_err(|why| unreadable().caused_by(why.into()))?;
        let Value::Map(root) = parsed else { return Err(unreadable()) };
        let own_members = heap.map(root).len();
        given.put_metadata(&mut heap, root)?;
        if heap.map(root).len() < own_members + Draft::METADATA {
            let reason = "a metadata field, such as [_id], cannot be added inside a document";
            return Err(ErrorKind::DocumentParsing.because(reason));
        }
        let now_millis = clock::now_millis();
        let timestamp = ("timestamp".into(), Value::date(i128::from(now_millis) * 1_000_000));
        let ingest = heap.hold_map([timestamp].into())?;
        let (pipelines, trace) = (Vec::new(), None);
        Ok(Document {
            library,
            heap,
            now_millis,
            is_dropped: false,
            pipelines,
            trace,
            given,
            root,
            ingest,
            steps: 0,
        })
    }

    pub fn draft(&mut self) -> Result<Draft> {
        self.heap.reset_steps();
        let copy = self.heap.map(self.root).clone();
        let copy = self.heap.hold_map(copy)?;
        let draft = self.given.take_metadata(&mut self.heap, copy)?;
        // A version that a pipeline sets is always an external one.
        let version_type = self.heap.remove(copy, &"_version_type".into())?;
        if version_type.is_some_and(|name| name.as_text().is_none_or(|name| &**name != "external"))
        {
            return Err(Error::unsupported(
                "a [_version_type] from a pipeline other than [external]",
            ));
        }
        if self.heap.remove(copy, &"_if_seq_no".into())?.is_some() {
            return Err(Error::unsupported("[_if_seq_no] from a pipeline"));
        }
        Ok(Draft { source: self.heap.write(&Value::Map(copy))?, ..draft })
    }

    pub fn snapshot(&mut self) -> Result<(Draft, Json)> {
        Ok((self.draft()?, self.heap.export(&Value::Map(self.ingest))?))
    }

    /// For a script or a condition.
    pub fn inputs(&self) -> Inputs<'static> {
        let ctx = Some(Value::Map(self.root));
        Inputs { ctx, now_millis: self.now_millis, ..Inputs::default() }
    }

    /// Called around each processor, whose own budget then starts anew.
    pub fn count_steps(&mut self) -> Result<()> {
        self.steps += self.heap.steps() + STEPS_PER_PROCESSOR;
        self.heap.reset_steps();
        if self.steps <= MAX_STEPS {
            return Ok(());
        }
        Err(Error::illegal_argument(format!("pipelines may take {MAX_STEPS} steps on a document")))
    }

    pub fn find(&self, path: &str) -> Option<Value> {
        let (start, path) = self.start(path);
        if path.is_empty() {
            return Some(start);
        }
        path.split('.').try_fold(start, |holder, key| self.inside(&holder, key))
    }

    /// `None` only if `may_miss`, for a field that is absent or null.
    pub fn get(&self, path: &str, may_miss: bool) -> Result<Option<Value>> {
        match self.find(path) {
            Some(Value::Null) | None if may_miss => Ok(None),
            Some(Value::Null) => Err(refusal(path, "is null, cannot process it")),
            None => Err(absent(path)),
            found => Ok(found),
        }
    }

    pub fn get_text(&self, path: &str, may_miss: bool) -> Result<Option<Arc<str>>> {
        self.get(path, may_miss)?.map(|value| text_at(path, &value)).transpose()
    }

    /// Makes the objects on the way that are missing.
    pub fn set(&mut self, path: &str, value: Value) -> Result<()> {
        let (mut holder, keys) = self.start(path);
        let mut keys = keys.split('.');
        let last = keys.next_back().filter(|key| !key.is_empty());
        let last = last.ok_or_else(|| refusal(path, "is not a path to a field"))?;
        for key in keys {
            holder = match self.inside(&holder, key) {
                Some(inner) => inner,
                None => {
                    let inner = self.heap.new_map(Default::default())?;
                    self.put(&holder, key, inner.clone(), path).map(|()| inner)?
                }
            };
        }
        self.put(&holder, last, value, path)
    }

    pub fn set_text(&mut self, path: &str, text: &str) -> Result<()> {
        let text = self.heap.new_text(text)?;
        self.set(path, text)
    }

    /// Makes the field a list, if it isn't one, and adds to that.
    pub fn append(&mut self, path: &str, values: Vec<Value>, allows_repeats: bool) -> Result<()> {
        let mut items = match self.find(path) {
            Some(list @ Value::List(_)) => self.heap.items(&list)?,
            other => other.into_iter().collect(),
        };
        for value in values {
            let mut is_repeat = false;
            for item in items.iter().filter(|_| !allows_repeats) {
                is_repeat |= self.heap.equal(item, &value)?;
            }
            items.extend((!is_repeat).then_some(value));
        }
        let list = self.heap.new_list(items)?;
        self.set(path, list)
    }

    /// Returns what was there.
    pub fn remove(&mut self, path: &str) -> Result<Option<Value>> {
        let (start, keys) = self.start(path);
        let mut keys = keys.split('.');
        let last = keys.next_back().unwrap_or_default();
        Ok(match keys.try_fold(start, |holder, key| self.inside(&holder, key)) {
            Some(Value::Map(map)) => self.heap.remove(map, &last.into())?,
            Some(Value::List(list)) => match self.place_in(list, last) {
                Some(place) => Some(self.heap.list_mut(list, 0)?.remove(place)),
                None => None,
            },
            _ => None,
        })
    }

    fn start<'p>(&self, path: &'p str) -> (Value, &'p str) {
        match path.strip_prefix("_ingest.") {
            Some(rest) => (Value::Map(self.ingest), rest),
            None => (Value::Map(self.root), path.strip_prefix("_source.").unwrap_or(path)),
        }
    }

    fn inside(&self, holder: &Value, key: &str) -> Option<Value> {
        match holder {
            Value::List(list) => Some(self.heap.list(*list)[self.place_in(*list, key)?].clone()),
            _ => self.heap.member(holder, key).cloned(),
        }
    }

    fn place_in(&self, list: usize, key: &str) -> Option<usize> {
        key.parse().ok().filter(|place| *place < self.heap.list(list).len())
    }

    fn put(&mut self, holder: &Value, key: &str, value: Value, path: &str) -> Result<()> {
        match *holder {
            Value::Map(map) => drop(self.heap.put(map, Key::from(key), value)?),
            Value::List(list) if let Some(place) = self.place_in(list, key) => {
                self.heap.list_mut(list, 0)?[place] = value;
            }
            _ => {
                return Err(Error::illegal_argument(format!(
                    "cannot set [{key}] inside a [{}] as part of path [{path}]",
                    holder.type_name()
                )));
            }
        }
        Ok(())
    }
}

pub(super) fn text_at(path: &str, value: &Value) -> Result<Arc<str>> {
    value.as_text().cloned().ok_or_else(|| not_a(path, value, "String"))
}

pub(super) fn not_a(path: &str, value: &Value, wanted: &str) -> Error {
    refusal(path, &format!("of type [{}] cannot be cast to [{wanted}]", value.type_name()))
}

pub(super) fn absent(path: &str) -> Error {
    let last = path.rsplit('.').next().unwrap_or(path);
    refusal(last, &format!("not present as part of path [{path}]"))
}

pub(super) fn refusal(path: &str, problem: &str) -> Error {
    Error::illegal_argument(format!("field [{path}] {problem}"))
}
