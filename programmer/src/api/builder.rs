//! Settings for one bridge.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ofproto::Version;

use super::{Driver, Programmer, SwitchDatabase};
use crate::bridge::{Bridge, Config, Policy};
use crate::guard::{Guard, Tracker};
use crate::io::{BridgeTask, Log, Mailbox, Remote, SharedReplica, Tls, default_run_dir};
use crate::model::{CookieRange, Error, Ownership};
use crate::store::history::Limits;
use crate::store::{AnyStore, InstalledStore, Store, Stored, StoredState};

/// Audits closer together than this would leave the switch no time for anything else.
const SHORTEST_AUDIT_INTERVAL: Duration = Duration::from_millis(10);

/// Makes a [`Programmer`] and its [`Driver`].
///
/// With neither [`owner`](Self::owner) nor [`exclusive`](Self::exclusive), it owns only the flows
/// that it is given, and deletes one only when it leaves the desired state.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    bridge: String,
    run_dir: Option<PathBuf>,
    database: Option<Remote>,
    replica: Option<SharedReplica>,
    no_database: bool,
    tls: Option<Tls>,
    datapath_id: Option<u64>,
    give_up_after: Option<Duration>,
    guard: Option<Guard>,
    state_dir: Option<PathBuf>,
    history: Limits,
    ownership: Ownership,
    config: Config,
}

impl Builder {
    pub(super) fn new(bridge: String) -> Self {
        Self {
            bridge,
            run_dir: None,
            database: None,
            replica: None,
            no_database: false,
            tls: None,
            datapath_id: None,
            give_up_after: None,
            guard: None,
            state_dir: None,
            history: Limits::default(),
            ownership: Ownership::default(),
            config: Config::default(),
        }
    }

