//! Structs to column values.

use serde::Serialize;
use serde::de::DeserializeSeed;
use serde_json::Value;

use super::MappingError;
use crate::budget::Budget;
use crate::schema::{AtomicType, Column, Table};
use crate::value::AtomSeed;
use crate::{Atom, Datum, Values};

/// The fields of a struct as columns of `table`.
pub(crate) fn to_values(table: &Table, fields: &impl Serialize) -> Result<Values, MappingError> {
    let Value::Object(fields) = serde_json::to_value(fields).map_err(MappingError::new)? else {
        return Err(MappingError::new("only a struct or a map can become a row"));
    };
    let mut values = Values::new();
    for (name, value) in &fields {
        let datum = match table.column(name) {
            Some(column) => datum(column, value),
            None => Err(MappingError::new("the schema has no such column")),
        };
        let datum = datum.map_err(|error| MappingError::in_column(table.name(), name, error))?;
        values = values.set(name, datum);
    }
    Ok(values)
}

fn datum(column: &Column, value: &Value) -> Result<Datum, MappingError> {
    let key_type = column.key_type();
    match (column.value_type(), value) {
        (_, Value::Null) if column.is_required() => Err(MappingError::new("it needs a value")),
        (_, Value::Null) => Ok(Datum::default_of(column)),
        (Some(value_type), Value::Object(pairs)) => {
            let pair = |(text, value): (&String, _)| {
                // JSON has turned each key into text.
                let key = match key_type {
                    AtomicType::String | AtomicType::Uuid => Value::from(text.as_str()),
                    _ => text.parse().unwrap_or_else(|_| Value::from(text.as_str())),
                };
                Ok((atom(key_type, &key)?, atom(value_type, value)?))
            };
            let pairs: Result<Vec<_>, _> = pairs.iter().map(pair).collect();
            pairs.map(Datum::map)
        }
        (Some(_), _) => Err(MappingError::new("expected a map")),
        (None, Value::Array(members)) => {
            let members = members.iter().map(|member| atom(key_type, member));
            members.collect::<Result<Vec<_>, _>>().map(Datum::set)
        }
        (None, _) => atom(key_type, value).map(Datum::from),
    }
}

fn atom(kind: AtomicType, value: &Value) -> Result<Atom, MappingError> {
    match (kind, value) {
        (AtomicType::Uuid, Value::String(text)) => {
            text.parse().map(Atom::Uuid).map_err(MappingError::new)
        }
        _ => AtomSeed(kind, &Budget::unlimited())
            .deserialize(value)
            .map_err(MappingError::new),
    }
}
