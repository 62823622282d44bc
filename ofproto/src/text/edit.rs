//! The `modify` and `delete` lines of a file, carried out on its earlier flows as a switch would.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::ParseError;
use super::flow::{Command, FlowLine};
use crate::field::{ETH_DST, ETH_SRC, ETH_TYPE, IN_PORT_OXM, PACKET_TYPE, VLAN_VID};
use crate::{Flow, FlowView, MatchField, MatchView, Port, PortNo};

/// The flows of a file so far.
#[derive(Debug, Default)]
pub(super) struct FlowList {
    /// Flows since the last edit. A file with no edits has them all here, and is never hashed.
    added: Vec<Flow>,
    /// Flows from before it, one for each key, with their positions in the file.
    settled: HashTable<(usize, Flow)>,
    hasher: DefaultHashBuilder,
    next_position: usize,
    /// How the settled flows give their `in_port`.
    in_ports: PortForms,
}

type Key<'a> = (u8, u16, MatchView<'a>);

fn key(flow: &Flow) -> Key<'_> {
    let view = flow.view();
    (view.table(), view.priority(), view.matching())
}

/// Unlinked names are hashed into the match, so the names themselves settle a tie.
fn has_names_of(flow: &Flow, pattern: &Flow) -> bool {
    (pattern.matched_ports()).all(|wanted| flow.matched_ports().any(|it| it.name == wanted.name))
}

impl FlowList {
    /// Carries out a line, whose text is `text`.
    pub(super) fn apply(&mut self, line: FlowLine, text: &str) -> Result<(), ParseError> {
        if line.command == Command::Add {
            self.added.push(line.flow);
            return Ok(());
        }
        self.settle();
        self.in_ports.check(in_port(line.flow.view()), text)?;
        for bucket in self.select(&line, text)? {
            let Ok(mut entry) = self.settled.get_bucket_entry(bucket) else {
                continue;
            };
            if matches!(line.command, Command::Delete | Command::DeleteStrict) {
                entry.remove();
            } else {
                let flow = &mut entry.get_mut().1;
                *flow = flow.with_instructions_of(&line.flow);
                flow.check()
                    .map_err(|error| ParseError::at(text, error.message()))?;
            }
        }
        Ok(())
    }

    /// The buckets of the flows that a `modify` or a `delete` acts on.
    fn select(&self, line: &FlowLine, text: &str) -> Result<Vec<usize>, ParseError> {
        let (table, priority, pattern) = key(&line.flow);
        // With no table, ovs-ofctl deletes from all of them, but modifies only table 0.
        let tables = match (line.command, line.table) {
            (Command::Delete | Command::DeleteStrict, None) => 0..=u8::MAX,
            _ => table..=table,
        };
        let flow_in = |bucket| self.settled.get_bucket(bucket).map(|entry| &entry.1);
        let candidates: Vec<usize> = match line.command {
            Command::ModifyStrict | Command::DeleteStrict => tables
                .filter_map(|table| {
                    let wanted = (table, priority, pattern);
                    let hash = self.hasher.hash_one(wanted);
                    self.settled.find_bucket_index(hash, |(_, flow)| {
                        key(flow) == wanted && has_names_of(flow, &line.flow)
                    })
                })
                .collect(),
            _ => (self.settled.iter_buckets())
                .filter(|&bucket| {
                    flow_in(bucket)
                        .map(key)
                        .is_some_and(|(table, _, matching)| {
                            tables.contains(&table) && covers(pattern, matching)
                        })
                })
                .collect(),
        };
        let mut selected = Vec::new();
        for bucket in candidates {
            if let Some(flow) = flow_in(bucket)
                && has_names_of(flow, &line.flow)
                && passes_filters(flow.view(), line, text)?
            {
                selected.push(bucket);
            }
        }
        Ok(selected)
    }

    pub(super) fn remove_where(&mut self, goes: impl Fn(FlowView<'_>) -> bool) {
        self.settle();
        self.settled.retain(|(_, flow)| !goes(flow.view()));
    }

    fn settle(&mut self) {
        let hash = |flow: &Flow| self.hasher.hash_one(key(flow));
        for flow in self.added.drain(..) {
            self.in_ports.note(in_port(flow.view()));
            self.next_position += 1;
            let is_same = |old: &Flow| key(old) == key(&flow) && has_names_of(old, &flow);
            self.settled
                .entry(hash(&flow), |it| is_same(&it.1), |it| hash(&it.1))
                .insert((self.next_position, flow));
        }
    }

    pub(super) fn into_flows(self) -> Vec<Flow> {
        if self.settled.is_empty() {
            return self.added;
        }
        let mut settled: Vec<_> = self.settled.into_iter().collect();
        settled.sort_unstable_by_key(|&(position, _)| position);
        let settled = settled.into_iter().map(|(_, flow)| flow);
        settled.chain(self.added).collect()
    }
}

fn passes_filters(flow: FlowView<'_>, line: &FlowLine, text: &str) -> Result<bool, ParseError> {
    let (cookie, mask) = line.cookie_filter;
    let uses = |group| flow.groups().any(|it| it == group);
    if (flow.cookie().get() ^ cookie) & mask != 0 || !line.out_group.is_none_or(uses) {
        return Ok(false);
    }
    let Some(wanted) = line.out_port.as_ref().map(Port::number) else {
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
