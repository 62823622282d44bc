//! Keeps systemd informed, if it started us.

use std::convert::Infallible;
use std::env;
use std::future::pending;

use anyhow::Result;
use sd_notify::NotifyState;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::debug;

use super::state::Daemon;

/// A daemon is ready without the switch, so that it can start first and outlast a restart.
pub(super) async fn report(daemon: &Daemon) -> Result<Infallible> {
    if env::var_os("NOTIFY_SOCKET").is_none() {
        return pending().await;
    }
    tokio::select! {
        ended = feed_watchdog() => ended,
        ended = show_status(daemon) => ended,
    }
}

pub(super) fn say_stopping() {
    notify(NotifyState::Stopping);
}

/// This shares the driver's thread, so it stops if the driver hangs, and not if the switch does.
async fn feed_watchdog() -> Result<Infallible> {
    let Some(limit) = sd_notify::watchdog_enabled() else {
        return pending().await;
    };
    loop {
        spawn_blocking(|| notify(NotifyState::Watchdog)).await?;
        sleep(limit / 4).await;
    }
}

async fn show_status(daemon: &Daemon) -> Result<Infallible> {
    daemon.ready.subscribe().wait_for(|&ready| ready).await?;
    spawn_blocking(|| notify(NotifyState::Ready)).await?;
    let mut news = daemon.news();
    let mut shown = String::new();
    loop {
        let standing = daemon.standing().await?;
        let text = format!("{}: {}", standing.verdict(), standing.counts());
        if std::mem::replace(&mut shown, text.clone()) != text {
            spawn_blocking(move || notify(NotifyState::Status(&text))).await?;
        }
        news.wait().await;
    }
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        debug!("cannot notify systemd: {error}");
    }
}
