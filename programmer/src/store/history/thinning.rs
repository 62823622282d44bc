//! Drops old revisions, and the flows that only they had.
//!
//! A source thins only its own, as another may have been told to keep more. Its last two always
//! stay, so that the latest change can be undone.

use std::time::{Duration, SystemTime};

use rusqlite::{Connection, named_params};

use super::Limits;
use super::file::millis;
use crate::store::database::size_of_pages;
use crate::store::snapshot::Problem;

/// Of the ordinary revisions that are older than this, the last in each interval stays.
const DETAILED: Duration = Duration::from_secs(24 * 3600);
const INTERVAL: Duration = Duration::from_secs(600);
const MOST_REVISIONS: u64 = 20_000;

/// Revisions go in this order when room runs out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Ordinary = 0,
    /// Much of the bridge was rewritten after it.
    BeforeRewrite = 1,
    /// It is the last before a restart, a mass deletion or a rollback.
    BeforeIncident = 2,
}

const MAY_GO: &str = "source = :source AND number NOT IN
    (SELECT number FROM revisions WHERE source = :source ORDER BY number DESC LIMIT 2)";

pub(super) fn thin_by_age(
    connection: &Connection,
    source: &str,
    limits: Limits,
    now: SystemTime,
) -> Result<(), Problem> {
    let before = |age: Duration| now.checked_sub(age).map_or(0, millis);
    // The last that is too old stays, as it shows how the bridge stood when the period began.
    let expired = connection.execute(
        &format!(
            "DELETE FROM revisions WHERE {MAY_GO} AND number <
                 (SELECT max(number) FROM revisions WHERE source = :source AND time_ms < :time)"
        ),
        named_params! { ":source": source, ":time": before(limits.age) },
    )?;
    let thinned = connection.execute(
        &format!(
            "DELETE FROM revisions WHERE {MAY_GO} AND rank = 0 AND time_ms < :time AND number NOT IN
                 (SELECT max(number) FROM revisions WHERE source = :source GROUP BY time_ms / :step)"
        ),
        named_params! {
            ":source": source,
            ":time": before(DETAILED),
            ":step": INTERVAL.as_millis() as i64,
        },
    )?;
    if expired + thinned > 0 {
        delete_unused_versions(connection, source)?;
    }
    Ok(())
}

/// Once it is past a limit it goes well under it, so that this is seldom due.
pub(super) fn thin_by_size(
    connection: &Connection,
    source: &str,
    bytes: u64,
) -> Result<(), Problem> {
    let exceeds = |percent: u64| -> Result<bool, Problem> {
        let count = "SELECT count(*) FROM revisions WHERE source = ?";
        let count: u64 = connection.query_row(count, [source], |row| row.get(0))?;
        let (size, limit) = (
            size_of_pages(connection, "page_count - freelist_count")?,
            bytes / 100 * percent,
        );
        Ok(count > MOST_REVISIONS / 100 * percent
            || size > limit && size as f64 * share(connection, source)? > limit as f64)
    };
    if !exceeds(100)? {
        return Ok(());
    }
    let lowest = format!("{MAY_GO} AND rank = (SELECT min(rank) FROM revisions WHERE {MAY_GO})");
    let oldest_fifth = format!(
        "DELETE FROM revisions WHERE number IN (SELECT number FROM revisions WHERE {lowest}
             ORDER BY number LIMIT (SELECT 1 + count(*) / 5 FROM revisions WHERE {lowest}))"
    );
    while connection.execute(&oldest_fifth, named_params! { ":source": source })? > 0 {
        delete_unused_versions(connection, source)?;
        // No revision of a higher rank goes merely to make a margin.
        let has_ordinary: bool = connection.query_row(
            &format!("SELECT EXISTS (SELECT 1 FROM revisions WHERE {MAY_GO} AND rank = 0)"),
            named_params! { ":source": source },
            |row| row.get(0),
        )?;
        if !exceeds(if has_ordinary { 80 } else { 100 })? {
            break;
        }
    }
    Ok(())
}

/// How much of the file is this source's. Finding out takes a pass over it.
fn share(connection: &Connection, source: &str) -> Result<f64, Problem> {
    let query =
        "SELECT total(length(entry) * (source = ?)) / max(total(length(entry)), 1) FROM versions";
    Ok(connection.query_row(query, [source], |row| row.get(0))?)
}

fn delete_unused_versions(connection: &Connection, source: &str) -> Result<usize, Problem> {
    Ok(connection.execute(
        "DELETE FROM versions WHERE source = ?1 AND died IS NOT NULL AND NOT EXISTS
             (SELECT 1 FROM revisions WHERE number >= born AND number < died AND source = ?1)",
        [source],
    )?)
}
