//! Notices when the files have changed and their writers are done.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::paths;

/// Lets a tool that writes several files, or one in several steps, finish.
const QUIET_PERIOD: Duration = Duration::from_millis(100);
/// Catches what file events miss: network file systems, swapped folders and swapped symlinks.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// A file can change with no close to follow, so SIGHUP gives up on a writer that is this idle.
const WRITER_PATIENCE: Duration = Duration::from_secs(30);

/// Nothing reads the events while the switch is away at the start.
const EVENT_BACKLOG: usize = 16_384;
/// With more, a change takes two quiet periods to notice.
const FEW_FILES: usize = 64;

/// Each file, with its inode, size and times of change if it exists.
type Fingerprint = Vec<(PathBuf, Option<[i64; 4]>)>;

pub struct Watcher {
    arguments: Vec<PathBuf>,
    /// The arguments, and their files, as events name them.
    targets: BTreeSet<PathBuf>,
    notifier: Option<RecommendedWatcher>,
    events: mpsc::Receiver<Event>,
    lost_events: Arc<AtomicBool>,
    loaded: Fingerprint,
    /// What the files looked like at the last look, if that differs from `loaded`.
    candidate: Option<Fingerprint>,
    /// With the time of the last write.
    being_written: BTreeMap<PathBuf, Instant>,
    requested: bool,
    warned: bool,
    next_look: Instant,
}

impl Watcher {
    pub fn new(arguments: &[PathBuf]) -> Self {
        let (sender, events) = mpsc::channel(EVENT_BACKLOG);
        let lost_events = Arc::new(AtomicBool::new(false));
        let lost = lost_events.clone();
        let notifier = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if let Some(event) = event.ok().filter(|event| !is_read(event))
                && (event.need_rescan() || sender.try_send(event).is_err())
            {
                lost.store(true, Ordering::Relaxed);
            }
        });
        let notifier = notifier
            .inspect_err(|error| warn!("no file events, so changes take longer to notice: {error}"))
            .ok();
        let mut watcher = Self {
            arguments: arguments.to_vec(),
            targets: BTreeSet::new(),
            notifier,
            events,
            lost_events,
            loaded: Fingerprint::new(),
            candidate: None,
            being_written: BTreeMap::new(),
            requested: false,
            warned: false,
            next_look: Instant::now() + POLL_INTERVAL,
        };
        watcher.mark_loaded();
        watcher
    }

    /// Call just before reading the files.
    pub fn mark_loaded(&mut self) {
        self.loaded = self.fingerprint();
        (self.candidate, self.requested, self.warned) = (None, false, false);
        let files = self.loaded.iter().map(|(path, _)| path);
        self.targets = self
            .arguments
            .iter()
            .chain(files)
            .flat_map(|path| aliases(path))
            .collect();
        let folders = self.targets.iter().filter_map(|path| {
            if path.is_dir() {
                Some(path.as_path())
            } else {
                path.parent()
            }
        });
        for folder in folders.collect::<BTreeSet<&Path>>() {
            // A folder that cannot be watched is still polled.
            let _ = self
                .notifier
                .as_mut()
                .map(|notifier| notifier.watch(folder, RecursiveMode::NonRecursive));
        }
    }

    /// Has [`Self::changed`] return even if the files look the same, once no writer has them open.
    pub fn request(&mut self) {
        self.being_written
            .retain(|_, written| written.elapsed() < WRITER_PATIENCE);
        (self.requested, self.next_look) = (true, Instant::now());
    }

    /// Whether the files differ from when they were last marked as loaded.
    pub fn is_stale(&self) -> bool {
        self.fingerprint() != self.loaded
    }

    /// Waits until the files are worth reading again. Cancelling it loses nothing.
    pub async fn changed(&mut self) {
        loop {
            // A lost event may be the close that a write is waiting for. Polling finds the change.
            if self.lost_events.swap(false, Ordering::Relaxed) {
                while self.events.try_recv().is_ok() {}
                self.being_written.clear();
            }
            match timeout_at(self.next_look, self.events.recv()).await {
                Ok(Some(event)) => self.note(&event),
                Ok(None) if Instant::now() < self.next_look => {
                    tokio::time::sleep_until(self.next_look).await
                }
                Ok(None) | Err(_) if self.look() => return,
                Ok(None) | Err(_) => {}
            }
        }
    }

    fn note(&mut self, event: &Event) {
        let in_folder = |path: &Path| {
            !paths::is_ignored(path)
                && path
                    .parent()
                    .is_some_and(|folder| self.targets.contains(folder))
        };
        for path in event
            .paths
            .iter()
            .filter(|path| self.targets.contains(*path) || in_folder(path))
        {
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => {
                    self.being_written.insert(path.clone(), Instant::now())
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Modify(ModifyKind::Name(_))
                | EventKind::Remove(_) => self.being_written.remove(path),
                _ => None,
            };
            // Looking at every file for every event would be quadratic.
            self.candidate = (self.loaded.len() <= FEW_FILES).then(|| self.fingerprint());
            self.next_look = Instant::now() + QUIET_PERIOD;
        }
    }

    /// Whether the files have changed, and then stood still.
    fn look(&mut self) -> bool {
        let current = self.fingerprint();
        let (changed, steady) = (
            current != self.loaded,
            self.candidate.as_ref() == Some(&current),
        );
        self.candidate = changed.then_some(current);
        self.next_look = Instant::now()
            + if changed && !steady {
                QUIET_PERIOD
            } else {
                POLL_INTERVAL
            };
        let due = if changed { steady } else { self.requested };
        let Some(open) = self.being_written.keys().next() else {
            return due;
        };
        if due && !std::mem::replace(&mut self.warned, true) {
            warn!(
                "keeping the last good state while {} is still open for writing",
                paths::name(open)
            );
        }
        false
    }

    fn fingerprint(&self) -> Fingerprint {
        let stamp = |path: PathBuf| {
            let file = fs::metadata(&path).ok().map(|file| {
                [
                    file.ino() as i64,
                    file.size() as i64,
                    file.ctime(),
                    file.ctime_nsec(),
                ]
            });
            (path, file)
        };
        paths::expand(&self.arguments)
            .unwrap_or_default()
            .into_iter()
            .map(stamp)
            .collect()
    }
}

fn is_read(event: &Event) -> bool {
    event.kind.is_access() && event.kind != EventKind::Access(AccessKind::Close(AccessMode::Write))
}

/// The path's own directory entry, and what it links to.
fn aliases(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entry = std::path::absolute(path)
        .ok()
        .and_then(|path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
    entry.into_iter().chain(path.canonicalize().ok())
}
