//! Gathers a document's values into rows: one for each nested object, and one for the rest.

use bytes::Bytes;

use super::definition::Nesting;
use super::document::Row;
use super::{Document, FieldId};

pub(super) struct DocumentBuilder<'a> {
    root: Row<'a>,
    /// The nested rows that are open, outermost first.
    open: Vec<NestedRow<'a>>,
    closed: Vec<u8>,
    nested_rows: u32,
}

struct NestedRow<'a> {
    object: FieldId,
    row: Row<'a>,
    /// The rows that get its values: bit 0 is the root, and the others are the open rows.
    reach: u64,
}

impl<'a> DocumentBuilder<'a> {
    pub fn new(source: &'a Bytes) -> DocumentBuilder<'a> {
        let root = Row::new(source);
        DocumentBuilder { root, open: Vec::new(), closed: Vec::new(), nested_rows: 0 }
    }

    pub fn nested_rows(&self) -> usize {
        self.nested_rows as usize
    }

    pub fn open_rows(&self) -> usize {
        self.open.len()
    }

    pub fn open_row(&mut self, object: FieldId, nesting: Nesting) {
        let (parent, parent_reach) = match self.open.last_mut() {
            Some(parent) => (&mut parent.row, parent.reach),
            None => (&mut self.root, 1),
        };
        let row = parent.child(object);
        let above = if nesting.include_in_parent { parent_reach } else { 0 };
        let reach = 2 << self.open.len() | above | u64::from(nesting.include_in_root);
        self.open.push(NestedRow { object, row, reach });
        self.nested_rows += 1;
    }

    /// Closes all but the `kept` outermost rows.
    #[inline]
    pub fn close_rows(&mut self, kept: usize) {
        while self.open.len() > kept
            && let Some(NestedRow { object, row, .. }) = self.open.pop()
        {
            self.closed.extend(row.into_nested(object));
        }
    }

    /// Lets `add` write to each row that gets the values of the nested object `scope`.
    #[inline]
    pub fn add(&mut self, scope: Option<FieldId>, mut add: impl FnMut(&mut Row<'a>)) {
        let Some(scope) = scope else { return add(&mut self.root) };
        let own = self.open.iter().find(|nested| nested.object == scope);
        let reach = own.expect("values only go to the objects that hold them").reach;
        let rows = self.open.iter_mut().map(|nested| &mut nested.row);
        for (place, row) in std::iter::once(&mut self.root).chain(rows).enumerate() {
            if reach >> place & 1 == 1 {
                add(row);
            }
        }
    }

    pub fn finish(self) -> Document {
        self.root.into_document(self.closed, self.nested_rows)
    }
}
