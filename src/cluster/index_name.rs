//! The rules for the name of a new index.

use crate::error::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 255;
const FORBIDDEN: [char; 12] = ['\\', '/', '*', '?', '"', '<', '>', '|', ' ', ',', '#', ':'];

pub(super) fn validate(name: &str) -> Result<()> {
    let problem = if name.is_empty() {
        "must not be empty".to_owned()
    } else if name.len() > MAX_BYTES {
        format!("index name is too long, ({} > {MAX_BYTES})", name.len())
    } else if let Some(character) = name.chars().find(|c| FORBIDDEN.contains(c) || c.is_control()) {
        format!("must not contain {character:?}")
    } else if name.starts_with(['_', '-', '+']) {
        "must not start with '_', '-', or '+'".to_owned()
    } else if matches!(name, "." | "..") {
        "must not be '.' or '..'".to_owned()
    } else if name.to_lowercase() != name {
        "must be lowercase".to_owned()
    } else {
        return Ok(());
    };
    Err(invalid(name, &problem))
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
