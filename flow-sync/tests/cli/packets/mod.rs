//! `flow-sync test`
