//! Writing the lengths of text fields anew, where those that tantivy wrote will not do.

use tantivy::fieldnorm::{FieldNormReader, FieldNormsSerializer};
use tantivy::index::SegmentComponent;
use tantivy::{DocId, SegmentReader, TantivyError};

use super::layout::{self, Layout};
use crate::error::Result;
use crate::mapping::{FieldId, Storage};

/// A length to put in place of the number of a field's tokens.
pub(super) struct Correction {
    pub field: FieldId,
    pub doc: DocId,
    pub norm: u32,
}

/// Gives `target` the lengths of `source` for each text field of `layout`, or zeros where it has
/// none. `corrections` are sorted by field.
pub(super) fn rewrite(
    source: &SegmentReader,
    target: &tantivy::Segment,
    layout: &Layout,
    mut corrections: &[Correction],
) -> Result<()> {
    let written = source.fieldnorms_readers().get_inner_file();
    let output = target.open_write(SegmentComponent::FieldNorms).map_err(TantivyError::from)?;
    let mut serializer = FieldNormsSerializer::from_write(output)?;
    for (id, _) in layout.fields().filter(|(_, storage)| *storage == Some(Storage::Text)) {
        let mut norms = match written.open_read(layout::field(id)) {
            Some(norms) => norms.read_bytes()?.to_vec(),
            None => vec![0; source.max_doc() as usize],
        };
        let own;
        (own, corrections) = corrections.split_at(corrections.partition_point(|it| it.field == id));
        for Correction { doc, norm, .. } in own {
            norms[*doc as usize] = FieldNormReader::fieldnorm_to_id(*norm);
        }
        serializer.serialize_field(layout::field(id), &norms)?;
    }
    Ok(serializer.close()?)
}
