//! Makes the simulation part of plain `cargo test`.
//!
//! It needs Keelson and its dependencies compiled with `--cfg madsim`, so it is a build of its
//! own, in `target/sim`.

#![expect(clippy::disallowed_types, reason = "this starts the simulator from outside")]

use std::env;
use std::process::Command;

#[test]
fn the_simulated_tests_pass() {
    let mut cargo = Command::new(env!("CARGO"));
    // Cargo has set these for this test. Build scripts watch them, and would have everything rebuilt.
    let is_of_this_package =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|it| it.0.to_str().is_some_and(is_of_this_package)) {
        cargo.env_remove(name);
    }
    let status = cargo
        .arg("test")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/sim-tests"))
        // Either would replace the flags in `sim-tests/.cargo/config.toml`.
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .status()
        .expect("cargo starts");
    assert!(status.success(), "the simulation failed: see its output above");
}
