//! Lays the branches of a token graph side by side, since an index keeps no token's length.

use std::collections::BTreeMap;

use crate::analysis::{Token, Tokens};
use crate::error::Result;

/// Each position moves to the length of the longest way there.
pub(super) fn flatten(tokens: Tokens) -> Result<Tokens> {
    let mut moved = BTreeMap::from([(0, 0)]);
    for token in tokens.as_slice() {
        // No token leads to a position after a gap, so it keeps its distance.
        let (before, there) = moved.range(..=token.position).next_back().expect("0 is there");
        let from = there + (token.position - before);
        moved.insert(token.position, from);
        let to = moved.entry(token.end_position()).or_default();
        *to = (from + 1).max(*to);
    }
    let mut flat = Vec::from_iter(tokens.into_iter().map(|token| {
        let (position, end) = (moved[&token.position], moved[&token.end_position()]);
        Token { position, length: end - position, ..token }
    }));
    flat.sort_by_key(|token| token.position);
    let mut output = Tokens::default();
    flat.into_iter().try_for_each(|token| output.push(token))?;
    Ok(output)
}
