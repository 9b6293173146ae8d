//! Snapshots, and what they must hold when they are restored.
//!
//! A snapshot counts as a get of every document, at some time between its request and its answer.
//! So the model checks it like any other read, however much later it is restored.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Client, DROP, is_logged_since, list};
use crate::cluster::{Request, Response};
use crate::disk::SHARE;
use crate::harness::trace;
use crate::model::Span;

const REPOSITORY: &str = "/_snapshot/backups";
/// For a snapshot that nobody has waited for, in a cluster that is whole.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Snapshot {
    index: &'static str,
    /// Open until it is known to be complete.
    span: Span,
    fate: Fate,
    /// The audit wants to see the index that is restored from it, so it must stay.
    is_being_restored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Unknown,
    Accepted,
    Complete,
    PerhapsDeleted,
    Deleted,
}

impl Client<'_> {
    pub async fn create_repository(&self) {
        let body = json!({"type": "fs", "settings": {"location": "main"}});
        let (_, response) = self.insist("", Request::new("PUT", REPOSITORY).body(body)).await;
        assert_eq!(response.status, 200, "META: {response:?}");
    }

    /// Returns its number, and whether it is known to be complete.
    pub async fn take_snapshot(&self, index: &'static str, waits: bool) -> (usize, bool) {
        let number = self.snapshots.borrow().len();
        let snapshot =
            Snapshot { index, span: Span::open(), fate: Fate::Unknown, is_being_restored: false };
        self.snapshots.borrow_mut().push(snapshot);
        let path = format!("{REPOSITORY}/{number}?wait_for_completion={waits}");
        let request = Request::new("PUT", path).body(json!({"indices": index}));
        if let Some((_, Response { status, body })) = self.ask(index, request).await {
            assert_eq!(status, 200, "a valid request was refused: {body}");
            match waits {
                true => self.note_ending(number, &body["snapshot"]),
                false => self.snapshots.borrow_mut()[number].fate = Fate::Accepted,
            }
        }
        (number, self.snapshots.borrow()[number].fate == Fate::Complete)
    }

    fn note_ending(&self, number: usize, shown: &Value) {
        let snapshot = &mut self.snapshots.borrow_mut()[number];
        snapshot.span.end = snapshot.span.end.min(trace::now());
        if shown["state"] != "SUCCESS" {
            trace::count("snapshot: failed");
            self.note_failure(snapshot.span, snapshot.index, shown);
        } else if matches!(snapshot.fate, Fate::Unknown | Fate::Accepted) {
            snapshot.fate = Fate::Complete;
        }
    }

    /// `choice` counts among those that may be deleted.
    pub async fn delete_a_snapshot(&self, choice: usize) {
        let may_go = |it: &Snapshot| it.fate != Fate::Deleted && !it.is_being_restored;
        let Some(number) = self.choose_snapshot(choice, may_go) else { return };
        let before =
            std::mem::replace(&mut self.snapshots.borrow_mut()[number].fate, Fate::PerhapsDeleted);
        let request = Request::new("DELETE", format!("{REPOSITORY}/{number}"));
        match self.ask("", request).await {
            Some((_, Response { status: 200, .. })) => {
                trace::count("snapshot: deleted");
                self.snapshots.borrow_mut()[number].fate = Fate::Deleted;
            }
            Some((_, response)) => {
                let may_be_missing = matches!(before, Fate::Unknown | Fate::PerhapsDeleted);
                assert!(
                    response.status == 404 && may_be_missing,
                    "BACKUP: {before:?}: {response:?}"
                );
            }
            None => {}
        }
    }

    /// It goes on under whatever faults follow, and the next audit reads the result.
    pub async fn begin_a_restore(&self, choice: usize) {
        let is_ready = |it: &Snapshot| it.fate == Fate::Complete && !it.is_being_restored;
        let Some(number) = self.choose_snapshot(choice, is_ready) else { return };
        self.snapshots.borrow_mut()[number].is_being_restored = true;
        if let Some((_, response)) = self.ask("", restore(number, false)).await {
            assert_eq!(response.status, 200, "BACKUP: {response:?}");
            trace::count("snapshot: restored amid faults");
        }
    }

    fn choose_snapshot(&self, choice: usize, is_fit: impl Fn(&Snapshot) -> bool) -> Option<usize> {
        let snapshots = self.snapshots.borrow();
        let fit = Vec::from_iter((0..snapshots.len()).filter(|number| is_fit(&snapshots[*number])));
        fit.get(choice % fit.len().max(1)).copied()
    }

    /// Restores every snapshot that calls itself complete. For a cluster at rest.
    pub(super) async fn audit_snapshots(&self) {
        let snapshots = self.snapshots.borrow().clone();
        if snapshots.is_empty() {
            return;
        }
        let listed = self.finished_snapshots().await;
        for (number, Snapshot { fate, .. }) in snapshots.into_iter().enumerate() {
            let name = number.to_string();
            let shown = list(&listed["snapshots"]).iter().find(|it| it["snapshot"] == *name);
            let is_complete = shown.is_some_and(|it| it["state"] == "SUCCESS");
            let is_right = match fate {
                Fate::Complete => is_complete,
                Fate::Accepted => shown.is_some(),
                Fate::Deleted => shown.is_none(),
                Fate::Unknown | Fate::PerhapsDeleted => true,
            };
            assert!(is_right, "BACKUP: snapshot {number} is {fate:?}, and yet there are {listed}");
            shown.inspect(|shown| self.note_ending(number, shown));
            if is_complete {
                self.read_snapshot(number).await;
            }
        }
        // The indices that came and went have set copies moving.
        self.cluster.recover().await;
    }

    async fn finished_snapshots(&self) -> Value {
        let deadline = trace::now() + PATIENCE;
        loop {
            let listed = self.expect_ok(Request::new("GET", format!("{REPOSITORY}/_all"))).await;
            if list(&listed["snapshots"]).iter().all(|it| it["state"] != "IN_PROGRESS") {
                return listed;
            }
            assert!(trace::now() < deadline, "LIVE: a snapshot does not end: {listed}");
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn read_snapshot(&self, number: usize) {
        let Snapshot { index, span, .. } = self.snapshots.borrow()[number];
        let restored = format!("restored-{number}");
        let settings =
            Request::new("GET", format!("/{restored}/_settings?ignore_unavailable=true"));
        if self.expect_ok(settings).await == json!({}) {
            let answer = self.entry().send(&restore(number, true)).await;
            let is_whole =
                answer.as_ref().is_ok_and(|it| it.body["snapshot"]["shards"]["failed"] == 0);
            assert!(is_whole, "BACKUP: snapshot {number} is not restored: {answer:?}");
        }
        let ids = Vec::from_iter(self.history.borrow().ids(index).into_iter().cloned());
        if !ids.is_empty() {
            let request =
                Request::new("POST", format!("/{restored}/_mget")).body(json!({"ids": ids}));
            let (mut start, mut answer) = (trace::now(), self.expect_ok(request.clone()).await);
            while list(&answer["docs"]).iter().any(|document| document.get("error").is_some()) {
                assert!(is_logged_since(start, DROP), "BACKUP: {answer}");
                (start, answer) = (trace::now(), self.expect_ok(request.clone()).await);
            }
            for (id, document) in ids.iter().zip(list(&answer["docs"])) {
                self.note_document(span, index, id, document);
            }
        }
        trace::count("snapshot: read back");
        self.discard_index(&restored).await;
        self.snapshots.borrow_mut()[number].is_being_restored = false;
    }

    /// For the end of a story: deletes every snapshot, which has to free all their space.
    pub async fn discard_snapshots(&self) {
        self.finished_snapshots().await;
        self.expect_ok(Request::new("DELETE", format!("{REPOSITORY}/*"))).await;
        let mut left = self.cluster.share.files();
        left.retain(|file| !file.starts_with(format!("{SHARE}/main/catalogs")));
        assert!(left.is_empty(), "LEAK: no snapshot is left, and yet {left:?}");
    }
}

fn restore(number: usize, waits: bool) -> Request {
    let body = json!({"rename_pattern": ".+", "rename_replacement": format!("restored-{number}")});
    Request::new("POST", format!("{REPOSITORY}/{number}/_restore?wait_for_completion={waits}"))
        .body(body)
}
