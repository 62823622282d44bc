//! What `run` and `guard` share: the control socket, metrics, signals and the service manager.

mod exporter;
mod metrics;
mod record;
mod server;
mod state;
mod systemd;

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use flow_programmer::Driver;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{cli, runtime};
use exporter::Exporter;
use server::Server;
pub use state::{Daemon, Sources};

/// Runs until SIGTERM or SIGINT. `feed` gives the bridge its desired state, and gets SIGHUP.
pub fn serve(
    daemon: Arc<Daemon>,
    driver: Driver,
    metrics: &cli::Metrics,
    feed: impl AsyncFnOnce(&Arc<Daemon>, Signal) -> Result<Infallible>,
) -> Result<()> {
    runtime::block_on(async {
        let hangup = signal(SignalKind::hangup())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        // A daemon that cannot start must not have touched the switch.
        let mut server = Server::start(daemon.clone()).await?;
        let exporter = Exporter::start(daemon.clone(), metrics).await?;
        let events = daemon.bridge().events();
        let work = async {
            let Err(error) = tokio::select! {
                _ = terminate.recv() => return Ok(()),
                _ = interrupt.recv() => return Ok(()),
                ended = feed(&daemon, hangup) => ended,
                ended = daemon.follow(events) => ended,
                ended = server.run() => ended,
                ended = exporter.run() => ended,
                ended = systemd::report(&daemon) => ended,
            };
            Err(error)
        };
        let result = runtime::beside(driver, work).await;
        systemd::say_stopping();
        exporter.finish().await;
        result
    })
}
