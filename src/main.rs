//! The command line. Without a command, it runs a node.

mod command;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::command::{certs, check, load, printable, serve};

/// Much of what one thread allocates another frees, which is slow with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A search store that speaks Elasticsearch's REST API
#[derive(Parser)]
#[command(name = "keelson", version, after_help = serve::SETTINGS_HELP)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(flatten)]
    node: serve::Arguments,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Make an authority, and certificates for nodes
    Certs(certs::Arguments),
    /// Verify every checksum in the data folder of a stopped node
    Check(check::Arguments),
    /// Load a file of documents into a running node
    Load(load::Arguments),
}

fn main() -> ExitCode {
    let Arguments { node, command } = Arguments::parse();
    let outcome = match command {
        None => serve::run(&node),
        Some(Command::Certs(arguments)) => certs::run(&arguments),
        Some(Command::Check(arguments)) => check::run(&arguments),
        Some(Command::Load(arguments)) => load::run(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("keelson: {}", printable(error));
            ExitCode::FAILURE
        }
    }
}
