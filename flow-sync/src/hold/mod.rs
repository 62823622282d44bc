//! Holds `flow-restore-wait` while the daemons restore a switch that has just started.
//!
//! The kernel's flows outlive ovs-vswitchd, and a new one keeps them for as long as that flag is set.
//! It serves no new flow meanwhile, so a hold must never be left behind. All that it takes to end
//! one is in the database, and any process may do that at any step:
//!
//! 1. [`begin`] sets the flag, with our mark.
//! 2. [`end`] waits for the daemons, and clears both. If it has to demote controllers, it leaves a
//!    mark that says how they were.
//! 3. Once the switch has acted on that, it puts the controllers back.
//! 4. Once it has acted on that too, it has the bridges reconnect, and clears the mark.

mod daemons;
mod database;
mod mark;
mod release;
mod settings;
mod vswitchd;

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use flow_programmer::Remote;
use flow_programmer::ovsdb_proto::{Replica, Session};
use tokio::time::{Instant, timeout};

use crate::output::counted;
use daemons::Keepers;
use database::Database;
use mark::Mark;
use release::{Demotion, release};
use settings::Settings;
pub use settings::{has_mark, is_flag_set, is_primary, text};

/// How long the switch may take to act on a change.
const SWITCH_PATIENCE: Duration = Duration::from_secs(2);
/// Each transaction fails if another program has changed its rows since they were read.
const ATTEMPTS: usize = 20;

/// Where this host's switch has its sockets and its database.
#[derive(Clone, Debug)]
pub struct Switch {
    run_dir: PathBuf,
    database: Remote,
}

impl Switch {
    pub fn new(run_dir: PathBuf, database: Option<Remote>) -> Self {
        let database = database.unwrap_or_else(|| Remote::unix(run_dir.join("db.sock")));
        Self { run_dir, database }
    }

    pub fn database(&self) -> &Remote {
        &self.database
    }

    pub async fn bridges(&self) -> Result<BTreeSet<String>> {
        let database = Database::connect(&self.database, Duration::ZERO).await?;
        Ok(database.settings().bridges)
    }

    /// Reads the rows that `session` asks for, once.
    pub async fn read<T>(
        &self,
        session: Session,
        patience: Duration,
        reader: impl FnOnce(&Replica) -> T,
    ) -> Result<T> {
        Database::read(&self.database, session, patience, reader).await
    }
}

pub enum Beginning {
    /// For these bridges.
    Held(Vec<String>),
    /// For this reason.
    NotHeld(String),
}

/// Sets the flag, unless a hold would be of no use or would do harm.
pub async fn begin(switch: &Switch, may_demote: bool) -> Result<Beginning> {
    let (keepers, database) = tokio::join!(
        daemons::find_keepers(&switch.run_dir),
        Database::connect(&switch.database, Duration::ZERO)
    );
    let mut database = match (database, &keepers) {
        (Ok(database), _) => database,
        (Err(_), Err(reason)) => return Ok(Beginning::NotHeld(reason.clone())),
        (Err(error), Ok(_)) => return Err(error),
    };
    // A reboot, or a hook that was killed, may have left an earlier hold.
    if keepers.is_err() || !matches!(database.settings().mark, Some(Mark::Holding { .. })) {
        release(switch, &mut database, false).await?;
    }
    let mut keepers = match keepers {
        Ok(keepers) => keepers,
        Err(reason) => return Ok(Beginning::NotHeld(reason)),
    };
    for _ in 0..ATTEMPTS {
        let settings = database.settings();
        keepers.retain(|bridge, _| settings.bridges.contains(bridge));
        if let Some(reason) = objection(&settings, &keepers, may_demote) {
            release(switch, &mut database, false).await?;
            return Ok(Beginning::NotHeld(reason));
        }
        let mark = Mark::Holding {
            keepers: keepers.clone(),
            may_demote,
        };
        if database.commit(settings.hold(&mark)?).await? {
            return Ok(Beginning::Held(keepers.into_keys().collect()));
        }
    }
    bail!("another program keeps changing the switch's settings")
}

fn objection(settings: &Settings, kept: &Keepers, may_demote: bool) -> Option<String> {
    if settings.is_flag_set && settings.mark.is_none() {
        return Some("another program has set flow-restore-wait".to_owned());
    }
    if kept.is_empty() {
        return Some("no daemon keeps a bridge that the switch has".to_owned());
    }
    if let Some(controller) = settings.primaries.first().filter(|_| !may_demote) {
        return Some(format!(
            "bridge {:?} has a primary controller, so the end of a hold would flush its restored \
             flows; pass --demote-controllers to get round that",
            controller.bridge
        ));
    }
    let mut primaries = settings.primaries.iter();
    let standalone = primaries.find(|it| !it.is_secure && kept.contains_key(&it.bridge))?;
    Some(format!(
        "bridge {:?} has a primary controller and would never fail open again if that were \
         demoted; set its fail mode to secure",
        standalone.bridge
    ))
}

/// Ends our hold, if there is one, once the bridges are restored or `patience` has run out.
pub async fn end(switch: &Switch, patience: Duration, may_demote: bool) -> Result<Ending> {
    let start = Instant::now();
    let mut database = Database::connect(&switch.database, patience).await?;
    let settings = database.settings();
    let mut awaited = Keepers::new();
    if let Some(Mark::Holding { keepers, .. }) = &settings.mark
        && settings.is_flag_set
        && !patience.is_zero()
    {
        awaited = daemons::with_newcomers(&switch.run_dir, keepers.clone()).await;
        awaited.retain(|bridge, _| settings.bridges.contains(bridge));
        let restoring = daemons::await_restores(&switch.run_dir, &mut awaited);
        let _ = timeout(patience.saturating_sub(start.elapsed()), restoring).await;
    }
    let waited = start.elapsed();
    let demotion = release(switch, &mut database, may_demote).await?;
    Ok(Ending {
        was_held: demotion.is_some(),
        unrestored: awaited.into_keys().collect(),
        waited,
        demotion: demotion.unwrap_or(Demotion::Needless),
    })
}

#[derive(Debug)]
pub struct Ending {
    pub was_held: bool,
    /// The bridges that were not restored by the deadline.
    pub unrestored: Vec<String>,
    pub waited: Duration,
    demotion: Demotion,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.was_held {
            return f.write_str("found no hold of ours to end");
        }
        write!(f, "ended the hold after {} ms", self.waited.as_millis())?;
        match self.demotion {
            Demotion::Needless => {}
            Demotion::Done(count) => {
                write!(f, ", with {} demoted for a moment", counted(count, "controller"))?;
            }
            Demotion::NoSwitch => f.write_str(
                ", and demoted no controller, as ovs-vswitchd has no control socket in its run folder",
            )?,
        }
        if !self.unrestored.is_empty() {
            write!(f, "; not restored by then: {:?}", self.unrestored)?;
        }
        Ok(())
    }
}