    /// Where Open vSwitch's sockets are. The default is `$OVS_RUNDIR`, or `/var/run/openvswitch`.
    pub fn run_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.run_dir = Some(dir.into());
        self
    }

    /// The switch's database, which syncs then wait for.
    ///
    /// The default is `db.sock` beside the bridge's socket. While that cannot be reached or does
    /// not know the bridge, port names come from OpenFlow.
    pub fn database(mut self, remote: Remote) -> Self {
        self.database = Some(remote);
        self.replica = None;
        self
    }

    /// As [`database`](Self::database), over a connection that other bridges use too.
    pub fn shared_database(mut self, database: &SwitchDatabase) -> Self {
        self.database = Some(database.remote.clone());
        self.replica = Some(database.replica.clone());
        self
    }

    /// Uses no database, whatever else is set. Port names come from OpenFlow, which cuts them to
    /// 15 bytes, and no port can be made.
    pub fn no_database(mut self, none: bool) -> Self {
        self.no_database = none;
        self
    }

    /// The keys for an `ssl:` or `pssl:` bridge, and for such a database unless it has its own.
    pub fn tls(mut self, tls: &Tls) -> Self {
        self.tls = Some(tls.clone());
        self
    }

    /// Refuses any switch that has another datapath id.
    ///
    /// Without it, a passive connection keeps to the first switch that completes the handshake.
    pub fn datapath_id(mut self, id: u64) -> Self {
        self.datapath_id = Some(id);
        self
    }

    /// Offers only these versions of OpenFlow. By default it offers all, and uses the highest that
    /// the bridge has too. One from 1.3 on is needed, as 1.0 has no bundles.
    pub fn protocols(mut self, versions: impl IntoIterator<Item = Version>) -> Self {
        self.config.versions = versions.into_iter().collect();
        self
    }

    /// Owns a cookie or a range of them: flows in it that are not desired are deleted, and desired
    /// flows with no cookie get its value.
    pub fn owner(mut self, cookies: impl Into<CookieRange>) -> Self {
        self.ownership.range = Some(cookies.into());
        self
    }

    /// Owns these ids of groups: such a group that is not desired is deleted, unless another
    /// program uses it. A desired group with another id is refused.
    pub fn owned_groups(mut self, ids: RangeInclusive<u32>) -> Self {
        self.ownership.groups = Some(ids.into_inner());
        self
    }

    /// As [`owned_groups`](Self::owned_groups), for meters.
    pub fn owned_meters(mut self, ids: RangeInclusive<u32>) -> Self {
        self.ownership.meters = Some(ids.into_inner());
        self
    }

    /// Has [`Programmer::packet_ins`] deliver the packets of `controller(id=N)`, in place of those
    /// with id 0, which a plain `controller` has.
    ///
    /// A connection has one id. For another, build a second programmer and never start it.
    pub fn controller_id(mut self, id: u16) -> Self {
        self.config.controller_id = id;
        self
    }

    /// Owns the whole bridge: every flow, group, meter and TLV mapping.
    pub fn exclusive(mut self, exclusive: bool) -> Self {
        self.ownership.exclusive = exclusive;
        self
    }

    /// For a tool that shares an agent's cookie, and cannot say which ports the agent desires.
    #[doc(hidden)]
    pub fn leave_agents_ports(mut self) -> Self {
        self.config.leaves_rows = true;
        self
    }

    /// Writes each flow in the version that its dump shows it to be from, as a guard does.
    pub(crate) fn restoring_dumps(mut self) -> Self {
        self.config.restores_dumps = true;
        self
    }

    /// Lets an empty desired state delete what is owned. Otherwise that is [`Error::Empty`].
    pub fn allow_empty(mut self, allow: bool) -> Self {
        self.config.allow_empty = allow;
        self
    }

    /// Rejects transactions whose plan deletes more than this, with [`Error::TooManyDeletes`].
    pub fn max_deletes(mut self, limit: usize) -> Self {
        self.config.max_deletes = Some(limit);
        self
    }

    /// Rejects transactions after which anything would be held, with [`Error::WouldHold`].
    pub fn strict(mut self, strict: bool) -> Self {
        self.config.strict = strict;
        self
    }

    /// Remembers what is installed in this folder. Once the desired state is complete, what an
    /// earlier process installed and this one does not desire is deleted, with no need for a cookie.
    /// [`Programmer::last_good`] reads the rest back.
    ///
    /// The state belongs to the bridge and the [`owner`](Self::owner)'s cookies. A programmer that
    /// observes only reads it. A guard has [a folder of its own](Guard::state_dir).
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(dir.into());
        self
    }

    /// How long the state folder, or a guard's, keeps the bridge's history, and in how many bytes.
    /// The defaults are a week and 64 MiB. The history may always take four times what the bridge does.
    pub fn keep_history(mut self, age: Duration, bytes: u64) -> Self {
        self.history = Limits { age, bytes };
        self
    }

    /// Only reports what would change, and writes nothing to the switch.
    pub fn observe(mut self, observe: bool) -> Self {
        self.config.observe = observe;
        self
    }

    /// Whether to use the switch's flow monitor, as is the default. Without it only audits notice
    /// drift, and every sync starts with a dump.
    pub fn monitor(mut self, monitor: bool) -> Self {
        self.config.monitor = monitor;
        self
    }

    /// Has the switch prepare its dump before [`Programmer::start`], while the caller is still
    /// loading its state. Use it only if that is brief: after a second, the dump is kept in memory,
    /// so that the switch's echo requests are not stuck behind it.
    pub fn read_ahead(mut self, read_ahead: bool) -> Self {
        self.config.read_ahead = read_ahead;
        self
    }

    /// How often to compare all flows with the switch. The default is 60 s, or 5 s with no monitor.
    pub fn audit_interval(mut self, interval: Duration) -> Self {
        self.config.audit_interval = Some(interval.max(SHORTEST_AUDIT_INTERVAL));
        self
    }

    /// How many changes, and how many holds, a [`Report`](crate::Report) lists. The default is 100.
    pub fn report_limit(mut self, limit: usize) -> Self {
        self.config.report_limit = limit;
        self
    }

    /// Writes nothing but meters while `flow-restore-wait` is set, for at most this long after the switch has
    /// started. `ovs-ctl restart` sets it, and loses its saved flows if it finds one of its groups
    /// on the bridge.
    ///
    /// The default is 10 s for a guard. Any other programmer does not wait by default, as its agent
    /// may have set the flag itself. None waits for a flag that has [our mark](crate::HOLD_MARK).
    pub fn restore_wait(mut self, limit: Duration) -> Self {
        self.config.restore_wait = Some(limit);
        self
    }

    /// Guards another program's flows, instead of keeping flows of the caller's. The programmer
    /// starts by itself, owns nothing whatever else is set, and takes no transactions.
    pub fn guard(mut self, guard: Guard) -> Self {
        self.guard = Some(guard);
        self
    }

    /// For programs that sync once: the driver fails when a connection does, or after `timeout`,
    /// not counting its own work.
    /// To have the bridge created, submit it before the driver runs.
    /// A port name that fits several ports is [`Error::AmbiguousPort`], instead of a hold.
    pub fn give_up_after(mut self, timeout: Duration) -> Self {
        self.give_up_after = Some(timeout);
        self.config.refuse_ambiguous_ports = true;
        self
    }

    /// Returns the handle, and the driver that has to run for it to do anything.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidBridge`] if the bridge is neither a name nor a connection string,
    /// [`Error::NoVersion`] if the [`protocols`](Self::protocols) will not do,
    /// [`Error::MissingKeys`] if a connection needs [`tls`](Self::tls), and
    /// [`Error::InvalidStateDir`] if the state folder cannot be used, or another process has it.
    pub fn build(mut self) -> Result<(Programmer, Driver), Error> {
        (self.config.versions.with_bundles().next()).ok_or(Error::NoVersion)?;
        let run_dir = self.run_dir.unwrap_or_else(default_run_dir);
        let (switch, name) = Remote::for_bridge_in(&self.bridge, &run_dir)?;
        self.config.bridge_name = name;
        let folder = switch.unix_path().and_then(Path::parent);
        let default_database = Remote::unix(folder.unwrap_or(&run_dir).join("db.sock"));
        let tls = self.tls.as_ref();
        let switch = with_keys(switch, tls)?.for_switch(self.datapath_id, self.config.versions);
        self.config.has_sides = !switch.is_passive();
        let requires_database = !self.no_database && self.database.is_some();
        let (database, replica) = if self.no_database {
            (None, None)
        } else {
            let database = with_keys(self.database.unwrap_or(default_database), tls)?;
            (Some(database), self.replica)
        };

        let (mut store, mut stored) = (AnyStore::None, Stored::Nothing);
        if let Some(guard) = &self.guard
            && let Some(dir) = guard.folder()
        {
            let opened = Store::open(dir, &self.bridge, guard.exceptions(), self.history)?;
            (store, stored) = (AnyStore::Guard(opened.0), opened.1);
        }
        let state = (self.state_dir.filter(|_| self.guard.is_none()))
            .map(|dir| StoredState::new(&dir, &self.bridge, self.ownership.range, self.history));
        let earlier = match &state {
            Some(state) if self.config.observe => state.read()?,
            Some(state) => {
                let (installed, earlier) = InstalledStore::open(state)?;
                (store, self.config.records) = (AnyStore::Installed(installed), true);
                earlier
            }
            None => Default::default(),
        };
        let (mailbox, channels) = Mailbox::new();
        let ownership = self.guard.is_none().then_some(self.ownership);
        let log = Log::new(self.bridge.clone(), self.config.observe, database.is_some());
        self.config.has_database = database.is_some();
        self.config.label = self.bridge;
        self.config.policy = Policy::Own(self.ownership);
        let config = self.config.clone();
        let mut bridge = match self.guard {
            Some(guard) => Tracker::guard(guard, stored, self.config),
            None => Bridge::new(self.config, None),
        };
        bridge.inherit(earlier);
        let task = BridgeTask {
            bridge,
            mailbox,
            log,
            store,
            switch,
            requires_database,
            give_up_after: self.give_up_after,
        };
        let programmer = Programmer::new(
            channels,
            ownership,
            config,
            state,
            task.store.health().cloned(),
        );
        let driver = Driver {
            task,
            database,
            replica: replica.unwrap_or_default(),
        };
        Ok((programmer, driver))
    }
}

fn with_keys(remote: Remote, tls: Option<&Tls>) -> Result<Remote, Error> {
    match (remote.check_keys(), tls) {
        (Ok(()), _) => Ok(remote),
        (Err(_), Some(tls)) => Ok(remote.with_tls(tls)),
        (Err(error), None) => Err(Error::MissingKeys(format!("{remote}: {error}"))),
    }
}
