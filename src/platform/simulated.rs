//! The host in a simulation. `real.rs` is its twin, and says what each function is for.

use std::io;
use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::{BucketAddress, Fact, Usage};
use crate::error::{Error, Result};

/// What madsim leaves open. Each call is about the node whose task makes it.
pub trait Simulator: Sync {
    fn fires(&self, fault_point: &'static str) -> bool;
    fn observe(&self, fact: Fact);
    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Socket>>;
    fn accept(&self, stream: TcpStream) -> Socket;
    fn wall_clock(&self) -> SystemTime;
    fn steady_clock(&self) -> Instant;
    fn true_duration(&self, duration: Duration) -> Duration;
    fn cores(&self) -> usize;
    /// A job takes no time itself, so it gets some before and after.
    fn time_around_job(&self, waits_for_disk: bool) -> [Duration; 2];
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

pub type Socket = Box<dyn Stream>;

static SIMULATOR: OnceLock<&dyn Simulator> = OnceLock::new();

/// Must come before the first node starts.
pub fn install(simulator: &'static dyn Simulator) {
    SIMULATOR.get_or_init(|| simulator);
}

fn simulator() -> &'static dyn Simulator {
    *SIMULATOR.get().expect("a simulator is installed")
}

pub(crate) fn fault_point(name: &'static str) -> bool {
    simulator().fires(name)
}

pub(crate) fn observe(fact: impl FnOnce() -> Fact) {
    simulator().observe(fact());
}

pub(crate) async fn connect(address: SocketAddr) -> io::Result<Socket> {
    simulator().connect(address).await
}

pub(crate) async fn accept(listener: &TcpListener) -> io::Result<(Socket, SocketAddr)> {
    #[expect(clippy::disallowed_methods, reason = "this is the way to it")]
    let (stream, from) = listener.accept().await?;
    Ok((simulator().accept(stream), from))
}

pub(super) fn wall_clock() -> SystemTime {
    simulator().wall_clock()
}

pub(super) fn steady_clock() -> Instant {
    simulator().steady_clock()
}

pub(super) fn true_duration(duration: Duration) -> Duration {
    simulator().true_duration(duration)
}

pub(super) fn cores() -> usize {
    simulator().cores()
}

pub(crate) fn usage() -> Option<Usage> {
    None
}

/// There is none: a simulated repository is a folder.
#[derive(Clone)]
pub(crate) enum Bucket {}

impl Bucket {
    pub fn open(_: BucketAddress) -> Result<Bucket> {
        Err(Error::unsupported("S3 in a simulation"))
    }

    pub async fn get(&self, _: &str) -> Result<Option<Bytes>> {
        match *self {}
    }

    pub async fn put(&self, _: &str, _: Bytes) -> Result<()> {
        match *self {}
    }

    pub async fn put_new(&self, _: &str, _: Bytes) -> Result<bool> {
        match *self {}
    }

    pub async fn list(&self, _: &str) -> Result<Vec<(String, u64)>> {
        match *self {}
    }

    pub async fn remove(&self, _: &str) -> Result<()> {
        match *self {}
    }
}

#[derive(Clone, Default)]
pub(super) struct Threads {}

pub(super) type Running<T> = JoinHandle<T>;

impl Threads {
    #[expect(clippy::disallowed_methods, reason = "a job takes its time whatever the clock says")]
    pub fn start<T: Send + 'static>(
        &self,
        waits_for_disk: bool,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Running<T> {
        let [before, after] = simulator().time_around_job(waits_for_disk);
        tokio::spawn(async move {
            tokio::time::sleep(before).await;
            let output = job();
            if !after.is_zero() {
                tokio::time::sleep(after).await;
            }
            output
        })
    }
}
