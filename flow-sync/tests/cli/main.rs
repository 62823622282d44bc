//! The `flow-sync` command as a user meets it, on a real switch, with `ovs-ofctl` as the witness.

mod atomicity;
mod check;
mod closed;
mod connections;
mod decode;
mod demo;
mod diff;
mod dump;
mod economy;
mod fidelity;
mod inputs;
mod large_files;
mod limits;
mod operations;
mod overlay;
mod ownership;
mod passive;
mod ports;
mod ranges;
mod reload;
mod repair;
mod samples;
mod saved;
mod startup;
mod tls;
