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
mod trace;
mod wait;
mod watcher;

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub use cluster::Cluster;
pub use daemon::Daemon;
pub use error::{Error, Result};
pub use namespace::Namespace;
pub use trace::Trace;
pub use wait::wait_until;

use process::Daemons;
use wait::TIMEOUT;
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

    /// Starts a daemon that is not running, and waits until it is ready.
    ///
    /// The switch is ready once its bridges and ports exist. If the database is down or stalled,
    /// that cannot happen yet, and the wait is only for the switch's control socket.
    pub fn launch(&self, daemon: Daemon) -> Result<()> {
        process::launch(self, daemon)
    }

    /// Ends a daemon as `kill -9` does, leaving its sockets behind. Does nothing if it is down.
    pub fn kill(&self, daemon: Daemon) -> Result<()> {
        self.daemons.kill(daemon);
        Ok(())
    }

    /// Asks a daemon to exit cleanly, and waits until it has.
    pub fn stop(&self, daemon: Daemon) -> Result<()> {
        self.resume(daemon)?;
        self.appctl(["-t", daemon.program(), "exit"])?;
        wait_until(&format!("{daemon} to exit"), || {
            !self.daemons.is_running(daemon)
        })
    }

    /// Kills a daemon and launches it again.
    pub fn restart(&self, daemon: Daemon) -> Result<()> {
        self.kill(daemon)?;
        self.launch(daemon)
    }

    /// Freezes a daemon with SIGSTOP. Its sockets stay open, and nothing answers on them.
    pub fn stall(&self, daemon: Daemon) -> Result<()> {
        self.daemons.stall(daemon)
    }

    /// Lets a stalled daemon go on.
    pub fn resume(&self, daemon: Daemon) -> Result<()> {
        self.daemons.resume(daemon)
    }

    /// All that a daemon has logged, across restarts. `ovs-appctl vlog/set` raises the detail.
    ///
    /// A line is in the log before the daemon does anything further.
    pub fn log(&self, daemon: Daemon) -> Result<String> {
        let log = fs::read(self.log_path(daemon))
            .map_err(|cause| Error::io(format!("read the log of {daemon}"), cause))?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    fn log_path(&self, daemon: Daemon) -> PathBuf {
        self.dir().join(format!("{daemon}.log"))
    }

    /// Runs `ovs-vsctl` and returns its output.
    ///
    /// It waits for the switch to act on a change: pass `--no-wait` while the switch is down.
    pub fn vsctl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        tools::run(self.tool("ovs-vsctl").args(args), "")
    }

    /// Runs `ovs-ofctl -O OpenFlow13` and returns its output.
    pub fn ofctl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        self.ofctl_with_input(args, "")
    }

    /// As [`ofctl`](Self::ofctl), with text for the tool to read as the file `-`.
    pub fn ofctl_with_input(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        stdin: &str,
    ) -> Result<String> {
        tools::run(self.ofctl_tool("OpenFlow13").args(args), stdin)
    }

    /// As [`ofctl`](Self::ofctl), over another version of the protocol, such as `OpenFlow10`.
    pub fn ofctl_over(
        &self,
        version: &str,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String> {
        tools::run(self.ofctl_tool(version).args(args), "")
    }

    /// Runs `ovs-appctl` and returns its output. It asks the switch unless `-t` says otherwise.
    pub fn appctl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        tools::run(self.tool("ovs-appctl").args(args), "")
    }

    /// Adds a bridge in secure fail mode, so with no flows.
    ///
    /// Its MAC address follows from its name, so its datapath id stays put as ports come and go.
    pub fn add_bridge(&self, name: &str) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let [a, b, c, d, e, ..] = hasher.finish().to_le_bytes();
        let hwaddr = format!("other_config:hwaddr=02:{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}");
        let configure = ["set", "bridge", name, "fail_mode=secure", &hwaddr];
        self.vsctl(["add-br", name, "--"].into_iter().chain(configure))?;
        Ok(())
    }

    /// Adds a dummy port that asks for the OpenFlow port number `ofport`.
    pub fn add_port(&self, bridge: &str, name: &str, ofport: u16) -> Result<()> {
        let request = format!("ofport_request={ofport}");
        let add = ["add-port", bridge, name, "--"];
        let configure = ["set", "interface", name, "type=dummy", &request];
        self.vsctl(add.into_iter().chain(configure))?;
        Ok(())
    }

    /// A bridge's flows as `ovs-ofctl` prints them: sorted, with port numbers and no statistics.
    pub fn dump_flows(&self, bridge: &str) -> Result<Vec<String>> {
        let dump = self.ofctl(["--no-stats", "--no-names", "dump-flows", bridge])?;
        let mut flows: Vec<_> = dump.lines().map(|line| line.trim().to_owned()).collect();
        flows.sort_unstable();
        Ok(flows)
    }

    /// Asks what the switch would do with a packet, given as a match such as `in_port=tap1,tcp`.
    ///
    /// Nothing is sent. After a `ct` action, the packet counts as the first of a new connection.
    pub fn trace(&self, bridge: &str, packet: &str) -> Result<Trace> {
        let text = self.appctl(["ofproto/trace", bridge, packet])?;
        Ok(Trace::new(text, &self.appctl(["dpctl/show"])?))
    }

    fn ofctl_tool(&self, version: &str) -> Command {
        let mut command = self.tool("ovs-ofctl");
        command.args(["-O", version]);
        command
    }

    /// A tool that gives up on a daemon that never answers.
    fn tool(&self, program: &str) -> Command {
        let mut command = self.command(program);
        command.arg(format!("--timeout={}", TIMEOUT.as_secs()));
        command
    }
}
