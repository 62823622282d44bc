//! A client's side of the protocol, across any number of connections.

mod conditions;
mod connection;
mod error;
mod event;
mod health;
mod locks;
mod probe;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use conditions::ConditionChange;
use connection::Connection;
pub use error::{RequestError, SessionError, UnfitError};
pub use event::{Event, RequestId, TransactionId};
use health::Health;
use locks::{Lock, Locks};
use probe::Probe;

use crate::budget::Budget;
use crate::error::abridged;
use crate::frame::{DEFAULT_MAX_SIZE, Framer};
use crate::monitor::Selection;
use crate::schema::Schema;
use crate::{Condition, Monitor, Replica, TransactError, Transaction};

const DEFAULT_PROBE_INTERVAL: Duration = Duration::from_secs(5);

/// Keeps a [`Replica`] of one database and carries transactions to it, with no socket or clock.
///
/// Report what happens through the `handle_` methods. After each call, and after each request such
/// as [`transact`](Self::transact), send what [`poll_transmit`](Self::poll_transmit) gives, drain
/// [`poll_event`](Self::poll_event) and set a timer for [`poll_timeout`](Self::poll_timeout).
///
/// On each connection it checks that the server is not [unfit](UnfitError), fetches the schema,
/// starts a monitor and asks for its locks. Between connections the replica keeps the last known
/// state.
///
/// The [crate's example](crate) drives one over a blocking socket.
#[derive(Debug)]
pub struct Session {
    probe_interval: Duration,
    max_message_size: usize,
    state: State,
    connection: Option<Connection>,
}

/// What outlives a connection.
#[derive(Debug)]
struct State {
    monitor: Monitor,
    schema: Option<Schema>,
    selection: Selection,
    replica: Replica,
    max_replica_size: usize,
    /// About what the replaced rows take that only the unpolled events still hold.
    unpolled_size: usize,
    /// The server's id for the last transaction in the replica, or nil.
    last_txn_id: uuid::Uuid,
    condition_changes: BTreeMap<u64, ConditionChange>,
    health: Health,
    locks: Locks,
    last_request: u64,
    events: VecDeque<Event>,
}

impl Session {
    /// A session that is not yet connected.
    pub fn new(monitor: Monitor) -> Self {
        Self {
            probe_interval: DEFAULT_PROBE_INTERVAL,
            max_message_size: DEFAULT_MAX_SIZE,
            state: State {
                monitor,
                schema: None,
                selection: Selection::default(),
                replica: Replica::default(),
                max_replica_size: usize::MAX,
                unpolled_size: 0,
                last_txn_id: uuid::Uuid::nil(),
                condition_changes: BTreeMap::new(),
                health: Health::default(),
                locks: Locks::new(),
                last_request: 0,
                events: VecDeque::new(),
            },
            connection: None,
        }
    }

    /// Sets how long a silence lasts before an echo is sent, and again before the server is given
    /// up. The default is 5 seconds; zero turns probes off.
    #[must_use]
    pub fn probe_interval(mut self, interval: Duration) -> Self {
        self.probe_interval = interval;
        self
    }

