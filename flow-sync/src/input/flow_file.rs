//! Reads a flow file line by line, so that its text is never all in memory.

use std::io::{BufReader, Read};

use ofproto::text::FileParser;
use ofproto::{Flow, ParseError};

use super::error::{Excerpt, InputError, MAX_MISTAKES, Mistake};
use super::limits::Usage;
use super::line_cache::{Digest, Finder, LineCache};
use super::lines::{Line, Lines};
use super::{Details, FileEnd, Input, Kind};

/// What to do with each line's flow, beside keeping it.
pub(super) enum Extra<'a> {
    Nothing,
    /// Pass it on at once.
    Announce(&'a mut dyn FnMut(&Flow)),
    /// Take it from an earlier reading if that had the line, and note it for the next.
    Cache(Finder<'a>, &'a mut LineCache),
    /// Note the file's `lint:` comments, groups, meters and TLV mappings.
    Details(&'a mut Details),
}

impl Extra<'_> {
    /// Gives the parser the line's flow, if that is known. Returns whether it was.
    fn replay(&mut self, line: &[u8], parser: &mut FileParser) -> bool {
        let Self::Cache(earlier, noted) = self else {
            return false;
        };
        let digest = Digest::of(line);
        let known = (earlier.find(digest)).filter(|&it| parser.push_flow(it.clone()).is_ok());
        noted.extend(known.map(|flow| (digest, flow.clone())));
        known.is_some()
    }

    fn note(&mut self, line: &[u8], flow: &Flow) {
        match self {
            Self::Nothing | Self::Details(_) => {}
            Self::Announce(announce) => announce(flow),
            Self::Cache(_, noted) => noted.push((Digest::of(line), flow.clone())),
        }
    }
}

pub(super) fn read(
    name: String,
    text: impl Read,
    is_utf16: bool,
    usage: &mut Usage,
    mut extra: Extra<'_>,
) -> Result<Input, InputError> {
    let mut lines = Lines::new(BufReader::with_capacity(1 << 16, text));
    let mut parser = FileParser::with_budget(usage.budget);
    let mut mistakes: Vec<Mistake> = Vec::new();
    let mut number = 0;
    let mut ends_with_newline = false;
    let unreadable = |error| InputError::unreadable(&name, error);
    while let Some(Line { bytes, has_ending }) = lines.next().map_err(unreadable)? {
        ends_with_newline = has_ending;
        number += 1;
        usage.lines += 1;
        if extra.replay(bytes, &mut parser) {
            usage.check(&name, lines.position())?;
            continue;
        }
        let is_overlong = bytes.len() > FileParser::MAX_LINE_LEN;
        let (line, bad_byte) = match str::from_utf8(bytes) {
            Ok(line) => (line.into(), None),
            Err(error) => (String::from_utf8_lossy(bytes), Some(error.valid_up_to())),
        };
        let outcome = parser.push_line(&line);
        if let Extra::Details(details) = &mut extra {
            details.note_line(number as u32, &line);
        }
        // A comment may be in any encoding.
        if let Some(at) = bad_byte.filter(|&at| !line[..at].contains('#') && !is_overlong) {
            mistakes.push(not_utf8(&name, number, &line, at, bytes[at]));
        } else if let Err(error) = outcome {
            let mut mistake = mistake(&name, &error, if is_overlong { "" } else { &line });
            if is_utf16 && !line.is_ascii() {
                mistake.add_help("if 8-bit text was added to this UTF-16 file, save it as UTF-8");
            }
            if !has_ending && !is_overlong {
                mistake.add_help("the file ends here with no newline, and may have been cut off");
            }
            mistakes.push(mistake);
        } else if let Some(flow) = parser.added_flow() {
            extra.note(bytes, flow);
        }
        if is_overlong || mistakes.len() >= MAX_MISTAKES || parser.budget().check().is_err() {
            break;
        }
        usage.check(&name, lines.position())?;
    }
    usage.bytes += lines.position();
    usage.budget = parser.budget();
    let end = FileEnd {
        bytes: lines.position() as usize,
        ends_with_newline,
    };
    if !mistakes.is_empty() {
        return Err(InputError::Syntax(mistakes));
    }
    let rules = parser
        .finish()
        .map_err(|error| InputError::Syntax(vec![mistake(&name, &error, "")]))?;
    if let Extra::Details(details) = extra {
        details.note_rules(&rules);
    }
    Ok(Input {
        warnings: Vec::new(),
        name,
        kind: match rules.tlv_mappings() {
            [] => Kind::Flows,
            _ => Kind::Mappings,
        },
        contents: rules.into(),
        end,
        fleet: None,
    })
}

fn not_utf8(file: &str, number: usize, line: &str, at: usize, byte: u8) -> Mistake {
    Mistake {
        file: file.to_owned(),
        line: number,
        column: line[..at].chars().count() + 1,
        excerpt: Excerpt::new(line, at..at + char::REPLACEMENT_CHARACTER.len_utf8()),
        message: format!("the byte {byte:#04x} is not valid UTF-8"),
        help: Some(
            "the file may be in Latin-1, or have UTF-16 added to it; save it as UTF-8".to_owned(),
        ),
    }
}

fn mistake(file: &str, error: &ParseError, line: &str) -> Mistake {
    Mistake {
        file: file.to_owned(),
        line: error.line() as usize,
        column: error.column(),
        excerpt: Excerpt::new(line, error.span()),
        message: error.message().to_owned(),
        help: error.help().map(str::to_owned),
    }
}
