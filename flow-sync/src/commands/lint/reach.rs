//! `unreachable` and `empty_table`: tables that lack a way in, and ways in that lack a table.

use std::collections::{BTreeMap, BTreeSet};

use ofproto::action::Action;
use ofproto::field::{CT_STATE, TUN_ID};
use ofproto::{FlowView, PortNo};

use super::jumps::{self, Graph, Jump};
use super::kind::Kind;
use super::pipeline::{Pipeline, Place, Rule, TABLES};
use super::report::Report;
use super::{actions, registers};
use crate::output::counted;

/// A flow that matches every packet is a table's default if its priority is below this.
const LOW_PRIORITY: u16 = 10;

type Tables<'a> = BTreeMap<u8, &'a [Rule]>;

pub fn find(pipeline: &Pipeline, report: &mut Report<'_>) {
    let tables: Tables<'_> = (pipeline.tables())
        .filter_map(|rules| Some((rules.first()?.flow.view().table(), rules)))
        .collect();
    let idle = find_unreachable(pipeline, &tables, report);
    find_empty(pipeline, &tables, &idle, report);
}

/// Returns the tables that no packet reaches for now, and that are meant to be so.
fn find_unreachable(
    pipeline: &Pipeline,
    tables: &Tables<'_>,
    report: &mut Report<'_>,
) -> BTreeSet<u8> {
    let graph = Graph::new(pipeline);
    let reach: BTreeMap<u8, BTreeSet<u8>> =
        tables.keys().map(|&it| (it, graph.reach(it))).collect();
    let mut reached = graph.reach(0);
    // Only the switch knows which name is table 0's. It is the one that leads to the most tables.
    if !tables.contains_key(&0) {
        let named = reach.iter().filter(|it| pipeline.is_named(*it.0));
        let start = named.map(|(_, onward)| onward).max_by_key(|it| it.len());
        reached.extend(start.into_iter().flatten());
    }
    let unreached = tables.iter().filter(|it| !reached.contains(it.0));
    let (idle, mut stranded): (Vec<_>, Vec<_>) =
        unreached.partition(|it| is_standing_by(pipeline, it.1));

    // One finding stands for all the tables that follow, so the one that leads to most goes first.
    stranded.sort_by_key(|it| std::cmp::Reverse(reach[it.0].len()));
    let mut explained: BTreeSet<u8> = idle.iter().flat_map(|it| &reach[it.0]).copied().collect();
    explained.extend(&reached);
    for (&table, rules) in stranded {
        if explained.contains(&table) {
            continue;
        }
        let onward = reach[&table]
            .iter()
            .copied()
            .filter(|&it| explained.insert(it));
        let onward: Vec<u8> =
            (onward.filter(|it| *it != table && tables.contains_key(it))).collect();
        add_unreachable(pipeline, table, rules, &onward, report);
    }
    idle.into_iter().map(|it| *it.0).collect()
}

/// An agent sets up all its tables at its start, and adds the jumps when a port or a feature needs
/// them. Until then a table has a default, and flows that are about no port or address.
fn is_standing_by(pipeline: &Pipeline, rules: &[Rule]) -> bool {
    let is_general = |flow: FlowView<'_>| {
        let is_state = |it| registers::is_register(it) || it == CT_STATE || it == TUN_ID;
        (flow.matching().iter()).all(|it| it.field().is_some_and(is_state))
    };
    let mut flows = rules.iter().map(|it| it.flow.view());
    flows.clone().any(is_default)
        && flows.all(|it| is_general(it) || learns(it) || pipeline.is_learned(it))
}

/// A table-miss flow, or one just above that priority that lets every packet go on its way.
fn is_default(flow: FlowView<'_>) -> bool {
    let is_normal = |it| matches!(it, Action::Output(to) if to.port() == PortNo::NORMAL.into());
    let passes_on =
        || actions::only_jumps(flow) || learns(flow) || actions::of_flow(flow).any(is_normal);
    flow.matching().is_empty()
        && (flow.priority() == 0 || flow.priority() < LOW_PRIORITY && passes_on())
}

fn learns(flow: FlowView<'_>) -> bool {
    flow.learn_targets().next().is_some()
}

fn add_unreachable(
    pipeline: &Pipeline,
    table: u8,
    rules: &[Rule],
    onward: &[u8],
    report: &mut Report<'_>,
) {
    let places = || rules.iter().map(|it| it.place);
    let is_allowed = places().any(|it| report.allows(it, Kind::Unreachable));
    let Some(first) = places().min().filter(|_| !is_allowed) else {
        return;
    };
    let (name, flows) = (pipeline.table_name(table), counted(rules.len(), "flow"));
    let mut message = format!("nothing leads from table 0 to table {name}, which has {flows}");
    if !onward.is_empty() {
        let names: Vec<String> = onward.iter().map(|&it| pipeline.table_name(it)).collect();
        let noun = if names.len() == 1 { "table" } else { "tables" };
        message += &format!(" and leads on to {noun} {}", names.join(", "));
    }
    let fix = format!("add `goto_table:{name}` to an earlier table, or remove the flows");
    report.add(first, Kind::Unreachable, message, fix);
}

fn find_empty(
    pipeline: &Pipeline,
    tables: &Tables<'_>,
    idle: &BTreeSet<u8>,
    report: &mut Report<'_>,
) {
    let flows = || pipeline.rules.iter().map(|it| it.flow.view());
    let mut filled: BTreeSet<u8> = tables.keys().copied().collect();
    filled.extend(flows().flat_map(|it| it.learn_targets()).map(|it| it.0));
    for (_, group) in pipeline.groups.values() {
        filled.extend(actions::of_group(group).filter_map(|action| match action {
            Action::Learn(learn) => Some(learn.table()),
            _ => None,
        }));
    }
    // Table 0 may be there under a name.
    if tables.keys().any(|&it| pipeline.is_named(it)) {
        filled.insert(0);
    }
    let mut add = |place: Place, user: &str, jumps: Vec<Jump>| {
        let needed = jumps.iter().filter(|it| !it.is_optional).map(|it| it.table);
        let empty: BTreeSet<u8> =
            (needed.filter(|it| *it < TABLES && !filled.contains(it))).collect();
        for name in empty.into_iter().map(|it| pipeline.table_name(it)) {
            let message = format!("this {user} jumps to table {name}, which has no flows");
            let fix = format!(
                "correct the table, or add its flows; to drop there, add `table={name},priority=0,actions=drop`"
            );
            report.add(place, Kind::EmptyTable, message, fix);
        }
    };
    for (rule, flow) in pipeline.rules.iter().zip(flows()) {
        if !idle.contains(&flow.table()) {
            add(rule.place, "flow", jumps::of_flow(flow));
        }
    }
    for (place, group) in pipeline.groups.values() {
        add(*place, "group", jumps::of_group(group));
    }
}
