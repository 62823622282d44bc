//! The flags of `flow-sync test`.

use clap::Args;

pub const EXAMPLES: &str = "";

#[derive(Debug, Args)]
pub struct Test {}
