//! Random sequences of operations, one at a time, against the model.
//!
//! Worlds find more, but these also wait for minutes, and with one request at a time the model
//! allows only one answer. proptest saves a failure in `proptest-regressions/`, and tries it first.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{FileFailurePersistence, RngSeed};
use serde_json::json;

use crate::client::{Client, WriteOptions};
use crate::cluster::Cluster;
use crate::disk::Crash;
use crate::harness::{Watch, simulate};
use crate::model::{Change, Condition, Query, Write};

const INDEX: &str = "logs";
const REGRESSIONS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../proptest-regressions/sequences.txt");

#[derive(Clone, Copy, Debug)]
enum Kind {
    Index,
    Create,
    Upsert,
    Delete,
    IndexAtVersion(u64),
    DeleteAtVersion(u64),
    IndexIfUnchanged,
}

#[derive(Clone, Debug)]
enum Step {
    Write(u8, Kind),
    Bulk(Vec<(u8, Kind)>),
    Get(u8),
    Search,
    Refresh,
    Flush,
    ForceMerge,
    Wait { seconds: u64 },
    Restart,
    Crash(Crash),
}

fn id() -> impl Strategy<Value = u8> {
    0..4u8
}

fn kind() -> impl Strategy<Value = Kind> {
    prop_oneof![
        Just(Kind::Index),
        Just(Kind::Create),
        Just(Kind::Upsert),
        Just(Kind::Delete),
        (1..8u64).prop_map(Kind::IndexAtVersion),
        (1..8u64).prop_map(Kind::DeleteAtVersion),
        Just(Kind::IndexIfUnchanged),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (id(), kind()).prop_map(|(id, kind)| Step::Write(id, kind)),
        3 => prop::collection::vec((id(), kind()), 1..6).prop_map(Step::Bulk),
        3 => id().prop_map(Step::Get),
        2 => Just(Step::Search),
        3 => Just(Step::Refresh),
        2 => Just(Step::Flush),
        1 => Just(Step::ForceMerge),
        1 => (1..90u64).prop_map(|seconds| Step::Wait { seconds }),
        1 => Just(Step::Restart),
        1 => Just(Step::Crash(Crash::Kill)),
        1 => Just(Step::Crash(Crash::PowerCut)),
    ]
}

fn write(client: &Client<'_>, id: u8, kind: Kind) -> Write {
    let source = client.new_source();
    let change = match kind {
        Kind::Index | Kind::IndexAtVersion(_) | Kind::IndexIfUnchanged => Change::Index(source),
        Kind::Create => Change::Create(source),
        Kind::Upsert => Change::Update { fields: source, upsert: true },
        Kind::Delete | Kind::DeleteAtVersion(_) => Change::Delete,
    };
    let condition = match (kind, client.last_stamp(INDEX, &id.to_string())) {
        (Kind::IndexAtVersion(version) | Kind::DeleteAtVersion(version), _) => {
            Condition::ExternalVersion(version)
        }
        (Kind::IndexIfUnchanged, Some(stamp)) => Condition::Unchanged(stamp),
        _ => Condition::None,
    };
    Write { condition, ..Write::new(INDEX, id, change) }
}

async fn play(steps: Vec<Step>) {
    let cluster = Cluster::start(1).await;
    let (client, options) = (Client::new(&cluster), WriteOptions::default());
    client.create_index(INDEX, json!({"index.number_of_shards": "1"})).await;
    for step in steps {
        match step {
            Step::Write(id, kind) => _ = client.write(write(&client, id, kind), options).await,
            Step::Bulk(writes) => {
                let writes = writes.into_iter().map(|(id, kind)| write(&client, id, kind));
                client.bulk(writes.collect(), options).await;
            }
            Step::Get(id) => client.get(INDEX, &id.to_string()).await,
            Step::Search => _ = client.search(INDEX, Query::random()).await,
            Step::Refresh => _ = client.refresh(INDEX).await,
            Step::Flush => client.flush(INDEX).await,
            Step::ForceMerge => client.force_merge(INDEX, "max_num_segments=1").await,
            Step::Wait { seconds } => tokio::time::sleep(Duration::from_secs(seconds)).await,
            Step::Restart => {
                cluster.stop(cluster.any_machine()).await;
                cluster.recover().await;
            }
            Step::Crash(crash) => {
                cluster.crash(cluster.any_machine(), crash);
                cluster.recover().await;
            }
        }
    }
    client.audit().await;
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: Some(Box::new(FileFailurePersistence::Direct(REGRESSIONS))),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_sequence_agrees_with_the_model(
        seed in any::<u64>().no_shrink(),
        steps in prop::collection::vec(step(), 1..40),
    ) {
        if let Some(failure) = simulate(seed, Watch::default(), || play(steps)).failure {
            prop_assert!(false, "{failure:?}");
        }
    }
}
