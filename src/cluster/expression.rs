//! Which indices a request means by `logs-*,-logs-old,metrics`.
//!
//! The parts are read from left to right. Each adds indices, by their own names or by those of
//! their aliases and data streams. After a wildcard, a part that starts with `-` takes some away again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Alias, ClusterState, IndexState, index_name, resolve_date_math};
use crate::error::{Error, Result};
use crate::security::Permitted;
use crate::wildcard;

const ALL: &str = "_all";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct IndexExpression {
    /// None at all means every index.
    pub patterns: Vec<String>,
    pub options: ExpressionOptions,
    /// Other names are as good as missing.
    pub permitted: Permitted,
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
    /// Takes no alias or data stream for its indices.
    pub only_indices: bool,
}

impl Default for ExpressionOptions {
    fn default() -> ExpressionOptions {
        ExpressionOptions {
            ignore_unavailable: false,
            allow_no_indices: true,
            expand_open: true,
            expand_closed: false,
            expand_hidden: false,
            only_indices: false,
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

/// An index, and the names by which an expression came to it.
pub(crate) struct Reached<'a> {
    pub index: &'a Arc<IndexState>,
    pub names: BTreeSet<&'a str>,
}

impl<'a> Reached<'a> {
    /// Each name as an alias, or `None` for one that shows the whole index.
    pub fn aliases(&self) -> impl Iterator<Item = Option<&'a Alias>> {
        self.names.iter().map(|name| self.index.aliases.get(*name))
    }

    /// The query that its documents must meet to be seen under any of the names.
    pub fn filter(&self) -> Option<Value> {
        let filters: Option<Vec<_>> = self.aliases().map(|alias| alias?.filter.as_ref()).collect();
        Some(match &filters?[..] {
            [only] => (*only).clone(),
            several => json!({"bool": {"should": several}}),
        })
    }
}

impl IndexExpression {
    pub fn new(patterns: Vec<String>, options: ExpressionOptions) -> IndexExpression {
        IndexExpression { patterns, options, permitted: Permitted::default() }
    }

    pub fn named(name: &str) -> IndexExpression {
        IndexExpression::new(vec![name.to_owned()], ExpressionOptions::default())
    }

    /// The parts that are neither wildcards nor exclusions.
    pub fn plain_names(&self) -> impl Iterator<Item = &str> {
        self.patterns
            .iter()
            .map(String::as_str)
            .filter(|it| !is_wildcard(it) && !it.starts_with('-'))
    }

    /// The indices, each once and in the order of their names, for a request that needs them open.
    pub fn resolve(&self, state: &ClusterState) -> Result<Vec<Arc<IndexState>>> {
        Ok(self.reach(state)?.into_iter().map(|reached| reached.index.clone()).collect())
    }

    /// As [`IndexExpression::resolve`], for a request that does not touch their documents.
    pub fn resolve_with_closed(&self, state: &ClusterState) -> Result<Vec<Arc<IndexState>>> {
        let reached = self.reach_with_closed(state)?;
        Ok(reached.into_iter().map(|reached| reached.index.clone()).collect())
    }

