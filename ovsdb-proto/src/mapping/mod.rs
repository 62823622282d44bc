//! Between rows and a program's own structs, through serde.

mod read;
mod write;

use std::fmt;

use crate::error::abridged;
pub(crate) use write::to_values;

/// A row does not fit a struct, or a struct does not fit a table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MappingError(String);

impl MappingError {
    fn new(reason: impl fmt::Display) -> Self {
        Self(abridged(reason))
    }

    fn in_column(table: &str, column: &str, reason: impl fmt::Display) -> Self {
        Self::new(format_args!("column {table}.{column}: {reason}"))
    }
}

impl serde::de::Error for MappingError {
    fn custom<T: fmt::Display>(reason: T) -> Self {
        Self::new(reason)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format_args!(
            "the row has no column {field}; monitor or select it"
        ))
    }
}
