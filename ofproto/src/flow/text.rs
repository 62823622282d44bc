//! The grammar of one flow, as `ovs-ofctl add-flows` reads it and `dump-flows` prints it.

use std::str::FromStr;

use bytes::BytesMut;

use super::{Flow, FlowFlags, FlowView, LAST_TABLE};
use crate::action::parse_instructions;
use crate::lex::{self, Pair, ParseError, Quoted, parse_line};
use crate::matching::MatchParser;
use crate::port::{NamedPort, parse_port};
use crate::{Cookie, Port};

const ALL_TABLES: u8 = 255;

/// The keys that are no field, to suggest in place of a misspelt one.
const KEYWORDS: &[&str] = &[
    "actions",
    "table",
    "priority",
    "cookie",
    "idle_timeout",
    "hard_timeout",
    "importance",
    "out_port",
    "out_group",
    FlowFlags::WORDS[0].0,
    FlowFlags::WORDS[1].0,
    FlowFlags::WORDS[2].0,
    FlowFlags::WORDS[3].0,
    FlowFlags::WORDS[4].0,
];

/// The word that may begin a line of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Add,
    Modify,
    ModifyStrict,
    Delete,
    DeleteStrict,
}

impl Command {
    fn from_word(word: &str) -> Option<Self> {
        Some(match word {
            "add" => Self::Add,
            "modify" => Self::Modify,
            "modify_strict" => Self::ModifyStrict,
            "delete" => Self::Delete,
            "delete_strict" => Self::DeleteStrict,
            _ => return None,
        })
    }

    fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteStrict)
    }
}

/// A flow with its command, and the filters that only some commands take.
#[derive(Clone, Debug)]
pub(crate) struct FlowLine {
    pub(crate) command: Command,
    /// In table 0 when the line names no table.
    pub(crate) flow: Flow,
    /// `None` when the line names no table, or all.
    pub(crate) table: Option<u8>,
    /// The value and mask of `cookie=VALUE/MASK`, or zeros.
    pub(crate) cookie_filter: (u64, u64),
    pub(crate) out_port: Option<Port>,
    pub(crate) out_group: Option<u32>,
}

/// Everything on a line but the match and the actions.
#[derive(Default)]
struct Settings {
    head: FlowView<'static>,
    table: Option<u8>,
    cookie_filter: (u64, u64),
    out_port: Option<Port>,
    out_group: Option<u32>,
}

