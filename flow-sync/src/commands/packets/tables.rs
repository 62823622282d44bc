//! Numbers for the tables that the files name. On a real bridge, the switch's settings give them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use ofproto::Flow;
use ofproto::action::{Action, Instruction};

use super::pipeline::Pipeline;
use crate::output;

const LAST_TABLE: u8 = 253;

pub type TableNumbers = BTreeMap<String, u8>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Table<'a> {
    Number(u8),
    Name(&'a str),
}

/// Gives each name a table of its own, so that every `goto_table` leads forward.
/// `given` has the numbers from `--table`.
pub fn number(pipeline: &Pipeline<'_>, given: &[(String, u8)]) -> Result<TableNumbers> {
    let mut numbers = TableNumbers::new();
    for (name, number) in given {
        let earlier = numbers.insert(name.clone(), *number);
        ensure!(
            earlier.is_none_or(|it| it == *number),
            "--table gives {name:?} two numbers; keep one"
        );
    }
    let in_flows = pipeline.flows().flat_map(Flow::table_names);
    let in_groups = pipeline.groups().flat_map(|it| it.table_names());
    let mut waiting: BTreeSet<&str> = in_flows.chain(in_groups).map(|it| &**it).collect();
    waiting.retain(|name| !numbers.contains_key(*name));
    if waiting.is_empty() {
        return Ok(numbers);
    }
    ensure!(
        waiting.len() <= usize::from(LAST_TABLE) + 1,
        "the files name {} tables, which is more than a switch has",
        waiting.len()
    );

    let is_first = |flow| number_of(table_of(flow), &numbers) == Some(0);
    if !pipeline.flows().any(is_first)
        && let Some(name) = first_table(pipeline, &waiting)
    {
        output::note(&output::one_line(&format!(
            "table {name:?} is taken as table 0; if packets start in another, pass --table NAME=0"
        )));
        waiting.remove(name);
        numbers.insert(name.to_owned(), 0);
    }

    let mut taken = numbered_tables(pipeline);
    taken.extend(numbers.values());
    let gotos: BTreeSet<_> = pipeline.flows().filter_map(goto_of).collect();
    let latest = latest_numbers(&gotos, &numbers);
    for number in (1..=LAST_TABLE).filter(|it| !taken.contains(it)) {
        let is_earlier = |table| number_of(table, &numbers).is_some_and(|it| it < number);
        let too_soon = gotos.iter().filter(|(from, _)| !is_earlier(*from));
        let too_soon: BTreeSet<Table<'_>> = too_soon.map(|&(_, to)| to).collect();
        let ready = (waiting.iter().copied()).filter(|it| !too_soon.contains(&Table::Name(it)));
        if let Some(name) = ready.min_by_key(|it| latest.get(it).unwrap_or(&LAST_TABLE)) {
            waiting.remove(name);
            numbers.insert(name.to_owned(), number);
        }
    }
    if let Some(name) = waiting.first() {
        bail!(
            "no number for table {name:?} lets every goto_table lead to a later table; \
             use resubmit to go back, or give the number with --table"
        );
    }
    Ok(numbers)
}

fn number_of(table: Table<'_>, numbers: &TableNumbers) -> Option<u8> {
    match table {
        Table::Number(number) => Some(number),
        Table::Name(name) => numbers.get(name).copied(),
    }
}

/// A named table has a number past the last until it is linked. A flow lists its own table first.
fn table_of(flow: &Flow) -> Table<'_> {
    match (flow.view().table(), flow.table_names().next()) {
        (number, Some(name)) if number > LAST_TABLE => Table::Name(name),
        (number, _) => Table::Number(number),
    }
}

/// The flow's table, and the one that it goes to.
fn goto_of(flow: &Flow) -> Option<(Table<'_>, Table<'_>)> {
    let Instruction::GotoTable(number) = flow.view().instructions().iter().last()? else {
        return None;
    };
    let to = match flow.table_names().last() {
        Some(name) if number > LAST_TABLE => Table::Name(name),
        _ => Table::Number(number),
    };
    Some((table_of(flow), to))
}

/// The first of the `waiting` tables with flows that no other table leads to, or else the first of all.
fn first_table<'a>(pipeline: &Pipeline<'a>, waiting: &BTreeSet<&str>) -> Option<&'a str> {
    let mut reached: BTreeSet<&str> = BTreeSet::new();
    reached.extend((pipeline.groups().flat_map(|it| it.table_names())).map(|it| &**it));
    let mut filled = Vec::new();
    for flow in pipeline.flows() {
        let (own, names) = (table_of(flow), flow.table_names().map(|it| &**it));
        reached.extend(names.filter(|name| own != Table::Name(name)));
        if let Table::Name(name) = own
            && waiting.contains(name)
        {
            filled.push(name);
        }
    }
    let unreached = filled.iter().find(|name| !reached.contains(*name));
    unreached.or(filled.first()).copied()
}

/// The highest number that each name can have, and still come before the tables that it goes to.
fn latest_numbers<'a>(
    gotos: &BTreeSet<(Table<'a>, Table<'a>)>,
    numbers: &TableNumbers,
) -> BTreeMap<&'a str, u8> {
    let mut latest: BTreeMap<&str, u8> = BTreeMap::new();
    loop {
        let before = latest.clone();
        for &(from, to) in gotos {
            let Table::Name(from) = from else { continue };
            let target = match to {
                Table::Name(to) => numbers.get(to).or(latest.get(to)).copied(),
                Table::Number(number) => Some(number),
            };
            let limit = target.unwrap_or(LAST_TABLE).saturating_sub(1);
            let known = latest.entry(from).or_insert(limit);
            *known = limit.min(*known);
        }
        if latest == before {
            return latest;
        }
    }
}

/// The tables that the files use by number, whether or not they have flows.
fn numbered_tables(pipeline: &Pipeline<'_>) -> BTreeSet<u8> {
    let (mut tables, mut actions) = (BTreeSet::new(), Vec::new());
    for flow in pipeline.flows() {
        tables.insert(flow.view().table());
        for instruction in flow.view().instructions().iter() {
            match instruction {
                Instruction::GotoTable(table) => tables.extend([table]),
                Instruction::ApplyActions(list) | Instruction::WriteActions(list) => {
                    actions.extend(list.iter())
                }
                _ => {}
            }
        }
    }
    for bucket in pipeline.groups().flat_map(|it| it.view().buckets()) {
        actions.extend(bucket.actions().iter());
    }
    while let Some(action) = actions.pop() {
        match action {
            Action::Resubmit(resubmit) => tables.extend(resubmit.table()),
            Action::Conntrack(ct) => tables.extend(ct.table()),
            Action::Learn(learn) => tables.extend([learn.table()]),
            Action::Fork(clone) => actions.extend(clone.actions()),
            _ => {}
        }
    }
    tables
}
