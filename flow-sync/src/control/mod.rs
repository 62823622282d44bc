//! How `status`, `pause` and `resume` reach a daemon.
//!
//! Each daemon listens in Open vSwitch's run folder. A client writes one word on a line, and reads
//! the daemon's [`Standing`] as JSON.

mod claim;
mod client;
mod folder;
mod request;
mod role;
mod standing;

pub use claim::{Claim, Obstacle};
pub use client::ask_all;
pub use folder::Folder;
pub use request::Request;
pub use role::{Owner, Role};
pub use standing::{Connection, Notice, Repair, Standing, Verdict};
