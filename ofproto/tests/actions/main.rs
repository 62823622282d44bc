//! Actions and instructions, with `ovs-ofctl` and a real switch as the witnesses.

mod analysis;
mod differential;
mod ports;
mod robustness;
mod round_trips;
mod typed;

/// How deep `ovs-ofctl` lets lists of actions lie within each other, counting the outermost.
const MAX_NESTING: usize = 100;
