//! What a replica holds, and how to ask a server for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::Condition;
use crate::error::abridged;
use crate::layout::Layout;
use crate::schema::{Column, Schema, Table};

/// The ways to follow a database, oldest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MonitorMethod {
    /// `monitor`, from RFC 7047: a change repeats the whole row.
    Plain,
    /// `monitor_cond`, from OVS 2.6: a change is a difference, and rows can be filtered.
    Conditional,
    /// `monitor_cond_since`, from OVS 2.12: a clustered server can also resume after a gap.
    #[default]
    Resumable,
}

impl MonitorMethod {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Plain => "monitor",
            Self::Conditional => "monitor_cond",
            Self::Resumable => "monitor_cond_since",
        }
    }
}

/// The tables, columns and rows of one database that a replica follows.
///
/// ```
/// use ovsdb_proto::{Monitor, TableMonitor};
///
/// let monitor = Monitor::new("Open_vSwitch")
///     .table(TableMonitor::new("Bridge"))
///     .table(TableMonitor::new("Interface").columns(["name", "ofport"]));
/// ```
#[derive(Clone, Debug)]
pub struct Monitor {
    pub(crate) database: String,
    pub(crate) method: MonitorMethod,
    every_table: bool,
    tables: BTreeMap<String, TableMonitor>,
}

impl Monitor {
    /// Follows no table yet. Left like this, it suits a session that only makes transactions.
    pub fn new(database: impl Into<String>) -> Self {
        Self {
            database: database.into(),
            method: MonitorMethod::default(),
            every_table: false,
            tables: BTreeMap::new(),
        }
    }

    /// Follows the whole database.
    pub fn everything(database: impl Into<String>) -> Self {
        Self {
            every_table: true,
            ..Self::new(database)
        }
    }

    /// Follows a table, in place of any earlier choice for it.
    #[must_use]
    pub fn table(mut self, table: TableMonitor) -> Self {
        self.tables.insert(table.name.clone(), table);
        self
    }

    /// Sets the method to try first. Older ones are tried if the server does not know it.
    #[must_use]
    pub fn method(mut self, method: MonitorMethod) -> Self {
        self.method = method;
        self
    }

    pub(crate) fn follows(&self, table: &str) -> bool {
        self.every_table || self.tables.contains_key(table)
    }

    pub(crate) fn set_conditions(&mut self, table: String, conditions: Vec<Condition>) {
        let entry = self.tables.entry(table);
        entry
            .or_insert_with_key(|name| TableMonitor::new(name))
            .conditions = conditions;
    }

    /// Fits the choice to the schema that the server has now.
    pub(crate) fn resolve(&self, schema: &Schema) -> Result<Selection, NotInSchema> {
        if let Some(name) = self.tables.keys().find(|name| schema.table(name).is_none()) {
            return Err(NotInSchema(abridged(format_args!("table {name}"))));
        }
        let whole = TableMonitor::new("");
        let mut requests = BTreeMap::new();
        for table in schema.tables().filter(|table| self.follows(table.name())) {
            let choice = self.tables.get(table.name()).unwrap_or(&whole);
            requests.insert(table.name().to_owned(), choice.resolve(table)?);
        }
        Ok(Selection(requests))
    }
}

/// The columns and rows to follow in one table: all of them, unless narrowed.
#[derive(Clone, Debug)]
pub struct TableMonitor {
    name: String,
    /// Each chosen column, and whether the schema must have it. `None` chooses all of them.
    columns: Option<BTreeMap<String, bool>>,
    conditions: Vec<Condition>,
    indexes: Vec<Vec<String>>,
}

impl TableMonitor {
    /// Follows the whole table.
    pub fn new(table: impl Into<String>) -> Self {
        Self {
            name: table.into(),
            columns: None,
            conditions: Vec::new(),
            indexes: Vec::new(),
        }
    }

    /// Follows these columns, and no others but those named in other calls.
    #[must_use]
    pub fn columns(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.add_columns(names, true)
    }

    /// Like [`columns`](Self::columns), but it is no error if the server's schema lacks them.
    #[must_use]
    pub fn optional_columns(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.add_columns(names, false)
    }

    /// Follows only the rows that pass this condition *or* one from another call.
    ///
    /// With [`Condition::NEVER`] alone, the table is empty until its conditions are changed.
    #[must_use]
    pub fn rows(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// Keeps an index on these columns for [`Replica::find`](crate::Replica::find), and follows
    /// them too. Their values need not be unique.
    #[must_use]
    pub fn index(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        let columns = Vec::from_iter(columns.into_iter().map(Into::into));
        if !columns.is_empty() {
            self.indexes.push(columns);
        }
        self
    }

    fn add_columns(mut self, names: impl IntoIterator<Item: Into<String>>, required: bool) -> Self {
        let names = names.into_iter().map(|name| (name.into(), required));
        self.columns.get_or_insert_default().extend(names);
        self
    }

    fn resolve(&self, table: &Table) -> Result<TableRequest, NotInSchema> {
        let indexed = || self.indexes.iter().flatten();
        let layout = Layout::new(table, |name| match &self.columns {
            _ if indexed().any(|column| column == name) => true,
            Some(columns) => columns.contains_key(name),
            None => table.column(name).is_some(),
        });
        let named = self.columns.iter().flatten();
        for (name, &required) in named.chain(indexed().map(|name| (name, &true))) {
            if required && !layout.positions.contains_key(name) {
                let column = abridged(format_args!("column {}.{name}", table.name()));
                return Err(NotInSchema(column));
            }
        }
        Ok(TableRequest {
            layout,
            conditions: self.conditions.clone(),
            indexes: self.indexes.clone(),
        })
    }
}

/// The table or column that a monitor names and a schema lacks.
#[derive(Debug)]
pub(crate) struct NotInSchema(pub(crate) String);

/// A monitor fitted to a schema. It serializes as the tables of a monitor request.
#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Selection(BTreeMap<String, TableRequest>);

#[derive(Debug, PartialEq, Serialize)]
struct TableRequest {
    #[serde(rename = "columns", serialize_with = "column_names")]
    layout: Arc<Layout>,
    #[serde(rename = "where", skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
    #[serde(skip)]
    indexes: Vec<Vec<String>>,
}

fn column_names<S: Serializer>(layout: &Layout, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(layout.columns.iter().map(Column::name))
}

impl Selection {
    pub(crate) fn set_conditions(&mut self, table: &str, conditions: Vec<Condition>) {
        if let Some(request) = self.0.get_mut(table) {
            request.conditions = conditions;
        }
    }

    /// Each table, with the columns of each of its indexes.
    pub(crate) fn indexes(&self) -> impl Iterator<Item = (&String, &[Vec<String>])> {
        self.0
            .iter()
            .map(|(table, request)| (table, &*request.indexes))
    }

    pub(crate) fn layout(&self, table: &str) -> Option<&Arc<Layout>> {
        self.0.get(table).map(|request| &request.layout)
    }
}
