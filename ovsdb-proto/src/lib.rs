//! The OVSDB protocol (RFC 7047 and Open vSwitch's extensions), without sockets.
//!
//! Most programs need only a [`Session`]. It is given the bytes that arrive and the time; it keeps
//! a [`Replica`] of what a [`Monitor`] selects, and carries [`Transaction`]s. The layers under it,
//! [`frame`], [`rpc`] and [`schema`], can be used alone.
//!
//! The `codec` feature, on by default, adds a tokio-util codec. Nothing else uses tokio.

#[cfg(feature = "codec")]
pub mod codec;
mod condition;
mod error;
pub mod frame;
mod mapping;
mod monitor;
mod replica;
mod row;
pub mod rpc;
pub mod schema;
mod session;
mod transact;
mod value;

pub use condition::Condition;
pub use error::{DecodeError, EncodeError, ServerError};
pub use mapping::MappingError;
pub use monitor::{Monitor, MonitorMethod, TableMonitor};
pub use replica::{Replica, RowEvent};
pub use row::Row;
pub use session::{Event, RequestError, RequestId, Session, SessionError, TransactionId, Unfit};
pub use transact::{Mutation, Operation, Outcome, TransactError, Transaction, Values};
pub use uuid::Uuid;
pub use value::{Atom, Datum};
