//! Lists of actions as text, encoded as they are read.

use bytes::BytesMut;

use super::Output;
use super::instructions::{self, Sequence};
use super::prelude::*;
use super::registry::syntaxes;
use crate::field::Layers;
use crate::lex::{Quoted, parse_line};
use crate::port::{NamedPort, PortUse};

pub(super) type Parsed<T = ()> = Result<T, ParseError>;

/// A word that begins an action, and the function that reads the whole item.
pub(super) type Syntax = (&'static str, fn(&mut Parser<'_>, &Pair<'_>) -> Parsed);

/// Appends the instructions in `text`, for a flow in `table`, if that is known, whose match gives `layers`, and which
/// OpenFlow 1.0 may have written if `is_legacy`. The places of named ports count from the first
/// byte appended.
pub(crate) fn parse_instructions(
    text: &str,
    table: Option<u8>,
    layers: Layers,
    is_legacy: bool,
    out: &mut BytesMut,
    ports: &mut Vec<NamedPort>,
) -> Parsed {
    let mut context = Context::new(layers);
    context.is_legacy = is_legacy;
    Parser::new(context, out, ports).instructions(text, table)
}

/// As [`parse_instructions`], for the actions of a group's bucket, which has no match.
pub(crate) fn parse_bucket_actions<'t>(
    items: impl Iterator<Item = Parsed<Pair<'t>>>,
    out: &mut BytesMut,
    ports: &mut Vec<NamedPort>,
) -> Parsed {
    Parser::new(Context::default(), out, ports).each(items, Parser::action)
}

/// Parses a line that holds a list and no match.
pub(super) fn parse_alone(
    line: &str,
    parse: impl FnOnce(&mut Parser<'_>, &str) -> Parsed,
) -> Parsed<BytesMut> {
    parse_line(line, 1, |text| {
        let (mut out, mut ports) = (BytesMut::new(), Vec::new());
        parse(
            &mut Parser::new(Context::default(), &mut out, &mut ports),
            text,
        )?;
        match ports.iter().find(|it| it.place.usage != PortUse::Joined) {
            None => Ok(out),
            Some(table) if table.place.usage == PortUse::Table => {
                let message = format!("{} is the name of a table", Quoted(&table.name));
                Err(ParseError::at(text, message)
                    .with_help("give its number; only flows and groups can name tables"))
            }
            Some(port) => {
                let message = format!("{} is the name of a port", Quoted(&port.name));
                Err(ParseError::at(text, message)
                    .with_help("give its number; only flows and groups can name ports"))
            }
        }
    })
}

pub(super) struct Parser<'o> {
    pub(super) out: Encoder<'o>,
    pub(super) context: Context,
}

impl<'o> Parser<'o> {
    fn new(context: Context, out: &'o mut BytesMut, ports: &'o mut Vec<NamedPort>) -> Self {
        let base = out.len();
        let out = Encoder::new(out, ports, base);
        Self { out, context }
    }

