//! The flags of `flow-sync doctor`.

use std::time::Duration;

use clap::Args;
use flow_programmer::Remote;

use super::duration;

pub const EXAMPLES: &str = "\
Examples:
  flow-sync doctor
  flow-sync doctor br-tun --json

It changes nothing, and needs no daemon. It exits with 0 if it finds nothing,
1 if it has findings, and 2 if it cannot read the database or find the bridge.";

#[derive(Debug, Args)]
pub struct Doctor {
    /// The name of a bridge in $OVS_RUNDIR (default: the whole host)
    pub bridge: Option<String>,
    /// The switch's database, as unix:PATH or tcp:HOST:PORT (default: db.sock in $OVS_RUNDIR)
    #[arg(long, value_name = "REMOTE")]
    pub db: Option<Remote>,
    /// Give up on the database, a bridge or a daemon after this long
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub timeout: Duration,
}
