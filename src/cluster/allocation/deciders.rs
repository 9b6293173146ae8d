//! The rules on where a copy may go and where it may stay. Each rule that is broken yields an
//! [`Objection`], which is only put into words when a user asks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::loads::Loads;
use crate::cluster::{ClusterState, NodeInfo, ShardCopy, ShardRouting};
use crate::settings::{
    Allocatable, ClusterSettings, Fullness, IndexSettings, NodeFilters, NodePatterns,
};
use crate::transport::NodeId;
use crate::wildcard;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Yes,
    /// Not now, but soon and without anybody's help.
    Throttled,
    No,
}

impl Verdict {
    pub(super) fn of<'a>(objections: impl IntoIterator<Item = &'a Objection<'a>>) -> Verdict {
        objections.into_iter().map(Objection::verdict).max().unwrap_or(Verdict::Yes)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Objection<'a> {
    HoldsNoData,
    SameShard,
    NotInSync,
    PrimaryNotStarted,
    Disabled,
    /// `scope` is `cluster` or `index`, and `rule` is `include`, `exclude` or `require`.
    Filter {
        scope: &'static str,
        rule: &'static str,
        patterns: &'a NodePatterns,
    },
    /// The watermark that the disk has passed.
    Full(Fullness),
    LacksAttribute(&'a str),
    Crowded {
        attribute: &'a str,
        value: &'a str,
        limit: usize,
    },
    Busy {
        direction: &'static str,
        limit: usize,
    },
    PrimaryUnproven,
}

impl Objection<'_> {
    pub fn verdict(&self) -> Verdict {
        match self {
            Objection::Busy { .. } | Objection::PrimaryUnproven => Verdict::Throttled,
            _ => Verdict::No,
        }
    }

    /// As the REST API spells it.
    pub fn decider(&self) -> &'static str {
        match self {
            Objection::HoldsNoData => "data_role",
            Objection::SameShard => "same_shard",
            Objection::NotInSync => "in_sync",
            Objection::PrimaryNotStarted => "replica_after_primary_active",
            Objection::Disabled => "enable",
            Objection::Filter { .. } => "filter",
            Objection::Full(_) => "disk_threshold",
            Objection::LacksAttribute(_) | Objection::Crowded { .. } => "awareness",
            Objection::Busy { .. } | Objection::PrimaryUnproven => "throttling",
        }
    }
}

impl fmt::Display for Objection<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AWARENESS: &str = "[cluster.routing.allocation.awareness.attributes]";
        match self {
            Objection::HoldsNoData => write!(out, "this node lacks the data role"),
            Objection::SameShard => write!(out, "this node has a copy of the shard already"),
            Objection::NotInSync => {
                write!(out, "this node has no copy that holds every acknowledged write")
            }
            Objection::PrimaryNotStarted => {
                write!(out, "a replica recovers from its primary, which has not started")
            }
            Objection::Disabled => write!(out, "[cluster.routing.allocation.enable] forbids it"),
            Objection::Filter { scope, rule, patterns } => {
                let fit = if *rule == "exclude" { "matches" } else { "does not match" };
                let patterns: Vec<_> = (patterns.0.iter())
                    .map(|(property, values)| format!("{property}: {}", values.join(",")))
                    .collect();
                let patterns = patterns.join("; ");
                write!(
                    out,
                    "this node {fit} [{scope}.routing.allocation.{rule}], which is [{patterns}]"
                )
            }
            Objection::Full(fullness) => {
                write!(out, "this node's disk is fuller than [{}] allows", fullness.setting())
            }
            Objection::LacksAttribute(attribute) => {
                write!(out, "this node has no [node.attr.{attribute}], which {AWARENESS} asks for")
            }
            Objection::Crowded { attribute, value, limit } => write!(
                out,
                "{AWARENESS} leaves room for [{limit}] of the shard's copies where [{attribute}] \
                 is [{value}], and other nodes have taken it"
            ),
            Objection::Busy { direction, limit } => write!(
                out,
                "{direction} as many recoveries as \
                 [cluster.routing.allocation.node_concurrent_recoveries] allows: [{limit}]"
            ),
            Objection::PrimaryUnproven => write!(
                out,
                "this node's in-sync copy is kept until the new master knows that the primary's \
                 node is alive"
            ),
        }
    }
}

/// A copy that looks for a node.
#[derive(Clone, Copy)]
pub(super) struct Seeker<'a> {
    pub settings: &'a IndexSettings,
    pub shard: &'a ShardRouting,
    pub need: Need<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need<'a> {
    Primary,
    Replica,
    MoveFrom(&'a NodeId),
}

pub(super) struct Deciders<'a> {
    pub settings: &'a ClusterSettings,
    nodes: &'a BTreeMap<NodeId, NodeInfo>,
    /// Each awareness attribute, with the number of its values.
    zones: Vec<(&'a str, usize)>,
    pub loads: Loads,
    /// Nodes that may have died while there was no master to notice.
    pub unproven: BTreeSet<NodeId>,
}

