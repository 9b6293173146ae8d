//! The `filter_path` parameter, which trims a response to the parts that a client wants.
//!
//! A path names keys between dots, and passes through arrays. `*` is a wildcard within one key,
//! `**` stands for any number of keys, and `\.` is a dot within a key. Paths that start with `-`
//! remove parts from what the others keep. An object or array that loses all its content goes too.
//!
//! All paths are followed at once, as a set of positions in them, so no key is looked at twice.

use std::borrow::Cow;

use super::tokens::Tokens;
use crate::error::{Error, Result};
use crate::wildcard;

/// Bounds the work for each key of a response.
const MAX_STEPS: usize = 1024;
const MAX_DEPTH: usize = 256;

pub(super) struct FilterPath {
    includes: Paths,
    excludes: Paths,
}

impl FilterPath {
    pub fn new(paths: &[String]) -> Result<FilterPath> {
        let mut includes = Paths { keeps_matches: true, ..Paths::default() };
        let mut excludes = Paths::default();
        for path in paths {
            match path.strip_prefix('-') {
                Some(path) => excludes.add(path),
                None => includes.add(path),
            }
        }
        if includes.steps.len() + excludes.steps.len() > MAX_STEPS {
            return Err(Error::illegal_argument(format!(
                "[filter_path] may name {MAX_STEPS} keys at most"
            )));
        }
        Ok(FilterPath { includes, excludes })
    }

    pub fn apply(&self, json: Vec<u8>) -> Result<Vec<u8>> {
        self.excludes.apply(self.includes.apply(json)?)
    }
}

#[derive(Default)]
struct Paths {
    keeps_matches: bool,
    /// The steps of one path after another.
    steps: Vec<Step>,
    /// The position of each path's first step.
    starts: Vec<usize>,
}

struct Step {
    pattern: String,
    /// Whether `**` comes before it, so that any number of keys may be passed first.
    at_any_depth: bool,
    ends_path: bool,
}

impl Paths {
    fn add(&mut self, path: &str) {
        self.starts.push(self.steps.len());
        let mut at_any_depth = false;
        let mut keys = split_keys(path).into_iter().peekable();
        while let Some(pattern) = keys.next() {
            let ends_path = keys.peek().is_none();
            if pattern == "**" && !ends_path {
                at_any_depth = true;
                continue;
            }
            self.steps.push(Step { pattern, at_any_depth, ends_path });
            at_any_depth = false;
        }
    }

    fn apply(&self, json: Vec<u8>) -> Result<Vec<u8>> {
        if self.starts.is_empty() {
            return Ok(json);
        }
        let mut pass = Pass { paths: self, tokens: Tokens::new(&json), output: Vec::new() };
        pass.value(&self.starts, 0)?;
        Ok(pass.output)
    }

    /// The positions that are open below `key`, or `None` if a path ends at it.
    fn follow(&self, positions: &[usize], key: &str) -> Option<Vec<usize>> {
        let mut below = Vec::new();
        for &position in positions {
            let step = &self.steps[position];
            if step.at_any_depth {
                below.push(position);
            }
            if wildcard::matches(&step.pattern, key) {
                if step.ends_path {
                    return None;
                }
                below.push(position + 1);
            }
        }
        // Positions only ever come in rising order.
        below.dedup();
        Some(below)
    }
}

fn split_keys(path: &str) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    for piece in path.split('.') {
        match keys.last_mut().filter(|key| key.ends_with('\\')) {
            Some(key) => {
                key.pop();
                key.extend([".", piece]);
            }
            None => keys.push(piece.to_owned()),
        }
    }
    keys
}

/// One walk over a response. Its methods write what is left of the next value and return whether
/// that is to be kept. If not, the caller takes it back.
struct Pass<'a> {
    paths: &'a Paths,
    tokens: Tokens<'a>,
    output: Vec<u8>,
}

