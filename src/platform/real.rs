//! The host in production: the operating system. `simulated.rs` is its twin.

#![expect(clippy::disallowed_methods, reason = "this is the real machine")]

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

pub(crate) use super::s3::Bucket;
use super::{Fact, Usage};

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

/// Blocks. `None` where the operating system does not tell.
pub(crate) fn usage() -> Option<Usage> {
    let (mut system, pid) = (System::new(), sysinfo::get_current_pid().ok()?);
    let figures = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu();
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, figures);
    let (process, load) = (system.process(pid)?, System::load_average());
    Some(Usage {
        pid: pid.as_u32(),
        resident_bytes: process.memory(),
        virtual_bytes: process.virtual_memory(),
        cpu_millis: process.accumulated_cpu_time(),
        open_files: process.open_files(),
        max_open_files: process.open_files_limit(),
        uptime_seconds: process.run_time(),
        cores: cores(),
        machine_bytes: system.total_memory(),
        machine_free_bytes: system.available_memory(),
        load: [load.one, load.five, load.fifteen],
    })
}

/// Gives each job a thread, but wakes them one after the other. Linux puts threads that are woken
/// together on the same idle core, and leaves the second waiting there until the first is done.
#[derive(Clone, Default)]
pub(super) struct Threads {
    /// Unless it is empty, one thread is on its way here. The pool bounds it.
    line: Arc<Mutex<VecDeque<Job>>>,
}

type Job = Box<dyn FnOnce() + Send>;
pub(super) type Running<T> = oneshot::Receiver<T>;

impl Threads {
    pub fn start<T: Send + 'static>(
        &self,
        _waits_for_disk: bool,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Running<T> {
        let (output, running) = oneshot::channel();
        let mut line = self.line();
        line.push_back(Box::new(move || drop(output.send(job()))));
        if line.len() == 1 {
            self.wake_one(line);
        }
        running
    }

    fn wake_one(&self, line: MutexGuard<'_, VecDeque<Job>>) {
        drop(line);
        let threads = self.clone();
        tokio::task::spawn_blocking(move || threads.take_job()());
    }

    fn take_job(&self) -> Job {
        let mut line = self.line();
        let job = line.pop_front().expect("a thread is woken only for a job");
        if !line.is_empty() {
            self.wake_one(line);
        }
        job
    }

    fn line(&self) -> MutexGuard<'_, VecDeque<Job>> {
        self.line.lock().expect("no holder panics")
    }
}
