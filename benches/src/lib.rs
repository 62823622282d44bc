//! Benchmarks for flow-sync.
