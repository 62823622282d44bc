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

mod format;
mod journal;
mod mirror;
mod naming;
mod resources;
mod snapshot;
mod store;
mod watch;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use journal::Dump;
pub(crate) use snapshot::{BridgeId, Inheritance, Memo};
pub use snapshot::{Snapshot, SnapshotError};
pub(crate) use store::Store;
pub(crate) use watch::{Surroundings, Watch};

/// Neutron's agent learns that the switch has restarted by finding this table empty.
const CANARY: (&str, u8) = ("br-int", 23);
const DEFAULT_MAX_AGE: Duration = Duration::from_secs(3600);

/// How to guard a bridge; see [`Builder::guard`](crate::Builder::guard).
#[derive(Clone, Debug)]
#[must_use]
pub struct Guard {
    pub(crate) state_dir: Option<PathBuf>,
    max_age: Duration,
    skipped_tables: BTreeSet<u8>,
    restore_canary: bool,
    expire_unconfirmed: Option<Duration>,
}

impl Default for Guard {
    fn default() -> Self {
        Self {
            state_dir: None,
            max_age: DEFAULT_MAX_AGE,
            skipped_tables: BTreeSet::new(),
            restore_canary: false,
            expire_unconfirmed: None,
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

    /// Restores table 23 of `br-int` too, which hides a restart from Neutron's agent.
    pub fn restore_canary(mut self, restore: bool) -> Self {
        self.restore_canary = restore;
        self
    }

    /// Deletes restored flows that the owner has not written again within this time.
    pub fn expire_unconfirmed(mut self, after: Duration) -> Self {
        self.expire_unconfirmed = Some(after);
        self
    }

    fn skips(&self, bridge: &str, table: u8) -> bool {
        self.skipped_tables.contains(&table) || (bridge, table) == CANARY && !self.restore_canary
    }
}
