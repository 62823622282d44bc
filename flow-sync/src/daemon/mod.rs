//! What `run`, `guard` and `host` share: the control socket, metrics, signals and the service manager.

mod exporter;
mod history;
mod hold_watchdog;
mod metrics;
mod requests;
mod server;
mod service;
mod state;
mod systemd;

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use flow_programmer::Driver;
use tokio::signal::unix::{SignalKind, signal};

use crate::hold::Switch;
use crate::{cli, runtime};
use exporter::Exporter;
pub use metrics::{Metrics, register_host_metrics};
pub use requests::reload;
pub use server::Server;
pub use service::{Changes, Service};
pub use state::{Asker, Daemon, FilesStatus};

/// Runs the process's one service until SIGTERM or SIGINT. `work` does all that is its own.
pub async fn serve(
    service: Arc<impl Service>,
    metrics: &cli::Metrics,
    work: impl Future<Output = Result<Infallible>>,
) -> Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // A daemon that cannot start must not have touched the switch.
    let mut server = Server::start(service.clone()).await?;
    let exporter = Exporter::start(service.clone(), metrics).await?;
    let hangups = async {
        loop {
            hangup.recv().await;
            service.hang_up();
        }
    };
    let result = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        never = hangups => never,
        Err(error) = work => Err(error),
        Err(error) = server.run() => Err(error),
        Err(error) = exporter.run() => Err(error),
        Err(error) = systemd::report(&*service) => Err(error),
    };
    systemd::say_stopping();
    exporter.finish().await;
    result
}

/// Keeps one bridge. `feed` gives it its desired state, and `switch` is where a hold would be.
pub async fn keep(
    daemon: &Daemon,
    driver: Driver,
    switch: Option<Switch>,
    feed: impl Future<Output = Result<Infallible>>,
) -> Result<Infallible> {
    let events = daemon.bridge().events();
    let work = async {
        tokio::select! {
            ended = feed => ended,
            ended = daemon.follow(events) => ended,
            ended = hold_watchdog::run(daemon, switch) => ended,
        }
    };
    runtime::beside(driver, work).await
}
