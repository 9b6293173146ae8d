//! Every index setting that Keelson has: its name, its default, and the values it takes.

use std::sync::Arc;
use std::time::Duration;

use super::definition::{Definition, dynamic, fixed, list};
use super::units::{parse_bool, parse_bytes, parse_duration, parse_integer, parse_interval};
use super::{Block, Durability, IndexSettings, ReplicaRange, texts};
use crate::error::{Error, Result};

pub(super) const SHARDS: &str = "index.number_of_shards";
pub(super) const ROUTING_SHARDS: &str = "index.number_of_routing_shards";
pub(super) const ANALYSIS: &str = "index.analysis.";
pub(super) const REPLICAS: &str = "index.number_of_replicas";

/// These decide where documents are. Other fixed settings may change while an index is closed.
pub(super) const FINAL: [&str; 4] =
    [SHARDS, ROUTING_SHARDS, "index.routing_partition_size", "index.sort.*"];

/// Elasticsearch keeps its numbers in Java's `int`.
const MAX_INT: u32 = i32::MAX as u32;
pub(crate) const NO_PIPELINE: &str = "_none";
const MAX_SHARDS: u32 = 1024;

pub(super) const DEFINITIONS: &[Definition<IndexSettings>] = &[
    fixed(SHARDS, "1", |settings, text| {
        parse_integer(text, 1..=MAX_SHARDS).map(|count| settings.number_of_shards = count)
    }),
    // Its real default follows from the number of shards.
    fixed(ROUTING_SHARDS, "1", |settings, text| {
        parse_integer(text, 1..=MAX_INT).map(|count| settings.number_of_routing_shards = count)
    }),
    fixed("index.routing_partition_size", "1", |settings, text| {
        parse_integer(text, 1..=MAX_INT).map(|size| settings.routing_partition_size = size)
    }),
    dynamic(REPLICAS, "1", |settings, text| {
        parse_integer(text, 0..=MAX_INT).map(|count| settings.number_of_replicas = count)
    }),
    dynamic("index.auto_expand_replicas", "false", |settings, text| {
        ReplicaRange::parse(text).map(|range| settings.auto_expand_replicas = range)
    }),
    dynamic("index.write.wait_for_active_shards", "1", |settings, text| {
        let count = text.parse().map_err(Error::illegal_argument);
        count.map(|count| settings.wait_for_active_shards = count)
    }),
    dynamic("index.unassigned.node_left.delayed_timeout", "1m", |settings, text| {
        parse_duration(text).map(|delay| settings.node_left_delay = delay)
    }),
    // Every data node serves every tier.
    list("index.routing.allocation.include._tier_preference", |_, _, _| Ok(())),
    list("index.routing.allocation.include.*", |settings, property, patterns| {
        settings.filters.include.set(property, patterns)
    }),
    list("index.routing.allocation.exclude.*", |settings, property, patterns| {
        settings.filters.exclude.set(property, patterns)
    }),
    list("index.routing.allocation.require.*", |settings, property, patterns| {
        settings.filters.require.set(property, patterns)
    }),
    dynamic("index.hidden", "false", |settings, text| {
        parse_bool(text).map(|hidden| settings.hidden = hidden)
    }),
    dynamic("index.blocks.read_only", "false", |it, text| it.blocks.set(Block::ReadOnly, text)),
    dynamic("index.blocks.read", "false", |it, text| it.blocks.set(Block::Read, text)),
    dynamic("index.blocks.write", "false", |it, text| it.blocks.set(Block::Write, text)),
    dynamic("index.blocks.metadata", "false", |it, text| it.blocks.set(Block::Metadata, text)),
    dynamic("index.blocks.read_only_allow_delete", "false", |settings, text| {
        settings.blocks.set(Block::AllowingDeletion, text)
    }),
    dynamic("index.default_pipeline", NO_PIPELINE, |settings, text| {
        settings.default_pipeline = pipeline_name(text);
        Ok(())
    }),
    dynamic("index.final_pipeline", NO_PIPELINE, |settings, text| {
        settings.final_pipeline = pipeline_name(text);
        Ok(())
    }),
    // These change no answer. They come along when settings are copied from another product.
    dynamic("index.priority", "1", |_, text| parse_limit(text, 0).map(drop)),
    fixed("index.codec", "default", |_, text| check_each(text, ["default", "best_compression"])),
    fixed("index.replication.type", "DOCUMENT", |_, text| {
        check_each(text, ["DOCUMENT", "SEGMENT"])
    }),
    dynamic("index.refresh_interval", "1s", |settings, text| {
        parse_period(text).map(|interval| settings.refresh_interval = interval)
    }),
    dynamic("index.gc_deletes", "60s", |settings, text| {
        parse_period(text).map(|period| settings.gc_deletes = period.unwrap_or_default())
    }),
    dynamic("index.translog.durability", "REQUEST", |settings, text| {
        parse_durability(text).map(|durability| settings.durability = durability)
    }),
    dynamic("index.translog.sync_interval", "5s", |settings, text| {
        parse_interval(text).map(|interval| settings.sync_interval = interval)
    }),
    dynamic("index.translog.flush_threshold_size", "512mb", |settings, text| {
        parse_flush_threshold(text).map(|bytes| settings.flush_threshold_bytes = bytes)
    }),
    dynamic("index.max_result_window", "10000", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_result_window = limit)
    }),
    dynamic("index.max_terms_count", "65536", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_terms_count = limit)
    }),
    dynamic("index.max_docvalue_fields_search", "100", |settings, text| {
        parse_limit(text, 0).map(|limit| settings.max_docvalue_fields = limit)
    }),
    dynamic("index.max_script_fields", "32", |settings, text| {
        parse_limit(text, 0).map(|limit| settings.max_script_fields = limit)
    }),
    dynamic("index.max_inner_result_window", "100", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_inner_result_window = limit)
    }),
    dynamic("index.max_rescore_window", "10000", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_rescore_window = limit)
    }),
    dynamic("index.max_regex_length", "1000", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_regex_length = limit)
    }),
    dynamic("index.max_slices_per_scroll", "1024", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_slices_per_scroll = limit)
    }),
    dynamic("index.highlight.max_analyzed_offset", "1000000", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_analyzed_offset = limit)
    }),
    dynamic("index.analyze.max_token_count", "10000", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.max_analyzed_tokens = limit)
    }),
    dynamic("index.mapping.nested_fields.limit", "50", |settings, text| {
        parse_limit(text, 0).map(|limit| settings.nested_fields_limit = limit)
    }),
    dynamic("index.mapping.nested_objects.limit", "10000", |settings, text| {
        parse_limit(text, 0).map(|limit| settings.nested_objects_limit = limit)
    }),
    dynamic("index.mapping.total_fields.limit", "1000", |settings, text| {
        parse_limit(text, 0).map(|limit| settings.total_fields_limit = limit)
    }),
    dynamic("index.mapping.depth.limit", "20", |settings, text| {
        parse_limit(text, 1).map(|limit| settings.depth_limit = limit)
    }),
    fixed("index.mapping.coerce", "true", |settings, text| {
        parse_bool(text).map(|coerce| settings.coerce = coerce)
    }),
    fixed("index.mapping.ignore_malformed", "false", |settings, text| {
        parse_bool(text).map(|ignore| settings.ignore_malformed = ignore)
    }),
    dynamic("index.requests.cache.enable", "true", |settings, text| {
        parse_bool(text).map(|enable| settings.requests_cache = enable)
    }),
    dynamic("index.query.default_field", "*", |settings: &mut IndexSettings, text| {
        settings.default_fields = texts::to_list(text);
        Ok(())
    })
    .keeping_arrays(),
    fixed("index.query_string.lenient", "false", |settings, text| {
        parse_bool(text).map(|lenient| settings.lenient_query_string = lenient)
    }),
    list("index.search.slowlog.threshold.query.*", |it, level, time| {
        it.slow_queries.set(level, time)
    }),
    list("index.search.slowlog.threshold.fetch.*", |it, level, time| {
        it.slow_fetches.set(level, time)
    }),
    list("index.indexing.slowlog.threshold.index.*", |it, level, time| {
        it.slow_writes.set(level, time)
    }),
    dynamic("index.indexing.slowlog.source", "1000", |settings, text| {
        let whole_or_none = parse_bool(text).map(|whole| if whole { usize::MAX } else { 0 });
        whole_or_none.or_else(|_| parse_limit(text, 0)).map(|it| settings.slow_source_chars = it)
    }),
    dynamic("index.max_ngram_diff", "1", |settings, text| {
        parse_limit(text, 0).map(|limit| settings.analysis_limits.ngram_diff = limit)
    }),
    dynamic("index.max_shingle_diff", "3", |settings, text| {
        parse_limit(text, 0).map(|limit| settings.analysis_limits.shingle_diff = limit)
    }),
    // These only make sense together, and are checked when the catalog is built.
    fixed("index.analysis.*", "", |_, _| Ok(())).keeping_arrays(),
    // Documents stay in the order of their writes, which only a sort by `_doc` can tell.
    fixed("index.sort.field", "", |_, _| Ok(())).keeping_arrays(),
    fixed("index.sort.order", "", |_, text| check_each(text, ["asc", "desc"])).keeping_arrays(),
    fixed("index.sort.mode", "", |_, text| check_each(text, ["min", "max"])).keeping_arrays(),
    fixed("index.sort.missing", "", |_, text| check_each(text, ["_first", "_last"]))
        .keeping_arrays(),
];

