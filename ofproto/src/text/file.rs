//! Whole files: flows, groups, meters and TLV mappings, written by hand or pasted from dumps.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::budget::{Budget, BudgetError, check_names};
use super::caption::{is_dump_caption, is_hidden_flow};
use super::edit::FlowList;
use super::saved;
use crate::flow::parse_flow_line;
use crate::group::BucketEdit;
use crate::lex::{self, ParseError, Quoted, parse_line};
use crate::message::{ALL_GROUPS, ALL_METERS};
use crate::{Flow, FlowView, Group, Meter, Ruleset, TlvMapping, group, meter};

/// How many bytes of Geneve options Open vSwitch can map.
const TLV_SPACE: usize = 256;

/// Reads a flow file line by line.
///
/// A line holds a flow, a group, a meter or TLV mappings, in the syntax of `ovs-ofctl`. `#` starts
/// a comment. The output of `dump-flows`, `dump-groups`, `dump-meters` and `dump-tlv-map` can be
/// pasted as it is, and so can that of `ovs-appctl bridge/dump-flows`, whose hidden flows are skipped.
/// A group, meter or mapping may be repeated, but not with other contents.
///
/// A flow may follow `add`, `modify`, `modify_strict`, `delete` or `delete_strict`, and a group
/// or meter `add`, `modify`, `add_or_mod` or `delete`. A group also has `insert_bucket` and
/// `remove_bucket`. These act on the earlier lines, so that the result is what `ovs-ofctl` would
/// leave on an empty bridge. As in a file for `ovs-ofctl bundle`, `flow` or `group` may come first.
///
/// A [`Budget`] limits how much the file can hold, and how long its edits can take.
#[derive(Debug, Default)]
pub struct FileParser {
    lines: u32,
    flows_only: bool,
    budget: Budget,
    flows: FlowList,
    groups: BTreeMap<u32, Group>,
    meters: BTreeMap<u32, Meter>,
    tlv_mappings: BTreeMap<u16, TlvMapping>,
    /// Whether the last line added one flow, and did nothing else.
    has_added_flow: bool,
    open_meter: Option<OpenMeter>,
    /// The first fault that showed only after its line had passed.
    late_error: Option<ParseError>,
}

/// A meter whose bands are on the lines that follow it, as in a dump.
#[derive(Debug)]
struct OpenMeter {
    meter: Meter,
    command: Command,
    line: String,
}

/// The first word of a line, as groups, meters and mappings see it. Flows read it themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Add,
    AddOrModify,
    Modify,
    Delete,
    Strict,
    InsertBucket,
    RemoveBucket,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Flow,
    Group,
    Meter,
    TlvMappings,
    TlvRow,
}

impl FileParser {
    /// The longest line, in bytes. A reader need not buffer more than one byte beyond this.
    /// A later release may raise it.
    pub const MAX_LINE_LEN: usize = 1 << 20;

    /// A parser at the start of a file.
    pub fn new() -> Self {
        Self::default()
    }

    /// A parser for a file that shares its limits with earlier ones.
    pub fn with_budget(budget: Budget) -> Self {
        Self {
            budget,
            ..Self::default()
        }
    }

