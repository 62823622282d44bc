//! Turns a file as people save it into strict JSON or TOML, and refuses one that is too large to
//! parse. Every byte keeps its offset, so errors still point into the original.

use std::ops::Range;

use hashbrown::HashSet;

use super::tree::Malformed;

/// Keys, values and punctuation. A MAC with its address takes six.
const MAX_TOKENS: usize = 4_000_000;
/// A TOML table takes a kilobyte, however small it is. A network has two.
const MAX_TABLES: usize = 200_000;
const MAX_DEPTH: usize = 64;
const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Json,
    Toml,
}

pub(super) fn tidy(text: &str, syntax: Syntax) -> Result<String, Malformed> {
    let mut tidier = Tidier {
        text,
        syntax,
        out: text.into(),
        tokens: 0,
        tables: 0,
        depth: 0,
        previous: (0, b'\n'),
        statement: None,
        section: "",
        seen: HashSet::new(),
    };
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        at = tidier.step(at, c)?;
    }
    tidier.end_statement();
    if tidier.tokens == 0 {
        let message = "the file is empty; an overlay needs at least the key local_ip";
        return Err((0..0, message.to_owned()));
    }
    let mut out = tidier.out;
    for at in 0..out.len() {
        if out[at] == b'\r' && out.get(at + 1) != Some(&b'\n') {
            out[at] = b'\n';
        }
    }
    // Only whole characters were replaced.
    String::from_utf8(out).map_err(|error| (0..0, error.to_string()))
}

struct Tidier<'a> {
    text: &'a str,
    syntax: Syntax,
    out: Vec<u8>,
    tokens: usize,
    tables: usize,
    depth: usize,
    /// Where the last token starts, and its first byte.
    previous: (usize, u8),
    /// TOML's `key = value` or `[header]` so far.
    statement: Option<Range<usize>>,
    /// The last header, and the statements under it.
    section: &'a str,
    seen: HashSet<&'a str>,
}

