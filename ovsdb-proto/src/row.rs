//! Rows, and how they are read from JSON.

use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use crate::Datum;
use crate::layout::Layout;
use crate::rpc::Text;
use crate::schema::Column;
use crate::value::DatumSeed;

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
    Whole(&'a Arc<Layout>),
    /// Differences from this row.
    Patch(&'a Row),
}

impl<'de> DeserializeSeed<'de> for RowSeed<'_> {
    type Value = Row;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Row, D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for RowSeed<'_> {
    type Value = Row;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Row, A::Error> {
        let (layout, base) = match self {
            Self::Whole(layout) => (layout, &*layout.defaults),
            Self::Patch(row) => (&row.layout, &*row.values),
        };
        let mut values: Arc<[Datum]> = base.into();
        let slots = Arc::make_mut(&mut values);
        while let Some(Text(name)) = object.next_key()? {
            let Some(&position) = layout.positions.get(&*name) else {
                object.next_value::<IgnoredAny>()?;
                continue;
            };
            let column = &layout.columns[position];
            let datum = object.next_value_seed(DatumSeed(column)).map_err(|error| {
                Error::custom(format!("column {}.{name}: {error}", layout.table))
            })?;
            slots[position] = match self {
                Self::Whole(_) => datum,
                Self::Patch(_) => base[position].patched(datum, column),
            };
        }
        Ok(Row {
            layout: layout.clone(),
            values,
        })
    }
}
