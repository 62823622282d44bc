//! Recognises the damage that editors, terminals and web pages do to a flow file, and names it.

use crate::lex::{ParseError, Quoted};

const BYTE_ORDER_MARK: char = '\u{feff}';
/// Ends a file that was saved under DOS.
const CONTROL_Z: char = '\x1a';

/// The line without its comment, and without what is blank at either end.
pub(super) fn content(line: &str) -> Result<&str, ParseError> {
    let stop = memchr::memchr3(b'#', b'\r', 0, line.as_bytes()).unwrap_or(line.len());
    // After a carriage return or a NUL, a comment could be hiding further lines.
    if let Some(at) = memchr::memchr2(b'\r', 0, line[stop..].trim_end().as_bytes()) {
        return Err(bad_character(&line[stop + at..]));
    }
    let (text, comment) = line.split_at(stop);
    if let Some((before, after)) = comment.split_once(BYTE_ORDER_MARK)
        && !before.trim_matches(['#', ' ']).is_empty()
        && after.trim_start().starts_with(|c| c != '#')
    {
        let message = "a byte-order mark within a comment, where a second file may have begun";
        return Err(ParseError::at(after, message).with_help("start a new line here"));
    }
    Ok(text.trim_matches(|c: char| c.is_whitespace() || is_invisible(c) || c == CONTROL_Z))
}

/// Splits a line where a file with no final newline was joined to one with a byte-order mark.
pub(super) fn split_joined(line: &str) -> (&str, Option<&str>) {
    let is_whole =
        |first: &str| !first.contains('#') && first.matches('"').count().is_multiple_of(2);
    match line.split_once(BYTE_ORDER_MARK) {
        Some((first, second)) if is_whole(first) => (first, Some(second)),
        _ => (line, None),
    }
}

/// Refuses characters that would otherwise pass as part of a port's name. Quotes allow any.
pub(super) fn check_characters(text: &str) -> Result<(), ParseError> {
    // No early exit, so that this compiles to vector instructions.
    let is_plain = |byte| {
        let is_shell = (byte == b'\\') | (byte == b';') | (byte == b'\'') | (byte == b'$');
        (b' '..=b'~').contains(&byte) & !is_shell
    };
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        return Ok(());
    }
    let (mut quoted, mut escaped) = (false, false);
    for (at, c) in text.char_indices() {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        if !quoted && diagnose(c).is_some() {
            return Err(bad_character(&text[at..]));
        }
    }
    Ok(())
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' | BYTE_ORDER_MARK)
}

/// What `c` is and what to do about it, if it has no place in a flow.
fn diagnose(c: char) -> Option<(&'static str, &'static str)> {
    Some(match c {
        '\t' => return None,
        '\0' => (
            "a NUL byte",
            "the file is binary, is UTF-32, or mixes UTF-16 with UTF-8; save all of it as UTF-8",
        ),
        '\r' => (
            "a carriage return within a line",
            "save the file with LF or CRLF line endings",
        ),
        '\x1b' => (
            "a terminal's escape code",
            "make the dump again with `--color=never`, straight into a file",
        ),
        '\u{2018}'..='\u{201f}' | '«' | '»' => ("a curly quote", "type a straight `\"`"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "type a plain `-`"),
        '\\' => (
            "a backslash",
            "it cannot continue a line; remove it, and join the two lines",
        ),
        ';' => (
            "a semicolon",
            "remove it; commas separate, and `#` starts a comment",
        ),
        '\'' => (
            "a single quote",
            "a name goes in double quotes, and a flow in none",
        ),
        '$' => (
            "a dollar sign",
            "variables are not expanded; write the value",
        ),
        '→' => ("an arrow", "type `->`"),
        '…' => ("an ellipsis", "type `..`, or restore what was cut here"),
        '\u{ff01}'..='\u{ff5e}' => ("a full-width character", "type it in ASCII"),
        char::REPLACEMENT_CHARACTER => (
            "a replacement for bytes that were not valid text",
            "type the character again, and save the file as UTF-8",
        ),
        _ if is_invisible(c) => ("an invisible character", "delete it"),
        _ if c.is_control() => ("a control character", "delete it"),
        _ => return None,
    })
}

/// The error for the character that `rest` starts with.
#[cold]
fn bad_character(rest: &str) -> ParseError {
    let c = rest.chars().next().unwrap_or_default();
    let (what, help) = diagnose(c).unwrap_or_default();
    let message = format!("{what} (U+{:04X})", u32::from(c));
    ParseError::at(&rest[..c.len_utf8()], message).with_help(help)
}

/// A clearer error for a line that did not parse, if it was never meant to be a flow.
#[cold]
pub(super) fn stray_line(line: &str, text: &str) -> Option<ParseError> {
    let first = text.split_whitespace().next().unwrap_or(text);
    let whole = |message: &str, help: &str| Some(ParseError::at(text, message).with_help(help));
    let programs = ["ovs-ofctl", "ovs-appctl", "ovs-vsctl", "flow-sync "];
    let is_prompt = first.starts_with(['$', '%', '>'])
        || matches!(first, "PS" | "sudo")
        || first.contains('@') && !first.contains('=')
        || programs.iter().any(|program| text.contains(program))
        || !text.contains('=') && programs.iter().any(|program| line.contains(program));
    if is_prompt {
        whole(
            "this is a shell prompt or command, not a flow",
            "remove the line or start it with `#`, and keep only one bridge's flows",
        )
    } else if first.starts_with("```") {
        whole("this is a Markdown fence, not a flow", "remove the line")
    } else if first.starts_with(['/', ';']) {
        let message = format!("a flow cannot start with {}", Quoted(first));
        whole(&message, "start a comment with `#`")
    } else if text.contains("packets:") && text.contains("actions:") {
        whole(
            "this is a datapath flow, not an OpenFlow one",
            "use the output of `ovs-ofctl dump-flows`",
        )
    } else {
        None
    }
}

/// Adds the likely cause to `error`, if the line seems to have lost or gained an ending.
#[cold]
pub(super) fn with_hint(error: ParseError, text: &str, adds_flow: bool) -> ParseError {
    if adds_flow && text.starts_with("bucket=") {
        error.with_help("a group cannot be wrapped; join this line to the one with its `group_id`")
    } else if adds_flow && text.matches("actions=").count() > 1
        || text.contains("_FLOW reply (") && text.contains("actions=")
    {
        error.with_help("two lines seem to have been joined; put each on its own")
    } else if text.contains(" = ") && error.help().is_none() {
        error.with_help("write `=` with no spaces around it")
    } else if adds_flow && !text.contains("actions=") {
        let hint = "if this is part of a wrapped line, join the parts";
        let help = error.help().map(|help| format!("{help} ({hint})"));
        error.with_help(help.as_deref().unwrap_or(hint))
    } else {
        error
    }
}
