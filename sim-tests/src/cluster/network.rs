//! The links between machines.
//!
//! A link that is cut refuses new connections, and holds back what is sent on the old ones. As with
//! TCP, that is sent again at ever longer intervals, so it arrives some time after the repair.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use madsim::net::NetSim;
use madsim::task::NodeId;

use super::Machine;
use crate::harness::trace;

/// madsim's.
const LONGEST_RETRANSMISSION: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Network {
    /// Since when each is cut.
    cuts: RefCell<BTreeMap<(NodeId, NodeId), Duration>>,
    /// By when all that mended links held back has arrived.
    delivered: Cell<Duration>,
}

impl Network {
    pub fn cut(&self, from: &Machine, to: &Machine) {
        trace::record(format_args!("the link from {} to {} is cut", from.name, to.name), &[]);
        self.cuts.borrow_mut().entry((from.id, to.id)).or_insert(trace::now());
        NetSim::current().clog_link(from.id, to.id);
    }

    /// Mends the links that have both ends among `machines`.
    pub fn mend(&self, machines: &[&Machine]) {
        for (from, to) in machines.iter().flat_map(|from| machines.iter().map(move |to| (from, to)))
        {
            let Some(since) = self.cuts.borrow_mut().remove(&(from.id, to.id)) else {
                continue;
            };
            trace::record(
                format_args!("the link from {} to {} is mended", from.name, to.name),
                &[],
            );
            NetSim::current().unclog_link(from.id, to.id);
            let delay = (trace::now() - since).min(LONGEST_RETRANSMISSION);
            self.delivered.update(|delivered| delivered.max(trace::now() + delay));
        }
    }

    pub async fn wait_until_delivered(&self) {
        tokio::time::sleep(self.delivered.get().saturating_sub(trace::now())).await;
    }
}

/// How long each packet takes from now on.
pub fn set_latency(latency: Range<Duration>) {
    NetSim::current().update_config(|config| config.send_latency = latency);
}
