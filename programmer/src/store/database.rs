//! The SQLite file that holds a bridge's revisions. This is format 2:
//!
//! ```sql
//! CREATE TABLE revisions (number INTEGER PRIMARY KEY, time_ms, whole, body)
//! ```
//!
//! A body is a whole snapshot or the change from the revision before, as [`format`] encodes them
//! for a guard, and [`installed`](super::installed) for any other programmer. `time_ms` counts from 1970.
//!
//! It uses a rollback journal that stays allocated. A write-ahead log would need new space before
//! it could free any, and maps a file into memory, so that damage to that file kills the process.

use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::blob::ZeroBlob;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, OptionalExtension};
use tracing::warn;

use super::body::Body;
use super::files::{Files, Stamp};
use super::format::{self, Clock, Decoded};
use super::snapshot::Problem;

const FORMAT: u32 = 2;
/// How long a reader and the writer wait for each other.
const PATIENCE: Duration = Duration::from_secs(5);
/// A whole revision is due again once the changes outweigh both the last one and this.
pub(super) const FEW_CHANGES: usize = 256 << 10;
/// Old revisions are there to fall back on, and as room to reuse on a full disk. They go when the
/// store outgrows both this and four whole snapshots.
const FALLBACK_BYTES: u64 = 8 << 20;
/// The schema, the index and the table take a page each, and a body may need another.
const OVERHEAD_BYTES: usize = 16 << 10;
/// Even a delete needs room in the journal, so this much is taken while the disk has it.
const JOURNAL_BYTES: u64 = 128 << 10;
/// The writer never reads a body back, so a larger cache would only cost memory.
const CACHE_PAGES: u32 = 64;
const ROWS_AT_A_TIME: u32 = 8;

