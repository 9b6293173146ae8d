//! Which indices a request means by `logs-*,-logs-old,metrics`.
//!
//! The parts are read from left to right. Each adds indices, except that after a wildcard a part
//! that starts with `-` takes some away again.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ClusterState, IndexState, index_name};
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
    /// Passes over names that don't exist.
    pub ignore_unavailable: bool,
    /// Lets a wildcard, or the whole expression, match nothing.
    pub allow_no_indices: bool,
    /// Whether wildcards match open indices, which all indices are.
    pub expand_open: bool,
    pub expand_hidden: bool,
}

impl Default for ExpressionOptions {
    fn default() -> ExpressionOptions {
        ExpressionOptions {
            ignore_unavailable: false,
            allow_no_indices: true,
            expand_open: true,
            expand_hidden: false,
        }
    }
}

impl IndexExpression {
    /// The indices, each once and in the order of their names.
    pub fn resolve(&self, state: &ClusterState) -> Result<Vec<Arc<IndexState>>> {
        let all = [ALL.to_owned()];
        let patterns = if self.patterns.is_empty() { &all[..] } else { &self.patterns };
        let mut found: BTreeMap<&str, &Arc<IndexState>> = BTreeMap::new();
        let mut after_wildcard = false;
        for pattern in patterns {
            let exclusion = pattern.strip_prefix('-').filter(|_| after_wildcard);
            check_supported(exclusion.unwrap_or(pattern))?;
            if let Some(exclusion) = exclusion {
                found.retain(|name, _| !wildcard::matches(exclusion, name));
            } else if is_wildcard(pattern) {
                let matches = self.expand(pattern, state)?;
                found.extend(matches.into_iter().map(|index| (&*index.name, index)));
                after_wildcard = true;
            } else if let Some(index) = state.indices.get(pattern.as_str()) {
                found.insert(&index.name, index);
            } else if !self.options.ignore_unavailable {
                return Err(Error::index_not_found(pattern));
            }
        }
        if found.is_empty() && !self.options.allow_no_indices {
            return Err(Error::index_not_found(&patterns.join(",")));
        }
        Ok(found.into_values().cloned().collect())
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
        let matches: Vec<_> = (state.indices.values())
            .filter(|index| self.options.expand_open && (sees_hidden || !index.settings.hidden))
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
    index_name::refuse_date_math(pattern)?;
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
            [("a1", false), ("a2", false), ("b", false), ("h", true), (".h", true)]
        {
            let settings = IndexSettings::from_json(json!({"hidden": hidden})).unwrap();
            let index = IndexState::new(name, settings, Mapping::default());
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
            ("*,-<a-{now/d}>", Err(IllegalArgument)),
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
