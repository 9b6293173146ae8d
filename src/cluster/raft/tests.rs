//! Raft on a real folder. Power cuts are the simulator's part.

use tempfile::TempDir;

use super::*;
use crate::platform::{OsDisk, Pools};
use crate::transport::Identity;

struct Fixture {
    setup: RaftSetup,
    _directory: TempDir,
}

impl Fixture {
    /// A closed folder with `changes` committed changes.
    async fn with_changes(changes: u64) -> Fixture {
        let directory = TempDir::new().unwrap();
        let folder = Folder::new(Arc::new(OsDisk), directory.path());
        assert!(create_storage(&folder).unwrap());
        let committed = watch::Sender::default();
        let transport = Arc::new(Transport::new(
            Identity {
                node: NodeId::generate(),
                name: "one".to_owned(),
                cluster_name: "test".to_owned(),
                address: "127.0.0.1:0".parse().unwrap(),
            },
            Default::default(),
        ));
        let setup =
            RaftSetup { transport, folder, pool: Pools::new(0).disk, is_founder: false, committed };
        let mut fixture = Fixture { setup, _directory: directory };
        let raft = fixture.start().await.unwrap();
        for _ in 0..changes {
            raft.commit(fixture.next_change()).await.unwrap();
        }
        raft.close().await;
        fixture
    }

    /// Starts with nothing but the folder, as a new process does.
    async fn start(&mut self) -> Result<Raft> {
        self.setup.committed = watch::Sender::default();
        let raft = Raft::open(&self.setup).await?;
        match raft.is_blank() {
            true => raft.found(BTreeSet::from([self.setup.transport.local_node().clone()])).await,
            false => raft.campaign().await,
        }
        raft.wait_until_leading().await;
        raft.confirm_lead().await?;
        Ok(raft)
    }

    fn state(&self) -> Arc<ClusterState> {
        self.setup.committed.borrow().clone()
    }

    fn next_change(&self) -> Diff {
        let base = self.state();
        let uuid = Some(format!("after {}", base.version).into());
        Diff::between(&base, &ClusterState { uuid, ..ClusterState::clone(&base) })
    }
}

#[tokio::test]
async fn committed_changes_outlive_a_restart_in_a_bounded_folder() {
    let mut fixture = Fixture::with_changes(3 * ENTRIES_PER_SNAPSHOT + 10).await;
    let before = fixture.state();
    assert_eq!(before.version, 3 * ENTRIES_PER_SNAPSHOT + 10);
    assert!(fixture.setup.folder.list().unwrap().len() as u64 <= 2 * ENTRIES_PER_SNAPSHOT);
    assert!(!create_storage(&fixture.setup.folder).unwrap());

    fixture.start().await.unwrap().close().await;
    assert_eq!(fixture.state(), before);
}

#[tokio::test]
async fn any_file_that_is_missing_or_altered_is_reported() {
    let mut fixture = Fixture::with_changes(ENTRIES_PER_SNAPSHOT + 20).await;
    let folder = fixture.setup.folder.clone();
    let names = folder.list().unwrap();
    assert!(names.iter().any(|name| name == "snapshot"));
    for name in names {
        let original = folder.map_existing(&name).unwrap().to_vec();
        let mut altered = original.clone();
        altered[original.len() / 2] ^= 1;
        folder.replace(&name, &altered).unwrap();
        let when_altered = fixture.start().await.err();
        folder.remove_file(&name).unwrap();
        let when_missing = fixture.start().await.err();
        for error in [when_altered, when_missing] {
            let error = error.expect(&name);
            assert!(
                error.kind() == ErrorKind::Corruption && error.reason().contains(&name),
                "{error}"
            );
        }
        folder.replace(&name, &original).unwrap();
    }
}

#[tokio::test]
async fn a_disk_error_ends_raft_and_a_new_opening_carries_on() {
    let mut fixture = Fixture::with_changes(2).await;
    let raft = fixture.start().await.unwrap();
    // A folder in the draft's place keeps the head from being replaced.
    let obstacle = fixture.setup.folder.child("head.new");
    obstacle.ensure_exists().unwrap();
    let error = raft.commit(fixture.next_change()).await.unwrap_err();
    assert_eq!(error.cause().map(Error::kind), Some(ErrorKind::Io), "{error}");
    assert_eq!(raft.failure().await.kind(), ErrorKind::Io);
    raft.close().await;

    obstacle.remove().unwrap();
    let raft = fixture.start().await.unwrap();
    raft.commit(fixture.next_change()).await.unwrap();
    assert_eq!(fixture.state().version, 3);
}
