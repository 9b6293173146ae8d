//! Which requests the history already holds, so that a retry gets the first result.
//!
//! Every operation names its request, so any copy can rebuild this from the commit point and the
//! translog. It stays small because each request also says which earlier ones are settled.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Operation, RequestId, SeqNo, Stamp};

/// A restarted coordinator never settles its last requests. Beyond this many coordinators, the one
/// that has been silent for longest is forgotten.
const MAX_COORDINATORS: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Receipts {
    coordinators: BTreeMap<u64, Coordinator>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Coordinator {
    settled_below: u64,
    last_write: SeqNo,
    /// By request number. A request's receipts are in the order of its items.
    requests: BTreeMap<u64, Vec<Receipt>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Receipt {
    item: u32,
    pub stamp: Stamp,
    pub existed: bool,
    /// An update's script may have decided so.
    pub deletes: bool,
}

/// What the history says about one item of a request.
pub(crate) enum Precedent {
    None,
    Applied(Receipt),
    /// The item changed nothing, and it's too late now: a later one has been applied as `next`.
    PassedOver {
        next: SeqNo,
    },
    /// The coordinator has stopped waiting for the request, so this is a stray duplicate.
    Settled,
}

impl Receipts {
    pub(super) fn record(&mut self, operation: &Operation) {
        let Operation { request, item, stamp, existed, .. } = *operation;
        let new =
            Coordinator { settled_below: 0, last_write: stamp.seq_no, requests: BTreeMap::new() };
        let coordinator = self.coordinators.entry(request.coordinator).or_insert(new);
        coordinator.last_write = stamp.seq_no;
        if request.settled_below > coordinator.settled_below {
            coordinator.settled_below = request.settled_below;
            coordinator.requests = coordinator.requests.split_off(&request.settled_below);
        }
        if request.number >= coordinator.settled_below {
            coordinator.requests.entry(request.number).or_default().push(Receipt {
                item,
                stamp,
                existed,
                deletes: operation.document.is_none(),
            });
        }
        if self.coordinators.len() > MAX_COORDINATORS {
            let oldest = self.coordinators.values().map(|coordinator| coordinator.last_write).min();
            self.coordinators.retain(|_, coordinator| Some(coordinator.last_write) != oldest);
        }
    }

    pub fn precedent(&self, request: RequestId, item: u32) -> Precedent {
        let Some(coordinator) = self.coordinators.get(&request.coordinator) else {
            return Precedent::None;
        };
        if request.number < coordinator.settled_below {
            return Precedent::Settled;
        }
        let receipts = coordinator.requests.get(&request.number).map_or(&[][..], Vec::as_slice);
        if receipts.last().is_none_or(|last| last.item < item) {
            return Precedent::None;
        }
        match receipts.binary_search_by_key(&item, |receipt| receipt.item) {
            Ok(place) => Precedent::Applied(receipts[place]),
            Err(place) => Precedent::PassedOver { next: receipts[place].stamp.seq_no },
        }
    }

    /// Without the receipts of later operations, which a crash may yet undo.
    pub(super) fn up_to(&self, seq_no: SeqNo) -> Receipts {
        let mut receipts = self.clone();
        for request in receipts
            .coordinators
            .values_mut()
            .flat_map(|coordinator| coordinator.requests.values_mut())
        {
            request.retain(|receipt| receipt.stamp.seq_no <= seq_no);
        }
        receipts
    }
}
