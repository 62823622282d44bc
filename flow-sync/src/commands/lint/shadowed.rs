//! `shadowed`: a flow of higher priority takes all of a flow's packets.

use super::kind::Kind;
use super::report::Report;
use super::table::{Row, Table};
use super::{actions, registers};

pub fn find(table: &Table<'_>, report: &mut Report<'_>) {
    for row in &table.rows {
        let Some(taker) = row.shadowed_by.map(|at| &table.rows[at]) else {
            continue;
        };
        if is_bypass_of(taker, row) {
            continue;
        }
        let (ours, theirs) = (row.flow.priority(), taker.flow.priority());
        let other = report.name(taker.rule.place);
        let message = format!(
            "no packet reaches this flow at priority {ours}, as {other} takes them all at priority {theirs}"
        );
        let fix = match theirs {
            u16::MAX => format!("remove this flow, or narrow {other} or lower its priority"),
            _ => format!(
                "raise this flow's priority above {theirs}, narrow {other}, or remove this flow"
            ),
        };
        report.add(row.rule.place, Kind::Shadowed, message, fix);
    }
}

/// A controller turns a stage off for one network with a jump at the very top priority, and leaves
/// the stage's standing flows below it. Nothing is lost if those make the same jump.
fn is_bypass_of(taker: &Row<'_>, row: &Row<'_>) -> bool {
    let matching = taker.flow.matching();
    taker.flow.priority() == u16::MAX
        && !matching.is_empty()
        && (matching.iter()).all(|it| it.field().is_some_and(registers::is_register))
        && actions::only_jumps(taker.flow)
        && (taker.flow.instructions()).same_effect(row.flow.instructions())
}
