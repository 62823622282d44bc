//! The state that a daemon's tasks share, and the status that is made from it.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flow_programmer::database::Status;
use flow_programmer::overlay::Fleet;
use flow_programmer::overlay::host::{BAD_PORT, Host};
use flow_programmer::{Connectivity, Error, Events, ProblemKind, Programmer, State};
use prometheus::Registry;
use tokio::sync::{Mutex, Notify, mpsc, oneshot, watch};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::error;

use super::history::History;
use super::metrics::{Metrics, Refusal};
use super::{Changes, Service, requests};
use crate::control::{
    Connection, DaemonStatus, JsonProblem, NETWORK_MISSING, NOT_IN_FORCE, Reloaded, Reply, Request,
    Role, SocketDir, SyncState,
};
use crate::input::{Fingerprint, Writers};
use crate::output::JsonHeld;

/// A daemon that waits for its restore checks this often whether that has ended with no report.
const RESTORE_CHECK: Duration = Duration::from_millis(250);
/// The service manager waits no longer than this for the first restore, as the boot waits for it.
const START_PATIENCE: Duration = Duration::from_secs(20);
/// How long a status waits for the first write to the state folder.
const FIRST_SAVE_PATIENCE: Duration = Duration::from_secs(2);

/// And for an overlay's host, which may be in the middle of a change.
const HOST_PATIENCE: Duration = Duration::from_millis(500);

/// A `reload` command that waits for its answer.
pub type Asker = oneshot::Sender<Reply<Reloaded>>;

/// The state of `run`'s files.
#[derive(Default)]
pub struct FilesStatus {
    /// Why they are not in force.
    pub problem: Option<String>,
    pub fleets: Vec<(String, Fleet)>,
    pub awaits_fleets: bool,
    pub missing_networks: Vec<String>,
    /// There is one if an overlay has a `[host]`.
    pub host: Option<Host>,
    /// The files as they were when the switch last accepted them.
    pub in_force: Option<Fingerprint>,
    pub writers: Option<Writers>,
}

pub struct Daemon {
    bridge: Programmer,
    name: String,
    role: Role,
    metrics: Metrics,
    history: watch::Sender<History>,
    /// Is marked when the history or the files change. A host's daemons share it.
    changes: watch::Sender<()>,
    is_hosted: bool,
    hangup: Notify,
    dismissal: Notify,
    files: watch::Sender<FilesStatus>,
    /// Why the bridge does not follow a fleet's database, as of the submission with this number.
    fdb_refusal: watch::Sender<(u64, Option<String>)>,
    ready: watch::Sender<bool>,
    paused: watch::Sender<bool>,
    reloads: (
        mpsc::UnboundedSender<Asker>,
        Mutex<mpsc::UnboundedReceiver<Asker>>,
    ),
}

impl Daemon {
    /// It has a `host` to tell of its changes, if it is one of `flow-sync host`'s.
    pub fn new(
        bridge: Programmer,
        name: &str,
        role: Role,
        host: Option<watch::Sender<()>>,
    ) -> Result<Arc<Self>> {
        let (askers, reloads) = mpsc::unbounded_channel();
        Ok(Arc::new(Self {
            reloads: (askers, Mutex::new(reloads)),
            bridge,
            name: name.to_owned(),
            role,
            metrics: Metrics::new(name, role)?,
            history: watch::Sender::default(),
            is_hosted: host.is_some(),
            changes: host.unwrap_or_default(),
            hangup: Notify::new(),
            dismissal: Notify::new(),
            files: watch::Sender::default(),
            fdb_refusal: watch::Sender::default(),
            ready: watch::Sender::default(),
            paused: watch::Sender::default(),
        }))
    }

