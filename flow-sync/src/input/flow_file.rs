//! Reads a flow file line by line, so that its text is never all in memory.

use std::io::BufReader;

use ofproto::text::FileParser;
use ofproto::{Group, ParseError, Ruleset};

use super::encoding::Text;
use super::error::{Excerpt, InputError, MAX_MISTAKES, Mistake};
use super::limits::Usage;
use super::lines::{Line, Lines};
use super::{Extent, Input};

pub(super) fn read(name: String, text: Text<'_>, usage: &mut Usage) -> Result<Input, InputError> {
    let is_utf16 = text.is_utf16();
    let mut lines = Lines::new(BufReader::with_capacity(1 << 16, text));
    let mut parser = FileParser::with_budget(usage.budget);
    let mut mistakes: Vec<Mistake> = Vec::new();
    let (lines_before, mut ends_with_newline) = (usage.lines, false);
    let unreadable = |error| InputError::unreadable(&name, error);
    while let Some(Line { bytes, has_ending }) = lines.next().map_err(unreadable)? {
        ends_with_newline = has_ending;
        usage.lines += 1;
        let is_overlong = bytes.len() > FileParser::MAX_LINE_LEN;
        let (line, bad_byte) = match str::from_utf8(bytes) {
            Ok(line) => (line.into(), None),
            Err(error) => (String::from_utf8_lossy(bytes), Some(error.valid_up_to())),
        };
        let outcome = parser.push_line(&line);
        // A comment may be in any encoding.
        if let Some(at) = bad_byte.filter(|&at| !line[..at].contains('#') && !is_overlong) {
            let number = (usage.lines - lines_before) as usize;
            mistakes.push(not_utf8(&name, number, &line, at, bytes[at]));
        } else if let Err(error) = outcome {
            let mut mistake = mistake(&name, &error, if is_overlong { "" } else { &line });
            if is_utf16 && looks_appended(&line) {
                mistake.help = Some(MIXED_ENCODINGS.to_owned());
            } else if !has_ending && !is_overlong {
                mistake.add_help("the file ends here with no newline, and may have been cut off");
            }
            mistakes.push(mistake);
        }
        if is_overlong || mistakes.len() >= MAX_MISTAKES || parser.budget().check().is_err() {
            break;
        }
        usage.check(&name, lines.position())?;
    }
    usage.bytes += lines.position();
    usage.budget = parser.budget();
    let extent = Extent {
        bytes: lines.position() as usize,
        ends_with_newline,
    };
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

const MIXED_ENCODINGS: &str = "8-bit text was added to this UTF-16 file; save all of it as UTF-8";

/// Whether it is ASCII that was read as UTF-16, two letters to a character.
fn looks_appended(line: &str) -> bool {
    let is_pair = |unit: &u16| unit.to_be_bytes().iter().all(u8::is_ascii_lowercase);
    line.encode_utf16().filter(is_pair).count() > 1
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
        excerpt: Excerpt::new(line, error.span()),
        message: error.message().to_owned(),
        help: error.help().map(str::to_owned),
    }
}
