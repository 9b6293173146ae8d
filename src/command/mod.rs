//! The binary's commands. They are no part of the library, and use only what it makes public.

pub mod certs;
pub mod check;
pub mod load;
mod logging;
pub mod serve;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One line, in which no file or name can steer the terminal.
pub fn printable(message: impl ToString) -> String {
    message.to_string().replace(char::is_control, " ")
}

/// As in `1 file` and `2 files`.
fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
