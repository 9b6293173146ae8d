//! The command line of `cargo sim`.

use std::ops::Range;
use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::scenarios;

/// Runs Keelson under simulated time, network and disks. A seed always gives the same run.
#[derive(Parser)]
#[command(bin_name = "cargo sim")]
struct Arguments {
    /// The story to run
    #[arg(long, default_value = scenarios::WORKLOAD.name, value_parser = scenario_names())]
    scenario: String,
    /// Replay one seed
    #[arg(long, conflicts_with = "seeds")]
    seed: Option<u64>,
    /// Explore a range of seeds on all cores, up to the first that fails
    #[arg(long, value_name = "A..B", default_value = "0..100", value_parser = parse_range)]
    seeds: Range<u64>,
    /// Print the requests, the disk calls and the nodes' logs of a replay
    #[arg(long, requires = "seed")]
    log: bool,
}

fn scenario_names() -> PossibleValuesParser {
    PossibleValuesParser::new(scenarios::ALL.iter().map(|scenario| scenario.name))
}

fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let bounds = text.split_once("..");
    let range = bounds.and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("expected a range such as 0..1000")
}

pub fn main() -> ExitCode {
    let Arguments { scenario, seed, seeds, log } = Arguments::parse();
    let scenario = scenarios::ALL.iter().find(|it| it.name == scenario).expect("clap checked it");
    let outcome = match seed {
        Some(seed) => scenario.run(seed, log).map(|report| {
            (report.counts, format!("seed {seed} passed, with trace {:016x}", report.hash))
        }),
        None => scenario
            .explore(seeds.clone())
            .map(|counts| (counts, format!("seeds {seeds:?} passed"))),
    };
    match outcome {
        Ok((counts, verdict)) => {
            counts.iter().for_each(|(event, times)| println!("{times:>9}  {event}"));
            println!("{verdict}");
            ExitCode::SUCCESS
        }
        Err(failure) => {
            eprint!("{failure}");
            ExitCode::FAILURE
        }
    }
}
