//! `flow-sync run`

mod files;
mod source;

use anyhow::Result;
use flow_programmer::{Builder, Programmer, Tls};
use tokio::signal::unix::{SignalKind, signal};

use super::{Verdict, drive, until_stopped};
use crate::cli::Run;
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
    drive(driver, until_stopped(serve(bridge, args, tls)))
}

async fn serve(bridge: Programmer, args: &Run, tls: Option<Tls>) -> Result<Verdict> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut source = Source::start(bridge, args, tls).await?;
    loop {
        tokio::select! {
            _ = hangup.recv() => source.request_reload(),
            step = source.next() => source.take(step?).await?,
        }
    }
}
