//! A local copy of the monitored part of a database.

mod index;
mod update;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use index::Index;
use update::Basis;
use uuid::Uuid;

use crate::budget::Budget;
use crate::monitor::Selection;
use crate::{DecodeError, Row, Values};

/// The rows that a [`Monitor`](crate::Monitor) selects, as the server last reported them.
///
/// It moves from one committed state to the next: an update that cannot be read changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Replica {
    tables: BTreeMap<String, HashMap<Uuid, Row>>,
    indexes: BTreeMap<String, Vec<Index>>,
    /// About what the rows take in memory.
    size: usize,
}

/// What happened to one row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowEvent {
    uuid: Uuid,
    // At least one of the two is a row, and they differ.
    before: Option<Row>,
    after: Option<Row>,
}

impl RowEvent {
    fn between(uuid: Uuid, before: Option<&Row>, after: Option<&Row>) -> Option<Self> {
        (before != after).then(|| Self {
            uuid,
            before: before.cloned(),
            after: after.cloned(),
        })
    }

    /// The row's table.
    pub fn table(&self) -> &str {
        self.after().or(self.before()).map_or("", Row::table)
    }

    /// The row's UUID.
    pub fn uuid(&self) -> Uuid {
        self.uuid
    }

    /// The row as it was, or `None` if it has just been inserted.
    pub fn before(&self) -> Option<&Row> {
        self.before.as_ref()
    }

    /// The row as it is now, or `None` if it has been deleted.
    pub fn after(&self) -> Option<&Row> {
        self.after.as_ref()
    }
}

impl Replica {
    /// One row.
    pub fn row(&self, table: &str, uuid: Uuid) -> Option<&Row> {
        self.tables.get(table)?.get(&uuid)
    }

    /// A table's rows, in no particular order. A table that is not monitored has none.
    pub fn rows(&self, table: &str) -> impl Iterator<Item = (Uuid, &Row)> + use<'_> {
        self.tables
            .get(table)
            .into_iter()
            .flatten()
            .map(|(uuid, row)| (*uuid, row))
    }

    /// The rows whose columns have exactly these values, in no particular order.
    ///
    /// With an [index](crate::TableMonitor::index) on some or all of those columns, the cost does
    /// not grow with the table. Without one, every row is examined.
    pub fn find(
        &self,
        table: &str,
        values: Values,
    ) -> impl Iterator<Item = (Uuid, &Row)> + use<'_> {
        self.candidates(table, &values).filter(move |(_, row)| {
            let mut wanted = values.0.iter();
            wanted.all(|(column, value)| row.get(column) == Some(value))
        })
    }

    fn candidates(
        &self,
        table: &str,
        values: &Values,
    ) -> impl Iterator<Item = (Uuid, &Row)> + use<'_> {
        let indexes = self.indexes.get(table).into_iter().flatten();
        let usable = indexes.filter_map(|index| Some((index.width(), index.candidates(values)?)));
        let widest = usable.max_by_key(|(width, _)| *width);
        let scanned = widest.is_none().then(|| self.rows(table));
        let rows = self.tables.get(table);
        let indexed = widest.into_iter().flat_map(|(_, uuids)| uuids);
        indexed
            .filter_map(move |uuid| Some((uuid, rows?.get(&uuid)?)))
            .chain(scanned.into_iter().flatten())
    }

    /// The events that turn `earlier` into this replica.
    pub fn changes_since(&self, earlier: &Self) -> Vec<RowEvent> {
        let gone = earlier
            .all_rows()
            .filter(|(uuid, row)| self.row(row.table(), *uuid).is_none());
        let deleted = gone.map(|(uuid, row)| RowEvent::between(uuid, Some(row), None));
        let written = self
            .all_rows()
            .map(|(uuid, row)| RowEvent::between(uuid, earlier.row(row.table(), uuid), Some(row)));
        deleted.chain(written).flatten().collect()
    }

    fn all_rows(&self) -> impl Iterator<Item = (Uuid, &Row)> {
        self.tables.keys().flat_map(|table| self.rows(table))
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Replaces everything with a snapshot, and reports how that differs from what was held.
    pub(crate) fn load(
        &mut self,
        selection: &Selection,
        json: &str,
        budget: &Budget,
    ) -> Result<Vec<RowEvent>, DecodeError> {
        let basis = Basis {
            replica: self,
            replaces: true,
            budget,
        };
        let mut fresh = Self::default();
        for (table, rows) in update::decode(basis, selection, json)? {
            let mut present = HashMap::with_capacity(rows.len());
            present.extend(
                rows.into_iter()
                    .filter_map(|(uuid, row)| Some((uuid, row?))),
            );
            fresh.tables.insert(table, present);
        }
        fresh.size = fresh.all_rows().map(|(_, row)| row.size()).sum();
        check_size(fresh.size, budget)?;
        for (table, indexes) in selection.indexes() {
            let build = |columns: &Vec<String>| {
                let mut index = Index::new(columns);
                for (uuid, row) in fresh.rows(table) {
                    index.update(uuid, None, Some(row));
                }
                index
            };
            let indexes = indexes.iter().map(build).collect();
            fresh.indexes.insert(table.clone(), indexes);
        }
        let events = fresh.changes_since(self);
        *self = fresh;
        Ok(events)
    }

    /// Applies the tables of an update, update2 or update3.
    pub(crate) fn apply(
        &mut self,
        selection: &Selection,
        json: &str,
        budget: &Budget,
    ) -> Result<Vec<RowEvent>, DecodeError> {
        let basis = Basis {
            replica: self,
            replaces: false,
            budget,
        };
        let tables = update::decode(basis, selection, json)?;
        let (mut added, mut removed) = (0, 0);
        for (table, rows) in &tables {
            for (uuid, after) in rows {
                added += after.as_ref().map_or(0, Row::size);
                removed += self.row(table, *uuid).map_or(0, Row::size);
            }
        }
        check_size((self.size + added).saturating_sub(removed), budget)?;

        self.size += added;
        let mut events = Vec::with_capacity(tables.iter().map(|(_, rows)| rows.len()).sum());
        for (table, rows) in tables {
            let indexes = self.indexes.get_mut(&table);
            let indexes = indexes.map(Vec::as_mut_slice).unwrap_or_default();
            let table = self.tables.entry(table).or_default();
            for (uuid, after) in rows {
                let before = match &after {
                    Some(row) => table.insert(uuid, row.clone()),
                    None => table.remove(&uuid),
                };
                self.size -= before.as_ref().map_or(0, Row::size);
                for index in &mut *indexes {
                    index.update(uuid, before.as_ref(), after.as_ref());
                }
                events.extend(RowEvent::between(uuid, before.as_ref(), after.as_ref()));
            }
        }
        Ok(events)
    }
}

fn check_size(bytes: usize, budget: &Budget) -> Result<(), DecodeError> {
    budget
        .check_replica::<serde_json::Error>(bytes)
        .map_err(DecodeError::new)
}