    /// What has been used so far. Once a limit is passed, reading on gains nothing.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    fn flows_only() -> Self {
        Self {
            flows_only: true,
            ..Self::default()
        }
    }

    fn read_all(mut self, text: &str) -> Result<Ruleset, ParseError> {
        text.lines().try_for_each(|line| self.push_line(line))?;
        self.finish()
    }

    /// Reads the next line, with or without its ending.
    ///
    /// # Errors
    ///
    /// The line is wrong. The parser can go on, to find the faults of later lines.
    pub fn push_line(&mut self, line: &str) -> Result<(), ParseError> {
        self.lines = self.lines.saturating_add(1);
        self.has_added_flow = false;
        let line = line.strip_suffix('\n').unwrap_or(line);
        let line = line.strip_suffix('\r').unwrap_or(line);
        if line.len() > Self::MAX_LINE_LEN {
            let message = format!("this line is longer than {} bytes", Self::MAX_LINE_LEN);
            let help = "put each flow on a line of its own";
            let refuse = |line: &str| Err(ParseError::at(line, message).with_help(help));
            return parse_line("", self.lines, refuse);
        }
        let had = self.flows.added();
        parse_line(line, self.lines, |line| self.read(line))?;
        // Only a line with other characters can have several parts.
        self.has_added_flow = self.flows.added() > had && line.is_ascii();
        Ok(())
    }

    /// The flow that the last line added, if that is all it did. A later line may still replace it.
    #[doc(hidden)]
    pub fn added_flow(&self) -> Option<&Flow> {
        self.flows.last().filter(|_| self.has_added_flow)
    }

    /// Takes as the next line one for which a parser's [`added_flow`](Self::added_flow) was `flow`.
    /// That spares parsing it again.
    ///
    /// # Errors
    ///
    /// The flow would pass a limit, and nothing has changed. Give the line itself to
    /// [`push_line`](Self::push_line), which then names the place.
    #[doc(hidden)]
    pub fn push_flow(&mut self, mut flow: Flow) -> Result<(), BudgetError> {
        let mut budget = self.budget;
        budget.add_flow(&flow)?;
        (self.budget, self.lines) = (budget, self.lines.saturating_add(1));
        self.close_meter();
        flow.set_line(self.lines);
        self.flows.add(flow);
        self.has_added_flow = true;
        Ok(())
    }

    /// Ends the file.
    ///
    /// # Errors
    ///
    /// A meter that spans lines has no bands, or contradicts an earlier one.
    pub fn finish(mut self) -> Result<Ruleset, ParseError> {
        self.close_meter();
        self.late_error.map_or(Ok(()), Err)?;
        Ok(Ruleset {
            flows: self.flows.into_flows(),
            groups: self.groups.into_values().collect(),
            meters: self.meters.into_values().collect(),
            tlv_mappings: self.tlv_mappings.into_values().collect(),
        })
    }

    fn read(&mut self, line: &str) -> Result<(), ParseError> {
        let mut rest = Some(line);
        while let Some(parts) = rest {
            let part;
            (part, rest) = if parts.is_ascii() {
                (parts, None)
            } else {
                saved::split_joined(parts)
            };
            let text = saved::content(part)?;
            if !text.is_empty() {
                let hint = |error| saved::with_hint(error, text, adds_flow(text));
                saved::check_characters(text)
                    .and_then(|()| self.read_content(text, line).map_err(hint))
                    .map_err(|error| saved::stray_line(part, text).unwrap_or(error))?;
            }
        }
        Ok(())
    }

    fn read_content(&mut self, text: &str, line: &str) -> Result<(), ParseError> {
        let over = |limit: BudgetError| ParseError::at(text, limit.to_string());
        let long_name = |message: String| ParseError::at(text, message);
        if let Some(open) = &mut self.open_meter {
            if meter::is_band(text) {
                self.budget.add_meter(text).map_err(over)?;
                return meter::parse_bands(&mut open.meter, text);
            }
            self.close_meter();
        }
        if is_dump_caption(text) || is_hidden_flow(text) {
            return Ok(());
        }
        let (stated, text) = split_subject(text)?;
        let (command, rest) = split_command(text);
        let subject = stated.unwrap_or_else(|| subject(rest));
        if self.flows_only && subject != Subject::Flow {
            return Err(ParseError::at(text, "only flows are expected here")
                .with_help("parse a `Ruleset` to have groups, meters and TLV mappings too"));
        }
        let number = self.lines;
        match (subject, command) {
            (Subject::Flow, _) => {
                let parsed = parse_flow_line(text, number)?;
                check_names(parsed.flow.port_names()).map_err(long_name)?;
                self.flows.apply(parsed, text, &mut self.budget)?;
            }
            (Subject::Group, Command::Delete) => self.delete_group(rest)?,
            (Subject::Meter, Command::Delete) => self.delete_meter(rest)?,
            (Subject::Group, Command::InsertBucket | Command::RemoveBucket) => {
                let edit = BucketEdit::parse(rest, command == Command::InsertBucket)?;
                let absent = || ParseError::at(text, "no earlier line defines this group");
                let group = self.groups.get_mut(&edit.group).ok_or_else(absent)?;
                // Each edit goes through all of the group's buckets several times.
                (self
                    .budget
                    .compare(8 * group.view().buckets().iter().count()))
                .map_err(over)?;
                let added = edit.apply(group)?;
                check_names(added.port_names()).map_err(long_name)?;
                self.budget.add_group(&added).map_err(over)?;
            }
            (_, Command::Strict | Command::InsertBucket | Command::RemoveBucket) => {
                return Err(unsuitable_command(text));
            }
            (Subject::Group, _) => {
                let group = group::parse(rest)?.at_line(number);
                check_names(group.port_names()).map_err(long_name)?;
                self.budget.add_group(&group).map_err(over)?;
                store(
                    &mut self.groups,
                    group.id(),
                    group,
                    command,
                    Group::line,
                    text,
                )?;
            }
            (Subject::Meter, _) => {
                self.budget.add_meter(text).map_err(over)?;
                self.read_meter(rest, command, line)?;
            }
            (Subject::TlvRow, Command::Add) => self.map_tlv(TlvMapping::parse_row(rest)?, rest)?,
            (Subject::TlvMappings, Command::Add) => {
                let mut rest = rest;
                while !rest.is_empty() {
                    let (mapping, after) = TlvMapping::parse_first(rest)?;
                    self.map_tlv(mapping, rest)?;
                    rest = after;
                }
            }
            _ => return Err(unsuitable_command(text)),
        }
        Ok(())
    }

    fn read_meter(&mut self, text: &str, command: Command, line: &str) -> Result<(), ParseError> {
        if meter::is_band(text) {
            return Err(ParseError::at(text, "this band belongs to no meter")
                .with_help("put it after a meter's line that ends with `bands=`"));
        }
        let meter = meter::parse(text)?.at_line(self.lines);
        if meter.view().bands().is_empty() {
            let line = line.to_owned();
            self.open_meter = Some(OpenMeter {
                meter,
                command,
                line,
            });
            return Ok(());
        }
        self.store_meter(meter, command, text)
    }

    fn close_meter(&mut self) {
        if let Some(open) = self.open_meter.take() {
            let number = open.meter.line().unwrap_or(self.lines);
            let stored = parse_line(&open.line, number, |line| {
                self.store_meter(open.meter, open.command, line)
            });
            self.late_error = self.late_error.take().or(stored.err());
        }
    }

    fn store_meter(
        &mut self,
        meter: Meter,
        command: Command,
        text: &str,
    ) -> Result<(), ParseError> {
        meter::check_complete(&meter, text)?;
        store(
            &mut self.meters,
            meter.id(),
            meter,
            command,
            Meter::line,
            text,
        )
    }

    fn delete_group(&mut self, text: &str) -> Result<(), ParseError> {
        let id = match text {
            "" => ALL_GROUPS,
            _ => group::parse_id(sole_value(text, "group_id")?)?,
        };
        let is_deleted = |group: u32| id == ALL_GROUPS || group == id;
        match id {
            ALL_GROUPS => self.groups.clear(),
            _ => drop(self.groups.remove(&id)),
        }
        self.delete_users(text, |flow| flow.groups().any(is_deleted))
    }

    fn delete_meter(&mut self, text: &str) -> Result<(), ParseError> {
        let id = meter::parse_id(sole_value(text, "meter")?)?;
        let is_deleted = |meter: u32| id == ALL_METERS || meter == id;
        match id {
            ALL_METERS => self.meters.clear(),
            _ => drop(self.meters.remove(&id)),
        }
        self.delete_users(text, |flow| flow.meter().is_some_and(is_deleted))
    }

    fn delete_users(
        &mut self,
        text: &str,
        uses: impl Fn(FlowView<'_>) -> bool,
    ) -> Result<(), ParseError> {
        let removed = self.flows.remove_where(uses, &mut self.budget);
        removed.map_err(|limit| ParseError::at(text, limit.to_string()))
    }

    fn map_tlv(&mut self, mapping: TlvMapping, text: &str) -> Result<(), ParseError> {
        let option = |it: &TlvMapping| (it.class(), it.option_type());
        let mut space = usize::from(mapping.length());
        for other in self.tlv_mappings.values() {
            if other.index() == mapping.index() {
                continue;
            }
            if option(other) == option(&mapping) {
                let message = format!("this option is already mapped, as {other}");
                return Err(ParseError::at(text, message));
            }
            space += usize::from(other.length());
        }
        if space > TLV_SPACE {
            let message = format!("the mapped options add up to more than {TLV_SPACE} bytes");
            return Err(ParseError::at(text, message));
        }
        let (index, mapping) = (mapping.index(), mapping.at_line(self.lines));
        let mappings = &mut self.tlv_mappings;
        store(
            mappings,
            index,
            mapping,
            Command::Add,
            TlvMapping::line,
            text,
        )
    }
}

