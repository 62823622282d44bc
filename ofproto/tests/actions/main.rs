//! Actions and instructions, with `ovs-ofctl` and a real switch as the witnesses.

#[allow(dead_code)]
#[path = "../messages/connection.rs"]
mod connection;

mod analysis;
mod cases;
mod differential;
mod ports;
mod robustness;
mod switch;
mod typed;
