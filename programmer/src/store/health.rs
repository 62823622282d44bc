//! Whether a store's writer is keeping up.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::model::{Error, Problem, ProblemKind, State, Status};

/// A disk that takes longer than this over one write has stalled.
const STALL: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
struct Writes {
    /// How many batches have been handed over, and how many of them dealt with.
    queued: u64,
    done: u64,
    /// Since when the writer has had work and finished none.
    busy_since: Option<Instant>,
    failure: Option<String>,
    /// When a guard's revision on disk was last known to be right.
    verified: Option<Instant>,
}

/// Its clones share one state.
#[derive(Clone, Debug)]
pub(crate) struct Health {
    dir: PathBuf,
    writes: watch::Sender<Writes>,
}

impl Health {
    pub(super) fn new(dir: &Path, verified: Option<Instant>) -> Self {
        let writes = watch::Sender::new(Writes {
            verified,
            ..Writes::default()
        });
        Self {
            dir: dir.to_owned(),
            writes,
        }
    }

    pub(super) fn note_queued(&self) {
        self.writes.send_modify(|it| {
            it.queued += 1;
            it.busy_since.get_or_insert_with(Instant::now);
        });
    }

    /// Call this as the queue is taken, and pass the result to [`Self::note_done`].
    pub(super) fn queued(&self) -> u64 {
        self.writes.borrow().queued
    }

    pub(super) fn note_done(&self, done: u64, failure: Option<String>, verified: Option<Instant>) {
        self.writes.send_modify(|it| {
            (it.done, it.failure, it.verified) = (done, failure, verified.or(it.verified));
            it.busy_since = (it.queued > done).then(Instant::now);
        });
    }

    /// Waits until all that has been handed over so far is on disk.
    pub(crate) async fn saved(&self) -> Result<(), Error> {
        let (queued, mut writes) = (self.queued(), self.writes.subscribe());
        drop(writes.wait_for(|it| it.done >= queued).await);
        self.fault()
            .map_or(Ok(()), |fault| Err(Error::InvalidStateDir(fault)))
    }

    pub(crate) fn amend_status(&self, status: &mut Status) {
        let fault = self.fault();
        status.add_problems(fault.map(|it| Problem::new(ProblemKind::NotSaving, 1, it)));
        let writes = self.writes.borrow();
        status.snapshot_age = writes.verified.map(|at| at.elapsed());
        // Nothing is known of a folder until the first write to it has ended.
        if status.state == State::InSync && writes.done == 0 && writes.queued > 0 {
            status.state = State::Busy;
        }
    }

    fn fault(&self) -> Option<String> {
        let writes = self.writes.borrow();
        let is_stalled = writes.busy_since.is_some_and(|at| at.elapsed() > STALL);
        let cause = (writes.failure.as_deref()).or(is_stalled.then_some("the disk has stalled"))?;
        Some(format!(
            "cannot save in {:?}: {cause}; all that is unsaved is lost when this process ends, so \
             make that a writable folder with some free space",
            self.dir
        ))
    }
}
