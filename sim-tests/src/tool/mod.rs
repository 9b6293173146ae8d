//! The command line of `cargo sim`.

mod campaign;
mod planted;
mod timeline;

use std::error::Error;
use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, process};

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser};

use crate::harness::{Report, Watch};
use crate::scenarios;
use crate::world::{self, Plan, regressions};
pub use campaign::Campaign;

/// Whether all went well.
type Outcome = Result<bool, Box<dyn Error>>;

/// Runs Keelson under simulated time, network and disks. A seed always gives the same run.
#[derive(Parser)]
#[command(bin_name = "cargo sim")]
enum Command {
    /// Replay one world
    Run(RunArguments),
    /// Run many worlds on all cores
    Campaign(CampaignArguments),
    /// Make a failing world small, and save it for `cargo test` to replay
    Shrink(ShrinkArguments),
    /// Plant each bug of sim-tests/planted in a copy of the source, and see it caught
    Planted(planted::Arguments),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Choice {
    /// The seed of the world
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// A saved plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

#[derive(Args)]
struct RunArguments {
    #[command(flatten)]
    choice: Choice,
    /// Tell this story, and not a random one
    #[arg(long, value_name = "NAME", value_parser = scenario_names(), conflicts_with = "plan")]
    scenario: Option<String>,
    /// Show the nodes' logs, the requests and the faults, in simulated time
    #[arg(long)]
    log: bool,
    /// Show each call to a disk too
    #[arg(long)]
    log_disk: bool,
    /// Write a timeline as one HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Args)]
struct CampaignArguments {
    /// The seeds to run, up to but not including B [default: fresh ones, chosen by the clock]
    #[arg(long, value_name = "A..B", value_parser = parse_range, required_unless_present = "minutes")]
    seeds: Option<Range<u64>>,
    /// Start no further seed after this long
    #[arg(long, value_name = "M", value_parser = parse_minutes)]
    minutes: Option<Duration>,
    /// Tell this story, and not random ones
    #[arg(long, value_name = "NAME", value_parser = scenario_names())]
    scenario: Option<String>,
    /// Start no further seed once one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Print the last line of every seed, and not only of those that fail
    #[arg(long)]
    traces: bool,
    /// Write the timeline of each failing seed into this folder
    #[arg(long, value_name = "FOLDER")]
    reports: Option<PathBuf>,
}

#[derive(Args)]
struct ShrinkArguments {
    #[command(flatten)]
    choice: Choice,
    /// Settle for the smallest plan found by then
    #[arg(long, value_name = "M", default_value = "5", value_parser = parse_minutes)]
    minutes: Duration,
}

fn scenario_names() -> PossibleValuesParser {
    PossibleValuesParser::new(scenarios::ALL.iter().map(|scenario| scenario.name))
}

fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let bounds = text.split_once("..");
    let range = bounds.and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("expected a range such as 0..1000")
}

fn parse_minutes(text: &str) -> Result<Duration, &'static str> {
    let minutes = text.parse::<f64>().ok().filter(|minutes| *minutes > 0.0);
    let duration = minutes.and_then(|minutes| Duration::try_from_secs_f64(minutes * 60.0).ok());
    duration.ok_or("expected a number above 0")
}

pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(arguments) => run(arguments),
        Command::Campaign(arguments) => campaign(arguments),
        Command::Shrink(arguments) => shrink(arguments),
        Command::Planted(arguments) => planted::plant_each(arguments),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

impl Choice {
    fn plan(&self) -> Result<Plan, String> {
        match &self.plan {
            Some(file) => regressions::load(file).map_err(about(file)),
            None => Ok(Plan::draw(self.seed.expect("clap requires one of the two"))),
        }
    }
}

/// Runs the scenario of that name, or else the seed's world.
fn run_seed(scenario: Option<&str>, seed: u64, watch: Watch) -> Report {
    match scenarios::ALL.iter().find(|it| Some(it.name) == scenario) {
        Some(scenario) => scenario.run(seed, watch),
        None => Plan::draw(seed).run(watch),
    }
}

fn run(RunArguments { choice, scenario, log, log_disk, report: page }: RunArguments) -> Outcome {
    let watch = Watch { log: log || log_disk, disk: log_disk, timeline: page.is_some() };
    if let Some(page) = &page {
        // Better now than after the run.
        fs::File::options().create(true).append(true).open(page).map_err(about(page))?;
    }
    let (seed, report) = match choice.seed {
        Some(seed) => (seed, run_seed(scenario.as_deref(), seed, watch)),
        None => choice.plan().map(|plan| (plan.seed, plan.run(watch)))?,
    };
    if let Some(failure) = &report.failure {
        say(format_args!("{failure:?}"));
    }
    let verdict = verdict(seed, &report);
    say(format_args!("{verdict}"));
    if let Some(page) = page {
        fs::write(&page, timeline::page(&verdict, &report)).map_err(about(&page))?;
    }
    Ok(report.failure.is_none())
}

fn verdict(seed: u64, report: &Report) -> String {
    match &report.failure {
        Some(failure) => {
            format!("seed {seed} broke {} trace={:016x}", failure.invariant, report.hash)
        }
        None => format!("seed {seed} ok trace={:016x}", report.hash),
    }
}

fn campaign(arguments: CampaignArguments) -> Outcome {
    let CampaignArguments { seeds, minutes, scenario, fail_fast, traces, reports } = arguments;
    let fresh = SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros() as u64..u64::MAX;
    if let Some(folder) = &reports {
        fs::create_dir_all(folder).map_err(about(folder))?;
    }
    let (seeds, scenario) = (seeds.unwrap_or(fresh), scenario.as_deref());
    let campaign = Campaign { seeds, time_limit: minutes, fail_fast, traces, shows_progress: true };
    let summary = campaign.run(|seed| {
        let report = run_seed(scenario, seed, Watch::default());
        if let (Some(folder), Some(_)) = (&reports, &report.failure) {
            keep_timeline(folder, scenario, seed, report.hash)
                .unwrap_or_else(|it| eprintln!("error: {it}"));
        }
        report
    });
    summary.print(scenario);
    Ok(summary.failures.is_empty())
}

/// Runs a seed again, as a timeline costs too much to keep for each.
fn keep_timeline(
    folder: &Path,
    scenario: Option<&str>,
    seed: u64,
    hash: u64,
) -> Result<(), String> {
    let report = run_seed(scenario, seed, Watch { timeline: true, ..Watch::default() });
    if report.hash != hash {
        return Err(format!("seed {seed} does not replay: something escapes the simulator"));
    }
    let page = folder.join(format!("seed-{seed}.html"));
    fs::write(&page, timeline::page(&verdict(seed, &report), &report)).map_err(about(&page))
}

fn shrink(ShrinkArguments { choice, minutes }: ShrinkArguments) -> Outcome {
    let plan = choice.plan()?;
    let broken_by = |plan: &Plan| plan.run(Watch::default()).failure.map(|it| it.invariant);
    let invariant =
        broken_by(&plan).ok_or("this world breaks nothing, so there is nothing to shrink")?;
    let file =
        regressions::folder().join(format!("{}-{}.json", invariant.to_lowercase(), plan.seed));
    let save = |plan: &Plan| regressions::save(plan, &file).map_err(about(&file));
    save(&plan)?;
    let smallest = world::shrink(plan, minutes, |plan| {
        let fails = broken_by(plan) == Some(invariant);
        // So that an interruption loses nothing.
        if fails && save(plan).is_ok() {
            eprintln!("{} parts still break {invariant}", plan.parts());
        }
        fails
    });
    save(&smallest)?;
    say(format_args!("Saved. Replay it with:\n    cargo sim run --log --plan {}", file.display()));
    Ok(true)
}

fn about(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is in the project")
}

/// Prints a line. Once `head` or `less` has read enough, there is no point in going on.
pub fn say(line: fmt::Arguments<'_>) {
    if writeln!(io::stdout(), "{line}").is_err() {
        process::exit(2);
    }
}
