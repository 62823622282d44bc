//! The SQLite file of a bridge's history. This is history format 1:
//!
//! ```sql
//! CREATE TABLE revisions (number, time_ms, source, cause, restored, boot_id, settings, rank)
//! CREATE TABLE versions (source, born, died, digest, entry)
//! ```
//!
//! An [entry](super::entry) belongs to its source's revisions from `born` until just before `died`.
//! So a change writes only what it changes, and any revision can go without touching the others.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::Connection;

use super::entry::{Digest, Entry, digest};
use super::{Limits, Source};
use crate::store::database::{connect, create_private};
use crate::store::files::Files;
use crate::store::format::Clock;
use crate::store::snapshot::Problem;

const FORMAT: u32 = 1;

pub(super) fn open_for_writing(path: &Path) -> Result<Connection, Problem> {
    create_private(path);
    let connection = connect(path, FORMAT)?;
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = 64")?;
    if format == 0 {
        connection.execute_batch(&format!(
            "BEGIN IMMEDIATE;
             CREATE TABLE IF NOT EXISTS revisions (
                 number INTEGER PRIMARY KEY,
                 time_ms INTEGER NOT NULL,
                 source TEXT NOT NULL,
                 cause TEXT NOT NULL,
                 restored INTEGER NOT NULL,
                 boot_id TEXT NOT NULL,
                 settings TEXT NOT NULL,
                 rank INTEGER NOT NULL
             );
             CREATE TABLE IF NOT EXISTS versions (
                 source TEXT NOT NULL,
                 born INTEGER NOT NULL,
                 died INTEGER,
                 digest INTEGER NOT NULL,
                 entry BLOB NOT NULL
             );
             PRAGMA user_version = {FORMAT};
             COMMIT"
        ))?;
    }
    Ok(connection)
}

pub(super) fn millis(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_millis() as i64
}

#[derive(Clone, Debug)]
pub(crate) struct RevisionRow {
    pub(crate) number: u64,
    pub(crate) time: SystemTime,
    pub(crate) source: Source,
    pub(crate) cause: String,
    pub(crate) restored: usize,
    pub(crate) is_of_this_boot: bool,
    /// What a guard left out, in a form of its own.
    pub(crate) settings: String,
}

#[derive(Debug)]
pub(crate) struct Version {
    pub(crate) source: Source,
    pub(crate) born: u64,
    pub(crate) died: Option<u64>,
    pub(crate) is_port: bool,
    digest: Digest,
    bytes: Range<usize>,
}

impl Version {
    pub(crate) fn is_in(&self, revision: &RevisionRow) -> bool {
        self.source == revision.source
            && self.born <= revision.number
            && self.died.is_none_or(|died| revision.number < died)
    }
}

/// All of a history, with its entries still to be decoded.
#[derive(Debug, Default)]
pub(crate) struct Rows {
    /// Both are in the order in which they were written.
    pub(crate) revisions: Vec<RevisionRow>,
    pub(crate) versions: Vec<Version>,
    bytes: Vec<u8>,
}

impl Rows {
    /// Whether it is a flow, a group, a meter or a TLV mapping.
    pub(crate) fn is_rule(&self, version: &Version) -> bool {
        Entry::is_rule(&self.bytes[version.bytes.clone()])
    }

    /// Gives nothing if it is damaged.
    pub(crate) fn entry(&self, version: &Version) -> Option<Entry> {
        let bytes = &self.bytes[version.bytes.clone()];
        Entry::decode(bytes).filter(|_| digest(bytes) == version.digest)
    }
}

/// It only copies, so that a writer is held up briefly. A bridge with no history has no revisions.
pub(crate) fn read(dir: &Path, bridge: &str) -> Result<Rows, String> {
    let path = Files::new(dir, bridge).history();
    match connect(&path, FORMAT).and_then(|connection| read_all(&connection)) {
        Err(problem) if problem.is_absence() => Ok(Rows::default()),
        result => result.map_err(|it| format!("cannot read the history {path:?}: {}", it.cause())),
    }
}

fn read_all(connection: &Connection) -> Result<Rows, Problem> {
    let (mut all, boot_id) = (Rows::default(), Clock::read().boot_id);
    let transaction = connection.unchecked_transaction()?;
    // Its writer has only just made the file.
    if !transaction.table_exists(None, "revisions")? {
        return Ok(all);
    }
    let source = |row: &rusqlite::Row<'_>| {
        let name = row.get_ref(0)?.as_str().ok();
        (name.and_then(Source::parse)).ok_or_else(|| Problem::damaged("a row has no source"))
    };
    let mut query = transaction.prepare(
        "SELECT source, number, time_ms, cause, restored, boot_id, settings
         FROM revisions ORDER BY number",
    )?;
    let mut rows = query.query(())?;
    while let Some(row) = rows.next()? {
        all.revisions.push(RevisionRow {
            source: source(row)?,
            number: row.get(1)?,
            time: UNIX_EPOCH + Duration::from_millis(row.get(2)?),
            cause: row.get(3)?,
            restored: row.get(4)?,
            is_of_this_boot: !boot_id.is_empty() && row.get::<_, String>(5)? == boot_id,
            settings: row.get(6)?,
        });
    }
    let mut query = transaction
        .prepare("SELECT source, born, died, digest, entry FROM versions ORDER BY rowid")?;
    let mut rows = query.query(())?;
    while let Some(row) = rows.next()? {
        let entry = row.get_ref(4)?.as_blob().map_err(Problem::damaged)?;
        let start = all.bytes.len();
        all.bytes.extend_from_slice(entry);
        all.versions.push(Version {
            source: source(row)?,
            born: row.get(1)?,
            died: row.get(2)?,
            digest: row.get(3)?,
            is_port: Entry::is_port(entry),
            bytes: start..all.bytes.len(),
        });
    }
    Ok(all)
}

/// Deletes the histories in `dir` that have not changed for a week, and whose bridges have no store.
pub fn delete_abandoned(dir: &Path) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let paths = Vec::from_iter(entries.map(|it| it.path()));
    let folders = Vec::from_iter(paths.iter().filter(|it| it.is_dir()));
    for path in paths
        .iter()
        .filter(|it| it.extension().is_some_and(|it| it == "history"))
    {
        let store = path.with_extension("store");
        let mut installed = folders
            .iter()
            .flat_map(|it| Some(it.join(store.file_name()?)));
        let modified = path.metadata().and_then(|it| it.modified());
        let age = modified.ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|it| it > Limits::default().age)
            && !store.exists()
            && !installed.any(|it| it.exists())
        {
            // One that stays costs only its room.
            let _ = fs::remove_file(path);
        }
    }
}
