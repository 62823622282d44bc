//! What a daemon does for each request on its control socket.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use flow_programmer::ProblemKind;
use flow_programmer::guard::Forget;
use flow_programmer::history::{Mark, Stage};
use flow_programmer::overlay::host::{HOST_SETUP, NOT_PUBLISHED};
use tokio::time::{sleep, timeout};

use super::state::Daemon;
use crate::control::{NETWORK_MISSING, Reloaded, Reply, Request, SyncState};
use crate::output::counted;

/// A reload that has taken this long is checked for a reason why it cannot end.
const RELOAD_CHECK: Duration = Duration::from_secs(1);
const HOST_TIMEOUT: Duration = Duration::from_secs(15);
const SAVE_TIMEOUT: Duration = Duration::from_secs(10);
const ROLLBACK_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns the answer, as JSON.
pub(super) async fn obey(request: Request, daemon: &Daemon) -> Result<Vec<u8>> {
    fn reply<T>(result: Result<T>) -> Reply<T> {
        result.map_err(|error| (&error).into())
    }
    match request {
        Request::Reload => return Ok(serde_json::to_vec(&reply(reload(daemon).await))?),
        Request::Forget(what) => {
            return Ok(serde_json::to_vec(&reply(forget(what, daemon).await))?);
        }
        Request::Rollback(stage) => {
            return Ok(serde_json::to_vec(&reply(
                take_rollback(stage, daemon).await,
            ))?);
        }
        Request::Pause => daemon.set_paused(true).await?,
        Request::Resume => daemon.set_paused(false).await?,
        Request::WillRestore => {
            let is_paused = daemon.history().borrow().is_paused;
            return Ok(serde_json::to_vec(&!is_paused)?);
        }
        Request::AwaitRestore => {
            daemon.restored(true).await?;
            return Ok(serde_json::to_vec(&true)?);
        }
        Request::StepAside => {
            daemon.step_aside().await;
            return Ok(serde_json::to_vec(&false)?);
        }
        Request::Status | Request::HostStatus | Request::HostReload => {}
    }
    Ok(serde_json::to_vec(&daemon.status().await?)?)
}

async fn forget(what: Forget, daemon: &Daemon) -> Result<usize> {
    let count = daemon.bridge().forget(what).await?;
    tracing::info!(
        bridge = daemon.name(),
        "forgot {}, as asked",
        counted(count, "flow")
    );
    let saved = timeout(SAVE_TIMEOUT, daemon.bridge().saved()).await;
    let saved = saved.context("the guard has forgotten them, but the disk has stalled")?;
    saved.map_err(|error| {
        anyhow!("the guard has forgotten them, but its snapshot has not: {error}")
    })?;
    Ok(count)
}

async fn take_rollback(stage: Stage, daemon: &Daemon) -> Result<()> {
    let told = timeout(ROLLBACK_TIMEOUT, stage.tell(daemon.bridge())).await;
    told.context("the guard has not caught up with the switch")??;
    if stage == Stage::Done {
        tracing::info!(bridge = daemon.name(), "took a rollback as what is meant");
    }
    Ok(())
}

pub async fn reload(daemon: &Daemon) -> Result<Reloaded> {
    let mut reloaded = tokio::select! {
        biased;
        answer = daemon.ask_for_reload() => answer?,
        Err(obstacle) = watch_for_obstacles(daemon) => return Err(obstacle),
    };
    if daemon.role().observes() && reloaded.report.has_changes() {
        reloaded.falls_short = true;
        (reloaded.report.warnings)
            .push("nothing was changed, as the daemon has --observe".to_owned());
    }
    if let Some(host) = daemon.host() {
        let _ = timeout(HOST_TIMEOUT, host.settled()).await;
    }
    // A failure to save is among the problems.
    let _ = timeout(RELOAD_CHECK, daemon.bridge().mark_history(Mark::Revision)).await;
    for problem in daemon.status().await?.problems {
        // As for `apply`, the host's own problems are only warnings.
        reloaded.falls_short |= [
            NETWORK_MISSING,
            HOST_SETUP,
            NOT_PUBLISHED,
            ProblemKind::NotSaving.as_str(),
        ]
        .contains(&&*problem.kind);
        reloaded.report.warnings.push(problem.message);
    }
    Ok(reloaded)
}

/// Fails once the files wait for something other than the switch's work on them.
async fn watch_for_obstacles(daemon: &Daemon) -> Result<()> {
    loop {
        sleep(RELOAD_CHECK).await;
        let status = daemon.status().await?;
        let away = (status.fdbs.values()).find_map(|it| it.error.as_ref());
        let obstacle = if let Some(name) = daemon.open_file() {
            format!("{name} is still open for writing")
        } else if status.paused {
            "repairs are paused".to_owned()
        } else if status.state == SyncState::Disconnected {
            "the switch is not connected".to_owned()
        } else if let Some(obstacle) = daemon
            .host()
            .and_then(|it| it.obstacle())
            .filter(|_| daemon.awaits_fleets())
        {
            obstacle
        } else if let Some(error) = away.filter(|_| daemon.awaits_fleets()) {
            format!("their fdb cannot be read ({error})")
        } else {
            continue;
        };
        bail!(
            "the files are not in force yet, because {obstacle}; they will be tried once that is over"
        );
    }
}
