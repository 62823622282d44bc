//! Puts an old revision back on the bridge.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{HistoryError, Mark};
use crate::api::{Builder, Programmer, Revision};
use crate::guard::{Guard, guarded_part, rebind};
use crate::model::{Contents, CookieRange, Error, Forget, Report, State};
use crate::store::Snapshot;
use crate::store::history::RevisionRow;

/// How often a guard is asked whether it has caught up with the switch.
const CATCH_UP_PAUSE: Duration = Duration::from_millis(20);

/// What a guard is told of a rollback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// It is about to be sent.
    Begin,
    /// It is over, and has replaced all that the guard remembered.
    Done,
    /// It is over. It has failed, or concerned only some of the flows.
    End,
}

impl Stage {
    /// Returns once the guard's history has all that happened before. While the switch is away, that
    /// is never.
    pub async fn tell(self, guard: &Programmer) -> Result<(), Error> {
        while matches!(
            guard.status().await?.state(),
            State::Busy | State::Disconnected
        ) {
            tokio::time::sleep(CATCH_UP_PAUSE).await;
        }
        if self == Self::Done {
            guard.forget(Forget::Doubts).await?;
        }
        match self {
            Self::Begin => guard.mark_history(Mark::Rollback).await,
            Self::Done | Self::End => guard.mark_history(Mark::Revision).await,
        }
    }
}

/// A revision that is ready to be put back.
#[derive(Debug)]
pub struct Rollback {
    dir: PathBuf,
    scope: Arc<str>,
    target: Target,
    only_adds: bool,
}

#[derive(Debug)]
enum Target {
    /// It replaces all that the guard would remember both as it was set up then, and as it is now.
    Guarded(Box<[Guard; 2]>, Box<Snapshot>),
    /// It replaces what the state folder says these files installed.
    Installed(Option<CookieRange>, Contents),
}

impl Rollback {
    pub(super) fn of_guard(
        dir: PathBuf,
        [row, latest]: [&RevisionRow; 2],
        snapshot: Snapshot,
    ) -> Result<Self, HistoryError> {
        let number = row.number;
        let refuse = |why: &str| HistoryError(format!("revision {number} {why}"));
        if !snapshot
            .records
            .values()
            .any(|it| it.item.as_flow().is_some())
        {
            return Err(refuse(
                "has no flows, and a guard takes an empty bridge for a loss; choose another",
            ));
        }
        let guards = [row, latest].map(|it| Guard::with_exceptions(&it.settings));
        let [Some(then), Some(now)] = guards else {
            return Err(refuse("is damaged; choose another"));
        };
        Ok(Self::new(
            dir,
            number,
            Target::Guarded(Box::new([then, now]), Box::new(snapshot)),
        ))
    }

    pub(super) fn of_files(
        dir: PathBuf,
        number: u64,
        cookies: Option<CookieRange>,
        contents: Contents,
    ) -> Self {
        Self::new(dir, number, Target::Installed(cookies, contents))
    }

    fn new(dir: PathBuf, number: u64, target: Target) -> Self {
        let scope = format!("revision {number}").into();
        Self {
            dir,
            scope,
            target,
            only_adds: false,
        }
    }

    /// Has it only add what the bridge lacks, and leave all else as it is.
    pub fn only_adding(self) -> Result<Self, HistoryError> {
        let only_adds = true;
        match self.target {
            Target::Guarded(..) => Ok(Self { only_adds, ..self }),
            Target::Installed(..) => Err(HistoryError(format!(
                "{} is of files, which go back whole; leave out --add-only",
                self.scope
            ))),
        }
    }

    /// What a guard is told if it succeeds.
    pub fn success(&self) -> Stage {
        match self.target {
            Target::Guarded(..) if !self.only_adds => Stage::Done,
            _ => Stage::End,
        }
    }

    /// Sets up the programmer for [`run`](Self::run).
    pub fn configure(&self, builder: Builder) -> Builder {
        let builder = keeping_all(builder).allow_empty(true);
        match self.target {
            Target::Guarded(..) => builder.restoring_dumps(),
            Target::Installed(None, _) => builder.state_dir(&self.dir),
            Target::Installed(Some(cookies), _) => builder.state_dir(&self.dir).owner(cookies),
        }
    }

    /// Sets up a guard that only saves what it sees, if the revision is a guard's. It takes the
    /// place of one that is not running, whose snapshot would otherwise undo the rollback.
    pub fn configure_guard(&self, builder: Builder) -> Option<Builder> {
        let Target::Guarded(guards, _) = &self.target else {
            return None;
        };
        let guard = guards[1].clone().state_dir(&self.dir);
        Some(keeping_all(builder).guard(guard).observe(true))
    }

    /// Sends it in one bundle.
    pub async fn run(self, bridge: &Programmer) -> Result<Report, Error> {
        let (contents, holds) = match self.target {
            Target::Guarded(guards, snapshot) => {
                let found = bridge.inspect().await?;
                if !self.only_adds {
                    bridge.take_over(guarded_part(&*guards, &found)).await?;
                }
                rebind(&snapshot, &found, &self.scope, self.only_adds)
            }
            Target::Installed(_, contents) => {
                // A folder that cannot be written must not keep the flows from going back.
                let _ = bridge.mark_history(Mark::Rollback).await;
                (contents, Vec::new())
            }
        };
        let mut transaction = bridge.transaction();
        transaction.all_or_nothing().replace(&self.scope, contents);
        let mut report = put_back(bridge, transaction.submit()?).await?;
        report.counts.held += holds.len();
        report.holds.extend(holds);
        Ok(report)
    }
}

/// Starts the programmer, and waits until each flow also has the form that it was first written in.
pub(super) async fn put_back(bridge: &Programmer, revision: Revision) -> Result<Report, Error> {
    bridge.start();
    let mut report = Arc::unwrap_or_clone(revision.settled().await?);
    // The bundle is in force, so the loss of the switch from here on is no error.
    while let Ok(status) = bridge.status().await {
        if status.state() != State::Busy {
            if status.held() > report.held() {
                (report.counts.held, report.holds) = (status.held(), status.holds().to_vec());
            }
            break;
        }
    }
    Ok(report)
}

/// The daemon may have been told to keep more than the default.
fn keeping_all(builder: Builder) -> Builder {
    builder.keep_history(Duration::MAX, u64::MAX)
}
