//! `flow-sync guard` against a real switch, with `ovs-ofctl` as the bridge's owner and as witness.

mod following;
mod guarded;
mod losses;
mod ports;
mod random;
mod restoring;
mod samples;
mod snapshots;
#[allow(dead_code, unused_imports, reason = "the cli tests use the rest")]
#[path = "../cli/support/mod.rs"]
mod support;
