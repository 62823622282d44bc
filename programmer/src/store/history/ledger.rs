//! What one source holds now, against what the history's file has of it.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use bytes::BytesMut;
use hashbrown::HashMap;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use super::entry::{Digest, Entry, digest};
use super::file::{millis, open_for_writing};
use super::recorder::Kind;
use super::thinning::{Rank, thin_by_age, thin_by_size};
use super::{Limits, Source};
use crate::store::format::Clock;
use crate::store::snapshot::Problem;

/// About what an entry takes in the file.
const ENTRY_BYTES: u64 = 160;
/// The snapshot matters more, so this much of the disk is left to it.
const RESERVE_BYTES: u64 = 1 << 20;
const AGE_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// What a revision says beside its changes.
pub(super) struct Heading<'a> {
    pub(super) kind: Kind,
    pub(super) time: SystemTime,
    pub(super) settings: &'a str,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Its row, or 0 if it has none yet.
    row: i64,
    /// How often the source holds it.
    count: u32,
    is_port: bool,
}

pub(super) struct Ledger {
    path: PathBuf,
    connection: Connection,
    inode: u64,
    source: Source,
    slots: HashMap<Digest, Slot>,
    /// What may need a row, in order; what may have gone; and the rows to correct.
    added: Vec<(Digest, Entry)>,
    removed: Vec<Digest>,
    amended: Vec<(i64, Entry)>,
    buffer: BytesMut,
    age_checked: Option<Instant>,
}

impl Ledger {
    /// The source holds nothing at first, whatever the file has.
    pub(super) fn open(path: PathBuf, source: Source) -> Result<Self, Problem> {
        let connection = open_for_writing(&path)?;
        let slots: HashMap<Digest, Slot> = connection
            .prepare("SELECT digest, rowid, entry FROM versions WHERE died IS NULL AND source = ?")?
            .query_map([source.to_string()], |it| {
                let (noted, row, entry): (Digest, i64, _) =
                    (it.get(0)?, it.get(1)?, it.get_ref(2)?.as_bytes()?);
                let slot = Slot {
                    row,
                    count: 0,
                    is_port: Entry::is_port(entry),
                };
                // No entry has the key of a damaged row, so that row ends and is written anew.
                Ok((if digest(entry) == noted { noted } else { row }, slot))
            })?
            .collect::<Result<_, _>>()?;
        Ok(Self {
            inode: fs::metadata(&path)?.ino(),
            path,
            connection,
            source,
            removed: slots.keys().copied().collect(),
            slots,
            added: Vec::new(),
            amended: Vec::new(),
            buffer: BytesMut::new(),
            age_checked: None,
        })
    }

    /// Whether its file has been removed, replaced or emptied.
    pub(super) fn is_gone(&self) -> bool {
        !fs::metadata(&self.path).is_ok_and(|it| it.ino() == self.inode && it.len() > 0)
    }

    pub(super) fn digest(&mut self, entry: &Entry) -> Option<Digest> {
        entry.encode(&mut self.buffer)
    }

    pub(super) fn add(&mut self, digest: Digest, entry: Entry) {
        let slot = self.slots.entry(digest).or_default();
        slot.count += 1;
        slot.is_port = matches!(entry, Entry::Port(_));
        if slot.row == 0 {
            self.added.push((digest, entry));
        }
    }

    pub(super) fn remove(&mut self, digest: Digest) {
        if let Some(slot) = self.slots.get_mut(&digest) {
            slot.count = slot.count.saturating_sub(1);
            self.removed.push(digest);
        }
    }

    pub(super) fn amend(&mut self, earlier: Digest, digest: Digest, entry: Entry) {
        match self.slots.get(&earlier).copied() {
            Some(slot) if slot.row != 0 && slot.count == 1 && !self.slots.contains_key(&digest) => {
                self.slots.remove(&earlier);
                self.slots.insert(digest, slot);
                self.amended.push((slot.row, entry));
            }
            _ => {
                self.remove(earlier);
                self.add(digest, entry);
            }
        }
    }

    /// Whether so many are a tenth of the bridge, or a great many on any bridge.
    pub(super) fn is_mass(&self, count: usize) -> bool {
        count >= (self.slots.len() / 10).clamp(5, 1000)
    }

    pub(super) fn is_shrinking(&self) -> bool {
        self.is_mass(self.removed.len().saturating_sub(self.added.len()))
    }

    pub(super) fn has_changes(&self) -> bool {
        let touched = self.added.iter().map(|it| &it.0).chain(&self.removed);
        let mut slots = touched.filter_map(|digest| self.slots.get(digest));
        slots.any(|it| !it.is_port && (it.row == 0) != (it.count == 0))
    }