fn parse_limit(text: &str, lowest: usize) -> Result<usize> {
    parse_integer(text, lowest..=MAX_INT as usize)
}

fn pipeline_name(text: &str) -> Option<Arc<str>> {
    (text != NO_PIPELINE).then(|| text.into())
}

fn check_each(list: &str, [one, other]: [&str; 2]) -> Result<()> {
    if texts::to_list(list).iter().all(|item| item == one || item == other) {
        return Ok(());
    }
    Err(Error::illegal_argument(format!("only [{one}] and [{other}] are allowed")))
}

/// `-1`, or anything under a millisecond, is no period at all.
fn parse_period(text: &str) -> Result<Option<Duration>> {
    if matches!(text.trim(), "-1" | "-1ms") {
        return Ok(None);
    }
    Ok(Some(parse_duration(text)?).filter(|period| period.as_millis() > 0))
}

fn parse_durability(text: &str) -> Result<Durability> {
    match text.to_ascii_lowercase().as_str() {
        "request" => Ok(Durability::Request),
        "async" => Ok(Durability::Async),
        _ => Err(Error::illegal_argument("only [request] and [async] are allowed")),
    }
}

fn parse_flush_threshold(text: &str) -> Result<u64> {
    Some(parse_bytes(text)?)
        .filter(|bytes| *bytes > 0)
        .ok_or_else(|| Error::illegal_argument("it must be >= [1b]"))
}