/// SQLite's errors, sorted by what can be done about them.
impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{DatabaseCorrupt, DiskFull, NotADatabase, Unknown};
        // A quota or a limit on the size of files shows as a failed write.
        let cannot_write = (error.sqlite_error())
            .is_some_and(|it| it.extended_code == rusqlite::ffi::SQLITE_IOERR_WRITE);
        let kind = match error.sqlite_error_code() {
            None | Some(DatabaseCorrupt | NotADatabase | Unknown) => return Self::damaged(error),
            Some(code) if code == DiskFull || cannot_write => io::ErrorKind::StorageFull,
            Some(_) => io::ErrorKind::Other,
        };
        Self::Unreadable(io::Error::new(kind, error))
    }
}

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    inode: u64,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self, Problem> {
        Ok(Self {
            inode: fs::metadata(path)?.ino(),
            connection: connect(path, FORMAT)?,
        })
    }

    /// Creates the file if it is absent, and refuses one that is not sound enough to add to.
    pub(super) fn open_for_writing(path: &Path) -> Result<Self, Problem> {
        create_private(path);
        let database = Self::open(path)?;
        let connection = &database.connection;
        let verdict: String = connection.pragma_query_value(None, "quick_check", |it| it.get(0))?;
        if verdict != "ok" {
            return Err(Problem::Damaged(verdict));
        }
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = PERSIST;
             PRAGMA synchronous = NORMAL;
             PRAGMA cache_size = {CACHE_PAGES};
             BEGIN;
             CREATE TABLE IF NOT EXISTS revisions (
                 number INTEGER PRIMARY KEY,
                 time_ms INTEGER NOT NULL,
                 whole INTEGER NOT NULL,
                 body BLOB NOT NULL
             );
             CREATE INDEX IF NOT EXISTS wholes ON revisions (number) WHERE whole;
             PRAGMA user_version = {FORMAT};
             COMMIT"
        ))?;
        // Without the reserve, all works but making room on a full disk.
        let _ = reserve_journal(path);
        Ok(database)
    }

    /// The stamp of the file as a write has left it. Fails if `path` leads to that file no longer,
    /// because the write is then lost, and no later change of the stamp would show it.
    pub(super) fn stamp(&self, path: &Path) -> Result<Stamp, Problem> {
        match fs::metadata(path) {
            Ok(file) if file.ino() == self.inode => Ok(Stamp::of(&file)),
            _ => Err(io::Error::other("the store was removed while it was written").into()),
        }
    }

    /// Opens a bridge's store for writing. Also returns whether an unusable one was set aside.
    pub(super) fn open_or_replace(files: &Files) -> Result<(Self, bool), Problem> {
        files.create_dir()?;
        let path = files.store();
        match Self::open_for_writing(&path) {
            Err(problem @ (Problem::Damaged(_) | Problem::Later(_))) => {
                let aside = files.set_aside("store")?;
                warn!("{path:?}: {problem}; moved it to {aside:?}, and starting a new store");
                Ok((Self::open_for_writing(&path)?, true))
            }
            result => Ok((result?, false)),
        }
    }

    /// Returns whether a full disk has cost the earliest revisions. The space that the store frees
    /// stays its own, whatever else is filling the disk.
    pub(super) fn append_making_room(&self, body: &dyn Body, whole: bool) -> Result<bool, Problem> {
        let (mut result, mut has_made_room) = (self.append(body, whole), false);
        while result.as_ref().is_err_and(Problem::is_lack_of_space)
            && self.make_room(body.size(), whole)?
        {
            (result, has_made_room) = (self.append(body, whole), true);
        }
        result.map(|()| has_made_room)
    }

    pub(super) fn append(&self, body: &dyn Body, whole: bool) -> Result<(), Problem> {
        let time = SystemTime::now().duration_since(UNIX_EPOCH);
        let length = i32::try_from(body.size()).map_err(io::Error::other)?;
        let transaction = self.connection.unchecked_transaction()?;
        transaction.execute(
            "INSERT INTO revisions (time_ms, whole, body) VALUES (?, ?, ?)",
            (
                time.unwrap_or_default().as_millis() as i64,
                whole,
                ZeroBlob(length),
            ),
        )?;
        // Passed as a parameter, the body would be copied twice.
        let row = transaction.last_insert_rowid();
        let mut blob = transaction.blob_open(MAIN_DB, "revisions", "body", row, false)?;
        body.write_to(&mut blob).map_err(|error| {
            (error.downcast::<rusqlite::Error>()).map_or_else(Problem::from, Problem::from)
        })?;
        blob.close()?;
        transaction.commit()?;
        if whole {
            self.prune(FALLBACK_BYTES.max(4 * body.size() as u64))?;
        }
        Ok(())
    }

    /// Deletes the oldest revisions until the rest fit. The last two whole snapshots always stay.
    pub(super) fn prune(&self, limit: u64) -> Result<(), Problem> {
        let mut wholes = self
            .connection
            .prepare("SELECT number FROM revisions WHERE whole ORDER BY 1")?;
        let wholes: Vec<i64> =
            (wholes.query_map((), |row| row.get(0))?).collect::<Result<_, _>>()?;
        for first in wholes.iter().take(wholes.len().saturating_sub(1)) {
            if self.bytes("page_count - freelist_count")? <= limit {
                break;
            }
            self.connection
                .execute("DELETE FROM revisions WHERE number < ?", [first])?;
        }
        Ok(())
    }

    /// Frees enough for a body of `bytes`, oldest revisions first. Those that the latest one needs
    /// go only for a `whole` snapshot that is sure to fit. Returns whether it deleted anything.
    pub(super) fn make_room(&self, bytes: usize, whole: bool) -> Result<bool, Problem> {
        let needed = (bytes + bytes / 100 + OVERHEAD_BYTES) as u64;
        let history = "WHERE number < (SELECT max(number) FROM revisions WHERE whole) ORDER BY 1";
        if self.delete_until_free(history, needed)? {
            return Ok(true);
        }
        // From the end, so that what is left can be read at any moment.
        let fits = whole && needed <= self.bytes("page_count")?;
        Ok(fits && self.delete_until_free("ORDER BY 1 DESC", needed)?)
    }

    /// A few rows go at a time, so that the journal never needs more than it has.
    fn delete_until_free(&self, selection: &str, bytes: u64) -> Result<bool, Problem> {
        let rows = format!("SELECT number FROM revisions {selection} LIMIT {ROWS_AT_A_TIME}");
        let delete = format!("DELETE FROM revisions WHERE number IN ({rows})");
        let mut any = false;
        while self.connection.execute(&delete, ())? > 0 {
            any = true;
            if self.bytes("freelist_count")? >= bytes {
                break;
            }
        }
        Ok(any)
    }

    fn bytes(&self, pages: &str) -> Result<u64, Problem> {
        size_of_pages(&self.connection, pages)
    }

    /// The last revision that is good, and what is wrong with those after it.
    pub(super) fn latest(&self, clock: &Clock) -> Result<(Decoded, Option<Problem>), Problem> {
        let (mut before, mut first_problem) = (i64::MAX, None);
        loop {
            let Some((start, bodies, unread)) = self.last_run(before)? else {
                return Err(first_problem.unwrap_or_else(|| Problem::damaged("it is empty")));
            };
            let mut revisions = bodies.iter().map(|body| format::decode(body, clock));
            match revisions.next() {
                Some(Ok(mut latest)) if latest.is_whole() => {
                    let damage = revisions.try_for_each(|next| latest.follow_with(next?));
                    return Ok((latest, first_problem.or(damage.err()).or(unread)));
                }
                Some(Err(problem)) => first_problem = first_problem.or(Some(problem)),
                _ => first_problem = first_problem.or(unread).or(Some(missing())),
            }
            before = start;
        }
    }

    /// The last whole body and the changes that follow it, whatever their format.
    pub(super) fn latest_bodies(&self) -> Result<Vec<Vec<u8>>, Problem> {
        match self.last_run(i64::MAX)? {
            Some((_, _, Some(problem))) => Err(problem),
            run => Ok(run.map(|(_, bodies, _)| bodies).unwrap_or_default()),
        }
    }

    /// Reads the last whole snapshot before a revision, and the changes that follow it. Decoding
    /// comes later, so that the writer is held up only briefly.
    fn last_run(&self, before: i64) -> Result<Option<Run>, Problem> {
        let transaction = self.connection.unchecked_transaction()?;
        let last = "SELECT number FROM revisions WHERE whole AND number < ? ORDER BY 1 DESC";
        let start: Option<i64> =
            (transaction.query_row(last, [before], |it| it.get(0))).optional()?;
        let Some(start) = start.filter(|&start| start < before) else {
            return Ok(None);
        };
        let mut query = transaction.prepare(
            "SELECT number, body FROM revisions WHERE number >= ? AND number < ? ORDER BY 1",
        )?;
        let rows = query.query_map([start, before], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut bodies: Vec<Vec<u8>> = Vec::new();
        let read = (start..before).zip(rows).try_for_each(|(expected, row)| {
            let (number, body): (i64, Vec<u8>) = row?;
            if number != expected {
                return Err(missing());
            }
            bodies.push(body);
            Ok(())
        });
        Ok(Some((start, bodies, read.err())))
    }
}

