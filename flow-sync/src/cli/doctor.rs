//! The flags of `flow-sync doctor`.

use clap::Args;

pub const EXAMPLES: &str = "";

#[derive(Debug, Args)]
pub struct Doctor {}
