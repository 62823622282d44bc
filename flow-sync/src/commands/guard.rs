//! `flow-sync guard`

use std::convert::Infallible;

use anyhow::Result;
use flow_programmer::Builder;
use flow_programmer::guard::{DelFlows, Guard};
use tracing::info;

use crate::cli;
use crate::daemon::Daemon;

pub(super) fn configure(args: &cli::Guard, builder: Builder) -> Builder {
    let mut guard = Guard::new()
        .state_dir(&args.state_dir)
        .max_age(args.max_age)
        .restore_canary(args.restore_canary)
        .head_start(args.head_start.unwrap_or_default())
        .del_flows(match args.del_flows {
            cli::DelFlows::Auto => DelFlows::Auto,
            cli::DelFlows::Loss => DelFlows::Loss,
            cli::DelFlows::Intent => DelFlows::Intent,
        });
    for &table in &args.skip_table {
        guard = guard.skip_table(table);
    }
    if let Some(time) = args.expire_unconfirmed {
        guard = guard.expire_unconfirmed(time);
    }
    let builder = args.history.configure(builder);
    let builder = builder.restore_wait(args.restart.restore_wait);
    builder.guard(guard).observe(args.observe)
}

pub(super) async fn feed(daemon: &Daemon) -> Result<Infallible> {
    daemon.set_ready();
    loop {
        daemon.next_hangup().await;
        let status = daemon.status().await?;
        info!(bridge = daemon.name(), "checked the bridge: {status}");
    }
}
