//! What the users of the random workload ask for.

use tokio::time::sleep;

use crate::client::{Client, WriteOptions};
use crate::dice;
use crate::model::{Answer, CONTESTED, Change, Condition, Field, Query, Source, Write};

#[derive(Clone, Copy)]
enum Operation {
    Write,
    Bulk,
    Get,
    MultiGet,
    Search,
    Scroll,
    Refresh,
    Flush,
    ForceMerge,
}

/// What a write may do beyond indexing a document under its id.
#[derive(Clone, Copy, PartialEq)]
enum Twist {
    Create,
    Update,
    Touch,
    Delete,
    GeneratedId,
    IfUnchanged,
    ExternalVersion,
    DynamicField,
    ContestedField,
    Refresh,
    WaitForRefresh,
    HangUp,
    Impatience,
}

pub struct Traffic<'a> {
    client: &'a Client<'a>,
    indices: &'a [&'static str],
    /// An operation is in here once for each share that it has of the traffic.
    operations: Vec<Operation>,
    twists: Vec<Twist>,
    /// With few ids, requests race for a document. With many, segments keep live documents.
    ids: usize,
}

impl<'a> Traffic<'a> {
    pub fn random(client: &'a Client<'a>, indices: &'a [&'static str]) -> Traffic<'a> {
        use {Operation as O, Twist as T};
        let optional = [
            (O::Bulk, 5),
            (O::Get, 4),
            (O::MultiGet, 1),
            (O::Search, 3),
            (O::Scroll, 1),
            (O::Refresh, 3),
            (O::Flush, 1),
            (O::ForceMerge, 1),
        ];
        let shares = dice::subset(&optional).into_iter().chain([(O::Write, 8)]);
        let operations = shares.flat_map(|(operation, share)| vec![operation; share]).collect();
        let twists = dice::subset(&[
            T::Create,
            T::Update,
            T::Touch,
            T::Delete,
            T::GeneratedId,
            T::IfUnchanged,
            T::ExternalVersion,
            T::DynamicField,
            T::ContestedField,
            T::Refresh,
            T::WaitForRefresh,
            T::HangUp,
            T::Impatience,
        ]);
        Traffic { client, indices, operations, twists, ids: dice::pick(&[8, 20, 60]) }
    }

    /// Leaves out most of what makes a segment.
    pub fn spare_segments(&mut self) {
        self.twists.retain(|twist| *twist != Twist::Refresh);
        self.operations.retain(|it| !matches!(it, Operation::Flush | Operation::ForceMerge));
        self.operations.dedup_by(|a, b| matches!((a, b), (Operation::Refresh, Operation::Refresh)));
    }

    /// One user, who makes one request at a time.
    pub async fn run(&self, requests: usize) {
        for _ in 0..requests {
            sleep(dice::millis(0..=if dice::one_in(16) { 2000 } else { 30 })).await;
            if self.operate(dice::pick(&self.operations)).await.contains(&Answer::Unknown) {
                // Or an outage would use up all the requests.
                sleep(dice::millis(0..=1000)).await;
            }
        }
    }

    async fn operate(&self, operation: Operation) -> Vec<Answer> {
        let (client, index) = (self.client, dice::pick(self.indices));
        match operation {
            Operation::Write => return vec![client.write(self.write(), self.options()).await],
            Operation::Bulk => {
                let writes = (0..dice::between(1..=8)).map(|_| self.write()).collect();
                return client.bulk(writes, self.options()).await;
            }
            Operation::Get => client.get(index, &self.id()).await,
            Operation::MultiGet => {
                client.multi_get(index, &[self.id(), self.id(), self.id()]).await
            }
            Operation::Search => _ = client.search(index, Query::random()).await,
            Operation::Scroll => client.scroll(index, Query::random()).await,
            Operation::Refresh => _ = client.refresh(index).await,
            Operation::Flush => client.flush(index).await,
            Operation::ForceMerge => {
                let goals =
                    ["max_num_segments=1", "max_num_segments=2", "only_expunge_deletes=true"];
                client.force_merge(index, dice::pick(&goals)).await;
            }
        }
        Vec::new()
    }

    fn takes(&self, twist: Twist, one_in: usize) -> bool {
        self.twists.contains(&twist) && dice::one_in(one_in)
    }

    fn id(&self) -> String {
        dice::between(1..=self.ids).to_string()
    }

    fn options(&self) -> WriteOptions {
        if self.takes(Twist::WaitForRefresh, 16) {
            // Where the interval is -1, the answer waits until somebody else refreshes.
            let hang_up_after = Some(dice::millis(1000..=3000));
            return WriteOptions { refresh: Some("wait_for"), hang_up_after, parameters: "" };
        }
        WriteOptions {
            refresh: self.takes(Twist::Refresh, 8).then_some("true"),
            hang_up_after: self.takes(Twist::HangUp, 16).then(|| dice::millis(1..=30)),
            // Or every user would soon be waiting at the node that is cut off.
            parameters: if self.takes(Twist::Impatience, 2) { "&timeout=3s" } else { "" },
        }
    }

    fn source(&self) -> Source {
        let mut source = self.client.new_source();
        if self.takes(Twist::DynamicField, 8) {
            source = source.with(&Source::dynamic_field(), Source::random_number());
        }
        if self.takes(Twist::ContestedField, 8) {
            let value = dice::pick(&[Source::random_number(), Source::random_word()]);
            source = source.with(CONTESTED, value);
        }
        source
    }

    fn write(&self) -> Write {
        let (index, id) = (dice::pick(self.indices), self.id());
        let change = if self.takes(Twist::GeneratedId, 8) {
            return Write { id: None, ..Write::new(index, id, Change::Index(self.source())) };
        } else if self.takes(Twist::Delete, 5) {
            Change::Delete
        } else if self.takes(Twist::Update, 4) {
            Change::Update { fields: self.source(), upsert: dice::one_in(2) }
        } else if self.takes(Twist::Touch, 6) {
            // Without a new token, this often changes nothing.
            let fields = Source::default().with("n", Field::Number(0));
            Change::Update { fields, upsert: false }
        } else if self.takes(Twist::Create, 5) {
            Change::Create(self.source())
        } else {
            Change::Index(self.source())
        };
        let condition = match (&change, self.client.last_stamp(index, &id)) {
            (Change::Create(_) | Change::Update { upsert: true, .. }, _) => Condition::None,
            (_, Some(stamp)) if self.takes(Twist::IfUnchanged, 4) => Condition::Unchanged(stamp),
            (Change::Index(_) | Change::Delete, _) if self.takes(Twist::ExternalVersion, 5) => {
                Condition::ExternalVersion(dice::between(1..=20) as u64)
            }
            _ => Condition::None,
        };
        Write { condition, ..Write::new(index, id, change) }
    }
}
