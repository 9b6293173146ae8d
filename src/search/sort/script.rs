//! `_script`: sorting by a number or a string that a script works out.

use serde::Deserialize;
use serde_json::{Map, Value};
use tantivy::DocId;

use super::syntax::malformed;
use super::value::{NumberKind, SortType};
use super::{KeyReader, SortKey, SortValue};
use crate::error::{Error, Result};
use crate::script::Script;
use crate::search::Budget;
use crate::search::matching::{Scores, Window};
use crate::search::scripting::{OpenScript, ShardScript};
use crate::search::view::SegmentView;

/// A string fills these words with its bytes, and the very last byte with its length.
const TEXT_WORDS: usize = 16;
const MAX_TEXT_BYTES: usize = 8 * TEXT_WORDS - 1;

pub(super) struct ScriptKey {
    pub script: Script,
    pub sort_type: SortType,
}

impl ScriptKey {
    /// Leaves the options that every key has.
    pub fn take(members: &mut Map<String, Value>) -> Result<ScriptKey> {
        let script = Script::deserialize(members.shift_remove("script").unwrap_or_default());
        let sort_type = match members.shift_remove("type").as_ref().and_then(Value::as_str) {
            Some("number") => SortType::Number(NumberKind::Double),
            Some("string") => SortType::Keyword,
            _ => return Err(malformed("[_script] needs a [type] of [number] or [string]")),
        };
        if members.contains_key("nested") {
            return Err(Error::unsupported("[nested] in a sort by [_script]"));
        }
        Ok(ScriptKey { script: script.map_err(|why| malformed(&why.to_string()))?, sort_type })
    }
}

pub(super) struct ScriptReader<'a> {
    key: &'a SortKey,
    script: OpenScript<'a>,
    budget: Budget,
    is_text: bool,
    /// The documents of the last read, and all words of each.
    docs: Vec<DocId>,
    words: Vec<u64>,
}

impl<'a> ScriptReader<'a> {
    pub fn new(
        key: &'a SortKey,
        script: &ShardScript,
        sort_type: SortType,
        segment: &'a SegmentView,
    ) -> Result<ScriptReader<'a>> {
        Ok(ScriptReader {
            key,
            script: script.open(segment)?,
            budget: script.budget.clone(),
            is_text: sort_type == SortType::Keyword,
            docs: Vec::new(),
            words: Vec::new(),
        })
    }

    fn evaluate(&mut self, doc: DocId, score: f64) -> Result<SortValue> {
        let result = self.script.run(doc, Some(score), None)?;
        Ok(match self.is_text {
            true => SortValue::Text((*self.script.heap().display(&result)?).into()),
            false => SortValue::Double(result.double()?),
        })
    }
}

impl KeyReader for ScriptReader<'_> {
    fn width(&self) -> usize {
        if self.is_text { TEXT_WORDS } else { 1 }
    }

    fn read(&mut self, part: usize, docs: &[DocId], scores: &Scores, words: &mut Vec<u64>) {
        let width = self.width();
        if self.docs != docs {
            let mut all = Vec::with_capacity(docs.len() * width);
            for &doc in docs {
                let value = self.evaluate(doc, scores[Window::offset(doc)]);
                if let Err(error) = value.and_then(|value| self.encode(&value, &mut all)) {
                    self.budget.fail(error);
                    break;
                }
            }
            all.resize(docs.len() * width, 0);
            (self.docs, self.words) = (docs.to_vec(), all);
        }
        words.clear();
        words.extend(self.words.iter().skip(part).step_by(width));
    }

    fn encode(&self, value: &SortValue, words: &mut Vec<u64>) -> Result<()> {
        let text = match value {
            SortValue::Text(text) => text.as_bytes(),
            _ if self.is_text => &[],
            number => {
                words.push(self.key.number_word(number));
                return Ok(());
            }
        };
        if text.len() > MAX_TEXT_BYTES {
            let what = format!("sorting by a script's string of over {MAX_TEXT_BYTES} bytes");
            return Err(Error::unsupported(what));
        }
        let mut bytes = [0; MAX_TEXT_BYTES + 1];
        bytes[..text.len()].copy_from_slice(text);
        bytes[MAX_TEXT_BYTES] = text.len() as u8;
        words.extend(bytes.as_chunks().0.iter().map(|it| self.key.direct(u64::from_be_bytes(*it))));
        Ok(())
    }

    fn decode(&self, cells: &mut dyn Iterator<Item = &[u64]>) -> Result<Vec<SortValue>> {
        self.budget.check()?;
        if !self.is_text {
            return Ok(self.key.decode_numbers(NumberKind::Double, cells));
        }
        let text = |cell: &[u64]| {
            let words = cell[..TEXT_WORDS].iter().map(|word| self.key.direct(*word));
            let bytes: Vec<u8> = words.flat_map(u64::to_be_bytes).collect();
            SortValue::Text(String::from_utf8_lossy(&bytes[..bytes[MAX_TEXT_BYTES].into()]).into())
        };
        Ok(cells.map(text).collect())
    }
}
