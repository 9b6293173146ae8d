//! Which indices a request means by `logs-*,-logs-old,metrics`.
//!
//! The parts are read from left to right. Each adds indices, except that after a wildcard a part
//! that starts with `-` takes some away again.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ClusterState, IndexState, index_name, resolve_date_math};
use crate::error::{Error, Result};
use crate::wildcard;

const ALL: &str = "_all";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct IndexExpression {
    /// None at all means every index.
    pub patterns: Vec<String>,
    pub options: ExpressionOptions,
}

/// The default is that of a search: a name must exist, and a wildcard may match nothing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ExpressionOptions {
    /// Passes over names that don't exist, and closed indices where open ones are needed.
    pub ignore_unavailable: bool,
    /// Lets a wildcard, or the whole expression, match nothing.
    pub allow_no_indices: bool,
    /// Whether wildcards match open indices.
    pub expand_open: bool,
    pub expand_closed: bool,
    pub expand_hidden: bool,
}

impl Default for ExpressionOptions {
    fn default() -> ExpressionOptions {
        ExpressionOptions {
            ignore_unavailable: false,
            allow_no_indices: true,
            expand_open: true,
            expand_closed: false,
            expand_hidden: false,
        }
    }
}

impl ExpressionOptions {
    pub fn with_closed() -> ExpressionOptions {
        ExpressionOptions { expand_closed: true, ..ExpressionOptions::default() }
    }

    pub fn with_closed_and_hidden() -> ExpressionOptions {
        ExpressionOptions { expand_hidden: true, ..ExpressionOptions::with_closed() }
    }
}

impl IndexExpression {
    /// The indices, each once and in the order of their names, for a request that needs them open.
    pub fn resolve(&self, state: &ClusterState) -> Result<Vec<Arc<IndexState>>> {
        let mut indices = self.resolve_with_closed(state)?;
        if self.options.ignore_unavailable {
            indices.retain(|index| !index.is_closed);
        }
        indices.iter().try_for_each(|index| index.require_open())?;
        self.require_some(indices)
    }

    /// As [`IndexExpression::resolve`], for a request that does not touch their documents.
    pub fn resolve_with_closed(&self, state: &ClusterState) -> Result<Vec<Arc<IndexState>>> {
        let all = [ALL.to_owned()];
        let patterns = if self.patterns.is_empty() { &all[..] } else { &self.patterns };
        let mut found: BTreeMap<&str, &Arc<IndexState>> = BTreeMap::new();
        let mut after_wildcard = false;
        for pattern in patterns {
            let exclusion = pattern.strip_prefix('-').filter(|_| after_wildcard);
            let pattern = &*resolve_date_math(exclusion.unwrap_or(pattern))?;
            check_supported(pattern)?;
            if exclusion.is_some() {
                found.retain(|name, _| !wildcard::matches(pattern, name));
            } else if is_wildcard(pattern) {
                let matches = self.expand(pattern, state)?;
                found.extend(matches.into_iter().map(|index| (&*index.name, index)));
                after_wildcard = true;
            } else if let Some(index) = state.indices.get(pattern) {
                found.insert(&index.name, index);
            } else if !self.options.ignore_unavailable {
                return Err(Error::index_not_found(pattern));
            }
        }
        self.require_some(found.into_values().cloned().collect())
    }

    fn require_some(&self, indices: Vec<Arc<IndexState>>) -> Result<Vec<Arc<IndexState>>> {
        if !indices.is_empty() || self.options.allow_no_indices {
            return Ok(indices);
        }
        let patterns = self.patterns.join(",");
        Err(Error::index_not_found(if self.patterns.is_empty() { ALL } else { &patterns }))
    }

    /// Whether it can mean an index that it doesn't spell out.
    pub fn has_wildcards(&self) -> bool {
        // Clients write this for "no index".
        if self.patterns == ["*", "-*"] {
            return false;
        }
        self.patterns.is_empty() || self.patterns.iter().any(|pattern| is_wildcard(pattern))
    }

