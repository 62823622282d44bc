//! Keeps systemd informed, if it started us.

use std::convert::Infallible;
use std::env;
use std::future::pending;

use anyhow::Result;
use sd_notify::NotifyState;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::debug;

use super::Service;

/// A daemon is ready without the switch, so that it can start first and outlast a restart.
pub(super) async fn report(service: &impl Service) -> Result<Infallible> {
    if env::var_os("NOTIFY_SOCKET").is_none() {
        return pending().await;
    }
    tokio::select! {
        ended = feed_watchdog(service) => ended,
        ended = show_status(service) => ended,
    }
}

pub(super) fn say_stopping() {
    notify(NotifyState::Stopping);
}

/// This stops if a driver hangs, and not if the switch does.
async fn feed_watchdog(service: &impl Service) -> Result<Infallible> {
    let Some(limit) = sd_notify::watchdog_enabled() else {
        return pending().await;
    };
    loop {
        service.threads_alive().await;
        spawn_blocking(|| notify(NotifyState::Watchdog)).await?;
        sleep(limit / 4).await;
    }
}

async fn show_status(service: &impl Service) -> Result<Infallible> {
    service.started().await?;
    spawn_blocking(|| notify(NotifyState::Ready)).await?;
    let mut changes = service.changes();
    let mut shown = String::new();
    loop {
        let text = service.summary().await?;
        if text != shown {
            shown.clone_from(&text);
            spawn_blocking(move || notify(NotifyState::Status(&text))).await?;
        }
        changes.wait().await;
    }
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        debug!("cannot notify systemd: {error}");
    }
}
