//! Reads a bridge's history, and goes back in it. This serves the command, and is no part of the
//! stable interface.

mod filter;
mod rollback;
mod undo;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use getset::{CopyGetters, Getters};
use hashbrown::HashMap;

pub use filter::Filter;
pub use rollback::{Rollback, Stage};
pub use undo::Undo;

use crate::bridge::{Batch, elements};
use crate::model::{Contents, CookieRange, Element, Report, compare};
use crate::store::history::{self, Entry, RevisionRow, Rows, Source, Version};
pub use crate::store::history::{Mark, delete_abandoned};
use crate::store::{BridgeId, Item, KnownPort, Record, Snapshot, read_line};
use crate::vswitch::vacant_number;

/// Why a history cannot answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HistoryError(String);

/// A way to name a revision.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Point {
    /// Its number.
    Number(u64),
    /// The one that was in force then.
    Time(SystemTime),
}

/// One revision of a bridge.
#[derive(Clone, Copy, Debug)]
pub struct Revision<'a>(&'a RevisionRow);

impl<'a> Revision<'a> {
    /// Numbers count up from 1, and are never used again.
    pub fn number(self) -> u64 {
        self.0.number
    }

    /// When its last change was made.
    pub fn time(self) -> SystemTime {
        self.0.time
    }

    /// `owner`, `reload`, `restore` or `rollback`.
    pub fn cause(self) -> &'a str {
        &self.0.cause
    }

    /// How many flows and resources a restore put back.
    pub fn restored(self) -> usize {
        self.0.restored
    }

    /// Whether the host has not been rebooted since.
    pub fn is_of_this_boot(self) -> bool {
        self.0.is_of_this_boot
    }

    /// Whether it has all that a guard saw. Otherwise it has what one set of files held.
    pub fn is_from_guard(self) -> bool {
        self.0.source == Source::Guard
    }

    /// The cookies that those files owned.
    pub fn cookies(self) -> Option<CookieRange> {
        match self.0.source {
            Source::Guard => None,
            Source::Files(cookies) => cookies,
        }
    }
}

/// A revision, and how it differs from the one before.
#[derive(Debug, CopyGetters, Getters)]
pub struct Step<'a> {
    /// The revision.
    #[getset(get_copy = "pub")]
    revision: Revision<'a>,
    /// Its changes. The count of what is unchanged means nothing.
    #[getset(get = "pub")]
    changes: Report,
}

/// A bridge's history, as it was when it was read.
#[derive(Debug)]
pub struct History {
    dir: PathBuf,
    bridge: String,
    rows: Rows,
    /// Every port that any revision had, with its label, oldest first.
    ports: Vec<(Arc<str>, KnownPort)>,
    /// The last name of each of a guard's labels.
    names: HashMap<Arc<str>, Arc<str>>,
}

impl History {
    /// Reads all of it. A bridge that has none has no revisions.
    pub fn read(state_dir: &Path, bridge: &str) -> Result<Self, HistoryError> {
        let mut history = Self {
            dir: state_dir.to_owned(),
            bridge: bridge.to_owned(),
            rows: history::read(state_dir, bridge).map_err(HistoryError)?,
            ports: Vec::new(),
            names: HashMap::new(),
        };
        for version in history.rows.versions.iter().filter(|it| it.is_port) {
            if let Entry::Port(port) = history.entry(version)? {
                if version.source == Source::Guard {
                    (history.names).insert(port.0.clone(), port.1.name.clone());
                }
                history.ports.push(*port);
            }
        }
        Ok(history)
    }

