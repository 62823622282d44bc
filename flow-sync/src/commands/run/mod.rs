//! `flow-sync run`

mod files;
mod source;

use anyhow::Result;
use flow_programmer::Builder;

use super::Verdict;
use crate::cli::Run;
use crate::control::Role;
use crate::daemon::{self, Daemon};
use source::Source;

pub fn run(args: &Run) -> Result<Verdict> {
    let tls = args.switch.tls()?;
    let builder = args
        .ownership
        .configure(args.switch.builder(tls.as_ref()))
        .observe(args.observe)
        .monitor(!args.no_monitor);
    let (bridge, driver) = args
        .audit_interval
        .into_iter()
        .fold(builder, Builder::audit_interval)
        .build()?;
    let role = Role::new(args.ownership.owner(), args.observe);
    let daemon = Daemon::new(bridge, &args.switch.bridge, role)?;
    daemon::serve(daemon, driver, &args.metrics, async |daemon, mut hangup| {
        let mut source = Source::start(daemon.clone(), args, tls).await?;
        daemon.set_ready();
        loop {
            daemon.set_sources(source.standing());
            tokio::select! {
                _ = hangup.recv() => source.request_reload(),
                step = source.next() => source.take(step?).await?,
            }
        }
    })?;
    Ok(Verdict::AsDesired)
}
