//! The OVSDB protocol (RFC 7047 and Open vSwitch's extensions), without sockets.
//!
//! Most programs need only a [`Session`]. It is given the bytes that arrive and the time; it keeps
//! a [`Replica`] of what a [`Monitor`] selects, and carries [`Transaction`]s. The layers under it,
//! [`frame`], [`rpc`] and [`schema`], can be used alone.
//!
//! ```
//! use std::io::{Read, Write};
//! use std::os::unix::net::UnixStream;
//! use std::time::Instant;
//!
//! use ovsdb_proto::{Monitor, Session, TableMonitor, Values};
//!
//! # let ovs = ovs_sandbox::Sandbox::start()?;
//! # ovs.add_bridge("br0")?;
//! # let db_socket = ovs.db_socket();
//! let mut socket = UnixStream::connect(db_socket)?;
//! let mut session = Session::new(Monitor::new("Open_vSwitch").table(TableMonitor::new("Bridge")));
//! session.handle_connect(Instant::now())?;
//! while !session.is_synced() {
//!     if let Some(bytes) = session.poll_transmit() {
//!         socket.write_all(&bytes)?;
//!     }
//!     let mut buffer = [0; 4096];
//!     match socket.read(&mut buffer)? {
//!         0 => return Err("the server hung up".into()),
//!         length => session.handle_input(Instant::now(), &buffer[..length])?,
//!     }
//! }
//! let bridges = session.replica().find("Bridge", Values::new().set("name", "br0"));
//! assert_eq!(bridges.count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The `codec` feature adds `codec::Codec`, for tokio-util. Without it, nothing here uses tokio.

mod budget;
#[cfg(feature = "codec")]
pub mod codec;
mod condition;
mod error;
pub mod frame;
mod layout;
mod mapping;
mod monitor;
mod replica;
mod row;
pub mod rpc;
pub mod schema;
mod session;
mod transact;
mod value;

/// The crate whose buffers this one reads and fills.
pub use bytes;
pub use condition::Condition;
pub use error::{DecodeError, EncodeError, ServerError};
pub use mapping::MappingError;
pub use monitor::{Monitor, MonitorMethod, TableMonitor};
pub use replica::{Replica, RowEvent};
pub use row::Row;
pub use session::{
    Event, RequestError, RequestId, Session, SessionError, TransactionId, UnfitError,
};
pub use transact::{Mutation, Operation, Outcome, TransactError, Transaction};
pub use uuid::Uuid;
pub use value::{Atom, Datum, Values};