/// The number of the first revision, the bodies that could be read, and why the rest could not.
type Run = (i64, Vec<Vec<u8>>, Option<Problem>);

/// It may write even for a reader, as a commit that was cut short has to be rolled back.
pub(super) fn connect(path: &Path, latest_format: u32) -> Result<Connection, Problem> {
    if !fs::metadata(path)?.is_file() {
        return Err(Problem::damaged("it is not a regular file"));
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(PATIENCE)?;
    match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
        later if later > latest_format => Err(Problem::Later(later)),
        _ => Ok(connection),
    }
}

/// SQLite would let other users read it. This fails harmlessly if the file exists.
pub(super) fn create_private(path: &Path) {
    let _ = (OpenOptions::new().write(true).create_new(true).mode(0o600)).open(path);
}

/// `pages` is an expression of `page_count` and `freelist_count`.
pub(super) fn size_of_pages(connection: &Connection, pages: &str) -> Result<u64, Problem> {
    let query = format!(
        "SELECT ({pages}) * page_size
         FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    );
    Ok(connection.query_row(&query, (), |row| row.get(0))?)
}

/// SQLite ignores zeros at the end of its journal.
fn reserve_journal(store: &Path) -> io::Result<u64> {
    let mut path = store.as_os_str().to_owned();
    path.push("-journal");
    let mut journal = (OpenOptions::new().append(true).create(true).mode(0o600)).open(path)?;
    let lacking = JOURNAL_BYTES.saturating_sub(journal.metadata()?.len());
    io::copy(&mut io::repeat(0).take(lacking), &mut journal)
}

fn missing() -> Problem {
    Problem::damaged("a revision is missing")
}
