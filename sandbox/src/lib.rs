//! A private, real Open vSwitch for tests, benchmarks and demos.
//!
//! A [`Sandbox`] runs its own `ovsdb-server` and `ovs-vswitchd` in a temporary folder, on the
//! dummy datapath. It needs no privileges and never touches the system's Open vSwitch. Its
//! processes and its folder go when it is dropped, or when its owner dies in any way.
//!
//! ```
//! use ovs_sandbox::{Daemon, Sandbox};
//!
//! let ovs = Sandbox::start()?;
//! ovs.add_bridge("br0")?;
//! ovs.ofctl(["add-flow", "br0", "priority=1,actions=drop"])?;
//! assert_eq!(ovs.dump_flows("br0")?, ["priority=1 actions=drop"]);
//!
//! ovs.restart(Daemon::Switch)?;
//! assert!(ovs.dump_flows("br0")?.is_empty());
//! # Ok::<(), ovs_sandbox::Error>(())
//! ```
//!
//! Every call that can fail gives an [`Error`], most often for a tool that failed, with what it
//! printed. No wait lasts more than a minute.

mod cluster;
mod daemon;
mod error;
mod namespace;
mod process;
mod programs;
mod tools;
mod wait;
mod watcher;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use cluster::Cluster;
pub use daemon::Daemon;
pub use error::{Error, Result};
pub use namespace::Namespace;
pub use wait::wait_until;

use process::Daemons;
use watcher::Watcher;

/// A running private Open vSwitch, with no bridges at first.
#[derive(Debug)]
pub struct Sandbox {
    // Fields drop in order: the daemons are reaped before the watcher removes their folder.
    daemons: Daemons,
    watcher: Watcher,
    search_path: OsString,
    namespace: Option<Namespace>,
}

impl Sandbox {
    /// Starts both daemons on an empty database, and waits until they are ready.
    pub fn start() -> Result<Self> {
        Self::start_with(None)
    }

    /// As [`start`](Self::start), with a switch that uses the real devices of `namespace`.
    ///
    /// Its bridges need `datapath_type=netdev`, and that needs `/dev/net/tun`.
    pub fn start_in(namespace: &Namespace) -> Result<Self> {
        Self::start_with(Some(namespace.clone()))
    }

    /// A folder in which nothing runs yet.
    fn idle(namespace: Option<Namespace>) -> Result<Self> {
        let search_path = programs::search_path();
        programs::require_all(&search_path)?;
        Ok(Self {
            daemons: Daemons::default(),
            watcher: Watcher::start(&search_path)?,
            search_path,
            namespace,
        })
    }

    fn start_with(namespace: Option<Namespace>) -> Result<Self> {
        let sandbox = Self::idle(namespace)?;
        tools::run(sandbox.command("ovsdb-tool").arg("create"), "")?;
        sandbox.launch(Daemon::Database)?;
        sandbox.vsctl(["--no-wait", "init"])?;
        sandbox.launch(Daemon::Switch)?;
        Ok(sandbox)
    }

    /// The folder that holds the sockets, the database and the logs: the `OVS_RUNDIR`.
    ///
    /// It is in `TMPDIR`, or in `/tmp` if that would leave no room for a Unix socket's path.
    pub fn dir(&self) -> &Path {
        self.watcher.dir()
    }

    /// The Unix socket on which `ovsdb-server` listens.
    pub fn db_socket(&self) -> PathBuf {
        self.dir().join("db.sock")
    }

    /// The Unix socket on which a bridge speaks OpenFlow.
    pub fn mgmt_socket(&self, bridge: &str) -> PathBuf {
        self.dir().join(format!("{bridge}.mgmt"))
    }

    /// A command whose `OVS_*` variables lead to this sandbox and nowhere else.
    ///
    /// The process is killed when the sandbox goes. It runs in the sandbox's process group, so it
    /// cannot read the terminal, and its standard input is empty unless the caller sets one.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"OVS_") {
                command.env_remove(name);
            }
        }
        for name in ["OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR", "OVS_SYSCONFDIR"] {
            command.env(name, self.dir());
        }
        command
            .env("OVS_SYSLOG_METHOD", "null")
            .env("PATH", &self.search_path)
            .stdin(Stdio::null());
        self.watcher.adopt(&mut command);
        command
    }
}
