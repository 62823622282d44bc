//! Decides what to do with each bridge, from the database, the host's file and the other daemons.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use flow_programmer::history::delete_abandoned;
use flow_programmer::ovsdb_proto::Uuid;
use flow_programmer::{BridgeList, Connectivity, default_run_dir};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use super::config::is_bridge_name;
use super::config_file::ConfigFile;
use super::keeper::{Keeper, Order, Plan};
use super::roster::{Entry, ReloadRequest, Roster};
use crate::commands::job::Shared;
use crate::control::{self, Owner, Role};

/// How often to look for daemons that have come or gone.
const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// A daemon is remembered this long, so that a restart of its unit does not cost it the bridge.
const RESTART_GRACE: Duration = Duration::from_secs(5);
/// A bridge whose disk has stalled must not keep the process from exiting.
const STOP_PATIENCE: Duration = Duration::from_secs(20);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

pub(super) struct Planner {
    file: ConfigFile,
    /// How often the file has been read again.
    reading: u64,
    roster: Arc<Roster>,
    shared: Shared,
    keepers: BTreeMap<String, (watch::Sender<Order>, JoinHandle<()>)>,
    /// When each bridge was last seen to have a daemon of its own, and what kind.
    other_daemons: BTreeMap<String, (Instant, Role)>,
    /// The bridges in the host's file that the switch has had. One that it lacks was deleted on purpose.
    seen: BTreeSet<String>,
    /// When the histories of deleted bridges were last looked for.
    swept: Option<Instant>,
}

impl Planner {
    pub(super) fn new(file: ConfigFile, roster: Arc<Roster>, shared: Shared) -> Self {
        Self {
            file,
            reading: 0,
            roster,
            shared,
            keepers: BTreeMap::new(),
            other_daemons: BTreeMap::new(),
            seen: BTreeSet::new(),
            swept: None,
        }
    }

    pub(super) async fn run(
        &mut self,
        mut lists: watch::Receiver<BridgeList>,
        mut reloads: mpsc::UnboundedReceiver<ReloadRequest>,
    ) -> Result<Infallible> {
        let (mut askers, mut was_lost) = (Vec::<ReloadRequest>::new(), false);
        let mut is_read = true;
        loop {
            self.file.save();
            let list = lists.borrow_and_update().clone();
            match list.connection() {
                Connectivity::Up => self.plan(&list).await,
                Connectivity::Down(reason) if !was_lost => {
                    warn!("waiting for the database: {reason}")
                }
                _ => {}
            }
            let is_lost = matches!(list.connection(), Connectivity::Down(_));
            if std::mem::replace(&mut was_lost, is_lost) && !is_lost {
                info!("following the database");
            }
            let error = self.file.error();
            self.roster
                .set_host(list.connection(), error, self.file.fingerprint());
            if is_read {
                for asker in askers.drain(..).flatten() {
                    let _ = asker.send(error.cloned().map_or(Ok(self.reading), Err));
                }
            }
            tokio::select! {
                changed = lists.changed() => changed?,
                () = self.file.reloaded() => {
                    self.reading += 1;
                    is_read = true;
                }
                Some(asker) = reloads.recv() => {
                    askers.push(asker);
                    is_read = !self.file.request_reload();
                }
                () = sleep(SCAN_INTERVAL) => {}
            }
        }
    }

    /// Stops every daemon, and leaves the switch as it is.
    pub(super) async fn stop(self) {
        let tasks = Vec::from_iter(self.keepers.into_values().map(|(_, task)| task));
        let deadline = Instant::now() + STOP_PATIENCE;
        for task in tasks {
            let _ = timeout_at(deadline, task).await;
        }
    }

    async fn plan(&mut self, list: &BridgeList) {
        self.scan_for_daemons().await;
        let bridges = list.iter().filter(|(name, _)| is_bridge_name(name));
        let mut plans: BTreeMap<String, Plan> = bridges
            .map(|(name, row)| (name.to_owned(), self.plan_for(name, row)))
            .collect();
        let config = self.file.config();
        let named = BTreeSet::from_iter(config.names());
        self.seen.extend(plans.keys().cloned());
        self.seen.retain(|name| named.contains(name));
        for name in named.into_iter().filter(|it| !self.seen.contains(*it)) {
            plans.insert(name.clone(), Plan::Await(config.settings(name)));
        }
        // A keeper is dropped only when it has stopped its daemon, which a new one would run into.
        self.keepers.retain(|name, (orders, _)| {
            orders.borrow().0 != Plan::Forget || self.roster.contains(name)
        });
        if self.swept.is_none_or(|it| it.elapsed() > SWEEP_INTERVAL) {
            self.swept = Some(Instant::now());
            let dir = self.file.state_dir().to_owned();
            spawn_blocking(move || delete_abandoned(&dir));
        }
        for name in self.keepers.keys() {
            plans.entry(name.clone()).or_insert(Plan::Forget);
        }
        for (name, plan) in plans {
            self.give_order(name, (plan, self.reading));
        }
    }

    fn plan_for(&self, name: &str, row: Uuid) -> Plan {
        match (
            self.file.config().settings(name),
            self.other_daemons.get(name),
        ) {
            (None, _) => Plan::LeaveAlone,
            (Some(settings), Some((_, role))) => Plan::LeaveToDaemon {
                ignores_files: settings.has_files() && !role.has_files(),
            },
            (Some(settings), None) => Plan::Keep(row, settings),
        }
    }

    fn give_order(&mut self, name: String, order: Order) {
        if let Some((orders, _)) = self.keepers.get(&name) {
            if *orders.borrow() != order {
                orders.send_replace(order);
            }
            return;
        }
        self.roster.set(&name, Entry::default());
        let (roster, shared) = (self.roster.clone(), self.shared.clone());
        let keeper = Keeper::new(
            name.clone(),
            self.file.state_dir().to_owned(),
            roster,
            shared,
        );
        let (orders, receiver) = watch::channel(order);
        self.keepers
            .insert(name, (orders, tokio::spawn(keeper.run(receiver))));
    }

    async fn scan_for_daemons(&mut self) {
        self.other_daemons
            .retain(|_, seen| seen.0.elapsed() < RESTART_GRACE);
        for (name, sockets) in control::sockets_by_bridge(&default_run_dir()).unwrap_or_default() {
            let own_role = self.roster.running_role(&name);
            for (socket, role) in sockets {
                if role.observes() || Some(role) == own_role {
                    continue;
                }
                let is_other = match control::connect(&socket).await {
                    Ok(Some(stream)) => {
                        let peer = stream.peer_cred().ok().and_then(|it| it.pid());
                        // One of our own daemons may keep a second bridge.
                        peer != i32::try_from(std::process::id()).ok()
                            || role == Role::new(Owner::Overlay, false)
                    }
                    Ok(None) => false,
                    Err(_) => true,
                };
                if is_other {
                    self.other_daemons
                        .insert(name.clone(), (Instant::now(), role));
                }
            }
        }
    }
}