    /// The last revision.
    pub fn latest(&self) -> Result<Revision<'_>, HistoryError> {
        self.rows.revisions.last().map(Revision).ok_or_else(|| {
            HistoryError(format!(
                "{:?} has no history of {:?}; check both names, and that `flow-sync host`, `guard`, \
                 `run` or `apply` has used that folder as its --state-dir",
                self.dir, self.bridge
            ))
        })
    }

    /// The last revision that has the same view of the bridge as this one.
    pub fn latest_like<'a>(&'a self, revision: Revision<'a>) -> Revision<'a> {
        let mut all = self.rows.revisions.iter();
        (all.rfind(|it| it.source == revision.0.source)).map_or(revision, Revision)
    }

    /// The revision that was in force at `time`, from the latest revision's source if that has one.
    /// If all are later, it is that source's first.
    pub fn in_force_at(&self, time: SystemTime) -> Result<Revision<'_>, HistoryError> {
        let latest = self.latest()?;
        let like = || (self.rows.revisions.iter()).filter(|it| it.source == latest.0.source);
        let found = (like().rfind(|it| it.time <= time))
            .or_else(|| self.rows.revisions.iter().rfind(|it| it.time <= time))
            .or_else(|| like().next());
        Ok(found.map_or(latest, Revision))
    }

    /// How many revisions after `from` no diff of its source can show. A guard sees what others do.
    pub fn unseen_since(&self, from: Revision<'_>) -> usize {
        let seen = match from.is_from_guard() {
            true => self.latest_like(from).number(),
            false => from.number(),
        };
        let later = self.rows.revisions.iter().filter(|it| it.number > seen);
        later
            .filter(|it| it.source != from.0.source && it.cause != "restore")
            .count()
    }

    /// Finds a revision, or says which there are.
    pub fn find(&self, point: Point) -> Result<Revision<'_>, HistoryError> {
        let (all, latest) = (&self.rows.revisions, self.latest()?.number());
        let problem = match point {
            Point::Time(time) => match self.in_force_at(time)? {
                found if found.time() <= time => return Ok(found),
                first => format!("the history begins later, with revision {}", first.number()),
            },
            Point::Number(number) => match all.binary_search_by_key(&number, |it| it.number) {
                Ok(at) => return Ok(Revision(&all[at])),
                Err(at) if at == all.len() || number == 0 => {
                    format!("there is no revision {number}, and the latest is {latest}")
                }
                Err(at) => format!(
                    "revision {number} is no longer kept, and the next is {}",
                    all[at].number
                ),
            },
        };
        Err(HistoryError(format!(
            "{problem}; `flow-sync history` lists those of {:?}",
            self.bridge
        )))
    }

    /// The revisions that are `wanted` and that changed something in `filter`, oldest first. Each
    /// lists up to `limit` changes.
    pub fn steps(
        &self,
        wanted: impl Fn(Revision<'_>) -> bool,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Step<'_>>, HistoryError> {
        let (revisions, matcher) = (&self.rows.revisions, filter.with_ports(&self.ports));
        let mut steps = Vec::new();
        for (row, [gone, new]) in revisions.iter().zip(self.edits()) {
            let revision = Revision(row);
            if !wanted(revision) {
                continue;
            }
            let (mut gone, mut new) = (self.elements(gone)?, self.elements(new)?);
            matcher.narrow(&mut gone, &mut new);
            let changes = difference(&gone, new, limit);
            // A guard may have read a flow more exactly since, and found it as it was.
            if changes.has_changes() || row.restored > 0 && filter.is_empty() {
                steps.push(Step { revision, changes });
            }
        }
        Ok(steps)
    }

    /// What has changed from one revision to another.
    pub fn diff(&self, from: Revision<'_>, to: Revision<'_>) -> Result<Report, HistoryError> {
        let only_in = |one, other: &RevisionRow| {
            self.elements(self.versions_of(one).filter(|it| !it.is_in(other)))
        };
        let (gone, new) = (only_in(from.0, to.0)?, only_in(to.0, from.0)?);
        let shared = self.versions_of(to.0).filter(|it| it.is_in(from.0));
        let unchanged = shared.filter(|it| self.rows.is_rule(it)).count();
        let mut report = difference(&gone, new, usize::MAX);
        report.counts.unchanged += unchanged;
        Ok(report)
    }

    /// The revision as a flow file.
    pub fn text(&self, revision: Revision<'_>) -> Result<String, HistoryError> {
        if revision.is_from_guard() {
            return Ok(self.snapshot(revision)?.to_string());
        }
        // Several files may have had conjunctions on one match, which a single file has to merge.
        let batch = Batch {
            scopes: [("".into(), self.installed(revision)?)].into(),
            hold_refused: true,
            ..Batch::default()
        };
        let mut elements = elements(batch).map_err(|it| HistoryError(it.to_string()))?;
        elements.sort_by_key(|it| it.0.position());
        let mut text = String::new();
        for (element, _) in elements {
            let is_port = matches!(element, Element::Tunnel(_));
            // Writing to a string cannot fail.
            let _ = writeln!(text, "{}{element}", if is_port { "# " } else { "" });
        }
        Ok(text)
    }

    /// Prepares to put a revision back on the bridge.
    pub fn rollback(&self, revision: Revision<'_>) -> Result<Rollback, HistoryError> {
        let (dir, row) = (self.dir.clone(), revision.0);
        match row.source {
            Source::Guard => {
                let rows = [row, self.latest_like(revision).0];
                Rollback::of_guard(dir, rows, self.snapshot(revision)?)
            }
            Source::Files(cookies) => {
                let contents = self.installed(revision)?;
                Ok(Rollback::of_files(dir, row.number, cookies, contents))
            }
        }
    }

    /// For each revision, what it ended and what it began. The changes of one that has been
    /// dropped count towards the next.
    fn edits(&self) -> Vec<[Vec<&Version>; 2]> {
        let revisions = &self.rows.revisions;
        let mut by_source: HashMap<Source, Vec<usize>> = HashMap::new();
        for (at, revision) in revisions.iter().enumerate() {
            by_source.entry(revision.source).or_default().push(at);
        }
        let mut edits = vec![[Vec::new(), Vec::new()]; revisions.len()];
        for version in self.rows.versions.iter().filter(|it| !it.is_port) {
            let own = by_source
                .get(&version.source)
                .map_or(&[][..], Vec::as_slice);
            let next = |number| own.get(own.partition_point(|&at| revisions[at].number < number));
            let (born, died) = (next(version.born), version.died.and_then(next));
            if let Some(&born) = born.filter(|_| born != died) {
                edits[born][1].push(version);
                died.into_iter().for_each(|&at| edits[at][0].push(version));
            }
        }
        edits
    }

    fn versions_of<'a>(&'a self, row: &'a RevisionRow) -> impl Iterator<Item = &'a Version> {
        self.rows.versions.iter().filter(|it| it.is_in(row))
    }

    fn elements<'a>(
        &self,
        versions: impl IntoIterator<Item = &'a Version>,
    ) -> Result<Vec<Element>, HistoryError> {
        let mut elements = Vec::new();
        for version in versions {
            match self.entry(version)? {
                Entry::Record(item) => elements.push(self.named(&item)),
                Entry::Line(line) => {
                    let mut contents = Contents::default();
                    read_line(&line, &mut contents).ok_or_else(|| self.damage(version))?;
                    elements.extend(Element::all_of(contents));
                }
                Entry::Port(_) => {}
            }
        }
        Ok(elements)
    }

    fn named(&self, item: &Item) -> Element {
        let name = |label: &Arc<str>| match vacant_number(label) {
            Some(_) => None,
            None => Some(self.names.get(label).unwrap_or(label).clone()),
        };
        item.rename_ports(name).into()
    }

    fn installed(&self, revision: Revision<'_>) -> Result<Contents, HistoryError> {
        let mut contents = Contents::default();
        for version in self.versions_of(revision.0) {
            if let Entry::Line(line) = self.entry(version)? {
                read_line(&line, &mut contents).ok_or_else(|| self.damage(version))?;
            }
        }
        Ok(contents)
    }

    fn snapshot(&self, revision: Revision<'_>) -> Result<Snapshot, HistoryError> {
        let (mut records, mut ports) = (Vec::new(), BTreeMap::new());
        for version in self.versions_of(revision.0) {
            match self.entry(version)? {
                Entry::Record(item) => records.push(Record::live(item)),
                Entry::Port(port) => _ = ports.insert(port.0, port.1),
                Entry::Line(_) => return Err(self.damage(version)),
            }
        }
        let (bridge, records) = (BridgeId::default(), (1..).zip(records).collect());
        Ok(Snapshot::new(
            bridge,
            Instant::now(),
            records,
            ports.clone(),
            &ports,
        ))
    }

    fn entry(&self, version: &Version) -> Result<Entry, HistoryError> {
        self.rows.entry(version).ok_or_else(|| self.damage(version))
    }

    fn damage(&self, version: &Version) -> HistoryError {
        HistoryError(format!(
            "the history of {:?} in {:?} is damaged in what revision {} added; later ones \
             are whole once its daemon has restarted, or remove the file to start anew",
            self.bridge, self.dir, version.born
        ))
    }
}

fn difference(gone: &[Element], new: Vec<Element>, limit: usize) -> Report {
    let new = Vec::from_iter(new.into_iter().map(|it| (it, None)));
    compare(gone, &new, limit)
}
