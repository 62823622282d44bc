//! Stores the guard's snapshots on a thread of its own, so that a slow disk delays no repair.

mod files;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::format::{self, Checksum};
use super::snapshot::{Inheritance, Memo, Snapshot};
use files::{Files, clock};

/// What the writer has yet to do. Later news replaces earlier, so a stalled disk costs no memory.
#[derive(Debug, Default)]
struct Inbox {
    snapshot: Option<Box<Snapshot>>,
    verified: Option<Instant>,
    closed: bool,
}

/// Dropping it waits for the last snapshot to be written.
#[derive(Debug)]
pub(crate) struct Store {
    inbox: Arc<(Mutex<Inbox>, Condvar)>,
    writer: Option<JoinHandle<()>>,
    /// When the snapshot on disk was last known to be right.
    saved: watch::Receiver<Option<Instant>>,
    _lock: Option<File>,
}

impl Store {
    /// Also returns the bridge's newest snapshot from this boot.
    pub(crate) fn open(dir: &Path, bridge: &str) -> io::Result<(Self, Inheritance)> {
        let files = Files::new(dir, bridge);
        // A full disk may pass, and is reported when a snapshot is due. A wrong path will not.
        files.create_dir().or_else(|error| {
            if error.kind() == io::ErrorKind::StorageFull {
                Ok(())
            } else {
                Err(error)
            }
        })?;
        let _lock = files.lock()?;
        let inherited = files.load(&clock());
        let inbox = Arc::<(Mutex<Inbox>, Condvar)>::default();
        let (publisher, saved) = watch::channel(inherited.snapshot().map(|it| it.verified));
        let (shared, writer) = (
            inbox.clone(),
            Writer {
                files,
                latest: None,
                stamp: None,
                failing: false,
                saved: publisher,
            },
        );
        let writer = thread::Builder::new()
            .name("snapshots".to_owned())
            .spawn(move || writer.run(&shared))?;
        Ok((
            Self {
                inbox,
                writer: Some(writer),
                saved,
                _lock,
            },
            inherited,
        ))
    }

    pub(crate) fn age(&self) -> Option<Duration> {
        self.saved.borrow().map(|verified| verified.elapsed())
    }

    pub(crate) fn keep(&self, memo: Memo) {
        self.post(|inbox| match memo {
            Memo::Changed(snapshot) => {
                (inbox.verified, inbox.snapshot) = (Some(snapshot.verified), Some(snapshot))
            }
            Memo::StillRight(at) => inbox.verified = Some(at),
        });
    }

    fn post(&self, change: impl FnOnce(&mut Inbox)) {
        change(&mut self.inbox.0.lock().unwrap_or_else(PoisonError::into_inner));
        self.inbox.1.notify_one();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.post(|inbox| inbox.closed = true);
        self.writer.take().map(JoinHandle::join);
    }
}

struct Writer {
    files: Files,
    latest: Option<(BytesMut, Checksum)>,
    /// The file as we left it, if `latest` has been written.
    stamp: Option<[i64; 4]>,
    failing: bool,
    saved: watch::Sender<Option<Instant>>,
}

impl Writer {
    fn run(mut self, (inbox, news): &(Mutex<Inbox>, Condvar)) {
        loop {
            let inbox = inbox.lock().unwrap_or_else(PoisonError::into_inner);
            let inbox = news.wait_while(inbox, |inbox| inbox.verified.is_none() && !inbox.closed);
            let Inbox {
                snapshot,
                verified,
                closed,
            } = std::mem::take(&mut *inbox.unwrap_or_else(PoisonError::into_inner));
            if let Some(verified) = verified {
                let result = self.write(snapshot, verified);
                self.report(result);
            }
            if closed {
                return;
            }
        }
    }

    fn write(&mut self, snapshot: Option<Box<Snapshot>>, verified: Instant) -> io::Result<()> {
        let clock = clock();
        if let Some(snapshot) = snapshot {
            (self.latest, self.stamp) = (None, None);
            self.latest = Some(format::encode(*snapshot, &clock).map_err(io::Error::other)?);
        }
        let Some((bytes, checksum)) = &self.latest else {
            return Ok(());
        };
        if self
            .stamp
            .take_if(|stamp| Some(*stamp) != self.files.stamp())
            .is_some()
        {
            warn!(
                "the snapshot {:?} was damaged or removed; writing it again from memory",
                self.files.generation(0)
            );
        }
        if self.stamp.is_none() {
            self.files.write_snapshot(bytes)?;
            self.stamp = self.files.stamp();
        }
        self.files.write_seen(checksum, clock.millis(verified))?;
        self.saved.send_replace(Some(verified));
        Ok(())
    }

    fn report(&mut self, result: io::Result<()>) {
        match (
            std::mem::replace(&mut self.failing, result.is_err()),
            result,
        ) {
            (false, Err(error)) => error!(
                "cannot save the snapshot in {:?}: {error}; going on from memory",
                self.files.dir
            ),
            (true, Ok(())) => info!("saved the snapshot in {:?} again", self.files.dir),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
