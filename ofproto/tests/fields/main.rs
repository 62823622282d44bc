//! Fields, matches and flow lines, checked against a real switch with ovs-ofctl as the witness.

mod builder;
mod canonical;
mod differential;
mod grammar;
mod links;
mod samples;