impl FromStr for Ruleset {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        FileParser::new().read_all(text)
    }
}

/// Reads a file that holds flows only. For one with groups, meters or TLV mappings too, parse a
/// [`Ruleset`].
///
/// # Errors
///
/// The first line that is wrong, or that is not a flow.
pub fn parse_flows(text: &str) -> Result<Vec<Flow>, ParseError> {
    Ok(FileParser::flows_only().read_all(text)?.flows)
}

/// Takes the word that starts each line of a file for `ovs-ofctl bundle`, if there is one.
fn split_subject(text: &str) -> Result<(Option<Subject>, &str), ParseError> {
    if !text.starts_with(['f', 'g', 'p']) {
        return Ok((None, text));
    }
    let (word, rest) = text.split_once([' ', '\t', ',']).unwrap_or((text, ""));
    let subject = match word {
        "flow" => Subject::Flow,
        "group" => Subject::Group,
        "packet-out" => {
            return Err(
                ParseError::at(word, "a packet is no part of a bridge's state")
                    .with_help("remove the line, and send it with `ovs-ofctl packet-out`"),
            );
        }
        _ => return Ok((None, text)),
    };
    Ok((Some(subject), lex::pairs(rest).rest()))
}

fn split_command(text: &str) -> (Command, &str) {
    let (word, rest) = lex::pairs(text).peek_key();
    let command = match word {
        _ if rest.starts_with(['=', ':', '(']) => return (Command::Add, text),
        "add" => Command::Add,
        "add_or_mod" => Command::AddOrModify,
        "modify" => Command::Modify,
        "delete" => Command::Delete,
        "modify_strict" | "delete_strict" => Command::Strict,
        "insert_bucket" => Command::InsertBucket,
        "remove_bucket" => Command::RemoveBucket,
        _ => return (Command::Add, text),
    };
    (command, lex::pairs(rest).rest())
}

