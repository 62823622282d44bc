//! Faults at the worst moments, on a real switch, with `ovs-ofctl` as the witness.

mod bundles;
mod capacity;
mod echoes;
mod random;
mod rivals;
mod scene;
mod stalls;
mod usage;
