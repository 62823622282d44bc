//! Carries out the plan for one bridge: starts its daemon, replaces it, and retries one that fails.

use std::future::pending;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use flow_programmer::guard::Snapshot;
use flow_programmer::ovsdb_proto::Uuid;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until};
use tracing::{error, info};

use super::config::Settings;
use super::member::Member;
use super::roster::{Entry, Roster};
use crate::commands::job::Shared;
use crate::control::Standing;
use crate::failure;

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(10))
    .without_max_times();
/// How long a daemon that has asked for the bridge has to take it. It may well fail to start.
const HANDOVER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Plan {
    /// Keep the bridge that has this row.
    Keep(Uuid, Settings),
    /// It `ignores_files` if it is a guard, and the host's file gives the bridge flows.
    LeaveToDaemon {
        ignores_files: bool,
    },
    LeaveAlone,
    /// The host's file names it, and the switch has never had it.
    Await(Option<Settings>),
    /// The switch no longer has it.
    Forget,
}

/// The plan, and how often the host's file had been read when it was made.
pub(super) type Order = (Plan, u64);

pub(super) struct Keeper {
    name: String,
    state_dir: PathBuf,
    roster: Arc<Roster>,
    shared: Shared,
    /// The daemon, and the plan that it was started for.
    running: Option<(Member, Uuid, Settings)>,
    /// The row of the bridge whose snapshot our guard has left in the state folder.
    saved: Option<Uuid>,
    error: Option<String>,
    retry_at: Option<Instant>,
    delays: ExponentialBackoff,
    /// Until when another daemon is expected to take the bridge.
    handover: Option<Instant>,
}

impl Keeper {
    pub(super) fn new(
        name: String,
        state_dir: PathBuf,
        roster: Arc<Roster>,
        shared: Shared,
    ) -> Self {
        Self {
            name,
            state_dir,
            roster,
            shared,
            running: None,
            saved: None,
            error: None,
            retry_at: None,
            delays: RETRIES.build(),
            handover: None,
        }
    }

    /// Runs until no more orders can come.
    pub(super) async fn run(mut self, mut orders: watch::Receiver<Order>) {
        loop {
            let (plan, reading) = orders.borrow_and_update().clone();
            self.follow(&plan).await;
            self.publish(&plan, reading);
            loop {
                let retry_at = self.retry_at;
                tokio::select! {
                    biased;
                    changed = orders.changed() => {
                        if changed.is_err() {
                            return self.stop().await;
                        }
                        self.delays = RETRIES.build();
                        break;
                    }
                    result = ended(&mut self.running) => self.note_ended(result),
                    () = sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => break,
                }
                self.publish(&plan, reading);
            }
        }
    }

    async fn follow(&mut self, plan: &Plan) {
        self.retry_at = self.handover.filter(|&until| Instant::now() < until);
        self.handover = self.retry_at;
        let is_gone = |row: Uuid| match plan {
            Plan::Keep(new, _) => *new != row,
            _ => matches!(plan, Plan::Forget | Plan::Await(_)),
        };
        let absent = match plan {
            Plan::Await(settings) => settings.clone(),
            Plan::Forget => self.running.as_ref().map(|it| it.2.clone()),
            _ => None,
        };
        if self.running.as_ref().is_some_and(|it| is_gone(it.1)) || self.saved.is_some_and(is_gone)
        {
            info!(
                bridge = self.name,
                "the bridge was deleted, so it is forgotten"
            );
            self.stop().await;
            self.delete_snapshot().await;
        }
        if let Some(settings) = absent.filter(Settings::has_files)
            && let Err(error) = self.make_own_bridge(&settings).await
        {
            return self.note_failure(&error);
        }
        match plan {
            Plan::Keep(..) if self.handover.is_some() => {}
            Plan::Keep(row, settings) => match self.keep(*row, settings).await {
                Ok(()) => self.error = None,
                Err(error) => self.note_failure(&error),
            },
            _ => {
                if matches!(plan, Plan::LeaveToDaemon { .. }) && self.running.is_some() {
                    info!(
                        bridge = self.name,
                        "leaving the bridge to a daemon of its own"
                    );
                }
                self.error = None;
                self.stop().await;
                self.delete_snapshot().await;
            }
        }
    }

