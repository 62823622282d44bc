//! The `modify` and `delete` lines of a file, carried out on its earlier flows as a switch would.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::budget::{Budget, BudgetError};
use super::shape::Indexes;
use crate::field::{ETH_DST, ETH_SRC, ETH_TYPE, IN_PORT_OXM, PACKET_TYPE, VLAN_VID};
use crate::flow::{Command, FlowLine};
use crate::lex::ParseError;
use crate::{Flow, FlowView, MatchField, MatchView, Port, PortNo};

/// The flows of a file so far.
#[derive(Debug, Default)]
pub(super) struct FlowList {
    /// In the file's order, with a gap for each that was deleted or replaced.
    flows: Vec<Option<Flow>>,
    /// How many flows are in `by_key`. They are added only when an edit needs them, so a file with
    /// no edits is never hashed.
    indexed: usize,
    /// The position of the last indexed flow with each key. It may be a gap by now.
    by_key: HashTable<(u64, u32)>,
    by_shape: Indexes,
    /// The tables that have had indexed flows.
    tables: BTreeSet<u32>,
    /// Whether some of those were given by name, and whether some by number.
    table_forms: [bool; 2],
    hasher: DefaultHashBuilder,
    /// How the indexed flows give their `in_port`.
    in_ports: PortForms,
}

type Key<'a> = (u32, u16, MatchView<'a>);

fn key(flow: &Flow) -> Key<'_> {
    let view = flow.view();
    (view.table_key(), view.priority(), view.matching())
}

/// Whether `flow` matches on every port name that `pattern` does. The match's bytes hold only a
/// hash of each name, and two names may share a hash.
fn has_names_of(flow: &Flow, pattern: &Flow) -> bool {
    (pattern.matched_ports()).all(|wanted| flow.matched_ports().any(|it| it.name == wanted.name))
}

impl FlowList {
    pub(super) fn add(&mut self, flow: Flow) {
        self.flows.push(Some(flow));
    }

    /// How many flows have been added, including those that have gone since.
    pub(super) fn added(&self) -> usize {
        self.flows.len()
    }

    pub(super) fn last(&self) -> Option<&Flow> {
        self.flows.last()?.as_ref()
    }

    /// Carries out a line, whose text is `text`.
    pub(super) fn apply(
        &mut self,
        line: FlowLine,
        text: &str,
        budget: &mut Budget,
    ) -> Result<(), ParseError> {
        let over = |limit: BudgetError| ParseError::at(text, limit.to_string());
        if line.command == Command::Add {
            budget.add_flow(&line.flow).map_err(over)?;
            self.add(line.flow);
            return Ok(());
        }
        self.index_new_flows();
        self.in_ports.check(in_port(line.flow.view()), text)?;
        let (table, _, pattern) = key(&line.flow);
        let deletes = matches!(line.command, Command::Delete | Command::DeleteStrict);
        // With no table, ovs-ofctl deletes from all of them, but modifies only table 0.
        let tables = match line.filter.table {
            None if deletes => 0..=u32::MAX,
            _ => table..=table,
        };
        let is_named = line.flow.table_name().is_some();
        if tables.start() == tables.end() && self.table_forms[usize::from(!is_named)] {
            let message =
                "cannot tell which flows this selects: tables are given by name and by number";
            return Err(ParseError::at(text, message)
                .with_help("write the table here as the earlier flows write theirs"));
        }
        let candidates = match line.command {
            Command::ModifyStrict | Command::DeleteStrict => (self.tables.range(tables.clone()))
                .filter_map(|&table| self.find(table, &line.flow))
                .collect(),
            _ => (self.by_shape)
                .candidates(&line, &self.flows, budget)
                .map_err(over)?,
        };
        for position in candidates {
            let slot = &mut self.flows[position as usize];
            let Some(flow) = slot else { continue };
            budget.compare_with(flow).map_err(over)?;
            let (table, _, matching) = key(flow);
            let is_selected = tables.contains(&table)
                && covers(pattern, matching)
                && has_names_of(flow, &line.flow)
                && passes_filters(flow.view(), &line, text)?;
            if is_selected && deletes {
                *slot = None;
            } else if is_selected {
                let modified = flow.with_instructions_of(&line.flow);
                budget.replace_flow(flow, &modified).map_err(over)?;
                (modified.check()).map_err(|error| ParseError::at(text, error.message()))?;
                *flow = modified;
            }
        }
        Ok(())
    }

    /// The position of the flow in `table` that has the priority and match of `like`.
    fn find(&self, table: u32, like: &Flow) -> Option<u32> {
        let (_, priority, matching) = key(like);
        let wanted = (table, priority, matching);
        let is_it = |&(_, position): &(u64, u32)| {
            let flow = self.flows[position as usize].as_ref();
            flow.is_some_and(|flow| key(flow) == wanted && has_names_of(flow, like))
        };
        let found = self.by_key.find(self.hasher.hash_one(wanted), is_it);
        found.map(|&(_, position)| position)
    }

