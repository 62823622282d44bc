//! Settings for one bridge.

use std::path::PathBuf;
use std::time::Duration;

use super::handle::Programmer;
use super::switch_database::Shared;
use super::target::Target;
use super::{Driver, SwitchDatabase};
use crate::error::Error;
use crate::guard::{Guard, Inheritance, Store, Watch};
use crate::ownership::{CookieRange, Ownership};
use crate::reconciler::{Config, Reconciler};
use crate::transport::{Remote, Tls};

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
    shared: Option<Shared>,
    no_database: bool,
    tls: Option<Tls>,
    datapath_id: Option<u64>,
    give_up_after: Option<Duration>,
    guard: Option<Guard>,
    config: Config,
}

impl Programmer {
    /// Starts on the settings for a bridge, given by name or by a connection string such as
    /// `tcp:192.0.2.1:6653`.
    pub fn builder(bridge: impl Into<String>) -> Builder {
        Builder {
            bridge: bridge.into(),
            run_dir: None,
            database: None,
            shared: None,
            no_database: false,
            tls: None,
            datapath_id: None,
            give_up_after: None,
            guard: None,
            config: Config::default(),
        }
    }
}

impl Builder {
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
        (self.database, self.shared) = (Some(remote), None);
        self
    }

    /// As [`database`](Self::database), over a connection that other bridges use too.
    pub fn shared_database(mut self, database: &SwitchDatabase) -> Self {
        self.database = Some(database.remote.clone());
        self.shared = Some(database.shared.clone());
        self
    }

    /// Uses no database, whatever else is set. Port names come from OpenFlow, which cuts them to
    /// 15 bytes, and tunnel ports cannot be made.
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

    /// Owns a cookie or a range of them: flows in it that are not desired are deleted, and desired
    /// flows with no cookie get its value.
    pub fn owner(mut self, cookies: impl Into<CookieRange>) -> Self {
        self.config.ownership.range = Some(cookies.into());
        self
    }

    /// Owns the whole bridge: every flow, group, meter and TLV mapping.
    pub fn exclusive(mut self, exclusive: bool) -> Self {
        self.config.ownership.exclusive = exclusive;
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

    /// Guards another program's flows, instead of keeping flows of the caller's. The programmer
    /// starts by itself, owns nothing whatever else is set, and takes no transactions.
    pub fn guard(mut self, guard: Guard) -> Self {
        self.guard = Some(guard);
        self
    }

    /// For programs that sync once: the driver fails when a connection does, or after `timeout`.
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
    /// [`Error::MissingKeys`] if a connection needs [`tls`](Self::tls), and
    /// [`Error::InvalidStateDir`] if a guard's folder cannot be made, or another guard has it.
    pub fn build(mut self) -> Result<(Programmer, Driver), Error> {
        let target = Target::resolve(&self.bridge, self.run_dir)?;
        self.config.bridge_name = target.name;
        let tls = self.tls.as_ref();
        let switch = with_keys(target.switch, tls)?.for_switch(self.datapath_id);
        let database_required = self.database.is_some() && !self.no_database;
        let database = (!self.no_database)
            .then(|| with_keys(self.database.unwrap_or(target.default_database), tls))
            .transpose()?;
        let (mut store, mut inherited) = (None, Inheritance::Nothing);
        if let Some(guard) = &self.guard {
            self.config.ownership = Ownership {
                guarding: true,
                ..Ownership::default()
            };
            (self.config.allow_empty, self.config.max_deletes) = (true, None);
            if let Some(dir) = &guard.state_dir {
                let unusable = |error| {
                    Error::InvalidStateDir(format!(
                        "cannot use {dir:?} as the state folder: {error}"
                    ))
                };
                let (opened, snapshot) = Store::open(dir, &self.bridge).map_err(unusable)?;
                (store, inherited) = (Some(opened), snapshot);
            }
        }
        let watch = self
            .guard
            .map(|guard| Watch::new(guard, self.config.observe, inherited));
        let (programmer, mailbox) = Programmer::new(self.config.ownership);
        let driver = Driver {
            log: super::log::Log::new(self.bridge, self.config.observe, database.is_some()),
            switch,
            database_required,
            shared: self
                .shared
                .filter(|_| !self.no_database)
                .unwrap_or_default(),
            database,
            give_up_after: self.give_up_after,
            reconciler: Reconciler::new(self.config, watch),
            store,
            mailbox,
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
