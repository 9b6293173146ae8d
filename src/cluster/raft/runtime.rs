//! openraft's tasks, timers and randomness, on the calls that the simulator can stand in for.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use openraft::AsyncRuntime;
use openraft_rt_tokio::TokioRuntime;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::Sleep;

use crate::platform::clock::{self, Instant};

#[derive(Debug)]
pub(super) struct Runtime;

impl AsyncRuntime for Runtime {
    type JoinError = JoinError;
    type JoinHandle<T: Send + 'static> = JoinHandle<T>;
    type Sleep = Sleep;
    type Instant = Instant;
    type TimeoutError = io::ErrorKind;
    type Timeout<R, F: Future<Output = R> + Send> = Timeout<F>;
    type ThreadLocalRng = <TokioRuntime as AsyncRuntime>::ThreadLocalRng;
    type Mpsc = openraft_rt_tokio::TokioMpsc;
    type Watch = openraft_rt_tokio::TokioWatch;
    type Oneshot = openraft_rt_tokio::TokioOneshot;
    type Mutex<T: Send + 'static> = openraft_rt_tokio::TokioMutex<T>;

    fn spawn<F: Future<Output: Send + 'static> + Send + 'static>(task: F) -> JoinHandle<F::Output> {
        tokio::spawn(task)
    }

    fn sleep(duration: Duration) -> Sleep {
        clock::sleep(duration)
    }

    fn sleep_until(deadline: Instant) -> Sleep {
        clock::sleep_until(deadline)
    }

    fn timeout<R, F: Future<Output = R> + Send>(duration: Duration, future: F) -> Timeout<F> {
        Timeout { future: Box::pin(future), expiry: Box::pin(Self::sleep(duration)) }
    }

    fn timeout_at<R, F: Future<Output = R> + Send>(deadline: Instant, future: F) -> Timeout<F> {
        Self::timeout(deadline - Instant::now(), future)
    }

    fn is_panic(error: &JoinError) -> bool {
        error.is_panic()
    }

    /// From the release of `rand` that openraft uses. madsim intercepts its seeding too.
    fn thread_rng() -> Self::ThreadLocalRng {
        TokioRuntime::thread_rng()
    }

    fn new(_threads: usize) -> Runtime {
        Runtime
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, _: F) -> T {
        unreachable!("only openraft's own tests start a runtime through it")
    }

    /// The default starts a thread, which a simulation cannot.
    async fn spawn_blocking<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        job: F,
    ) -> io::Result<T> {
        Ok(job())
    }
}

impl openraft::Instant for Instant {
    fn now() -> Instant {
        Instant::now()
    }
}

/// openraft needs a name for this type, and madsim's time-out has none.
pub(super) struct Timeout<F> {
    future: Pin<Box<F>>,
    expiry: Pin<Box<Sleep>>,
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, io::ErrorKind>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Poll::Ready(output) = self.future.as_mut().poll(context) {
            return Poll::Ready(Ok(output));
        }
        self.expiry.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut))
    }
}
