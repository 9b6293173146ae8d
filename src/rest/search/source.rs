//! The parameters that choose parts of `_source`, which gets and updates share with searches.

use crate::error::Result;
use crate::rest::{Call, Params};
use crate::search::SourceFilter;

/// `None` if the request has none of them.
pub(in crate::rest) fn source_filter(call: &mut Call) -> Result<Option<SourceFilter>> {
    Ok(source_params(&mut call.params))
}

pub(super) fn source_params(params: &mut Params) -> Option<SourceFilter> {
    let source = params.list("_source");
    let includes = params.list("_source_includes");
    let excludes = params.list("_source_excludes");
    if source.is_none() && includes.is_none() && excludes.is_none() {
        return None;
    }
    let listed = match source.unwrap_or_default() {
        source if source == ["false"] => return Some(SourceFilter::enabled(false)),
        source if source == ["true"] => Vec::new(),
        source => source,
    };
    Some(SourceFilter::new(includes.unwrap_or(listed), excludes.unwrap_or_default()))
}
