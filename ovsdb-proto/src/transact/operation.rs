//! The operations of RFC 7047, section 5.2.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::{Condition, Datum, Uuid, Values};

/// A change to a column, relative to what it holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mutation(String, &'static str, Datum);

macro_rules! mutations {
    ($($(#[$doc:meta])+ $name:ident $mutator:literal)+) => {$(
        $(#[$doc])+
        pub fn $name(column: impl Into<String>, value: impl Into<Datum>) -> Self {
            Self(column.into(), $mutator, value.into())
        }
    )+};
}

impl Mutation {
    mutations! {
        /// Adds `value` to each number in the column.
        add "+="
        /// Subtracts `value` from each number.
        subtract "-="
        /// Multiplies each number by `value`.
        multiply "*="
        /// Divides each number by `value`.
        divide "/="
        /// Leaves the remainder of dividing each integer by `value`.
        remainder "%="
        /// Adds members or pairs. A key that is present keeps its value: delete it first.
        insert "insert"
        /// Removes members, exact pairs or, given a set for a map, keys.
        delete "delete"
    }
}

/// One step of a [`Transaction`](crate::Transaction).
///
/// Those that take conditions act on the rows that pass them all: every row, if there are none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Operation(pub(super) Kind);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub(super) enum Kind {
    Insert {
        table: String,
        row: Values,
        #[serde(rename = "uuid-name", skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        uuid: Option<String>,
    },
    Select {
        #[serde(flatten)]
        target: Target,
        #[serde(skip_serializing_if = "Option::is_none")]
        columns: Option<Vec<String>>,
    },
    Update {
        #[serde(flatten)]
        target: Target,
        row: Values,
    },
    Mutate {
        #[serde(flatten)]
        target: Target,
        mutations: Vec<Mutation>,
    },
    Delete(Target),
    Wait {
        #[serde(flatten)]
        target: Target,
        columns: Vec<String>,
        until: &'static str,
        rows: Vec<Values>,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout: Option<i64>,
    },
    Commit {
        durable: bool,
    },
    Abort,
    Comment {
        comment: String,
    },
    Assert {
        lock: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Target {
    pub(super) table: String,
    r#where: Vec<Condition>,
}

fn target(table: impl Into<String>, conditions: impl IntoIterator<Item = Condition>) -> Target {
    Target {
        table: table.into(),
        r#where: conditions.into_iter().collect(),
    }
}

fn names(columns: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    columns.into_iter().map(Into::into).collect()
}

impl Operation {
    /// Inserts a row. Columns that `values` omits get their defaults.
    pub fn insert(table: impl Into<String>, values: Values) -> Self {
        Self(Kind::Insert {
            table: table.into(),
            row: values,
            name: None,
            uuid: None,
        })
    }

    /// Inserts a row with this UUID, which no row of the table may have. It is an extension that
    /// Open vSwitch has had since 2.13.
    pub fn insert_with_uuid(table: impl Into<String>, uuid: Uuid, values: Values) -> Self {
        Self(Kind::Insert {
            table: table.into(),
            row: values,
            name: None,
            uuid: Some(uuid.to_string()),
        })
    }

    /// Inserts a row that [`Atom::NamedUuid`](crate::Atom::NamedUuid) can refer to.
    ///
    /// The name is made of letters, digits and underscores, and does not start with a digit.
    pub fn insert_named(table: impl Into<String>, name: impl Into<String>, values: Values) -> Self {
        Self(Kind::Insert {
            table: table.into(),
            row: values,
            name: Some(name.into()),
            uuid: None,
        })
    }

    /// Reads whole rows, with `_uuid` and `_version`.
    pub fn select(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Self {
        Self(Kind::Select {
            target: target(table, conditions),
            columns: None,
        })
    }

    /// Reads some columns. Rows that are equal in all of them come back as one.
    pub fn select_columns(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
        columns: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self(Kind::Select {
            target: target(table, conditions),
            columns: Some(names(columns)),
        })
    }

    /// Overwrites columns.
    pub fn update(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
        values: Values,
    ) -> Self {
        Self(Kind::Update {
            target: target(table, conditions),
            row: values,
        })
    }

    /// Applies mutations, in order.
    pub fn mutate(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
        mutations: impl IntoIterator<Item = Mutation>,
    ) -> Self {
        Self(Kind::Mutate {
            target: target(table, conditions),
            mutations: mutations.into_iter().collect(),
        })
    }

    /// Deletes rows.
    pub fn delete(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Self {
        Self(Kind::Delete(target(table, conditions)))
    }

    /// Holds the transaction until selecting `columns` would give exactly `rows`.
    ///
    /// It fails with `timed out` after `timeout`. With `None`, it may wait for ever.
    pub fn wait_until(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
        columns: impl IntoIterator<Item: Into<String>>,
        rows: impl IntoIterator<Item = Values>,
        timeout: Option<Duration>,
    ) -> Self {
        Self::wait("==", target(table, conditions), columns, rows, timeout)
    }

    /// The opposite of [`wait_until`](Self::wait_until): holds it while the rows are those given.
    pub fn wait_while(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
        columns: impl IntoIterator<Item: Into<String>>,
        rows: impl IntoIterator<Item = Values>,
        timeout: Option<Duration>,
    ) -> Self {
        Self::wait("!=", target(table, conditions), columns, rows, timeout)
    }

    /// Fails at once with `timed out` if any row passes the conditions.
    pub fn require_none(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Self {
        Self::wait_until(table, conditions, ["_uuid"], [], Some(Duration::ZERO))
    }

    /// Fails at once with `timed out` if no row passes the conditions.
    pub fn require_some(
        table: impl Into<String>,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Self {
        Self::wait_while(table, conditions, ["_uuid"], [], Some(Duration::ZERO))
    }

    fn wait(
        until: &'static str,
        target: Target,
        columns: impl IntoIterator<Item: Into<String>>,
        rows: impl IntoIterator<Item = Values>,
        timeout: Option<Duration>,
    ) -> Self {
        // More milliseconds than an i64 holds is as good as no timeout.
        let timeout =
            timeout.and_then(|timeout| timeout.as_nanos().div_ceil(1_000_000).try_into().ok());
        Self(Kind::Wait {
            target,
            columns: names(columns),
            until,
            rows: Vec::from_iter(rows),
            timeout,
        })
    }

    /// If `durable`, has the server write the transaction to disk before it replies.
    pub fn commit(durable: bool) -> Self {
        Self(Kind::Commit { durable })
    }

    /// Fails with `aborted`, which makes a dry run of the operations before it.
    pub fn abort() -> Self {
        Self(Kind::Abort)
    }

    /// Leaves a note in the database's log.
    pub fn comment(text: impl Into<String>) -> Self {
        Self(Kind::Comment {
            comment: text.into(),
        })
    }

    /// Fails with `not owner` unless this client holds the lock.
    pub fn assert(lock: impl Into<String>) -> Self {
        Self(Kind::Assert { lock: lock.into() })
    }
}

/// Names the operation and its table, as in `insert into Port`.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Insert { table, .. } => write!(f, "insert into {table}"),
            Kind::Select { target, .. } => write!(f, "select from {}", target.table),
            Kind::Update { target, .. } => write!(f, "update {}", target.table),
            Kind::Mutate { target, .. } => write!(f, "mutate {}", target.table),
            Kind::Delete(target) => write!(f, "delete from {}", target.table),
            Kind::Wait { target, .. } => write!(f, "wait on {}", target.table),
            Kind::Commit { .. } => f.write_str("commit"),
            Kind::Abort => f.write_str("abort"),
            Kind::Comment { .. } => f.write_str("comment"),
            Kind::Assert { lock } => write!(f, "assert lock {lock}"),
        }
    }
}
