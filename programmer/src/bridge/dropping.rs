//! Tells the flows that end a packet's way from those that may send it on.

use std::cell::OnceCell;

use hashbrown::HashSet;
use ofproto::action::{Action, Instruction};
use ofproto::field::CONJ_ID;
use ofproto::{FlowView, Port, PortNo};

use super::plan::Comparison;

/// Where a flow may send a packet.
enum Way {
    Out,
    Table(u8),
    /// To the flow of its own table that matches this `conj_id`.
    Conjunction(u32),
}

pub(super) struct Dropping<'a> {
    bridge: Comparison<'a>,
    /// It takes a pass over all flows, which few changes call for.
    ends: OnceCell<Ends>,
}

#[derive(Default)]
struct Ends {
    /// The tables that have a flow which may send a packet on.
    open_tables: HashSet<u8>,
    /// The table and the id of each conjunction that ends in such a flow.
    open_conjunctions: HashSet<(u8, u32)>,
}

impl<'a> Dropping<'a> {
    pub(super) fn new(bridge: Comparison<'a>) -> Self {
        let ends = OnceCell::new();
        Self { bridge, ends }
    }

    /// Whether the flow drops, by itself or through a table or a conjunction that does.
    pub(super) fn drops(&self, flow: FlowView<'_>) -> bool {
        let ends = || self.ends.get_or_init(|| self.find_ends());
        ways(flow).all(|way| match way {
            Way::Out => false,
            Way::Table(table) => !ends().open_tables.contains(&table),
            Way::Conjunction(id) => !ends().open_conjunctions.contains(&(flow.table(), id)),
        })
    }

    fn find_ends(&self) -> Ends {
        let keys = self.bridge.desired.keys();
        let desired = || keys.ids().map(|id| keys.key(id));
        let flows = || desired().chain(self.bridge.actual.flows().unmatched().all());
        let mut ends = Ends::default();
        for flow in flows().filter(|&flow| ways(flow).next().is_some()) {
            ends.open_tables.insert(flow.table());
        }
        for flow in flows() {
            let id = (flow.matching().get(CONJ_ID)).and_then(|it| it.value().try_into().ok());
            let is_open = |way| !matches!(way, Way::Table(it) if !ends.open_tables.contains(&it));
            if let Some(id) = id.filter(|_| ways(flow).any(is_open)) {
                (ends.open_conjunctions).insert((flow.table(), u32::from_be_bytes(id)));
            }
        }
        ends
    }
}

fn ways(flow: FlowView<'_>) -> impl Iterator<Item = Way> {
    flow.instructions().iter().flat_map(move |instruction| {
        let (actions, way) = match instruction {
            Instruction::ApplyActions(it) | Instruction::WriteActions(it) => (Some(it), None),
            Instruction::GotoTable(table) => (None, Some(Way::Table(table))),
            Instruction::Unknown(_) => (None, Some(Way::Out)),
            _ => (None, None),
        };
        let actions = actions.into_iter().flatten();
        (actions.filter_map(move |action| way_of(&action, flow.table()))).chain(way)
    })
}

fn way_of(action: &Action<'_>, table: u8) -> Option<Way> {
    match action {
        Action::Output(output) if output.port() == Port::Number(PortNo::CONTROLLER) => None,
        Action::Resubmit(resubmit) => Some(Way::Table(resubmit.table().unwrap_or(table))),
        Action::Conntrack(conntrack) => conntrack.table().map(Way::Table),
        Action::Conjunction(clause) => Some(Way::Conjunction(clause.id())),
        Action::Output(_)
        | Action::OutputField(_)
        | Action::OutputTruncated(_)
        | Action::Enqueue(_)
        | Action::ToGroup(_)
        | Action::Bundle(_)
        | Action::Fork(_)
        | Action::Unknown(_) => Some(Way::Out),
        _ => None,
    }
}
