//! What a session tells its owner.

use super::RequestError;
use crate::{Outcome, RowEvent, TransactError};

/// Pairs a transaction with its [`Event::Completed`]. A session never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TransactionId(pub(super) u64);

/// Pairs a request other than a transaction with the event that answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) u64);

/// Something that happened in a [`Session`](crate::Session).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Rows changed together. After a gap, these are the net changes over the whole gap.
    Changed(Vec<RowEvent>),
    /// The replica has caught up with the server, and transactions are accepted.
    Synced,
    /// The monitor was replaced, or the server cancelled it to convert the database to another
    /// schema. The session starts again on the same connection.
    Resyncing,
    /// A transaction ended, with an outcome for each operation or an error. While the connection
    /// lasts, this comes after the changes that the transaction made.
    Completed(TransactionId, Result<Vec<Outcome>, TransactError>),
    /// A change of conditions was refused, or the replica now reflects it.
    ConditionsSet(RequestId, Result<(), RequestError>),
    /// The names of the server's databases.
    Databases(RequestId, Result<Vec<String>, RequestError>),
    /// The session now holds this lock.
    Locked(String),
    /// It no longer does: the lock was released or stolen, or the connection ended.
    Unlocked(String),
}
