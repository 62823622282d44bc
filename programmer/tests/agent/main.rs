//! The library as an agent uses it, against a real switch.

mod ahead;
mod devices;
mod example;
mod futures;
mod installed;
mod overlay;
mod ports;
mod resources;
mod scopes;
mod sharing;
mod state_dir;
mod support;
mod traffic;
mod watcher;
