//! Remembers another program's flows, and puts them back when the switch loses them.
//!
//! The guard is a source of desired state. While the owner's flows are on the switch it only
//! mirrors them, and desires nothing. When they are lost, they become the desired state until
//! they are back.
//!
//! ```
//! use flow_programmer::guard::Guard;
//! use flow_programmer::{Event, Programmer};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let ovs = ovs_sandbox::Sandbox::start()?;
//! # ovs.add_bridge("br-tun")?;
//! # ovs.ofctl(["add-flow", "br-tun", "actions=drop"])?;
//! # let (run_dir, state_dir) = (ovs.dir(), ovs.dir().join("state"));
//! let guard = Guard::new().state_dir(state_dir);
//! let (bridge, driver) = Programmer::builder("br-tun").run_dir(run_dir).guard(guard).build()?;
//! let mut events = bridge.events();
//! tokio::spawn(driver.run());
//!
//! while let Some(event) = events.next().await {
//!     if let Event::Synced(report) = event {
//!         println!("restored {}", report.added());
//! #       if report.added() == 1 { break; }
//! #       ovs.ofctl(["del-flows", "br-tun"])?;
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod flows;
mod follower;
mod gap;
mod identity;
mod journal;
mod labels;
mod mirror;
mod neutron;
mod pacing;
mod registers;
mod reload;
mod resources;
mod rollback;
mod settings;
mod skipped;
mod stale_ports;
mod sweeps;
mod tracker;
mod trust;
mod unsaved;
mod verdict;
mod witness;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ofproto::Flow;

pub(crate) use rollback::{guarded_part, rebind};
pub(crate) use tracker::Tracker;

use crate::bridge::View;
pub use crate::model::Forget;
pub use crate::store::{Snapshot, SnapshotError};
use crate::vswitch::vacant_number;

const DEFAULT_MAX_AGE: Duration = Duration::from_secs(3600);

/// What it means when the owner deletes all flows, as `ovs-ofctl del-flows` does. A flush by the
/// switch itself is always a loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DelFlows {
    /// They are restored. If the owner straight away writes two thirds of them again, it has
    /// reloaded the bridge, and the rest are withdrawn when it has finished.
    #[default]
    Auto,
    /// They are restored, and stay.
    Loss,
    /// They are forgotten.
    Intent,
}

/// How to guard a bridge; see [`Builder::guard`](crate::Builder::guard).
#[derive(Clone, Debug)]
#[must_use]
pub struct Guard {
    state_dir: Option<PathBuf>,
    max_age: Duration,
    skipped_tables: BTreeSet<u8>,
    restore_canary: bool,
    expire_unconfirmed: Option<Duration>,
    del_flows: DelFlows,
    head_start: Duration,
}

impl Default for Guard {
    fn default() -> Self {
        Self {
            state_dir: None,
            max_age: DEFAULT_MAX_AGE,
            skipped_tables: BTreeSet::new(),
            restore_canary: false,
            expire_unconfirmed: None,
            del_flows: DelFlows::default(),
            head_start: Duration::ZERO,
        }
    }
}

impl Guard {
    /// A guard that keeps its mirror in memory only.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also keeps the mirror in this folder, so that it outlasts the process.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(dir.into());
        self
    }

    /// Refuses a mirror that was last known to be right longer ago than this; by default, an hour.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = age;
        self
    }

    /// Neither mirrors nor restores this table.
    pub fn skip_table(mut self, table: u8) -> Self {
        self.skipped_tables.insert(table);
        self
    }

    /// Restores the lone `drop` in table 23 of `br-int` too, which hides a restart from Neutron's agent.
    pub fn restore_canary(mut self, restore: bool) -> Self {
        self.restore_canary = restore;
        self
    }

    /// Deletes restored flows that the owner has not written again within this time.
    pub fn expire_unconfirmed(mut self, after: Duration) -> Self {
        self.expire_unconfirmed = Some(after);
        self
    }

    /// Settles what it means when the owner deletes all flows.
    pub fn del_flows(mut self, meaning: DelFlows) -> Self {
        self.del_flows = meaning;
        self
    }

    /// After a restart or a flush, waits this long before restoring anything. It is for an owner
    /// that adds its groups, meters or TLV mappings again, and fails if it finds them there.
    pub fn head_start(mut self, time: Duration) -> Self {
        self.head_start = time;
        self
    }

    /// What it leaves out, as a history keeps it.
    pub(crate) fn exceptions(&self) -> String {
        serde_json::json!([self.skipped_tables, self.restore_canary]).to_string()
    }

    pub(crate) fn with_exceptions(text: &str) -> Option<Self> {
        let (skipped_tables, restore_canary) = serde_json::from_str(text).ok()?;
        Some(Self {
            skipped_tables,
            restore_canary,
            ..Self::default()
        })
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.state_dir.as_deref()
    }
}

/// Where reports say that restored flows come from.
fn place() -> Arc<str> {
    static PLACE: LazyLock<Arc<str>> = LazyLock::new(|| "the guard's snapshot".into());
    PLACE.clone()
}

/// A few flows, for a warning.
fn examples<'a>(flows: impl Iterator<Item = &'a Flow>, bridge: View<'_>) -> Vec<String> {
    let ports = bridge.ports();
    let is_absent = |label: &Arc<str>| ports.resolve(label).or(vacant_number(label)).is_none();
    // An absent port has no number by which to look its name up.
    let text = |flow: &Flow| match flow.port_names().any(is_absent) {
        true => ports.show_flow(flow),
        false => flow.view().display_with(ports).to_string(),
    };
    let mut examples: Vec<String> = flows.take(5).map(text).collect();
    examples.sort();
    examples
}
