//! Values by column.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Datum;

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
}
