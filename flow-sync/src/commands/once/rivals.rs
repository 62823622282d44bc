//! Finds out whether a `run` on the same bridge undoes what `apply` has done.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::control::{self, DaemonStatus, SyncState};

/// A daemon that has stalled must not hold up the operator who is working around it.
const PATIENCE: Duration = Duration::from_secs(3);

/// The bridge's `run` daemons, as they stood before the change.
#[derive(Default)]
pub(super) struct Rivals {
    bridge: String,
    before: Vec<DaemonStatus>,
}

impl Rivals {
    pub(super) async fn of(bridge: &str) -> Self {
        Self {
            bridge: bridge.to_owned(),
            before: statuses(bridge).await,
        }
    }

    /// A warning for each daemon that has undone some of the change, or is going to.
    pub(super) async fn undoing(&self) -> Vec<String> {
        if self.before.is_empty() {
            return Vec::new();
        }
        let warning = |after: DaemonStatus| {
            let before = self.before.iter().find(|it| it.pid == after.pid)?;
            let has_undone = after.repairs.last() != before.repairs.last();
            let differs = after.missing > before.missing || after.extra > before.extra;
            let when = match after.state {
                _ if has_undone => "has undone",
                SyncState::Disconnected => return None,
                _ if differs && after.paused => "will, once it is resumed, undo",
                _ if differs => "is undoing",
                _ => return None,
            };
            Some(format!(
                "`flow-sync {}` (pid {}) wants something else on this bridge, and {when} some or \
                 all of this change; edit its files and use `flow-sync reload`, or stop it",
                after.command, after.pid
            ))
        };
        statuses(&self.bridge)
            .await
            .into_iter()
            .filter_map(warning)
            .collect()
    }
}

/// A status follows a round trip to the switch, so it takes in whatever was done before.
async fn statuses(bridge: &str) -> Vec<DaemonStatus> {
    let (deadline, mut last) = (Instant::now() + PATIENCE, Vec::new());
    while let Ok(answers) = timeout_at(deadline, control::ask_writers(bridge)).await {
        last = answers;
        if last.iter().all(|it| it.state != SyncState::Busy) {
            break;
        }
    }
    last
}
