//! `keelson check`.

use std::io::{self, Write};
use std::path::PathBuf;

use keelson::Inspection;

use super::{Result, counted, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// The node's path.data
    data: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Inspection { copies, findings } = Inspection::of(&arguments.data)?;
    let checked =
        format!("the cluster state and {}", counted(copies, "copy of a shard", "copies of shards"));
    if findings.is_empty() {
        return Ok(writeln!(io::stdout(), "found no damage in {checked}")?);
    }
    for finding in &findings {
        writeln!(io::stdout(), "{}", printable(finding))?;
    }
    Err(format!("found {} in {checked}", counted(findings.len(), "problem", "problems")).into())
}
