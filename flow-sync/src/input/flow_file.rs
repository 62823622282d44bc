//! Reads a flow file line by line, so that its text is never all in memory.

use std::io::{BufRead, Read};

use ofproto::text::{FileParser, ParseError};
use ofproto::{Group, Ruleset};

use super::error::{InputError, Mistake};
use super::{Extent, Input};

/// One more than the parser takes, so that it is the one to refuse the line.
const READ_LIMIT: u64 = (1 << 20) + 8;
const MAX_MISTAKES: usize = 10;

pub(super) fn read(name: String, mut reader: impl BufRead) -> Result<Input, InputError> {
    let mut parser = FileParser::new();
    let mut mistakes: Vec<Mistake> = Vec::new();
    let mut extent = Extent::default();
    let mut bytes: Vec<u8> = Vec::new();
    while mistakes.len() < MAX_MISTAKES {
        bytes.clear();
        let read = (&mut reader).take(READ_LIMIT).read_until(b'\n', &mut bytes);
        let count = read.map_err(|error| InputError::unreadable(&name, error))?;
        if count == 0 {
            break;
        }
        extent = Extent {
            bytes: extent.bytes + count,
            ends_with_newline: bytes.ends_with(b"\n"),
        };
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        // A comment may be in any encoding. Anywhere else, the parser points at the bad byte.
        let line =
            std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        if let Err(error) = parser.line(&line) {
            mistakes.push(mistake(&name, &error, &line));
        }
        if count as u64 == READ_LIMIT {
            break;
        }
    }
    match parser.finish() {
        Ok(rules) if mistakes.is_empty() => {
            let warnings = warnings(&name, &rules);
            return Ok(Input {
                name,
                contents: rules.into(),
                extent,
                warnings,
                fleet: None,
            });
        }
        Err(error) if mistakes.is_empty() => mistakes.push(mistake(&name, &error, "")),
        _ => {}
    }
    Err(InputError::Syntax(mistakes))
}

fn warnings(file: &str, rules: &Ruleset) -> Vec<String> {
    let lossy = rules
        .groups()
        .iter()
        .filter(|group| group.lost_selection_method());
    let warning = |group: &Group| {
        let (line, id) = (group.line().unwrap_or_default(), group.id());
        format!(
            "{file}:{line}: OpenFlow 1.3 cannot carry selection_method, \
             so group {id} uses the switch's default hash"
        )
    };
    lossy.map(warning).collect()
}

fn mistake(file: &str, error: &ParseError, line: &str) -> Mistake {
    Mistake {
        file: file.to_owned(),
        line: error.line() as usize,
        column: error.column(),
        text: line.trim_end_matches('\r').to_owned(),
        span: error.span(),
        message: error.message().to_owned(),
        help: error.help().map(str::to_owned),
    }
}
