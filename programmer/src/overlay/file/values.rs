//! Reads typed values from the syntax tree, and finds the path of keys that leads to a mistake.

use std::fmt::Display;
use std::iter::zip;
use std::ops::Range;

use hashbrown::HashMap;
use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use toml::de::DeValue;

use super::{Mistake, Result};
use crate::overlay::entry::quoted;

pub(super) fn mistake(node: &impl Ranged, message: impl Display) -> Mistake {
    Mistake::new(node.start()..node.end(), message)
}

/// A table's keys and values. A key that is repeated with the same value counts once.
pub(super) fn fields<'a>(table: &'a Value<'a>) -> Result<Vec<&'a ObjectProp<'a>>> {
    let Value::Object(table) = table else {
        return Err(mistake(table, "expected a table of keys and values"));
    };
    let mut seen = HashMap::with_capacity(table.properties.len());
    let mut fields = Vec::new();
    for field in &table.properties {
        match seen.insert(field.name.as_str(), &field.value) {
            None => fields.push(field),
            Some(earlier) if is_same(earlier, &field.value) => {}
            Some(_) => {
                let message =
                    "this key is used twice, with different values; remove one, or merge the two";
                return Err(mistake(&field.name, message));
            }
        }
    }
    Ok(fields)
}

/// The tree's own `==` would also compare the places in the file.
fn is_same(one: &Value<'_>, other: &Value<'_>) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.properties.len() == other.properties.len()
                && zip(&one.properties, &other.properties)
                    .all(|(a, b)| a.name.as_str() == b.name.as_str() && is_same(&a.value, &b.value))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.elements.len() == other.elements.len()
                && zip(&one.elements, &other.elements).all(|(a, b)| is_same(a, b))
        }
        (Value::StringLit(a), Value::StringLit(b)) => a.value == b.value,
        (Value::BooleanLit(a), Value::BooleanLit(b)) => a.value == b.value,
        (Value::NumberLit(a), Value::NumberLit(b)) => whole(a.value) == whole(b.value),
        _ => matches!((one, other), (Value::NullKeyword(_), Value::NullKeyword(_))),
    }
}

/// A table's values for `keys`, which are all the keys that it may have. Null counts as absent.
pub(super) fn record<'a, const N: usize>(
    table: &'a Value<'a>,
    keys: [&str; N],
) -> Result<[Option<&'a ObjectProp<'a>>; N]> {
    let mut found = [None; N];
    for field in fields(table)? {
        let Some(index) = keys.iter().position(|&key| key == field.name.as_str()) else {
            let advice = suggest_key(field.name.as_str(), &keys);
            return Err(mistake(&field.name, format_args!("unknown key; {advice}")));
        };
        if !matches!(field.value, Value::NullKeyword(_)) {
            found[index] = Some(field);
        }
    }
    Ok(found)
}

fn suggest_key(typed: &str, keys: &[&str]) -> String {
    let typed = String::from_iter(typed.chars().take(64)).to_lowercase();
    let distance = |key| strsim::damerau_levenshtein(&typed, key);
    match keys.iter().map(|key| (distance(key), key)).min() {
        Some((distance, key)) if distance * 2 < key.len() => format!("did you mean {key}?"),
        _ => format!("the keys here are {}", keys.join(", ")),
    }
}

/// The value of a field that `table` must have.
pub(super) fn require<'a>(
    table: &impl Ranged,
    key: &str,
    field: Option<&'a ObjectProp<'a>>,
) -> Result<&'a Value<'a>> {
    let missing = || mistake(table, format_args!("the key {key} is missing; add it"));
    Ok(&field.ok_or_else(missing)?.value)
}

pub(super) fn is_keyword(node: &Value<'_>, keyword: &str) -> bool {
    matches!(node, Value::StringLit(text) if text.value.trim().eq_ignore_ascii_case(keyword))
}

/// Reads text, without the spaces around it.
pub(super) fn text<'a, T, E: Display>(
    node: &'a Value<'_>,
    parse: impl FnOnce(&'a str) -> Result<T, E>,
) -> Result<T> {
    match node {
        Value::StringLit(text) => parse(text.value.trim()).map_err(|error| mistake(node, error)),
        _ => Err(mistake(node, "expected text in quotes")),
    }
}

/// Reads a whole number, which may be in quotes.
pub(super) fn integer<T, E: Display>(
    node: &Value<'_>,
    check: impl FnOnce(i128) -> Result<T, E>,
) -> Result<T> {
    let number = match node {
        Value::NumberLit(number) => whole(number.value),
        Value::StringLit(text) => match text.value.trim().split_at_checked(2) {
            Some(("0x" | "0X", digits)) => i128::from_str_radix(digits, 16).ok(),
            _ => text.value.trim().parse().ok(),
        },
        _ => None,
    };
    let number = number.ok_or_else(|| mistake(node, "expected a whole number"))?;
    check(number).map_err(|error| mistake(node, error))
}

/// Every JSON number is also a TOML number. Spreadsheets and some libraries write 7 as `7.0`.
fn whole(number: &str) -> Option<i128> {
    match DeValue::parse(number).ok()?.into_inner() {
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix()).ok(),
        DeValue::Float(number) => number.as_str().strip_suffix(".0")?.parse().ok(),
        _ => None,
    }
}

/// Reads `true` or `false`, which may be in quotes.
pub(super) fn boolean(node: &Value<'_>) -> Result<bool> {
    match node {
        Value::BooleanLit(literal) => Ok(literal.value),
        _ if is_keyword(node, "true") => Ok(true),
        _ if is_keyword(node, "false") => Ok(false),
        _ => Err(mistake(node, "expected true or false")),
    }
}

/// The path from `node` to the key or value at `span`, such as `.networks.blue.ports."::1"[0]`.
pub(super) fn path_to(node: &Value<'_>, span: &Range<usize>) -> Option<String> {
    match node {
        _ if (node.start()..node.end()) == *span => Some(String::new()),
        // A TOML table can be spread over the file, so its own span does not narrow the search.
        Value::Object(table) => table.properties.iter().find_map(|field| {
            let key = field.name.as_str();
            if (field.name.start()..field.name.end()) == *span {
                return Some(path_step(key));
            }
            path_to(&field.value, span).map(|rest| path_step(key) + &rest)
        }),
        Value::Array(list) if (list.start()..list.end()).contains(&span.start) => {
            let mut items = list.elements.iter().enumerate();
            items.find_map(|(index, item)| Some(format!("[{index}]{}", path_to(item, span)?)))
        }
        _ => None,
    }
}

fn path_step(key: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if (1..=64).contains(&key.len()) && key.chars().all(is_plain) {
        format!(".{key}")
    } else {
        format!(".{}", quoted(key))
    }
}
