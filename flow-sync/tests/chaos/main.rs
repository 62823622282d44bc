//! Faults at the worst moments, on a real switch, with `ovs-ofctl` as the witness.

mod bundles;
mod capacity;
mod echoes;
#[allow(dead_code, reason = "the guard tests use the rest")]
#[path = "../guard/guarded.rs"]
mod guarded;
mod random;
mod relay;
mod rivals;
mod scene;
mod stalls;
#[allow(dead_code, unused_imports, reason = "the cli tests use the rest")]
#[path = "../cli/support/mod.rs"]
mod support;
mod usage;
