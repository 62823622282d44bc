//! Asks the running daemons how they stand.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use flow_programmer::default_run_dir;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::rows::{Bridge, is_bridge_name};
use super::silence::Silence;
use crate::control::{
    self, DaemonSocket, DaemonStatus, HostStatus, Request, Role, SocketDir, Standing, SyncState,
};

/// How soon to ask again, if a daemon is in the middle of something.
const RETRY: Duration = Duration::from_millis(100);

pub(super) struct Daemon {
    pub(super) role: Role,
    pub(super) status: Result<DaemonStatus, Silence>,
}

pub(super) fn sockets() -> Result<BTreeMap<String, Vec<DaemonSocket>>> {
    let run_dir = default_run_dir();
    control::sockets_by_bridge(&run_dir).with_context(|| format!("cannot read {run_dir:?}"))
}

/// Gives nothing if `flow-sync host` is not running. It waits for the host to take up new bridges.
pub(super) async fn ask_host(
    bridges: &[&Bridge],
    timeout: Duration,
) -> Result<Option<HostStatus>, Silence> {
    let is_settled = |host: &HostStatus| {
        let is_decided = |it: &&Bridge| match host.bridges.get(&it.name) {
            Some(hosted) => !matches!(hosted.standing, Standing::Starting | Standing::Absent),
            None => !is_bridge_name(&it.name),
        };
        host.database.error.is_some() || host.database.connected && bridges.iter().all(is_decided)
    };
    let socket = (SocketDir::of_host().socket(Role::HOST), Role::HOST);
    ask(socket, Request::HostStatus, timeout, is_settled).await
}

/// The daemons that are alive, in the order of their sockets.
pub(super) async fn ask_all(
    sockets: Vec<DaemonSocket>,
    timeout: Duration,
    may_settle: bool,
) -> Vec<Daemon> {
    let mut asking = JoinSet::new();
    for socket in sockets {
        asking.spawn(async move {
            let (role, is_final) = (socket.1, |it: &_| !may_settle || is_settled(it));
            let status = ask(socket, Request::Status, timeout, is_final).await;
            status.transpose().map(|status| Daemon { role, status })
        });
    }
    let mut daemons = Vec::from_iter(asking.join_all().await.into_iter().flatten());
    daemons.sort_by_key(|it| it.role.tag());
    daemons
}

/// A daemon that is connecting or repairing is not at fault, unless that lasts.
fn is_settled(status: &DaemonStatus) -> bool {
    match status.state {
        _ if status.observe || status.paused => true,
        SyncState::Busy | SyncState::Disconnected => false,
        SyncState::Differs => status.missing == 0 || status.problems.iter().any(|it| it.critical),
        SyncState::InSync | SyncState::Incomplete => true,
    }
}

/// Asks until the answer `is_final`, or the time is up.
async fn ask<T: DeserializeOwned>(
    socket: DaemonSocket,
    request: Request,
    timeout: Duration,
    is_final: impl Fn(&T) -> bool,
) -> Result<Option<T>, Silence> {
    let start = Instant::now();
    loop {
        match control::ask_within(socket.clone(), request, timeout).await {
            Ok(Some(answer)) if !is_final(&answer) && start.elapsed() < timeout => {}
            Ok(answer) => return Ok(answer),
            Err(error) => return Err(Silence::of(&socket.0, &error).await),
        }
        sleep(RETRY).await;
    }
}
