//! `flow-sync lint`
