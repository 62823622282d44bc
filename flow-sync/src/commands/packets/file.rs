//! The packets file: on each line a packet, `=>`, and what should become of it.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Result, ensure};
use ofproto::{Port, PortNo};

use super::packet::Packet;
use super::words::{self, Fault};
use crate::input::{self, InputError};

const MAX_BYTES: u64 = 16 << 20;
const MAX_FAULTS: usize = 10;
const EXAMPLE: &str = "`in_port=vm1,arp => vm2, uplink`";

pub struct PacketsFile {
    name: String,
    /// Its lines end with LF alone.
    text: String,
}

/// One line of the file.
pub struct Case<'a> {
    pub line: usize,
    pub packet: Packet<'a>,
    /// The ports that it should leave by. There are none for `drop`.
    pub expected: Vec<Port>,
}

impl Case<'_> {
    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.packet.in_port.iter().chain(&self.expected)
    }
}

impl PacketsFile {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, text);
        if input::is_stdin(path) {
            name = "<stdin>".to_owned();
            text = input::read_text(&name, Ok(io::stdin().lock()), MAX_BYTES)?;
        } else {
            name = input::name(path);
            text = input::read_text(&name, File::open(path), MAX_BYTES)?;
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { name, text })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn cases(&self) -> Result<Vec<Case<'_>>> {
        let (mut cases, mut faults) = (Vec::new(), Vec::new());
        for (line, text) in (1..).zip(self.text.lines()) {
            let text = words::split_once(text, "#").map_or(text, |(text, _comment)| text);
            let text = text.trim_matches(words::is_blank);
            if text.is_empty() {
                continue;
            }
            match case(line, text) {
                Ok(case) => cases.push(case),
                Err(fault) => faults.push(fault),
            }
            if faults.len() == MAX_FAULTS {
                break;
            }
        }
        self.refuse(faults)?;
        let name = &self.name;
        ensure!(
            !cases.is_empty(),
            "{name} has no packets; add a line such as {EXAMPLE}"
        );
        Ok(cases)
    }

    /// Fails with the first few `faults`, if there are any. Each must point into this file.
    pub fn refuse(&self, faults: Vec<Fault<'_>>) -> Result<(), InputError> {
        if faults.is_empty() {
            return Ok(());
        }
        let mut mistakes = Vec::new();
        for Fault { text, message } in faults.into_iter().take(MAX_FAULTS) {
            let start = text.as_ptr().addr() - self.text.as_ptr().addr();
            let span = start..start + text.len();
            match InputError::at(Path::new(&self.name), &self.text, span, message) {
                InputError::Syntax(found) => mistakes.extend(found),
                other => return Err(other),
            }
        }
        Err(InputError::Syntax(mistakes))
    }
}

fn case(line: usize, text: &str) -> Result<Case<'_>, Fault<'_>> {
    check_characters(text)?;
    let Some((packet, expectation)) = words::split_once(text, "=>") else {
        let message = format!(
            "the line has no `=>`; put it between the packet and `drop` or the ports, as in {EXAMPLE}"
        );
        return Err(Fault::at(text, message));
    };
    if words::split(packet).next().is_none() {
        let message = format!("there is no packet before `=>`; write one, as in {EXAMPLE}");
        return Err(Fault::at(text, message));
    }
    if words::split(expectation).next().is_none() {
        let message = "nothing follows `=>`; write `drop`, or the ports that the packet leaves by";
        return Err(Fault::at(text, message));
    }
    if words::split_once(expectation, "=>").is_some() {
        let message = "the line has more than one `=>`; give each packet a line of its own";
        return Err(Fault::at(text, message));
    }
    Ok(Case {
        line,
        packet: Packet::parse(packet.trim_matches(words::is_blank))?,
        expected: expected(expectation)?,
    })
}

/// Refuses what would otherwise pass as part of a port's name, and so fail with no visible cause.
fn check_characters(text: &str) -> Result<(), Fault<'_>> {
    let (mut is_outside, mut is_closed) = (words::outside_quotes(), true);
    for (at, c) in text.char_indices() {
        is_closed = is_outside(c);
        let message = match c {
            char::REPLACEMENT_CHARACTER | '\0' => "this is not valid text; save the file as UTF-8",
            _ if !is_closed || words::is_blank(c) => continue,
            '\u{2018}'..='\u{201f}' => "this is a curly quote; type a straight `\"`",
            '\u{2010}'..='\u{2015}' | '\u{2212}' => "this is a typographic dash; type a plain `-`",
            '⇒' | '→' => "this is an arrow; type `=>`",
            ';' => "this is a semicolon; commas separate, and `#` starts a comment",
            _ if crate::output::is_unsafe(c) => "this is a control character; delete it",
            _ => continue,
        };
        return Err(Fault::at(&text[at..at + c.len_utf8()], message));
    }
    match is_closed {
        true => Ok(()),
        false => Err(Fault::at(
            text,
            "a quote is left open; add the closing `\"`",
        )),
    }
}

fn expected(text: &str) -> Result<Vec<Port>, Fault<'_>> {
    let is_drop = |word: &str| word.eq_ignore_ascii_case("drop");
    if words::split(text).all(is_drop) {
        return Ok(Vec::new());
    }
    let port = |word| {
        let message = match words::port(word)? {
            _ if is_drop(word) => {
                "a packet cannot be dropped and leave too; keep `drop` or the ports"
            }
            _ if word.starts_with("output:") => "this is an action; write only the port",
            Port::Number(number)
                if number.is_reserved()
                    && ![PortNo::LOCAL, PortNo::CONTROLLER].contains(&number) =>
            {
                "no packet leaves by this; list the ports that it stands for"
            }
            port => return Ok(port),
        };
        Err(Fault::at(word, message))
    };
    words::split(text).map(port).collect()
}
