//! How each bridge stands, for the host's control socket, its metrics and its service manager.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use flow_programmer::Connectivity;
use prometheus::Registry;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::control::{
    DaemonStatus, HostStatus, HostedBridge, Reply, Request, Role, SocketDir, Standing,
};
use crate::daemon::{self, Changes, Daemon, Metrics, Service, register_host_metrics};
use crate::failure::Failure;
use crate::input::Fingerprint;
use crate::output::{counted, one_line};

/// A daemon answers within a second even if the switch does not, unless its thread is stuck.
const STATUS_PATIENCE: Duration = Duration::from_secs(4);
/// The boot waits no longer than this for the bridges.
const START_PATIENCE: Duration = Duration::from_secs(20);

/// The answer is the number of the reading. A SIGHUP wants none.
pub(super) type ReloadRequest = Option<oneshot::Sender<Reply<u64>>>;

#[derive(Clone, Default)]
pub(super) struct Entry {
    pub(super) standing: Standing,
    pub(super) error: Option<String>,
    pub(super) daemon: Option<Arc<Daemon>>,
    /// The role of a daemon that could not start.
    pub(super) role: Option<Role>,
    /// The reading of the host's file that this is the outcome of.
    pub(super) reading: u64,
}

#[derive(Default)]
struct State {
    bridges: BTreeMap<String, Entry>,
    database: Connectivity,
    config_error: Option<String>,
    file: Option<Fingerprint>,
}

pub(super) struct Roster {
    state: watch::Sender<State>,
    changes: watch::Sender<()>,
    reloads: mpsc::UnboundedSender<ReloadRequest>,
}

impl Roster {
    pub(super) fn new(
        changes: watch::Sender<()>,
    ) -> (Self, mpsc::UnboundedReceiver<ReloadRequest>) {
        let (reloads, requests) = mpsc::unbounded_channel();
        let state = watch::Sender::default();
        (
            Self {
                state,
                changes,
                reloads,
            },
            requests,
        )
    }

    pub(super) fn set(&self, name: &str, entry: Entry) {
        self.state
            .send_modify(|it| _ = it.bridges.insert(name.to_owned(), entry));
        self.changes.send_replace(());
    }

    pub(super) fn remove(&self, name: &str) {
        self.state.send_modify(|it| _ = it.bridges.remove(name));
        self.changes.send_replace(());
    }

    pub(super) fn set_host(
        &self,
        database: &Connectivity,
        error: Option<&Failure>,
        file: Option<Fingerprint>,
    ) {
        let error = error.map(Failure::to_string);
        self.state.send_modify(|state| {
            if (&state.database, &state.config_error) != (database, &error) {
                self.changes.send_replace(());
            }
            state.database = database.clone();
            state.config_error = error;
            state.file = file;
        });
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.state.borrow().bridges.contains_key(name)
    }

    pub(super) fn running_role(&self, name: &str) -> Option<Role> {
        Some(
            self.state
                .borrow()
                .bridges
                .get(name)?
                .daemon
                .as_ref()?
                .role(),
        )
    }

    fn entries(&self) -> BTreeMap<String, Entry> {
        self.state.borrow().bridges.clone()
    }

    fn status(&self) -> HostStatus {
        let state = self.state.borrow();
        let changed = state.file.as_ref().and_then(Fingerprint::changed_file);
        let pending = changed.map(|name| format!("{name} has changed, and is yet to be applied"));
        let hosted = |(name, entry): (&String, &Entry)| {
            let (standing, error) = (entry.standing, entry.error.clone());
            (name.clone(), HostedBridge { standing, error })
        };
        HostStatus {
            pid: std::process::id(),
            database: (&state.database).into(),
            config_error: state.config_error.clone().or(pending),
            bridges: state.bridges.iter().map(hosted).collect(),
        }
    }