    /// Checks and encodes the action that `item` stands for.
    #[inline]
    pub(super) fn emit<'a>(&mut self, item: &Pair<'_>, action: impl Kind<'a>) -> Parsed {
        self.try_emit(&action).map_err(|why| why.at(item.text))
    }

    #[inline]
    fn try_emit<'a>(&mut self, action: &impl Kind<'a>) -> Checked {
        action.encode(&mut self.out)?;
        self.context.admit(action)
    }

    /// Reads a table's number or name, which the next record holds `ahead` bytes in.
    pub(super) fn table(&mut self, token: &str, ahead: usize) -> Parsed<u8> {
        let Some(name) = crate::table::parse_name(token)? else {
            return syntax::decimal(token, "a table");
        };
        self.out.note_table(name, ahead);
        Ok(crate::table::UNBOUND)
    }

    /// Emits `outer` with nothing inside, then lets `inside` emit the actions that go there.
    pub(super) fn emit_around<'a>(
        &mut self,
        item: &Pair<'_>,
        outer: impl Kind<'a>,
        inside: impl FnOnce(&mut Self) -> Parsed,
    ) -> Parsed {
        let refuse = |why: BuildError| why.at(item.key);
        let start = self.out.len();
        let context = outer.nested(&self.context).map_or(self.context, |(_, c)| c);
        self.emit(item, outer)?;
        self.out.descend().map_err(refuse)?;
        self.within(context, inside)?;
        self.out.ascend();
        self.out.end(start).map_err(refuse)
    }

    pub(super) fn within(
        &mut self,
        context: Context,
        inside: impl FnOnce(&mut Self) -> Parsed,
    ) -> Parsed {
        let outer = std::mem::replace(&mut self.context, context);
        inside(self)?;
        self.context = outer;
        Ok(())
    }

    /// Reads instructions, and the actions that stand for `apply_actions` among them.
    pub(super) fn instructions(&mut self, text: &str, table: Option<u8>) -> Parsed {
        let mut sequence = Sequence::default();
        self.each(lex::pairs(text), |parser, item| {
            instructions::parse_item(parser, item, &mut sequence, table)
        })?;
        sequence.finish(&mut self.out).map_err(|why| why.at(text))
    }

    pub(super) fn actions(&mut self, text: &str) -> Parsed {
        self.each(lex::pairs(text), Self::action)
    }

    /// Calls `read` for each item of a list, unless the list is just `drop`.
    fn each<'t>(
        &mut self,
        items: impl Iterator<Item = Parsed<Pair<'t>>>,
        mut read: impl FnMut(&mut Self, &Pair<'t>) -> Parsed,
    ) -> Parsed {
        let (mut drop, mut has_other) = (None, false);
        for item in items {
            let item = item?;
            if item.text.eq_ignore_ascii_case("drop") || item.text == "drop()" {
                drop = Some(item.text);
            } else {
                has_other = true;
                read(self, &item)?;
            }
        }
        if has_other && let Some(drop) = drop {
            let message = "`drop` cannot be combined with other actions";
            let help = "remove it: a packet that no action sends on is dropped";
            return Err(ParseError::at(drop, message).with_help(help));
        }
        Ok(())
    }

    pub(super) fn action(&mut self, item: &Pair<'_>) -> Parsed {
        let key = match item.key {
            "pop_vlan" if self.context.is_legacy => "strip_vlan",
            key => key,
        };
        let is_key = |word: &str| word.len() == key.len() && word.eq_ignore_ascii_case(key);
        match syntaxes().find(|(word, _)| is_key(word)) {
            Some(&(word, parse)) => {
                if item.target.is_some() && word != "check_pkt_larger" {
                    syntax::no_target(item)?;
                }
                parse(self, item)
            }
            None => self.emit(item, Output::new(bare_port(item)?).with_max_len(0)),
        }
    }
}

/// Reads a port that stands for an output to it.
fn bare_port(item: &Pair<'_>) -> Parsed<Port> {
    let (word, is_bare) = (item.key, item.key.len() == item.text.len());
    let port = parse_port(word);
    let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
    if is_bare && (is_number || word.starts_with('"') || matches!(port, Ok(Port::Number(_)))) {
        return port;
    }
    if instructions::keywords().any(|known| known.eq_ignore_ascii_case(word)) {
        let message = format!("the instruction {} cannot be used here", Quoted(word));
        return Err(ParseError::at(word, message)
            .with_help("only a flow can hold it, outside any action; `resubmit` goes anywhere"));
    }
    let others = ["drop", "NORMAL", "FLOOD", "LOCAL", "IN_PORT"];
    let known = || {
        Action::keywords()
            .chain(instructions::keywords())
            .chain(others)
    };
    // Names are looked up only when the flow is sent, so a misspelt action would pass for an
    // absent port. A bare word is taken as a name only if it does not look like an action.
    let is_port = is_bare && port.is_ok();
    let is_word = word
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    if is_port && !is_word && !known().any(|action| is_typo_of(word, action)) {
        return port;
    }
    let error = ParseError::unknown(word, "action", known());
    let help = match error.help() {
        Some(guess) if is_port => format!("{guess} If it is a port, write `output:{word}`"),
        None if Field::from_name(word).is_some() => {
            "fields to match go before `actions=`; `set_field` writes one".into()
        }
        None if is_port => format!("if it is a port, write `output:{word}`"),
        _ => return Err(error),
    };
    Err(error.with_help(help))
}

/// Allows one typo in a word of four letters and two in one of eight. Shorter words get none, or
/// every short port name would look like an action.
fn is_typo_of(word: &str, action: &str) -> bool {
    let typos = (word.len() / 4).min(2);
    word.len().abs_diff(action.len()) <= typos
        && strsim::osa_distance(&word.to_ascii_lowercase(), &action.to_ascii_lowercase()) <= typos
}
