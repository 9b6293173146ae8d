//! Plans that once failed, which `cargo test` replays.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Plan;
use crate::tool::project_root;

pub fn folder() -> PathBuf {
    project_root().join("proptest-regressions/worlds")
}

pub fn load(file: &Path) -> io::Result<Plan> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}

pub fn save(plan: &Plan, file: &Path) -> io::Result<()> {
    let a_step_on_each_line = serde_json::to_string(plan)?.replace(r#"{"at_ms""#, "\n{\"at_ms\"");
    fs::write(file, a_step_on_each_line + "\n")
}
