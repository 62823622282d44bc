//! The handle that programs use.

use std::fmt;
use std::sync::Arc;

use ovsdb_proto::schema::Schema;
use ovsdb_proto::{Condition, Outcome, Replica, RequestError, Session, TransactError, Transaction};
use tokio::sync::{broadcast, oneshot, watch};

use super::shared::{Observer, Shared, State};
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
    ///
    /// `remotes` is one [`Remote`], or the servers of a cluster, which are tried in turn.
    pub fn new(remotes: impl Into<Vec<Remote>>, session: Session) -> (Self, Driver) {
        Self::observed(remotes.into(), session, Box::new(|_, _| {}))
    }

    pub(super) fn observed(
        remotes: Vec<Remote>,
        session: Session,
        observer: Observer,
    ) -> (Self, Driver) {
        let shared = Arc::new(Shared::new(session, observer));
        (
            Self {
                shared: shared.clone(),
            },
            Driver { remotes, shared },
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

    /// Is marked changed whenever the replica or the status changes. Unlike
    /// [`changes`](Self::changes), it cannot fall behind: wait on it, then [`read`](Self::read).
    pub fn updates(&self) -> watch::Receiver<()> {
        self.shared.lock().updates.subscribe()
    }

    /// Follows the rows of `table` that pass any of `conditions`: none, if there are none.
    ///
    /// The change is asked for at once, even if the future is dropped, and holds across reconnects.
    /// The future waits, through any outage, until the replica reflects it.
    pub fn set_conditions<C: IntoIterator<Item = Condition>>(
        &self,
        table: &str,
        conditions: C,
    ) -> impl Future<Output = Result<(), RequestError>> + Send + use<C> {
        let conditions = Vec::from_iter(conditions);
        let (waiter, verdict) = oneshot::channel();
        let asked = self.request(|state| {
            let id = state.session.set_conditions(table, conditions)?;
            if state.changes.is_some() {
                state.condition_waiters.insert(id, waiter);
            }
            Ok::<_, RequestError>(())
        });
        async move {
            asked?;
            verdict.await.unwrap_or(Err(RequestError::NotConnected))
        }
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
        self.request(|state| {
            let id = state.session.transact(transaction)?;
            state.waiters.insert(id, waiter);
            Ok::<_, TransactError>(())
        })?;
        verdict.await.unwrap_or(Err(TransactError::OutcomeUnknown))
    }

    fn request<T>(&self, ask: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.shared.lock();
        let asked = ask(&mut state);
        state.publish(None);
        self.shared.output_ready.notify_one();
        asked
    }
}

/// Lets [`Client::new`] take a single remote.
impl From<Remote> for Vec<Remote> {
    fn from(remote: Remote) -> Self {
        vec![remote]
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
