//! A path and each of its ancestors. In reverse, a domain and each of its parents.

use std::sync::Arc;

use super::Tokenizer;
use crate::analysis::Token;
use crate::analysis::options::Options;
use crate::error::Result;

pub(super) fn build(options: &mut Options) -> Result<Tokenizer> {
    let delimiter = options.character("delimiter", '/')?;
    let replacement = options.character("replacement", delimiter)?.to_string();
    let skip = options.number("skip", 0, 0..=i32::MAX as usize)?;
    let is_reversed = options.flag("reverse", false)?;
    // The size of a buffer that Keelson does not have.
    options.value("buffer_size");

    Ok(Arc::new(move |text, tokens| {
        // A delimiter belongs to the part after it, or in reverse to the part before.
        let shift = if is_reversed { delimiter.len_utf8() } else { 0 };
        let inner = text.match_indices(delimiter).map(|(at, _)| at + shift);
        let mut cuts = Vec::from_iter([0].into_iter().chain(inner).chain([text.len()]));
        cuts.dedup();
        if is_reversed {
            cuts.reverse();
        }
        let Some((&root, others)) = cuts.get(skip..).and_then(<[_]>::split_first) else {
            return Ok(());
        };
        let mut paths = Vec::from_iter(others.iter().map(|&cut| root.min(cut)..root.max(cut)));
        if is_reversed {
            paths.reverse();
        }
        paths.into_iter().try_for_each(|path| {
            tokens.append(Token::new(text[path.clone()].replace(delimiter, &replacement), path))
        })
    }))
}
