//! Overlay files: tunnel ports and their flows.

mod bad_input;
mod daemon;
mod files;
mod fleet;
mod ports;
mod scale;
