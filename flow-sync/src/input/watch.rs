//! Notices when the files have changed and their writers are done.
//!
//! File events only say when to look, and which files are open for writing. Whether anything has
//! changed is decided by the files' metadata. The events are taken raw, because a debouncer
//! delays and merges them, and so hides that a file is still being written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::{Fingerprint, paths};

/// Lets a tool that writes several files, or one in several steps, finish.
const QUIET_PERIOD: Duration = Duration::from_millis(100);
/// Catches what file events miss: network file systems, swapped folders and swapped symlinks.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// A file can change with no close to follow, so SIGHUP gives up on a writer that is this idle.
const WRITER_TIMEOUT: Duration = Duration::from_secs(30);
/// More files than this are not examined on every event, so a change takes two quiet periods.
const FEW_FILES: usize = 64;

/// What is shared with the thread that receives file events.
#[derive(Default)]
struct Activity {
    /// The arguments and their files, under the names that events use.
    watched: BTreeSet<PathBuf>,
    /// The files that have been written and not yet closed, with the time of the last write.
    being_written: BTreeMap<PathBuf, Instant>,
}

impl Activity {
    /// Returns whether the event may have changed one of our files.
    fn record(&mut self, event: Event) -> bool {
        // Events were lost, perhaps a close among them.
        let mut is_relevant = event.need_rescan();
        if is_relevant {
            self.being_written.clear();
        }
        for path in event.paths {
            let in_folder = path.parent().is_some_and(|it| self.watched.contains(it));
            if !(self.watched.contains(&path) || in_folder && !paths::is_ignored(&path)) {
                continue;
            }
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => {
                    self.being_written.insert(path, Instant::now());
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Modify(ModifyKind::Name(_))
                | EventKind::Remove(_) => {
                    self.being_written.remove(&path);
                }
                EventKind::Access(_) => continue,
                _ => {}
            }
            is_relevant = true;
        }
        is_relevant
    }
}

/// Who has the files open for writing.
#[derive(Clone)]
pub struct Writers(watch::Receiver<Activity>);

impl Writers {
    /// The name of a file that has been written and not yet closed.
    pub fn open_file(&self) -> Option<String> {
        self.0
            .borrow()
            .being_written
            .keys()
            .next()
            .map(|it| paths::name(it))
    }
}

pub struct Watcher {
    arguments: Arc<[PathBuf]>,
    notifier: Arc<Mutex<Option<RecommendedWatcher>>>,
    activity: watch::Sender<Activity>,
    events: watch::Receiver<Activity>,
    loaded: Fingerprint,
    /// The files as they were last seen, if that may differ from `loaded`.
    last_seen: Option<Fingerprint>,
    next_check: Instant,
    /// The look at the files that is under way.
    check: Option<JoinHandle<Fingerprint>>,
    polls: usize,
    /// Whether there has been an event or a request since the last look.
    is_alerted: bool,
    reload_requested: bool,
    warned: bool,
}

impl Watcher {
    pub fn new(arguments: &[PathBuf]) -> Self {
        let (activity, events) = watch::channel(Activity::default());
        let sender = activity.clone();
        let notifier = notify::recommended_watcher(move |event: notify::Result<Event>| {
            sender.send_if_modified(|activity| event.is_ok_and(|event| activity.record(event)));
        });
        if let Err(error) = &notifier {
            warn!("no file events, so changes take longer to notice: {error}");
        }
        Self {
            arguments: arguments.into(),
            notifier: Arc::new(Mutex::new(notifier.ok())),
            activity,
            events,
            loaded: Fingerprint::default(),
            last_seen: None,
            next_check: Instant::now() + POLL_INTERVAL,
            check: None,
            polls: 0,
            is_alerted: false,
            reload_requested: false,
            warned: false,
        }
    }

    /// Call this just before reading the files, the first time too.
    pub fn mark_loaded(&mut self) {
        self.loaded = self.survey()();
    }

    /// The same off this thread, as many files take long.
    pub async fn mark_loaded_aside(&mut self) {
        self.loaded = spawn_blocking(self.survey()).await.unwrap_or_default();
    }

