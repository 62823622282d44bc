//! Prepares an overlay file for its parser: refuses one that is too large, and blanks out what
//! we accept and the parsers do not, such as no-break spaces and repeated TOML lines.
//!
//! Every byte keeps its offset, so the parser's errors still point into the original text.

use std::ops::Range;

use hashbrown::HashSet;
use jsonc_parser::{Scanner, ScannerOptions};

use super::{BYTE_ORDER_MARK, Mistake, Result, Syntax};

/// Keys, values and punctuation. A MAC with its address takes six.
const MAX_TOKENS: usize = 4_000_000;
/// A TOML table takes a kilobyte of memory, however small it is. A network has two.
const MAX_TABLES: usize = 200_000;
const MAX_DEPTH: usize = 64;

const CURLY: &str = "a curly quote; type a straight \"";
const NOT_TEXT: &str = "bytes that are not valid text, perhaps Latin-1; save the file as UTF-8";
const NUL: &str =
    "a NUL byte: the file is binary, is UTF-32, or mixes UTF-16 with UTF-8; save it as UTF-8";

pub(super) fn normalize(text: &str, syntax: Syntax) -> Result<String> {
    let is_toml = syntax == Syntax::Toml;
    let mut out = text.as_bytes().to_vec();
    let mut size = Size::default();
    let mut statements = TomlStatements::default();
    let mut previous = 0..0;
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let span = at..at + token_len(&text[at..], first, syntax).map_err(|it| it.shifted(at))?;
        let token = &text[span.clone()];
        match first {
            // A byte-order mark is where a second file was joined on, perhaps with no newline.
            '\n' | '\r' | BYTE_ORDER_MARK if is_toml => {
                if size.tokens > 0 {
                    size.tokens += 1;
                }
                if size.depth == 0 {
                    statements.end(text, &mut out);
                }
                if first == BYTE_ORDER_MARK {
                    out[span.clone()].copy_from_slice(b"\n  ");
                }
            }
            _ if is_blank(first) || is_comment(token) => out[span.clone()].fill(b' '),
            _ => {
                let opens_header = first == '[' && statements.current.is_none();
                size.count(
                    first,
                    first == '{' || is_toml && (first == '.' || opens_header),
                );
                match (&text[previous.clone()], token) {
                    // The JSON parser takes a trailing comma only after a value.
                    (",", "]" | "}") if !is_toml => out[previous].fill(b' '),
                    // The TOML parser takes hex only with a lower-case x.
                    ("=", _) if token.starts_with("0X") => out[at + 1] = b'x',
                    _ => {}
                }
                statements.current.get_or_insert(span.clone()).end = span.end;
                previous = span.clone();
            }
        }
        at = span.end;
        size.check().map_err(|limit| Mistake::new(span, limit))?;
    }
    if is_toml && size.depth == 0 {
        statements.end(text, &mut out);
    }
    if size.tokens == 0 {
        let message = "the file is empty; an overlay needs at least the key local_ip";
        return Err(Mistake::new(0..0, message));
    }
    // The TOML parser does not take a lone carriage return for the end of a line.
    for at in 0..out.len() {
        if out[at] == b'\r' && out.get(at + 1) != Some(&b'\n') {
            out[at] = b'\n';
        }
    }
    // This cannot fail, because only whole characters were replaced.
    String::from_utf8(out).map_err(|error| Mistake::new(0..0, error))
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, BYTE_ORDER_MARK | '\u{200b}' | '\u{2060}' | '\x1a')
}

fn is_comment(text: &str) -> bool {
    matches!(text.as_bytes(), [b'#', ..] | [b'/', b'/' | b'*', ..])
}

#[derive(Default)]
struct Size {
    tokens: usize,
    tables: usize,
    depth: usize,
}