    /// Each bridge that the host answers for, with its status if it has a daemon that gives one.
    async fn statuses(&self, asks_daemons: bool) -> Vec<(String, Entry, Option<DaemonStatus>)> {
        let mut asking = JoinSet::new();
        for (name, entry) in self.entries() {
            if matches!(entry.standing, Standing::LeftAlone | Standing::LeftToDaemon) {
                continue;
            }
            asking.spawn(async move {
                let mut status = None;
                if let Some(daemon) = entry.daemon.as_ref().filter(|_| asks_daemons) {
                    status = timeout(STATUS_PATIENCE, daemon.status())
                        .await
                        .ok()
                        .and_then(Result::ok);
                }
                (name, entry, status)
            });
        }
        asking.join_all().await
    }

    /// Waits until every bridge has had its plan from this reading of the file carried out.
    async fn settled(&self, reading: u64) -> Result<()> {
        let is_done = |it: &Entry| it.standing != Standing::Starting && it.reading >= reading;
        let is_settled = |state: &State| match state.database {
            Connectivity::Up => state.bridges.values().all(is_done),
            ref other => *other != Connectivity::Connecting,
        };
        self.state.subscribe().wait_for(is_settled).await?;
        let daemons = self.entries().into_values().filter_map(|it| it.daemon);
        for daemon in daemons.collect::<Vec<Arc<Daemon>>>() {
            // A daemon that ends meanwhile is reported by its keeper.
            let _ = daemon.started().await;
        }
        Ok(())
    }

    async fn reload(&self) -> Result<()> {
        let (asker, answer) = oneshot::channel();
        let _ = self.reloads.send(Some(asker));
        self.settled(answer.await??).await?;
        let host = self.status();
        if !host.database.connected {
            let database = host.database;
            bail!("the file is not in force yet, as the switch's database is {database}");
        }
        for (name, entry) in self.entries() {
            let name = one_line(&name);
            match (entry.error, entry.daemon) {
                (Some(error), _) if entry.standing != Standing::Absent => bail!("{name}: {error}"),
                (_, Some(daemon)) if daemon.role().has_files() => {
                    daemon::reload(&daemon).await.context(name)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Service for Roster {
    fn address(&self) -> Result<(SocketDir, Role)> {
        Ok((SocketDir::of_host(), Role::HOST))
    }

    async fn obey(&self, request: Request) -> Result<Vec<u8>> {
        if request == Request::HostReload {
            let reply: Reply<()> = self.reload().await.map_err(|error| (&error).into());
            return Ok(serde_json::to_vec(&reply)?);
        }
        Ok(serde_json::to_vec(&self.status())?)
    }

    fn hang_up(&self) {
        let _ = self.reloads.send(None);
        let daemons = self.entries().into_values().filter_map(|it| it.daemon);
        daemons.for_each(|daemon| daemon.hang_up());
    }

    async fn started(&self) -> Result<()> {
        timeout(START_PATIENCE, self.settled(0))
            .await
            .unwrap_or(Ok(()))
    }

    async fn threads_alive(&self) {
        let daemons = self.entries().into_values().filter_map(|it| it.daemon);
        let asking = daemons.map(|it| async move { drop(it.bridge().status().await) });
        JoinSet::from_iter(asking).join_all().await;
    }

    async fn summary(&self) -> Result<String> {
        let statuses = self.statuses(true).await;
        let is_well = |(_, entry, status): &&(String, Entry, Option<DaemonStatus>)| {
            entry.error.is_none() && status.as_ref().is_some_and(DaemonStatus::is_in_sync)
        };
        let (well, all) = (statuses.iter().filter(is_well).count(), statuses.len());
        let problem = self
            .status()
            .problem()
            .map(|it| format!("; {}", one_line(&it)));
        Ok(format!(
            "{well} of {} in sync{}",
            counted(all, "bridge"),
            problem.unwrap_or_default()
        ))
    }

    async fn metrics(&self, is_running: bool) -> Result<Registry> {
        let (registry, mut host) = (Registry::new(), self.status());
        host.database.connected &= is_running;
        register_host_metrics(&registry, &host)?;
        for (name, entry, status) in self.statuses(is_running).await {
            match (entry.daemon, entry.role) {
                (Some(daemon), _) => daemon.counters().register(&registry, status.as_ref())?,
                (None, Some(role)) => Metrics::new(&name, role)?.register(&registry, None)?,
                (None, None) => {}
            }
        }
        Ok(registry)
    }

    fn changes(&self) -> Changes {
        Changes::of(&self.changes)
    }
}
