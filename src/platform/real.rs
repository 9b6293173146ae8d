//! The host in production: the operating system. `simulated.rs` is its twin.

#![expect(clippy::disallowed_methods, reason = "this is the real machine")]

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::Fact;

pub(crate) type Socket = TcpStream;

/// Offers the simulator a rare but legal turn, such as a buffer that counts as full.
#[inline]
pub(crate) fn fault_point(_name: &'static str) -> bool {
    false
}

/// Tells the simulator's checkers what has just happened.
#[inline]
pub(crate) fn observe(_fact: impl FnOnce() -> Fact) {}

pub(crate) async fn connect(address: SocketAddr) -> io::Result<Socket> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

pub(crate) async fn accept(listener: &TcpListener) -> io::Result<(Socket, SocketAddr)> {
    let (socket, from) = listener.accept().await?;
    // This fails if the peer has gone already, which the first read then tells.
    socket.set_nodelay(true).ok();
    Ok((socket, from))
}

pub(super) fn wall_clock() -> SystemTime {
    SystemTime::now()
}

pub(super) fn steady_clock() -> Instant {
    Instant::now()
}

/// How long it takes until this node's clock has advanced by `duration`.
pub(super) fn true_duration(duration: Duration) -> Duration {
    duration
}

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn on_thread<T: Send + 'static>(
    _waits_for_disk: bool,
    job: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    tokio::task::spawn_blocking(job)
}
