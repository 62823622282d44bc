//! Feeds the files and their fleets' databases to the programmer, and holds on to the last good
//! state when they go bad.

use std::collections::BTreeSet;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flow_programmer::{Cause, Error, Report, Tls};
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use super::files::Files;
use crate::cli::Run;
use crate::daemon::{Daemon, Sources};
use crate::failure;
use crate::input::{self, Fleets, Input};

/// The switch may refuse files for a reason that passes, such as a full table.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// At the start, how long the rest of the files wait for a fleet's database.
const FLEET_PATIENCE: Duration = Duration::from_secs(1);

/// The next thing that will happen to the last files that were submitted.
type Sequel = Pin<Box<dyn Future<Output = Step>>>;

pub enum Step {
    FilesChanged,
    /// The files that were waiting for their databases are whole.
    Filled,
    FleetChanged,
    Settled(Result<Arc<Report>, Error>),
    Retry,
}

pub struct Source {
    daemon: Arc<Daemon>,
    files: Files,
    tls: Option<Tls>,
    /// Files that wait for their databases. Until they are whole, the earlier ones stay in force.
    staged: Option<(Vec<Input>, Fleets)>,
    fleets: Fleets,
    /// The fleets to go back to if the switch refuses the last files.
    confirmed_fleets: Option<Fleets>,
    sequel: Sequel,
    /// Every scope that may still hold something.
    scopes: BTreeSet<String>,
    /// Whether the first files have been submitted and have no verdict yet.
    first_pending: bool,
    accepted_once: bool,
    retry_delay: Duration,
    /// What was last logged about the files as they are now.
    complaint: Option<String>,
    /// Why the files are not in force, until the switch has accepted newer ones.
    problem: Option<String>,
}

impl Source {
    pub async fn start(daemon: Arc<Daemon>, args: &Run, tls: Option<Tls>) -> Result<Self> {
        let (files, inputs) = Files::open(args).await?;
        let mut source = Self {
            daemon,
            files,
            tls,
            staged: None,
            fleets: Fleets::default(),
            confirmed_fleets: None,
            sequel: Box::pin(pending()),
            scopes: BTreeSet::new(),
            first_pending: true,
            accepted_once: false,
            retry_delay: FIRST_RETRY,
            complaint: None,
            problem: None,
        };
        source.stage(inputs)?;
        match timeout(FLEET_PATIENCE, fill(&mut source.staged)).await {
            Ok(filled) => filled.and_then(|()| source.submit_staged())?,
            Err(_) => source.submit_incomplete()?,
        }
        source.daemon.bridge().start();
        Ok(source)
    }

    pub fn standing(&self) -> Sources {
        let waiting = self.staged.as_ref().map(|(_, fleets)| fleets);
        let unfilled = waiting.map(|_| "they are waiting for their fdb".to_owned());
        Sources {
            problem: self.problem.clone().or(unfilled),
            fleets: waiting.unwrap_or(&self.fleets).connections(),
        }
    }

    pub fn request_reload(&mut self) {
        self.files.watcher.request();
    }

