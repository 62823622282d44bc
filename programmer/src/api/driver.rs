//! What an agent spawns, so that its handles have an effect.

use std::convert::Infallible;

use crate::io::{BridgeTask, Host, Remote, SharedReplica};
use crate::model::Error;

/// Keeps one bridge as its [`Programmer`](crate::Programmer) desires.
#[derive(Debug)]
#[must_use = "nothing reaches the switch unless the driver runs"]
pub struct Driver {
    pub(crate) task: BridgeTask,
    pub(super) database: Option<Remote>,
    pub(super) replica: SharedReplica,
}

impl Driver {
    /// Connects, syncs, repairs and reconnects until the future is dropped, which leaves the switch
    /// as it is.
    ///
    /// # Errors
    ///
    /// Only with [`Builder::give_up_after`](crate::Builder::give_up_after): [`Error::Unavailable`]
    /// or [`Error::OutcomeUnknown`].
    pub async fn run(self) -> Result<Infallible, Error> {
        let mut host = Host::new(&self.replica, self.database);
        host.add(self.task);
        let (_, error) = host.run().await;
        Err(error)
    }
}