    fn expand<'a>(
        &self,
        pattern: &str,
        state: &'a ClusterState,
    ) -> Result<Vec<&'a Arc<IndexState>>> {
        // As in a shell, a leading dot asks for what is hidden.
        let sees_hidden = self.options.expand_hidden || pattern.starts_with('.');
        let ExpressionOptions { expand_open, expand_closed, .. } = self.options;
        let matches: Vec<_> = (state.indices.values())
            .filter(|index| if index.is_closed { expand_closed } else { expand_open })
            .filter(|index| sees_hidden || !index.settings.hidden)
            .filter(|index| pattern == ALL || wildcard::matches(pattern, &index.name))
            .collect();
        if matches.is_empty() && !self.options.allow_no_indices {
            return Err(Error::index_not_found(pattern));
        }
        Ok(matches)
    }
}

fn is_wildcard(pattern: &str) -> bool {
    pattern == ALL || wildcard::is_pattern(pattern)
}

/// Refuses what would otherwise pass for a name that matches nothing.
fn check_supported(pattern: &str) -> Result<()> {
    if pattern.contains(':') {
        return Err(Error::unsupported(format!("remote clusters or selectors, as in [{pattern}]")));
    }
    if pattern.starts_with('_') && pattern != ALL {
        return Err(index_name::invalid(pattern, "must not start with '_'"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::error::ErrorKind::{self, IllegalArgument, IndexNotFound, InvalidIndexName};
    use crate::mapping::Mapping;
    use crate::settings::IndexSettings;

    fn resolve(text: &str, options: ExpressionOptions) -> Result<String, ErrorKind> {
        let mut state = ClusterState::default();
        for (name, hidden) in
            [("a1", false), ("a2", false), ("b", false), ("c", false), ("h", true), (".h", true)]
        {
            let settings = IndexSettings::from_json(json!({"hidden": hidden})).unwrap();
            let index = IndexState::new(name, settings, Mapping::default());
            let index = IndexState { is_closed: name == "c", ..index };
            state.indices.insert(name.into(), Arc::new(index));
        }
        let patterns = text.split_terminator(',').map(str::to_owned).collect();
        let indices = IndexExpression { patterns, options }.resolve(&state);
        let indices = indices.map_err(|error| error.kind())?;
        Ok(indices.iter().map(|index| &*index.name).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn parts_add_and_remove_from_left_to_right() {
        for (text, expected) in [
            ("", Ok("a1 a2 b")),
            ("_all", Ok("a1 a2 b")),
            ("b,a*,a1", Ok("a1 a2 b")),
            ("*,-a*,a2,-missing", Ok("a2 b")),
            ("h,.*", Ok(".h h")),
            ("z*", Ok("")),
            ("b,z", Err(IndexNotFound)),
            (",", Err(IndexNotFound)),
            ("b,-b", Err(IndexNotFound)),
            ("b,_x", Err(InvalidIndexName)),
            ("*,-<a{now/y+1M{M}}>", Ok("a1 b")),
            ("<a-{now/d>", Err(IllegalArgument)),
            ("far:*", Err(IllegalArgument)),
        ] {
            assert_eq!(
                resolve(text, ExpressionOptions::default()),
                expected.map(String::from),
                "{text}"
            );
        }
    }

    #[test]
    fn a_closed_index_is_refused_unless_it_may_be_passed_over() {
        assert_eq!(resolve("b,c", ExpressionOptions::default()), Err(ErrorKind::IndexClosed));
        let closed = ExpressionOptions::with_closed();
        assert_eq!(resolve("*", closed), Err(ErrorKind::IndexClosed));
        assert_eq!(resolve("*,-c", closed).unwrap(), "a1 a2 b");
        let lenient = ExpressionOptions { ignore_unavailable: true, ..closed };
        assert_eq!(resolve("b,c", lenient).unwrap(), "b");
        let some = ExpressionOptions { allow_no_indices: false, ..lenient };
        assert_eq!(resolve("c", some), Err(IndexNotFound));
    }

    #[test]
    fn options_decide_what_may_be_missing_or_hidden() {
        let lenient = ExpressionOptions { ignore_unavailable: true, ..Default::default() };
        assert_eq!(resolve("b,z", lenient).unwrap(), "b");
        let hidden = ExpressionOptions { expand_hidden: true, ..lenient };
        assert_eq!(resolve("*h", hidden).unwrap(), ".h h");
        assert_eq!(
            resolve("a*,b", ExpressionOptions { expand_open: false, ..lenient }).unwrap(),
            "b"
        );
        for text in ["z", "b,z*", "a*,-a*"] {
            let some = ExpressionOptions { allow_no_indices: false, ..lenient };
            assert_eq!(resolve(text, some), Err(IndexNotFound), "{text}");
        }
    }
}
