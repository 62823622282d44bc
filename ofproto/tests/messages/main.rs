//! Messages, groups, meters, TLV mappings and whole files, with Open vSwitch as the witness.

mod allocations;
mod controller;
mod files;
mod framing;
mod golden;
mod resources;
mod session;
