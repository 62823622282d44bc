//! Feeds the files and their fleets' databases to the programmer, and holds on to the last good
//! state when they go bad.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use flow_programmer::{Cause, Error, Report, Tls};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use super::attempt::Attempt;
use super::files::Files;
use crate::cli::Run;
use crate::commands::hosting::Hosting;
use crate::daemon::{Asker, Daemon, FilesStatus};
use crate::failure;
use crate::input::{self, Fingerprint, Fleets, Input};

/// The switch may refuse files for a reason that passes, such as a full table.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(60))
    .without_max_times();
/// At the start, how long the rest of the files wait for a fleet's database.
const FLEET_TIMEOUT: Duration = Duration::from_secs(1);

/// What comes next for the files that were last submitted.
enum Step {
    Answered(Result<Arc<Report>, Error>),
    Retry,
}

/// Files that wait for their databases. Until those answer, the earlier files stay in force.
struct Staged {
    inputs: Vec<Input>,
    fleets: Fleets,
    attempt: Attempt,
}

impl Staged {
    /// Whether this file stays in force as it is.
    fn keeps(&self, name: &str) -> bool {
        (self.inputs.iter()).any(|it| it.is_unchanged() && it.name == name)
    }
}

pub struct Loader {
    daemon: Arc<Daemon>,
    files: Files,
    tls: Option<Tls>,
    hosting: Hosting,
    /// The `reload` commands that wait for the files to be read.
    askers: Vec<Asker>,
    staged: Option<Staged>,
    /// The files that the switch has yet to answer, and those that it last accepted.
    submitted: Option<Attempt>,
    in_force: Option<Fingerprint>,
    /// How often the files or their databases have been submitted.
    submissions: u64,
    fleets: Fleets,
    /// The fleets to go back to if the switch refuses the last files.
    displaced_fleets: Fleets,
    /// The switch's answers to the fleets' changes, each with the number of its submission.
    fleet_answers: JoinSet<(u64, Result<Arc<Report>, Error>)>,
    /// The last submission that had the fleets whole, unless the bridge may lack a change since.
    whole_fleets: Option<u64>,
    next_step: Pin<Box<dyn Future<Output = Step>>>,
    /// Every scope that may still hold something.
    scopes: BTreeSet<String>,
    /// Whether the first files have been submitted and the switch has not answered yet.
    first_pending: bool,
    accepted_once: bool,
    /// Whether the state folder's last good state has stood in for the files.
    has_fallen_back: bool,
    retry_delays: ExponentialBackoff,
    /// What was last logged about the files as they are now.
    logged_problem: Option<String>,
    /// Why the files are not in force, until the switch has accepted newer ones.
    problem: Option<String>,
}

impl Loader {
    pub async fn start(daemon: Arc<Daemon>, args: &Run, tls: Option<Tls>) -> Result<Self> {
        let (files, inputs) = Files::open(args, daemon.bridge()).await?;
        let mut source = Self {
            hosting: Hosting::beside(&daemon, args, tls.as_ref()),
            daemon,
            files,
            tls,
            askers: Vec::new(),
            staged: None,
            submitted: None,
            in_force: None,
            submissions: 0,
            fleets: Fleets::default(),
            displaced_fleets: Fleets::default(),
            fleet_answers: JoinSet::new(),
            whole_fleets: Some(0),
            next_step: Box::pin(pending()),
            scopes: BTreeSet::new(),
            first_pending: true,
            accepted_once: false,
            has_fallen_back: false,
            retry_delays: RETRIES.build(),
            logged_problem: None,
            problem: None,
        };
        if let Err(error) = source.submit_first(inputs).await {
            if !source.fall_back().await? {
                return Err(error);
            }
            (source.staged, source.first_pending) = (None, false);
            source.daemon.count_bad_files();
            source.report_problem(&error);
        }
        source.daemon.set_files_status(source.status());
        source.daemon.bridge().start();
        Ok(source)
    }

