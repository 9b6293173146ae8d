//! What goes wrong in a cluster: all that can befall one machine, and what comes between them.

use std::time::Duration;

use tokio::time::sleep;

use super::faults::Fault;
use crate::client::{Client, WriteOptions};
use crate::cluster::{Cluster, Machine};
use crate::dice;
use crate::disk::Crash;
use crate::harness::trace;
use crate::model::{Answer, Change, Write};

/// For the others to notice that a node is silent, and to replace it.
const FAILOVER_TIME: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug)]
enum Blow {
    Local(Fault),
    Pause,
    Isolate,
    Halves,
    /// Two sides that see only a node in the middle.
    Bridge,
    /// A node that is not heard, or that hears nothing.
    OneWay,
    Link,
    /// The power of all machines fails at once.
    Blackout,
}

pub struct Misfortune<'a> {
    cluster: &'a Cluster,
    client: &'a Client<'a>,
    indices: &'a [&'static str],
    blows: Vec<Blow>,
}

impl<'a> Misfortune<'a> {
    pub fn random(
        cluster: &'a Cluster,
        client: &'a Client<'a>,
        indices: &'a [&'static str],
    ) -> Misfortune<'a> {
        use Blow::*;
        let between = [Pause, Pause, Isolate, Isolate, Halves, Bridge, OneWay, Link, Blackout];
        let all: Vec<_> = Fault::ALL.map(Local).into_iter().chain(between).collect();
        let mut blows = dice::subset(&dice::subset(&all));
        blows.push(dice::pick(&all));
        Misfortune { cluster, client, indices, blows }
    }

    /// The cluster is green before and afterwards.
    pub async fn cause_outage(&self) {
        let cluster = self.cluster;
        match dice::between(0..=7) {
            0 => {
                trace::count("fault: Wipe");
                cluster.wipe(cluster.any_machine());
                self.strike_repeatedly(&cluster.all_but(&[])).await;
            }
            1 | 2 => self.do_without(cluster.any_machine()).await,
            _ => self.strike_repeatedly(&cluster.all_but(&[])).await,
        }
        cluster.recover().await;
    }

    /// Healing everything would hide a cluster that gets on only once all its nodes are back.
    async fn do_without(&self, lost: &Machine) {
        let Misfortune { cluster, client, .. } = *self;
        match dice::between(0..=2) {
            0 => cluster.crash(lost, Crash::PowerCut),
            1 => cluster.pause(lost),
            _ => cluster.isolate(lost),
        }
        sleep(FAILOVER_TIME).await;
        let majority = cluster.all_but(&[lost]);
        self.strike_repeatedly(&majority).await;
        sleep(Duration::from_secs(1)).await;
        cluster.heal(&majority).await;

        let client = client.through(dice::pick(&majority));
        let deadline = trace::now() + Duration::from_secs(120);
        loop {
            let writes = self.indices.iter().flat_map(|index| [*index; 6]).map(|index| Write {
                id: None,
                ..Write::new(index, "", Change::Index(client.new_source()))
            });
            let answers = client.bulk(writes.collect(), WriteOptions::default()).await;
            if !answers.contains(&Answer::Unknown) {
                return trace::count("fault: a majority went on alone");
            }
            assert!(trace::now() < deadline, "LIVE: no writes succeed without {}", lost.name);
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// One blow, or several that each hit the recovery from the last.
    async fn strike_repeatedly(&self, machines: &[&Machine]) {
        for _ in 0..dice::pick(&[1, 1, 2, 3, 5]) {
            self.strike(dice::pick(&self.blows), machines).await;
            sleep(dice::millis(0..=dice::pick(&[100, 1000, 6000, 6000]))).await;
            if dice::one_in(2) {
                self.cluster.heal(machines).await;
                sleep(dice::millis(0..=dice::pick(&[200, 2000]))).await;
            }
        }
    }

    async fn strike(&self, blow: Blow, machines: &[&Machine]) {
        let cluster = self.cluster;
        let machines = dice::shuffled(machines);
        let (one, others) = machines.split_at(1);
        let half = machines.len() / 2;
        match blow {
            Blow::Local(fault) => return fault.strike(cluster, one[0]).await,
            Blow::Pause if one[0].is_running() => cluster.pause(one[0]),
            Blow::Pause => return,
            Blow::Isolate => cluster.partition(one, others),
            Blow::Halves => cluster.partition(&machines[..half], &machines[half..]),
            Blow::Bridge => cluster.partition(&machines[..half], &machines[half + 1..]),
            Blow::OneWay if dice::one_in(2) => cluster.cut_one_way(one, others),
            Blow::OneWay => cluster.cut_one_way(others, one),
            Blow::Link => cluster.partition(one, &others[..1]),
            Blow::Blackout => {
                machines.iter().for_each(|machine| cluster.crash(machine, Crash::PowerCut));
            }
        }
        trace::count(&format!("fault: {blow:?}"));
    }
}
