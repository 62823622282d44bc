//! The OVSDB protocol (RFC 7047 and Open vSwitch's extensions), without sockets.

pub use uuid::Uuid;
