//! Gathers one source's changes into revisions.
//!
//! A revision is written when its burst of changes is over, and so never changes once it is seen.

use std::time::{Duration, Instant, SystemTime};

use tracing::{info, warn};

use super::entry::{Digest, Entry};
use super::ledger::{Heading, Ledger};
use super::{Limits, Mark, Note, Source};
use crate::model::Cause;
use crate::store::files::Files;
use crate::store::snapshot::Problem;

/// A burst ends after this much quiet, or when it has lasted the longest time.
const QUIET: Duration = Duration::from_millis(750);
const LONGEST_BURST: Duration = Duration::from_secs(10);
/// This ends a rollback whose command has died.
const LONGEST_ROLLBACK: Duration = Duration::from_secs(120);
const RETRY_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Change,
    /// It has put this many flows and resources back.
    Restore(usize),
    Rollback,
}

struct Burst {
    kind: Kind,
    began: Instant,
    last: Instant,
}

pub(in crate::store) struct Recorder {
    files: Files,
    source: Source,
    settings: String,
    limits: Limits,
    /// There is none until the source has given all that it holds, as after a failure.
    ledger: Option<Ledger>,
    burst: Option<Burst>,
    /// Whether the source has started over in this burst, which must then be written as one.
    is_starting: bool,
    failed_at: Option<Instant>,
}

impl Recorder {
    pub(in crate::store) fn new(
        files: Files,
        source: Source,
        settings: String,
        limits: Limits,
    ) -> Self {
        Self {
            files,
            source,
            settings,
            limits,
            ledger: None,
            burst: None,
            is_starting: false,
            failed_at: None,
        }
    }

    /// Whether it can take changes.
    pub(in crate::store) fn is_current(&self) -> bool {
        self.ledger.is_some()
    }

    /// Whether it is time for [`Self::start_over`].
    pub(in crate::store) fn wants_all(&self) -> bool {
        !self.is_current() && self.failed_at.is_none_or(|it| it.elapsed() > RETRY_PAUSE)
    }

    /// Some changes have been dropped.
    pub(in crate::store) fn note_gap(&mut self) {
        self.end_revision();
        self.ledger = None;
    }

    /// If it returns true, the source has to add all that it holds.
    pub(in crate::store) fn start_over(&mut self) -> bool {
        match self.open() {
            Ok(ledger) => {
                (self.ledger, self.is_starting) = (Some(ledger), true);
                self.note_change();
            }
            Err(problem) => self.fail(&problem),
        }
        self.is_current()
    }

    /// A mass deletion starts a revision of its own, so that there is one from just before it.
    pub(in crate::store) fn expect(&mut self, removals: usize, additions: usize) {
        let shrinkage = removals.saturating_sub(additions);
        let is_mass = self.ledger.as_ref().is_some_and(|it| it.is_mass(shrinkage));
        let is_shrinking = self.ledger.as_ref().is_some_and(Ledger::is_shrinking);
        if is_mass && !is_shrinking && self.kind() == Some(Kind::Change) {
            self.end_revision();
        }
    }

    pub(in crate::store) fn add(&mut self, entry: Entry) -> Option<Digest> {
        self.replace(None, entry)
    }

    pub(in crate::store) fn remove_entry(&mut self, entry: &Entry) {
        if let Some(digest) = self.ledger.as_mut().and_then(|it| it.digest(entry)) {
            self.remove(digest);
        }
    }

    pub(super) fn remove(&mut self, digest: Digest) {
        self.note_change();
        if let Some(ledger) = &mut self.ledger {
            ledger.remove(digest);
        }
    }

    pub(super) fn replace(&mut self, earlier: Option<Digest>, entry: Entry) -> Option<Digest> {
        let digest = self.ledger.as_mut()?.digest(&entry);
        if digest != earlier {
            self.note_change();
            let ledger = self.ledger.as_mut()?;
            earlier.into_iter().for_each(|it| ledger.remove(it));
            ledger.add(digest?, entry);
        }
        digest
    }

