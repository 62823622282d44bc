//! Actions and instructions, with `ovs-ofctl` and a real switch as the witnesses.

#[allow(dead_code)]
#[path = "../messages/connection.rs"]
mod connection;

#[allow(dead_code)]
#[path = "../fields/cases.rs"]
mod field_cases;

mod analysis;
mod cases;
mod differential;
mod ports;
#[allow(dead_code)]
mod random;
mod robustness;
mod round_trips;
mod switch;
mod typed;

/// How deep `ovs-ofctl` lets lists of actions lie within each other, counting the outermost.
const MAX_NESTING: usize = 100;
