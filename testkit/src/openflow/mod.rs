//! Talks OpenFlow to a private switch, with `ofproto` and with `ovs-ofctl`.

mod connection;
mod raw_flow;
mod switch;

pub use connection::{BRIDGE, Connection, body, encoded, encoded_as, frame, resolve, switch};
pub use raw_flow::RawFlow;
pub use switch::{Switch, add_resources, linked, parse};
