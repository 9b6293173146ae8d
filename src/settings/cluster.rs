//! The settings of the whole cluster, which are part of its state and change while it runs.
//!
//! A transient value overrides a persistent one. As with an index, the text that the user gave is
//! what is stored, and the typed fields are worked out from it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::auto_create::AutoCreate;
use super::definition::{Changes, Defined, Definition, dynamic, family, list};
use super::units::{parse_bool, parse_bytes, parse_duration, parse_integer, parse_interval};
use super::{Block, Blocks, NodeFilters, NodeSettings, RemoteCluster, Texts, Watermarks};
use crate::error::{Error, Result};

const DESTRUCTIVE_REQUIRES_NAME: &str = "action.destructive_requires_name";
const MAX_INT: usize = i32::MAX as usize;

/// Which unassigned copies may be assigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allocatable {
    All,
    /// The primaries that are created empty, and no replicas.
    Primaries,
    None,
}

/// Which copies may move for the sake of balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Movable {
    pub primaries: bool,
    pub replicas: bool,
}

impl Movable {
    pub fn allows(self, is_primary: bool) -> bool {
        if is_primary { self.primaries } else { self.replicas }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Layers<Texts>", try_from = "Layers<Texts>")]
pub(crate) struct ClusterSettings {
    pub allocatable: Allocatable,
    pub movable: Movable,
    pub filters: NodeFilters,
    /// The attributes of nodes over whose values a shard's copies are spread.
    pub awareness_attributes: Vec<String>,
    /// By attribute: values that count even while no node has them.
    pub forced_awareness: BTreeMap<String, Vec<String>>,
    /// For each node, and for each of the two directions.
    pub concurrent_recoveries: usize,
    pub concurrent_rebalances: usize,
    pub max_shards_per_node: usize,
    pub watermarks: Watermarks,
    pub disk_check_interval: Duration,
    /// Whether deleting indices by a wildcard is refused. Overrides the nodes' own setting.
    pub destructive_requires_name: Option<bool>,
    pub auto_create: AutoCreate,
    pub blocks: Blocks,
    pub max_buckets: usize,
    pub allows_expensive_queries: bool,
    pub max_keep_alive: Duration,
    pub default_keep_alive: Duration,
    /// These two are for each node.
    pub max_open_scrolls: usize,
    pub max_open_pits: usize,
    /// What one search may hold on a shard, and on its coordinator.
    pub request_memory_bytes: usize,
    /// Each has seeds.
    pub remotes: BTreeMap<String, RemoteCluster>,
    recovery_bytes_per_sec: u64,
    given: Layers<Texts>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Layers<T> {
    pub persistent: T,
    pub transient: T,
}

impl Defined for ClusterSettings {
    const PREFIX: &'static str = "";
    const DEFINITIONS: &'static [Definition<Self>] = &[
        dynamic("cluster.routing.allocation.enable", "all", |settings, text| {
            parse_allocatable(text).map(|copies| settings.allocatable = copies)
        }),
        dynamic("cluster.routing.rebalance.enable", "all", |settings, text| {
            parse_movable(text).map(|copies| settings.movable = copies)
        }),
        list("cluster.routing.allocation.include.*", |settings, property, patterns| {
            settings.filters.include.set(property, patterns)
        }),
        list("cluster.routing.allocation.exclude.*", |settings, property, patterns| {
            settings.filters.exclude.set(property, patterns)
        }),
        list("cluster.routing.allocation.require.*", |settings, property, patterns| {
            settings.filters.require.set(property, patterns)
        }),
        list("cluster.routing.allocation.awareness.attributes", |settings, _, attributes| {
            settings.awareness_attributes = attributes;
            Ok(())
        }),
        list("cluster.routing.allocation.awareness.force.*.values", |settings, name, values| {
            settings.forced_awareness.insert(name.to_owned(), values);
            Ok(())
        }),
        dynamic("cluster.routing.allocation.node_concurrent_recoveries", "2", |settings, text| {
            parse_integer(text, 0..=MAX_INT).map(|limit| settings.concurrent_recoveries = limit)
        }),
        dynamic(
            "cluster.routing.allocation.cluster_concurrent_rebalance",
            "2",
            |settings, text| {
                let limit =
                    if text == "-1" { Ok(MAX_INT) } else { parse_integer(text, 0..=MAX_INT) };
                limit.map(|limit| settings.concurrent_rebalances = limit)
            },
        ),
        dynamic("cluster.max_shards_per_node", "1000", |settings, text| {
            parse_integer(text, 1..=100_000).map(|limit| settings.max_shards_per_node = limit)
        }),
        dynamic("cluster.routing.allocation.disk.threshold_enabled", "true", |settings, text| {
            parse_bool(text).map(|enabled| settings.watermarks.are_enabled = enabled)
        }),
        dynamic("cluster.routing.allocation.disk.watermark.low", "85%", |it, text| {
            it.watermarks.low.set(text)
        }),
        dynamic(
            "cluster.routing.allocation.disk.watermark.low.max_headroom",
            "200gb",
            |it, text| it.watermarks.low.set_headroom(text),
        ),
        dynamic("cluster.routing.allocation.disk.watermark.high", "90%", |it, text| {
            it.watermarks.high.set(text)
        }),
        dynamic(
            "cluster.routing.allocation.disk.watermark.high.max_headroom",
            "150gb",
            |it, text| it.watermarks.high.set_headroom(text),
        ),
        dynamic("cluster.routing.allocation.disk.watermark.flood_stage", "95%", |it, text| {
            it.watermarks.flood.set(text)
        }),
        dynamic(
            "cluster.routing.allocation.disk.watermark.flood_stage.max_headroom",
            "100gb",
            |it, text| it.watermarks.flood.set_headroom(text),
        ),
        dynamic("cluster.info.update.interval", "1s", |settings, text| {
            parse_interval(text).map(|interval| settings.disk_check_interval = interval)
        }),
        dynamic("indices.recovery.max_bytes_per_sec", "40mb", |settings, text| {
            let rate = if text == "-1" { Ok(0) } else { parse_bytes(text) };
            rate.map(|rate| settings.recovery_bytes_per_sec = rate)
        }),
        dynamic(DESTRUCTIVE_REQUIRES_NAME, "true", |settings, text| {
            parse_bool(text).map(|requires| settings.destructive_requires_name = Some(requires))
        }),
        dynamic("action.auto_create_index", "true", |settings, text| {
            settings.auto_create = AutoCreate(text.to_owned());
            Ok(())
        }),
        dynamic("cluster.blocks.read_only", "false", |settings, text| {
            settings.blocks.set(Block::ClusterReadOnly, text)
        }),
        dynamic("cluster.blocks.read_only_allow_delete", "false", |settings, text| {
            settings.blocks.set(Block::ClusterAllowingDeletion, text)
        }),
        dynamic("search.max_buckets", "65536", |settings, text| {
            parse_integer(text, 0..=MAX_INT).map(|limit| settings.max_buckets = limit)
        }),
        dynamic("search.allow_expensive_queries", "true", |settings, text| {
            parse_bool(text).map(|allows| settings.allows_expensive_queries = allows)
        }),
        dynamic("search.max_keep_alive", "24h", |settings, text| {
            parse_duration(text).map(|longest| settings.max_keep_alive = longest)
        }),
        dynamic("search.default_keep_alive", "5m", |settings, text| {
            parse_duration(text).map(|usual| settings.default_keep_alive = usual)
        }),
        dynamic("search.max_open_scroll_context", "500", |settings, text| {
            parse_integer(text, 0..=MAX_INT).map(|limit| settings.max_open_scrolls = limit)
        }),
        dynamic("search.max_open_pit_context", "300", |settings, text| {
            parse_integer(text, 0..=MAX_INT).map(|limit| settings.max_open_pits = limit)
        }),
        dynamic("indices.breaker.request.limit", "512mb", |settings, text| {
            parse_bytes(text).map(|limit| settings.request_memory_bytes = limit as usize)
        }),
        list("cluster.remote.*.seeds", |settings: &mut Self, name, seeds| {
            settings.remotes.entry(name.to_owned()).or_default().set_seeds(name, &seeds)
        })
        .keeping_arrays(),
        family("cluster.remote.*.skip_unavailable", |settings, name, flag| {
            let remote = settings.remotes.entry(name.to_owned()).or_default();
            parse_bool(flag).map(|skips| remote.skip_unavailable = skips)
        }),
        family("cluster.remote.*.mode", |_, _, mode| match mode {
            "sniff" => Ok(()),
            _ => Err(Error::unsupported("a mode but [sniff]: a proxy's address works as a seed")),
        }),
    ];

    fn blank() -> ClusterSettings {
        ClusterSettings {
            allocatable: Allocatable::None,
            movable: Movable { primaries: false, replicas: false },
            filters: NodeFilters::default(),
            awareness_attributes: Vec::new(),
            forced_awareness: BTreeMap::new(),
            concurrent_recoveries: 0,
            concurrent_rebalances: 0,
            max_shards_per_node: 0,
            watermarks: Watermarks::default(),
            disk_check_interval: Duration::ZERO,
            destructive_requires_name: None,
            auto_create: AutoCreate::default(),
            blocks: Blocks::default(),
            max_buckets: 0,
            allows_expensive_queries: false,
            max_keep_alive: Duration::ZERO,
            default_keep_alive: Duration::ZERO,
            max_open_scrolls: 0,
            max_open_pits: 0,
            request_memory_bytes: 0,
            remotes: BTreeMap::new(),
            recovery_bytes_per_sec: 0,
            given: Layers::default(),
        }
    }
}

impl ClusterSettings {
    /// How fast a node may copy files for its recoveries. `None` is without limit.
    pub fn recovery_bytes_per_sec(&self) -> Option<u64> {
        Some(self.recovery_bytes_per_sec).filter(|rate| *rate > 0)
    }

    pub fn updated(&self, update: &ClusterSettingsUpdate) -> Result<ClusterSettings> {
        let persistent = update.0.persistent.applied_to(&self.given.persistent, |_| false);
        let transient = update.0.transient.applied_to(&self.given.transient, |_| false);
        Layers { persistent, transient }.try_into()
    }

    /// `persistent` takes the place of its namesakes.
    pub fn overlaid(&self, persistent: Texts) -> Result<ClusterSettings> {
        let mut given = self.given.clone();
        given.persistent.extend(persistent);
        given.try_into()
    }

    /// The settings that were given, as they were written.
    pub fn given(&self) -> &Layers<Texts> {
        &self.given
    }

    /// The values of all other settings, as they apply on `node`.
    pub fn defaults(&self, node: &NodeSettings) -> Texts {
        let mut defaults = Self::defaults_beside(&self.given.merged());
        if let Some(text) = defaults.get_mut(DESTRUCTIVE_REQUIRES_NAME) {
            *text = node.destructive_requires_name.to_string();
        }
        defaults.insert("cluster.name".to_owned(), node.cluster_name.clone());
        let attributes = node.attributes.iter();
        defaults.extend(attributes.map(|(name, text)| (format!("node.attr.{name}"), text.clone())));
        defaults
    }
}

impl Layers<Texts> {
    fn merged(&self) -> Texts {
        self.persistent.clone().into_iter().chain(self.transient.clone()).collect()
    }
}

impl Default for ClusterSettings {
    fn default() -> ClusterSettings {
        Layers::default().try_into().expect("the defaults are valid")
    }
}

impl TryFrom<Layers<Texts>> for ClusterSettings {
    type Error = Error;

    fn try_from(given: Layers<Texts>) -> Result<ClusterSettings> {
        let merged = given.merged();
        let mut settings = ClusterSettings::parse(&merged)?;
        settings
            .destructive_requires_name
            .take_if(|_| !merged.contains_key(DESTRUCTIVE_REQUIRES_NAME));
        if settings.default_keep_alive > settings.max_keep_alive {
            return Err(Error::illegal_argument(
                "[search.default_keep_alive] must not be longer than [search.max_keep_alive]",
            ));
        }
        settings.watermarks.finish(&merged)?;
        settings.remotes.retain(|_, remote| !remote.seeds.is_empty());
        Ok(ClusterSettings { given, ..settings })
    }
}

impl From<ClusterSettings> for Layers<Texts> {
    fn from(settings: ClusterSettings) -> Layers<Texts> {
        settings.given
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ClusterSettingsUpdate(Layers<Changes>);

impl ClusterSettingsUpdate {
    pub fn from_json(json: Layers<Map<String, Value>>) -> Result<ClusterSettingsUpdate> {
        let persistent = Changes::from_json::<ClusterSettings>(json.persistent)?;
        let transient = Changes::from_json::<ClusterSettings>(json.transient)?;
        if persistent.is_empty() && transient.is_empty() {
            return Err(Error::validation("no settings to update"));
        }
        Ok(ClusterSettingsUpdate(Layers { persistent, transient }))
    }

    /// Whether it may be the one that lifts a block.
    pub fn changes_blocks(&self) -> bool {
        let Layers { persistent, transient } = &self.0;
        [persistent, transient].iter().any(|changes| changes.touches("cluster.blocks.read_only"))
    }

    /// The settings that get a value.
    pub fn assigned(&self) -> Layers<Texts> {
        Layers { persistent: self.0.persistent.assigned(), transient: self.0.transient.assigned() }
    }
}

fn parse_allocatable(text: &str) -> Result<Allocatable> {
    match text.to_ascii_lowercase().as_str() {
        "all" => Ok(Allocatable::All),
        // The two differ only in primaries that have data, and those are always opened.
        "primaries" | "new_primaries" => Ok(Allocatable::Primaries),
        "none" => Ok(Allocatable::None),
        _ => Err(Error::illegal_argument(
            "only [all], [primaries], [new_primaries] and [none] are allowed",
        )),
    }
}

fn parse_movable(text: &str) -> Result<Movable> {
    match text.to_ascii_lowercase().as_str() {
        "all" => Ok(Movable { primaries: true, replicas: true }),
        "primaries" => Ok(Movable { primaries: true, replicas: false }),
        "replicas" => Ok(Movable { primaries: false, replicas: true }),
        "none" => Ok(Movable { primaries: false, replicas: false }),
        _ => Err(Error::illegal_argument(
            "only [all], [primaries], [replicas] and [none] are allowed",
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn updated(
        base: &ClusterSettings,
        persistent: Value,
        transient: Value,
    ) -> Result<ClusterSettings> {
        let json =
            serde_json::from_value(json!({"persistent": persistent, "transient": transient}));
        base.updated(&ClusterSettingsUpdate::from_json(json.unwrap())?)
    }

    #[test]
    fn a_transient_value_hides_a_persistent_one_until_it_is_reset() {
        let rate = |text| json!({"indices": {"recovery.max_bytes_per_sec": text}});
        let both = updated(&ClusterSettings::default(), rate("1kb"), rate("0")).unwrap();
        assert_eq!(both.recovery_bytes_per_sec(), None);
        assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&both).unwrap()), Ok(both.clone()));

        let one = updated(&both, json!({}), json!({"indices.*": null})).unwrap();
        assert_eq!(one.recovery_bytes_per_sec(), Some(1024));
        assert_eq!(updated(&one, json!({"*": null}), json!({})), Ok(ClusterSettings::default()));
    }

    #[test]
    fn lists_are_arrays_or_text_with_commas() {
        let json = json!({"cluster.routing.allocation": {
            "exclude._name": "a, b,",
            "awareness.force.zone.values": ["east", "west"],
        }});
        let settings = updated(&ClusterSettings::default(), json, json!({})).unwrap();
        assert_eq!(settings.filters.exclude.0["_name"], ["a", "b"]);
        assert_eq!(settings.forced_awareness["zone"], ["east", "west"]);
    }

    #[test]
    fn bad_settings_are_refused_by_name() {
        for (name, text) in [
            ("cluster.name", "other"),
            ("cluster.routing.allocation.enable", "some"),
            ("cluster.routing.allocation.exclude.", "a"),
            ("cluster.routing.allocation.exclude._nmae", "a"),
            ("cluster.routing.allocation.exclude._ip", "10.0.0"),
        ] {
            let refused = updated(&ClusterSettings::default(), json!({name: text}), json!({}));
            assert!(refused.unwrap_err().reason().contains(&format!("[{name}]")), "{name}");
        }
    }
}
