//! One table's flows as sets of packets, and which of them take the packets of which.

use ofproto::FlowView;
use ofproto::action::Action;

use super::actions;
use super::block::Entry;
use super::cube::Cube;
use super::index::Index;
use super::packets::{self, Packets};
use super::pipeline::{Pipeline, Rule};

pub struct Row<'a> {
    pub rule: &'a Rule,
    pub flow: FlowView<'a>,
    pub packets: Packets,
    /// A row of higher priority that takes all of its packets, and is not shadowed itself.
    pub shadowed_by: Option<usize>,
}

pub struct Table<'a> {
    /// From the highest priority down. Learned flows are left out, as nobody wrote them.
    pub rows: Vec<Row<'a>>,
    /// The rows that keep their packets from those of lower priority, for good.
    takers: Index,
}

impl<'a> Table<'a> {
    pub fn new(pipeline: &Pipeline, rules: &'a [Rule]) -> Self {
        let rows: Vec<Row<'a>> = (rules.iter())
            .filter(|rule| !pipeline.is_learned(rule.flow.view()))
            .map(|rule| Row {
                rule,
                flow: rule.flow.view(),
                packets: packets::of(rule.flow.view().matching()),
                shadowed_by: None,
            })
            .collect();
        let takers: Vec<Entry<'_>> = (rows.iter().enumerate())
            .filter(|(_, row)| row.packets.is_exact && takes_for_good(row.flow))
            .map(|(id, row)| Entry {
                id,
                cube: &row.packets.cube,
                labels: &[],
            })
            .collect();
        let takers = Index::new(&takers);
        let mut table = Self { rows, takers };
        for at in 0..table.rows.len() {
            let row = &table.rows[at];
            let taker = table.taker(&row.packets.cube, row.flow.priority());
            table.rows[at].shadowed_by = taker.map(|it| table.rows[it].shadowed_by.unwrap_or(it));
        }
        table
    }

    /// A row above `priority` that takes every packet of `cube`.
    pub fn taker(&self, cube: &Cube, priority: u16) -> Option<usize> {
        let higher = (self.rows).partition_point(|row| row.flow.priority() > priority);
        self.takers.covering(cube, higher)
    }
}

/// A clause of a conjunction takes no packet by itself, and a flow that expires gives its own back.
fn takes_for_good(flow: FlowView<'_>) -> bool {
    let expires = flow.idle_timeout() != 0
        || flow.hard_timeout() != 0
        || actions::of_flow(flow).any(|it| matches!(it, Action::FinTimeout(_)));
    !expires && !flow.is_conjunction()
}
