//! Numbers the mirror's records, and lists how they have changed since they were last saved.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::store::{Record, RecordId};

/// With more changes than both this and half of the mirror, all of it is saved instead.
const MANY: usize = 5000;

#[derive(Debug, Default)]
pub(super) struct Changes {
    pub(super) lost_at: Option<Instant>,
    pub(super) written: BTreeMap<RecordId, Record>,
    pub(super) deleted: Vec<RecordId>,
}

impl Changes {
    pub(super) fn is_empty(&self) -> bool {
        self.lost_at.is_none() && self.written.is_empty() && self.deleted.is_empty()
    }
}

#[derive(Debug, Default)]
pub(super) struct Unsaved {
    last_id: RecordId,
    /// `None` if everything has to be saved. So a guard with no store lists nothing.
    changes: Option<Changes>,
    limit: usize,
}

impl Unsaved {
    pub(super) fn after(last_id: RecordId) -> Self {
        Self {
            last_id,
            ..Self::default()
        }
    }

    pub(super) fn last_id(&self) -> RecordId {
        self.last_id
    }

    pub(super) fn new_id(&mut self) -> RecordId {
        self.last_id = self.last_id.saturating_add(1);
        self.last_id
    }

    pub(super) fn write(&mut self, id: RecordId, record: impl FnOnce() -> Record) {
        self.edit(|changes| drop(changes.written.insert(id, record())));
    }

    pub(super) fn delete(&mut self, id: RecordId) {
        self.edit(|changes| {
            changes.written.remove(&id);
            changes.deleted.push(id);
        });
    }

    /// This takes one entry, so that a loss can be saved without delaying its repair.
    pub(super) fn lose_all(&mut self, now: Instant) {
        self.edit(|changes| {
            changes.lost_at.get_or_insert(now);
            changes.written.values_mut().for_each(|it| it.lose(now));
        });
    }

    /// This many changes are coming. There is no use in listing them if they will be too many.
    pub(super) fn expect(&mut self, changes: usize) {
        if changes > self.limit {
            self.changes = None;
        }
    }

    fn edit(&mut self, edit: impl FnOnce(&mut Changes)) {
        if let Some(changes) = &mut self.changes {
            edit(changes);
            if changes.written.len() + changes.deleted.len() > self.limit {
                self.changes = None;
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.changes.as_ref().is_some_and(Changes::is_empty)
    }

    pub(super) fn is_everything(&self) -> bool {
        self.changes.is_none()
    }

    /// Starts a new list for a mirror of `len` records, and returns the last one.
    pub(super) fn take(&mut self, len: usize) -> Option<Changes> {
        self.limit = MANY.max(len / 2);
        self.changes.replace(Changes::default())
    }
}
