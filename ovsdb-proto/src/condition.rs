//! Tests on a row's columns.

use serde::Serialize;
use uuid::Uuid;

use crate::Datum;

/// A test of one column against a value.
///
/// An operation picks the rows that pass all of its conditions; a monitor, those that pass any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Condition(Test);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
enum Test {
    Constant(bool),
    Column(String, &'static str, Datum),
}

macro_rules! conditions {
    ($($(#[$doc:meta])+ $name:ident $function:literal)+) => {$(
        $(#[$doc])+
        pub fn $name(column: impl Into<String>, value: impl Into<Datum>) -> Self {
            Self(Test::Column(column.into(), $function, value.into()))
        }
    )+};
}

impl Condition {
    /// Every row passes.
    pub const ALWAYS: Self = Self(Test::Constant(true));
    /// No row passes.
    pub const NEVER: Self = Self(Test::Constant(false));

    conditions! {
        /// The column is exactly `value`.
        equal "=="
        /// The column is anything but `value`.
        not_equal "!="
        /// The column is a number under `value`.
        less "<"
        /// The column is a number no greater than `value`.
        at_most "<="
        /// The column is a number over `value`.
        greater ">"
        /// The column is a number no less than `value`.
        at_least ">="
        /// The column has every member or pair of `value`.
        includes "includes"
        /// The column has no member or pair of `value`.
        excludes "excludes"
    }

    /// The row is the one with this UUID.
    pub fn row(uuid: Uuid) -> Self {
        Self::equal("_uuid", uuid)
    }
}