impl<'a> Deciders<'a> {
    pub fn new(state: &'a ClusterState) -> Deciders<'a> {
        let settings = &*state.settings;
        let zones = settings.awareness_attributes.iter().map(|attribute| {
            let data_nodes = state.nodes.values().filter(|node| node.holds_data());
            let present = data_nodes.filter_map(|node| node.attributes.get(attribute));
            let forced = settings.forced_awareness.get(attribute).into_iter().flatten();
            (attribute.as_str(), present.chain(forced).collect::<BTreeSet<_>>().len())
        });
        Deciders {
            settings,
            nodes: &state.nodes,
            zones: zones.collect(),
            loads: Loads::of(state.indices.values().flat_map(|index| &index.shards)),
            unproven: BTreeSet::new(),
        }
    }

    pub fn data_nodes(&self) -> impl Iterator<Item = &'a NodeId> + use<'a> {
        self.nodes.iter().filter(|(_, node)| node.holds_data()).map(|(id, _)| id)
    }

    pub fn verdict(&self, seeker: Seeker<'_>, node: &NodeId) -> Verdict {
        Verdict::of(&self.against_going(seeker, node))
    }

    /// What keeps `seeker` from being assigned to `node` now.
    pub fn against_going<'b>(&self, seeker: Seeker<'b>, node: &NodeId) -> Vec<Objection<'b>>
    where
        'a: 'b,
    {
        let Seeker { shard, need, .. } = seeker;
        let Some(info) = self.nodes.get(node).filter(|info| info.holds_data()) else {
            return vec![Objection::HoldsNoData];
        };
        if need == Need::Primary && !shard.in_sync.is_empty() {
            // No setting keeps data that exists from being served. It can move once it is open.
            return Vec::from_iter((!shard.is_in_sync_on(node)).then_some(Objection::NotInSync));
        }
        let is_enabled = match self.settings.allocatable {
            Allocatable::All => true,
            Allocatable::Primaries => need == Need::Primary,
            Allocatable::None => false,
        };
        let mut objections = self.against_holding(seeker, node, info);
        objections.extend(shard.copy_on(node).map(|_| Objection::SameShard));
        objections.extend((!is_enabled).then_some(Objection::Disabled));
        // A new primary is empty, and a replica that returns has its files there already.
        let returns = || {
            shard.copies().filter_map(ShardCopy::unassigned).any(|it| it.last_node() == Some(node))
        };
        if info.fullness == Fullness::Low && need != Need::Primary && !returns() {
            objections.push(Objection::Full(Fullness::Low));
        }
        if need != Need::Primary {
            objections.extend(self.against_recovery(shard, node));
        }
        objections
    }

    /// What keeps the copy on `node` from staying there.
    pub fn against_staying<'b>(
        &self,
        settings: &'b IndexSettings,
        shard: &'b ShardRouting,
        node: &'b NodeId,
    ) -> Vec<Objection<'b>>
    where
        'a: 'b,
    {
        let seeker = Seeker { settings, shard, need: Need::MoveFrom(node) };
        self.nodes.get(node).map_or_else(Vec::new, |info| self.against_holding(seeker, node, info))
    }

    /// Going and staying share these rules, so no copy is moved to a node that it must leave.
    fn against_holding<'b>(
        &self,
        seeker: Seeker<'b>,
        id: &NodeId,
        node: &'b NodeInfo,
    ) -> Vec<Objection<'b>>
    where
        'a: 'b,
    {
        let filters = against_filters(self.settings, seeker.settings, id, node);
        let awareness = self.zones.iter().filter_map(|&(attribute, zones)| {
            let Some(value) = node.attributes.get(attribute) else {
                return Some(Objection::LacksAttribute(attribute));
            };
            let limit = seeker.shard.wanted_copies().div_ceil(zones.max(1));
            let neighbours = (seeker.shard.destinations())
                .filter(|(_, other)| seeker.need != Need::MoveFrom(other))
                .filter_map(|(_, other)| self.nodes.get(other)?.attributes.get(attribute))
                .filter(|other| *other == value);
            (neighbours.count() >= limit).then_some(Objection::Crowded { attribute, value, limit })
        });
        let disk = (node.fullness >= Fullness::High).then_some(Objection::Full(Fullness::High));
        filters.chain(awareness).chain(disk).collect()
    }

    fn against_recovery(&self, shard: &ShardRouting, node: &NodeId) -> Option<Objection<'static>> {
        let Some(source) = shard.active_primary() else {
            return Some(Objection::PrimaryNotStarted);
        };
        let limit = self.settings.concurrent_recoveries;
        if self.loads.on(node).incoming >= limit {
            return Some(Objection::Busy { direction: "this node receives", limit });
        }
        if self.loads.on(source).outgoing >= limit {
            return Some(Objection::Busy { direction: "the primary's node sends", limit });
        }
        (self.unproven.contains(source) && shard.is_in_sync_on(node))
            .then_some(Objection::PrimaryUnproven)
    }
}

pub(super) fn against_filters<'a>(
    cluster: &'a ClusterSettings,
    index: &'a IndexSettings,
    id: &NodeId,
    node: &NodeInfo,
) -> impl Iterator<Item = Objection<'a>> {
    let fits = move |(property, patterns): (&String, &Vec<String>)| {
        let fits = |value: &str| patterns.iter().any(|pattern| wildcard::matches(pattern, value));
        match property.as_str() {
            "_name" => fits(&node.name),
            "_id" => fits(id.as_str()),
            "_ip" | "_host" | "_host_ip" | "_publish_ip" => {
                let address = node.transport_address.ip();
                fits(&address.to_string())
                    || patterns.iter().any(|text| text.parse() == Ok(address))
            }
            attribute => node.attributes.get(attribute).is_some_and(|value| fits(value)),
        }
    };
    let scopes = [("cluster", &cluster.filters), ("index", &index.filters)];
    scopes.into_iter().filter_map(move |(scope, NodeFilters { include, exclude, require })| {
        let (rule, patterns) = if !require.0.iter().all(fits) {
            ("require", require)
        } else if !include.0.is_empty() && !include.0.iter().any(fits) {
            ("include", include)
        } else if exclude.0.iter().any(fits) {
            ("exclude", exclude)
        } else {
            return None;
        };
        Some(Objection::Filter { scope, rule, patterns })
    })
}
