//! An asynchronous OVSDB client with a live replica, for any schema.
//!
//! ```no_run
//! use flow_programmer::Remote;
//! use flow_programmer::database::Client;
//! use flow_programmer::ovsdb_proto::{Monitor, Session, TableMonitor};
//!
//! # async fn watch() -> Result<(), Box<dyn std::error::Error>> {
//! let monitor = Monitor::new("Open_vSwitch").table(TableMonitor::new("Port").columns(["name"]));
//! let (client, driver) = Client::new(Remote::unix("db.sock"), Session::new(monitor));
//! tokio::spawn(driver.run());
//!
//! let mut changes = client.changes();
//! loop {
//!     for event in changes.next().await?.iter() {
//!         println!("{:?} -> {:?}", event.before(), event.after());
//!     }
//! }
//! # }
//! ```

mod changes;
mod client;
mod driver;
mod shared;
mod status;
#[cfg(test)]
mod tests;
mod vswitch;

pub use changes::{Changes, ChangesError};
pub use client::Client;
pub use driver::Driver;
pub use status::Status;
pub(crate) use vswitch::{Vswitch, VswitchState};

/// There is room in this for a bridge with a tunnel on every port number.
const MAX_REPLICA: usize = 256 << 20;

/// A session for a database that we follow ourselves, whose server must not fill our memory.
pub(crate) fn bounded_session(monitor: ovsdb_proto::Monitor) -> ovsdb_proto::Session {
    ovsdb_proto::Session::new(monitor).max_replica_size(MAX_REPLICA)
}