    /// Writes the changes as one revision. After an error, the ledger is of no further use.
    pub(super) fn write(&mut self, heading: &Heading<'_>, limits: Limits) -> Result<(), Problem> {
        let disk = rustix::fs::statvfs(&self.path).map_err(io::Error::from)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        if free < RESERVE_BYTES + 2 * ENTRY_BYTES * self.added.len() as u64 {
            return Err(io::Error::other("the disk is nearly full").into());
        }
        let source = self.source.to_string();
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let next = "SELECT ifnull(max(number), 0) + 1 FROM revisions";
        let number: i64 = transaction.query_row(next, (), |row| row.get(0))?;

        let mut amend =
            transaction.prepare("UPDATE versions SET digest = ?, entry = ? WHERE rowid = ?")?;
        for (row, entry) in std::mem::take(&mut self.amended) {
            if let Some(digest) = entry.encode(&mut self.buffer) {
                amend.execute((digest, &*self.buffer, row))?;
            }
        }
        let mut gone: Vec<Slot> = Vec::new();
        for digest in std::mem::take(&mut self.removed) {
            if self.slots.get(&digest).is_some_and(|it| it.count == 0) {
                gone.extend(self.slots.remove(&digest).filter(|it| it.row != 0));
            }
        }
        gone.sort_unstable_by_key(|it| it.row);
        let mut end = transaction.prepare("UPDATE versions SET died = ? WHERE rowid = ?")?;
        for slot in &gone {
            end.execute((number, slot.row))?;
        }
        let removals = gone.iter().filter(|it| !it.is_port).count();
        let mut insert = transaction.prepare("INSERT INTO versions VALUES (?, ?, NULL, ?, ?)")?;
        let mut additions = 0;
        for (digest, entry) in std::mem::take(&mut self.added) {
            if let Some(slot) = self.slots.get_mut(&digest).filter(|it| it.row == 0) {
                entry.encode(&mut self.buffer);
                slot.row = insert.insert((&source, number, digest, &*self.buffer))?;
                additions += usize::from(!slot.is_port);
            }
        }
        drop((amend, end, insert));

        // Ports alone make no revision. Their changes belong to the next one.
        if removals + additions > 0 || matches!(heading.kind, Kind::Restore(_)) {
            let rank = self.rank_before(heading.kind, removals, additions);
            self.add_revision(&transaction, number, heading, rank)?;
            if (self.age_checked).is_none_or(|it| it.elapsed() > AGE_CHECK_INTERVAL) {
                self.age_checked = Some(Instant::now());
                thin_by_age(&transaction, &source, limits, heading.time)?;
            }
            let least = 4 * ENTRY_BYTES * self.slots.len() as u64;
            let room = (free + fs::metadata(&self.path)?.len()) / 4;
            thin_by_size(&transaction, &source, limits.bytes.max(least).min(room))?;
        }
        Ok(transaction.commit()?)
    }

    /// The rank that a revision gives to the one before it.
    fn rank_before(&self, kind: Kind, removals: usize, additions: usize) -> Rank {
        let held = self.slots.len();
        match kind {
            Kind::Rollback => Rank::BeforeIncident,
            Kind::Restore(count) if self.is_mass(count) || 4 * count > held => Rank::BeforeIncident,
            _ if self.is_mass(removals.saturating_sub(additions)) => Rank::BeforeIncident,
            _ if self.is_mass(removals) => Rank::BeforeRewrite,
            _ => Rank::Ordinary,
        }
    }

    fn add_revision(
        &self,
        connection: &Connection,
        number: i64,
        heading: &Heading<'_>,
        rank: Rank,
    ) -> Result<(), Problem> {
        let (source, boot_id) = (self.source.to_string(), Clock::read().boot_id);
        let last = "SELECT number, boot_id FROM revisions WHERE source = ? ORDER BY 1 DESC LIMIT 1";
        let last: Option<(i64, String)> = connection
            .query_row(last, [&source], |it| Ok((it.get(0)?, it.get(1)?)))
            .optional()?;
        if let Some((last, its_boot)) = last {
            let rank = match its_boot == boot_id {
                true => rank,
                false => Rank::BeforeIncident,
            };
            let raise = "UPDATE revisions SET rank = ?1 WHERE number = ?2 AND rank < ?1";
            connection.execute(raise, (rank as i64, last))?;
        }
        let (cause, restored) = match (heading.kind, self.source) {
            (Kind::Change, Source::Guard) => ("owner", 0),
            (Kind::Change, Source::Files(_)) => ("reload", 0),
            (Kind::Restore(count), _) => ("restore", count),
            (Kind::Rollback, _) => ("rollback", 0),
        };
        let (time, settings) = (millis(heading.time), heading.settings);
        connection.execute(
            "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?, 0)",
            (number, time, source, cause, restored, boot_id, settings),
        )?;
        Ok(())
    }
}