impl Settings {
    /// Takes the item if its key is a keyword, and says whether it was.
    fn take(&mut self, pair: Pair<'_>, command: Command) -> Result<bool, ParseError> {
        let Pair { key, value, .. } = pair;
        let only_if = |allowed: bool, help: &str| match allowed {
            true => Ok(()),
            false => {
                Err(ParseError::at(key, format!("`{key}` has no meaning here")).with_help(help))
            }
        };
        match key {
            "table" => self.take_table(value)?,
            "cookie" => self.take_cookie(value, command)?,
            "priority" => {
                only_if(command != Command::Delete, "use `delete_strict`")?;
                self.head.priority = lex::number(value, key)?;
            }
            "idle_timeout" => self.head.idle_timeout = lex::number(value, key)?,
            "hard_timeout" => self.head.hard_timeout = lex::number(value, key)?,
            // OpenFlow 1.3 cannot carry it, and ovs-ofctl leaves it out too.
            "importance" => drop(lex::number::<u16>(value, key)?),
            "out_port" => {
                only_if(command.deletes(), "it only narrows a `delete`")?;
                self.out_port =
                    Some(parse_port(value)?).filter(|port| *port != crate::PortNo::ANY.into());
            }
            "out_group" => {
                only_if(command.deletes(), "it only narrows a `delete`")?;
                let is_any = value.eq_ignore_ascii_case("any");
                self.out_group = (!is_any).then(|| lex::number(value, key)).transpose()?;
            }
            // The statistics in a pasted dump, and two words that ovs-ofctl ignores.
            "duration" | "n_packets" | "n_bytes" | "idle_age" | "hard_age" => {}
            "no_readonly_table" | "allow_hidden_fields" => {}
            _ => match FlowFlags::WORDS.iter().find(|(word, _)| *word == key) {
                Some(&(_, flag)) => {
                    pair.expect_no_value()?;
                    self.head.flags |= flag;
                }
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    fn take_table(&mut self, value: &str) -> Result<(), ParseError> {
        // Unlike most numbers, a table is decimal even with a leading zero.
        let table = value.parse::<u8>().ok();
        self.table = match table {
            // The switch puts a new flow for "any table" in table 0.
            Some(ALL_TABLES) => None,
            Some(0..=LAST_TABLE) => table,
            _ => {
                let message = format!("{} is no table for a flow", Quoted(value));
                return Err(ParseError::at(value, message)
                    .with_help(format!("use a number from 0 to {LAST_TABLE}")));
            }
        };
        self.head.table = self.table.unwrap_or(0);
        Ok(())
    }

    fn take_cookie(&mut self, token: &str, command: Command) -> Result<(), ParseError> {
        let number = |text| lex::number::<u64>(text, "cookie");
        match token.split_once('/') {
            Some(_) if command == Command::Add => {
                return Err(
                    ParseError::at(token, "a new flow's cookie cannot have a mask")
                        .with_help("remove the mask"),
                );
            }
            Some((value, mask)) => self.cookie_filter = (number(value)?, number(mask)?),
            None if command.deletes() => {
                return Err(ParseError::at(token, "a cookie to delete by needs a mask")
                    .with_help("add `/-1` to match all of it"));
            }
            None => self.head.cookie = Cookie::new(number(token)?),
        }
        Ok(())
    }
}

/// Reads a line that has no comment. Call it inside [`parse_line`]. `number` becomes the flow's
/// [`Flow::line`], unless it is zero.
pub(crate) fn parse_flow_line(text: &str, number: u32) -> Result<FlowLine, ParseError> {
    let mut items = lex::pairs(text);
    let command = Command::from_word(items.peek_key().0);
    if command.is_some() {
        items
            .next()
            .transpose()?
            .map_or(Ok(()), |word| word.expect_no_value())?;
    }
    let command = command.unwrap_or(Command::Add);

    let mut settings = Settings::default();
    let mut matching = MatchParser::new(text);
    let actions = loop {
        // The actions run to the end of the line, commas and all.
        if items.rest().starts_with("action")
            && let (key @ ("actions" | "action"), tail) = items.peek_key()
        {
            let actions = tail.trim_ascii_start().strip_prefix('=');
            break Some(
                actions
                    .ok_or_else(|| ParseError::at(key, format!("expected `=` after `{key}`")))?,
            );
        }
        let Some(pair) = items.next().transpose()? else {
            break None;
        };
        if !settings.take(pair, command)? {
            matching.item(pair, KEYWORDS)?;
        }
    };
    let mut ports = Vec::new();
    let matching = matching.finish(&mut ports)?;
    let head = FlowView {
        matching: matching.view(),
        ..settings.head
    };
    let mut flow = Flow::assemble(&head, ports, |out, ports| {
        match (actions, command.deletes()) {
            (Some(actions), false) => head.parse_instructions(actions, out, ports),
            (None, true) => Ok(()),
            (Some(actions), true) => Err(ParseError::at(actions, "a `delete` takes no actions")),
            (None, false) => {
                let end = &text[text.trim_ascii_end().len()..][..0];
                Err(ParseError::at(end, "the flow has no actions")
                    .with_help("end it with `actions=...`; `actions=drop` does nothing"))
            }
        }
    })?;
    flow.check().map_err(|error| {
        ParseError::at(text, error.message()).with_help(error.help().unwrap_or_default())
    })?;
    flow.set_line(number);
    Ok(FlowLine {
        command,
        flow,
        table: settings.table,
        cookie_filter: settings.cookie_filter,
        out_port: settings.out_port,
        out_group: settings.out_group,
    })
}

impl FlowView<'_> {
    /// Appends the instructions in `text`, as they would be in this flow.
    pub(super) fn parse_instructions(
        &self,
        text: &str,
        out: &mut BytesMut,
        ports: &mut Vec<NamedPort>,
    ) -> Result<(), ParseError> {
        let layers = self.matching.layers();
        parse_instructions(text, self.table, layers, self.may_be_legacy(), out, ports)
    }
}

impl FromStr for Flow {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_line(text, 1, |text| match parse_flow_line(text, 0)? {
            FlowLine {
                command: Command::Add,
                flow,
                ..
            } => Ok(flow),
            _ => Err(lex::expected(lex::pairs(text).peek_key().0, "a flow")
                .with_help("only a file can modify or delete flows")),
        })
    }
}
