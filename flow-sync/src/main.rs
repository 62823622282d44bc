//! The `flow-sync` command.

fn main() {}
