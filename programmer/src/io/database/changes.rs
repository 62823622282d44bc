//! The stream of row events.

use std::sync::Arc;

use ovsdb_proto::RowEvent;
use tokio::sync::broadcast::{self, error::RecvError};

/// How many batches a reader may fall behind.
pub(super) const BACKLOG: usize = 1024;

/// Every change to a replica, from [`Client::changes`](super::Client::changes).
#[derive(Debug)]
pub struct Changes {
    /// The rows that were there at the start, as insertions.
    pub(super) initial: Vec<RowEvent>,
    pub(super) receiver: Result<broadcast::Receiver<Arc<[RowEvent]>>, ChangesError>,
}

/// Why a stream of [`Changes`] has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChangesError {
    /// The reader fell more than 1,024 batches behind. A new stream starts from the present rows.
    #[error("row events were lost because they were read too slowly; start a new stream")]
    Lagged,
    /// The driver was dropped.
    #[error("the database client's driver has stopped")]
    Stopped,
}

impl Changes {
    /// Waits for the next rows that changed together. It is safe to cancel.
    ///
    /// An error is final, so a reader never goes on past a hole.
    pub async fn next(&mut self) -> Result<Arc<[RowEvent]>, ChangesError> {
        if !self.initial.is_empty() {
            return Ok(std::mem::take(&mut self.initial).into());
        }
        let error = match self.receiver.as_mut().map_err(|error| *error)?.recv().await {
            Ok(events) => return Ok(events),
            Err(RecvError::Lagged(_)) => ChangesError::Lagged,
            Err(RecvError::Closed) => ChangesError::Stopped,
        };
        self.receiver = Err(error);
        Err(error)
    }
}
