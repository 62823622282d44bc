//! The library as an agent uses it, against a real switch.

mod overlay;
mod ports;
mod resources;
mod scopes;
mod support;
mod traffic;
