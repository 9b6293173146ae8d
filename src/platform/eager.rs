//! When a task keeps its thread, and when it gives way.
//!
//! hyper's bodies and `FuturesUnordered` wake their own task several times in each request. tokio
//! takes that for a wish to yield, and wakes another thread to come and take the task over, which
//! costs more than a short request does.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures::task::AtomicWaker;

/// After this many, the other tasks get their turn.
const POLLS_IN_A_ROW: usize = 8;

const WAITING: u8 = 0;
const POLLED: u8 = 1;
const WOKEN_WHILE_POLLED: u8 = 2;

#[derive(Default)]
struct Relay {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Relay>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Relay>) {
        let mark = |state| (state != WAITING).then_some(WOKEN_WHILE_POLLED);
        if self.state.fetch_update(Ordering::SeqCst, Ordering::SeqCst, mark).is_err() {
            self.task.wake();
        }
    }
}

/// Comes before up to a millisecond of work in place. A task gives way at about every eighth.
pub(crate) async fn share_thread() {
    // tokio grants a task 128 of these in one turn.
    for _ in 0..16 {
        tokio::task::consume_budget().await;
    }
}

/// Polls `future` again at once when it has woken itself.
pub(super) async fn eagerly<F: Future>(future: F) -> F::Output {
    let (mut future, relay) = (pin!(future), Arc::new(Relay::default()));
    let waker = Waker::from(relay.clone());
    poll_fn(|task| {
        relay.task.register(task.waker());
        for _ in 0..POLLS_IN_A_ROW {
            relay.state.swap(POLLED, Ordering::SeqCst);
            let progress = future.as_mut().poll(&mut Context::from_waker(&waker));
            if relay.state.swap(WAITING, Ordering::SeqCst) == POLLED || progress.is_ready() {
                return progress;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

#[cfg(all(test, not(madsim)))]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn waking_itself(mut times: usize) -> impl Future<Output = ()> {
        poll_fn(move |task| {
            let Some(left) = times.checked_sub(1) else { return Poll::Ready(()) };
            times = left;
            task.waker().wake_by_ref();
            Poll::Pending
        })
    }

    #[tokio::test]
    async fn it_goes_on_at_once_but_not_for_ever() {
        assert_eq!(eagerly(waking_itself(POLLS_IN_A_ROW - 1)).now_or_never(), Some(()));
        let mut long = pin!(eagerly(waking_itself(100)));
        assert_eq!(long.as_mut().now_or_never(), None);
        long.await;
    }

    #[tokio::test]
    async fn a_later_wake_reaches_the_task() {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let waiting = tokio::spawn(eagerly(receiver));
        tokio::task::yield_now().await;
        sender.send(7).unwrap();
        assert_eq!(waiting.await.unwrap(), Ok(7));
    }
}
