//! Connections to Open vSwitch's daemons, for OpenFlow and OVSDB alike.

mod address;
mod backoff;
mod greeting;
mod listener;
mod remote;
mod stream;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
mod tls;

pub(crate) use backoff::Backoff;
pub use remote::{ParseRemoteError, Remote};
pub(crate) use stream::{Stream, sleep_until};
pub use tls::Tls;

/// Why some files do not make a [`Tls`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);
