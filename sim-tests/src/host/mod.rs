//! What a node gets from its machine besides the disk: clocks, sockets, cores and fault points.
//! In return it tells the `monitor` what goes on inside it.

mod clock;
mod wire;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use futures::future::BoxFuture;
use keelson::simulator::{self, CopyFact, Fact, Moment, Simulator, Socket};
use madsim::runtime::Handle;
use madsim::task::NodeId;
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use crate::dice;
use crate::harness::Failure;
use crate::harness::trace::{self, Kind};
use crate::model::Span;
use crate::monitor::Monitor;
pub use clock::Clock;
pub use wire::{Cut, Link, Wire};

/// Each name that the node passes to `fault_point`. Where it is on, it fires once in so many times.
/// Two are rarer since they make segments, each of which takes as long as dozens of requests.
pub const FAULT_POINTS: [(&str, usize); 13] = [
    ("batch is full", 48),
    ("chunk of one write", 4),
    ("connection drops", 4),
    ("frequent Raft snapshots", 4),
    ("late request", 4),
    ("late sync", 4),
    ("search in parts", 3),
    ("search on a worker", 2),
    ("section outgrows memory", 4),
    ("short chapters", 2),
    ("small file parts", 4),
    ("small shipments", 4),
    ("tiny indexing buffer", 12),
];

#[derive(Default)]
pub struct Host {
    pub name: String,
    pub is_alive: bool,
    pub clock: Clock,
    /// Until then, no job that waits for the disk gets on.
    pub stalled_until: Duration,
    /// How many searches were open when its node last said, and when that was.
    pub search_contexts: (usize, Duration),
}

struct World {
    hosts: BTreeMap<NodeId, Host>,
    /// What a perfect clock showed when the run began.
    epoch: (Instant, SystemTime),
    fault_points: Vec<String>,
    /// Who wants to know which machine next reaches a moment.
    aims: Vec<(Moment, oneshot::Sender<String>)>,
    monitor: Monitor,
}

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

fn with_world<T>(change: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| change(world.as_mut().expect("a run has begun")))
}

pub fn install() {
    simulator::install(&Hosts);
}

pub fn begin() {
    WORLD.set(Some(World {
        hosts: BTreeMap::new(),
        epoch: (Instant::now(), SystemTime::now()),
        fault_points: some_fault_points(),
        aims: Vec::new(),
        monitor: Monitor::default(),
    }));
}

pub fn kill_all() {
    let simulation = Handle::current();
    let mut machines = with_world(|world| Vec::from_iter(world.hosts.keys().copied()));
    // The clients' is the caller's own.
    machines.retain(|machine| *machine != madsim::plugin::node());
    for machine in machines {
        with(machine, |host| host.is_alive = false);
        // madsim would drop a frozen node's tasks under a lock that their destructors need.
        simulation.resume(machine);
        simulation.kill(machine);
    }
}

/// Each is on in a quarter of the runs.
pub fn some_fault_points() -> Vec<String> {
    FAULT_POINTS.iter().filter(|_| dice::one_in(4)).map(|(name, _)| name.to_string()).collect()
}

pub fn enable_fault_points(names: &[String]) {
    with_world(|world| world.fault_points = names.to_vec());
}

pub fn with<T>(machine: NodeId, change: impl FnOnce(&mut Host) -> T) -> T {
    with_world(|world| change(world.hosts.entry(machine).or_default()))
}

/// `None` for the destructors of a process that is dead, which have no say any more.
fn caller() -> Option<NodeId> {
    Handle::try_current().ok()?;
    Some(madsim::plugin::node()).filter(|machine| with(*machine, |host| host.is_alive))
}

pub fn name_of_caller() -> Option<String> {
    caller().map(|machine| with(machine, |host| host.name.clone()))
}

fn clock_of_caller() -> Clock {
    caller().map(|machine| with(machine, |host| host.clock)).unwrap_or_default()
}

/// From now on, a copy on this machine may be unreadable.
pub fn expect_damage(machine: &str) {
    with_world(|world| world.monitor.expect_damage(machine));
}

/// The name of the next machine whose node reaches `moment`.
pub async fn next_to_reach(moment: Moment) -> String {
    let (aim, hit) = oneshot::channel();
    with_world(|world| world.aims.push((moment, aim)));
    hit.await.expect("an aim is kept until it hits")
}

struct Hosts;

impl Simulator for Hosts {
    fn fires(&self, name: &'static str) -> bool {
        let Some(&(_, odds)) = FAULT_POINTS.iter().find(|(known, _)| *known == name) else {
            panic!("add [{name}] to FAULT_POINTS");
        };
        let is_on = with_world(|world| world.fault_points.iter().any(|it| it == name));
        let fires = is_on && dice::one_in(odds);
        if fires {
            trace::count(&format!("fault point: {name}"));
        }
        fires
    }

    fn observe(&self, fact: Fact) {
        let Some(machine) = caller() else {
            return;
        };
        let name = with(machine, |host| host.name.clone());
        match &fact {
            Fact::Reached(moment) => with_world(|world| {
                for (_, aim) in world.aims.extract_if(.., |(wanted, _)| wanted == moment) {
                    _ = aim.send(name.clone());
                }
            }),
            Fact::OpenSearchContexts(open) => {
                with(machine, |host| host.search_contexts = (*open, trace::now()));
            }
            Fact::Copy((index, shard), CopyFact::Leading { term }) => {
                let text = format_args!("primary of [{index}][{shard}] in term {term}");
                trace::mark(Kind::Primary, &name, Span::since(trace::now()), text);
            }
            _ => {}
        }
        // A panic here could poison one of the node's locks.
        if let Err(violation) = with_world(|world| world.monitor.observe(&name, fact)) {
            trace::mark(
                Kind::Blamed,
                &name,
                Span::since(trace::now()),
                format_args!("{violation}"),
            );
            trace::fail(Failure::new(violation));
        }
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Socket>> {
        Box::pin(async move { Ok(Box::new(Wire::connect(address).await?) as Socket) })
    }

    fn accept(&self, stream: TcpStream) -> Socket {
        Box::new(Wire::new(stream))
    }

    fn wall_clock(&self) -> SystemTime {
        clock_of_caller().wall_time(with_world(|world| world.epoch.1), trace::now())
    }

    fn steady_clock(&self) -> Instant {
        with_world(|world| world.epoch.0) + clock_of_caller().measure(trace::now())
    }

    fn true_duration(&self, duration: Duration) -> Duration {
        clock_of_caller().true_duration(duration)
    }

    fn cores(&self) -> usize {
        dice::between(1..=4)
    }

    fn time_around_job(&self, waits_for_disk: bool) -> [Duration; 2] {
        let pause = || dice::millis(0..=if dice::one_in(32) { 200 } else { 2 });
        let stalled = caller().filter(|_| waits_for_disk).map(|it| with(it, |it| it.stalled_until));
        let stall = stalled.unwrap_or_default().saturating_sub(trace::now());
        [stall + pause(), pause()]
    }
}
