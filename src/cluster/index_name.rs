//! The rules for the name of a new index, alias or definition.

use super::Kind;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::NO_PIPELINE;

const MAX_BYTES: usize = 255;
const FORBIDDEN: [char; 12] = ['\\', '/', '*', '?', '"', '<', '>', '|', ' ', ',', '#', ':'];

pub(super) fn validate(name: &str) -> Result<()> {
    name_problem(name).map_or(Ok(()), |problem| Err(invalid(name, &problem)))
}

/// Why it can't be that of an index, or of a snapshot.
pub(crate) fn name_problem(name: &str) -> Option<String> {
    let has_capitals = name.to_lowercase() != name;
    problem_of_any(name).or(has_capitals.then(|| "must be lowercase".to_owned()))
}

pub(super) fn validate_alias(name: &str) -> Result<()> {
    problem_of_any(name).map_or(Ok(()), |problem| {
        Err(ErrorKind::InvalidAliasName.because(format!("Invalid alias name [{name}], {problem}")))
    })
}

/// Other names could not be told from lists and patterns.
pub(super) fn validate_definition(kind: Kind, name: &str) -> Result<()> {
    let is_special = |character: char| matches!(character, '*' | ',') || character.is_control();
    let is_reserved = matches!(name, "_all" | NO_PIPELINE);
    if name.len() <= MAX_BYTES && !is_reserved && !name.contains(is_special) {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "the name of the {} [{name}] may have {MAX_BYTES} bytes and no '*' or ',', and is not [_all] or [_none]",
        kind.noun()
    )))
}

pub(super) fn problem_of_any(name: &str) -> Option<String> {
    Some(if name.is_empty() {
        "must not be empty".to_owned()
    } else if name.len() > MAX_BYTES {
        format!("index name is too long, ({} > {MAX_BYTES})", name.len())
    } else if let Some(character) = name.chars().find(|c| FORBIDDEN.contains(c) || c.is_control()) {
        format!("must not contain {character:?}")
    } else if name.starts_with(['_', '-', '+']) {
        "must not start with '_', '-', or '+'".to_owned()
    } else if matches!(name, "." | "..") {
        "must not be '.' or '..'".to_owned()
    } else {
        return None;
    })
}

pub(super) fn invalid(name: &str, problem: &str) -> Error {
    ErrorKind::InvalidIndexName
        .because(format!("Invalid index name [{name}], {problem}"))
        .in_index(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_the_rules() {
        for name in ["logs-2024.01", ".hidden", "...", "a+b_", "日本語", &"a".repeat(255)] {
            assert_eq!(validate(name), Ok(()));
        }
        for name in
            ["", "..", "_a", "-a", "Logs", "É", "a b", "a/b", "a*", "a\nb", &"é".repeat(128)]
        {
            assert_eq!(validate(name).unwrap_err().kind(), ErrorKind::InvalidIndexName, "{name}");
        }
    }
}
