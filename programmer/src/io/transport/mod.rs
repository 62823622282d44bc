//! Connections to Open vSwitch's daemons, for OpenFlow and OVSDB alike.

mod address;
mod listener;
#[cfg(not(feature = "tls"))]
mod no_tls;
mod peer;
mod remote;
mod stream;
mod target;
#[cfg(feature = "tls")]
mod tls;

#[cfg(not(feature = "tls"))]
pub use no_tls::Tls;
pub use remote::{ParseRemoteError, Remote};
pub(crate) use stream::{Stream, sleep_until};
pub use target::default_run_dir;
#[cfg(feature = "tls")]
pub use tls::Tls;

/// Why some files do not make a [`Tls`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);