    async fn keep(&mut self, row: Uuid, settings: &Settings) -> Result<()> {
        let mut job = settings.job(&self.name, &self.state_dir)?;
        match &self.running {
            Some((.., in_force)) if in_force == settings => return Ok(()),
            // The daemon that runs is not given up for one that could not start.
            Some(_) => job = spawn_blocking(move || job.check().map(|()| job)).await??,
            None => {}
        }
        self.stop().await;
        let member = Member::start(job, self.shared.clone()).await?;
        self.running = Some((member, row, settings.clone()));
        if settings.has_files() {
            self.delete_snapshot().await;
        } else {
            self.saved = Some(row);
        }
        Ok(())
    }

    async fn make_own_bridge(&self, settings: &Settings) -> Result<()> {
        let job = settings.job(&self.name, &self.state_dir)?;
        job.make_own_bridge().await
    }

    /// A snapshot that nobody keeps up would bring deleted flows back, if the bridge were guarded
    /// again. It stays if another guard has taken it over.
    async fn delete_snapshot(&mut self) {
        if self.saved.take().is_none() {
            return;
        }
        let (dir, name) = (self.state_dir.clone(), self.name.clone());
        if let Ok(Err(error)) = spawn_blocking(move || Snapshot::delete(dir, &name)).await
            && error.kind() != ErrorKind::WouldBlock
        {
            error!(
                bridge = self.name,
                "cannot delete its snapshot, which is out of date: {error}"
            );
        }
    }

    fn note_ended(&mut self, result: Result<()>) {
        self.running = None;
        match result {
            Ok(()) => {
                info!(
                    bridge = self.name,
                    "leaving the bridge to a daemon of its own"
                );
                self.handover = Some(Instant::now() + HANDOVER);
                self.retry_at = self.handover;
            }
            Err(error) => self.note_failure(&error),
        }
    }

    fn note_failure(&mut self, error: &anyhow::Error) {
        let effect = match self.running {
            Some(_) => "keeping its last good settings",
            None => "the bridge is not kept",
        };
        let reason = format!("{effect}: {}", failure::describe(error));
        if self.error.as_ref() != Some(&reason) {
            error!(bridge = self.name, "{reason}");
        }
        self.error = Some(reason);
        self.retry_at = self.delays.next().map(|delay| Instant::now() + delay);
    }

    async fn stop(&mut self) {
        if let Some((member, ..)) = self.running.take() {
            member.stop().await;
        }
    }

    fn publish(&self, plan: &Plan, reading: u64) {
        let daemon = self.running.as_ref().map(|it| it.0.daemon().clone());
        let (mut error, mut role) = (self.error.clone(), None);
        let standing = match plan {
            Plan::Forget => return self.roster.remove(&self.name),
            Plan::Keep(..) if daemon.is_some() => Standing::Kept,
            Plan::Keep(..) if self.handover.is_some() => Standing::LeftToDaemon,
            Plan::Keep(_, settings) => {
                role = settings
                    .job(&self.name, &self.state_dir)
                    .ok()
                    .map(|it| it.role());
                Standing::Failed
            }
            Plan::LeaveToDaemon { ignores_files } => {
                let reason = "the host's file gives it flows, which are not in force while it has a \
                              guard of its own; stop that guard";
                error = ignores_files.then(|| reason.to_owned());
                Standing::LeftToDaemon
            }
            Plan::LeaveAlone => Standing::LeftAlone,
            Plan::Await(settings) => {
                let has_files = settings.as_ref().is_some_and(Settings::has_files);
                let reason = "the host's file gives it flows, and the switch has no such bridge; add \
                              the bridge, or correct its name";
                let also = error.map(|it| format!("; {it}")).unwrap_or_default();
                error = has_files.then(|| format!("{reason}{also}"));
                Standing::Absent
            }
        };
        let entry = Entry {
            standing,
            error,
            daemon,
            role,
            reading,
        };
        self.roster.set(&self.name, entry);
    }
}

async fn ended(running: &mut Option<(Member, Uuid, Settings)>) -> Result<()> {
    match running {
        Some((member, ..)) => member.ended().await,
        None => pending().await,
    }
}
