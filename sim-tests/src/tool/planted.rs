//! Shows that the simulation finds bugs, by giving it some.
//!
//! Each is a patch in `sim-tests/planted`. It goes into a copy of the source, never into the source.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fmt, fs};

use clap::Args;

use super::{Outcome, about, project_root, say};
use crate::harness::Watch;
use crate::world::Plan;

/// All that the simulator is built from.
const SOURCE: [&str; 6] = ["Cargo.toml", "Cargo.lock", ".cargo", "src", "tests", "sim-tests"];

#[derive(Args)]
pub struct Arguments {
    /// The bugs to plant [default: all]
    names: Vec<String>,
    /// The first seed to try
    #[arg(long, value_name = "N", default_value_t = 0)]
    from: u64,
    /// A bug has escaped once this many seeds have passed
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..))]
    give_up_after: u64,
}

pub fn plant_each(arguments: Arguments) -> Outcome {
    let patches = patches(&arguments.names)?;
    let scratch = Scratch::new()?;
    let mut caught = 0;
    eprintln!("Each bug takes a build, and the first a long one.");
    for patch in &patches {
        let hunt = scratch.hunt(patch, &arguments)?;
        caught += usize::from(matches!(hunt, Hunt::Caught { .. }));
        say(format_args!(
            "{:<32}{hunt}",
            patch.file_stem().unwrap_or_default().display().to_string()
        ));
    }
    say(format_args!("{caught} of {} caught", patches.len()));
    Ok(caught == patches.len())
}

fn patches(names: &[String]) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let folder = project_root().join("sim-tests/planted");
    let mut patches =
        Vec::from_iter(names.iter().map(|name| folder.join(name).with_extension("patch")));
    if names.is_empty() {
        for entry in fs::read_dir(&folder).map_err(about(&folder))? {
            patches.push(entry?.path());
        }
        patches.sort();
    }
    for patch in &patches {
        fs::metadata(patch).map_err(about(patch))?;
    }
    Ok(patches)
}

enum Hunt {
    Caught {
        invariant: String,
        seeds: u64,
    },
    Escaped,
    /// This seed fails without the bug too.
    Inconclusive(u64),
    NoLongerApplies(String),
    DoesNotRun(String),
}

impl fmt::Display for Hunt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Hunt::Caught { invariant, seeds } => {
                write!(out, "{invariant:<12} after {seeds:>3} seeds")
            }
            Hunt::Escaped => write!(out, "ESCAPED"),
            Hunt::Inconclusive(seed) => {
                write!(out, "INCONCLUSIVE: seed {seed} fails without it too")
            }
            Hunt::NoLongerApplies(why) => write!(out, "NO LONGER APPLIES\n{why}"),
            Hunt::DoesNotRun(why) => write!(out, "DOES NOT RUN\n{why}"),
        }
    }
}

/// The copy of the source. It stays in one place, so that cargo rebuilds only what a patch changes.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Result<Scratch, Box<dyn Error>> {
        let folder = project_root().join("target/planted");
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(about(&folder))?;
        }
        fs::create_dir_all(&folder).map_err(about(&folder))?;
        let mut copy = Command::new("cp");
        succeed(copy.current_dir(project_root()).arg("-R").args(SOURCE).arg(&folder))?;
        Ok(Scratch(folder))
    }

    fn hunt(&self, patch: &Path, arguments: &Arguments) -> Result<Hunt, String> {
        if let Err(refusal) = succeed(git_apply(&self.0).arg(patch)) {
            return Ok(Hunt::NoLongerApplies(refusal));
        }
        let Arguments { from, give_up_after, .. } = *arguments;
        let seeds = format!("{from}..{}", from.saturating_add(give_up_after));
        let campaign = output(
            Command::new(env!("CARGO"))
                .current_dir(self.0.join("sim-tests"))
                // In the real build's folder, cargo would later take the bug for that build.
                .env("CARGO_TARGET_DIR", self.0.with_file_name("planted-build"))
                // Most bugs take a few seeds, so the build that is quick to make is the better one.
                .args(["run", "--quiet", "--profile", "test", "--"])
                .args(["campaign", "--fail-fast", "--seeds", &seeds]),
        )?;
        succeed(git_apply(&self.0).arg("--reverse").arg(patch))?;

        Ok(match first_failure(&String::from_utf8_lossy(&campaign.stdout)) {
            Some((seed, _)) if Plan::draw(seed).run(Watch::default()).failure.is_some() => {
                Hunt::Inconclusive(seed)
            }
            Some((seed, invariant)) => {
                Hunt::Caught { invariant: invariant.to_owned(), seeds: seed - from + 1 }
            }
            None if campaign.status.success() => Hunt::Escaped,
            None => Hunt::DoesNotRun(String::from_utf8_lossy(&campaign.stderr).into_owned()),
        })
    }
}

fn git_apply(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // In a repository's subfolder, git would skip every file without a word.
    git.current_dir(folder).env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder));
    git.arg("apply");
    git
}

/// The lowest seed among a campaign's verdicts, and the invariant that it broke.
fn first_failure(printed: &str) -> Option<(u64, &str)> {
    let failures = printed.lines().filter_map(|line| {
        let (seed, rest) = line.strip_prefix("seed ")?.split_once(" broke ")?;
        Some((seed.parse().ok()?, rest.split(' ').next()?))
    });
    failures.min()
}

fn output(command: &mut Command) -> Result<Output, String> {
    command.output().map_err(about(Path::new(command.get_program())))
}

fn succeed(command: &mut Command) -> Result<(), String> {
    let Output { status, stderr, .. } = output(command)?;
    if status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&stderr).into_owned()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::{Failure, Report};

    /// Planting them all takes too long for every change, but a patch is best mended at once.
    #[test]
    fn every_patch_still_applies() {
        let patches = patches(&[]).unwrap();
        assert!(patches.len() >= 15);
        for patch in patches {
            let checked = succeed(git_apply(project_root()).arg("--check").arg(&patch));
            assert_eq!(checked, Ok(()), "{}", patch.display());
        }
    }

    #[test]
    fn the_lowest_failing_seed_is_read_from_the_verdicts() {
        let verdict = |seed, message: Option<&str>| {
            let failure = message.map(|message| Failure::new(message.to_owned()));
            crate::tool::verdict(seed, &Report { failure, ..Report::default() })
        };
        let printed = [verdict(7, None), verdict(10, Some("LIVE: ")), verdict(9, Some("ONCE: "))];
        assert_eq!(first_failure(&printed.join("\n")), Some((9, "ONCE")));
        assert_eq!(first_failure(&printed[0]), None);
    }
}