    pub(super) fn remove_where(
        &mut self,
        is_removed: impl Fn(FlowView<'_>) -> bool,
        budget: &mut Budget,
    ) -> Result<(), BudgetError> {
        self.index_new_flows();
        for slot in &mut self.flows {
            match slot {
                Some(flow) => budget.compare_with(flow)?,
                None => budget.compare(1)?,
            }
            slot.take_if(|flow| is_removed(flow.view()));
        }
        Ok(())
    }

    /// Indexes the flows added since the last edit. Each replaces any earlier flow with its key.
    fn index_new_flows(&mut self) {
        for position in self.indexed..self.flows.len() {
            let (earlier, later) = self.flows.split_at_mut(position);
            let Some(flow) = &later[0] else { continue };
            self.in_ports.note(in_port(flow.view()));
            self.tables.insert(flow.view().table_key());
            self.table_forms[usize::from(flow.table_name().is_some())] = true;
            let hash = self.hasher.hash_one(key(flow));
            let is_same = |old: &Flow| key(old) == key(flow) && has_names_of(old, flow);
            // A deleted flow's entry is reused, so adding and deleting a key grows nothing.
            let fits = |&(other, at): &(u64, u32)| {
                other == hash && earlier[at as usize].as_ref().is_none_or(is_same)
            };
            let entry = self.by_key.entry(hash, fits, |&(hash, _)| hash);
            if let Entry::Occupied(old) = &entry {
                earlier[old.get().1 as usize] = None;
            }
            entry.insert((hash, position as u32));
        }
        self.indexed = self.flows.len();
    }

    pub(super) fn into_flows(self) -> Vec<Flow> {
        // Unlike `flatten`, this reuses the vector's memory.
        #[allow(clippy::filter_map_identity)]
        self.flows.into_iter().filter_map(|flow| flow).collect()
    }
}

fn passes_filters(flow: FlowView<'_>, line: &FlowLine, text: &str) -> Result<bool, ParseError> {
    let (cookie, mask) = line.filter.cookie;
    let uses = |group| flow.groups().any(|it| it == group);
    if (flow.cookie().get() ^ cookie) & mask != 0 || !line.filter.out_group.is_none_or(uses) {
        return Ok(false);
    }
    let Some(wanted) = line.filter.out_port.as_ref().map(Port::number) else {
        return Ok(true);
    };
    let mut forms = PortForms::default();
    for port in flow.output_ports() {
        if port == wanted {
            return Ok(true);
        }
        forms.note(Some(port));
    }
    forms.check(Some(wanted), text).map(|()| false)
}

fn in_port(flow: FlowView<'_>) -> Option<PortNo> {
    let number = flow.matching().get(IN_PORT_OXM)?.value().try_into().ok()?;
    Some(PortNo::new(u32::from_be_bytes(number)))
}

/// Whether some ports were given by name, and whether some by number. Only a switch knows if a
/// name and a number are the same port, so an edit that depends on it is refused.
#[derive(Debug, Default)]
struct PortForms([bool; 2]);

impl PortForms {
    fn is_named(port: Option<PortNo>) -> Option<bool> {
        let port = port.filter(|port| !port.is_reserved())?;
        Some(port.to_u16().is_none())
    }

    fn note(&mut self, port: Option<PortNo>) {
        if let Some(is_named) = Self::is_named(port) {
            self.0[usize::from(is_named)] = true;
        }
    }

    fn check(&self, port: Option<PortNo>, text: &str) -> Result<(), ParseError> {
        if Self::is_named(port).is_some_and(|is_named| self.0[usize::from(!is_named)]) {
            let message =
                "cannot tell which flows this selects: ports are given by name and by number";
            return Err(ParseError::at(text, message)
                .with_help("write the port here as the earlier flows write theirs"));
        }
        Ok(())
    }
}

/// Whether `matching` is `pattern` or narrower. Both are canonical.
fn covers(pattern: MatchView<'_>, matching: MatchView<'_>) -> bool {
    pattern.iter().all(|wanted| {
        let Some(field) = wanted.field() else {
            return matching.iter().any(|entry| entry == wanted);
        };
        match matching.get(field) {
            Some(entry) => field_covers(wanted, entry),
            // An Ethernet field stands for `packet_type=(0,0)`.
            None => {
                let ethernet = [*ETH_SRC, *ETH_DST, *ETH_TYPE, *VLAN_VID];
                field == PACKET_TYPE
                    && wanted.value() == [0; 4]
                    && ethernet.iter().any(|&it| matching.get(it).is_some())
            }
        }
    })
}

fn field_covers(wanted: MatchField<'_>, entry: MatchField<'_>) -> bool {
    // Counted from the low end, as `tun_metadata` values differ in length.
    let value_and_mask = |field: MatchField<'_>, place: usize| {
        let byte = |bytes: &[u8]| bytes.iter().rev().nth(place).copied().unwrap_or(0);
        (byte(field.value()), field.mask().map_or(0xff, byte))
    };
    (0..wanted.value().len().max(entry.value().len())).all(|place| {
        let (wanted_value, wanted_mask) = value_and_mask(wanted, place);
        let (value, mask) = value_and_mask(entry, place);
        mask & wanted_mask == wanted_mask && value & wanted_mask == wanted_value
    })
}