    /// Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Step> {
        // Until the switch has judged the first files, there is nothing else to fall back on.
        let reloadable = !self.first_pending;
        tokio::select! {
            () = self.files.watcher.changed(), if reloadable => Ok(Step::FilesChanged),
            filled = fill(&mut self.staged) => filled.map(|()| Step::Filled),
            changed = self.fleets.changed() => changed.map(|()| Step::FleetChanged),
            step = &mut self.sequel => {
                self.sequel = Box::pin(pending());
                Ok(step)
            }
        }
    }

    pub async fn take(&mut self, step: Step) -> Result<()> {
        let outcome = match step {
            Step::FilesChanged => {
                (self.retry_delay, self.complaint) = (FIRST_RETRY, None);
                self.reload().await
            }
            Step::Retry if self.files.watcher.is_stale() => Ok(()),
            Step::Retry => self.reload().await,
            Step::Filled => self.submit_staged(),
            Step::FleetChanged => self.follow_fleets().await,
            Step::Settled(Err(error @ Error::Collision { .. })) if self.first_pending => {
                return Err(error.into());
            }
            Step::Settled(verdict) => self.take_verdict(verdict).await,
        };
        outcome.unwrap_or_else(|error| self.complain(&error));
        Ok(())
    }

    async fn reload(&mut self) -> Result<()> {
        let read = self.files.read().await;
        read.and_then(|inputs| inputs.map_or(Ok(()), |inputs| self.stage(inputs)))
            .inspect_err(|_| self.daemon.count_bad_files())
    }

    fn stage(&mut self, inputs: Vec<Input>) -> Result<()> {
        if self.complaint.is_none() {
            input::warnings(&inputs)
                .iter()
                .for_each(|warning| warn!(bridge = self.daemon.name(), "{warning}"));
        }
        self.scopes
            .extend(inputs.iter().map(|input| input.name.clone()));
        let fleets = Fleets::connect(&inputs, &self.fleets, self.tls.as_ref())?;
        self.staged = Some((inputs, fleets));
        Ok(())
    }

    fn submit_staged(&mut self) -> Result<()> {
        let Some((inputs, fleets)) = self.staged.take() else {
            return Ok(());
        };
        let revision = input::transaction(self.daemon.bridge(), inputs, &self.scopes).submit()?;
        self.sequel = Box::pin(async { Step::Settled(revision.settled().await) });
        let earlier = std::mem::replace(&mut self.fleets, fleets);
        self.confirmed_fleets.get_or_insert(earlier);
        Ok(())
    }

    /// Restores what the files alone call for, and deletes nothing, while a database is away.
    fn submit_incomplete(&mut self) -> Result<()> {
        let inputs = self
            .staged
            .iter()
            .flat_map(|(inputs, _)| inputs.clone())
            .collect();
        let mut transaction = input::transaction(self.daemon.bridge(), inputs, []);
        transaction.incomplete();
        let revision = transaction.submit()?;
        warn!(
            bridge = self.daemon.name(),
            "the FDB is not loaded yet, so nothing will be deleted until it is"
        );
        self.sequel = Box::pin(async { Step::Settled(revision.settled().await) });
        Ok(())
    }

    async fn follow_fleets(&mut self) -> Result<()> {
        if let Some(revision) = self.fleets.submit(self.daemon.bridge()).await? {
            let daemon = self.daemon.clone();
            tokio::spawn(async move {
                if let Some(report) = revision
                    .settled()
                    .await
                    .ok()
                    .filter(|report| report.has_changes())
                {
                    log_change(&daemon, "followed the FDB", &report);
                }
            });
        }
        Ok(())
    }

    async fn take_verdict(&mut self, verdict: Result<Arc<Report>, Error>) -> Result<()> {
        self.first_pending = false;
        let earlier_fleets = self.confirmed_fleets.take();
        let error = match verdict {
            Ok(report) => {
                match (self.accepted_once, report.cause()) {
                    (false, Cause::Start) => {}
                    (false, _) => {
                        log_change(&self.daemon, "loaded the files, and in sync", &report)
                    }
                    (true, _) => log_change(&self.daemon, "reloaded", &report),
                }
                (self.accepted_once, self.complaint, self.problem) = (true, None, None);
                return Ok(());
            }
            Err(error) => error,
        };
        if !matches!(error, Error::Collision { .. }) {
            let delay = self.retry_delay;
            self.retry_delay = (delay * 2).min(LONGEST_RETRY);
            self.sequel = Box::pin(async move {
                sleep(delay).await;
                Step::Retry
            });
        }
        if let Some(fleets) = earlier_fleets {
            self.fleets = fleets;
            self.follow_fleets().await?;
        }
        Err(error.into())
    }

    fn complain(&mut self, error: &anyhow::Error) {
        let reason = failure::describe(error);
        self.problem = Some(reason.clone());
        if self.complaint.as_ref() != Some(&reason) {
            let state = if self.accepted_once {
                ""
            } else {
                ", which is the bridge as it was"
            };
            error!(
                bridge = self.daemon.name(),
                "keeping the last good state{state}: {reason}"
            );
            self.complaint = Some(reason);
        }
    }
}

async fn fill(staged: &mut Option<(Vec<Input>, Fleets)>) -> Result<()> {
    match staged {
        Some((inputs, fleets)) => fleets.fill(inputs).await,
        None => pending().await,
    }
}

fn log_change(daemon: &Daemon, what: &str, report: &Report) {
    info!(
        bridge = daemon.name(),
        added = report.added(),
        modified = report.modified(),
        deleted = report.deleted(),
        held = report.held(),
        "{what}: {report}"
    );
}
