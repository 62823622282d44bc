//! Reads the host's file at the start and on each change, and holds on to the last good one.

use std::future::pending;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::{fs, io};

use anyhow::{Result, bail};
use tracing::{error, info, warn};

use super::config::Config;
use crate::failure::Failure;
use crate::input::{self, FileEnd, Fingerprint, InputError, Watcher};

/// The copy in the state folder. Its first line says which file it is of.
const LAST_GOOD: &str = "host.last-good";

pub(super) struct ConfigFile {
    state_dir: PathBuf,
    source: Option<(PathBuf, Watcher)>,
    config: Config,
    /// How the last good file ended.
    end: Option<FileEnd>,
    /// Its text, until that is on its way to the state folder.
    unsaved: Option<String>,
    saving: Option<JoinHandle<()>>,
    /// Why the file as it was last read is not in force.
    error: Option<Failure>,
}

impl ConfigFile {
    /// Fails if neither the file nor a copy of it will do.
    pub(super) fn open(path: Option<&Path>, state_dir: &Path) -> Result<Self> {
        let mut file = Self {
            state_dir: state_dir.to_owned(),
            source: None,
            config: Config::default(),
            end: None,
            unsaved: None,
            saving: None,
            error: None,
        };
        let Some(path) = path else {
            return Ok(file);
        };
        let path = std::path::absolute(path)?;
        if input::is_stream(&path) {
            bail!("{path:?} is not a regular file, so it could not be read again");
        }
        let copy = fs::read_to_string(state_dir.join(LAST_GOOD)).unwrap_or_default();
        if let Some(text) = copy.strip_prefix(&heading(&path)) {
            let _ = file.accept(&path, text);
        }
        file.source = Some((path.clone(), Watcher::new(&[path])));
        match file.read() {
            Err(error) if file.end.is_none() => return Err(error),
            Err(error) => file.refuse(&error),
            Ok(()) => {}
        }
        Ok(file)
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    pub(super) fn error(&self) -> Option<&Failure> {
        self.error.as_ref()
    }

    /// The file as it was last read.
    pub(super) fn fingerprint(&self) -> Option<Fingerprint> {
        self.source.as_ref().map(|it| it.1.loaded())
    }

    /// Returns whether there is a file to read.
    pub(super) fn request_reload(&mut self) -> bool {
        self.source
            .as_mut()
            .map(|it| it.1.request_reload())
            .is_some()
    }

    /// Waits for a change, and reads the file. Cancelling it loses nothing.
    pub(super) async fn reloaded(&mut self) {
        let Some((path, watcher)) = &mut self.source else {
            return pending().await;
        };
        watcher.changed().await;
        let path = path.clone();
        match self.read() {
            Ok(()) => info!("reloaded {path:?}"),
            Err(error) => self.refuse(&error),
        }
    }

    fn read(&mut self) -> Result<()> {
        let Some((path, watcher)) = &mut self.source else {
            return Ok(());
        };
        watcher.mark_loaded();
        let path = path.clone();
        let text = input::read_settings(&path)?;
        if let Some(before) = self.end.filter(|it| it.bytes > 0) {
            FileEnd::of(&text).check_whole(&input::name(&path), before)?;
        }
        self.accept(&path, &text)?;
        self.error = None;
        self.unsaved = Some(text);
        Ok(())
    }

    fn accept(&mut self, path: &Path, text: &str) -> Result<()> {
        let parsed = Config::parse(text, path.parent().unwrap_or(path));
        self.config =
            parsed.map_err(|(span, message)| InputError::at(path, text, span, message))?;
        self.end = Some(FileEnd::of(text));
        Ok(())
    }

    fn refuse(&mut self, error: &anyhow::Error) {
        let failure = Failure::from(error);
        error!("keeping the last good settings: {failure}");
        self.error = Some(failure);
    }

    /// Keeps a copy of the last good file, unless that has been done.
    pub(super) fn save(&mut self) {
        let Some((path, _)) = &self.source else {
            return;
        };
        let Some(text) = self.unsaved.take() else {
            return;
        };
        // The main thread runs the database's connection, and must not wait for a disk.
        let (dir, text) = (self.state_dir.clone(), heading(path) + &text);
        let earlier = self.saving.take();
        self.saving = Some(thread::spawn(move || {
            let _ = earlier.map(JoinHandle::join);
            if let Err(error) = write_copy(&dir, &text) {
                warn!("cannot keep a copy of the host's file in {dir:?}: {error}");
            }
        }));
    }
}

fn heading(path: &Path) -> String {
    format!("# The last good {path:?}\n")
}

fn write_copy(dir: &Path, text: &str) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(dir.join(LAST_GOOD)).map(drop)?)
}
