//! Rows, and how they are read from JSON.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use crate::budget::Budget;
use crate::layout::Layout;
use crate::rpc::Text;
use crate::schema::Column;
use crate::value::{DatumSeed, refuse_strings, seed_from_visitor};
use crate::{Datum, MappingError};

/// About what a row takes beside its values: its place in a table, and the counts of its `Arc`.
const ROW_OVERHEAD: usize = 96;

/// The monitored or selected columns of one row. It never changes, and a clone shares its memory.
#[derive(Clone, Eq)]
pub struct Row {
    layout: Arc<Layout>,
    values: Arc<[Datum]>,
}

impl Row {
    /// The table that it belongs to.
    pub fn table(&self) -> &str {
        &self.layout.table
    }

    /// A column's value, or `None` if that column was not monitored or selected.
    pub fn get(&self, column: &str) -> Option<&Datum> {
        self.layout
            .positions
            .get(column)
            .map(|&position| &self.values[position])
    }

    /// Each column's name and value.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Datum)> {
        self.typed_columns()
            .map(|(column, datum)| (column.name(), datum))
    }

    pub(crate) fn typed_columns(&self) -> impl Iterator<Item = (&Column, &Datum)> {
        self.layout.columns.iter().zip(&*self.values)
    }

    /// About what it takes in memory, if it shares nothing.
    pub(crate) fn size(&self) -> usize {
        size_with(&self.values, Datum::heap_size)
    }

    /// What it takes beside its strings, which it shares with the rows that it is patched into.
    pub(crate) fn unshared_size(&self) -> usize {
        size_with(&self.values, Datum::list_size)
    }

    /// Gives up its own copy of the values, if `other` has the same. Returns whether it did.
    pub(crate) fn share(&mut self, other: &Self) -> bool {
        let is_equal = self.values == other.values;
        if is_equal {
            self.values = other.values.clone();
        }
        is_equal
    }

    /// Reads the row into a struct whose fields are named after columns. Strings can be borrowed.
    ///
    /// An optional column fits an `Option`, a set any sequence or set, a map any map, and a string
    /// an enum without data. An `Option` is also `None` if the row lacks its column.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Port<'a> {
    ///     name: &'a str,
    ///     tag: Option<u16>,
    ///     interfaces: Vec<ovsdb_proto::Uuid>,
    /// }
    ///
    /// # let replica = ovsdb_proto::Replica::default();
    /// for (uuid, row) in replica.rows("Port") {
    ///     let port: Port = row.parse()?;
    /// }
    /// # Ok::<(), ovsdb_proto::MappingError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A field has no column in the row, or cannot hold its value. The error names the column.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, MappingError> {
        T::deserialize(self)
    }
}

fn size_with(values: &[Datum], size: fn(&Datum) -> usize) -> usize {
    ROW_OVERHEAD + size_of_val(values) + values.iter().map(size).sum::<usize>()
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.values, &other.values)
            || self.table() == other.table() && self.columns().eq(other.columns())
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.columns()).finish()
    }
}

/// Reads an object of columns.
pub(crate) enum RowSeed<'a> {
    /// A whole row, but for columns that have their default value.
    Whole(&'a Arc<Layout>, &'a Budget),
    /// Differences from this row.
    Patch(&'a Row, &'a Budget),
}

seed_from_visitor!(deserialize_any: RowSeed<'_>);

impl<'de> Visitor<'de> for RowSeed<'_> {
    type Value = Row;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    refuse_strings!();

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Row, A::Error> {
        let (layout, base, budget) = match self {
            Self::Whole(layout, budget) => (layout, &*layout.defaults, budget),
            Self::Patch(row, budget) => (&row.layout, &*row.values, budget),
        };
        budget.spend(size_with(base, Datum::list_size))?;
        let mut values: Arc<[Datum]> = base.into();
        let slots = Arc::make_mut(&mut values);
        while let Some(Text(name)) = object.next_key()? {
            let Some(&position) = layout.positions.get(&*name) else {
                object.next_value::<IgnoredAny>()?;
                continue;
            };
            let column = &layout.columns[position];
            let datum = object
                .next_value_seed(DatumSeed(column, budget))
                .map_err(|error| {
                    Error::custom(format!("column {}.{name}: {error}", layout.table))
                })?;
            slots[position] = match self {
                Self::Whole(..) => datum,
                Self::Patch(..) => base[position].patched(datum, column),
            };
        }
        Ok(Row {
            layout: layout.clone(),
            values,
        })
    }
}