    async fn submit_first(&mut self, inputs: Result<Vec<Input>>) -> Result<()> {
        self.stage(inputs?).await?;
        let filling = async {
            while !fill(&mut self.staged, &mut self.hosting).await? {}
            anyhow::Ok(())
        };
        match timeout(FLEET_TIMEOUT, filling).await {
            Ok(filled) => filled.and_then(|()| self.submit_staged()),
            Err(_) => self.submit_incomplete(),
        }
    }

    /// Desires the state folder's last good state, and deletes nothing. Returns whether it has one.
    async fn fall_back(&mut self) -> Result<bool> {
        let scopes = self.daemon.bridge().last_good().await?;
        if scopes.is_empty() {
            return Ok(false);
        }
        let mut transaction = self.daemon.bridge().transaction();
        transaction.hold_refused().incomplete();
        for (name, contents) in scopes {
            transaction.replace(&name, contents);
            self.scopes.insert(name);
        }
        transaction.submit()?;
        self.has_fallen_back = true;
        Ok(true)
    }

    /// Follows the files and their databases. It returns only with an error that is fatal.
    pub async fn run(&mut self) -> Result<Infallible> {
        loop {
            if self.staged.is_none()
                && let Err(error) = self.hosting.follow(&mut self.fleets).await
            {
                self.report_problem(&error);
            }
            self.daemon.set_files_status(self.status());
            let outcome = tokio::select! {
                () = self.daemon.next_hangup() => {
                    self.files.watcher.request_reload();
                    Ok(())
                }
                asker = self.daemon.next_reload() => {
                    self.askers.retain(|it| !it.is_closed());
                    self.askers.push(asker);
                    self.files.watcher.request_reload();
                    Ok(())
                }
                // Until the switch has answered the first files, a reload has no state to fall back on.
                () = self.files.watcher.changed(), if !self.first_pending => {
                    self.retry_delays = RETRIES.build();
                    self.logged_problem = None;
                    self.reload().await
                }
                filled = fill(&mut self.staged, &mut self.hosting) => self.handle_filled(filled),
                changed = self.fleets.changed() => {
                    changed?;
                    self.follow_fleets().await
                }
                Some(Ok((submission, answer))) = self.fleet_answers.join_next() => {
                    self.handle_fleet_answer(submission, answer).await
                }
                step = &mut self.next_step => {
                    self.next_step = Box::pin(pending());
                    match step {
                        Step::Retry if self.files.watcher.is_stale().await => Ok(()),
                        Step::Retry => self.reload().await,
                        Step::Answered(answer) => {
                            let is_fatal = self.first_pending && matches!(answer, Err(Error::Collision { .. }));
                            match self.handle_answer(answer).await {
                                Err(error) if is_fatal && !self.has_fallen_back => return Err(error),
                                outcome => outcome,
                            }
                        }
                    }
                }
            };
            if let Err(error) = outcome {
                self.report_problem(&error);
            }
        }
    }

    fn status(&self) -> FilesStatus {
        let waiting = self.staged.as_ref().map(|it| &it.fleets);
        let unfilled = waiting.map(|_| match self.hosting.host() {
            Some(_) => "the files are waiting for the host's bridges, or for their fdb".to_owned(),
            None => "they are waiting for their fdb".to_owned(),
        });
        let mut fleets = waiting.map(Fleets::connections).unwrap_or_default();
        let is_kept = |it: &(String, _)| {
            self.staged
                .as_ref()
                .is_none_or(|staged| staged.keeps(&it.0))
        };
        fleets.extend(self.fleets.connections().into_iter().filter(is_kept));
        FilesStatus {
            problem: self.problem.clone().or(unfilled),
            fleets,
            awaits_fleets: waiting.is_some(),
            missing_networks: self.fleets.missing_networks(),
            host: self.hosting.host().cloned(),
            in_force: self.in_force.clone(),
            writers: Some(self.files.watcher.writers()),
        }
    }

