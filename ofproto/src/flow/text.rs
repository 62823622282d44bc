//! The grammar of one flow, as `ovs-ofctl add-flows` reads it and `dump-flows` prints it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{DEFAULT_PRIORITY, Flow, FlowFlags, FlowView, LAST_TABLE, hash_table_name};
use crate::lex::{self, Pair, ParseError, Quoted, parse_line};
use crate::matching::MatchParser;
use crate::port::{PortNames, parse_port};
use crate::{Cookie, Port, table};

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

/// A flow with its command.
#[derive(Clone, Debug)]
pub(crate) struct FlowLine {
    pub(crate) command: Command,
    /// In table 0 when the line names no table.
    pub(crate) flow: Flow,
    pub(crate) filter: Filter,
}

/// What narrows a `modify` or a `delete`, beside its match.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    /// `None` when the line names no table, or all.
    pub(crate) table: Option<u8>,
    /// The value and mask of `cookie=VALUE/MASK`, or zeros.
    pub(crate) cookie: (u64, u64),
    pub(crate) out_port: Option<Port>,
    pub(crate) out_group: Option<u32>,
}

/// Everything on a line but the match and the actions.
#[derive(Default)]
struct FlowSettings {
    head: FlowView<'static>,
    table_name: Option<Arc<str>>,
    filter: Filter,
}

impl FlowSettings {
    /// Takes the item if its key is a keyword, and says whether it was.
    fn take(&mut self, pair: Pair<'_>, command: Command) -> Result<bool, ParseError> {
        let Pair { key, value, .. } = pair;
        let only_if = |allowed: bool, help: &str| {
            if allowed {
                return Ok(());
            }
            Err(ParseError::at(key, format!("`{key}` has no meaning here")).with_help(help))
        };
        match key {
            "table" | "table_id" => self.take_table(value)?,
            "cookie" => self.take_cookie(value, command)?,
            "priority" => {
                only_if(command != Command::Delete, "use `delete_strict`")?;
                self.head.priority = lex::number(value, key)?;
            }
            "idle_timeout" => self.head.idle_timeout = lex::number(value, key)?,
            "hard_timeout" => self.head.hard_timeout = lex::number(value, key)?,
            "importance" => self.head.importance = lex::number(value, key)?,
            "out_port" => {
                only_if(command.deletes(), "it only narrows a `delete`")?;
                self.filter.out_port =
                    Some(parse_port(value)?).filter(|port| *port != crate::PortNo::ANY.into());
            }
            "out_group" => {
                only_if(command.deletes(), "it only narrows a `delete`")?;
                let is_any = value.eq_ignore_ascii_case("any");
                self.filter.out_group = (!is_any).then(|| lex::number(value, key)).transpose()?;
            }
            // The statistics in a pasted dump, and two words that ovs-ofctl ignores.
            "duration" | "n_packets" | "n_bytes" | "idle_age" | "hard_age" => {}
            "n_offload_packets" | "n_offload_bytes" => {}
            "no_readonly_table" | "allow_hidden_fields" => {}
            _ => match lex::look_up(&FlowFlags::WORDS, key) {
                Some(flag) => {
                    pair.expect_no_value()?;
                    self.head.flags |= flag;
                }
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    fn take_table(&mut self, value: &str) -> Result<(), ParseError> {
        self.table_name = table::parse_name(value)?;
        self.head.unbound_table = self.table_name.as_deref().map_or(0, hash_table_name);
        if self.table_name.is_some() {
            self.head.table = table::UNBOUND;
            self.filter.table = Some(table::UNBOUND);
            return Ok(());
        }
        // Unlike most numbers, a table is decimal even with a leading zero.
        let table = value.parse::<u8>().ok();
        self.filter.table = match table {
            // The switch puts a new flow for "any table" in table 0.
            Some(ALL_TABLES) => None,
            Some(0..=LAST_TABLE) => table,
            _ => {
                let message = format!("{} is no table for a flow", Quoted(value));
                return Err(ParseError::at(value, message)
                    .with_help(format!("use a name, or a number from 0 to {LAST_TABLE}")));
            }
        };
        self.head.table = self.filter.table.unwrap_or(0);
        Ok(())
    }

    fn take_cookie(&mut self, token: &str, command: Command) -> Result<(), ParseError> {
        let number = |text| lex::number::<u64>(text, "cookie");
        match token.split_once('/') {
            Some(_) if command == Command::Add => {
                let message = "a new flow's cookie cannot have a mask";
                return Err(ParseError::at(token, message).with_help("remove the mask"));
            }
            Some((value, mask)) => self.filter.cookie = (number(value)?, number(mask)?),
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
    if command.is_some()
        && let Some(word) = items.next()
    {
        word?.expect_no_value()?;
    }
    let command = command.unwrap_or(Command::Add);

    let mut settings = FlowSettings::default();
    let mut matching = MatchParser::new(text);
    let actions = loop {
        // The actions run to the end of the line, commas and all.
        if items.rest().starts_with("action")
            && let (key @ ("actions" | "action"), tail) = items.peek_key()
        {
            let missing = || ParseError::at(key, format!("expected `=` after `{key}`"));
            let actions = tail.trim_ascii_start().strip_prefix('=');
            break Some(actions.ok_or_else(missing)?);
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
    flow.check().map_err(|error| error.at(text))?;
    flow.set_line(number);
    if let Some(name) = settings.table_name {
        flow.set_table_name(name);
    }
    Ok(FlowLine {
        command,
        flow,
        filter: settings.filter,
    })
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

/// Writes the flow as one line that `ovs-ofctl add-flows` reads.
pub(super) fn write_flow(
    f: &mut fmt::Formatter<'_>,
    flow: &FlowView<'_>,
    names: &dyn PortNames,
) -> fmt::Result {
    if flow.cookie.get() != 0 {
        write!(f, "cookie={}, ", flow.cookie)?;
    }
    if flow.table != 0 || names.table_name(0).is_some() {
        write!(f, "table={}, ", table::display(flow.table, names))?;
    }
    for (key, value) in [
        ("idle_timeout", flow.idle_timeout),
        ("hard_timeout", flow.hard_timeout),
        ("importance", flow.importance),
    ] {
        if value != 0 {
            write!(f, "{key}={value}, ")?;
        }
    }
    for (word, flag) in FlowFlags::WORDS {
        if flow.flags.contains(flag) {
            write!(f, "{word} ")?;
        }
    }
    if flow.priority != DEFAULT_PRIORITY {
        let separator = if flow.matching.is_empty() { ' ' } else { ',' };
        write!(f, "priority={}{separator}", flow.priority)?;
    }
    if !flow.matching.is_empty() {
        flow.matching.write(f, names)?;
        f.write_str(" ")?;
    }
    f.write_str("actions=")?;
    flow.instructions.write(f, names)
}
