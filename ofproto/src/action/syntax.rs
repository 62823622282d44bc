//! The pieces of text that several actions share.

use super::Value;
use super::prelude::*;
use crate::field::{ValueBytes, ones, write_port};
use crate::lex::Quoted;

/// The `key=value` items inside an action's parentheses.
pub(super) fn options(text: &str) -> impl Iterator<Item = Parsed<Pair<'_>>> {
    lex::pairs(text).map(|pair| pair.and_then(|pair| no_target(&pair).map(|()| pair)))
}

/// Refuses `key(value)->target`.
pub(super) fn no_target(item: &Pair<'_>) -> Parsed {
    match item.target {
        Some(target) => Err(ParseError::at(
            target,
            format!("{} takes no `->`", Quoted(item.key)),
        )),
        None => Ok(()),
    }
}

/// Refuses a value on a word that takes none, and returns `true` for the flag that the word sets.
pub(super) fn flag(item: &Pair<'_>) -> Parsed<bool> {
    item.expect_no_value().map(|()| true)
}

/// The item's value as a number in any base.
pub(super) fn number<T: TryFrom<u128>>(item: &Pair<'_>) -> Parsed<T> {
    lex::number(item.value.trim_ascii(), item.key)
}

/// A number where `ovs-ofctl` reads only decimal digits, and would take `0x10` for zero.
pub(super) fn decimal<T: TryFrom<u128>>(token: &str, what: &str) -> Parsed<T> {
    let token = token.trim_ascii();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(lex::expected(
            token,
            &format!("a decimal number for {what}"),
        ));
    }
    let zeros = token.bytes().take_while(|&byte| byte == b'0').count();
    lex::number(&token[zeros.min(token.len() - 1)..], what)
}

/// A number that fits in `bits`.
pub(super) fn immediate(token: &str, bits: Subfield) -> Parsed<Value<'static>> {
    let (name, width) = (bits.field().name(), usize::from(bits.bits()));
    if width <= 128 {
        return Ok(lex::number_up_to(token, name, ones(width))?.into());
    }
    let mut bytes = ValueBytes::from_elem(0, bits.field().bytes());
    lex::wide_number(token, name, &mut bytes)?;
    let value = Value::owned(bytes, None);
    if value.width() > width {
        let wanted = format!("a number of at most {width} bits");
        return Err(lex::expected(token, &wanted));
    }
    Ok(value)
}

/// Bytes as pairs of hexadecimal digits, with or without dots between them.
pub(super) fn hex_bytes(token: &str) -> Parsed<Vec<u8>> {
    let mut chars = token.chars();
    let mut bytes = Vec::new();
    while let Some(high) = chars.find(|&c| c != '.' && !c.is_ascii_whitespace()) {
        let digits = high
            .to_digit(16)
            .zip(chars.next().and_then(|c| c.to_digit(16)));
        let (high, low) = digits.ok_or_else(|| lex::expected(token, "bytes such as `00.1f`"))?;
        bytes.push((high << 4 | low) as u8);
    }
    Ok(bytes)
}

/// Splits `source->target`. `shape` shows the action's form in an error.
pub(super) fn arrow<'t>(text: &'t str, shape: &str) -> Parsed<(&'t str, &'t str)> {
    // From the right, as a quoted name on the left may hold anything.
    match text.as_bytes().windows(2).rposition(|pair| pair == b"->") {
        Some(at) => Ok((&text[..at], &text[at + 2..])),
        None => Err(bad_syntax(text, shape)),
    }
}

/// Whether `token` names a field or some of its bits, and so is no port or constant.
pub(super) fn is_subfield(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic())
        && (token.contains('[') || Field::from_name(token).is_some())
}

/// Splits off the first word, which any of `separators` ends unless it is within quotes.
pub(super) fn split_word<'t>(text: &'t str, separators: &[u8]) -> Parsed<(&'t str, &'t str)> {
    let (word, rest) = lex::split_outside_brackets(text, |byte| separators.contains(&byte))?;
    Ok((word.trim_ascii(), &rest[rest.len().min(1)..]))
}

/// The first `N` words that commas or spaces separate, and the text after them.
pub(super) fn words<'t, const N: usize>(
    text: &'t str,
    shape: &str,
) -> Parsed<([&'t str; N], &'t str)> {
    let (mut words, mut rest) = ([""; N], text);
    for word in &mut words {
        (*word, rest) = split_word(rest.trim_start_matches([',', ' ']), b", ")?;
        if word.is_empty() {
            return Err(bad_syntax(text, shape));
        }
    }
    Ok((words, rest.trim_start_matches([',', ' '])))
}

/// An error that shows the expected syntax, `shape`.
#[cold]
pub(super) fn bad_syntax(token: &str, shape: &str) -> ParseError {
    lex::expected(token, &format!("`{shape}`"))
}

/// An unknown word, with the nearest valid one as help, or else all of them.
#[cold]
pub(super) fn not_one_of(token: &str, what: &str, words: &[&str]) -> ParseError {
    let error = ParseError::unknown(token, what, words.iter().copied());
    match error.help() {
        Some(_) => error,
        None => error.with_help(format!("use one of: {}", words.join(", "))),
    }
}

pub(super) fn print_port(f: &mut Formatter<'_>, port: &Port, names: &dyn PortNames) -> fmt::Result {
    match port {
        Port::Number(number) => write_port(f, *number, names),
        Port::Name(_) => write!(f, "{port}"),
    }
}

/// Prints items with commas between them.
pub(super) struct Options<'f, 'w> {
    f: &'f mut Formatter<'w>,
    is_empty: bool,
}

impl<'f, 'w> Options<'f, 'w> {
    /// Prints `opening` and begins the items.
    pub(super) fn after(f: &'f mut Formatter<'w>, opening: &str) -> Result<Self, fmt::Error> {
        f.write_str(opening)?;
        Ok(Self { f, is_empty: true })
    }

    /// Begins another item.
    pub(super) fn item(&mut self) -> Result<&mut Formatter<'w>, fmt::Error> {
        if !std::mem::take(&mut self.is_empty) {
            self.f.write_str(",")?;
        }
        Ok(self.f)
    }

    pub(super) fn flag(&mut self, word: &str, is_set: bool) -> fmt::Result {
        if is_set {
            self.item()?.write_str(word)
        } else {
            Ok(())
        }
    }

    pub(super) fn optional(&mut self, key: &str, value: Option<impl fmt::Display>) -> fmt::Result {
        value.map_or(Ok(()), |value| write!(self.item()?, "{key}={value}"))
    }

    /// Prints `key=value` unless the value is the default.
    pub(super) fn unless<T>(&mut self, key: &str, value: T, default: T) -> fmt::Result
    where
        T: fmt::Display + PartialEq,
    {
        self.optional(key, (value != default).then_some(value))
    }

    pub(super) fn actions<'a>(
        &mut self,
        mut actions: impl Iterator<Item = Action<'a>>,
        names: &dyn PortNames,
    ) -> fmt::Result {
        actions.try_for_each(|action| action.print(self.item()?, names))
    }

    /// Prints `drop` if there was no item.
    pub(super) fn or_drop(mut self) -> Result<Self, fmt::Error> {
        self.flag("drop", self.is_empty)?;
        Ok(self)
    }

    pub(super) fn close(self) -> fmt::Result {
        self.f.write_str(")")
    }
}