    pub fn bridge(&self) -> &Programmer {
        &self.bridge
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn counters(&self) -> &Metrics {
        &self.metrics
    }

    /// The bridge, as the user named it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Marks that the daemon has its desired state, whether or not the switch is there.
    pub fn set_ready(&self) {
        self.ready.send_replace(true);
    }

    pub async fn loaded(&self) {
        let _ = self.ready.subscribe().wait_for(|&ready| ready).await;
    }

    /// Pauses or resumes the bridge, and whatever follows [`Self::paused`].
    pub async fn set_paused(&self, is_paused: bool) -> Result<(), Error> {
        self.paused.send_replace(is_paused);
        match is_paused {
            true => self.bridge.pause().await,
            false => self.bridge.resume().await,
        }
    }

    pub fn paused(&self) -> watch::Receiver<bool> {
        self.paused.subscribe()
    }

    pub(super) fn host(&self) -> Option<Host> {
        self.files.borrow().host.clone()
    }

    async fn host_problems(&self) -> Vec<JsonProblem> {
        let Some(host) = self.host() else {
            return Vec::new();
        };
        let _ = timeout(HOST_PATIENCE, host.settled()).await;
        let problem = |(kind, message)| JsonProblem {
            critical: kind != BAD_PORT,
            ..JsonProblem::critical(kind, message)
        };
        host.problems().await.into_iter().map(problem).collect()
    }

    pub fn set_files_status(&self, files: FilesStatus) {
        self.files.send_replace(files);
        self.changes.send_replace(());
    }

    /// A refusal comes at once, and so may overtake the acceptance of an earlier `submission`.
    pub fn set_fdb_refusal(&self, submission: u64, reason: Option<String>) {
        if submission < self.fdb_refusal.borrow().0 {
            return;
        }
        let refusal = reason.map(|it| {
            format!("the fdb has changed, but nothing is deleted or added, because {it}")
        });
        let (_, earlier) = self.fdb_refusal.send_replace((submission, refusal.clone()));
        if let (Some(refusal), None) = (refusal, earlier) {
            error!(bridge = self.name, "{refusal}");
        }
    }

    pub fn count_bad_files(&self) {
        self.metrics.count_refusal(Refusal::Files);
    }

    /// Cancelling it loses nothing.
    pub async fn next_reload(&self) -> Asker {
        match self.reloads.1.lock().await.recv().await {
            Some(asker) => asker,
            None => pending().await,
        }
    }

    /// Cancelling it loses nothing.
    pub async fn next_hangup(&self) {
        self.hangup.notified().await;
    }

    /// Waits until a daemon that is not the host's has asked for the bridge.
    pub async fn dismissed(&self) {
        self.dismissal.notified().await;
    }

    /// If it is a host's, this never returns: the client hears the end of the daemon instead.
    pub(super) async fn step_aside(&self) {
        if self.is_hosted {
            self.dismissal.notify_one();
            pending().await
        }
    }

    pub(super) async fn ask_for_reload(&self) -> Result<Reloaded> {
        let (asker, answer) = oneshot::channel();
        self.reloads.0.send(asker).map_err(|_| Error::Stopped)?;
        Ok(answer.await.map_err(|_| Error::Stopped)??)
    }

    pub(super) fn open_file(&self) -> Option<String> {
        self.files.borrow().writers.as_ref()?.open_file()
    }

    pub(super) fn awaits_fleets(&self) -> bool {
        self.files.borrow().awaits_fleets
    }

    /// Says so if the files are not the ones that the switch last accepted.
    async fn pending_files(&self) -> Option<String> {
        let in_force = self.files.borrow().in_force.clone()?;
        let name = spawn_blocking(move || in_force.changed_file())
            .await
            .ok()??;
        Some(match self.open_file() {
            Some(name) => format!("{name} has changed, and is still open for writing"),
            None => format!("{name} has changed, and is yet to be applied"),
        })
    }

    pub(super) fn history(&self) -> watch::Receiver<History> {
        self.history.subscribe()
    }

    pub(super) async fn follow(&self, mut events: Events) -> Result<Infallible> {
        while let Some(event) = events.next().await {
            let observe = self.role.observes();
            (self.history).send_modify(|history| history.record(&event, observe, &self.metrics));
            self.changes.send_replace(());
        }
        Err(Error::Stopped.into())
    }

    /// Waits until the switch has all that can be restored. Unless it `awaits_switch`, it does not
    /// wait for a switch that cannot be reached.
    pub(super) async fn restored(&self, awaits_switch: bool) -> Result<()> {
        self.loaded().await;
        let mut history = self.history();
        loop {
            // A sync that ends now is proof enough, and a status would only hold it up.
            let is_syncing = !history.borrow().has_synced;
            let is_busy = || self.bridge.progress().is_some();
            if is_syncing
                && (timeout(RESTORE_CHECK, history.wait_for(|it| it.has_synced)).await).is_ok()
            {
                return Ok(());
            }
            if is_syncing && is_busy() {
                continue;
            }
            // An earlier sync may have been with a switch that has died since, unnoticed.
            let status = self.bridge.status().await?;
            let is_away = matches!(status.switch(), Connectivity::Down(_));
            // A guard is busy until its first write to the state folder, too.
            let is_seen = !matches!(status.state(), State::Disconnected | State::Busy)
                || history.borrow().has_synced && !is_busy();
            let writes_nothing = status.is_paused() || self.role.observes();
            let is_done = !is_away && is_seen && (status.missing() == 0 || writes_nothing);
            if is_done || is_away && !awaits_switch {
                return Ok(());
            }
            if !is_syncing {
                let _ = timeout(RESTORE_CHECK, history.changed()).await;
            }
        }
    }

    pub async fn status(&self) -> Result<DaemonStatus, Error> {
        let pending = self.pending_files().await;
        let (status, host_problems) = tokio::join!(self.bridge.status(), self.host_problems());
        let mut status = status?;
        // All may be well but for the first write to the state folder, which is under way.
        if status.state() == State::Busy
            && status.in_place() == status.desired()
            && timeout(FIRST_SAVE_PATIENCE, self.bridge.saved())
                .await
                .is_ok()
        {
            status = self.bridge.status().await?;
        }
        let (history, files) = (self.history.borrow(), self.files.borrow());
        let files_error = files.problem.clone().or(pending);
        let refusal = self.fdb_refusal.borrow().1.clone();
        let missing = files.missing_networks.iter().cloned();
        let problems: Vec<JsonProblem> = (status.problems().iter().map(JsonProblem::from))
            .chain(refusal.map(|it| JsonProblem::critical(ProblemKind::DeletionLimit.as_str(), it)))
            .chain(missing.map(|it| JsonProblem::critical(NETWORK_MISSING, it)))
            .chain(host_problems)
            .chain(
                files_error
                    .clone()
                    .map(|it| JsonProblem::critical(NOT_IN_FORCE, it)),
            )
            .collect();
        let fdb = |(file, fleet): &(String, Fleet)| (file.clone(), connection(fleet));
        Ok(DaemonStatus {
            command: self.role.to_string(),
            pid: std::process::id(),
            state: match SyncState::from(status.state()) {
                // The last good files may be in place, but they are not what the user wants.
                SyncState::InSync if files.problem.is_none() && files_error.is_some() => {
                    SyncState::Incomplete
                }
                SyncState::InSync if problems.iter().any(|it| it.critical) => SyncState::Differs,
                SyncState::InSync if files.fleets.iter().any(|it| it.1.is_refused()) => {
                    SyncState::Incomplete
                }
                state => state,
            },
            paused: status.is_paused(),
            observe: self.role.observes(),
            switch: status.switch().into(),
            database: status.database().map(Connection::from),
            fdbs: files.fleets.iter().map(fdb).collect(),
            files_error,
            desired: status.desired(),
            in_place: status.in_place(),
            missing: status.missing(),
            held: status.held(),
            extra: status.extra(),
            ports_pending: status.ports_pending(),
            snapshot_age_seconds: status.snapshot_age().map(|age| age.as_secs_f64()),
            problems,
            holds: status.holds().iter().map(JsonHeld::from).collect(),
            repairs: history.repairs.iter().cloned().collect(),
            warnings: history.warnings.iter().cloned().collect(),
        })
    }
}

impl Service for Daemon {
    fn address(&self) -> Result<(SocketDir, Role)> {
        Ok((SocketDir::of(&self.name)?, self.role))
    }

    async fn obey(&self, request: Request) -> Result<Vec<u8>> {
        requests::obey(request, self).await
    }

    fn hang_up(&self) {
        self.hangup.notify_one();
    }

    async fn started(&self) -> Result<()> {
        self.loaded().await;
        (timeout(START_PATIENCE, self.restored(false)).await).unwrap_or(Ok(()))
    }

    async fn summary(&self) -> Result<String> {
        Ok(self.status().await?.to_string())
    }

    async fn metrics(&self, is_running: bool) -> Result<Registry> {
        let (registry, mut status) = (Registry::new(), None);
        if is_running {
            status = Some(self.status().await?);
        }
        self.metrics.register(&registry, status.as_ref())?;
        Ok(registry)
    }

    fn changes(&self) -> Changes {
        Changes::of(&self.changes)
    }
}

fn connection(fleet: &Fleet) -> Connection {
    Connection::from(&match fleet.status() {
        Status::Synced => Connectivity::Up,
        Status::Interrupted(reason) => Connectivity::Down(reason.to_string()),
        _ => Connectivity::Connecting,
    })
}
