//! Database schemas: as much of them as a client needs. The server enforces the constraints.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use crate::{DecodeError, rpc};

/// A database's tables. It parses from an `.ovsschema` file or the result of `get_schema`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    name: String,
    version: Option<String>,
    tables: BTreeMap<String, Table>,
}

impl Schema {
    /// The database's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Such as `8.3.1`.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// The tables, in the order of their names.
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.values()
    }

    /// The table of that name.
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.get(name)
    }
}

/// A table's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    name: String,
    columns: Vec<Column>,
    indexes: Vec<Vec<String>>,
}

impl Table {
    /// The table's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns, in the order of their names, without the implicit `_uuid` and `_version`.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column of that name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The groups of columns whose values are unique among the rows.
    pub fn indexes(&self) -> &[Vec<String>] {
        &self.indexes
    }
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    name: String,
    key: AtomicType,
    value: Option<AtomicType>,
    required: bool,
    max_len: Option<u64>,
}

impl Column {
    fn new(name: String, json: TypeJson) -> Self {
        match json {
            TypeJson::Atomic(key) => Self {
                name,
                key,
                value: None,
                required: true,
                max_len: Some(1),
            },
            TypeJson::Compound {
                key,
                value,
                min,
                max,
            } => Self {
                name,
                key: key.atomic(),
                value: value.map(BaseJson::atomic),
                required: min != Some(0),
                max_len: match max {
                    None => Some(1),
                    Some(MaxJson::Limit(limit)) => Some(limit),
                    Some(MaxJson::Unlimited) => None,
                },
            },
        }
    }

    /// `_uuid` or `_version`, which every table has.
    pub(crate) fn implicit(name: &str) -> Self {
        Self::new(name.to_owned(), TypeJson::Atomic(AtomicType::Uuid))
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of a scalar, of a set's members or of a map's keys.
    pub fn key_type(&self) -> AtomicType {
        self.key
    }

    /// The type of the values, if the column is a map.
    pub fn value_type(&self) -> Option<AtomicType> {
        self.value
    }

    /// Whether it can never be empty.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// The most members or pairs that it can hold, if there is a limit.
    pub fn max_len(&self) -> Option<u64> {
        self.max_len
    }
}

/// The type of an [`Atom`](crate::Atom).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AtomicType {
    /// A signed 64-bit integer.
    Integer,
    /// A double-precision number.
    Real,
    /// True or false.
    Boolean,
    /// UTF-8 text.
    String,
    /// A UUID.
    Uuid,
}

impl FromStr for Schema {
    type Err = DecodeError;

    fn from_str(json: &str) -> Result<Self, DecodeError> {
        let schema: SchemaJson = rpc::parse_large(json)?;
        let mut tables = BTreeMap::new();
        for (name, table) in schema.tables {
            let column = |(name, json): (String, ColumnJson)| Column::new(name, json.r#type);
            let table = Table {
                name: name.clone(),
                columns: table.columns.into_iter().map(column).collect(),
                indexes: table.indexes,
            };
            tables.insert(name, table);
        }
        Ok(Self {
            name: schema.name,
            version: schema.version,
            tables,
        })
    }
}

#[derive(Deserialize)]
struct SchemaJson {
    name: String,
    version: Option<String>,
    tables: BTreeMap<String, TableJson>,
}

#[derive(Deserialize)]
struct TableJson {
    columns: BTreeMap<String, ColumnJson>,
    #[serde(default)]
    indexes: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct ColumnJson {
    r#type: TypeJson,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a column's type is not one that RFC 7047 defines"
)]
enum TypeJson {
    Atomic(AtomicType),
    Compound {
        key: BaseJson,
        value: Option<BaseJson>,
        min: Option<u64>,
        max: Option<MaxJson>,
    },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum BaseJson {
    Plain(AtomicType),
    Constrained { r#type: AtomicType },
}

impl BaseJson {
    fn atomic(self) -> AtomicType {
        let (Self::Plain(atomic) | Self::Constrained { r#type: atomic }) = self;
        atomic
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum MaxJson {
    Unlimited,
    #[serde(untagged)]
    Limit(u64),
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Column {
        pub(crate) fn of_type(json: &str) -> Self {
            Self::new("column".to_owned(), rpc::parse(json).unwrap())
        }
    }

    #[test]
    fn each_way_to_write_a_type_is_read() {
        use AtomicType::*;
        for (json, expected) in [
            (r#""real""#, (Real, None, true, Some(1))),
            (
                r#"{"key":{"type":"uuid","refTable":"T"},"min":0}"#,
                (Uuid, None, false, Some(1)),
            ),
            (
                r#"{"key":"integer","max":4096}"#,
                (Integer, None, true, Some(4096)),
            ),
            (
                r#"{"key":"string","value":"boolean","max":"unlimited"}"#,
                (String, Some(Boolean), true, None),
            ),
        ] {
            let Column {
                key,
                value,
                required,
                max_len,
                ..
            } = Column::of_type(json);
            assert_eq!((key, value, required, max_len), expected, "{json}");
        }
    }

    #[test]
    fn a_schema_lists_its_tables_and_refuses_unknown_types() {
        let json = r#"{"name":"D","version":"1.2.3","tables":{"T":{"columns":{"c":{"type":"real"}},"indexes":[["c"]]}}}"#;
        let schema: Schema = json.parse().unwrap();
        assert_eq!((schema.name(), schema.version()), ("D", Some("1.2.3")));
        let table = schema.table("T").unwrap();
        assert_eq!(table.indexes(), [["c"]]);
        assert_eq!(table.column("c").unwrap().key_type(), AtomicType::Real);

        let error = json
            .replace("real", "complex")
            .parse::<Schema>()
            .unwrap_err();
        assert!(error.to_string().contains("a column's type"), "{error}");
    }
}
