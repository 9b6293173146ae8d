//! The `term` suggester: other spellings for each word of a text by itself.

use super::Entry;
use super::dictionary::Dictionary;
use super::request::DEFAULT_SIZE;
use super::spelling::Spelling;
use crate::error::Result;
use crate::search::job::Job;

pub(super) fn suggest(job: &Job<'_>, spelling: &Spelling, text: &str) -> Result<Vec<Entry>> {
    let dictionary = Dictionary::open(job, &spelling.field)?;
    let count = spelling.shard_size.map_or(spelling.size.0.max(DEFAULT_SIZE.0), |size| size.0);
    let units_before = |byte| text[..text.floor_char_boundary(byte)].encode_utf16().count();
    let mut entries = Vec::new();
    for token in dictionary.analyze(text, spelling.analyzer.as_deref())? {
        job.budget.check()?;
        let offset = units_before(token.offsets.start);
        entries.push(Entry {
            choices: spelling.corrections(&dictionary, &token.text, count.get(), 0)?,
            text: token.text.into(),
            offset,
            length: units_before(token.offsets.end).saturating_sub(offset),
            cutoff: None,
        });
    }
    Ok(entries)
}