fn adds_flow(text: &str) -> bool {
    let text = split_subject(text).map_or(text, |(_, rest)| rest);
    let (command, rest) = split_command(text);
    command == Command::Add && subject(rest) == Subject::Flow
}

fn unsuitable_command(text: &str) -> ParseError {
    let (word, _) = lex::pairs(text).peek_key();
    let message = format!("{} does not apply to this kind of line", Quoted(word));
    ParseError::at(word, message)
}

fn subject(text: &str) -> Subject {
    match lex::pairs(text).peek_key().0 {
        "type" if meter::is_band(text) => Subject::Meter,
        key if group::starts_with_key(key) => Subject::Group,
        key if meter::starts_with_key(key) => Subject::Meter,
        key if key.starts_with('{') => Subject::TlvMappings,
        key if key.starts_with('0') && text.contains("tun_metadata") && !text.contains('=') => {
            Subject::TlvRow
        }
        _ => Subject::Flow,
    }
}

/// The value in a list that must be just `key=value`.
fn sole_value<'a>(text: &'a str, key: &str) -> Result<&'a str, ParseError> {
    let mut items = lex::pairs(text);
    match (items.next().transpose()?, items.rest()) {
        (Some(item), "") if item.key == key => Ok(item.value),
        _ => Err(lex::expected(text, &format!("just `{key}=` and a number"))),
    }
}

/// Adds or replaces a group, a meter or a TLV mapping, which `text` describes.
fn store<K: Ord, T: PartialEq>(
    stored: &mut BTreeMap<K, T>,
    number: K,
    item: T,
    command: Command,
    line_of: fn(&T) -> Option<u32>,
    text: &str,
) -> Result<(), ParseError> {
    match (command, stored.get(&number)) {
        (Command::Add, Some(earlier)) if *earlier == item => Ok(()),
        (Command::Add, Some(earlier)) => {
            let line = line_of(earlier).unwrap_or_default();
            let message = format!("line {line} defines the same number differently");
            Err(ParseError::at(text, message).with_help("remove or renumber one of the two"))
        }
        (Command::Modify, None) => Err(ParseError::at(
            text,
            "no earlier line defines what this one modifies",
        )
        .with_help("remove the word `modify`")),
        _ => {
            stored.insert(number, item);
            Ok(())
        }
    }
}
