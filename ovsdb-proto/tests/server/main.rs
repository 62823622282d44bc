//! The session against a real ovsdb-server, with `ovsdb-client` as the witness.

mod harness;
mod mapping;
mod replica;
mod transactions;
