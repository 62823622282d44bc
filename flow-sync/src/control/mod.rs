//! How the other verbs reach a daemon.
//!
//! Each daemon listens in Open vSwitch's run folder. A client writes its request on a line, and
//! reads JSON: a [`Reply`] to `reload`, `forget` and `rollback`, a status to `status`, `pause` and `resume`, and
//! otherwise a boolean.

mod client;
mod host_status;
mod reply;
mod request;
mod role;
mod socket;
mod socket_dir;
mod status;

pub use client::{ask_all, ask_each, ask_within, ask_writers, running_writer, take_over_from_host};
pub use host_status::{HostStatus, HostedBridge, Standing};
pub use reply::{Reloaded, Reply};
pub use request::Request;
pub use role::{Owner, Role};
pub use socket::{BindError, ControlSocket};
pub use socket_dir::{DaemonSocket, SocketDir, connect, sockets_by_bridge};
pub use status::{
    Connection, DaemonStatus, JsonProblem, LoggedWarning, NETWORK_MISSING, NOT_IN_FORCE, Repair,
    SyncState,
};
