//! The state of a client's connection.

use std::sync::Arc;

/// How a [`Client`](super::Client) stands with its server.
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
