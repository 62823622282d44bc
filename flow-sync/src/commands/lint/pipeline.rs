//! All the files as one bridge, with a number standing in for each name of a port or a table.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use ofproto::action::Action;
use ofproto::{Flow, FlowView, Group, Learners, PortNo};

use super::actions;
use crate::input::{Details, Input};

/// Open vSwitch keeps the tables from here on for itself.
pub const TABLES: u8 = 254;
/// Port numbers from here on are reserved.
const PORTS: u32 = 0xff00;

/// Places sort in the order of the files and their lines. An overlay's flows have no line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub file: usize,
    pub line: Option<u32>,
}

/// A flow, and where it was written.
pub struct Rule {
    pub place: Place,
    pub flow: Flow,
}

pub struct Pipeline {
    pub files: Vec<String>,
    /// By table, then from the highest priority down, then by place.
    pub rules: Vec<Rule>,
    pub groups: BTreeMap<u32, (Place, Group)>,
    pub meter_ids: HashSet<u32>,
    pub tlv_lengths: HashMap<u16, u8>,
    table_names: BTreeMap<u8, Arc<str>>,
    /// The indexes of the rules that learn.
    learners: Learners<usize>,
}

impl Pipeline {
    pub fn new(inputs: Vec<Input>, details: Vec<Details>) -> Result<Self> {
        let mut pipeline = Self {
            files: Vec::new(),
            rules: Vec::new(),
            groups: BTreeMap::new(),
            meter_ids: HashSet::new(),
            tlv_lengths: HashMap::new(),
            table_names: BTreeMap::new(),
            learners: Learners::default(),
        };
        for (input, details) in inputs.into_iter().zip(details) {
            pipeline.add_file(input, details);
        }
        pipeline.number_tables()?;
        pipeline.number_ports();
        pipeline.settle_rules();
        Ok(pipeline)
    }

    /// The rules of each table that has any.
    pub fn tables(&self) -> impl Iterator<Item = &[Rule]> {
        (self.rules).chunk_by(|a, b| a.flow.view().table() == b.flow.view().table())
    }

    pub fn is_named(&self, table: u8) -> bool {
        self.table_names.contains_key(&table)
    }

    /// The table as the files spell it.
    pub fn table_name(&self, table: u8) -> String {
        (self.table_names.get(&table)).map_or_else(|| table.to_string(), |it| it.to_string())
    }

    /// Whether a `learn` action could have made it. A dump shows such flows among the others.
    pub fn is_learned(&self, flow: FlowView<'_>) -> bool {
        let made_it = |&at: &usize| self.rules[at].flow.view().could_have_learned(flow);
        self.learners.any(flow, made_it)
    }

    fn add_file(&mut self, input: Input, details: Details) {
        let file = self.files.len();
        let place = |line| Place { file, line };
        let rules = input.contents.flows().iter().map(|flow| Rule {
            place: place(flow.line()),
            flow: flow.clone(),
        });
        self.rules.extend(rules);
        for group in details.groups {
            self.groups.insert(group.id(), (place(group.line()), group));
        }
        self.meter_ids.extend(details.meter_ids);
        self.tlv_lengths.extend(details.tlv_lengths);
        self.files.push(input.name);
    }

    /// Only the switch knows a name's number, so each name gets one that the files do not use.
    fn number_tables(&mut self) -> Result<()> {
        let in_flows = self.rules.iter().flat_map(|it| it.flow.table_names());
        let in_groups = self.groups.values().flat_map(|it| it.1.table_names());
        let names: BTreeSet<Arc<str>> = in_flows.chain(in_groups).cloned().collect();
        if names.is_empty() {
            return Ok(());
        }
        let mut used = BTreeSet::new();
        for rule in &self.rules {
            let flow = rule.flow.view();
            used.insert(flow.table());
            used.extend(actions::goto(flow));
            used.extend(actions::of_flow(flow).filter_map(table_in));
        }
        for (_, group) in self.groups.values() {
            used.extend(actions::of_group(group).filter_map(table_in));
        }
        // Table 0 comes last, so that it goes to a name only if there is no other room.
        let free = (0..TABLES).rev().filter(|table| !used.contains(table));
        self.table_names = free.zip(names.iter().cloned()).collect();
        if let Some(name) = names.iter().nth(self.table_names.len()) {
            bail!(
                "there is no room for table {name:?}, as a bridge has {TABLES}; merge some tables"
            );
        }
        let numbers: HashMap<&str, u8> =
            (self.table_names.iter().map(|(&at, name)| (&**name, at))).collect();
        let number = |name: &str| numbers.get(name).copied();
        for rule in &mut self.rules {
            rule.flow.link_tables(number);
        }
        for (_, group) in self.groups.values_mut() {
            group.link_tables(number);
        }
        Ok(())
    }

    /// Likewise for ports. A name that finds no number left stays as an absent port.
    fn number_ports(&mut self) {
        let flows = || self.rules.iter().map(|it| &it.flow);
        let names: BTreeSet<Arc<str>> = flows().flat_map(Flow::port_names).cloned().collect();
        if names.is_empty() {
            return;
        }
        let used: HashSet<PortNo> = flows().flat_map(|it| it.view().ports()).collect();
        let free = (1..PORTS).map(PortNo::new).filter(|it| !used.contains(it));
        let numbers: HashMap<Arc<str>, PortNo> = names.into_iter().zip(free).collect();
        for rule in &mut self.rules {
            let _ = rule.flow.link(|name| numbers.get(name).copied());
        }
    }

    /// Leaves the flows that the switch would hold, in their order.
    fn settle_rules(&mut self) {
        if !self.tlv_lengths.is_empty() {
            let length = |number: u8| self.tlv_lengths.get(&number.into()).copied();
            for rule in &mut self.rules {
                rule.flow.fit_to_tlv_lengths(length);
            }
        }
        // Of the flows with one table, priority and match, the last counts.
        let mut keys = HashSet::with_capacity(self.rules.len());
        let flows = self.rules.iter().rev().map(|it| it.flow.view());
        let mut counts: Vec<bool> = flows
            .map(|it| keys.insert((it.table(), it.priority(), it.matching())))
            .collect();
        self.rules.retain(|_| counts.pop() == Some(true));
        self.rules.sort_by_cached_key(|rule| {
            let flow = rule.flow.view();
            (flow.table(), Reverse(flow.priority()), rule.place)
        });
        for (at, rule) in self.rules.iter().enumerate() {
            self.learners.add(rule.flow.view(), || at);
        }
    }
}

fn table_in(action: Action<'_>) -> Option<u8> {
    match action {
        Action::Learn(learn) => Some(learn.table()),
        other => actions::jump(&other),
    }
}