impl Size {
    fn count(&mut self, token_start: char, opens_table: bool) {
        self.tokens += 1;
        self.tables += usize::from(opens_table);
        match token_start {
            '[' | '{' => self.depth += 1,
            ']' | '}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    fn check(&self) -> Result<(), String> {
        Err(if self.tokens > MAX_TOKENS {
            format!("the file passes the limit of {MAX_TOKENS} values and separators; split it")
        } else if self.depth > MAX_DEPTH {
            format!("brackets are nested deeper than the limit of {MAX_DEPTH}")
        } else if self.tables > MAX_TABLES {
            format!("the file passes the limit of {MAX_TABLES} tables; split it")
        } else {
            return Ok(());
        })
    }
}

/// The length of the comment, string, word or single character that `rest` starts with.
fn token_len(rest: &str, first: char, syntax: Syntax) -> Result<usize> {
    let is_json = syntax == Syntax::Json;
    let refuse = |message| Err(Mistake::new(0..first.len_utf8(), message));
    // Strings and `#` comments end at the same place in both formats.
    let lexed = || {
        let token = toml_parser::Source::new(rest).lex().next();
        &rest[..token.map_or(rest.len(), |token| token.span().end())]
    };
    match first {
        '#' => check_line_comment(lexed()),
        '/' if is_json && is_comment(rest) => {
            let mut scanner = Scanner::new(rest, &ScannerOptions::default());
            match scanner.scan() {
                Err(_) => Err(Mistake::new(0..2, "this comment is never closed; add */")),
                Ok(_) if rest.starts_with("/*") => Ok(scanner.token_end()),
                Ok(_) => check_line_comment(&rest[..scanner.token_end()]),
            }
        }
        '\'' if is_json => refuse("JSON has no single quotes; use \""),
        '"' | '\'' => check_string(lexed(), rest, syntax),
        _ if first.is_ascii_alphanumeric() => {
            let is_word = |c: char| c.is_ascii_alphanumeric() || !is_json && "_-+:".contains(c);
            Ok(rest.find(|c| !is_word(c)).unwrap_or(rest.len()))
        }
        _ if is_blank(first) => Ok(first.len_utf8()),
        '\0' => refuse(NUL),
        '`' => refuse("a Markdown fence or backquote; remove it"),
        '\u{2018}'..='\u{201f}' | '«' | '»' => refuse(CURLY),
        char::REPLACEMENT_CHARACTER => refuse(NOT_TEXT),
        _ if first.is_control() => refuse("a control character; delete it"),
        _ if first.is_ascii() => Ok(1),
        _ => refuse("a character that is not ASCII; retype it, or put it in quotes"),
    }
}

/// A byte-order mark or a NUL may be the start of a second file, which the comment would hide.
fn check_line_comment(comment: &str) -> Result<usize> {
    if let Some((before, after)) = comment.split_once(BYTE_ORDER_MARK)
        && !before.trim_matches(['#', '/', ' ']).is_empty()
        && after.starts_with(|c| c != '#')
    {
        let message = "a byte-order mark within a comment; start a new line here";
        forbid(comment, |c| c == BYTE_ORDER_MARK, message)?;
    }
    forbid(comment, |c| c == '\0', NUL)?;
    Ok(comment.len())
}

/// `string` is the start of `rest`, from an opening quote to where the lexer stopped.
fn check_string(string: &str, rest: &str, syntax: Syntax) -> Result<usize> {
    let is_multiline = syntax == Syntax::Toml && matches!(string.get(..3), Some("\"\"\"" | "'''"));
    let end = string.find(|c| c == '\r' && !is_multiline);
    let string = &string[..end.unwrap_or(string.len())];
    forbid(string, |c| c == '\0', NUL)?;
    forbid(string, |c| c == char::REPLACEMENT_CHARACTER, NOT_TEXT)?;
    let (quote, body) = string.split_at(1);
    let is_escaped = |body: &str| (body.len() - body.trim_end_matches('\\').len()) % 2 == 1;
    let closed = body.strip_suffix(quote);
    if closed.is_some_and(|body| quote == "'" || !is_escaped(body)) {
        if syntax == Syntax::Json {
            forbid(string, |c| c < ' ', "a control character; delete it")?;
        }
        return Ok(string.len());
    }
    forbid(string, |c| matches!(c, '\u{2018}'..='\u{201f}'), CURLY)?;
    let message = if rest.len() <= string.len() + 1 {
        "this quote is never closed; the file may have been cut off"
    } else {
        "this quote is not closed on its line; close it, or join a wrapped line"
    };
    Err(Mistake::new(0..1, message))
}

fn forbid(token: &str, is_forbidden: impl Fn(char) -> bool, message: &str) -> Result<()> {
    match token.match_indices(is_forbidden).next() {
        Some((at, found)) => Err(Mistake::new(at..at + found.len(), message)),
        None => Ok(()),
    }
}

/// Finds each `key = value` or `[header]` that only repeats an earlier one of the same table.
#[derive(Default)]
struct TomlStatements<'a> {
    current: Option<Range<usize>>,
    header: &'a str,
    /// The statements under `header`.
    seen: HashSet<&'a str>,
}

impl<'a> TomlStatements<'a> {
    /// Ends the current statement, and blanks it in `out` if it is a repeat.
    fn end(&mut self, text: &'a str, out: &mut [u8]) {
        let Some(span) = self.current.take() else {
            return;
        };
        let statement = &text[span.clone()];
        let is_header = statement.starts_with('[');
        if is_header && statement != self.header {
            self.header = statement;
            self.seen = HashSet::new();
        } else if is_header || !self.seen.insert(statement) {
            out[span].fill(b' ');
        }
    }
}
