//! The links between machines.
//!
//! A link that is cut holds back what is sent on it. As with TCP, that is sent again at ever longer
//! intervals, so it arrives some time after the repair.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use madsim::net::NetSim;
use madsim::task::NodeId;

use super::Machine;
use crate::harness::trace;
use crate::host::{Cut, Link};

/// madsim's.
const LONGEST_RETRANSMISSION: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Network {
    /// Since when each is cut.
    cuts: RefCell<BTreeMap<(NodeId, NodeId), Duration>>,
    /// By when all that links have held back has arrived.
    delivered: Cell<Duration>,
}

fn change(from: &Machine, to: &Machine, change: impl FnOnce(&mut Link)) {
    Link::change(from.address.ip(), to.address.ip(), change);
}

impl Network {
    pub fn cut(&self, from: &Machine, to: &Machine, cut: Cut) {
        self.cuts.borrow_mut().entry((from.id, to.id)).or_insert(trace::now());
        NetSim::current().clog_link(from.id, to.id);
        change(from, to, |link| link.cut = Some(cut));
    }

    pub fn slow_down(&self, from: &Machine, to: &Machine, delay: Duration) {
        change(from, to, |link| link.delay = delay);
    }

    pub fn reset(&self, one: &Machine, other: &Machine) {
        change(one, other, |link| link.resets += 1);
        change(other, one, |link| link.resets += 1);
    }

    pub fn mend(&self, from: &Machine, to: &Machine) {
        let mut held_back = Duration::ZERO;
        change(from, to, |link| (link.cut, held_back) = (None, std::mem::take(&mut link.delay)));
        if let Some(since) = self.cuts.borrow_mut().remove(&(from.id, to.id)) {
            NetSim::current().unclog_link(from.id, to.id);
            held_back += (trace::now() - since).min(LONGEST_RETRANSMISSION);
        }
        self.delivered.update(|delivered| delivered.max(trace::now() + held_back));
    }

    pub async fn wait_until_delivered(&self) {
        tokio::time::sleep(self.delivered.get().saturating_sub(trace::now())).await;
    }
}

/// How long each packet takes from now on.
pub fn set_latency(latency: Range<Duration>) {
    NetSim::current().update_config(|config| config.send_latency = latency);
}
