//! What is kept on disk: the revisions of a bridge. A thread of its own writes them, so that a slow
//! disk delays no repair.

mod any;
mod body;
mod database;
mod files;
mod format;
mod health;
pub(crate) mod history;
mod installed;
mod load;
mod record;
mod settings;
mod snapshot;
mod writer;

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::model::Error;
pub(crate) use any::AnyStore;
use files::Files;
use format::Clock;
pub(crate) use health::Health;
use history::{GuardFeed, Limits, Note, Recorder, Source};
pub(crate) use installed::{InstalledStore, SavedState, StoredState, read_line};
pub(crate) use settings::{KeptSettings, Setting};
pub(crate) use snapshot::{
    BridgeId, Delta, Item, KnownPort, Record, RecordId, Stored, Whole, contents_of,
};
pub use snapshot::{Snapshot, SnapshotError};
use writer::DiskWriter;

/// With more waiting than this the disk has stalled, and one whole snapshot replaces them all.
const LONGEST_QUEUE: usize = 32;
/// No checkpoints come while the switch is away, but the files may still need writing again.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// What a guard gives the store to write.
#[derive(Debug)]
pub(crate) enum Checkpoint {
    Changes(Box<Delta>),
    /// A revision that has too many changes to list, or is the first.
    Whole(Box<Whole>),
    /// The last revision again, but whole, as [`SaveRequest::wants_copy`] asked.
    Copy(Box<Whole>),
    /// The last revision was still right at this time.
    StillRight(Instant),
}

impl Checkpoint {
    fn is_whole(&self) -> bool {
        matches!(self, Self::Whole(_) | Self::Copy(_))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SaveRequest {
    /// Whether a change must not wait for its turn.
    pub(crate) at_once: bool,
    pub(crate) wants_copy: bool,
}

/// What the two threads tell each other.
#[derive(Debug, Default)]
struct Mail {
    queue: Vec<Checkpoint>,
    /// The history takes these after the queue.
    notes: Vec<Note>,
    /// Whether checkpoints before those in the queue were dropped.
    has_gap: bool,
    closed: bool,
    wants_copy: bool,
}

#[derive(Debug, Default)]
struct Shared {
    mail: Mutex<Mail>,
    news: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, mut writer: DiskWriter, mut history: GuardFeed, health: &Health) {
        loop {
            let is_idle = |it: &mut Mail| it.queue.is_empty() && it.notes.is_empty() && !it.closed;
            let pause = pause_for(history.recorder());
            let woken = (self.news).wait_timeout_while(self.lock(), pause, is_idle);
            let (mut mail, _) = woken.unwrap_or_else(PoisonError::into_inner);
            let queue = std::mem::take(&mut mail.queue);
            let notes = std::mem::take(&mut mail.notes);
            if queue.is_empty() && notes.is_empty() && mail.closed {
                return;
            }
            let (has_gap, queued) = (std::mem::take(&mut mail.has_gap), health.queued());
            drop(mail);
            // A whole snapshot makes up for whatever was dropped before it.
            if has_gap && !matches!(queue.first(), Some(Checkpoint::Whole(_))) {
                history.recorder().note_gap();
            }
            if has_gap {
                writer.note_gap();
            }
            writer.notice_tampering();
            for checkpoint in queue {
                history.take(&checkpoint);
                writer.write(checkpoint);
            }
            let recorder = history.recorder();
            notes.into_iter().for_each(|it| recorder.take_note(it));
            recorder.advance();
            let wants_copy = writer.wants_copy() || recorder.wants_all();
            let mut mail = self.lock();
            health.note_done(queued, writer.failure(), writer.saved());
            mail.wants_copy |= wants_copy && !mail.queue.iter().any(Checkpoint::is_whole);
        }
    }
}

/// Dropping it waits for the last revision to be written.
#[derive(Debug)]
pub(crate) struct Store {
    shared: Arc<Shared>,
    health: Health,
    writer: Option<JoinHandle<()>>,
    _lock: Option<File>,
}

impl Store {
    /// Also returns the bridge's latest revision, if that is from this boot.
    /// The history keeps `settings` with each revision.
    pub(crate) fn open(
        dir: &Path,
        bridge: &str,
        settings: String,
        limits: Limits,
    ) -> Result<(Self, Stored), Error> {
        let unusable = |error: io::Error| unusable(dir, error);
        let files = Files::new(dir, bridge);
        let _lock = files
            .claim("another guard keeps this bridge's snapshots there; stop it first")
            .map_err(unusable)?;
        let stored = load::for_guard(&files, &Clock::read());
        let shared = Arc::<Shared>::default();
        let health = Health::new(dir, stored.snapshot().map(|it| it.verified));
        let (for_writer, reporter) = (shared.clone(), health.clone());
        let thread = thread::Builder::new().name("store".to_owned());
        let writer = thread.spawn(move || {
            let history = Recorder::new(files.clone(), Source::Guard, settings, limits);
            for_writer.run(DiskWriter::new(files), GuardFeed::new(history), &reporter);
        });
        let store = Self {
            shared,
            health,
            writer: Some(writer.map_err(unusable)?),
            _lock,
        };
        Ok((store, stored))
    }

    pub(crate) fn health(&self) -> &Health {
        &self.health
    }

    pub(crate) fn wants_copy(&self) -> bool {
        self.shared.lock().wants_copy
    }

    /// Call this before the last checkpoints, so that the spare copy is left up to date.
    pub(crate) fn ask_for_copy(&self) {
        self.shared.lock().wants_copy = true;
    }

    pub(crate) fn note(&self, note: Note) {
        let mut mail = self.shared.lock();
        mail.notes.push(note);
        self.health.note_queued();
        self.shared.news.notify_one();
    }

    pub(crate) fn keep(&self, checkpoint: Checkpoint) {
        let mut mail = self.shared.lock();
        mail.queue
            .pop_if(|it| matches!(it, Checkpoint::StillRight(_)));
        let replaces = checkpoint.is_whole() && mail.queue.iter().any(Checkpoint::is_whole);
        if replaces || mail.queue.len() >= LONGEST_QUEUE {
            mail.queue.clear();
            mail.has_gap = true;
        }
        mail.wants_copy &= !checkpoint.is_whole();
        mail.queue.push(checkpoint);
        self.health.note_queued();
        self.shared.news.notify_one();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.news.notify_one();
        self.writer.take().map(JoinHandle::join);
    }
}

/// How long a store's thread may sleep.
fn pause_for(history: &Recorder) -> Duration {
    let due = history.deadline();
    let until_due = due.map(|it| it.saturating_duration_since(Instant::now()));
    until_due.map_or(CHECK_INTERVAL, |it| it.min(CHECK_INTERVAL))
}

fn unusable(dir: &Path, error: impl Display) -> Error {
    Error::InvalidStateDir(format!("cannot use {dir:?} as the state folder: {error}"))
}

#[cfg(test)]
mod tests;
