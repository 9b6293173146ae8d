//! A TCP connection with the troubles that madsim's lacks: a slow link, a reset, and a cut that
//! gives no sign of itself. All that is sent enters the trace.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use keelson::simulator::Stream;
use madsim::task::NodeId;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use crate::harness::trace;

/// After this, Linux gives up on a connection that nobody answers.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(127);

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Cut {
    /// A new connection is refused at once, and the death of a peer is noticed.
    Refusing,
    /// Nothing comes back at all.
    Silent,
}

/// The way from one machine to another.
#[derive(Default)]
pub struct Link {
    /// madsim holds back the packets.
    pub cut: Option<Cut>,
    /// Added to each packet.
    pub delay: Duration,
    /// A connection lasts until this rises.
    pub resets: u64,
    /// The tasks at its far end that wait for bytes, by their connection's ports.
    readers: BTreeMap<(u16, u16), Waker>,
}

thread_local! {
    static LINKS: RefCell<BTreeMap<(IpAddr, IpAddr), Link>> = RefCell::default();
    static ADDRESSES: RefCell<BTreeMap<NodeId, IpAddr>> = RefCell::default();
}

impl Link {
    pub fn plug_in(machine: NodeId, address: IpAddr) {
        ADDRESSES.with_borrow_mut(|addresses| addresses.insert(machine, address));
    }

    pub fn change(from: IpAddr, to: IpAddr, change: impl FnOnce(&mut Link)) {
        let readers = Link::with(from, to, |link| {
            change(link);
            std::mem::take(&mut link.readers)
        });
        readers.into_values().for_each(Waker::wake);
    }

    fn with<T>(from: IpAddr, to: IpAddr, look: impl FnOnce(&mut Link) -> T) -> T {
        LINKS.with_borrow_mut(|links| look(links.entry((from, to)).or_default()))
    }

    fn is_silent(from: IpAddr, to: IpAddr) -> bool {
        Link::with(from, to, |link| link.cut == Some(Cut::Silent))
    }
}

pub struct Wire {
    stream: TcpStream,
    near: SocketAddr,
    far: SocketAddr,
    /// Of the link from the far end, when the connection was made.
    resets: u64,
    /// madsim sends a packet for every flush, even an empty one, and hyper flushes whenever a packet
    /// wakes it. Both ends would wake each other for as long as a request takes.
    has_unsent: bool,
    delay: Option<Pin<Box<Sleep>>>,
}

impl Stream for Wire {}

impl Wire {
    pub async fn connect(address: SocketAddr) -> io::Result<Wire> {
        let near = ADDRESSES.with_borrow(|addresses| addresses[&madsim::plugin::node()]);
        let (far, deadline) = (address.ip(), trace::now() + CONNECT_TIMEOUT);
        while Link::is_silent(near, far) || Link::is_silent(far, near) {
            if trace::now() > deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            sleep(Duration::from_secs(1)).await;
        }
        Ok(Wire::new(TcpStream::connect(address).await?))
    }

    pub fn new(stream: TcpStream) -> Wire {
        let near = stream.local_addr().expect("a simulated socket knows its addresses");
        let far = stream.peer_addr().expect("a simulated socket knows its addresses");
        let resets = Link::with(far.ip(), near.ip(), |link| link.resets);
        Wire { stream, near, far, resets, has_unsent: false, delay: None }
    }

    fn incoming<T>(&self, look: impl FnOnce(&mut Link) -> T) -> T {
        Link::with(self.far.ip(), self.near.ip(), look)
    }

    fn check(&self) -> io::Result<()> {
        match self.incoming(|link| link.resets) == self.resets {
            true => Ok(()),
            false => Err(ErrorKind::ConnectionReset.into()),
        }
    }

    /// Whether news of a closed connection would fail to get here.
    fn is_deaf(&self) -> bool {
        Link::is_silent(self.far.ip(), self.near.ip())
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Wire {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context, buffer: &mut ReadBuf) -> Polled<()> {
        self.check()?;
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(task, buffer);
        if buffer.filled().len() > before || (read.is_ready() && !self.is_deaf()) {
            return read;
        }
        let ports = (self.near.port(), self.far.port());
        self.incoming(|link| link.readers.insert(ports, task.waker().clone()));
        Poll::Pending
    }
}

impl AsyncWrite for Wire {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Polled<usize> {
        self.check()?;
        trace::hash(format_args!("{} {}", self.near.port(), self.far.port()), bytes);
        self.has_unsent = true;
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Polled<()> {
        if !self.has_unsent {
            return Poll::Ready(Ok(()));
        }
        let delay = Link::with(self.near.ip(), self.far.ip(), |link| link.delay);
        if !delay.is_zero() {
            ready!(self.delay.get_or_insert_with(|| Box::pin(sleep(delay))).as_mut().poll(task));
        }
        (self.delay, self.has_unsent) = (None, false);
        self.check()?;
        match ready!(Pin::new(&mut self.stream).poll_flush(task)) {
            Err(_) if self.is_deaf() => Poll::Ready(Ok(())),
            sent => Poll::Ready(sent),
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Polled<()> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
