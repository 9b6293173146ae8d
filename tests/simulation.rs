//! Makes the simulation part of plain `cargo test`.
//!
//! It needs Keelson and its dependencies compiled with `--cfg madsim`, so it is a build of its
//! own, in `target/sim`.

#![expect(clippy::disallowed_types, reason = "this starts the simulator from outside")]

use std::process::Command;

#[test]
fn the_simulated_tests_pass() {
    let status = Command::new(env!("CARGO"))
        .arg("test")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/sim-tests"))
        // Either would replace the flags in `sim-tests/.cargo/config.toml`.
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .status()
        .expect("cargo starts");
    assert!(status.success(), "the simulation failed: see its output above");
}
