//! The state that clients and their driver share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::HashMap;
use ovsdb_proto::{Event, Outcome, Replica, RowEvent, Session, TransactError, TransactionId};
use tokio::sync::{Notify, broadcast, oneshot, watch};

use super::Status;
use super::changes::BACKLOG;

type Verdict = Result<Vec<Outcome>, TransactError>;

/// Sees each new state before any client does.
pub(super) type Observer = Box<dyn FnMut(&Replica, &Status) + Send>;

pub(super) struct Shared {
    state: Mutex<State>,
    /// Tells the driver that there is a transaction to send.
    pub(super) output_ready: Notify,
}

pub(super) struct State {
    pub(super) session: Session,
    pub(super) status: watch::Sender<Status>,
    pub(super) waiters: HashMap<TransactionId, oneshot::Sender<Verdict>>,
    /// Dropped when the driver stops, which ends the streams.
    pub(super) changes: Option<broadcast::Sender<Arc<[RowEvent]>>>,
    observer: Observer,
}

impl Shared {
    pub(super) fn new(session: Session, observer: Observer) -> Self {
        let state = State {
            session,
            status: watch::Sender::new(Status::Connecting),
            waiters: HashMap::new(),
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
    /// Passes on the session's events, with `ending` as the status if the connection is over.
    pub(super) fn publish(&mut self, ending: Option<Status>) {
        let (mut batches, mut completed) = (Vec::new(), Vec::new());
        let mut status = self.status.borrow().clone();
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Changed(rows) => batches.push(rows),
                Event::Completed(id, result) => completed.push((id, result)),
                Event::Synced => status = Status::Synced,
                Event::Resyncing => {
                    status =
                        Status::Interrupted("the database is being converted or removed".into());
                }
                _ => {}
            }
        }
        let status = ending.unwrap_or(status);
        let status_changed = status != *self.status.borrow();

        if status_changed || !batches.is_empty() {
            (self.observer)(self.session.replica(), &status);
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
            tracing::debug!(?status, "database connection");
            self.status.send_replace(status);
        }
        // Last, so that whoever is woken finds the effects of its transaction everywhere.
        for (id, result) in completed {
            if let Some(waiter) = self.waiters.remove(&id) {
                _ = waiter.send(result);
            }
        }
    }
}
