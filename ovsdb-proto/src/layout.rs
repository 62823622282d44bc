//! Where a row keeps each of its columns.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::Datum;
use crate::schema::{Column, Table};

/// The columns that some rows of one table hold, and where.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) table: String,
    pub(crate) columns: Vec<Column>,
    pub(crate) positions: HashMap<String, usize>,
    pub(crate) defaults: Box<[Datum]>,
}

impl Layout {
    /// The layout of rows that hold the chosen columns, which may include `_uuid` and `_version`.
    pub(crate) fn new(table: &Table, chosen: impl Fn(&str) -> bool) -> Arc<Self> {
        let implicit = ["_uuid", "_version"].map(Column::implicit);
        let columns: Vec<_> = implicit
            .iter()
            .chain(table.columns())
            .filter(|column| chosen(column.name()))
            .cloned()
            .collect();
        Arc::new(Self {
            table: table.name().to_owned(),
            positions: columns
                .iter()
                .map(|column| column.name().to_owned())
                .zip(0..)
                .collect(),
            defaults: columns.iter().map(Datum::default_of).collect(),
            columns,
        })
    }
}
