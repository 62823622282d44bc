//! Writes checkpoints to disk, and recovers from a disk that is full or a file that is damaged.
//!
//! The store gets each change. A spare copy in a file of its own gets a whole snapshot now and
//! then, so that damage to the store does not cost everything.

use std::io;
use std::time::{Duration, Instant};

use tracing::{error, info, warn};

use super::Checkpoint;
use super::body::Body;
use super::database::{Database, FEW_CHANGES};
use super::files::{Files, Stamp};
use super::format::{self, Checksum, Clock, Encoded};
use super::snapshot::Problem;

/// On average, the spare copy costs the disk 20 kB a second at most.
const SPARE_PAUSE: Duration = Duration::from_secs(1);
const SPARE_PAUSE_PER_BYTE: Duration = Duration::from_micros(50);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const RETRY_PAUSE_PER_BYTE: Duration = Duration::from_nanos(200);

pub(super) struct DiskWriter {
    files: Files,
    /// The store, and its file as we left it.
    database: Option<(Database, Stamp)>,
    /// The store's last revision, if that is the guard's too. Otherwise no change can follow it.
    latest: Option<Checksum>,
    /// The same for the spare copy.
    spare: Option<(Checksum, Stamp)>,
    whole_bytes: usize,
    /// The size of the changes since the store's last whole snapshot.
    change_bytes: usize,
    /// When the last whole snapshot was written, or tried.
    last_whole: Instant,
    saved: Option<Instant>,
    /// Whether these two have been logged.
    lacks_spare: bool,
    has_made_room: bool,
    /// What went wrong with the checkpoint at hand, and why the store has not been written since.
    failure: Option<String>,
    lasting_failure: Option<String>,
}

impl DiskWriter {
    pub(super) fn new(files: Files) -> Self {
        Self {
            files,
            database: None,
            latest: None,
            spare: None,
            whole_bytes: 0,
            change_bytes: 0,
            last_whole: Instant::now(),
            saved: None,
            lacks_spare: false,
            has_made_room: false,
            failure: None,
            lasting_failure: None,
        }
    }

    /// When the revision on disk was last known to be right.
    pub(super) fn saved(&self) -> Option<Instant> {
        self.saved
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.lasting_failure.clone()
    }

    /// Some checkpoints have been dropped.
    pub(super) fn note_gap(&mut self) {
        self.latest = None;
        self.spare = None;
    }

    pub(super) fn wants_copy(&self) -> bool {
        let is_due = |least: Duration, per_byte: Duration| {
            self.last_whole.elapsed() >= least.max(per_byte * self.whole_bytes as u32)
        };
        if self.latest.is_none() || self.has_many_changes() {
            return is_due(RETRY_PAUSE, RETRY_PAUSE_PER_BYTE);
        }
        self.spare.is_none() && is_due(SPARE_PAUSE, SPARE_PAUSE_PER_BYTE)
    }

    fn has_many_changes(&self) -> bool {
        self.change_bytes > self.whole_bytes.max(FEW_CHANGES)
    }

    pub(super) fn write(&mut self, checkpoint: Checkpoint) {
        let clock = Clock::read();
        let has_both = self.latest.is_some() && self.spare.is_some();
        let needs_copy = !has_both || self.has_many_changes();
        let (verified, encoded, whole) = match checkpoint {
            Checkpoint::StillRight(at) => (at, None, false),
            Checkpoint::Copy(it) if !needs_copy => (it.head.verified, None, false),
            Checkpoint::Copy(it) => (it.head.verified, Some(format::encode(*it, &clock)), true),
            Checkpoint::Whole(it) => {
                self.note_gap();
                (it.head.verified, Some(format::encode(*it, &clock)), true)
            }
            Checkpoint::Changes(it) => {
                self.spare = None;
                let verified = it.written.verified;
                (verified, Some(format::encode_delta(*it, &clock)), false)
            }
        };
        match encoded {
            Some(Ok(encoded)) if whole => self.write_whole(&encoded),
            Some(Ok(encoded)) if self.latest.is_some() => self.append(&encoded, false),
            Some(Err(error)) => {
                self.note_gap();
                self.last_whole = Instant::now();
                self.fail(io::Error::other(error).into());
            }
            _ => {}
        }
        let spare = self.spare.map(|(checksum, _)| checksum);
        let current: Vec<Checksum> = spare.into_iter().chain(self.latest).collect();
        if !current.is_empty() {
            match self.files.write_seen(&current, clock.millis(verified)) {
                Ok(()) => self.saved = Some(verified),
                Err(error) => self.fail(error.into()),
            }
        }
        self.report();
    }

    fn write_whole(&mut self, whole: &Encoded) {
        self.whole_bytes = whole.size();
        if self.latest.is_none() || self.has_many_changes() {
            self.append(whole, true);
        }
        let (spare, result) = (self.files.spare(), self.files.write_spare(whole));
        match &result {
            Ok(stamp) => self.spare = Some((whole.checksum, *stamp)),
            Err(error) if !self.lacks_spare => {
                warn!("cannot update the spare copy {spare:?}: {error}")
            }
            Err(_) => {}
        }
        self.lacks_spare = result.is_err();
        self.last_whole = Instant::now();
    }

    fn append(&mut self, revision: &Encoded, whole: bool) {
        self.latest = None;
        let result = self.take_database().and_then(|database| {
            let path = self.files.store();
            if database.append_making_room(revision, whole)?
                && !std::mem::replace(&mut self.has_made_room, true)
            {
                warn!("the disk is full; deleting the earliest revisions in {path:?} to make room");
            }
            let stamp = database.stamp(&path)?;
            Ok((database, stamp))
        });
        match result {
            Ok(database) => self.database = Some(database),
            Err(problem) => return self.fail(problem),
        }
        self.latest = Some(revision.checksum);
        self.change_bytes = if whole {
            0
        } else {
            self.change_bytes + revision.size()
        };
    }

    fn take_database(&mut self) -> Result<Database, Problem> {
        match self.database.take() {
            Some((database, _)) => Ok(database),
            None => Ok(Database::open_or_replace(&self.files)?.0),
        }
    }

    pub(super) fn notice_tampering(&mut self) {
        let (store, spare) = (self.files.store(), self.files.spare());
        let in_store = (self
            .database
            .take_if(|(_, left)| Some(*left) != Stamp::at(&store)))
        .is_some();
        let in_spare = (self
            .spare
            .take_if(|(_, left)| Some(*left) != Stamp::at(&spare)))
        .is_some();
        if in_store || in_spare {
            let path = if in_store { store } else { spare };
            warn!("the snapshot {path:?} was damaged or removed; writing it again from memory");
            self.note_gap();
        }
    }

    fn fail(&mut self, problem: Problem) {
        self.failure.get_or_insert(problem.cause());
    }

    fn report(&mut self) {
        let dir = self.files.dir();
        match self.failure.take() {
            Some(error) if self.lasting_failure.is_none() => {
                error!("cannot save the snapshot in {dir:?}: {error}; going on from memory");
                self.lasting_failure = Some(error);
            }
            None if self.lasting_failure.is_some() && self.latest.is_some() => {
                info!("saved the snapshot in {dir:?} again");
                self.lasting_failure = None;
            }
            _ => {}
        }
    }
}
