//! Search, count and scroll.

mod source;

pub(super) use source::source_filter;
