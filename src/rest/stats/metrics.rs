//! `GET /_prometheus/metrics`: this node's statistics, and the cluster's health as it sees that.
//!
//! No other node is asked, so each can be scraped whatever state the others are in.

use std::collections::BTreeMap;
use std::time::Duration;

use hyper::StatusCode;
use prometheus::core::Collector;
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, TextEncoder};

use crate::action::cluster::{CopyStats, GetLocalStats, NodeStats};
use crate::cluster::{ClusterState, Health, HealthStatus};
use crate::error::{ErrorKind, Result};
use crate::platform::PoolStats;
use crate::rest::{Call, Reply};
use crate::shard::Activity;
use crate::transport::NodeId;

const BUCKETS: [f64; 10] = [0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

/// A metric's name, what it means, and how to read it. A name that ends in `_total` is a counter's.
type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

const OF_A_COPY: &[Metric<CopyStats>] = &[
    ("shard_documents", "Documents in segments", |it| it.shard.docs as f64),
    ("shard_deleted_documents", "Deleted documents in segments", |it| it.shard.deleted_docs as f64),
    ("shard_segments", "Segments", |it| it.shard.segments as f64),
    ("shard_segment_bytes", "Size of the segments", |it| it.shard.bytes as f64),
    ("shard_translog_bytes", "Translog since the last flush", |it| {
        it.shard.uncommitted_bytes as f64
    }),
    ("shard_indexed_total", "Documents written", |it| done(it, Activity::Index)),
    ("shard_deleted_total", "Documents deleted", |it| done(it, Activity::Delete)),
    ("shard_failed_writes_total", "Writes refused by a primary", |it| {
        done(it, Activity::FailedWrite)
    }),
    ("shard_write_seconds_total", "Time in writes", |it| seconds(it, Activity::Write)),
    ("shard_gets_total", "Gets by id", |it| {
        done(it, Activity::Found) + done(it, Activity::Missing)
    }),
    ("shard_queries_total", "Query phases on a shard", |it| done(it, Activity::Query)),
    ("shard_query_seconds_total", "Time in query phases", |it| seconds(it, Activity::Query)),
    ("shard_fetches_total", "Fetch phases on a shard", |it| done(it, Activity::Fetch)),
    ("shard_fetch_seconds_total", "Time in fetch phases", |it| seconds(it, Activity::Fetch)),
    ("shard_refreshes_total", "Refreshes", |it| done(it, Activity::Refresh)),
    ("shard_flushes_total", "Flushes", |it| done(it, Activity::Flush)),
    ("shard_merges_total", "Merges", |it| done(it, Activity::Merge)),
    ("shard_merge_seconds_total", "Time in merges", |it| seconds(it, Activity::Merge)),
    ("shard_search_contexts", "Open searches, scrolls and points in time", |it| {
        it.open_contexts as f64
    }),
    ("shard_cache_hits_total", "Hits of the request cache", |it| it.request_cache.hits as f64),
    ("shard_cache_misses_total", "Misses of the request cache", |it| {
        it.request_cache.misses as f64
    }),
];

const OF_A_POOL: &[Metric<PoolStats>] = &[
    ("pool_size", "Jobs that may run at once", |it| it.size as f64),
    ("pool_active", "Jobs that run", |it| it.active as f64),
    ("pool_waiting", "Jobs that wait", |it| it.waiting as f64),
    ("pool_rejected_total", "Jobs that found the queue full", |it| it.rejected as f64),
    ("pool_completed_total", "Jobs that have ended", |it| it.completed as f64),
];

fn done(copy: &CopyStats, activity: Activity) -> f64 {
    copy.readings.all[activity].done as f64
}

fn seconds(copy: &CopyStats, activity: Activity) -> f64 {
    copy.readings.all[activity].time.as_secs_f64()
}

/// How long this node has taken to answer HTTP requests.
#[derive(Clone)]
pub(in crate::rest) struct RequestTimes(HistogramVec);

impl Default for RequestTimes {
    fn default() -> RequestTimes {
        let options =
            HistogramOpts::new("keelson_http_request_seconds", "Time to answer a request");
        let times = HistogramVec::new(options.buckets(BUCKETS.into()), &["route", "status"]);
        RequestTimes(times.expect("the names are valid"))
    }
}

impl RequestTimes {
    /// `route` is a pattern and never a client's own path, which bounds the series.
    pub fn note(&self, route: &'static str, status: StatusCode, time: Duration) {
        self.0.with_label_values(&[route, status.as_str()]).observe(time.as_secs_f64());
    }
}

pub(super) async fn get(call: Call, requests: RequestTimes) -> Result<Reply> {
    let (node, state, stats) = call.run(GetLocalStats).await?;
    let mut page = Page::default();
    page.add_cluster(&state, &node);
    page.add_node(&stats);
    page.add_copies(&stats, &state);
    page.0.push(Box::new(requests.0));

    let mut families: Vec<_> = page.0.iter().flat_map(|metric| metric.collect()).collect();
    families.retain(|family| !family.get_metric().is_empty());
    let text = TextEncoder.encode_to_string(&families);
    text.map(Reply::text).map_err(|error| ErrorKind::Internal.because(error.to_string()))
}

#[derive(Default)]
struct Page(Vec<Box<dyn Collector>>);

impl Page {
    fn add_cluster(&mut self, state: &ClusterState, node: &NodeId) {
        let health = state.health_of(state.indices.values());
        let statuses = [HealthStatus::Green, HealthStatus::Yellow, HealthStatus::Red];
        let statuses = statuses.map(|status| ([status.name()], f64::from(status == health.status)));
        self.add("cluster_status", "1 for the present health", ["status"], statuses);
        let Health { active, relocating, initializing, unassigned, .. } = health;
        let copies = [
            ("active", active),
            ("relocating", relocating),
            ("initializing", initializing),
            ("unassigned", unassigned),
        ];
        self.add(
            "cluster_copies",
            "Copies of shards",
            ["state"],
            copies.map(|(state, count)| ([state], count as f64)),
        );
        self.add_one("cluster_nodes", "Nodes", Some(state.nodes.len() as f64));
        self.add_one(
            "cluster_has_master",
            "1 while this node has a master",
            Some(state.master.is_some().into()),
        );
        self.add_one(
            "node_is_master",
            "1 on the master",
            Some((state.master.as_ref() == Some(node)).into()),
        );
        let fullness = state.nodes.get(node).map(|info| info.fullness as u8);
        self.add_one(
            "disk_watermarks_passed",
            "From 0 to 3, which blocks writes",
            fullness.map(f64::from),
        );
    }

    fn add_node(&mut self, stats: &NodeStats) {
        let NodeStats { space, usage, traffic, pools, .. } = stats;
        self.add("build_info", "Always 1", ["version"], [([env!("CARGO_PKG_VERSION")], 1.0)]);
        for (name, help, value) in [
            ("disk_used_bytes", "Of the data folder's disk", space.map(|it| it.used())),
            ("disk_available_bytes", "Of the data folder's disk", space.map(|it| it.available)),
            (
                "process_resident_bytes",
                "Memory, with mapped files",
                usage.map(|it| it.resident_bytes),
            ),
            (
                "process_open_files",
                "Files and sockets",
                usage.and_then(|it| Some(it.open_files? as u64)),
            ),
            ("process_uptime_seconds", "Time since the start", usage.map(|it| it.uptime_seconds)),
            ("transport_received_bytes_total", "From other nodes", Some(traffic.rx_size_in_bytes)),
            ("transport_sent_bytes_total", "To other nodes", Some(traffic.tx_size_in_bytes)),
        ] {
            self.add_one(name, help, value.map(|value| value as f64));
        }
        self.add_one(
            "process_cpu_seconds_total",
            "Time on a processor",
            usage.map(|it| it.cpu_millis as f64 / 1000.0),
        );
        for (name, help, read) in OF_A_POOL {
            self.add(
                name,
                help,
                ["pool"],
                pools.iter().map(|(pool, stats)| ([pool.as_str()], read(stats))),
            );
        }
    }

    /// Not summed by index: a sum that falls when one copy leaves would look like a restart.
    fn add_copies(&mut self, stats: &NodeStats, state: &ClusterState) {
        let names: BTreeMap<_, _> =
            state.indices.values().map(|index| (&index.uuid, &*index.name)).collect();
        let copies = stats
            .copies
            .iter()
            .filter_map(|(id, copy)| Some((*names.get(&id.index)?, id.number.to_string(), copy)));
        let copies: Vec<_> = copies.collect();
        for (name, help, read) in OF_A_COPY {
            let samples = copies.iter().map(|(index, shard, copy)| ([*index, shard], read(copy)));
            self.add(name, help, ["index", "shard"], samples);
        }
    }

    fn add_one(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.add(name, help, [], value.map(|value| ([], value)));
    }

    fn add<'a, const LABELS: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; LABELS],
        samples: impl IntoIterator<Item = ([&'a str; LABELS], f64)>,
    ) {
        let (options, samples) = (Opts::new(name, help).namespace("keelson"), samples.into_iter());
        if name.ends_with("_total") {
            let counters = CounterVec::new(options, &labels).expect("the names are valid");
            samples.for_each(|(values, count)| counters.with_label_values(&values).inc_by(count));
            self.0.push(Box::new(counters));
        } else {
            let gauges = GaugeVec::new(options, &labels).expect("the names are valid");
            samples.for_each(|(values, level)| gauges.with_label_values(&values).set(level));
            self.0.push(Box::new(gauges));
        }
    }
}
