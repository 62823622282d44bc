//! Connections to Open vSwitch's daemons, for OpenFlow and OVSDB alike.

mod backoff;
mod remote;
mod stream;

pub(crate) use backoff::Backoff;
pub use remote::{ParseRemoteError, Remote};
pub(crate) use stream::Stream;
