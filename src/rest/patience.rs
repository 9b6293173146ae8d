//! Gives up on a client that stalls in the head of a request, or does not read its response.
//!
//! A connection may idle between requests for as long as it likes, as clients' pools expect.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::platform::Socket;
use crate::platform::clock::{self, Instant};

pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Rises when a request's head is complete and when its response is, so it is even between requests.
#[derive(Clone, Default)]
pub(super) struct Turn(Arc<AtomicU64>);

impl Turn {
    pub fn advance(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

pub(super) struct Impatient {
    socket: Socket,
    turn: Turn,
    /// With the turn in which that head began.
    head: Option<(u64, Deadline)>,
    write: Option<Deadline>,
}

struct Deadline {
    due: Instant,
    /// Hardly any deadline is waited for.
    alarm: Option<BoxFuture<'static, ()>>,
}

impl Deadline {
    fn new() -> Deadline {
        Deadline { due: Instant::now() + STALL_TIMEOUT, alarm: None }
    }

    fn poll<T>(&mut self, context: &mut Context<'_>) -> Poll<io::Result<T>> {
        ready!(
            self.alarm
                .get_or_insert_with(|| clock::sleep_until(self.due).boxed())
                .poll_unpin(context)
        );
        self.alarm = None;
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl Impatient {
    pub fn new(socket: Socket, turn: Turn) -> Impatient {
        Impatient { socket, turn, head: Some((0, Deadline::new())), write: None }
    }

    fn watch_write(
        &mut self,
        context: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if written.is_pending() {
            return self.write.get_or_insert_with(Deadline::new).poll(context);
        }
        self.write = None;
        written
    }
}

impl AsyncRead for Impatient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let turn = self.turn.0.load(Ordering::Relaxed);
        self.head.take_if(|(began, _)| *began != turn);
        let read = Pin::new(&mut self.socket).poll_read(context, buffer);
        match (&read, &mut self.head) {
            (Poll::Pending, Some((_, deadline))) => return deadline.poll(context),
            (Poll::Ready(_), None) if turn.is_multiple_of(2) => {
                self.head = Some((turn, Deadline::new()))
            }
            _ => {}
        }
        read
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(context, bytes);
        self.watch_write(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write_vectored(context, slices);
        self.watch_write(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
