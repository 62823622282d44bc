//! Walks the tree, and turns whatever is wrong into an error that names the key and its place.

use std::fmt::{self, Display};
use std::ops::Range;

use hashbrown::HashMap;

use super::FileError;
use super::tree::{Field, Node, Value};
use crate::overlay::entry::quoted;

pub(super) type Result<T> = std::result::Result<T, FileError>;

#[derive(Clone, Copy)]
enum Step<'a> {
    Root,
    Key(&'a Cursor<'a>, &'a Field<'a>),
    Index(&'a Cursor<'a>, usize),
}

/// A node, and the way to it. It prints as a path such as `networks.blue.segment_id`.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    file: &'a str,
    node: &'a Node<'a>,
    step: Step<'a>,
}

impl<'a> Cursor<'a> {
    pub(super) fn root(file: &'a str, node: &'a Node<'a>) -> Self {
        Self {
            file,
            node,
            step: Step::Root,
        }
    }

    pub(super) fn value(&self) -> &'a Value<'a> {
        &self.node.value
    }

    /// The key that led here.
    pub(super) fn key(&self) -> &'a str {
        if let Step::Key(_, field) = self.step {
            &field.key
        } else {
            ""
        }
    }

    pub(super) fn error(&self, message: impl Display) -> FileError {
        self.error_at(self.node.span.clone(), message)
    }

    pub(super) fn key_error(&self, message: impl Display) -> FileError {
        self.error_at(self.key_span(), message)
    }

    fn key_span(&self) -> Range<usize> {
        if let Step::Key(_, field) = self.step {
            field.key_span.clone()
        } else {
            self.node.span.clone()
        }
    }

    fn error_at(&self, span: Range<usize>, message: impl Display) -> FileError {
        match self.step {
            Step::Root => FileError::new(self.file, span, message.to_string()),
            _ => FileError::new(self.file, span, format!("{self}: {message}")),
        }
    }

    /// A table's values, whatever their keys. One that is repeated counts once.
    pub(super) fn fields(&'a self) -> Result<Vec<Cursor<'a>>> {
        let Value::Table(fields) = self.value() else {
            return Err(self.error("expected a table of keys and values"));
        };
        let mut seen: HashMap<&str, &Node<'_>> = HashMap::with_capacity(fields.len());
        let child = |field: &'a Field<'a>| {
            let cursor = Cursor {
                file: self.file,
                node: &field.node,
                step: Step::Key(self, field),
            };
            match seen.insert(&field.key, &field.node) {
                None => Some(Ok(cursor)),
                Some(earlier) if *earlier == field.node => None,
                Some(_) => Some(Err(cursor.key_error(
                    "this key is used twice, with different values; remove one, or merge the two",
                ))),
            }
        };
        fields.iter().filter_map(child).collect()
    }

    /// A table's values for `keys`, which are all the keys that it may have. Null is absent.
    pub(super) fn record<const N: usize>(
        &'a self,
        keys: [&str; N],
    ) -> Result<[Option<Cursor<'a>>; N]> {
        let mut found = [None; N];
        for field in self.fields()? {
            let index = keys
                .iter()
                .position(|key| *key == field.key())
                .ok_or_else(|| field.unknown_key(&keys))?;
            found[index] = Some(field).filter(|field| !matches!(field.value(), Value::Null));
        }
        Ok(found)
    }

    pub(super) fn require(&self, key: &str, found: Option<Cursor<'a>>) -> Result<Cursor<'a>> {
        found.ok_or_else(|| self.key_error(format_args!("the key {key} is missing; add it")))
    }

    fn unknown_key(&self, keys: &[&str]) -> FileError {
        let typed: String = self
            .key()
            .chars()
            .take(64)
            .flat_map(char::to_lowercase)
            .collect();
        let distances = keys
            .iter()
            .map(|key| (strsim::damerau_levenshtein(&typed, key), key));
        match distances
            .min()
            .filter(|(distance, key)| distance * 2 < key.len())
        {
            Some((_, nearest)) => {
                self.key_error(format_args!("unknown key; did you mean {nearest}?"))
            }
            None => self.key_error(format_args!(
                "unknown key; the keys here are {}",
                keys.join(", ")
            )),
        }
    }

    pub(super) fn items(
        &'a self,
        expected: &str,
    ) -> Result<impl ExactSizeIterator<Item = Cursor<'a>>> {
        let Value::List(items) = self.value() else {
            return Err(self.error(format_args!("expected {expected}")));
        };
        Ok(items.iter().enumerate().map(|(index, node)| Cursor {
            file: self.file,
            node,
            step: Step::Index(self, index),
        }))
    }

    pub(super) fn text(&self) -> Result<&'a str> {
        match self.value() {
            Value::Text(text) => Ok(text),
            _ => Err(self.error("expected text in quotes")),
        }
    }

    /// Reads text, ignoring the spaces around it.
    pub(super) fn parse<T, E: Display>(
        &self,
        parse: impl FnOnce(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        parse(self.text()?.trim()).map_err(|error| self.error(error))
    }

    /// Reads a whole number, which may be in quotes.
    pub(super) fn integer<T, E: Display>(
        &self,
        check: impl FnOnce(i128) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let number = match self.value() {
            Value::Integer(number) => Some(*number),
            Value::Text(text) => match text.trim().split_at_checked(2) {
                Some(("0x" | "0X", digits)) => i128::from_str_radix(digits, 16).ok(),
                _ => text.trim().parse().ok(),
            },
            _ => None,
        };
        check(number.ok_or_else(|| self.error("expected a whole number"))?)
            .map_err(|error| self.error(error))
    }

    pub(super) fn boolean(&self) -> Result<bool> {
        match self.value() {
            Value::Boolean(truth) => Some(*truth),
            Value::Text(text) => text.trim().to_ascii_lowercase().parse().ok(),
            _ => None,
        }
        .ok_or_else(|| self.error("expected true or false"))
    }
}

impl Display for Cursor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            Step::Root => Ok(()),
            Step::Index(parent, index) => write!(f, "{parent}[{index}]"),
            Step::Key(parent, field) => {
                let dot = if matches!(parent.step, Step::Root) {
                    ""
                } else {
                    "."
                };
                let bare = (1..=64).contains(&field.key.len())
                    && field
                        .key
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
                write!(
                    f,
                    "{parent}{dot}{}",
                    if bare {
                        field.key.to_string()
                    } else {
                        quoted(&field.key)
                    }
                )
            }
        }
    }
}
