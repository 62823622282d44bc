//! The flags of `flow-sync lint`.

use clap::Args;

pub const EXAMPLES: &str = "";

#[derive(Debug, Args)]
pub struct Lint {}
