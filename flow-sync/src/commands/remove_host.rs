//! `flow-sync remove-host`

use anyhow::{Result, bail};
use flow_programmer::overlay::host::{Offer, Publisher};
use serde_json::json;
use tokio::time::timeout;

use super::Outcome;
use crate::cli::RemoveHost;
use crate::output::{self, counted};
use crate::{input, runtime};

pub fn remove_host(args: &RemoveHost, json: bool) -> Result<Outcome> {
    let servers = input::secured("--fdb", &args.fdb, args.keys.tls()?.as_ref())?;
    let changes = runtime::block_on(async {
        let (publisher, work) = Publisher::new(servers, args.address, args.dry_run);
        tokio::spawn(work);
        publisher.offer(Offer::default());
        let published = timeout(args.timeout, publisher.settled()).await;
        match (published, publisher.obstacle()) {
            (Ok(published), obstacle) if obstacle.is_none() || args.dry_run => {
                Ok(published.changes().to_vec())
            }
            (_, obstacle) => bail!(
                "cannot change the fdb: {}; --fdb must name running servers of a hardware_vtep database",
                obstacle.unwrap_or_default()
            ),
        }
    })?;
    if json {
        output::print_json(&json!({ "host": args.address, "changes": changes }))?;
    } else {
        output::print(|out| changes.iter().try_for_each(|it| writeln!(out, "{it}")))?;
        let rows = counted(changes.len(), "row");
        output::note(&match args.dry_run {
            _ if changes.is_empty() => format!(
                "{} has published nothing; rows that vtep-ctl wrote are for vtep-ctl to remove",
                args.address
            ),
            true => format!("that would remove {rows}"),
            false => format!(
                "removed {rows}; if flow-sync still runs on that host, it publishes them again"
            ),
        });
    }
    Ok(Outcome::of(args.dry_run && !changes.is_empty()))
}
