//! What a programmer has installed, kept for the next process: that deletes what is no longer
//! desired, and can fall back on the rest.

mod history;
mod revision;
mod text;
mod writer;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::database::Database;
use super::files::Files;
use super::history::{Limits, Mark, Note, Recorder, Source};
use super::snapshot::Problem;
use super::{Health, pause_for, unusable};
use crate::model::{CookieRange, Error, Inheritance, Installation};
use revision::{Revision, Sections};
pub(crate) use text::add_line as read_line;
use writer::Writer;

const TAKEN: &str = "another flow-sync keeps this bridge's state there; if that is a `run`, change \
                     its files and use `flow-sync reload`";

/// Where one programmer's state is.
#[derive(Clone, Debug)]
pub(crate) struct StoredState {
    dir: PathBuf,
    files: Files,
    /// The bridge's files in the folder itself, where its history is.
    shared_files: Files,
    cookies: Option<CookieRange>,
    limits: Limits,
}

/// What was installed at one time, for [`StoredState::put_back`].
#[derive(Debug)]
pub(crate) struct SavedState(Sections);

impl StoredState {
    /// Programmers that own different cookies share a bridge, so each has a state of its own.
    pub(crate) fn new(
        dir: &Path,
        bridge: &str,
        cookies: Option<CookieRange>,
        limits: Limits,
    ) -> Self {
        let owner = cookies.map_or(String::new(), |it| format!("-{it}").replace('/', "-"));
        Self {
            dir: dir.to_owned(),
            files: Files::new(&dir.join(format!("installed{owner}")), bridge),
            shared_files: Files::new(dir, bridge),
            cookies,
            limits,
        }
    }

    pub(crate) fn save(&self) -> Result<SavedState, Error> {
        self.load().map(|it| SavedState(it.sections))
    }

    /// Makes `saved` what is installed again. No programmer may have the state meanwhile.
    pub(crate) fn put_back(&self, saved: SavedState) -> Result<(), Error> {
        let _lock = (self.files.claim(TAKEN)).map_err(|it| unusable(&self.dir, it))?;
        let loaded = self.load()?;
        let mut writer = self.writer(loaded.sections, &loaded.sizes);
        writer.history().take_note(Note::Mark(Mark::Rollback));
        writer.replace_all(saved.0);
        (writer.failure()).map_or(Ok(()), |it| Err(unusable(&self.dir, it)))
    }

    fn writer(&self, sections: Sections, sizes: &[usize]) -> Writer {
        let (files, source) = (self.shared_files.clone(), Source::Files(self.cookies));
        let history = Recorder::new(files, source, String::new(), self.limits);
        Writer::new(self.files.clone(), sections, sizes, history)
    }

    /// A store that is damaged counts as empty, and comes with a warning. An earlier revision will
    /// not do, as it could open the network again.
    pub(crate) fn read(&self) -> Result<Inheritance, Error> {
        self.load().map(|it| it.inheritance)
    }

    fn load(&self) -> Result<Loaded, Error> {
        let path = self.files.store();
        match read_store(&path) {
            Ok(loaded) => Ok(loaded),
            Err(problem) if problem.is_absence() => Ok(Loaded::default()),
            Err(Problem::Damaged(how)) => {
                let mut loaded = Loaded::default();
                loaded.inheritance.damage = Some(format!(
                    "{path:?} is damaged ({how}), so what was installed before is unknown; flows \
                     that are no longer desired may be left on the bridge"
                ));
                Ok(loaded)
            }
            Err(problem) => Err(unusable(
                &self.dir,
                format_args!("{path:?}: {}", problem.cause()),
            )),
        }
    }
}

#[derive(Default)]
struct Loaded {
    inheritance: Inheritance,
    sections: Sections,
    /// Those of the revisions that were read.
    sizes: Vec<usize>,
}

fn read_store(path: &Path) -> Result<Loaded, Problem> {
    let mut loaded = Loaded::default();
    // A process that ended just as it made the file has left it empty.
    if path.metadata()?.len() == 0 {
        return Ok(loaded);
    }
    for body in Database::open(path)?.latest_bodies()? {
        loaded.sections.apply(Revision::decode(&body)?);
        loaded.sizes.push(body.len());
    }
    loaded.inheritance.installed = text::read(&loaded.sections)?;
    Ok(loaded)
}

/// What the writer has yet to take.
type Backlog = Arc<Mutex<(Option<Installation>, Vec<Note>)>>;

/// Dropping it waits for the last revision to be written.
#[derive(Debug)]
pub(crate) struct InstalledStore {
    backlog: Backlog,
    /// A message wakes the thread, and the channel's end stops it.
    writer: Option<(mpsc::SyncSender<()>, JoinHandle<()>)>,
    health: Health,
    _lock: Option<File>,
}

impl InstalledStore {
    pub(crate) fn open(state: &StoredState) -> Result<(Self, Inheritance), Error> {
        let _lock = (state.files.claim(TAKEN)).map_err(|it| unusable(&state.dir, it))?;
        let loaded = state.load()?;
        let writer = state.writer(loaded.sections, &loaded.sizes);
        let (backlog, health) = (Backlog::default(), Health::new(&state.dir, None));
        let ((sender, wakes), shared) = (mpsc::sync_channel(1), (backlog.clone(), health.clone()));
        let thread = thread::Builder::new().name("store".to_owned());
        let thread = thread.spawn(move || run(writer, &wakes, &shared.0, &shared.1));
        let store = Self {
            backlog,
            writer: Some((sender, thread.map_err(|it| unusable(&state.dir, it))?)),
            health,
            _lock,
        };
        Ok((store, loaded.inheritance))
    }

    pub(crate) fn health(&self) -> &Health {
        &self.health
    }

    pub(crate) fn keep(&self, installation: Installation) {
        let mut backlog = self.backlog.lock().unwrap_or_else(PoisonError::into_inner);
        backlog.0.get_or_insert_default().follow_with(installation);
        self.wake();
    }

    pub(crate) fn note(&self, note: Note) {
        let mut backlog = self.backlog.lock().unwrap_or_else(PoisonError::into_inner);
        backlog.1.push(note);
        self.wake();
    }

    /// Call this with the backlog locked.
    fn wake(&self) {
        self.health.note_queued();
        self.writer
            .iter()
            .for_each(|(sender, _)| _ = sender.try_send(()));
    }
}

fn run(mut writer: Writer, wakes: &mpsc::Receiver<()>, backlog: &Backlog, health: &Health) {
    let mut is_closed = false;
    while !is_closed {
        let pause = pause_for(writer.history());
        is_closed = wakes.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected);
        let mut backlog = backlog.lock().unwrap_or_else(PoisonError::into_inner);
        let ((news, notes), queued) = (std::mem::take(&mut *backlog), health.queued());
        drop(backlog);
        writer.write(news);
        let history = writer.history();
        notes.into_iter().for_each(|it| history.take_note(it));
        history.advance();
        health.note_done(queued, writer.failure(), None);
    }
}

impl Drop for InstalledStore {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.writer.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
