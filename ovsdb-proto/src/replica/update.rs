//! Reads table updates in one pass, into the rows that result from them.
//!
//! The two notations share no member names, so one reader serves both: `old` and `new` in an
//! update; `initial`, `insert`, `modify` and `delete` in an update2 or update3.

use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use uuid::Uuid;

use super::Replica;
use crate::budget::Budget;
use crate::layout::Layout;
use crate::monitor::Selection;
use crate::row::RowSeed;
use crate::rpc::Text;
use crate::value::{UuidText, refuse_strings, seed_from_visitor};
use crate::{DecodeError, Row};

/// Each row's new state; `None` if it is deleted.
type NewRows = Vec<(Uuid, Option<Row>)>;

/// What each table and row in an update takes, even if it is empty, in lists and in events.
const ENTRY_SIZE: usize = 96;

/// What an update is read against.
#[derive(Clone, Copy)]
pub(super) struct Basis<'a> {
    pub(super) replica: &'a Replica,
    /// Whether the update is a snapshot that replaces the replica. The two share their equal rows.
    pub(super) replaces: bool,
    pub(super) budget: &'a Budget,
}

pub(super) fn decode(
    basis: Basis<'_>,
    selection: &Selection,
    json: &str,
) -> Result<Vec<(String, NewRows)>, DecodeError> {
    Tables { basis, selection }
        .deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(DecodeError::new)
}

seed_from_visitor!(deserialize_any: Tables<'_>, Rows<'_>, RowUpdate<'_>);

struct Tables<'a> {
    basis: Basis<'a>,
    selection: &'a Selection,
}

impl<'de> Visitor<'de> for Tables<'_> {
    type Value = Vec<(String, NewRows)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("updates by table")
    }

    refuse_strings!();

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut tables = Vec::new();
        while let Some(Text(name)) = object.next_key()? {
            let layout = self.selection.layout(&name).ok_or_else(|| {
                Error::custom(format!("an update to table {name}, which is not monitored"))
            })?;
            self.basis.budget.spend(ENTRY_SIZE + name.len())?;
            let rows = object.next_value_seed(Rows {
                basis: self.basis,
                layout,
            })?;
            tables.push((name.into_owned(), rows));
        }
        Ok(tables)
    }
}

#[derive(Clone, Copy)]
struct Rows<'a> {
    basis: Basis<'a>,
    layout: &'a Arc<Layout>,
}

impl<'de> Visitor<'de> for Rows<'_> {
    type Value = NewRows;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("updates by row")
    }

    refuse_strings!();

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<NewRows, A::Error> {
        let mut rows = Vec::new();
        while let Some(UuidText(uuid)) = object.next_key()? {
            let Basis {
                replica,
                replaces,
                budget,
            } = self.basis;
            budget.spend(ENTRY_SIZE)?;
            let left = budget.left();
            let mut row = object.next_value_seed(RowUpdate(self, uuid))?;
            if replaces
                && let (Some(new), Some(old)) = (&mut row, replica.row(&self.layout.table, uuid))
                && new.share(old)
            {
                budget.rewind(left);
            }
            rows.push((uuid, row));
        }
        Ok(rows)
    }
}

struct RowUpdate<'a>(Rows<'a>, Uuid);

const MEMBERS: &[&str] = &["old", "new", "initial", "insert", "modify", "delete"];

impl<'de> Visitor<'de> for RowUpdate<'_> {
    type Value = Option<Row>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row update")
    }

    refuse_strings!();

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Option<Row>, A::Error> {
        let Self(Rows { basis, layout }, uuid) = self;
        let (mut row, mut is_empty) = (None, true);
        while let Some(Text(member)) = object.next_key()? {
            is_empty = false;
            let seed = match &*member {
                "new" | "initial" | "insert" => RowSeed::Whole(layout, basis.budget),
                "modify" => {
                    let table = &layout.table;
                    let unknown =
                        || Error::custom(format!("a change to unknown row {uuid} of {table}"));
                    let old = basis.replica.row(table, uuid).filter(|_| !basis.replaces);
                    RowSeed::Patch(old.ok_or_else(unknown)?, basis.budget)
                }
                "old" | "delete" => {
                    object.next_value::<IgnoredAny>()?;
                    continue;
                }
                other => return Err(Error::unknown_field(other, MEMBERS)),
            };
            row = Some(object.next_value_seed(seed)?);
        }
        if is_empty {
            let table = &layout.table;
            return Err(Error::custom(format!(
                "an empty update to row {uuid} of {table}"
            )));
        }
        Ok(row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Monitor;

    #[test]
    fn an_empty_row_update_is_refused_and_deletes_nothing() {
        let schema = r#"{"name":"D","tables":{"T":{"columns":{"n":{"type":"integer"}}}}}"#;
        let selection = Monitor::everything("D")
            .resolve(&schema.parse().unwrap())
            .unwrap();
        let update = |row| format!(r#"{{"T":{{"{}":{row}}}}}"#, Uuid::nil());
        let mut replica = Replica::default();
        replica
            .load(&selection, &update(r#"{"new":{}}"#), &Budget::unlimited())
            .unwrap();

        let error = replica
            .apply(&selection, &update("{}"), &Budget::unlimited())
            .unwrap_err();
        assert!(error.to_string().starts_with("an empty update to row"));
        assert_eq!(replica.rows("T").count(), 1);
    }
}