impl Tidier<'_> {
    /// Takes what starts with `c`, and gives its end.
    fn step(&mut self, at: usize, c: char) -> Result<usize, Malformed> {
        let (rest, next) = (&self.text[at..], at + c.len_utf8());
        let is_json = self.syntax == Syntax::Json;
        match c {
            ' ' | '\t' => Ok(next),
            '\n' | '\r' | BYTE_ORDER_MARK if !is_json => {
                self.count(at, self.tokens > 0)?;
                self.end_statement();
                // Files may have been joined with no newline between them.
                if c == BYTE_ORDER_MARK {
                    self.out[at..next].copy_from_slice(b"\n  ");
                }
                Ok(next)
            }
            '\n' | '\r' => Ok(next),
            '#' => self.line_comment(at),
            '/' if is_json && rest.starts_with("//") => self.line_comment(at),
            '/' if is_json && rest.starts_with("/*") => match rest[2..].find("*/") {
                Some(length) => Ok(self.blank(at..at + length + 4)),
                None => Err((at..at + 2, "this comment is never closed; add */".into())),
            },
            BYTE_ORDER_MARK | '\u{200b}' | '\u{2060}' | '\x1a' => Ok(self.blank(at..next)),
            _ if c.is_whitespace() => Ok(self.blank(at..next)),
            '\'' if is_json => Err((at..next, "JSON has no single quotes; use \"".into())),
            '"' | '\'' => self.token(at..self.string_end(at, c)?),
            _ if c.is_ascii_alphanumeric() => {
                let is_word = |c: char| c.is_ascii_alphanumeric() || "_-+:".contains(c) && !is_json;
                let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                self.word(at..at + length)
            }
            _ => match oddity(c) {
                Some(message) => Err((at..next, message.to_owned())),
                None => self.token(at..next),
            },
        }
    }

    fn word(&mut self, span: Range<usize>) -> Result<usize, Malformed> {
        let word = &self.text[span.clone()];
        let is_hex = word.starts_with("0x") || word.starts_with("0X");
        if is_hex && self.syntax == Syntax::Json {
            return Err((span, "JSON has no bare hex; put it in quotes".into()));
        }
        if is_hex && self.previous.1 == b'=' {
            self.out[span.start + 1] = b'x';
        }
        self.token(span)
    }

    fn token(&mut self, span: Range<usize>) -> Result<usize, Malformed> {
        self.count(span.start, true)?;
        let first = self.text.as_bytes()[span.start];
        let is_toml = self.syntax == Syntax::Toml;
        let opens_header = first == b'[' && self.statement.is_none();
        self.tables += usize::from(first == b'{' || is_toml && (first == b'.' || opens_header));
        match first {
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => {
                self.depth = self.depth.saturating_sub(1);
                if let (comma, b',') = self.previous
                    && !is_toml
                {
                    self.out[comma] = b' ';
                }
            }
            _ => {}
        }
        if self.depth > MAX_DEPTH {
            let message = format!("brackets are nested deeper than the limit of {MAX_DEPTH}");
            return Err((span, message));
        }
        if self.tables > MAX_TABLES {
            let message = format!("the file passes the limit of {MAX_TABLES} tables; split it");
            return Err((span, message));
        }
        self.previous = (span.start, first);
        self.statement.get_or_insert(span.clone()).end = span.end;
        Ok(span.end)
    }

    fn count(&mut self, at: usize, counts: bool) -> Result<(), Malformed> {
        self.tokens += usize::from(counts);
        if self.tokens <= MAX_TOKENS {
            return Ok(());
        }
        let message =
            format!("the file passes the limit of {MAX_TOKENS} values and separators; split it");
        Err((at..at, message))
    }

    /// Drops a TOML statement that only repeats one in its table.
    fn end_statement(&mut self) {
        let is_whole = self.depth == 0 && self.syntax == Syntax::Toml;
        let Some(span) = self.statement.take_if(|_| is_whole) else {
            return;
        };
        let statement = &self.text[span.clone()];
        let is_header = statement.starts_with('[');
        if is_header && statement != self.section {
            (self.section, self.seen) = (statement, HashSet::new());
        } else if is_header || !self.seen.insert(statement) {
            self.blank(span);
        }
    }

    fn line_comment(&mut self, at: usize) -> Result<usize, Malformed> {
        let rest = &self.text[at..];
        let comment = &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())];
        // Either may be the start of a second file, which the comment would hide.
        let mark = (comment.find(BYTE_ORDER_MARK))
            .filter(|&mark| !comment[..mark].trim_matches(['#', '/', ' ']).is_empty())
            .filter(|&mark| !comment[mark + 3..].starts_with('#') && mark + 3 < comment.len());
        if let Some(mark) = mark {
            let message = "a byte-order mark within a comment; start a new line here";
            return Err((at + mark..at + mark + 3, message.into()));
        }
        match comment.find('\0') {
            Some(nul) => Err((at + nul..at + nul + 1, NUL.into())),
            None => Ok(self.blank(at..at + comment.len())),
        }
    }

    fn string_end(&self, start: usize, quote: char) -> Result<usize, Malformed> {
        let triple = if quote == '"' { "\"\"\"" } else { "'''" };
        let is_long = self.syntax == Syntax::Toml && self.text[start..].starts_with(triple);
        let delimiter = if is_long { triple } else { &triple[..1] };
        let body = start + delimiter.len();
        let mut chars = self.text[body..].char_indices();
        let mut curly = None;
        while let Some((offset, c)) = chars.next() {
            let span = body + offset..body + offset + c.len_utf8();
            match c {
                '\\' if quote == '"' => drop(chars.next()),
                '\r' | '\n' if !is_long => break,
                '\0' => return Err((span, NUL.into())),
                char::REPLACEMENT_CHARACTER => return Err((span, NOT_TEXT.into())),
                '\u{2018}'..='\u{201f}' => curly = curly.or(Some(span)),
                _ if c == quote && self.text[span.start..].starts_with(delimiter) => {
                    // A long string may end with quotes of its own.
                    let run = self.text[span.start..].chars().take(5);
                    let run = run.take_while(|&c| c == quote).count();
                    return Ok(span.start + if is_long { run } else { 1 });
                }
                _ => {}
            }
        }
        let message = match (&curly, chars.as_str()) {
            (Some(_), _) => CURLY,
            (None, "") => "this quote is never closed; the file may have been cut off",
            (None, _) => "this quote is not closed on its line; close it, or join a wrapped line",
        };
        Err((curly.unwrap_or(start..body), message.into()))
    }

    fn blank(&mut self, span: Range<usize>) -> usize {
        self.out[span.clone()].fill(b' ');
        span.end
    }
}

const CURLY: &str = "a curly quote; type a straight \"";
const NOT_TEXT: &str = "bytes that are not valid text, perhaps Latin-1; save the file as UTF-8";
const NUL: &str =
    "a NUL byte: the file is binary, is UTF-32, or mixes UTF-16 with UTF-8; save it as UTF-8";

/// What is wrong with a character outside quotes.
fn oddity(c: char) -> Option<&'static str> {
    match c {
        '\0' => Some(NUL),
        '`' => Some("a Markdown fence or backquote; remove it"),
        '\u{2018}'..='\u{201f}' | '«' | '»' => Some(CURLY),
        char::REPLACEMENT_CHARACTER => Some(NOT_TEXT),
        _ if c.is_control() => Some("a control character; delete it"),
        _ if !c.is_ascii() => Some("a character that is not ASCII; retype it, or put it in quotes"),
        _ => None,
    }
}
