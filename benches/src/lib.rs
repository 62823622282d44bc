//! What flow-sync's benchmarks share.

mod workload;

pub use workload::Workload;
