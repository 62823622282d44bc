//! `flow-sync run`

mod attempt;
mod files;
mod loader;

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use flow_programmer::{Builder, Tls};

use crate::cli::Run;
use crate::daemon::Daemon;
use loader::Loader;

pub(super) fn configure(args: &Run, mut builder: Builder) -> Builder {
    builder = args.history.configure(args.ownership.configure(builder));
    builder = builder.observe(args.observe).monitor(!args.no_monitor);
    if let Some(interval) = args.audit_interval {
        builder = builder.audit_interval(interval);
    }
    builder.restore_wait(args.restart.restore_wait)
}

pub(super) async fn feed(daemon: &Arc<Daemon>, args: &Run, tls: Option<Tls>) -> Result<Infallible> {
    let mut loader = Loader::start(daemon.clone(), args, tls).await?;
    daemon.set_ready();
    loader.run().await
}
