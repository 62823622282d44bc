//! The handle that programs use.

use std::fmt;
use std::sync::Arc;

use ovsdb_proto::schema::Schema;
use ovsdb_proto::{Outcome, Replica, Session, TransactError, Transaction};
use tokio::sync::{broadcast, oneshot, watch};

use super::shared::{Observer, Shared};
use super::{Changes, ChangesError, Driver};
use crate::Remote;

/// How a [`Client`] stands with its server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The first attempt is under way.
    Connecting,
    /// The replica is following the server.
    Synced,
    /// It is not, for this reason. The replica keeps its last state while the driver tries again.
    Interrupted(Arc<str>),
    /// The driver was dropped.
    Stopped,
}

/// A handle on one database. Clones share the connection and the replica.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
}

impl Client {
    /// A client for `session`'s database. Nothing happens until the driver runs.
    pub fn new(remote: Remote, session: Session) -> (Self, Driver) {
        Self::observed(remote, session, Box::new(|_, _| {}))
    }

    pub(super) fn observed(remote: Remote, session: Session, observer: Observer) -> (Self, Driver) {
        let shared = Arc::new(Shared::new(session, observer));
        (
            Self {
                shared: shared.clone(),
            },
            Driver { remote, shared },
        )
    }

    /// Follows the state of the connection.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.shared.lock().status.subscribe()
    }

    /// Waits until the replica is following the server. Returns false if the driver has stopped.
    pub async fn synced(&self) -> bool {
        let mut status = self.status();
        let settled = status.wait_for(|status| matches!(status, Status::Synced | Status::Stopped));
        settled.await.is_ok_and(|status| *status == Status::Synced)
    }

    /// Reads the replica, between two of the server's transactions.
    ///
    /// `reader` runs under a lock: keep it short, and do not use this client inside it.
    pub fn read<T>(&self, reader: impl FnOnce(&Replica) -> T) -> T {
        reader(self.shared.lock().session.replica())
    }

    /// The schema that the server last gave.
    pub fn schema(&self) -> Option<Schema> {
        self.shared.lock().session.schema().cloned()
    }

    /// Starts a stream of row events. The rows already in the replica come first, as insertions.
    pub fn changes(&self) -> Changes {
        let state = self.shared.lock();
        Changes {
            initial: state.session.replica().changes_since(&Replica::default()),
            receiver: state
                .changes
                .as_ref()
                .map(broadcast::Sender::subscribe)
                .ok_or(ChangesError::Stopped),
        }
    }

    /// Performs a transaction. When it succeeds, the replica already shows its effects.
    ///
    /// It fails at once unless the status is [`Status::Synced`], and is never retried. Dropping the
    /// future does not call the transaction back.
    pub async fn transact(&self, transaction: Transaction) -> Result<Vec<Outcome>, TransactError> {
        let (waiter, verdict) = oneshot::channel();
        {
            let mut state = self.shared.lock();
            let id = state.session.transact(transaction)?;
            state.waiters.insert(id, waiter);
        }
        self.shared.output_ready.notify_one();
        verdict.await.unwrap_or(Err(TransactError::OutcomeUnknown))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
