//! The handle that programs use.

use std::fmt;
use std::sync::Arc;

use ovsdb_proto::schema::Schema;
use ovsdb_proto::{
    Condition, Monitor, Outcome, Replica, RequestError, Session, TransactError, Transaction,
    TransactionId,
};
use tokio::sync::{broadcast, oneshot, watch};

use super::shared::{Observer, Shared, State};
use super::{Changes, ChangesError, Driver, Status};
use crate::Remote;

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
        Self::observed(remotes.into(), session, Box::new(|_, _, _, _| {}))
    }

    pub(crate) fn observed(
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

    /// Follows whether the replica is behind because the server's data was refused.
    pub(crate) fn refused(&self) -> watch::Receiver<bool> {
        self.shared.lock().refused.subscribe()
    }

    /// Waits until the replica is following the server. Returns false if the driver has stopped.
    pub async fn synced(&self) -> bool {
        let mut status = self.status();
        let settled = status.wait_for(|status| matches!(status, Status::Synced | Status::Stopped));
        settled.await.is_ok_and(|status| *status == Status::Synced)
    }

    /// Is marked changed whenever the replica, the status or the locks held change. Unlike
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
            if !state.is_stopped() {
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
    /// future cancels a transaction that the server is still holding, but it may have committed.
    pub async fn transact(&self, transaction: Transaction) -> Result<Vec<Outcome>, TransactError> {
        let (waiter, verdict) = oneshot::channel();
        let id = self.request(|state| {
            let id = state.session.transact(transaction)?;
            state.waiters.insert(id, waiter);
            Ok::<_, TransactError>(id)
        })?;
        let mut unfinished = CancelOnDrop(self, Some(id));
        let verdict = verdict.await;
        unfinished.1.take();
        verdict.unwrap_or(Err(TransactError::OutcomeUnknown))
    }

    /// Replaces the monitor with another on the same database, keeping the connection and its
    /// locks. [`synced`](Self::synced) then waits for the new rows.
    pub fn set_monitor(&self, monitor: Monitor) -> Result<(), RequestError> {
        self.request(|state| state.session.set_monitor(monitor))
    }

    /// The names of the server's databases. It fails at once without a connection.
    pub async fn list_databases(&self) -> Result<Vec<String>, RequestError> {
        let (waiter, names) = oneshot::channel();
        self.request(|state| {
            let id = state.session.list_databases()?;
            state.listing_waiters.insert(id, waiter);
            Ok::<_, RequestError>(())
        })?;
        names.await.unwrap_or(Err(RequestError::NotConnected))
    }

    /// Queues for a lock, on this and every later connection, as [`Session::lock`] does.
    pub fn lock(&self, name: &str) -> Result<(), RequestError> {
        self.request(|state| state.session.lock(name))
    }

    /// Takes a lock from its owner, once. From then on it is as [`lock`](Self::lock).
    pub fn steal(&self, name: &str) -> Result<(), RequestError> {
        self.request(|state| state.session.steal(name))
    }

    /// Releases a lock, or leaves its queue.
    pub fn unlock(&self, name: &str) {
        self.request(|state| state.session.unlock(name));
    }

    /// Whether the client holds a lock, as far as it has heard. To be sure that it does when a
    /// transaction commits, put an `assert` operation in that.
    pub fn has_lock(&self, name: &str) -> bool {
        self.shared.lock().session.has_lock(name)
    }

    /// Waits until the client holds a lock that it has asked for. Returns false if the driver has
    /// stopped.
    pub async fn locked(&self, name: &str) -> bool {
        let mut updates = self.updates();
        while !self.has_lock(name) {
            if self.shared.lock().is_stopped() || updates.changed().await.is_err() {
                return false;
            }
        }
        true
    }

    fn request<T>(&self, ask: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.shared.lock();
        let asked = ask(&mut state);
        state.publish(None);
        self.shared.output_ready.notify_one();
        asked
    }
}

struct CancelOnDrop<'a>(&'a Client, Option<TransactionId>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1 {
            self.0.request(|state| state.session.cancel(id));
        }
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
