//! Plans that once failed, which `cargo test` replays.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Plan;
use crate::tool::project_root;

pub fn folder() -> PathBuf {
    project_root().join("proptest-regressions/worlds")
}

pub fn load(file: &Path) -> io::Result<Plan> {
    let plan: Plan =
        serde_json::from_str(fs::read_to_string(file)?.trim_start_matches('\u{feff}'))?;
    plan.flaw().map_or(Ok(plan), |flaw| Err(io::Error::other(flaw)))
}

pub fn save(plan: &Plan, file: &Path) -> io::Result<()> {
    let a_step_on_each_line = serde_json::to_string(plan)?.replace(r#"{"at_ms""#, "\n{\"at_ms\"");
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(file, a_step_on_each_line + "\n")
}
