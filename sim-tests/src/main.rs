//! Keelson's real node under simulated time, network and disks.
//!
//! A *story* starts a `cluster`, talks to it through a `client`, breaks things, and has the `model`
//! judge what the client was told. The `harness` runs a story so that its seed decides everything.
//! Stories are the random `workload`, the named `scenarios`, and proptest's `sequences`.
//!
//! `cargo sim --seeds 0..1000` explores, and `cargo sim --seed 7 --log` replays.

#[cfg(madsim)]
mod client;
#[cfg(madsim)]
mod cluster;
#[cfg(madsim)]
mod dice;
#[cfg(madsim)]
mod disk;
#[cfg(madsim)]
mod harness;
#[cfg(madsim)]
mod model;
#[cfg(madsim)]
mod runner;
#[cfg(madsim)]
mod scenarios;
#[cfg(all(madsim, test))]
mod sequences;
#[cfg(madsim)]
mod workload;

use std::process::ExitCode;

#[cfg(madsim)]
fn main() -> ExitCode {
    runner::main()
}

#[cfg(not(madsim))]
fn main() -> ExitCode {
    // Otherwise `cargo test` in this folder would find no tests, and pass.
    const _: () = assert!(
        option_env!("KEELSON_EXPECTS_MADSIM").is_none(),
        "RUSTFLAGS has replaced the simulator's flags: unset it, or add `--cfg madsim --cfg tokio_unstable`"
    );
    eprintln!("This build lacks the simulator. Run `cargo sim` instead.");
    ExitCode::FAILURE
}