impl Pass<'_> {
    fn value(&mut self, positions: &[usize], depth: usize) -> Result<bool> {
        let closing = match self.tokens.peek() {
            Some(b'{') if !positions.is_empty() => b'}',
            Some(b'[') if !positions.is_empty() => b']',
            _ => return Ok(self.whole_value(!self.paths.keeps_matches)),
        };
        if depth == MAX_DEPTH {
            return Err(Error::illegal_argument(format!(
                "[filter_path] can't look deeper than {MAX_DEPTH} levels into a response"
            )));
        }
        self.output.extend(self.tokens.next().unwrap_or_default());
        let (mut was_empty, mut kept_any) = (true, false);
        while self.tokens.peek().is_some_and(|next| next != closing) {
            let start = self.output.len();
            self.output.extend(kept_any.then_some(b','));
            let kept = match closing {
                b'}' => self.member(positions, depth + 1)?,
                _ => self.value(positions, depth + 1)?,
            };
            if !kept {
                self.output.truncate(start);
            }
            was_empty = false;
            kept_any |= kept;
        }
        self.output.extend(self.tokens.next().unwrap_or_default());
        Ok(kept_any || (was_empty && !self.paths.keeps_matches))
    }

    fn member(&mut self, positions: &[usize], depth: usize) -> Result<bool> {
        let key = self.tokens.next().unwrap_or_default();
        self.output.extend(key);
        self.output.push(b':');
        match self.paths.follow(positions, &unquote(key)) {
            Some(below) => self.value(&below, depth),
            None => Ok(self.whole_value(self.paths.keeps_matches)),
        }
    }

    fn whole_value(&mut self, keep: bool) -> bool {
        let value = self.tokens.whole_value();
        if keep {
            self.output.extend(value);
        }
        keep
    }
}

/// Only a key with escapes needs a copy.
fn unquote(key: &[u8]) -> Cow<'_, str> {
    let borrowed = serde_json::from_slice(key).map(Cow::Borrowed);
    borrowed.or_else(|_| serde_json::from_slice(key).map(Cow::Owned)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(paths: &str, json: &str) -> Result<String> {
        let paths: Vec<String> = paths.split(',').map(str::to_owned).collect();
        Ok(String::from_utf8(FilterPath::new(&paths)?.apply(json.into())?).unwrap())
    }

    #[test]
    fn paths_keep_and_remove_parts() {
        let json = r#"{"n":1,"a":[{"id":1.50,"x":{}},7,{"y":{"id":"\"}"}}],"b.c":1e400}"#;
        for (paths, expected) in [
            ("*", json),
            ("missing", "{}"),
            ("n.**", "{}"),
            ("n,a.x", r#"{"n":1,"a":[{"x":{}}]}"#),
            ("a.i*", r#"{"a":[{"id":1.50}]}"#),
            ("**.id", r#"{"a":[{"id":1.50},{"y":{"id":"\"}"}}]}"#),
            ("**.n", r#"{"n":1}"#),
            (r"b\.c", r#"{"b.c":1e400}"#),
            ("-a,-b*", r#"{"n":1}"#),
            ("a,-**.id", r#"{"a":[{"x":{}},7]}"#),
        ] {
            assert_eq!(filter(paths, json).unwrap(), expected, "{paths}");
        }
    }

    #[test]
    fn spacing_and_escapes_do_not_hide_a_key() {
        let json = "[ { \"\\u00e9\" :\r\n 1 , \"b\" : 2 } ]";
        assert_eq!(filter("é", json).unwrap(), r#"[{"\u00e9":1}]"#);
    }

    #[test]
    fn deep_responses_and_long_paths_are_bounded() {
        let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
        assert_eq!(filter(&format!("{}b", "**.a.".repeat(60)), &nested(200)).unwrap(), "{}");
        assert_eq!(filter("a", &nested(100_000)).unwrap(), nested(100_000));
        assert!(filter("**.b", &nested(100_000)).is_err());
        assert!(filter(&"a.".repeat(MAX_STEPS), "{}").is_err());
    }
}