    /// Returns the work of listing the files, and of watching their folders.
    fn survey(&mut self) -> impl FnOnce() -> Fingerprint + use<> {
        (self.last_seen, self.check) = (None, None);
        (self.reload_requested, self.warned) = (false, false);
        let (arguments, activity) = (self.arguments.clone(), self.activity.clone());
        let notifier = self.notifier.clone();
        move || {
            let loaded = Fingerprint::of(arguments.clone());
            let paths = arguments.iter().chain(loaded.files());
            let watched: BTreeSet<PathBuf> = paths.flat_map(|path| aliases(path)).collect();
            let folders: BTreeSet<PathBuf> = watched.iter().map(|path| folder_of(path)).collect();
            activity.send_if_modified(|activity| {
                activity.watched = watched;
                false
            });
            if let Ok(Some(notifier)) = notifier.lock().as_deref_mut() {
                for folder in folders {
                    // A folder that cannot be watched is still polled.
                    let _ = notifier.watch(&folder, RecursiveMode::NonRecursive);
                }
            }
            loaded
        }
    }

    /// Makes [`Self::changed`] return even if the files look the same, once no writer has them open.
    pub fn request_reload(&mut self) {
        self.activity.send_if_modified(|activity| {
            let writers = &mut activity.being_written;
            writers.retain(|_, written| written.elapsed() < WRITER_TIMEOUT);
            false
        });
        (self.reload_requested, self.is_alerted) = (true, true);
        self.next_check = Instant::now();
    }

    pub fn is_reload_requested(&self) -> bool {
        self.reload_requested
    }

    pub fn loaded(&self) -> Fingerprint {
        self.loaded.clone()
    }

    pub fn writers(&self) -> Writers {
        Writers(self.events.clone())
    }

    /// Whether the files differ from when they were last marked as loaded.
    pub async fn is_stale(&self) -> bool {
        let loaded = self.loaded.clone();
        let changed = spawn_blocking(move || loaded.changed_file()).await;
        changed.is_ok_and(|name| name.is_some())
    }

    /// Waits until the files are worth reading again. Cancelling it loses nothing.
    pub async fn changed(&mut self) {
        loop {
            if let Some(check) = &mut self.check {
                let current = check.await.unwrap_or_default();
                self.check = None;
                if self.is_due(current) && !self.has_writer() {
                    return;
                }
            } else if (timeout_at(self.next_check, self.events.changed()).await).is_ok() {
                let is_few = |it: &Fingerprint| it.files().len() <= FEW_FILES;
                let is_first = !self.is_alerted;
                let is_few = self
                    .last_seen
                    .as_ref()
                    .map_or(is_first && is_few(&self.loaded), is_few);
                self.last_seen = is_few.then(|| Fingerprint::of(self.arguments.clone()));
                self.next_check = Instant::now() + QUIET_PERIOD;
                self.is_alerted = true;
            } else {
                self.start_check();
            }
        }
    }

    /// With many files this takes long, so it is done off the driver's thread. Unless something
    /// points to a change, it looks at only some of them.
    fn start_check(&mut self) {
        let is_routine = !std::mem::take(&mut self.is_alerted) && self.last_seen.is_none();
        self.next_check = Instant::now() + POLL_INTERVAL;
        self.polls += 1;
        let (arguments, loaded, turn) = (self.arguments.clone(), self.loaded.clone(), self.polls);
        self.check = Some(spawn_blocking(move || {
            match is_routine && loaded.passes_sample(turn) {
                true => loaded,
                false => Fingerprint::of(arguments),
            }
        }));
    }

    /// Whether the files have changed and then stood still, or else a reload was requested.
    fn is_due(&mut self, current: Fingerprint) -> bool {
        if current == self.loaded {
            (self.loaded, self.last_seen) = (current, None);
            return self.reload_requested;
        }
        if self.last_seen.as_ref() == Some(&current) {
            return true;
        }
        self.last_seen = Some(current);
        self.next_check = Instant::now() + QUIET_PERIOD;
        false
    }

    /// Whether a file is still open for writing. The first time, it also says so in the log.
    fn has_writer(&mut self) -> bool {
        let Some(name) = self.writers().open_file() else {
            return false;
        };
        if !self.warned {
            warn!("keeping the last good state while {name} is still open for writing");
            self.warned = true;
        }
        true
    }
}

/// A file is watched through its folder, so that the watch outlives a rename over the file.
fn folder_of(path: &Path) -> PathBuf {
    match path.parent() {
        Some(parent) if !path.is_dir() => parent.to_owned(),
        _ => path.to_owned(),
    }
}

/// The path's own directory entry, and what it links to.
fn aliases(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entry = std::path::absolute(path)
        .ok()
        .and_then(|path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
    entry.into_iter().chain(path.canonicalize().ok())
}
