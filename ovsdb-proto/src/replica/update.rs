//! Reads table updates in one pass, into the rows that result from them.
//!
//! The two notations share no member names, so one reader serves both: `old` and `new` in an
//! update; `initial`, `insert`, `modify` and `delete` in an update2 or update3.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use uuid::Uuid;

use super::Replica;
use crate::layout::Layout;
use crate::monitor::Selection;
use crate::row::RowSeed;
use crate::rpc::Text;
use crate::value::UuidText;
use crate::{DecodeError, Row};

/// Each row's new state; `None` if it is deleted.
type NewRows = Vec<(Uuid, Option<Row>)>;

pub(super) fn decode(
    replica: &Replica,
    selection: &Selection,
    json: &str,
) -> Result<Vec<(String, NewRows)>, DecodeError> {
    Object(Tables { replica, selection })
        .deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(DecodeError::new)
}

/// Makes a seed of a visitor of objects.
struct Object<V>(V);

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Object<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<V::Value, D::Error> {
        json.deserialize_map(self.0)
    }
}

struct Tables<'a> {
    replica: &'a Replica,
    selection: &'a Selection,
}

impl<'de> Visitor<'de> for Tables<'_> {
    type Value = Vec<(String, NewRows)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("updates by table")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut tables = Vec::new();
        while let Some(Text(name)) = object.next_key()? {
            let layout = self.selection.layout(&name).ok_or_else(|| {
                Error::custom(format!("an update to table {name}, which is not monitored"))
            })?;
            let rows = object.next_value_seed(Object(Rows {
                replica: self.replica,
                layout,
            }))?;
            tables.push((name.into_owned(), rows));
        }
        Ok(tables)
    }
}

#[derive(Clone, Copy)]
struct Rows<'a> {
    replica: &'a Replica,
    layout: &'a Arc<Layout>,
}

impl<'de> Visitor<'de> for Rows<'_> {
    type Value = NewRows;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("updates by row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<NewRows, A::Error> {
        let mut rows = Vec::new();
        while let Some(UuidText(uuid)) = object.next_key()? {
            rows.push((uuid, object.next_value_seed(Object(RowUpdate(self, uuid)))?));
        }
        Ok(rows)
    }
}

struct RowUpdate<'a>(Rows<'a>, Uuid);

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Member {
    Old,
    New,
    Initial,
    Insert,
    Modify,
    Delete,
}

impl<'de> Visitor<'de> for RowUpdate<'_> {
    type Value = Option<Row>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row update")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Option<Row>, A::Error> {
        let Self(Rows { replica, layout }, uuid) = self;
        let (mut row, mut is_empty) = (None, true);
        while let Some(member) = object.next_key()? {
            is_empty = false;
            let seed = match member {
                Member::New | Member::Initial | Member::Insert => RowSeed::Whole(layout),
                Member::Modify => {
                    RowSeed::Patch(replica.row(&layout.table, uuid).ok_or_else(|| {
                        Error::custom(format!(
                            "a change to unknown row {uuid} of {}",
                            layout.table
                        ))
                    })?)
                }
                Member::Old | Member::Delete => {
                    object.next_value::<IgnoredAny>()?;
                    continue;
                }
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
        replica.load(&selection, &update(r#"{"new":{}}"#)).unwrap();

        let error = replica.apply(&selection, &update("{}")).unwrap_err();
        assert!(error.to_string().starts_with("an empty update to row"));
        assert_eq!(replica.rows("T").count(), 1);
    }
}
