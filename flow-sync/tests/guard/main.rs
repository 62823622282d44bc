//! `flow-sync guard` against a real switch, with `ovs-ofctl` as the bridge's owner and as witness.

mod bonds;
mod busy_owner;
mod edited_ports;
mod flushes;
mod following;
mod head_start;
mod load;
mod losses;
mod meter_order;
mod neutron_firewall;
mod open_bundles;
mod ovs_ctl;
mod paused_monitor;
mod ports;
mod provider_bridge;
mod random;
mod registers;
mod reloads;
mod restoring;
mod samples;
mod snapshots;
mod soak;
mod standalone;
mod twin_ports;
mod unmonitored;
