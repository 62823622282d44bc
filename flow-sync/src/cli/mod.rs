//! The command line.

mod doctor;
mod examples;
mod help;
mod history;
mod host;
mod lint;
mod packets;
mod remove_host;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use flow_programmer::history::Point;
use flow_programmer::overlay::DEFAULT_COOKIE;
use flow_programmer::{
    Builder, CookieRange, Programmer, Remote, Tls, TlsError, default_run_dir, guard,
};
use ofproto::{Cookie, Version};

use crate::control::Owner;
use crate::hold;
pub use doctor::Doctor;
pub use history::{Diff, History, KeepHistory, Rollback};
pub use host::{Hitless, Host, Step};
pub use lint::Lint;
pub use packets::Test;
pub use remove_host::RemoveHost;

/// Keeps an Open vSwitch bridge's flows as you want them, through restarts
#[derive(Debug, Parser)]
#[command(name = "flow-sync", version, after_help = examples::MAIN)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object on standard output (run, guard and host: log JSON)
    #[arg(long, global = true)]
    pub json: bool,
    /// Log every connection, every step of a sync and every change
    #[arg(short, long, global = true)]
    verbose: bool,
    /// How to write the log (default: text, or json for run, guard and host with --json)
    #[arg(long, global = true, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
}

impl Cli {
    /// Exits with the help, or with what is wrong, if that is all that the arguments call for.
    pub fn from_arguments() -> Self {
        let mut command = help::with_grouped_verbs(Self::command());
        let parsed = Self::from_arg_matches(&command.get_matches_mut());
        parsed.unwrap_or_else(|error| error.format(&mut command).exit())
    }

    /// A log that blocks on a dead terminal would hold up the undo of `apply --confirm`.
    pub fn is_verbose(&self) -> bool {
        self.verbose && !matches!(&self.command, Command::Apply(it) if it.confirm.is_some())
    }

