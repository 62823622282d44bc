//! The words of a line in a packets file. Nothing between double quotes ends a word.

use ofproto::{Flow, Port};

/// What is wrong with a part of the file, and how to mend it.
#[derive(Debug)]
pub struct Fault<'a> {
    pub text: &'a str,
    pub message: String,
}

impl<'a> Fault<'a> {
    pub fn at(text: &'a str, message: impl ToString) -> Self {
        let message = message.to_string();
        Self { text, message }
    }
}

/// Editors, web pages and joined files leave the marks that take no room. DOS ends a file with Ctrl-Z.
pub fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\x1a')
}

/// A test to run on each character in turn, which tells whether it is outside quotes.
pub fn outside_quotes() -> impl FnMut(char) -> bool {
    let (mut quoted, mut escaped) = (false, false);
    move |c| {
        quoted ^= c == '"' && !escaped;
        escaped = quoted && c == '\\' && !escaped;
        !quoted
    }
}

/// Splits at the first `separator` outside quotes.
pub fn split_once<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut is_outside = outside_quotes();
    let (at, _) = (text.char_indices())
        .find(|&(at, c)| is_outside(c) && text[at..].starts_with(separator))?;
    Some((&text[..at], &text[at + separator.len()..]))
}

/// Splits at blanks, and at the commas that are not in brackets, as `packet_type=(1,0x800)` has one.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let (mut is_outside, mut depth) = (outside_quotes(), 0_usize);
    let ends_word = move |c| {
        if !is_outside(c) {
            return false;
        }
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c == ',' || is_blank(c))
    };
    text.split(ends_word).filter(|word| !word.is_empty())
}

/// Reads a port as a flow file would: a number, a reserved word, or a name with or without quotes.
pub fn port(word: &str) -> Result<Port, Fault<'_>> {
    let port = if word.starts_with('"') {
        let name = serde_json::from_str::<String>(word).ok();
        name.filter(|it| !it.is_empty()).map(Port::named)
    } else {
        let flow = format!("in_port={word} actions=drop").parse::<Flow>().ok();
        flow.and_then(|flow| match flow.port_names().next() {
            Some(name) => Some(Port::named(name.clone())),
            None => flow.view().ports().find(|it| it.get() != 0).map(Port::from),
        })
    };
    let message = "this is not a port; give a number from 1 to 65279 or a name, \
                   and put an unusual name in double quotes";
    port.ok_or_else(|| Fault::at(word, message))
}
