//! Draws what users ask for.

use super::scatter;
use super::searches::Searches;
use crate::dice;
use crate::model::{CONTESTED, Change, Field, NOTE, PARTS, Source};
use crate::world::plan::{Action, Edit, Guard, Index, Manner, Operation, Step};

#[derive(Clone, Copy)]
enum Kind {
    Write,
    Bulk,
    Get,
    MultiGet,
    Search,
    Paging,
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
    Script,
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
    indices: &'a [Index],
    nodes: usize,
    users: usize,
    /// A kind is in here once for each share that it has of the traffic.
    kinds: Vec<Kind>,
    twists: Vec<Twist>,
    /// With few ids, requests race for a document. With many, segments keep live documents.
    ids: usize,
    /// The fields that no document has. Each one with terms makes a segment dearer.
    absent_fields: Vec<&'static str>,
    searches: Searches,
    last_token: usize,
}

impl<'a> Traffic<'a> {
    pub fn draw(indices: &'a [Index], nodes: usize, is_hectic: bool) -> Traffic<'a> {
        use {Kind as K, Twist as T};
        let upkeep = if is_hectic { 4 } else { 1 };
        let optional = [
            (K::Bulk, 20),
            (K::Get, 120),
            (K::MultiGet, 16),
            (K::Search, 32),
            (K::Paging, 4),
            (K::Refresh, 2 * upkeep),
            (K::Flush, upkeep),
            (K::ForceMerge, upkeep / 2),
        ];
        let shares = dice::subset(&optional).into_iter().chain([(K::Write, 100)]);
        let twists = dice::subset(&[
            T::Create,
            T::Update,
            T::Touch,
            T::Script,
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
        let odds = [("title", 2), ("tags", 2), (NOTE, 5), (PARTS, 4)];
        let absent_fields = odds.into_iter().filter(|(_, odds)| !dice::one_in(*odds));
        Traffic {
            indices,
            nodes,
            users: dice::between(3..=8),
            kinds: shares.flat_map(|(kind, share)| vec![kind; share]).collect(),
            twists,
            ids: dice::pick(&[12, 30, 80]),
            absent_fields: absent_fields.map(|(name, _)| name).collect(),
            searches: Searches::draw(indices),
            last_token: 0,
        }
    }

    pub fn round(&mut self, operations: usize, length_ms: usize) -> Vec<Step> {
        // Or every user would soon be waiting at the node that is cut off.
        let homes: Vec<_> = (0..self.users).map(|_| dice::below(self.nodes)).collect();
        scatter(operations, length_ms, || {
            let user = dice::below(self.users);
            let through =
                if user.is_multiple_of(2) { homes[user] } else { dice::below(self.nodes) };
            Action::User { user, through, operation: self.operation() }
        })
    }

    fn operation(&mut self) -> Operation {
        let index = dice::pick(self.indices);
        match dice::pick(&self.kinds) {
            Kind::Write => Operation::Write(self.edit(), self.manner()),
            Kind::Bulk => {
                let edits = (0..dice::between(1..=6)).map(|_| self.edit()).collect();
                Operation::Bulk(edits, self.manner())
            }
            Kind::Get => Operation::Get(index, self.id()),
            Kind::MultiGet => Operation::MultiGet(index, vec![self.id(), self.id(), self.id()]),
            Kind::Search => self.searches.search(index),
            Kind::Paging => self.searches.paging(index),
            Kind::Refresh => Operation::Refresh(index),
            Kind::Flush => Operation::Flush(index),
            Kind::ForceMerge => {
                let goals =
                    ["max_num_segments=1", "max_num_segments=2", "only_expunge_deletes=true"];
                Operation::ForceMerge(index, dice::pick(&goals).to_owned())
            }
        }
    }

    fn takes(&self, twist: Twist, one_in: usize) -> bool {
        self.twists.contains(&twist) && dice::one_in(one_in)
    }

    fn id(&self) -> String {
        dice::between(1..=self.ids).to_string()
    }

    fn manner(&self) -> Manner {
        if self.takes(Twist::WaitForRefresh, 128) {
            Manner::WaitsForRefresh
        } else if self.takes(Twist::Refresh, 96) {
            Manner::Refreshes
        } else if self.takes(Twist::HangUp, 32) {
            Manner::HangsUp { after_ms: dice::between(1..=30) as u64 }
        } else if self.takes(Twist::Impatience, 2) {
            Manner::Impatient
        } else {
            Manner::Patient
        }
    }

    fn source(&mut self, index: Index) -> Source {
        self.last_token += 1;
        let mut source = Source::random(self.last_token);
        // A write may create the scratch index, which would map these two in other ways.
        if index != Index::Scratch && dice::one_in(2) {
            source = source.with(NOTE, Source::random_note()).with(PARTS, Source::random_parts());
        }
        source = source.without(&self.absent_fields);
        if self.takes(Twist::DynamicField, 32) {
            source = source.with(&Source::dynamic_field(), Source::random_number());
        }
        if self.takes(Twist::ContestedField, 16) {
            let value = dice::pick(&[Source::random_number(), Source::random_word()]);
            source = source.with(CONTESTED, value);
        }
        source
    }

    fn edit(&mut self) -> Edit {
        let index = dice::pick(self.indices);
        let change = if self.takes(Twist::GeneratedId, 16) {
            return Edit {
                index,
                id: None,
                change: Change::Index(self.source(index)),
                guard: None,
            };
        } else if self.takes(Twist::Delete, 5) {
            Change::Delete
        } else if self.takes(Twist::Update, 4) {
            Change::Update { fields: self.source(index), upsert: dice::one_in(2) }
        } else if self.takes(Twist::Script, 5) {
            Change::Count(if dice::one_in(2) { self.source(index) } else { Source::default() })
        } else if self.takes(Twist::Touch, 6) {
            // Without a new token, this often changes nothing.
            let fields = Source::default().with("n", Field::Number(0));
            Change::Update { fields, upsert: false }
        } else if self.takes(Twist::Create, 5) {
            Change::Create(self.source(index))
        } else {
            Change::Index(self.source(index))
        };
        let guard = match change {
            Change::Create(_) | Change::Update { upsert: true, .. } => None,
            _ if self.takes(Twist::IfUnchanged, 4) => Some(Guard::Unchanged),
            Change::Index(_) | Change::Delete if self.takes(Twist::ExternalVersion, 5) => {
                Some(Guard::ExternalVersion(dice::between(1..=40) as u64))
            }
            _ => None,
        };
        Edit { index, id: Some(self.id()), change, guard }
    }
}
