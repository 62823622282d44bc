//! Why a request or a connection fails.

use std::time::Duration;

use crate::{DecodeError, EncodeError, ServerError};

/// Why a request other than a transaction failed. It changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The server refused it.
    #[error("the server refused the request: {0}")]
    Refused(ServerError),
    /// The monitor does not follow this table.
    #[error("table {0} is not monitored; add it to the monitor first")]
    NotMonitored(String),
    /// The monitor is a [`MonitorMethod::Plain`](crate::MonitorMethod::Plain) one.
    #[error("a plain monitor has no conditions; use monitor_cond, from OVS 2.6")]
    Unconditional,
    /// It holds a value that OVSDB cannot carry.
    #[error("the request cannot be sent: {0}")]
    Unsendable(#[from] EncodeError),
    /// The monitor was replaced before the server answered.
    #[error("the monitor was replaced before the change took effect")]
    Superseded,
    /// The new monitor is not for the session's database, which is this one.
    #[error("the session is for database {0}; another database needs another session")]
    OtherDatabase(String),
    /// No lock can have this name.
    #[error("{0:?} cannot name a lock: use letters, digits and `_`, and no digit first")]
    LockName(String),
    /// There is no connection to answer it.
    #[error("not connected to the database")]
    NotConnected,
}

/// Why a connection is of no more use. The session has already let go of it: close the socket.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The server said nothing for this long, not even to an echo.
    #[error("the server has not answered for {0:?}")]
    Silent(Duration),
    /// The server works, but another of its cluster should be used.
    #[error(transparent)]
    Unfit(#[from] UnfitError),
    /// The server broke the protocol or a limit.
    #[error("bad message from the server: {0}")]
    Protocol(#[from] DecodeError),
    /// The server refused to describe or monitor the database, or to queue for a lock.
    #[error("the server refused {method}: {error}")]
    #[non_exhaustive]
    Refused {
        /// The request, such as `get_schema`.
        method: &'static str,
        /// The server's reason.
        error: ServerError,
    },
    /// The monitor names a table or column that the database lacks.
    #[error("the database's schema has no {0}")]
    NotInSchema(String),
    /// The monitor holds a value that OVSDB cannot carry.
    #[error("the request cannot be sent: {0}")]
    Unsendable(#[from] EncodeError),
}

/// Why a session leaves a server of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnfitError {
    /// It has lost touch with the majority, or has yet to join.
    #[error("the server is cut off from its cluster")]
    CutOff,
    /// The session [insists on the leader](crate::Session::leader_only).
    #[error("the server is not its cluster's leader")]
    NotLeader,
    /// Following it would take the replica back in time.
    #[error("the server is stale: its log is at {index}, and {seen} has been seen")]
    #[non_exhaustive]
    Stale {
        /// The last entry of the Raft log that it has applied.
        index: i64,
        /// The highest that a server of the same cluster has reported.
        seen: i64,
    },
}