    async fn reload(&mut self) -> Result<()> {
        let staged = match self.files.read().await {
            Ok(None) => Ok(()),
            Ok(Some(inputs)) => self.stage(inputs).await,
            Err(error) => Err(error),
        };
        staged.inspect_err(|error| {
            self.daemon.count_bad_files();
            self.new_attempt().fail(error);
        })
    }

    fn new_attempt(&mut self) -> Attempt {
        Attempt {
            files: self.files.watcher.loaded(),
            reading: self.files.reading(),
            submission: 0,
            warnings: Vec::new(),
            askers: std::mem::take(&mut self.askers),
        }
    }

    async fn stage(&mut self, inputs: Vec<Input>) -> Result<()> {
        let warnings = input::warnings(&inputs);
        for warning in warnings.iter().filter(|_| self.logged_problem.is_none()) {
            warn!(bridge = self.daemon.name(), "{warning}");
        }
        self.scopes
            .extend(inputs.iter().map(|input| input.name.clone()));
        let mut fleets = Fleets::connect(&inputs, &self.fleets, self.tls.as_ref())?;
        if self.in_force.is_none() {
            fleets.recall_last_good(self.daemon.bridge()).await?;
        }
        let mut attempt = Attempt {
            warnings,
            ..self.new_attempt()
        };
        attempt.supersede(self.staged.take().map(|it| it.attempt));
        self.staged = Some(Staged {
            inputs,
            fleets,
            attempt,
        });
        Ok(())
    }

    fn handle_filled(&mut self, is_complete: Result<bool>) -> Result<()> {
        match is_complete {
            Ok(true) => self.submit_staged(),
            Ok(false) if self.in_force.is_none() && !self.has_fallen_back => {
                self.submit_incomplete()
            }
            Ok(false) => Ok(()),
            Err(error) => {
                self.staged
                    .take()
                    .map(|it| it.attempt)
                    .unwrap_or_default()
                    .fail(&error);
                Err(error)
            }
        }
    }

    fn submit_staged(&mut self) -> Result<()> {
        let Some(staged) = self.staged.take() else {
            return Ok(());
        };
        let kept = self.fleets.scopes().filter(|name| staged.keeps(name));
        let kept: BTreeSet<String> = kept.cloned().collect();
        let Staged {
            inputs,
            mut fleets,
            mut attempt,
        } = staged;
        let mut transaction = input::transaction(self.daemon.bridge(), inputs, &self.scopes);
        let revision = match fleets
            .put(&mut transaction)
            .and_then(|()| Ok(transaction.submit()?))
        {
            Ok(revision) => revision,
            Err(error) => {
                attempt.fail(&error);
                return Err(error);
            }
        };
        attempt.supersede(self.submitted.take());
        self.submissions += 1;
        attempt.submission = self.submissions;
        self.submitted = Some(attempt);
        self.next_step = Box::pin(async { Step::Answered(revision.settled().await) });
        let displaced = self.fleets.replace(fleets, |name| kept.contains(name));
        self.displaced_fleets.append(displaced);
        if kept.is_empty() {
            self.whole_fleets = Some(self.submissions);
        }
        Ok(())
    }

    /// Restores what is known, and deletes nothing, while a database is away.
    fn submit_incomplete(&mut self) -> Result<()> {
        let Some(staged) = &self.staged else {
            return Ok(());
        };
        let mut inputs = staged.inputs.clone();
        staged.fleets.put_known(&mut inputs)?;
        let mut transaction = input::transaction(self.daemon.bridge(), inputs, []);
        transaction.incomplete();
        let revision = transaction.submit()?;
        warn!(
            bridge = self.daemon.name(),
            "the FDB is not loaded yet, so nothing will be deleted until it is"
        );
        self.next_step = Box::pin(async { Step::Answered(revision.settled().await) });
        Ok(())
    }

