//! All that is done to a world, as plain data. A plan stays valid whichever steps are left out.
//!
//! Saved plans must go on loading, so a new field needs a default, and no variant may be renamed.

use keelson::simulator::Moment;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::{Interruption, LedgerSetup, Survey, TaskOptions};
use crate::disk::Crash;
use crate::host::{Clock, Cut};
use crate::model::{Change, Query, SCRATCH, Work};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// Decides what the plan leaves open: the order of tasks, latencies, what a power cut tears.
    pub seed: u64,
    pub nodes: Vec<NodePlan>,
    pub longest_latency_ms: u64,
    pub fault_points: Vec<String>,
    /// Those that last, with their settings.
    pub indices: Vec<(Index, Value)>,
    #[serde(default)]
    pub ledger: Option<LedgerSetup>,
    #[serde(default)]
    pub has_repository: bool,
    /// Whether its nodes authenticate.
    #[serde(default)]
    pub is_secured: bool,
    /// Whether it is its own remote cluster.
    #[serde(default)]
    pub has_mirror: bool,
    pub ending: Ending,
    pub rounds: Vec<Round>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodePlan {
    pub roles: String,
    pub clock: Clock,
    /// A spare is not there at first, and the cluster can do without it. Spares come last.
    pub is_spare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Index {
    Logs,
    Events,
    Scratch,
}

impl Index {
    pub fn name(self) -> &'static str {
        match self {
            Index::Logs => "logs",
            Index::Events => "events",
            Index::Scratch => SCRATCH,
        }
    }
}

/// Begins with a cluster that is whole, and ends once it is whole again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Round {
    pub opening: Option<Opening>,
    /// The last round is audited anyway. A later one may rebuild a copy that had gone astray.
    #[serde(default)]
    pub is_audited: bool,
    pub steps: Vec<Step>,
}

/// What only a whole cluster is sure to survive. Nodes are counted from 0, here and below.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Opening {
    Wipe(usize),
    FlipBit(usize),
    /// The node stays away until the others, healed, have shown that they get on without it.
    Lose(usize, Fault),
    /// The second is spared if the cluster could not do without both.
    LoseTwo([(usize, Fault); 2]),
    Join(usize),
    Leave(usize),
}

/// Each user, the operator and fate take their steps in turn, and none before its time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Since the round began.
    pub at_ms: u64,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    User { user: usize, through: usize, operation: Operation },
    Operator(Chore),
    Fate(Blow),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operation {
    Write(Edit, Manner),
    Bulk(Vec<Edit>, Manner),
    Get(Index, String),
    MultiGet(Index, Vec<String>),
    Search(Index, Query),
    Survey(Index, Survey),
    MultiSearch(Vec<(Index, Survey)>),
    Interrupted { index: Index, survey: Survey, by: Interruption, after_ms: u64 },
    Collapse(Index, Query),
    Scroll(Index, Query),
    SlicedScroll(Index, Query, usize),
    PointInTime(Index, Survey),
    ClearCache(Index),
    Refresh(Index),
    Flush(Index),
    ForceMerge(Index, String),
    Append,
    Annotate,
    LookThroughView,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub index: Index,
    pub id: Option<String>,
    pub change: Change,
    pub guard: Option<Guard>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Guard {
    /// Since the last write of the document that was acknowledged to anyone.
    Unchanged,
    ExternalVersion(u64),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Manner {
    Patient,
    /// Sets a short `timeout`.
    Impatient,
    HangsUp {
        after_ms: u64,
    },
    Refreshes,
    WaitsForRefresh,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Chore {
    CreateScratch(Value),
    DeleteScratch,
    CloseScratch {
        for_ms: u64,
    },
    ChangeSetting(Index, String, String),
    AddField(Index, String),
    /// The numbers choose among the shards, the shard's holders and the other nodes.
    Move {
        index: Index,
        shard: usize,
        from: usize,
        to: usize,
    },
    Drain {
        node: usize,
        for_ms: u64,
    },
    ThrottleRecoveries(String),
    RollOver {
        max_docs: Option<usize>,
    },
    SwapView {
        parity: usize,
    },
    RunTask(Work, TaskOptions),
    TakeSnapshot {
        index: Index,
        waits: bool,
    },
    /// The numbers choose among the snapshots, or the keys, that there are by then.
    DeleteSnapshot(usize),
    Restore(usize),
    CreateKey,
    InvalidateKey(usize),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blow {
    /// Waits a while for some node to get there, and strikes anyway if none does.
    pub moment: Option<Moment>,
    /// How far into that moment.
    #[serde(default)]
    pub after_ms: u64,
    pub victim: Victim,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Victim {
    Node(usize),
    Master,
    NewestPrimary,
    /// The node that reached the moment.
    AtTheMoment,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Fault {
    Stop,
    Crash(Crash),
    /// A power cut, after which not even a reset comes from the machine.
    Vanish,
    Blackout,
    Pause,

    CrashAtDiskCall {
        calls: usize,
        crash: Crash,
    },
    CrashAfterNames {
        changes: usize,
        crash: Crash,
    },
    DiskErrors {
        one_in: usize,
    },
    FailedSyncs {
        one_in: usize,
    },
    DiskFull {
        room: usize,
    },
    DiskCrowded {
        percent: u64,
    },
    DiskStall {
        for_ms: u64,
    },

    Partition(Shape, Cut),
    Flapping {
        shape: Shape,
        cut: Cut,
        period_ms: u64,
        times: usize,
    },
    SlowLinks {
        by_ms: u64,
    },
    ResetConnections,

    ClockJump {
        by_ms: i64,
    },

    /// No fault: it ends all those before it.
    Heal,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Shape {
    Isolated,
    Halves,
    /// Two sides that see only a node in the middle.
    Bridged,
    /// The victim hears the others, and they don't hear it.
    Mute,
    Deaf,
    /// Between the victim and one other node.
    OneLink,
}

/// What follows the audit of the last round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// Only a node that was not restarted can show what it has leaked.
    Quiet,
    Blackout,
    /// On every machine, so perhaps in every copy of a shard.
    FlippedBits,
    /// The disks of all copies of a shard are wiped.
    LostShard,
}
