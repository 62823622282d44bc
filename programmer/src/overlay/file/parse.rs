//! Parses either format into jsonc-parser's syntax tree, in which every node knows its place.

use jsonc_parser::ast::{
    Array, BooleanLit, NumberLit, Object, ObjectProp, ObjectPropName, StringLit, Value,
};
use jsonc_parser::common::Range;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use toml::de::{DeTable, DeValue};

use super::{Mistake, Result};
use crate::overlay::entry::quoted;

/// No overlay is this deep, so what a TOML file nests deeper is not converted.
const MAX_DEPTH: usize = 8;

const JSON_DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_hexadecimal_numbers: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_non_finite_numbers: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
};

pub(super) fn json(text: &str) -> Result<Value<'_>> {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &JSON_DIALECT);
    let root = parsed.map_err(|error| json_mistake(text, &error))?.value;
    root.ok_or_else(|| Mistake::new(0..0, "expected a JSON value"))
}

fn json_mistake(text: &str, error: &ParseError) -> Mistake {
    use ParseErrorKind::*;
    let end = text.trim_end().len();
    // A missing comma is reported before the blanks. What follows them is easier to find.
    let at = text.len() - text[error.range().start..].trim_start().len();
    if at >= end || matches!(error.kind(), UnterminatedArray | UnterminatedObject) {
        let message = "the file ends before its brackets close, and may have been cut off";
        return Mistake::new(end..end, message);
    }
    let message = match error.kind() {
        HexadecimalNumbersNotAllowed => "JSON has no bare hex; put it in quotes",
        MultipleRootJsonValues => {
            "text follows the end of the JSON; give each overlay its own file"
        }
        UnexpectedToken | UnexpectedWord => {
            "this is not JSON, whose values are text in quotes, numbers, true or false"
        }
        UnexpectedTokenInObject => "expected a key in quotes, a comma or `}`",
        ExpectedComma if text[..at].ends_with('0') && text[at..].starts_with(char::is_numeric) => {
            "a JSON number cannot start with 0; remove the zero"
        }
        other => &other.to_string().to_lowercase(),
    };
    Mistake::new(at..at, message)
}

pub(super) fn toml(text: &str) -> Result<Value<'_>> {
    let table = DeTable::parse(text).map_err(|error| toml_mistake(text, &error))?;
    Ok(from_toml(text, DeValue::Table(table.into_inner()), 0..0, 0))
}

fn toml_mistake(text: &str, error: &toml::de::Error) -> Mistake {
    let span = error.span().unwrap_or_default();
    let message = match (error.message(), text.get(span.clone())) {
        ("duplicate key", Some(key)) => &format!(
            "{}: this key is used twice; remove one, or merge the two",
            quoted(key.trim_matches(['"', '\'']))
        ),
        (message, _) if message.contains("recursion") => {
            "this key is nested deeper than the limit; remove some of its parts"
        }
        (message, _) if message.contains("float") || message.contains("number") => {
            "this is not a number; put an address or any other text in double quotes"
        }
        (message, _) if !text.ends_with('\n') && span.end >= text.trim_end().len() => {
            &format!("{message}; the file ends here, and may have been cut off")
        }
        (message, _) => message,
    };
    Mistake::new(span, message)
}

fn from_toml<'a>(
    text: &'a str,
    value: DeValue<'a>,
    span: std::ops::Range<usize>,
    depth: usize,
) -> Value<'a> {
    let range = Range::new(span.start, span.end);
    let convert = |child: toml::Spanned<DeValue<'a>>| {
        let span = child.span();
        from_toml(text, child.into_inner(), span, depth + 1)
    };
    match value {
        DeValue::Table(table) if depth <= MAX_DEPTH => {
            let mut properties = Vec::with_capacity(table.len());
            for (key, child) in table {
                let range = Range::new(key.span().start, key.span().end);
                let value = key.into_inner();
                let name = ObjectPropName::String(StringLit { range, value });
                let value = convert(child);
                properties.push(ObjectProp { range, name, value });
            }
            properties.sort_by_key(|property| property.range.start);
            Value::Object(Object { range, properties })
        }
        DeValue::Array(items) if depth <= MAX_DEPTH => {
            let elements = items.into_iter().map(convert).collect();
            Value::Array(Array { range, elements })
        }
        DeValue::String(value) => Value::StringLit(StringLit { range, value }),
        DeValue::Boolean(value) => Value::BooleanLit(BooleanLit { range, value }),
        // The rest keeps its spelling, and is refused later unless it is a whole number.
        _ => {
            let value = text.get(span).unwrap_or_default();
            Value::NumberLit(NumberLit { range, value })
        }
    }
}