    async fn follow_fleets(&mut self) -> Result<()> {
        let whole = self.whole_fleets.take();
        let submitted = self.fleets.submit(self.daemon.bridge(), whole.is_none());
        if let Some(revision) = submitted.await? {
            self.submissions += 1;
            let submission = self.submissions;
            (self.fleet_answers).spawn(async move { (submission, revision.settled().await) });
        }
        self.whole_fleets = whole.or(Some(self.submissions));
        Ok(())
    }

    async fn handle_fleet_answer(
        &mut self,
        submission: u64,
        answer: Result<Arc<Report>, Error>,
    ) -> Result<()> {
        let error = match answer {
            Ok(report) => {
                if report.has_changes() {
                    log_change(&self.daemon, "followed the FDB", &report);
                }
                // A change that followed a refused one does not make up for it.
                if self.whole_fleets.is_some_and(|it| it <= submission) {
                    self.daemon.set_fdb_refusal(submission, None);
                }
                return Ok(());
            }
            Err(error) => failure::describe(&error.into()),
        };
        self.daemon.set_fdb_refusal(submission, Some(error));
        let was_needed = self.whole_fleets.take_if(|it| *it <= submission).is_some();
        if was_needed && submission < self.submissions {
            self.follow_fleets().await?;
        }
        Ok(())
    }

    async fn handle_answer(&mut self, answer: Result<Arc<Report>, Error>) -> Result<()> {
        self.first_pending = false;
        let displaced = std::mem::take(&mut self.displaced_fleets);
        let error = match answer {
            Ok(report) => {
                if self.accepted_once {
                    log_change(&self.daemon, "reloaded", &report);
                } else if report.cause() != Cause::Start {
                    log_change(&self.daemon, "loaded the files, and in sync", &report);
                }
                self.accepted_once = true;
                // The files may have gone bad again while the switch was busy with these.
                let is_latest = |it: &Attempt| it.files == self.files.watcher.loaded();
                if self.submitted.as_ref().is_none_or(is_latest) {
                    (self.problem, self.logged_problem) = (None, None);
                }
                if let Some(attempt) = self.submitted.take() {
                    self.in_force = Some(attempt.files.clone());
                    self.files.note_in_force(attempt.reading);
                    self.fleets.confirm();
                    // A file that was left unchanged may still lack a change that was refused.
                    match self.whole_fleets {
                        None if !self.fleets.is_empty() => self.follow_fleets().await?,
                        _ => self.daemon.set_fdb_refusal(attempt.submission, None),
                    }
                    attempt.succeed(&report);
                }
                return Ok(());
            }
            Err(error) => error,
        };
        if !matches!(error, Error::Collision { .. })
            && let Some(delay) = self.retry_delays.next()
        {
            self.next_step = Box::pin(async move {
                sleep(delay).await;
                Step::Retry
            });
        }
        let error = anyhow::Error::from(error);
        self.submitted.take().unwrap_or_default().fail(&error);
        if !self.accepted_once {
            self.fall_back().await?;
        }
        if self.fleets.go_back(displaced) {
            self.whole_fleets = None;
            self.follow_fleets().await?;
        }
        Err(error)
    }

    fn report_problem(&mut self, error: &anyhow::Error) {
        let reason = failure::describe(error);
        self.problem = Some(reason.clone());
        if self.logged_problem.as_ref() != Some(&reason) {
            let state = if self.accepted_once {
                ""
            } else if self.has_fallen_back {
                ", from the state folder"
            } else {
                ", which is the bridge as it was"
            };
            error!(
                bridge = self.daemon.name(),
                "keeping the last good state{state}: {reason}"
            );
            self.logged_problem = Some(reason);
        }
    }
}

/// Returns whether the files are complete. Otherwise they have only just got their VLANs.
async fn fill(staged: &mut Option<Staged>, hosting: &mut Hosting) -> Result<bool> {
    let Some(Staged { fleets, .. }) = staged else {
        return pending().await;
    };
    if hosting.lay_out(fleets).await? {
        return Ok(false);
    }
    hosting.fill(fleets).await.map(|()| true)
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
