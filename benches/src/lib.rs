//! What flow-sync's benchmarks share.

pub mod interfaces;
pub mod samples;
pub mod unicast;
mod workload;

pub use workload::Workload;
