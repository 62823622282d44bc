//! The flags of `flow-sync remove-host`.

use std::net::IpAddr;
use std::time::Duration;

use clap::Args;
use flow_programmer::Remote;

use super::{Keys, duration};

pub const EXAMPLES: &str = "\
Examples:
  flow-sync remove-host 192.0.2.11 --fdb tcp:db1:6640,tcp:db2:6640,tcp:db3:6640";

#[derive(Debug, Args)]
pub struct RemoveHost {
    /// The local_ip that the host had
    pub address: IpAddr,
    /// The servers of the fleet's database, as in an overlay file
    #[arg(long, value_name = "SERVERS", required = true, value_delimiter = ',', value_parser = server)]
    pub fdb: Vec<Remote>,
    /// Show the rows, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Give up on the database after this long
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub keys: Keys,
}

fn server(text: &str) -> Result<Remote, String> {
    match text.trim().parse::<Remote>() {
        Ok(server) if server.is_passive() => Err("use tcp:, ssl: or unix:".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