    /// Corrects an entry in every revision that has it.
    pub(super) fn amend(&mut self, earlier: Digest, entry: Entry) -> Option<Digest> {
        let ledger = self.ledger.as_mut()?;
        let digest = ledger.digest(&entry)?;
        if digest != earlier {
            ledger.amend(earlier, digest, entry);
            self.continue_as(self.kind().unwrap_or(Kind::Change));
        }
        Some(digest)
    }

    pub(in crate::store) fn take_note(&mut self, note: Note) {
        match note {
            Note::Mark(mark) => {
                self.end_revision();
                if mark == Mark::Rollback {
                    self.continue_as(Kind::Rollback);
                }
            }
            Note::Synced { .. } if self.kind() == Some(Kind::Rollback) => {}
            Note::Synced { cause, written } => {
                // A first sync puts new files in force. With the same files, it restores them.
                let is_reload = cause == Cause::Start
                    && self.source != Source::Guard
                    && self.ledger.as_ref().is_some_and(Ledger::has_changes);
                match self.kind() {
                    _ if is_reload => self.end_revision(),
                    _ if written == 0 => {}
                    Some(Kind::Restore(so_far)) => {
                        self.continue_as(Kind::Restore(so_far + written))
                    }
                    _ => {
                        self.end_revision();
                        self.continue_as(Kind::Restore(written));
                    }
                }
            }
        }
    }

    /// When [`Self::advance`] has a revision to write, if nothing happens before.
    pub(in crate::store) fn deadline(&self) -> Option<Instant> {
        let burst = self.burst.as_ref()?;
        match burst.kind {
            Kind::Rollback => Some(burst.began + LONGEST_ROLLBACK),
            _ if !self.is_current() => None,
            _ => Some((burst.last + QUIET).min(burst.began + LONGEST_BURST)),
        }
    }

    pub(in crate::store) fn advance(&mut self) {
        if self.ledger.as_ref().is_some_and(Ledger::is_gone) {
            self.ledger = None;
        }
        if self.deadline().is_some_and(|it| it <= Instant::now()) {
            self.end_revision();
        }
    }

    pub(in crate::store) fn end_revision(&mut self) {
        let Some(ledger) = &mut self.ledger else {
            // A guard that has just started restores the bridge before it says what that holds.
            self.burst
                .take_if(|it| !matches!(it.kind, Kind::Restore(_)));
            return;
        };
        let Some(burst) = self.burst.take() else {
            return;
        };
        self.is_starting = false;
        let heading = Heading {
            kind: burst.kind,
            time: SystemTime::now() - burst.last.elapsed(),
            settings: &self.settings,
        };
        match ledger.write(&heading, self.limits) {
            Ok(()) if self.failed_at.take().is_some() => {
                info!("keeping the history in {:?} again", self.files.history());
            }
            Ok(()) => {}
            Err(problem) => self.fail(&problem),
        }
    }

    fn kind(&self) -> Option<Kind> {
        self.burst.as_ref().map(|it| it.kind)
    }

    fn note_change(&mut self) {
        if matches!(self.kind(), Some(Kind::Restore(_))) && !self.is_starting {
            self.end_revision();
        }
        self.continue_as(self.kind().unwrap_or(Kind::Change));
    }

    fn continue_as(&mut self, kind: Kind) {
        let last = Instant::now();
        let began = self.burst.as_ref().map_or(last, |it| it.began);
        self.burst = Some(Burst { kind, began, last });
    }

    fn open(&self) -> Result<Ledger, Problem> {
        self.files.create_dir()?;
        let path = self.files.history();
        match Ledger::open(path.clone(), self.source) {
            Err(problem @ Problem::Damaged(_)) => {
                let aside = self.files.set_aside("history")?;
                warn!("{path:?}: {problem}; moved it to {aside:?}, and starting a new history");
                Ledger::open(path, self.source)
            }
            result => result,
        }
    }

    fn fail(&mut self, problem: &Problem) {
        self.ledger = None;
        if self.failed_at.replace(Instant::now()).is_none() {
            let (path, cause) = (self.files.history(), problem.cause());
            warn!("cannot keep the history in {path:?}: {cause}; restores do not depend on it");
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.end_revision();
    }
}