    pub fn log_format(&self) -> LogFormat {
        let is_daemon = matches!(
            self.command,
            Command::Run(_) | Command::Guard(_) | Command::Host(_)
        );
        match self.log_format {
            Some(format) => format,
            None if is_daemon && self.json => LogFormat::Json,
            None => LogFormat::Text,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Validate files, with no switch
    #[command(after_help = examples::CHECK)]
    Check(Files),
    /// Find mistakes in a valid pipeline, such as flows that no packet can reach
    #[command(after_help = lint::EXAMPLES)]
    Lint(Lint),
    /// Check what the files do to packets, on a private switch
    #[command(after_help = packets::EXAMPLES)]
    Test(Test),
    /// Find what is wrong with this host, or will be after a restart
    #[command(after_help = doctor::EXAMPLES)]
    Doctor(Doctor),
    /// Show what apply would change, what has changed since a revision, or how files differ
    #[command(after_help = examples::DIFF)]
    Diff(Diff),
    /// Make the bridge match the files, once
    #[command(after_help = examples::APPLY)]
    Apply(Apply),
    /// Make the bridge match the files and keep it so; reloads on change and on SIGHUP
    #[command(after_help = examples::RUN)]
    Run(Run),
    /// Remember another program's flows, and put them back when the switch loses them
    #[command(after_help = examples::GUARD)]
    Guard(Guard),
    /// Guard every bridge of this host, or run it from files, in one daemon
    #[command(after_help = examples::HOST)]
    Host(Host),
    /// Hold the datapath's flows while ovs-vswitchd starts, so that no packet is lost
    #[command(after_help = examples::HITLESS)]
    Hitless(Hitless),
    /// Show how a bridge stands, or the whole host, as the running daemons see it
    #[command(after_help = examples::STATUS)]
    Status(BridgeOrHost),
    /// Stop the daemon's repairs, for maintenance
    #[command(after_help = examples::PAUSE)]
    Pause(Control),
    /// Start the daemon's repairs again
    #[command(after_help = examples::PAUSE)]
    Resume(Control),
    /// Have run read its files now and answer as apply would, or have host read its file
    #[command(after_help = examples::RELOAD)]
    Reload(Reload),
    /// Have the guard drop some of what it remembers; the switch stays as it is
    #[command(after_help = examples::FORGET)]
    Forget(Forget),
    /// Take a host that is gone for good out of an overlay's database
    #[command(after_help = remove_host::EXAMPLES)]
    RemoveHost(RemoveHost),
    /// List the bridge's revisions: when it changed, why, and what
    #[command(after_help = examples::HISTORY)]
    History(History),
    /// Put an earlier revision back on the bridge, in one bundle
    #[command(after_help = examples::ROLLBACK)]
    Rollback(Rollback),
    /// Print the flows, groups, meters and TLV map of a bridge, a snapshot or a revision, as a file for apply
    #[command(after_help = examples::DUMP)]
    Dump(Dump),
    /// Print raw OpenFlow messages, as ovs-ofctl ofp-parse does
    #[command(after_help = examples::DECODE)]
    Decode {
        /// The bytes of one direction of a connection, or - for standard input
        file: PathBuf,
    },
    /// Show the outage and its repair, on a private switch
    #[command(after_help = examples::DEMO)]
    Demo,
    /// Print a shell's completion script
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the man page, or write one for each verb too
    #[command(after_help = examples::MAN)]
    Man {
        /// The folder to write them in
        dir: Option<PathBuf>,
    },
}

#[derive(Debug, Args)]
pub struct Control {
    /// The bridge's name, or the connection string that the daemon was given
    pub bridge: String,
    /// Give up on a daemon after this long
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(Debug, Args)]
pub struct BridgeOrHost {
    /// The bridge's name, or the connection string that the daemon was given (default: the whole host)
    bridge: Option<String>,
    /// Give up on a daemon after this long
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub timeout: Duration,
}

impl BridgeOrHost {
    pub fn for_bridge(&self) -> Option<Control> {
        Some(Control {
            bridge: self.bridge.clone()?,
            timeout: self.timeout,
        })
    }
}

#[derive(Debug, Args)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("60s")))]
pub struct Reload {
    #[command(flatten)]
    pub target: BridgeOrHost,
}

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Forget {
    #[command(flatten)]
    pub control: Control,
    /// What it cannot restore, such as the flows of a port that is gone for good
    #[arg(long, group = "what")]
    held: bool,
    /// The restored flows that their owner has not written since; they are not restored again
    #[arg(long, group = "what")]
    unconfirmed: bool,
    /// Everything; it starts again from what the bridge holds
    #[arg(long, group = "what")]
    all: bool,
}

impl Forget {
    pub fn what(&self) -> guard::Forget {
        match (self.held, self.unconfirmed) {
            (true, _) => guard::Forget::Held,
            (_, true) => guard::Forget::Unconfirmed,
            _ => guard::Forget::All,
        }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Prometheus metrics")]
pub struct Metrics {
    /// Serve them at /metrics on this address; a port alone means 127.0.0.1
    #[arg(long, value_name = "[IP:]PORT", value_parser = address)]
    pub metrics_listen: Option<SocketAddr>,
    /// Keep them in this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    pub metrics_file: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Files {
    /// Flow files, overlay files (.json or .toml), folders of them, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Args)]
pub struct Switch {
    /// A bridge in $OVS_RUNDIR; or unix:PATH, tcp:HOST:PORT or ssl:HOST:PORT; or, to let the switch connect, punix:PATH, ptcp:PORT:IP or pssl:PORT:IP
    pub bridge: String,
    /// The switch's database (default: db.sock beside the bridge's socket)
    #[arg(long, value_name = "REMOTE")]
    db: Option<Remote>,
    /// Use no database: take port names from OpenFlow
    #[arg(long, conflicts_with = "db")]
    no_db: bool,
    /// Refuse a switch with any other datapath id (default when listening: that of the first switch)
    #[arg(long, value_name = "HEX", value_parser = datapath_id)]
    datapath_id: Option<u64>,
    /// The versions of OpenFlow to offer, such as OpenFlow10,OpenFlow13 (default: all; the highest in common is used)
    #[arg(short = 'O', long, value_name = "LIST", value_parser = protocols)]
    protocols: Option<Protocols>,
    #[command(flatten)]
    keys: Keys,
}

#[derive(Clone, Debug, Args)]
pub struct Keys {
    /// Our private key, for ssl: and pssl:
    #[arg(short, long, value_name = "FILE", requires_all = ["certificate", "ca_cert"])]
    private_key: Option<PathBuf>,
    /// The certificate for that key
    #[arg(short, long, value_name = "FILE", requires = "private_key")]
    certificate: Option<PathBuf>,
    /// The certificate of the CA that signed the peers' certificates
    #[arg(short = 'C', long, value_name = "FILE", requires = "private_key")]
    ca_cert: Option<PathBuf>,
}

#[derive(Clone, Debug)]
struct Protocols(Vec<Version>);

impl Switch {
    pub fn builder(&self, tls: Option<&Tls>) -> Builder {
        let mut builder = Programmer::builder(&self.bridge)
            .no_database(self.no_db)
            .leave_agents_ports();
        if let Some(database) = &self.db {
            builder = builder.database(database.clone());
        }
        if let Some(id) = self.datapath_id {
            builder = builder.datapath_id(id);
        }
        if let Some(Protocols(versions)) = &self.protocols {
            builder = builder.protocols(versions.iter().copied());
        }
        if let Some(tls) = tls {
            builder = builder.tls(tls);
        }
        builder
    }

    /// The switch, if it is on this host and its database is used.
    pub fn local_switch(&self, tls: Option<&Tls>) -> Option<hold::Switch> {
        let bridge = Remote::for_bridge(&self.bridge).ok()?;
        let run_dir = Path::new(".").join(bridge.unix_path()?.parent()?);
        let database = match (self.db.clone(), tls) {
            (Some(database), Some(tls)) => Some(database.with_tls(tls)),
            (database, _) => database,
        };
        (!self.no_db).then(|| hold::Switch::new(run_dir, database))
    }

    /// The same flags for another bridge of this switch.
    pub fn sibling(&self, bridge: &str) -> Self {
        Self {
            bridge: bridge.to_owned(),
            datapath_id: None,
            ..self.clone()
        }
    }

    /// The database in which the bridge can be made, or what is lacking for that.
    pub fn named_bridge(&self, tls: Option<&Tls>) -> Result<Remote, &'static str> {
        if self.bridge.contains([':', '/']) {
            return Err("makes the tunnel bridge, so give that by its name, and run on its host");
        } else if self.no_db {
            return Err("needs the switch's database, so leave out --no-db");
        }
        let database =
            (self.db.clone()).unwrap_or_else(|| Remote::unix(default_run_dir().join("db.sock")));
        Ok(match tls {
            Some(tls) => database.with_tls(tls),
            None => database,
        })
    }

    pub fn tls(&self) -> Result<Option<Tls>, TlsError> {
        self.keys.tls()
    }
}

impl Keys {
    /// Reads the keys, if the flags name any.
    pub fn tls(&self) -> Result<Option<Tls>, TlsError> {
        match (&self.private_key, &self.certificate, &self.ca_cert) {
            (Some(key), Some(certificate), Some(ca)) => {
                Tls::from_files(key, certificate, ca).map(Some)
            }
            _ => Ok(None),
        }
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Ownership (by default, only the flows in the files) and limits")]
pub struct Ownership {
    /// Own this cookie or VALUE/MASK range: delete extra flows in it, and give VALUE to flows with no cookie
    #[arg(long, value_name = "VALUE[/MASK]")]
    cookie: Option<CookieRange>,
    /// Own the whole bridge, as ovs-ofctl replace-flows does
    #[arg(long)]
    exclusive: bool,
    /// Remember what is installed in this folder, and delete what has left the files since; run falls back on it if the files do not load
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Let empty files delete what is owned
    #[arg(long)]
    pub allow_empty: bool,
    /// Refuse a plan with more deletions than this
    #[arg(long, value_name = "N")]
    max_deletes: Option<usize>,
    /// Refuse the whole change if any flow would be held
    #[arg(long)]
    strict: bool,
}

impl Ownership {
    /// The cookie that overlays give their flows, and own.
    pub fn overlay_cookie(&self) -> Cookie {
        self.cookie.map_or(DEFAULT_COOKIE, CookieRange::value)
    }

    pub fn owner(&self) -> Owner {
        if self.exclusive {
            return Owner::Exclusive;
        }
        self.cookie.map_or(Owner::Files, Owner::Cookies)
    }

    pub fn configure(&self, mut builder: Builder) -> Builder {
        if let Some(range) = self.cookie {
            builder = builder.owner(range);
        }
        if let Some(limit) = self.max_deletes {
            builder = builder.max_deletes(limit);
        }
        if let Some(dir) = &self.state_dir {
            builder = builder.state_dir(dir);
        }
        builder
            .strict(self.strict)
            .exclusive(self.exclusive)
            .allow_empty(self.allow_empty)
    }
}

#[derive(Debug, Args)]
pub struct Wait {
    /// Give up on the switch after this long
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(Clone, Debug, Args)]
pub struct Restart {
    /// After the switch starts, wait this long at most for another program to clear flow-restore-wait
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub restore_wait: Duration,
}

#[derive(Debug, Args)]
pub struct Once {
    #[command(flatten)]
    pub switch: Switch,
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub wait: Wait,
    #[command(flatten)]
    pub ownership: Ownership,
}

#[derive(Debug, Args)]
pub struct Apply {
    /// Ask on standard input, and undo the change unless the answer is yes within this time
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub confirm: Option<Duration>,
    #[command(flatten)]
    pub once: Once,
    #[command(flatten)]
    pub history: KeepHistory,
}

#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub switch: Switch,
    #[command(flatten)]
    pub files: Files,
    /// Report what would be repaired, and write nothing to the switch
    #[arg(long)]
    pub observe: bool,
    /// Compare every flow with the switch this often (default: 60s, or 5s with no flow monitor)
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub audit_interval: Option<Duration>,
    /// Rely on audits alone, as on Open vSwitch before 3.0
    #[arg(long)]
    pub no_monitor: bool,
    #[command(flatten)]
    pub restart: Restart,
    #[command(flatten)]
    pub ownership: Ownership,
    #[command(flatten)]
    pub history: KeepHistory,
    #[command(flatten)]
    pub metrics: Metrics,
}

#[derive(Debug, Args)]
pub struct Guard {
    #[command(flatten)]
    pub switch: Switch,
    /// The folder for snapshots, which several guards may share
    #[arg(long, value_name = "DIR")]
    pub state_dir: PathBuf,
    /// Refuse a snapshot that was last known to be right longer ago than this
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    pub max_age: Duration,
    /// Neither remember nor restore this table; may be repeated
    #[arg(long, value_name = "TABLE", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(0..254))]
    pub skip_table: Vec<u8>,
    /// Restore the lone drop in table 23 of br-int too, which hides a restart from Neutron's agent
    #[arg(long)]
    pub restore_canary: bool,
    /// Delete restored flows that their owner has not written again within this time
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub expire_unconfirmed: Option<Duration>,
    /// What it means when the owner deletes all flows
    #[arg(long, value_name = "MEANING", default_value = "auto")]
    pub del_flows: DelFlows,
    /// After a restart or a flush, give the owner this long before restoring anything
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub head_start: Option<Duration>,
    #[command(flatten)]
    pub restart: Restart,
    /// Report what would be restored, and write nothing to the switch
    #[arg(long)]
    pub observe: bool,
    #[command(flatten)]
    pub history: KeepHistory,
    #[command(flatten)]
    pub metrics: Metrics,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum DelFlows {
    /// Restore them. If the owner writes most of them again at once, withdraw the rest
    Auto,
    /// Restore them, and withdraw nothing
    Loss,
    /// Forget them
    Intent,
}

#[derive(Debug, Args)]
#[command(mut_arg("bridge", |bridge| bridge.help("A bridge, a connection string, or the path of a snapshot")))]
pub struct Dump {
    #[command(flatten)]
    pub switch: Switch,
    /// Print the bridge's latest snapshot in this folder, and leave the switch alone
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Print this revision instead: its number, an age such as 10m, or a time in UTC
    #[arg(long, value_name = "REVISION", requires = "state_dir", value_parser = history::point)]
    pub at: Option<Point>,
    #[command(flatten)]
    pub wait: Wait,
}

/// A bare number is seconds.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let duration = seconds().or_else(|| humantime::parse_duration(text).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a time above zero, such as 500ms, 90s, 10m or 1h")
}

/// A list that is copied from a bridge's settings may name OpenFlow 1.1 and 1.2, which are of no use.
fn protocols(text: &str) -> Result<Protocols, &'static str> {
    let is_unspoken = |name: &str| {
        ["OpenFlow11", "OpenFlow12"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name))
    };
    let names = text
        .split([',', ' '])
        .filter(|it| !it.is_empty() && !is_unspoken(it));
    let versions: Vec<Version> = names
        .map(str::parse)
        .collect::<Result<_, _>>()
        .unwrap_or_default();
    match versions.iter().any(|&it| it >= Version::V1_3) {
        true => Ok(Protocols(versions)),
        false => Err(
            "expected a list such as OpenFlow10,OpenFlow15, with one of OpenFlow13, OpenFlow14 and OpenFlow15",
        ),
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let local = |port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    (text.parse().map(local).or_else(|_| text.parse()))
        .map_err(|_| "expected PORT or IP:PORT, such as 9476, 0.0.0.0:9476 or [::1]:9476")
}

fn datapath_id(text: &str) -> Result<u64, &'static str> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).map_err(
        |_| "expected up to 16 hex digits, as in `ovs-vsctl get bridge BRIDGE datapath_id`",
    )
}
