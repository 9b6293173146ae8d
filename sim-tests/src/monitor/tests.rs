//! Each test adds a wrong step to a history that is right.

use keelson::simulator::CopyFact::{self, *};

use super::*;

struct Story(Monitor);

impl Story {
    /// `a` is the primary and `b` its replica. Both have synced operation 0, which was answered.
    fn new() -> Story {
        let mut story = Story(Monitor::default());
        for machine in ["a", "b", "c"] {
            let node_id = format!("id-of-{machine}");
            story.0.observe(machine, Fact::Started { node_id }).unwrap();
        }
        story.commit(1, 0, &["a", "b"]).unwrap();
        story.tell("a", [Opened(vec![]), Leading { term: 1 }, write(0, 1), Synced(0)]).unwrap();
        story.tell("b", [Opened(vec![]), write(0, 1), Synced(0)]).unwrap();
        story.tell("a", [GlobalCheckpoint(0), Answering(0)]).unwrap();
        story
    }

    fn tell(&mut self, machine: &str, facts: impl IntoIterator<Item = CopyFact>) -> Verdict {
        let mut facts = facts.into_iter().map(|fact| Fact::Copy(("logs".into(), 0), fact));
        facts.try_for_each(|fact| self.0.observe(machine, fact))
    }

    fn commit(&mut self, version: u64, digest: u64, in_sync: &[&str]) -> Verdict {
        let in_sync = in_sync.iter().map(|machine| format!("id-of-{machine}")).collect();
        let shard = ShardOutline { name: ("logs".into(), 0), in_sync, syncs_each_write: true };
        let cluster = Some("cluster".into());
        self.0.observe("a", Fact::Committed { cluster, version, digest, shards: vec![shard] })
    }
}

fn write(seq_no: i64, term: u64) -> CopyFact {
    Applied { term, seq_no, digest: 0, origin: (term, seq_no as u64, 0) }
}

#[track_caller]
fn assert_breaks(invariant: &str, verdict: Verdict) {
    let violation = verdict.unwrap_err();
    assert!(violation.starts_with(&format!("{invariant}: ")), "{violation}");
}

#[test]
fn an_answer_needs_every_in_sync_copy_to_have_synced() {
    let mut story = Story::new();
    story.tell("a", [write(1, 1), Synced(1)]).unwrap();
    story.tell("b", [write(1, 1)]).unwrap();
    assert_breaks("ACKED", story.tell("a", [Answering(1)]));

    story.commit(2, 0, &["a"]).unwrap();
    story.tell("a", [Answering(1)]).unwrap();
}

#[test]
fn a_stale_copy_must_not_be_in_sync() {
    assert_breaks("ACKED", Story::new().commit(2, 0, &["c"]));
    assert_breaks("ACKED", Story::new().tell("b", [DroppingAfter(-1)]));
}

#[test]
fn a_replaced_primary_must_not_answer_from_its_own_branch() {
    let mut story = Story::new();
    story.commit(2, 0, &["b"]).unwrap();
    story.tell("b", [write(1, 2), write(2, 2), Synced(2), Answering(2)]).unwrap();
    assert_breaks("ACKED", story.tell("a", [write(1, 1), Synced(1), Answering(1)]));
}

#[test]
fn a_write_applies_once_in_a_history_but_may_be_retried_on_another() {
    let retry = |seq_no| Applied { term: 2, seq_no, digest: 0, origin: (1, 1, 0) };
    let mut story = Story::new();
    story.tell("a", [write(1, 1)]).unwrap();
    story.tell("b", [retry(1)]).unwrap();

    assert_breaks("ONCE", Story::new().tell("a", [write(1, 1), retry(2)]));
}

#[test]
fn copies_must_agree_up_to_a_global_checkpoint() {
    let ahead = [write(1, 1), Synced(1), GlobalCheckpoint(1)];
    assert_breaks("PREFIX", Story::new().tell("a", ahead));
}

#[test]
fn a_copy_must_not_build_on_an_operation_that_its_primary_lacks() {
    let mut story = Story::new();
    story.tell("b", [write(1, 2), write(2, 2)]).unwrap();
    assert_breaks("PREFIX", story.tell("a", [write(1, 1), write(2, 2)]));
    assert_breaks("PREFIX", Story::new().tell("a", [write(2, 1)]));
}

#[test]
fn a_global_checkpoint_neither_passes_the_local_one_nor_moves_back() {
    assert_breaks("CHECKPOINT", Story::new().tell("a", [write(1, 1), GlobalCheckpoint(1)]));
    assert_breaks("CHECKPOINT", Story::new().tell("a", [GlobalCheckpoint(-1)]));
}

#[test]
fn a_term_has_one_primary() {
    assert_breaks("ONE-PRIMARY", Story::new().tell("b", [Leading { term: 1 }]));
}

#[test]
fn a_version_of_the_state_has_one_content() {
    Story::new().commit(1, 0, &["a", "b"]).unwrap();
    assert_breaks("META", Story::new().commit(1, 7, &["a", "b"]));
}

#[test]
fn a_term_and_number_have_one_content() {
    let other = Applied { term: 1, seq_no: 0, digest: 7, origin: (7, 7, 7) };
    assert_breaks("UNIQUE", Story::new().tell("c", [other]));
}

#[test]
fn a_copy_opens_with_all_that_it_synced() {
    Story::new().tell("a", [write(1, 1), Opened(vec![(1, 0)])]).unwrap();
    assert_breaks("REOPEN", Story::new().tell("a", [write(1, 1), Synced(1), Opened(vec![(1, 0)])]));
}

#[test]
fn a_replica_finds_all_that_it_synced_unless_a_bit_was_flipped() {
    assert_breaks("REOPEN", Story::new().tell("b", [Found(Some(vec![]))]));
    assert_breaks("REOPEN", Story::new().tell("b", [Found(None)]));

    let mut story = Story::new();
    story.0.expect_damage("b");
    story.tell("b", [Found(None)]).unwrap();
    assert_breaks("REOPEN", story.tell("b", [Found(Some(vec![]))]));
}
