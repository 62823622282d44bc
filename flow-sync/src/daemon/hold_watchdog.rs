//! Ends a hold that its hook has left behind, as one that is killed does.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use anyhow::Result;
use flow_programmer::{ProblemKind, State};
use tokio::time::sleep;
use tracing::{error, warn};

use super::history::History;
use super::state::Daemon;
use crate::hold::{self, Switch};

/// The hook has had twice its usual time by then.
const GRACE: Duration = Duration::from_secs(10);
/// How much longer a restore that is still under way may take.
const DEADLINE: Duration = Duration::from_secs(20);

pub(super) async fn run(daemon: &Daemon, switch: Option<Switch>) -> Result<Infallible> {
    let Some(switch) = switch.filter(|_| !daemon.role().observes()) else {
        return pending().await;
    };
    let mut history = daemon.history();
    let mut checked = 0;
    loop {
        let is_unchecked = |it: &History| it.is_connected && it.hold_signs != checked;
        let signs = history.wait_for(is_unchecked).await?.hold_signs;
        tokio::select! {
            () = sleep(GRACE) => {}
            _ = history.wait_for(|it| it.hold_signs != signs || !it.is_connected) => continue,
        }
        let status = daemon.bridge().status().await?;
        // A status that could not be checked lists no problems.
        let is_unknown = matches!(status.state(), State::Busy | State::Incomplete);
        if is_unknown
            || status
                .problems()
                .iter()
                .any(|it| it.kind() == ProblemKind::Hold)
        {
            let bridge = daemon.name();
            match hold::end(&switch, DEADLINE, false).await {
                Ok(ending) if ending.was_held => warn!(
                    bridge,
                    "no hook has ended the hold in {GRACE:?}, so the daemon has ended it"
                ),
                Ok(_) => checked = signs,
                Err(error) => error!(bridge, "cannot end the hold yet: {error:#}"),
            }
        } else {
            checked = signs;
        }
    }
}
