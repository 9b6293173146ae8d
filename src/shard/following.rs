//! A replica's side of replication: taking what its primary delivers. See [`super::leading`].

use super::{Activity, Delivery, Position, Shard};
use crate::engine::{Holdings, SeqNo};
use crate::error::{ErrorKind, Result};
use crate::platform::CopyFact;
use crate::platform::clock::Instant;

impl Shard {
    /// What this copy would have after a restart.
    pub async fn holdings(&self) -> Result<Holdings> {
        let holdings = self.inspect(|core| core.engine.holdings()).await?;
        self.log_up_to(holdings.history.max_seq_no(), true).await?;
        Ok(holdings)
    }

    pub fn global_checkpoint(&self) -> SeqNo {
        self.group.borrow().global_checkpoint
    }

    /// Applies a delivery that follows `position`, and returns the position to acknowledge.
    pub async fn receive(&self, delivery: Delivery, position: Position) -> Result<Position> {
        let Delivery { shipment, round, global_checkpoint, sync, mapped_fields, .. } = delivery;
        let mut seq_no = position.seq_no;
        if let Some(shipment) = shipment {
            self.until(&self.config, |config| config.mapping.fields().len() >= mapped_fields)
                .await?;
            self.wait_for_buffer().await?;
            let _timer = self.meter.start(Activity::Write);
            let step = self.work(move |core| {
                let now = Instant::now();
                for operation in shipment.operations() {
                    let operation = operation?;
                    if operation.stamp.seq_no != core.engine.max_seq_no().next() {
                        return Err(ErrorKind::Internal
                            .because("the primary's operations do not follow on this copy's"));
                    }
                    core.apply(operation, now);
                }
                core.log_applied(sync);
                Ok(core.engine.max_seq_no())
            });
            seq_no = step.await?;
        }
        self.log_up_to(seq_no, sync).await?;
        self.group.send_modify(|group| {
            group.global_checkpoint = group.global_checkpoint.max(global_checkpoint.min(seq_no))
        });
        self.id.observe(|| CopyFact::GlobalCheckpoint(self.global_checkpoint().0));
        Ok(Position { seq_no, round })
    }
}
