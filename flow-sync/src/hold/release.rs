//! The steps that end a hold, from wherever an earlier process has left off.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use tokio::time::{Instant, sleep, timeout};

use super::database::Database;
use super::mark::Mark;
use super::vswitchd::Vswitchd;
use super::{ATTEMPTS, SWITCH_PATIENCE, Switch, daemons};

/// A switch that is busy must not put off the release.
const COUNT_PATIENCE: Duration = Duration::from_millis(100);
const LOCK: &str = "flow-sync.hold.lock";
/// A process that has the lock for longer than this has stalled.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
const LOCK_RETRY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub(super) enum Demotion {
    Needless,
    /// Of this many controllers.
    Done(usize),
    NoSwitch,
}

/// Takes whatever steps are left, until the mark is gone. Returns nothing if another process took all.
pub(super) async fn release(
    switch: &Switch,
    database: &mut Database,
    may_demote: bool,
) -> Result<Option<Demotion>> {
    let mut demotion = None;
    if database.settings().mark.is_none() {
        return Ok(demotion);
    }
    let _turn = take_turn(switch, database).await?;
    // How many OpenFlow connections there were under the hold, and how many there will be.
    let mut connections = 0..0;
    for _ in 0..ATTEMPTS {
        let mut running = Vswitchd::connect(&switch.run_dir).await;
        // A switch that saw two steps at once would see no demotion at all.
        if running.is_some() && !matches!(database.settings().mark, Some(Mark::Holding { .. })) {
            let _ = timeout(SWITCH_PATIENCE, database.applied()).await;
        }
        let settings = database.settings();
        let step = match &settings.mark {
            None => return Ok(demotion),
            Some(Mark::Holding {
                keepers,
                may_demote: was_allowed,
            }) => {
                let kept = daemons::with_newcomers(&switch.run_dir, keepers.clone()).await;
                let is_wanted = (may_demote || *was_allowed) && settings.is_flag_set;
                let mut demoted = Vec::from_iter(&settings.primaries);
                demoted.retain(|it| is_wanted && it.is_secure && kept.contains_key(&it.bridge));
                demotion = Some(match &mut running {
                    _ if demoted.is_empty() => Demotion::Needless,
                    Some(vswitchd) => {
                        if let Ok(Ok(count)) = timeout(COUNT_PATIENCE, vswitchd.connections()).await
                        {
                            connections = count..count + settings.primaries.len();
                        }
                        Demotion::Done(demoted.len())
                    }
                    None => {
                        demoted.clear();
                        Demotion::NoSwitch
                    }
                });
                settings.release(&demoted)?
            }
            Some(Mark::Demoted { controllers }) => settings.promote(controllers)?,
            Some(Mark::Reconnecting) => {
                if let Some(vswitchd) = running {
                    let done =
                        timeout(SWITCH_PATIENCE, vswitchd.reconnect(connections.clone())).await;
                    done.unwrap_or_else(|late| Err(late.into())).context(
                        "the flag is cleared and the controllers are put back, but ovs-vswitchd has \
                         not reconnected them; a daemon, or `flow-sync hitless cancel`, tries again",
                    )?;
                }
                settings.unmark()
            }
        };
        database.commit(step).await?;
        demotion.get_or_insert(Demotion::Needless);
    }
    bail!("another program keeps changing the switch's settings")
}

/// Keeps several daemons from each reconnecting the controllers. The release matters more than
/// that, so it goes ahead without the lock if it must.
async fn take_turn(switch: &Switch, database: &mut Database) -> Result<Option<File>> {
    let Ok(file) =
        (File::options().append(true).create(true).mode(0o600)).open(switch.run_dir.join(LOCK))
    else {
        return Ok(None);
    };
    let is_taken =
        || flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
    if is_taken() {
        let deadline = Instant::now() + LOCK_PATIENCE;
        while is_taken() && Instant::now() < deadline {
            sleep(LOCK_RETRY).await;
        }
        *database = Database::connect(&switch.database, Duration::ZERO).await?;
    }
    Ok(Some(file))
}
