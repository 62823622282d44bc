//! Values by column.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Datum;
use crate::mapping::{self, MappingError};
use crate::schema::Table;

/// Values for some of a row's columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Values(pub(crate) BTreeMap<String, Datum>);

impl Values {
    /// No columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a column its value.
    #[must_use]
    pub fn set(mut self, column: impl Into<String>, value: impl Into<Datum>) -> Self {
        self.0.insert(column.into(), value.into());
        self
    }

    /// The fields of a struct as columns of `table`: the reverse of [`Row::parse`](crate::Row::parse).
    ///
    /// `None` clears a column. So does a real number that is not finite, as JSON has none.
    ///
    /// # Errors
    ///
    /// A field is no column of `table`, or has the wrong type. The error names the column.
    pub fn from_struct(table: &Table, fields: &impl Serialize) -> Result<Self, MappingError> {
        mapping::to_values(table, fields)
    }
}
