//! Keeps an Open vSwitch bridge's flows as an agent desires them, through restarts.

pub mod database;
#[allow(dead_code)]
mod inventory;
#[allow(dead_code, unused_imports)]
mod transport;

pub use transport::{ParseRemoteError, Remote};
