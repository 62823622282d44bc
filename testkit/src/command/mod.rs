//! Runs the `flow-sync` command on a private switch.
//!
//! Flows are mostly written as `ovs-ofctl` dumps them, so one list serves as input and as the
//! expected result.

pub mod bond;
pub mod fdb;
pub mod guard;
mod lab;
pub mod overlay;
mod process;
pub mod relay;
pub mod remote;
mod witness;

use std::env;
use std::path::PathBuf;

pub use lab::Lab;
pub use process::{Outcome, Process};

pub const DROP: &str = "priority=0 actions=drop";
pub const FORWARD: &str = "priority=10,in_port=1 actions=output:2";
/// The flow that [`Lab::catch_up`] deletes and waits for.
pub const CANARY: &str = "table=9, priority=1 actions=drop";
/// What `main.flows` holds in a new lab.
pub const BASE: [&str; 3] = [DROP, FORWARD, CANARY];

/// A flow that is not in `BASE`.
pub const EXTRA: &str = "priority=10,in_port=2 actions=output:1";
/// `FORWARD` with other actions.
pub const DIVERTED: &str = "priority=10,in_port=1 actions=output:3";
/// Another program's flow.
pub const FOREIGN: &str = "cookie=0xf00, priority=7,in_port=3 actions=drop";

pub fn base_and<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&BASE, more].concat()
}

/// The text of a file with these lines.
pub fn text(lines: &[impl AsRef<str>]) -> String {
    let lines = lines.iter().map(|line| format!("{}\n", line.as_ref()));
    lines.collect()
}

/// The `flow-sync` that cargo built for the running test, which is in `deps` beside it.
fn program() -> PathBuf {
    let test = env::current_exe().unwrap();
    test.parent().unwrap().with_file_name("flow-sync")
}
