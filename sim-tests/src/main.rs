//! Keelson's real node under simulated time, network and disks.

#[cfg(madsim)]
mod dice;
#[cfg(madsim)]
mod disk;
#[cfg(madsim)]
mod harness;

#[cfg(not(madsim))]
const _: () = assert!(
    option_env!("KEELSON_EXPECTS_MADSIM").is_none(),
    "RUSTFLAGS has replaced the simulator's flags: unset it, or add `--cfg madsim --cfg tokio_unstable`"
);

fn main() {}
