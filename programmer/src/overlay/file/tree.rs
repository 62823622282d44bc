//! JSON and TOML as one tree that remembers where each part was.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::overlay::entry::quoted;

/// Deeper than any overlay goes. What lies below is not looked at.
const MAX_DEPTH: usize = 8;

#[derive(Debug)]
pub(super) struct Node<'a> {
    pub(super) span: Range<usize>,
    pub(super) value: Value<'a>,
}

/// Where they are makes no difference.
impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl PartialEq for Field<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.node == other.node
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Value<'a> {
    /// In the file's order. JSON may repeat a key.
    Table(Vec<Field<'a>>),
    List(Vec<Node<'a>>),
    Text(Cow<'a, str>),
    Integer(i128),
    Boolean(bool),
    Null,
    Other,
}

#[derive(Debug)]
pub(super) struct Field<'a> {
    pub(super) key: Cow<'a, str>,
    pub(super) key_span: Range<usize>,
    pub(super) node: Node<'a>,
}

/// Where the text stops being JSON or TOML, and why.
pub(super) type Malformed = (Range<usize>, String);

pub(super) fn from_toml(text: &str) -> Result<Node<'_>, Malformed> {
    let table = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let message = match (error.message(), text.get(span.clone())) {
            ("duplicate key", Some(key)) => format!(
                "{}: this key is used twice; remove one, or merge the two",
                quoted(key.trim_matches(['"', '\'']))
            ),
            (message, _) if message.contains("recursion") => {
                "this key is nested deeper than the limit; remove some of its parts".to_owned()
            }
            (message, _) if !text.ends_with('\n') && span.end >= text.trim_end().len() => {
                format!("{message}; the file ends here, and may have been cut off")
            }
            (message, _) => message.to_owned(),
        };
        (span, message)
    })?;
    Ok(Node {
        span: 0..0,
        value: toml_table(table.into_inner(), 0),
    })
}

fn toml_table(table: DeTable<'_>, depth: usize) -> Value<'_> {
    let fields = table.into_iter().map(|(key, value)| Field {
        key_span: key.span(),
        key: key.into_inner(),
        node: toml_node(value, depth + 1),
    });
    let mut fields: Vec<Field<'_>> = fields.collect();
    fields.sort_by_key(|field| field.key_span.start);
    Value::Table(fields)
}

fn toml_node(value: Spanned<DeValue<'_>>, depth: usize) -> Node<'_> {
    let span = value.span();
    let value = match value.into_inner() {
        _ if depth > MAX_DEPTH => Value::Other,
        DeValue::Table(table) => toml_table(table, depth),
        DeValue::Array(items) => Value::List(
            items
                .into_iter()
                .map(|item| toml_node(item, depth + 1))
                .collect(),
        ),
        DeValue::String(text) => Value::Text(text),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map_or(Value::Other, Value::Integer),
        DeValue::Boolean(truth) => Value::Boolean(truth),
        DeValue::Float(number) => whole_number(number.as_str()),
        DeValue::Datetime(_) => Value::Other,
    };
    Node { span, value }
}

pub(super) fn from_json(text: &str) -> Result<Node<'_>, Malformed> {
    let root: &RawValue = serde_json::from_str(text).map_err(|error| {
        let line_start: usize = text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let at = (line_start + error.column().saturating_sub(1)).min(text.len());
        let message = error.to_string();
        let what = message
            .rsplit_once(" at line ")
            .map_or(&*message, |it| it.0);
        match what {
            _ if error.is_eof() => {
                let end = text.trim_end().len();
                let message = "the file ends before its brackets close, and may have been cut off";
                (end..end, message.to_owned())
            }
            "trailing characters" => {
                let message = "text follows the end of the JSON; give each overlay its own file";
                (at..at, message.to_owned())
            }
            "expected value" | "expected ident" => {
                let message = "expected a JSON value: text in quotes, a number, true or false";
                (at..at, message.to_owned())
            }
            _ => (at..at, what.to_owned()),
        }
    })?;
    Ok(json_node(text, root, 0))
}

/// A raw value is a slice of the file, which gives its place.
fn span_of(file: &str, raw: &RawValue) -> Range<usize> {
    let start = raw.get().as_ptr().addr() - file.as_ptr().addr();
    start..start + raw.get().len()
}

fn json_node<'a>(file: &'a str, raw: &'a RawValue, depth: usize) -> Node<'a> {
    let text = raw.get();
    let field = |(key, value): (&'a RawValue, &'a RawValue)| {
        Some(Field {
            key: json_text(key)?,
            key_span: span_of(file, key),
            node: json_node(file, value, depth + 1),
        })
    };
    let value = match text.as_bytes().first() {
        _ if depth > MAX_DEPTH => None,
        Some(b'{') => serde_json::from_str(text)
            .ok()
            .and_then(|RawPairs(pairs)| pairs.into_iter().map(field).collect())
            .map(Value::Table),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(text)
            .ok()
            .map(|items| {
                Value::List(
                    items
                        .into_iter()
                        .map(|item| json_node(file, item, depth + 1))
                        .collect(),
                )
            }),
        Some(b'"') => json_text(raw).map(Value::Text),
        Some(b't' | b'f') => Some(Value::Boolean(text == "true")),
        Some(b'n') => Some(Value::Null),
        _ => Some(whole_number(text)),
    };
    Node {
        span: span_of(file, raw),
        value: value.unwrap_or(Value::Other),
    }
}

/// Spreadsheets and some libraries write 7 as `7.0`.
fn whole_number(text: &str) -> Value<'static> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    digits.parse().map_or(Value::Other, Value::Integer)
}

fn json_text(raw: &RawValue) -> Option<Cow<'_, str>> {
    let borrowed = serde_json::from_str(raw.get()).map(Cow::Borrowed);
    borrowed
        .or_else(|_| serde_json::from_str(raw.get()).map(Cow::Owned))
        .ok()
}

/// An object's members, in order and with repeats.
struct RawPairs<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for RawPairs<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for RawPairs<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}
