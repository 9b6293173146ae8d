//! Keelson's real node under simulated time, network and disks. `docs/simulation.md` is the manual.
//!
//! A *story* starts a `cluster`, talks to it through a `client`, and breaks things. The `monitor`
//! judges what the nodes do, and the `model` what the client was told. The `harness` runs a story
//! so that its seed decides everything. Stories are the random `world`s, the named `scenarios`, and
//! proptest's `sequences`.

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
mod host;
#[cfg(madsim)]
mod model;
#[cfg(madsim)]
mod monitor;
#[cfg(madsim)]
mod scenarios;
#[cfg(all(madsim, test))]
mod sequences;
#[cfg(madsim)]
mod tool;
#[cfg(madsim)]
mod world;

use std::process::ExitCode;

#[cfg(madsim)]
fn main() -> ExitCode {
    tool::main()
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
