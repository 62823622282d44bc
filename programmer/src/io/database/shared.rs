//! The state that clients and their driver share.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::HashMap;
use ovsdb_proto::{
    Event, Outcome, Replica, RequestError, RequestId, RowEvent, Session, TransactError,
    TransactionId,
};
use tokio::sync::{Notify, broadcast, oneshot, watch};

use super::Status;
use super::changes::BACKLOG;

type Listing = Result<Vec<String>, RequestError>;
type Verdict = Result<Vec<Outcome>, TransactError>;

/// Sees each new state, and the changes that led to it, before any client does. The flag is that
/// of [`State::refused`].
pub(crate) type Observer = Box<dyn FnMut(&Replica, &Status, bool, &[Vec<RowEvent>]) + Send>;

pub(super) struct Shared {
    state: Mutex<State>,
    /// Tells the driver that there is a request to send.
    pub(super) output_ready: Notify,
}

pub(super) struct State {
    pub(super) session: Session,
    pub(super) status: watch::Sender<Status>,
    /// Whether a message was malformed or over a limit, and the replica has not caught up since.
    pub(super) refused: watch::Sender<bool>,
    pub(super) waiters: HashMap<TransactionId, oneshot::Sender<Verdict>>,
    pub(super) condition_waiters: HashMap<RequestId, oneshot::Sender<Result<(), RequestError>>>,
    pub(super) listing_waiters: HashMap<RequestId, oneshot::Sender<Listing>>,
    pub(super) updates: watch::Sender<()>,
    /// Dropped when the driver stops, which ends the streams.
    pub(super) changes: Option<broadcast::Sender<Arc<[RowEvent]>>>,
    observer: Observer,
}

impl Shared {
    pub(super) fn new(session: Session, observer: Observer) -> Self {
        let state = State {
            session,
            status: watch::Sender::new(Status::Connecting),
            refused: watch::Sender::new(false),
            waiters: HashMap::new(),
            condition_waiters: HashMap::new(),
            listing_waiters: HashMap::new(),
            updates: watch::Sender::new(()),
            changes: Some(broadcast::Sender::new(BACKLOG)),
            observer,
        };
        Self {
            state: Mutex::new(state),
            output_ready: Notify::new(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        // A caller's closure that panics has had only a shared reference.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub(super) fn is_stopped(&self) -> bool {
        *self.status.borrow() == Status::Stopped
    }

    /// Passes on the session's events, with `ending` as the status if the connection is over.
    pub(super) fn publish(&mut self, ending: Option<Status>) {
        let (mut batches, mut completed) = (Vec::new(), Vec::new());
        let (mut conditions, mut listings) = (Vec::new(), Vec::new());
        let mut locks_changed = false;
        let mut status = self.status.borrow().clone();
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Changed(rows) => batches.push(rows),
                Event::Completed(id, result) => completed.push((id, result)),
                Event::ConditionsSet(id, result) => conditions.push((id, result)),
                Event::Databases(id, result) => listings.push((id, result)),
                Event::Locked(_) | Event::Unlocked(_) => locks_changed = true,
                Event::Synced => status = Status::Synced,
                Event::Resyncing => {
                    status =
                        Status::Interrupted("the monitor or the database is being replaced".into());
                }
                _ => {}
            }
        }
        let status = ending.unwrap_or(status);
        let refused = *self.refused.borrow() && status != Status::Synced;
        self.refused.send_replace(refused);
        let status_changed = status != *self.status.borrow();

        let updated = status_changed || !batches.is_empty();
        if updated {
            (self.observer)(self.session.replica(), &status, refused, &batches);
        }
        if let Some(changes) = self
            .changes
            .as_ref()
            .filter(|changes| changes.receiver_count() > 0)
        {
            for batch in batches {
                _ = changes.send(batch.into());
            }
        }
        if status_changed {
            tracing::debug!("database connection: {status:?}");
            self.status.send_replace(status);
        }
        if updated || locks_changed {
            self.updates.send_replace(());
        }
        // Last, so that whoever is woken finds the effects of its transaction everywhere.
        wake(&mut self.waiters, completed);
        wake(&mut self.condition_waiters, conditions);
        wake(&mut self.listing_waiters, listings);
    }
}

fn wake<K: Eq + Hash, T>(waiters: &mut HashMap<K, oneshot::Sender<T>>, answers: Vec<(K, T)>) {
    for (id, answer) in answers {
        if let Some(waiter) = waiters.remove(&id) {
            _ = waiter.send(answer);
        }
    }
}
