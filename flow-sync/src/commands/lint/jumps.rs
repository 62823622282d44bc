//! The ways from one table to the next.

use std::collections::{BTreeMap, BTreeSet};

use ofproto::action::Action;
use ofproto::{FlowView, Group};

use super::actions::{self, Actions};
use super::pipeline::{Pipeline, TABLES};
use super::registers;

/// A `resubmit` on the wire, as far as its port: the type, the length, Nicira's id and the subtype.
const ENCODED_RESUBMIT: [u8; 10] = [0xff, 0xff, 0, 16, 0, 0, 0x23, 0x20, 0, 14];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    Table(u8),
    Group(u32),
}

#[derive(Clone, Copy)]
pub struct Jump {
    pub table: u8,
    /// Whether the flow works as meant when the table has nothing for the packet.
    pub is_optional: bool,
}

pub fn of_flow(flow: FlowView<'_>) -> Vec<Jump> {
    let mut fields = flow.matching().iter().filter_map(|it| it.field());
    let has_state = fields.any(registers::is_register);
    let goto = actions::goto(flow);
    let mut jumps = Vec::new();
    for list in actions::lists(flow) {
        add_list(list, has_state, goto.is_some(), &mut jumps);
    }
    jumps.extend(goto.map(|table| Jump {
        table,
        is_optional: false,
    }));
    jumps
}

pub fn of_group(group: &Group) -> Vec<Jump> {
    let mut jumps = Vec::new();
    actions::buckets(group).for_each(|list| add_list(list, false, false, &mut jumps));
    jumps
}

/// A pipeline that keeps state in registers uses `resubmit` as a lookup: it calls a table that may
/// change a field, and goes on either way. Such a table is empty until it has something to say.
fn add_list(list: Actions<'_>, mut has_state: bool, goes_on: bool, jumps: &mut Vec<Jump>) {
    let mut list = list.peekable();
    while let Some(action) = list.next() {
        let returns = matches!(action, Action::Resubmit(_)) && (goes_on || list.peek().is_some());
        jumps.extend(actions::jump(&action).map(|table| Jump {
            table,
            is_optional: has_state && returns,
        }));
        if let Some(inner) = actions::nested(&action) {
            add_list(inner, has_state, false, jumps);
        }
        if let Action::Controller(controller) = &action {
            jumps.extend(continuations(controller.userdata()));
        }
        has_state |= actions::written_field(&action).is_some_and(registers::is_register);
    }
}

/// A flow can hand its controller the actions for a packet-out, as OVN's do.
fn continuations(userdata: &[u8]) -> impl Iterator<Item = Jump> {
    userdata.windows(16).filter_map(|action| {
        let &[_, _, table, ..] = action.strip_prefix(&ENCODED_RESUBMIT)? else {
            return None;
        };
        Some(Jump {
            table,
            is_optional: true,
        })
    })
}

/// Where each table and each group can send a packet.
pub struct Graph(BTreeMap<Node, BTreeSet<Node>>);

impl Graph {
    pub fn new(pipeline: &Pipeline) -> Self {
        let mut edges: BTreeMap<Node, BTreeSet<Node>> = BTreeMap::new();
        let tables = |jumps: Vec<Jump>| {
            let tables = jumps.into_iter().map(|jump| jump.table);
            tables.filter(|&it| it < TABLES).map(Node::Table)
        };
        for flow in pipeline.rules.iter().map(|it| it.flow.view()) {
            let next = edges.entry(Node::Table(flow.table())).or_default();
            next.extend(tables(of_flow(flow)).chain(flow.groups().map(Node::Group)));
        }
        for (&id, (_, group)) in &pipeline.groups {
            let groups = actions::of_group(group).filter_map(|action| match action {
                Action::ToGroup(next) => Some(Node::Group(next.id())),
                _ => None,
            });
            edges.insert(
                Node::Group(id),
                tables(of_group(group)).chain(groups).collect(),
            );
        }
        Self(edges)
    }

    /// The tables that a packet in `table` can get to, with that table itself.
    pub fn reach(&self, table: u8) -> BTreeSet<u8> {
        let mut seen = BTreeSet::from([Node::Table(table)]);
        let mut open = vec![Node::Table(table)];
        while let Some(node) = open.pop() {
            let next = self.0.get(&node).into_iter().flatten();
            open.extend(next.filter(|&&it| seen.insert(it)));
        }
        let tables = seen.into_iter().filter_map(|node| match node {
            Node::Table(table) => Some(table),
            Node::Group(_) => None,
        });
        tables.collect()
    }
}
