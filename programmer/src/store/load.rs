//! Finds a bridge's last good revision among its files.

use std::io::Read;
use std::path::{Path, PathBuf};

use tracing::warn;

use super::database::Database;
use super::files::{Files, Seen, read_file};
use super::format::{self, Clock, Decoded};
use super::snapshot::{Problem, SnapshotError, Stored};

const SQLITE_MAGIC: &[u8] = b"SQLite format 3";

/// What a guard may restore. Logs why it refuses anything.
pub(super) fn for_guard(files: &Files, clock: &Clock) -> Stored {
    let error = match latest(files, clock) {
        Ok(latest) if latest.is_of_this_boot(clock) => {
            return Stored::Snapshot(Box::new(latest.snapshot));
        }
        Ok(_) => SnapshotError {
            path: files.store(),
            problem: Problem::AnotherBoot,
        },
        Err(error) if error.problem.is_absence() => return Stored::Nothing,
        Err(error) => error,
    };
    warn!("refused the snapshot {error}");
    Stored::Unusable
}

/// A store under its own name comes with the files beside it. Any other file stands alone.
pub(super) fn at_path(path: &Path, clock: &Clock) -> Result<Decoded, SnapshotError> {
    if let Some(files) = Files::of_store(path) {
        return latest(&files, clock);
    }
    let mut magic = [0; SQLITE_MAGIC.len()];
    if path.is_file() {
        let _ = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    }
    if magic != SQLITE_MAGIC {
        return read_snapshot(path.to_owned(), clock);
    }
    let (mut latest, damage) = read_store(path, clock)?;
    latest.snapshot.damage = damage.map(|damage| describe_fallback(&damage, &latest, clock));
    Ok(latest)
}

/// Takes the store's latest revision if all is well, and otherwise the newest that any file has.
pub(super) fn latest(files: &Files, clock: &Clock) -> Result<Decoded, SnapshotError> {
    // It is read first, so that a running guard's store is never older than it.
    let seen = files.read_seen();
    let mut candidates: Vec<Decoded> = Vec::new();
    let mut errors: Vec<SnapshotError> = Vec::new();
    match read_store(&files.store(), clock) {
        Ok((latest, None)) if seen.as_ref().is_some_and(|it| it.vouches_for(&latest)) => {
            return Ok(dated(latest, seen.as_ref(), clock));
        }
        Ok((latest, damage)) => {
            candidates.push(latest);
            errors.extend(damage);
        }
        Err(error) => errors.push(error),
    }
    // A snapshot file may be newer than a sound store: an earlier release writes nothing else.
    let store_is_sound = errors.iter().all(|it| it.problem.is_absence());
    for path in files.snapshots() {
        match read_snapshot(path, clock) {
            Ok(snapshot) => {
                candidates.insert(0, snapshot);
                break;
            }
            Err(error) if store_is_sound && !candidates.is_empty() => drop(error),
            Err(error) => errors.push(error),
        }
    }
    let candidates = (candidates.into_iter()).map(|it| dated(it, seen.as_ref(), clock));
    let newest = candidates.max_by_key(|it| (it.is_of_this_boot(clock), it.verified_ms));
    errors.sort_by_key(|error| error.problem.is_absence());
    let mut errors = errors.into_iter();
    let Some(mut newest) = newest else {
        return Err(errors.next().unwrap_or_else(|| lacks_revisions(files)));
    };
    let mut damage = errors.find(|error| !error.problem.is_absence());
    if newest.is_of_this_boot(clock) && seen.is_some_and(|it| it.is_after(&newest, clock)) {
        damage.get_or_insert_with(|| lacks_revisions(files));
    }
    newest.snapshot.damage = damage.map(|damage| describe_fallback(&damage, &newest, clock));
    Ok(newest)
}

fn read_store(
    path: &Path,
    clock: &Clock,
) -> Result<(Decoded, Option<SnapshotError>), SnapshotError> {
    let at_path = |problem| SnapshotError {
        path: path.to_owned(),
        problem,
    };
    let latest = Database::open(path).and_then(|database| database.latest(clock));
    let (latest, damage) = latest.map_err(at_path)?;
    Ok((latest, damage.map(at_path)))
}

fn read_snapshot(path: PathBuf, clock: &Clock) -> Result<Decoded, SnapshotError> {
    let decoded = read_file(&path).and_then(|bytes| format::decode(&bytes, clock));
    decoded.map_err(|problem| SnapshotError { path, problem })
}

/// A revision stays right for as long as the bridge does not change, which `seen` records.
fn dated(mut revision: Decoded, seen: Option<&Seen>, clock: &Clock) -> Decoded {
    if let Some(seen) = seen.filter(|it| it.vouches_for(&revision) && it.is_after(&revision, clock))
    {
        revision.verified_ms = seen.millis();
        revision.snapshot.verified = clock.instant(seen.millis());
    }
    revision
}

fn lacks_revisions(files: &Files) -> SnapshotError {
    SnapshotError {
        path: files.store(),
        problem: Problem::damaged("it lacks its latest revisions"),
    }
}

fn describe_fallback(damage: &SnapshotError, used: &Decoded, clock: &Clock) -> String {
    let when = if used.is_of_this_boot(clock) {
        let age = clock.now.duration_since(used.snapshot.verified);
        format!("{age:.1?} ago")
    } else {
        "before the last reboot".to_owned()
    };
    format!(
        "{damage}; falling back to the last good revision, from {when}, \
         which may lack later changes"
    )
}
