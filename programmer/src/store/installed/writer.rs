//! Writes what is installed to disk, and goes on from memory while the disk fails.

use tracing::{error, info};

use super::revision::{Revision, Sections};
use super::{history, text};
use crate::model::Installation;
use crate::store::database::{Database, FEW_CHANGES};
use crate::store::files::{Files, Stamp};
use crate::store::history::Recorder;
use crate::store::snapshot::Problem;

pub(super) struct Writer {
    files: Files,
    sections: Sections,
    printed: text::Printed,
    /// The store, and its file as we left it.
    database: Option<Database>,
    stamp: Option<Stamp>,
    /// The size of the last whole revision and of the changes since, unless a change cannot follow.
    sizes: Option<(usize, usize)>,
    failure: Option<String>,
    history: Recorder,
    /// Whether a sync of this process has ended. Until then, the history has nothing to learn.
    has_settled: bool,
}

impl Writer {
    /// `sizes` are those of the revisions that `sections` were read from.
    pub(super) fn new(
        files: Files,
        sections: Sections,
        sizes: &[usize],
        history: Recorder,
    ) -> Self {
        Self {
            stamp: Stamp::at(&files.store()),
            files,
            sections,
            printed: text::Printed::default(),
            database: None,
            sizes: (sizes.split_first()).map(|(whole, changes)| (*whole, changes.iter().sum())),
            failure: None,
            history,
            has_settled: false,
        }
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.failure.clone()
    }

    pub(super) fn history(&mut self) -> &mut Recorder {
        &mut self.history
    }

    pub(super) fn replace_all(&mut self, sections: Sections) {
        (self.sections, self.sizes) = (sections, None);
        let nothing = Revision::default();
        history::follow(&mut self.history, &self.sections, &nothing);
        self.failure = self.append(&nothing).err().map(|problem| problem.cause());
    }

    /// With no `news`, it still makes up for an earlier failure, or for a file that has gone.
    pub(super) fn write(&mut self, news: Option<Installation>) {
        self.has_settled |= news.as_ref().is_some_and(|it| it.settled.is_some());
        let revision = news.map_or_else(Revision::default, |it| {
            text::write(it, &mut self.sections, &mut self.printed)
        });
        if self.has_settled {
            history::follow(&mut self.history, &self.sections, &revision);
        }
        let is_tampered = self.stamp != Stamp::at(&self.files.store());
        if is_tampered {
            (self.database, self.sizes) = (None, None);
        }
        if revision.is_empty() && !is_tampered && self.failure.is_none() {
            return;
        }
        let (result, dir) = (self.append(&revision), self.files.dir());
        match (&result, &self.failure) {
            (Err(problem), None) => error!(
                "cannot save what is installed in {dir:?}: {}",
                problem.cause()
            ),
            (Ok(()), Some(_)) => info!("saved what is installed in {dir:?} again"),
            _ => {}
        }
        self.failure = result.err().map(|problem| problem.cause());
    }

    fn append(&mut self, change: &Revision) -> Result<(), Problem> {
        let sizes =
            (self.sizes.take()).filter(|&(whole, changes)| changes <= whole.max(FEW_CHANGES));
        let (database, is_new) = match self.database.take() {
            Some(database) => (database, false),
            None => Database::open_or_replace(&self.files)?,
        };
        let sizes = sizes.filter(|_| !is_new);
        let body = match sizes {
            Some(_) => change.encode(),
            None => self.sections.whole().encode(),
        };
        database.append_making_room(&body, sizes.is_none())?;
        self.stamp = Some(database.stamp(&self.files.store())?);
        self.sizes = Some(sizes.map_or((body.len(), 0), |(whole, changes)| {
            (whole, changes + body.len())
        }));
        self.database = Some(database);
        Ok(())
    }
}
