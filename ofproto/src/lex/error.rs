//! Errors that point into a line of text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

/// How many characters of the input a message repeats.
const ECHO_LIMIT: usize = 48;
/// Longer than any word of ours, or any that [`Quoted`] shows in plain letters.
const WORD_LIMIT: usize = 100;

/// What is wrong with a line of text, where, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    line: u32,
    column: usize,
    /// Memory addresses until `parse_line` turns them into offsets. That lets the grammar pass
    /// plain `&str` slices about, and pay for positions only when it fails.
    span: Range<usize>,
    message: String,
    help: Option<String>,
}

impl ParseError {
    /// An error about `token`, a slice of the text that [`parse_line`] handed out. Any other
    /// string stands for the whole line.
    #[cold]
    pub(crate) fn at(token: &str, message: impl Into<String>) -> Self {
        let start = token.as_ptr().addr();
        Self(Box::new(Details {
            line: 1,
            column: 1,
            span: start..start + token.len(),
            message: shortened(&message.into()),
            help: None,
        }))
    }

    /// "unknown `kind` `token`", with the nearest of the `known` names as help.
    #[cold]
    pub(crate) fn unknown<'a>(
        token: &str,
        kind: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let error = Self::at(token, format!("unknown {kind} {}", Quoted(token)));
        match nearest(token, known) {
            Some(name) => error.with_help(format!("did you mean `{name}`?")),
            None => error,
        }
    }

    /// Adds the fix.
    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(shortened(&help.into()));
        self
    }

    /// The line's number, from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// The column where the fault begins, in characters from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }

    /// The bytes of the line that are at fault.
    pub fn span(&self) -> Range<usize> {
        self.0.span.clone()
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The fix, or the nearest valid name.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = (self.line(), self.column());
        write!(f, "line {line}, column {column}: {}", self.message())?;
        self.help().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for ParseError {}

/// Runs `parse` on line number `number`, and gives an error its position. Every entry to the
/// grammar goes through here exactly once.
pub(crate) fn parse_line<T>(
    line: &str,
    number: u32,
    parse: impl FnOnce(&str) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    let plain = with_plain_spaces(line);
    parse(&plain).map_err(|mut error| {
        let base = plain.as_ptr().addr();
        let Range { start, end } = error.span();
        let span = start.wrapping_sub(base)..end.wrapping_sub(base);
        let span = line.get(span.clone()).map_or(0..line.len(), |_| span);
        error.0.line = number;
        error.0.column = line[..span.start].chars().count() + 1;
        error.0.span = span;
        error
    })
}

/// Replaces no-break and other wide spaces outside quotes, byte for byte so that offsets hold.
fn with_plain_spaces(line: &str) -> Cow<'_, str> {
    if line.is_ascii() {
        return Cow::Borrowed(line);
    }
    let mut plain = String::with_capacity(line.len());
    let (mut quoted, mut escaped) = (false, false);
    for c in line.chars() {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        if c.is_whitespace() && !quoted {
            plain.extend(std::iter::repeat_n(' ', c.len_utf8()));
        } else {
            plain.push(c);
        }
    }
    Cow::Owned(plain)
}

/// Cuts long words, so that no message can repeat a huge token.
fn shortened(text: &str) -> String {
    let cut = |word: &str| match word.char_indices().nth(WORD_LIMIT) {
        Some((at, _)) => format!("{}...", &word[..at]),
        None => word.to_owned(),
    };
    text.split(' ').map(cut).collect::<Vec<_>>().join(" ")
}

fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > ECHO_LIMIT {
        return None;
    }
    let word = word.to_ascii_lowercase();
    let limit = word.len().div_ceil(3);
    let letters = |text: &str| {
        let bits = text
            .bytes()
            .map(|byte| 1 << (byte.to_ascii_lowercase() % 64));
        bits.fold(0_u64, |all, bit| all | bit)
    };
    let typed = letters(&word);
    // Most names are too far by their length or their letters alone, which is quicker to see.
    let may_be_near = |name: &&str| {
        name.len().abs_diff(word.len()) <= limit
            && (typed & !letters(name)).count_ones() as usize <= limit
    };
    let distance = |name: &str| strsim::osa_distance(&word, &name.to_ascii_lowercase());
    known
        .into_iter()
        .filter(|name| !word.is_ascii() || may_be_near(name))
        .map(|name| (distance(name), name))
        .filter(|&(distance, _)| distance <= limit)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, name)| name)
}

/// Shows a piece of the input in a message: in backquotes, cut short, control characters escaped.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.chars();
        f.write_str("`")?;
        for c in chars.by_ref().take(ECHO_LIMIT) {
            match c {
                '"' | '\'' | '\\' => write!(f, "{c}")?,
                _ => write!(f, "{}", c.escape_debug())?,
            }
        }
        f.write_str(if chars.next().is_some() { "...`" } else { "`" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fail_at_last_word(line: &str) -> ParseError {
        let fail = |text: &str| {
            let word = text.rsplit(' ').next().unwrap();
            Err::<(), _>(ParseError::unknown(word, "word", ["table", "priority"]))
        };
        parse_line(line, 7, fail).unwrap_err()
    }

    #[test]
    fn columns_count_characters_and_spans_count_bytes() {
        let error = fail_at_last_word("a\u{a0}tabel");
        assert_eq!((error.line(), error.column(), error.span()), (7, 3, 3..8));
        assert_eq!(error.help(), Some("did you mean `table`?"));
    }

    #[test]
    fn huge_input_is_not_echoed() {
        let error = fail_at_last_word(&"x".repeat(100_000));
        assert!(error.to_string().len() < 100);
        assert_eq!(error.help(), None);
        let helped = error.with_help(format!("write `{}`", "x".repeat(100_000)));
        assert!(helped.to_string().len() < 250);
    }
}
