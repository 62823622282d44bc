//! The flags of the verbs that read a bridge's history.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::Args;
use flow_programmer::history::{Filter, Point};
use flow_programmer::{Builder, CookieRange};

use super::{Once, Switch, Wait, duration};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "History in the state folder")]
pub struct KeepHistory {
    /// Keep revisions for this long
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = duration)]
    keep_history: Duration,
    /// Thin them once they take this much, or four times the bridge if that is more
    #[arg(long, value_name = "MIB", default_value = "64", value_parser = clap::value_parser!(u32).range(1..))]
    history_size: u32,
}

impl KeepHistory {
    pub fn configure(&self, builder: Builder) -> Builder {
        builder.keep_history(self.keep_history, u64::from(self.history_size) << 20)
    }
}

#[derive(Debug, Args)]
pub struct History {
    /// The bridge's name, or the connection string that the daemon was given
    pub bridge: String,
    /// The folder that host, guard, run or apply was given
    #[arg(long, value_name = "DIR")]
    pub state_dir: PathBuf,
    /// Only the revisions after this one: its number, an age such as 10m, or a time in UTC
    #[arg(long, value_name = "REVISION", value_parser = point)]
    pub since: Option<Point>,
    /// Only this revision, with all of its changes
    #[arg(long, value_name = "REVISION", value_parser = point, conflicts_with = "since")]
    pub at: Option<Point>,
    /// Show only the changes to this table
    #[arg(long, help_heading = NARROW)]
    table: Option<u8>,
    /// Show only the changes to flows with this cookie
    #[arg(long, value_name = "VALUE[/MASK]", help_heading = NARROW)]
    cookie: Option<CookieRange>,
    /// Show only the changes to what uses this port, by name or number
    #[arg(long, help_heading = NARROW)]
    port: Option<String>,
    /// Show only the changes to flows that match at least this, as for ovs-ofctl dump-flows
    #[arg(long = "match", value_name = "MATCH", value_parser = matching, help_heading = NARROW)]
    matching: Option<Filter>,
}

const NARROW: &str = "When did this flow go";

impl History {
    pub fn filter(&self) -> Filter {
        let filter = self.matching.clone().unwrap_or_default();
        (filter.table(self.table).cookies(self.cookie)).port(self.port.as_deref())
    }
}

#[derive(Debug, Args)]
pub struct Rollback {
    #[command(flatten)]
    pub switch: Switch,
    /// The folder that host, guard or apply was given
    #[arg(long, value_name = "DIR")]
    pub state_dir: PathBuf,
    /// The revision: its number, an age such as 10m, or a time in UTC
    #[arg(long, value_name = "REVISION", value_parser = point)]
    pub to: Point,
    /// Only add what the bridge lacks, and leave what its owner has written since
    #[arg(long)]
    pub add_only: bool,
    /// Show the diff, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Allow a revision from before the last reboot, whose VLANs may be other tenants' by now
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Debug, Args)]
#[command(
    override_usage = "flow-sync diff [OPTIONS] <BRIDGE> <FILE>...
       flow-sync diff <BRIDGE> --state-dir <DIR> --since <REVISION>
       flow-sync diff --from <FILE> <FILE>...",
    mut_arg("paths", |paths| paths.required(false).required_unless_present_any(["since", "from"]))
)]
pub struct Diff {
    /// Show what has changed from this revision to the latest: its number, an age such as 10m, or a time in UTC
    #[arg(long, value_name = "REVISION", value_parser = point, requires = "state_dir")]
    #[arg(conflicts_with_all = ["paths", "from", "cookie", "exclusive"])]
    pub since: Option<Point>,
    /// Compare this file or folder with the other files, with no switch; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["state_dir", "db"])]
    pub from: Vec<PathBuf>,
    #[command(flatten)]
    pub once: Once,
}

impl Diff {
    /// With `--from` there is no bridge, so the first argument is a file too.
    pub fn new_files(&self) -> Vec<PathBuf> {
        let first = PathBuf::from(&self.once.switch.bridge);
        [&[first], &self.once.files.paths[..]].concat()
    }
}

/// A bare number is a revision, and not seconds as it is elsewhere.
pub(super) fn point(text: &str) -> Result<Point, &'static str> {
    let age = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    let time = || humantime::parse_rfc3339_weak(text).ok().map(end_of_second);
    (text.parse().ok().map(Point::Number))
        .or_else(|| age().or_else(time).map(Point::Time))
        .ok_or("expected a revision's number, an age such as 10m, or a time such as 2027-01-31T09:30:00Z")
}

/// Times are printed in whole seconds, and one that is pasted should mean its own revision.
fn end_of_second(time: SystemTime) -> SystemTime {
    time + Duration::from_millis(999)
}

fn matching(text: &str) -> Result<Filter, String> {
    Filter::matching(text).map_err(|error| match error.help() {
        Some(help) => format!("{}; {help}", error.message()),
        None => error.message().to_owned(),
    })
}
