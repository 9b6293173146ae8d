//! Which tantivy field holds what.
//!
//! The fields that every document has come first. Then each mapped field follows at a place that
//! its id fixes, so the segments of a shard agree on it however the mapping grew between them.

use serde::{Deserialize, Serialize};
use tantivy::schema::{
    BytesOptions, FAST, Field, IndexRecordOption, NumericOptions, STORED, Schema,
    TextFieldIndexing, TextOptions,
};

use crate::mapping::{FieldId, Storage};

pub(super) const ID: Field = Field::from_field_id(0);
pub(super) const STORED_ID: Field = Field::from_field_id(1);
pub(super) const SOURCE: Field = Field::from_field_id(2);
pub(super) const ROUTING: Field = Field::from_field_id(3);
pub(super) const SEQ_NO: Field = Field::from_field_id(4);
pub(super) const PRIMARY_TERM: Field = Field::from_field_id(5);
pub(super) const VERSION: Field = Field::from_field_id(6);
/// The ids of the text fields in which a document has a value. Other fields have a column for that.
pub(super) const TEXT_FIELDS: Field = Field::from_field_id(7);
const FIRST_MAPPED: u32 = 8;

pub(super) const SEQ_NO_COLUMN: &str = "_seq_no";
pub(super) const PRIMARY_TERM_COLUMN: &str = "_primary_term";
pub(super) const VERSION_COLUMN: &str = "_version";

pub(super) fn field(id: FieldId) -> Field {
    Field::from_field_id(FIRST_MAPPED + id.0)
}

/// A user's name for a field never reaches tantivy, which gives dots a meaning of its own.
pub(super) fn column_name(id: FieldId) -> String {
    format!("f{}", id.0)
}

/// How a segment stores each mapped field, by id. `None` where its documents have no value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout(Vec<Option<Storage>>);

impl Layout {
    pub fn add(&mut self, field: FieldId, storage: Storage) {
        let index = field.0 as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, None);
        }
        self.0[index] = Some(storage);
    }

    pub fn storage(&self, field: FieldId) -> Option<Storage> {
        self.0.get(field.0 as usize).copied().flatten()
    }

    /// Every id up to the highest in use.
    pub fn fields(&self) -> impl Iterator<Item = (FieldId, Option<Storage>)> {
        (0..).map(FieldId).zip(self.0.iter().copied())
    }

    pub fn schema(&self) -> Schema {
        let indexed = |tokenizer, record| {
            let indexing =
                TextFieldIndexing::default().set_tokenizer(tokenizer).set_index_option(record);
            TextOptions::default().set_indexing_options(indexing.set_fieldnorms(record.has_freq()))
        };
        let mut schema = Schema::builder();
        schema.add_bytes_field("_id", BytesOptions::default().set_indexed());
        schema.add_text_field("_stored_id", STORED);
        schema.add_text_field("_source", STORED);
        schema.add_text_field("_routing", indexed("raw", IndexRecordOption::Basic).set_stored());
        schema.add_i64_field(SEQ_NO_COLUMN, FAST);
        schema.add_u64_field(PRIMARY_TERM_COLUMN, FAST);
        schema.add_u64_field(VERSION_COLUMN, FAST);
        schema.add_u64_field("_text_fields", NumericOptions::default().set_indexed());
        for (id, storage) in self.fields() {
            let name = &column_name(id);
            match storage {
                None => schema.add_u64_field(name, NumericOptions::default()),
                Some(Storage::Text) => schema.add_text_field(
                    name,
                    indexed("standard", IndexRecordOption::WithFreqsAndPositions),
                ),
                // As bytes, a keyword goes past the tokenizers.
                Some(Storage::Keyword) => {
                    schema.add_bytes_field(name, BytesOptions::default().set_indexed().set_fast())
                }
                Some(Storage::Number) => schema.add_i64_field(name, FAST),
                Some(Storage::Address) => schema.add_ip_addr_field(name, FAST),
            };
        }
        schema.build()
    }
}
