//! Everything that touches tokio, a socket or the clock.

mod bridge_task;
pub mod database;
mod host;
mod log;
mod mailbox;
mod side_socket;
mod socket;
mod spool;
mod subscribers;
mod transport;

pub(crate) use bridge_task::BridgeTask;
pub(crate) use host::{Host, SharedReplica};
pub(crate) use log::Log;
pub(crate) use mailbox::{Channels, Command, Mailbox};
pub(crate) use subscribers::{Subscriber, SubscriberChange};
pub(crate) use transport::sleep_until;
pub use transport::{ParseRemoteError, Remote, Tls, TlsError, default_run_dir};
