//! The real `keelson` binary, on real files and loopback sockets: what a simulation can't show.

#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "nothing is simulated")]

mod bulk_files;
mod changes;
mod command_line;
mod disks;
mod failover;
mod formats;
mod interruptions;
mod limits;
mod load;
mod monitoring;
mod older_forms;
mod remotes;
mod restarts;
mod security;
mod server;
mod session;
mod snapshots;
mod statistics;
mod tls;