    pub fn reach<'a>(&self, state: &'a ClusterState) -> Result<Vec<Reached<'a>>> {
        let mut found = self.reach_with_closed(state)?;
        if self.options.ignore_unavailable {
            found.retain(|reached| !reached.index.is_closed);
        }
        found.iter().try_for_each(|reached| reached.index.require_open())?;
        self.require_some(found)
    }

    pub fn reach_with_closed<'a>(&self, state: &'a ClusterState) -> Result<Vec<Reached<'a>>> {
        let all = [ALL.to_owned()];
        let patterns = if self.patterns.is_empty() { &all[..] } else { &self.patterns };
        let mut found = BTreeMap::<&str, Reached>::new();
        let mut after_wildcard = false;
        for pattern in patterns {
            let exclusion = pattern.strip_prefix('-').filter(|_| after_wildcard);
            let pattern = &*resolve_date_math(exclusion.unwrap_or(pattern))?;
            check_supported(pattern)?;
            if exclusion.is_some() {
                found.retain(|own_name, reached| {
                    reached.names.retain(|name| !wildcard::matches(pattern, name));
                    !reached.names.is_empty() && !wildcard::matches(pattern, own_name)
                });
                continue;
            }
            after_wildcard |= is_wildcard(pattern);
            for (index, name) in self.expand(pattern, state)? {
                let new = Reached { index, names: BTreeSet::new() };
                found.entry(&index.name).or_insert(new).names.insert(name);
            }
        }
        self.require_some(found.into_values().collect())
    }

    fn require_some<'a>(&self, found: Vec<Reached<'a>>) -> Result<Vec<Reached<'a>>> {
        if !found.is_empty() || self.options.allow_no_indices {
            return Ok(found);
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

    /// The indices that one part stands for, each with the name that matched.
    fn expand<'a>(
        &self,
        pattern: &str,
        state: &'a ClusterState,
    ) -> Result<Vec<(&'a Arc<IndexState>, &'a str)>> {
        if let Some(index) = state.indices.get(pattern)
            && index.is_permitted_as(pattern, &self.permitted)
        {
            return Ok(vec![(index, &index.name)]);
        }
        let (options, is_name) = (self.options, !is_wildcard(pattern));
        // As in a shell, a leading dot asks for what is hidden.
        let sees_hidden = is_name || options.expand_hidden || pattern.starts_with('.');
        let mut matches = Vec::new();
        for index in state.indices.values() {
            let is_open_enough =
                if index.is_closed { options.expand_closed } else { options.expand_open };
            let names = index.names().filter(|&(name, is_hidden)| {
                (is_name || is_open_enough)
                    && (sees_hidden || !is_hidden)
                    && (is_name || !options.only_indices || *name == *index.name)
                    && (pattern == ALL || wildcard::matches(pattern, name))
                    && index.is_permitted_as(name, &self.permitted)
            });
            matches.extend(names.map(|(name, _)| (index, name)));
        }
        match (is_name, matches.is_empty()) {
            (true, _) if options.ignore_unavailable && options.only_indices => Ok(Vec::new()),
            (true, false) if options.only_indices && matches[0].0.backing.is_some() => {
                Err(Error::illegal_argument(format!(
                    "[{pattern}] is a data stream, and no index: see [/_data_stream/{pattern}]"
                )))
            }
            (true, false) if options.only_indices => Err(Error::illegal_argument(format!(
                "The provided expression [{pattern}] matches an alias, specify the corresponding \
                 concrete indices instead."
            ))),
            (true, true) if !options.ignore_unavailable => Err(Error::index_not_found(pattern)),
            (false, true) if !options.allow_no_indices => Err(Error::index_not_found(pattern)),
            _ => Ok(matches),
        }
    }
}

impl IndexState {
    /// `name` is one of its names. Who may use a data stream may also use its indices.
    pub fn is_permitted_as(&self, name: &str, permitted: &Permitted) -> bool {
        permitted.includes(name)
            || self.backing.as_ref().is_some_and(|backing| permitted.includes(&backing.stream))
    }

    /// Its own, its aliases' and its data stream's, each with whether it is hidden.
    fn names(&self) -> impl Iterator<Item = (&str, bool)> {
        let aliases = self.aliases.iter().map(|(name, it)| (&**name, it.is_hidden == Some(true)));
        let stream = self.backing.iter().map(|backing| (&*backing.stream, backing.is_hidden));
        [(&*self.name, self.settings.hidden)].into_iter().chain(aliases).chain(stream)
    }
}

fn is_wildcard(pattern: &str) -> bool {
    pattern == ALL || wildcard::is_pattern(pattern)
}

/// Refuses what would otherwise pass for a name that matches nothing.
fn check_supported(pattern: &str) -> Result<()> {
    if pattern.contains(':') {
        return Err(Error::unsupported(format!(
            "[{pattern}] here: only a search or a count can name a remote cluster, and none a selector"
        )));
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
        let indices = IndexExpression::new(patterns, options).resolve(&state);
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
