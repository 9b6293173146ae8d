//! The settings of an index.
//!
//! What is stored, sent and shown is the text that the user gave. The typed fields are worked out
//! from that text and the defaults each time that it changes.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definition::{Changes, Defined, Definition};
use super::index_definitions::{ANALYSIS, DEFINITIONS, FINAL, REPLICAS, ROUTING_SHARDS, SHARDS};
use super::{
    ActiveShardCount, Blocks, NodeFilters, ReplicaRange, Texts, Thresholds, settings_json,
};
use crate::analysis::{Catalog, Limits};
use crate::error::{Error, Result};
use crate::wildcard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Durability {
    /// The translog is synced before a write is answered.
    Request,
    /// The translog is synced every `sync_interval`.
    Async,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Texts", try_from = "Texts")]
pub(crate) struct IndexSettings {
    pub number_of_shards: u32,
    /// The size of the space that routing values hash into: a multiple of `number_of_shards`.
    pub number_of_routing_shards: u32,
    pub routing_partition_size: u32,
    pub number_of_replicas: u32,
    /// If set, the master keeps changing `number_of_replicas`.
    pub auto_expand_replicas: Option<ReplicaRange>,
    /// For the writes that don't say.
    pub wait_for_active_shards: ActiveShardCount,
    /// How long a replica waits for its node to return, before it is rebuilt on another.
    pub node_left_delay: Duration,
    pub filters: NodeFilters,
    /// Whether wildcards pass over the index.
    pub hidden: bool,
    pub blocks: Blocks,
    /// For the writes that name none.
    pub default_pipeline: Option<Arc<str>>,
    /// Runs after any other.
    pub final_pipeline: Option<Arc<str>>,
    /// Never zero.
    pub refresh_interval: Option<Duration>,
    pub durability: Durability,
    pub sync_interval: Duration,
    pub flush_threshold_bytes: u64,
    /// How long the version of a deleted document is remembered.
    pub gc_deletes: Duration,
    pub max_result_window: usize,
    pub max_terms_count: usize,
    pub max_docvalue_fields: usize,
    pub max_script_fields: usize,
    pub max_inner_result_window: usize,
    pub max_rescore_window: usize,
    pub max_regex_length: usize,
    pub max_slices_per_scroll: usize,
    pub max_analyzed_offset: usize,
    pub max_analyzed_tokens: usize,
    pub nested_fields_limit: usize,
    pub nested_objects_limit: usize,
    pub total_fields_limit: usize,
    pub depth_limit: usize,
    pub coerce: bool,
    pub ignore_malformed: bool,
    pub requests_cache: bool,
    /// Where a query that names no field looks.
    pub default_fields: Vec<String>,
    pub lenient_query_string: bool,
    pub slow_queries: Thresholds,
    pub slow_fetches: Thresholds,
    pub slow_writes: Thresholds,
    /// How much of a document the slow log shows.
    pub slow_source_chars: usize,
    pub(super) analysis_limits: Limits,
    analysis: Arc<Catalog>,
    given: Texts,
}

impl IndexSettings {
    #[cfg(test)]
    pub fn from_json(json: Value) -> Result<IndexSettings> {
        SettingsUpdate::from_json(json)?.0.assigned().try_into()
    }

    /// With `preserve_existing`, only settings that have no value yet are changed.
    pub fn updated(
        &self,
        update: &SettingsUpdate,
        preserve_existing: bool,
        is_closed: bool,
    ) -> Result<IndexSettings> {
        let is_final = |name: &str| FINAL.iter().any(|pattern| wildcard::matches(pattern, name));
        let is_fixed = |name: &str| match is_closed {
            true => is_final(name),
            false => Self::definition(name).is_ok_and(|setting| !setting.dynamic),
        };
        if let Some(name) = update.0.values.keys().find(|name| is_fixed(name)) {
            let why = match is_final(name) {
                true => "it is fixed when an index is created",
                false => "close the index first",
            };
            return Err(Error::illegal_argument(format!(
                "Can't update non dynamic setting [{name}]: {why}"
            )));
        }
        let is_kept =
            |name: &str| is_fixed(name) || preserve_existing && self.given.contains_key(name);
        update.0.applied_to(&self.given, is_kept).try_into()
    }

    pub fn analysis(&self) -> &Catalog {
        &self.analysis
    }

    pub fn with_replicas(&self, number_of_replicas: u32) -> IndexSettings {
        let mut settings = IndexSettings { number_of_replicas, ..self.clone() };
        settings.given.insert(REPLICAS.to_owned(), number_of_replicas.to_string());
        settings
    }

    /// The settings that were given, as they were written, and the numbers of shards and replicas.
    pub fn given(&self) -> &Texts {
        &self.given
    }

    /// The values of all other settings.
    pub fn defaults(&self) -> Texts {
        let mut defaults = Self::defaults_beside(&self.given);
        if let Some(text) = defaults.get_mut(ROUTING_SHARDS) {
            *text = self.number_of_routing_shards.to_string();
        }
        defaults
    }

    fn check_routing(&self) -> Result<()> {
        let (shards, routing_shards) = (self.number_of_shards, self.number_of_routing_shards);
        if !routing_shards.is_multiple_of(shards) {
            return Err(Error::illegal_argument(format!(
                "[{ROUTING_SHARDS}] is [{routing_shards}], which is not a multiple of \
                 [{SHARDS}] [{shards}]"
            )));
        }
        let partition = self.routing_partition_size;
        if partition > 1 && partition >= routing_shards {
            return Err(Error::illegal_argument(format!(
                "[index.routing_partition_size] is [{partition}], which is not less than \
                 [{ROUTING_SHARDS}] [{routing_shards}]"
            )));
        }
        Ok(())
    }
}

impl Defined for IndexSettings {
    const DEFINITIONS: &'static [Definition<Self>] = DEFINITIONS;
    const PREFIX: &'static str = "index.";

    fn blank() -> IndexSettings {
        IndexSettings {
            number_of_shards: 0,
            number_of_routing_shards: 0,
            routing_partition_size: 0,
            number_of_replicas: 0,
            auto_expand_replicas: None,
            wait_for_active_shards: ActiveShardCount::All,
            node_left_delay: Duration::ZERO,
            filters: NodeFilters::default(),
            hidden: false,
            blocks: Blocks::default(),
            default_pipeline: None,
            final_pipeline: None,
            refresh_interval: None,
            durability: Durability::Request,
            sync_interval: Duration::ZERO,
            flush_threshold_bytes: 0,
            gc_deletes: Duration::ZERO,
            max_result_window: 0,
            max_terms_count: 0,
            max_docvalue_fields: 0,
            max_script_fields: 0,
            max_inner_result_window: 0,
            max_rescore_window: 0,
            max_regex_length: 0,
            max_slices_per_scroll: 0,
            max_analyzed_offset: 0,
            max_analyzed_tokens: 0,
            nested_fields_limit: 0,
            nested_objects_limit: 0,
            total_fields_limit: 0,
            depth_limit: 0,
            coerce: false,
            ignore_malformed: false,
            requests_cache: false,
            default_fields: Vec::new(),
            lenient_query_string: false,
            slow_queries: Thresholds::default(),
            slow_fetches: Thresholds::default(),
            slow_writes: Thresholds::default(),
            slow_source_chars: 0,
            analysis_limits: Limits::default(),
            analysis: Arc::default(),
            given: Texts::new(),
        }
    }
}

impl Default for IndexSettings {
    fn default() -> IndexSettings {
        Texts::new().try_into().expect("the defaults are valid")
    }
}

impl TryFrom<Texts> for IndexSettings {
    type Error = Error;

    fn try_from(mut given: Texts) -> Result<IndexSettings> {
        let mut settings = IndexSettings::parse(&given)?;
        if !given.contains_key(ROUTING_SHARDS) {
            settings.number_of_routing_shards = default_routing_shards(settings.number_of_shards);
        }
        if let Some(ReplicaRange { fewest, most }) = settings.auto_expand_replicas {
            settings.number_of_replicas = settings.number_of_replicas.clamp(fewest, most);
        }
        settings.check_routing()?;
        if !given.contains_key("index.max_rescore_window") {
            settings.max_rescore_window = settings.max_result_window;
        }
        let analysis = given.iter().filter_map(|(name, text)| {
            Some((name.strip_prefix(ANALYSIS)?.to_owned(), text.clone()))
        });
        let analysis = settings_json(analysis.collect(), false);
        settings.analysis = Arc::new(Catalog::new(analysis, settings.analysis_limits)?);
        given.insert(SHARDS.to_owned(), settings.number_of_shards.to_string());
        given.insert(REPLICAS.to_owned(), settings.number_of_replicas.to_string());
        Ok(IndexSettings { given, ..settings })
    }
}

impl From<IndexSettings> for Texts {
    fn from(settings: IndexSettings) -> Texts {
        settings.given
    }
}

/// Doubles the number of shards as often as stays within 1024, and at least once. Documents are
/// placed by the result, so it can never change.
fn default_routing_shards(shards: u32) -> u32 {
    shards << 10_u32.saturating_sub(shards.next_power_of_two().ilog2()).max(1)
}

/// New values for some settings, each of them known and valid by itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SettingsUpdate(Changes);

impl SettingsUpdate {
    /// Takes nested or dotted names, with or without their `index.` prefix.
    pub fn from_json(json: Value) -> Result<SettingsUpdate> {
        let Value::Object(members) = json else {
            return Err(Error::illegal_argument("[settings] must be an object"));
        };
        Changes::from_json::<IndexSettings>(members).map(SettingsUpdate)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it may be the one that lifts a block.
    pub fn changes_blocks(&self) -> bool {
        self.0.touches("index.blocks.")
    }
}

/// Some settings for an index to come, each of them known and valid by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub(crate) struct GivenSettings(pub Texts);

impl TryFrom<Value> for GivenSettings {
    type Error = Error;

    fn try_from(json: Value) -> Result<GivenSettings> {
        Ok(GivenSettings(SettingsUpdate::from_json(json)?.0.assigned()))
    }
}

impl From<GivenSettings> for Value {
    fn from(settings: GivenSettings) -> Value {
        settings_json(settings.0, false)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn updated(settings: &IndexSettings, json: Value, preserve: bool) -> Result<IndexSettings> {
        settings.updated(&SettingsUpdate::from_json(json)?, preserve, false)
    }

    #[test]
    fn every_spelling_of_a_name_means_the_same() {
        for json in [
            json!({"index": {"translog": {"durability": "async"}}}),
            json!({"index.translog": {"durability": "ASYNC"}}),
            json!({"translog.durability": "async"}),
        ] {
            assert_eq!(IndexSettings::from_json(json).unwrap().durability, Durability::Async);
        }
    }

    #[test]
    fn bad_settings_are_refused_by_name() {
        for (json, fragment) in [
            (json!({"store.type": "niofs"}), "unknown setting [index.store.type]"),
            (json!({"store.type": null}), "unknown setting [index.store.type]"),
            (json!({"index": 1}), "unknown setting [index]"),
            (json!({"a".repeat(199): {"b": 1}}), "aaa]"),
            (json!({"number_of_shards": 0}), "[index.number_of_shards]"),
            (json!({"number_of_shards": [1]}), "[index.number_of_shards]"),
            (json!({"translog.sync_interval": "99ms"}), ">= [100ms]"),
            (json!({"hidden": true, "index.hidden": true}), "[index.hidden] is given twice"),
            (json!({"number_of_shards": 2, "number_of_routing_shards": 5}), "not a multiple"),
            (json!({"number_of_routing_shards": 2, "routing_partition_size": 2}), "not less"),
        ] {
            let error = IndexSettings::from_json(json).unwrap_err();
            assert!(error.reason().contains(fragment), "{error}");
        }
    }

    #[test]
    fn routing_shards_default_as_in_elasticsearch() {
        let defaults = [1, 3, 5, 30, 512, 513, 1024].map(default_routing_shards);
        assert_eq!(defaults, [1024, 768, 640, 960, 1024, 1026, 2048]);
    }

    #[test]
    fn updates_set_preserve_and_reset() {
        let start = IndexSettings::from_json(json!({"refresh_interval": -1})).unwrap();
        assert_eq!(start.refresh_interval, None);

        let both = json!({"refresh_interval": "5s", "gc_deletes": "1000ms"});
        let preserved = updated(&start, both, true).unwrap();
        assert_eq!(preserved.refresh_interval, None);
        assert_eq!(preserved.given()["index.gc_deletes"], "1000ms");

        let reset = updated(&preserved, json!({"refresh_interval": null, "gc*": null}), false);
        assert_eq!(reset, Ok(IndexSettings::default()));
        assert!(updated(&start, json!({"number_of_shards": 2}), false).is_err());
    }

    #[test]
    fn analysis_keeps_its_lists_and_changes_only_while_the_index_is_closed() {
        let analysis = |rule| {
            json!({"analysis": {
                "filter": {"same": {"type": "synonym", "synonyms": [rule]}},
                "analyzer": {"mine": {"tokenizer": "standard", "filter": "same"}},
            }})
        };
        let count = |settings: &IndexSettings| {
            settings.analysis().analyzer("mine").unwrap().tokens("cn").unwrap().as_slice().len()
        };
        let settings = IndexSettings::from_json(analysis("cn, china")).unwrap();
        assert_eq!(count(&settings), 2);
        let shown = settings_json(settings.given().clone(), true);
        assert_eq!(shown["index.analysis.filter.same.synonyms"], json!(["cn, china"]));

        let update = SettingsUpdate::from_json(analysis("cn, china, prc")).unwrap();
        assert!(settings.updated(&update, false, false).is_err());
        assert_eq!(count(&settings.updated(&update, false, true).unwrap()), 3);
    }

    #[test]
    fn settings_survive_the_wire() {
        let settings = IndexSettings::from_json(json!({"number_of_shards": "3"})).unwrap();
        let bytes = postcard::to_stdvec(&settings).unwrap();
        assert_eq!(postcard::from_bytes(&bytes), Ok(settings));
    }
}