    /// Sets the most bytes accepted in one message. The default is 256 MiB.
    #[must_use]
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.max_message_size = bytes;
        self
    }

    /// Sets about how much memory the replica's rows may take. By default there is no limit.
    ///
    /// While a message is read, the old and the new rows together may take half as much again. One
    /// string may take half of it, and a set or a map may have one member for every 128 bytes. A
    /// message that passes any of these changes nothing, and is a [`SessionError::Protocol`].
    #[must_use]
    pub fn max_replica_size(mut self, bytes: usize) -> Self {
        self.state.max_replica_size = bytes;
        self
    }

    /// Whether to leave any server of a cluster but its leader. The default is not to.
    #[must_use]
    pub fn leader_only(mut self, leader_only: bool) -> Self {
        self.state.health.leader_only = leader_only;
        self
    }

    /// The monitored rows. They are ahead of any events that have not been polled.
    pub fn replica(&self) -> &Replica {
        &self.state.replica
    }

    /// The schema that the server last gave.
    pub fn schema(&self) -> Option<&Schema> {
        self.state.schema.as_ref()
    }

    /// Whether the replica is following a server now.
    pub fn is_synced(&self) -> bool {
        self.connection.as_ref().is_some_and(Connection::is_synced)
    }

    /// Queues a transaction. Exactly one [`Event::Completed`] will follow; it is never sent twice.
    ///
    /// # Errors
    ///
    /// The session is not in sync, or a value cannot be sent. No event follows then.
    pub fn transact(&mut self, transaction: Transaction) -> Result<TransactionId, TransactError> {
        match &mut self.connection {
            Some(connection) if connection.is_synced() => {
                connection.transact(&mut self.state, transaction)
            }
            _ => Err(TransactError::NotConnected),
        }
    }

    /// Asks the server to give up a transaction that is still waiting, which then ends with
    /// [`TransactError::OutcomeUnknown`]. One that the server has finished ends as usual.
    pub fn cancel(&mut self, transaction: TransactionId) {
        if let Some(connection) = &mut self.connection {
            connection.cancel(transaction);
        }
    }

    /// Asks which databases the server has. Exactly one [`Event::Databases`] will follow.
    ///
    /// # Errors
    ///
    /// There is no connection. No event follows then.
    pub fn list_databases(&mut self) -> Result<RequestId, RequestError> {
        let connection = self.connection.as_mut().ok_or(RequestError::NotConnected)?;
        Ok(connection.list_databases(&mut self.state)?)
    }

    /// Cancels the monitor and starts another on the same database. The connection and its locks
    /// are kept, and the replica moves to the new rows in one step, before [`Event::Synced`].
    ///
    /// # Errors
    ///
    /// The monitor is for another database.
    pub fn set_monitor(&mut self, monitor: Monitor) -> Result<(), RequestError> {
        let state = &mut self.state;
        if monitor.database != state.monitor.database {
            let database = abridged(&state.monitor.database);
            return Err(RequestError::OtherDatabase(database));
        }
        state.fail_conditions(&RequestError::Superseded);
        state.monitor = monitor;
        state.last_txn_id = uuid::Uuid::nil();
        match &mut self.connection {
            Some(connection) => Ok(connection.restart_monitor(state)?),
            None => Ok(()),
        }
    }

    /// Queues for a lock, now and on every later connection, until [`unlock`](Self::unlock).
    ///
    /// [`Event::Locked`] and [`Event::Unlocked`] tell how it goes. Each server of a cluster has
    /// locks of its own, so rivals should all be [`leader_only`](Self::leader_only).
    ///
    /// # Errors
    ///
    /// No lock can have this name.
    pub fn lock(&mut self, name: &str) -> Result<(), RequestError> {
        self.acquire(name, false)
    }

    /// Takes a lock from its owner, once. From then on it is as [`lock`](Self::lock).
    ///
    /// # Errors
    ///
    /// No lock can have this name.
    pub fn steal(&mut self, name: &str) -> Result<(), RequestError> {
        self.acquire(name, true)
    }

    /// Releases a lock, or leaves its queue.
    pub fn unlock(&mut self, name: &str) {
        let out = self.connection.as_mut().map(Connection::output);
        locks::release(&mut self.state, name, out);
    }

    /// Whether the session holds a lock, as far as it has heard.
    pub fn has_lock(&self, name: &str) -> bool {
        self.state.locks.get(name).is_some_and(Lock::is_held)
    }

    /// Follows the rows of `table` that pass any of `conditions`: none, if there are none.
    ///
    /// Exactly one [`Event::ConditionsSet`] will follow, after the changes to the replica. The
    /// request waits through any outage, and the conditions hold on later connections.
    ///
    /// # Errors
    ///
    /// The table is not monitored, or a value cannot be sent. No event follows then.
    pub fn set_conditions(
        &mut self,
        table: &str,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Result<RequestId, RequestError> {
        if !self.state.monitor.follows(table) {
            return Err(RequestError::NotMonitored(abridged(table)));
        }
        let mut conditions = Vec::from_iter(conditions);
        if conditions.is_empty() {
            // To the server, an empty list means every row.
            conditions.push(Condition::NEVER);
        }
        let table = table.to_owned();
        let change = ConditionChange { table, conditions };
        // Tried now, so that a value that cannot be sent never ends a later connection.
        change.encode(0, 0, &mut BytesMut::new())?;
        let request = self.state.next_request();
        self.state.condition_changes.insert(request, change);
        if let Some(connection) = &mut self.connection {
            connection.request_conditions(&mut self.state, request)?;
        }
        Ok(RequestId(request))
    }

    /// A connection has opened. It takes the place of any earlier one.
    ///
    /// # Errors
    ///
    /// The name of the database cannot be sent. Close the socket.
    pub fn handle_connect(&mut self, now: Instant) -> Result<(), SessionError> {
        self.handle_disconnect();
        let framer = Framer::new().max_message_size(self.max_message_size);
        let probe = Probe::new(self.probe_interval, now);
        self.connection = Some(Connection::new(framer, probe));
        self.on_connection(Connection::start)
    }

    /// Bytes have arrived, cut anywhere.
    ///
    /// # Errors
    ///
    /// The server is unfit, refused the monitor or broke the protocol. Close the socket.
    pub fn handle_input(&mut self, now: Instant, bytes: &[u8]) -> Result<(), SessionError> {
        self.on_connection(|connection, state| connection.receive(state, now, bytes))
    }

    /// Time has passed. It does no harm to call this early.
    ///
    /// # Errors
    ///
    /// The server has been silent for too long. Close the socket.
    pub fn handle_timeout(&mut self, now: Instant) -> Result<(), SessionError> {
        self.on_connection(|connection, _| connection.tick(now))
    }

    /// The connection has closed. Transactions that await a verdict end with
    /// [`TransactError::OutcomeUnknown`].
    pub fn handle_disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.close(&mut self.state);
        }
    }

    /// Takes all the bytes that are waiting to be sent.
    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        self.connection.as_mut()?.take_output()
    }

    /// Takes the oldest event.
    pub fn poll_event(&mut self) -> Option<Event> {
        if self.state.events.len() <= 1 {
            self.state.unpolled_size = 0;
        }
        self.state.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.connection.as_ref()?.deadline()
    }

    fn acquire(&mut self, name: &str, steals: bool) -> Result<(), RequestError> {
        let connection = self.connection.as_mut();
        let out = connection.and_then(Connection::output_if_synced);
        locks::acquire(&mut self.state, name, steals, out)
    }

    fn on_connection(
        &mut self,
        step: impl FnOnce(&mut Connection, &mut State) -> Result<(), SessionError>,
    ) -> Result<(), SessionError> {
        let Some(connection) = &mut self.connection else {
            return Ok(());
        };
        step(connection, &mut self.state).inspect_err(|error| {
            if matches!(error, SessionError::Protocol(_)) {
                // Resuming would only fetch the same bad update again.
                self.state.last_txn_id = uuid::Uuid::nil();
            }
            self.handle_disconnect();
        })
    }
}

impl State {
    fn next_request(&mut self) -> u64 {
        self.last_request += 1;
        self.last_request
    }

    fn budget(&self) -> Budget {
        let held = self.replica.size().saturating_add(self.unpolled_size);
        Budget::new(self.max_replica_size, held)
    }

    fn emit(&mut self, event: Event) {
        self.events.push_back(event);
    }

    fn fail_conditions(&mut self, error: &RequestError) {
        while let Some((&request, _)) = self.condition_changes.first_key_value() {
            self.finish_conditions(request, Err(error.clone()));
        }
    }

    /// Ends the change that `request` asked for, if it asked for one.
    fn finish_conditions(&mut self, request: u64, result: Result<(), RequestError>) {
        let Some(change) = self.condition_changes.remove(&request) else {
            return;
        };
        if result.is_ok() {
            let ConditionChange { table, conditions } = change;
            self.selection.set_conditions(&table, conditions.clone());
            self.monitor.set_conditions(table, conditions);
        }
        self.emit(Event::ConditionsSet(RequestId(request), result));
    }
}
