//! A machine with an address and a disk, on which one node after another runs.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use keelson::{Inspection, Node, Settings};
use madsim::runtime::Handle;
use madsim::task::NodeId;
use tokio::sync::oneshot;

use super::http::{self, Request, Response, Silence};
use crate::disk::{Crash, SHARE, SimDisk};
use crate::harness::trace::{self, Kind};
use crate::host::{self, Host, Link};

/// For a start, and for a stop.
const PATIENCE: Duration = Duration::from_secs(120);
const DATA: &str = "/var/data";
const OPEN: &str = "xpack.security.enabled=false";

pub struct Machine {
    pub name: String,
    pub address: SocketAddr,
    pub disk: SimDisk,
    /// For the next start, as `name=value`.
    pub settings: RefCell<Vec<String>>,
    /// The cluster neither starts nor waits for a machine that is not.
    pub is_member: Cell<bool>,
    pub(super) id: NodeId,
    /// Stands in for SIGTERM.
    stop_signal: RefCell<Option<oneshot::Sender<()>>>,
}

impl Machine {
    pub(super) fn new(number: u8, mut settings: Vec<String>, share: &SimDisk) -> Machine {
        let name = format!("node-{number}");
        let address = SocketAddr::from(([10, 0, 0, number], 9200));
        let id = Handle::current().create_node().name(&name).ip(address.ip()).build().id();
        Handle::current().kill(id);
        Link::plug_in(id, address.ip());
        host::with(id, |host| host.name = name.clone());
        settings.extend([
            format!("node.name={name}"),
            format!("network.host={}", address.ip()),
            format!("path.data={DATA}"),
            format!("path.repo={SHARE}"),
            OPEN.to_owned(),
        ]);
        let (disk, settings) = (SimDisk::with_share(share), RefCell::new(settings));
        let (is_member, stop_signal) = (Cell::new(true), RefCell::default());
        Machine { name, address, disk, settings, is_member, id, stop_signal }
    }

    pub fn host<T>(&self, change: impl FnOnce(&mut Host) -> T) -> T {
        host::with(self.id, change)
    }

    pub fn has_role(&self, role: &str) -> bool {
        let settings = self.settings.borrow();
        let mut roles = settings.iter().filter_map(|it| it.strip_prefix("node.roles="));
        roles.any(|roles| roles.split(',').any(|it| it == role))
    }

    /// From its next start. TLS stays off: its randomness is not the simulator's to replay.
    pub fn secure(&self) {
        let mut settings = self.settings.borrow_mut();
        settings.retain(|setting| setting != OPEN);
        settings.extend(
            ["xpack.security.enabled=true", "bootstrap.password=simulated"].map(String::from),
        );
        settings.push("xpack.security.transport.ssl.enabled=false".to_owned());
    }

    pub fn is_secured(&self) -> bool {
        self.settings.borrow().iter().all(|setting| setting != OPEN)
    }

    pub fn suffers(&self, fault: fmt::Arguments<'_>) {
        trace::announce(Kind::Fault, &self.name, fault);
    }

    pub async fn send(&self, request: &Request) -> Result<Response, Silence> {
        http::send(self, request).await
    }

    pub fn is_running(&self) -> bool {
        self.host(|host| host.is_alive)
    }

    /// Fails with the line that the node would print.
    pub async fn start(&self) -> Result<(), String> {
        assert!(!self.is_running(), "{} is running already", self.name);
        trace::announce(Kind::Start, &self.name, format_args!("starts"));
        let settings =
            Settings::from_pairs(self.settings.borrow().clone()).expect("the settings are valid");

        let (simulation, id) = (Handle::current(), self.id);
        simulation.restart(id);
        let process = simulation.get_node(id).expect("the machine exists");
        self.host(|host| host.is_alive = true);
        let name = self.name.clone();
        let mount = self.disk.mount(move || {
            trace::announce(Kind::Exit, &name, format_args!("is down"));
            host::with(id, |host| host.is_alive = false);
            simulation.kill(id);
        });
        let (stop_signal, stop_requested) = oneshot::channel();
        let (started, has_started) = oneshot::channel();
        self.stop_signal.replace(Some(stop_signal));
        let disk = self.disk.clone();
        process.spawn(async move {
            match Node::start_on(settings, mount).await {
                Ok(node) => {
                    _ = started.send(Ok(()));
                    _ = stop_requested.await;
                    node.stop().await;
                }
                Err(error) => _ = started.send(Err(error.to_string())),
            }
            // To the disk and the network, an exit is the same as a kill.
            disk.crash(Crash::Kill);
        });
        let outcome =
            tokio::time::timeout(PATIENCE, has_started).await.expect("LIVE: a start hangs");
        let outcome = outcome.unwrap_or_else(|_| Err("it crashed".to_owned()));
        trace::record(format_args!("{} started: {outcome:?}", self.name));
        outcome
    }

    /// What `keelson check` would print, of a machine whose node is down.
    pub fn inspect(&self) -> String {
        let inspection = Inspection::on(self.disk.mount(|| {}), DATA.as_ref());
        self.disk.crash(Crash::Kill);
        match inspection {
            Ok(it) => it.findings.iter().map(|finding| format!("{finding}\n")).collect(),
            Err(error) => error.to_string(),
        }
    }

    /// Does nothing unless the node is frozen.
    pub(super) fn resume(&self) {
        Handle::current().resume(self.id);
    }

    pub(super) fn crash(&self, crash: Crash) {
        // madsim would drop a frozen node's tasks under a lock that their destructors need.
        self.resume();
        self.disk.crash(crash);
    }

    pub(super) async fn stop(&self) {
        self.resume();
        self.suffers(format_args!("is asked to stop"));
        if let Some(stop_signal) = self.stop_signal.take() {
            _ = stop_signal.send(());
        }
        assert!(self.exits_within(PATIENCE).await, "LIVE: a stop hangs");
    }

    pub async fn exits_within(&self, patience: Duration) -> bool {
        let deadline = trace::now() + patience;
        while self.is_running() && trace::now() < deadline {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        !self.is_running()
    }
}

impl PartialEq for Machine {
    fn eq(&self, other: &Machine) -> bool {
        self.id == other.id
    }
}
